"""What a fit learns about pixels, and the edits of its classes."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self, Unpack, cast

import numpy as np

from ..arrays.signature import Signature
from ..arrays.stack import Stack
from ..features.extractor import FeatureExtractor
from ..preprocessing.steps import Preprocessing
from ..settings import Settings
from ..spectral.classifier import KernelClassifier
from ..spectral.lookup import Predictor, with_lookup_table
from ..utils.types import Array
from .baseline import Baseline
from .legend import Legend, style_of
from .object_rule import ObjectRule, RuleOptions, Spacing, resolve_rule
from .splits import Split, predict_groups


@dataclass(frozen=True, eq=False)
class PixelModel:
    """Everything needed to label pixels. Users get it as a `Model`, which takes whole images."""

    preprocessing: Preprocessing
    features: FeatureExtractor
    classifier: KernelClassifier
    classes: tuple[int, ...]  # the label that each group of `predict_groups` stands for, or 0
    legend: Legend
    settings: Settings
    signature: Signature
    splits: tuple[Split, ...] = ()
    object_rule: ObjectRule | None = None
    baseline: Baseline | None = None

    @classmethod
    def of(
        cls,
        stack: Stack,
        settings: Settings,
        features: FeatureExtractor,
        classifier: KernelClassifier,
        classes: Iterable[int],
    ) -> Self:
        legend = {label: style_of(label) for label in classes}
        steps = cast("Preprocessing", stack.preprocess)
        return cls(
            steps, features, classifier, tuple(legend), legend, settings, Signature.of(stack)
        )

    def __repr__(self) -> str:
        return f"<Model of { {label: style.name for label, style in self.legend.items()} }>"

    def classify(self, columns: Array) -> Array:
        """Return the labels of a few (feature, n) points."""
        return np.array([0, *self.classes])[predict_groups(self.classifier, self.splits, columns)]

    def predictor(self) -> Predictor:
        """Return a `classify` that is quick on many points."""
        exact = partial(predict_groups, self.classifier, self.splits)
        predict, names = with_lookup_table(self.classifier.landmarks, exact), [0, *self.classes]
        if names == [*range(len(names))]:
            return predict
        return lambda columns: np.asarray(names, np.uint16, like=columns).take(predict(columns))

    def read(self, stack: Stack) -> Stack:
        """Return the stack as the fitted image was read, or say why it cannot be."""
        if not self.preprocessing.normalization:
            self.signature.require_dtype(stack)
        return self.preprocessing.attach(self.signature.conform(stack))

    def rename(self, which: int | str, name: str) -> Self:
        """Give a class a name, which tables then show.

        Parameters
        ----------
        which : int or str
            The class's label or name.
        name : str
            No other class may have it.

        Returns
        -------
        Model
            A new model.

        Examples
        --------
        >>> from skimage.data import coins
        >>> from napari_eigenseg import fit
        >>> fit([coins()], 2).rename(2, "coin")
        <Model of {1: 'class 1', 2: 'coin'}>
        """
        if any(s.name == name for n, s in self.legend.items() if n != self._find(which)):
            raise ValueError(f"Another class is called {name!r}. Merge them if they are one.")
        return self._restyle(which, name=name)

    def recolour(self, which: int | str, colour: str) -> Self:
        """Give a class a colour.

        Parameters
        ----------
        which : int or str
            The class's label or name.
        colour : str
            As "#rrggbb".

        Returns
        -------
        Model
            A new model.

        Examples
        --------
        >>> from skimage.data import coins
        >>> from napari_eigenseg import fit
        >>> fit([coins()], 2).recolour(2, "#ff8800").legend[2].colour
        '#ff8800'
        """
        return self._restyle(which, colour=colour)

    def merge(self, keeper: int | str, *joiners: int | str) -> Self:
        """Give other classes the first one's label, name and colour.

        Parameters
        ----------
        keeper, *joiners : int or str
            Labels or names.

        Returns
        -------
        Model
            A new model.

        Examples
        --------
        >>> from skimage.data import coins
        >>> from napari_eigenseg import fit
        >>> fit([coins()], 3).merge(2, 3)
        <Model of {1: 'class 1', 2: 'class 2'}>
        """
        return self._relabel(joiners, self._find(keeper))

    def exclude(self, *classes: int | str) -> Self:
        """Give classes, such as bare glass, label 0, so that they do not count in fractions.

        Parameters
        ----------
        *classes : int or str
            Labels or names. At least one class must remain.

        Returns
        -------
        Model
            A new model.

        Examples
        --------
        >>> from skimage.data import coins
        >>> from napari_eigenseg import fit
        >>> fit([coins()], 3).exclude(1)
        <Model of {2: 'class 2', 3: 'class 3'}>
        """
        return self._relabel(classes, 0)

    def with_objects(self, which: int | str | None, **options: Unpack[RuleOptions]) -> Self:
        """Store how a class becomes objects, so that every result and batch finds them alike.

        Parameters
        ----------
        which : int, str or None
            The class's label or name. None removes the rule.
        **options
            Those of `ObjectRule`, in the units of the fitted image. They change the stored rule,
            if that is for the same class.

        Returns
        -------
        Model
            A new model.

        Examples
        --------
        >>> from skimage.data import coins
        >>> from napari_eigenseg import fit
        >>> model = fit([coins()], 2).with_objects(2, min_size=300, exclude_border=True)
        >>> count = model.apply(coins()).objects().max()
        """
        if which is None:
            return replace(self, object_rule=None)
        rule = resolve_rule(self.object_rule, self.legend, which, **options)
        self._find(cast("int", rule.label))
        return replace(self, object_rule=rule)

    def object_rule_for(self, stack: Stack) -> ObjectRule | None:
        """Return the rule in an image's units."""
        rule, is_volume = self.object_rule, stack.shape[1] > 1
        return rule and rule.converted(self.signature.spacing, stack.calibration, is_volume)

    def recalibrated(self, spacing: Spacing, is_volume: bool) -> Self:
        """Return the model that gives the same pixels, if the fitted image has this spacing."""
        old, rule = self.signature, self.object_rule
        if spacing == old.spacing:
            return self
        fitted = old.fitted_spacing or old.spacing or (1.0, 1.0, 1.0)
        return replace(
            self,
            signature=replace(old, spacing=spacing, fitted_spacing=fitted),
            object_rule=rule and rule.respaced(old.spacing, spacing, is_volume),
        )

    def _find(self, which: int | str) -> int:
        found = [label for label, style in self.legend.items() if which in (label, style.name)]
        if len(found) != 1:
            raise ValueError(f"{which!r} is not one class of {self!r}.")
        return found[0]

    def _restyle(self, which: int | str, **changes: str) -> Self:
        label = self._find(which)
        return replace(self, legend=self.legend | {label: replace(self.legend[label], **changes)})

    def _relabel(self, old: Iterable[int | str], new: int) -> Self:
        moved = {self._find(which) for which in old}
        classes = tuple(new if label in moved else label for label in self.classes)
        if not any(classes):
            raise ValueError("At least one class must remain.")
        legend = {label: style for label, style in self.legend.items() if label in classes}
        rule = self.object_rule and self.object_rule.relabelled(moved, new)
        return replace(self, classes=classes, legend=legend, object_rule=rule)
