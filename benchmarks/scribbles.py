"""Time `segment` with scribbles, and the engine's share of the wait after a further stroke.

python benchmarks/scribbles.py segment [SIDE ...]   # also runs on earlier releases
python benchmarks/scribbles.py stroke [SIDE ...]    # a fit on a kept survey, and a preview
python benchmarks/scribbles.py learned [SIDE ...]   # likewise, once the tokens are there
"""

import sys
from functools import partial

import numpy as np
from common import medians, micrograph, strokes_for
from scipy import sparse
from skimage import data

from napari_eigenseg import segment

PREVIEW = {"Y": range(300, 684), "X": range(300, 684)}


def mirrored(tile: np.ndarray, side: int) -> np.ndarray:
    tile = tile[:side, :side]
    margins = [(0, side - size) for size in tile.shape[:2]] + [(0, 0)] * (tile.ndim - 2)
    return np.pad(tile, margins, "symmetric")


def time_segment(side: int) -> None:
    images = {"stained": micrograph}
    if side <= 4096:
        images["grey"] = partial(mirrored, data.gravel())
        images["photograph"] = partial(mirrored, data.coffee())
    for name, make in images.items():
        image = make(side)
        run = partial(segment, image, scribbles=strokes_for(image))
        seconds = medians({name: run}, 5 if side <= 4096 else 2)[name]
        print(f"{side}² {name:11} {seconds:6.3f} s {seconds / side**2 * 1e9:4.0f} ns a pixel")


def time_stroke(side: int, features: str | None) -> None:
    from napari_eigenseg import Settings
    from napari_eigenseg.arrays.stack import Stack
    from napari_eigenseg.pipeline.maps import label_window
    from napari_eigenseg.pipeline.request import Request
    from napari_eigenseg.pipeline.result import cut_all
    from napari_eigenseg.utils.progress import Stages, ignore

    image = micrograph(side)
    strokes, settings = sparse.coo_array(strokes_for(image)), Settings(features=features)
    ask = partial(Request.of, [Stack.of(image)], None, settings, [strokes])
    survey = ask().survey(Stages())

    def refit():
        request = ask()
        return cut_all(request, request.fit(Stages(), survey), Stages())[0]

    labeller = refit().labeller
    runs = {"fit": refit, "preview": partial(label_window, labeller, PREVIEW, ignore)}
    print(f"{side}²", *(f"{name} {1000 * took:.0f} ms" for name, took in medians(runs).items()))


if __name__ == "__main__":
    task, sides = sys.argv[1], [*map(int, sys.argv[2:])]
    if task == "segment":
        for side in sides or [1024, 2048, 8192]:
            time_segment(side)
    else:
        for side in sides or [1024, 2048, 8192]:
            time_stroke(side, "learned" if task == "learned" else None)
