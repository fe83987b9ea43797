"""Time `result.objects` at two sizes, and the object table beside scikit-image's.

With --splitting it runs on version 0.1.0 too.
"""

import argparse
from functools import partial
from time import process_time

import numpy as np
from common import K, medians, micrograph
from scipy import ndimage as ndi
from skimage.measure import regionprops_table

from napari_eigenseg import object_table, segment

PROPERTIES = (
    *("label", "area", "centroid", "equivalent_diameter_area", "perimeter", "axis_major_length"),
    *("axis_minor_length", "eccentricity", "solidity", "bbox"),
    *("intensity_mean", "intensity_std", "intensity_max"),
)


def nuclei(side: int, pitch: int = 30) -> np.ndarray:
    """Return noisy ellipses, one for each pitch², of which some touch. They repeat every 2048."""
    rng, patch = np.random.default_rng(0), np.zeros((2048, 2048), np.float32)
    y, x = np.indices((2 * pitch, 2 * pitch)) - pitch
    for corner in np.ndindex(2 * (round(len(patch) / pitch),)):
        top, left = (np.array(corner) + rng.uniform(0, 0.5, 2)) * pitch - pitch
        angle, radius = rng.uniform(0, np.pi), rng.uniform(0.24, 0.34) * pitch
        along, across = y * np.cos(angle) + x * np.sin(angle), x * np.cos(angle) - y * np.sin(angle)
        rows, columns = np.nonzero(np.hypot(along / 1.2, across * 1.2) < radius)
        patch[rows + int(top) - pitch, columns + int(left) - pitch] = rng.uniform(700, 1200)
    image = np.pad(
        ndi.gaussian_filter(patch, 1, mode="wrap").astype("u2"), (0, side - 2048), "wrap"
    )
    return image + rng.integers(100, 200, image.shape, np.uint16)


def time_splitting() -> None:
    print("| Image | Side | Objects | Seconds | Of CPU | ns for a pixel |")
    for name, draw, k, label in (("nuclei", nuclei, 2, 2), ("micrograph", micrograph, K, 1)):
        for side, rounds in ((2048, 5), (8192, 1)):
            split = partial(segment(draw(side), k).objects, label)
            count, start = split().max(), process_time()
            wall = medians({name: split}, rounds)[name]
            cpu = (process_time() - start) / (rounds + 1)
            cells = name, side, count, f"{wall:.3f}", f"{cpu:.3f}", f"{1e9 * wall / side**2:.0f}"
            print("|", " | ".join(map(str, cells)), "|", flush=True)


def time_table() -> None:
    for side in (2048, 6144):
        image = nuclei(side)
        labels = segment(image, 2).objects(2)
        seconds = medians({"ours": partial(object_table, labels, image)})["ours"]
        print(f"The table of {labels.max():,} objects: {seconds:.3f} s")
        if side == 2048:
            theirs = medians({"theirs": partial(regionprops_table, labels, image, PROPERTIES)}, 1)
            print(f"regionprops_table takes {theirs['theirs'] / seconds:.0f} times as long")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splitting", action="store_true", help="leave the table out")
    splitting_only = parser.parse_args().splitting
    time_splitting()
    if not splitting_only:
        time_table()
