"""Opening saved labels, instruments' files and OME-Zarr as calibrated layers."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import napari
import numpy as np
from napari.utils.notifications import show_warning
from qtpy.QtCore import QTimer

from ...arrays.limits import is_large
from ...arrays.micrograph import Micrograph
from ...io.formats.registry import format_of
from ...io.project import ENDING
from ...io.read import describe, list_scenes, read_stored
from ...io.sources import stem_of
from ...model.legend import MAX_LABEL, ClassStyle
from ..layers.layer_data import IS_OWN, LEGEND, LayerData, as_channel_layers, as_layer, calibration
from ..layers.result_layers import colormap_of
from .scene_dock import offer_scenes

_ENDINGS = tuple(f".{kind}.ome.{end}" for kind in ("labels", "objects") for end in ("tif", "zarr"))


def get_reader(path: str | list[str]) -> Callable[[str], list[LayerData]] | None:
    """napari asks about every folder that it opens, and the files that `napari.yaml` lists."""
    if isinstance(path, str) and path.endswith(ENDING):
        return open_project
    if not isinstance(path, str) or not format_of(Path(path)):
        return None
    return None if Path(path).is_dir() and not describe(Path(path)) else read_file


def open_project(path: str) -> list[Any]:
    """Hand a project to the Segment widget, which adds its layers once they are read."""
    if (viewer := napari.current_viewer()) is None:
        raise ValueError("A project opens in napari's window. `eigenseg apply` takes it with none.")
    viewer.window.add_plugin_dock_widget("napari-eigenseg", "Segment")[1].files.open_project(path)
    return [(None,)]  # which tells napari that all is well, and that there are no layers yet


def read_file(path: str) -> list[LayerData]:
    """Open the first scene, and offer any others."""
    scenes, viewer = list_scenes(path), napari.current_viewer()
    layers = scene_layers(path, scenes[0] if scenes[1:] else None)
    if viewer is not None and layers[1:]:
        QTimer.singleShot(0, partial(_select_last, viewer, path, len(layers)))
    if viewer is not None and scenes[1:]:
        offer_scenes(viewer, Path(path).name, scenes, partial(scene_layers, path))
    elif scenes[1:]:
        show_warning(f"{Path(path).name} holds {len(scenes)} scenes, and only the first is open.")
    return layers


def _select_last(viewer: napari.Viewer, path: str, count: int) -> None:
    """napari selects only the last channel, and Segment would then use only that."""
    channels = viewer.layers[-count:]
    if channels and all(layer.source.path == path for layer in channels):
        viewer.layers.selection = channels


def scene_layers(path: str, scene: str | None) -> list[LayerData]:
    image = read_stored(path, scene)
    if Path(path).name.lower().endswith(_ENDINGS) or image.legend:
        return [_labels_layer(Path(path).stem.removesuffix(".ome"), image)]
    name = stem_of(path) if scene is None else f"{stem_of(path)} {scene}"
    return [as_layer(name, image)] if Path(path).is_dir() else as_channel_layers(name, image)


def _labels_layer(name: str, labels: Micrograph) -> LayerData:
    """Keep the saved order of axes, so that the labels lie over the image that they came from."""
    options: dict[str, Any] = {"name": name}
    if labels.axes is not None:
        options |= calibration(labels, labels.axes)
    if labels.legend and 0 < min(labels.legend) <= max(labels.legend) <= MAX_LABEL:
        legend = {label: ClassStyle(*style) for label, style in labels.legend.items()}
        options |= {
            "colormap": colormap_of(legend),
            "features": {"index": [*legend], "name": [style.name for style in legend.values()]},
            "metadata": {LEGEND: legend, IS_OWN: labels.is_own_labels},
        }
    # Labels that fit in memory can be painted, and a pyramid cannot.
    data = [labels.data, *labels.coarser] if is_large(labels.shape) else np.asarray(labels.data)
    return data, options, "labels"
