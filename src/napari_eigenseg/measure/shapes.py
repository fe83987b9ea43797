"""The shapes of objects, from their runs of pixels along X.

A run is a row of an object's index, then z, y, its first x and its last x.
"""

from typing import Any, NamedTuple

import numpy as np

from ..arrays.stack import Stack
from ..utils.jit import compiled
from ..utils.types import Array
from .blocks import pixel_size, size_columns
from .hull import convex_sizes
from .intensities import pooled

_FAR = 2**62  # beyond any coordinate


@compiled
def find_runs(labels: Array) -> Array:
    depth, height, width = labels.shape
    runs, count = np.empty((labels.size, 5), np.int32), 0
    for z in range(depth):
        for y in range(height):
            line, x = labels[z, y], 0
            while x < width:
                first = x
                while x < width and line[x] == line[first]:
                    x += 1
                if line[first]:
                    runs[count, 0], runs[count, 1], runs[count, 2] = line[first], z, y
                    runs[count, 3], runs[count, 4] = first, x - 1
                    count += 1
    return runs[:count].copy()


class Shapes(NamedTuple):
    """What one block holds of each object, in forms that can be joined with another's."""

    pixels: Array
    centroids: Array
    covariances: Array
    lows: Array  # of the half-open bounding boxes
    highs: Array
    boundaries: Array

    @classmethod
    def of(cls, runs: Array, boundaries: Array) -> "Shapes":
        return cls(*_moments(*grouped(runs, len(boundaries))), boundaries)

    def joined(self, owners: Array, count: int) -> "Shapes":
        pixels = pooled(self.pixels, owners, count)
        shares = (self.pixels / pixels[owners])[:, None]
        centroids = pooled(shares * self.centroids, owners, count)
        shifts = self.centroids - centroids[owners]
        spreads = shares[:, None] * (self.covariances + shifts[:, None] * shifts[..., None])
        return Shapes(
            pixels,
            centroids,
            pooled(spreads, owners, count),
            pooled(self.lows, owners, count, np.minimum, _FAR),
            pooled(self.highs, owners, count, np.maximum),
            pooled(self.boundaries, owners, count),
        )


def spans(runs: Array, count: int) -> Array:
    """Join each object's runs in a row into one, which is all that its convex hull needs."""
    runs = grouped(runs, count)[0]
    is_first = np.ones(len(runs), bool)
    is_first[1:] = (runs[1:, :3] != runs[:-1, :3]).any(axis=1)
    return np.column_stack([runs[is_first, :4], runs[np.roll(is_first, -1), 4]])


def shape_columns(stack: Stack, shapes: Shapes, runs: Array) -> dict[str, Any]:
    """Return the columns from ``pixels`` to ``touches_border``, under scikit-image's names."""
    pixels, centroids, covariances, lows, highs, boundaries = shapes
    is_volume, spacing = stack.shape[1] > 1, np.array(stack.spacing)
    kept = slice(0 if is_volume else 1, None)
    variances = np.linalg.eigvalsh((covariances * np.outer(spacing, spacing))[:, kept, kept])
    least, most = np.maximum(variances[:, [0, -1]].T, 0)
    # The variance along an axis is its length squared over 16 in an ellipse, 20 in an ellipsoid.
    stretch, sizes = (20 if is_volume else 16), pixels * pixel_size(stack)
    axes = [n for n, axis in enumerate("ZYX") if axis in stack.axes]
    corners = np.hstack([lows[:, axes], highs[:, axes]])
    unit = "um" if stack.is_calibrated else "px"
    return {
        **size_columns(stack, pixels),
        **{f"{'zyx'[n]}_{unit}": centroids[:, n] * spacing[n] for n in axes},
        "equivalent_diameter_area": (
            np.cbrt(6 * sizes / np.pi) if is_volume else np.sqrt(4 * sizes / np.pi)
        ),
        "surface_area" if is_volume else "perimeter": boundaries,
        "axis_major_length": np.sqrt(stretch * most),
        "axis_minor_length": np.sqrt(stretch * least),
        "eccentricity": np.sqrt(1 - np.divide(least, most, np.ones_like(most), where=most > 0)),
        "solidity": pixels / convex_sizes(*grouped(runs, len(pixels)), lows, highs),
        **{f"bbox-{n}": corner for n, corner in enumerate(corners.T)},
        "touches_border": ((lows == 0) | (highs == stack.shape[1:]))[:, kept].any(axis=1),
    }


@compiled
def grouped(runs: Array, count: int) -> tuple[Array, Array]:
    """Sort runs by their object in linear time, and return where each object's begin."""
    starts = np.zeros(count + 1, np.int64)
    for n in range(len(runs)):
        starts[runs[n, 0] + 1] += 1
    starts = np.cumsum(starts)
    grouped, places = np.empty_like(runs), starts.copy()
    for n in range(len(runs)):
        for column in range(5):
            grouped[places[runs[n, 0]], column] = runs[n, column]
        places[runs[n, 0]] += 1
    return grouped, starts


@compiled
def _moments(runs: Array, starts: Array) -> tuple[Array, Array, Array, Array, Array]:
    """Return the objects' pixel counts, centroids, covariances and half-open bounding boxes."""
    count = len(starts) - 1
    pixels, centroids, covariances = np.zeros(count), np.zeros((count, 3)), np.zeros((count, 3, 3))
    lows, highs = np.full((count, 3), _FAR), np.zeros((count, 3), np.int64)
    middle = np.empty(3)
    for n in range(count):
        for at in range(starts[n], starts[n + 1]):
            length = runs[at, 4] - runs[at, 3] + 1.0
            pixels[n] += length
            for axis in range(3):
                first, last = runs[at, axis + 1], runs[at, 4 if axis == 2 else axis + 1]
                centroids[n, axis] += length * (first + last) / 2
                lows[n, axis] = min(lows[n, axis], first)
                highs[n, axis] = max(highs[n, axis], last + 1)
        for axis in range(3):
            centroids[n, axis] /= max(pixels[n], 1)  # a block may see an object in its halo alone
        for at in range(starts[n], starts[n + 1]):
            length = runs[at, 4] - runs[at, 3] + 1.0
            middle[0], middle[1] = runs[at, 1] - centroids[n, 0], runs[at, 2] - centroids[n, 1]
            middle[2] = (runs[at, 3] + runs[at, 4]) / 2 - centroids[n, 2]
            share = length / pixels[n]
            covariances[n, 2, 2] += share * (length**2 - 1) / 12
            for row in range(3):
                for column in range(3):
                    covariances[n, row, column] += share * middle[row] * middle[column]
    return pixels, centroids, covariances, lows, highs
