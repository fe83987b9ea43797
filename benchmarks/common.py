"""Test images and timing for the benchmarks."""

import statistics
from time import perf_counter

import numpy as np
from scipy import ndimage as ndi
from skimage.data import immunohistochemistry

from napari_eigenseg import segment

K, ROUNDS = 4, 5


def micrograph(side: int, picture: np.ndarray | None = None) -> np.ndarray:
    """Mirror a real micrograph up to this size, with fresh noise so that no tile repeats."""
    tile = (immunohistochemistry() if picture is None else picture)[:side, :side]
    image = np.pad(tile, [(0, side - size) for size in tile.shape[:2]] + [(0, 0)], "symmetric")
    return image ^ np.random.default_rng(0).integers(0, 4, image.shape, np.uint8)


def cube(side: int, channels: int) -> np.ndarray:
    """Mix the micrograph's colours into many noisy channels, which come last."""
    rng = np.random.default_rng(0)
    mixed = micrograph(side) @ rng.integers(0, 5, (3, channels), np.uint16)
    return mixed + rng.integers(0, 200, mixed.shape, np.uint16)


def markers(side: int, channels: int) -> np.ndarray:
    """Return channels that each show blobs of their own, so that none can be dropped."""
    rng = np.random.default_rng(0)
    fields = ndi.gaussian_filter(rng.normal(size=(channels, side // 4, side // 4)), (0, 3, 3))
    heights = (fields / fields.std() - 1).clip(0, 0.5).repeat(4, axis=1).repeat(4, axis=2)
    return rng.poisson(20 + 400 * heights).astype(np.uint16)


def strokes_for(image: np.ndarray) -> np.ndarray:
    """Keep five dabs, 7 pixels wide, in each class of an unaided result."""
    labels, rng = segment(image, K).labels, np.random.default_rng(0)
    dabs = np.zeros(labels.shape, bool)
    for label in range(1, K + 1):
        for place in rng.choice(np.flatnonzero(labels == label), 5):
            y, x = np.unravel_index(place, labels.shape)
            dabs[y : y + 7, x : x + 7] = True
    return dabs * labels


def medians(runs: dict, rounds: int = ROUNDS) -> dict[str, float]:
    """Time the runs in turns, so that a busy spell hits all alike, after one round to warm up."""
    seconds = {name: [] for name in runs}
    for _ in range(rounds + 1):
        for name, run in runs.items():
            start = perf_counter()
            run()
            seconds[name].append(perf_counter() - start)
    return {name: statistics.median(times[1:]) for name, times in seconds.items()}
