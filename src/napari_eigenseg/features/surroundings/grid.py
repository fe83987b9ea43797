"""Planes on grids coarser than the pixels, in which NaN marks a missing value.

Grids are anchored at the image's centre, so that all tiles agree, and so does a mirrored image.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ...arrays.stack import Box
from ...spectral.distances import padded
from ...utils.types import Array
from .resampling import Brackets, add_sums, bracket, gather, halve, interpolate, resample

# Of the Gaussian that averages onto a coarser grid, in that grid's steps. It barely aliases.
_SIGMA, _RADIUS = 0.48, 1.2


class Axis(NamedTuple):
    """Node number n lies ``origin + n * step`` pixels along Y or X."""

    origin: float
    step: float
    nodes: range

    @property
    def places(self) -> Array:
        return np.asarray(self.origin + np.arange(self.nodes.start, self.nodes.stop) * self.step)

    def covered(self, origin: float, step: float) -> "Axis":
        """Return the fewest nodes of another grid that have all of these between them."""
        first = (self.origin + self.nodes[0] * self.step - origin) / step
        last = (self.origin + self.nodes[-1] * self.step - origin) / step
        return Axis(origin, step, range(math.floor(first), math.ceil(last) + 1))

    def around(self, inner: "Axis", margin: int = 0) -> "Axis":
        """Return those of these nodes that enclose another grid's, and ``margin`` more."""
        is_same_grid = inner[:2] == self[:2]  # where rounding must not add a node
        nodes = (inner if is_same_grid else inner.covered(self.origin, self.step)).nodes
        start, stop = nodes.start - margin, nodes.stop + margin
        kept = range(max(start, self.nodes.start), min(stop, self.nodes.stop))
        return Axis(self.origin, self.step, kept)

    def brackets(self, finer: "Axis") -> Brackets:
        wanted, known = (finer.nodes.start, finer.nodes.stop), (self.nodes.start, self.nodes.stop)
        offset = (finer.origin - self.origin) / self.step
        return bracket(wanted, offset, finer.step / self.step, known)


Axes = tuple[Axis, ...]  # Y and X


def pixel_axes(box: Box) -> Axes:
    spans = zip(box.start[1:], box.shape[1:], strict=True)
    return tuple(Axis(0, 1, range(start, start + size)) for start, size in spans)


def around(outer: Axes, inner: Axes, margin: int = 0) -> Axes:
    return outer[0].around(inner[0], margin), outer[1].around(inner[1], margin)


def strips(axes: Axes, nodes: int) -> list[Axes]:
    """Divide a grid into equal bands of whole rows, each of at most about so many nodes."""
    y, x = axes
    rows = math.ceil(len(y.nodes) / math.ceil(len(y.nodes) * len(x.nodes) / nodes))
    return [(y._replace(nodes=y.nodes[at : at + rows]), x) for at in range(0, len(y.nodes), rows)]


def empty_planes(count: int, axes: Axes) -> Array:
    return np.empty((count, len(axes[0].nodes), len(axes[1].nodes)), np.float32)


class Grid(NamedTuple):
    values: Array  # contiguous (feature, y, x)
    axes: Axes

    @classmethod
    def empty(cls, count: int, axes: Axes) -> "Grid":
        return cls(empty_planes(count, axes), axes)

    def holding(self, values: Array) -> "Grid":
        return Grid(values, self.axes)

    def window(self, axes: Axes) -> tuple[slice, ...]:
        """Select some of this grid's nodes."""
        return tuple(
            slice(inner.nodes.start - outer.nodes.start, inner.nodes.stop - outer.nodes.start)
            for outer, inner in zip(self.axes, axes, strict=True)
        )

    def cropped(self, axes: Axes) -> Array:
        """Return a view of the values at some of this grid's nodes."""
        return self.values[:, *self.window(axes)]

    def averaged(self, axes: Axes, out: Array | None = None) -> "Grid":
        """Average the values that are present onto a grid, which is usually coarser."""
        values = empty_planes(len(self.values), axes) if out is None else out
        (old_y, old_x), (y, x) = self.axes, axes
        if y.step == 2 * old_y.step and x.step == 2 * old_x.step:
            offsets = (y.origin - old_y.origin) / old_y.step, (x.origin - old_x.origin) / old_x.step
            (top, left), weights = _even_taps(offsets)
            top += 2 * y.nodes.start - old_y.nodes.start
            left += 2 * x.nodes.start - old_x.nodes.start
            halve(self.values, (top, left), weights, values)
        else:
            resample(self.values, *_taps(old_y, y), *_taps(old_x, x), values)
        return Grid(values, axes)

    def interpolated(self, axes: Axes, out: Array | None = None) -> Array:
        """Return the values at the nodes of a grid that is no coarser."""
        values = empty_planes(len(self.values), axes) if out is None else out
        interpolate(self.values, *self.brackets(axes), values)
        return values

    def at(self, pixels: Axes, rows: Array, columns: Array) -> Array:
        """Return (feature, n) values, interpolated at some rows and columns of ``pixels``."""
        values = np.empty((len(self.values), len(rows)), np.float32)
        gather(self.values, *self.brackets(pixels), rows, columns, values)
        return values

    def brackets(self, finer: Axes) -> tuple[Brackets, Brackets]:
        return self.axes[0].brackets(finer[0]), self.axes[1].brackets(finer[1])


def mixed(mixing: Array, values: Array, onto: Array | None = None) -> Array:
    """Return sums of (old, ...) values by (new, old) weights, or add them ``onto`` others.

    Unlike a matrix product, this rounds alike at every place, so that tiles agree.
    """
    sums = np.zeros((len(mixing), *values.shape[1:]), np.float32) if onto is None else onto
    add_sums(values.reshape(len(values), -1), padded(mixing, 1, 4), sums.reshape(len(sums), -1))
    return sums


def _weigh_nodes(places: Array, ratio: float) -> tuple[Array, Array]:
    """Return the (tap, place) nodes that make up a grid ``ratio`` times as coarse, and weights."""
    if ratio > 1:
        nodes = np.ceil(places - _RADIUS * ratio) + np.arange(int(2 * _RADIUS * ratio) + 1)[:, None]
        away = np.abs(nodes - places) / ratio
        return nodes, np.exp(-0.5 * (away / _SIGMA) ** 2) * (away <= _RADIUS)
    nodes = np.floor(places) + np.arange(2)[:, None]
    return nodes, 1 - np.abs(nodes - places)


def _taps(source: Axis, target: Axis) -> tuple[Array, Array]:
    """Return (tap, node) indices into the source, and weights that are 0 beyond its ends."""
    places = (target.places - source.origin) / source.step
    nodes, weights = _weigh_nodes(places, target.step / source.step)
    inside = nodes.clip(source.nodes[0], source.nodes[-1])
    return (inside - source.nodes[0]).astype("u4"), (weights * (inside == nodes)).astype("f4")


@lru_cache(16)
def _even_taps(offsets: tuple[float, float]) -> tuple[list[int], Array]:
    """Return node 0's first tap along Y and X, and the weights that all nodes share."""
    nodes, weights = _weigh_nodes(np.array(offsets), 2)
    return nodes[0].astype(int).tolist(), np.ascontiguousarray(weights.T, np.float32)
