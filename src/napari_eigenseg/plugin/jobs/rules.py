"""The object rule, which a result's model keeps, and which follows its class into a new result."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels

from ...model.object_rule import ObjectRule
from ..layers.result_layers import latest_of, originals, share_model, sharing
from ..layers.source import Source
from ..layers.state import Anchor, Labelled, LayerState, Seeds, require_state, set_state
from .lessons import draw_voters, seeds_within

# Of two classes' union, the share that they must have in common to count as the same class.
_SAME_CLASS = 0.3


class Carried(NamedTuple):
    """A rule for one of several new results, in the units of the image that it comes from."""

    number: int
    rule: ObjectRule | None  # None if it fits no class
    source: Source
    anchor: Anchor | None = None


def rule_of(state: LayerState | None) -> ObjectRule | None:
    """Return the rule of a result's model, in the units of its image."""
    if not (state and state.model and state.model.object_rule):
        return None
    return state.model.object_rule_for(state.source.stack())


def keep_rule(viewer: ViewerModel, layer: Labels, rule: ObjectRule, source: Source) -> list[Any]:
    """Give a rule, in the units of ``source``, to a layer's model and to its later version.

    Return the models that now have it.
    """
    own, stack, models = require_state(layer), source.stack(), []
    for target in (layer, latest_of(viewer, own.recipe.numbering) or layer):
        model, label = require_state(target).model, rule.label or 0
        # A split may have given the label of a merged class to another.
        if model and label in own.legend and model.legend.get(label) == own.legend[label]:
            kept = rule.converted(stack.calibration, model.signature.spacing, stack.shape[1] > 1)
            if kept != model.object_rule:
                share_model(viewer, target, replace(model, object_rule=kept))
            for other, state in sharing(viewer, target).items():
                set_state(other, replace(state, anchor=None))
            models.append(require_state(target).model)
    return models


def carried_rule(viewer: ViewerModel, labelled: list[Labelled]) -> Carried | None:
    """Return the rule of the model that new labels replace, for those labels."""
    first = labelled[0][0]
    if not first.model:
        return None
    if layer := latest_of(viewer, first.recipe.numbering):  # each label keeps its meaning
        rule = rule_of(old := require_state(layer))
        return Carried(0, _moved(rule, {n: n for n in first.legend}), old.source) if rule else None
    if first.recipe.lesson or not first.result.fit:
        return None
    latest = {state.source.layer: x for x, state in originals(viewer).items() if state.model}
    for number, (new, labels) in enumerate(labelled):
        if (layer := latest.get(new.source.layer)) and (anchor := _anchor_of(layer)):
            rule = _moved(anchor.rule, _moves(anchor, new, labels))
            return Carried(number, rule, anchor.source, anchor)
    return None


def _anchor_of(layer: Labels) -> Anchor | None:
    """Runs are matched with the one that the rule was set on, as small changes would add up."""
    state = require_state(layer)
    if anchor := state.anchor:  # whose pixel size may have been corrected since
        source = anchor.source.with_spacing_of(state.source)
        old, new = anchor.source.stack(), source.stack()
        rule = anchor.rule.respaced(old.calibration, new.calibration, new.shape[1] > 1)
        return anchor._replace(rule=rule, source=source)
    if not (own := rule_of(state)):
        return None
    voters = Seeds(np.empty((0, 0)), np.empty(0))
    if not layer.multiscale:
        voters = draw_voters(state.source, layer.data.reshape(state.source.label_shape))
    return Anchor(own, state.source, voters, (*state.legend,))


def _moved(rule: ObjectRule, moves: dict[int, int]) -> ObjectRule | None:
    label, border = (moves.get(n or 0) for n in (rule.label, rule.border_class))
    border = (border if border != label else None) if rule.border_class else rule.border_class
    return replace(rule, label=label, border_class=border) if label else None


def _moves(anchor: Anchor, new: LayerState, labels: object) -> dict[int, int]:
    """Return the new label of each class that survives. Unseen, only a like cut keeps its order."""
    moves = {n: n for n in anchor.classes} if {*anchor.classes} == new.legend.keys() else {}
    if isinstance(labels, np.ndarray):
        places, before = seeds_within(new.source, anchor.voters)
        after = labels[*places.T]
        for label in {*before[after > 0].tolist()}:
            was = (before == label) & (after > 0)
            moves[label] = int(np.bincount(after[was]).argmax())
            now = (after == moves[label]) & (before > 0)
            if (was & now).sum() < _SAME_CLASS * (was | now).sum():
                del moves[label]
    return moves
