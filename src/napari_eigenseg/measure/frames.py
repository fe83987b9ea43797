"""Applying an object rule to each frame, block by block: splitting, filtering and numbering."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..arrays.backends import Pixels
from ..arrays.stack import Box, Stack, Zyx
from ..model.object_rule import ObjectRule
from ..utils.progress import Report
from ..utils.threads import map_threaded
from ..utils.types import Array, is_lazy
from . import grid
from .blocks import pixel_size
from .census import Census, read_classes, take_census
from .runs import Packed, compact, encode
from .splitting.mending import share_out
from .splitting.survey import Plan, survey, survey_frame
from .splitting.window import split_window
from .stitching import Joined, Parts, Stitcher, cut_out

DROPPED = {
    "dropped_small": "too small",
    "dropped_large": "too large",
    "dropped_border": "on the border",
}
_SPLIT = 0.5
_BLOCK_VALUES = 2**26  # of all channels, which a lazy image reads at once
_VOLUME = 8  # times as many pixels in a volume's blocks, whose halo is on six sides
_CELLS = 16  # in a block; they are the smallest windows of a survey
_RIM = (1, 1, 1)  # the least halo, which shows what goes on beyond a block
_ROUNDING = 1e-9  # or an object of exactly a limit's size would be kept in some units only
_CENSUS = 0.1  # of the time


@dataclass(frozen=True)
class _Splitter:
    """Finds the parts in one block. It goes to a cluster's workers, so it holds no labels."""

    rule: ObjectRule
    is_lazy: bool
    needs_mask: bool
    plan: Plan | None = None  # None if each frame is one block, and is surveyed there
    halo: Zyx = _RIM

    @property
    def keeps_numbers(self) -> bool:
        return self.rule.label is None and not self.rule.split

    @property
    def split(self) -> float:
        return _SPLIT if self.rule.split is None else self.rule.split

    @property
    def may_mend(self) -> bool:
        return bool(self.rule.label and self.split and not self.rule.border_class)

    def read(self, stack: Stack, box: Box, labels: Pixels) -> Array:
        return read_classes(labels, box, stack.mask if self.needs_mask else None)

    def clumps(self, classes: Array) -> Array:
        return classes == self.rule.label if self.rule.label else compact(classes)[1]

    def __call__(self, stack: Stack, box: Box, labels: Pixels) -> Parts:
        window = box.grown(self.halo).within(stack)
        classes = self.read(stack, window, labels)
        if self.keeps_numbers:
            keys, objects = compact(classes)
            found = objects, keys.astype(int), keys == 0
        else:
            found = self._split(stack, window, classes)
        return cut_out(stack, box, window, *found, self.rule.fill_holes, self.is_lazy)

    def _split(self, stack: Stack, window: Box, classes: Array) -> tuple[Array, Array, Array]:
        """Return the objects, the index in the frame of each one's first pixel, and the specks."""
        rule, clumps = self.rule, self.clumps(classes)
        if not clumps.any():
            return np.zeros(window.shape, np.int32), np.zeros(1, int), np.ones(1, bool)
        if self.plan:
            plan, basins = self.plan, self.plan.basins(stack, window, clumps)
        else:
            plan, (basins,) = survey(
                stack, [window], lambda work, _: [work(stack, window, clumps)], self.may_mend
            )
        objects, is_speck = split_window(basins, plan.scale, self.split)
        starts, numbers = encode(objects)
        firsts = np.full(len(is_speck), objects.size - 1)
        np.minimum.at(firsts, numbers, starts)
        places = np.transpose(np.unravel_index(firsts, window.shape)) + window.start
        if rule.border_class:
            grown = objects * (~is_speck | (rule.min_size is not None))[objects]
            share_out(grown, classes == rule.border_class, plan.spacing, plan.scale.radius)
            objects = np.maximum(objects, grown)
        keys = np.ravel_multi_index(tuple(places.T), stack.shape[1:])
        return objects, np.asarray(keys), is_speck


def count_classes(
    stack: Stack, labels: Any, label: int | None, zero_is_background: bool, report: Report
) -> Census:
    cell = grid.box_shape(stack, _cell_pixels(stack))
    report = grid.share(report, 0, _CENSUS)
    return take_census(stack, labels, label, _block(stack), cell, zero_is_background, report)


def persisted(stack: Stack, labels: Any, report: Report) -> Any:
    """Compute lazy labels into packed blocks in memory, and return those as a Dask array."""
    block = _block(stack)
    census = take_census(replace(stack, mask=None), labels, 1, block, block, False, report)
    return census.labels.astype(labels.dtype)


def number_objects(
    stack: Stack, census: Census, rule: ObjectRule, needs_mask: bool, report: Report
) -> tuple[Any, Array]:
    """Return the objects' labels, and for each frame its pixels, objects, and those dropped."""
    rule = replace(rule, label=rule.label or census.only_label)
    splitter = _Splitter(rule, is_lazy(census.labels), needs_mask)
    stitchers: dict[int, Stitcher] = defaultdict(Stitcher)
    for box, parts in _all_parts(stack, census, splitter, grid.share(report, _CENSUS, 1)):
        stitchers[box.frame].add(box, parts)
    blocks: dict[Box, tuple[Packed, Array]] = {}
    tallies, earlier = [], 0
    for frame, searched in enumerate(census.searched):
        joined = stitchers.pop(frame).join()
        dropped = _dropped(stack, joined, rule)
        is_kept = ~dropped.any(axis=0)
        numbers = joined.keys if splitter.keeps_numbers else earlier + is_kept.cumsum()
        numbers = np.r_[0, numbers * is_kept].astype(np.uint32)
        blocks |= {box: (runs, numbers[owners]) for box, (runs, owners) in joined.owners.items()}
        tallies.append([searched, is_kept.sum(), *dropped.sum(axis=1)])
        earlier += is_kept.sum()
    if splitter.is_lazy:
        return grid.lazy_labels(stack, _block(stack), blocks, np.uint32), np.array(tallies)
    objects = np.empty(stack.label_shape, np.uint32)
    frames = stack.like_labels(objects, "objects")

    def paint(box: Box) -> None:
        runs, numbers = blocks[box]
        frames[box.selection] = runs.unpack(numbers, np.uint32)

    map_threaded(paint, [*blocks])
    return objects, np.array(tallies)


def _all_parts(
    stack: Stack, census: Census, splitter: _Splitter, report: Report
) -> Iterator[tuple[Box, Parts]]:
    block, labels, frames = _block(stack), census.labels, range(stack.shape[0])
    if splitter.keeps_numbers or block == stack.shape[1:]:
        source = grid.without_image(stack) if splitter.keeps_numbers else stack
        boxes = grid.cover(stack, block, frames)
        yield from grid.visit_blocks(source, labels, splitter, boxes, report, _RIM, _RIM)
        return
    for frame, cells in enumerate(census.cells):
        progress = grid.share(report, frame / len(frames), (frame + 1) / len(frames))
        work, visit = splitter, partial(_visit_windows, stack, labels, splitter, progress)
        if cells:
            plan = survey_frame(stack, frame, cells, _cell_pixels(stack), visit, splitter.may_mend)
            # A wider halo would cost more than the block itself.
            halo = np.minimum(plan.reach, np.maximum(np.array(block) // 2, 1))
            work = replace(splitter, plan=plan, halo=tuple(halo.tolist()))
        boxes = grid.cover(stack, block, [frame])
        yield from grid.visit_blocks(stack, labels, work, boxes, progress, work.halo, work.halo)


def _visit_windows(
    stack: Stack,
    labels: Any,
    splitter: _Splitter,
    report: Report,
    work: Callable[[Stack, Box, Array], Any],
    windows: list[Box],
) -> list[Any]:
    """Be a survey's `Visit`. It reports no progress, but can be cancelled."""

    def on_clumps(stack: Stack, box: Box, labels: Pixels) -> Any:
        return work(stack, box, splitter.clumps(splitter.read(stack, box, labels)))

    row = dict(zip(np.ndindex(len(windows)), windows, strict=True))
    seen = dict(grid.visit_blocks(stack, labels, on_clumps, row, grid.share(report, 0, 0)))
    return [seen[box] for box in windows]


def _block_pixels(stack: Stack) -> int:
    pixels = grid.BLOCK_PIXELS * (_VOLUME if stack.shape[1] > 1 else 1)
    return min(pixels, max(_BLOCK_VALUES // max(len(stack.channel_names), 1), 2**18))


def _cell_pixels(stack: Stack) -> int:
    return _block_pixels(stack) // _CELLS


def _block(stack: Stack) -> Zyx:
    """A frame that is hardly larger than a block stays whole, which saves its survey."""
    pixels = _block_pixels(stack)
    is_small = math.prod(stack.shape[1:]) <= 2 * pixels
    return stack.shape[1:] if is_small else grid.box_shape(stack, pixels)


def _dropped(stack: Stack, objects: Joined, rule: ObjectRule) -> Array:
    """Return (reason, object) flags in the order of DROPPED. Each object has one at most."""
    on_border, sizes = objects.on_border & rule.exclude_border, objects.pixels * pixel_size(stack)
    is_speck = objects.is_speck & bool(rule.label)
    is_small = is_speck if rule.min_size is None else sizes < rule.min_size * (1 - _ROUNDING)
    is_large = sizes > (rule.max_size or np.inf) * (1 + _ROUNDING)
    # The size of an object that the border cuts is not known, so the border is the reason.
    return np.array([is_small & ~on_border, is_large & ~on_border, on_border])
