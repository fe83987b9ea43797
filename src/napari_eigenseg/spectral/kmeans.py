"""Weighted k-means for the many small problems of one fit.

A fit solves dozens, each well under scikit-learn's overhead for one call, and its results must not
depend on the number of threads.
"""

import numpy as np

from ..utils.jit import compiled, compiled_sum
from ..utils.types import Array
from .distances import BLOCK, add_squares, aligned_rows, measure_three, padded


def nearest(points: Array, centres: Array) -> Array:
    """Return the index of the nearest centre for each of the (n, d) points."""
    blocks = _blocks(points)
    index = np.zeros((len(blocks), BLOCK), np.int32)
    _claim(blocks, padded(centres, 1, 3), index, np.empty(index.shape, np.float32))
    return index.ravel()[: len(points)]


def kmeans(
    points: Array,
    weights: Array,
    k: int,
    rng: np.random.Generator,
    *,
    restarts: int = 1,
    iterations: int = 20,
) -> Array:
    """Return the best centres found from k-means++ starts.

    There are fewer than ``k`` if there are fewer distinct points.
    """
    blocks, weights = _blocks(points), padded(weights[None], 1, BLOCK, float).reshape(-1, BLOCK)
    trials: list[tuple[float, Array]] = []
    for draws in rng.random((restarts, k)):
        centres = np.zeros((k, blocks.shape[1]), np.float32)
        index, distance = np.zeros(weights.shape, np.int32), np.empty(weights.shape, np.float32)
        found = _seed(blocks, weights, draws, centres, index, distance)
        _refine(blocks, weights, centres[:found], iterations, index, distance)
        trials.append(
            (float(weights.ravel() @ distance.ravel()), centres[:found, : points.shape[1]])
        )
    return min(trials, key=lambda trial: trial[0])[1].copy()


def _blocks(points: Array) -> Array:
    """Return (block, feature, BLOCK) values, padded with zeros as `measure_three` takes them."""
    columns = padded(points.T, 3, BLOCK)
    return np.ascontiguousarray(columns.reshape(len(columns), -1, BLOCK).swapaxes(0, 1))


@compiled
def _claim(blocks: Array, centres: Array, index: Array, distance: Array) -> None:
    """Give each point to the nearest centre, and to the first of equally near ones."""
    away = aligned_rows(4)
    for b in range(len(blocks)):
        block, owners = blocks[b], index[b]
        away[3] = np.inf
        for first in range(0, len(centres), 3):
            measure_three(block, centres, first, away, np.int64(0))  # type: ignore[arg-type]
            for i in range(BLOCK):
                owner, least = owners[i], away[3, i]
                for j in range(3):
                    owner = np.int32(first + j) if away[j, i] < least else owner
                    least = away[j, i] if away[j, i] < least else least
                owners[i], away[3, i] = owner, least
        for i in range(BLOCK):
            distance[b, i] = away[3, i]


@compiled
def _add_centre(blocks: Array, centres: Array, new: int, index: Array, distance: Array) -> None:
    """Give a new centre the points to which it is nearer than their own."""
    away = np.empty(BLOCK, np.float32)
    for b in range(len(blocks)):
        for f in range(0, blocks.shape[1], 3):
            centre = centres[new, f], centres[new, f + 1], centres[new, f + 2]
            for i in range(BLOCK):
                point = blocks[b, f, i], blocks[b, f + 1, i], blocks[b, f + 2, i]
                away[i] = add_squares(away[i] if f else np.float32(0), point, centre)
        for i in range(BLOCK):
            owner, least = index[b, i], distance[b, i]
            index[b, i] = np.int32(new) if away[i] < least else owner
            distance[b, i] = away[i] if away[i] < least else least


@compiled_sum
def _accumulate(weights: Array, distance: Array, cumulative: Array) -> None:
    """Put the weighted distance of all points before each block, and of all, in ``cumulative``."""
    for b in range(len(weights)):
        total = 0.0
        for i in range(BLOCK):
            total += weights[b, i] * distance[b, i]
        cumulative[b + 1] = cumulative[b] + total


@compiled
def _seed(
    blocks: Array, weights: Array, draws: Array, centres: Array, index: Array, distance: Array
) -> int:
    """Place k-means++ centres, one for each uniform draw, and return how many were possible."""
    distance[:] = 1e30
    cumulative = np.zeros(len(blocks) + 1)
    for centre in range(len(draws)):
        _accumulate(weights, distance, cumulative)
        if cumulative[-1] == 0:
            return centre
        goal, b, chosen = draws[centre] * cumulative[-1], 0, 0
        while cumulative[b + 1] <= goal:
            b += 1
        total = cumulative[b]
        for i in range(BLOCK):
            chance = weights[b, i] * distance[b, i]
            if total <= goal and chance > 0:
                total, chosen = total + chance, i
        for feature in range(blocks.shape[1]):
            centres[centre, feature] = blocks[b, feature, chosen]
        _add_centre(blocks, centres, centre, index, distance)
    return len(draws)


@compiled
def _refine(
    blocks: Array, weights: Array, centres: Array, iterations: int, index: Array, distance: Array
) -> None:
    """Run Lloyd's iterations in place."""
    count, features = centres.shape
    for _ in range(iterations):
        sums, mass, moved = np.zeros(centres.shape), np.zeros(count), False
        for b in range(len(blocks)):
            for i in range(BLOCK):
                owner, weight = np.uint32(index[b, i]), weights[b, i]
                mass[owner] += weight
                for feature in range(features):
                    sums[owner, feature] += weight * blocks[b, feature, i]
        for centre in range(count):
            for feature in range(features if mass[centre] > 0 else 0):
                mean = np.float32(sums[centre, feature] / mass[centre])
                moved |= mean != centres[centre, feature]
                centres[centre, feature] = mean
        if not moved:
            return
        _claim(blocks, centres, index, distance)
