"""Fitting a model to files, any number of them."""

from collections import Counter
from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ...arrays.scribbles import Scribbles
from ...arrays.signature import Signature, as_grey, is_grey_rgb
from ...arrays.stack import Stack
from ...model.object_rule import Spacing
from ...pipeline.api import fit_model
from ...pipeline.model import Model
from ...pipeline.request import Request
from ...pipeline.selection import MOST_IMAGES, portrait, representatives
from ...settings import Settings
from ...utils.progress import Progress, Report, Stages
from ...utils.threads import map_threaded
from ...utils.types import Array
from ..masks import read_mask
from ..sources import open_source
from .inputs import Inputs, loaded_if_small
from .scribble_files import find_scribbles, read_scribbles, with_names


@dataclass
class FittedFiles:
    model: Model | None = None  # None if no image could be used
    notes: tuple[str, ...] = ()
    failed: dict[str, str] = field(default_factory=dict)  # why sources were left out


def fit_files(
    inputs: Inputs,
    settings: Settings,
    scribbles: Path | None = None,
    progress: Progress | None = None,
) -> FittedFiles:
    """Sample every file, and fit on those that stand in for the commonest kind of image.

    ``scribbles`` is a folder of label images with the names of some of the files.
    """
    drawn = find_scribbles(inputs, scribbles) if scribbles else {}
    files, stages = _Files(inputs), Stages(progress)
    with stages("Reading") as report:
        files.look_at_all(report)
    usable = files.commonest_kind(preferred=drawn)
    if lost := next((source for source in drawn if source in files.failed), None):
        raise ValueError(f"{lost} has scribbles, but cannot be used: {files.failed[lost]}")
    required = [number for number, source in enumerate(usable) if source in drawn]
    chosen = [usable[n] for n in representatives([files.portraits[s] for s in usable], required)]
    stacks = files.open_all(chosen, spacing := files.commonest_spacing(usable))
    if not stacks:
        return FittedFiles(failed=files.failed)

    arrays = [_scribbles_for(stack, drawn.get(source)) for source, stack in stacks.items()]
    if drawn and not any(array is not None and array.any() for array in arrays):
        raise ValueError(f"The scribbles in {scribbles} are all empty.")
    request = Request.of([*stacks.values()], inputs.channels, settings, arrays)
    model, notes = fit_model(request, stages)
    if spacing and (count := sum(files.spacings[source] is None for source in usable)):
        notes += (
            f"{count} image(s) with no pixel size are taken to have pixels of {spacing[-1]:g} µm.",
        )
    return FittedFiles(with_names(model, drawn.values()), notes, files.failed)


def _scribbles_for(stack: Stack, path: Path | None) -> Any:
    if path is None:
        return None
    try:
        Scribbles.of(stack, values := read_scribbles(path))
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
    return values


class _Files:
    """What one reading of each file showed. Only the images of a short list stay in memory."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        self._kinds: dict[str, tuple[str, int]] = {}
        self._kept: dict[str, Stack] = {}
        self._as_grey: dict[str, Array] = {}  # portraits of grey pictures that were saved as RGB
        self.portraits: dict[str, Array] = {}
        self.spacings: dict[str, Spacing] = {}
        self.failed: dict[str, str] = {}

    def look_at_all(self, report: Report) -> None:
        sources = self._inputs.sources
        map_threaded(self._look_at, sources, report)
        # The threads finish in any order, on which the model must not depend.
        self._kinds = {source: self._kinds[source] for source in sources if source in self._kinds}
        self.failed = {source: self.failed[source] for source in sources if source in self.failed}

    def _look_at(self, source: str) -> None:
        with self._failing(source):
            used = (stack := self._open(source)).with_channels(self._inputs.channels)
            self.portraits[source] = portrait(used)
            self.spacings[source] = stack.calibration
            self._kinds[source] = stack.dtype.name, used.n_channels
            if not self._inputs.channels and is_grey_rgb(stack):
                self._as_grey[source] = portrait(as_grey(stack))
            if len(self._inputs.sources) <= MOST_IMAGES:
                self._kept[source] = stack

    def commonest_kind(self, preferred: Container[str]) -> list[str]:
        """Return the sources that can share a model, those of the commonest kind first."""
        if all(channels > 1 for _, channels in self._kinds.values()):
            self._as_grey.clear()
        self.portraits |= self._as_grey
        self._kinds |= {source: (self._kinds[source][0], 1) for source in self._as_grey}
        counts = Counter(kind for source, kind in self._kinds.items() if source in preferred)
        counts = counts or Counter(self._kinds.values())
        ranked = sorted(self._kinds, key=lambda source: -counts[self._kinds[source]])
        for source in ranked:
            if self._kinds[source][1] != (channels := self._kinds[ranked[0]][1]):
                self.failed[source] = (
                    f"It has {self._kinds[source][1]} channels, and the others have {channels}."
                )
        return [source for source in ranked if source not in self.failed]

    def commonest_spacing(self, sources: list[str]) -> Spacing:
        """Of several that are equally common, return the finest, so that names decide nothing."""
        counts = Counter(filter(None, map(self.spacings.get, sources)))
        return max(sorted(counts), key=counts.__getitem__, default=None)

    def open_all(self, sources: list[str], spacing: Spacing) -> dict[str, Stack]:
        """Return the images that can be read as the first one is, which gives the model its units.

        So one of this spacing leads, and those with none get it.
        """

        def rank(source: str) -> tuple[bool, bool]:
            is_other_kind = self._kinds[source] != self._kinds[sources[0]]
            return is_other_kind, self.spacings[source] not in (None, spacing)

        stacks: dict[str, Stack] = {}
        for source in sorted(sources, key=rank):
            with self._failing(source):
                stack = self._kept.get(source) or self._open(source)
                stack = as_grey(stack) if source in self._as_grey else stack
                if spacing and not stack.is_calibrated:
                    stack = replace(stack, spacing=spacing, is_calibrated=True)
                first = next(iter(stacks.values()), stack)
                Signature.of(first.with_channels(self._inputs.channels)).conform(stack)
                stacks[source] = stack
        return stacks

    def _open(self, source: str) -> Stack:
        inputs = self._inputs
        image = loaded_if_small(open_source(source), to_fit=True)
        return Stack.of(image, inputs.axes, inputs.spacing, read_mask(inputs.mask_of(source)))

    @contextmanager
    def _failing(self, source: str) -> Iterator[None]:
        try:
            yield
        except (ValueError, OSError) as error:
            self.failed[source] = str(error)
