"""Correcting a result with strokes: what the run takes over from the result before it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Labels

from ...model.legend import style_of
from ..layers.scribble_layers import as_sparse
from ..layers.source import Source
from ..layers.state import Edit, LayerState, Lesson, Seeds

if TYPE_CHECKING:
    from ...arrays.stack import Stack
    from ...pipeline.result import Result

_CANDIDATES = 2**15  # pixels drawn at random; enough to meet a class of 0.1% often
_SEEDS = 12  # for each class. More hold the first result so firmly that a stroke hardly counts.
_PAINTED = 256  # pixels of the user's paint that seeds are compared with
_REACH = 2  # pixels around a place, whose median and spread are its look
# Of the distance from a stroke to the far end of the class that it corrects. Seeds within the
# first take its label, or a lone stroke would be outvoted. Those within the second are dropped.
_SAME, _ALIKE = 0.15, 0.3


def lesson_after(layers: Mapping[Labels, LayerState]) -> Lesson:
    """Return what to take over from the layers of one result."""
    state = next(iter(layers.values()))
    if state.recipe.lesson:
        moves = tuple(edit for edit in state.recipe.edits if edit.method in ("merge", "exclude"))
        return replace(state.recipe.lesson, legend=state.legend, moves=moves)
    if state.model is None:
        return Lesson()
    # A class that was left out must be learnt too, or its pixels would join the others.
    spare = max(state.legend) + 1 if 0 in state.model.classes else 0
    in_memory = {layer: each for layer, each in layers.items() if not layer.multiscale}
    first = tuple((s, layer.data.reshape(s.source.label_shape)) for layer, s in in_memory.items())
    count = -(-_SEEDS // len(layers))
    seeds = {s.source.layer.unique_id: _draw_seeds(s.source, a, spare, count) for s, a in first}
    moves = (Edit("exclude", (spare,)),) if spare else ()
    lineage, numbering = state.recipe.lineage, state.recipe.numbering
    return Lesson(state.legend, moves, seeds, first=first, lineage=lineage, numbering=numbering)


def _draw_seeds(source: Source, labels: Any, spare: int, count: int) -> Seeds:
    """Draw each class's pixels at random, but for those on its very edge, which are mixed."""
    places = np.random.default_rng(0).integers(0, labels.shape, (_CANDIDATES, labels.ndim))
    found, steps = labels[*places.T], np.eye(labels.ndim, dtype=int)[-2:]
    near = (np.clip(places + step, 0, np.subtract(labels.shape, 1)) for step in (*steps, *-steps))
    order = np.argsort(sum(labels[*at.T] != found for at in near) > 1, kind="stable")
    places, found = places[order], np.where(found, found, spare)[order]
    kept = [at for n in np.unique(found[found > 0]) for at in np.flatnonzero(found == n)[:count]]
    start, step = _grid(source)
    return Seeds((places[kept] + start + 0.5) * step, found[kept])


def draw_voters(source: Source, labels: Any) -> Seeds:
    """Draw pixels evenly, so that each class has its true share of them."""
    places = np.random.default_rng(0).integers(0, labels.shape, (_CANDIDATES, labels.ndim))
    start, step = _grid(source)
    return Seeds((places + start + 0.5) * step, labels[*places.T])


def _grid(source: Source) -> tuple[Any, Any]:
    """Return the source's first index in its level, and the level's step, for each label axis."""
    dims = [d for d in range(source.layer.ndim) if source.axes[d] not in "CS"]
    return np.array(source.start)[dims], source.layer.downsample_factors[source.level][dims]


def with_seeds(
    sources: Iterable[Source], stacks: list["Stack"], painted: tuple[Any, ...], lesson: Lesson
) -> tuple[Any, ...]:
    """Add the seeds to each image's paint. Those that look like a corrected mistake follow it."""
    sources = list(sources)
    seeds = [seeds_within(source, lesson.seeds.get(source.layer.unique_id)) for source in sources]
    labels = np.concatenate([each.labels for each in seeds])
    if not (lesson.uses_seeds and len(labels)):
        return painted
    rng, strokes = np.random.default_rng(0), []
    for array in painted:
        picks = rng.permutation(array.nnz)[:_PAINTED]
        strokes.append(Seeds(np.transpose(array.coords)[picks], array.data[picks]))
    looks, stroke_looks = (
        np.vstack([_looks(s, each.places) for s, each in zip(stacks, kind, strict=True)])
        for kind in (seeds, strokes)
    )
    drawn = np.concatenate([each.labels for each in strokes])
    corrected = _corrected(looks, labels, stroke_looks, drawn)
    parts = np.split(corrected, np.cumsum([len(each.labels) for each in seeds])[:-1])
    return tuple(
        as_sparse(
            np.vstack([each.places[new > 0], np.transpose(array.coords)]),
            np.append(new[new > 0], array.data),
            source,
        )
        for source, each, new, array in zip(sources, seeds, parts, painted, strict=True)
    )


def seeds_within(source: Source, seeds: Seeds | None) -> Seeds:
    """Return those that lie in a source, with their places as indices into its labels."""
    shape = source.label_shape
    if seeds is None or seeds.places.shape[1] != len(shape):
        return Seeds(np.empty((0, len(shape)), int), np.empty(0, np.uint16))
    start, step = _grid(source)
    places = np.floor(seeds.places / step - start).astype(int)
    is_inside = ((places >= 0) & (places < shape)).all(axis=1)
    return Seeds(places[is_inside], seeds.labels[is_inside])


def _around(stack: "Stack", places: Any, reach: int) -> Any:
    """Return the pixels around some places, as (channel, place, pixel)."""
    from ...arrays.axes import label_axes
    from ...arrays.stack import Box

    boxes, side = [], 2 * reach + 1
    for place in places.tolist():
        named = dict(zip(label_axes(stack.axes), place, strict=True))
        frame, z, y, x = (named.get(axis, 0) for axis in "TZYX")
        boxes.append(Box(frame, (z, y - reach, x - reach), (1, side, side)))
    return stack.read(boxes).reshape(-1, len(boxes), side**2)


def _looks(stack: "Stack", places: Any) -> Any:
    """Return each channel's median and spread around each place; NaN where that is excluded."""
    if not len(places):
        return np.empty((0, 2 * stack.n_channels))
    values = np.ma.masked_invalid(_around(stack, places, _REACH))
    # Medians, so that a place beside a border looks like its own side of it.
    middle = np.ma.median(values, axis=2)  # type: ignore[no-untyped-call]
    spread = np.ma.median(np.abs(values - middle[..., None]), axis=2)  # type: ignore[no-untyped-call]
    return np.ma.vstack([middle, spread]).filled(np.nan).T


def _corrected(looks: Any, labels: Any, stroke_looks: Any, drawn: Any) -> Any:
    """Return the seeds' labels after the strokes, and 0 for those to drop. No class loses all."""
    from scipy.spatial.distance import cdist

    is_usable, is_valid = np.isfinite(looks).all(axis=1), np.isfinite(stroke_looks).all(axis=1)
    corrected, drawn = np.where(is_usable, labels, 0).astype(int), drawn[is_valid].astype(int)
    if not (is_usable.any() and is_valid.any()):
        return corrected
    # Dim channels count as much as bright ones, and a channel's spread is in the same unit.
    scales = np.tile(looks[is_usable, : looks.shape[1] // 2].std(axis=0), 2) + 1e-12
    distances, painted = cdist(looks / scales, stroke_looks[is_valid] / scales), np.unique(drawn)
    # A stroke strays over borders, so a few of its pixels decide nothing.
    to_class = np.transpose([np.quantile(distances[:, drawn == n], 0.2, axis=1) for n in painted])
    for label in np.unique(labels[is_usable]).tolist():
        members = is_usable & (labels == label)
        nearest = painted[to_class[members].argmin(axis=1)]
        other = to_class[members][:, painted != label].min(axis=1, initial=np.finfo(float).max)
        reach = np.quantile(other, 0.9)
        changed = np.select([other < _SAME * reach, other < _ALIKE * reach], [nearest, 0], label)
        corrected[members] = np.where(nearest == label, label, changed)
    return corrected


def taught(
    results: list["Result"], painted: tuple[Any, ...], lesson: Lesson
) -> tuple[list["Result"], tuple[Edit, ...]]:
    """Give fresh results the lesson's merges, names and colours. Return the merges that applied."""
    from ...arrays.scribbles import Scribbles
    from ...pipeline.result import with_model

    model, moves = results[0].model, []
    for method, labels, _ in lesson.moves:
        present = tuple(label for label in labels if label in model.legend)
        if present[:1] == labels[:1] or (present and method == "exclude"):
            model = getattr(model, method)(*present)
            moves.append(Edit(method, present))
    model = replace(model, legend={n: style_of(n, lesson.legend) for n in model.legend})
    edited = []
    for result, array in zip(results, painted, strict=True):
        labeller: Any = with_model(result, model).labeller
        # Only the user's own paint overrules the model: a wrong seed would leave a speck.
        drawn = Scribbles.of(labeller.stack, moved_scribbles(array, moves, keeps_zeros=False))
        edited.append(replace(result, labeller=replace(labeller, scribbles=drawn)))
    return edited, tuple(moves)


def overrule(labels: Any, stack: "Stack", painted: Any, edits: Iterable[Edit]) -> None:
    """Put the paint on labels, even where the model sees a class that is left out."""
    drawn = moved_scribbles(painted, edits)
    is_inside = labels[drawn.coords] > 0
    if len(blank := np.transpose(drawn.coords)[~is_inside]):
        is_inside[~is_inside] = np.isfinite(_around(stack, blank, 0)[0, :, 0])
    labels[drawn.coords] = drawn.data * is_inside


def moved_scribbles(array: Any, edits: Iterable[Edit], keeps_zeros: bool = True) -> Any:
    """Return sparse scribbles with the labels that edits have given their classes."""
    array = array.copy()
    for method, labels, _ in edits:
        if method in ("merge", "exclude"):
            array.data[np.isin(array.data, labels)] = labels[0] if method == "merge" else 0
    if not keeps_zeros:
        array.eliminate_zeros()
    return array
