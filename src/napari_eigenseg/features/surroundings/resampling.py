"""Compiled loops over (feature, y, x) planes, in which NaN marks a missing value.

Inner loops index with unsigned numbers, which vectorise, and not through views, whose reference
counts would cost as much as a short row.
"""

import numpy as np

from ...utils.jit import compiled
from ...utils.types import Array

Corner = tuple[int, int]  # a row and a column of the planes
# The nodes before and after each place, the latter's share, and whether places are half steps.
Brackets = tuple[Array, Array, Array, bool]
_RUN = 2048  # values at a time, to stay in the cache


@compiled
def halve(planes: Array, corner: Corner, weights: Array, out: Array) -> None:
    """Like `resample` for a grid twice as coarse, whose five even taps vectorise.

    ``corner`` is the first node's first tap, and ``weights`` are (Y and X, tap).
    """
    (_, height, width), (top, left), size = planes.shape, corner, 2 * out.shape[2] + 4
    line, start = np.full(size, np.nan, np.float32), max(left, 0)
    across = weights[1, 0], weights[1, 1], weights[1, 2], weights[1, 3], weights[1, 4]
    even, odd = np.empty(size // 2, np.float32), np.empty(size // 2, np.float32)
    rows, kept = np.empty(5, np.uint64), np.empty(5, np.float32)
    for f in range(len(planes)):
        for y in range(out.shape[1]):
            for tap in range(5):
                row = top + 2 * y + tap
                rows[tap] = min(max(row, 0), height - 1)
                kept[tap] = weights[0, tap] if 0 <= row < height else 0
            a, b, c, d, e = rows[0], rows[1], rows[2], rows[3], rows[4]
            down = kept[0], kept[1], kept[2], kept[3], kept[4]
            for i in range(min(left + size, width) - start):
                x = np.uint64(start + i)
                p, q = planes[f, a, x], planes[f, b, x]
                taps = p, q, planes[f, c, x], planes[f, d, x], planes[f, e, x]
                line[np.uint64(start - left + i)] = _mean(taps, down)
            for i in range(size // 2):  # apart from the sums, which would fetch taps singly
                even[i], odd[i] = line[2 * i], line[2 * i + 1]
            for i in range(out.shape[2]):
                out[f, y, i] = _mean(
                    (even[i], odd[i], even[i + 1], odd[i + 1], even[i + 2]), across
                )


@compiled
def _mean(values: tuple[np.float32, ...], weights: tuple[np.float32, ...]) -> np.float32:
    total = mass = zero = np.float32(0)
    for tap in range(len(values)):
        value = values[tap]
        total += weights[tap] * (value if value == value else zero)
        mass += weights[tap] if value == value else zero
    return total / mass


@compiled
def resample(
    planes: Array, rows: Array, down: Array, columns: Array, across: Array, out: Array
) -> None:
    """Take weighted means of the values that are present: along X, and then along Y."""
    width = out.shape[2]
    widened, mass = np.empty((planes.shape[1], width), np.float32), np.empty(width, np.float32)
    fetched, weights = np.empty(width, np.float32), np.empty(width, np.float32)
    for feature in range(len(planes)):
        for y in range(rows.min(), rows.max() + 1):
            line = planes[feature, y]
            for tap in range(len(columns)):
                for x in range(width):  # apart from the sums, so that those vectorise
                    fetched[x] = line[columns[tap, x]]
                _add_tap(fetched, across[tap], tap, len(columns), mass, widened[y])
        for y in range(out.shape[1]):
            for tap in range(len(rows)):
                weights[:] = down[tap, y]
                _add_tap(widened[rows[tap, y]], weights, tap, len(rows), mass, out[feature, y])


@compiled
def _add_tap(values: Array, weights: Array, tap: int, taps: int, mass: Array, out: Array) -> None:
    zero = np.float32(0)
    for x in range(len(out)):
        value, weight = values[x], weights[x]
        out[x] = (out[x] if tap else zero) + weight * (value if value == value else zero)
        mass[x] = (mass[x] if tap else zero) + (weight if value == value else zero)
    if tap == taps - 1:
        for x in range(len(out)):
            out[x] /= mass[x]


@compiled
def bracket(
    nodes: tuple[int, int], offset: float, ratio: float, known: tuple[int, int]
) -> Brackets:
    """Place node n of a range at ``offset + n * ratio`` among the ``known`` nodes of a grid."""
    count, last = nodes[1] - nodes[0], known[1] - known[0] - 1
    before, after = np.empty(count, np.uint32), np.empty(count, np.uint32)
    shares = np.empty(count, np.float32)
    for i in range(count):
        place = np.rint((offset + (nodes[0] + i) * ratio) * 2**20) / 2**20  # or it may miss a node
        before[i] = min(max(int(np.floor(place)) - known[0], 0), last)
        after[i] = min(max(int(np.ceil(place)) - known[0], 0), last)
        shares[i] = place - np.floor(place)
    return before, after, shares, ratio == 0.5


@compiled
def interpolate(planes: Array, rows: Brackets, columns: Brackets, out: Array) -> None:
    """Interpolate bilinearly. The nodes around a place that is not missing never are."""
    lines = np.empty((2, len(planes), out.shape[2]), np.float32)
    for y in range(out.shape[1]):
        upper, lower, share = widen(planes, rows, columns, y, lines)
        for f in range(len(planes)):
            for x in range(out.shape[2]):
                out[f, y, x] = between(lines[upper, f, x], lines[lower, f, x], share)


@compiled
def widen(
    planes: Array, rows: Brackets, columns: Brackets, y: int, lines: Array
) -> tuple[int, int, np.float32]:
    """Interpolate the rows around row y along X, into (2, feature, x) lines; for y = 0, 1, ...

    Return which line is above, which below, and the latter's share.
    """
    (above, below, down, _), (before, after, across, is_doubling) = rows, columns
    pairs = len(across) // 2 if is_doubling else 0
    for row in range(max(above[y], below[y - 1] + 1) if y else above[y], below[y] + 1):
        line = row % 2
        for f in range(len(planes)):
            if pairs:
                a, b, c, d, u, v = before[0], after[0], before[1], after[1], across[0], across[1]
                for x in range(pairs):
                    i = np.uint64(x)
                    lines[line, f, 2 * x] = between(planes[f, row, a + i], planes[f, row, b + i], u)
                    lines[line, f, 2 * x + 1] = between(
                        planes[f, row, c + i], planes[f, row, d + i], v
                    )
            for x in range(2 * pairs, len(across)):
                left, right = planes[f, row, before[x]], planes[f, row, after[x]]
                lines[line, f, x] = between(left, right, across[x])
    return above[y] % 2, below[y] % 2, down[y]


@compiled
def between(first: np.float32, second: np.float32, share: np.float32) -> np.float32:
    return first + share * (second - first)


@compiled
def gather(
    planes: Array, rows: Brackets, columns: Brackets, ys: Array, xs: Array, out: Array
) -> None:
    """Like `interpolate`, at some rows and columns only."""
    (above, below, down, _), (before, after, across, _) = rows, columns
    nodes, shares = np.empty((len(ys), 4), np.uint32), np.empty((len(ys), 2), np.float32)
    for i in range(len(ys)):
        y, x = ys[i], xs[i]
        top, bottom = above[y] * planes.shape[2], below[y] * planes.shape[2]
        nodes[i, 0], nodes[i, 1] = top + before[x], top + after[x]
        nodes[i, 2], nodes[i, 3] = bottom + before[x], bottom + after[x]
        shares[i, 0], shares[i, 1] = across[x], down[y]
    for f in range(len(planes)):  # a plane at a time, so that the processor fetches ahead
        plane = planes[f].reshape(-1)
        for i in range(len(ys)):
            upper = between(plane[nodes[i, 0]], plane[nodes[i, 1]], shares[i, 0])
            lower = between(plane[nodes[i, 2]], plane[nodes[i, 3]], shares[i, 0])
            out[f, i] = between(upper, lower, shares[i, 1])


@compiled
def add_sums(planes: Array, mixing: Array, out: Array) -> None:
    """Add sums of (old, n) values to (new, n) ones. The old come in fours, which saves stores."""
    last = len(planes) - 1
    for start in range(0, planes.shape[1], _RUN):
        for a in range(0, len(planes), 4):
            b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
            for new in range(len(out)):
                p, q, r, s = (
                    mixing[new, a],
                    mixing[new, a + 1],
                    mixing[new, a + 2],
                    mixing[new, a + 3],
                )
                if p == q == r == s == 0:
                    continue
                for i in range(min(_RUN, planes.shape[1] - start)):
                    x = np.uint64(start + i)
                    partial = out[new, x] + p * planes[a, x] + q * planes[b, x]
                    out[new, x] = partial + r * planes[c, x] + s * planes[d, x]
