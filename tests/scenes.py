"""Small scenes with known answers."""

import numpy as np
from scipy import ndimage as ndi


def discs(count=20, radius=8, size=160, seed=0):
    """Return a mask of discs that do not touch."""
    rng, mask = np.random.default_rng(seed), np.zeros((size, size), bool)
    y, x = np.indices(mask.shape)
    centres = []
    for centre in rng.uniform(radius + 2, size - radius - 2, (2000, 2)):
        if len(centres) < count and all(
            np.hypot(*(centre - other)) > 2 * radius + 6 for other in centres
        ):
            centres.append(centre)
            mask |= np.hypot(y - centre[0], x - centre[1]) < radius
    assert len(centres) == count
    return mask


def phases(k, size=160, seed=0):
    """Return classes 1..k in smooth blobs."""
    fields = np.random.default_rng(seed).normal(size=(k, size, size))
    return 1 + ndi.gaussian_filter(fields, (0, 9, 9)).argmax(axis=0)


def noisy(values, noise, seed=1):
    return values + np.random.default_rng(seed).normal(0, noise, np.shape(values))


def three_greys():
    """Return a noisy uint8 image and its classes."""
    truth = phases(3)
    return noisy(50.0 * truth, 7).round().astype(np.uint8), truth


def iou(a, b):
    return (a & b).sum() / (a | b).sum()
