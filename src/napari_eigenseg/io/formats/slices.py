"""Numbered files as the planes of one stack."""

import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from ...utils.types import Array
from .planes import Planes, Region, in_order
from .scene import Scene, Stored

OpenFile = Callable[[Path], Stored]
_HINTS = {"Z": "z|slice|section|plane", "T": "t|time|frame"}  # the words before a number


def patterns(files: Sequence[Path]) -> dict[Path, list[Path]]:
    """Group files that differ only in one number, under a path with * for it."""
    alike: dict[Path, list[Path]] = defaultdict(list)
    for file in files:
        alike[file.with_stem(re.sub(r"\d+", "0", file.stem))].append(file)
    groups: dict[Path, list[Path]] = defaultdict(list)
    for members in alike.values():
        parts = [re.split(r"(\d+)", file.stem) for file in members]
        varying = [at for at in range(1, len(parts[0]), 2) if len({p[at] for p in parts}) > 1]
        # In "z01_c1" the slice is not the last number.
        for at in sorted(varying, key=lambda at: _hinted_axis(parts[0][at - 1]) != "?")[-1:]:
            for file, words in zip(members, parts, strict=True):
                groups[file.with_stem("".join([*words[:at], "*", *words[at + 1 :]]))].append(file)
    return {pattern: members for pattern, members in groups.items() if len(members) > 1}


def numbered_files(pattern: Path) -> list[tuple[int, Path]]:
    """Return the files that have a number where the name of ``pattern`` has *, in order."""
    before, star, after = pattern.name.partition("*")
    if not star or not pattern.parent.is_dir():
        return []
    form = re.compile(rf"{re.escape(before)}(\d+){re.escape(after)}")
    matches = ((form.fullmatch(file.name), file) for file in pattern.parent.iterdir())
    return sorted((int(match[1]), file) for match, file in matches if match)


def stack_scene(pattern: Path, open_file: OpenFile) -> Scene:
    numbered = numbered_files(pattern)
    files = tuple(file for _, file in numbered)
    return Scene(pattern.name, partial(_describe, pattern, numbered, open_file), files)


def _hinted_axis(before: str) -> str:
    for axis, words in _HINTS.items():
        if re.search(rf"(?<![a-z])({words})[\W_]*$", before.lower()):
            return axis
    return "?"


def _describe(pattern: Path, numbered: list[tuple[int, Path]], open_file: OpenFile) -> Stored:
    numbers, files = zip(*numbered, strict=True)
    if len(set(np.diff(numbers))) > 1:
        after = files[int(np.argmax(np.diff(numbers)))].name
        warnings.warn(
            f"{pattern} is unevenly numbered: there is a gap after {after}.", stacklevel=1
        )
    first = open_file(files[0])
    plane, axis = first.levels[0], _hinted_axis(pattern.name.partition("*")[0])
    read = partial(
        _read, [file.absolute() for file in files], (plane.shape, plane.dtype), open_file
    )
    planes = Planes(pattern, in_order([len(files)]), plane.shape, plane.dtype, read)
    axes = ("?" if axis in first.axes else axis) + first.axes
    # A plane's Z step is only its program's default, and says nothing of the next file.
    steps = {letter: step for letter, step in first.steps.items() if letter in first.axes}
    return replace(
        first, levels=[planes], axes=axes, steps=steps, is_chunked=False, shown_axes=None
    )


def _read(
    files: Sequence[Path], kind: object, open_file: OpenFile, numbers: list[int], region: Region
) -> Iterator[Array]:
    for number in numbers:
        plane = open_file(files[number]).levels[0]
        if (plane.shape, plane.dtype) != kind:
            raise ValueError(f"{files[number].name} differs in shape or type from {files[0].name}")
        yield plane[region]
