"""Reading and writing OME-Zarr. Import this late: the library takes a while to load."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

import ngff_zarr
import numpy as np

from ..image.micrograph import Micrograph
from .layout import channel_names, noted_axes, rearranged
from .units import in_microns, spacing_along

_CHUNKS = {"t": 1, "z": 16, "y": 512, "x": 512}
_FLAT_CHUNKS = {"t": 1, "y": 2048, "x": 2048}


def read_ome_zarr(path: Path) -> Micrograph:
    """Open the finest level as a Dask array, reading no chunk."""
    pyramid = cast("Any", ngff_zarr.from_ome_zarr(path))
    image, metadata = pyramid.images[0], pyramid.metadata
    letters = [name.upper() for name in image.dims]
    if not {"Y", "X"} <= set(letters) <= set("TCZYX"):
        return Micrograph(image.data)

    scale = np.multiply([image.scale[name] for name in image.dims], _shared_scale(path))
    steps = {
        name.upper(): in_microns(step, (image.axes_units or {}).get(name))
        for name, step in zip(image.dims, scale, strict=True)
    }
    stored = "".join(letters)
    axes = noted_axes((pyramid.root_attributes or {}).get("description"), stored)
    if steps["X"] and "Z" in steps and not steps["Z"] and image.data.shape[stored.index("Z")] == 1:
        axes = axes.replace("Z", "")  # converters pad a plane to 5D, which must not cost its scale
    data = rearranged(image.data, stored, axes)
    names = [channel.label for channel in metadata.omero.channels] if metadata.omero else []
    return Micrograph(
        data, axes, spacing_along(axes, steps), channel_names(names, axes, data.shape)
    )


def _shared_scale(path: Path) -> list[float]:
    """Return the factors that apply to all levels, which ngff-zarr leaves out."""
    for name in (".zattrs", "zarr.json", "0/.zattrs", "0/zarr.json"):  # converters nest the image
        fields = json.loads((path / name).read_bytes()) if (path / name).is_file() else {}
        for pyramid in fields.get("attributes", {}).get("ome", fields).get("multiscales", []):
            shared = pyramid.get("coordinateTransformations") or []
            return next((step["scale"] for step in shared if step["type"] == "scale"), [1.0])
    return [1.0]


def write_ome_zarr(path: Path, data: Any, axes: str, steps: Mapping[str, float], note: str) -> None:
    """Write one level of OME-Zarr 0.5, chunk by chunk; ``axes`` are in TZYX order."""
    dims = list(axes.lower())
    image = ngff_zarr.to_ngff_image(
        data,
        dims=cast("Any", dims),
        scale={name: steps.get(name.upper(), 1.0) for name in dims if name != "t"},
        name="labels",
        axes_units={axis.lower(): "micrometer" for axis in steps} or None,
    )
    chunks = {name: (_CHUNKS if "z" in dims else _FLAT_CHUNKS)[name] for name in dims}
    pyramid = ngff_zarr.to_multiscales(image, scale_factors=[], chunks=chunks, cache=False)
    pyramid.method = pyramid.metadata.type = pyramid.metadata.metadata = None  # nothing is shrunk
    pyramid.root_attributes = {"description": note}
    ngff_zarr.to_ome_zarr(path, pyramid, version="0.5")
