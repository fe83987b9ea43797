"""Starting napari with the plugin open."""

from collections.abc import Sequence
from pathlib import Path

import napari
from napari.layers import Layer

from ..io.read import read_file
from .samples import image_layer, sample_layers


def open_viewer(images: Sequence[Path | str], run: bool) -> napari.Viewer:
    """Show files (paths) and samples (names) beside the Segment widget."""
    layers = []
    for image in images:
        if isinstance(image, str):
            layers += sample_layers(image)
            continue
        try:
            layers.append(image_layer(image.stem, *read_file(image)))
        except ValueError as error:
            raise ValueError(f"{image}: {error}") from error
    viewer = napari.Viewer()
    for layer in layers:
        viewer.add_layer(Layer.create(*layer))
    _, widget = viewer.window.add_plugin_dock_widget("napari-eigenseg", "Segment")
    if run:
        widget.segment_button.native.click()
    return viewer
