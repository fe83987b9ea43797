"""Compare our Dask graphs and slabs with `map_overlap` and `dask.array.store`.

    python benchmarks/graphs.py view [--volume]      # a whole slide's graph, and one view of it
    python benchmarks/graphs.py threads [--volume]   # labelling a smaller image throughout
    python benchmarks/graphs.py cluster              # the same on two local workers

All graphs label their blocks with the same function. Each row runs in a new process.
"""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from time import perf_counter, process_time

import dask.array as da
import numpy as np
from common import K, micrograph
from distributed import Client

from napari_eigenseg import fit
from napari_eigenseg.arrays.backends import ArrayPixels, JoinedPixels
from napari_eigenseg.arrays.dask_compute import store
from napari_eigenseg.arrays.dask_graph import block_shape
from napari_eigenseg.arrays.stack import Box, Stack, Zyx
from napari_eigenseg.arrays.tiling import map_box, map_tiles
from napari_eigenseg.methods.classes.labeller import ModelLabeller
from napari_eigenseg.utils.blas import single_threaded_blas

GRAPHS = ("ours", "map_overlap", "rechunk, map_overlap")


class Source:
    """A ZYXS image that costs next to nothing to read. It counts its reads in a file."""

    ndim, dtype, tile = 4, np.dtype("uint8"), micrograph(256)

    def __init__(self, shape: Zyx, chunk: Zyx, log: Path) -> None:
        self.shape, self.chunks, self.log = (*shape, 3), (*chunk, 3), log

    def __getitem__(self, index: tuple[slice, ...]) -> np.ndarray:
        with self.log.open("a") as file:
            file.write(".")
        depth, height, width = (part.stop - part.start for part in index[:3])
        counts = depth, -(-height // 256), -(-width // 256), 1
        return np.tile(self.tile, counts)[:, :height, :width]

    def take_count(self) -> int:
        count = self.log.stat().st_size
        self.log.unlink()
        return count


class Sink:
    def __setitem__(self, index: tuple[slice, ...], values: np.ndarray) -> None:
        pass


def lazy_labels(graph: str, model, source: Source) -> da.Array:
    image = da.from_array(source, source.chunks, name=False, meta=np.empty(0, source.dtype))
    labeller = ModelLabeller(stack := model.read(Stack.of(image, "ZYXS")), model)
    halo, work = labeller.halo, labeller.labels()
    if graph == "ours":
        return map_tiles(stack, halo, work)
    if "rechunk" in graph:
        image = image.rechunk((*block_shape(stack.shape[1:]), 3))
    bare, sizes = replace(stack, pixels=JoinedPixels(), is_lazy=False), image.chunks[:3]

    def label(block: np.ndarray, block_id: Zyx) -> np.ndarray:
        spans = [(at * along[0], along[at]) for at, along in zip(block_id, sizes, strict=True)]
        box = Box(0, *zip(*spans, strict=True))
        origin = (0, *box.grown(halo).within(bare).start)
        pixels = ArrayPixels(np.moveaxis(block, -1, 0)[None], origin)
        with single_threaded_blas():
            return map_box(replace(bare, pixels=pixels), box, halo, work)[0]

    # The function leaves out the halo itself, which spares Dask a task for each block.
    overlap = {"depth": (*halo, 0), "boundary": "none", "trim": False, "drop_axis": 3}
    return image.map_overlap(label, **overlap, chunks=sizes, meta=np.empty((0, 0, 0), np.uint16))


def warm_model(graph: str, args: argparse.Namespace, log: Path):
    """Fit a model, and check that this graph gives the labels that it gives in memory."""
    small = Source((64, 256, 256) if args.volume else (1, 2304, 256), args.chunk, log)
    pixels = small[tuple(slice(0, size) for size in small.shape)]
    model = fit([pixels], K, axes="ZYXS", features="colour", detail_size=3, normalize="none")
    np.testing.assert_array_equal(lazy_labels(graph, model, small), model.predict(pixels))
    small.take_count()
    return model


def usage() -> tuple[float, float]:
    """Return this process's CPU seconds, and its peak memory in MB."""
    status = Path("/proc/self/status").read_text()
    return process_time(), int(status.split("VmHWM:")[1].split()[0]) / 1024


def view(graph: str, args: argparse.Namespace, log: Path) -> str:
    model, source = warm_model(graph, args, log), Source(args.shape, args.chunk, log)
    start = process_time()
    labels = lazy_labels(graph, model, source)
    built = process_time()
    labels[min(48, len(labels) - 1), 2100:2500, 2100:2500].compute()
    shown, peak = usage()
    return (
        f"{graph:21}{len(labels.dask):9,} tasks, built in {built - start:4.1f} s of CPU; a view "
        f"takes {shown - built:4.1f} s and {source.take_count():3} reads; peak {peak:4.0f} MB"
    )


def label_all(graph: str, in_slabs: bool, args: argparse.Namespace, log: Path) -> str:
    with ExitStack() as contexts:
        usages = lambda: [usage()]  # noqa: E731
        if args.task == "cluster":
            local = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
            client = contexts.enter_context(Client(n_workers=2, **local))
            usages = lambda: [usage(), *client.run(usage).values()]  # noqa: E731
        model, source = warm_model(graph, args, log), Source(args.shape, args.chunk, log)
        start, before = perf_counter(), np.sum(usages(), axis=0)
        labels = lazy_labels(graph, model, source)
        if in_slabs:
            store(labels, Sink())
        else:
            labels.store(Sink(), lock=False)
        wall, (cpu, peak) = perf_counter() - start, np.sum(usages(), axis=0)
    reads = source.take_count() / np.ceil(np.divide(args.shape, args.chunk)).prod()
    return (
        f"{graph:21} {'in slabs' if in_slabs else 'at once '}: {wall:5.1f} s, "
        f"{cpu - before[0]:5.1f} s of CPU, peak {peak:5.0f} MB, {reads:.2f} reads for each chunk"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("task", choices=["view", "threads", "cluster"])
    parser.add_argument("--volume", action="store_true")
    parser.add_argument("--shape", type=int, nargs=3)
    parser.add_argument("--chunk", type=int, nargs=3)
    parser.add_argument("--graphs", nargs="+", choices=GRAPHS, default=GRAPHS)
    args = parser.parse_args()
    args.chunk = args.chunk or ((32, 256, 256) if args.volume else (1, 512, 512))
    if args.task == "view":
        args.shape = args.shape or ((1024, 8192, 8192) if args.volume else (1, 101_376, 188_160))
        rows = [(view, graph, args) for graph in args.graphs]
    else:
        args.shape = args.shape or ((64, 2048, 2048) if args.volume else (1, 8192, 32_768))
        rows = [(label_all, graph, True, args) for graph in args.graphs]
        rows += [(label_all, graph, False, args) for graph in args.graphs]
    for row in rows:
        with (
            tempfile.TemporaryDirectory() as folder,
            ProcessPoolExecutor(1, get_context("spawn")) as process,
        ):
            print(process.submit(*row, Path(folder, "reads")).result(), flush=True)


if __name__ == "__main__":
    main()
