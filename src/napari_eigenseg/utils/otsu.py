"""Otsu's threshold, found exactly and not on a histogram."""

import numpy as np

from .types import Array


def otsu(values: Array) -> tuple[float, float]:
    """Return the threshold that explains most variance, and the share that it explains."""
    ordered = np.sort(values[np.isfinite(values)]).astype(float)
    if len(ordered) < 2 or ordered[0] == ordered[-1]:
        return 0.0, 1.0
    under, explained = otsu_split(ordered)
    return float(ordered[under - 1 : under + 1].mean()), float(explained / ordered.var())


def otsu_split(ascending: Array) -> tuple[int, float]:
    """Return how many of the values lie under the threshold, and the variance that it explains."""
    if len(ascending) < 2:
        return 0, 0.0
    sums, counts = np.cumsum(ascending - ascending.mean())[:-1], np.arange(1, len(ascending))
    explained = sums**2 / (counts * counts[::-1])
    return 1 + int(explained.argmax()), float(explained.max())
