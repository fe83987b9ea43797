"""Adding results to the viewer, and updating them without losing anyone's painting."""

import zlib
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels

from .source import Source

KEY = "eigenseg"  # of our entry in a layer's metadata


def record(layer: Any) -> dict[str, Any]:
    """Return what we stored on a layer; empty if it is not ours."""
    return dict(layer.metadata.get(KEY, {})) if layer is not None else {}


def find_layer(viewer: ViewerModel, source: Source, kind: str) -> Labels | None:
    """Return the latest layer of this kind that we made for the source. Copies do not count."""
    own = [
        layer
        for layer in viewer.layers
        if record(layer).get("identity") == (kind, source.layer.unique_id, layer.unique_id)
    ]
    return max(own, key=lambda layer: record(layer)["number"], default=None)


def show_labels(
    viewer: ViewerModel, source: Source, kind: str, labels: Any, details: dict[str, Any]
) -> Labels:
    """Put labels over their image, in place of earlier ones unless those have been edited."""
    data, placement = labels.reshape(source.layer_shape), source.placement()
    layer = find_layer(viewer, source, kind)
    number = record(layer).get("number", 0) + 1
    if (
        layer is None
        or layer.data.shape != data.shape
        or _checksum(layer.data) != record(layer)["checksum"]
    ):
        layer = Labels(data, name=f"{source.layer.name} {kind}", opacity=0.5, **placement)
    else:
        layer.data, layer.visible = data, True
        for name, value in placement.items():
            if not np.array_equal(getattr(layer, name), value):  # each change redraws
                setattr(layer, name, value)
    identity = (kind, source.layer.unique_id, layer.unique_id)
    own = {"identity": identity, "number": number, "checksum": _checksum(data)}
    layer.metadata = layer.metadata | {KEY: details | own}
    if layer not in viewer.layers:
        viewer.add_layer(layer)
    return layer


def _checksum(data: Any) -> int:
    # Unlike paint events, this also notices edits by scripts and other plugins.
    return zlib.crc32(np.ascontiguousarray(data).data)
