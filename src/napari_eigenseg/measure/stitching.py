"""Joining the parts of objects that lie in several blocks, and finding the holes in them."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage as ndi

from ..arrays.stack import Box, Stack, Zyx
from ..utils.jit import compiled
from ..utils.types import Array
from .runs import Packed, components

_GAP = -1  # the key of a part of the background


class Face(NamedTuple):
    """One block's side of its border with another."""

    parts: Array
    goes_on: Array  # whether the block saw the same object in the pixel beyond


class Parts(NamedTuple):
    """What one block holds of a frame's objects. Arrays have a row for 0 and each part."""

    labels: Packed
    keys: Array  # parts with equal keys are one object, and objects are numbered in their order
    pixels: Array
    is_speck: Array
    on_border: Array  # of the image
    contacts: Array  # (n, 2) parts that touch; only with gaps
    faces: dict[tuple[int, Zyx], Face]  # by the axis, and the start of the later block


class Joined(NamedTuple):
    """A frame's objects, in the order of their keys."""

    keys: Array
    pixels: Array
    is_speck: Array
    on_border: Array
    owners: dict[Box, tuple[Packed, Array]]  # each part's object, from 1; or 0


def cut_out(
    stack: Stack,
    box: Box,
    window: Box,
    objects: Array,
    keys: Array,
    is_speck: Array,
    with_gaps: bool,
    is_kept_long: bool,
) -> Parts:
    """Take a block's parts from the objects of a window, which reaches beyond it on each side."""
    core = box.core(tuple(np.subtract(box.start, window.start)))
    parts, contacts = objects[core], np.empty((0, 2), int)
    if with_gaps:
        gaps, count = ndi.label(parts == 0)
        parts = np.where(gaps, gaps + len(keys) - 1, parts)
        keys, is_speck = np.r_[keys, np.full(count, _GAP)], np.r_[is_speck, np.ones(count, bool)]
        layers = (np.moveaxis(parts, axis, 0) for axis in range(3))
        contacts = np.concatenate([_pairs(a[1:], a[:-1], a[1:] != a[:-1]) for a in layers])
    on_border, faces = np.zeros(len(keys), bool), {}
    for axis in range(0 if stack.shape[1] > 1 else 1, 3):
        span, stop = core[axis], box.start[axis] + box.shape[axis]
        for side, edge, beyond in ((0, box.start[axis], span.start - 1), (-1, stop, span.stop)):
            outermost = np.moveaxis(parts, axis, 0)[side].copy()
            if edge in (0, stack.shape[1 + axis]):
                on_border[outermost] = True
            else:
                goes_on = outermost == objects[*core[:axis], beyond, *core[axis + 1 :]]
                start = (*box.start[:axis], edge, *box.start[axis + 1 :])
                faces[axis, start] = Face(outermost, goes_on)
    labels = Packed.of(parts, is_kept_long)
    values, lengths = labels.runs
    pixels = np.bincount(values, lengths, len(keys)).astype(int)
    pixels[0] = 0
    return Parts(labels, keys, pixels, is_speck, on_border, contacts, faces)


class Stitcher:
    """Takes the blocks of one frame in any order. Their faces are kept only until they meet."""

    def __init__(self) -> None:
        self._blocks: dict[Box, tuple[int, Parts]] = {}
        self._faces: dict[tuple[int, Zyx], tuple[int, Face, Array]] = {}
        self._links: list[Array] = []
        self._contacts: list[Array] = []
        self._count = 0

    def add(self, box: Box, parts: Parts) -> None:
        first = self._count
        self._blocks[box] = first, parts._replace(faces={})
        self._contacts.append(parts.contacts + first)
        self._count += len(parts.keys)
        for place, face in parts.faces.items():
            is_gap = parts.keys[face.parts] == _GAP
            if place not in self._faces:
                self._faces[place] = first, face, is_gap
                continue
            their_first, theirs, is_their_gap = self._faces.pop(place)
            ends, is_filled = (face.parts + first, theirs.parts + their_first), face.parts > 0
            # Where the blocks disagree they join, since a cut would run straight along the border.
            is_linked = (face.goes_on | theirs.goes_on | is_gap) & (is_gap == is_their_gap)
            self._links.append(_pairs(*ends, is_linked & is_filled & (theirs.parts > 0)))
            self._contacts.append(_pairs(*ends, ~is_linked & is_filled))

    def join(self) -> Joined:
        columns = (parts[1:5] for _, parts in self._blocks.values())
        keys, pixels, is_speck, on_border = map(np.concatenate, zip(*columns, strict=True))
        order = np.flatnonzero((pixels > 0) & (keys != _GAP))
        order = order[np.argsort(keys[order], kind="stable")]
        twins = np.column_stack([order[1:], order[:-1]])[np.diff(keys[order]) == 0]
        roots = components(len(keys), np.concatenate([twins, *self._links]))
        heads = order[np.sort(np.unique(roots[order], return_index=True)[1])]
        numbers = np.zeros(len(keys), np.uint32)
        numbers[roots[heads]] = np.arange(1, len(heads) + 1)
        if (keys == _GAP).any():
            contacts = roots[np.concatenate(self._contacts)]
            _fill_holes(numbers, contacts, roots[on_border & (pixels > 0)])
        owners = numbers[roots]

        def total(values: Array) -> Array:
            return np.bincount(owners, values, len(heads) + 1)[1:]

        blocks = {
            box: (parts.labels, owners[first : first + len(parts.keys)])
            for box, (first, parts) in self._blocks.items()
        }
        return Joined(
            keys[heads], total(pixels), total(~is_speck) == 0, total(on_border) > 0, blocks
        )


def _pairs(first: Array, second: Array, chosen: Array) -> Array:
    """Return the distinct (n, 2) pairs among those chosen."""
    both = np.unique(first[chosen].astype(np.int64) << 32 | second[chosen])
    return np.column_stack([both >> 32, both & 0xFFFFFFFF])


def _fill_holes(numbers: Array, contacts: Array, outermost: Array) -> None:
    """Number each gap after the outermost object that alone parts it from the image's edge.

    Node 0 is no part, and stands for what lies beyond that edge.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import depth_first_order

    ends = np.concatenate([contacts, np.column_stack([0 * outermost, outermost])])
    graph = coo_array((np.ones(len(ends)), tuple(ends.T)), (len(numbers),) * 2).tocsr()
    order, parents = depth_first_order(graph, 0, directed=False)
    visited = np.zeros(len(numbers), int)
    visited[order] = np.arange(len(order))
    earliest = visited.copy()
    np.minimum.at(earliest, ends.ravel(), visited[ends[:, ::-1].ravel()])
    _number_enclosed(numbers, order, parents, visited, earliest)


@compiled
def _number_enclosed(
    numbers: Array, order: Array, parents: Array, visited: Array, earliest: Array
) -> None:
    """Hopcroft and Tarjan's test: a node encloses a branch that touches nothing visited earlier."""
    for node in order[:0:-1]:
        earliest[parents[node]] = min(earliest[parents[node]], earliest[node])
    enclosing = np.zeros_like(numbers)
    for node in order[1:]:
        parent = parents[node]
        enclosing[node] = enclosing[parent]
        if not enclosing[node] and earliest[node] >= visited[parent]:
            enclosing[node] = numbers[parent]
        numbers[node] = numbers[node] or enclosing[node]
