"""Weighted k-means for the many small problems of one fit.

A fit solves dozens, each well under scikit-learn's overhead for one call, and its results must not
depend on the number of threads.
"""

import numpy as np

from .compiled import Array, compiled

_BLOCK = 1024


def nearest(points: Array, centres: Array) -> Array:
    """Return the index of the nearest centre for each of the (n, d) points."""
    index, distance = np.zeros(len(points), np.int32), np.full(len(points), np.inf, np.float32)
    centres = np.ascontiguousarray(centres, np.float32)
    _claim(_columns(points), centres, 0, len(centres), index, distance)
    return index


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
    columns, weights = _columns(points), np.ascontiguousarray(weights, float)
    trials: list[tuple[float, Array]] = []
    for draws in rng.random((restarts, k)):
        centres = np.zeros((k, len(columns)), np.float32)
        index, distance = np.zeros(len(points), np.int32), np.empty(len(points), np.float32)
        found = _seed(columns, weights, draws, centres, index, distance)
        _refine(columns, weights, centres[:found], iterations, index, distance)
        trials.append((float(weights @ distance), centres[:found]))
    return min(trials, key=lambda trial: trial[0])[1]


def _columns(points: Array) -> Array:
    return np.array(points.T, np.float32, order="C")


@compiled
def _claim(
    columns: Array, centres: Array, first: int, last: int, index: Array, distance: Array
) -> None:
    """Give each point to one of the centres first..last, where that is nearer than its own."""
    scratch = np.empty(_BLOCK, np.float32)
    for start in range(0, len(index), _BLOCK):
        owner, best = index[start : start + _BLOCK], distance[start : start + _BLOCK]
        for centre in range(first, last):
            for i in range(len(owner)):
                scratch[i] = 0
            for feature in range(len(columns)):
                values, origin = columns[feature, start:], centres[centre, feature]
                for i in range(len(owner)):
                    scratch[i] += (values[i] - origin) * (values[i] - origin)
            for i in range(len(owner)):
                owner[i] = centre if scratch[i] < best[i] else owner[i]
                best[i] = min(scratch[i], best[i])


@compiled
def _seed(
    columns: Array, weights: Array, draws: Array, centres: Array, index: Array, distance: Array
) -> int:
    """Place k-means++ centres, one for each uniform draw, and return how many were possible."""
    distance[:] = 1e30
    cumulative = np.empty(len(weights))
    for centre in range(len(draws)):
        total = 0.0
        for i in range(len(weights)):
            total += weights[i] * distance[i]
            cumulative[i] = total
        if total == 0:
            return centre
        chosen = 0
        while cumulative[chosen] <= draws[centre] * total:
            chosen += 1
        for feature in range(len(columns)):
            centres[centre, feature] = columns[feature, chosen]
        _claim(columns, centres, centre, centre + 1, index, distance)
    return len(draws)


@compiled
def _refine(
    columns: Array, weights: Array, centres: Array, iterations: int, index: Array, distance: Array
) -> None:
    """Run Lloyd's iterations in place."""
    for _ in range(iterations):
        moved = False
        for feature in range(len(columns)):
            sums, mass = np.zeros(len(centres)), np.zeros(len(centres))
            for i in range(len(index)):
                sums[index[i]] += weights[i] * columns[feature, i]
                mass[index[i]] += weights[i]
            for centre in range(len(centres)):
                if mass[centre] > 0:
                    mean = np.float32(sums[centre] / mass[centre])
                    moved |= mean != centres[centre, feature]
                    centres[centre, feature] = mean
        if not moved:
            return
        distance[:] = np.inf
        _claim(columns, centres, np.int64(0), len(centres), index, distance)  # type: ignore[arg-type]
