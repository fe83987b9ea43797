"""The steps that split one ZYX window of a frame. Lengths are in the finest step between pixels."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage as ndi

from ...utils.types import Array
from .distance import blur, distance_transform
from .graph import PIXELS, Graph, build_graph, find_basins
from .mending import with_holes_filled
from .merging import WEIGHTS, Scale, merge, radius_of
from .specks import find_specks

_HOLE = 0.5  # of a typical object's size: a smaller hole may lie within one object
_IMAGE_WEIGHT = 1.5  # in the relief, where an object's depth adds 1
_WIDEST_BLUR = 3  # σ, in pixels; more would wipe out thin seams between large objects
_LINE_WEIGHT = 3.0  # likewise, of what that blur takes away: thin lines, dark or bright
# What each `split` adds to the log-odds of joining. At 12, all that touches is joined.
_SPLITS, _SHIFTS = (0, 0.25, 0.5, 1), (12, 2.5, 0, -2.5)


class Basins(NamedTuple):
    labels: Array  # 0 in the holes
    graph: Graph
    strays: Array | None = None  # the pixels of a speckled class that lie outside its solid bodies


def depths(clumps: Array, spacing: Array) -> Array:
    solid = clumps
    if clumps.dtype != bool:  # objects that touch end where they meet
        solid = (clumps != 0) & (ndi.maximum_filter(clumps, 2) == clumps)
    return distance_transform(solid, spacing)


def cut_finely(
    clumps: Array, distances: Array, likeness: Array, spacing: Array, scale: Scale, may_fill: bool
) -> Basins:
    """Cut up the parts of ``clumps`` that are not 0. No basin spans two of its values.

    With ``may_fill``, ``clumps`` is a mask whose holes may lie within objects.
    """
    mask = clumps.astype(bool, copy=False)
    if may_fill:
        typical = (scale.radius / radius_of(1.0, scale)) ** scale.dimensions
        clumps = with_holes_filled(mask, _HOLE * typical)
    sigma = float(np.clip(scale.radius / 10, 1, _WIDEST_BLUR))
    distances, sharp = (
        blur(distances, max(scale.radius / 20, 1), spacing),
        blur(likeness, 1, spacing),
    )
    if sigma > 1:
        broad = blur(likeness, sigma, spacing)
        relief = _IMAGE_WEIGHT * broad - _LINE_WEIGHT * blur(np.abs(sharp - broad), 1, spacing)
    else:
        relief = _IMAGE_WEIGHT * sharp
    relief += distances / scale.radius
    clumps = clumps.astype(np.int32)
    labels, count = find_basins(relief, clumps)
    graph = build_graph(labels, count, clumps, distances, sharp, spacing)
    labels *= mask
    return Basins(labels, graph)


def join_basins(basins: Basins, scale: Scale, split: float) -> tuple[Array, Array]:
    """Return what `merge` does."""
    weights = np.array([*WEIGHTS.values()])
    weights[0] += np.interp(split, _SPLITS, _SHIFTS) if split else np.inf
    return merge(*basins.graph, weights, scale)


def split_window(basins: Basins, scale: Scale, split: float) -> tuple[Array, Array]:
    """Return the objects' labels, and for each label, from 0, whether it is a speck."""
    owners, pieces = join_basins(basins, scale, split)
    is_object = pieces[:, PIXELS] > 0
    objects = is_object.cumsum(dtype=np.int32)[owners].take(basins.labels)
    is_speck = np.r_[True, find_specks(pieces[is_object], scale)]
    if basins.strays is not None:  # they must be counted too
        strays, count = ndi.label(basins.strays)
        np.add(strays, len(is_speck) - 1, out=objects, where=basins.strays)
        is_speck = np.r_[is_speck, np.ones(count, bool)]
    return objects, is_speck
