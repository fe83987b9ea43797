"""Small files of Hamamatsu's and Leica's slide scanners, and MetaMorph's stacks."""

import io
import re
import struct
from pathlib import Path

import numpy as np
import tifffile
from files import noise
from PIL import Image


def write_ndpi(path, pixels):
    """Write two levels and the slide's photograph. Each is one JPEG, with an index of restarts."""
    content, link = bytearray(b"II*\0" + bytes(8)), 4

    def appended(data):
        content.extend(data + bytes(len(data) % 2))
        return len(content) - len(data) - len(data) % 2

    for level, magnification in ((pixels, 20), (pixels[::2, ::2], 10), (noise(8, 48, 3), -1)):
        options = {"subsampling": 0, "quality": 100, "restart_marker_blocks": 2}
        Image.fromarray(level).save(stream := io.BytesIO(), "JPEG", **options)
        jpeg, (height, width, _) = stream.getvalue(), level.shape
        scan = jpeg.index(b"\xff\xda") + 14
        starts = [scan, *(m.end() for m in re.compile(rb"\xff[\xd0-\xd7]").finditer(jpeg, scan))]
        resolution = (5, 1, appended(struct.pack("<II", 1000 * abs(magnification), 1)))
        numbers = {256: width, 257: height, 259: 7, 262: 6, 273: appended(jpeg), 277: 3}
        numbers |= {278: height, 279: len(jpeg), 296: 3, 65420: 1}
        tags = {code: (4, 1, number) for code, number in numbers.items()} | {
            258: (3, 3, appended(struct.pack("<3H", 8, 8, 8))),
            271: (2, 10, appended(b"Hamamatsu\0")),
            282: resolution,
            283: resolution,
            65421: (11, 1, np.float32(magnification).view(np.uint32)),
        }
        if magnification > 0:
            tags[65426] = (4, len(starts), appended(np.array(starts, "<u4").tobytes()))
        struct.pack_into("<Q", content, link, len(content))
        content += struct.pack("<H", len(tags))
        content += b"".join(struct.pack("<HHII", code, *tags[code]) for code in sorted(tags))
        link = len(content)
        content += bytes(8 + 4 * len(tags))  # the link, and the high bits of each value
    Path(path).write_bytes(content)
    return path


def write_scn(path, pixels):
    """Write the overview of the whole slide, and one scanned region with two levels."""

    def image(name, width, *pages):
        size = 'sizeX="{0[1]}" sizeY="{0[0]}"'.format
        shapes = [(40, 40), pixels.shape, pixels[::4, ::4].shape]
        levels = "".join(
            f'<dimension {size(shapes[page])} r="{r}" ifd="{page}"/>'
            for r, page in enumerate(pages)
        )
        view = f'<view sizeX="{width}" sizeY="{width}" offsetX="0" offsetY="0"/>'
        return f'<image name="{name}"><pixels>{levels}</pixels>{view}</image>'

    text = (
        '<scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01">'
        '<collection sizeX="900000" sizeY="900000">'
        f"{image('image_0', 900_000, 0)}{image('image_1', 45_000, 1, 2)}</collection></scn>"
    )
    options = {"tile": (32, 32), "metadata": None, "resolutionunit": "centimeter"}
    with tifffile.TiffWriter(path, bigtiff=True) as file:
        file.write(noise(40, 40, 3), description=text, resolution=(444, 444), **options)
        file.write(pixels, resolution=(2e4, 2e4), **options)
        file.write(pixels[::4, ::4], resolution=(5e3, 5e3), **options)
    return path


def write_stk(path, pixels):
    """Write a z-stack, whose one page is followed by the pixels of the others."""
    planes = np.tile(np.array([3, 2, 2451545, 0, 2451545, 0], "<u4"), len(pixels))
    tags = [(33628, "I", 2, (0, 0)), (33629, "2I", len(planes) // 2, planes.tolist())]
    tifffile.imwrite(path, pixels[0], metadata=None, extratags=tags, align=1)
    content = Path(path).read_bytes()
    # MetaMorph counts entries of several numbers each, where TIFF counts the numbers.
    for code, kind, count, entries in ((33628, 4, 2, 1), (33629, 5, len(planes) // 2, len(pixels))):
        old, new = (struct.pack("<HHI", code, kind, n) for n in (count, entries))
        content = content.replace(old, new)
    Path(path).write_bytes(content + pixels[1:].tobytes())
    return path
