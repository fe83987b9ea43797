"""Reading Leica LIF: each image of a project is a scene, and so is each tile of a tile scan."""

import itertools
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from liffile import LifFile

from ...utils.types import Array
from .planes import Planes, Region, in_order
from .scene import Scene, Stored, positions
from .units import in_microns, in_seconds

_SCENE_AXES = {"M": "tile", "A": "rotation", "L": "loop", "N": "block", "Q": "slice"}
_WAVELENGTHS = {"λ": "", "Λ": "excited at "}  # of emission and excitation


def scenes(path: Path) -> Iterator[Scene]:
    with LifFile(path) as file:
        for number, image in enumerate(file.images):
            sizes = {} if image.is_flim else image.sizes
            for name, place in positions(sizes, _SCENE_AXES):
                opening = partial(_describe, path, number, place)
                yield Scene(f"{image.path} {name}".strip(), opening, (path,))


def _describe(path: Path, number: int, place: Mapping[str, int]) -> Stored:
    with LifFile(path) as file:
        image = file.images[number]
        if image.is_flim:
            raise ValueError("it holds raw FLIM photons; export an intensity image from LAS X")
        try:
            block = image.memory_block
        except (KeyError, IndexError):
            raise ValueError("it is truncated") from None
        if block.offset + max(block.size, image.nbytes) > path.stat().st_size:
            raise ValueError("it is truncated")
        loops = _loops(image)
        numbers = in_order([*loops.values()])
        numbers = np.asarray(numbers[tuple(place.get(axis, slice(None)) for axis in loops)])
        read = partial(_read, path.absolute(), number)
        planes = Planes(path, numbers, image.frames.frame_shape, image.dtype, read)
        dims = [dim for dim in (*loops, *image.frames.frame_dims) if dim not in place]
        axes = "".join("C" if dim in _WAVELENGTHS else dim[0] for dim in dims)
        return Stored([planes], axes, _steps(image), _channel_names(image, dims))


def _loops(image: Any) -> dict[str, int]:
    return {dim: size for dim, size in image.sizes.items() if dim not in image.frames.frame_dims}


def _steps(image: Any) -> dict[str, float | None]:
    spans = image.xml_element.iterfind("./Data/Image/ImageDescription/Dimensions/*")
    units = {span.get("DimID"): span.get("Unit") for span in spans}
    return {
        axis: (in_seconds if axis == "T" else in_microns)(
            abs(image.coords[axis][1] - image.coords[axis][0]), units.get(str(number))
        )
        for number, axis in enumerate("XYZT", 1)
        if axis in image.coords
    }


def _channel_names(image: Any, dims: list[str]) -> list[str | None]:
    parts = []
    for dim in dims:
        if dim == "C":
            parts.append(_dyes(image))
        elif dim in _WAVELENGTHS:
            parts.append(
                [f"{_WAVELENGTHS[dim]}{at * 1e9:.4g} nm" for at in image.coords.get(dim, ())]
            )
    return [" ".join(words).strip() for words in itertools.product(*parts)]


def _dyes(image: Any) -> list[str]:
    """Name each channel by its dye, where the file ties one to it, or else by its colour."""
    names = []
    for channel in image.xml_element.iterfind("./Data/Image/ImageDescription/Channels/*"):
        notes = channel.iterfind("ChannelProperty")
        dye = next((n.findtext("Value") for n in notes if n.findtext("Key") == "DyeName"), None)
        names.append((dye or channel.get("LUTName", "")).removeprefix("Leica/"))
    return names


def _read(path: Path, number: int, numbers: list[int], region: Region) -> Iterator[Array]:
    with LifFile(path) as file:
        image: Any = file.images[number]
        loops = _loops(image)
        for plane in numbers:
            indices = map(int, np.unravel_index(plane, [*loops.values()]) if loops else ())
            yield image.frame(**dict(zip(loops, indices, strict=True)))[region]
