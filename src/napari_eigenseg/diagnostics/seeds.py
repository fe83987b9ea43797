"""How far other seeds give the same classes."""

from collections.abc import Sequence

import numpy as np

from ..arrays.sampling import sample_pixels
from ..arrays.stack import Box
from ..methods.classes.labeller import ModelLabeller
from ..methods.classes.unaided import ClassFit
from ..settings import Settings
from ..spectral.criteria import matched_overlap
from ..utils.progress import Report, Stages, ignore
from ..utils.types import Array

AGREEING = 0.8  # mean IoU
_SETTLED = 0.85  # if the first two other seeds agree so well, the last two seldom differ
_OTHER_SEEDS = 4
_PATCHES, _PIXELS = 48, 8192


def tried_seeds(settings: Settings) -> list[int]:
    return [(settings.seed + step) % 2**31 for step in range(_OTHER_SEEDS + 1)]


def seed_agreements(fit: ClassFit, labeller: ModelLabeller, report: Report) -> Array:
    """Return the overlap of each two of the first few `tried_seeds`. This cut's is the first."""

    def refit(seed: int) -> ModelLabeller:
        stages = Stages(lambda *_: report(seeds.index(seed) / len(seeds)))
        try:
            return fit.with_seed(seed).cut(labeller.model.settings.n_classes, stages)
        except ValueError:  # a fixed σ can suit one sample and not the next
            return labeller.with_model(labeller.model.merge(*labeller.legend))

    seeds = tried_seeds(fit.settings)
    labellers = [labeller, *map(refit, seeds[1:3])]
    if (agreements := _overlaps(labellers))[0].min() >= _SETTLED:
        return agreements
    return _overlaps([*labellers, *map(refit, seeds[3:])])


def _overlaps(labellers: Sequence[ModelLabeller]) -> Array:
    """Compare each two on one sample of pixels."""

    def transform(boxes: Sequence[Box]) -> Array:
        return np.concatenate([e.model.features.transform(e.stack, boxes) for e in labellers])

    first, rng = labellers[0], np.random.default_rng(0)
    points = sample_pixels(
        first.stack, transform, first.halo, (0,), None, rng, ignore, pixels=_PIXELS, most=_PATCHES
    )[0, 0]
    parts = np.hsplit(points, np.cumsum([each.model.features.count for each in labellers])[:-1])
    labels = [each.model.classify(part.T) for each, part in zip(labellers, parts, strict=True)]
    overlaps = np.eye(len(labels))
    for a, b in zip(*np.triu_indices(len(labels), 1), strict=True):
        overlaps[a, b] = overlaps[b, a] = matched_overlap(labels[a], labels[b])
    return overlaps
