"""A first look at images: their range, outliers, colours and noise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from ..arrays.bounding_box import through_bounding_box
from ..arrays.sampling import (
    CROSS,
    Bounds,
    Focus,
    Sample,
    draw_sample,
    equal_share,
    find_beyond,
    pool,
    some_pixels,
)
from ..arrays.scan import find_rare_areas
from ..arrays.stack import MANY_CHANNELS, Stack
from ..settings import Settings
from ..utils.progress import Report
from ..utils.types import Array
from .blank import Blank, find_black, find_white
from .intensity_range import has_edges, robust_range, usual_range
from .odd_frames import find_odd_frames, sample_without, stack_without
from .outliers import Outliers, find_outliers
from .projection import ChannelProjection, fit_projection

_FEW = 32  # colours; a drawn pattern has no more
_PLENTY = 1024  # colours: there are never more landmarks
_NOISE_PER_PEAK = 1.9  # Gaussian noise, over the amount by which it juts out from four neighbours


@dataclass(frozen=True)
class ImageStats:
    projection: ChannelProjection  # it clips any outliers to the scene's range
    outliers: Outliers | None
    blank: Blank | None
    odd_frames: list[list[int]]  # for each image
    focuses: list[Focus]  # likewise
    samples: list[Sample]  # for each image: pixels and partners close by, each with its `CROSS`
    odd_range: Bounds | None  # with the odd frames, if there are any
    has_edges: bool
    noise: float  # in units of the colour features
    contrast: float  # likewise: the span of the features
    is_drawing: bool  # it has neither noise nor blur
    n_colours: int  # distinct ones in the sample, outliers aside; exact up to `_PLENTY`

    @property
    def outliers_have_area(self) -> bool:
        """Whether what is left out of a fit can take a class that is to spare."""
        rim = self.blank and self.blank.is_outlier and self.blank.has_area
        return bool(rim or (self.outliers and self.outliers.have_area))

    def without_outliers(self, stack: Stack, number: int) -> Stack:
        """Return a view of what is fitted on, in the image of that ``number``."""
        stack = stack_without(stack, self.odd_frames[number])
        stack = self.outliers.exclude_from(stack) if self.outliers else stack
        return self.blank.exclude_from(stack) if self.blank and self.blank.is_outlier else stack

    @cached_property
    def with_odd_frames(self) -> "ImageStats":
        """Leave room for their values, since strokes and regions apply to each frame as it is."""
        if not self.odd_range:
            return self
        gaps = self.projection.low - self.odd_range[0], self.odd_range[1] - self.projection.high
        return replace(self, projection=self.projection.widened(*np.maximum(gaps, 0)))

    def with_outliers(self) -> "ImageStats":
        """Leave room for the outliers to stand apart, but not so far as to squeeze the rest."""
        low, high = self.projection.low, self.projection.high
        fences, blank = self.outliers, self.blank
        lowest, highest = (fences.low, fences.high) if fences else (-np.inf, np.inf)
        if blank and blank.has_area:
            if (blank.colour >= high).all():
                highest = np.minimum(highest, blank.colour)
            else:
                lowest = np.maximum(lowest, blank.colour)
            blank = None
        gaps = np.nan_to_num([low - lowest, highest - high], posinf=0)
        wider = self.projection.widened(*np.clip(gaps, 0, high - low))
        return replace(
            self, projection=wider, outliers=None, blank=blank, n_colours=self.n_colours + 1
        )


def image_stats(
    stacks: Sequence[Stack], settings: Settings, report: Report, scan_limit: int = 0
) -> ImageStats:
    """Look at a sample of pixels. Lazy images over ``scan_limit`` pixels are not scanned too."""
    rng = np.random.default_rng(0)  # not the user's seed, so that all seeds get the same features
    pixels = 2**15 if stacks[0].n_channels <= MANY_CHANNELS else 3000  # each costs ten values

    def sample(stack: Stack, focus: Focus) -> Sample:
        read = partial(through_bounding_box, stack.read, (0, 0, 0))
        drawn = draw_sample(stack, read, (0, 0, 0), (0, 3), focus, rng, report, CROSS, pixels)
        if stack.dtype.kind == "f":
            _bound(drawn.values)
        return drawn

    def scan(stack: Stack) -> Focus:
        is_costly = stack.is_lazy and math.prod(stack.shape) > scan_limit
        return Focus(np.empty((0, 4), int) if is_costly else find_rare_areas(stack, report), False)

    focuses = [*map(scan, stacks)]
    samples = [*map(sample, stacks, focuses)]
    odd_frames = [*map(find_odd_frames, samples, (stack.shape for stack in stacks))]
    odd_range = robust_range(pool([s.values for s in samples])[0]) if any(odd_frames) else None
    samples = [*map(sample_without, samples, odd_frames)]
    drawn = pool([sample.values for sample in samples])
    if not (is_edged := has_edges(drawn)):  # a few small objects can slip through any sample
        usual = usual_range(drawn[0, 0])
        found = (find_beyond(stack, usual, report) for stack in stacks)
        pairs = zip(found, focuses, strict=True)
        focuses = [Focus(np.concatenate([more, f.places]), True) for more, f in pairs]
        if any(len(focus.places) for focus in focuses):
            samples = [*map(sample, map(stack_without, stacks, odd_frames), focuses)]
            drawn = pool([sample.values for sample in samples])
    outliers = blank = None
    # Correcting the light makes lettering and saturation uneven, so they are found before that.
    if not stacks[0].correct:
        places, planes = _relative_places(stacks, samples)
        blank = find_black(drawn, places, planes)
        outcome = None if blank and blank.is_outlier else find_outliers(drawn, places)
        if not (blank or outcome):  # white that lies beyond the scene goes with its blurred rim
            blank = find_white(drawn, places, planes)
        if blank and blank.is_outlier:
            samples = [sample.where(blank.is_clear(sample.values)) for sample in samples]
            drawn = pool([sample.values for sample in samples])
            outcome = find_outliers(drawn, _relative_places(stacks, samples)[0])
        if outcome:
            outliers, drawn = outcome[0], some_pixels(drawn, outcome[1])
    low, high = robust_range(drawn[0])
    one_scale = stacks[0].is_rgb or settings.weighting == "tfidf"
    projection = fit_projection(drawn, low, high, one_scale, settings)

    cross = projection(np.moveaxis(drawn[0], -1, 0))
    centres, neighbours = cross[:, 0], cross[:, 1:]
    # Edges and ramps lie within their neighbours' range, so only noise is measured.
    peaks = centres - np.clip(centres, neighbours.min(axis=1), neighbours.max(axis=1))
    energy = (peaks**2).sum(axis=0)
    is_noisy = (energy > 0).mean() > 0.005  # a few hot pixels are not noise
    offsets = neighbours - centres[:, None]
    on_ramps = ((offsets[:, ::2] * offsets[:, 1::2]).sum(axis=0) < 0).any(axis=0)
    is_blurred = on_ramps.mean() > 0.002
    n_colours = _count_colours(centres)
    # Repeating each pixel hides noise and blur from its neighbours, but not from its partner.
    is_enlarged = n_colours > _FEW and (drawn[0, 0] != drawn[1, 0]).mean() > 0.3
    return ImageStats(
        projection=projection,
        outliers=outliers,
        blank=blank,
        odd_frames=odd_frames,
        focuses=focuses,
        samples=samples,
        odd_range=odd_range,
        has_edges=is_edged,
        noise=_NOISE_PER_PEAK * float(np.sqrt(energy.mean())) if is_noisy else 0.0,
        contrast=float(np.linalg.norm(np.ptp(cross.mean(axis=1), axis=1))),
        is_drawing=not (is_noisy or is_blurred or is_enlarged),
        n_colours=n_colours,
    )


def _bound(values: Array) -> None:
    """Keep values where their differences, squares and reciprocals cannot overflow."""
    most = np.finfo(values.dtype).max ** 0.45
    np.clip(values, -most, most, out=values)
    values[np.abs(values) < 1 / most] = 0


def _relative_places(stacks: Sequence[Stack], samples: Sequence[Sample]) -> tuple[Array, Array]:
    """Return the pooled pixels' places as `outliers` takes them, and numbers for their slices."""
    parts, planes = [], []
    for number, (stack, (_, places)) in enumerate(zip(stacks, samples, strict=True)):
        t, z, y, x = places.T.take(equal_share(len(places), len(stacks)), axis=1)
        planes.append((t * stack.shape[1] + z) * len(stacks) + number)
        parts.append([np.full(len(y), number), y / stack.shape[2], x / stack.shape[3]])
    return np.concatenate(parts, axis=1), np.concatenate(planes)


def _count_colours(columns: Array) -> int:
    """Count distinct (feature, n) colours. An eighth of them often shows that there are plenty."""
    codes = sum(np.pi**i * row.astype(float) for i, row in enumerate(columns))
    count = len(np.unique(np.asarray(codes)[::8]))
    return count if count > _PLENTY else len(np.unique(codes))
