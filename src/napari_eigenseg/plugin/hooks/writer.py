"""Saving a Labels layer with its calibration, which napari's own writer drops."""

from typing import Any

from ...arrays.axes import axes_from_names, label_axes
from ...io.formats.units import in_microns, in_seconds
from ...io.write_labels import write_labels
from ..layers.layer_data import LEGEND, origin_of


def write_layer(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    """Write OME-Zarr if ``path`` ends in ``.zarr``, or else OME-TIFF."""
    labels = data[0] if attributes["multiscale"] else data
    axes = _axes(attributes, labels.ndim)
    # A result's spacing may come from its file or the widget, and so differ from the layer's scale.
    measured = attributes["metadata"].get("eigenseg", {}).get("spacing")
    spacing = measured or _spacing(attributes, axes)
    times = zip(axes, attributes["scale"], attributes["units"], strict=True)
    write_labels(
        path,
        labels,
        axes,
        spacing,
        legend=_legend(attributes["metadata"]),
        time_step=next((in_seconds(step, unit) for axis, step, unit in times if axis == "T"), None),
        origin=spacing and origin_of(attributes, axes, spacing),
    )
    return [path]


def _legend(metadata: dict[str, Any]) -> Any:
    state = metadata.get("eigenseg", {}).get("state")
    return state.legend if state else metadata.get(LEGEND)


def _axes(attributes: dict[str, Any], ndim: int) -> str:
    """Return a letter for each dimension of the layer."""
    image = attributes["metadata"].get("eigenseg", {}).get("axes") or ""
    named = axes_from_names(attributes["axis_labels"]) or ""
    # Our layers keep an axis of length 1 where the image has channels, unless these come first.
    for axes in (label_axes(image), image, named, "TZYX"[-ndim:], "TCZYX"):
        if len(set(axes)) == len(axes) == ndim and {"Y", "X"} <= set(axes) <= set("TZYXCS"):
            return axes
    raise ValueError(f"Labels may have the axes T, Z, Y and X; this layer has {ndim} dimensions.")


def _spacing(attributes: dict[str, Any], axes: str) -> tuple[float, ...] | None:
    spatial = [
        (abs(float(step)), str(unit))
        for axis, step, unit in zip(axes, attributes["scale"], attributes["units"], strict=True)
        if axis in "ZYX"
    ]
    if all(step == 1 and in_microns(step, unit) is None for step, unit in spatial):
        return None
    return tuple(in_microns(step, unit) or step for step, unit in spatial)
