"""Finding classes unaided."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ...arrays.sampling import pool
from ...arrays.stack import Stack
from ...clustering.codebook import sample_pairs
from ...clustering.sigma_search import LANDMARKS, SigmaSearch
from ...features.extractor import FeatureExtractor
from ...model.pixel_model import PixelModel
from ...recipes.survey import Survey, named_recipe
from ...settings import Settings
from ...spectral.criteria import CLEAR_GAP, finest_clear_gap
from ...utils.progress import Stages
from ...utils.types import Array
from ..spectrum import Spectrum
from .labeller import ModelLabeller

EMPTY = "The image holds only noise, so it has one class and no objects."
_ODD_FRAMES = "Frames lit unlike the rest took no part in the fit. Check the labels at T = {}."
_KEPT_POINTS = 8192  # for the baseline of the checks
_CRISP_GAP = 0.6  # so clear a gap leaves no doubt about the number of classes


@dataclass(frozen=True)
class Clustering:
    """A sample of one recipe's features, and its decomposed graph."""

    recipe: str
    survey: Survey
    features: FeatureExtractor
    search: SigmaSearch
    most_classes: int
    points: Sequence[Array]  # a few (n, feature) values of each image

    @classmethod
    def of(cls, recipe: str, survey: Survey, settings: Settings, stages: Stages) -> "Clustering":
        stats, rng = survey.stats, np.random.default_rng(settings.seed)
        stacks = [*map(stats.without_outliers, survey.stacks, range(len(survey.stacks)))]
        with stages("Sampling") as report:
            sources = survey.sources(recipe, settings, report)
            features = FeatureExtractor.of(stats.projection, settings, *sources)
            samples = [
                sample_pairs(stack, features, focus, rng, report)
                for stack, focus in zip(stacks, stats.focuses, strict=True)
            ]
            features, pairs = features.calibrate(pool(samples)[:, 0])
        with stages("Landmarks"):
            search = SigmaSearch.of(pairs, features.residual_noise(stacks[0]), settings, rng)
        few = pairs[0, :: max(pairs.shape[1] // _KEPT_POINTS, 1)].copy()
        points, most = np.array_split(few, len(stacks)), len(search.landmarks)
        is_plain = recipe == "colour" and not sources[1:]
        if (is_plain or stats.n_colours == 1) and not settings.position_weight:
            most = min(most, stats.n_colours)  # smoothing makes shades along edges, but no classes
        return cls(recipe, survey, features, search, most, points)


@dataclass(frozen=True)
class ClassFit:
    """What a fit has learnt about its images, whatever the number of classes."""

    survey: Survey
    recipe: str
    settings: Settings
    _clusterings: dict[tuple[str, bool], Clustering] = field(default_factory=dict)
    _siblings: dict[int, "ClassFit"] = field(default_factory=dict)

    @property
    def stacks(self) -> Sequence[Stack]:
        return self.survey.stacks

    @property
    def is_empty(self) -> bool:
        """Whether there is only noise. One who names the features gets a cut all the same."""
        return not named_recipe(self.settings) and self.survey.is_empty

    def with_seed(self, seed: int) -> "ClassFit":
        """Return the fit that this seed gives. It is kept, so that judging a re-cut is quick."""
        sibling = ClassFit(self.survey, self.recipe, replace(self.settings, seed=seed))
        return self._siblings.setdefault(seed, sibling)

    def cut(self, k: int | None, stages: Stages) -> ModelLabeller:
        """Find at most ``k`` classes, numbered from dark to bright."""
        clustering, wanted = self.choose(k, stages)
        features, search = clustering.features, clustering.search
        with stages("Solving") as report:
            candidates = search.rank(
                1 if self.is_empty else min(wanted, clustering.most_classes), report
            )
            best, codebook = candidates[0], search.codebook
            classifier = search.by_brightness(best.classifier, features)
        found, stack = classifier.coef.shape[1], self.stacks[0]
        settings = replace(self.settings, n_classes=k)
        model = PixelModel.of(stack, settings, features, classifier, range(1, found + 1))
        scores = {float(np.median(c.embedding.sigma)): c.score[1] for c in reversed(candidates)}
        spectrum = Spectrum(
            best.embedding,
            best.scales,
            codebook.codewords,
            codebook.weights,
            classifier.predict(codebook.codewords.T),
            found,
            sigma_search=dict(sorted(scores.items())),
        )
        notes = (*self._notes(clustering, k, found), *self._odd_frame_notes())
        return ModelLabeller(stack, model, spectrum, notes)

    def choose(self, k: int | None, stages: Stages) -> tuple[Clustering, int]:
        """Return the clustering to cut, and into how many classes."""
        plain = "flat_field" if self.stacks[0].correct else "colour"
        recipe = plain if self._colour_will_do(plain, k, stages) else self.recipe
        clustering, stats = self._clustering(recipe, False, stages), self.survey.stats
        if k and not stats.outliers_have_area:
            return clustering, k
        count, gap = self._count(recipe, stages)
        # Outliers get a class only if the rest of the image has no use for it.
        if stats.outliers_have_area and recipe in (plain, "compressed"):
            is_settled = gap > _CRISP_GAP or (k or count) > clustering.most_classes
            count = min(count, clustering.most_classes)
            are_class = bool(stats.outliers and stats.outliers.are_class)
            if is_settled and (wanted := k or count + are_class) > count:
                return self._clustering(plain, True, stages), wanted
        return clustering, k or count

    def _colour_will_do(self, plain: str, k: int | None, stages: Stages) -> bool:
        """Overrule the signs where the number of classes, or colour's spectrum, knows better."""
        if named_recipe(self.settings) or self.recipe == plain:
            return False
        if self.recipe == "stains":  # it gives three looks, and blurs any further flat phases
            return k not in (2, 3) and self.survey.has_flat_phases
        if self.recipe == "compressed" and k:
            return k > 2  # it evens out the very shades that a third class would be
        count, gap = self._count(plain, stages)
        # Small patches of several phases can look like a pattern, or like unequal objects.
        return gap > CLEAR_GAP and (count > 2 or self.recipe != "compressed")

    def _count(self, recipe: str, stages: Stages) -> tuple[int, float]:
        clustering = self._clustering(recipe, False, stages)
        with stages("Solving"):
            return finest_clear_gap(clustering.search.gaps)

    def _clustering(self, recipe: str, with_outliers: bool, stages: Stages) -> Clustering:
        if (key := (recipe, with_outliers)) not in self._clusterings:
            survey = self.survey
            if with_outliers:
                survey = replace(survey, stats=survey.stats.with_outliers())
            self._clusterings[key] = Clustering.of(recipe, survey, self.settings, stages)
        return self._clusterings[key]

    def _odd_frame_notes(self) -> tuple[str, ...]:
        frames, *others = self.survey.stats.odd_frames
        return (_ODD_FRAMES.format(", ".join(map(str, frames))),) if frames and not others else ()

    def _notes(self, clustering: Clustering, k: int | None, found: int) -> tuple[str, ...]:
        if self.is_empty:
            return () if k == 1 else (EMPTY,)
        if clustering.most_classes == 1:
            return () if k == 1 else ("The image is constant, so it has one class.",)
        if k is None or found == k:
            return ()
        if found == len(clustering.search.landmarks) == (self.settings.n_landmarks or LANDMARKS):
            return (f"{found} landmarks allow only {found} classes, not {k}. Raise n_landmarks.",)
        return (f"Only {found} classes can be told apart in this image, not {k}.",)


def fit_classes(survey: Survey, settings: Settings, stages: Stages) -> ClassFit:
    """Choose the features. Each is sampled and decomposed when a cut first needs it."""
    with stages("Sampling"):
        recipe, survey = survey.choose(settings)
    return ClassFit(survey, recipe, settings)
