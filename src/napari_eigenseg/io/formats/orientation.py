"""TIFF and EXIF orientation tags.

`read_image` heeds them, as photo viewers do. napari and Fiji do not, so the viewer and batches work
on pixels as they are stored, and label files are stored like their images, with the same tag.
"""

from typing import Any

# For each tag: whether to swap Y and X, and then which of them to flip.
_TURNS = {
    2: (False, "X"),
    3: (False, "YX"),
    4: (False, "Y"),
    5: (True, ""),
    6: (True, "X"),
    7: (True, "YX"),
    8: (True, "Y"),
}
_QUARTER_TURNS = {6: 8, 8: 6}  # every other turn undoes itself


def known(tag: Any) -> int:
    """Return a tag as a plain number; 1, which turns nothing, if it is absent or has no meaning."""
    return int(tag) if isinstance(tag, int) and tag in _TURNS else 1


def inverse(orientation: int) -> int:
    return _QUARTER_TURNS.get(orientation, orientation)


def turned(pixels: Any, axes: str, orientation: int) -> Any:
    """Return a view of stored pixels as their tag says that they are to be shown."""
    if orientation == 1:
        return pixels
    is_sideways, flipped = _TURNS[orientation]
    if is_sideways:
        pixels = pixels.swapaxes(axes.index("Y"), axes.index("X"))
    return pixels[tuple(slice(None, None, -1 if axis in flipped else 1) for axis in axes)]


def turned_lengths(lengths: Any, orientation: int) -> dict[str, Any]:
    """Return lengths by axis, with those of Y and X swapped if `turned` swaps these."""
    swap = {"Y": "X", "X": "Y"} if orientation != 1 and _TURNS[orientation][0] else {}
    return {swap.get(axis, axis): length for axis, length in (lengths or {}).items()}
