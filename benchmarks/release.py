"""Time this checkout beside another one, in turns.

python benchmarks/release.py OTHER/src [word in the names of the rows to run]
"""

import multiprocessing
import statistics
import sys
import warnings
from functools import partial
from pathlib import Path
from time import perf_counter

ROUNDS = 7


def works() -> dict:
    """Each entry prepares its input, and returns the call to time."""
    import numpy as np
    from common import K, cube, markers, micrograph, strokes_for
    from skimage.data import coffee

    from napari_eigenseg import segment

    def classes(image: np.ndarray, **options) -> partial:
        return partial(segment, image, K, **options)

    def strokes(side: int) -> partial:
        return partial(segment, image := micrograph(side), scribbles=strokes_for(image))

    def after(side: int, method: str, *arguments):
        """A fresh result for each round, since it keeps what it has worked out."""
        image = micrograph(side)
        return lambda: partial(getattr(segment(image, K), method), *arguments)

    rows = {}
    for side in (512, 2048):
        rows[f"Classes, plain RGB, {side}²"] = lambda s=side: classes(micrograph(s, coffee()))
        rows[f"Classes, stained tissue, {side}²"] = lambda s=side: classes(micrograph(s))
        rows[f"The verdict, {side}²"] = partial(after, side, "verdict")
    for count in (4, 8):
        rows[f"{count} mixed channels, 2048²"] = lambda c=count: classes(cube(2048, c), axes="YXC")
        rows[f"{count} markers, 2048²"] = lambda c=count: classes(markers(2048, c), axes="CYX")
    for side in (2048, 8192):
        rows[f"Scribbles, {side}²"] = partial(strokes, side)
    return rows


def serve(source: str, pipe) -> None:
    """Time the rows that are asked for, with the package from ``source``."""
    sys.path.insert(0, source)
    warnings.simplefilter("ignore")
    rows, prepared = works(), {}
    pipe.send(list(rows))
    while name := pipe.recv():
        prepared = {name: prepared.get(name) or rows[name]()}
        call = prepared[name] if isinstance(prepared[name], partial) else prepared[name]()
        start = perf_counter()
        call()
        pipe.send(perf_counter() - start)


def main() -> None:
    context, pipes = multiprocessing.get_context("spawn"), []
    for source in (Path(__file__).parents[1] / "src", Path(sys.argv[1])):
        ours, theirs = context.Pipe()
        context.Process(target=serve, args=(str(source), theirs), daemon=True).start()
        pipes.append(ours)
    names, _ = (pipe.recv() for pipe in pipes)
    print("| Work | This checkout, ms | The other, ms | Times as fast |")
    for name in (name for name in names if "".join(sys.argv[2:]) in name):
        seconds = [], []
        for _ in range(1 + (2 if "8192" in name else ROUNDS)):  # the first warms up
            for pipe, times in zip(pipes, seconds, strict=True):
                pipe.send(name)
                times.append(pipe.recv())
        ours, theirs = (1000 * statistics.median(times[1:]) for times in seconds)
        print(f"| {name} | {ours:,.0f} | {theirs:,.0f} | {theirs / ours:.2f} |", flush=True)
    for pipe in pipes:
        pipe.send(None)


if __name__ == "__main__":
    main()
