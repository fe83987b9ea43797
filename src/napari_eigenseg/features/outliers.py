"""Values beyond a scene's range that must not take its classes: dirt, saturation and lettering.

Samples are (lag, cross, pixel, channel), as in `intensity_range`. Their places are (3, pixel): the
number of the image, then Y and X as shares of its size.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage as ndi

from ..arrays.sampling import some_pixels
from ..arrays.stack import MANY_CHANNELS, Stack
from ..utils.types import Array
from .intensity_range import cross_medians, has_edges

_RARE = 0.15  # of the pixels, or of the cells with edges; anything more common is the scene
_GAP = 0.1  # of the scene's range; one value this far beyond it is no part of its noise
_FAR = 8  # times the range; no camera clips a real class so far beyond the rest
_MARGIN = 0.2  # of each side, within which scale bars and labels lie
_OUTSHINES = 3  # times the scene's range; a dimmer speck leaves the classes alone anyway
_CLEAR = 16  # median half-steps, or about 4 σ: noise does not reach this
_SPECK_AREA = 0.03  # of the image, at most
_GRID, _MOST_SPECKS = 16, 3  # more separate spots than this in an image are a population


@dataclass(frozen=True)
class Outliers:
    low: Array  # (channel,): values from here down are outliers; infinite if there are none
    high: Array
    have_area: bool  # they are no lone pixels, so they can take a class that is to spare
    are_class: bool  # they may be a real phase, so they count when the classes are counted

    def exclude_from(self, stack: Stack) -> Stack:
        low, high = (limit[:, None, None, None, None] for limit in (self.low, self.high))
        return stack.excluding(lambda values, _: ((values <= low) | (values >= high)).any(axis=0))


def find_outliers(drawn: Array, places: Array) -> tuple[Outliers, Array] | None:
    """Return any outliers, and which pixels of the sample are clear of them."""
    image, row, column = (places * [[1], [_GRID], [_GRID]]).astype(int)
    grid, cell = (image.max() + 1, _GRID, _GRID), (image * _GRID + row) * _GRID + column
    is_inner: Array = np.abs(places[1:] - 0.5).max(axis=0) < 0.5 - _MARGIN
    inner = np.flatnonzero(is_inner)
    fences, is_far = np.full((2, drawn.shape[-1]), np.inf), False
    for channel, values in enumerate(np.moveaxis(drawn, -1, 0)):
        ends = [_clipped(sign * values[:, 0]) for sign in (-1, 1)]
        fences[:, channel] = [fence for fence, _ in ends]
        is_far = is_far or any(far for _, far in ends)
        if drawn.shape[-1] <= MANY_CHANNELS:  # among many, chance would fake specks
            medians = cross_medians(values[0])
            steps = np.abs(medians / 2 - cross_medians(values[1]) / 2)
            noise = _noise(values[0, :, ::16], steps[::16])
            lettering = [_lettering(signed, signed[inner]) for signed in (-medians, medians)]
            # A few dark spots are far more often nuclei than dirt.
            specks = [np.inf, _specks(medians, steps, noise, cell, grid)]
            fences[:, channel] = np.minimum(fences[:, channel], np.minimum(lettering, specks))
    if np.isinf(fences).all():
        return None
    is_beyond = ((drawn <= -fences[0]) | (drawn >= fences[1])).any(axis=-1)
    is_solid = is_beyond[0].all(axis=0)
    spots = np.bincount(cell[is_solid], minlength=np.prod(grid)).reshape(grid) > 0
    # Their blurred rims are left out with them, or those would pass for the scene's edges.
    is_clear = (
        ~is_beyond.any(axis=(0, 1)) & ~ndi.binary_dilation(spots, np.ones((1, 3, 3))).ravel()[cell]
    )
    # With nothing else in the image, they are its objects.
    # Each is asked alone, since a pool's range is wider than the edges of any.
    scenes = (is_clear & (image == number) for number in np.unique(image[is_clear]))
    if is_clear.mean() < 0.25 or not any(has_edges(some_pixels(drawn, s)) for s in scenes):
        return None
    are_class = not is_far and most_spots(spots) > 1 and is_inner[is_solid].any()
    return Outliers(-fences[0], fences[1], bool(is_solid.any()), bool(are_class)), is_clear


def _clipped(values: Array) -> tuple[float, bool]:
    """Return a rare top value with a gap under it, and whether it is `_FAR`.

    The dtype is no guide, since a 12-bit camera saturates at 4095.
    """
    top = values.max()
    below = values < top
    if np.count_nonzero(below[0]) < max((1 - _RARE) * values.shape[1], 256):
        return np.inf, False
    highest = float(values.max(where=below, initial=-np.inf))
    gap, span = float(top) - highest, highest - float(values.min())
    return (float(top), gap > _FAR * span) if gap > _GAP * span > 0 else (np.inf, False)


def _lettering(values: Array, inner: Array) -> float:
    """Return a fence under one flat value that only the margins have, beyond the middle's range."""
    if len(inner) < 256:
        return np.inf
    highest, top = float(inner.max()), float(values.max())
    fence = highest + _GAP * (highest - float(inner.min()))
    if top <= fence or fence == highest:
        return np.inf
    beyond = values[values > fence]
    # Lettering is flat up to its smoothed outline, whereas a specimen has its noise.
    is_flat = (beyond > top - 0.1 * (fence - highest)).mean() > 0.25
    return fence if is_flat and 8 < len(beyond) < _RARE * len(values) else np.inf


def _noise(cross: Array, steps: Array) -> float:
    """Return the median half-step that noise alone would make."""
    # In a scene that is busy all over, the steps are the scene's own.
    juts = np.abs(cross[0] - (cross[1:] / 4).sum(axis=0)) / 3
    least = steps.min(where=steps > 0, initial=np.inf)  # whole numbers round faint noise away
    return float(max(min(np.median(steps), np.median(juts)), least))


def _specks(values: Array, steps: Array, noise: float, cell: Array, grid: tuple[int, ...]) -> float:
    """Return a fence under a few spots that far outshine most things with edges."""
    under, ground = np.quantile(values[::16], [0.01, 0.5]).tolist()
    top = float(values.max())
    if top - under <= _OUTSHINES * max(_CLEAR * noise, ground - under):
        return np.inf
    peaks, edges = np.full((2, np.prod(grid)), -np.inf, values.dtype)
    np.maximum.at(peaks, cell, values)
    np.maximum.at(edges, cell, steps)
    if (has_edge := edges > _CLEAR / 2 * noise).sum() < 2 / _RARE:
        return np.inf
    usual, bottom = float(np.quantile(peaks[has_edge], 1 - _RARE)), float(values.min())
    fence = bottom + _OUTSHINES * (usual - bottom)
    if (
        max(usual - ground, ground - under) < _CLEAR * noise
        or (values > fence).mean() > _SPECK_AREA
    ):
        return np.inf
    return fence if 0 < most_spots((peaks > fence).reshape(grid)) <= _MOST_SPECKS else np.inf


def most_spots(cells: Array) -> int:
    """Count the groups of touching cells in the (image, y, x) grid that has most."""
    return max((ndi.label(image, np.ones((3, 3)))[1] for image in cells if image.any()), default=0)
