"""A fitted model, which labels any image of the same kind."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypedDict, Unpack

import numpy as np

from ..advice import Verdict
from ..arrays.device import find_device
from ..arrays.stack import Box, Stack
from ..arrays.tiling import map_tiles
from ..clustering.bisect import find_halves
from ..methods.classes.labeller import ModelLabeller
from ..model import serialization
from ..model.legend import MAX_LABEL, free_style
from ..model.pixel_model import PixelModel
from ..model.splits import MAX_SPLITS, Split
from ..preprocessing.normalization.fit import EXPLANATIONS
from ..spectral.embedding import unit_rows
from ..utils.atomic import write_text
from ..utils.blas import single_threaded_blas
from ..utils.progress import Progress, Stages
from ..utils.types import Array
from .request import Request

if TYPE_CHECKING:
    from pandas import DataFrame

    from .result import Result


class ImageOptions(TypedDict, total=False):
    """The arguments that describe an image."""

    axes: str | None
    spacing: Sequence[float] | None
    channel_names: Sequence[str] | None
    mask: Any


class Model(PixelModel):
    """Labels any image of the kind that it was fitted on.

    It comes from `fit`, `load_model` or `Result.model`. A model never changes: its editing methods
    return a new one.

    Attributes
    ----------
    legend : dict
        Each label's ``name`` and ``colour``.
    settings : Settings
        Those of the fit.
    normalization : str
        How other images are matched to the fitted ones, in a sentence.

    Examples
    --------
    >>> from skimage.data import coins
    >>> from napari_eigenseg import fit
    >>> model = fit([coins()], 2).rename(2, "coin")
    >>> model.apply(coins()[:100]).table()["name"].tolist()
    ['class 1', 'coin']
    """

    @property
    def normalization(self) -> str:
        fitted = self.preprocessing.normalization
        mode = fitted.mode if fitted else "none"
        return f"{EXPLANATIONS[mode][:-1]} (normalize={mode!r})."

    def apply(
        self,
        image: Any,
        *,
        device: str = "cpu",
        progress: Progress | None = None,
        **options: Unpack[ImageOptions],
    ) -> "Result":
        """Label another image, ready for measuring.

        Channels are matched by name if both images have names, and otherwise by position. If both
        have a spacing, sizes keep their physical length.

        Parameters
        ----------
        image, device, progress
            As for `segment`.
        **options
            ``axes``, ``spacing``, ``channel_names`` and ``mask``, as for `segment`.

        Returns
        -------
        Result
            It has no spectrum, and cannot be re-cut. A lazy image gives lazy labels.

        Examples
        --------
        >>> from skimage.data import coins
        >>> from napari_eigenseg import fit
        >>> fit([coins()], 2).apply(coins()[:100])
        <Result: 2 classes, shape (100, 384)>
        """
        from .result import label_now  # a Result in turn offers its Model

        return label_now(self._result_for(image, device, options), Stages(progress))

    def _result_for(self, image: Any, device: str, options: ImageOptions) -> "Result":
        from .result import Result

        stack = self._stack_of(image, options)
        request = Request((stack,), self.settings, device=find_device(device))
        return Result(request, None, ModelLabeller(self.read(stack), self))

    def predict(
        self,
        image: Any,
        *,
        device: str = "cpu",
        progress: Progress | None = None,
        **options: Unpack[ImageOptions],
    ) -> Any:
        """Return the labels that `apply` gives.

        Parameters
        ----------
        image, device, progress
            As for `segment`.
        **options
            ``axes``, ``spacing``, ``channel_names`` and ``mask``, as for `segment`.

        Returns
        -------
        uint16 array
            Of the image's shape without its channel axis. A lazy image gives a lazy Dask array.

        Examples
        --------
        >>> from skimage.data import coins
        >>> from napari_eigenseg import fit
        >>> fit([coins()], 2).predict(coins()[:100]).shape
        (100, 384)
        """
        return self.apply(image, device=device, progress=progress, **options).labels

    def verdict(self, image: Any, **options: Unpack[ImageOptions]) -> Verdict:
        """Say whether an image is of the kind that the model was fitted on.

        Parameters
        ----------
        image : array, Micrograph or dict
            As for `segment`.
        **options
            ``axes``, ``spacing``, ``channel_names`` and ``mask``, as for `segment`.

        Returns
        -------
        Verdict
            Its ``advice`` is None if the model suits the image.

        Examples
        --------
        >>> from skimage.data import coins
        >>> from napari_eigenseg import fit
        >>> fit([coins()], 2).verdict(coins()[::-1]).advice is None
        True
        """
        return self._result_for(image, "cpu", options).verdict()

    def components(
        self, image: Any, *, progress: Progress | None = None, **options: Unpack[ImageOptions]
    ) -> Any:
        """Return an image's components: NMF's amounts, or else principal components.

        Parameters
        ----------
        image, progress
            As for `segment`.
        **options
            ``axes``, ``spacing``, ``channel_names`` and ``mask``, as for `segment`.

        Returns
        -------
        float32 array
            An image of the labels' shape for each component.

        Examples
        --------
        >>> from skimage.data import coins
        >>> from napari_eigenseg import fit
        >>> fit([coins()], 2).components(coins()).shape
        (1, 303, 384)
        """
        stack = self.read(self._stack_of(image, options))
        mix = np.abs if self.preprocessing.unmixing else self.features.projection

        def work(stack: Stack, box: Box) -> Array:
            return mix(stack.read([box]))

        with single_threaded_blas(), Stages(progress)("Components") as report:
            return map_tiles(stack, (0, 0, 0), work, report, np.float32, len(self._patterns))

    def loadings(self) -> "DataFrame":
        """Return each component's pattern over the channels.

        Returns
        -------
        DataFrame
            A row of unit length for each component, and a column for each channel.

        Examples
        --------
        >>> from skimage.data import astronaut
        >>> from napari_eigenseg import fit
        >>> list(fit([astronaut()], 3).loadings())
        ['red', 'green', 'blue']
        """
        import pandas as pd  # slow to import, and segmenting does without it

        names = [self.signature.channel_names[index] for index in self.signature.channels]
        numbers = [f"component {n}" for n in range(1, len(self._patterns) + 1)]
        return pd.DataFrame(unit_rows(self._patterns), numbers, names)

    def _stack_of(self, image: Any, options: ImageOptions) -> Stack:
        return Stack.of(image, guess_axes=self.signature.axes_for, **options)

    @property
    def _patterns(self) -> Array:
        if unmixing := self.preprocessing.unmixing:
            return unmixing.components
        return self.features.projection.inverse.T.copy()

    def split(
        self,
        which: int | str,
        image: Any,
        *,
        progress: Progress | None = None,
        **options: Unpack[ImageOptions],
    ) -> Self:
        """Divide a class in two, by its pixels in an image. The brighter half gets a new label.

        Parameters
        ----------
        which : int or str
            The class's label or name.
        image, progress
            As for `segment`.
        **options
            ``axes``, ``spacing``, ``channel_names`` and ``mask``, as for `segment`.

        Returns
        -------
        Model
            A new model.

        Examples
        --------
        >>> from skimage.data import coins
        >>> from napari_eigenseg import fit
        >>> list(fit([coins()], 2).split(2, coins()).legend)
        [1, 2, 3]
        """
        label, new = self._find(which), max(self.legend) + 1
        if new > MAX_LABEL or len(self.splits) >= MAX_SPLITS:
            raise ValueError("The model has no room for another class.")
        stack = self.read(self._stack_of(image, options))
        with single_threaded_blas(), Stages(progress)("Splitting") as report:
            halves = find_halves(
                stack, self.features, lambda at: self.classify(at) == label, self.settings, report
            )
        groups = tuple(n for n, current in enumerate(self.classes, start=1) if current == label)
        return replace(
            self,
            splits=(*self.splits, Split(groups, halves)),
            classes=(*self.classes, new),
            legend=self.legend | {new: free_style(new, self.legend)},
        )

    def to_json(self) -> str:
        """Return what `save` writes.

        Returns
        -------
        str

        Examples
        --------
        >>> from skimage.data import coins
        >>> from napari_eigenseg import fit
        >>> import json
        >>> json.loads(fit([coins()], 2).to_json())["classes"]
        [1, 2]
        """
        return serialization.dump(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, for `load_model`. A failed write leaves an earlier file whole.

        Parameters
        ----------
        path : str or path

        Examples
        --------
        >>> from skimage.data import coins
        >>> from napari_eigenseg import fit
        >>> fit([coins()], 2).save("model.json")
        """
        write_text(Path(path), self.to_json())


def load_model(path: str | os.PathLike[str]) -> Model:
    """Read a model that `Model.save` wrote. The file is data: nothing in it is run.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    Model

    Raises
    ------
    ValueError
        If the file is missing, damaged or no model.

    Examples
    --------
    >>> from skimage.data import coins
    >>> from napari_eigenseg import fit, load_model
    >>> fit([coins()], 2).save("model.json")
    >>> load_model("model.json")
    <Model of {1: 'class 1', 2: 'class 2'}>
    """
    return Model(**serialization.load(Path(path)))
