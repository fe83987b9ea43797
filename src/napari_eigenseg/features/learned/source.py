"""The network's tokens, cut to a few components, blended across windows and interpolated."""

import hashlib
import itertools
import math
import weakref
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from ...arrays.stack import Box, Stack, Zyx
from ...utils.blas import single_threaded_blas
from ...utils.jit import compiled
from ...utils.progress import Report
from ...utils.saved import POSITIVE, Saved, read_numbers
from ...utils.threads import map_threaded
from ...utils.types import Array
from ..projection import ChannelProjection
from ..source import FeatureSource
from .grid import GridAxis, Window, grid_axes
from .memo import Memo
from .network import TOKEN_LENGTH
from .picture import Picture
from .tokens import MOST_BYTES, load_network
from .weights import SHA256

_reduced = Memo(2**25)  # windows' components, which neighbouring tiles share
# Overlap makes for half as many tokens again, of two bytes an entry.
_MOST_KEPT_TOKENS = MOST_BYTES // (3 * TOKEN_LENGTH)


@dataclass(frozen=True, eq=False)
class LearnedFeatures(FeatureSource):
    """What a pretrained network makes of a pixel's surroundings within its slice."""

    kind = "learned"

    picture: Picture
    components: Array  # (feature, TOKEN_LENGTH) whole numbers, which keep a saved model small
    centre: Array  # (feature,)
    gains: Array  # (feature,)

    @property
    def count(self) -> int:
        return len(self.gains)

    def weighted(self, weight: float | Array) -> Self:
        """Multiply all features by one number, or each by its own."""
        return replace(self, gains=self.gains * weight)

    def prepare(self, stack: Stack, report: Report) -> None:
        """Fetch the weights, and compute all tokens if they can be kept."""
        load_network(report)
        y, x = grid_axes(stack, self.picture.pixel)
        grid = (*stack.shape[:2], y.windows, x.windows)
        if not stack.is_lazy and math.prod(grid[:2]) * y.tokens * x.tokens <= _MOST_KEPT_TOKENS:
            windows = [*itertools.starmap(Window, np.ndindex(grid))]
            map_threaded(lambda window: len(self._reduce(stack, window)), windows, report)

    def transform(self, stack: Stack, boxes: Sequence[Box]) -> Array:
        y, x = grid_axes(stack, self.picture.pixel)
        valid = np.isfinite(self.picture.projection.read(stack, boxes)[0])
        block = np.empty((self.count, *valid.shape), np.float32)
        planes, needed = {}, []
        for number, z in np.ndindex(valid.shape[:2]):
            frame, (front, top, left), (_, height, width) = boxes[number]
            rows = y.neighbours(np.arange(top, top + height))
            columns = x.neighbours(np.arange(left, left + width))
            planes[number, z] = plane = _Plane(self.count, rows, columns)
            if valid[number, z].any():
                needed.append((frame, front + z, plane))
        self._blend(stack, needed, self._reduce)
        for (number, z), plane in planes.items():
            plane.interpolate(valid[number, z], block, number, z)
        return block

    def at_nodes(self, stack: Stack, frame: int, z: int, rows: Array, columns: Array) -> Array:
        """Return (feature, row, column) values at ascending places in one slice, and no NaN."""
        y, x = grid_axes(stack, self.picture.pixel)
        plane = _Plane(self.count, y.neighbours(rows), x.neighbours(columns))
        self._blend(stack, [(frame, z, plane)], self._recall)
        block = np.empty((self.count, 1, 1, len(rows), len(columns)), np.float32)
        plane.interpolate(np.ones(block.shape[-2:], bool), block, 0, 0)
        np.copyto(block, 0, where=np.isnan(block[0]))
        return block[:, 0, 0]

    def _blend(
        self,
        stack: Stack,
        planes: Sequence[tuple[int, int, "_Plane"]],
        reduce: Callable[[Stack, Window], Array],
    ) -> None:
        """Fill planes, given with their frames and slices, from the windows over them."""
        y, x = axes = grid_axes(stack, self.picture.pixel)
        users = defaultdict(list)
        for frame, z, plane in planes:
            for place in plane.windows(axes):
                users[Window(frame, z, *place)].append(plane)
        windows = sorted(users)  # so that sums are taken in one order, whatever the boxes
        reduced = map_threaded(partial(reduce, stack), windows)
        for window, tokens in zip(windows, reduced, strict=True):
            shares = np.outer(y.shares(window.row), x.shares(window.column))
            blended = tokens * np.append(self.gains, 1).astype("f4")[:, None, None] * shares
            for plane in users[window]:
                plane.add(blended, y.span(window.row), x.span(window.column))

    def halo(self, stack: Stack) -> Zyx:
        return (0, *(axis.halo for axis in grid_axes(stack, self.picture.pixel)))

    def to_dict(self) -> Saved:
        return {
            "weights": SHA256,
            "pixel": self.picture.pixel,
            "mixing": self.picture.mixing,
            "components": self.components.astype(int),
            "centre": self.centre,
            "gains": self.gains,
        }

    @classmethod
    def from_dict(cls, saved: Saved, projection: ChannelProjection) -> Self:
        if saved["weights"] != SHA256:
            raise ValueError(
                f"it was fitted with other weights ({saved['weights']!s:.64}) than this version "
                "uses. Fit it again, or use the version that saved it"
            )
        mixing = read_numbers(saved, "mixing", 3, len(projection.components) + 1)
        picture = Picture(projection, mixing, read_numbers(saved, "pixel", **POSITIVE))
        components = read_numbers(saved, "components", None, TOKEN_LENGTH).astype(np.float32)
        centre, gains = (read_numbers(saved, name, len(components)) for name in ("centre", "gains"))
        return cls(picture, components, centre, gains)

    @cached_property
    def _key(self) -> bytes:
        return hashlib.sha256(self.components.tobytes() + self.centre.tobytes()).digest()

    def _recall(self, stack: Stack, window: Window) -> Array:
        """Like `_reduce`, but one stack's window is not read and hashed again for every stroke."""
        key = weakref.ref(stack), window, self.picture, self._key
        return _reduced.get(key, lambda: self._reduce(stack, window))

    def _reduce(self, stack: Stack, window: Window) -> Array:
        """Return a window's (feature + 1, row, column) values: the last is 1, or all are 0."""
        patches = self.picture.patches(stack, window)

        def compute() -> Array:
            reduced = np.zeros((self.count + 1, *patches.present.shape), np.float32)
            if patches.present.any():
                with single_threaded_blas():
                    scores = patches.tokens().astype(np.float32) @ self.components.T
                reduced[:-1, patches.present] = (scores - self.centre).T
            reduced[-1] = patches.present
            return reduced

        return _reduced.get((patches.key, self._key), compute)


class _Plane:
    """The tokens under one slice of a box."""

    def __init__(self, count: int, rows: tuple[Array, ...], columns: tuple[Array, ...]) -> None:
        self._spans = [range(before[0], after[-1] + 1) for before, after, _ in (rows, columns)]
        self._rows, self._columns = (
            (before - before[0], after - before[0], weights)
            for before, after, weights in (rows, columns)
        )
        self._tokens = np.zeros((count + 1, *map(len, self._spans)), np.float32)

    def windows(self, axes: Sequence[GridAxis]) -> list[tuple[int, ...]]:
        along = (a.windows_over(s[0], s[-1]) for a, s in zip(axes, self._spans, strict=True))
        return list(itertools.product(*along))

    def add(self, tokens: Array, *spans: range) -> None:
        here, there = [], []
        for mine, theirs in zip(self._spans, spans, strict=True):
            start, stop = max(mine.start, theirs.start), min(mine.stop, theirs.stop)
            here.append(slice(start - mine.start, stop - mine.start))
            there.append(slice(start - theirs.start, stop - theirs.start))
        self._tokens[:, *here] += tokens[:, *there]

    def interpolate(self, valid: Array, block: Array, number: int, z: int) -> None:
        _interpolate(self._tokens, self._rows, self._columns, valid, block, number, z)


@compiled
def _interpolate(
    tokens: Array,
    rows: tuple[Array, ...],
    columns: tuple[Array, ...],
    valid: Array,
    block: Array,
    number: int,
    z: int,
) -> None:
    """Interpolate bilinearly. The last feature weighs the tokens, so that absent ones drop out."""
    (above, below, down), (before, after, across) = rows, columns
    widened = np.empty((tokens.shape[1], len(across)), np.float32)
    scales = np.empty(valid.shape, np.float32)
    for feature in range(len(tokens) - 1, -1, -1):
        for row in range(len(widened)):
            line = tokens[feature, row]
            for x in range(len(across)):
                widened[row, x] = line[before[x]] + across[x] * (line[after[x]] - line[before[x]])
        for y in range(len(down)):
            upper, lower, scale, weight = widened[above[y]], widened[below[y]], scales[y], down[y]
            if feature == len(block):
                for x in range(len(scale)):
                    total = upper[x] + weight * (lower[x] - upper[x])
                    scale[x] = np.float32(1) / total if valid[y, x] else np.nan
            else:
                result = block[feature, number, z, y]
                for x in range(len(result)):
                    result[x] = (upper[x] + weight * (lower[x] - upper[x])) * scale[x]
