"""A sample of pixels, boiled down to a few hundred codewords and how they border on each other."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ..arrays.bounding_box import through_bounding_box
from ..arrays.sampling import Focus, sample_pixels
from ..arrays.stack import Stack
from ..features.extractor import FeatureExtractor
from ..spectral.kernel import squared_distances
from ..spectral.kmeans import kmeans, nearest
from ..utils.progress import Report
from ..utils.threads import map_threaded
from ..utils.types import Array

_TRAINING_PIXELS = 8192
_FLAT_WEIGHT = 0.02  # of a pixel far from any edge, against one beside a strong edge
_FINE_TERM = 1 / 8
_RIM_TERM = 0.5  # enough to outweigh what a rim gains in the fine term, and no more
_TINY = 1e-12


@dataclass(frozen=True)
class Codebook:
    """Codewords stand in for pixels, so that a cut is tried and judged in a millisecond."""

    codewords: Array  # (n, feature)
    areas: Array  # (n,), each codeword's share of the pixels
    weights: Array  # (n,), the same with pixels near edges counting most
    neighbours: Array  # (n, n), the share of close pairs of pixels that have these two codewords
    contrast: Array  # (n, n), these two codewords' share of the contrast between distant pairs

    def score(self, classes: Array) -> float:
        """Judge a class for each codeword, with no reference labels. Higher is better.

        Borders should cut the image's contrast: most of the difference between pixels some way
        apart should lie between classes. Texture can be cut too, so a smaller term asks that the
        classes' mean colours reproduce the differences between close neighbours.
        """
        members = (classes[:, None] == np.unique(classes)).astype(float)
        uncut = (members * (self.contrast @ members)).sum()
        mass = members * self.areas[:, None]
        residuals = self.codewords - members @ (mass.T @ self.codewords / mass.sum(axis=0)[:, None])
        unexplained = self._roughness(residuals) / self._total_roughness
        score = np.log(1.001 - uncut) - _FINE_TERM * np.log(unexplained + 0.001)
        return float(score - _RIM_TERM * self._thinness(members))

    def typical_pixels(self) -> Array:
        """Return a thousand codeword numbers, each about as often as it occurs in the image."""
        return np.searchsorted(self.areas.cumsum(), (np.arange(1000) + 0.5) / 1000)

    def _thinness(self, members: Array) -> float:
        """Return how far under half of a class's close neighbours are its own, at worst.

        Such a class is only the blur between two others.
        """
        shared = members.T @ (self.neighbours @ members)
        inside = shared.diagonal() / shared.sum(axis=1)
        return max(0.5 - float(inside.min()), 0) if len(inside) > 2 else 0.0

    @cached_property
    def _degrees(self) -> Array:
        return np.asarray(self.neighbours.sum(axis=1, keepdims=True))

    @cached_property
    def _total_roughness(self) -> float:
        return self._roughness(self.codewords) + _TINY

    def _roughness(self, values: Array) -> float:
        """Return half the mean squared difference between close neighbours."""
        pull = self._degrees * values - self.neighbours @ values
        return max(float((values * pull).sum()), 0)


def sample_pairs(
    stack: Stack,
    features: FeatureExtractor,
    focus: Focus | None,
    rng: np.random.Generator,
    report: Report,
) -> Array:
    """Draw pixels' features with those of a close partner and a distant one."""
    detail = features.resolution(stack)
    lags = (0, max(2, round(detail * 0.75)), max(16, round(2 * detail)))
    halo = features.sources[0].halo(stack)  # those that follow cost nothing more for a wide halo
    transform = partial(through_bounding_box, partial(features.transform, stack), halo)
    return sample_pixels(stack, transform, halo, lags, focus, rng, report)


def build_codebook(pixels: Array, noise: float, size: int, rng: np.random.Generator) -> Codebook:
    """Summarise (3, n, feature) values: pixels, their close partners and their distant ones."""
    here, close, distant = pixels
    subset = here.T.take(rng.permutation(len(here))[:_TRAINING_PIXELS], axis=1).T
    # The extremes keep the rarest codewords, which the subset may lack.
    subset = np.concatenate([subset, here[here.argmin(axis=0)], here[here.argmax(axis=0)]])
    centres = kmeans(subset, np.ones(len(subset)), size, rng, iterations=1)
    codes = np.concatenate(map_threaded(partial(nearest, centres=centres), np.array_split(here, 2)))
    used = np.flatnonzero(counts := np.bincount(codes))
    codes, counts = (np.cumsum(counts > 0) - 1)[codes], counts[used]
    codewords = np.stack([np.bincount(codes, column) / counts for column in here.T], axis=1)

    def pairs(partners: Array) -> Array:
        pair_codes = codes * len(used) + nearest(partners, centres[used])
        table = np.bincount(pair_codes, minlength=len(used) ** 2).reshape(len(used), -1)
        return np.asarray((table + table.T) / (2 * len(codes)))

    def above_noise(squared: Array) -> Array:
        return np.asarray(np.maximum(squared - 12 * noise**2, 0))

    # An edge counts for both of its sides, so a vast background cannot drown a rare class.
    edges = above_noise(((here - distant) ** 2).sum(axis=1))
    weights = np.bincount(codes, _FLAT_WEIGHT + edges / (edges + edges.mean() / 2 + _TINY))
    neighbours, apart = map_threaded(pairs, [close, distant])
    contrast = apart * above_noise(squared_distances(codewords, codewords))
    return Codebook(
        codewords=codewords,
        areas=counts / len(codes),
        weights=weights / weights.sum(),
        neighbours=neighbours,
        contrast=contrast / (contrast.sum() + _TINY),
    )
