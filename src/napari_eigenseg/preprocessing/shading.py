"""Evening out the light: a smooth background, and a signal that fades with time or depth.

Both differ from image to image, so they are estimated anew for each. The mean background is kept.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial import polynomial

from ..arrays.sampling import CROSS, Sample, draw_sample
from ..arrays.stack import MANY_CHANNELS, Box, Stack, corners_of
from ..spectral.embedding import descending_eigh
from ..utils.progress import ignore
from ..utils.types import Array

_DEGREE = 4  # follows a lens's vignetting, and is too stiff to follow objects
_SURFACE_POWERS = np.array([(n - x, x) for n in range(_DEGREE + 1) for x in range(n + 1)])
_PIXELS = 3000  # for the background; plenty for its 15 to 23 terms
_GROUND = 0.3  # of the pixels, at least, must be background
_NOISE_PER_QUANTILE = 2.6  # Gaussian σ, over the `_GROUND` quantile of its absolute values
_STANDS_OUT = 4  # σ of the background
_HARMFUL = 0.4  # of the objects' contrast; a trend of half of it puts background among them
_EVIDENT = 1 / 3  # of the scatter about one level; a surface that follows objects leaves more
_BINS = 6  # along T or Z; so few that most hold whole objects, and not just their tips
_FADED = 0.6  # of the strongest signal; at half of it, objects drop under the threshold


@dataclass(frozen=True)
class Shading:
    """Coordinates run from -1 to 1 along each axis."""

    shape: tuple[int, ...]  # the image's, along T, Z, Y and X
    surface: Array  # (channel, power of y, power of x)
    drift: Array  # (T or Z, power, channel): added to the surface
    fading: Array  # (T or Z, power, channel): the logarithm of the signal's strength
    level: Array  # (channel,): the mean background
    swing: float  # of the background, relative to its largest value
    is_evident: bool  # the surface fits far better than one level, as it cannot by chance
    is_harmful: bool  # left alone, it would change the labels

    def __call__(self, values: Array, boxes: Sequence[Box]) -> None:
        """Correct (channel, box, z, y, x) values in place."""
        corners = corners_of(boxes)
        t, z, y, x = (
            _powers(_scaled(corners[:, axis, None] + np.arange(length), self.shape[axis]))
            for axis, length in enumerate((1, *boxes[0].shape))
        )
        rows, columns = (y @ self.surface[:, None]).astype(values.dtype), x.astype(values.dtype)
        surface = np.zeros_like(values[:, :, :1])
        for power in range(_DEGREE + 1):  # a matrix product would round by the tile's shape
            surface += rows[:, :, None, :, None, power] * columns[:, None, None, :, power]
        drift, fading = (
            np.moveaxis(t @ terms[0] + z @ terms[1], -1, 0)[..., None, None]
            for terms in (self.drift, self.fading)
        )
        values -= surface
        values -= drift.astype(values.dtype)
        values *= np.exp(-fading).astype(values.dtype)
        values += self.level.astype(values.dtype)[:, None, None, None, None]


def estimate_shading(stack: Stack) -> Shading | None:
    """Return an image's shading, the same whether it is lazy or not and whatever the seed."""
    lazy, rng = replace(stack, is_lazy=True), np.random.default_rng(0)
    sample = draw_sample(lazy, stack.read, (0, 0, 0), (0, 3), None, rng, ignore, CROSS)
    return fit_shading(sample, stack.shape)


def fit_shading(sample: Sample, shape: tuple[int, ...]) -> Shading | None:
    """Fit to pixels and partners with their neighbours; None if the light is even or unknown."""
    if sample.values.shape[-1] > MANY_CHANNELS or min(shape[2:]) < 32 or len(sample.places) < 1024:
        return None
    some = slice(None, None, max(len(sample.places) // _PIXELS, 1))
    places = _scaled(sample.places[some], np.array(shape))
    values = (sample.values[0, :, some] / 5).sum(axis=0, dtype=float)
    units = np.abs(values).max(axis=0) + 1e-300
    centred = values / units - np.median(values / units, axis=0)
    grey = centred @ descending_eigh(centred.T @ centred)[1][:, 0]
    terms = _terms(places, shape)
    residuals, noise = _fit_background(terms, grey)
    is_ground = np.abs(residuals) <= 2 * noise
    even_level, even_noise = _densest_level(grey)
    # A surface that is no tighter than one level, or that holds only in places, is not the light.
    is_uneven = noise < 0.6 * even_noise and _covers_the_field(places, is_ground)
    if not is_uneven:
        if max(shape[:2]) < 4:
            return None
        is_ground = np.abs(grey - even_level) <= 2 * even_noise
    used = terms if is_uneven else terms[:, :1]
    weights = np.zeros((terms.shape[1], values.shape[1]))
    weights[: used.shape[1]] = _least_squares(used, values / units, is_ground * 1.0) * units
    background = terms @ weights

    fading = _fadings(sample, shape, weights, units)
    if not (is_uneven or fading.any()):
        return None
    objects = np.abs(residuals)[np.abs(residuals) > _STANDS_OUT * noise]
    contrast = np.median(objects) if len(objects) > 8 else 2 * _STANDS_OUT * noise
    trend = np.ptp(np.quantile(grey - residuals, [0.01, 0.99])) if is_uneven else 0
    surface = np.zeros((_DEGREE + 1, _DEGREE + 1, values.shape[1]))
    surface[*_SURFACE_POWERS.T] = weights[: len(_SURFACE_POWERS)]
    drift = np.insert(weights[len(_SURFACE_POWERS) :].reshape(2, _DEGREE, -1), 0, 0, axis=1)
    return Shading(
        shape,
        np.moveaxis(surface, -1, 0),
        drift,
        fading,
        level=background.mean(axis=0),
        swing=float(np.ptp(background, axis=0).max() / (np.abs(background).max() + 1e-300)),
        is_evident=bool(noise < _EVIDENT * even_noise),
        is_harmful=bool(fading.any() or trend > _HARMFUL * contrast),
    )


def _scaled(indices: Array, size: int | Array) -> Array:
    return np.asarray((2 * indices + 1) / size - 1)


def _powers(coordinates: Array) -> Array:
    return np.asarray(polynomial.polyvander(coordinates, _DEGREE))


def _terms(places: Array, shape: tuple[int, ...]) -> Array:
    """Return the surface's terms, then those of T and Z. One of a few slices may be an object."""
    t, z, y, x = map(_powers, places.T)
    along = [powers[:, 1:] * (size >= 4) for powers, size in zip((t, z), shape, strict=False)]
    return np.hstack([y[:, _SURFACE_POWERS[:, 0]] * x[:, _SURFACE_POWERS[:, 1]], *along])


def _least_squares(terms: Array, values: Array, weights: Array) -> Array:
    weighted = terms.T * weights
    # The ridge keeps the surface from swinging where no background was seen.
    ridge = 1e-6 * weights.sum() * np.diag(np.arange(terms.shape[1]) > 0) + 1e-12
    return np.linalg.solve(weighted @ terms + ridge, weighted @ values)


def _fit_background(terms: Array, grey: Array) -> tuple[Array, float]:
    """Return the residuals from the surface that most pixels lie on, and their noise."""
    weights, rank = np.ones(len(grey)), int(_GROUND * len(grey))
    is_used = (np.arange(terms.shape[1]) < len(_SURFACE_POWERS)) | terms.any(axis=0)
    terms = terms[:, is_used]  # a flat image has none for T and Z
    # Stiff at first, so that the surface settles on one level and does not weave between two.
    stiff = np.delete(terms, np.s_[6 : len(_SURFACE_POWERS)], axis=1)
    for used in [stiff] * 7 + [terms] * 4:
        residuals = grey - used @ _least_squares(used, grey, weights)
        noise = _NOISE_PER_QUANTILE * float(np.partition(np.abs(residuals), rank)[rank]) + 1e-9
        weights = 1 / (1 + (residuals / (1.5 * noise)) ** 2) ** 2
    return residuals, noise


def _densest_level(grey: Array) -> tuple[float, float]:
    """Return the level and the noise of the background, supposing that it is even."""
    ordered, count = np.sort(grey), int(_GROUND * len(grey))
    widths = ordered[count:] - ordered[:-count]
    return ordered[widths.argmin() + count // 2], _NOISE_PER_QUANTILE * widths.min() / 2


def _covers_the_field(places: Array, is_ground: Array) -> bool:
    cells = (((places[:, 2:] + 1) * 2.5).astype(int)) @ (5, 1)
    counts = np.bincount(cells)
    return bool((np.bincount(cells, is_ground) > 0.1 * counts)[counts > 0].mean() > 0.85)


def _fadings(sample: Sample, shape: tuple[int, ...], weights: Array, units: Array) -> Array:
    """Return `Shading.fading`, from the heights over the background that ``weights`` describe."""
    fading = np.zeros((2, _DEGREE + 1, len(units)))
    if max(shape[:2]) < 4:
        return fading
    places = _scaled(sample.places, np.array(shape))
    heights = (sample.values / 5).sum(axis=1, dtype=float) - _terms(places, shape) @ weights
    for axis in np.flatnonzero(np.array(shape[:2]) >= 4):
        for channel, signal in enumerate(np.moveaxis(heights / units, -1, 0)):
            fading[axis, :3, channel] = _fit_fading(places[:, axis], signal, shape[axis])
    return fading


def _fit_fading(along: Array, signal: Array, length: int) -> Array:
    """Return a quadratic for the log of the (2, n) signal's strength, if it fades steadily."""
    bins, count = ((along + 1) / 2 * min(length, _BINS)).astype(int), min(length, _BINS)
    size, steps = np.abs(signal[0]), np.abs(signal[0] - signal[1])
    noise = _NOISE_PER_QUANTILE * np.quantile(size, _GROUND)
    is_object = size > _STANDS_OUT * noise + 0.02 * np.quantile(size, 0.999)
    members = [is_object & (bins == number) for number in range(count)]
    members = [inside for inside in members if inside.sum() >= 16]
    if len(members) < max(0.75 * count, 4):
        return np.zeros(3)
    places = np.array([along[inside].mean() for inside in members])
    heights, edges = (
        np.log([np.quantile(values[inside], 0.9) + 1e-12 for inside in members])
        for values in (size, steps)
    )
    line = polynomial.polyfit(places, heights, 1)
    is_steady = (heights - polynomial.polyval(places, line)).var() < 0.25 * heights.var()
    # Out of focus, edges weaken much sooner than heights do; that is the objects' true end.
    stays_sharp = polynomial.polyfit(places, edges, 1)[1] / (line[1] or 1) < 1.3
    if not (is_steady and stays_sharp and np.exp(-2 * abs(line[1])) < _FADED):
        return np.zeros(3)
    curve = polynomial.polyfit(places, heights, 2)
    curve[0] -= polynomial.polyval(np.array([-1, 1]), curve).max()
    return np.asarray(curve)
