"""What every format's reader gives, and how that becomes a Micrograph.

A reader is a module with a function ``scenes(path)``, which lists a file's images without decoding
them. `registry` says which reader takes which file.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np

from ...arrays.axes import arrange
from ...arrays.channels import is_telling
from ...arrays.dask_compute import as_dask
from ...arrays.micrograph import Micrograph
from .orientation import turned, turned_lengths
from .planes import MAX_BYTES, Planes
from .units import spacing_along

# What scanners, and Bio-Formats after them, call the pictures that show no specimen.
_EXTRAS = ("thumbnail", "label", "macro", "map", "label image", "macro image", "macro mask image")


@dataclass(frozen=True)
class Stored:
    """An image as its file describes it."""

    levels: Sequence[Any]  # from fine to coarse: arrays, `Planes`, or others that Dask can wrap
    axes: str  # C may come several times; a letter that is not in TZYXCS is an unknown axis
    steps: Mapping[str, float | None] = field(default_factory=dict)  # in µm; for T, in seconds
    names: Sequence[str | None] = ()  # of the channels
    is_chunked: bool = False  # laid out to be read in parts, as slides are
    origin: Mapping[str, float] | None = None  # in µm
    shown_axes: str | None = None  # if they are to be reordered, or any of length 1 come or go
    legend: Mapping[int, tuple[str, str]] | None = None
    banner: int | None = None  # the first row of an instrument's banner
    orientation: int = 1  # as in TIFF and EXIF
    is_own_labels: bool = False

    @property
    def is_lazy(self) -> bool:
        finest = self.levels[0]
        return self.is_chunked or math.prod(finest.shape) * finest.dtype.itemsize > MAX_BYTES


class Scene(NamedTuple):
    """One image of a file."""

    name: str
    open: Callable[[], Stored]
    files: tuple[Path, ...]  # all that hold its pixels or metadata


def is_extra(name: str) -> bool:
    """Tell whether an image's name marks it as a thumbnail, or a photograph of the slide."""
    return name.casefold() in _EXTRAS


def positions(
    sizes: Mapping[str, int], words: Mapping[str, str]
) -> Iterator[tuple[str, dict[str, int]]]:
    """Yield a name and the indices for each place along those axes that ``words`` name."""
    axes = [axis for axis in sizes if axis in words]
    for place in itertools.product(*(range(sizes[axis]) for axis in axes)):
        indices = dict(zip(axes, place, strict=True))
        yield " ".join(f"{words[axis]} {at}" for axis, at in indices.items()), indices


def as_micrograph(stored: Stored, upright: bool = False) -> Micrograph:
    """Decode a small image, or wrap each level of a large one in Dask."""
    finest = stored.levels[0]
    if not stored.is_lazy:
        pixels = finest.load() if isinstance(finest, Planes) else finest
        return _described(stored, [pixels], upright)
    at_once = math.prod(finest.chunks) * finest.dtype.itemsize
    if at_once > MAX_BYTES:
        raise ValueError(
            f"{at_once / 2**30:,.1f} GiB of its pixels can only be decoded at once, and they may "
            f"take {MAX_BYTES // 2**30} GiB; crop it, or convert it to a tiled TIFF or OME-Zarr"
        )
    levels = [as_dask(level, f"file-{uuid4().hex}") for level in stored.levels]
    return _described(stored, levels, upright)


def as_placeholder(stored: Stored) -> Micrograph:
    """Return what `as_micrograph` would, but with zeros that take no memory for pixels."""
    finest = stored.levels[0]
    return _described(stored, [np.broadcast_to(np.zeros((), finest.dtype), finest.shape)])


def _described(stored: Stored, levels: list[Any], upright: bool = False) -> Micrograph:
    if stored.banner is not None:
        levels = [_without_banner(levels[0], stored.axes, stored.banner)]
    turn = stored.orientation if upright else 1
    levels = [turned(level, stored.axes, turn) for level in levels]
    steps = {axis: step for axis, step in turned_lengths(stored.steps, turn).items() if step}
    image = Micrograph(
        None, recorded_steps=steps, orientation=stored.orientation, is_turned=turn != 1
    )
    axes = _one_channel_axis(stored.axes)
    levels = [_joined_channels(level, stored.axes, axes) for level in levels]
    if not {"Y", "X"} <= set(axes) <= set("TZYXCS") or len(set(axes)) < len(axes):
        return replace(image, data=levels[0], coarser=tuple(levels[1:]))

    shown = stored.shown_axes or axes
    data, *coarser = (arrange(level, axes, shown) for level in levels)
    spacing, starts = spacing_along(shown, steps), turned_lengths(stored.origin, turn)
    origin = tuple(float(starts.get(axis, 0)) for axis in shown if axis in "ZYX")
    names = _distinct_names(stored.names, data.shape[shown.index("C")] if "C" in shown else 1)
    if names and "C" not in shown and ("S" in shown or not is_telling(names[0])):
        names = None
    return replace(
        image,
        data=data,
        axes=shown,
        spacing=spacing,
        channel_names=names,
        coarser=tuple(coarser),
        time_step=steps.get("T") if "T" in shown else None,
        origin=origin if spacing and any(origin) and np.isfinite(origin).all() else None,
        legend=stored.legend,
        is_own_labels=stored.is_own_labels,
    )


def _without_banner(pixels: Any, axes: str, first_row: int) -> Any:
    hidden = np.zeros(pixels.shape, bool)
    np.moveaxis(hidden, axes.index("Y"), 0)[first_row:] = True
    return np.ma.MaskedArray(pixels, hidden)


def _one_channel_axis(axes: str) -> str:
    before, channel, after = axes.partition("C")
    return (
        before.replace("S", "") + "C" + after.replace("C", "").replace("S", "") if channel else axes
    )


def _joined_channels(pixels: Any, axes: str, wanted: str) -> Any:
    """Turn channels of several samples or wavelengths each into one run of channels."""
    if axes == wanted:
        return pixels
    at = wanted.index("C")
    parts = [index for index, axis in enumerate(axes) if axis in "CS"]
    pixels = np.moveaxis(pixels, parts, range(at, at + len(parts)))
    return pixels.reshape(*pixels.shape[:at], -1, *pixels.shape[at + len(parts) :])


def _distinct_names(names: Sequence[str | None], count: int) -> tuple[str, ...] | None:
    """Return a distinct name for each channel, since models find their channels by name."""
    if len(names) != count or not any(names):
        return None
    distinct: list[str] = []
    for number, stored in enumerate(names, 1):
        name = stored or f"channel {number}"
        while name in distinct:
            name = f"{name} ({number})"
        distinct.append(name)
    return tuple(distinct)
