"""Take a slide of a million nuclei from disk to objects.csv, and report the peak memory."""

import argparse
import itertools
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import imagecodecs
import numpy as np
import tifffile
from objects import nuclei
from slide import MEASURED

TILE, PATCH = 512, 2048
PITCH = 20  # pixels for each nucleus along each axis, so that 20,000² has a million
STAIN, GLASS = np.array([0.65, 0.70, 0.29]), 240  # haematoxylin


def write_slide(path: Path, side: int) -> None:
    """Repeat a patch of stained nuclei, as a JPEG-tiled RGB TIFF."""
    density = nuclei(PATCH, PITCH)[..., None] / 1500
    patch = (GLASS * 10 ** (-density * STAIN)).astype(np.uint8)
    corners = range(0, PATCH, TILE)
    tiles = [
        [bytes(imagecodecs.jpeg8_encode(patch[y:, x:][:TILE, :TILE].copy(), 85)) for x in corners]
        for y in corners
    ]
    places = itertools.product(range(-(-side // TILE)), repeat=2)
    tifffile.imwrite(
        path,
        (tiles[row % len(tiles)][column % len(tiles)] for row, column in places),
        shape=(side, side, 3),
        dtype="uint8",
        tile=(TILE, TILE),
        compression="jpeg",
        photometric="rgb",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to eigenseg.")
    parser.add_argument("--side", type=int, default=20_000)
    known, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        write_slide(path := Path(folder, "slide.tif"), known.side)
        command = ["segment", path, "-o", Path(folder, "out"), "-k", "2", "--objects", "1"]
        start = perf_counter()
        output = subprocess.check_output([sys.executable, "-c", MEASURED, *command, *options])
        wall, (cpu, peak) = perf_counter() - start, map(float, output.split()[-2:])
        with Path(folder, "out", "objects.csv").open("rb") as table:
            rows = sum(1 for _ in table) - 1
    print(f"{rows:,} rows in {wall:.0f} s, {cpu:.0f} s of CPU, peak {peak / 1024:.0f} MB")
