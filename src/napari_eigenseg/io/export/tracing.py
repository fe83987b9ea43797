"""Tracing labels along the edges of their pixels, so that an outline holds exactly those."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ...arrays.backends import Pixels
from ...arrays.stack import Box, Stack
from ...measure import grid
from ...measure.census import read_classes
from ...measure.runs import compact, components, overlaps
from ...measure.shapes import find_runs
from ...model.legend import ClassStyle
from ...utils.jit import compiled
from ...utils.progress import Report
from ...utils.types import Array

Polygon = list[Array]  # a shell, then its holes, each of (n, 2) corners in X and Y

_BATCH = 2**17  # runs that are traced at once, in about 50 MB
_READING = 0.2  # of the time


class Outline(NamedTuple):
    """A class or an object in one plane."""

    polygons: list[Polygon]
    frame: int | None  # None if there is no such axis
    z: int | None
    style: ClassStyle
    number: int | None  # an object's label; None for a class
    measurements: dict[str, float]

    @property
    def rgb(self) -> list[int]:
        return list(bytes.fromhex(self.style.colour[1:]))


class _Block(NamedTuple):
    """A block's runs, sorted by slice and label. They take about 100 bytes for a nucleus."""

    keys: Array  # the slice above 32 bits, and the label
    bounds: Array  # where each key's runs start, and where the last end
    runs: Array  # y, the first x and the last, within the block


def trace_frame(
    stack: Stack, labels: Any, frame: int, report: Report
) -> Iterator[dict[tuple[int, int], list[Polygon]]]:
    """Yield polygons by slice and label, in order, some thousand at a time."""
    boxes = grid.cover(stack, grid.box_shape(stack, grid.BLOCK_PIXELS), [frame])
    reading = _read_block, boxes, grid.share(report, 0, _READING)
    blocks = dict(grid.visit_blocks(grid.without_image(stack), labels, *reading))
    keys, owners = np.unique(np.concatenate([b.keys for b in blocks.values()]), return_inverse=True)
    sizes = np.bincount(owners, np.concatenate([np.diff(b.bounds) for b in blocks.values()]))
    batches = np.split(keys, np.flatnonzero(np.diff(sizes.cumsum() // _BATCH)) + 1)
    for done, batch in enumerate(batches if len(keys) else ()):
        report(_READING + (1 - _READING) * done / len(batches))
        runs = np.concatenate([_runs_of(batch, box, block) for box, block in blocks.items()])
        places = (divmod(key, 2**32) for key in batch.tolist())
        yield dict(zip(places, _trace(runs, *stack.shape[2:]), strict=True))


def _read_block(stack: Stack, box: Box, labels: Pixels) -> _Block:
    present, indices = compact(read_classes(labels, box))
    runs = find_runs(indices).astype(np.int64)
    keys = (runs[:, 1] + box.start[0]) << 32 | present.astype(np.int64)[runs[:, 0]]
    order = np.argsort(keys)
    keys, starts = np.unique(keys[order], return_index=True)
    small = runs[order, 2:].astype(np.min_scalar_type(max(box.shape)))
    return _Block(keys, np.r_[starts, len(runs)], small)


def _runs_of(batch: Array, box: Box, block: _Block) -> Array:
    """Return rows of a key's place in the batch, y, the first x, and the x after the last."""
    first, stop = block.keys.searchsorted([batch[0], batch[-1] + 1])
    bounds, (_, top, left) = block.bounds[first : stop + 1], box.start
    owners = np.repeat(batch.searchsorted(block.keys[first:stop]), np.diff(bounds))
    runs = block.runs[bounds[0] : bounds[-1]] + np.array([top, left, left + 1])
    return np.column_stack([owners, runs])


def _trace(runs: Array, height: int, width: int) -> list[list[Polygon]]:
    """Return each owner's polygons. They are valid by the OGC's rules, as QuPath needs.

    Rings keep their piece on the right, so they go up each run's left side and down its right.
    """
    row = width + 1  # with a spare column and row, neither runs nor owners join across an edge
    flat = ((runs[:, 0] * (height + 1) + runs[:, 1]) * row)[:, None] + runs[:, 2:]
    sides, counts = np.unique(flat, return_counts=True)
    sides = sides[counts == 1]  # the others are where a block cuts a run
    pieces = components(len(sides) // 2, overlaps(sides[::2].copy(), sides[1::2].copy(), row))
    pieces, is_right = np.repeat(pieces, 2), np.arange(len(sides)) % 2
    heads, tails = sides + row * is_right, sides + row * (1 - is_right)
    # Along a line between rows, each side's head is joined to a tail beside it. Where a piece
    # touches itself at a corner, left sides come first, and so no ring touches itself.
    following = np.empty_like(sides)
    following[np.lexsort((is_right, heads, pieces))] = np.lexsort((is_right, tails, pieces))
    walk, is_first = _cycles(following)
    turns = heads[walk] != tails[following[walk]]
    corners = np.column_stack([heads[walk], tails[following[walk]]])[turns].ravel()
    points = np.column_stack([corners % row, corners // row % (height + 1)])
    rings = np.split(points, 2 * (turns.cumsum() - turns)[is_first][1:])
    owners = sides[walk[is_first]] // (row * (height + 1))
    found: list[dict[int, Polygon]] = [{} for _ in range(owners[-1] + 1)]
    for owner, piece, ring in zip(owners, pieces[walk[is_first]].tolist(), rings, strict=True):
        found[owner].setdefault(piece, []).append(ring)  # a piece's shell is met first
    return [[*polygons.values()] for polygons in found]


@compiled
def _cycles(following: Array) -> tuple[Array, Array]:
    """Return the steps of a permutation, cycle by cycle, and which are the first of theirs."""
    walk, count = np.empty_like(following), 0
    is_first, is_walked = np.zeros(len(walk), np.bool_), np.zeros(len(walk), np.bool_)
    for start in range(len(walk)):
        step = start
        while not is_walked[step]:
            walk[count], is_first[count], is_walked[step] = step, step == start, True
            step, count = following[step], count + 1
    return walk, is_first
