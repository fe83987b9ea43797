"""What a layer and its file say about axes, spacing and channels."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import imageio.v3 as iio
import numpy as np
from napari.layers import Image

from ...arrays.axes import axes_from_names, label_axes
from ...arrays.channels import default_names
from ...arrays.micrograph import Micrograph
from ...io.formats.registry import PICTURE, format_of
from ...io.formats.scene import as_placeholder
from ...io.read import is_coded, read_metadata, read_stored, scenes_in
from .layer_data import EXCLUDED

_SCENES_COMPARED = 16  # with a layer that names none; opening all wells of a plate would be slow


def describe_layer(layer: Image) -> Micrograph:
    """Return the finest level, described by the layer where it knows and else by its file."""
    data = layer.data[0] if layer.multiscale else pixels_of(layer)
    file = _from_file(layer, tuple(data.shape))
    axes = _labelled_axes(layer) or file.axes or _usual_axes(layer)
    if len(data.shape) > len(axes):  # decoding has given it colours
        axes += "S"
    names = layer.metadata.get("channel_names")
    known = replace(file, data=data, channel_names=names or file.channel_names).with_axes(axes)
    # A scale with no unit may be only for display, so a calibrated file knows better.
    has_unit, scale = (
        any((1 * unit).check("[length]") for unit in layer.units),
        layer_spacing(layer, axes),
    )
    return replace(
        known,
        spacing=scale if has_unit else known.spacing or scale,
        time_step=_layer_time_step(layer, axes) or known.time_step,
    )


def pixels_of(layer: Image) -> Any:
    """Return a plain layer's pixels as `read_stored` would: decoded, and with any banner masked."""
    pixels, path, excluded = layer.data, layer.source.path, layer.metadata.get(EXCLUDED)
    if path and layer.source.reader_plugin == "napari":
        if is_coded(Path(path)):
            with suppress(ValueError, OSError):
                if np.array_equal(pixels, iio.imread(path)):  # or they have been changed since
                    pixels = np.asarray(read_stored(path, 0))
        if file := read_metadata(path) if Path(path).is_file() else None:
            excluded = np.ma.getmask(file.data)
    return np.ma.MaskedArray(pixels, excluded) if np.shape(excluded) == pixels.shape else pixels


def layer_spacing(layer: Image, axes: str) -> tuple[float, ...] | None:
    """Return the scale of the spatial axes in µm. A scale with no unit is taken to be in µm."""
    # The affine may hold some of it. QR takes out any rotation and shear, which keep sizes.
    placed = layer.affine.linear_matrix @ layer.rotate * layer.scale
    lengths = np.abs(np.linalg.qr(placed).R.diagonal())
    scales = zip(axes, [float(f"{n:.12g}") for n in lengths], layer.units, strict=False)
    steps = [step * unit for axis, step, unit in scales if axis in "ZYX"]
    if all(step.m == 1 and not step.check("[length]") for step in steps):
        return None
    return tuple(float(f"{s.m_as('um') if s.check('[length]') else s.m:.12g}") for s in steps)


def names_of(layers: Sequence[Image]) -> list[str]:
    """Name channels after layers, less what readers put before and napari puts after a name."""
    names = [re.sub(r"^.* :: | \[\d+\]$| layer \d+$", "", layer.name) for layer in layers]
    if len(set(names)) > 1:
        return names if len(set(names)) == len(names) else [layer.name for layer in layers]
    # One image was split, and the layers only count its channels.
    path = layers[0].source.path or layers[0].metadata.get("source")  # as a project keeps it
    file: Any = path and read_metadata(path)
    stored = file.channel_names if file else None
    return list(
        stored if stored and len(stored) == len(names) else default_names(len(names), False)
    )


def _layer_time_step(layer: Image, axes: str) -> float | None:
    scales = zip(axes, np.abs(layer.scale).tolist(), layer.units, strict=False)
    steps = (step * unit for axis, step, unit in scales if axis == "T")
    return next((float(step.m_as("s")) for step in steps if step.check("[time]")), None)


def _from_file(layer: Image, shape: tuple[int, ...]) -> Micrograph:
    """Most readers drop axes or scale, so ask the file, if all scenes that may be shown agree."""
    path = layer.source.path and Path(layer.source.path)
    if not path or layer.source.reader_plugin == "napari-eigenseg" or format_of(path) is PICTURE:
        return Micrograph(None)
    fitting = []
    with suppress(Exception):  # another reader may know a file that ours does not
        scenes = scenes_in(path)[: 1 if layer.source.reader_plugin == "napari" else None]
        named = [scene for scene in scenes if re.search(rf"{re.escape(scene.name)}\b", layer.name)]
        files = (as_placeholder(scene.open()) for scene in (named or scenes)[:_SCENES_COMPARED])
        fitting = [*filter(None, (_as_shown(file, shape, layer.rgb) for file in files))]
    kinds = {(file.axes, file.spacing, file.channel_names) for file in fitting}
    return fitting[0] if len(kinds) == 1 else Micrograph(None)


def _as_shown(file: Micrograph, shape: tuple[int, ...], is_rgb: bool) -> Micrograph | None:
    """Match a file to a layer, whose reader may have sorted, padded or split off axes."""
    file = replace(file, origin=None, coarser=())
    if file.axes is None:
        return file if file.shape == shape else None
    sizes = dict(zip(file.axes, file.shape, strict=True))
    usual = "".join(axis for axis in "TCZYXS" if axis in sizes)
    squeezed = "".join(axis for axis in file.axes if sizes[axis] > 1)
    orders = (file.axes, usual, squeezed, "TZYXS" if "S" in sizes else "TCZYX")
    for axes in (*orders, *map(label_axes, orders)):
        if tuple(sizes.get(axis, 1) for axis in axes) == shape and (not is_rgb or axes[-1] in "SC"):
            # A padded Z has no step, and needs none.
            depth = {} if "Z" in sizes else {"Z": file.recorded_steps.get("X", 0)}
            shown = replace(file, recorded_steps={**depth, **file.recorded_steps}).with_axes(axes)
            names = file.channel_names if "C" in axes or sizes.get("C", 1) == 1 else None
            return replace(shown, channel_names=names, recorded_steps=file.recorded_steps)
    return None


def _labelled_axes(layer: Image) -> str | None:
    named = axes_from_names(layer.axis_labels)
    return named + "S" if named and layer.rgb else named


def _usual_axes(layer: Image) -> str:
    """Follow napari's order of T, Z, Y and X."""
    is_png = str(layer.source.path).lower().endswith(".png")
    if is_png and layer.ndim == 3 and layer.level_shapes[0][-1] == 2:
        return "YXS"  # grey with alpha, which napari takes for a stack
    is_movie = layer.ndim == 3 and (1 * layer.units[0]).check("[time]")
    axes = "TYX" if is_movie else "TZYX"[-layer.ndim :] if layer.ndim < 5 else "TCZYX"
    return axes + "S" if layer.rgb else axes
