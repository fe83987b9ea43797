"""Writing classes or objects as outlines."""

import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...arrays.axes import label_axes
from ...arrays.micrograph import Micrograph
from ...arrays.stack import Stack
from ...measure.grid import share
from ...measure.objects import Objects, file_legend
from ...model.legend import ClassStyle, Legend, style_of
from ...model.object_rule import NEGATIVE_COLOUR, OBJECT_STYLE, POSITIVE_COLOUR
from ...pipeline.result import Result
from ...utils.atomic import replacing
from ...utils.progress import Progress, Report, Stages
from .geojson import write_geojson
from .imagej import write_rois
from .tracing import Outline, trace_frame

if TYPE_CHECKING:
    from pandas import DataFrame

_WRITERS = {".geojson": write_geojson, ".zip": write_rois}


def write_outlines(
    path: str | os.PathLike[str],
    labels: Any,
    *,
    axes: str | None = None,
    legend: Legend | None = None,
    table: "DataFrame | None" = None,
    style: ClassStyle | None = None,
    origin: Sequence[int] | None = None,
    step: Sequence[float] | None = None,
    progress: Progress | None = None,
) -> None:
    """Write classes or objects as outlines that QuPath or ImageJ opens, with names and colours.

    Parameters
    ----------
    path : str or path
        Ends in .geojson for QuPath, or in .zip for ImageJ's ROI Manager.
    labels : Result, Objects or array of int
        A `Result` gives its classes, and `Objects` their measurements too. An array holds classes
        if there is a ``legend``, and otherwise objects.
    axes : str, optional
        Of an array: a letter for each axis, out of T, Z, Y and X.
    legend : dict, optional
        The name and colour of each class in an array.
    table : DataFrame, optional
        The measurements of the objects in an array. A ``positive`` column classifies them.
    style : optional
        The name and colour of the objects in an array, as an entry of a legend.
    origin, step : sequence of numbers, optional
        For the labels of a crop or a coarser level: where they start in the full image, and how
        many of its pixels each of theirs spans, along each of their axes.
    progress : callable, optional
        As for `segment`.

    Returns
    -------
    None

    Examples
    --------
    >>> from skimage.data import coins
    >>> from napari_eigenseg import segment, write_outlines
    >>> result = segment(coins(), 2)
    >>> write_outlines("classes.geojson", result)
    >>> write_outlines("RoiSet.zip", result.find_objects(2))
    """
    path = Path(path)
    if (write := _WRITERS.get(path.suffix.lower())) is None:
        raise ValueError(
            f"Outlines go in a .geojson file for QuPath, or a .zip for ImageJ; got {path.name}."
        )
    if isinstance(labels, Result):
        axes, legend, labels = label_axes(labels.labeller.stack.axes), labels.legend, labels.labels
    elif isinstance(labels, Objects):
        axes, table, style = label_axes(labels.stack.axes), labels.measure(progress), labels.style
        labels = labels.labels
    stack = Stack.of(labels, axes)
    if isinstance(labels, Micrograph):
        legend, labels = legend or file_legend(labels) or None, labels.data
    stack.require_label_shape(np.shape(labels), "labels to outline")
    for name, values in (("origin", origin), ("step", step)):
        if values is not None and len(values) != len(stack.axes):
            raise ValueError(f"{name} needs a number for each of {stack.axes}; got {values!r}.")
    placement = {
        axis: (0 if origin is None else origin[n], 1 if step is None else step[n])
        for n, axis in enumerate(stack.axes)
    }
    with Stages(progress)("Outlining") as report, replacing(path) as draft:
        write(draft, _outlines(stack, labels, placement, legend, table, style, report))


def _outlines(
    stack: Stack,
    labels: Any,
    placement: dict[str, tuple[int, float]],
    legend: Legend | None,
    table: "DataFrame | None",
    style: ClassStyle | None,
    report: Report,
) -> Iterator[Outline]:
    def place(axis: str, index: int) -> int | None:
        return int(placement[axis][0] + index * placement[axis][1]) if axis in placement else None

    measurements, frames = _Measurements(table), stack.shape[0]
    origin, step = (np.array(pair) for pair in zip(placement["X"], placement["Y"], strict=True))
    for frame in range(frames):
        time, progress = place("T", frame), share(report, frame / frames, (frame + 1) / frames)
        for traced in trace_frame(stack, labels, frame, progress):
            rows = measurements.of(time or 0, [label for _, label in traced])
            for ((z, label), polygons), row in zip(traced.items(), rows, strict=True):
                placed = [[origin + step * ring for ring in polygon] for polygon in polygons]
                if legend is not None:
                    yield Outline(placed, time, place("Z", z), style_of(label, legend), None, {})
                else:
                    sorted_style = _sorted_style(style or OBJECT_STYLE, row.get("positive"))
                    yield Outline(placed, time, place("Z", z), sorted_style, label, row)


class _Measurements:
    """Looks up objects' rows. A dictionary for each at once would take gigabytes for a slide."""

    def __init__(self, table: "DataFrame | None") -> None:
        import pandas as pd  # slow to import, and segmenting does without it

        self._table = pd.DataFrame({"label": []}) if table is None else table
        frames = self._table.get("frame", np.zeros(len(self._table)))
        rows = pd.Series(range(len(self._table)), [frames, self._table["label"]])
        self._rows = rows[~rows.index.duplicated("last")]

    def of(self, frame: int, labels: list[int]) -> Iterator[dict[str, float]]:
        """Yield each object's finite numbers, as JSON has no NaN."""
        rows = self._rows.reindex([(frame, label) for label in labels])
        numbers = self._table.iloc[rows.dropna().astype(int)].select_dtypes(["number", "bool"])
        names, values = [*map(str, numbers)], iter(numbers.to_numpy(float, na_value=np.nan))
        for is_listed in rows.notna():
            pairs = zip(names, next(values).tolist(), strict=True) if is_listed else ()
            yield {name: value for name, value in pairs if math.isfinite(value)}


def _sorted_style(style: ClassStyle, positive: float | None) -> ClassStyle:
    """QuPath counts the classes that end in ": Positive" and ": Negative" as such."""
    if positive is None:
        return style
    word, colour = ("Positive", POSITIVE_COLOUR) if positive else ("Negative", NEGATIVE_COLOUR)
    return ClassStyle(f"{style.name}: {word}", colour)
