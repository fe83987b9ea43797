"""Nyström spectral embedding with adaptive rank (Pourkamali-Anaraki 2020, arXiv:2006.14470)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .compiled import Array
from .embedding import LandmarkEmbedding, descending_eigh
from .kernel import Width, gaussian_kernel

_NUMERICAL_ZERO = 1e-12


class Basis(NamedTuple):
    """With G = kernel rows @ ``whitening``, the kernel among all points is about GGᵀ."""

    landmarks: Array
    sigma: Width
    whitening: Array  # (m, rank)
    spectrum: Array  # (m,), relative to the largest
    gamma: float | None


def adaptive_basis(landmarks: Array, sigma: Width, gamma: float, min_rank: int) -> Basis:
    """Keep the landmark eigenvalues that reach ``gamma`` of the largest, and at least ``min_rank``.

    None under numerical zero is ever kept. With ``gamma`` 0 this is Fowlkes et al.'s (2004)
    one-shot method.
    """
    values, vectors = descending_eigh(gaussian_kernel(landmarks, landmarks, sigma))
    spectrum = values / values[0]
    rank = min(max((spectrum >= gamma).sum(), min_rank), (spectrum > _NUMERICAL_ZERO).sum())
    return Basis(landmarks, sigma, vectors[:, :rank] / np.sqrt(values[:rank]), spectrum, gamma)


def rank_k_basis(landmarks: Array, sigma: Width, k: int) -> Basis:
    """Keep k eigenvectors of the landmarks' normalised kernel (Li et al. 2011)."""
    kernel = gaussian_kernel(landmarks, landmarks, sigma)
    scale = kernel.sum(axis=1, keepdims=True) ** -0.5
    values, vectors = descending_eigh(kernel * scale * scale.T)
    rank = min(k, (values > _NUMERICAL_ZERO).sum())
    return Basis(landmarks, sigma, scale * vectors[:, :rank] / np.sqrt(values[:rank]), values, None)


def gram_solver(matrix: Array) -> tuple[Array, Array]:
    """Return a tall matrix's squared singular values and right singular vectors."""
    return descending_eigh(matrix.T @ matrix)


def nystrom_embedding(
    points: Array,
    weights: Array,
    basis: Basis,
    solver: Callable[[Array], tuple[Array, Array]] = gram_solver,
) -> LandmarkEmbedding:
    """Embed (n, d) points, whose weights sum to one, by their approximate normalised kernel."""
    kernel = gaussian_kernel(points, basis.landmarks, basis.sigma)
    factor = kernel @ basis.whitening

    # Truncation can leave a degree tiny or negative, and that point would take a leading mode.
    # Moving every weight to its nearest landmark gives a cruder estimate that is never negative.
    degrees = factor @ (factor.T @ weights)
    masses = np.bincount(kernel.argmax(axis=1), weights, len(basis.landmarks))
    floor = kernel @ masses / 2
    floored = np.maximum(degrees, floor)

    eigenvalues, rotation = solver(factor * np.sqrt(weights / floored)[:, None])
    rotation = rotation / np.sqrt(np.maximum(eigenvalues, _NUMERICAL_ZERO))
    return LandmarkEmbedding(
        landmarks=basis.landmarks,
        sigma=basis.sigma,
        eigenvalues=eigenvalues,
        extension=basis.whitening @ rotation,
        coordinates=factor @ rotation / floored[:, None],
        degrees=floored,
        landmark_spectrum=basis.spectrum,
        rank=basis.whitening.shape[1],
        gamma=basis.gamma,
        floored_degrees=int((degrees < floor).sum()),
    )
