"""The layers that users paint their strokes on, and reading them as sparse arrays."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels

from ...model.legend import Legend
from .result_layers import colormap_of
from .source import Source
from .state import KEY
from .world import centre_of_view, part_under, pixels_under

# napari paints only on an array that it draws whole. So a larger image gets a sheet of this side
# over each place where the user paints.
_MOST_PIXELS, _SHEET_SIDE = 2**26, 2048


def scribble_layers(viewer: ViewerModel, image: Any) -> list[Labels]:
    """Return the layers that we added for an image's strokes."""
    return [
        layer
        for layer in viewer.layers
        if layer.metadata.get(KEY, {}).get("scribbles_of") == image.unique_id
    ]


def is_sheet(layer: Labels) -> bool:
    return bool(layer.metadata.get(KEY, {}).get("is_sheet"))


def has_paint(layer: Labels) -> bool:
    return not isinstance(layer.data, np.ndarray) or bool(layer.data.any())


def scribbles_metadata(image: Any, is_sheet: bool) -> dict[str, Any]:
    return {KEY: {"scribbles_of": image.unique_id, "is_sheet": is_sheet}}


def layer_to_paint(
    viewer: ViewerModel, source: Source, layers: Sequence[Labels], legend: Legend
) -> Labels:
    """Return the one of an image's scribble layers that is in view, or else add one."""
    if whole := [layer for layer in layers if not is_sheet(layer)]:
        return whole[0]
    if needs_sheets := math.prod(source.label_shape) > _MOST_PIXELS:
        sizes = source.arrays[0].shape[: source.layer.ndim]
        centre = np.clip(centre_of_view(viewer, source), 0, np.subtract(sizes, 1)).tolist()
        for layer in layers:
            if all(centre[d] in span for d, span in part_under(layer, source).items()):
                return layer
        for layer in layers:
            if not has_paint(layer):
                viewer.layers.remove(layer)
        reach = {"Y": _SHEET_SIDE // 2, "X": _SHEET_SIDE // 2, "Z": 0, "T": 0}
        source = source.cropped(
            {
                d: range(max(at - reach[axis], 0), min(at + reach[axis] + 1, size))
                for d, (axis, at, size) in enumerate(zip(source.axes, centre, sizes, strict=False))
                if axis in reach
            }
        )
    data = np.zeros(source.layer_shape, np.uint8)
    name, metadata = (
        f"{source.layer.name} scribbles",
        scribbles_metadata(source.layer, needs_sheets),
    )
    layer = Labels(
        data,
        name=name,
        opacity=1,
        colormap=colormap_of(legend),
        metadata=metadata,
        **source.placement(),
    )
    layer.brush_size = 7
    viewer.add_layer(layer)
    return layer


def scribbles_under(layers: Sequence[Labels], source: Source) -> Callable[[], Any]:
    """Copy the layers now; the returned function lists their paint on the source's pixels."""
    parts = []
    for layer in layers:
        if layer.ndim < len(source.label_shape):
            raise ValueError(
                f"'{layer.name}' has fewer axes than the image. Set Scribbles to none, and click "
                "a class under Correct for a layer that fits."
            )
        crop = part_under(layer, source) if is_sheet(layer) or source.is_large else {}
        if all(crop.values()):
            part = source.cropped(crop)
            part.require_room("Scribbles")
            parts.append((_rows_under(layer, part), [span.start for span in crop.values()] or 0))

    def read() -> Any:
        places, labels = [np.empty((0, len(source.label_shape)), int)], [np.empty(0, np.uint8)]
        for read_rows, start in parts:
            rows, values = read_rows()
            row, column = np.divmod(np.flatnonzero(values != 0), values.shape[-1])
            places.append(np.column_stack([*(along[row] for along in rows), column]) + start)
            labels.append(values[row, column])
        return as_sparse(np.vstack(places), np.concatenate(labels), source)

    return read


def _rows_under(layer: Labels, source: Source) -> Callable[[], tuple[tuple[Any, ...], Any]]:
    """Copy only the painted rows of a layer that lies on the source's pixels, and else all."""
    placement = source.placement() | {"axis_labels": layer.axis_labels}
    is_aligned = all(np.array_equal(getattr(layer, name), at) for name, at in placement.items())
    if is_aligned and isinstance(layer.data, np.ndarray) and layer.data.shape == source.layer_shape:
        rows = painted_rows(layer.data.reshape(source.label_shape))
        return lambda: rows
    pixels = pixels_under(layer, source)
    return lambda: painted_rows(pixels())


def painted_rows(labels: Any) -> tuple[tuple[Any, ...], Any]:
    """Return the indices of the rows that are not all 0, and a copy of those rows.

    Strokes touch few rows, and one look for these is far quicker than any other pass.
    """
    rows = np.nonzero(labels.any(axis=-1))
    return rows, labels[rows]


def as_sparse(places: Any, labels: Any, source: Source) -> Any:
    from scipy.sparse import coo_array

    return coo_array((labels, tuple(places.T)), shape=source.label_shape)
