"""Neighbourhood filters on (feature, ..., z, y, x) blocks in which NaN marks a missing pixel.

A missing neighbour counts as the pixel itself, so a mask's edge acts like the image's. Blocks are
filtered as flat rows, which leaves meaningless values in their halos only.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ..arrays.stack import Zyx
from ..utils.cuda import cuda_twin
from ..utils.jit import compiled
from ..utils.types import Array

AXES = ((1, 0, 0), (0, 1, 0), (0, 0, 1))  # a step along each of Z, Y and X
_RUN = 1024  # pixels at a time, to stay in the first-level cache


@lru_cache(64)
def gaussian_taps(sigma: float) -> Array:
    """Return the weights at distances 1, 2, ...; there are none for a negligible σ."""
    if sigma < 0.3:
        return np.empty(0, np.float32)
    weights = np.exp(-0.5 * (np.arange(round(2.5 * sigma) + 1) / sigma) ** 2)
    return np.asarray(weights[1:] / (2 * weights.sum() - 1), np.float32)


def smooth(block: Array, taps: Array, step: Zyx) -> Array:
    """Apply symmetric taps, ``step`` apart."""
    if not len(taps) or not any(step):
        return block
    smoothed = np.empty_like(block)
    _smooth(block.reshape(-1), taps, _flat(block, step), smoothed.reshape(-1))
    return smoothed


def snap_edges(block: Array, steps: Sequence[Zyx], tolerance: float) -> Array:
    """Pull each pixel of a blurred edge to the side that it resembles, and average out noise.

    This is the symmetric nearest neighbour filter (Harwood et al. 1987): of each two opposite
    neighbours, the more similar one is averaged in. Edges so become steps at half height. A pixel
    further than ``tolerance`` from both, and not between them, is a thin detail and is kept.
    """
    if not steps:
        return block
    snapped = np.empty_like(block)
    offsets = np.array([_flat(block, step) for step in steps])
    rows, out = block.reshape(len(block), -1), snapped.reshape(len(block), -1)
    _snap(rows, offsets, np.abs(offsets).max(), np.float32(tolerance**2), out)
    return snapped


def _flat(block: Array, step: Zyx) -> int:
    return int((step[0] * block.shape[-2] + step[1]) * block.shape[-1] + step[2])


@cuda_twin(
    "raw float32 values, raw float32 taps, int64 stride",
    "raw float32 out",
    """
    const ptrdiff_t reach = taps.size() * stride;
    const float centre = values[i];
    float result = centre;
    for (int tap = 0; tap < taps.size() && i >= reach && i < pixels - reach; tap++) {
        const float a = values[i - (tap + 1) * stride] - centre;
        const float b = values[i + (tap + 1) * stride] - centre;
        result += taps[tap] * ((a == a ? a : 0) + (b == b ? b : 0));
    }
    out[i] = result;
    """,
)
@compiled
def _smooth(values: Array, taps: Array, stride: int, out: Array) -> None:
    reach = len(taps) * stride
    out[:reach] = np.nan
    out[len(out) - reach :] = np.nan
    for start in range(reach, len(values) - reach, _RUN):
        size = min(_RUN, len(values) - reach - start)
        centre, result = values[start:], out[start:]
        for i in range(size):
            result[i] = centre[i]
        for tap in range(0, len(taps), 2):  # two at once, which saves loads and stores
            near, far = (tap + 1) * stride, min(tap + 2, len(taps)) * stride
            of_near, of_far = taps[tap], taps[tap + 1] if far > near else np.float32(0)
            a, b = values[start - near :], values[start + near :]
            c, d = values[start - far :], values[start + far :]
            for i in range(size):
                total = result[i] + of_near * _steps(centre[i], a[i], b[i])
                result[i] = total + of_far * _steps(centre[i], c[i], d[i])


@compiled
def _steps(centre: np.float32, before: np.float32, after: np.float32) -> np.float32:
    a, b, zero = before - centre, after - centre, np.float32(0)
    return np.float32((a if a == a else zero) + (b if b == b else zero))


@cuda_twin(
    "raw float32 rows, raw int64 offsets, int64 reach, float32 tolerance",
    "raw float32 out",
    """
    const float share = 1.0f / (offsets.size() + 1);
    for (ptrdiff_t at = i; at < rows.size(); at += pixels) out[at] = rows[at];
    for (int pair = 0; pair < offsets.size() && i >= reach && i < pixels - reach; pair++) {
        const ptrdiff_t offset = offsets[pair];
        float to_a = 0, to_b = 0, overlap = 0;
        for (ptrdiff_t at = i; at < rows.size(); at += pixels) {
            const float a = rows[at - offset] - rows[at], b = rows[at + offset] - rows[at];
            to_a += a * a, to_b += b * b, overlap += a * b;
        }
        const bool movable = overlap <= 0 || fminf(to_a, to_b) < tolerance;
        const float weight = movable ? (to_a != to_b ? share : share / 2) : 0;
        const float of_a = to_a <= to_b ? weight : 0, of_b = to_b <= to_a ? weight : 0;
        for (ptrdiff_t at = i; at < rows.size(); at += pixels) {
            const float a = rows[at - offset] - rows[at], b = rows[at + offset] - rows[at];
            const float pull = of_a * a + of_b * b;
            if (pull == pull) out[at] += pull;
        }
    }
    """,
)
def _snap(rows: Array, offsets: Array, reach: int, tolerance: np.float32, out: Array) -> None:
    out[:, :reach] = out[:, rows.shape[1] - reach :] = np.nan
    _snap_unrolled((0,) * len(rows), rows, offsets, reach, tolerance, out)


@compiled
def _snap_unrolled(
    features: tuple[int, ...],
    rows: Array,
    offsets: Array,
    reach: int,
    tolerance: np.float32,
    out: Array,
) -> None:
    """A tuple's length is known when compiling, so a pixel's features can stay in registers."""
    zero, share = np.float32(0), np.float32(1 / (len(offsets) + 1))
    sums = np.empty((len(features), _RUN), np.float32)
    for start in range(reach, rows.shape[1] - reach, _RUN):
        size = min(_RUN, rows.shape[1] - reach - start)
        for f in range(len(features)):
            for i in range(size):
                sums[f, i] = rows[f, np.uint64(start + i)]
        for offset in offsets:
            for i in range(size):
                at, to_a, to_b, overlap = np.uint64(start + i), zero, zero, zero
                before, after = np.uint64(start + i - offset), np.uint64(start + i + offset)
                for f in range(len(features)):
                    a, b = rows[f, before] - rows[f, at], rows[f, after] - rows[f, at]
                    to_a, to_b, overlap = to_a + a * a, to_b + b * b, overlap + a * b
                # Comparisons with NaN are false, so a pair with a missing member is left out.
                movable = (overlap <= zero) | (min(to_a, to_b) < tolerance)
                weight = (share if to_a != to_b else share * np.float32(0.5)) if movable else zero
                of_a, of_b = weight if to_a <= to_b else zero, weight if to_b <= to_a else zero
                for f in range(len(features)):
                    a, b = rows[f, before] - rows[f, at], rows[f, after] - rows[f, at]
                    pull = of_a * a + of_b * b
                    sums[f, i] += pull if pull == pull else zero
        for f in range(len(features)):
            for i in range(size):
                out[f, np.uint64(start + i)] = sums[f, i]
