"""Scribbles from a folder of label images, which have the names of their images."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ...pipeline.model import Model
from ..read import read_stored
from ..sources import find_images, stem_of
from .inputs import Inputs


def find_scribbles(inputs: Inputs, folder: Path) -> dict[str, Path]:
    """Return the file of each source that has one. No file may be left over."""
    by_name: dict[str, list[str]] = {}
    for source in inputs.sources:
        for name in {inputs.name_of(source), stem_of(source)}:
            by_name.setdefault(name, []).append(source)
    found: dict[str, Path] = {}
    for path in find_images([folder], recursive=bool(inputs.roots)):
        stem = stem_of(path).removesuffix(".labels").removesuffix(".scribbles")
        name = (path.parent.relative_to(folder) / stem).as_posix()
        if len(sources := by_name.get(name, [])) != 1:
            raise ValueError(
                f"The scribbles {path} need one image named '{name}'; there are {len(sources)}. "
                "Rename the file, or move it out of the folder."
            )
        if sources[0] in found:
            raise ValueError(f"{found[sources[0]]} and {path} are scribbles for the same image.")
        found[sources[0]] = path
    if not found:
        raise ValueError(f"There are no scribbles in {folder}: it holds no label images.")
    return found


def read_scribbles(path: Path) -> Any:
    """Return a file's class numbers. Those of a palette picture are its indices."""
    if path.suffix.lower() in (".jpg", ".jpeg"):
        raise ValueError("JPEG changes the numbers of scribbles. Save them as TIFF or PNG.")
    with suppress(OSError, Image.DecompressionBombError), Image.open(path) as picture:
        if picture.mode == "P" and getattr(picture, "n_frames", 1) == 1:
            return np.asarray(picture)
    scribbles = read_stored(path)
    if "S" in (scribbles.axes or ""):
        raise ValueError("Scribbles must be class numbers, not colours. Save them as labels.")
    return scribbles.data


def with_names(model: Model, paths: Iterable[Path]) -> Model:
    """Give classes the names and colours that their scribbles were saved with."""
    for path in paths:
        for label, (name, colour) in (read_stored(path).legend or {}).items():
            with suppress(ValueError):  # the class was not drawn, or another has its name
                model = model.rename(label, name).recolour(label, colour)
    return model
