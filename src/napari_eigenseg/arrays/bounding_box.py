"""Working on many close boxes as on one."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..utils.types import Array
from .stack import Box, Zyx, corners_of

_OVERHEAD = 1000  # pixels, which take as long as the Python calls for one box


def bounding_box(frame: int, starts: Array, shape: Zyx = (1, 1, 1)) -> Box:
    """Return the smallest box around boxes of one shape, given their (n, 3) starts."""
    low, high = starts.min(axis=0), starts.max(axis=0) + shape
    return Box(frame, tuple(low.tolist()), tuple((high - low).tolist()))


def cost(box: Box, halo: Zyx) -> int:
    """Return the work of describing a box, in pixels."""
    return math.prod(box.grown(halo).shape) + _OVERHEAD


def through_bounding_box(
    transform: Callable[[Sequence[Box]], Array], halo: Zyx, boxes: Sequence[Box]
) -> Array:
    """Return ``transform(boxes)``, cut out of the box around them all if that is less work."""
    first, corners = boxes[0], corners_of(boxes)
    whole = bounding_box(first.frame, starts := corners[:, 1:], first.shape)
    in_one_frame = (corners[:, 0] == first.frame).all()
    if not in_one_frame or cost(whole, halo) >= len(boxes) * cost(first, halo):
        return transform(boxes)
    windows = sliding_window_view(transform([whole])[:, 0], first.shape, axis=(1, 2, 3))
    # Indexing the features too makes the result contiguous.
    return np.asarray(windows[np.arange(len(windows))[:, None], *(starts - whole.start).T])
