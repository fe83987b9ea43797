"""Black or white areas that hold no data: frames without a picture, and the padding of a stitch.

Samples and their places are as in `outliers`.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays.sampling import some_pixels
from ..arrays.stack import Stack
from ..utils.types import Array
from .intensity_range import has_edges

_LEAST = 0.005  # of the pixels; less does no harm
_FEWEST_OTHERS = 1024
_NOISY = 0.1  # of the other pixels differ from their neighbours, unless they are a drawing
# The share of the other pixels that lie beside black. A clipped or cut-out ground has more.
_SOME_OUTLINE, _MOST_OUTLINE = 0.001, 0.04
_THIN, _INNER = 0.15, 0.3  # a rim's share of the pixels, and how far from the middle it starts


@dataclass(frozen=True)
class Blank:
    colour: Array  # (channel,)
    is_outlier: bool  # only whole frames or a thin rim. Users see a wider area as a class.
    has_area: bool  # within the frames that were exposed

    def is_clear(self, drawn: Array) -> Array:
        """Tell which pixels of a sample neither have this colour nor lie near it."""
        return np.asarray(~(drawn == self.colour).all(axis=-1).any(axis=(0, 1)))

    def exclude_from(self, stack: Stack) -> Stack:
        colour = self.colour[:, None, None, None, None]
        return stack.excluding(lambda values, _: (values == colour).all(axis=0))


def find_white(drawn: Array, places: Array, planes: Array) -> Blank | None:
    """Find only what is an outlier: a wider area is more often glass, or saturated objects."""
    if (drawn[0, 0] == drawn[0, 0].max(axis=0)).all(axis=1).mean() < _LEAST:
        return None
    white = find_black(-drawn, places, planes)
    return replace(white, colour=-white.colour) if white and white.is_outlier else None


def find_black(drawn: Array, places: Array, planes: Array) -> Blank | None:
    """``planes`` has the same number for the pixels of one slice."""
    colour = drawn[0, 0].min(axis=0)
    if (is_black := (drawn[0, 0] == colour).all(axis=1)).mean() < _LEAST:
        return None
    rest = some_pixels(drawn, ~is_black)
    if rest.shape[2] < _FEWEST_OTHERS or (rest[0, 0] != rest[0, 1]).any(axis=1).mean() < _NOISY:
        return None
    planes = np.unique(planes, return_inverse=True)[1]
    is_exposed = (np.bincount(planes, ~is_black) > 0)[planes]
    is_beside, share = (rest[0] == colour).all(axis=-1).any(axis=0), is_black[is_exposed].mean()
    if is_beside.mean() > _MOST_OUTLINE or share > 0.5:
        return None
    # A specimen fades into a ground that is clipped, whereas padding cuts through anything.
    shades = rest[0, 0].mean(axis=1)
    if is_beside.mean() > _SOME_OUTLINE and np.median(shades[is_beside]) < np.quantile(shades, 0.1):
        return None
    is_inner = is_exposed & (np.abs(places[1:] - 0.5).max(axis=0) < _INNER)
    is_outlier = share < _THIN and (is_black & is_inner).sum() <= _LEAST * is_inner.sum()
    blank = Blank(colour, bool(is_outlier), bool(share > _LEAST))
    is_clear = blank.is_clear(drawn)
    # With nothing else in an image, or no edge, the black is part of what it shows.
    is_whole = np.bincount(places[0].astype(int), is_clear).all()
    return blank if is_whole and has_edges(some_pixels(drawn, is_clear)) else None
