"""The Gaussian kernel exp(-|x - y|² / σ²) between points and landmarks.

``sigma`` is one width, or one for each landmark. With local widths σ² is the product of the
landmark's and the point's, and a point borrows that of the landmark that is relatively nearest.
"""

import numpy as np

from ..utils.types import Array

Width = float | Array
_NEIGHBOUR = 7  # Zelnik-Manor and Perona's choice
_ROUNDING = 1e-6  # features have a variance near 1, so a smaller spread is float32's own


def squared_distances(points: Array, landmarks: Array) -> Array:
    """Return the (n, m) squared distances, in float64."""
    centre = landmarks.mean(axis=0, dtype=float)  # centring limits cancellation in the expansion
    a, b = points - centre, landmarks - centre
    distances: Array = a @ (-2 * b.T)
    distances += (a * a).sum(1)[:, None]
    distances += (b * b).sum(1)
    return np.maximum(distances, 0, out=distances)


def gaussian_kernel(points: Array, landmarks: Array, sigma: Width) -> Array:
    """Return the (n, m) kernel."""
    return _exp(_exponents(points, landmarks, sigma))


def landmark_links(points: Array, landmarks: Array, sigma: Width) -> Array:
    """Return the kernel with rows that sum to one, even for points far from every landmark."""
    exponents = _exponents(points, landmarks, sigma)
    links = _exp(exponents - exponents.max(1, keepdims=True))
    links /= links.sum(1, keepdims=True)
    return links


def landmark_spread(landmarks: Array) -> float:
    """Return the root mean squared distance between landmarks: the natural scale for σ.

    The median distance between points is no substitute: it is near zero in a mostly dark image.
    """
    spread = float(np.sqrt(2 * landmarks.var(axis=0, dtype=float).sum()))
    return spread if spread > _ROUNDING else 1.0


def kernel_width(kernel: str, landmarks: Array, sigma: float) -> Width:
    """Return ``sigma``; for the "local" kernel, a width for each landmark with that median.

    Local widths follow the distance to the 7th nearest landmark.
    """
    if kernel != "local":
        return sigma
    nearest = np.sort(squared_distances(landmarks, landmarks))[:, : _NEIGHBOUR + 1]
    reach = np.sqrt(nearest[:, -1]) + 1e-6 * landmark_spread(landmarks)
    return np.asarray(sigma * reach / np.median(reach))


def _exponents(points: Array, landmarks: Array, sigma: Width) -> Array:
    exponents = squared_distances(points, landmarks)
    exponents /= -sigma
    exponents /= sigma[exponents.argmax(1), None] if isinstance(sigma, np.ndarray) else sigma
    return exponents


def _exp(exponents: Array) -> Array:
    # Smaller values, and their products, would be slow subnormal numbers.
    return np.exp(np.maximum(exponents, -150, out=exponents), out=exponents)
