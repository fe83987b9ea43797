"""A first look at an image: its range, its saturated patches, its colours and its noise."""

from dataclasses import dataclass

import numpy as np

from ..spectral.compiled import Array
from .colour import Colour, fit_colour
from .sampling import sample_pixels
from .stack import Stack
from .stages import Report

_CROSS = ((0, 0, 0), (0, 0, -1), (0, 0, 1), (0, -1, 0), (0, 1, 0))
_NOISE_PER_PEAK = 1.9  # Gaussian noise, over the amount by which it juts out from four neighbours


@dataclass(frozen=True)
class Survey:
    colour: Colour
    saturation: Array | None  # (channel,): the value of any saturated patch, else infinity
    noise: float  # in units of the colour features
    contrast: float  # likewise: the span of the features
    n_colours: int  # distinct ones in the sample


def survey(stack: Stack, rng: np.random.Generator, report: Report) -> Survey:
    """Look at a sample of pixels, each with its four neighbours."""
    drawn = sample_pixels(stack, stack.read, (0, 0, 0), (0, 3), rng, report, _CROSS)
    medians = _median_of_five(drawn[0])
    saturation = _saturation(drawn, medians)
    if saturation is not None:
        clear = (drawn < saturation).all(axis=(0, 1, 3))
        drawn, medians = drawn[:, :, clear], medians[clear]
    low, high = _range(drawn[0, 0], medians)
    here, nearby = np.clip(drawn, low, high).mean(axis=1, dtype=float)
    colour = fit_colour(here, nearby, low, high, stack.is_rgb)

    cross = colour(np.moveaxis(drawn[0], -1, 0))
    centres, neighbours = cross[:, 0], cross[:, 1:]
    # Edges and ramps lie within their neighbours' range, so only noise is measured.
    peaks = centres - np.clip(centres, neighbours.min(axis=1), neighbours.max(axis=1))
    energy = (peaks**2).sum(axis=0)
    is_noisy = (energy > 0).mean() > 0.005  # a few hot pixels are not noise
    return Survey(
        colour=colour,
        saturation=saturation,
        noise=_NOISE_PER_PEAK * float(np.sqrt(energy.mean())) if is_noisy else 0.0,
        contrast=float(np.linalg.norm(np.ptp(cross.mean(axis=1), axis=1))),
        n_colours=len(
            np.unique(sum(np.pi**i * row.astype(float) for i, row in enumerate(centres)))
        ),
    )


def _median_of_five(cross: Array) -> Array:
    centre, a, b, c, d = cross
    one = np.maximum(np.minimum(a, b), np.minimum(c, d))
    other = np.minimum(np.maximum(a, b), np.maximum(c, d))
    return np.asarray(np.clip(centre, np.minimum(one, other), np.maximum(one, other)))


def _range(values: Array, medians: Array) -> tuple[Array, Array]:
    """Return each channel's range, without lone pixels unless those are common or all there is."""
    lone = min(max(2, len(values) // 1000), (len(values) - 1) // 2)
    ordered = np.sort(np.ascontiguousarray(values.T)).T
    low = np.minimum(medians.min(axis=0), ordered[lone])
    high = np.maximum(medians.max(axis=0), ordered[-1 - lone])
    if (low == high).all():
        low, high = ordered[0], ordered[-1]
    return low.astype(float), high.astype(float)


def _saturation(drawn: Array, medians: Array) -> Array | None:
    """Find small flat patches at a channel's top, well above a scene that has its own contrast.

    The dtype is no guide: a 12-bit camera saturates at 4095 in any container.
    """
    saturation = np.full(medians.shape[1], np.inf)
    top = medians.max(axis=0)
    for channel in np.flatnonzero((drawn[0] == top).all(axis=0).any(axis=0)):
        values = drawn[..., channel]
        clear = (values < top[channel]).all(axis=(0, 1))
        if clear.mean() < 0.85:
            continue
        rest = medians[medians[:, channel] < top[channel], channel]
        here, nearby = values[:, :, clear].mean(axis=1, dtype=float)
        has_contrast = (here - nearby).var() < 1.5 * here.var()
        # Among flat phases a flat patch is one more, unless it is far off their scale.
        gap = 0.1 if len(np.unique(rest)) > 8 else 20
        if has_contrast and top[channel] - rest.max() > gap * np.ptp(rest):
            saturation[channel] = top[channel]
    return saturation if np.isfinite(saturation).any() else None
