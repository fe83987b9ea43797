"""From an embedding to clusters."""

from collections.abc import Sequence

import numpy as np

from .compiled import Array
from .embedding import LandmarkEmbedding, unit_rows
from .kmeans import kmeans
from .voting import Voters

_MOST_CLUSTERS = 12
_CLEAR_GAP = 0.45  # a smooth run of values opens gaps of up to about 0.35


def assign(
    embedding: LandmarkEmbedding, weights: Array, scales: Array, rng: np.random.Generator
) -> Voters:
    """Cluster the directions of the leading modes, each mode multiplied by its entry in ``scales``.

    There are as many clusters as scales, or fewer if the points have fewer distinct directions.
    """
    k = len(scales)
    directions = unit_rows(embedding.coordinates[:, :k] * scales)
    centres = unit_rows(kmeans(directions, weights, k, rng, restarts=10).astype(float))
    votes = embedding.extension[:, :k] * scales @ centres.T
    return Voters(embedding.landmarks, embedding.sigma, votes / np.abs(votes).max())


def eigengap(eigenvalues: Array, k: int) -> float:
    """Return the drop after the k-th eigenvalue."""
    padded = np.append(eigenvalues, np.zeros(k + 1))
    return float(padded[k - 1] - padded[k])


def count_clusters(spectra: Sequence[Array]) -> int:
    """Choose k from the eigenvalues at several kernel widths.

    Nested groups open a gap at each level, so the finest clear gap wins, or else the widest.
    """
    counts = np.arange(2, _MOST_CLUSTERS + 1)
    gaps = np.array([max(eigengap(spectrum, k) for spectrum in spectra) for k in counts.tolist()])
    return int(counts[gaps >= min(_CLEAR_GAP, gaps.max())][-1])
