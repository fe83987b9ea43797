"""Matching one image to the fitted ones."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from ...arrays.cells import Cells, cells_of, patches_of, read_cells
from ...arrays.stack import PendingRescaling, Rescaling, Stack
from ...utils.saved import FINITE, POSITIVE, Saved, damaged, read_numbers
from ...utils.types import Array
from .levels import Levels
from .looks import Looks

CROWDED = 0.65  # an image with less ground than this has phases, and no background
_BETTER, _SLIGHT = (
    0.6,
    0.01,
)  # rescaling must nearly halve an image's misfit, and by more than chance
_SAME_GAIN = 1.1  # the noise is measured no better
_MOST_HIDDEN = 2  # objects that need more gain than this might be a control's
_WHITE_BALANCE = 2  # between the gains of glass; a ground of a stronger colour is a stain
_LEAST_CELLS = 8
_CLIPPED = 0.2  # of the cells that stand out; the rest may be their rims


@dataclass(frozen=True)
class Normalization:
    """The scale of one fitted image, the reference, and what all of them look like on it."""

    mode: str  # "background" or "image"
    dtype: str  # of the reference
    is_bright: bool  # whether the background is glass
    levels: Levels  # of the reference
    looks: Looks
    top: Array | None = None  # (channel,): the brightest level that was fitted
    most_boost: Array | None = None  # (channel,): the limit of `boost` in mode "image"

    def attach(self, stack: Stack) -> Stack:
        """Return a stack that reads on the reference's scale, and does nothing else."""
        stack = replace(stack, rescaling=None, preprocess=None, correct=None)
        if stack.is_lazy and stack.mask is None:  # a mask may have to be searched
            decide = partial(self._from_patches, stack.dtype.name)
            return replace(stack, rescaling=PendingRescaling(stack, patches_of(stack), decide))
        return replace(stack, rescaling=self._from_cells(stack.dtype.name, read_cells(stack)))

    def _from_patches(self, dtype: str, patches: Array) -> Rescaling | None:
        return self._from_cells(dtype, cells_of(patches))

    def _from_cells(self, dtype: str, cells: Cells) -> Rescaling | None:
        if len(cells.means) < _LEAST_CELLS:
            return None
        return self._capped(cells, self.match(cells, Levels.of(cells, self.is_bright), dtype))

    def match(self, cells: Cells, levels: Levels, dtype: str) -> Rescaling | None:
        if all(map(np.array_equal, vars(levels).values(), vars(self.levels).values())):
            return None  # it is the reference
        exposure, boost = self._exposure_gain(levels, dtype), self.boost(levels, dtype)
        if self.mode == "background":
            return self._if_better(cells, levels, exposure, boost)
        if self.most_boost is not None:  # what is fainter than all that was fitted may be a control
            excess = np.log(boost / self.most_boost)
            boost = np.where((excess.mean() if self.is_bright else excess) > 0, 1, boost)
        return self._with_gain(levels, exposure * boost)

    def boost(self, levels: Levels, dtype: str) -> Array:
        """Return the gain that matches the contrast, once the exposure has been undone."""
        return _ratio(self.levels.objects, levels.objects * self._exposure_gain(levels, dtype), 1)

    def to_dict(self) -> Saved:
        return {
            "mode": self.mode,
            "dtype": self.dtype,
            "is_bright": self.is_bright,
            "levels": self.levels.to_dict(),
            "looks": self.looks.to_dict(),
            "top": self.top,
            "most_boost": self.most_boost,
        }

    @classmethod
    def from_dict(cls, saved: Saved, channels: int) -> Self:
        if saved["mode"] not in ("background", "image"):
            raise damaged("mode")
        has_limit = saved["most_boost"] is not None
        return cls(
            saved["mode"],
            str(saved["dtype"]),
            bool(saved["is_bright"]),
            Levels.from_dict(saved["levels"], channels),
            Looks.from_dict(saved["looks"], channels),
            read_numbers(saved, "top", channels, **FINITE),
            read_numbers(saved, "most_boost", channels, **POSITIVE) if has_limit else None,
        )

    def _exposure_gain(self, levels: Levels, dtype: str) -> Array:
        """Return the median of the gains that match the ground's level, its noise and the contrast.

        Exposure changes all three, whereas an offset, a noisier camera or a weaker signal changes
        only one.
        """
        ours = self.levels
        unknown = 1 if dtype == self.dtype else _ratio(ours.contrast, levels.contrast, 1)
        noise = _ratio(ours.noise, levels.noise, unknown)
        lit = (np.where(each.ground > each.noise, each.ground, 0) for each in (ours, levels))
        gains = [
            _ratio(next(lit), next(lit), unknown),
            _ratio(ours.contrast, levels.contrast, noise),
        ]
        gain = np.median([noise, *gains], axis=0)
        # Shot noise grows with the root of the exposure, and a camera's offset hides the level's.
        is_coherent = np.abs(np.log(gains[1] / noise**1.5)) < np.abs(np.log(noise)) * 0.75
        gain = np.where(is_coherent & (gains[1] < _MOST_HIDDEN * gain), gains[1], gain)
        # Clipped objects were brighter than they seem, and must not be dimmed out of sight.
        return np.where(levels.clipped > _CLIPPED, np.maximum(gain, gains[1]), gain)

    def _with_gain(self, levels: Levels, gain: Array) -> Rescaling:
        return Rescaling(gain, self.levels.ground - gain * levels.ground)

    def _if_better(
        self, cells: Cells, levels: Levels, gain: Array, boost: Array
    ) -> Rescaling | None:
        """Match the background, unless the image fits as it is: it may simply show none."""
        if (as_stored := self.looks.misfit(cells)) <= _SLIGHT:
            return None
        if self.is_bright and gain.max() > _WHITE_BALANCE * gain.min():
            return None
        ours, choices = self.levels, [self._with_gain(levels, gain)]
        shift = np.abs(levels.ground - ours.ground) / self.looks.step
        # Grey phases that have all moved show automatic contrast, which may leave the noise alone.
        if len(gain) == 1 and shift[0] > 1 and max(ours.share[0], levels.share[0]) < CROWDED:
            choices.append(self._with_gain(levels, gain * boost))
        misfits = [self.looks.misfit(cells.rescaled(choice)) for choice in choices]
        best = choices[int(np.argmin(misfits))]
        # Where one image's ground lies right on the other's objects, they have a phase in common.
        is_beyond = (levels.ground > ours.ground) != self.is_bright
        contrast = np.where(is_beyond, ours.contrast, levels.contrast)
        apart = np.abs(shift - contrast / self.looks.step)
        is_offset = np.abs(np.log(best.gain)) < np.log(_SAME_GAIN)
        shares_a_phase = (shift > 1) & (apart < 1) & is_offset
        is_better = min(misfits) < _BETTER * as_stored - _SLIGHT
        return best if is_better and not shares_a_phase.all() else None

    def _capped(self, cells: Cells, rescaling: Rescaling | None) -> Rescaling | None:
        """Dim a channel whose objects nearly all outshine the fit, or their glow would count.

        Faint objects are not brightened in turn, since a negative control has those too.
        """
        if self.top is None or self.is_bright or self.mode == "image":
            return rescaling
        ground, cells = self.levels.ground, cells.rescaled(rescaling)
        means, deviations = cells.means, cells.deviations
        heights, dimming = means - ground, np.ones_like(ground)
        are_inside = (heights > self.levels.contrast / 2) & (deviations < heights / 4)
        for channel in np.flatnonzero((means > self.top).any(axis=0) & (self.levels.objects > 0)):
            if len(inside := heights[are_inside[:, channel], channel]) >= _LEAST_CELLS:
                dimming[channel] = (self.top - ground)[channel] / np.quantile(inside, 0.1)
        dimming = np.where(dimming > 0, np.minimum(dimming, 1), 1)
        if (dimming == 1).all():
            return rescaling
        gain, offset = rescaling or (1, 0)
        return Rescaling(dimming * gain, dimming * (offset - ground) + ground)


def _ratio(ours: Array, theirs: Array, otherwise: Array | float) -> Array:
    is_known = (ours > 0) & (theirs > 0)
    return np.where(is_known, ours / np.where(is_known, theirs, 1), otherwise)
