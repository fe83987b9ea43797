"""Reading image files as they are meant to be seen."""

import os
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from pathlib import Path

from ..arrays.micrograph import Micrograph
from .formats import picture, slices
from .formats.registry import PICTURE, TIFF, format_of, guess_format
from .formats.scene import Scene, Stored, as_micrograph, as_placeholder
from .formats.tiff import series

_NAMES_SHOWN = 6  # in a message; a plate has thousands


def read_image(path: str | os.PathLike[str], scene: int | str | None = None) -> Micrograph:
    """Read a TIFF or slide, CZI, ND2, LIF, MRC, OME-Zarr, PNG or JPEG image.

    Parameters
    ----------
    path : str or path
        A local file, the folder of an OME-Zarr, or numbered slices: their folder, or a name with
        ``*`` for the number.
    scene : int or str, optional
        For a file that holds several images, an index or a name from `list_scenes`. Without it
        the first is read, with a warning.

    Returns
    -------
    Micrograph
        With the axes, pixel size in µm, time step and channel names that the file records. Tiled
        and pyramidal files, and OME-Zarr, give a lazy Dask array. An image with a TIFF or EXIF
        orientation is turned upright.

    Raises
    ------
    ValueError
        If the file is missing, truncated, too large or not an image, or has no such scene.

    Examples
    --------
    >>> import numpy as np, tifffile
    >>> from napari_eigenseg import read_image
    >>> metadata = {"axes": "CYX", "PhysicalSizeY": 0.5, "PhysicalSizeX": 0.5}
    >>> _ = tifffile.imwrite("cells.ome.tif", np.zeros((2, 8, 9), "uint8"), metadata=metadata)
    >>> image = read_image("cells.ome.tif")
    >>> image.shape, image.axes, image.spacing
    ((2, 8, 9), 'CYX', (0.5, 0.5))
    """
    return _read(Path(path), scene, upright=True)


def read_stored(path: str | os.PathLike[str], scene: int | str | None = None) -> Micrograph:
    """Read an image as `read_image` does, but unturned, as napari and Fiji show it."""
    return _read(Path(path), scene, upright=False)


def _read(file: Path, scene: int | str | None, upright: bool) -> Micrograph:
    found = scenes_in(file)
    if scene is None and len(found) > 1:
        warnings.warn(
            f"{file} holds {_listing(found)}, and only the first is read. Choose one with scene=.",
            stacklevel=3,
        )
    chosen = choose_scene(file, found, scene)
    with _naming(file):
        return as_micrograph(chosen.open(), upright)


def list_scenes(path: str | os.PathLike[str]) -> list[str]:
    """Name the positions, series or wells of a file. Thumbnails and slide labels are left out.

    Parameters
    ----------
    path : str or path
        As for `read_image`.

    Returns
    -------
    list of str
        A distinct name for each image, in the order of `read_image`'s ``scene``.

    Examples
    --------
    >>> import numpy as np, tifffile
    >>> from napari_eigenseg import list_scenes
    >>> with tifffile.TiffWriter("wells.ome.tif") as file:
    ...     for name in ("A1", "A2"):
    ...         _ = file.write(np.zeros((8, 9), "uint8"), metadata={"Name": name})
    >>> list_scenes("wells.ome.tif")
    ['A1', 'A2']
    """
    return [scene.name for scene in scenes_in(Path(path))]


def read_metadata(
    path: str | os.PathLike[str], scene: int | str | None = None
) -> Micrograph | None:
    """Describe an image as `read_stored` would, but with ``data`` that takes no memory.

    Pictures, which record nothing, and files that cannot be read give None.
    """
    stored = describe(Path(path), scene)
    return as_placeholder(stored) if stored else None


def describe(path: Path, scene: int | str | None = None) -> Stored | None:
    """Open an image without decoding it; None as for `read_metadata`."""
    try:
        if format_of(path) is PICTURE:
            return None
        return choose_scene(path, scenes_in(path), scene).open()
    except Exception:  # as in _naming
        return None


def is_coded(path: Path) -> bool:
    """Tell whether a file's stored values stand for others, as with a palette or CMYK."""
    try:
        return series.is_coded(path) if format_of(path) is TIFF else picture.is_coded(path)
    except Exception:  # as in _naming
        return False


def scenes_in(path: Path) -> list[Scene]:
    """List a file's images, each under a name of its own."""
    with _naming(path):
        found = _unnamed_scenes(path)
        if not found:
            raise ValueError("it holds no image")
    counts = Counter(scene.name for scene in found)
    for number, scene in enumerate(found):
        if not (name := scene.name) or counts[name] > 1:
            while not name or name in counts:  # another scene may be called "scene 0" already
                name = f"{name} scene {number}".strip()
            found[number], counts[name] = scene._replace(name=name), 1
    return found


def choose_scene(path: Path, found: list[Scene], scene: int | str | None) -> Scene:
    wanted = 0 if scene is None else scene
    if isinstance(wanted, str) and wanted.isdecimal() and all(s.name != wanted for s in found):
        wanted = int(wanted)  # as in "file.czi::1"
    for number, candidate in enumerate(found):
        if wanted == (number if isinstance(wanted, Integral) else candidate.name):
            return candidate
    raise ValueError(
        f"{path} has no scene {scene!r}. It holds {_listing(found)}; give a name or an index."
    )


def _unnamed_scenes(path: Path) -> list[Scene]:
    if not path.exists():
        if slices.numbered_files(path):
            return [slices.stack_scene(path, _open_slice)]
        raise ValueError("there is no such file")
    if not path.is_dir() or format_of(path):
        return (format_of(path) or guess_format(path)).scenes(path)
    files = sorted(p for p in path.glob("[!.]*") if p.is_file() and format_of(p))
    if not (stacks := slices.patterns(files)):
        raise ValueError("it is a folder with no OME-Zarr metadata, and no numbered slices")
    stacked = {file for members in stacks.values() for file in members}
    return [slices.stack_scene(pattern, _open_slice) for pattern in stacks] + [
        scene._replace(name=f"{file.name} {scene.name}".strip())
        for file in files
        if file not in stacked
        for scene in _unnamed_scenes(file)
    ]


def _open_slice(path: Path) -> Stored:
    scene, *others = scenes_in(path)
    with _naming(path):
        if others:
            raise ValueError("it holds several scenes, and so is no slice")
        return scene.open()


def _listing(found: list[Scene]) -> str:
    names = [repr(scene.name) for scene in found[:_NAMES_SHOWN]]
    more = ", ..." if found[_NAMES_SHOWN:] else ""
    return f"{len(found)} scene{'s' if found[1:] else ''} ({', '.join(names)}{more})"


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # decoders raise all kinds of errors for a damaged file
        cause = str(error).rstrip(".") or type(error).__name__
        raise ValueError(f"{path} cannot be read as an image: {cause}.") from error
