"""A quick look at an image: the level and roughness of small cells, on a fixed grid."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from ..utils.progress import ignore
from ..utils.types import Array
from .sampling import READ_WHOLE, boxes_around, draw_sample, patches_in_windows
from .stack import Box, Rescaling, Stack

_CELL = 4  # pixels a side
_PATCHES, _FEWEST_PATCHES, _SIDE = 256, 16, 16
_VALUES = 2**18  # many channels get fewer patches
_HUGE = 1e100  # larger values only stand for saturation, and their squares would overflow
_FEWEST = 64  # cells; with fewer, the grid has missed what a tight mask leaves


@dataclass(frozen=True, eq=False)
class Cells:
    means: Array  # (cell, channel)
    deviations: Array  # (cell, channel), of the pixels in each

    def rescaled(self, rescaling: Rescaling | None) -> "Cells":
        if rescaling is None:
            return self
        gain, offset = rescaling
        return Cells(self.means * gain + offset, self.deviations * gain)


def read_cells(stack: Stack) -> Cells:
    """Read the same cells whatever the chunks, tiles or seed: as stored. There may be none."""
    if (key := ("cells", stack.channels)) not in stack.searches:
        stack.searches[key] = _read(replace(stack.raw(), channels=stack.channels))
    cells: Cells = stack.searches[key]
    return cells


def scaled_cells(stack: Stack) -> Cells:
    """Return them on the scale on which the stack reads."""
    return read_cells(stack).rescaled(stack.settled_rescaling)


def _read(stack: Stack) -> Cells:
    cells = cells_of(stack.read(patches_of(stack)))
    if len(cells.means) < _FEWEST and stack.mask is not None:
        with suppress(ValueError):  # every pixel is excluded
            return cells_of(stack.read(_patches_in_mask(stack)))
    return cells


def cells_of(patches: Array) -> Cells:
    """Divide (channel, patch, 1, y, x) values into cells, and drop those with excluded pixels."""
    channels, count, _, height, width = patches.shape
    tall, wide = min(height, _CELL), min(width, _CELL)
    values = patches[..., : height // tall * tall, : width // wide * wide]
    values = values.reshape(channels, count, -1, tall, width // wide, wide)
    pixels = values.transpose(3, 5, 0, 1, 2, 4).reshape(tall * wide, channels, -1).astype(float)
    if not -_HUGE < pixels.min(initial=0) <= pixels.max(initial=0) < _HUGE:  # also for NaN
        pixels = pixels.compress(np.abs(pixels).max(axis=(0, 1)) < _HUGE, axis=2)
    return Cells(pixels.mean(axis=0).T, pixels.std(axis=0).T)


def patches_of(stack: Stack) -> list[Box]:
    """Spread patches evenly. Unless it is large, a mirrored image has the same ones."""
    frames, depth, height, width = stack.shape
    patches = int(np.clip(_VALUES // (_SIDE**2 * stack.n_channels), _FEWEST_PATCHES, _PATCHES))
    if math.prod(stack.shape) > READ_WHOLE:  # each place may cost a chunk
        return patches_in_windows(stack, max(patches // 5, _FEWEST_PATCHES))
    planes = _spread(frames * depth, 1, round(patches ** (1 / 3)))
    in_plane, shape = patches // len(planes), (1, min(_SIDE, height), min(_SIDE, width))
    rows = _spread(height, shape[1], min(round(math.sqrt(in_plane * height / width)), in_plane))
    columns = _spread(width, shape[2], in_plane // len(rows))
    return [
        Box(plane // depth, (plane % depth, y, x), shape)
        for plane in planes
        for y in rows
        for x in columns
    ]


def _spread(length: int, size: int, count: int) -> list[int]:
    count = int(np.clip(count, 1, -(-length // size)))
    starts = ((np.arange(count) + 0.5) * length / count - size / 2).clip(0, length - size)
    starts = starts.astype(int)
    starts[(count + 1) // 2 :] = (length - size - starts[: count // 2])[::-1]
    return [*map(int, starts)]


def _patches_in_mask(stack: Stack) -> list[Box]:
    lazy = replace(stack, is_lazy=True)  # so that an image in memory gives the same places
    rng = np.random.default_rng(0)
    places = draw_sample(
        lazy, stack.read, (0, 0, 0), (0,), None, rng, ignore, pixels=_FEWEST
    ).places
    shape = (1, *(min(_SIDE, size) for size in stack.shape[2:]))
    return boxes_around(stack, places[:: 1 + len(places) // _PATCHES], shape)
