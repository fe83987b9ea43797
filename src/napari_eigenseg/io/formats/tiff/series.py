"""The images that a TIFF holds."""

import itertools
import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile
from tifffile import TiffFile, TiffPageSeries

from ....utils.types import Array
from .. import orientation
from ..planes import Planes, Region, in_order
from ..scene import Scene, Stored, is_extra, positions
from .metadata import tiff_metadata
from .ome import OmeXml
from .segments import OpenSeries, Segments, chunk_sides, is_whole
from .sem import banner_row
from .values import Decoding, is_alpha, mend_colour_tag, samples_are_colours

_POSITION_AXES = {
    "lsm": {"P": "position", "M": "tile"},
    "mmstack": {"R": "position"},
    "ndtiff": {"R": "position"},
}
_ALPHA_PROBES = 4  # chunks along each of Y and X


def scenes(path: Path) -> list[Scene]:
    if path.suffix.lower() == ".ome":
        return _scenes_of_companion(path)
    with TiffFile(path) as file:
        # Micro-Manager's index holds good even where its OME-XML was left unfinished.
        if file.is_ome and not (file.is_mmstack and file.series[0].kind == "mmstack"):
            with suppress(ElementTree.ParseError):  # tifffile then reads it as a plain TIFF
                if found := _ome_scenes(path, OmeXml(path.absolute(), str(file.ome_metadata))):
                    return found
        numbered = [*enumerate(_all_series(file))]
        overviews = _scn_overviews(file.pages.first.description) if file.is_scn else set()
        specimens = [
            (number, series)
            for number, series in numbered
            if not (is_extra(series.name) or series.name in overviews)
            and not (number and series.keyframe.is_reduced)
        ]
        return [scene for pair in specimens or numbered for scene in _scenes_of(path, *pair)]


def is_coded(path: Path) -> bool:
    with TiffFile(path) as file:
        return Decoding.of(file, file.series[0].keyframe).changes_values


def is_labels(path: Path) -> bool:
    """Tell whether `write_labels` wrote a file, and it holds nothing else."""
    with TiffFile(path) as file:
        return len(file.series) == 1 and tiff_metadata(file, file.series[0]).note is not None


def _ome_scenes(path: Path, ome: OmeXml) -> list[Scene]:
    held = ome.held_images()
    specimens = [image for image in held if not is_extra(image.get("Name", ""))]
    # A user may call an image "label" or "map" too, but then it is as wide as another.
    sizes = {
        image: [pixels.get("SizeX") for pixels in image.iterfind("{*}Pixels")] for image in held
    }
    widths = [sizes[image] for image in specimens]
    return [
        Scene(
            image.get("Name", ""),
            partial(_describe, path, partial(_open_ome_image, path.absolute(), ome, image), {}),
            ome.files(image),
        )
        for image in held
        if not specimens or sizes[image] in widths
    ]


def _scn_overviews(xml: str) -> set[str | None]:
    """Name Leica's photographs of the slide, which only their covering all of it tells apart."""
    return {
        image.get("name")
        for slide in ElementTree.fromstring(xml).iterfind("{*}collection")
        for image in slide.iterfind("{*}image")
        for view in image.iterfind("{*}view")
        if all(view.get(size) == slide.get(size) for size in ("sizeX", "sizeY"))
    }


def _scenes_of_companion(path: Path) -> list[Scene]:
    ome = OmeXml(path.absolute(), path.read_bytes())
    firsts = dict.fromkeys(file for image in ome.images for file in ome.plane_files(image)[:1])
    found = (scene for file in firsts if file != path for scene in scenes(file))
    return [*{(scene.name, scene.files): scene for scene in found}.values()]


def _scenes_of(path: Path, number: int, series: TiffPageSeries) -> Iterator[Scene]:
    """Yield a series, or those of its stage positions that have planes in this file."""
    words = _POSITION_AXES.get(series.kind, {})
    for name, place in positions(dict(zip(series.axes, series.shape, strict=True)), words):
        files = [path]
        if series.is_multifile:
            pages = [series[at] for at in _page_numbers(series, place).ravel().tolist()]
            files = [*dict.fromkeys(Path(p.parent.filehandle.path) for p in pages if p)]
        if path.resolve() in map(Path.resolve, files):
            opening = partial(
                _describe, path, partial(_open_series, path.absolute(), number), place
            )
            yield Scene(name or series.name, opening, tuple(files))


@contextmanager
def _open_series(path: Path, number: int) -> Iterator[tuple[TiffFile, TiffPageSeries]]:
    with TiffFile(path) as file:
        yield file, _all_series(file)[number]


@contextmanager
def _open_ome_image(path: Path, ome: OmeXml, image: Any) -> Iterator[tuple[TiffFile, Any]]:
    if lost := [file.name for file in ome.files(image) if not file.exists()]:
        raise ValueError(f"it is part of a set, of which {lost[0]} is missing")
    # tifffile would heed its own notes on shapes first, and give the first image each time.
    with TiffFile(path, omexml=ome.only(image), is_shaped=False) as file:
        if len(ome.images) > 1 and file.series[0].kind != "ome":
            raise ValueError("its planes do not match their description")
        yield file, file.series[0]


def _all_series(file: TiffFile) -> list[TiffPageSeries]:
    """Join planes that were appended one by one, which tifffile takes for separate images."""
    found = file.series
    first = found[0]
    kinds = {(s.kind, s.name, s.shape, s.dtype, len(s), len(s.levels)) for s in found}
    is_plane = first.kind == "shaped" and len(first) == 1 and set(first.axes) <= set("YXS")
    if len(found) == 1 or len(kinds) > 1 or not is_plane or first.is_pyramidal:
        return found
    pages, shape = [series[0] for series in found], (len(found), *first.shape)
    return [TiffPageSeries(pages, shape, first.dtype, "I" + first.axes, parent=file)]


def _describe(path: Path, open_series: OpenSeries, place: Mapping[str, int]) -> Stored:
    with open_series() as (file, series):
        page, (steps, names, note) = series.keyframe, tiff_metadata(file, series)
        if not _is_whole(file, series, place):
            raise ValueError("it is truncated, or some of its planes are missing")
        decoding = Decoding.of(file, page)
        shape, dtype, axes = decoding.outcome(series.shape, series.dtype, series.axes)
        is_chunked = series.is_pyramidal or (page.is_tiled and len(page.dataoffsets) > 1)
        whole = Planes(path, in_order(()), shape, dtype, partial(_read_all, open_series, decoding))
        tag = orientation.known(page.tags.valueof("Orientation"))
        stored = Stored([whole], axes, steps, names, banner=banner_row(file), orientation=tag)
        if (place or is_chunked or stored.is_lazy) and all(map(_has_plain_pages, series.levels)):
            levels = [
                _paged(path, level, Segments(open_series, number, decoding), decoding, place)
                for number, level in enumerate(series.levels)
            ]
            axes = "".join(axis for axis in axes if axis not in place)
            stored = replace(stored, levels=levels, is_chunked=is_chunked and not stored.banner)
        elif place:
            raise ValueError("its positions cannot be told apart")

        if "S" in axes:
            count = stored.levels[0].shape[axes.index("S")]
            # tifffile tags any four channels as RGBA, so there the values must decide.
            is_in_doubt = (
                count == 4 and page.software.startswith("tifffile") and not decoding.is_cmyk
            )
            if not samples_are_colours(page, decoding, count) or (
                is_in_doubt and not is_alpha(_last_samples(stored.levels[0], axes))
            ):
                axes = axes.replace("S", "C")
    stored = replace(stored, axes=axes.replace("E", "C"))  # wavelengths
    # Another program may have kept the note, but added an axis.
    if note and set(axes) <= set(note.axes) <= set("TZYX"):
        stored = replace(stored, shown_axes=note.axes, legend=note.legend, origin=note.origin)
        return replace(stored, orientation=note.orientation, is_own_labels=True)
    return stored


def _read_all(open_series: OpenSeries, decoding: Decoding, _: list[int], region: Region) -> Any:
    with open_series() as (_file, series):
        mend_colour_tag(series.keyframe)
        return [decoding(series.asarray(), series.axes)[region]]


def _has_plain_pages(series: TiffPageSeries) -> bool:
    """Tell whether each page is one plane of the series."""
    page = series.keyframe
    is_flat = page.imagedepth == 1 and series.shape[-page.ndim :] == page.shape
    return is_flat and len(series) * page.size == series.size


def _page_numbers(series: TiffPageSeries, place: Mapping[str, int]) -> Array:
    sizes = series.shape[: -series.keyframe.ndim]
    index = tuple(place.get(axis, slice(None)) for axis in series.axes[: len(sizes)])
    return np.asarray(in_order(sizes)[index])


def _paged(
    path: Path, level: TiffPageSeries, read: Segments, decoding: Decoding, place: Mapping[str, int]
) -> Planes:
    page = level.keyframe
    shape, dtype, axes = decoding.outcome(page.shape, page.dtype, page.axes)
    sides = chunk_sides(page)
    chunks = tuple(sides.get(axis, size) for axis, size in zip(axes, shape, strict=True))
    return Planes(path, _page_numbers(level, place), shape, dtype, read, chunks)


def _last_samples(level: Planes, axes: str) -> Array:
    """Return the last sample of an image, or of some chunks that are spread over it."""
    spans: list[list[slice]] = []
    for axis, size, chunk in zip(axes, level.shape, level.chunks, strict=True):
        count = -(-size // chunk)
        picks = np.linspace(0, count - 1, min(count, _ALPHA_PROBES if axis in "YX" else 1))
        starts = [chunk * round(pick) for pick in picks]
        spans.append([slice(3, 4)] if axis == "S" else [slice(at, at + chunk) for at in starts])
    return np.concatenate([level[region].ravel() for region in itertools.product(*spans)])


def _is_whole(file: TiffFile, series: TiffPageSeries, place: Mapping[str, int]) -> bool:
    """Look for lost pages, tags and strips, which tifffile only logs, and skips or zeroes."""
    handle, form = file.filehandle, file.tiff
    if file.is_imagej and series.kind == "generic":  # its description promises more than there is
        return False

    handle.seek(file.pages.next_page_offset or 0)
    if handle.read(form.offsetsize) != bytes(form.offsetsize):  # zero ends the chain of pages
        return False

    # OME-XML comes last, and without it a stack would lose its axes and calibration.
    start = file.pages.first.offset
    handle.seek(start)
    [count] = struct.unpack(form.tagnoformat, handle.read(form.tagnosize))
    for number in range(0 if form.is_ndpi else count):  # whose tags are stored in two halves
        with suppress(tifffile.TiffFileError):  # a tag of an unknown type does no harm
            offset = start + form.tagnosize + number * form.tagsize
            tag = tifffile.TiffTag.fromfile(file, offset=offset, validate=False)
            if tag.valueoffset + tag.valuebytecount > handle.size:
                return False

    if series.dataoffset is not None:  # one block
        return series.dataoffset + series.size * series.keyframe.bitspersample // 8 <= handle.size
    if place:
        return all(is_whole(series[at]) for at in _page_numbers(series, place).ravel().tolist())
    return all(is_whole(page) for level in series.levels for page in level)
