"""Channels by name, and separate arrays as channels."""

import re
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

_RGB = ("red", "green", "blue")
_COUNTED = re.compile(r"(?:channel|ch|c|)[\W_]*(?:\d+:)?(\d+)", re.I)
_STAND_INS = ("", "channel", "default", "gray", "grey", "image", "intensity", "none", "unnamed")


class JoinedChannels:
    """Arrays of one shape, described as one array with a first axis of channels."""

    def __init__(self, channels: Mapping[str, Any]) -> None:
        self.arrays = [*channels.values()]
        shapes = [tuple(array.shape) for array in self.arrays]
        if len(set(shapes)) != 1:
            listed = ", ".join(f"'{name}' is {s}" for name, s in zip(channels, shapes, strict=True))
            raise ValueError(f"Channels must have one shape, but {listed or 'there are none'}.")
        self.shape = (len(shapes), *shapes[0])
        self.dtype = np.result_type(*(array.dtype for array in self.arrays))


def default_names(count: int, is_rgb: bool) -> tuple[str, ...]:
    """Name channels that have no names of their own."""
    return _RGB if is_rgb else tuple(f"channel {number}" for number in range(1, count + 1))


def is_named(names: Sequence[str]) -> bool:
    """Tell whether names say what channels show, which "Channel 0" and "a_1.tif" do not."""
    counted = map(_COUNTED.fullmatch, names)
    numbers = [int(match[1]) if match else None for match in counted]
    is_count = numbers in ([*range(len(names))], [*range(1, len(names) + 1)])
    return not is_count and not all(map(is_file_name, names))


def is_telling(name: str) -> bool:
    """Tell the same of a lone channel, whose number may be any, and whose name a program's own."""
    return not (_COUNTED.fullmatch(name) or is_file_name(name) or name.casefold() in _STAND_INS)


def is_file_name(name: str) -> bool:
    return bool(re.search(r"\.(tiff?|png|jpe?g|bmp|czi|nd2|lif|lsm)$", name, re.I))


def find_channels(names: Sequence[str], wanted: Sequence[str | int]) -> tuple[int, ...]:
    """Return the indices of channels that are given by name or by index."""
    indices = []
    for channel in [wanted] if isinstance(wanted, str | Integral) else wanted:
        found = [i for i, name in enumerate(names) if channel in (i, name)]
        if not found and isinstance(channel, str):  # "1" is short for "channel 1"
            found = [i for i in range(len(names)) if channel == str(i + 1)]
        if len(found) != 1:
            problem = "is named twice" if found else "is missing"
            raise ValueError(f"The channel {channel!r} {problem}; the image has {list(names)}.")
        indices += found
    if not indices or len(set(indices)) < len(indices):
        raise ValueError(f"Choose one or more channels, each once; got {wanted!r}.")
    return tuple(indices)
