"""The filter bank's broad features, from colours on grids that grow coarser by halves."""

from functools import cache, reduce

import numpy as np

from ...utils.types import Array
from ..atrous import BLUR, ERODE, FLATTEN, atrous_filter
from .derivatives import ENERGIES, energies, polarity, strengths, texture
from .grid import Axes, Grid, around

_FAINT_SPOTS = np.float32(0.03)  # weaker top-hats count as none; classes differ by about 1


class Pyramid:
    """It takes the finest level in strips, which stay in the cache, and keeps their averages."""

    def __init__(self, levels: list[Axes], pixels: Axes, margin: int, grain: Array) -> None:
        self.levels, self._grain = levels, grain
        self.half = around(levels[1], pixels, margin)  # the nodes that are described
        self.quarter = around(levels[2], self.half)
        # Only colour needs the whole reach. Textures are worked out where they are pooled from.
        self._pools = [around(levels[4], self.quarter)]
        for axes in levels[3::-1]:
            self._pools.insert(0, around(axes, self._pools[0], 2))
        self.count_at_half = 2 * len(grain) + 4
        self.colours = Grid.empty(len(grain), levels[1])
        self._finest_slopes = Grid.empty(ENERGIES, self._pools[1])

    def add(self, finest: Grid, strip: Axes) -> None:
        """Fill a strip of the half grid, from colours that reach three nodes beyond it."""
        self.colours.cropped(strip)[...] = finest.averaged(strip).values
        if (pool := around(self._pools[1], strip))[0].nodes:
            slopes = energies(finest, self._grain, around(self._pools[0], pool, 2))
            self._finest_slopes.cropped(pool)[...] = slopes.averaged(pool).values

    def describe(self, at_half: Array) -> list[Array]:
        """Fill in the planes on the half grid, and return those on the quarter grid."""
        half, quarter, pools, hues = self.half, self.quarter, self._pools, len(self._grain)
        colours = {1: self.colours}
        for level in range(2, len(self.levels)):
            colours[level] = colours[level - 1].averaged(self.levels[level])
        slopes = [energies(colours[level], self._grain, pools[level]) for level in (1, 2)]
        top_hats = _top_hats(self.colours, pools[1])

        window = self.colours.window(half)
        at_half[:hues] = atrous_filter(self.colours.values, doubling(5), FLATTEN, window)
        at_half[hues : 2 * hues] = self.colours.cropped(half)
        at_half[-4:-2], at_half[-2:] = slopes[0].cropped(half)[1:3], top_hats.cropped(half)

        coarse = energies(colours[3], self._grain, self.levels[3])
        coarse = reduce(Grid.averaged, self.levels[4:], coarse)
        return [
            colours[2].cropped(quarter),
            colours[4].interpolated(quarter),
            _filtered(colours[5], BLUR, 1).interpolated(quarter),
            slopes[1].cropped(quarter)[1:3],
            _extremes(colours[2], self.levels[3]).interpolated(quarter),
            *self._textures([self._finest_slopes, *slopes], top_hats),
            coarse.holding(strengths(coarse.values)).interpolated(quarter),
        ]

    def _textures(self, slopes: list[Grid], top_hats: Grid) -> list[Array]:
        """Pool each scale's energies nearby and broadly, and then the top-hats broadly."""
        pools, found, polarities = self._pools, [], []
        for energy, level in zip(slopes, (2, 2, 3), strict=True):
            near = energy.averaged(pools[level])
            broad = reduce(Grid.averaged, pools[level + 1 :], near)
            for pooled in (near, broad):
                grid = pooled.holding(np.array(texture(pooled.values, pooled is broad)))
                onto = grid.cropped if grid.axes == pools[2] else grid.interpolated
                found.append(onto(self.quarter))
            polarities.append(polarity(broad.values))
        spots = np.log(reduce(Grid.averaged, pools[2:], top_hats).values + _FAINT_SPOTS)
        return [*found, Grid(np.array([*polarities, *spots]), pools[4]).interpolated(self.quarter)]


@cache
def doubling(levels: int) -> Array:
    """Return the steps of an à trous filter."""
    return np.repeat(2 ** np.arange(levels), 2).reshape(-1, 2)


def _filtered(grid: Grid, kind: int, levels: int) -> Grid:
    return grid.holding(atrous_filter(grid.values, doubling(levels), kind))


def _signed(colours: Array) -> Array:
    """Return the first colour and its negative, so that one erosion serves dark and bright."""
    return np.asarray(colours[0] * np.array([[[1]], [[-1]]], np.float32))


def _top_hats(half: Grid, wanted: Axes) -> Grid:
    """Return how far bright and dark things up to about 30 pixels wide stand out."""
    axes = around(half.axes, wanted, 14)  # each erosion reaches 7 nodes
    signed = Grid(_signed(half.cropped(axes)), axes)
    eroded = _filtered(signed, ERODE, 3).values
    heights = atrous_filter(np.negative(eroded, out=eroded), doubling(3), ERODE)
    heights += signed.values
    return signed.holding(np.abs(heights, out=heights))


def _extremes(quarter: Grid, eighth: Axes) -> Grid:
    """Return the lowest and the negated highest of the first colour, within about 60 pixels."""
    nearest = _filtered(quarter.holding(_signed(quarter.values)), ERODE, 1).averaged(eighth)
    return _filtered(_filtered(nearest, ERODE, 3), BLUR, 2)
