"""The images of a job, and how each is read."""

import math
import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ...arrays.dask_compute import is_lazy, load
from ...arrays.micrograph import Micrograph
from ...arrays.sampling import READ_WHOLE
from ...utils.atomic import is_zarr
from ..sources import Paths, list_sources, path_of, skipped_images, stem_of
from .pairing import Pairing

Folder = str | os.PathLike[str]

_SMALL_VALUES = 2**26  # a batch holds three images at once, unless they are larger than this
_listing = threading.Lock()  # a fit opens its images on all cores


def is_small(image: Micrograph) -> bool:
    return math.prod(image.shape) <= _SMALL_VALUES


def loaded_if_small(image: Micrograph, *, to_fit: bool) -> Micrograph:
    """Decode a small tiled image once, and not again for each use.

    A fit samples a lazy image of over `READ_WHOLE` pixels in other places, so that stays lazy.
    """
    sizes = zip(image.shape, image.axes or "?" * len(image.shape), strict=True)
    pixels = math.prod(size for size, axis in sizes if axis not in "CS")
    if is_lazy(image.data) and is_small(image) and not (to_fit and pixels > READ_WHOLE):
        return replace(image, data=load(image.data), coarser=())
    return image


@dataclass(frozen=True)
class Inputs:
    """Sources, as in `io.sources`, with the options that hold for them all."""

    sources: list[str]
    ignored: dict[str, str]  # images and subfolders that are left out, with the reason
    roots: list[Path]  # the folders whose subfolders are included
    axes: str | None = None
    spacing: Sequence[float] | None = None
    channels: Sequence[str | int] | None = None
    masks: Path | None = None
    _pairings: dict[Path, Pairing] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        images: Paths,
        *,
        recursive: bool = False,
        masks: Folder | None = None,
        apart: Sequence[Folder | None] = (),
        **reading: Any,
    ) -> "Inputs":
        """List the images. Subfolders that are ``apart``, or that hold the masks, have none."""
        named = [*map(str, [images] if isinstance(images, str | os.PathLike) else images)]
        roots = [Path(name) for name in named if Path(name).is_dir()]
        others = [Path(folder).resolve() for folder in (masks, *apart) if folder is not None]
        others = [o for o in others if any(root.resolve() in o.parents for root in roots)]

        def is_image(source: str) -> bool:
            path = path_of(source)
            is_apart = path and any(path.resolve().is_relative_to(other) for other in others)
            return source in named or not is_apart

        sources = [*filter(is_image, list_sources(named, reading.get("axes"), recursive))]
        if not sources:
            raise ValueError(f"There are no images in {', '.join(named)}.")
        skipped = skipped_images(named, recursive)
        ignored = {str(path): reason for path, reason in skipped.items() if is_image(str(path))}
        folder = None if masks is None else Path(masks)
        return cls(sources, ignored, roots if recursive else [], masks=folder, **reading)

    def name_of(self, source: str) -> str:
        """Return a name such as "control/a", which has the source's subfolder."""
        return (self._subfolder(source) / stem_of(source)).as_posix()

    def mask_of(self, source: str) -> Path | None:
        """Return a source's mask: from a subfolder like its own, if there is one."""
        if (folder := self.masks) is None:
            return None
        with _listing:
            if source not in self._pairings.get(folder, ()):  # copies may have other sources
                self._pairings[folder] = Pairing(folder, {s: self.name_of(s) for s in self.sources})
            return self._pairings[folder].find(source)

    def _subfolder(self, source: str) -> Path:
        path = path_of(source)
        root = next((root for root in self.roots if path and root in path.parents), None)
        if path is None or root is None:
            return Path()
        # The wells of a plate are folders too, but its fields' stems name them already.
        containers = [parent for parent in path.parents if is_zarr(parent)]
        outermost = containers[-1] if containers else path
        return outermost.parent.relative_to(root) if root in outermost.parents else Path()
