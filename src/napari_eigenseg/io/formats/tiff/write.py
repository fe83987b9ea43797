"""Writing labels as OME-TIFF: in strips if they are small, or else as a tiled pyramid."""

import itertools
import math
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import imagecodecs
import numpy as np
import tifffile

from ....arrays.dask_compute import as_dask, computed_blocks, is_lazy
from ....utils.progress import Report
from ....utils.types import Array
from ..label_note import LabelNote

_TILE = 512
_SHRINK = 4  # from level to level, as in scanners' files
_BLOCK = _SHRINK * _TILE  # makes exactly one tile of the next level
_DEEPEST = 32  # slices in a block, as in those of lazy labels
_LARGEST_IN_STRIPS = 2 * _BLOCK  # a viewer loads a plane of this side in a moment
_EFFORT = 1  # of Deflate, which every reader has; it is enough for labels
_CLASSIC_BYTES = 2**31  # beyond which offsets may need BigTIFF

Place = tuple[int, ...]  # a plane's indices, and a tile's row and column


def write_ome_tiff(
    path: Path, data: Any, axes: str, steps: Mapping[str, float], note: LabelNote, report: Report
) -> None:
    """``axes`` are in TZYX order."""
    sizes = {f"PhysicalSize{axis}": step for axis, step in steps.items() if axis != "T"}
    times = {"TimeIncrement": steps["T"]} if "T" in steps else {}  # µm and s are OME's defaults
    first: dict[str, Any] = {"metadata": {"axes": axes, "Description": str(note), **sizes, **times}}
    if "X" in steps:  # for programs that do not read OME-XML
        first |= {
            "resolution": (1e4 / steps["X"], 1e4 / steps["Y"]),
            "resolutionunit": "centimeter",
        }
    common: dict[str, Any] = {"photometric": "minisblack", "compression": "zlib"}
    if data.itemsize == 8:
        data = _narrowed(data)
    if not is_lazy(data) and max(data.shape[-2:]) <= _LARGEST_IN_STRIPS:
        with tifffile.TiffWriter(path, ome=True, bigtiff=data.nbytes > _CLASSIC_BYTES) as file:
            file.write(data, compressionargs={"level": _EFFORT}, **common, **first)
        return

    # A TIFF takes its tiles row by row, and level by level. They wait on disk for their turn.
    with TemporaryFile(dir=path.parent) as spool:
        levels = _pyramid(data, spool, report)
        common |= {"dtype": data.dtype.newbyteorder("="), "tile": (_TILE, _TILE)}
        is_big = spool.seek(0, 2) > _CLASSIC_BYTES
        with tifffile.TiffWriter(path, ome=True, bigtiff=is_big) as file:
            finest, *coarser = levels
            file.write(finest.tiles(), shape=finest.shape, subifds=len(coarser), **common, **first)
            for level in coarser:
                file.write(level.tiles(), shape=level.shape, subfiletype=1, **common)


def _narrowed(data: Any) -> Any:
    """OME has no 64-bit integers."""
    low, high = np.asarray(np.stack([data.min(), data.max()])).tolist()
    narrow = np.iinfo(np.int32 if low < 0 else np.uint32)
    if low < narrow.min or high > narrow.max:
        raise ValueError("These labels need more than the 32 bits of OME-TIFF. Use OME-Zarr.")
    return data.astype(narrow.dtype)


class _Level:
    """Compressed tiles, which are put into a temporary file in any order."""

    def __init__(self, shape: tuple[int, ...], spool: IO[bytes]) -> None:
        self.shape, self.grid, self._spool = shape, _grid(shape), spool
        self._spans = np.zeros((*self.grid, 2), np.int64)

    def __setitem__(self, place: Place, tile: bytes) -> None:
        self._spans[place] = self._spool.seek(0, 2), len(tile)
        self._spool.write(tile)

    def __getitem__(self, place: Place) -> bytes:
        start, length = self._spans[place].tolist()
        self._spool.seek(start)
        return self._spool.read(length)

    def tiles(self) -> Iterator[bytes]:
        return map(self.__getitem__, np.ndindex(self.grid))

    def under(self, place: Place) -> Iterator[tuple[Place, tuple[int, int]]]:
        """Yield the tiles under one of the next level, each with its row and column there."""
        *plane, row, column = place
        for down, across in itertools.product(range(_SHRINK), repeat=2):
            at = (_SHRINK * row + down, _SHRINK * column + across)
            if at[0] < self.grid[-2] and at[1] < self.grid[-1]:
                yield (*plane, *at), (down, across)


def _pyramid(data: Any, spool: IO[bytes], report: Report) -> list[_Level]:
    levels = [_Level(data.shape, spool)]
    while max((shape := levels[-1].shape)[-2:]) > 2 * _TILE:
        levels.append(_Level((*shape[:-2], *(-(-size // _SHRINK) for size in shape[-2:])), spool))

    # Slices that are worked out together are taken together, or each would repeat the work.
    together = as_dask(data).chunksize[-3] if is_lazy(data) and data.ndim > 2 else 1
    depth, side = min(together, _DEEPEST), _BLOCK if together == 1 else _TILE
    chunks = (*(1,) * data.ndim, depth, side, side)[-data.ndim :]
    steps = np.array([*chunks[:-2], side // _TILE, side // _TILE])
    n_direct = 2 if side == _BLOCK else 1  # the levels of which a block makes whole tiles
    work = partial(_compress_block, n_levels=min(n_direct, len(levels)))
    for place, tiles in computed_blocks(as_dask(data).rechunk(chunks), work, report):
        for level, corner, level_tiles in zip(levels, (place * steps, place), tiles, strict=False):
            for within, tile in level_tiles.items():
                level[tuple(np.add(corner, within))] = tile

    dtype = data.dtype.newbyteorder("=")
    for finer, level in itertools.pairwise(levels[n_direct - 1 :]):
        for place in np.ndindex(level.grid):
            block = np.zeros((_SHRINK, _TILE, _SHRINK, _TILE), dtype)
            for at, (down, across) in finer.under(place):
                tile = np.frombuffer(imagecodecs.deflate_decode(finer[at]), dtype)
                block[down, :, across] = tile.reshape(_TILE, _TILE)
            level[place] = _compress(block.reshape(_BLOCK, _BLOCK)[::_SHRINK, ::_SHRINK])
    return levels


def _compress_block(block: Array, n_levels: int) -> list[dict[Place, bytes]]:
    """Return a block's tiles in each of the finest levels, by their places within it."""
    return [_tiles(block[..., :: _SHRINK**n, :: _SHRINK**n]) for n in range(n_levels)]


def _tiles(values: Array) -> dict[Place, bytes]:
    return {
        (*plane, row, column): _compress(
            values[*plane, _TILE * row :, _TILE * column :][:_TILE, :_TILE]
        )
        for *plane, row, column in np.ndindex(_grid(values.shape))
    }


def _grid(shape: tuple[int, ...]) -> tuple[int, ...]:
    return (*shape[:-2], *(math.ceil(size / _TILE) for size in shape[-2:]))


def _compress(values: Array) -> bytes:
    tile = np.zeros((_TILE, _TILE), values.dtype.newbyteorder("="))
    tile[: values.shape[0], : values.shape[1]] = values
    return bytes(imagecodecs.deflate_encode(tile.tobytes(), _EFFORT))
