"""Finding classes unaided: a few spectral cuts of the palette, and the best of them."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ..spectral.assignment import assign
from ..spectral.compiled import Array
from ..spectral.criteria import compactness, count_across_widths, eigengap
from ..spectral.embedding import LandmarkEmbedding, unit_rows
from ..spectral.kernel import Width, kernel_width, landmark_spread
from ..spectral.landmarks import choose_landmarks
from ..spectral.nystrom import adaptive_basis, nystrom_embedding
from ..spectral.voting import Voters
from ..spectral.walk import walk_embedding
from .cut import Cut
from .features import Features, choose_features
from .model import Model
from .palette import Palette, build_palette
from .sampling import sample_pixels
from .settings import Settings
from .spectrum import Spectrum
from .stack import Stack
from .stages import Report, Stages
from .survey import Survey

_LANDMARKS, _SHADES = 64, 256
# Kernel widths to try, as multiples of the landmarks' spread.
_WIDTHS = {"nystrom": (0.125, 0.35, 0.7, 1.4, 2.8), "random_walk": (0.06, 0.125, 0.25, 0.5)}
_COUNTING_WIDTHS = 2 ** np.arange(-6, 0, 0.75)
_RESOLVABLE = 1e-5  # weaker landmark eigenvalues drown in the rounding of the float32 kernel


class _Candidate(NamedTuple):
    merit: tuple[bool, float]  # whether it is sound, then how good
    embedding: LandmarkEmbedding
    scales: Array
    voters: Voters


@dataclass(frozen=True)
class ClassFit:
    """What a fit has learnt about an image, whatever the number of classes."""

    stack: Stack
    settings: Settings
    features: Features
    palette: Palette
    landmarks: Array
    most_classes: int

    def cut(self, k: int | None, stages: Stages) -> Cut:
        """Label the image with at most ``k`` classes, numbered from dark to bright."""
        with stages("Solving") as report:
            wanted = min(k or self._count_classes(report), self.most_classes)
            best = self._best_cut(wanted, report)
            voters = self._by_brightness(best.voters)
        found = voters.votes.shape[1]
        model = Model.of(self.stack, self.settings, self.features, voters, range(1, found + 1))
        with stages("Labelling") as report:
            labels = model.label(self.stack, report)
        points = unit_rows(best.embedding.coordinates[:, : len(best.scales)] * best.scales)
        spectrum = Spectrum.of(best.embedding, points, voters.elect(self.palette.shades.T), found)
        return Cut(labels, spectrum, model, self._notes(k, found))

    def _walk(self, sigma: Width) -> LandmarkEmbedding:
        palette, steps = self.palette, self.settings.walk_steps
        return walk_embedding(palette.shades, palette.neighbours, self.landmarks, sigma, steps)

    def _embed(self, sigma: float, k: int) -> LandmarkEmbedding:
        width = kernel_width(self.settings.kernel, self.landmarks, sigma)
        if self.settings.method == "random_walk":
            return self._walk(width)
        basis = adaptive_basis(self.landmarks, width, self.settings.gamma, k + 1)
        return nystrom_embedding(self.palette.shades, self.palette.weights, basis)

    def _merit(self, embedding: LandmarkEmbedding, voters: Voters, k: int) -> tuple[bool, float]:
        classes, criterion = voters.elect(self.palette.shades.T), self.settings.sigma_search
        if criterion == "edges":
            # Among cuts that are about equally good, a clear eigengap decides.
            score = self.palette.merit(classes) + 0.05 * eigengap(embedding.eigenvalues, k)
        else:
            pixels = self.palette.typical_pixels()
            score = compactness(criterion, self.palette.shades[pixels], classes[pixels])
        return not _fault(embedding, k), score

    def _count_classes(self, report: Report) -> int:
        # The walk counts for both methods: shades that mingle in the image, as noise does, open no
        # gap in its spectrum.
        spectra = []
        for width in _COUNTING_WIDTHS:
            report(0)
            spectra.append(self._walk(width * landmark_spread(self.landmarks)).eigenvalues)
        return count_across_widths(spectra)

    def _best_cut(self, k: int, report: Report) -> _Candidate:
        if (sigma := self.settings.sigma) is None:
            # Many classes need narrow kernels, so the narrowest shrinks to fit.
            widths = [min(1 / k, 0.125), *_WIDTHS[str(self.settings.method)]]
            sigmas = sorted({width * landmark_spread(self.landmarks) for width in widths})
            return max(self._candidates(sigmas, k, report), key=lambda cut: cut.merit)
        best = max(self._candidates([sigma], k, report), key=lambda cut: cut.merit)
        if fault := _fault(best.embedding, k):
            raise ValueError(f"With sigma {sigma:g}, {fault}, or leave sigma on auto.")
        return best

    def _candidates(self, sigmas: Sequence[float], k: int, report: Report) -> Iterator[_Candidate]:
        for number, sigma in enumerate(sigmas):
            report(number / len(sigmas))
            embedding = self._embed(sigma, k)
            for scales in _mode_scales(embedding, self.palette.weights, k):
                rng = np.random.default_rng(self.settings.seed)
                voters = assign(embedding, self.palette.weights, scales, rng)
                yield _Candidate(self._merit(embedding, voters, k), embedding, scales, voters)

    def _by_brightness(self, voters: Voters) -> Voters:
        """Order the classes from dark to bright, and drop any that no shade falls into."""
        shades, areas, colour = self.palette.shades, self.palette.areas, self.features.colour
        used, classes = np.unique(voters.elect(shades.T) - 1, return_inverse=True)
        brightness = colour.brightness(shades[:, : len(colour.mixing)])
        means = np.bincount(classes, areas * brightness) / np.bincount(classes, areas)
        order = used[np.argsort(means.round(9), kind="stable")]
        return Voters(voters.landmarks, voters.sigma, voters.votes[:, order])

    def _notes(self, k: int | None, found: int) -> tuple[str, ...]:
        if self.most_classes == 1:
            return () if k == 1 else ("The image is constant, so it has one class.",)
        if k is None or found == k:
            return ()
        if found == len(self.landmarks) == (self.settings.n_landmarks or _LANDMARKS):
            return (f"{found} landmarks allow only {found} classes, not {k}. Raise n_landmarks.",)
        return (f"Only {found} classes can be told apart in this image, not {k}.",)


def fit_classes(stack: Stack, look: Survey, settings: Settings, stages: Stages) -> ClassFit:
    """Sample the image's features and choose landmarks."""
    features = choose_features(stack, look, settings)
    rng = np.random.default_rng(settings.seed)
    count = settings.n_landmarks or _LANDMARKS

    unsaturated = copy(stack)
    unsaturated.ceiling = look.saturation

    with stages("Sampling") as report:
        describe = partial(features.describe, unsaturated)
        detail = max(features.detail(stack))
        lags = (0, max(2, round(detail * 0.75)), max(16, round(2 * detail)))
        pixels = sample_pixels(unsaturated, describe, features.halo(stack), lags, rng, report)[:, 0]
    with stages("Landmarks"):
        palette = build_palette(pixels, features.residual_noise(stack), max(_SHADES, count), rng)
        # Counting shades alike spreads k-means landmarks over rare colours too.
        weights = (
            palette.areas
            if settings.sampler in ("uniform", "leverage")
            else np.ones_like(palette.areas)
        )
        landmarks = choose_landmarks(palette.shades, weights, count, settings.sampler, rng)
    # Smoothing makes new shades along edges, but those are no classes.
    distinct = len(landmarks) if features.position_weight else min(look.n_colours, len(landmarks))
    return ClassFit(stack, settings, features, palette, landmarks, distinct)


def _mode_scales(embedding: LandmarkEmbedding, weights: Array, k: int) -> tuple[Array, Array]:
    """Return two ways to weight the leading modes.

    By eigenvalue, they cut by distance, which isolates a rare, far class. With the constant mode
    damped, they cut by sign, which keeps dim and bright objects together.
    """
    sizes = np.sqrt((weights * embedding.degrees) @ embedding.coordinates[:, :k] ** 2)
    damped = np.ones(len(sizes))
    damped[0] = 0.4 * sizes[min(1, len(sizes) - 1)] / sizes[0] or 1
    return embedding.eigenvalues[:k], damped


def _fault(embedding: LandmarkEmbedding, k: int) -> str:
    """Say why this embedding cannot give ``k`` meaningful classes, if it cannot."""
    pieces = int((embedding.eigenvalues > 1 - 1e-9).sum())
    if k > 1 and pieces > k and embedding.eigenvalues[k - 1] - embedding.eigenvalues[k] < 1e-9:
        return f"the graph falls into more pieces than the {k} classes. Raise sigma or n_classes"
    if embedding.landmark_spectrum[k - 1] < _RESOLVABLE:
        return f"all pixels are too similar for {k} classes. Lower sigma or n_classes"
    return ""
