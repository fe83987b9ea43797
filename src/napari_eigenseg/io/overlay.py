"""A small picture of labels over their image."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageColor

from ..image.atomic import replacing
from ..image.legend import Legend, style_of
from ..image.stack import Box, Stack
from ..spectral.compiled import Array

_SIDE = 512


def write_overlay(path: Path, stack: Stack, labels: Array, legend: Legend | None) -> None:
    """Write the middle slice of the first frame, beside a copy tinted by its labels."""
    _, depth, height, width = stack.shape
    step = -(-max(height, width) // _SIDE)
    rows = [Box(0, (depth // 2, y, 0), (1, 1, width)) for y in range(0, height, step)]
    values = np.stack([stack.read([row])[:3, 0, 0, 0, ::step].T.copy() for row in rows])
    shown = values[::2, ::2][np.isfinite(values[::2, ::2]).all(axis=-1)]
    if stack.is_rgb and stack.dtype == np.uint8:
        values /= 255
    elif len(shown):
        low, high = np.percentile(shown, [0.1, 99.9], axis=None if stack.is_rgb else 0)
        values = (values - low) / np.where(high > low, high - low, 1)
    # One channel is grey; two are magenta and green.
    plain = 255 * np.nan_to_num(values).clip(0, 1)[..., np.arange(3) % values.shape[-1]]

    classes = stack.like_labels(labels, "labels")[0, depth // 2, ::step, ::step]
    colours = np.zeros((int(classes.max()) + 1, 3), np.float32)
    for label in np.flatnonzero(np.bincount(classes.ravel())[1:]).tolist():
        colours[label + 1] = ImageColor.getrgb(style_of(label + 1, legend).colour)
    tinted = np.where(classes[..., None] > 0, (plain + colours[classes]) / 2, plain)
    with replacing(path) as draft:
        Image.fromarray(np.hstack([plain, tinted]).astype(np.uint8)).save(draft, compress_level=1)
