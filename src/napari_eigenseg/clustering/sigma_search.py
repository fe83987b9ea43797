"""A few spectral cuts of a codebook, and the best of them."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..features.extractor import FeatureExtractor
from ..settings import Settings
from ..spectral.assignment import assign
from ..spectral.classifier import KernelClassifier
from ..spectral.criteria import MOST_CLASSES, compactness, eigengap, widest_gaps
from ..spectral.embedding import LandmarkEmbedding
from ..spectral.kernel import kernel_width, landmark_spread
from ..spectral.landmarks import choose_landmarks
from ..spectral.nystrom import adaptive_basis, embeddings_by_rank
from ..spectral.walk import walk_eigenvalues, walk_embedding
from ..utils.progress import Report
from ..utils.types import Array
from .codebook import Codebook, build_codebook

LANDMARKS, _CODEWORDS = 64, 256
# Kernel widths to try, as multiples of the landmarks' spread.
_WIDTHS = {"nystrom": (0.125, 0.35, 0.7, 1.4, 2.8), "random_walk": (0.06, 0.125, 0.25, 0.5)}
_COUNTING_WIDTHS = 2 ** np.arange(-6, 0, 0.75)
_RESOLVABLE = 1e-5  # weaker landmark eigenvalues drown in the rounding of the float32 kernel


class Candidate(NamedTuple):
    score: tuple[bool, float]  # whether it is sound, then how good
    embedding: LandmarkEmbedding
    scales: Array  # of the eigenvectors that were clustered
    classifier: KernelClassifier


class SigmaSearch:
    """Decomposes the codebook's graph once at each width, for any k up to `MOST_CLASSES`."""

    def __init__(self, codebook: Codebook, landmarks: Array, settings: Settings) -> None:
        self.codebook, self.landmarks, self.settings = codebook, landmarks, settings
        self._graphs: dict[int, dict[float, list[LandmarkEmbedding]]] = {}

    @classmethod
    def of(
        cls, pixels: Array, noise: float, settings: Settings, rng: np.random.Generator
    ) -> "SigmaSearch":
        """Start from a sample, as `build_codebook` takes it."""
        count = settings.n_landmarks or LANDMARKS
        codebook = build_codebook(pixels, noise, max(_CODEWORDS, count), rng)
        # Counting codewords alike spreads k-means landmarks over rare colours too.
        by_area = settings.sampler in ("uniform", "leverage")
        weights = codebook.areas if by_area else np.ones_like(codebook.areas)
        landmarks = choose_landmarks(codebook.codewords, weights, count, settings.sampler, rng)
        return cls(codebook, landmarks, settings)

    @cached_property
    def gaps(self) -> Array:
        """How clearly 2, 3, ... classes stand apart.

        The walk judges this for both methods: codewords that mingle in the image, as noise does,
        open no gap in its spectrum.
        """
        sigmas = _COUNTING_WIDTHS * landmark_spread(self.landmarks)
        graph = self.codebook.codewords, self.codebook.neighbours, self.landmarks
        return widest_gaps([walk_eigenvalues(*graph, sigma) for sigma in sigmas])

    def rank(self, k: int, report: Report) -> list[Candidate]:
        """Return the cuts into at most ``k`` classes, best first."""
        candidates = sorted(
            self._candidates(k, report), key=lambda candidate: candidate.score, reverse=True
        )
        if (sigma := self.settings.sigma) and (fault := _fault(candidates[0].embedding, k)):
            raise ValueError(f"With sigma {sigma:g}, {fault}, or leave sigma on auto.")
        return candidates

    def by_brightness(
        self, classifier: KernelClassifier, features: FeatureExtractor
    ) -> KernelClassifier:
        """Order the classes from dark to bright, and drop any that no codeword falls into."""
        codewords, areas = self.codebook.codewords, self.codebook.areas
        used, classes = np.unique(classifier.predict(codewords.T) - 1, return_inverse=True)
        brightness = features.brightness(codewords)
        means = np.bincount(classes, areas * brightness) / np.bincount(classes, areas)
        order = used[np.argsort(means.round(9), kind="stable")]
        return KernelClassifier(classifier.landmarks, classifier.sigma, classifier.coef[:, order])

    def _decompose(self, most: int) -> dict[float, list[LandmarkEmbedding]]:
        """Return by width the embeddings from the rank that γ allows to one above ``most``."""
        settings, codebook = self.settings, self.codebook
        widths = _WIDTHS[str(settings.method)]
        if 1 / most < widths[0]:  # many classes need a narrower kernel
            widths = (1 / most, *widths)
        graphs = {}
        for width in [0] if settings.sigma else widths:
            sigma = settings.sigma or width * landmark_spread(self.landmarks)
            local = kernel_width(settings.kernel, self.landmarks, sigma)
            if settings.method == "random_walk":
                graph = codebook.codewords, codebook.neighbours, self.landmarks
                graphs[width] = [walk_embedding(*graph, local, settings.walk_steps)]
                continue
            basis = adaptive_basis(self.landmarks, local, settings.gamma, most + 1)
            highest = basis.whitening.shape[1]
            ranks = range(min((basis.spectrum >= settings.gamma).sum(), highest), highest + 1)
            graphs[width] = [
                *embeddings_by_rank(codebook.codewords, codebook.weights, basis, ranks)
            ]
        return graphs

    def _candidates(self, k: int, report: Report) -> Iterator[Candidate]:
        if (most := max(k, MOST_CLASSES)) not in self._graphs:
            self._graphs[most] = self._decompose(most)
        graphs, weights = self._graphs[most], self.codebook.weights
        for number, (width, ranks) in enumerate(graphs.items()):
            report(number / len(graphs))
            if width == 1 / most and k <= 8:
                continue
            embedding = next((graph for graph in ranks if graph.rank > k), ranks[-1])
            for scales in _eigenvector_scales(embedding, weights, k):
                rng = np.random.default_rng(self.settings.seed)
                classifier = assign(embedding, weights, scales, k, rng)
                yield Candidate(
                    self._score(embedding, classifier, k), embedding, scales, classifier
                )

    def _score(
        self, embedding: LandmarkEmbedding, classifier: KernelClassifier, k: int
    ) -> tuple[bool, float]:
        classes, criterion = (
            classifier.predict(self.codebook.codewords.T),
            self.settings.sigma_search,
        )
        if criterion == "edges":
            # Among cuts that are about equally good, a clear eigengap decides.
            score = self.codebook.score(classes) + 0.05 * eigengap(embedding.eigenvalues, k)
            # Among equal ones, a kernel that is better conditioned hangs less on rounding.
            score += 0.001 * np.log10(max(embedding.landmark_spectrum[k - 1], _RESOLVABLE))
        else:
            pixels = self.codebook.typical_pixels()
            score = compactness(criterion, self.codebook.codewords[pixels], classes[pixels])
        return not _fault(embedding, k), score


def _eigenvector_scales(embedding: LandmarkEmbedding, weights: Array, k: int) -> list[Array]:
    """Return ways to weight the leading eigenvectors.

    By eigenvalue, they cut by distance, which isolates a rare, far class. With the constant one
    damped, they cut by sign, which keeps dim and bright objects together. Where the graph is
    nearly in more than k pieces, which k lead is chance, so twice as many are tried too.
    """
    sizes = np.sqrt((weights * embedding.degrees) @ embedding.coordinates[:, :k] ** 2)
    damped = np.ones(len(sizes))
    damped[0] = 0.4 * sizes[min(1, len(sizes) - 1)] / sizes[0] or 1
    eigenvalues = embedding.eigenvalues
    scales = [eigenvalues[:k], damped]
    return [*scales, eigenvalues[: 2 * k]] if (eigenvalues > 0.99).sum() > k else scales


def _fault(embedding: LandmarkEmbedding, k: int) -> str:
    """Say why this embedding cannot give ``k`` meaningful classes, if it cannot."""
    pieces = int((embedding.eigenvalues > 1 - 1e-9).sum())
    if k > 1 and pieces > k and embedding.eigenvalues[k - 1] - embedding.eigenvalues[k] < 1e-9:
        return f"the graph falls into more pieces than the {k} classes. Raise sigma or n_classes"
    if embedding.landmark_spectrum[k - 1] < _RESOLVABLE:
        return f"all pixels are too similar for {k} classes. Lower sigma or n_classes"
    return ""
