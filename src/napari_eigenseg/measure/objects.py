"""From labels and a rule to numbered objects, their table and their counts."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from ..arrays.axes import label_axes
from ..arrays.micrograph import Micrograph
from ..arrays.stack import Stack
from ..model.legend import ClassStyle, Legend, style_of
from ..model.object_rule import OBJECT_STYLE, ObjectRule, RuleOptions, no_such_class, resolve_rule
from ..utils.progress import Progress, Report, Stages
from ..utils.types import Array
from .blocks import pixel_size, raw_view, with_time
from .frames import DROPPED, count_classes, number_objects
from .grid import without_image
from .hidden import with_hidden_masked
from .object_table import measure_objects

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(eq=False, repr=False)
class Objects:
    """Numbered objects, with their measurements. It comes from `find_objects`.

    Attributes
    ----------
    labels : uint32 array
        A number for each object, and 0 elsewhere. It is a Dask array if the labels were lazy.
    table : DataFrame
        A row for each object, as from `object_table`.
    counts : DataFrame
        A row for each frame: how many objects there are, their density, how many each filter
        dropped, and how many are positive.
    summary : str
    rule : ObjectRule
    style : ClassStyle
        The ``name`` and ``colour`` of the objects' class.

    Examples
    --------
    >>> import numpy as np
    >>> from napari_eigenseg import find_objects
    >>> find_objects(np.array([[1, 1, 0, 2], [1, 0, 0, 0]]), min_size=2)
    <Objects: 1 object (dropped: 1 too small)>
    """

    stack: Stack
    labels: Any
    rule: ObjectRule
    style: ClassStyle
    tallies: Array  # for each frame: the pixels searched, objects kept, then those of DROPPED
    _table: "DataFrame | None" = field(default=None, init=False)

    def __repr__(self) -> str:
        return f"<Objects: {self.summary}>"

    @property
    def summary(self) -> str:
        """Such as "20 objects (dropped: 40 too small)"."""
        _, kept, *dropped = self.tallies.sum(axis=0).tolist()
        reasons = [f"{n:,} {why}" for n, why in zip(dropped, DROPPED.values(), strict=True) if n]
        count = "1 object" if kept == 1 else f"{kept:,} objects"
        return f"{count} (dropped: {', '.join(reasons)})" if reasons else count

    @property
    def table(self) -> "DataFrame":
        return self.measure()

    def measure(self, progress: Progress | None = None) -> "DataFrame":
        """Return `table`, which is computed once, with progress."""
        if self._table is None:
            with Stages(progress)("Measuring") as report:
                self._table = measure_objects(self.stack, self.labels, self.rule, report)
        return self._table

    @cached_property
    def counts(self) -> "DataFrame":
        import pandas as pd  # slow to import, and segmenting does without it

        stack, names = self.stack, ["labelled_pixels", "objects", *DROPPED]
        counts = pd.DataFrame(self.tallies, columns=names).rename_axis("frame").reset_index()
        if not stack.is_calibrated:
            unit, size = "megapixel", 1e6
        else:
            unit, size = ("mm3", 1e9) if stack.shape[1] > 1 else ("mm2", 1e6)
        searched = counts["labelled_pixels"] * pixel_size(stack) / size
        counts.insert(3, f"objects_per_{unit}", counts["objects"] / searched)
        if self.rule.positive:
            positive = self.table[self.table["positive"]]
            frames = positive.get("frame", np.zeros(len(positive), int))
            counts["positive"] = np.bincount(frames, minlength=len(counts))
            counts["positive_share"] = counts["positive"] / counts["objects"]
        return with_time(stack, counts)


def find_objects(
    labels: Any,
    image: Any = None,
    label: int | str | None = None,
    *,
    legend: Legend | None = None,
    axes: str | None = None,
    spacing: Sequence[float] | None = None,
    channel_names: Sequence[str] | None = None,
    mask: Any = None,
    progress: Progress | None = None,
    **options: Unpack[RuleOptions],
) -> Objects:
    """Split, filter and measure any labels, such as another tool's.

    Parameters
    ----------
    labels : array of whole numbers, or Micrograph
        Classes, a mask, or objects that are numbered already.
    image : array or Micrograph, optional
        What to measure in. It also shows the seams between objects that touch.
    label : int or str, optional
        The class to split, by label or name. Without it, a mask is split, and other labels are
        taken for objects, which keep their numbers unless ``split`` is given.
    legend : dict, optional
        The classes' names and colours; by default, those of a label file. If it has several, as
        a result's does, 0 marks pixels that were left out, and that densities do not count.
    axes, spacing, channel_names, mask, progress
        As for `segment`. They describe the image, or else the labels.
    **options
        Those of `ObjectRule`.

    Returns
    -------
    Objects

    Examples
    --------
    >>> from skimage.data import coins
    >>> from napari_eigenseg import find_objects
    >>> found = find_objects(coins() > 120, coins(), min_size=300, exclude_border=True)
    >>> sizes = found.table["pixels"]
    """
    # Another tool's file may name its classes too, but its 0 is the background.
    classes = legend or (labels.legend if getattr(labels, "is_own_labels", False) else None)
    if isinstance(labels, Micrograph):
        legend = legend or file_legend(labels)
        if spacing is None and getattr(image, "spacing", None) is None:
            spacing = labels.spacing
    stack = Stack.of(labels if image is None else image, axes, spacing, mask, channel_names)
    if image is None:
        if stack.axes != label_axes(stack.axes):
            raise ValueError(f"Labels have no channels or colours; got the axes {stack.axes}.")
        stack = replace(without_image(stack), channel_names=(), channels=())
    else:
        stack = with_hidden_masked(stack, image, mask)
    rule = resolve_rule(None, legend, label, **options)
    values = labels.data if isinstance(labels, Micrograph) else labels
    zero_is_background = rule.label is None or len(classes or ()) < 2
    with Stages(progress)("Splitting") as report:
        return extract_objects(
            stack, values, rule, legend, report, zero_is_background, needs_mask=True
        )


def extract_objects(
    stack: Stack,
    labels: Any,
    rule: ObjectRule,
    legend: Legend | None,
    report: Report,
    zero_is_background: bool = False,
    needs_mask: bool = False,
) -> Objects:
    """In a result's labels, 0 marks pixels that were left out, and that densities do not count.

    They need no mask, which would take away what was painted outside it.
    """
    label = rule.label
    stack.pixels_like_labels(labels, "labels that are split into objects")
    counted = stack if needs_mask else replace(stack, mask=None)
    census = count_classes(counted, labels, label, zero_is_background, report)
    if label is not None and label not in (legend or ()) and not census.has_class:
        raise no_such_class(label, [n for n in np.asarray(np.unique(census.labels)).tolist() if n])
    objects, tallies = number_objects(stack, census, rule, needs_mask, report)
    style = style_of(label, legend) if label else OBJECT_STYLE
    return Objects(raw_view(stack), objects, rule, style, tallies)


def file_legend(labels: Micrograph) -> Legend:
    return {label: ClassStyle(*style) for label, style in (labels.legend or {}).items()}
