"""Whether an image's detail lies in thin lines, and how wide they are."""

from functools import cached_property

import numpy as np

from ..utils.types import Array
from .windows import Windows, blur

_REACHES = (2, 3, 4, 6, 8)  # to either side of a line, in pixels
_WIDE = 4  # from this reach on, the image is blurred further first
_DARK_SHARE = 0.18  # vessels and membranes give over 0.2, and the patches of an alloy under 0.1
_STRENGTH = 0.36  # vessels and membranes give 0.4 or more, and relief in DIC under 0.3


class Lines:
    def __init__(self, windows: Windows) -> None:
        self._smooth, self._blurred = windows.smooth, blur(windows.smooth, 2)
        self._wide = _line_energies(self._blurred, _WIDE)

    @property
    def reach(self) -> int:
        """The strongest lines' half-width in pixels."""
        return self._strongest[0]

    @property
    def are_wide(self) -> bool:
        """Whether they are near the widest that are sought, and so may be wider still."""
        return self.reach > _WIDE

    def make_the_detail(self) -> bool:
        # Small patches pass for wide lines, but not for thin ones.
        dark, _, total = self._wide
        return dark > _DARK_SHARE * total and self._strongest[1] > _STRENGTH

    @cached_property
    def _strongest(self) -> tuple[int, float]:
        """Their reach, and their share of the contrast at it."""
        found = []
        for reach in _REACHES:
            values = self._smooth if reach < _WIDE else self._blurred
            dark, bright, total = self._wide if reach == _WIDE else _line_energies(values, reach)
            # Bright lines count against, since speckle has as many of those.
            found.append(((dark - bright) / reach**0.5, reach, (2 * dark - bright) / total))
        return max(found)[1:]


def _line_energies(values: Array, reach: int) -> tuple[float, float, float]:
    """Return the mean squared depth of dark lines, of bright ones, and of all steps."""
    size, slant = values.shape[1] - reach, round(reach * 0.7)

    def shifted(y: int, x: int) -> Array:
        return values[:, reach + y : size + y : 3, reach + x : size + x : 3]

    offsets = ((0, reach), (reach, 0), (slant, slant), (slant, -slant))
    sides = np.array([[shifted(s * y, s * x) for y, x in offsets] for s in (1, -1)])
    sides -= shifted(0, 0).copy()
    sides[np.isnan(sides)] = 0

    def energy(depths: Array) -> float:
        """A line is a dip across one direction and not along the other, unlike a spot."""
        return float(np.square(depths[::2] - depths[1::2]).max(axis=0).mean())

    dark, bright = np.maximum(np.minimum(*sides), 0), np.minimum(np.maximum(*sides), 0)
    return energy(dark), energy(bright), float(np.vdot(sides, sides)) / sides.size + 1e-12
