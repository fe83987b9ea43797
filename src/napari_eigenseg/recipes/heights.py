"""How far objects rise over the ground, and whether one threshold suits them all."""

from functools import cached_property

import numpy as np
from scipy import ndimage as ndi

from ..utils.otsu import otsu
from .ground import Ground
from .windows import Windows

_WITHIN_WINDOW = np.pad(ndi.generate_binary_structure(2, 1)[None], [(1, 1), (0, 0), (0, 0)])
_UNEQUAL = 0.25  # of the mean; blur alone spreads the heights of equal objects by up to a fifth
_KEPT_APART = 0.6  # of the objects, at half the threshold; crowded ones run together there
_LOWER_BY = np.array([2.5, 4, 7, 12, 20, 35, 60, 100])  # each step is under a factor of two
_CLEAR = 4  # σ of the ground, which noise does not reach
_ROUNDING = 0.3  # of one step between stored values: the σ of the error
_LEAST_GAIN = 0.04  # of the bright objects' area; less may be debris
_LEAST_OBJECT = 8  # in every second row and column; likewise
_GLOW_COST = 0.2  # for a pixel of glow around a bright object; compression takes most of it back


class Heights:
    """Every second row and column of the windows, over the ground."""

    def __init__(self, windows: Windows, ground: Ground) -> None:
        self._values = np.nan_to_num(ground.level - windows.smooth[:, ::2, ::2])
        self._usual = max(otsu(self._values[:, ::2, ::2])[0], 1e-6)  # the threshold of colour
        # Rounding or JPEG can make the ground quite flat, but not its surroundings.
        steps = np.abs(np.diff(windows.raw[:, ::8]))
        self._noise = max(ground.noise, _ROUNDING * float(steps.min(where=steps > 1e-5, initial=1)))

    def have_dim_objects(self) -> bool:
        """Whether the usual threshold would miss some objects altogether."""
        return self.threshold < self._usual / 2

    def are_unequal(self) -> bool:
        """Whether it would cut into the dimmer ones, and half of it would not join them."""
        heights, usual = self._values, self._usual
        found = heights[heights > usual]
        is_noisy = usual / 2 < _CLEAR * self._noise
        if is_noisy or not len(found) or found.std() < _UNEQUAL * found.mean():
            return False
        high, low = (ndi.label(heights > level, _WITHIN_WINDOW)[1] for level in (usual, usual / 2))
        is_hazy = (heights > usual / 2).sum() >= 2 * len(found)
        return bool(low > _KEPT_APART * high and not is_hazy)

    @cached_property
    def threshold(self) -> float:
        """The height at which to cut, so that the dimmest objects are found."""
        best, most = self._usual / 2, _LEAST_GAIN * (self._values > self._usual).sum()
        for level in self._usual / _LOWER_BY:
            if level > (_CLEAR + 0.5) * self._noise and (gain := self._gain(level)) > most:
                best, most = float(level), gain
        return best

    def _gain(self, level: float) -> float:
        """Return the area of the dim objects that a level finds, less the glow that it adds."""
        if not (inside := self._values > level).any():
            return 0.0
        labels, heights = ndi.label(inside, _WITHIN_WINDOW)[0][inside], self._values[inside]
        peaks = np.zeros(len(areas := np.bincount(labels)), np.float32)
        np.maximum.at(peaks, labels, heights)
        bodies = np.bincount(labels, heights > peaks[labels] / 2, len(peaks))
        # Haze has no edge: it barely passes the level, or fades out over a wide rim.
        is_object = (peaks > 1.7 * level) & (bodies > 0.6 * areas) & (areas >= _LEAST_OBJECT)
        is_dim = peaks < 1.2 * self._usual
        if (is_object & is_dim).sum() < 2:
            return 0.0
        return float(areas[is_object & is_dim].sum() - _GLOW_COST * (areas - bodies)[~is_dim].sum())
