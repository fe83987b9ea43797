"""A fitted model, which labels any image of the same kind."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from ..spectral.blas import single_threaded_blas
from ..spectral.compiled import Array
from ..spectral.embedding import unit_rows
from ..spectral.lookup import quick_election
from ..spectral.voting import Voters
from . import model_file
from .features import Features
from .layout import Layout
from .legend import Legend, style_of
from .model_file import write_text
from .preparation import Preparation
from .settings import Settings
from .stack import Box, Stack
from .stages import Progress, Report, Stages
from .tiling import label_tiles, map_threaded, tiles

if TYPE_CHECKING:
    from pandas import DataFrame

_OFF_SCALE = 4  # times the fitted range


@dataclass(frozen=True, eq=False)
class Model:
    """Everything needed to label pixels. Nothing is rescaled for a later image.

    A model never changes: its editing methods return a new one. They take classes by label or name.
    """

    preparation: Preparation
    features: Features
    voters: Voters
    classes: tuple[int, ...]  # the label that each column of votes stands for; 0 to leave it out
    legend: Legend
    settings: Settings
    layout: Layout

    @classmethod
    def of(
        cls,
        stack: Stack,
        settings: Settings,
        features: Features,
        voters: Voters,
        classes: Iterable[int],
    ) -> "Model":
        legend = {label: style_of(label) for label in classes}
        steps = cast("Preparation", stack.prepare)
        return cls(steps, features, voters, tuple(legend), legend, settings, Layout.of(stack))

    def __repr__(self) -> str:
        return f"<Model of { {label: style.name for label, style in self.legend.items()} }>"

    def predict(
        self,
        image: Any,
        *,
        axes: str | None = None,
        spacing: Sequence[float] | None = None,
        channel_names: Sequence[str] | None = None,
        mask: Any = None,
        progress: Progress | None = None,
    ) -> Array:
        """Label another image; the arguments are those of `segment`.

        Channels are matched by name if both images have names, and otherwise by position. If both
        have a spacing, sizes keep their physical length.
        """
        stack = self._read(Stack(image, axes, spacing, mask, channel_names))
        self._check_scale(stack)
        with single_threaded_blas(), Stages(progress)("Labelling") as report:
            return self.label(stack, report)

    def label(self, stack: Stack, report: Report) -> Array:
        """Label a checked image, tile by tile."""
        elect = quick_election(self.voters.landmarks, self.voters.elect)
        names = np.array([0, *self.classes], np.uint16)

        def label_box(box: Box) -> Array:
            block = self.features.describe(stack, [box])
            return names.take(elect(block.reshape(len(block), -1)))

        return label_tiles(stack, self.features.halo(stack), label_box, report)

    def components(
        self,
        image: Any,
        *,
        axes: str | None = None,
        spacing: Sequence[float] | None = None,
        channel_names: Sequence[str] | None = None,
        mask: Any = None,
        progress: Progress | None = None,
    ) -> Array:
        """Return float32 (component, ...) images: NMF's amounts, or else principal components."""
        stack = self._read(Stack(image, axes, spacing, mask, channel_names))
        images = np.empty((len(self._patterns), *stack.label_shape), np.float32)

        def fill(tile: Box) -> None:
            raw = stack.read([box := tile.within(stack)])[:, 0]
            values = np.abs(raw) if self.preparation.unmixing else self.features.colour(raw)
            for component, part in zip(images, values, strict=True):
                stack.like_labels(component, "component")[box.selection] = part

        with single_threaded_blas(), Stages(progress)("Components") as report:
            map_threaded(fill, tiles(stack), report)
        return images

    def loadings(self) -> "DataFrame":
        """Return each component's pattern over the channels, as rows of unit length."""
        import pandas as pd  # slow to import, and segmenting does without it

        names = [self.layout.channel_names[index] for index in self.layout.channels]
        numbers = [f"component {n}" for n in range(1, len(self._patterns) + 1)]
        return pd.DataFrame(unit_rows(self._patterns), numbers, names)

    @property
    def _patterns(self) -> Array:
        unmixing = self.preparation.unmixing
        return unmixing.components if unmixing else np.linalg.pinv(self.features.colour.mixing).T

    def _read(self, stack: Stack) -> Stack:
        return self.preparation.attach(self.layout.conform(stack))

    def rename(self, which: int | str, name: str) -> "Model":
        return self._restyle(which, name=name)

    def recolour(self, which: int | str, colour: str) -> "Model":
        """Give a class a colour such as "#ff8800"."""
        return self._restyle(which, colour=colour)

    def merge(self, keeper: int | str, *joiners: int | str) -> "Model":
        """Give other classes the first one's label, name and colour."""
        return self._relabel(joiners, self._find(keeper))

    def exclude(self, *classes: int | str) -> "Model":
        """Give classes, such as bare glass, label 0, so that they do not count in fractions."""
        return self._relabel(classes, 0)

    def to_json(self) -> str:
        return model_file.dump(asdict(self))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON. A failed write leaves an earlier file whole."""
        write_text(Path(path), self.to_json())

    def _find(self, which: int | str) -> int:
        found = [label for label, style in self.legend.items() if which in (label, style.name)]
        if len(found) != 1:
            raise ValueError(f"{which!r} is not one class of {self!r}.")
        return found[0]

    def _restyle(self, which: int | str, **changes: str) -> "Model":
        label = self._find(which)
        return replace(self, legend=self.legend | {label: replace(self.legend[label], **changes)})

    def _relabel(self, old: Iterable[int | str], new: int) -> "Model":
        moved = {self._find(which) for which in old}
        classes = tuple(new if label in moved else label for label in self.classes)
        if not any(classes):
            raise ValueError("At least one class must remain.")
        legend = {label: style for label, style in self.legend.items() if label in classes}
        return replace(self, classes=classes, legend=legend)

    def _check_scale(self, stack: Stack) -> None:
        """Refuse 16 bits of signal where 12 were fitted: the dtype does not show that."""
        boxes, colour = tiles(stack), self.features.colour
        probes = [
            Box(frame, (z + depth // 2, y + height * row // 4, x), (1, 1, width))
            for frame, (z, y, x), (depth, height, width) in boxes[:: 1 + len(boxes) // 8]
            for row in range(4)
        ]
        values = stack.read(probes).reshape(len(colour.low), -1)
        values = values[:, np.isfinite(values).all(axis=0)]
        limit = colour.low + _OFF_SCALE * (colour.high - colour.low)
        top = values.max(axis=1, keepdims=True, initial=-np.inf)  # saturation proves nothing
        beyond = (values > limit[:, None]) & (values < top)
        # Most channels, since a single marker may simply have been absent from the fit.
        is_off_scale = (beyond.sum(axis=1) > 0.1 * values.shape[1]).mean() > 0.5
        if is_off_scale and colour.mixing.any() and not self.preparation.unmixing:
            raise ValueError(
                f"Much of the image is far brighter (up to {top.max():g}) than anything that the "
                f"model was fitted on (up to {colour.high.max():g}). Is it of another bit depth?"
            )


def load_model(path: str | os.PathLike[str]) -> Model:
    """Read a model that `Model.save` wrote. The file is data: nothing in it is run."""
    return Model(**model_file.load(Path(path)))
