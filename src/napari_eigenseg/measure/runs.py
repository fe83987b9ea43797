"""Labels as runs of equal values, in the order of their flat indices."""

import zlib
from typing import Any, NamedTuple

import numpy as np

from ..utils.jit import compiled
from ..utils.types import Array


class Packed(NamedTuple):
    """A block of labels, in a small share of its memory."""

    shape: tuple[int, ...]
    data: bytes

    @classmethod
    def of(cls, labels: Array, is_kept_long: bool) -> "Packed":
        """Runs are compressed too if they are kept long, as those of a whole slide are."""
        starts, values = encode(labels)
        runs = np.array([values, np.diff(starts, append=labels.size)], np.uint32)
        return cls(labels.shape, zlib.compress(runs.data, int(is_kept_long)))

    @property
    def runs(self) -> Array:
        """The runs' values, and their lengths."""
        return np.frombuffer(zlib.decompress(self.data), np.uint32).reshape(2, -1)

    def unpack(self, numbers: Array | None, dtype: Any) -> Array:
        """Return the labels, or the entry of ``numbers`` for each."""
        values, lengths = self.runs
        values = values if numbers is None else numbers[values]
        return np.repeat(values.astype(dtype), lengths).reshape(self.shape)


def encode(labels: Array) -> tuple[Array, Array]:
    """Return where each run starts, and its value."""
    flat = labels.ravel()
    starts = np.flatnonzero(np.r_[True, flat[1:] != flat[:-1]])
    return starts, flat[starts]


def compact(labels: Array) -> tuple[Array, Array]:
    """Return the labels that are present, after a leading 0, and each pixel's index among them."""
    starts, heads = encode(labels)  # far fewer to sort than pixels
    heads = np.maximum(heads, 0)
    present = np.union1d(heads, np.zeros(1, heads.dtype))
    indices = np.searchsorted(present, heads).astype(np.int32)
    return present, np.repeat(indices, np.diff(starts, append=labels.size)).reshape(labels.shape)


@compiled
def overlaps(starts: Array, stops: Array, stride: int) -> Array:
    """Return (n, 2) pairs of sorted runs, of which the second has a pixel ``stride`` further on."""
    pairs, count, first, second = np.empty((2 * len(starts), 2), np.int64), 0, 0, 0
    while first < len(starts) and second < len(starts):
        pairs[count, 0], pairs[count, 1] = first, second
        start, stop = starts[first] + stride, stops[first] + stride
        count += max(start, starts[second]) < min(stop, stops[second])
        is_passed = stop <= stops[second]
        first, second = first + is_passed, second + 1 - is_passed
    return pairs[:count]


@compiled
def components(count: int, pairs: Array) -> Array:
    """Return for each of ``count`` nodes the lowest that (n, 2) pairs connect it with."""
    roots = np.arange(count)
    for pair in range(len(pairs)):
        first, second = pairs[pair, 0], pairs[pair, 1]
        while roots[first] != first:
            roots[first] = roots[roots[first]]
            first = roots[first]
        while roots[second] != second:
            roots[second] = roots[roots[second]]
            second = roots[second]
        roots[max(first, second)] = min(first, second)
    for node in range(count):
        roots[node] = roots[roots[node]]
    return roots
