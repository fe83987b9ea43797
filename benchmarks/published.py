"""Rerun the published experiments on tables of points. docs/published.md has the set-up.

python benchmarks/published.py FOLDER [shapes] [exact] [walk] [million]

FOLDER holds mushrooms.npz and mnist_5k.npz, with X and y. With no part named, all run.
"""

import sys
from pathlib import Path
from time import perf_counter

import numpy as np
from scipy.optimize import linear_sum_assignment
from skimage.data import immunohistochemistry
from sklearn.cluster import SpectralClustering
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.metrics import normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

from napari_eigenseg import ExactSpectralClustering as Exact
from napari_eigenseg import NystromSpectralClustering as Nystrom
from napari_eigenseg import RandomWalkSpectralClustering as Walk
from napari_eigenseg import segment

N, SEEDS = 100_000, range(5)


def shapes(n: int) -> dict:
    blobs, which = make_blobs(
        n, centers=[[0, 0], [1.5, 0], [0, 1.5]], cluster_std=0.2, random_state=0
    )
    return {
        "moons": make_moons(n, noise=0.05, random_state=0),
        "circles": make_circles(n, noise=0.05, factor=0.5, random_state=0),
        "blobs": (blobs @ [[0.6, -0.6], [-0.4, 0.8]] * 2, which),
    }


def f_score(truth: np.ndarray, labels: np.ndarray) -> float:
    """Mean F1 over the true classes, under the best one-to-one matching."""
    counts = contingency_matrix(truth, labels)
    f1 = 2 * counts / (counts.sum(0) + counts.sum(1, keepdims=True))
    return f1[linear_sum_assignment(-f1)].sum() / len(counts)


def measure(name: str, model: type, table: tuple, seeds=SEEDS, **options) -> float:
    """Print the mean scores, and return the median seconds, which leave out a cold first run."""
    points, truth = table
    runs = []
    for seed in seeds:
        start = perf_counter()
        fitted = model(n_clusters=len(set(truth)), random_state=seed, **options).fit(points)
        labels = np.asarray(fitted.labels_)
        seconds = perf_counter() - start
        runs.append((f_score(truth, labels), normalized_mutual_info_score(truth, labels), seconds))
    (f, nmi, _), seconds = np.mean(runs, axis=0), np.median(runs, axis=0)[2]
    print(f"  {name:38} F {f:.3f}  NMI {nmi:.3f}  {seconds:7.3f} s", flush=True)
    return seconds


def nystrom_on_shapes() -> None:
    paper = {"sigma": 0.2, "sampler": "uniform", "max_samples": N}
    for name, table in shapes(N).items():
        print(f"{N:,} {name}")
        for m in (40, 100, 200):
            for variant in ("adaptive", "li"):
                measure(
                    f"m = {m}, {variant}", Nystrom, table, n_landmarks=m, variant=variant, **paper
                )
    print("The γ sweep, on blobs with m = 200")
    for gamma in (0.001, 0.005, 0.01, 0.05, 0.1, 0.3):
        measure(f"γ = {gamma}", Nystrom, shapes(N)["blobs"], gamma=gamma, **paper)


def nystrom_against_exact(folder: Path) -> None:
    for name, sigma, kept in (("mushrooms", 3.5, [0, 1]), ("mnist_5k", 5 * 255, [2, 4, 6])):
        file = np.load(folder / f"{name}.npz")
        rows = np.isin(file["y"].ravel(), kept)
        table = file["X"][rows].astype(float), file["y"].ravel()[rows]
        print(f"{name}, classes {kept}, {rows.sum():,} rows")
        exact = measure("exact", Exact, table, seeds=range(3), sigma=sigma)
        for m in (40, 80):
            options = {"sigma": sigma, "sampler": "uniform", "n_components": None}
            ours = measure(f"m = {m}", Nystrom, table, n_landmarks=m, **options)
            print(f"  {exact / ours:.0f} times as fast")


def walk_against_standard() -> None:
    for n in (2000, 20_000):
        table = make_blobs(n, 8, centers=4, cluster_std=4, random_state=0)
        print(f"{n:,} overlapping blobs in 8 dimensions")
        options = {"affinity": "nearest_neighbors", "eigen_solver": "lobpcg"}
        standard = measure("scikit-learn", SpectralClustering, table, seeds=range(3), **options)
        print(f"  {standard / measure('walk', Walk, table):.1f} times as fast")
    image = immunohistochemistry()
    for _ in range(2):
        seconds = sum(segment(image, 4, method="random_walk").seconds.values())
    print(f"A 512² RGB image, k = 4, by the walk: {seconds:.2f} s")


def a_million_points() -> None:
    from dask_ml.cluster import SpectralClustering as DaskSpectral

    table = shapes(10**6)["blobs"]
    print("1,000,000 blobs")
    times = []
    for components in (10, 30, 100):
        options = {"n_components": components, "persist_embedding": True, "gamma": 1.0}
        options["kmeans_params"] = {"init": "random", "max_iter": 20}
        times.append(
            measure(f"dask-ml, {components} components", DaskSpectral, table, [0], **options)
        )
    for model in (Nystrom, Walk):
        print(f"  {min(times) / measure(model.__name__, model, table):.1f} times the fastest")


if __name__ == "__main__":
    parts = {
        "shapes": nystrom_on_shapes,
        "exact": lambda: nystrom_against_exact(Path(sys.argv[1])),
        "walk": walk_against_standard,
        "million": a_million_points,
    }
    for part in sys.argv[2:] or parts:
        parts[part]()
