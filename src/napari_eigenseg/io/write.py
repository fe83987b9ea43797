"""Writing labels, and a picture of them."""

from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

from ..image.atomic import replacing
from ..image.axes import label_axes
from ..image.stack import Box, Stack
from ..spectral.compiled import Array

_PICTURE_SIDE = 768


def write_labels(path: Path, labels: Array, axes: str) -> None:
    """Write a compressed TIFF that records its axes; ``axes`` are those of the image."""
    with replacing(path) as draft:
        tifffile.imwrite(
            draft,
            labels,
            photometric="minisblack",
            compression="zlib",
            compressionargs={"level": 1},
            metadata={"axes": label_axes(axes)},
        )


def write_picture(path: Path, stack: Stack, labels: Array) -> None:
    """Write the middle slice of the first frame, beside a copy tinted by its labels."""
    _, depth, height, width = stack.shape
    step = -(-max(height, width) // _PICTURE_SIDE)
    rows = [Box(0, (depth // 2, y, 0), (1, 1, width)) for y in range(0, height, step)]
    values = np.stack([stack.read([row])[:3, 0, 0, 0, ::step].T for row in rows])
    shown = np.isfinite(values).all(axis=-1)
    if shown.any():
        low, high = np.percentile(values[shown], [0.1, 99.9], axis=None if stack.is_rgb else 0)
        values = (values - low) / np.where(high > low, high - low, 1)
    # One channel is grey; two are magenta and green.
    plain = np.nan_to_num(values).clip(0, 1)[..., np.arange(3) % values.shape[-1]]

    classes = stack.like_labels(labels, "labels")[0, depth // 2, ::step, ::step]
    hues = 0.618 * np.arange(int(classes.max()) + 1)[:, None] + np.arange(3) / 3
    colours = (0.5 + 0.5 * np.cos(2 * np.pi * hues))[classes]
    tinted = np.where(classes[..., None] > 0, (plain + colours) / 2, plain)
    with replacing(path) as draft:
        picture = Image.fromarray((255 * np.hstack([plain, tinted])).astype(np.uint8))
        picture.save(draft, compress_level=1)
