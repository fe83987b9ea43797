"""Finding classes unaided: a few spectral cuts of the palette, and the best of them."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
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
from .sampling import pool, sample_pixels
from .settings import Settings
from .spectrum import Spectrum
from .stack import Stack
from .stages import Report, Stages
from .survey import Survey

_LANDMARKS, _SHADES = 64, 256
# Kernel widths to try, as multiples of the landmarks' spread.
_WIDTHS = {"nystrom": (0.125, 0.35, 0.7, 1.4, 2.8), "random_walk": (0.06, 0.125, 0.25, 0.5)}
_COUNTING_WIDTHS = 2 ** np.arange(-6, 0, 0.75)
_CRISP_GAP = 0.6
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
    # The same fit with a saturated patch left in, and whether it is a class even if not asked for.
    with_patch: "ClassFit | None" = None
    patch_counts: bool = False

    def cut(self, k: int | None, stages: Stages) -> Cut:
        """Label the image with at most ``k`` classes, numbered from dark to bright."""
        model, spectrum, notes = self.solve(k, stages)
        with stages("Labelling") as report:
            return Cut(model.label(self.stack, report), spectrum, model, notes)

    def solve(self, k: int | None, stages: Stages) -> tuple[Model, Spectrum, tuple[str, ...]]:
        """Return the model for at most ``k`` classes, its spectrum, and any notes."""
        with stages("Solving") as report:
            count, gap = (k, 0.0) if k and not self.with_patch else self._count_classes(report)
            fit, wanted = self, k or count
            # A saturated patch gets a class only if the rest of the image has no use for it.
            if self.with_patch and (gap > _CRISP_GAP or wanted > self.most_classes):
                wanted = k or count + self.patch_counts
                fit = self.with_patch if wanted > min(count, self.most_classes) else self
            best = fit._best_cut(min(wanted, fit.most_classes), report)
            voters = fit._by_brightness(best.voters)
        found = voters.votes.shape[1]
        settings = replace(self.settings, n_classes=k)
        model = Model.of(self.stack, settings, self.features, voters, range(1, found + 1))
        points = unit_rows(best.embedding.coordinates[:, : len(best.scales)] * best.scales)
        spectrum = Spectrum.of(best.embedding, points, voters.elect(fit.palette.shades.T), found)
        return model, spectrum, fit._notes(k, found)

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

    def _count_classes(self, report: Report) -> tuple[int, float]:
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
                voters = assign(embedding, self.palette.weights, scales, k, rng)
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


def fit_classes(
    stacks: Sequence[Stack], look: Survey, settings: Settings, stages: Stages
) -> ClassFit:
    """Sample the images' features and choose landmarks. The fit labels the first image."""
    features = choose_features(stacks[0], look, settings)
    count = settings.n_landmarks or _LANDMARKS

    def fit_below(ceiling: Array | None, colours: int) -> ClassFit:
        rng = np.random.default_rng(settings.seed)
        with stages("Sampling") as report:
            pixels = pool([_sample(s, features, look, ceiling, rng, report) for s in stacks])[:, 0]
        with stages("Landmarks"):
            noise = features.residual_noise(stacks[0])
            palette = build_palette(pixels, noise, max(_SHADES, count), rng)
            # Counting shades alike spreads k-means landmarks over rare colours too.
            by_area = settings.sampler in ("uniform", "leverage")
            weights = palette.areas if by_area else np.ones_like(palette.areas)
            landmarks = choose_landmarks(palette.shades, weights, count, settings.sampler, rng)
        # Smoothing makes new shades along edges, but those are no classes.
        most = len(landmarks) if features.position_weight else min(colours, len(landmarks))
        return ClassFit(stacks[0], settings, features, palette, landmarks, most)

    if look.saturation is None:
        return fit_below(None, look.n_colours)
    rest = fit_below(look.saturation.levels, look.n_colours)
    whole = fit_below(None, look.n_colours + 1) if look.saturation.is_flat else None
    return replace(rest, with_patch=whole, patch_counts=not look.saturation.is_off_scale)


def _sample(
    stack: Stack,
    features: Features,
    look: Survey,
    ceiling: Array | None,
    rng: np.random.Generator,
    report: Report,
) -> Array:
    below = copy(stack)
    below.ceiling = ceiling
    detail = max(features.detail(stack))
    lags = (0, max(2, round(detail * 0.75)), max(16, round(2 * detail)))
    describe = partial(features.describe, below)
    return sample_pixels(below, describe, features.halo(stack), lags, look.usual, rng, report)


def _mode_scales(embedding: LandmarkEmbedding, weights: Array, k: int) -> list[Array]:
    """Return ways to weight the leading modes.

    By eigenvalue, they cut by distance, which isolates a rare, far class. With the constant mode
    damped, they cut by sign, which keeps dim and bright objects together. Where the graph is
    nearly in more than k pieces, which k modes lead is chance, so twice as many are tried too.
    """
    sizes = np.sqrt((weights * embedding.degrees) @ embedding.coordinates[:, :k] ** 2)
    damped = np.ones(len(sizes))
    damped[0] = 0.4 * sizes[min(1, len(sizes) - 1)] / sizes[0] or 1
    eigenvalues = embedding.eigenvalues
    is_fragmented = bool((eigenvalues > 0.99).sum() > k)
    return [eigenvalues[:k], damped] + [eigenvalues[: 2 * k]] * is_fragmented


def _fault(embedding: LandmarkEmbedding, k: int) -> str:
    """Say why this embedding cannot give ``k`` meaningful classes, if it cannot."""
    pieces = int((embedding.eigenvalues > 1 - 1e-9).sum())
    if k > 1 and pieces > k and embedding.eigenvalues[k - 1] - embedding.eigenvalues[k] < 1e-9:
        return f"the graph falls into more pieces than the {k} classes. Raise sigma or n_classes"
    if embedding.landmark_spectrum[k - 1] < _RESOLVABLE:
        return f"all pixels are too similar for {k} classes. Lower sigma or n_classes"
    return ""
