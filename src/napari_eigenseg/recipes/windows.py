"""A few windows of an image, at full resolution or binned, and what they show of its structure."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays.sampling import boxes_around
from ..arrays.stack import Stack
from ..features.atrous import BLUR, atrous_filter
from ..features.image_stats import ImageStats
from ..features.projection import ChannelProjection
from ..features.texture import cell_energies
from ..spectral.embedding import descending_eigh
from ..utils.types import Array

BLOCK = 16  # pixels a side: enough for a mean and an energy, and small beside a cell
LEAST_ENERGY = 1e-3  # of the contrast; it keeps the logarithm of a noise-free area finite
_SIDE, _COUNT = 6 * BLOCK, 32  # together they cover a 512² image


@dataclass(frozen=True)
class Windows:
    """Values are (window, y, x), and NaN where pixels are excluded."""

    grey: ChannelProjection  # the colour in which fine detail is strongest, and mostly dark
    raw: Array  # of that
    smooth: Array  # the same, with less noise
    leading: Array  # the widest colour feature, smoothed likewise
    corners: Array  # (window, 2), along Y and X
    binning: int  # the image's pixels along each side of one of these

    @classmethod
    def of(
        cls, stacks: Sequence[Stack], stats: ImageStats, depth: int = 1, binning: int = 1
    ) -> "Windows | None":
        """Take the brightest of ``depth`` slices. An image too small for any window gives None."""
        side = min(_SIDE, *(size // binning for stack in stacks for size in stack.shape[2:]))
        if (side := side // (2 * BLOCK) * 2 * BLOCK * binning) == 0:
            return None
        projection = replace(stats.projection, components=stats.projection.components[:3])
        parts, corners, count = [], [], -(-_COUNT // binning // len(stacks))
        for number in range(0, len(stacks), -(-len(stacks) // _COUNT)):
            stack, cell = stacks[number], np.array([1, 1, side, side])
            grid = -(-np.array(stack.shape) // cell)
            frame, z, y, x = stats.samples[number].places.T
            cells = np.unique(np.ravel_multi_index((frame, z, y // side, x // side), grid))
            # At random, since every so-manieth cell of a grid can all lie in one column.
            cells = np.random.default_rng(0).permutation(cells)[:count]
            places = np.transpose(np.unravel_index(cells, grid)) * cell + cell // 2
            stack = stats.without_outliers(stack, number)
            if stats.blank and not stats.blank.is_outlier:  # it would pass for the smoothest ground
                stack = stats.blank.exclude_from(stack)
            boxes = boxes_around(stack, places, (min(depth, stack.shape[1]), side, side))
            corners += [box.start[1:] for box in boxes]
            parts.append(np.fmax.reduce(projection.read(stack, boxes), axis=2))
        colour = np.concatenate(parts, axis=1)
        if binning > 1:
            offsets = np.ndindex(binning, binning)
            colour = np.mean([colour[..., y::binning, x::binning] for y, x in offsets], axis=0)
        smooth = blur(colour, 1)
        coarse = smooth[..., ::2, ::2]
        detail = np.nan_to_num((coarse - blur(coarse, 1, 2))[..., ::2, ::2]).reshape(
            len(colour), -1
        )
        direction = descending_eigh(detail.astype(float) @ detail.T)[1][:, 0].astype(np.float32)
        along = direction @ detail
        direction *= -1 if along @ (along * along) > 0 else 1
        grey = replace(projection, components=(direction @ projection.components)[None])
        raw, smooth_grey = (np.tensordot(direction, values, 1) for values in (colour, smooth))
        return cls(grey, raw, smooth_grey, smooth[0], np.array(corners), binning)

    @cached_property
    def energies(self) -> Array:
        """Of fine detail, as (level, direction, window, y, x) for each block."""
        steps, (count, side, _) = np.array([(1, 1), (2, 2), (4, 4)]), self.raw.shape
        # A gap of NaN keeps each window from seeing the next.
        gapped = np.pad(self.raw, [(0, 0), (0, 0), (0, BLOCK)], constant_values=np.nan)
        row = np.ascontiguousarray(gapped.swapaxes(0, 1)).reshape(side, -1)
        energies = cell_energies(row, steps, np.array([BLOCK, BLOCK]))
        return np.moveaxis(energies.reshape(*energies.shape[:3], count, -1)[..., :-1], 3, 2)

    @property
    def roughness(self) -> Array:
        """The logarithm of each block's energy at the two finest levels."""
        return np.asarray(np.log(self.energies[:2].mean(axis=(0, 1)) + LEAST_ENERGY))


def blur(values: Array, *steps: int) -> Array:
    """Blur (..., window, y, x) values within each window."""
    planes = np.ascontiguousarray(values).reshape(-1, *values.shape[-2:])
    return atrous_filter(planes, np.repeat(steps, 2).reshape(-1, 2), BLUR).reshape(values.shape)


def blocks(values: Array, side: int) -> Array:
    """Return (window, y, x) values as (window, row, column, pixel)."""
    count, size = len(values), values.shape[1] // side
    split = values.reshape(count, size, side, size, side).swapaxes(2, 3)
    return split.reshape(count, size, size, -1)
