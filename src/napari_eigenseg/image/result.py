"""The result of a segmentation."""

import warnings
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..spectral.blas import single_threaded_blas
from ..spectral.compiled import Array
from .cut import Fit
from .model import Model
from .objects import split_objects
from .settings import Settings
from .spectrum import Spectrum
from .stages import Progress, Stages
from .tables import measure_classes, measure_objects

if TYPE_CHECKING:
    from pandas import DataFrame


class SegmentationNote(UserWarning):
    """The result is valid, but is not quite what was asked for."""


class Result:
    """Labels, and what explains them.

    Attributes
    ----------
    labels : uint16 array
        The image's shape without its channel axis; 0 only where pixels are excluded.
    n_excluded : int
        How many pixels have label 0: masked, transparent, or with a NaN or infinite channel.
    spectrum : Spectrum
    settings : Settings
    notes : tuple of str
        Plain messages, such as that the image has fewer classes than were asked for.
    seconds : dict
        The time that each stage took.
    """

    def __init__(self, fit: Fit, n_classes: int | None, stages: Stages) -> None:
        self._fit = fit
        self.settings: Settings = replace(fit.settings, n_classes=n_classes)
        with single_threaded_blas():
            cut = fit.cut(self.settings.n_classes, stages)
        self.labels: Array = cut.labels
        self.n_excluded = cut.labels.size - int(np.count_nonzero(cut.labels))
        self.spectrum: Spectrum = cut.spectrum
        self.notes: tuple[str, ...] = cut.notes
        self.seconds: dict[str, float] = stages.seconds
        self._model = cut.model
        for note in self.notes:
            warnings.warn(note, SegmentationNote, stacklevel=3)

    def __repr__(self) -> str:
        return f"<Result: {self.summary}, shape {self.labels.shape}>"

    @property
    def summary(self) -> str:
        """Such as "3 classes", or "3 classes (12 pixels left out)"."""
        count, plural = self.spectrum.n_classes, self.settings.target
        noun = plural if count > 1 else {"classes": "class", "regions": "region"}[plural]
        return f"{count} {noun}" + f" ({self.n_excluded:,} pixels left out)" * (self.n_excluded > 0)

    @property
    def model(self) -> Model:
        """The model that gave these labels, to apply to other images or to save."""
        if self._model is None:
            raise ValueError("Regions belong to one image and have no model; use target='classes'.")
        return self._model

    def recut(self, n_classes: int | None, *, progress: Progress | None = None) -> "Result":
        """Return what a fresh run with another number of classes gives, without fitting again."""
        return Result(self._fit, n_classes, Stages(progress))

    def table(self) -> "DataFrame":
        """Return a row for each class in each frame; see `class_table`."""
        return measure_classes(
            self._fit.stack, self.labels, self._model.legend if self._model else None
        )

    def object_table(self, label: int) -> "DataFrame":
        """Return a row for each object of one class; see `object_table`."""
        return measure_objects(self._fit.stack, self.objects(label))

    def objects(self, label: int, *, progress: Progress | None = None) -> Array:
        """Split one class into objects, as uint32 numbers that run on from frame to frame.

        Objects that touch are separated, and specks are dropped.
        """
        with Stages(progress)("Splitting") as report:
            return split_objects(self._fit.stack, self.labels, label, report)
