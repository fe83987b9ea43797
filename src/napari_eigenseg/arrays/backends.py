"""Pixel values as (channel, z, y, x) parts, wherever they are kept."""

import itertools
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import Any, Protocol, cast

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..utils.types import Array

Selection = tuple[int, slice, slice, slice]  # of T, Z, Y and X; it may overshoot the far ends
Pieces = list[tuple[int, slice]]  # along one axis: chunks, and the part of each that is wanted


class Pixels(Protocol):
    def fetch(self, selection: Selection) -> Array: ...


class ArrayPixels:
    """A TCZYX array in memory: an image, or the part of one from ``origin`` in T, Z, Y and X."""

    def __init__(self, view: Array, origin: Sequence[int] = (0, 0, 0, 0)) -> None:
        self._view, self._origin = view, origin

    def fetch(self, selection: Selection) -> Array:
        (frame, z, y, x), (t0, z0, y0, x0) = selection, self._origin
        rows, columns = slice(y.start - y0, y.stop - y0), slice(x.start - x0, x.stop - x0)
        return self._view[frame - t0, :, z.start - z0 : z.stop - z0, rows, columns]

    def fetch_many(self, corners: Array, shape: Sequence[int]) -> Array:
        """Return (channel, box, z, y, x) values of boxes in the array, from (n, 4) corners."""
        windows = sliding_window_view(self._view, tuple(shape), axis=(2, 3, 4))
        t, z, y, x = (corners - self._origin).T
        return np.asarray(windows[t, :, z, y, x]).swapaxes(0, 1)

    def holds(self, corners: Array, shape: Sequence[int]) -> Array:
        """Tell which boxes `fetch_many` can take."""
        starts, size = (corners - self._origin)[:, 1:], self._view.shape[2:]
        is_inside = ((starts >= 0) & (starts + shape <= size)).all(axis=1)
        return np.asarray(is_inside & (not np.ma.isMaskedArray(self._view)))


class JoinedPixels:
    """Images whose channels follow on from each other."""

    def __init__(self, *parts: Pixels) -> None:
        self.parts = parts

    def fetch(self, selection: Selection) -> Array:
        parts = [part.fetch(selection) for part in self.parts]
        join: Any = np.ma.concatenate if any(map(np.ma.isMaskedArray, parts)) else np.concatenate
        return cast("Array", join(parts))


def pieces(edges: Sequence[int], span: slice) -> Pieces:
    """Say which chunks a span touches, given the chunks' edges."""
    start, stop = span.start, min(span.stop, edges[-1])
    chunks = range(bisect_right(edges, start) - 1, bisect_left(edges, stop))
    return [
        (n, slice(max(start - edges[n], 0), min(stop, edges[n + 1]) - edges[n])) for n in chunks
    ]


def assemble(wanted: Sequence[Pieces], chunks: Sequence[Array]) -> Array:
    """Join the wanted parts of chunks, which come in the order of `touched`."""
    cuts = [[cut for _, cut in along] for along in wanted]
    parts = [chunk[index] for chunk, index in zip(chunks, itertools.product(*cuts), strict=True)]
    if len(parts) == 1:
        return parts[0]
    ends = [[0, *itertools.accumulate(cut.stop - cut.start for cut in along)] for along in cuts]
    # In the chunks' own memory order, which makes copying quick.
    whole = np.empty_like(parts[0], shape=[along[-1] for along in ends], subok=False)
    whole = np.ma.array(whole) if any(map(np.ma.isMaskedArray, parts)) else whole
    places = itertools.product(*([slice(*pair) for pair in itertools.pairwise(e)] for e in ends))
    for place, part in zip(places, parts, strict=True):
        whole[place] = part
    return whole


def touched(wanted: Sequence[Pieces]) -> list[tuple[int, ...]]:
    return list(itertools.product(*([number for number, _ in along] for along in wanted)))
