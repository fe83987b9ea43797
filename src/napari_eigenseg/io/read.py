"""Reading an image file as it is meant to be seen."""

from pathlib import Path
from typing import NamedTuple

import imagecodecs
import numpy as np
import tifffile
from PIL import Image, ImageOps

from ..spectral.compiled import Array

_PNG_DEEP_COLOUR = (b"\x10\x02", b"\x10\x04", b"\x10\x06")  # bit depth and colour type


class ImageFile(NamedTuple):
    pixels: Array
    axes: str | None  # None where the file does not say


def read_file(path: Path) -> ImageFile:
    """Read a TIFF's first series, or a PNG, JPEG or other common picture."""
    try:
        return _read_tiff(path) if path.suffix.lower() in (".tif", ".tiff") else _read_picture(path)
    except Exception as error:  # decoders raise all kinds of errors for a damaged file
        raise ValueError(f"It cannot be read as an image: {error}") from error


def _read_tiff(path: Path) -> ImageFile:
    with tifffile.TiffFile(path) as file:
        series = file.series[0]
        pixels, axes, page = series.asarray(), series.axes, series.keyframe
        # ImageJ stores its display colours as a palette, but the values are intensities.
        if page.photometric == tifffile.PHOTOMETRIC.PALETTE and not file.is_imagej:
            pixels, axes = np.moveaxis(np.asarray(page.colormap)[:, pixels], 0, -1), axes + "S"
        elif page.photometric == tifffile.PHOTOMETRIC.MINISWHITE and not file.is_imagej:
            pixels = ~pixels if pixels.dtype.kind in "bui" else -pixels
        elif page.photometric == tifffile.PHOTOMETRIC.SEPARATED and page.samplesperpixel == 4:
            *inks, black = np.split(np.invert(pixels).astype(np.float32), 4, axes.index("S"))
            pixels = np.concatenate(inks, axes.index("S")) * black
        elif page.photometric != tifffile.PHOTOMETRIC.RGB and "S" in axes:
            has_alpha = any(page.extrasamples) and page.samplesperpixel == 2
            is_colour = page.photometric == tifffile.PHOTOMETRIC.YCBCR
            axes = axes if has_alpha or is_colour else axes.replace("S", "C")
    return ImageFile(pixels, axes if set(axes) <= set("TZYXCS") else None)


def _read_picture(path: Path) -> ImageFile:
    with Image.open(path) as picture:
        if getattr(picture, "n_frames", 1) > 1 and picture.format != "MPO":
            raise ValueError("it is an animation; save its frames as a TIFF stack")
        if picture.format == "PNG" and (data := path.read_bytes())[24:26] in _PNG_DEEP_COLOUR:
            return ImageFile(imagecodecs.png_decode(data), "YXS")  # Pillow would keep only 8 bits
        upright = ImageOps.exif_transpose(picture)
    if upright.mode in ("P", "PA", "CMYK", "YCbCr"):
        upright = upright.convert("RGBA")
    pixels = np.asarray(upright)
    return ImageFile(pixels, "YXS"[: pixels.ndim])
