"""Finding each image's mask in a folder, and reading it."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..arrays.dask_compute import is_lazy
from .formats.registry import PICTURE, TIFF, format_of
from .read import read_stored
from .sources import find_images, stem_of

_SUFFIX = re.compile(r"(\.labels|_cp_masks)$")  # ours, and Cellpose's


class MaskFolder:
    """Masks that have their images' names, with any ending. The folder is listed once."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        for path in find_images([folder]):
            self._by_name[_SUFFIX.sub("", stem_of(path))].append(path)

    def find(self, stem: str) -> Path:
        found = self._by_name.get(stem, [])
        if len(found) != 1:
            raise ValueError(
                f"{self._folder} must hold one mask named '{stem}'; it has {len(found)}."
            )
        return found[0]


def read_mask(path: Path | None) -> Any:
    """Return values that are 0 outside: a mask's, or the numbers of a label image."""
    if path is None:
        return None
    mask = read_stored(path)
    values, axes = mask.data, mask.axes or ""
    if values.dtype.kind == "f":
        values = np.where(np.isnan(values), 0, values)
    if format_of(path) is PICTURE and path.suffix.lower() in (".jpg", ".jpeg"):
        # Compression leaves ripples around each edge, far weaker than the mask itself.
        brightness = values.max(axis=-1) if "S" in axes else values
        return brightness > _typical_level(brightness) / 2
    if "S" not in axes:
        return values
    if format_of(path) in (PICTURE, TIFF) and not is_lazy(values):
        with Image.open(path) as picture:
            if picture.mode == "P":  # label images are often stored with a palette
                return np.asarray(picture)
    samples = np.moveaxis(values, axes.index("S"), 0) != 0
    opaque = samples[-1] if len(samples) in (2, 4) else True
    return samples[: 3 if len(samples) > 2 else 1].any(axis=0) & opaque


def _typical_level(brightness: Any) -> float:
    """Return the value of the inside, which ripples overshoot."""
    return float(np.median(brightness[brightness >= brightness.max() / 2]))
