"""The pixels that an image itself leaves out: transparent ones, and an instrument's banner."""

import operator
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from ..arrays.dask_compute import as_dask, is_lazy
from ..arrays.micrograph import Micrograph
from ..arrays.stack import Stack


def with_hidden_masked(stack: Stack, image: Any, mask: Any) -> Stack:
    """Add them to the mask of the image's stack, since another tool's labels do not show them."""
    if not (shown := [*_shown(stack, image)]):
        return stack
    if mask is not None:
        shown.append(_values(mask) != 0)
    return replace(stack, mask=stack.pixels_like_labels(reduce(operator.and_, shown), "mask"))


def _shown(stack: Stack, image: Any) -> Iterator[Any]:
    for part in image.values() if isinstance(image, Mapping) else [image]:
        values = part.data if isinstance(part, Micrograph) else part
        if np.ma.isMaskedArray(values):
            axes = stack.axes[-values.ndim :]
            channels = tuple(n for n, axis in enumerate(axes) if axis in "CS")
            yield ~np.ma.getmaskarray(values).any(axis=channels)
        if stack.has_alpha:
            yield np.moveaxis(_values(values), stack.axes.index("S"), 0)[-1] != 0


def _values(array: Any) -> Any:
    return as_dask(array) if is_lazy(array) else np.asarray(array)
