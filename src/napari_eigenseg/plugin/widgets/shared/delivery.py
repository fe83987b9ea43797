"""Putting an outcome into the viewer, and opening the docks that explain it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from napari.layers import Layer
from qtpy.QtCore import Qt

from ...jobs.rules import carried_rule, keep_rule
from ...layers.layer_data import LayerData
from ...layers.result_layers import originals, recalibrate, show_labels
from ...layers.state import Labelled, require_state, set_state
from ...layers.visibility import Spotlight
from ...layers.world import is_all_in_view
from ..inputs.panel import InputPanel
from ..spectrum_dock import SpectrumDock
from ..table_dock import TableDock

_DOCKS = {"Spectrum": SpectrumDock, "Table": TableDock}
_DOCK_HEIGHT = 285  # pixels: ten rows of the table, or the verdict over a plot


def add_beside(viewer: Any, extras: Sequence[LayerData], images: Sequence[Any]) -> None:
    """Add layers, and leave the selection and the images to segment as they were."""
    selection = list(viewer.layers.selection)
    for data in extras:
        viewer.add_layer(Layer.create(*data))
    viewer.layers.selection = images
    viewer.layers.selection = selection


def show_results(
    viewer: Any,
    inputs: InputPanel,
    spotlight: Spotlight,
    labelled: list[Labelled],
    targets: Mapping[int, Any],
) -> Any:
    """Fill a layer for each result, or else its target by image number. Return the one to show."""
    images, active = inputs.layers, viewer.layers.selection.active
    is_painting = active in inputs.choices.scribbles(images)
    layers = _fill_layers(viewer, labelled, targets)
    for each in map(require_state, layers):
        if each.model and not each.result.fit:  # so that a stroke teaches with the same channels
            inputs.tick_channels(each.source.layers, each.result.labeller.stack.channels)
    latest = {require_state(x).source.layer: x for x in layers}
    layer = next((x for image, x in latest.items() if image in images), layers[-1])
    state = require_state(layer)
    scribbles = inputs.choices.scribbles(state.source.layers) if state.origin else []
    for each in scribbles:  # keep them in sight
        if viewer.layers.index(each) < viewer.layers.index(layer):
            viewer.layers.move(viewer.layers.index(each), len(viewer.layers))
    # The brush stays in hand, even if the user has taken it to another image meanwhile.
    keeps_brush = is_painting and state.origin and active in viewer.layers
    if keeps_brush or scribbles:
        viewer.layers.selection.active = active if keeps_brush else scribbles[0]
    elif layers[1:]:
        viewer.layers.selection.active = layer
    shown = images if keeps_brush else state.source.layers
    if shown[0] in images and all(image in viewer.layers for image in images):
        inputs.select(images)
    if all(image in viewer.layers for image in shown):
        spotlight.show(shown)
    return layer


def _fill_layers(viewer: Any, labelled: list[Labelled], targets: Mapping[int, Any]) -> list[Any]:
    """New labels take over the object rule, and any spacing that was corrected after their fit."""
    carried = carried_rule(viewer, labelled)
    corrected = {id(s.uncorrected): s.source for s in originals(viewer).values() if s.uncorrected}
    layers: list[Any] = []
    for state, labels in labelled:  # a project may hold several results for one image
        target = state.origin and targets.get(state.origin.image_number)
        layers.append(show_labels(viewer, state, labels, target, spared=layers))
    for layer, (state, _) in zip(layers, labelled, strict=True):
        if source := corrected.get(id(state.source)):
            recalibrate(viewer, layer, source)
    if carried:
        layer = layers[carried.number]
        if carried.rule:
            keep_rule(viewer, layer, carried.rule, carried.source)
        set_state(layer, replace(require_state(layer), anchor=carried.anchor))
    return layers


def result_docks(viewer: Any) -> list[SpectrumDock | TableDock]:
    docks = viewer.window.dock_widgets.values()
    return [dock for dock in docks if isinstance(dock, SpectrumDock | TableDock)]


def show_dock(viewer: Any, name: str | None) -> None:
    """Show the one dock that a step needs. A small screen has no room for both."""
    tables = [dock for dock in result_docks(viewer) if isinstance(dock, TableDock)]
    resizes = any(dock.isVisible() for dock in tables) != (name == "Table")
    was_whole = resizes and is_all_in_view(viewer)
    _show_only(viewer, name)
    if was_whole:  # and so it stays, though the table takes its room from the canvas
        if (window := result_docks(viewer)[0].window()) and (layout := window.layout()):
            layout.activate()
        viewer.fit_to_view()


def _show_only(viewer: Any, name: str | None) -> None:
    for dock in result_docks(viewer):
        if (holder := dock.parentWidget()) and not isinstance(dock, _DOCKS.get(name or "", ())):
            holder.hide()
    if name is None:
        return
    is_new = not any(isinstance(dock, _DOCKS[name]) for dock in result_docks(viewer))
    holder, dock = viewer.window.add_plugin_dock_widget("napari-eigenseg", name)
    window = holder.parentWidget()
    if is_new and name == "Table":
        # Under the image, where a row has room; the columns at each side keep their height.
        window.setCorner(Qt.Corner.BottomLeftCorner, Qt.DockWidgetArea.LeftDockWidgetArea)
        window.setCorner(Qt.Corner.BottomRightCorner, Qt.DockWidgetArea.RightDockWidgetArea)
        window.addDockWidget(Qt.DockWidgetArea.BottomDockWidgetArea, dock.parentWidget())
    if is_new or holder.isHidden():
        holder.show()
        height = max(_DOCK_HEIGHT, window.height() // 3)
        window.resizeDocks([dock.parentWidget()], [height], Qt.Orientation.Vertical)
