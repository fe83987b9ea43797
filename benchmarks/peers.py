"""Time warm runs beside the peers. docs/benchmarks.md has the set-up."""

from functools import partial

import numpy as np
from common import K, cube, medians, micrograph, strokes_for
from skimage import feature, graph, segmentation
from sklearn.cluster import KMeans, MiniBatchKMeans
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier

from napari_eigenseg import segment

RECIPES = ("colour", "flat_field", "compressed", "ridges", "roughness", "texture")


def tuned_ncut(image: np.ndarray) -> np.ndarray:
    import torch
    from ncut_pytorch import Ncut, kway_ncut

    places = np.indices(image.shape[:2], np.float32).reshape(2, -1).T / len(image)
    points = torch.from_numpy(np.hstack([image.reshape(-1, 3) / np.float32(255), places]))
    solver = Ncut(n_eig=20, n_sample=2048, n_sample2=256, chunk_size=4096)
    return kway_ncut(solver.fit_transform(points)[:, :K]).argmax(1).numpy()


def mini_batches(image: np.ndarray) -> np.ndarray:
    # With no tolerance, scikit-learn 1.9 takes hundreds of steps that each touch every pixel.
    solver = MiniBatchKMeans(K, tol=0.01, random_state=0)
    return solver.fit_predict(image.reshape(-1, 3).astype(np.float32))


def slic_and_cut(image: np.ndarray) -> np.ndarray:
    pieces = segmentation.slic(image, 400, compactness=30)
    return graph.cut_normalized(
        pieces, graph.rag_mean_color(image, pieces, mode="similarity"), rng=0
    )


def forest(image: np.ndarray, strokes: np.ndarray) -> np.ndarray:
    bank = feature.multiscale_basic_features(image.astype(np.float32), channel_axis=-1, sigma_max=8)
    trees = RandomForestClassifier(50, random_state=0).fit(bank[strokes > 0], strokes[strokes > 0])
    return trees.predict(bank.reshape(-1, bank.shape[-1]))


def pca_and_kmeans(pixels: np.ndarray) -> np.ndarray:
    scores = PCA(8).fit_transform(pixels.reshape(-1, pixels.shape[-1]).astype(np.float32))
    return KMeans(K, random_state=0).fit_predict(scores)


def compare(title: str, runs: dict, rounds: int = 5) -> None:
    """The first run is the peer."""
    seconds = medians(runs, rounds)
    for name, time in seconds.items():
        ratio = next(iter(seconds.values())) / time
        print(f"{title:12} {name:24} {time:7.3f} s  {ratio:5.1f} × the peer's speed", flush=True)


def main() -> None:
    for side in (512, 2048):
        image = micrograph(side)
        run = partial(segment, image, K)
        regions = {"regions": partial(run, target="regions")}
        ours = {
            "classes, Nyström": run,
            "classes, random walk": partial(run, method="random_walk"),
            "classes, automatic k": partial(segment, image),
            "scribbles": partial(run, scribbles=strokes_for(image)),
        } | {f"features={name}": partial(run, features=name) for name in RECIPES}
        compare(f"{side}²", {"tuned ncut-pytorch": partial(tuned_ncut, image)} | ours | regions)
        compare(f"{side}²", {"SLIC and cut_normalized": partial(slic_and_cut, image)} | regions, 2)
    compare("2048²", {"MiniBatchKMeans": partial(mini_batches, image), "classes": run})
    strokes = strokes_for(image := micrograph(1024))
    ours = {"scribbles": partial(segment, image, scribbles=strokes)}
    compare("1024²", {"random forest": partial(forest, image, strokes)} | ours, 3)
    ours = {"classes": partial(segment, pixels := cube(1024, 100), K, axes="YXC")}
    compare("1024² × 100", {"PCA and KMeans": partial(pca_and_kmeans, pixels)} | ours)


if __name__ == "__main__":
    main()
