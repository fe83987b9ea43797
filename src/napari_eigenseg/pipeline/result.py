"""The result of a segmentation, for scripts and the widget alike."""

import os
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from ..advice import Flag, Verdict
from ..arrays.device import CPU
from ..arrays.stack import Stack
from ..diagnostics.charts import charts_of
from ..diagnostics.checks import judge_fit
from ..diagnostics.figures import save_charts
from ..diagnostics.flags import find_flags, judge_image
from ..measure.objects import Objects, extract_objects
from ..measure.tables import measure_classes
from ..methods.base import Fit, Labeller
from ..methods.classes.labeller import ModelLabeller
from ..methods.classes.tally import Tally
from ..methods.classes.unaided import ClassFit
from ..methods.spectrum import Spectrum
from ..model.legend import Legend, style_of
from ..model.object_rule import RuleOptions, resolve_rule
from ..recipes.names import TITLES, recipe_of
from ..settings import Settings
from ..utils.blas import single_threaded_blas
from ..utils.progress import Progress, Stages
from ..utils.types import Array
from .labelling import label_image, labellers_of, sharing
from .maps import (
    NO_FIT,
    confidence_image,
    doubtful_index,
    eigenvector_images,
    label_thumbnail,
    landmark_indices,
    probability_images,
    spectrum_of,
)
from .model import Model
from .request import NO_MODEL, Request

if TYPE_CHECKING:
    from pandas import DataFrame


class SegmentationNote(UserWarning):
    """The result is valid, but is not quite what was asked for.

    Examples
    --------
    >>> import warnings
    >>> from napari_eigenseg import SegmentationNote
    >>> warnings.simplefilter("ignore", SegmentationNote)  # `Result.notes` still has them
    """


class NoModelError(ValueError, AttributeError):
    """Bad input like any other, which ``hasattr`` and ``getattr`` understand too."""


@dataclass(eq=False, repr=False)
class Result:
    """Labels, and what explains them. It comes from `segment` or `Model.apply`.

    Attributes
    ----------
    labels : uint16 array
    confidence : float32 array
    probabilities : float32 array
    legend : dict
    model : Model
    spectrum : Spectrum or None
    settings : Settings
    notes : tuple of str
    flags : tuple of Flag
    recipe, title, normalization : str
    thumbnail : uint16 array
    seconds : dict
        The time that each stage took.

    Examples
    --------
    >>> from skimage.data import coins
    >>> from napari_eigenseg import segment
    >>> result = segment(coins(), 2)
    >>> result.summary, result.labels.shape
    ('2 classes', (303, 384))
    """

    # Making one costs nothing, and `dataclasses.replace` gives one that holds no labels yet.
    request: Request
    fit: Fit | None  # None if a model was applied
    labeller: Labeller
    seconds: dict[str, float] = field(default_factory=dict)
    image_number: int = 0  # among the request's images
    _verdict: Verdict | None = field(default=None, init=False)

    def __repr__(self) -> str:
        return f"<Result: {self.summary}, shape {self.labels.shape}>"

    @cached_property
    def labels(self) -> Any:
        """Of the image's shape without its channel axis; 0 only where pixels are excluded.

        A lazy image gives a lazy Dask array.
        """
        return _label(self, Stages())

    @cached_property
    def confidence(self) -> Any:
        """For each pixel, 0 on the border to another class or if excluded, to 1 if typical."""
        return confidence_image(self.labeller)

    @cached_property
    def probabilities(self) -> Any:
        """A float32 image for each class, by ascending label. They sum to 1, or to 0 if excluded.

        A lazy image gives a lazy Dask array.
        """
        return probability_images(self._model_labeller)

    @property
    def _model_labeller(self) -> ModelLabeller:
        if not isinstance(self.labeller, ModelLabeller):
            raise NoModelError(NO_MODEL)
        return self.labeller

    @cached_property
    def n_excluded(self) -> int:
        """How many pixels have label 0: masked, transparent, or with a NaN or infinite channel."""
        return int(self.labels.size - np.count_nonzero(self.labels))

    @cached_property
    def model(self) -> Model:
        """The model that gave these labels, to apply to other images or to save."""
        if (model := self.labeller.model) is None:
            raise NoModelError(NO_MODEL)
        return model if isinstance(model, Model) else Model(**vars(model))

    @property
    def legend(self) -> Legend:
        """Each label's name and colour."""
        return self.labeller.legend

    @property
    def spectrum(self) -> Spectrum | None:
        """The eigenvalues and embedding behind the labels; None if a model was applied."""
        return self.labeller.spectrum

    @property
    def settings(self) -> Settings:
        """What was asked for, with the method that was used."""
        return self.request.settings

    @property
    def notes(self) -> tuple[str, ...]:
        """Plain messages, such as that the image has fewer classes than were asked for."""
        return (*self.labeller.notes, *self.request.notes) if self.fit else ()

    @cached_property
    def flags(self) -> tuple[Flag, ...]:
        """Reasons to check this image's numbers before using them; none if all seems well."""
        if self.fit:
            return tuple(Flag("classes", note) for note in self.labeller.notes)
        with single_threaded_blas():
            return find_flags(self.labeller.stack, self.model, self._tally.scores())

    @cached_property
    def _tally(self) -> Tally:
        return Tally(self.model, self.labeller.stack)

    @property
    def summary(self) -> str:
        """Such as "3 classes", or "3 classes (12 pixels left out)"."""
        count, plural = len(self.legend), self.settings.target
        noun = plural if count > 1 else {"classes": "class", "regions": "region"}[plural]
        excluded = self.n_excluded if isinstance(self.labels, np.ndarray) else 0
        return f"{count} {noun}" + (f" ({excluded:,} pixels left out)" if excluded else "")

    @property
    def recipe(self) -> str:
        """The features that were used, as the setting names them; "auto" for scribbles."""
        model = self.labeller.model
        return (
            recipe_of(model.features, model.preprocessing)
            if model
            else self.settings.features or "colour"
        )

    @property
    def title(self) -> str:
        """The recipe in a few plain words, such as "Thin lines"."""
        size = self.settings.detail_size
        return TITLES[self.recipe] + (f", detail size {size:g}" if size else "")

    @property
    def normalization(self) -> str:
        """How the model matches other images to the fitted ones, in a sentence; "" for regions."""
        return self.model.normalization if self.labeller.model else ""

    @cached_property
    def thumbnail(self) -> Array:
        """A small (y, x) copy of the middle slice's labels, which does not wait for `labels`."""
        return label_thumbnail(self.labeller)

    def recut(self, n_classes: int | None, *, progress: Progress | None = None) -> "Result":
        """Return the labels that a fresh run with another number of classes gives, at once.

        Classes that survive keep their colours, though their numbers may change.

        Parameters
        ----------
        n_classes : int or None
            None lets the image decide.
        progress : callable, optional
            As for `segment`.

        Returns
        -------
        Result
            A new result.

        Examples
        --------
        >>> from skimage.data import coins
        >>> from napari_eigenseg import segment
        >>> segment(coins(), 2).recut(3).summary
        '3 classes'
        """
        stages = Stages(progress)
        result = recut_all(self, n_classes, stages)[self.image_number]
        announce(result.notes)
        return label_now(result, stages)

    def eigenvectors(self, count: int = 3) -> Any:
        """Return images of the leading eigenvectors, less the first, which is flat.

        Parameters
        ----------
        count : int
            How many, at most.

        Returns
        -------
        float32 array
            An image of the labels' shape for each eigenvector.

        Examples
        --------
        >>> from skimage.data import coins
        >>> from napari_eigenseg import segment
        >>> segment(coins(), 3).eigenvectors(2).shape
        (2, 303, 384)
        """
        return eigenvector_images(self.labeller, count)

    def landmarks(self) -> Array:
        """Return the pixels that stand in for the rest.

        Returns
        -------
        integer array
            A row of indices into `labels` for each landmark.

        Examples
        --------
        >>> from skimage.data import coins
        >>> from napari_eigenseg import segment
        >>> rows, columns = segment(coins(), 2).landmarks().T
        """
        return landmark_indices(self.labeller)

    def next_scribble(self, *, progress: Progress | None = None) -> tuple[int, ...]:
        """Find the place where a scribble would help most: a wide area whose class is in doubt.

        Of a large image, only about a million pixels are searched, spread over it.

        Parameters
        ----------
        progress : callable, optional
            As for `segment`.

        Returns
        -------
        tuple of int
            An index into `labels`.

        Examples
        --------
        >>> from skimage.data import coins
        >>> from napari_eigenseg import segment
        >>> row, column = segment(coins(), 2).next_scribble()
        """
        with single_threaded_blas(), Stages(progress)("Searching") as report:
            return doubtful_index(self._model_labeller, report)

    def verdict(self, *, progress: Progress | None = None) -> Verdict:
        """Judge the result in plain words, and say which settings would improve it.

        If a model was applied, say whether the image is like those that it was fitted on.

        Parameters
        ----------
        progress : callable, optional
            As for `segment`.

        Returns
        -------
        Verdict

        Examples
        --------
        >>> from skimage.data import coins
        >>> from napari_eigenseg import segment
        >>> verdict = segment(coins(), 2).verdict()
        >>> changes = verdict.advice.changes if verdict.advice else {}
        """
        if self._verdict:
            return self._verdict
        with Stages(progress)("Checking") as report:
            if self.fit:
                self._verdict = judge_fit(self.fit, self.labeller, report)
            else:
                self._verdict = judge_image(self.labeller.stack, self.model, self.flags)
        return self._verdict

    def save_spectrum(self, path: str | os.PathLike[str]) -> None:
        """Save the Spectrum dock's plots as one figure, or their data.

        Parameters
        ----------
        path : str or path
            Ends in .png, .svg, .pdf or .csv.

        Examples
        --------
        >>> from skimage.data import coins
        >>> from napari_eigenseg import segment
        >>> segment(coins(), 2).save_spectrum("spectrum.csv")
        """
        spectrum = spectrum_of(self.labeller)
        save_charts(Path(path), charts_of(spectrum, self.legend, self.seconds, self.verdict().gaps))

    def table(self) -> "DataFrame":
        """Measure the classes or regions.

        Returns
        -------
        DataFrame
            A row for each class in each frame, as from `class_table`.

        Examples
        --------
        >>> from skimage.data import coins
        >>> from napari_eigenseg import segment
        >>> segment(coins(), 2).table()["label"].tolist()
        [1, 2]
        """
        legend = self.legend if self.labeller.model else None
        return measure_classes(self._image, self.labels, legend)

    def find_objects(
        self,
        label: int | str | None = None,
        *,
        progress: Progress | None = None,
        **options: Unpack[RuleOptions],
    ) -> Objects:
        """Split one class into objects, to be measured and counted.

        Parameters
        ----------
        label : int or str, optional
            The class's label or name; by default, that of the model's object rule.
        progress : callable, optional
            As for `segment`.
        **options
            Those of `ObjectRule`. They change the model's rule, if that is for the same class.

        Returns
        -------
        Objects
            With ``labels``, ``table``, and ``counts``, which tell what each filter dropped.

        Examples
        --------
        >>> from skimage.data import coins
        >>> from napari_eigenseg import segment
        >>> counts = segment(coins(), 2).find_objects(2, exclude_border=True).counts
        """
        model, legend, labels = self.labeller.model, self.legend, self.labels
        saved = model.object_rule_for(self._image) if model else None
        if self._is_blank:  # it lacks the classes that were expected to hold objects and borders
            count = self.settings.n_classes or 1
            legend = {n: style_of(n) for n in range(1, count + 1)} | legend
        rule = resolve_rule(saved, legend, label, **options)
        if rule.label is None and model:
            raise ValueError(f"Say which class to split into objects: one of {model!r}.")
        if self._is_blank and rule.label:
            labels, legend = (labels > 0) * (rule.label + 1), {rule.label: style_of(rule.label)}
        with Stages(progress)("Splitting") as report:
            return extract_objects(self._image, labels, rule, legend, report)

    def objects(
        self,
        label: int | str | None = None,
        *,
        progress: Progress | None = None,
        **options: Unpack[RuleOptions],
    ) -> Any:
        """Return the labels that `find_objects` gives. Objects that touch are separated.

        Parameters
        ----------
        label, progress, **options
            As for `find_objects`.

        Returns
        -------
        uint32 array
            Of the labels' shape, with numbers that run on from frame to frame. A lazy image gives
            a Dask array.

        Examples
        --------
        >>> from skimage.data import coins
        >>> from napari_eigenseg import segment
        >>> count = segment(coins(), 2).objects(2, min_size=300).max()
        """
        return self.find_objects(label, progress=progress, **options).labels

    def object_table(
        self,
        label: int | str | None = None,
        *,
        progress: Progress | None = None,
        **options: Unpack[RuleOptions],
    ) -> "DataFrame":
        """Return the table that `find_objects` gives.

        Parameters
        ----------
        label, progress, **options
            As for `find_objects`.

        Returns
        -------
        DataFrame
            A row for each object, as from `object_table`.

        Examples
        --------
        >>> from skimage.data import coins
        >>> from napari_eigenseg import segment
        >>> areas = segment(coins(), 2, spacing=(0.5, 0.5)).object_table(2)["area_um2"]
        """
        return self.find_objects(label, progress=progress, **options).measure(progress)

    @property
    def _is_blank(self) -> bool:
        """Whether the fit found only noise or one value, and so nothing that could be an object."""
        if not isinstance(self.fit, ClassFit):
            return False
        return self.fit.is_empty or (len(self.model.classes) == 1 and self.settings.n_classes != 1)

    @property
    def _image(self) -> Stack:
        """The image with its true spacing. The labeller's may have the model's."""
        stack, model = self.request.stacks[self.image_number], self.labeller.model
        return model.signature.in_its_colours(stack) if model else stack


def cut_all(request: Request, fit: Fit, stages: Stages, *earlier: Labeller) -> list[Result]:
    """Return a result for each image of a fit. Its labels are computed when first asked for."""
    labellers = labellers_of(fit, request.settings.n_classes, stages, *earlier)
    studied = dict(zip(request.studied, labellers, strict=True))
    every = [studied.get(n) or sharing(labellers[0], s) for n, s in enumerate(request.stacks)]
    return [Result(request, fit, each, stages.seconds, n) for n, each in enumerate(every)]


def recut_all(result: Result, k: int | None, stages: Stages, *styled: Labeller) -> list[Result]:
    """Cut a result's fit again. Classes keep the styles of ``styled``, or else the result's."""
    if result.fit is None:
        raise ValueError(NO_FIT)
    request = result.request.with_settings(n_classes=k)
    return cut_all(request, result.fit, stages, *styled, result.labeller)


def with_model(result: Result, model: Model) -> Result:
    """Return the result of an edited model, whose labels have not been computed."""
    return replace(result, labeller=result._model_labeller.with_model(model))


def label_now(result: Result, stages: Stages) -> Result:
    """Compute a result's labels while someone watches, and before its image can change."""
    result.labels, result.seconds = _label(result, stages), stages.seconds
    return result


def announce(notes: Iterable[str]) -> None:
    """Warn whoever called the caller."""
    for note in notes:
        warnings.warn(note, SegmentationNote, stacklevel=3)


def _label(result: Result, stages: Stages) -> Any:
    device = CPU if result.request.scribbles else result.request.device
    return label_image(result.labeller, device, None if result.fit else result._tally, stages)
