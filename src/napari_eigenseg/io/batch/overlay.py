"""A small picture of labels over their image."""

from pathlib import Path
from zlib import Z_RLE

import numpy as np
from imagecodecs import PNG, png_encode
from PIL import Image, ImageColor

from ...arrays.axes import arrange
from ...arrays.dask_compute import load
from ...arrays.micrograph import Micrograph
from ...model.legend import Legend, style_of
from ...utils.atomic import replacing
from ...utils.types import Array

_SIDE, _THUMBNAIL_SIDE = 512, 176


def write_overlay(
    path: Path, thumbnail: Path, image: Micrograph, labels: Micrograph, legend: Legend | None
) -> None:
    """Write the middle slice of the first frame, beside a copy tinted by its labels."""
    classes, values = _thumbnail(labels)[..., 0], _thumbnail(image)
    for axis, size in enumerate(classes.shape):
        if values.shape[axis] != size:  # two pyramids' levels need not match
            values = values.take(np.arange(size) * values.shape[axis] // size, axis)
    plain = _as_rgb(values, "S" in str(image.axes))
    palette = np.zeros((int(classes.max()) + 1, 3), np.uint8)
    for label in np.flatnonzero(np.bincount(classes.ravel())[1:]).tolist():
        palette[label + 1] = ImageColor.getrgb(style_of(label + 1, legend).colour)
    tinted = plain // 2 + (palette // 2).take(classes, axis=0)
    tinted[classes == 0] = plain[classes == 0]
    picture = np.hstack([plain, tinted])
    with replacing(path) as draft:
        # Pillow tries every filter on every row, which takes four times as long and saves 4%.
        draft.write_bytes(png_encode(picture, level=1, strategy=Z_RLE, filter=PNG.FILTER.SUB))
    write_thumbnail(thumbnail, Image.fromarray(picture))


def write_thumbnail(path: Path, overlay: Image.Image) -> None:
    """Write a copy that is small enough for a page to hold a thousand."""
    overlay.thumbnail((2 * _THUMBNAIL_SIDE, _THUMBNAIL_SIDE), Image.Resampling.BOX)
    with replacing(path) as draft:
        overlay.save(draft, "JPEG", quality=70)


def _as_rgb(values: Array, has_samples: bool) -> Array:
    """Return bytes to show: colours as they are stored, and other values stretched."""
    is_rgb = has_samples and values.shape[-1] >= 3
    is_stretched = not (is_rgb and values.dtype == np.uint8)
    if has_samples and values.shape[-1] in (2, 4):
        values = np.where(values[..., -1:] > 0, values[..., :-1], np.nan if is_stretched else 0)
    if is_stretched:
        values = values[..., :3].astype(np.float32)
        shown = values[::2, ::2][np.isfinite(values[::2, ::2]).all(axis=-1)]
        if len(shown):
            low, high = np.percentile(shown, [0.1, 99.9], axis=None if is_rgb else 0)
            values = (values - low) / np.where(high > low, high - low, 1)
        values = (255 * np.nan_to_num(values).clip(0, 1)).astype(np.uint8)
    # One channel is grey; two are magenta and green.
    return np.dstack([values[..., at % values.shape[-1]] for at in range(3)])


def _thumbnail(image: Micrograph) -> Array:
    """Return (y, x, channel) values, from the coarsest level that is large enough."""
    axes = str(image.axes).replace("S", "C")
    levels = [arrange(level, axes, "TZYXC") for level in (image.data, *image.coarser)]
    level = next((data for data in levels[::-1] if max(data.shape[2:4]) >= _SIDE), levels[0])
    step = -(-max(level.shape[2:4]) // _SIDE)
    return np.asarray(load(level[0, level.shape[1] // 2, ::step, ::step, :4]))
