"""Drawing pixels, with some of their neighbours, from patches spread over an image."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from ..utils.progress import Report, ignore
from ..utils.threads import map_threaded
from ..utils.types import Array
from .stack import MANY_CHANNELS, Box, Stack, Zyx, corners_of
from .tiling import TILE_VALUES, some_tiles, stratified, tiles

_NO_PIXELS = (
    "No pixel is left to segment: each is outside the mask (is the mask empty?), fully "
    "transparent, NaN or infinite. If only some channels are NaN, try missing='factorize'."
)
# With diagonals, few pairs run along a straight edge, whose blur would pass for a class.
_HEADINGS = np.array([(1, 0), (0, 1), (0.7, 0.7), (0.7, -0.7)])
CROSS = ((0, 0, 0), (0, 0, -1), (0, 0, 1), (0, -1, 0), (0, 1, 0))  # a pixel and its neighbours
_PATCHES, _SIDE = 512, 32
_PIXELS = 2**15
_READ_VALUES = 2**24  # patches with wide halos or many channels are fewer
# A larger lazy image is sampled in a few windows, and searched in some of its tiles.
READ_WHOLE, _WINDOWS, _WINDOW_CELL, _SEARCHED_TILES = 2**22, (32, 80), 256, 768


Bounds = tuple[Array, Array]  # low and high, for each channel
Transform = Callable[[Sequence[Box]], Array]


class Focus(NamedTuple):
    """Rare things that every sample of an image must hold."""

    places: Array  # (n, 4), along T, Z, Y and X
    is_all: bool  # nothing else is there to see, so they make up as much as half of a sample


class Sample(NamedTuple):
    values: Array  # (lag, around, pixel, feature)
    places: Array  # (pixel, 4), along T, Z, Y and X

    def where(self, are_kept: Array) -> "Sample":
        return Sample(some_pixels(self.values, are_kept), self.places[are_kept])


def draw_sample(
    stack: Stack,
    transform: Transform,
    reach: Zyx,
    lags: Sequence[int],
    focus: Focus | None,
    rng: np.random.Generator,
    report: Report,
    around: Sequence[Zyx] = ((0, 0, 0),),
    pixels: int = _PIXELS,
    most: int = _PATCHES,
) -> Sample:
    """Draw some of the pixels that are not excluded, from ``most`` patches or fewer.

    ``transform`` turns boxes into (feature, box, z, y, x) values, and reads ``reach`` beyond them.
    Each pixel comes with a partner at each lag in its slice, the first lag being 0, and each of
    those with its neighbours ``around``.
    """
    patches = _Patches(stack, max(_SIDE, 2 * max(lags)), reach, rng, report, most)
    boxes = patches.spread()
    drawn = patches.draw(patches.with_focus(boxes, focus), transform, lags, around, pixels)
    if len(drawn.places) < min(pixels, math.prod(stack.shape)) / 4:
        usable = patches.find(lambda raw: np.isfinite(raw).all(axis=0))
        if not len(usable):
            raise ValueError(_NO_PIXELS)
        boxes = patches.with_focus(patches.spread(usable), focus)
        drawn = patches.draw(boxes, transform, lags, around, pixels)
    return drawn


def sample_pixels(*arguments: Any, **options: Any) -> Array:
    """Return the values of `draw_sample`."""
    return draw_sample(*arguments, **options).values


def find_beyond(stack: Stack, usual: Bounds, report: Report) -> Array:
    """Search the whole image, and return (n, 4) places close to values beyond a range."""
    low, high = (limit[:, None, None, None] for limit in usual)
    patches = _Patches(stack, _SIDE, (0, 0, 0), np.random.default_rng(0), report)
    found = patches.find(lambda raw: ((raw < low) | (raw > high)).any(axis=0))
    boxes = patches.spread(found) if len(found) else []
    centres = [(box.frame, *np.add(box.start, np.floor_divide(box.shape, 2))) for box in boxes]
    return np.array(centres, int).reshape(-1, 4)


def require_pixels(stack: Stack) -> None:
    """Raise if every pixel is excluded, or if the parts that a fit reads are damaged."""
    sample_pixels(
        stack, stack.read, (0, 0, 0), (0,), None, np.random.default_rng(0), ignore, pixels=512
    )


def patches_in_windows(stack: Stack, count: int) -> list[Box]:
    """Return one-slice patches in the few windows that a fit reads of a large lazy image."""
    rng = np.random.default_rng(0)
    boxes = _Patches(replace(stack, is_lazy=True), _SIDE, (0, 0, 0), rng, ignore).spread()
    chosen = (boxes[number] for number in stratified(len(boxes), count, rng))
    return [box._replace(shape=(1, *box.shape[1:])) for box in chosen]


def boxes_around(stack: Stack, places: Array, shape: Zyx) -> list[Box]:
    """Return a box around each of (n, 4) places, moved inwards so that it lies in the image."""
    last = np.subtract(stack.shape[1:], shape)
    starts = np.clip(places[:, 1:] - np.floor_divide(shape, 2), 0, last).tolist()
    return [Box(f, tuple(s), shape) for f, s in zip(places[:, 0].tolist(), starts, strict=True)]


def _searched(stack: Stack, multiple: Zyx, report: Report) -> list[Box]:
    """Return the tiles to search for rare pixels: all of them, unless reading is costly."""
    if not stack.is_lazy:
        return tiles(stack, multiple=multiple)
    if (mask := stack.mask) is None:
        return some_tiles(stack, _SEARCHED_TILES, multiple=multiple)
    if multiple not in stack.searches:
        boxes = tiles(stack, multiple=multiple)
        is_open = map_threaded(lambda box: mask.fetch(box.selection).any(), boxes, report)
        stack.searches[multiple] = list(compress(boxes, is_open))
    found: list[Box] = stack.searches[multiple]
    return found[:: 1 + len(found) // _SEARCHED_TILES]


def pool(samples: Sequence[Array]) -> Array:
    """Join several images' (lag, around, pixel, feature) values, an equal share of each."""
    if not samples[1:]:
        return samples[0]
    shares = (s[:, :, equal_share(s.shape[2], len(samples))] for s in samples)
    return np.moveaxis(np.concatenate([np.moveaxis(s, -1, 0) for s in shares], axis=-1), 0, -1)


def some_pixels(values: Array, are_kept: Array) -> Array:
    """Return a part of (lag, around, pixel, feature) values, with pixels adjacent in memory."""
    return np.moveaxis(np.moveaxis(values, -1, 0).compress(are_kept, axis=-1), 0, -1)


def equal_share(pixels: int, images: int) -> Array:
    """Return which of one image's pixels go into a pool. Those of a small or masked one repeat."""
    count = pixels if images == 1 else max(2 * _PIXELS // images, 256)
    return np.arange(count) * pixels // count


class _Patches:
    """A grid of patches. Pixels are read in patches because their features need neighbours."""

    def __init__(
        self,
        stack: Stack,
        side: int,
        reach: Zyx,
        rng: np.random.Generator,
        report: Report,
        most: int = _PATCHES,
    ) -> None:
        self._stack, self._rng, self._report = stack, rng, report
        wanted = (max(4, reach[0]), side, side)
        self.shape = tuple(min(pair) for pair in zip(wanted, stack.shape[1:], strict=True))
        self._grid = (stack.shape[0], *(-(-np.array(stack.shape[1:]) // self.shape)).tolist())
        pixels = math.prod(Box(0, reach, self.shape).grown(reach).shape)
        # Few channels all count alike, so that one more does not change which pixels are drawn.
        channels = stack.n_channels if stack.n_channels > MANY_CHANNELS else 4
        self._batch = max(TILE_VALUES // (pixels * max(channels, MANY_CHANNELS)), 1)
        self._is_costly = stack.is_lazy and math.prod(stack.shape) > READ_WHOLE
        self._count = int(np.clip(_READ_VALUES // (pixels * channels), 48, most))
        if channels > MANY_CHANNELS:
            self._count = max(self._count // 2, 48)

    def spread(self, among: Array | None = None) -> list[Box]:
        """Pick patches evenly over the image, or evenly ``among`` the given patch numbers."""
        if self._is_costly:
            among = self._in_windows(among)
        total = math.prod(self._grid) if among is None else len(among)
        chosen = stratified(total, self._count, self._rng)
        frames, *cells = np.unravel_index(chosen if among is None else among[chosen], self._grid)
        # The last patches move inwards, so that their pixels have partners.
        last = np.subtract(self._stack.shape[1:], self.shape)
        starts = np.minimum(np.transpose(cells) * self.shape, last).tolist()
        return [Box(f, tuple(s), self.shape) for f, s in zip(frames.tolist(), starts, strict=True)]

    def with_focus(self, boxes: list[Box], focus: Focus | None) -> list[Box]:
        if focus is None or not len(focus.places):
            return boxes
        places = focus.places[:: 1 + (len(focus.places) - 1) // self._count]
        found = boxes_around(self._stack, places, self.shape)
        return boxes[:: max(len(boxes) // max(len(found), 32), 1) if focus.is_all else 1] + found

    def _in_windows(self, among: Array | None) -> Array:
        """Return the patches in a few windows, which are the same in every pass and chunking.

        A window is the middle of a square that a usual chunk holds whole, halo and all.
        """
        cell = np.array([1, 1, *(max(_WINDOW_CELL // side, 1) for side in self.shape[1:])])
        grid, rng = (-(-np.array(self._grid) // cell)).tolist(), np.random.default_rng(0)
        count = int(np.clip(math.prod(grid) // 8, *_WINDOWS))
        if among is not None:
            cells = np.ravel_multi_index(
                tuple(np.unravel_index(among, self._grid) // cell[:, None]), grid
            )
            distinct = np.unique(cells)
            return np.asarray(
                among[np.isin(cells, distinct[stratified(len(distinct), count, rng)])]
            )
        corners = np.array(np.unravel_index(stratified(math.prod(grid), count, rng), grid))
        middle = np.indices(-(-cell // 2)).reshape(4, 1, -1) + (cell // 4)[:, None, None]
        return np.unique(
            np.ravel_multi_index(
                [*(corners * cell[:, None])[..., None] + middle], self._grid, "clip"
            )
        )

    def find(self, wanted: Callable[[Array], Any]) -> Array:
        """Return the numbers of the patches with a wanted pixel."""

        def search(tile: Box) -> Array:
            hits = wanted(self._stack.read([tile])[:, 0])
            split = [n for t, p in zip(tile.shape, self.shape, strict=True) for n in (t // p, p)]
            cells = np.argwhere(hits.reshape(split).any(axis=(1, 3, 5)))
            cells += np.array(tile.start) // self.shape
            return np.asarray(np.ravel_multi_index((tile.frame, *cells.T), self._grid))

        found = map_threaded(search, _searched(self._stack, self.shape, self._report), self._report)
        return np.sort(np.concatenate([np.empty(0, int), *found]))

    def draw(
        self,
        boxes: Sequence[Box],
        transform: Transform,
        lags: Sequence[int],
        around: Sequence[Zyx],
        total: int,
    ) -> Sample:
        batch = self._batch
        batches = [boxes[i : i + batch] for i in range(0, len(boxes), batch)]
        per_patch, rim = total / len(boxes), tuple(np.abs(around).max(axis=0).tolist())
        down, across = self._partners(lags, 0), self._partners(lags, 1)

        def gather(job: tuple[Sequence[Box], np.random.Generator]) -> tuple[Array, Array]:
            group, rng = job
            values = transform([box.grown(rim) for box in group])
            # Thinning all patches alike keeps a half-masked one from counting double.
            usable = np.isfinite(values[:, :, *group[0].core(rim)]).all(axis=0)
            count = min(usable.size, math.ceil(per_patch * len(group)))
            picks = rng.choice(usable.size, count, replace=False, shuffle=False)
            picks = picks[usable.ravel()[picks]]
            picks = picks if len(picks) else np.flatnonzero(usable)[:1]
            patch, z, y, x = _unravel(picks, usable.shape)
            headings: Array = rng.integers(len(_HEADINGS), size=(len(picks),))
            strides = np.cumprod((1, *values.shape[:1:-1]))[::-1]
            flat = (down * strides[2]).take(headings * self.shape[1] + y, axis=1)
            flat += across.take(headings * self.shape[2] + x, axis=1)
            flat += patch * strides[0] + z * strides[1]
            flat = flat[:, None] + ((np.array(around) + rim) @ strides[1:])[:, None]
            rows = values.reshape(len(values), -1)
            drawn: Array = rows.take(flat, axis=1) if rows.flags.c_contiguous else rows[:, flat]
            drawn = np.ascontiguousarray(drawn)
            # A missing partner or neighbour is replaced by the pixel itself.
            np.copyto(drawn, drawn[:, :1, :1].copy(), where=~np.isfinite(drawn).all(axis=0))
            places = corners_of(group).T.take(patch, axis=1)
            places[1:] += z, y, x
            return drawn, places

        jobs = list(zip(batches, self._rng.spawn(len(batches)), strict=True))
        values, places = zip(*map_threaded(gather, jobs, self._report), strict=True)
        # Pixels stay adjacent in memory, which NumPy is quick on.
        return Sample(np.moveaxis(np.concatenate(values, axis=3), 0, -1), np.hstack(places).T)

    def _partners(self, lags: Sequence[int], axis: int) -> Array:
        """Return the partner's place along Y or X, for each lag and (heading, place) in a patch.

        It lies about a lag along the heading, or back where the patch ends.
        """
        size, places = self.shape[1 + axis], np.arange(self.shape[1 + axis])
        steps = np.round(np.multiply.outer(lags, _HEADINGS[:, axis, None])).astype(int)
        steps = steps.clip(-(size // 2), size // 2)
        ahead = places + steps
        partners: Array = np.where((ahead >= 0) & (ahead < size), ahead, places - steps)
        return partners.reshape(len(lags), -1)


def _unravel(flat: Array, shape: Sequence[int]) -> list[Array]:
    """Like `np.unravel_index`, but several times as fast."""
    indices = []
    for size in shape[:0:-1]:
        rest = flat // size
        indices.append(flat - rest * size)
        flat = rest
    return [flat, *indices[::-1]]
