"""Any image, seen as frames of Z, Y, X and channels, and read a box at a time."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np

from ..utils.types import Array
from .axes import arrange, axes_from_names, label_axes, named_steps, resolve_axes
from .backends import ArrayPixels, JoinedPixels, Pixels, Selection
from .channels import JoinedChannels, default_names, find_channels
from .dask_compute import is_lazy, load
from .device import CPU, Device
from .limits import MAX_CHANNELS, MAX_LAZY_PIXELS, MAX_PIXELS, require_room
from .micrograph import Micrograph

MANY_CHANNELS = 16
_FEW_BOXES = 16  # more are read in one call, since each call costs as much as a small box

Zyx = tuple[int, ...]


class Box(NamedTuple):
    """A block of one frame. It may reach beyond the image."""

    frame: int
    start: Zyx
    shape: Zyx

    def grown(self, halo: Zyx) -> "Box":
        (z, y, x), (depth, height, width), (dz, dy, dx) = self.start, self.shape, halo
        shape = (depth + 2 * dz, height + 2 * dy, width + 2 * dx)
        return Box(self.frame, (z - dz, y - dy, x - dx), shape)

    def within(self, stack: "Stack") -> "Box":
        """Return the part that lies in the image."""
        start = np.maximum(self.start, 0)
        stop = np.minimum(np.add(self.start, self.shape), stack.shape[1:])
        return Box(self.frame, tuple(start.tolist()), tuple((stop - start).tolist()))

    def core(self, halo: Zyx) -> tuple[slice, ...]:
        """Select this box within its grown self."""
        return tuple(slice(h, h + size) for h, size in zip(halo, self.shape, strict=True))

    @property
    def overhang(self) -> Zyx:
        """How far the box starts before the image does."""
        return tuple(max(-at, 0) for at in self.start)

    @property
    def selection(self) -> Selection:
        """Select the part of the box that lies in a TZYX array."""
        (z, y, x), (depth, height, width) = self.start, self.shape
        rows, columns = slice(max(y, 0), y + height), slice(max(x, 0), x + width)
        return self.frame, slice(max(z, 0), z + depth), rows, columns


def corners_of(boxes: Sequence[Box]) -> Array:
    """Return the boxes' (n, 4) first pixels, along T, Z, Y and X."""
    frames, starts, _ = zip(*boxes, strict=True)
    return np.array([frames, *zip(*starts, strict=True)]).T


class Rescaling(NamedTuple):
    """Each channel is multiplied by its gain, and then gets its offset."""

    gain: Array
    offset: Array

    def __call__(self, values: Array, dtype: Any) -> Array:
        """Return (channel, ...) values, rescaled."""
        gain, offset = np.array(self, dtype).reshape(2, -1, *[1] * (values.ndim - 1))
        rescaled: Array = np.multiply(values, gain, dtype=dtype)
        rescaled += offset
        return rescaled


@dataclass(frozen=True)
class PendingRescaling:
    """That of a lazy image, of which nothing is read until some result is computed."""

    stack: "Stack"
    boxes: Sequence[Box]
    decide: Callable[[Array], Rescaling | None]  # from the values of those boxes

    @cached_property
    def value(self) -> Rescaling | None:
        return self.decide(self.stack.read(self.boxes))


@dataclass(frozen=True, eq=False)
class Stack:
    """A checked view of an image, with its axes, spacing and mask. The image is never copied."""

    pixels: Pixels
    mask: Pixels | None
    is_lazy: bool
    axes: str
    shape: tuple[int, ...]  # along T, Z, Y and X
    dtype: np.dtype[Any]
    spacing: tuple[float, ...]  # along Z, Y and X
    is_calibrated: bool
    is_rgb: bool
    has_alpha: bool
    channel_names: tuple[str, ...]
    channels: tuple[int, ...]  # those that are read, in order
    rescaling: Rescaling | PendingRescaling | None = None  # before anything else
    preprocess: Callable[[Array], Array] | None = None  # of the (channel, ...) values that are read
    correct: Callable[[Array, Sequence[Box]], None] | None = (
        None  # changes them in place after that
    )
    time_step: float | None = None  # in seconds
    device: Device = CPU  # in whose memory `read` puts values
    searches: dict[Any, Any] = field(default_factory=dict)  # a cache, which derived views share

    @classmethod
    def of(
        cls,
        image: Any,
        axes: str | None = None,
        spacing: Sequence[float] | None = None,
        mask: Any = None,
        channel_names: Sequence[str] | None = None,
        guess_axes: Callable[[tuple[int, ...]], str | None] = lambda shape: None,
    ) -> "Stack":
        known = _as_micrograph(image, axes)
        data = _numeric(known.data, "image")
        arrays = data.arrays if isinstance(data, JoinedChannels) else [data]
        if 0 in (shape := tuple(data.shape)):
            raise ValueError(f"The image is empty: its shape is {shape}.")
        axes, lazy = resolve_axes(known.axes or guess_axes(shape), shape), any(map(is_lazy, arrays))
        sizes = dict(zip(axes, shape, strict=True))
        tzyx, has_alpha = tuple(sizes.get(axis, 1) for axis in "TZYX"), sizes.get("S") in (2, 4)
        count = sizes.get("C", sizes.get("S", 1)) - has_alpha
        most = MAX_LAZY_PIXELS if lazy else MAX_PIXELS
        if math.prod(tzyx) > most or count > MAX_CHANNELS:
            raise ValueError(
                f"An image may have {most:,} pixels and {MAX_CHANNELS:,} channels; got shape "
                f"{shape} as {axes}. Check the axes, or use a crop or a coarser level."
            )
        is_rgb = "S" in sizes and count == 3
        names = known.channel_names if channel_names is None else channel_names
        if names is not None and len(names) != count:
            raise ValueError(f"The image has {count} channels, but the names are {names}.")
        steps = named_steps(known.spacing if spacing is None else spacing, axes)
        stack = cls(
            pixels=_open(arrays, axes.replace("S", "C")[-len(arrays[0].shape) :]),
            mask=None,
            is_lazy=lazy,
            axes=axes,
            shape=tzyx,
            dtype=np.dtype(data.dtype).newbyteorder("="),
            spacing=tuple(steps.get(axis, steps.get("X", 1.0)) for axis in "ZYX"),
            is_calibrated=bool(steps),
            is_rgb=is_rgb,
            has_alpha=has_alpha,
            channel_names=tuple(map(str, default_names(count, is_rgb) if names is None else names)),
            channels=tuple(range(count)),
            time_step=known.time_step,
        )
        return (
            stack if mask is None else replace(stack, mask=stack.pixels_like_labels(mask, "mask"))
        )

    @property
    def label_shape(self) -> tuple[int, ...]:
        return tuple(self.shape["TZYX".index(axis)] for axis in label_axes(self.axes))

    @property
    def n_channels(self) -> int:
        return len(self.channels)

    @property
    def calibration(self) -> tuple[float, ...] | None:
        """The spacing along Z, Y and X, if it is known."""
        return self.spacing if self.is_calibrated else None

    @property
    def given_spacing(self) -> tuple[float, ...] | None:
        """The spacing as `segment` takes it: for the axes that there are, in their order."""
        steps = tuple(self.spacing["ZYX".index(axis)] for axis in self.axes if axis in "ZYX")
        return steps if self.is_calibrated else None

    @property
    def settled_rescaling(self) -> Rescaling | None:
        rescaling = self.rescaling
        return rescaling.value if isinstance(rescaling, PendingRescaling) else rescaling

    def on(self, device: Device) -> "Stack":
        """Return a stack that reads into this device's memory."""
        return self if device is self.device else replace(self, device=device)

    def excluding(self, is_excluded: Callable[[Array, Sequence[Box]], Any]) -> "Stack":
        """Return a view without some (box, z, y, x) pixels, told before any correction."""

        def correct(values: Array, boxes: Sequence[Box]) -> None:
            np.copyto(values, np.nan, where=is_excluded(values, boxes))
            if self.correct:
                self.correct(values, boxes)

        return replace(self, correct=correct)

    def raw(self) -> "Stack":
        """Return a view of all channels as they are stored."""
        channels = tuple(range(len(self.channel_names)))
        return replace(self, channels=channels, rescaling=None, preprocess=None, correct=None)

    def with_channels(self, wanted: Sequence[str | int] | None) -> "Stack":
        """Return a view that reads only these channels, by name or index; None keeps them all."""
        if wanted is None:
            return self
        return replace(self, channels=find_channels(self.channel_names, wanted))

    def as_frames(self, layers: Array) -> Array:
        """View (layer, ...) arrays of the labels' shape as (layer, T, Z, Y, X)."""
        return cast("Array", arrange(layers, "L" + label_axes(self.axes), "LTZYX"))

    def like_labels(self, array: Any, name: str) -> Array:
        """Check that ``array`` has the labels' shape, and view it in memory as TZYX."""
        values = self._label_shaped(array, name)
        if is_lazy(values):
            self.require_room(f"The {name}")
        return cast("Array", arrange(load(values), label_axes(self.axes), "TZYX"))

    def pixels_like_labels(self, array: Any, name: str) -> Pixels:
        """Check that ``array`` has the labels' shape, and leave it unread."""
        return _open([self._label_shaped(array, name)], label_axes(self.axes))

    def require_room(self, what: str) -> None:
        require_room(what, self.shape, "Use a crop or a coarser level, or load it yourself.")

    def require_label_shape(self, shape: Sequence[int], name: str) -> None:
        if tuple(shape) != self.label_shape:
            raise ValueError(
                f"The {name} must have shape {self.label_shape}, the image's without its channels; "
                f"got {shape}."
            )

    def _label_shaped(self, array: Any, name: str) -> Any:
        values = _numeric(array, name)
        self.require_label_shape(values.shape, name)
        return values

    def read(self, boxes: Sequence[Box]) -> Array:
        """Return equal boxes as floats (channel, box, z, y, x), NaN where excluded or outside."""
        shape = (len(boxes), *boxes[0].shape)
        dtype = np.float32 if np.can_cast(self.dtype, np.float32) else np.float64
        xp, upload = self.device.arrays, self.device.upload
        blocks: Array
        if self.n_channels > MANY_CHANNELS and self.axes[-1] == "C":  # parting them would be slow
            blocks = np.moveaxis(xp.empty((*shape, self.n_channels), dtype), -1, 0)
        else:
            blocks = xp.empty((self.n_channels, *shape), dtype)
        in_order = self.channels == tuple(range(self.n_channels))
        chosen = slice(self.n_channels) if in_order else [*self.channels]  # a slice is a view
        rescale = self.settled_rescaling

        def fill(block: Array, fetched: Array) -> None:
            values = np.asarray(fetched)
            block[...] = upload(rescale(values[chosen], dtype) if rescale else values[chosen])
            if self.has_alpha:
                np.copyto(block, np.nan, where=upload(values[-1] == 0))
            if isinstance(fetched, np.ma.MaskedArray):
                hidden = np.asarray(np.ma.getmaskarray(fetched).any(axis=0))
                np.copyto(block, np.nan, where=upload(hidden))

        left: Iterable[int] = range(len(boxes))
        if len(boxes) > _FEW_BOXES and self.mask is None and isinstance(self.pixels, ArrayPixels):
            corners = corners_of(boxes)
            if (is_inside := self.pixels.holds(corners, shape[1:])).any():
                left = np.flatnonzero(~is_inside).tolist()
                corners[left] = corners[is_inside.argmax()]  # stand-ins, overwritten below
                fill(blocks, self.pixels.fetch_many(corners, shape[1:]))
        for number in left:
            box, block = boxes[number], blocks[:, number]
            fetched = self.pixels.fetch(box.selection)
            if fetched.shape[1:] != box.shape:
                block[...] = np.nan
                block = block[:, *Box(0, box.start, fetched.shape[1:]).core(box.overhang)]
            fill(block, fetched)
            if self.mask is not None:
                np.copyto(block, np.nan, where=upload(self.mask.fetch(box.selection) == 0))
        if self.preprocess is not None:
            blocks = self.preprocess(blocks)
        if self.correct is not None:
            self.correct(blocks, boxes)
        return blocks


def _as_micrograph(image: Any, axes: str | None) -> Micrograph:
    """Gather what an image says about itself. Given ``axes`` overrule its own."""
    if isinstance(image, Mapping):
        parts = {name: _as_micrograph(part, axes) for name, part in image.items()}
        joined = JoinedChannels(
            {name: _numeric(part.data, "image") for name, part in parts.items()}
        )
        first = next(iter(parts.values()))
        grey_axes = label_axes(resolve_axes(first.axes, joined.shape[1:]))
        if len(grey_axes) < len(joined.shape[1:]):
            raise ValueError("Each channel must be a grey image, with no C or S axis of its own.")
        return Micrograph(joined, "C" + grey_axes, first.spacing, tuple(image))
    named = axes_from_names([*map(str, getattr(image, "dims", ()))])  # as in xarray
    known = image if isinstance(image, Micrograph) else Micrograph(image, named)
    return known if axes is None else known.with_axes(str(axes).upper())


def _numeric(array: Any, name: str) -> Any:
    values = array if is_lazy(array) or isinstance(array, JoinedChannels) else np.asanyarray(array)
    if np.dtype(values.dtype).kind not in "buif":
        raise ValueError(
            f"The {name} must be an array of real numbers or booleans; got "
            f"{type(array).__name__} with dtype {values.dtype}."
        )
    if any(map(math.isnan, values.shape)):
        raise ValueError(f"The {name}'s shape is unknown. Call its compute_chunk_sizes() first.")
    return values


def _open(arrays: Sequence[Any], axes: str) -> Pixels:
    def open_array(array: Any) -> Pixels:
        if not is_lazy(array):
            return ArrayPixels(arrange(array, axes, "TCZYX"))
        from .lazy import LazyPixels

        return LazyPixels(array, axes, len(arrays))

    return JoinedPixels(*map(open_array, arrays)) if arrays[1:] else open_array(arrays[0])
