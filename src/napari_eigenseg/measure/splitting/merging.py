"""Joining basins into objects, the likeliest pair first."""

import heapq
import math
from typing import NamedTuple

import numpy as np

from ...utils.jit import compiled
from ...utils.types import Array
from ..runs import components
from .graph import (
    AREA,
    LIKENESS,
    LIKENESS_SQUARED,
    PEAK,
    PIXELS,
    SADDLE,
    SEAM_LIKENESS,
    misfit,
)

# The log-odds that two pieces are one object, for each unit of a cue. They were fitted, with their
# signs fixed beforehand, to the images that docs/objects.md names. Cues are clipped or
# logarithmic, so that no single one outweighs all others.
WEIGHTS = {
    "prior": 6.2,
    # The shape of the cut:
    "neck in pixels": -1.35,  # a dip of under a pixel is only the grid's roughness
    "neck": -0.63,
    "width": 0.18,
    # The pieces' sizes, beside the frame's typical object:
    "thickness": -3.3,
    "joined size": -1.1,
    "joined size over the typical": -1.23,
    "raggedness of the frame": 0.76,
    # How far they are from ellipses:
    "joined misfit": -1.12,
    "smaller misfit": 0.6,
    "larger misfit": 0.92,
    # What the image shows:
    "dark seam": -0.8,
    "step in brightness": -1.83,
    "seam against the texture": -2.8,  # dark or bright
    # So that holes and shading do not cut up a lone ellipse:
    "misfit of the whole clump": -0.58,
}
_WIDEST = 2.5  # radius of an object over the depth of its clump: small ones lie beside large ones
_PERFECT = 0.005  # the misfit that the grid of pixels gives an ellipse
_NOISE = 0.003  # the least variance of the likeness, so that a flat image shows no steps


class Scale(NamedTuple):
    """What a frame's objects are like. Lengths are in units of the finest step between pixels."""

    dimensions: int
    pixel_size: float
    radius: float  # of a typical object
    regularity: float  # 1 if the class is all ellipses, and under 0.5 if it is ragged


@compiled
def radius_of(pixels: float, scale: Scale) -> float:
    size = pixels * scale.pixel_size / np.pi
    return float(np.sqrt(size) if scale.dimensions == 2 else np.cbrt(0.75 * size))


@compiled
def _find_cues(
    pieces: Array, small: int, large: int, seam: Array, scale: Scale, shapes: Array, cues: Array
) -> None:
    """Fill in all cues of `WEIGHTS` but the last. Row 0 is room for the joined piece."""
    for column in range(PEAK):
        pieces[0, column] = pieces[small, column] + pieces[large, column]
    pixels, peak = pieces[0, PIXELS], min(pieces[small, PEAK], pieces[large, PEAK])
    sums = pieces[small, LIKENESS], pieces[large, LIKENESS]
    means = sums[0] / pieces[small, PIXELS], sums[1] / pieces[large, PIXELS]
    darker, brighter = min(means[0], means[1]), max(means[0], means[1])
    squares = pieces[0, LIKENESS_SQUARED] - sums[0] * means[0] - sums[1] * means[1]
    texture = np.sqrt(max(squares / pixels, 0) + _NOISE)
    level = seam[SEAM_LIKENESS] / seam[AREA]
    excess = min(max(2 * np.log(radius_of(pixels, scale) / scale.radius), -1.5), 1.5)
    width = seam[AREA] if scale.dimensions == 2 else np.sqrt(seam[AREA])
    cues[0] = 1
    cues[1] = min(peak - seam[SADDLE], 1.5)
    cues[2] = np.sqrt(max(1 - (seam[SADDLE] + 0.5) / (peak + 0.5), 0))
    cues[3] = np.log(min(width / radius_of(pieces[small, PIXELS], scale), 4.4))
    cues[4] = min(peak / scale.radius, 1)
    cues[5] = excess * scale.regularity
    cues[6] = max(excess, 0) * scale.regularity
    cues[7] = 1 - scale.regularity
    cues[8] = _shape_cue(pieces[0], scale.dimensions)
    cues[9] = shapes[small]
    cues[10] = shapes[large]
    cues[11] = _arcsinh(5 * (darker - level))
    cues[12] = _arcsinh((brighter - darker) / texture)
    cues[13] = _arcsinh(max(darker - level, level - brighter, 0) / texture)


@compiled
def _arcsinh(value: float) -> float:
    """The C library's takes several times as long, for digits that no cue needs."""
    return math.copysign(np.log(abs(value) + np.sqrt(value * value + 1)), value)


@compiled
def _shape_cue(piece: Array, dimensions: int) -> float:
    return float(np.log(1 + misfit(piece, dimensions) / _PERFECT))


@compiled
def merge(
    pieces: Array, ends: Array, seams: Array, weights: Array, scale: Scale
) -> tuple[Array, Array]:
    """Join pieces while the odds favour it. Return each one's object, and the objects' sums.

    An object has the label of one of its pieces, and the rows of the others are emptied.
    """
    roots, clumps = components(len(pieces), ends), pieces.copy()  # all that is connected
    pieces, seams, sides = pieces.copy(), seams.copy(), ends.ravel().copy()
    shapes, clump_shapes, cues = np.zeros(len(roots)), np.zeros(len(roots)), np.zeros(len(weights))
    for label in range(len(roots) - 1, 0, -1):  # a root has the lowest label, and so comes last
        shapes[label] = _shape_cue(pieces[label], scale.dimensions)
        if roots[label] == label:
            clump_shapes[label] = _shape_cue(clumps[label], scale.dimensions)
        else:
            _absorb(clumps[roots[label]], clumps[label])
    # Side 2n is the first end of seam n, and 2n + 1 its second. A piece's sides form a linked list.
    newest, earlier = np.full(len(pieces), -1), np.empty(len(sides), np.int64)
    for side in range(len(sides)):
        earlier[side], newest[sides[side]] = newest[sides[side]], side
    costs, queue = np.zeros(len(seams)), [(0.0, 0)][:0]

    def weigh(seam: int) -> None:
        first, second = sides[2 * seam], sides[2 * seam + 1]
        if pieces[first, PIXELS] > pieces[second, PIXELS]:
            first, second = second, first
        radius = min(scale.radius, _WIDEST * (clumps[roots[first], PEAK] + 0.5))
        local = Scale(scale.dimensions, scale.pixel_size, radius, scale.regularity)
        _find_cues(pieces, first, second, seams[seam], local, shapes, cues)
        cues[-1], cost = clump_shapes[roots[first]], 0.0
        for n in range(len(cues)):
            cost -= weights[n] * cues[n]
        costs[seam] = cost
        if cost < 0:
            heapq.heappush(queue, (cost, seam))

    for seam in range(len(seams)):
        weigh(seam)
    owners, seam_to = np.arange(len(pieces)), np.full(len(pieces), -1)
    while queue:
        cost, seam = heapq.heappop(queue)
        if cost != costs[seam]:  # it has been weighed again, or is gone
            continue
        kept, joined = (
            min(sides[2 * seam], sides[2 * seam + 1]),
            max(sides[2 * seam], sides[2 * seam + 1]),
        )
        _absorb(pieces[kept], pieces[joined])
        shapes[kept] = _shape_cue(pieces[kept], scale.dimensions)
        owners[joined], costs[seam], last = kept, np.nan, -1
        for start in (newest[kept], newest[joined]):
            side = start
            while side >= 0:
                following, seam, neighbour = earlier[side], side // 2, sides[side ^ 1]
                if np.isnan(costs[seam]):
                    pass
                elif seam_to[neighbour] >= 0:
                    _absorb(seams[seam_to[neighbour]], seams[seam])
                    costs[seam] = np.nan
                else:
                    seam_to[neighbour], sides[side], earlier[side], last = seam, kept, last, side
                side = following
        newest[kept] = side = last
        while side >= 0:
            seam_to[sides[side ^ 1]] = -1
            weigh(side // 2)
            side = earlier[side]
    for label in range(len(owners)):  # an owner's label is lower, so it is settled already
        owners[label] = owners[owners[label]]
    pieces[0] = 0
    return owners, pieces


@compiled
def _absorb(kept: Array, joined: Array) -> None:
    for column in range(len(kept) - 1):
        kept[column] += joined[column]
    kept[-1] = max(kept[-1], joined[-1])
    joined[:] = 0
