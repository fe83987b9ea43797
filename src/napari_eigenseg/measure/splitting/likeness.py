"""The image as one value for each pixel: 0 where it is like the background, 1 like the class."""

from typing import NamedTuple

import numpy as np

from ...arrays.stack import Box, Stack
from ...utils.types import Array
from ..blocks import tiles_inside

_SAMPLE = 30_000  # pixels, for two medians


class Likeness(NamedTuple):
    """Projects the channels onto the line from the background to the class."""

    weights: Array | None = None  # None if there is no image, or no background to compare with
    ground: float = 0

    @classmethod
    def of(cls, samples: list[list[Array]]) -> "Likeness":
        """Fit to what `sample_sides` gives for some windows."""
        inside, outside = map(np.concatenate, zip(*samples, strict=True))
        if not inside.size or not outside.size:
            return cls()
        ground = np.median(outside, axis=0)
        contrast = np.median(inside, axis=0) - ground
        direction = contrast if contrast.any() else np.ones_like(contrast)
        direction = direction / np.abs(direction).max()
        # A class that differs by its texture has no contrast, and its spread is the unit instead.
        spread = np.ptp(np.quantile(inside @ direction, [0.16, 0.84])) / 2
        weights = direction / (max(contrast @ direction, spread) or 1)
        return cls(weights, float(weights @ ground))

    def __call__(self, stack: Stack, box: Box, clumps: Array) -> Array:
        if self.weights is None:
            return np.asarray(clumps != 0, np.float32)
        likeness = np.empty(box.shape, np.float32)
        for tile, place in _tiles(stack, box):
            values = stack.read([tile])[:, 0]
            projected = np.einsum("c,c...->...", self.weights.astype(values.dtype), values)
            projected -= self.ground
            projected[~np.isfinite(projected)] = 0
            # Compressed, so that seams count alike in bright and dim objects.
            likeness[place] = np.arcsinh(projected, dtype=np.float32) / np.arcsinh(np.float32(1))
        return likeness


def _tiles(stack: Stack, box: Box) -> list[tuple[Box, tuple[slice, ...]]]:
    """Return the tiles of a box, each with its place there. All channels of one fit in memory."""
    tiles = tiles_inside(stack, box)
    return [(tile, tile.core(tuple(np.subtract(tile.start, box.start)))) for tile in tiles]


def sample_sides(stack: Stack, box: Box, clumps: Array, n_windows: int) -> list[Array]:
    """Return (n, channel) values from the class, and from the rest."""
    if not stack.n_channels:
        return [np.empty((0, 0))] * 2
    size = np.count_nonzero(clumps)
    strides = [total * n_windows // _SAMPLE + 1 for total in (size, clumps.size - size)]
    sides: list[list[Array]] = [[], []]
    for tile, place in _tiles(stack, box):
        values, part = stack.read([tile]).reshape(stack.n_channels, -1), clumps[place] != 0
        for side, chosen, stride in zip(sides, (part, ~part), strides, strict=True):
            side.append(values[:, np.flatnonzero(chosen)[::stride]].T)
    joined = (np.concatenate(side, dtype=float) for side in sides)
    return [rows[np.isfinite(rows).all(axis=1)] for rows in joined]
