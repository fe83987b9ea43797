"""Any image, seen as frames of Z, Y, X and channels, and read a box at a time."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from ..spectral.compiled import Array
from .axes import label_axes, resolve_axes

MAX_PIXELS = 2**32  # their labels take 8 GB
MAX_CHANNELS = 2048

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
    def selection(self) -> tuple[Any, ...]:
        """Select the part of the box that lies in a TZYX array."""
        spans = zip(self.start, self.shape, strict=True)
        return (self.frame, *(slice(max(start, 0), start + size) for start, size in spans))


class Stack:
    """A checked image with its axes, spacing and mask. The image is never copied or changed.

    With ``unit_length``, each pixel's channels read as a direction, whatever its brightness.
    """

    def __init__(
        self,
        image: Any,
        axes: str | None = None,
        spacing: Sequence[float] | None = None,
        mask: Any = None,
        unit_length: bool = False,
    ) -> None:
        self._unit_length = unit_length
        self._image = _numeric(image, "image")
        shape = tuple(self._image.shape)
        if 0 in shape:
            raise ValueError(f"The image is empty: its shape is {shape}.")
        self.axes = resolve_axes(axes, shape)
        sizes = dict(zip(self.axes, shape, strict=True))
        self.shape = tuple(sizes.get(axis, 1) for axis in "TZYX")
        self.label_shape = tuple(sizes[axis] for axis in label_axes(self.axes))
        self._has_alpha = sizes.get("S") in (2, 4)
        self.n_channels: int = sizes.get("C", sizes.get("S", 1)) - self._has_alpha
        self.is_rgb = "S" in sizes and self.n_channels == 3
        self.dtype = np.dtype(self._image.dtype).newbyteorder("=")
        self._view = self._arranged(self._image) if isinstance(self._image, np.ndarray) else None
        self.ceiling: Array | None = None  # values that reach it, in any channel, read as excluded
        self.is_calibrated = spacing is not None
        self.spacing = _zyx_spacing(spacing, self.axes)
        self._mask = None if mask is None else self.like_labels(mask, "mask")
        if math.prod(self.shape) > MAX_PIXELS or self.n_channels > MAX_CHANNELS:
            raise ValueError(
                f"An image may have {MAX_PIXELS:,} pixels and {MAX_CHANNELS:,} channels; got shape "
                f"{shape} as {self.axes}. Check the axes, or use a crop or a coarser level."
            )

    def like_labels(self, array: Any, name: str) -> Array:
        """Check that ``array`` has the labels' shape, and view it as TZYX."""
        values = np.asarray(_numeric(array, name))
        if values.shape != self.label_shape:
            raise ValueError(
                f"The {name} must have shape {self.label_shape}, the image's without its channels; "
                f"got {values.shape}."
            )
        return _arrange(values, label_axes(self.axes), "TZYX")

    def read(self, boxes: Sequence[Box]) -> Array:
        """Return equal boxes as floats (channel, box, z, y, x), NaN where excluded or outside."""
        shape = (self.n_channels, len(boxes), *boxes[0].shape)
        blocks = np.full(shape, np.nan, np.result_type(self.dtype, np.float32))
        for number, box in enumerate(boxes):
            values = self._fetch(box)
            (z, y, x), (_, depth, height, width) = (max(-s, 0) for s in box.start), values.shape
            block = blocks[:, number, z : z + depth, y : y + height, x : x + width]
            block[...] = values[: self.n_channels]
            if self._has_alpha:
                np.copyto(block, np.nan, where=values[-1] == 0)
            if self._mask is not None:
                np.copyto(block, np.nan, where=self._mask[box.selection] == 0)
            if np.ma.is_masked(values):
                np.copyto(block, np.nan, where=np.ma.getmaskarray(values).any(axis=0))
        if self._unit_length:
            with np.errstate(invalid="ignore"):  # infinity turns into NaN, as it should
                lengths = np.hypot.reduce(blocks, axis=0)
                blocks /= np.where(lengths == 0, 1, lengths)
        if self.ceiling is not None:
            blocks[:, (self.ceiling <= blocks.T).any(axis=-1).T] = np.nan
        return blocks

    def _fetch(self, box: Box) -> Array:
        """Return the part of a box that lies in the image, as (channel, z, y, x)."""
        frame, *spans = box.selection
        if self._view is not None:
            values = self._view[frame][:, *spans]
        else:
            index = dict(zip("TZYX", (slice(frame, frame + 1), *spans), strict=True))
            part = self._image[tuple(index.get(axis, slice(None)) for axis in self.axes)]
            values = self._arranged(np.asanyarray(part))[0]
        return cast("Array", values)

    def _arranged(self, pixels: Array) -> Array:
        return _arrange(pixels, self.axes.replace("S", "C"), "TCZYX")


def _numeric(array: Any, name: str) -> Any:
    lazy = hasattr(array, "chunks") and hasattr(array, "dtype")  # Dask and Zarr stay unread
    values = array if lazy else np.asanyarray(array)
    if np.dtype(values.dtype).kind not in "buif":
        raise ValueError(
            f"The {name} must be an array of real numbers or booleans; got "
            f"{type(array).__name__} with dtype {values.dtype}."
        )
    return values


def _arrange(array: Array, axes: str, order: str) -> Array:
    """View an array with its axes in ``order``, and length one for those that it lacks."""
    present = array.transpose([axes.index(axis) for axis in order if axis in axes])
    return np.expand_dims(present, [i for i, axis in enumerate(order) if axis not in axes])


def _zyx_spacing(spacing: Sequence[float] | None, axes: str) -> tuple[float, ...]:
    if spacing is None:
        return (1.0, 1.0, 1.0)
    spatial = [axis for axis in axes if axis in "ZYX"]
    try:
        steps = np.broadcast_to(np.asarray(spacing, float), len(spatial))
    except (TypeError, ValueError):
        steps = np.zeros(1)
    if not (np.isfinite(steps) & (steps > 0)).all():
        raise ValueError(
            f"spacing must be a positive number for each of {', '.join(spatial)}; got {spacing!r}."
        )
    named = dict(zip(spatial, steps.tolist(), strict=True))
    return tuple(named.get(axis, named["X"]) for axis in "ZYX")
