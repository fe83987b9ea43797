"""Choosing landmarks among weighted points."""

import numpy as np

from .compiled import Array
from .kmeans import kmeans


def choose_landmarks(
    points: Array, weights: Array, count: int, sampler: str, rng: np.random.Generator
) -> Array:
    """Return at most ``count`` landmarks, by "kmeans", "kmeans++" or "uniform"."""
    if count >= len(points):
        return points
    if sampler == "uniform":
        chosen: Array = rng.choice(points, count, replace=False, p=weights / weights.sum())
        return chosen
    return kmeans(points, weights, count, rng, iterations=10 if sampler == "kmeans" else 0)
