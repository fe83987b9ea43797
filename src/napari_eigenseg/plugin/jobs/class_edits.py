"""Naming, colouring, merging and splitting classes, on every layer that shares a model."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels

from ...arrays.dask_compute import load
from ...model.legend import style_of
from ...utils.progress import Progress
from ..layers.result_layers import replace_labels, sharing, store
from ..layers.state import Edit, LayerState, Undo, checksum_of, require_state

if TYPE_CHECKING:
    from ...pipeline.model import Model

_UNDO_STEPS = 20


class Split(NamedTuple):
    """A model with one class divided, and for each layer the pixels of the new half."""

    edit: Edit
    model: "Model"
    halves: dict[Labels, tuple[LayerState, Any]]  # with the layer's state at the start


def edit_classes(viewer: ViewerModel, layer: Labels, method: str, *arguments: Any) -> None:
    """Call one of the model's editing methods."""
    old = _model_of(layer, *arguments[: 1 if method in ("rename", "recolour") else None])
    new = getattr(old, method)(*arguments)
    moves = {(a, b) for a, b in zip(old.classes, new.classes, strict=True) if a != b}
    for other in _layers_of(viewer, layer, for_moving=bool(moves)):
        _apply(other, Edit(method, arguments), new, tuple(moves))


def splitting_class(viewer: ViewerModel, layer: Labels, label: int) -> Callable[[Progress], Split]:
    """Return work for a thread, whose outcome is for `apply_split`."""
    old, chosen = _model_of(layer, label), require_state(layer)
    if chosen.recipe.lesson:
        raise ValueError(
            "Your strokes name these classes. Add a class, and paint one half with it."
        )
    states = _layers_of(viewer, layer, for_moving=True)

    def work(progress: Progress) -> Split:
        def call(method: Callable[..., Any], state: LayerState, *first: Any) -> Any:
            source = state.source
            return method(
                *first, source.image, mask=state.mask, progress=progress, **source.options
            )

        new = call(old.split, chosen, label)
        halves = {
            other: (state, state.source.as_layer(load(call(new.predict, state))) == new.classes[-1])
            for other, state in states.items()
        }
        return Split(Edit("split", (label,), (chosen.labelled_source, chosen.mask)), new, halves)

    return work


def apply_split(viewer: ViewerModel, split: Split) -> None:
    label, new = split.edit.arguments[0], split.model.classes[-1]
    halves = {layer: half for layer, half in split.halves.items() if layer in viewer.layers}
    for layer, (state, _) in halves.items():
        if require_state(layer).result is not state.result:
            raise ValueError("The classes have changed meanwhile. Click Split again.")
        if (layer.data == new).any():
            raise ValueError(
                f"The new class needs label {new}, which is painted on '{layer.name}'."
            )
    for layer, (_, half) in halves.items():
        _apply(layer, split.edit, split.model, ((label, new),), half)


def undo_edit(viewer: ViewerModel, layer: Labels) -> None:
    """Take back the latest edit. What has been painted in other labels since stays."""
    from ...pipeline.result import with_model

    model = None
    for other, state in _layers_of(viewer, layer, for_moving=False).items():
        if state.undo is None:
            continue
        model = model or _model_before(state, state.undo)
        (earlier, moves, labels), pristine = state.undo, state.pristine
        if moves:
            data = np.array(other.data)
            for old, new in moves:
                # A split's label must vanish, even where it has been painted since.
                is_gone = new and new not in earlier.legend
                np.copyto(data, old, "unsafe", (data == new) & (is_gone or labels == old))
            pristine = _pristine_after(state, other.data, data)
            replace_labels(other, data)
        restored = replace(
            earlier,
            origin=with_model(earlier.result, model),
            measured=state.measured,
            is_painted=state.is_painted,
            pristine=pristine,
            anchor=earlier.anchor if moves and not model.object_rule else state.anchor,
            source=state.source,
            uncorrected=state.uncorrected,
        )
        store(other, _with_table(restored, None if moves else state.table))


def _model_before(state: LayerState, undo: Undo) -> "Model":
    """Return the model before an edit, with the spacing and the object rule that it has since."""
    now, before = cast("Model", state.model), cast("Model", undo.state.model)
    before = before.recalibrated(now.signature.spacing, state.source.stack().shape[1] > 1)
    rule = now.object_rule
    is_unmoved = rule and all(new not in (rule.label, rule.border_class) for _, new in undo.moves)
    return replace(before, object_rule=rule) if is_unmoved else before


def _apply(
    layer: Labels, edit: Edit, model: "Model", moves: tuple[tuple[int, int], ...], where: Any = True
) -> None:
    from ...pipeline.result import with_model

    state, before = require_state(layer), layer.data
    recipe = state.recipe
    edited = replace(
        state,
        origin=(result := with_model(state.result, model)),
        recipe=replace(
            recipe,
            edits=(*recipe.edits, edit),
            versions=recipe.versions and (*recipe.versions, model),
            named=recipe.named if moves else None,
        ),
        anchor=None if moves else state.anchor,
        styled=state.styled if moves else result.labeller,
        undo=_trimmed(Undo(state, moves, before if moves else None), _UNDO_STEPS),
    )
    if moves:
        data = np.array(before)
        for old, new in moves:
            np.copyto(data, new, "unsafe", (before == old) & where)
        edited = replace(edited, pristine=_pristine_after(state, before, data))
        replace_labels(layer, data)
    store(layer, _with_table(edited, None if moves else state.table))


def _pristine_after(state: LayerState, before: Any, after: Any) -> int | None:
    return checksum_of(after) if checksum_of(before) == state.pristine else None


def _with_table(state: LayerState, table: Any) -> LayerState:
    if table is not None:
        table = table.assign(name=[style_of(label, state.legend).name for label in table["label"]])
    return replace(state, table=table)


def _trimmed(undo: Undo | None, steps: int) -> Undo | None:
    """Forget the oldest edits, since each may hold a copy of the labels."""
    if not (undo and steps):
        return None
    return undo._replace(state=replace(undo.state, undo=_trimmed(undo.state.undo, steps - 1)))


def _model_of(layer: Labels, *labels: int) -> "Model":
    if (model := require_state(layer).model) is None:
        raise ValueError("Only classes can be edited: regions and objects have no model.")
    if painted := set(labels) - set(model.legend):
        raise ValueError(f"Label {painted.pop()} is only painted, so the model has no such class.")
    return model


def _layers_of(viewer: ViewerModel, layer: Labels, for_moving: bool) -> dict[Labels, LayerState]:
    _model_of(layer)
    states = sharing(viewer, layer)
    if for_moving and any(other.multiscale for other in states):
        raise ValueError(
            "Labels on disk cannot be changed. Edit the classes of a region, then Apply its model."
        )
    return states
