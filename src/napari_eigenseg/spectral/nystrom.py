"""Nyström spectral embedding with adaptive rank (Pourkamali-Anaraki 2020, arXiv:2006.14470)."""

import numpy as np

from .compiled import Array
from .embedding import LandmarkEmbedding, descending_eigh
from .kernel import gaussian_kernel

_NUMERICAL_ZERO = 1e-12


def nystrom_embedding(
    points: Array, weights: Array, landmarks: Array, sigma: float, gamma: float, min_rank: int
) -> LandmarkEmbedding:
    """Embed weighted points by a low-rank approximation of their normalised kernel.

    Parameters
    ----------
    points : (n, d) array
    weights : (n,) array
        Each point's share of the data; sums to one.
    landmarks : (m, d) array
    sigma : float
        Width of the kernel.
    gamma : float
        Landmark eigenvalues under this fraction of the largest are dropped...
    min_rank : int
        ...but this many are kept, as long as they are above numerical zero.
    """
    values, vectors = descending_eigh(gaussian_kernel(landmarks, landmarks, sigma))
    spectrum = values / values[0]
    rank = int(min(max((spectrum >= gamma).sum(), min_rank), (spectrum > _NUMERICAL_ZERO).sum()))
    whitening = vectors[:, :rank] / np.sqrt(values[:rank])
    kernel = gaussian_kernel(points, landmarks, sigma)
    factor = kernel @ whitening  # the points' own kernel is about factor @ factor.T

    # Truncation can leave a degree tiny or negative, and that point would take a leading mode.
    # Moving every weight to its nearest landmark gives a cruder estimate that is never negative.
    degrees = factor @ (factor.T @ weights)
    masses = np.bincount(kernel.argmax(axis=1), weights, len(landmarks))
    floor = np.maximum(kernel @ masses / 2, 1e-100)
    floored = np.maximum(degrees, floor)

    # The small Gram matrix has the same eigenvalues as the n × n normalised kernel.
    eigenvalues, rotation = descending_eigh(factor.T @ (factor * (weights / floored)[:, None]))
    rotation = rotation / np.sqrt(np.maximum(eigenvalues, _NUMERICAL_ZERO))
    return LandmarkEmbedding(
        landmarks=landmarks,
        sigma=sigma,
        eigenvalues=eigenvalues,
        extension=whitening @ rotation,
        coordinates=factor @ rotation / floored[:, None],
        degrees=floored,
        landmark_spectrum=spectrum,
        rank=rank,
        gamma=gamma,
        floored_degrees=int((degrees < floor).sum()),
    )
