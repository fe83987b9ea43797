"""Measuring objects, block by block."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..arrays.backends import Pixels
from ..arrays.stack import Box, Stack, Zyx
from ..model.object_rule import ObjectRule, Threshold
from ..utils.progress import Progress, Report, Stages, ignore
from ..utils.types import Array
from . import grid
from .blocks import channel_titles, padded_labels, raw_view, with_time
from .boundary import boundary_halo, boundary_sizes
from .intensities import combine, pooled, statistics, summarise
from .runs import compact, encode
from .shapes import Shapes, find_runs, shape_columns, spans
from .stains import Stains, find_stains

if TYPE_CHECKING:
    from pandas import DataFrame

_WIDEST_RING = 512  # pixels; each block is read with this much around it
_BLOCK_VALUES = 2**20  # of all channels, which are read at once
_LEAST_BLOCK = 2**13  # pixels; smaller blocks would share most of their objects
_LISTING = 0.1  # of the time
_SLACK = 1 + 1e-9  # or a width of three pixels of 0.1 µm would fall short by rounding


class _Part(NamedTuple):
    """What one block adds to some of the objects in or near it."""

    keys: Array  # see `_keys`
    shapes: Shapes
    inside: Array
    ring: Array
    ring_pixels: Array
    runs: Array


def object_table(
    objects: Array,
    image: Any,
    *,
    ring: float | None = None,
    stains: str = "auto",
    positive: str | None = None,
    axes: str | None = None,
    spacing: Sequence[float] | None = None,
    channel_names: Sequence[str] | None = None,
    progress: Progress | None = None,
) -> "DataFrame":
    """Measure each object in each frame.

    Parameters
    ----------
    objects : array of int
        A number for each object, as from `Result.objects`, and 0 elsewhere.
    image : array or Micrograph
        What to measure in. Either array may be lazy, and is then read a block at a time.
    ring, stains, positive
        As in `ObjectRule`.
    axes : str, optional
        A letter for each axis of the image, out of T, Z, Y, X, C and S.
    spacing : sequence of float, optional
        The pixel size in µm along Z, Y and X. With it, lengths and sizes are in µm.
    channel_names : sequence of str, optional
    progress : callable, optional
        Called with the stage's name and the fraction done. It may raise to cancel.

    Returns
    -------
    pandas.DataFrame
        A row for each object, with its size, place and shape, and statistics of every channel.

    Examples
    --------
    >>> import numpy as np
    >>> from napari_eigenseg import object_table
    >>> labels = np.array([[1, 1, 0, 2], [1, 0, 0, 0]])
    >>> object_table(labels, 10.0 * labels, spacing=(2, 2))[["label", "area_um2"]]
       label  area_um2
    0      1      12.0
    1      2       4.0
    """
    rule = ObjectRule(ring=ring, stains=stains, positive=positive)
    stack = Stack.of(image, axes, spacing, None, channel_names)
    with Stages(progress)("Measuring") as report:
        return measure_objects(stack, objects, rule, report)


def measure_objects(
    stack: Stack, objects: Any, rule: ObjectRule, report: Report = ignore
) -> "DataFrame":
    import pandas as pd  # slow to import, and segmenting does without it

    stack = raw_view(stack)
    halo = _halo(stack, rule.ring)
    pixels = max(_BLOCK_VALUES // max(stack.n_channels, 1), _LEAST_BLOCK)
    pixels = min(max(pixels, (4 * max(halo)) ** 2), grid.BLOCK_PIXELS)  # large beside a ring
    boxes = grid.cover(stack, grid.box_shape(stack, pixels), range(stack.shape[0]))
    # Once it is known which objects lie in one block alone, that block can finish their rows.
    listing = partial(_list_keys, halo), boxes, grid.share(report, 0, _LISTING), halo
    listed = grid.visit_blocks(grid.without_image(stack), objects, *listing)
    keys, blocks = np.unique(np.concatenate([keys for _, keys in listed]), return_counts=True)
    measurer = _Measurer(halo, rule.ring, find_stains(stack, rule.stains), keys[blocks > 1])
    columns: dict[str, Array] = {}

    def enter(finished: Array, rows: dict[str, Array]) -> None:
        places = np.searchsorted(keys, finished)
        for name, values in rows.items():
            if name not in columns:
                columns[name] = np.empty(len(keys), values.dtype)
            columns[name][places] = values

    shared = {}
    measured = grid.visit_blocks(
        stack, objects, measurer, boxes, grid.share(report, _LISTING, 1), halo
    )
    for box, (finished, rows, unfinished) in measured:
        enter(finished, rows)
        shared[box] = unfinished
    joined = _joined([shared.pop(box) for box in boxes.values()])
    enter(joined.keys, measurer.columns(stack, joined))
    table = with_time(stack, pd.DataFrame(columns, copy=False))
    if rule.positive:
        table["positive"] = Threshold.parse(rule.positive)(table)
    return table


def _halo(stack: Stack, ring: float | None) -> Zyx:
    widths = (ring or 0) * _SLACK / np.array(stack.spacing)
    reach = np.minimum(widths, np.array(stack.shape[1:]) - 1).astype(int)
    finest = min(stack.spacing if stack.shape[1] > 1 else stack.spacing[1:])
    if ring and (ring * _SLACK < finest or reach.max() > _WIDEST_RING):
        unit = "µm" if stack.is_calibrated else "pixels"
        raise ValueError(
            f"A ring must be 1 to {_WIDEST_RING} pixels wide, so here {finest:g} to "
            f"{_WIDEST_RING * finest:g} {unit}; got {ring:g}."
        )
    return tuple(np.maximum(reach, boundary_halo(stack.shape[1] > 1)).tolist())


def _keys(frame: int, labels: Array) -> Array:
    """Return complex numbers, which sort by frame and then by label, and hold 53 bits of each."""
    return np.asarray(frame + 1j * labels)


def _list_keys(halo: Zyx, stack: Stack, box: Box, labels: Pixels) -> Array:
    present = np.unique(encode(padded_labels(stack, labels, box, halo))[1])
    return _keys(box.frame, present[present > 0])


@dataclass(frozen=True)
class _Measurer:
    halo: Zyx
    ring: float | None
    stains: Stains | None
    shared: Array  # the keys of the objects that several blocks see

    def __call__(
        self, stack: Stack, box: Box, labels: Pixels
    ) -> tuple[Array, dict[str, Array], _Part]:
        """Return the keys and columns of the block's own objects, and its part of the others."""
        part = self._measure(stack, box, padded_labels(stack, labels, box, self.halo))
        is_shared = self.shared.searchsorted(part.keys, "right") > self.shared.searchsorted(
            part.keys
        )
        whole, shared = _chosen(part, ~is_shared), _chosen(part, is_shared)
        shared = shared._replace(runs=spans(shared.runs, len(shared.keys)))
        return whole.keys, self.columns(stack, whole), shared

    def _measure(self, stack: Stack, box: Box, labels: Array) -> _Part:
        present, indices = compact(labels)
        count, core, thin = len(present), box.core(self.halo), boundary_halo(stack.shape[1] > 1)
        rimmed = indices[box.grown(thin).core(tuple(np.subtract(self.halo, thin)))]
        boundaries = boundary_sizes(np.ascontiguousarray(rimmed), count, stack.spacing)[1:]
        values = stack.read([box])[:, 0] if stack.n_channels else np.empty((0, *box.shape), "f4")
        if self.stains:
            values = np.concatenate([values, self.stains.densities(values)])
        runs = find_runs(np.ascontiguousarray(indices[core]))
        around = runs[:0]
        if self.ring:
            rings = _rings(indices, self.ring, stack.spacing)[core]
            around = find_runs(rings * _is_measured(stack, box, values[: stack.n_channels]))
        inside = summarise(runs, values, count)
        runs += np.array([-1, *box.start, box.start[-1]], np.int32)
        return _Part(
            keys=_keys(box.frame, present[1:]),
            shapes=Shapes.of(runs, boundaries),
            inside=inside[1:],
            ring=summarise(around, values[: len(values) if self.ring else 0], count)[1:],
            ring_pixels=np.bincount(around[:, 0], around[:, 4] - around[:, 3] + 1, count)[1:],
            runs=runs,
        )

    def columns(self, stack: Stack, whole: _Part) -> dict[str, Array]:
        columns = {"frame": whole.keys.real.astype(int), "label": whole.keys.imag.astype(int)}
        columns |= shape_columns(stack, whole.shapes, whole.runs)
        columns |= _intensity_columns(stack, self.stains, whole.inside)
        if self.ring:
            around = _intensity_columns(stack, self.stains, whole.ring)
            around = {"pixels": whole.ring_pixels.astype(int)} | around
            columns |= {f"ring_{name}": values for name, values in around.items()}
        return columns


def _chosen(part: _Part, is_chosen: Array) -> _Part:
    runs = part.runs[is_chosen[part.runs[:, 0]]]
    runs[:, 0] = is_chosen.cumsum()[runs[:, 0]] - 1
    shapes = Shapes(*(values[is_chosen] for values in part.shapes))
    inside, ring, ring_pixels = (values[is_chosen] for values in part[2:5])
    return _Part(part.keys[is_chosen], shapes, inside, ring, ring_pixels, runs)


def _joined(parts: list[_Part]) -> _Part:
    """Join the parts of each object. They come in the grid's order, so sums round alike."""
    keys, owners = np.unique(np.concatenate([part.keys for part in parts]), return_inverse=True)
    for part in parts:
        part.runs[:, 0] = np.searchsorted(keys, part.keys)[part.runs[:, 0]]
    inside, ring, ring_pixels, runs = map(np.concatenate, zip(*(p[2:] for p in parts), strict=True))
    shapes = Shapes(*map(np.concatenate, zip(*(part.shapes for part in parts), strict=True)))
    return _Part(
        keys,
        shapes.joined(owners, len(keys)),
        combine(inside, owners, len(keys)),
        combine(ring, owners, len(keys)),
        pooled(ring_pixels, owners, len(keys)),
        runs,
    )


def _rings(labels: Array, width: float, spacing: tuple[float, ...]) -> Array:
    """Give the pixels that lie within ``width`` of an object, but in none, to the nearest."""
    from skimage.segmentation import expand_labels

    if not labels.any():
        return labels
    grown = expand_labels(labels, width * _SLACK, spacing)  # type: ignore[no-untyped-call]
    return np.asarray(grown - labels)


def _is_measured(stack: Stack, box: Box, values: Array) -> Any:
    """Tell which pixels are not left out. Labels that have no image may still have a mask."""
    if len(values):
        return np.isfinite(values).any(axis=0)
    return stack.mask is None or stack.mask.fetch(box.selection)[0] != 0


def _intensity_columns(stack: Stack, stains: Stains | None, summaries: Array) -> dict[str, Array]:
    titles, measures = channel_titles(stack), statistics(summaries)
    columns = {
        f"{name}_{title}": values[:, channel]
        for name, values in measures.items()
        for channel, title in enumerate(titles)
    }
    for channel, name in enumerate(stains.names if stains else (), start=len(titles)):
        columns[f"od_{name}"] = measures["mean"][:, channel]
    return columns
