"""Adding results to the viewer, and updating them without losing anyone's painting."""

import weakref
from collections.abc import Container
from concurrent.futures import Future
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels
from napari.utils.colormaps import CyclicLabelColormap, DirectLabelColormap
from napari.utils.colormaps.standardize_color import transform_color

from ...model.legend import Legend, style_of
from ...model.object_rule import NEGATIVE_COLOUR, POSITIVE_COLOUR
from ...utils.progress import Progress
from ..worker import Worker, after_pause
from .features import features_of, measure, user_columns
from .source import Source
from .state import LayerState, checksum_of, require_state, set_state, state_of, viewed_image

if TYPE_CHECKING:
    from ...pipeline.model import Model

_measurers: weakref.WeakKeyDictionary[Any, Worker] = weakref.WeakKeyDictionary()


def originals(viewer: ViewerModel) -> dict[Labels, LayerState]:
    """Return the result layers that we added, oldest result first. Duplicates do not count."""
    states = {layer: state for layer in viewer.layers if (state := state_of(layer))}
    by_age = sorted(states.items(), key=lambda item: item[1].serial)
    return {layer: state for layer, state in by_age if state.layer_id == layer.unique_id}


def colormap_of(legend: Legend | None) -> CyclicLabelColormap:
    return CyclicLabelColormap(
        colors=(colours := _colours(legend)), controls=np.linspace(0, 1, len(colours) + 1)
    )


def has_colours(layer: Labels, legend: Legend | None) -> bool:
    return np.array_equal(layer.colormap.colors, transform_color(_colours(legend)))


def find_layer(viewer: ViewerModel, image: Any, kind: str = "labels") -> Labels | None:
    """Return the latest layer of this kind for an image."""
    for layer, state in reversed(originals(viewer).items()):
        if (state.kind, state.source.layer.unique_id) == (kind, image.unique_id):
            return layer
    return None


def layers_of_fit(viewer: ViewerModel, layer: Labels) -> dict[int, Labels]:
    """Return this layer, and the latest one of each other image of its fit, by image number."""
    fit = require_state(layer).result.fit
    others = originals(viewer).items() if fit else ()
    return {
        state.result.image_number: other
        for other, state in (*others, (layer, require_state(layer)))
        if state.origin and state.origin.fit is fit
    }


def latest_of(viewer: ViewerModel, kin: object) -> Labels | None:
    """Return the layer with a lineage's or numbering's model as it is now. Applied ones may lag."""
    states = {
        layer: state
        for layer, state in originals(viewer).items()
        if state.model and kin in (state.recipe.lineage, state.recipe.numbering)
    }
    return max(states, key=lambda x: (states[x].is_fitted, states[x].serial), default=None)


def sharing(viewer: ViewerModel, layer: Labels) -> dict[Labels, LayerState]:
    """Return the layers that share this one's model. A duplicate stands alone, as a backup."""
    own = require_state(layer)
    states = {x: state for x, state in originals(viewer).items() if state.model is own.model}
    return states if layer in states else {layer: own}


def share_model(viewer: ViewerModel, layer: Labels, model: "Model") -> None:
    """Replace a layer's model by one that gives the same labels, wherever it is in use."""
    from ...pipeline.result import with_model

    for other, state in sharing(viewer, layer).items():
        store(other, replace(state, origin=with_model(state.result, model)))


def show_labels(
    viewer: ViewerModel,
    state: LayerState,
    labels: Any,
    target: Labels | None,
    spared: Container[Labels] = (),
) -> Labels:
    """Put labels over their image, in place of earlier ones unless those hold the user's work."""
    source, is_pyramid = state.source, isinstance(labels, list)
    data = [*map(source.as_layer, labels)] if is_pyramid else source.as_layer(labels)
    layer, placement = target or find_layer(viewer, source.layer, state.kind), source.placement()
    if layer is None or is_pyramid or layer in spared or _must_stay(layer, state):
        if layer is not None:
            update(layer, visible=False)  # two results over each other would mix their colours
        kind = f"{state.objects.style.name} objects" if state.objects else "labels"
        name = f"{source.layer.name} {kind.replace('object objects', 'objects')}"
        colours = colormap_of(state.legend)
        layer = Labels(data, name=name, opacity=0.5, colormap=colours, **placement)
        _measure_after_painting(layer)
    else:
        replace_labels(layer, data)
        update(layer, visible=True, **placement)
    for other in viewer.layers:
        if viewed_image(other) == source.layer.unique_id and not state.objects:
            update(other, visible=False)  # it shows earlier classes, and would hide the new ones
    store(layer, replace(state, layer_id=layer.unique_id))
    if layer not in viewer.layers:
        viewer.add_layer(layer)
    return layer


def _must_stay(layer: Labels, new: LayerState) -> bool:
    """Tell whether a layer holds work that the new labels do not carry on."""
    old = require_state(layer)
    if layer.multiscale or layer.ndim != len(new.source.layer_shape):
        return True
    if checksum_of(layer.data) != old.pristine:
        return True
    if old.anchor or (old.model and old.model.object_rule):
        is_unaided = new.model and new.result.fit and not new.recipe.lesson
        if not (is_unaided or (new.model and new.recipe.lineage is old.recipe.lineage)):
            return True  # the rule does not pass to regions, or to another model
    lesson = old.recipe.lesson
    if new.recipe.lesson or (lesson and any(new.serial == s.serial for s, _ in lesson.first)):
        return False  # corrections keep each label's meaning
    loses_names = bool(old.styled and not new.styled)
    return bool(lesson) or old.has_moves or loses_names or user_columns(layer) is not None


def recalibrate(viewer: ViewerModel, layer: Labels, source: Source) -> None:
    """Move a result with its image. A new pixel size goes into its table, and its model.

    A model that was only applied follows if it has found objects here, as its rule then holds
    sizes that were chosen on these pixels.
    """
    state = require_state(layer)
    update(layer, **source.placement())
    if source.spacing == state.source.spacing:
        return
    store(layer, state.recalibrated(source))
    old, new, model = state.source.stack(), source.stack(), state.model
    parents = (other.objects.parent_id for other in originals(viewer).values() if other.objects)
    follows = state.is_fitted or layer.unique_id in parents
    if model and follows and model.signature.spacing == old.calibration:
        share_model(viewer, layer, model.recalibrated(new.calibration, new.shape[1] > 1))


def replace_labels(layer: Labels, data: Any) -> None:
    """Set and show new labels. Forget the brush's history, whose undo would revive old labels."""
    layer.data = data
    highlight(layer, None)
    if require_state(layer).is_painted and layer.editable:
        mode, layer.editable = layer.mode, False  # which is how napari forgets it
        layer.editable, layer.mode = True, mode


def update(layer: Any, **attributes: Any) -> None:
    """Set only what differs, since each change redraws the layer."""
    for name, value in attributes.items():
        if not np.array_equal(getattr(layer, name), value):
            setattr(layer, name, value)


def store(layer: Labels, state: LayerState) -> None:
    """Give a layer a new state, with its colours and features."""
    previous, state = state_of(layer), replace(state, user_columns=user_columns(layer))
    set_state(layer, state)
    if _is_sorted(state):
        layer.colormap = _positive_colormap(state.table)
    elif previous and (_is_sorted(previous) or _colours(previous.legend) != _colours(state.legend)):
        layer.colormap = colormap_of(state.legend)
    layer.features = features_of(state)
    if state.table is None:
        measure_soon(layer)


def measure_soon(layer: Any) -> None:
    """Bring the layer's table up to date in the background, if its labels have changed."""
    if (state := state_of(layer)) is None or (layer.multiscale and state.table is not None):
        return
    data = layer.data[0] if layer.multiscale else layer.data

    def work(progress: Progress) -> tuple[int, Any]:
        checksum = checksum_of(data) if isinstance(data, np.ndarray) else 0
        is_stale = checksum != state.measured or state.table is None
        return checksum, measure(state, data, progress) if is_stale else None

    def finish(done: Future[tuple[int, Any]]) -> None:
        # A script may have given the layer another shape, which leaves nothing to measure.
        checksum, table = (None, None) if done.exception() else done.result()
        now = require_state(layer)
        if table is not None and _basis_of_table(now) == _basis_of_table(state):
            store(layer, replace(now, table=table, measured=checksum))

    _measurers.setdefault(layer, Worker()).start(work, finish)


def _basis_of_table(state: LayerState) -> Any:
    return state.origin, state.serial, state.objects, state.source.spacing


def current_table(layer: Labels) -> Any:
    """Return the layer's table as it is at this moment."""
    state = require_state(layer)
    if state.table is not None and (layer.multiscale or checksum_of(layer.data) == state.measured):
        return state.table
    return measure(state, layer.data[0] if layer.multiscale else layer.data)


def highlight(layer: Labels, label: int | None) -> None:
    """Show only one class, or all."""
    update(layer, selected_label=label or layer.selected_label, show_selected_label=bool(label))


def _measure_after_painting(layer: Labels) -> None:
    reference = weakref.ref(layer)
    pause = after_pause(None, 300, lambda: measure_soon(reference()))

    def restart() -> None:
        pause.start()

    def on_paint(event: Any) -> None:
        event.source.events.set_data.connect(restart)  # undoing sends only this
        set_state(event.source, replace(require_state(event.source), is_painted=True))
        restart()

    layer.events.paint.connect(on_paint)


def _is_sorted(state: LayerState) -> bool:
    return bool(state.objects) and state.table is not None and "positive" in state.table


def _positive_colormap(table: Any) -> CyclicLabelColormap | DirectLabelColormap:
    """List each label's colour if napari allows: it compiles a direct map in every session."""
    labels = table["label"].to_numpy()
    if (last := int(labels.max(initial=1))) < 2**16:
        kinds = np.append(0, np.ones(last, int))
        kinds[labels] += table["positive"].to_numpy(bool)
        listed = transform_color(["transparent", NEGATIVE_COLOUR, POSITIVE_COLOUR])[kinds]
        return CyclicLabelColormap(colors=listed, controls=np.linspace(0, 1, last + 2))
    # Only the rarer kind is listed, as napari takes time for each entry.
    is_common = bool(table["positive"].mean() > 0.5)
    common, rare = (POSITIVE_COLOUR, NEGATIVE_COLOUR)[:: 1 if is_common else -1]
    listed = table["label"][table["positive"] != is_common].tolist()
    colours = dict.fromkeys(listed, transform_color(rare)[0])
    return DirectLabelColormap(color_dict=colours | {0: "transparent", None: common})


def _colours(legend: Legend | None) -> list[str]:
    last = max([49, *(legend or ())])
    return ["transparent", *(style_of(label, legend).colour for label in range(1, last + 1))]
