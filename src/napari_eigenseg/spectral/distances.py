"""Squared distances from a block of points, for compiled loops."""

from typing import Any

import numpy as np

from ..utils.jit import compiled
from ..utils.types import Array

BLOCK = 256  # points at a time: enough to outweigh starting a loop, and few enough for the cache
_ZERO = np.float32(0)


def padded(matrix: Array, rows: int, columns: int, dtype: Any = np.float32) -> Array:
    """Add zeros, up to a multiple of ``rows`` and of ``columns``."""
    height, width = matrix.shape
    result = np.zeros((height + -height % rows, width + -width % columns), dtype)
    result[:height, :width] = matrix
    return result


@compiled
def aligned_rows(rows: int) -> Array:
    """Return (rows, BLOCK) zeros. A vector that straddles two cache lines takes twice as long."""
    values = np.zeros(rows * BLOCK + 16, np.float32)
    start = -np.int64(values.ctypes.data) % 64 // 4
    return values[start : start + rows * BLOCK].reshape(rows, BLOCK)


@compiled
def measure_three(block: Array, centres: Array, first: int, out: Array, row: int) -> None:
    """Put a (feature, BLOCK) block's squared distances to three centres in three rows of ``out``.

    The last centre stands in for any that are missing. Features are `padded` to a multiple of
    three. Taking three of each at once saves most loads and stores.
    """
    p, q, r = first, min(first + 1, len(centres) - 1), min(first + 2, len(centres) - 1)
    for f in range(0, len(block), 3):
        u = centres[p, f], centres[p, f + 1], centres[p, f + 2]
        v = centres[q, f], centres[q, f + 1], centres[q, f + 2]
        w = centres[r, f], centres[r, f + 1], centres[r, f + 2]
        for i in range(BLOCK):
            point = block[f, i], block[f + 1, i], block[f + 2, i]
            a = add_squares(out[row, i] if f else _ZERO, point, u)
            b = add_squares(out[row + 1, i] if f else _ZERO, point, v)
            c = add_squares(out[row + 2, i] if f else _ZERO, point, w)
            out[row, i], out[row + 1, i], out[row + 2, i] = a, b, c


@compiled
def add_squares(
    total: np.float32, point: tuple[np.float32, ...], centre: tuple[np.float32, ...]
) -> np.float32:
    x, y, z = point[0] - centre[0], point[1] - centre[1], point[2] - centre[2]
    return total + x * x + y * y + z * z
