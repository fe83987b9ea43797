"""What a fitted image was like, and reading other images the same way."""

from dataclasses import dataclass, replace

import numpy as np

from ..utils.saved import POSITIVE, Saved, read_indices, read_numbers
from .axes import check_letters, is_rgb_shape
from .channels import default_names, find_channels, is_named
from .stack import Stack
from .tiling import some_tiles

_GREY_TILES = 64  # that are compared; they cover most pictures whole


@dataclass(frozen=True)
class Signature:
    channel_names: tuple[str, ...]  # all that the image had
    channels: tuple[int, ...]  # those in use
    dtype: str
    spacing: tuple[float, ...] | None  # along Z, Y and X in µm, if it was calibrated
    axes: str | None  # None if an earlier release saved it
    is_grey: bool = False  # though it was stored as RGB
    # What the fit took the spacing to be, if that was corrected later. Features keep those units.
    fitted_spacing: tuple[float, ...] | None = None

    @classmethod
    def of(cls, stack: Stack) -> "Signature":
        names, dtype = stack.channel_names, stack.dtype.name
        return cls(names, stack.channels, dtype, stack.calibration, stack.axes, is_grey_rgb(stack))

    def conform(self, stack: Stack) -> Stack:
        """Return the stack with the same channels, in the same order, or say why it cannot be."""
        spacing = stack.spacing
        if not stack.is_calibrated or self.spacing is None:  # take the pixels to be equally large
            spacing = self.fitted_spacing or self.spacing or (1.0, 1.0, 1.0)
        elif self.fitted_spacing:
            spacing = tuple((np.divide(spacing, self.spacing) * self.fitted_spacing).tolist())
        stack = self.in_its_colours(stack)
        return replace(stack, channels=self._match(stack.channel_names), spacing=spacing)

    def in_its_colours(self, stack: Stack) -> Stack:
        """Return a grey picture that was saved as RGB as one channel, if this image had one."""
        return as_grey(stack) if len(self.channel_names) == 1 and is_grey_rgb(stack) else stack

    def axes_for(self, shape: tuple[int, ...]) -> str | None:
        """Return the fitted image's axes, if they suit an image that does not name its own."""
        count = len(self.channel_names)
        axes = self.axes or ("CYX" if count > 1 and not is_rgb_shape(shape) else "")
        if len(axes) != len(shape):
            return None
        if channel := next((axis for axis in "CS" if axis in axes), None):
            return axes if shape[axes.index(channel)] == count else None
        return None if is_rgb_shape(shape) else axes

    def require_dtype(self, stack: Stack) -> None:
        """For a model that takes values as they are stored."""
        if stack.dtype.name != self.dtype:
            raise ValueError(
                f"The model is for {self.dtype} images, but this one is {stack.dtype.name}. "
                "Convert it to the same type and scale, or fit with normalize='background'."
            )

    def to_dict(self) -> Saved:
        return {
            "channel_names": self.channel_names,
            "channels": self.channels,
            "dtype": self.dtype,
            "spacing": self.spacing,
            "fitted_spacing": self.fitted_spacing,
            "is_grey": self.is_grey,
            "axes": self.axes,
        }

    @classmethod
    def from_dict(cls, saved: Saved) -> "Signature":
        names = tuple(map(str, saved["channel_names"]))
        spacing, fitted = (
            tuple(read_numbers(saved, name, 3, **POSITIVE).tolist()) if steps else None
            for name, steps in (
                ("spacing", saved["spacing"]),
                ("fitted_spacing", saved.get("fitted_spacing")),
            )
        )
        channels = read_indices(saved, "channels", len(names))
        dtype = np.dtype(str(saved["dtype"])).name
        axes = None if saved["axes"] is None else check_letters(saved["axes"])
        return cls(names, channels, dtype, spacing, axes, bool(saved.get("is_grey")), fitted)

    def _match(self, names: tuple[str, ...]) -> tuple[int, ...]:
        used = [self.channel_names[index] for index in self.channels]
        if names == self.channel_names:
            return self.channels
        are_named = is_named(names) and is_named(self.channel_names)
        if len(names) == 1 and (self.is_grey or (len(used) == 1 and not are_named)):
            return (0,) * len(used)
        if _in_one_case(names) == _in_one_case(self.channel_names):  # as with "Red" and "red"
            return self.channels
        if are_named:
            return find_channels(names, used)
        if len(names) != len(self.channel_names):
            raise ValueError(
                f"The model is for images with the channels {list(self.channel_names)}, but this "
                f"one has {list(names)}."
            )
        return self.channels


def is_grey_rgb(stack: Stack) -> bool:
    """Tell whether an RGB image has equal red, green and blue."""
    if not stack.is_rgb:
        return False
    # One row settles it for most colour images.
    parts = (stack.pixels.fetch(box.selection) for box in some_tiles(stack, _GREY_TILES))
    return all((rows[1:3] == rows[0]).all() for part in parts for rows in (part[:, :, :1], part))


def as_grey(stack: Stack) -> Stack:
    return replace(stack, is_rgb=False, channel_names=default_names(1, False), channels=(0,))


def _in_one_case(names: tuple[str, ...]) -> list[str]:
    return [name.casefold() for name in names]
