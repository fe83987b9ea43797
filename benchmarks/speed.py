"""Time warm runs beside the peers, and measure memory. docs/benchmarks.md has the set-up."""

import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np
import tifffile

from napari_eigenseg import run_batch, segment
from napari_eigenseg.io.samples import load_sample

K, ROUNDS = 4, 5
METHODS = ("nystrom", "random_walk")


def micrograph(side: int) -> np.ndarray:
    """Mirror a real micrograph up to this size, with fresh noise so that no tile repeats."""
    tile = load_sample("immunohistochemistry")[0].data
    image = np.pad(tile, [(0, side - len(tile))] * 2 + [(0, 0)], "symmetric")
    return image ^ np.random.default_rng(0).integers(0, 4, image.shape, np.uint8)


def tuned_ncut(image: np.ndarray) -> np.ndarray:
    import torch
    from ncut_pytorch import Ncut, kway_ncut

    places = np.indices(image.shape[:2], np.float32).reshape(2, -1).T / len(image)
    points = torch.from_numpy(np.hstack([image.reshape(-1, 3) / np.float32(255), places]))
    modes = Ncut(n_eig=20, n_sample=2048, n_sample2=256, chunk_size=4096).fit_transform(points)
    return kway_ncut(modes[:, :K]).argmax(1).numpy()


def strokes_for(image: np.ndarray) -> np.ndarray:
    """Keep a few dabs of an unaided result."""
    dabs = (np.indices(image.shape[:2]) % (len(image) // 4) < 7).all(axis=0)
    return np.roll(dabs, 40, axis=(0, 1)) * segment(image, K).labels


def side_by_side(side: int) -> None:
    image = micrograph(side)
    strokes = strokes_for(image)
    runs = {
        "tuned ncut-pytorch": lambda: tuned_ncut(image),
        "classes, nystrom": lambda: segment(image, K, method="nystrom"),
        "classes, random_walk": lambda: segment(image, K, method="random_walk"),
        "classes, automatic k": lambda: segment(image),
        "regions": lambda: segment(image, K, target="regions"),
        "scribbles": lambda: segment(image, scribbles=strokes),
    }
    compare(f"{side}²", runs)


def compare(title: str, runs: dict) -> None:
    """Time the runs beside the first, which is the peer."""
    seconds = {name: [] for name in runs}
    for _ in range(ROUNDS + 1):  # in turns, so that a busy spell hits all alike
        for name, run in runs.items():
            start = perf_counter()
            run()
            seconds[name].append(perf_counter() - start)
    medians = {name: statistics.median(times[1:]) for name, times in seconds.items()}
    for name, median in medians.items():
        ratio = next(iter(medians.values())) / median
        print(f"{title}  {name:24} {median:7.3f} s  {ratio:5.1f} × the peer's speed", flush=True)


def memory(side: int, method: str) -> None:
    """Print the peak resident memory of a process's first run, beyond the image and imports."""

    def megabytes(field: str) -> float:
        return int(Path("/proc/self/status").read_text().split(field)[1].split()[0]) / 1024

    image = micrograph(side)
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    before = megabytes("VmRSS:")
    labels = segment(image, K, method=method).labels
    extra = megabytes("VmHWM:") - before
    print(f"{side}²  {method:12} {extra:4.0f} MB, of which labels {labels.nbytes / 2**20:.0f}")


def many_channels() -> None:
    from sklearn.cluster import KMeans
    from sklearn.decomposition import PCA

    rng = np.random.default_rng(0)
    spectra = rng.integers(0, 5, (3, 100), np.uint16)
    cube = micrograph(1024) @ spectra + rng.integers(0, 200, (1024, 1024, 100), np.uint16)

    def peer() -> np.ndarray:
        scores = PCA(8).fit_transform(cube.reshape(-1, 100).astype(np.float32))
        return KMeans(K, random_state=0).fit_predict(scores)

    compare(
        "1024² × 100", {"PCA and KMeans": peer, "classes": lambda: segment(cube, K, axes="YXC")}
    )


def batch() -> None:
    """Print where a batch's time goes, for files that are stored plain and compressed."""
    image = micrograph(2048)
    model = segment(image, K).model
    for compression in (None, "lzw"):
        with tempfile.TemporaryDirectory() as folder:
            tifffile.imwrite(f"{folder}/0.tif", image, compression=compression)
            for number in range(1, 60):
                shutil.copy(f"{folder}/0.tif", f"{folder}/{number}.tif")
            seconds = run_batch(model, folder, f"{folder}/results").seconds
        print(f"60 × 2048², {compression}:", *(f"{name} {s:.1f} s" for name, s in seconds.items()))


def command_line() -> None:
    eigenseg = Path(sys.executable).with_name("eigenseg")
    with tempfile.TemporaryDirectory() as folder:
        files = [f"{folder}/{number}.tif" for number in range(10)]
        for file in files:
            tifffile.imwrite(file, micrograph(2048))
        options = ["-o", f"{folder}/results", "-k", str(K), "--overwrite"]
        for name, arguments in {
            "--help": ["--help"],
            "segment, one 2048² file": ["segment", files[0], *options],
            "segment, ten 2048² files": ["segment", *files, *options],
        }.items():
            start = perf_counter()
            subprocess.run([eigenseg, *arguments], check=True, stdout=subprocess.DEVNULL)
            print(f"eigenseg {name:26} {perf_counter() - start:.2f} s")


if __name__ == "__main__":
    if sys.argv[1:]:
        memory(int(sys.argv[1]), sys.argv[2])
    else:
        for size in (512, 2048):
            side_by_side(size)
        for size in (2048, 8192):
            for name in METHODS:
                subprocess.run([sys.executable, __file__, str(size), name], check=True)
        many_channels()
        batch()
        command_line()
