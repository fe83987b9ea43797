"""Reading Nikon ND2: each stage position is a scene."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from nd2 import ND2File

from ...utils.types import Array
from .planes import Planes, Region, in_order
from .scene import Scene, Stored, positions
from .units import in_microns, in_seconds, usual_interval

_FRAME_AXES = "CYXS"  # a frame holds all channels
_TIMED_FRAMES = 10  # are enough for the usual interval


def scenes(path: Path) -> Iterator[Scene]:
    with ND2File(path) as file:
        loops: list[Any] = [loop for loop in file.experiment if loop.type == "XYPosLoop"]
        titles = dict(enumerate(point.name for loop in loops for point in loop.parameters.points))
        sizes = dict(file.sizes)
    for name, place in positions(sizes, {"P": "position"}):
        yield Scene(
            titles.get(place.get("P", -1)) or name, partial(_describe, path, place), (path,)
        )


def _describe(path: Path, place: Mapping[str, int]) -> Stored:
    with ND2File(path) as file:
        sizes = {"Y": 1, "X": 1} | dict(file.sizes)
        loops = [axis for axis in file.sizes if axis not in _FRAME_AXES]
        numbers = in_order([sizes[axis] for axis in loops])
        if numbers.size > file.attributes.sequenceCount:
            raise ValueError("some of its planes are missing")
        numbers = np.asarray(numbers[tuple(place.get(axis, slice(None)) for axis in loops)])
        outer = "".join(axis for axis in loops if axis not in place)
        inner = "".join(axis for axis in _FRAME_AXES if axis in sizes)
        shape = tuple(sizes[axis] for axis in inner)

        channels = file.metadata.channels or []
        steps: dict[str, float | None] = {}
        for volume in [channel.volume for channel in channels[:1]]:
            known = zip("XYZ", volume.axesCalibration, volume.axesCalibrated, strict=True)
            steps = {axis: in_microns(step, "um") for axis, step, is_set in known if is_set}
        if "T" in outer:
            frames = numbers[tuple(slice(_TIMED_FRAMES) if a == "T" else 0 for a in outer)]
            steps["T"] = _time_step(file, frames.tolist())
        read = partial(_read, path.absolute(), shape, file.is_rgb)
        planes = Planes(path, numbers, shape, file.dtype, read)
        return Stored([planes], outer + inner, steps, [each.channel.name for each in channels])


def _time_step(file: ND2File, frames: list[int]) -> float | None:
    """Go by the frames' own times: the planned period is 0 for "no delay", and may not be met."""
    if file.is_legacy:
        return None
    described: list[Any] = [file.frame_metadata(frame) for frame in frames]
    times = [frame.channels[0].time.relativeTimeMs for frame in described]
    return in_seconds(usual_interval(times), "ms")


def _read(
    path: Path, shape: tuple[int, ...], is_bgr: bool, numbers: list[int], region: Region
) -> Iterator[Array]:
    with ND2File(path) as file:
        for number in numbers:
            # A copy, since the frame is a view of the file, which is about to be closed.
            frame = np.array(file.read_frame(number)).reshape(shape)
            yield (frame[..., ::-1] if is_bgr else frame)[region]
