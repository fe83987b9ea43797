"""Learning what a frame's objects are like, so that all of its blocks are split alike."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...arrays.stack import Box, Stack, Zyx
from ...utils.threads import map_threaded
from ...utils.types import Array
from ..grid import box_shape
from .graph import PIXELS, misfits
from .likeness import Likeness, sample_sides
from .mending import first_radius, solid_bodies, speckle_blur
from .merging import Scale, radius_of
from .window import Basins, cut_finely, depths, join_basins

# Gives what some work on a stack, a box and its clumps does, for each of the boxes.
Visit = Callable[[Callable[[Stack, Box, Array], Any], list[Box]], list[Any]]

_RAGGED = 0.5  # the regularity under which a class may be speckle
_REGULAR = 0.1  # the misfit at which a piece counts for 1/e of an ellipse
_TRIAL = 0.6  # the `split` at which the typical size is measured; clumps would inflate it
_USUAL = 0.6  # the regularity to assume until then
_WINDOWS = 8, 64  # the fewest and the most; the fewest hold some hundred nuclei
_SAMPLED = 1 / 16  # of the cells that hold the class
_LARGEST_WINDOW = 2**22  # pixels, for the sake of memory
_MOST_CUT = 0.5  # of the class may lie in objects that the windows cut, or they are too small
_REACH, _MARGIN = 3, 16  # typical radii hold an object, and so many more pixels the blurs around it


class Plan(NamedTuple):
    likeness: Likeness
    spacing: Array  # in the finest step between pixels
    may_mend: bool  # whether the clumps are a mask whose holes and speckle may lie within objects
    speckle_blur: float  # the σ that makes solid bodies of the class; 0 if it is solid
    guess: Scale  # from the class's depth, for cutting it up
    scale: Scale  # from the objects of a trial, for joining the pieces
    cut_share: float  # of the class, in objects that reach beyond the survey's windows

    @property
    def reach(self) -> Array:
        """The pixels around a block that bear on its objects, along each axis."""
        return np.ceil((_REACH * self.scale.radius + _MARGIN) / self.spacing).astype(int)

    def basins(self, stack: Stack, box: Box, clumps: Array) -> Basins:
        likeness = self.likeness(stack, box, clumps)
        solid = solid_bodies(clumps, self.speckle_blur, self.spacing)
        distances = depths(solid, self.spacing)
        basins = cut_finely(solid, distances, likeness, self.spacing, self.guess, self.may_mend)
        return _with_strays(basins, clumps, solid)


def survey_frame(
    stack: Stack,
    frame: int,
    cells: dict[Zyx, int],
    pixels: int,
    visit: Visit,
    may_mend: bool,
) -> Plan:
    """Survey windows where the class lies. They grow from ``pixels`` until the objects fit."""
    starts, totals = np.array([*cells]), np.cumsum([*cells.values()])
    count = int(np.clip(len(cells) * _SAMPLED, *_WINDOWS))
    while True:
        # The golden ratio's multiples spread evenly, and line up with no row or column of cells.
        chosen = np.searchsorted(totals, (0.5 + np.arange(count) * 0.618034) % 1 * totals[-1])
        shape = box_shape(stack, pixels)
        corners = np.unique(starts[chosen] // shape * shape, axis=0).tolist()
        boxes = [Box(frame, tuple(corner), shape).within(stack) for corner in corners]
        plan = survey(stack, boxes, visit, may_mend)[0]
        pixels, count = 4 * pixels, max(count // 4, _WINDOWS[0] // 2)
        if plan.cut_share <= _MOST_CUT or pixels > _LARGEST_WINDOW:
            return plan


def survey(
    stack: Stack, boxes: list[Box], visit: Visit, may_mend: bool
) -> tuple[Plan, list[Basins]]:
    """Return a plan from some windows, and the basins that it gives in them."""
    steps, dimensions = np.array(stack.spacing), 3 if stack.shape[1] > 1 else 2
    steps[0] = steps[0] if dimensions == 3 else steps[1:].min()
    spacing = steps / steps.min()
    likeness = Likeness.of(visit(partial(sample_sides, n_windows=len(boxes)), boxes))
    seen = visit(lambda stack, box, clumps: (clumps, likeness(stack, box, clumps)), boxes)
    masks, images = map(list, zip(*seen, strict=True))

    def trial(sigma: float) -> tuple[Plan, list[Basins]]:
        solids = _each(lambda clumps: solid_bodies(clumps, sigma, spacing), masks)
        distances = _each(lambda solid: depths(solid, spacing), solids)
        radius = first_radius(solids, distances, dimensions)
        guess = Scale(dimensions, float(spacing.prod()), radius, _USUAL)
        cut = partial(cut_finely, spacing=spacing, scale=guess, may_fill=may_mend)
        basins = _each(cut, solids, distances, images)
        found = _each(lambda *window: _trial_pieces(stack, guess, *window), boxes, basins)
        pieces, is_cut = map(np.concatenate, zip(*found, strict=True))
        cut_share = float(is_cut @ pieces[:, PIXELS] / pieces[:, PIXELS].sum())
        scale = _measured_scale(pieces if cut_share > _MOST_CUT else pieces[~is_cut], guess)
        plan = Plan(likeness, spacing, may_mend, sigma, guess, scale, cut_share)
        return plan, [*map(_with_strays, basins, masks, solids)]

    plan, basins = trial(0)
    if may_mend and plan.scale.regularity < _RAGGED and (sigma := speckle_blur(masks, spacing)):
        return trial(sigma)
    return plan, basins


def _each(work: Callable[..., Any], *columns: Sequence[Any]) -> list[Any]:
    """Map on threads. A frame that is one window has a thread of its own already."""
    rows = [*zip(*columns, strict=True)]
    return map_threaded(lambda row: work(*row), rows) if rows[1:] else [work(*rows[0])]


def _with_strays(basins: Basins, clumps: Array, solid: Array) -> Basins:
    return basins if solid is clumps else basins._replace(strays=clumps & ~solid)


def _trial_pieces(stack: Stack, guess: Scale, box: Box, basins: Basins) -> tuple[Array, Array]:
    """Return the sums of a window's objects, and which of them may go on beyond it."""
    owners, pieces = join_basins(basins, guess, _TRIAL)
    is_cut, is_object = np.zeros(len(pieces), bool), pieces[:, PIXELS] > 0
    for axis, (start, side) in enumerate(zip(box.start, box.shape, strict=True)):
        for end, is_inner in ((0, start > 0), (-1, start + side < stack.shape[1 + axis])):
            if is_inner:
                is_cut[owners[basins.labels.take(end, axis)]] = True
    return pieces[is_object], is_cut[is_object]


def _measured_scale(pieces: Array, guess: Scale) -> Scale:
    """Take the typical size from the pieces that look like single objects."""
    sizes = pieces[:, PIXELS]
    trust = np.exp(-misfits(pieces, guess.dimensions) / _REGULAR)
    # A power under 1 keeps both many specks and one large clump from swaying the median.
    weights = trust * sizes ** (1.6 / guess.dimensions)
    typical = np.quantile(sizes, 0.5, weights=weights, method="inverted_cdf")
    regularity = float(trust @ sizes / sizes.sum())
    return guess._replace(radius=radius_of(float(typical), guess), regularity=regularity)
