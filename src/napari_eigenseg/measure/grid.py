"""The blocks that objects are found and measured in.

They depend on the image's shape alone, so labels in memory and lazy ones give the same results.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar
from uuid import uuid4

import numpy as np

from ..arrays.axes import arrange, label_axes
from ..arrays.backends import JoinedPixels, Pixels
from ..arrays.stack import Box, Stack, Zyx
from ..utils.progress import Report
from ..utils.threads import map_threaded
from ..utils.types import Array, is_lazy
from .runs import Packed

_Outcome = TypeVar("_Outcome")

BLOCK_PIXELS = 2**20  # in a plane: large beside a halo, yet about 50 MB for each thread


def box_shape(stack: Stack, pixels: int) -> Zyx:
    """Return sides that are powers of two, and about equally long. Smaller boxes nest in larger."""
    shape, size = np.ones(3, int), np.array(stack.shape[1:])
    while np.minimum(shape, size).prod() < min(pixels, size.prod()):
        shape[np.where(shape < size, shape * np.array(stack.spacing), np.inf).argmin()] *= 2
    return tuple(np.minimum(shape, size).tolist())


def cover(stack: Stack, shape: Zyx, frames: Iterable[int]) -> dict[tuple[int, ...], Box]:
    """Return the box at each place of a grid over these frames."""
    counts = (range(-(-size // side)) for size, side in zip(stack.shape[1:], shape, strict=True))
    places = list(itertools.product(*counts))
    return {
        (number, *place): Box(frame, tuple(np.multiply(place, shape).tolist()), shape).within(stack)
        for number, frame in enumerate(frames)
        for place in places
    }


def visit_blocks(
    stack: Stack,
    labels: Any,
    work: Callable[[Stack, Box, Pixels], _Outcome],
    boxes: dict[tuple[int, ...], Box],
    report: Report,
    halo: Zyx = (0, 0, 0),
    image_halo: Zyx = (0, 0, 0),
) -> Iterator[tuple[Box, _Outcome]]:
    """Yield each box with what ``work`` gives for it, in any order.

    Around its box, the work may read ``halo`` of the labels, and ``image_halo`` of image and mask.
    """
    pixels = stack.pixels_like_labels(labels, "labels")
    if stack.is_lazy or is_lazy(labels):
        from ..arrays.dask_graph import stream

        return stream(stack, work, boxes, report, pixels, (image_halo, halo))
    outcomes = map_threaded(lambda box: work(stack, box, pixels), [*boxes.values()], report)
    return zip(boxes.values(), outcomes, strict=True)


def share(report: Report, start: float, stop: float) -> Report:
    """Return the report of one pass among several."""
    return lambda done: report(start + done * (stop - start))


def without_image(stack: Stack) -> Stack:
    """Return a view for work on labels alone, which reads nothing of a lazy image."""
    return replace(stack.raw(), pixels=JoinedPixels(), is_lazy=False)


def lazy_labels(
    stack: Stack, shape: Zyx, blocks: Mapping[Box, tuple[Packed, Array | None]], dtype: Any
) -> Any:
    """Return a Dask array of the labels' shape, from the arguments of `Packed.unpack`."""
    import dask.array as da  # work in memory does without it

    chunks = da.core.normalize_chunks((1, *shape), stack.shape)
    holder = np.empty([*map(len, chunks)], object)
    for box, block in blocks.items():
        holder[box.frame, *np.floor_divide(box.start, shape)] = block
    frames = da.from_array(holder, 1, name=False).map_blocks(
        partial(_unpack, dtype),
        chunks=chunks,
        meta=np.empty((0,) * 4, dtype),
        name=f"labels-{uuid4().hex}",
    )
    return arrange(frames, "TZYX", label_axes(stack.axes))


def _unpack(dtype: Any, holder: Array) -> Array:
    packed, numbers = holder.item()
    return np.asarray(packed.unpack(numbers, dtype)[None])
