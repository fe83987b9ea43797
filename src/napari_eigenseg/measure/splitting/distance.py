"""How deep each pixel lies inside a mask, and smoothing. Arrays are ZYX, with one slice in 2D."""

import math
from typing import Any

import numpy as np

from ...utils.jit import compiled
from ...utils.types import Array

_WIDE = 2.5  # σ, in pixels, from which a triangle stands in for a Gaussian
_STRETCH = 64  # pixels that search together: enough to vectorise, and about equally deep


def distance_transform(mask: Array, spacing: Array) -> Array:
    """Return the exact distance to the background. Beyond the image's edge there is none."""
    farthest = np.float32(np.linalg.norm(np.multiply(mask.shape, spacing)))
    squares, first = np.multiply(mask, farthest, order="C"), 0 if len(mask) > 1 else 1
    _scan(squares.reshape(mask.shape[first], -1), np.float32(spacing[first]))
    for axis in range(first + 1, 3):
        lines = squares.reshape(math.prod(mask.shape[:axis]), -1)
        _search_sideways(lines, math.prod(mask.shape[axis + 1 :]), float(spacing[axis]))
    return np.asarray(np.sqrt(squares, out=squares))


def blur(values: Array, sigma: float, spacing: Array) -> Array:
    """Smooth, with the edges mirrored."""
    z, y, x = (_weights(width) for width in sigma / spacing)
    smooth = np.ascontiguousarray(values, np.float32)
    if len(values) > 1:
        slices = smooth.reshape(1, len(values), -1)
        smooth = _convolve(slices, z, np.ones(1, np.float32)).reshape(values.shape)
    return _convolve(smooth, y, x)


def _weights(sigma: float) -> Array:
    """Return the weights at distances 0, 1, 2, ..."""
    if sigma < _WIDE:
        weights = np.exp(-0.5 * (np.arange(int(2.5 * sigma + 0.5) + 1) / sigma) ** 2)
    else:
        weights = np.arange(2 * round(np.sqrt(6 * sigma**2 + 1) / 2 - 0.5) + 1, 0, -1)
    return np.asarray(weights / (2 * weights.sum() - weights[0]), np.float32)


@compiled
def _mirrored(at: int, size: int) -> int:
    at %= 2 * size
    return min(at, 2 * size - 1 - at)


@compiled
def _convolve(values: Array, down: Array, across: Array) -> Array:
    """Filter each row along both of the last axes, while it is in the cache."""
    depth, height, width = values.shape
    smooth, reach = np.empty_like(values), len(across) - 1
    padded = np.empty(width + 2 * reach, np.float32)
    line = padded[reach:]
    for z in range(depth):
        for y in range(height):
            for x in range(width):
                line[x] = down[0] * values[z, y, x]
            for tap in range(1, len(down)):
                above, below = _mirrored(y - tap, height), _mirrored(y + tap, height)
                for x in range(width):
                    line[x] += down[tap] * (values[z, above, x] + values[z, below, x])
            for tap in range(reach):
                padded[reach - 1 - tap] = line[_mirrored(tap, width)]
                line[width + tap] = line[_mirrored(width + tap, width)]
            for x in range(width):
                smooth[z, y, x] = across[0] * line[x]
            for tap in range(1, reach + 1):
                left, right = padded[reach - tap :], padded[reach + tap :]
                for x in range(width):
                    smooth[z, y, x] += across[tap] * (left[x] + right[x])
    return smooth


@compiled
def _scan(rows: Array, step: Any) -> None:
    """Turn rows of 0 and a far value into the squared distance to a 0 along the first axis."""
    for y in range(1, len(rows)):
        for x in range(rows.shape[1]):
            rows[y, x] = min(rows[y, x], rows[y - 1, x] + step)
    for y in range(len(rows) - 1, 0, -1):
        for x in range(rows.shape[1]):
            rows[y - 1, x] = min(rows[y - 1, x], rows[y, x] + step)
    rows *= rows


@compiled
def _search_sideways(lines: Array, stride: int, step: float) -> None:
    """Lower the squares by looking ever further along an axis, until nothing there can be nearer.

    This vectorises, so it beats a lower envelope even for objects some hundred pixels deep.
    """
    length = lines.shape[1]
    padded = np.full(3 * length + _STRETCH, np.inf, np.float32)
    least = np.empty(_STRETCH, np.float32)
    for line in range(len(lines)):
        for at in range(length):
            padded[length + at] = lines[line, at]
        for start in range(0, length, _STRETCH):
            size, middle = min(_STRETCH, length - start), length + start
            for at in range(_STRETCH):  # Numba checks signed indices for wrapping, one by one
                least[at] = padded[np.uint64(middle + at)] if at < size else 0
            for steps in range(1, length // stride):
                square, is_deeper = np.float32((steps * step) ** 2), False
                left, right = middle - steps * stride, middle + steps * stride
                for at in range(_STRETCH):
                    nearest = min(padded[np.uint64(left + at)], padded[np.uint64(right + at)])
                    is_deeper |= least[at] > square
                    least[at] = min(least[at], nearest + square)
                if not is_deeper:
                    break
            for at in range(size):
                lines[line, np.uint64(start + at)] = least[at]
