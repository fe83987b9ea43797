"""Work on a lazy image as a Dask graph: one task for each block, given the chunks under it.

`map_overlap` takes a dozen tasks for each chunk, or after `rechunk` reads whole blocks for a halo.
benchmarks/graphs.py compares them.
"""

import itertools
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, Task, TaskRef

from ..utils.blas import single_threaded_blas
from ..utils.progress import Report
from ..utils.types import Array
from .axes import arrange, label_axes
from .backends import ArrayPixels, JoinedPixels, Pixels
from .dask_compute import SHARED, computed_blocks, load
from .lazy import LazyPixels
from .stack import Box, PendingRescaling, Stack, Zyx

BlockWork = Callable[..., Any]  # takes a stack, a box, and any further pixels

_BLOCK_VALUES = 2**26


def block_shape(shape: Sequence[int], channels: int = 1) -> Zyx:
    """Return a Z, Y, X block that is large beside a halo, and a multiple of the stored chunks."""
    block = np.array((1, 2048, 2048) if shape[0] == 1 else (32, 512, 512))
    while np.minimum(block, shape).prod() * channels > _BLOCK_VALUES and block[1] > 64:
        block[1:] //= 2
    return tuple(block.tolist())


def lazy_layers(
    stack: Stack, halo: Zyx, work: BlockWork, dtype: Any, layers: int, *further: Pixels
) -> Any:
    """Return lazy (layer, ...) values of the labels' shape; ``work`` gives (layer, z, y, x)."""
    sizes, boxes = _blocks(stack)
    placed = {(0, *place): box for place, box in boxes.items()}
    name, graph = _graph(stack, halo, placed, lambda *arguments: work(*arguments)[:, None], further)
    frames = da.Array(graph, name, ((layers,), *sizes), meta=np.empty((0,) * 5, dtype))
    return arrange(frames, "LTZYX", "L" + label_axes(stack.axes))


def gather(stack: Stack, work: BlockWork, report: Report, *further: Pixels) -> list[Any]:
    """Return what ``work`` gives for each block."""
    return list(load(_objects(stack, _blocks(stack)[1], work, further), report).flat)


def stream(
    stack: Stack,
    work: BlockWork,
    boxes: Mapping[tuple[int, ...], Box],
    report: Report,
    labels: Pixels,
    halos: tuple[Zyx, Zyx],
) -> Iterator[tuple[Box, Any]]:
    """Yield each box of a grid with what ``work`` gives for it, computing a few at a time.

    ``halos`` are those of the image and of the labels.
    """
    outcomes = _objects(stack, boxes, work, [labels], *halos)
    for place, outcome in computed_blocks(outcomes, np.ndarray.item, report):
        yield boxes[place], outcome


def guarded(
    values: Any, stack: Stack, boxes: Sequence[Box], probe: BlockWork, check: Callable[[Any], None]
) -> Any:
    """Return lazy values that are given out only once ``check`` accepts a probe of some boxes."""
    seen = _objects(stack, {(number,): box for number, box in enumerate(boxes)}, probe, ())

    def passed(probes: Array) -> Array:
        check(probes)
        return np.ones(1, bool)

    name = SHARED + uuid.uuid4().hex
    gate = seen.rechunk(-1).map_blocks(passed, name=name, chunks=(1,), meta=np.empty(0, bool))
    meta = np.empty((0,) * values.ndim, values.dtype)
    return da.map_blocks(lambda block, _: block, values, gate, chunks=values.chunks, meta=meta)


def _blocks(stack: Stack) -> tuple[list[list[int]], dict[tuple[int, ...], Box]]:
    """Return the blocks' sizes along T, Z, Y and X, and the block at each place in their grid."""
    steps = (1, *block_shape(stack.shape[1:], len(stack.channel_names)))
    starts = [range(0, size, step) for size, step in zip(stack.shape, steps, strict=True)]
    sizes = [[min(along.step, along.stop - at) for at in along] for along in starts]
    boxes = {}
    for place in itertools.product(*(range(len(along)) for along in starts)):
        start, shape = (
            [axis[at] for axis, at in zip(each, place, strict=True)] for each in (starts, sizes)
        )
        boxes[place] = Box(start[0], tuple(start[1:]), tuple(shape[1:]))
    return sizes, boxes


def _objects(
    stack: Stack,
    boxes: Mapping[tuple[int, ...], Box],
    work: BlockWork,
    further: Sequence[Pixels],
    halo: Zyx = (0, 0, 0),
    further_halo: Zyx = (0, 0, 0),
) -> Any:
    """Return a lazy array that has one Python object for each box."""
    grid = [count + 1 for count in max(boxes)]

    def wrapped(*arguments: Any) -> Array:
        holder = np.empty((1,) * len(grid), object)
        holder.flat[0] = work(*arguments)
        return holder

    name, graph = _graph(stack, halo, boxes, wrapped, further, further_halo)
    return da.Array(graph, name, [(1,) * count for count in grid], dtype=object)


def _graph(
    stack: Stack,
    halo: Zyx,
    boxes: Mapping[tuple[int, ...], Box],
    work: BlockWork,
    further: Sequence[Pixels],
    further_halo: Zyx = (0, 0, 0),
) -> tuple[str, HighLevelGraph]:
    name, bare = f"eigenseg-{uuid.uuid4().hex}", replace(stack, pixels=JoinedPixels(), mask=None)
    sources = (stack.pixels, stack.mask, *further)
    singles = (part for each in sources for part in getattr(each, "parts", [each]))
    arrays = [part.array for part in singles if isinstance(part, LazyPixels)]
    key = f"recipe-{name}"
    tasks: dict[Any, Any] = {key: DataNode(key, (bare, work))}
    if isinstance(pending := stack.rescaling, PendingRescaling):
        # As a task, it shares its chunks with the blocks, so that each is read once.
        probes = ([_part(source, box) for source in sources[:2]] for box in pending.boxes)
        plain = replace(pending.stack, pixels=JoinedPixels(), mask=None)
        known = DataNode(None, (replace(bare, rescaling=None), work, plain, pending.boxes))
        key = SHARED + uuid.uuid4().hex
        task = Task(key, _rescaled, known, pending.decide, *itertools.chain(*probes))
        shared = Delayed(key, HighLevelGraph.from_collections(key, {key: task}, arrays))
        tasks, arrays = {}, [*arrays, shared]
    for place, box in boxes.items():
        parts = [_part(source, box.grown(halo).within(stack)) for source in sources[:2]]
        parts += [_part(source, box.grown(further_halo).within(stack)) for source in further]
        tasks[name, *place] = Task((name, *place), _run, TaskRef(key), box, *parts)
    return name, HighLevelGraph.from_collections(name, tasks, arrays)


def _part(source: Pixels | None, box: Box) -> Task | None:
    """Return an argument for a task, which becomes the pixels of just this box."""
    if source is None:
        return None
    if isinstance(source, JoinedPixels):
        return Task(None, JoinedPixels, *(_part(part, box) for part in source.parts))
    at = box.selection
    values = source.task(at) if isinstance(source, LazyPixels) else source.fetch(at)[None]
    return Task(None, ArrayPixels, values, (box.frame, *box.start))


def _rescaled(known: Any, decide: Callable[[Array], Any], *parts: Any) -> tuple[Stack, BlockWork]:
    """Settle a pending rescaling. ``parts`` are the pixels and the mask of each box in turn."""
    stack, work, plain, boxes = known
    values = [
        replace(plain, pixels=pixels, mask=mask).read([box])
        for box, pixels, mask in zip(boxes, parts[::2], parts[1::2], strict=True)
    ]
    return replace(stack, rescaling=decide(np.concatenate(values, axis=1))), work


def _run(
    recipe: tuple[Stack, BlockWork], box: Box, pixels: Pixels, mask: Pixels | None, *further: Pixels
) -> Any:
    stack, work = recipe
    with single_threaded_blas():
        return work(replace(stack, pixels=pixels, mask=mask, is_lazy=False), box, *further)
