"""Reading Zeiss CZI: scenes, each a mosaic of subblocks, perhaps at several scales."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import imagecodecs
import numpy as np
from czifile.czifile import CziFile, Segment
from tifffile import FileHandle

from ...arrays.limits import is_large
from ...utils.types import Array
from .planes import CHUNK_SIDE, Planes, Region, in_order
from .scene import Scene, Stored
from .units import in_microns, in_seconds, usual_interval

_SCENE_AXES = {"S": "scene", "B": "block", "V": "view", "R": "rotation", "I": "illumination"}
_PLANE_AXES = {"T": "T", "C": "C", "H": "C", "Z": "Z"}  # H counts phases or detector elements
_ZSTD, _ZSTD_WITH_HEADER = 5, 6
_SPARSEST = 1000  # a mosaic with more room than this for each scanned pixel is damaged
_CHUNK_SIDE = 4 * CHUNK_SIDE  # subblocks of some 2000² lie on no grid, and are decoded whole


class _Subblock(NamedTuple):
    position: int  # in the file
    start: dict[str, int]
    size: dict[str, int]
    shrink: int  # 1, or a pyramid level's factor
    dtype: np.dtype[Any]  # of a pixel, with its samples

    @classmethod
    def of(cls, entry: Any) -> "_Subblock":
        spans = {span.dimension: span for span in entry.dimension_entries}
        longer = max(spans["Y"], spans["X"], key=lambda span: span.size)
        return cls(
            entry.file_position,
            defaultdict(int, {axis: span.start for axis, span in spans.items()}),
            {axis: span.size for axis, span in spans.items()},
            max(round(longer.size / longer.stored_size), 1),
            np.dtype(entry.dtype),
        )


def scenes(path: Path) -> Iterator[Scene]:
    with CziFile(str(path), multifile=False) as file:
        if not file.header.directory_position:
            raise ValueError("it was not written to its end")
        entries, xml = file.subblock_directory, ElementTree.fromstring(file.metadata())
        attached = file.attachment_directory if file.header.attachment_directory_position else []
        stamps = [part for part in attached if part.name == "TimeStamps"]
        times = [float(time) for part in stamps[:1] for time in part.data_segment().data()]
        last = max(entries, key=lambda entry: entry.file_position).data_segment()
    if any(entry.file_part for entry in entries) or file.header.file_part:
        raise ValueError("it is split over several files; save it as one file in ZEN")
    if last.data_offset + last.data_size > path.stat().st_size:
        raise ValueError("it is truncated")

    steps = {
        axis: in_microns(xml.findtext(f".//Scaling/Items/Distance[@Id='{axis}']/Value"), "m")
        for axis in "ZYX"
    }
    dimensions = ".//Information/Image/Dimensions"
    planned = in_seconds(xml.findtext(f"{dimensions}/T/Positions/Interval/Increment"), "s")
    steps["T"] = in_seconds(usual_interval(times), "s") or planned
    names = [channel.get("Name") for channel in xml.iterfind(f"{dimensions}/Channels/Channel")]
    titles = {s.get("Index"): s.get("Name") for s in xml.iterfind(f"{dimensions}/S/Scenes/Scene")}

    groups: dict[tuple[int, ...], list[_Subblock]] = defaultdict(list)
    for subblock in sorted(map(_Subblock.of, entries), key=lambda subblock: subblock.start["M"]):
        groups[tuple(subblock.start[axis] for axis in _SCENE_AXES)].append(subblock)
    varies = [len(set(along)) > 1 for along in zip(*groups, strict=True)]
    for place, subblocks in sorted(groups.items()):
        words = [f"{word} {at}" for word, at in zip(_SCENE_AXES.values(), place, strict=True)]
        words[0] = titles.get(str(place[0])) or words[0]
        name = " ".join(word for word, differs in zip(words, varies, strict=True) if differs)
        yield Scene(name, partial(_describe, path, subblocks, steps, names), (path,))


def _describe(
    path: Path, subblocks: list[_Subblock], steps: dict[str, float | None], names: list[str | None]
) -> Stored:
    finest = [subblock for subblock in subblocks if subblock.shrink == 1] or subblocks
    along = {axis: sorted({at for s in finest for at in _span(s, axis)}) for axis in _PLANE_AXES}
    along = {axis: indices for axis, indices in along.items() if len(indices) > 1}
    corner = [min(subblock.start[axis] for subblock in finest) for axis in "YX"]
    ends = [max(_span(subblock, axis).stop for subblock in finest) for axis in "YX"]
    height, width = ends[0] - corner[0], ends[1] - corner[1]
    if height * width > _SPARSEST * sum(s.size["Y"] * s.size["X"] for s in finest):
        raise ValueError(f"its tiles are scattered over {height:,} × {width:,} pixels")
    samples = finest[0].dtype.shape
    dtype = np.result_type(*{subblock.dtype.base for subblock in finest})
    numbers = in_order([len(indices) for indices in along.values()])

    levels: list[Planes] = []
    for shrink in sorted({subblock.shrink for subblock in subblocks}):
        planes = _by_plane([s for s in subblocks if s.shrink == shrink], along, numbers)
        if len(planes) < numbers.size:
            if levels:
                break
            raise ValueError("some of its planes are missing")
        shape = (-(-height // shrink), -(-width // shrink), *samples)
        chunks = (*(min(size, _CHUNK_SIDE) for size in shape[:2]), *samples)
        read = partial(_read, path.absolute(), planes, corner, dtype)
        levels.append(Planes(path, numbers, shape, dtype, read, chunks))
    axes = "".join(_PLANE_AXES[axis] for axis in along) + ("YXS" if samples else "YX")
    used = [names[at] if 0 <= at < len(names) else None for at in along.get("C", ())]
    return Stored(levels, axes, steps, used, len(levels) > 1 or is_large((height, width)))


def _span(subblock: _Subblock, axis: str) -> range:
    return range(subblock.start[axis], subblock.start[axis] + subblock.size.get(axis, 1))


def _by_plane(
    subblocks: list[_Subblock], along: dict[str, list[int]], numbers: Array
) -> dict[int, list[_Subblock]]:
    if any(subblock.size.get(axis, 1) > 1 for subblock in subblocks for axis in along):
        raise ValueError("it is a line scan, or has several planes in a subblock")
    planes = defaultdict(list)
    for subblock in subblocks:
        index = tuple(indices.index(subblock.start[axis]) for axis, indices in along.items())
        planes[int(numbers[index])].append(subblock)
    return planes


def _read(
    path: Path,
    planes: dict[int, list[_Subblock]],
    corner: Sequence[int],
    dtype: np.dtype[Any],
    numbers: list[int],
    region: Region,
) -> Iterator[Array]:
    rows, columns = region[:2]
    with FileHandle(path) as handle:
        for number in numbers:
            samples = planes[number][0].dtype.shape
            # What was not scanned looks like the background: white in brightfield, or else black.
            gap = np.iinfo(dtype).max if samples and dtype.kind == "u" else 0
            shape = (rows.stop - rows.start, columns.stop - columns.start, *samples)
            plane = np.full(shape, gap, dtype)
            for subblock in planes[number]:
                shrink, start, size = subblock.shrink, subblock.start, subblock.size
                top = (start["Y"] - corner[0]) // shrink - rows.start
                left = (start["X"] - corner[1]) // shrink - columns.start
                if -size["Y"] / shrink < top < shape[0] and -size["X"] / shrink < left < shape[1]:
                    tile = _decode(handle, subblock)[max(-top, 0) :, max(-left, 0) :]
                    target = plane[max(top, 0) :, max(left, 0) :][: len(tile), : tile.shape[1]]
                    target[...] = tile[: len(target), : target.shape[1]]
            yield plane[:, :, *region[2:]]


def _decode(handle: FileHandle, subblock: _Subblock) -> Any:
    segment = Segment(handle, subblock.position).data()
    sizes = dict(zip(segment.axes, segment.stored_shape, strict=True))
    if subblock.shrink == 1 and any(sizes[axis] < subblock.size[axis] for axis in "YX"):
        raise ValueError("a subblock is smaller than its place")
    shape = (sizes["Y"], sizes["X"], *subblock.dtype.shape)
    if segment.compression not in (_ZSTD, _ZSTD_WITH_HEADER):
        return segment.data(resize=False).reshape(shape)

    # The czifile that runs on Python 3.11 lacks Zstandard, which recent versions of ZEN write.
    data = segment.data(raw=True)
    header = data[: data[0]] if segment.compression == _ZSTD_WITH_HEADER else b""
    values = np.frombuffer(imagecodecs.zstd_decode(data[len(header) :]), np.uint8)
    if header == b"\x03\x01\x01" and subblock.dtype.base.itemsize == 2:  # all low bytes come first
        values = values.reshape(2, -1).T.ravel()
    pixels = values.view(subblock.dtype.base).reshape(shape)
    return pixels[..., [2, 1, 0, 3][: shape[2]]] if subblock.dtype.shape else pixels  # from BGR
