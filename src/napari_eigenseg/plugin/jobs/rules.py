"""The object rule, which a result's model keeps, and which follows its class into a new result."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels

from ...model.object_rule import ObjectRule
from ..layers.result_layers import latest_of, share_model
from ..layers.source import Source
from ..layers.state import Labelled, LayerState, require_state
from .lessons import draw_seeds, seeds_within

_VOTERS = 64  # pixels of each class, whose labels in a new result tell what has become of it


class Carried(NamedTuple):
    """A rule for one of several new results, in the units of the image that it comes from."""

    number: int
    rule: ObjectRule
    source: Source


def rule_of(state: LayerState | None) -> ObjectRule | None:
    """Return the rule of a result's model, in the units of its image."""
    if not (state and state.model and state.model.object_rule):
        return None
    return state.model.object_rule_for(state.source.stack())


def keep_rule(viewer: ViewerModel, layer: Labels, rule: ObjectRule, source: Source) -> None:
    """Give a rule, in the units of ``source``, to a layer's model and to its later version."""
    own, stack = require_state(layer), source.stack()
    for target in (layer, latest_of(viewer, own.recipe.lineage) or layer):
        model, label = require_state(target).model, rule.label or 0
        if model and label in own.legend and model.legend.get(label) == own.legend[label]:
            kept = rule.converted(stack.calibration, model.signature.spacing, stack.shape[1] > 1)
            if kept != model.object_rule:
                share_model(viewer, target, replace(model, object_rule=kept))


def carried_rule(viewer: ViewerModel, labelled: list[Labelled]) -> Carried | None:
    """Return the rule of the model that a new fit replaces, with that fit's labels."""
    first = labelled[0][0]
    layer = first.model and first.result.fit and latest_of(viewer, first.recipe.lineage)
    if not (layer and (rule := rule_of(old := require_state(layer)))):
        return None
    images = [state.source.layer for state, _ in labelled]
    number = images.index(old.source.layer) if old.source.layer in images else 0
    # Strokes keep each label's meaning.
    moved = {n: n for n in old.legend} if first.recipe.lesson else _moves(layer, *labelled[number])
    label, border = (moved.get(n or 0) for n in (rule.label, rule.border_class))
    if label not in first.legend:
        return None
    border = border if border != label and border in first.legend else None
    border = border if rule.border_class else rule.border_class
    return Carried(number, replace(rule, label=label, border_class=border), old.source)


def _moves(layer: Labels, new: LayerState, labels: object) -> dict[int, int]:
    """Return the new label that most of each class has. Unseen, only a like cut keeps its order."""
    old = require_state(layer)
    moves = {n: n for n in old.legend} if old.legend.keys() == new.legend.keys() else {}
    if isinstance(labels, np.ndarray) and not layer.multiscale:
        drawn = draw_seeds(old.source, layer.data.reshape(old.source.label_shape), 0, _VOTERS)
        places, before = seeds_within(new.source, drawn)
        after = labels[*places.T]
        moves |= {n: int(np.bincount(after[before == n]).argmax()) for n in {*before.tolist()}}
    return moves
