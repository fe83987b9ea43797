"""Choosing the pixels to learn from: some under the scribbles, and some from all over."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from ...arrays.bounding_box import bounding_box
from ...arrays.scribbles import Scribbles
from ...arrays.stack import Box, Stack, Zyx
from ...arrays.tiling import tile_shape
from ...spectral.spreading import Examples
from ...utils.progress import Report
from ...utils.threads import map_threaded
from ...utils.types import Array

_MAX_CLASSES = 255
_CANDIDATES = 2**14  # scribbled pixels, among which enough should prove not to be excluded
_PER_STROKE, _SCRIBBLED = 16, (512, 2048)  # pixels that are fitted; close ones are much alike
_UNLABELLED = 1024
_FEWEST_UNLABELLED = 100  # under a tight mask, the scribbled pixels must stand in for the rest
_SMALL = 2**21  # pixels in all images; up to this, describing them whole costs least
_PATCHES, _PATCH_SIDE = 16, 64  # in which larger images are sampled
# Pixels are read in one box, up to this side, unless a gap parts them that is this wide.
_LONGEST_SIDE, _GAP = 512, 128
_CELL, _MOST_CELLS = 4, 2**15  # paint in touching cells is one stroke; cells grow if too many
_DAB = 49  # pixels. A larger stroke shows more looks, by about the root of its area.
_HEAVIEST = 2  # dabs: the most that one stroke weighs, so that small corrections matter

Reader = Callable[[Stack, Box, Array, Array], Array]  # (feature, n) values at rows and columns


@dataclass(frozen=True)
class Sample:
    stacks: Sequence[Stack]
    classes: tuple[int, ...]  # their labels
    places: Array  # (n, 5): image, T, Z, Y and X
    targets: Array  # (n,) indices into the classes; -1 where nothing is drawn
    strokes: Array  # (n,) the same number for the pixels of one stroke
    sizes: Array  # (n,) of the pixel's whole stroke, in dabs

    @classmethod
    def of(
        cls,
        stacks: Sequence[Stack],
        scribbles: Sequence[Scribbles | None],
        rng: np.random.Generator,
    ) -> Self:
        drawn = [(image, each) for image, each in enumerate(scribbles) if each is not None]
        classes = np.unique(np.concatenate([each.labels for _, each in drawn]))
        if not 2 <= len(classes) <= _MAX_CLASSES:
            raise ValueError(
                f"Scribbles must name 2 to {_MAX_CLASSES} classes, counting the background; got "
                f"{len(classes)}. Paint each class with its own label number."
            )
        places = np.vstack([_placed(image, each.indices, each.shape) for image, each in drawn])
        targets = np.searchsorted(classes, np.concatenate([each.labels for _, each in drawn]))
        strokes = _number_strokes(places, targets)
        sizes = np.sqrt(np.maximum(np.bincount(strokes) / _DAB, 1))[strokes]
        painted = cls(stacks, tuple(classes.tolist()), places, targets, strokes, sizes)
        painted = painted[painted._spread(_CANDIDATES, rng)]
        others = _unlabelled(stacks, rng)
        return replace(
            painted,
            places=np.vstack([painted.places, others]),
            targets=np.append(painted.targets, np.full(len(others), -1)),
            strokes=np.append(painted.strokes, np.full(len(others), -1)),
            sizes=np.append(painted.sizes, np.zeros(len(others))),
        )

    def __getitem__(self, which: Array) -> Self:
        names = ("places", "targets", "strokes", "sizes")
        return replace(self, **{name: getattr(self, name)[which] for name in names})

    @property
    def is_small(self) -> bool:
        return _is_small(self.stacks)

    @property
    def weights(self) -> Array:
        """Of scribbled pixels. Classes count equally, and together as one."""
        weights = np.minimum(self.sizes, _HEAVIEST) / np.bincount(self.strokes)[self.strokes]
        weights /= np.bincount(self.targets, weights)[self.targets]
        return np.asarray(weights / weights.sum())

    @property
    def whole_strokes(self) -> Self:
        """One pixel of each stroke."""
        numbers, firsts = np.unique(self.strokes, return_index=True)
        return self[firsts[numbers >= 0]]

    def split(self, values: Array) -> tuple[Examples, Array]:
        """Return the scribbled pixels' (n, feature) values, and the others'."""
        is_scribbled = self.targets >= 0
        scribbled, others = self[is_scribbled], values[~is_scribbled]
        examples = Examples(values[is_scribbled], scribbled.targets, scribbled.weights)
        return examples, others if len(others) >= _FEWEST_UNLABELLED else values

    def folds(self, count: int) -> Array:
        """Deal each class's strokes out in turn. An only stroke, and other pixels, get -1."""
        strokes, folds = self.whole_strokes, np.full(self.strokes.max() + 2, -1)
        strokes = strokes[np.argsort(strokes.targets, kind="stable")]
        spare = strokes.strokes[np.bincount(strokes.targets)[strokes.targets] > 1]
        folds[spare] = np.arange(len(spare)) % count
        return np.asarray(folds[self.strokes])

    def usable(self, is_valid: Array, rng: np.random.Generator) -> Array:
        """Return the indices of as many valid pixels as a fit needs, the scribbled ones first."""
        scribbled = np.flatnonzero(is_valid & (self.targets >= 0))
        if missing := {*range(len(self.classes))} - {*self.targets[scribbled].tolist()}:
            label = self.classes[min(missing)]
            raise ValueError(f"All strokes of label {label} lie on masked, clear or NaN pixels.")
        count = int(np.clip(_PER_STROKE * len(np.unique(self.strokes)), *_SCRIBBLED))
        others = rng.permutation(np.flatnonzero(is_valid & (self.targets < 0)))[:_UNLABELLED]
        return np.append(scribbled[self[scribbled]._spread(count, rng)], others)

    def read(
        self, reader: Reader, report: Report, halo: Callable[[Stack], Zyx] | None = None
    ) -> Array:
        """Return (n, feature) values. The reader gets boxes that lie in one slice.

        Given a ``halo``, they are the slices of whole tiles, as labelling will ask for them.
        """
        places, sides = self.places, np.ones((len(self.stacks), 5), int)
        for side, stack in zip(sides, self.stacks, strict=True):
            side[3:] = (
                tile_shape(stack, stack.shape[1:], halo(stack))[1:] if halo else stack.shape[2:]
            )
        tiles = _number_rows(places // sides[places[:, 0]])
        groups = np.split(np.argsort(tiles, kind="stable"), np.bincount(tiles).cumsum()[:-1])
        if not halo:
            groups = [part for group in groups for part in _clusters(places[:, 3:], group)]

        def read_group(members: Array) -> Array:
            image, frame, z, y, x = places[members[0]].tolist()
            stack, (height, width) = self.stacks[image], sides[image, 3:].tolist()
            tile = Box(frame, (z, y - y % height, x - x % width), (1, height, width))
            box = tile.within(stack) if halo else bounding_box(frame, places[members, 2:])
            return reader(stack, box, places[members, 3], places[members, 4]).T

        values = np.vstack(map_threaded(read_group, groups, report))
        return values[np.argsort(np.concatenate(groups))]

    def _spread(self, count: int, rng: np.random.Generator) -> Array:
        """Pick scribbled pixels evenly by their weights, so that no stroke is left out."""
        order = np.argsort(self.strokes + rng.random(len(self.strokes)) / 2)  # shuffles each stroke
        strokes = self.strokes[order]
        counts = np.bincount(strokes)
        ranks = np.arange(len(order)) - (counts.cumsum() - counts)[strokes]
        shares = self.weights[order] * counts[strokes]
        turns = (ranks + 0.01 * rng.random(len(order))) / shares
        return np.sort(order[np.argsort(turns)[:count]])


def _is_small(stacks: Sequence[Stack]) -> bool:
    return sum(math.prod(stack.shape) for stack in stacks) <= _SMALL


def _clusters(pixels: Array, members: Array) -> list[Array]:
    """Divide some of (n, 2) pixels into groups that cost less to read together than apart."""
    pending, found = [members], []
    while pending:
        lines = pixels[members := pending.pop()].T
        ascending = np.sort(lines)
        gaps, sides = np.diff(ascending), ascending[:, -1] - ascending[:, 0]
        if gaps.max(initial=0) > _GAP:
            axis = gaps.max(axis=1).argmax()
            parts = np.searchsorted(ascending[axis, :-1][gaps[axis] > _GAP], lines[axis])
        elif sides.max() >= _LONGEST_SIDE:
            axis = sides.argmax()
            parts = lines[axis] > ascending[axis, 0] + sides[axis] // 2
        else:
            found.append(members)
            continue
        pending += [members[parts == part] for part in np.unique(parts)]
    return found


def _placed(image: int, indices: Array, shape: Sequence[int]) -> Array:
    return np.column_stack([np.full(len(indices), image), *np.unravel_index(indices, shape)])


def _number_rows(rows: Array) -> Array:
    """Number distinct rows in order. `np.unique` along an axis is many times slower."""
    order = np.lexsort(rows.T[::-1])
    numbers = np.empty(len(rows), int)
    numbers[order] = np.append(0, np.diff(rows[order], axis=0).any(axis=1).cumsum())
    return numbers


def _number_strokes(places: Array, targets: Array) -> Array:
    """Number the groups of touching cells that hold one class."""
    # Doubling keeps classes, images and frames from touching.
    cells, owners = np.column_stack([2 * targets, places * (2, 2, 1, 1, 1)]), np.arange(len(places))
    for side in (_CELL, *[2] * 8):
        cells[:, -2:] //= side
        numbers = _number_rows(cells)
        cells, owners = cells[np.unique(numbers, return_index=True)[1]], numbers[owners]
        if len(cells) <= _MOST_CELLS:
            break
    pairs = KDTree(cells).query_pairs(1, p=np.inf, output_type="ndarray")
    links = sparse.coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(cells),) * 2)
    return np.asarray(connected_components(links)[1][owners])


def _unlabelled(stacks: Sequence[Stack], rng: np.random.Generator) -> Array:
    """Return places spread over the images, which count equally; spare ones allow for a mask."""
    share, found = -(-4 * _UNLABELLED // len(stacks)), []
    for image, stack in enumerate(stacks):
        if _is_small(stacks):
            places = rng.integers(0, stack.shape, (share, 4))
        else:
            # A Latin hypercube, so that the patches are even along every axis.
            count = max(_PATCHES // len(stacks), 4)
            shape = np.minimum((1, 1, _PATCH_SIDE, _PATCH_SIDE), stack.shape)
            # A lone image's stay put, or each stroke would wait for other windows' tokens.
            fixed = rng if stacks[1:] else np.random.default_rng(0)
            strata = fixed.permuted(np.tile(np.arange(count), (4, 1)), axis=1).T
            starts = (strata + fixed.random(strata.shape)) / count * (stack.shape - shape + 1)
            places = np.resize(starts.astype(int), (share, 4)) + rng.integers(0, shape, (share, 4))
        found.append(np.insert(places, 0, image, axis=1))
    return np.vstack(found)
