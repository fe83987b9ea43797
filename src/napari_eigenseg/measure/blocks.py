"""Visiting an image and its labels together, a tile at a time."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from ..arrays.backends import Pixels
from ..arrays.stack import Box, Stack, Zyx
from ..arrays.tiling import tiles, tiles_of
from ..utils.progress import Report
from ..utils.threads import map_threaded
from ..utils.types import Array, is_lazy

if TYPE_CHECKING:
    from pandas import DataFrame

_Part = TypeVar("_Part")


def raw_view(stack: Stack) -> Stack:
    """Return a view that reads every channel as it is stored, in pixels if it has no spacing."""
    return replace(stack.raw(), spacing=stack.spacing if stack.is_calibrated else (1.0, 1.0, 1.0))


def visit_tiles(
    stack: Stack,
    labels: Any,
    work: Callable[[Stack, Box, Array], _Part],
    report: Report,
) -> list[_Part]:
    """Return what ``work`` gives for each tile and its labels."""
    pixels, raw = stack.pixels_like_labels(labels, "labels"), raw_view(stack)
    if stack.is_lazy or is_lazy(labels):
        from ..arrays.dask_graph import gather

        blocks = gather(raw, partial(_visit_block, work), report, pixels)
        return [part for block in blocks for part in block]
    boxes = [tile.within(raw) for tile in tiles(raw)]
    return map_threaded(lambda box: work(raw, box, padded_labels(raw, pixels, box)), boxes, report)


def visit_in_passing(
    stack: Stack, labels: Any, work: Callable[[Stack, Box, Array], _Part], seen: dict[Box, Any]
) -> Any:
    """Return the same lazy labels. Computing a block puts what `visit_tiles` gives in ``seen``."""
    from ..arrays.dask_graph import lazy_layers

    def passing(stack: Stack, block: Box, labels: Pixels) -> Array:
        seen[block] = _visit_block(work, stack, block, labels)
        return labels.fetch(block.selection)

    pixels = stack.pixels_like_labels(labels, "labels")
    return lazy_layers(raw_view(stack), (0, 0, 0), passing, labels.dtype, 1, pixels)[0]


def channel_titles(stack: Stack) -> list[str]:
    """Return the channels' names, with their numbers where two are alike."""
    names = stack.channel_names
    return [name if names.count(name) == 1 else f"{name} ({n})" for n, name in enumerate(names, 1)]


def size_columns(stack: Stack, pixels: Any) -> dict[str, Any]:
    columns = {"pixels": pixels.astype(int)}
    if stack.is_calibrated:
        columns["volume_um3" if stack.shape[1] > 1 else "area_um2"] = pixels * pixel_size(stack)
    return columns


def pixel_size(stack: Stack) -> float:
    """Return a pixel's area, or its volume in a stack; 1 if there is no spacing."""
    steps = stack.spacing if stack.shape[1] > 1 else stack.spacing[1:]
    return float(np.prod(steps)) if stack.is_calibrated else 1.0


def with_time(stack: Stack, table: "DataFrame") -> "DataFrame":
    """Keep the ``frame`` column only for a time-lapse, and add its seconds if they are known."""
    if "T" not in stack.axes:
        return table.drop(columns="frame")
    if stack.time_step:
        table.insert(1, "time_s", table["frame"] * stack.time_step)
    return table


def _visit_block(
    work: Callable[[Stack, Box, Array], _Part], stack: Stack, block: Box, labels: Pixels
) -> list[_Part]:
    return [
        work(stack, box, padded_labels(stack, labels, box)) for box in tiles_inside(stack, block)
    ]


def tiles_inside(stack: Stack, block: Box) -> list[Box]:
    """Cover a block with tiles, which are cut off at its far sides."""
    end = np.add(block.start, block.shape)
    return [
        tile._replace(shape=tuple(np.minimum(tile.shape, end - tile.start).tolist()))
        for tile in tiles_of(stack, block)
    ]


def padded_labels(stack: Stack, labels: Pixels, box: Box, halo: Zyx = (0, 0, 0)) -> Array:
    """Return the labels of a box and its halo, with 0 outside the image."""
    grown = box.grown(halo)
    inside = grown.within(stack)
    part = np.asarray(labels.fetch(inside.selection)[0])
    if part.dtype.kind not in "iu":
        raise ValueError(f"Labels must be integers; got {part.dtype}.")
    if part.shape == grown.shape:
        return part
    before = np.subtract(inside.start, grown.start)
    return np.pad(part, np.column_stack([before, grown.shape - before - part.shape]))
