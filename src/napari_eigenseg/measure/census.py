"""A first pass over labels: which there are, and where the class to split lies."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..arrays.backends import Pixels
from ..arrays.stack import Box, Stack, Zyx
from ..utils.progress import Report
from ..utils.types import Array, is_lazy
from .grid import cover, lazy_labels, visit_blocks, without_image
from .runs import Packed


class Census(NamedTuple):
    labels: Any  # if they were lazy, a packed copy, so that they are computed only once
    only_label: int | None  # if no class is given, and they are a mask
    has_class: bool
    searched: Array  # the pixels of each frame that count towards a density
    cells: list[dict[Zyx, int]]  # for each frame, the class's pixels by the start of a small box


class _Count(NamedTuple):
    packed: Packed | None
    values: set[int]  # the highest, and with no class the lowest, to tell objects from a mask
    has_class: bool
    searched: int
    cells: dict[Zyx, int]


def take_census(
    stack: Stack,
    labels: Any,
    label: int | None,
    block: Zyx,
    cell: Zyx,
    zero_is_background: bool,
    report: Report,
) -> Census:
    work = partial(_count, label, cell, zero_is_background, is_lazy(labels))
    boxes = cover(stack, block, range(stack.shape[0]))
    counts = dict(visit_blocks(without_image(stack), labels, work, boxes, report))
    searched = np.zeros(stack.shape[0], int)
    cells: list[dict[Zyx, int]] = [{} for _ in searched]
    for box in boxes.values():
        searched[box.frame] += counts[box].searched
        cells[box.frame] |= counts[box].cells
    values = set().union(*(count.values for count in counts.values()))
    if packed := {box: (count.packed, None) for box, count in counts.items() if count.packed}:
        labels = lazy_labels(stack, block, packed, np.min_scalar_type(max(values, default=0)))
    has_class = any(count.has_class for count in counts.values())
    only_label = values.pop() if len(values) == 1 else None
    return Census(labels, only_label, has_class, searched, cells)


def read_classes(labels: Pixels, box: Box, mask: Pixels | None = None) -> Array:
    """Return a box's labels, with 0 outside the mask."""
    classes = _whole_numbers(np.asarray(labels.fetch(box.selection)[0]))
    return classes if mask is None else classes * (mask.fetch(box.selection)[0] != 0)


def _whole_numbers(labels: Array) -> Array:
    """ImageJ saves labels as floats, and a mask is boolean."""
    if labels.dtype.kind == "b":
        return labels.view(np.uint8)
    is_float = labels.dtype.kind == "f"
    if not np.can_cast(labels.dtype, np.uint32) and (
        not 0 <= labels.min() <= labels.max() < 2**32 or (is_float and (labels % 1).any())
    ):
        raise ValueError(
            f"Labels must be whole numbers from 0 to 2³² − 1; got {labels.dtype} from "
            f"{labels.min()} to {labels.max()}. Segment an image first, or threshold it."
        )
    return labels.astype(np.uint32 if is_float else labels.dtype.newbyteorder("="), copy=False)


def _count(
    label: int | None,
    cell: Zyx,
    zero_is_background: bool,
    packs: bool,
    stack: Stack,
    box: Box,
    labels: Pixels,
) -> _Count:
    classes = read_classes(labels, box)
    is_class = classes == label if label else classes != 0
    most = int(classes.max())
    values = {most, most if label else int(classes.min(where=is_class, initial=most))} - {0}
    has_class = is_class.any()
    is_searched = np.broadcast_to(True, classes.shape) if zero_is_background else classes != 0
    if stack.mask is not None:
        is_inside = stack.mask.fetch(box.selection)[0] != 0
        is_class, is_searched = is_class & is_inside, is_searched & is_inside
    cells = {}
    for place in np.ndindex(*-(-np.array(box.shape) // cell)):
        start = tuple(at * side for at, side in zip(place, cell, strict=True))
        if pixels := np.count_nonzero(is_class[Box(0, start, cell).selection[1:]]):
            cells[tuple(np.add(box.start, start).tolist())] = int(pixels)
    packed = Packed.of(classes, True) if packs else None
    return _Count(packed, values, bool(has_class), int(np.count_nonzero(is_searched)), cells)
