"""The filter bank from which scribbles choose. Broad features lie on coarse grids, for speed."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ...arrays.stack import Box, Stack, Zyx
from ...utils.jit import compiled
from ...utils.saved import POSITIVE, Saved, damaged, read_numbers
from ...utils.types import Array
from ..colour import ColourFeatures
from ..learned.source import LearnedFeatures
from ..position import PositionFeatures
from ..projection import ChannelProjection
from .derivatives import TEXTURES
from .grid import Axes, Axis, Grid, around, pixel_axes, strips
from .pyramid import Pyramid

HUES = 3  # the leading colour features, whose surroundings are described
MARGIN = 7  # nodes of the half grid around a box: the most that `describe` can be asked for
_REACH = 130  # of the broadest filter: five halvings, a blur, and the way back
_STRIP = 2**17  # pixels that are read at a time, to stay in the cache
_ZOOMS = (0.5, 8)  # limits to a later image's pixels for each fitted one; they bound the memory
_DEPTHS, _MOST_SLICES = (2, 6), 8  # how far a volume is looked through, in pixel widths

_Read = Callable[[Stack, Sequence[Box]], Array]


class Description(NamedTuple):
    """The planes of part of a slice, which `FilterBank.layout` turns into features."""

    fine: Grid  # at the pixels
    half: Grid  # at every second one: the fine features averaged, and then broader ones
    quarter: Grid

    def at(self, rows: Array, columns: Array) -> Array:
        """Return the (plane, n) values of some pixels of the slice."""
        fine, pixels = self.fine.values, self.fine.axes
        rows, columns = rows - pixels[0].nodes[0], columns - pixels[1].nodes[0]
        half = self.half.holding(self.half.values[len(fine) :])
        coarse = (grid.at(pixels, rows, columns) for grid in (half, self.quarter))
        return np.vstack([fine[:, rows, columns], *coarse])


@dataclass(frozen=True, eq=False)
class FilterBank:
    colour: ColourFeatures
    centre: Array  # (colour,): the usual colour
    contrast: float  # differences from it beyond this are compressed, so a speck cannot dominate
    grain: Array  # (hue,): the mix of the leading colours whose texture is described
    pixel: float  # the finest scale, in the units of the spacing
    is_volume: bool
    is_smoothed: bool  # the user has set a detail size, so that no feature may see finer things
    position: PositionFeatures | None = None
    learned: LearnedFeatures | None = None

    @property
    def groups(self) -> list[tuple[str, int]]:
        """The kind and number of features in each group."""
        colours, hues = self.colour.count, min(self.colour.count, HUES)
        fine = [("colour", colours), ("pixel", colours), ("position", 3 if self.position else 0)]
        half = [("flat", hues), *[("contrast", hues)] * 3, ("ridges", 2), ("top-hats", 2)]
        half += [("slices", hues if self.is_volume else 0)] * len(_DEPTHS)
        quarter = [("ridges", 2), ("extremes", 2), *[("texture", 1)] * (6 * TEXTURES)]
        quarter += [("polarity", 3), ("spots", 2), ("coarse texture", 3)]
        quarter += [("learned", self.learned.count if self.learned else 0)]
        return [(kind, count) for kind, count in fine + half + quarter if count]

    @cached_property
    def layout(self) -> Array:
        """The (feature, plane) sums that give the features in the order of `groups`.

        Most are one plane. A contrast is the colour on the half grid less one of three surrounds,
        which come first on the quarter grid, where they cost less.
        """
        kinds, counts = zip(*self.groups, strict=True)
        hues, starts = len(self.grain), np.cumsum([0, *counts])
        first, quarter = starts[kinds.index("contrast")], starts[kinds.index("extremes") - 1]
        ends = [first, first + hues, quarter - 2 * hues, quarter + hues]
        planes = np.eye(starts[-1] + hues, dtype=np.float32)
        before, colour, half, surrounds, rest = np.split(planes, ends)
        return np.vstack([before, np.tile(colour, (3, 1)) - surrounds, half, rest])

    def halo(self, stack: Stack) -> Zyx:
        halo = np.add(self._reach(stack, MARGIN), self.colour.halo(stack))
        if self.learned:
            halo = np.maximum(halo, np.add(self.learned.halo(stack), self._rim(stack, MARGIN)))
        return tuple(halo.tolist())

    def describe(self, stack: Stack, box: Box, margin: int = 0) -> Description:
        """Describe a box that lies in one slice of the image, and ``margin`` nodes around it."""
        outer = box.grown((0, *self._reach(stack, margin)[1:])).within(stack)
        beside = box.grown(self._rim(stack, margin)).within(stack)
        levels = self._levels(stack, pixel_axes(outer))
        pyramid = Pyramid(levels, pixel_axes(box), margin, self.grain)
        fine = self._read_pixels(stack, beside, outer, pyramid)

        offsets, hues = self._offsets(stack), len(self.grain)
        sizes = np.cumsum([len(fine.values), pyramid.count_at_half, *[hues] * len(offsets)])
        half = Grid.empty(sizes[-1], pyramid.half)
        averaged, broad, *slices = np.split(half.values, sizes[:-1])
        fine.averaged(half.axes, averaged)
        at_quarter = pyramid.describe(broad)
        here = half.holding(pyramid.colours.cropped(half.axes))
        for apart, out in zip(offsets, slices, strict=True):
            out[...] = self._slices(stack, beside, here, apart)
        if self.learned:
            places = (axis.places for axis in pyramid.quarter)
            at_quarter.append(self.learned.at_nodes(stack, box.frame, box.start[0], *places))
        return Description(fine, half, Grid(np.concatenate(at_quarter), pyramid.quarter))

    def to_dict(self) -> Saved:
        return self.colour.to_dict() | {
            "centre": self.centre,
            "contrast": self.contrast,
            "grain": self.grain,
            "pixel": self.pixel,
            "is_volume": self.is_volume,
            "is_smoothed": self.is_smoothed,
            "position": self.position and self.position.to_dict(),
            "learned": self.learned and self.learned.to_dict(),
        }

    @classmethod
    def from_dict(cls, saved: Saved, projection: ChannelProjection) -> Self:
        for name in ("is_volume", "is_smoothed"):
            if not isinstance(saved[name], bool):
                raise damaged(name)
        position, learned = saved["position"], saved["learned"]
        return cls(
            ColourFeatures.from_dict(saved, projection),
            read_numbers(saved, "centre", len(projection.components)),
            read_numbers(saved, "contrast", low=1e-12),
            read_numbers(saved, "grain", min(len(projection.components), HUES)),
            read_numbers(saved, "pixel", **POSITIVE),
            saved["is_volume"],
            saved["is_smoothed"],
            None if position is None else PositionFeatures.from_dict(position, projection),
            None if learned is None else LearnedFeatures.from_dict(learned, projection),
        )

    def _zooms(self, stack: Stack) -> list[float]:
        """Return the finest scale in this image's pixels, along Y and X."""
        return [min(max(self.pixel / step, _ZOOMS[0]), _ZOOMS[1]) for step in stack.spacing[1:]]

    def _offsets(self, stack: Stack) -> list[int]:
        """Return how many slices away a volume's context is read."""
        slices = (min(depth * self.pixel / stack.spacing[0], _MOST_SLICES) for depth in _DEPTHS)
        return [max(round(n), least) for least, n in enumerate(slices, 1)] if self.is_volume else []

    def _reach(self, stack: Stack, margin: int) -> Zyx:
        spans = (math.ceil((_REACH + 2 * margin) * zoom) for zoom in self._zooms(stack))
        return (max(self._offsets(stack), default=0), *spans)

    def _rim(self, stack: Stack, margin: int) -> Zyx:
        """Return how far beyond a box the margin's nodes lie, with the pixels that they average."""
        return (0, *(math.ceil((2 * margin + 6) * zoom) for zoom in self._zooms(stack)))

    def _levels(self, stack: Stack, pixels: Axes) -> list[Axes]:
        """Return six grids over these pixels, each twice as coarse as the last."""
        centres, zooms = [(size - 1) / 2 for size in stack.shape[2:]], self._zooms(stack)
        levels = [pixels if zooms == [1, 1] else tuple(map(Axis.covered, pixels, centres, zooms))]
        for level in range(1, 6):
            steps = (zoom * 2**level for zoom in zooms)
            levels.append(tuple(map(Axis.covered, levels[-1], centres, steps)))
        return levels

    def _read_pixels(self, stack: Stack, box: Box, outer: Box, pyramid: Pyramid) -> Grid:
        """Return a box's fine features, and give the pyramid the colours of an outer one."""
        count, places = self.colour.count, self.position.count if self.position else 0
        fine = Grid.empty(2 * count + places, pixel_axes(box))
        for strip in strips(fine.axes, _STRIP):
            smoothed = self._read(self.colour.transform, stack, box, strip)
            fine.cropped(strip)[:count] = smoothed.values
        for strip in strips(pyramid.levels[1], _STRIP // 4):
            finest = around(pyramid.levels[0], strip, 3)
            raw = self._raw(stack, outer, finest)
            if (shared := around(fine.axes, raw.axes))[0].nodes:
                fine.cropped(shared)[count : 2 * count] = raw.cropped(shared)
            hues = raw.holding(raw.values[:HUES])
            pyramid.add(hues if finest == raw.axes else hues.averaged(finest), strip)
        if self.position:
            fine.values[2 * count :] = self.position.transform(stack, [box])[:, 0, 0]
        return fine

    def _raw(self, stack: Stack, box: Box, level: Axes) -> Grid:
        """Return the colours of those of a box's pixels that make up some nodes of a grid."""
        pixels = pixel_axes(box)
        if any((axis.origin, axis.step) != (0, 1) for axis in level):
            level = around(pixels, level, math.ceil(2 * max(axis.step for axis in level)))
        read = self.colour.transform if self.is_smoothed else self.colour.projection.read
        return self._read(read, stack, box, level)

    def _read(self, read: _Read, stack: Stack, box: Box, pixels: Axes) -> Grid:
        """Return the compressed colours of some pixels in a box's slice."""
        rows, columns = (axis.nodes for axis in pixels)
        wanted = Box(box.frame, (box.start[0], rows[0], columns[0]), (1, len(rows), len(columns)))
        colours = np.ascontiguousarray(read(stack, [wanted])[:, 0, 0])
        centre, gain = self.centre.astype(np.float32), np.float32(1 / self.contrast)
        _compress(colours.reshape(len(colours), -1), centre, gain)
        return Grid(colours, pixels)

    def _slices(self, stack: Stack, box: Box, here: Grid, apart: int) -> Array:
        """Return the mean colour of the slices so far in front and behind."""
        total, (z, y, x) = np.zeros_like(here.values), box.start
        for other in (z - apart, z + apart):
            there = here.values
            if 0 <= other < stack.shape[1]:
                raw = self._raw(stack, box._replace(start=(other, y, x)), pixel_axes(box))
                there = raw.holding(raw.values[:HUES]).averaged(here.axes).values
            total += np.where(np.isnan(there), here.values, there) / 2
        return total


@compiled
def _compress(colours: Array, centre: Array, gain: np.float32) -> None:
    """Leave small differences from the centre as they are, and take the root of large ones."""
    for f in range(len(colours)):
        usual = centre[f]
        for i in range(colours.shape[1]):
            value = (colours[f, i] - usual) * gain
            colours[f, i] = value / np.sqrt(np.sqrt(np.float32(1) + value * value))
