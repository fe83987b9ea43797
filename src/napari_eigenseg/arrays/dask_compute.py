"""Computing Dask arrays with progress, on whichever scheduler is active."""

import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from ..utils.progress import Report, ignore
from ..utils.types import is_lazy as is_lazy

_BLOCKS_PER_CORE, _CLUSTER_BLOCKS = 4, 1024
SHARED = "recipe-eigenseg-"  # begins the name of a layer whose only task every block needs


def as_dask(array: Any, name: Any = False) -> Any:
    import dask.array as da  # work in memory does without it

    if hasattr(array, "__dask_graph__"):  # Dask itself, or xarray around it
        return da.asarray(array)
    chunks = getattr(array, "chunks", "auto")
    return da.from_array(array, chunks, name=name, meta=np.empty(0, array.dtype))


def load(values: Any, report: Report = ignore) -> Any:
    """Return a NumPy or Dask array in memory."""
    if not is_lazy(values):
        return np.asarray(values)
    whole = np.empty(values.shape, values.dtype)
    for part, region, progress in _slabs(as_dask(values), report):
        whole[region] = _computed(part, progress)
    return whole


def store(values: Any, target: Any, report: Report = ignore) -> None:
    """Write a Dask array into a Zarr array. No two blocks may share one of its chunks."""
    for part, region, progress in _slabs(values, report):
        _computed(part.store(target, regions=region, lock=False, compute=False), progress)


def computed_blocks(
    values: Any, work: Callable[[Any], Any], report: Report = ignore
) -> Iterator[tuple[tuple[int, ...], Any]]:
    """Yield each block's place in a Dask array, and what ``work`` gives for it, a few at a time."""

    def boxed(block: Any) -> Any:
        box = np.empty((1,) * block.ndim, object)
        box.flat[0] = work(block)
        return box

    boxes = values.map_blocks(
        boxed, chunks=(1,) * values.ndim, meta=np.empty((0,) * values.ndim, object)
    )
    for part, region, progress in _slabs(boxes, report):
        for place, outcome in np.ndenumerate(_computed(part, progress)):
            yield tuple(at + span.start for at, span in zip(place, region, strict=True)), outcome


def _computed(collection: Any, report: Report) -> Any:
    """Compute. A cluster ignores the callback, and shows its progress on its own dashboard."""
    from dask import base, config, system, threaded
    from dask.callbacks import Callback

    def after_task(key: Any, value: Any, graph: Any, state: Any, worker: Any) -> None:
        report(len(state["finished"]) / len(graph))

    callbacks = [*Callback.active, (None, None, None, after_task, None)]
    if base.get_scheduler(collections=[collection]) is not threaded.get or config.get("pool", None):
        return collection.compute(callbacks=callbacks)
    # After an error or a cancel, Dask's own pool would go on writing to a draft that is removed.
    with ThreadPoolExecutor(config.get("num_workers", None) or system.CPU_COUNT) as pool:
        return collection.compute(callbacks=callbacks, pool=pool)


def _slabs(values: Any, report: Report) -> Iterator[tuple[Any, tuple[slice, ...], Report]]:
    """Yield parts of an array, each with its place and its share of the report."""
    spans, room = [], _slab_blocks()
    side = 2 ** (room.bit_length() // 2)
    for axis, count in reversed([*enumerate(values.numblocks)]):
        step = min(count, side if axis == values.ndim - 1 else room)
        spans.append([slice(at, min(at + step, count)) for at in range(0, count, step)])
        room = max(room // step, 1)
    slabs = list(itertools.product(*reversed(spans)))
    values = _with_shared_results(values) if slabs[1:] else values
    edges = [[0, *itertools.accumulate(sizes)] for sizes in values.chunks]
    for number, slab in enumerate(slabs):

        def progress(fraction: float, number: int = number) -> None:
            report((number + fraction) / len(slabs))

        progress(0)
        pairs = zip(slab, edges, strict=True)
        yield (
            values.blocks[slab],
            tuple(slice(at[s.start], at[s.stop]) for s, at in pairs),
            progress,
        )


def _with_shared_results(values: Any) -> Any:
    """Run the tasks that all blocks need. They sample the image, and each slab would do so anew."""
    from dask.delayed import Delayed
    from dask.highlevelgraph import HighLevelGraph
    from dask.task_spec import DataNode

    layers, needs = dict(values.dask.layers), dict(values.dask.dependencies)
    for name in [name for name in layers if str(name).startswith(SHARED)]:
        [key] = layers[name]
        outcome = Delayed(key, dict(values.dask.cull({key}))).compute()
        layers[name], needs[name] = {key: DataNode(key, outcome)}, set()
    return type(values)(HighLevelGraph(layers, needs), values.name, values.chunks, meta=values)


def _slab_blocks() -> int:
    """Return how many blocks to compute at a time: a power of two, so that slabs cut few chunks.

    Neighbouring blocks share chunks, of which Dask holds more in a larger graph. A cluster spills
    those to disk, and needs many tasks to keep busy.
    """
    from dask.config import get
    from dask.system import CPU_COUNT

    if get("scheduler", None) == "dask.distributed":
        return _CLUSTER_BLOCKS
    return _BLOCKS_PER_CORE << (max(CPU_COUNT, 2).bit_length() - 1)
