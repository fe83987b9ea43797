"""Diffusion coordinates of a t-step random walk on landmarks."""

import numpy as np

from ..utils.types import Array
from .embedding import LandmarkEmbedding, descending_eigh
from .kernel import Width, gaussian_kernel, landmark_links


def walk_eigenvectors(affinity: Array, count: int | None = None) -> tuple[Array, Array]:
    """Return the eigenvalues, descending, and right eigenvectors of P = D⁻¹W.

    They come from the symmetric matrix with the same spectrum. On landmarks, a dense solver is
    quicker than Lanczos and always converges.
    """
    scale = _inverse_root_degrees(affinity)
    values, vectors = descending_eigh(affinity * scale * scale[:, None], count)
    return values, vectors * scale[:, None]


def walk_eigenvalues(points: Array, moves: Array, landmarks: Array, sigma: Width) -> Array:
    """Return the eigenvalues of `walk_embedding`, in half of its time."""
    links = landmark_links(points, landmarks, sigma)
    scale = _inverse_root_degrees(affinity := links.T @ moves @ links)
    return np.linalg.eigvalsh(affinity * scale * scale[:, None])[::-1]


def walk_embedding(
    points: Array, moves: Array, landmarks: Array, sigma: Width, steps: int
) -> LandmarkEmbedding:
    """Embed points by the slowest eigenvectors of a walk between their landmarks.

    One step goes from a landmark to a point linked to it, along one of that point's ``moves``, and
    on to a landmark of the point reached.

    Parameters
    ----------
    points : (n, d) array
    moves : (n, n) array
        Symmetric weights of the moves between points; sums to one.
    landmarks : (m, d) array
    sigma : float or (m,) array
        Width of the kernel that links points to landmarks.
    steps : int
        Pᵗ has the eigenvectors of P, so t acts only through the weights λᵗ.
    """
    links = landmark_links(points, landmarks, sigma)
    affinity = links.T @ moves @ links
    eigenvalues, vectors = walk_eigenvectors(affinity)
    extension = vectors * eigenvalues**steps
    spectrum = np.linalg.eigvalsh(gaussian_kernel(landmarks, landmarks, sigma))[::-1]
    return LandmarkEmbedding(
        landmarks=landmarks,
        sigma=sigma,
        eigenvalues=eigenvalues,
        extension=extension,
        coordinates=links @ extension,
        degrees=links @ affinity.sum(axis=1),
        landmark_spectrum=spectrum / spectrum[0],
        affinity=affinity,
        rank=len(landmarks),
    )


def _inverse_root_degrees(affinity: Array) -> Array:
    return np.asarray(1 / np.sqrt(np.maximum(affinity.sum(axis=1), 1e-12 * affinity.sum())))
