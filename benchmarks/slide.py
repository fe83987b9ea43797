"""Take a scanner's JPEG-tiled pyramid to labels and a table, beside decoding its tiles once."""

import argparse
import itertools
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter, process_time

import imagecodecs
import numpy as np
import tifffile

from napari_eigenseg.io.samples import load_sample

TILE, QUALITY = 256, 70  # as Aperio's scanners write
MEASURED = (
    "import time; from napari_eigenseg.cli import app; app(standalone_mode=False);"
    "print(time.process_time(), open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
)


def write_slide(path: Path, side: int) -> None:
    """Repeat the stained sample, so that tissue covers the whole slide."""
    tissue, rng = load_sample("immunohistochemistry")[0].data, np.random.default_rng(0)
    corners = rng.integers(0, len(tissue) - TILE, (37, 2))
    parts = (np.ascontiguousarray(tissue[y : y + TILE, x : x + TILE]) for y, x in corners)
    tiles = [bytes(imagecodecs.jpeg8_encode(part, QUALITY)) for part in parts]
    layout = {"dtype": "uint8", "tile": (TILE, TILE), "compression": "jpeg", "photometric": "rgb"}
    with tifffile.TiffWriter(path, bigtiff=True) as file:
        for level, size in enumerate([side, side // 4, side // 16]):
            level_tiles = itertools.islice(itertools.cycle(tiles), (-(-size // TILE)) ** 2)
            place = {"subfiletype": 1} if level else {"subifds": 2}
            file.write(level_tiles, shape=(size, size, 3), **layout, **place)


def decode(path: Path) -> tuple[float, float]:
    """Return the wall and CPU seconds of decoding every tile of the finest level, on one thread."""
    wall, cpu = perf_counter(), process_time()
    with tifffile.TiffFile(path) as file:
        for _ in file.pages.first.segments(maxworkers=1, buffersize=2**24):
            pass
    return perf_counter() - wall, process_time() - cpu


def segment(path: Path) -> tuple[float, float, float]:
    """Return the command's wall and CPU seconds, and its peak memory in MB."""
    arguments = ["segment", path, "-o", path.with_suffix(""), "-k", "3"]
    start = perf_counter()
    cpu, peak = subprocess.check_output([sys.executable, "-c", MEASURED, *arguments]).split()[-2:]
    return perf_counter() - start, float(cpu), int(peak) / 1024


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=40_000)
    with tempfile.TemporaryDirectory() as folder:
        write_slide(path := Path(folder) / "slide.tif", parser.parse_args().side)
        write_slide(small := Path(folder) / "small.tif", 4096)
        segment(small)  # compiles
        decoding, (wall, cpu, peak) = decode(path), segment(path)
    print(f"decoding: {decoding[0]:.1f} s, {decoding[1]:.1f} s of CPU")
    print(f"eigenseg segment: {wall:.1f} s, {cpu:.1f} s of CPU, peak {peak:.0f} MB")
    print(f"ratio: {wall / decoding[0]:.1f}, and {cpu / decoding[1]:.1f} in CPU time")
