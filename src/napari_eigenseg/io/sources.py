"""Listing and naming the images of a job.

A source is a string: a path, ``sample:cell``, ``file.czi::scene`` for one of several scenes, or
``folder/slice_*.tif`` for numbered slices.
"""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from natsort import natsorted, ns

from ..arrays.channels import is_named
from ..arrays.limits import is_large
from ..arrays.micrograph import Micrograph
from ..utils.atomic import is_zarr
from .formats import slices
from .formats.registry import PICTURE, ZARR, format_of, why_unread
from .formats.scene import as_placeholder
from .read import choose_scene, describe, read_metadata, read_stored, scenes_in
from .samples import load_sample

SAMPLE, SCENE = "sample:", "::"
Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
_RESULT = re.compile(r"\.((labels|objects)\.ome\.\w+|overlay\.png)$")


def list_sources(images: Paths, axes: str | None = None, recursive: bool = False) -> list[str]:
    """Expand folders and scenes, and drop repeats and the results of earlier batches.

    Numbered files become one stack if ``axes`` start with a T or Z that they lack.
    """
    names, listed = _as_strings(images), []
    for name in names:
        if name.startswith(SAMPLE):
            listed.append(name)
        elif scene_of(name) is not None:
            listed.append(_by_scene_name(name))
        else:
            inside = find_images([Path(name)], recursive)
            listed += [str(p) for p in inside if p == Path(name) or not _RESULT.search(p.name)]
    found: dict[object, str] = {}
    for name in _stacked(listed, (axes or "").upper()):
        for key, source in _expanded(name):
            found.setdefault(key, source)
    if not found:
        reasons = [f" {path}: {why}." for path, why in skipped_images(names, recursive).items()]
        raise ValueError(
            f"There are no images to read in {', '.join(names)}." + "".join(reasons[:3])
        )
    return list(found.values())


def skipped_images(images: Paths, recursive: bool = False) -> dict[str, str]:
    """Say which images in these folders `list_sources` passes over, and why."""
    skipped = {}
    for folder in filter(_is_plain_folder, map(Path, _as_strings(images))):
        for path in _contents(folder, recursive):
            if _is_plain_folder(path):
                if any(format_of(p) and not _RESULT.search(p.name) for p in _contents(path, True)):
                    skipped[str(path)] = "it is a subfolder, and those were not included"
            elif reason := why_unread(path):
                skipped[str(path)] = reason
    return skipped


def by_channels(sources: list[str]) -> list[list[str]]:
    """Part the scenes that cannot share a model, as in a project file of several experiments.

    The largest group comes first, and takes all sources that are no scenes.
    """
    groups: dict[object, list[str]] = {}
    for source in sources:
        path, scene = _parts(source)
        if scene is not None and (image := read_metadata(path, scene)):
            sizes = dict(zip(image.axes or "", image.shape, strict=False))
            names = image.channel_names or ()
            kind = frozenset(names) if is_named(names) else sizes.get("C", sizes.get("S", 1))
            groups.setdefault(kind, []).append(source)
    others = sorted(groups.values(), key=len, reverse=True)[1:]
    apart = {source for group in others for source in group}
    return [[source for source in sources if source not in apart], *others]


def find_images(paths: Iterable[Path], recursive: bool = False) -> list[Path]:
    """Replace each folder by the images in it, in natural order. Files stay as given."""
    return [
        image
        for path in paths
        for image in (
            filter(format_of, _contents(path, recursive)) if _is_plain_folder(path) else [path]
        )
    ]


def open_source(source: str) -> Micrograph:
    path = path_of(source)
    return read_stored(path, scene_of(source)) if path else load_sample(source[len(SAMPLE) :])[0]


def is_streamed(source: str, axes: str | None = None) -> bool:
    """Tell whether an image is lazy, and its labels too many for memory. Nothing is decoded."""
    path = path_of(source)
    stored = describe(path, scene_of(source)) if path else None
    if stored is None or not stored.is_lazy:
        return False
    image = as_placeholder(stored)
    return is_large(image.shape, axes or image.axes or "")


def path_of(source: str) -> Path | None:
    """Return the file or folder, or for slices their pattern. A sample has none."""
    return None if source.startswith(SAMPLE) else Path(_parts(source)[0])


def scene_of(source: str) -> str | None:
    return _parts(source)[1]


def identity_of(source: str) -> str:
    """Return the same source, however its path is spelt."""
    path, scene = path_of(source), scene_of(source)
    return str(path.resolve()) + ("" if scene is None else SCENE + scene) if path else source


def files_of(source: str) -> list[Path]:
    """Return the files or Zarr folders that an image is read from, the main one first."""
    if (path := path_of(source)) is None:
        return []
    files = [path]
    with suppress(ValueError):  # a damaged file fails when it is opened
        if not path.is_dir():
            files += choose_scene(path, scenes_in(path), scene_of(source)).files
    distinct = {file.resolve(): None for file in files if file.exists()}
    return [*distinct]


def stem_of(source: str | Path) -> str:
    """Return a name for an image that any file system takes."""
    name, scene = _parts(str(source).removeprefix(SAMPLE))
    path = Path(name)
    if "*" in path.name and not path.exists():
        stem = path.stem.removesuffix(".ome").replace("*", "").strip(" _-.")
        return stem or path.resolve().parent.name
    # A field of a plate is a folder such as "0", which only the container and the well tell apart.
    inner = [*takewhile(is_zarr, path.resolve().parents)] if path.is_dir() else []
    words = [part.stem.removesuffix(".ome") for part in (*inner[::-1], path)]
    if scene is not None:
        words.append(re.sub(r'[<>:"/\\|?*\x00-\x1f]', "_", scene).rstrip(" ."))
    return "_".join(words)


def _parts(source: str) -> tuple[str, str | None]:
    """Split off a scene's name, unless the colons belong to the path."""
    for match in re.finditer(SCENE, source):
        if Path(path := source[: match.start()]).exists() and not Path(source).exists():
            return path, source[match.end() :]
    return source, None


def _by_scene_name(source: str) -> str:
    """Replace a scene's index, so that a batch knows the scene however it was given."""
    path, scene = _parts(source)
    if scene and scene.isdecimal():
        with suppress(ValueError):  # it fails when it is opened
            return path + SCENE + choose_scene(Path(path), scenes_in(Path(path)), scene).name
    return source


def _as_strings(images: Paths) -> list[str]:
    return [*map(str, [images] if isinstance(images, str | os.PathLike) else images)]


def _is_plain_folder(path: Path) -> bool:
    return path.is_dir() and format_of(path) is None


def _contents(folder: Path, recursive: bool) -> Iterator[Path]:
    for path in natsorted(sorted(folder.glob("[!.]*")), lambda p: p.name, alg=ns.PATH | ns.IC):
        if not (recursive and _is_plain_folder(path)):
            yield path
        elif not folder.resolve().is_relative_to(path.resolve()):  # a link may lead back up
            yield from _contents(path, recursive)


def _expanded(name: str) -> Iterator[tuple[object, str]]:
    """Yield a file's sources, each with a key that all files of one image share."""
    path, found = path_of(name), []
    if path is not None and path.exists() and scene_of(name) is None:
        with suppress(ValueError):  # a damaged file fails when it is opened
            found = scenes_in(path)
    if not found:
        yield identity_of(name), name
    for scene in found:
        source = name
        if len(found) > 1:
            is_field = format_of(Path(name)) is ZARR
            source = str(scene.files[0]) if is_field else name + SCENE + scene.name
        files = frozenset(file.resolve() for file in scene.files)
        yield (files, scene.name) if len(files) > 1 else identity_of(source), source


def _stacked(names: list[str], axes: str) -> list[str]:
    if not axes.startswith(("T", "Z")):
        return names
    stacks: dict[Path, str] = {}
    for pattern, files in slices.patterns([p for p in map(Path, names) if p.is_file()]).items():
        is_complete = set(files) == {file for _, file in slices.numbered_files(pattern)}
        if is_complete and _is_slice(files[0], axes):
            stacks |= dict.fromkeys(files, str(pattern))
    return [stacks.get(Path(name), name) for name in names]


def _is_slice(path: Path, axes: str) -> bool:
    with suppress(ValueError):
        image = read_stored(path) if format_of(path) is PICTURE else read_metadata(path)
        return image is not None and len(image.shape) == len(axes) - 1
    return False
