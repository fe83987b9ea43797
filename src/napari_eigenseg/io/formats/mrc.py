"""Reading MRC, the format of electron microscopy and tomography."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import mrcfile
import numpy as np

from ...utils.types import Array
from .planes import Planes, Region, in_order
from .scene import Scene, Stored
from .units import in_microns

_DAMAGED = "it is truncated, or its header is damaged"


def scenes(path: Path) -> list[Scene]:
    return [Scene("", partial(_describe, path), (path,))]


def _describe(path: Path) -> Stored:
    # mrcfile makes room for the extended header before it looks whether the file is that long.
    length = np.fromfile(path, mrcfile.dtypes.HEADER_DTYPE, 1)["nsymbt"]
    if not any(0 <= size <= path.stat().st_size for size in (*length, *length.byteswap())):
        raise ValueError(_DAMAGED)
    # Many instruments leave out the marks that the standard asks for.
    with mrcfile.mmap(path, permissive=True) as file:
        if file.data is None:
            raise ValueError(_DAMAGED)
        shape, dtype, header = file.data.shape, file.data.dtype.newbyteorder("="), file.header
        # The cell's sizes are along its own axes, which columns, rows and sections may permute.
        order = [int(header.mapc), int(header.mapr), int(header.maps)]
        order = order if sorted(order) == [1, 2, 3] else [1, 2, 3]
        sizes = [float(f"{file.voxel_size.item()[axis - 1]:.6g}") for axis in order]
    # Programs write exactly 1 Å where they do not know.
    steps = {} if sizes[0] == 1 else dict(zip("XYZ", sizes, strict=True))
    planes = Planes(path, in_order(shape[:-2]), shape[-2:], dtype, partial(_read, path.absolute()))
    microns = {axis: in_microns(size, "angstrom") for axis, size in steps.items()}
    return Stored([planes], "TZYX"[-len(shape) :], microns)


def _read(path: Path, numbers: list[int], region: Region) -> Iterator[Array]:
    with mrcfile.mmap(path, permissive=True) as file:
        for number in numbers:
            yield np.array(file.data.reshape(-1, *file.data.shape[-2:])[number][region])
