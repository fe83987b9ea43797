"""Describing images as napari layers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...arrays.axes import arrange, label_axes
from ...arrays.channels import is_named
from ...arrays.micrograph import Micrograph

LayerData = tuple[Any, dict[str, Any], str]

LEGEND = "legend"  # in the metadata of reopened labels: {label: ClassStyle}
IS_OWN = "is_eigenseg"  # likewise: whether we wrote them, so that 0 is what was left out
EXCLUDED = "excluded"  # in an image's metadata: where it has a banner
_COLOURS = ("cyan", "magenta", "yellow", "green", "red", "blue")  # more channels get a slider


def as_layer(name: str, image: Micrograph, kind: str = "image") -> LayerData:
    """Describe a layer with Y and X last, as napari shows them, and its axes named and scaled."""
    options: dict[str, Any] = {"name": name}
    if (axes := image.axes) is None:
        return image.data, options, kind
    order = [axis for axis in "CTZYXS" if axis in axes]
    pixels, *coarser = (
        arrange(level, axes, "".join(order)) for level in (image.data, *image.coarser)
    )
    metadata: dict[str, Any] = {"channel_names": image.channel_names}
    if np.ma.isMaskedArray(pixels):  # the banner is shown, but not segmented
        pixels, metadata[EXCLUDED] = np.ma.getdata(pixels), np.ma.getmask(pixels)
    if "S" in axes and pixels.shape[-1] < 3:  # napari has no grey with alpha
        if pixels.shape[-1] == 2 and not pixels[..., 1].all():
            pixels = np.take(pixels, [0, 0, 0, 1], axis=-1)
        else:
            pixels = pixels[..., 0]
    shown = [axis for axis in order if axis != "S"]
    options |= calibration(image, "".join(shown))
    if kind == "image":
        options |= {"rgb": pixels.ndim > len(shown), "metadata": metadata}
    return [pixels, *coarser] if coarser else pixels, options, kind


def as_channel_layers(name: str, image: Micrograph) -> list[LayerData]:
    """Describe a few named channels as a layer each, and any other image as one layer."""
    names, axes = image.channel_names or (), image.axes or ""
    if not 1 < len(names) <= len(_COLOURS) or not is_named(names):
        return [as_layer(name, image)]
    layers = []
    for number, (channel, colour) in enumerate(zip(names, _COLOURS, strict=False)):
        index = (slice(None),) * axes.index("C") + (number,)
        data, *coarser = (level[index] for level in (image.data, *image.coarser))
        alone = replace(
            image, data=data, axes=label_axes(axes), channel_names=(channel,), coarser=(*coarser,)
        )
        pixels, options, kind = as_layer(f"{name} :: {channel}", alone)
        layers.append((pixels, options | {"colormap": colour, "blending": "additive"}, kind))
    return layers


def calibration(image: Micrograph, shown: str) -> dict[str, Any]:
    """Return the axis labels, and any scale, units and place, for a layer with these axes."""
    spatial = [axis for axis in str(image.axes) if axis in "ZYX"]
    steps = dict(zip(spatial, image.spacing or (), strict=False))
    units = dict.fromkeys(steps, "um")
    if image.time_step:
        steps["T"], units["T"] = image.time_step, "s"
    options: dict[str, Any] = {"axis_labels": tuple(shown.lower())}
    if steps:
        options["scale"] = tuple(steps.get(axis, 1) for axis in shown)
        options["units"] = tuple(units.get(axis, "pixel") for axis in shown)
    if image.origin:
        starts = dict(zip(spatial, image.origin, strict=True))
        options["translate"] = tuple(starts.get(axis, 0) for axis in shown)
    return options


def origin_of(placement: Mapping[str, Any], axes: str, spacing: Sequence[float]) -> list[float]:
    """Return where a layer's first pixel lies in µm, whatever the unit of its scale."""
    places = zip(axes, placement["translate"], placement["scale"], strict=True)
    in_pixels = [start / abs(step) for axis, start, step in places if axis in "ZYX"]
    return [float(f"{at * step:.12g}") for at, step in zip(in_pixels, spacing, strict=True)]
