"""The images of an OME-Zarr, a plate, a well or a bioformats2raw container."""

import json
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from natsort import natsorted

from ....utils.atomic import is_zarr
from ....utils.types import Array
from ..label_note import LabelNote
from ..scene import Scene, Stored, is_extra
from ..units import in_microns, in_seconds
from .chunks import open_level

Fields = dict[str, Any]
_AXIS_TYPES = {"time": "T", "channel": "C"}


def scenes(path: Path) -> list[Scene]:
    if not is_zarr(path):
        raise ValueError("it is a folder with no OME-Zarr metadata")
    found = [
        Scene(folder.relative_to(path).as_posix(), partial(_describe, folder), (folder,))
        for folder in _image_folders(path)
    ]
    if not found:
        raise ValueError("it holds no multiscale image")
    return found


def _attributes(folder: Path) -> Fields:
    """Return a group's attributes, with those that version 0.5 nests under "ome" among them."""
    if (folder / "zarr.json").is_file():
        fields = json.loads((folder / "zarr.json").read_bytes()).get("attributes", {})
        return dict(fields | fields.get("ome", {}))
    file = folder / ".zattrs"
    return dict(json.loads(file.read_bytes())) if file.is_file() else {}


def _image_folders(folder: Path) -> Iterator[Path]:
    """An image that is listed but lost is yielded too, so that it fails alone, and by name."""
    fields = _attributes(folder)
    if "multiscales" in fields:
        yield folder
    elif "plate" in fields:
        for well in _inside(folder, (well["path"] for well in fields["plate"]["wells"])):
            yield from _fields_of(well)
    elif "well" in fields:
        yield from _fields_of(folder)
    else:
        listed = _attributes(folder / "OME").get("series")
        numbered = [part.name for part in folder.iterdir() if part.name.isdecimal()]
        xml = folder / "OME" / "METADATA.ome.xml"
        images = ElementTree.parse(xml).findall("{*}Image") if xml.is_file() else []
        extras = {str(at) for at, image in enumerate(images) if is_extra(image.get("Name", ""))}
        yield from _inside(folder, (name for name in listed or numbered if name not in extras))


def _fields_of(well: Path) -> list[Path]:
    images = _attributes(well).get("well", {}).get("images", [{"path": "0"}])
    return _inside(well, (image["path"] for image in images))


def _inside(folder: Path, names: Iterable[str]) -> list[Path]:
    return [folder / name for name in natsorted(names)]


def _describe(folder: Path) -> Stored:
    fields = _attributes(folder)
    if not fields.get("multiscales"):
        raise ValueError("it holds no multiscale image")
    entry = fields["multiscales"][0]
    levels = [open_level(folder, dataset["path"]) for dataset in entry["datasets"]]
    described, scale, shift = _coordinates(entry, levels[0].ndim)
    axes = "".join(map(_letter, described))
    steps, origin = {}, {}
    for letter, axis, step, start in zip(axes, described, scale, shift, strict=True):
        steps[letter] = (in_seconds if letter == "T" else in_microns)(step, axis.get("unit"))
        origin[letter] = float(start * (in_microns(1, axis.get("unit")) or 0))

    shown, note = axes, LabelNote.parse(fields.get("description"))
    if note and set(axes) <= set(note.axes) <= set("TZYX"):
        shown = note.axes
    elif (
        steps.get("X") and "Z" in axes and not steps["Z"] and levels[0].shape[axes.index("Z")] == 1
    ):
        shown = axes.replace("Z", "")  # converters pad a plane to 5D, which must not cost its scale
    names = [channel.get("label") for channel in (fields.get("omero") or {}).get("channels", [])]
    legend = _legend(fields["image-label"]) if "image-label" in fields else None
    turn, shown_axes = note.orientation if note else 1, None if shown == axes else shown
    return Stored(
        levels,
        axes,
        steps,
        names,
        True,
        origin,
        shown_axes,
        legend,
        orientation=turn,
        is_own_labels=bool(note),
    )


def _letter(axis: Fields) -> str:
    name = axis["name"].upper()
    return _AXIS_TYPES.get(axis.get("type", ""), name if name in [*"TCZYX"] else "?")


def _coordinates(entry: Fields, ndim: int) -> tuple[list[Fields], Array, Array]:
    """Return the axes, and the scale and shift that take the finest level's indices to them."""
    chain = [*entry["datasets"][0].get("coordinateTransformations", [])]
    further = entry.get("coordinateTransformations") or []
    if systems := {each["name"]: each["axes"] for each in entry.get("coordinateSystems", [])}:
        # The levels lead to the image's own system. Others, such as an atlas, may be of any scale.
        name = _system(chain[0]["output"])
        if not any("unit" in axis for axis in systems[name]):
            for step in further:
                if _system(step["input"]) == name and _system(step["output"]) in systems:
                    chain, name = [*chain, step], _system(step["output"])
                    break
        axes = systems[name]
    else:
        chain += further  # which apply to all levels
        axes = [a if isinstance(a, dict) else {"name": a} for a in entry.get("axes", "tczyx")]
    scale, shift = np.ones(ndim), np.zeros(ndim)
    for step in (part for each in chain for part in each.get("transformations", [each])):
        if step["type"] not in ("scale", "translation", "identity"):
            return [axis | {"unit": None} for axis in axes], scale, shift
        scale = scale * step.get("scale", 1)
        shift = shift * step.get("scale", 1) + step.get("translation", 0)
    return axes, scale, shift


def _system(reference: Any) -> Any:
    return reference.get("name") if isinstance(reference, dict) else reference


def _legend(entry: Fields) -> dict[int, tuple[str, str]] | None:
    names = {each["label-value"]: each.get("name") for each in entry.get("properties", [])}
    return {
        int(label): (str(names.get(label) or f"class {label}"), "#" + bytes(each["rgba"][:3]).hex())
        for each in entry.get("colors", [])
        if (label := each["label-value"]) and "rgba" in each
    } or None
