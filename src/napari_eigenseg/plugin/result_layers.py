"""Adding results to the viewer, and updating them without losing anyone's painting."""

import weakref
import zlib
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels
from napari.utils.colormaps import CyclicLabelColormap
from qtpy.QtCore import QTimer

from ..image.legend import Legend, style_of
from .tasks import Labelling

KEY = "eigenseg"  # of our entry in a layer's metadata


def record(layer: Any) -> dict[str, Any]:
    """Return what we stored on a layer; empty if it is not ours."""
    return dict(layer.metadata.get(KEY, {})) if layer else {}


def labelling_of(layer: Any) -> Labelling | None:
    return record(layer).get("labelling")


def colormap_of(legend: Legend | None) -> CyclicLabelColormap:
    colours = [style_of(label, legend).colour for label in range(1, max([49, *(legend or ())]) + 1)]
    return CyclicLabelColormap(
        colors=["transparent", *colours], controls=np.linspace(0, 1, len(colours) + 2)
    )


def find_layer(viewer: ViewerModel, image: Any, kind: str) -> Labels | None:
    """Return the latest layer of this kind that we made for an image. Copies do not count."""
    own = [
        layer
        for layer in viewer.layers
        if record(layer).get("identity") == (kind, image.unique_id, layer.unique_id)
    ]
    return max(own, key=lambda layer: record(layer)["number"], default=None)


def show_labelling(viewer: ViewerModel, made: Labelling) -> Labels:
    """Put labels over their image, in place of earlier ones unless those have been edited."""
    source = made.source
    kind = f"class {made.object_class} objects" if made.object_class else "labels"
    data, placement = made.labels.reshape(source.layer_shape), source.placement()
    layer = find_layer(viewer, source.layer, kind)
    number = record(layer).get("number", 0) + 1
    if (
        layer is None
        or layer.ndim != data.ndim
        or _checksum(layer.data) != record(layer)["pristine"]
    ):
        name = f"{source.layer.name} {kind}"
        layer = Labels(data, name=name, opacity=0.5, colormap=colormap_of(None), **placement)
        _keep_measured(layer)
    else:
        layer.data, layer.visible = data, True
        for name, value in placement.items():
            if not np.array_equal(getattr(layer, name), value):  # each change redraws
                setattr(layer, name, value)
    identity, checksum = (kind, source.layer.unique_id, layer.unique_id), _checksum(data)
    _store(layer, made, identity=identity, number=number, pristine=checksum, measured=checksum)
    if layer not in viewer.layers:
        viewer.add_layer(layer)
    return layer


def current_table(layer: Labels) -> Any:
    """Return the layer's table, measured again if the labels have been edited."""
    made, checksum = record(layer)["labelling"], _checksum(layer.data)
    if checksum != record(layer)["measured"]:
        _store(layer, made := made.measured(np.asarray(layer.data)), measured=checksum)
    return made.table


def edit_classes(viewer: ViewerModel, layer: Labels, method: str, *arguments: Any) -> None:
    """Call one of the model's editing methods, and update every layer that the model made."""
    old = record(layer)["labelling"].model
    if old is None:
        raise ValueError("Only classes can be edited: regions and objects have no model.")
    new = getattr(old, method)(*arguments)
    moves = {a: b for a, b in zip(old.classes, new.classes, strict=True) if a != b}
    for other in viewer.layers:
        if (made := labelling_of(other)) is None or made.recipe is None or made.model != old:
            continue
        recipe = replace(made.recipe, edits=(*made.recipe.edits, (method, arguments)))
        data = _moved(other.data, moves)
        if moves:
            other.data = data
        if (spectrum := made.spectrum) and moves:  # its points follow their classes
            spectrum = replace(spectrum, embedding_labels=_moved(spectrum.embedding_labels, moves))
        made = replace(made, model=new, recipe=recipe, spectrum=spectrum).measured(data)
        _store(other, made, measured=_checksum(data), pristine=None)


def _keep_measured(layer: Labels) -> None:
    """Measure the layer again, for its features, after each pause in painting."""
    pause, reference = QTimer(), weakref.ref(layer)
    pause.setSingleShot(True)
    pause.timeout.connect(lambda: labelling_of(alive := reference()) and current_table(alive))

    def restart() -> None:
        pause.start(300)

    def on_paint(event: Any) -> None:
        event.source.events.set_data.connect(restart)  # undoing sends only this
        restart()

    layer.events.paint.connect(on_paint)


def _moved(labels: Any, moves: dict[int, int]) -> Any:
    moved = np.array(labels)
    for old, new in moves.items():
        moved[moved == old] = new
    return moved


def _store(layer: Labels, made: Labelling, **bookkeeping: Any) -> None:
    """Keep the labelling on its layer, with the parts that scripts want in plain sight."""
    plain = {
        "settings": made.settings and asdict(made.settings),
        "axes": made.source.axes,
        "spacing": made.source.spacing,
        "level": made.source.level,
        "model": made.model,
        "spectrum": made.spectrum,
        "seconds": made.seconds,
        "table": made.table,
        "labelling": replace(made, labels=None),
    }
    layer.metadata = layer.metadata | {KEY: record(layer) | plain | bookkeeping}
    colormap = colormap_of(made.legend)
    if not np.array_equal(colormap.colors, layer.colormap.colors):
        layer.colormap = colormap
    layer.features = _one_row_each(made.table).rename(columns={"label": "index"})


def _one_row_each(table: Any) -> Any:
    """Pool a class's frames, since a layer has one row of features for each label."""
    if table["label"].is_unique:
        return table
    means = [column for column in table if column.startswith("mean_")]
    pooled = table.assign(**{c: table[c] * table["pixels"] for c in means}).drop(columns="frame")
    pooled = pooled.groupby(["label", "name"], as_index=False).sum()
    pooled[means] = pooled[means].div(pooled["pixels"], axis=0)
    return pooled.assign(fraction=pooled["pixels"] / pooled["labelled_pixels"])


def _checksum(data: Any) -> int:
    # Unlike paint events, this also notices edits by scripts and other plugins.
    return zlib.crc32(np.ascontiguousarray(data).data)
