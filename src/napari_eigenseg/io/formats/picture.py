"""Reading PNG, JPEG and other single pictures."""

import logging
import struct
from functools import partial
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import ExifTags, Image

from . import orientation
from .scene import Scene, Stored

# libpng says this of every interlaced picture, and then decodes it correctly.
logging.getLogger("imagecodecs").addFilter(lambda log: "Interlace handling" not in log.getMessage())


def scenes(path: Path) -> list[Scene]:
    return [Scene("", partial(_read, path), (path,))]


def is_coded(path: Path) -> bool:
    with Image.open(path) as picture:
        return picture.mode in ("P", "PA", "CMYK") or "transparency" in picture.info


def _read(path: Path) -> Stored:
    """Read grey or RGB values, with alpha if there is any. Pillow enforces the size limit."""
    with Image.open(path) as picture:
        if getattr(picture, "n_frames", 1) > 1 and picture.format != "MPO":  # a camera's JPEG
            raise ValueError("it is an animation; save its frames as a TIFF stack")
        tag = _orientation(picture)
        if picture.format == "PNG":
            picture.verify()
            # Unlike Pillow, libpng keeps 16-bit colour, and turns every kind of tRNS into alpha.
            pixels = imagecodecs.png_decode(path.read_bytes())
        elif picture.format == "JPEG2000" and picture.mode != "CMYK":
            # Pillow stretches 12 bits to 16, and cuts colour to 8.
            pixels = imagecodecs.jpeg2k_decode(path.read_bytes())
        elif picture.mode in ("P", "PA", "CMYK", "YCbCr"):
            pixels = np.array(picture.convert("RGBA" if picture.has_transparency_data else "RGB"))
        else:
            pixels = np.array(picture)
    return Stored([pixels], "YXS"[: pixels.ndim], orientation=tag)


def _orientation(picture: Image.Image) -> int:
    exif = Image.Exif()
    try:
        exif.load(picture.info.get("exif", b""))  # getexif() would decode a PNG's pixels
    except (SyntaxError, struct.error):  # damaged, which need not cost the pixels
        return 1
    return orientation.known(exif.get(ExifTags.Base.Orientation))
