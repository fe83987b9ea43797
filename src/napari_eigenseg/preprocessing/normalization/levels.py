"""An image's background, the noise on it, and how far the rest stands out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import starmap
from typing import Self

import numpy as np

from ...arrays.cells import Cells
from ...utils.otsu import otsu_split
from ...utils.saved import FINITE, Saved, read_numbers
from ...utils.types import Array

_LEAST_GROUND = 0.05  # of the image; a smaller dark area, such as a pore, is not the background
_TAIL = 0.005  # of the cells, at each end of the range
# In units of the noise. Pure noise has a contrast of 0.3, and 1 cell in 200 has a roughness of 1.5.
_ABOVE_NOISE, _LEAST_CONTRAST, _LEAST_EDGE = 0.5, 2, 1.75
_NAMES = ("ground", "noise", "contrast", "share", "clipped", "low", "high")


@dataclass(frozen=True)
class Levels:
    """Each is a (channel,) array."""

    ground: Array  # the dark level, or the glass
    noise: Array  # on the ground
    contrast: Array  # from the ground to what typically stands out; 0 if nothing does
    share: Array  # of the image that is ground: all, unless there are objects
    clipped: Array  # the share of the rest that has one extreme value, in spite of noise
    low: Array  # the range, without its tails
    high: Array

    @classmethod
    @lru_cache(2)  # a fit asks three times about one image
    def of(cls, cells: Cells, is_bright: bool) -> Self:
        sign = -1 if is_bright else 1
        columns = zip(sign * cells.means.T, cells.deviations.T, strict=True)
        ground, noise, contrast, share, clipped, *ends = np.array([*starmap(_measure, columns)]).T
        return cls(
            sign * ground, noise, contrast, share, clipped, *np.sort(sign * np.array(ends), axis=0)
        )

    @property
    def objects(self) -> Array:
        """The contrast where it is strong and has edges, and else 0."""
        return np.where(self.share < 1, self.contrast, 0)

    def to_dict(self) -> Saved:
        return {name: getattr(self, name) for name in _NAMES}

    @classmethod
    def from_dict(cls, saved: Saved, channels: int) -> Self:
        return cls(*(read_numbers(saved, name, channels, **FINITE) for name in _NAMES))


def has_bright_ground(images: Sequence[Cells], is_rgb: bool) -> bool:
    """Tell glass, from which the specimen takes light, from a dark level that it adds to."""
    return 2 * sum(_is_bright(cells, is_rgb) for cells in images) > len(images)


@lru_cache(2)
def _is_bright(cells: Cells, is_rgb: bool) -> bool:
    shades, roughness = cells.means.mean(axis=1), cells.deviations.mean(axis=1)
    low, middle, high = np.quantile(shades, [_TAIL, 0.5, 1 - _TAIL])
    if is_rgb and (cells.means != cells.means[:, :1]).any():
        return bool(middle > 0.35 * high)  # tissue is seldom darker, and a dark field always
    # A crowded fluorescent field is mostly bright too, but is noisier where it is bright.
    dark, bright = (np.quantile(roughness[side], 0.25) for side in _halves(shades, low, high))
    return bool(middle - low > high - middle and bright <= 1.25 * dark)


def _halves(values: Array, low: float, high: float) -> tuple[Array, Array]:
    return values <= low / 2 + high / 2, values >= low / 2 + high / 2


def _measure(means: Array, deviations: Array) -> tuple[float, ...]:
    """Measure one channel, whose ground is at the low end."""
    order, count = np.argsort(means, kind="stable"), len(means)
    means, deviations = means[order], deviations[order]
    start, stop = 0, int(2 * _LEAST_GROUND * count) + 1
    for _ in range(4):  # climb to the lowest mode
        ground, noise = means[(start + stop - 1) // 2], _median(deviations[start:stop])
        start, stop = (
            means.searchsorted(ground - noise),
            means.searchsorted(ground + noise, "right"),
        )
    # Under the root, a small bright speck cannot outweigh many objects.
    split, _ = otsu_split(np.sqrt(np.maximum(means - ground, 0)))
    contrast, tail = means[(split + count) // 2] - ground, int(_TAIL * count)
    edge = np.partition(deviations, -1 - tail)[-1 - tail]  # uneven light has no edges
    if contrast <= _LEAST_CONTRAST * noise or edge <= _LEAST_EDGE * noise:
        split = count
    contrast = contrast if contrast > _ABOVE_NOISE * noise else 0
    is_clipped = (means[split:] == means[-1]) & (deviations[split:] == 0) & (noise > 0)
    clipped = is_clipped.sum() / max(count - split, 1)
    return ground, noise, contrast, split / count, clipped, means[tail], means[-1 - tail]


def _median(values: Array) -> float:
    return float(np.partition(values, len(values) // 2)[len(values) // 2])
