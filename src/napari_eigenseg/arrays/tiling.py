"""Working through an image tile by tile, on all cores."""

import itertools
import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from ..utils.progress import Report, ignore
from ..utils.threads import map_threaded
from ..utils.types import Array
from .stack import Box, Stack, Zyx

TileWork = Callable[[Stack, Box], Array]  # gives values for a box's pixels, in their order

TILE_VALUES, _TILE_PIXELS = 2**21, 2**19
_WIDEST_HALO = 128  # that tiles grow with; beyond it, their features would fill memory
_LARGEST_TILE = (512, 1024)  # then. Long rows vectorise well, and usual frames divide evenly.


def tile_shape(stack: Stack, size: Zyx, halo: Zyx = (0, 0, 0), multiple: Zyx = (1, 1, 1)) -> Zyx:
    """Return equal parts of ``size`` that are small for the cache, yet large beside their halo."""
    wanted = np.array((1, 192, 512) if size[0] == 1 else (24, 96, 128))
    while wanted.prod() * stack.n_channels > TILE_VALUES:
        wanted[wanted.argmax()] //= 2
    least = np.where(np.less(halo[1:], _WIDEST_HALO), np.multiply(6, halo[1:]), _LARGEST_TILE)
    wanted[1:] = np.maximum(wanted[1:] * stack.device.tile_growth, least)
    room = _TILE_PIXELS * stack.device.tile_growth**2 // np.minimum(wanted, size)[1:].prod()
    wanted[0] = max(min(wanted[0], room), 2 * halo[0], 1)
    counts = np.ceil(np.divide(size, wanted))
    return tuple((np.ceil(size / counts / multiple) * multiple).astype(int).tolist())


def tiles(stack: Stack, halo: Zyx = (0, 0, 0), multiple: Zyx = (1, 1, 1)) -> list[Box]:
    """Cover the image with equal boxes."""
    frames, size = stack.shape[0], stack.shape[1:]
    shape = tile_shape(stack, size, halo, multiple)
    return [tile for frame in range(frames) for tile in _cover(Box(frame, (0, 0, 0), size), shape)]


def some_tiles(
    stack: Stack, count: int, halo: Zyx = (0, 0, 0), multiple: Zyx = (1, 1, 1)
) -> list[Box]:
    """Return up to ``count`` of `tiles`, spread over the image, without listing the rest."""
    shape = tile_shape(stack, stack.shape[1:], halo, multiple)
    grid = (-(-np.array(stack.shape) // (1, *shape))).tolist()
    chosen = stratified(math.prod(grid), count, np.random.default_rng(0))
    places = np.transpose(np.unravel_index(chosen, grid)) * (1, *shape)
    return [Box(frame, tuple(start), shape) for frame, *start in places.tolist()]


def stratified(total: int, count: int, rng: np.random.Generator) -> Array:
    """Pick one number from each of up to ``count`` equal stretches below ``total``."""
    edges = np.linspace(0, total, min(total, count) + 1).astype(int)
    return rng.integers(edges[:-1], edges[1:])


def tiles_of(stack: Stack, box: Box, halo: Zyx = (0, 0, 0), multiple: Zyx = (1, 1, 1)) -> list[Box]:
    """Cover one box with equal boxes."""
    return _cover(box, tile_shape(stack, box.shape, halo, multiple))


def map_tiles(
    stack: Stack,
    halo: Zyx,
    work: TileWork,
    report: Report = ignore,
    dtype: Any = np.uint16,
    layers: int | None = None,
) -> Any:
    """Return what ``work`` gives for every pixel: of the labels' shape, or ``layers`` of those.

    For a lazy image that is a Dask array, and nothing is read yet.
    """
    if stack.is_lazy:
        from .dask_graph import lazy_layers

        block = partial(map_box, halo=halo, work=work, dtype=dtype, layers=layers or 1)
        images = lazy_layers(stack, halo, block, dtype, layers or 1)
    else:
        images = np.empty((layers or 1, *stack.label_shape), dtype)
        frames = stack.as_frames(images)
        boxes = tiles(stack, halo)
        map_threaded(lambda box: _fill(stack, box, work, frames[:, *box.selection]), boxes, report)
    return images if layers else images[0]


def map_box(
    stack: Stack,
    box: Box,
    halo: Zyx,
    work: TileWork,
    dtype: Any = np.uint16,
    layers: int = 1,
    mapper: Callable[..., Iterable[Any]] = map,
) -> Array:
    """Return (layer, z, y, x) values for a box in the image; by default, on this thread alone."""
    values = np.empty((layers, *box.shape), dtype)

    def fill(tile: Box) -> None:
        shifted = Box(0, tuple(np.subtract(tile.start, box.start)), tile.shape)
        _fill(stack, tile, work, values[:, *shifted.selection[1:]])

    list(mapper(fill, tiles_of(stack, box, halo)))
    return values


def _fill(stack: Stack, tile: Box, work: TileWork, part: Array) -> None:
    inside = tuple(map(slice, part.shape))
    stack.device.deliver(lambda: work(stack, tile).reshape(-1, *tile.shape)[inside], part)


def _cover(box: Box, shape: Zyx) -> list[Box]:
    spans = zip(box.start, box.shape, shape, strict=True)
    starts = itertools.product(*(range(at, at + size, step) for at, size, step in spans))
    return [Box(box.frame, start, shape) for start in starts]
