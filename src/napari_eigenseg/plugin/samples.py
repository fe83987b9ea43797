"""The entries of File > Open Sample."""

from functools import partial
from typing import Any

import numpy as np

from ..io.samples import load_sample
from ..spectral.compiled import Array

LayerData = tuple[Array, dict[str, Any], str]


def image_layer(name: str, pixels: Array, axes: str | None) -> LayerData:
    """Describe a layer with Y and X last, as napari shows them, and its axes named."""
    if axes is None:
        return pixels, {"name": name}, "image"
    order = [axis for axis in "CTZYXS" if axis in axes]
    pixels = pixels.transpose([axes.index(axis) for axis in order])
    if "S" in axes and pixels.shape[-1] < 3:  # napari has no grey with alpha
        pixels = np.take(pixels, [0, 0, 0, 1][: 2 + pixels.shape[-1]], axis=-1)
    labels = tuple(axis.lower() for axis in order if axis != "S")
    return pixels, {"name": name, "rgb": "S" in axes, "axis_labels": labels}, "image"


def sample_layers(name: str) -> list[LayerData]:
    """Return the sample's image, after a hidden layer of true classes if it has one."""
    sample = load_sample(name)
    layers = [image_layer(name, sample.image, sample.axes)]
    if sample.truth is not None:
        options: dict[str, Any] = {"name": f"{name} truth", "visible": False}
        options["axis_labels"] = layers[0][1]["axis_labels"][-sample.truth.ndim :]
        layers.insert(0, (sample.truth, options, "labels"))
    if sample.spacing is not None:
        for _, options, _ in layers:
            channels = len(options["axis_labels"]) - len(sample.spacing)
            options["scale"] = (1,) * channels + sample.spacing
            options["units"] = ("pixel",) * channels + ("um",) * len(sample.spacing)
    return layers


immunohistochemistry = partial(sample_layers, "immunohistochemistry")
cell = partial(sample_layers, "cell")
nuclei = partial(sample_layers, "nuclei")
grains = partial(sample_layers, "grains")
spheres = partial(sample_layers, "spheres")
