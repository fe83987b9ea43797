"""Layers as a project holds them: an image by its file, and what was drawn by its contents."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from napari.layers import Image, Labels, Shapes

from ...arrays.axes import arrange
from ...arrays.dask_compute import is_lazy
from ...io.sources import list_sources, open_source, scene_of
from ..layers.layer_data import EXCLUDED, LayerData
from ..layers.prefill import describe_layer, pixels_of
from ..layers.source import file_of

_PLACEMENT = ("scale", "translate", "rotate", "shear")
_MOST_SCENES = 64  # that are searched for a layer's pixels; beyond them, these are copied
_LOOK = ("blending", "opacity", "visible")


def saving_layer(layer: Any) -> Callable[[], dict[str, Any]]:
    """Read a layer now. The returned function, for a thread, looks for its pixels in its file."""
    options = {name: np.asarray(getattr(layer, name)).tolist() for name in (*_PLACEMENT, *_LOOK)}
    options |= {
        "name": layer.name,
        "affine": layer.affine.affine_matrix.tolist(),
        "units": [str(unit) for unit in layer.units],
        "axis_labels": list(layer.axis_labels),
    }
    entry: dict[str, Any] = {"kind": type(layer).__name__.lower(), "options": options}
    if isinstance(layer, Shapes):
        options |= {"shape_type": list(layer.shape_type), "ndim": layer.ndim}
        entry["data"] = [outline.tolist() for outline in layer.data]
        return lambda: entry
    if isinstance(layer, Labels) and isinstance(layer.data, np.ndarray):
        entry["data"] = layer.data.copy()
        return lambda: entry
    source, name = file_of(layer), layer.name
    levels = [*layer.data] if layer.multiscale else []
    data = levels[0] if levels else pixels_of(layer)
    if isinstance(layer, Image):
        known = describe_layer(layer)
        options |= {
            "rgb": len(data.shape) > layer.ndim,
            "contrast_limits": [*map(float, layer.contrast_limits)],
        }
        options["metadata"] = {"channel_names": known.channel_names}
        entry |= {"colormap": layer.colormap.name, "axes": known.axes, "spacing": known.spacing}

    def work() -> dict[str, Any]:
        if source and (place := _place_in_file(source, data)):
            return entry | place
        if is_lazy(data):
            raise ValueError(
                f"'{name}' is too large to copy, and has no file that Eigenseg reads. "
                "Save it as OME-Zarr, and open that."
            )
        return entry | {"data": [*map(np.asarray, levels)] if levels else np.asarray(data)}

    return work


def saved_layer(entry: dict[str, Any]) -> LayerData:
    """Return a layer's data and options, reading its file if it has one."""
    from napari.utils.colormaps import AVAILABLE_COLORMAPS

    options, data = dict(entry["options"]), entry.get("data")
    if entry.get("colormap") in AVAILABLE_COLORMAPS:
        options["colormap"] = entry["colormap"]
    if source := entry.get("source"):
        index = tuple(slice(None) if at is None else at for at in entry["index"])
        levels = _levels(source)[entry["order"]]
        try:
            pixels, coarser = levels[0][index], [level[index] for level in levels[1:]]
        except IndexError:
            raise ValueError(
                f"{source} has changed, and lacks a channel that the project uses. Put it back."
            ) from None
        metadata = options["metadata"] = options.get("metadata", {}) | {"source": source}
        if np.ma.isMaskedArray(pixels):
            pixels, metadata[EXCLUDED] = np.ma.getdata(pixels), np.ma.getmask(pixels)
        data = [pixels, *coarser] if coarser else pixels
    return data, options, entry["kind"]


def _levels(source: str) -> dict[str, list[Any]]:
    """Return a file's pyramid with its axes as stored, and as our reader shows them."""
    image = open_source(source)
    stored, axes = [image.data, *image.coarser], image.axes or ""
    usual = "".join(axis for axis in "CTZYXS" if axis in axes)
    return {"stored": stored, "shown": [arrange(level, axes, usual) for level in stored if axes]}


def _place_in_file(file: str, data: Any) -> dict[str, Any] | None:
    """Find a layer's pixels in a file: a whole scene, or one of its channels."""
    with suppress(ValueError, OSError):  # another reader may know a file that ours does not
        for source in [file] if scene_of(file) else list_sources([file])[:_MOST_SCENES]:
            for order, levels in _levels(source).items():
                for index in _indices(levels[0].shape, data.shape) if levels else ():
                    if _look_same(
                        levels[0][tuple(slice(None) if at is None else at for at in index)], data
                    ):
                        return {"source": source, "order": order, "index": index}
    return None


def _indices(whole: tuple[int, ...], part: tuple[int, ...]) -> Iterator[list[int | None]]:
    if whole == part:
        yield []
    for axis, size in enumerate(whole):
        if (*whole[:axis], *whole[axis + 1 :]) == part:
            yield from ([*[None] * axis, channel] for channel in range(size))


def _look_same(stored: Any, data: Any) -> bool:
    """Of a lazy image, only the middle is read."""
    middle = tuple(slice(n // 2, n // 2 + 64) if is_lazy(data) else slice(None) for n in data.shape)
    return bool(
        np.array_equal(np.asarray(stored[middle]), np.asarray(data[middle]), equal_nan=True)
    )
