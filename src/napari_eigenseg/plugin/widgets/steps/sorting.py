"""Sorting a layer's objects into positive and negative, by one measurement."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from magicgui.widgets import ComboBox, LineEdit

from ....model.object_rule import Threshold
from ....utils.otsu import otsu
from ...jobs.rules import keep_rule
from ...layers.features import with_positive
from ...layers.result_layers import store
from ...layers.state import require_state, state_of
from ...worker import after_pause
from ..parts import form, narrow, offer, row, tip
from ..plots import PlotColours
from ..shared.session import Session
from .histogram import Histogram

_PLACES = r"(label|frame|time_s|positive|touches_border|bbox-.|[zyx]_(px|um))$"  # no measures
_TIP = "Sort the objects by this measurement. Positive ones turn red, the rest blue."

_OUTDATED = "A batch will not use this rule until you Apply the newer model and find again."


class Sorting:
    """The controls for the threshold, and its histogram. ``objects`` returns the layer, or None."""

    def __init__(self, session: Session, objects: Callable[[], Any]) -> None:
        self._session, self._objects = session, objects
        self.column = narrow(ComboBox(label="Positive by", tooltip=tip(_TIP)))
        self.comparison, self.threshold = ComboBox(choices=(">", "<")), LineEdit()
        self.threshold.min_width = 50
        self.histogram = Histogram()
        self.controls = form(self.column, row(self.comparison, self.threshold, label="Threshold"))
        self.pause = after_pause(self.histogram, 30, self._sort)  # at most so often during a drag
        self.column.changed.connect(self._choose_column)
        for control in (self.comparison, self.threshold):
            control.changed.connect(self._sort_soon)
        self.histogram.pressed.connect(self._drag)

    def refresh(self) -> None:
        state, values, threshold = state_of(self._objects()), None, None
        self.controls.enabled = bool(state)
        if state and state.objects and state.table is not None:
            columns = state.table.columns[~state.table.columns.str.match(_PLACES)]
            offer(self.column, [("nothing", ""), *((name, name) for name in columns)])
            threshold = Threshold.parse(rule) if (rule := state.objects.rule.positive) else None
            if threshold != self._typed_threshold() and not self.pause.isActive():
                self._show_threshold(threshold)
            values = state.table[threshold.column].to_numpy(float) if threshold else None
        elif not state:
            offer(self.column, [("nothing", "")])
            self._show_threshold(None)
        self.histogram.draw(values, threshold, PlotColours.of(self._session.viewer.theme))
        for side in ("left", "bottom"):
            self.histogram.showAxis(side, bool(state and self.column.value))

    def set_positive(self, layer: Any, positive: str | None) -> str:
        """Sort a layer's objects, and give their rule to their class's model. Return any remark."""
        session, state, remark = self._session, require_state(layer), ""
        if found := state.objects:
            rule = replace(found.rule, positive=positive)
            for parent in session.viewer.layers:
                if parent.unique_id == found.parent_id and state_of(parent):
                    models = keep_rule(session.viewer, parent, rule, state.source)
                    if models:
                        remark = session.use_model_of(parent)
                        remark = remark if session.model()[0] in models else _OUTDATED
            if rule != found.rule:
                table = with_positive(state.table, positive)
                store(layer, replace(state, objects=found._replace(rule=rule), table=table))
        return remark

    def _choose_column(self) -> None:
        state = state_of(self._objects())
        if state and state.table is not None and self.column.value:
            threshold, _ = otsu(state.table[self.column.value].to_numpy(float))
            self.threshold.value = f"{threshold:.4g}"
        self._sort_soon()

    def _drag(self, x: float, _: float) -> None:
        if self.column.value:
            self.threshold.value = f"{x:.4g}"

    def _sort_soon(self) -> None:
        if not self.pause.isActive():
            self.pause.start()

    def _typed_threshold(self) -> Threshold | None:
        try:
            number = self.threshold.value.replace(",", ".")
            text = f"{self.column.value} {self.comparison.value} {number}"
            return Threshold.parse(text) if self.column.value else None
        except ValueError:
            return None

    def _show_threshold(self, threshold: Threshold | None) -> None:
        with (
            self.column.changed.blocked(),
            self.comparison.changed.blocked(),
            self.threshold.changed.blocked(),
        ):
            self.column.value = threshold.column if threshold else ""
            self.comparison.value = threshold.comparison[0] if threshold else ">"
            self.threshold.value = f"{threshold.value:g}" if threshold else ""

    def _sort(self) -> None:
        layer, threshold = self._objects(), self._typed_threshold()
        is_half_typed = self.column.value and not threshold
        if layer is None or require_state(layer).table is None or is_half_typed:
            return
        remark = self.set_positive(layer, str(threshold) if threshold else None)
        if threshold:
            positive = require_state(layer).table["positive"]
            count, share = positive.sum(), positive.mean()
            remark = f"{count:,} of {len(positive):,} objects are positive ({share:.1%}). {remark}"
        if remark:
            self._session.say(remark.strip())
