"""Superpixels as a graph: what each looks like, and which touch."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage as ndi

from ..spectral.compiled import Array, compiled
from .superpixels import lengths

_COLOUR_BINS, _COLOUR_SPAN = 32, 6  # in standard deviations
_TEXTURE_BINS = 8


@dataclass(frozen=True)
class RegionGraph:
    sizes: Array  # (m,), shares of the image
    centres: Array  # (m, 3), in physical units
    histograms: Array  # (m, bins), of each colour feature and of the slope along each axis
    pairs: Array  # (borders, 2)
    areas: Array  # (borders,)
    contrasts: Array  # (borders,), the mean step across each, relative to the average one
    differences: Array  # (borders,), between the two histograms, relative likewise


def describe_superpixels(image: Array, superpixels: Array, spacing: Array) -> RegionGraph:
    """Describe the superpixels of a (feature, z, y, x) image of mean 0 and total variance 1."""
    valid = superpixels >= 0
    owners = superpixels[valid]
    counts = np.bincount(owners)
    sums = np.column_stack([np.bincount(owners, places) for places in np.nonzero(valid)])
    histograms = (_histograms(image, valid, owners) / counts[:, None]).astype(np.float32)
    pairs, areas, contrasts = _borders(image, superpixels, spacing)
    differences = np.array([chi_squared(histograms[a], histograms[b]) for a, b in pairs.tolist()])
    return RegionGraph(
        sizes=counts / len(owners),
        centres=sums * spacing / counts[:, None],
        histograms=histograms,
        pairs=pairs,
        areas=areas,
        contrasts=_relative(contrasts),
        differences=_relative(differences),
    )


@compiled
def chi_squared(p: Array, q: Array) -> float:
    """Return the χ² distance between two histograms."""
    total = 0.0
    for i in range(len(p)):
        total += (p[i] - q[i]) ** 2 / (p[i] + q[i] + np.float32(1e-12))
    return total / 2


def _relative(values: Array) -> Array:
    return values / (values.mean() + 1e-12) if values.size else values


def _histograms(image: Array, valid: Array, owners: Array) -> Array:
    def histogram(values: Array, bins: int) -> Array:
        """Count values of 0..1, each shared between its two nearest bins."""
        place = np.clip(values, 0, 1 - 1e-6) * (bins - 1)
        lower, size = place.astype(int), (owners.max() + 1) * bins
        index, share = owners * bins + lower, place - lower
        counts = np.bincount(index, 1 - share, size) + np.bincount(index + 1, share, size)
        return counts.reshape(-1, bins)

    axes = [axis for axis in (1, 2, 3) if image.shape[axis] > 1] or [3]
    slopes = _relative(
        np.array([lengths(ndi.correlate1d(image, [-1, 0, 1], a))[valid] for a in axes])
    )
    colour = [histogram(c[valid] / _COLOUR_SPAN + 0.5, _COLOUR_BINS) / len(image) for c in image]
    texture = [histogram(slope / (1 + slope), _TEXTURE_BINS) / len(slopes) for slope in slopes]
    return np.hstack(colour + texture)


def _borders(image: Array, superpixels: Array, spacing: Array) -> tuple[Array, Array, Array]:
    count, codes, faces, steps = superpixels.max() + 1, [], [], []
    for axis in range(3):
        labels = np.moveaxis(superpixels, axis, 0)
        low, high = np.minimum(labels[1:], labels[:-1]), np.maximum(labels[1:], labels[:-1])
        touching = (low != high) & (low >= 0)
        codes.append(low[touching] * count + high[touching])
        faces.append(np.full(touching.sum(), spacing.min() / spacing[axis]))
        steps.append(np.moveaxis(lengths(np.diff(image, axis=axis + 1)), axis, 0)[touching])
    code, border = np.unique(np.concatenate(codes), return_inverse=True)
    face = np.concatenate(faces)
    areas = np.bincount(border, face).astype(float)
    contrasts = np.bincount(border, face * np.concatenate(steps)) / areas
    return np.column_stack(np.divmod(code, count)), areas, contrasts
