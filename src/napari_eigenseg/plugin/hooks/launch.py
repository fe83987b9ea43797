"""Starting napari with the plugin open."""

from collections.abc import Sequence
from importlib import import_module

import napari
from napari.layers import Layer

from ...io.sources import list_sources, open_source, stem_of
from ..layers.layer_data import as_layer


def open_viewer(images: Sequence[str], run: bool) -> napari.Viewer:
    """Show files, folders and samples beside the Segment widget."""
    try:
        import_module("qtpy.QtWidgets")
    except ImportError as error:
        raise ValueError(
            f"napari's window needs Qt ({error}). "
            'Install it with: pip install "napari-eigenseg[qt]"'
        ) from error
    sources = list_sources(images) if images else []
    layers = [as_layer(stem_of(source), open_source(source)) for source in sources]
    viewer = napari.Viewer()
    for source, layer in zip(sources, layers, strict=True):
        viewer.add_layer(Layer.create(*layer)).metadata["source"] = source  # for a project
    _, widget = viewer.window.add_plugin_dock_widget("napari-eigenseg", "Segment")
    if run:
        widget.run()
    return viewer
