"""A sparse pass over a whole image, for distinct areas that a sample may miss."""

import math

import numpy as np

from ..spectral.embedding import descending_eigh
from ..spectral.kernel import squared_distances
from ..utils.progress import Report
from ..utils.threads import map_threaded
from ..utils.types import Array
from .stack import Box, Stack, corners_of
from .tiling import TILE_VALUES

_WELL_SAMPLED = 2**19  # pixels; a sample's patches cover so small an image whole
_ROW_STEP, _MOST_ROWS = 32, 128  # in a slice; rows of a larger one lie further apart
_MOST_VALUES = 2**22  # beyond these, some slices are skipped
_DISTINCT = 0.12  # of the image's range; finer differences are shades of one thing
_RARE = 0.01  # of the area; a sample holds enough of anything more common
_LEAST_RUNS, _MOST_PLACES = 4, 16  # more would give rare things too large a share of a sample


def find_rare_areas(stack: Stack, report: Report) -> Array:
    """Return (n, 4) places in even areas whose colour is far from every common one."""
    if math.prod(stack.shape) <= _WELL_SAMPLED or min(stack.shape[2:]) < _ROW_STEP:
        return np.empty((0, 4), int)
    halves, places = _runs(stack, report)
    if len(places) < _LEAST_RUNS / _RARE:
        return np.empty((0, 4), int)
    halves /= np.abs(halves).max(axis=(0, 2), keepdims=True) + 1e-300
    halves -= halves.mean(axis=(0, 2), keepdims=True)
    halves = descending_eigh(halves[0] @ halves[0].T)[1][:, :3].T @ halves
    means = halves.mean(axis=0)
    step = _DISTINCT * np.ptp(np.quantile(means[0], [_RARE, 1 - _RARE])) + 1e-9
    # A run across an edge has a colour of its own, but its halves differ.
    is_even = np.abs(halves[0] - halves[1]).max(axis=0) < step
    means, places = means.compress(is_even, axis=1).T, places.compress(is_even, axis=0)
    codes = np.clip(means // step, -500, 500) @ 1024.0 ** np.arange(means.shape[1])
    _, first, bins, counts = np.unique(codes, True, True, True)
    is_common = counts >= _RARE * len(codes)
    if not is_common.any():
        return np.empty((0, 4), int)
    distances = squared_distances(means[first], means[first[is_common]]).min(axis=1)
    found = places[((distances > (2 * step) ** 2) & (counts >= _LEAST_RUNS))[bins]]
    return np.asarray(found[:: 1 + (len(found) - 1) // _MOST_PLACES or 1])


def _runs(stack: Stack, report: Report) -> tuple[Array, Array]:
    """Return the (2, channel, n) means of the halves of short runs of pixels, and their places."""
    frames, depth, height, width = stack.shape
    step = max(_ROW_STEP, min(height, width) // _MOST_ROWS)
    half, rows = step // 4, range(step // 2, height, step)
    skip = 1 + frames * depth * len(rows) * width * stack.n_channels // _MOST_VALUES
    planes = [divmod(plane, depth) for plane in range(0, frames * depth, skip)]
    runs = width // (2 * half)
    boxes = [Box(t, (z, y, 0), (1, 1, 2 * half * runs)) for t, z in planes for y in rows]

    def average(group: list[Box]) -> Array:
        values = stack.read(group).reshape(-1, half)
        return np.asarray(values @ np.full(half, 1 / half, values.dtype)).reshape(
            -1, len(group) * runs, 2
        )

    batch = max(TILE_VALUES // (8 * width * stack.n_channels), 1)
    groups = [boxes[start : start + batch] for start in range(0, len(boxes), batch)]
    with np.errstate(invalid="ignore"):
        halves = np.concatenate(map_threaded(average, groups, report), axis=1)
    halves = np.moveaxis(halves, -1, 0).astype(float, order="C")
    places = np.repeat(corners_of(boxes), runs, axis=0)
    places[:, 3] = np.tile(half + 2 * half * np.arange(runs), len(boxes))
    is_valid = np.isfinite(halves).all(axis=(0, 1))
    return halves.compress(is_valid, axis=2), places.compress(is_valid, axis=0)
