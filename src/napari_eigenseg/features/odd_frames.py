"""Frames of a time-lapse that were lit unlike the rest, as when a lamp or a shutter fails."""

from collections.abc import Sequence

import numpy as np

from ..arrays.sampling import Sample
from ..arrays.stack import Box, Stack
from ..utils.types import Array
from .intensity_range import has_edges

_FEWEST_FRAMES, _RARE = 5, 0.2  # more odd frames than this share are a part of the experiment
_GRID, _FEWEST_CELLS = 4, 6  # a frame that was seen in fewer places may only seem odd
_SCATTER = 8  # median deviations between frames, which steady fading does not reach
# Of a usual frame's range, for either part and for the dark one. Less leaves the classes alone.
_SHIFT, _LEAST_SHIFT = 0.25, 0.05


def find_odd_frames(sample: Sample, shape: Sequence[int]) -> list[int]:
    """Return the few frames whose level has jumped, even in their dark parts."""
    if shape[0] < _FEWEST_FRAMES:
        return []
    t, _, y, x = sample.places.T
    seen = np.unique((t * _GRID + y * _GRID // shape[2]) * _GRID + x * _GRID // shape[3])
    frames = np.flatnonzero(np.bincount(seen // _GRID**2) >= _FEWEST_CELLS)
    if len(frames) < _FEWEST_FRAMES:
        return []
    shades = sample.values[0].mean(axis=(0, 2), dtype=float)
    levels = np.array([np.quantile(shades[t == frame], [0.1, 0.98]) for frame in frames])
    usual = np.median(levels, axis=0)
    dark, bright = np.abs(levels - usual).T
    is_far = dark > _SCATTER * np.median(dark) + _LEAST_SHIFT * np.ptp(usual)
    is_far &= np.maximum(dark, bright) > _SHIFT * np.ptp(usual)
    odd: list[int] = frames[is_far].tolist()
    # If the other frames are empty, these few are what was filmed.
    is_rare = 0 < len(odd) <= _RARE * len(frames)
    return odd if is_rare and has_edges(sample_without(sample, odd).values) else []


def sample_without(sample: Sample, frames: Sequence[int]) -> Sample:
    return sample.where(~np.isin(sample.places[:, 0], frames)) if frames else sample


def stack_without(stack: Stack, frames: Sequence[int]) -> Stack:
    def is_odd(_: Array, boxes: Sequence[Box]) -> Array:
        return np.isin([box.frame for box in boxes], frames)[:, None, None, None]

    return stack.excluding(is_odd) if frames else stack
