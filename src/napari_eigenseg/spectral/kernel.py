"""The Gaussian kernel exp(-|x - y|² / σ²) between points and landmarks."""

import numpy as np

from .compiled import Array


def squared_distances(points: Array, landmarks: Array) -> Array:
    """Return the (n, m) squared distances, in float64."""
    centre = landmarks.mean(axis=0, dtype=float)  # centring limits cancellation in the expansion
    a, b = points - centre, landmarks - centre
    distances: Array = np.maximum((a * a).sum(1)[:, None] + (b * b).sum(1) - 2 * a @ b.T, 0)
    return distances


def gaussian_kernel(points: Array, landmarks: Array, sigma: float) -> Array:
    """Return the (n, m) kernel."""
    kernel: Array = np.exp(squared_distances(points, landmarks) / -(sigma**2))
    return kernel


def landmark_links(points: Array, landmarks: Array, sigma: float) -> Array:
    """Return the kernel with rows that sum to one, even for points far from every landmark."""
    distances = squared_distances(points, landmarks)
    links: Array = np.exp((distances.min(1, keepdims=True) - distances) / sigma**2)
    links /= links.sum(1, keepdims=True)
    return links


def landmark_spread(landmarks: Array) -> float:
    """Return the root mean squared distance between landmarks: the natural scale for σ.

    The median distance between points is no substitute: it is near zero in a mostly dark image.
    """
    return float(np.sqrt(2 * landmarks.var(axis=0, dtype=float).sum())) or 1.0
