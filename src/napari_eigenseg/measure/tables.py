"""Measuring classes, tile by tile."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays.stack import Box, Stack
from ..model.legend import Legend, style_of
from ..utils.jit import compiled_sum
from ..utils.progress import Progress, Report, Stages, ignore
from ..utils.types import Array
from .blocks import channel_titles, size_columns, visit_in_passing, visit_tiles, with_time
from .runs import compact

if TYPE_CHECKING:
    from pandas import DataFrame

_STRETCH = 512  # pixels: enough to vectorise, yet so few that they hold few labels


def class_table(
    labels: Array,
    image: Any,
    *,
    legend: Legend | None = None,
    axes: str | None = None,
    spacing: Sequence[float] | None = None,
    channel_names: Sequence[str] | None = None,
    progress: Progress | None = None,
) -> "DataFrame":
    """Measure each class in each frame.

    Parameters
    ----------
    labels : array of int
        The image's shape without its channels. 0 is not measured.
    image : array or Micrograph
        What to measure in. Either array may be lazy, and is then read a block at a time.
    legend : dict, optional
        A model's ``legend``. Classes then have its names, and absent ones get a row too.
    axes : str, optional
        A letter for each axis of the image, out of T, Z, Y, X, C and S.
    spacing : sequence of float, optional
        The pixel size in µm along Z, Y and X. With it, areas or volumes are given.
    channel_names : sequence of str, optional
    progress : callable, optional
        Called with the stage's name and the fraction done. It may raise to cancel.

    Returns
    -------
    pandas.DataFrame
        A row for each class and frame, with its size and its mean in every channel. ``fraction``
        is ``pixels`` over ``labelled_pixels``, which counts the frame's labels other than 0.

    Examples
    --------
    >>> import numpy as np
    >>> from napari_eigenseg import class_table
    >>> labels = np.array([[1, 1, 0, 2], [1, 0, 0, 0]])
    >>> class_table(labels, 10.0 * labels)[["label", "pixels", "fraction"]]
       label  pixels  fraction
    0      1       3      0.75
    1      2       1      0.25
    """
    with Stages(progress)("Measuring") as report:
        return measure_classes(
            Stack.of(image, axes, spacing, None, channel_names), labels, legend, report
        )


def measure_classes(
    stack: Stack, labels: Array, legend: Legend | None, report: Report = ignore
) -> "DataFrame":
    return _tabulate(stack, visit_tiles(stack, labels, _add_up, report), legend)


class RunningTable:
    """Measures lazy ``labels`` while they are written, so that the image is decoded only once."""

    def __init__(self, stack: Stack, labels: Any) -> None:
        self._stack = stack
        self._seen: dict[Box, list[Array]] = {}
        self.labels = visit_in_passing(stack, labels, _add_up, self._seen)

    def finish(self, written: Any, legend: Legend | None) -> "DataFrame":
        if len(self._seen) < self.labels.npartitions:  # the sums stayed on a cluster's workers
            return measure_classes(self._stack, written, legend)
        sums = [part for block in sorted(self._seen) for part in self._seen[block]]
        return _tabulate(self._stack, sums, legend)


def _tabulate(stack: Stack, sums: list[Array], legend: Legend | None) -> "DataFrame":
    import pandas as pd  # slow to import, and segmenting does without it

    found = np.concatenate(sums)
    keys = pd.MultiIndex.from_arrays(found[:, :2].T.astype(int), names=["frame", "label"])
    totals = pd.DataFrame(found[:, 2:], keys).groupby(level=keys.names).sum()
    known = sorted({*totals.index.get_level_values("label"), *(legend or ())})
    every = pd.MultiIndex.from_product([range(stack.shape[0]), known], names=keys.names)
    totals = totals.reindex(every, fill_value=0)
    labelled = totals[0].groupby(level="frame").transform("sum").astype(int)
    columns = {
        "name": [style_of(label, legend).name for _, label in every],
        **size_columns(stack, totals[0]),
        "fraction": totals[0] / labelled,
        "labelled_pixels": labelled,
    }
    for channel, title in enumerate(channel_titles(stack)):
        columns[f"mean_{title}"] = totals[1 + 2 * channel] / totals[2 + 2 * channel]
    return with_time(stack, pd.DataFrame(columns).reset_index())


def _add_up(stack: Stack, box: Box, labels: Array) -> Array:
    """Return rows of a frame, a label, its pixels, then each channel's sum and count."""
    if 0 <= labels.min() <= labels.max() < 1024:  # as classes are, which need no sorting then
        present, rows = np.arange(int(labels.max()) + 1), labels
    else:
        present, rows = compact(labels)
    sums = np.zeros((len(present), 1 + 2 * stack.n_channels))
    values = np.ascontiguousarray(stack.read([box])).reshape(stack.n_channels, -1)
    _accumulate(np.ascontiguousarray(rows, np.int32).ravel(), values, sums)
    found = np.column_stack([np.full(len(present), box.frame), present, sums])
    return np.asarray(found[(present > 0) & (sums[:, 0] > 0)])


@compiled_sum
def _accumulate(rows: Array, values: Array, sums: Array) -> None:
    """Pass over each stretch once for each label in it. With no branches, that vectorises."""
    none = np.int32(len(sums))
    for start in range(0, len(rows), _STRETCH):
        line, row = rows[start : start + _STRETCH], np.int32(0)
        while row < none:
            following, pixels = none, np.int32(0)
            for at in range(len(line)):
                following = min(following, line[at] if line[at] > row else none)
                pixels = np.int32(pixels + (line[at] == row))
            sums[row, 0] += pixels
            for channel in range(len(values) if row else 0):
                part, total, count = values[channel, start : start + _STRETCH], 0.0, np.int32(0)
                for at in range(len(line)):
                    counts = (line[at] == row) & (abs(part[at]) < np.inf)
                    total += part[at] if counts else 0.0
                    count = np.int32(count + counts)
                sums[row, 1 + 2 * channel] += total
                sums[row, 2 + 2 * channel] += count
            row = following
