"""The features of a scribble model, and their values for the sample."""

from collections.abc import Callable, Sequence
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np

from ...arrays.stack import Box, Stack
from ...features.colour import ColourFeatures
from ...features.extractor import FeatureExtractor
from ...features.image_stats import ImageStats
from ...features.learned.fit import fit_learned
from ...features.learned.source import LearnedFeatures
from ...features.position import PositionFeatures
from ...features.projection import ChannelProjection
from ...features.surroundings.bank import HUES, MARGIN, Description, FilterBank
from ...features.surroundings.source import SurroundingFeatures, keep_descriptions
from ...settings import Settings
from ...spectral.classifier import KernelClassifier
from ...spectral.embedding import descending_eigh
from ...utils.progress import Report, Stages
from ...utils.types import Array
from .sample import Sample
from .weighing import stroke_evidence, weigh_features, with_guesses

_LEARNED = 32  # components of the tokens; more gain nothing
_KNEE = 0.6  # of the most unusual class's contrast: where compression sets in

Transform = Callable[[Stack, Sequence[Box]], Array]

_learned: WeakKeyDictionary[Stack, LearnedFeatures] = WeakKeyDictionary()


def fit_features(
    sample: Sample,
    stats: ImageStats,
    settings: Settings,
    stages: Stages,
    rng: np.random.Generator,
    solve: Callable[[Sample, Array], KernelClassifier],
) -> tuple[FeatureExtractor, Sample, Array]:
    """Return the features, the pixels that are fitted, and those pixels' (n, feature) values."""
    stacks, projection = sample.stacks, stats.projection
    colour = ColourFeatures.of(stacks[0], stats, settings)
    with stages("Sampling") as report:
        colours = sample.read(partial(_picked, projection.read), report)
        usable = sample.usable(np.isfinite(colours[:, 0]), rng)
        sample, colours = sample[usable], colours[usable]
        if settings.features == "colour":
            plain = FeatureExtractor.of(projection, settings, colour)
            return plain, sample, sample.read(partial(_picked, plain.transform), report)

    learned = None
    if settings.features == "learned":
        with stages("Learned features") as report:
            learned = _learned_features(sample, projection, report)

    known, unknown = sample.split(colours)
    centre = np.median(unknown, axis=0).astype(float)
    away = np.linalg.norm(known.points - centre, axis=1)
    # Medians, so that a dab on a bright speck does not set the scale.
    contrast = max(np.median(away[known.targets == n]) for n in range(len(sample.classes)))
    bank = FilterBank(
        colour,
        centre,
        float(_KNEE * contrast) if contrast > 1e-6 else 1.0,
        _grain_direction(known.points[:, :HUES], sample.strokes[sample.targets >= 0]),
        pixel=min(stacks[0].spacing[1:]),
        is_volume=stacks[0].shape[1] > 1,
        is_smoothed=settings.detail_size is not None,
        position=PositionFeatures(settings.position_weight) if settings.position_weight else None,
        learned=learned,
    )
    with stages("Sampling") as report:
        values = _describe(bank, sample, report)
    with stages("Solving"):
        known, unknown = sample.split(values)
        mixing = weigh_features(bank.groups, sample, known, unknown)
        if stroke_evidence(sample) < 1:
            guesses = solve(sample, values @ mixing.T).predict(mixing @ unknown.T).astype(int) - 1
            guessed = with_guesses(known, unknown, guesses)
            mixing = weigh_features(bank.groups, sample, guessed, unknown)
    features = FeatureExtractor(projection, (SurroundingFeatures(bank, mixing),))
    return features, sample, values @ mixing.T


def _learned_features(
    sample: Sample, projection: ChannelProjection, report: Report
) -> LearnedFeatures:
    """They do not depend on the strokes, so further fits on one survey take those of the first."""
    stacks = sample.stacks
    learned = _learned.get(stacks[0])
    if learned is None or learned.picture.projection is not projection:
        learned = fit_learned(stacks, projection, _LEARNED, report)
        for stack in stacks if sample.is_small else ():  # or only the windows that are sampled
            learned.prepare(stack, report)
        _learned[stacks[0]] = learned
    return learned


def _grain_direction(colours: Array, strokes: Array) -> Array:
    """Return the mix of colours that varies most within strokes, and so shows texture best."""
    sums = np.array([np.bincount(strokes, column) for column in colours.T]).T
    residuals = colours - sums[strokes] / np.bincount(strokes)[strokes, None]
    # With no variation at all, the widest colour wins.
    scatter = residuals.T @ residuals + np.diag(1e-6 * (np.arange(colours.shape[1]) == 0))
    return descending_eigh(scatter)[1][:, 0]


def _describe(bank: FilterBank, sample: Sample, report: Report) -> Array:
    found: list[tuple[Stack, Box, Description]] = []

    def describe(stack: Stack, box: Box, rows: Array, columns: Array) -> Array:
        description = bank.describe(stack, box, MARGIN if sample.is_small else 0)
        if sample.is_small and not stack.is_lazy:
            found.append((stack, box, description))
        return description.at(rows, columns)

    keep_descriptions(bank, [])  # so that the earlier ones make room first
    values = sample.read(describe, report, bank.halo if sample.is_small else None)
    keep_descriptions(bank, found)
    return np.asarray(values @ bank.layout.T)


def _picked(transform: Transform, stack: Stack, box: Box, rows: Array, columns: Array) -> Array:
    return transform(stack, [box])[:, 0, 0, rows - box.start[1], columns - box.start[2]]
