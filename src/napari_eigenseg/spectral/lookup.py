"""Skipping the classifier for points that lie well inside a class."""

from collections.abc import Callable

import numpy as np

from ..utils.jit import compiled
from ..utils.types import Array

Predictor = Callable[[Array], Array]  # from (d, n) columns to classes from 1

_CELLS = {1: 4096, 2: 192, 3: 40}  # along each feature; with more features a table is too large
_MARGIN = 0.15  # beyond the landmarks, of their range
_BLOCK = 1024


def with_lookup_table(landmarks: Array, exact: Predictor) -> Predictor:
    """Return a faster ``exact``, for points that lie among the landmarks.

    A grid is laid over the features. A point in a cell whose corners all have one class gets that
    class, and only the others are passed on to ``exact``.
    """
    features = landmarks.shape[1]
    if features not in _CELLS:
        return exact
    cells, span = _CELLS[features], np.ptp(landmarks, axis=0).astype(float) + 1e-3
    low, width = landmarks.min(axis=0) - _MARGIN * span, span * (1 + 2 * _MARGIN) / cells
    ticks = (np.arange(cells + 1)[:, None] * width + low).T.astype(np.float32)
    grid = np.array(np.meshgrid(*ticks, indexing="ij", copy=False))
    table = exact(grid.reshape(features, -1)).reshape(grid.shape[1:])
    for _ in range(features):
        table = np.moveaxis(table[1:] * (table[1:] == table[:-1]), 0, -1)
    # A rim of undecided cells catches every point outside the grid.
    flat = np.pad(table, 1).ravel()
    origin, gain = (low - width).astype(np.float32), (1 / width).astype(np.float32)

    def predict(columns: Array) -> Array:
        if not isinstance(columns, np.ndarray):  # a GPU classifies sooner than it sorts points out
            return exact(columns)
        columns = np.ascontiguousarray(columns, np.float32)
        winners = np.empty(columns.shape[1], np.uint16)
        rest = np.empty(len(winners), np.intp)
        undecided = rest[: _look_up(columns, origin, gain, cells + 2, flat, winners, rest)]
        winners[undecided] = exact(columns.take(undecided, axis=1))
        return winners

    return predict


@compiled
def _look_up(
    columns: Array, origin: Array, gain: Array, side: int, table: Array, winners: Array, rest: Array
) -> int:
    """Fill in the winners, list the undecided points in ``rest``, and return their number."""
    cells, count = np.empty(_BLOCK, np.uint32), 0
    first, last = np.float32(0), np.float32(side - 1)
    for start in range(0, len(winners), _BLOCK):
        result = winners[start : start + _BLOCK]
        cells[:] = 0
        for feature in range(len(columns)):
            values, low, scale = columns[feature, start:], origin[feature], gain[feature]
            for i in range(len(result)):
                place = (values[i] - low) * scale
                place = place if place > first else first  # NaN too
                cells[i] = cells[i] * side + np.int32(place if place < last else last)
        for i in range(len(result)):
            result[i] = winner = table[cells[i]]
            rest[np.uint64(count)] = start + i  # overwritten if decided, which saves a branch
            count += winner == 0
    return count
