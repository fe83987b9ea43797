"""Showing new labels for a small part of a layer at once, while the rest are under way."""

import math
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels

from ...model.legend import Legend
from .result_layers import has_colours
from .source import Crop, Source
from .world import part_in_view, pixel_at

FIRST_PIXELS = 384**2  # these come first, so that the wait does not depend on the image's size


def focus_of(viewer: ViewerModel, source: Source) -> tuple[int, ...] | None:
    """Return the pixel under the brush, which is where a user who paints is looking."""
    is_painting = getattr(viewer.layers.selection.active, "mode", "") in ("paint", "erase", "fill")
    return pixel_at(viewer, source, viewer.cursor.position) if is_painting else None


def trimmed(window: Crop, most: int, focus: tuple[int, ...] | None) -> Crop:
    """Cut a window's longest sides down to this many pixels, around a pixel or its middle."""
    sizes, lengths = (np.array([*map(len, window.values())]) for _ in range(2))
    while math.prod(sizes.tolist()) > most:
        sizes[sizes.argmax()] -= 1 + sizes.max() // 16
    starts = (lengths - sizes) // 2
    if focus is not None:
        starts = np.subtract(focus, [span.start for span in window.values()]) - sizes // 2
    cuts = zip(window.items(), starts.clip(0, lengths - sizes), sizes, strict=True)
    return {d: span[start : start + size] for (d, span), start, size in cuts}


def show_patch(
    viewer: ViewerModel, layer: Labels, whole: Source, part: Source, labels: Any, legend: Legend
) -> bool:
    """Draw a part's labels over those of the whole, until the layer's next refresh.

    Only the picture changes, never the layer's data. Return False if that cannot be done.
    """
    is_plain = viewer.dims.ndisplay == 2 and not (layer.multiscale or layer.contour)
    is_same_image = (whole.layers, whole.axes, whole.level) == (part.layers, part.axes, part.level)
    if not (is_plain and is_same_image and layer.visible and has_colours(layer, legend)):
        return False
    if (layer.data.dtype, layer.data.shape) != (labels.dtype, whole.layer_shape):
        return False
    data = part.as_layer(labels)
    start = np.subtract(part.start, whole.start)[-data.ndim :]
    shown = [d - viewer.dims.ndim + data.ndim for d in viewer.dims.displayed]
    is_inside = (start >= 0).all() and (start + data.shape <= layer.data.shape).all()
    is_in_slice = all(part_in_view(viewer, part).values())
    if not (is_inside and is_in_slice) or min(shown) < 0:
        return False
    plane = np.moveaxis(data, shown, (0, 1)).reshape([data.shape[d] for d in shown])
    layer.events.labels_update(data=np.ascontiguousarray(plane), offset=start[shown].tolist())
    return True
