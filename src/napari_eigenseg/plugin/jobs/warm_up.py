"""Compiling the engine while the user is still choosing.

A process of its own fills Numba's cache on disk. A thread would stall the window, as compiling
holds the GIL. A click meanwhile takes what is in the cache, and compiles the rest itself.
"""

import subprocess
import sys
import threading
from functools import partial
from pathlib import Path
from typing import Any

import numba
import numpy as np

import napari_eigenseg

from ...arrays.axes import label_axes
from ...utils.jit import compiled

# Kernels differ only by the precision of the values, and by how the channels lie in memory.
_USUAL = (("uint8", "YXS"), ("uint16", "YX"), ("float64", "CYX"), ("uint16", "ZYX"))
_SIZES = {"T": 1, "Z": 8, "C": 3, "S": 3, "Y": 160, "X": 160}
_once = threading.Lock()


def warm_up(dtype: str = "uint8", axes: str = "YXS") -> None:
    """Start compiling, for such an image first, unless that is done or under way."""
    if (stamp := _stamp()) and not stamp.exists() and _once.acquire(blocking=False):
        _start([sys.executable, "-P", "-m", __name__, dtype, axes])


def _start(command: list[str]) -> None:
    # If it fails, the first click compiles, and shows the user any error.
    run = partial(subprocess.run, command, stdin=subprocess.DEVNULL, capture_output=True)
    threading.Thread(target=run, daemon=True).start()


@compiled
def _never_called() -> None:
    """Numba tells where it would cache this, if it can cache at all."""


def _stamp() -> Path | None:
    """Return the file whose presence says that this installation is compiled."""
    stats = getattr(_never_called, "stats", None)
    if not (stats and stats.cache_path):
        return None
    installed = Path(__file__).stat().st_mtime_ns
    name = f"warm-{sys.implementation.cache_tag}-numba-{numba.__version__}-{installed}"
    return Path(stats.cache_path, name)


def compile_engine(dtype: str, axes: str) -> None:
    """Take small images through the widget's work, in the order in which users meet it."""
    layouts = dict.fromkeys([(dtype, axes), *_USUAL])
    images = [(*_discs(*layout), layout[1]) for layout in layouts]
    results = []
    for image, _, axes in images:
        results.append(result := napari_eigenseg.segment(image, axes=axes, progress=_report))
        result.table()
        result.verdict(progress=_report)
    for image, strokes, axes in images:
        result = napari_eigenseg.segment(image, axes=axes, scribbles=strokes, progress=_report)
        result.verdict(progress=_report)
    for result in results:
        result.object_table(2, progress=_report)
    for image, _, axes in images:
        napari_eigenseg.suggest(image, axes=axes, progress=_report)
    if stamp := _stamp():
        stamp.touch()


def _report(stage: str, fraction: float) -> None:
    # Once napari has quit, the broken pipe ends this process, between two writes to the cache.
    print(flush=True)


def _discs(dtype: str, axes: str) -> tuple[Any, Any]:
    """Return a noisy image of touching discs, and strokes along a few of its rows."""
    rng, grids = np.random.default_rng(0), np.indices([_SIZES[axis] for axis in axes])
    y, x = (grids[axes.index(axis)] for axis in "YX")
    inside = np.hypot(y % 40 - 20, x % 20 - 10) < 11
    image = 20 + inside * (60 + 10 * sum(grids[axes.find(a)] for a in "CS" if a in axes))
    plane = tuple(slice(None) if axis in label_axes(axes) else 0 for axis in axes)
    strokes = (1 + inside) * (y % 30 < 3) * (x % 40 < 15)
    return (image + rng.integers(0, 20, image.shape)).astype(dtype), strokes[plane]


if __name__ == "__main__":
    compile_engine(*sys.argv[1:])
