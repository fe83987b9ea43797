"""A few sums of the filter bank's features, with weights that scribbles chose."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np

from ...arrays.stack import Box, Stack, Zyx
from ...utils.progress import Report
from ...utils.saved import Saved, read_numbers
from ...utils.types import Array
from ..projection import ChannelProjection
from ..source import FeatureSource
from .bank import Description, FilterBank
from .grid import Axes, Grid, mixed, pixel_axes

# The latest fit's descriptions of tiles, with their margins, so that labelling has them.
_kept: WeakKeyDictionary[Stack, tuple[FilterBank, dict[Box, Description]]] = WeakKeyDictionary()


def keep_descriptions(bank: FilterBank, found: Sequence[tuple[Stack, Box, Description]]) -> None:
    """Keep these descriptions, and drop any earlier ones."""
    _kept.clear()
    for stack, box, description in found:
        _kept.setdefault(stack, (bank, {}))[1][box] = description


class Patch(NamedTuple):
    """The features of a box in one slice: on the half grid, and at pixels only where wanted."""

    pixels: Axes
    nodes: Grid
    fine: Grid  # the bank's features at the pixels, and somewhat beyond
    averaged: Grid  # those on the half grid, which are part of the nodes' features
    fine_mixing: Array

    def at(self, rows: Array, columns: Array) -> Array:
        """Return the (feature, n) values of some of the box's pixels."""
        (down, across), fine = self.fine.window(self.pixels), self.fine.values
        places = (rows + down.start) * fine.shape[2] + (columns + across.start)
        detail = fine.reshape(len(fine), -1).take(places, axis=1)
        detail -= self.averaged.at(self.pixels, rows, columns)
        return mixed(self.fine_mixing, detail, self.nodes.at(self.pixels, rows, columns))

    def everywhere(self) -> Array:
        detail = self.fine.cropped(self.pixels) - self.averaged.interpolated(self.pixels)
        return mixed(self.fine_mixing, detail, self.nodes.interpolated(self.pixels))


@dataclass(frozen=True, eq=False)
class SurroundingFeatures(FeatureSource):
    """Colour first, and then what else tells the scribbles apart."""

    kind = "surroundings"

    bank: FilterBank
    mixing: Array  # (feature, the bank's feature)

    @property
    def count(self) -> int:
        return len(self.mixing)

    @cached_property
    def _plane_mixing(self) -> Array:
        return np.asarray(self.mixing @ self.bank.layout)

    def patch(self, stack: Stack, box: Box, margin: int = 0) -> Patch:
        """Describe a box that lies in one slice, and ``margin`` nodes around it."""
        bank, kept = _kept.get(stack, (None, {}))
        found = kept.get(box) if bank is self.bank else None
        fine, half, quarter = found or self.bank.describe(stack, box, margin)
        of_half, of_quarter = np.hsplit(self._plane_mixing, [len(half.values)])
        broad = quarter.holding(mixed(of_quarter, quarter.values)).interpolated(half.axes)
        nodes, count = half.holding(mixed(of_half, half.values, broad)), len(fine.values)
        averaged = half.holding(half.values[:count])
        return Patch(pixel_axes(box), nodes, fine, averaged, of_half[:, :count])

    def transform(self, stack: Stack, boxes: Sequence[Box]) -> Array:
        block = np.full((self.count, len(boxes), *boxes[0].shape), np.nan, np.float32)
        for number, box in enumerate(boxes):
            for plane, window in planes_of(stack, box):
                block[:, number][:, *window] = self.patch(stack, plane).everywhere()
        return block

    def prepare(self, stack: Stack, report: Report) -> None:
        if self.bank.learned:
            self.bank.learned.prepare(stack, report)

    def brightness(self, rows: Array) -> Array:
        count = self.bank.colour.count
        colours = rows[:, :count] @ np.linalg.pinv(self.mixing[:count, :count]).T
        return self.bank.colour.brightness(colours)

    def halo(self, stack: Stack) -> Zyx:
        return self.bank.halo(stack)

    def resolution(self, stack: Stack) -> float:
        return self.bank.colour.resolution(stack)

    def residual_noise(self, stack: Stack) -> float:
        gain = np.abs(self.mixing[:, : self.bank.colour.count]).max() / self.bank.contrast
        return float(gain) * self.bank.colour.residual_noise(stack)

    def to_dict(self) -> Saved:
        return self.bank.to_dict() | {"mixing": self.mixing}

    @classmethod
    def from_dict(cls, saved: Saved, projection: ChannelProjection) -> Self:
        bank = FilterBank.from_dict(saved, projection)
        count = sum(size for _, size in bank.groups)
        return cls(bank, read_numbers(saved, "mixing", None, count))


def planes_of(stack: Stack, box: Box) -> list[tuple[Box, tuple[int, slice, slice]]]:
    """Return each slice of the part of a box that lies in the image, and its place in the box."""
    frame, (front, y, x), (depth, height, width) = inside = box.within(stack)
    if min(inside.shape) < 1:
        return []
    _, rows, columns = inside.core(tuple(np.subtract(inside.start, box.start).tolist()))
    return [
        (Box(frame, (z, y, x), (1, height, width)), (z - box.start[0], rows, columns))
        for z in range(front, front + depth)
    ]
