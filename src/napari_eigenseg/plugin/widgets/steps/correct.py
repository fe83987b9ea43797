"""The second step: naming the classes, and correcting them with strokes."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from magicgui.widgets import CheckBox, Label
from qtpy.QtWidgets import QColorDialog, QWidget

from ....model.legend import free_style, style_of
from ...jobs.class_edits import apply_split, edit_classes, splitting_class, undo_edit
from ...jobs.tasks import Outcome
from ...layers.result_layers import find_layer, store
from ...layers.state import owner_of, require_state, state_of
from ...worker import after_pause
from ..parts import button, column, plain_text, row, tip
from ..shared.session import Session
from .brush import Brush
from .class_list import ClassList

_HINT = "Click a class, then paint it on the image."
_UNDO_STEPS = 100  # as many strokes as napari itself remembers
_TIPS = {
    "list": "Click a class to paint it (key: C for the next). Double-click a name or a colour to "
    "change it. Ctrl-click to select several. Key H hides or shows the result.",
    "add": "Add a class to paint.",
    "merge": "Make the selected classes one.",
    "split": "Divide the selected class in two.",
    "exclude": "Give the selected classes, such as glass, label 0, so that shares ignore them.",
    "undo": "Take back the latest stroke or edit of a class. Key: U",
    "doubt": "Go to the place where a stroke would help most. Key: N",
    "seeds": "Ticked, your strokes correct the result that you began with. Unticked, they alone "
    "define the classes, so paint each one.",
    "learned": "Add a pretrained network's view, for classes known by their shape or pattern. The "
    "first use downloads 88 MB. No image leaves this computer.",
}


class CorrectStep(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._viewer, self._teaching = session, session.viewer, session.teaching
        self._history: deque[Callable[[], None]] = deque(maxlen=_UNDO_STEPS)
        self.brush, self.classes = Brush(session, self._history.append), ClassList()
        self.classes.setToolTip(tip(_TIPS["list"]))

        def acting(text: str, name: str, action: Callable[[], Any]) -> Any:
            return button(text, _TIPS[name], partial(session.attempt, action))

        self.add_button = acting("Add class", "add", self._add)
        self.merge_button = acting("Merge", "merge", partial(self._move, "merge"))
        self.split_button = acting("Split", "split", self._split)
        self.exclude_button = acting("Leave out", "exclude", partial(self._move, "exclude"))
        self.undo_button = acting("Undo", "undo", self.undo)
        self.doubt_button = acting("Where to paint?", "doubt", self.brush.seek_doubt)
        self.seeds_box = CheckBox(text="Keep first result", value=True, tooltip=tip(_TIPS["seeds"]))
        self.learned_box = CheckBox(text="Learned features", tooltip=tip(_TIPS["learned"]))
        hint = Label(value=_HINT)
        plain_text(hint.native, wrap=False)
        column(
            hint,
            self.classes,
            row(self.add_button, self.merge_button, self.split_button, self.exclude_button),
            row(self.undo_button, self.doubt_button),
            row(self.seeds_box, self.learned_box),
            grows=self.classes,
            holder=self,
        )

        self._refresh = after_pause(self, 0, self.refresh)  # once for many events
        self.classes.picked.connect(self.pick)
        self.classes.renamed.connect(self._rename)
        self.classes.recoloured.connect(self._recolour)
        self.seeds_box.changed.connect(self._use_seeds)
        self.learned_box.changed.connect(self._use_learned)
        session.fields["features"].widget.changed.connect(self._refresh_soon)
        session.inputs.switched.connect(self._refresh_soon)
        session.delivered.connect(self._on_result)
        self._viewer.layers.events.connect(self._on_layer_event)
        self._viewer.layers.selection.events.active.connect(self._refresh_soon)

    def showEvent(self, event: Any) -> None:
        self.refresh()
        super().showEvent(event)

    def refresh(self) -> None:
        if not self._teaching.legend():
            self._teaching.added = {label: style_of(label) for label in (1, 2)}
        state, shares = state_of(self._teaching.basis()), {}
        if (
            state
            and state.model
            and state.table is not None
            and state.source.layer in self._session.inputs.layers
        ):
            pixels = state.table.groupby("label")["pixels"].sum()
            shares = (pixels / pixels.sum()).to_dict()
        self.classes.show_classes(self._teaching.legend(), shares)
        self.brush.recolour()
        with self.learned_box.changed.blocked(), self.seeds_box.changed.blocked():
            self.learned_box.value = self._session.fields["features"].get() == "learned"
            self.seeds_box.value = self._teaching.uses_seeds

    def pick(self, label: int) -> None:
        self.classes.select(label)
        self._session.attempt(lambda: self.brush.take(label))

    def pick_next(self) -> None:
        later = [label for label in self.classes.labels if label > (self.brush.label or 0)]
        self.pick((later or self.classes.labels)[0])

    def undo(self) -> None:
        if not self._history:
            raise ValueError("There is nothing to undo.")
        self._history.pop()()
        self.refresh()

    def _refresh_soon(self) -> None:
        if self.isVisible():
            self._refresh.start()

    def _on_layer_event(self, event: Any) -> None:
        if event.type in ("features", "removed"):
            self._refresh_soon()
        if event.type == "removed" and (state_of(event.value) or not owner_of(event.value)):
            # Undoing would act on a layer that is gone, and keep it in memory until then.
            self._history.clear()

    def _on_result(self, layer: Any) -> None:
        state = require_state(layer)
        if state.origin and state.origin.fit:
            # An unaided result brings its own classes, and a taught one takes up those painted.
            added = self._teaching.added.items() if state.recipe.lesson else ()
            self._teaching.added = {n: style for n, style in added if n not in state.legend}
        self._refresh_soon()

    def _add(self) -> None:
        legend, state = self._teaching.legend(), state_of(self._teaching.basis())
        # Labels that were merged or left out are still on the scribbles, and one is kept spare.
        retired = [
            n
            for edit in (state.recipe.edits if state else ())
            if edit.method in ("merge", "exclude")
            for n in edit.arguments
        ]
        has_spare = bool(
            state and state.model and 0 in state.model.classes and not state.recipe.lesson
        )
        label = max([0, *retired, *(n + has_spare for n in legend)]) + 1
        self._teaching.added[label] = free_style(label, legend)
        self.refresh()
        self.pick(label)

    def _rename(self, label: int, name: str) -> None:
        self._session.attempt(lambda: self._restyle("rename", label, name=name.strip()))
        self._refresh.start()  # which also takes back a name that was refused

    def _recolour(self, label: int) -> None:
        if (colour := QColorDialog.getColor(parent=self)).isValid():
            self._session.attempt(lambda: self._restyle("recolour", label, colour=colour.name()))
            self.refresh()

    def _restyle(self, method: str, label: int, **change: str) -> None:
        legend, state = self._teaching.legend(), state_of(self._teaching.basis())
        if any(style.name == change.get("name") for n, style in legend.items() if n != label):
            raise ValueError(
                f"Another class is called {change['name']!r}. Merge them if they are one."
            )
        if state and state.model and label in state.legend:
            self._edit(method, label, *change.values())
        else:
            self._teaching.added[label] = replace(legend[label], **change)
            self._history.append(partial(self._teaching.added.update, {label: legend[label]}))
        self._session.preview.refresh()

    def _move(self, method: str) -> None:
        labels = self.classes.selected()
        if len(labels) <= (method == "merge"):
            raise ValueError(
                "Ctrl-click two or more classes." if method == "merge" else "Click a class first."
            )
        self._edit(method, *labels)
        self.brush.put_down()  # its class may be gone
        self.classes.select()
        self.refresh()

    def _edit(self, method: str, *arguments: Any) -> None:
        layer = self._teaching.basis()
        before = require_state(layer)
        edit_classes(self._viewer, layer, method, *arguments)
        if remark := self._session.use_model_of(layer):
            self._session.say(remark)
        self._history.append(
            partial(self._undo_edit, before.source.layer, before.legend, before.recipe.edits)
        )
        if self._session.runner.is_busy and self.brush.label is not None:
            self.brush.follow(anyway=True)  # the run under way would bring the old classes back

    def _undo_edit(self, image: Any, legend: Any, edits: Any) -> None:
        layer = find_layer(self._viewer, image)
        state = require_state(layer)
        if state.undo:
            undo_edit(self._viewer, layer)
        elif state.recipe.lesson and state.model:
            # Strokes have brought a new fit since. The next one takes over the earlier classes.
            from ....pipeline.result import with_model

            origin = with_model(state.result, replace(state.model, legend=state.legend | legend))
            store(layer, replace(state, origin=origin, recipe=replace(state.recipe, edits=edits)))
            self.brush.follow(anyway=True)

    def _split(self) -> None:
        if len(labels := self.classes.selected()) != 1:
            raise ValueError("Click the one class to split.")
        layer = self._teaching.basis()
        before, split = require_state(layer), splitting_class(self._viewer, layer, labels[0])

        def finish(halves: Any) -> None:
            apply_split(self._viewer, halves)
            self._session.remarks.append(self._session.use_model_of(layer))
            self._history.append(
                partial(self._undo_edit, before.source.layer, before.legend, before.recipe.edits)
            )

        self._session.start_on(
            layer, lambda _: lambda progress: Outcome(split(progress), [], "Split in two."), finish
        )

    def _use_seeds(self, is_on: bool) -> None:
        self._teaching.uses_seeds = is_on
        self.brush.follow()

    def _use_learned(self, is_on: bool) -> None:
        self._session.configure(features="learned" if is_on else None)
        if self._teaching.basis() is not None and not self._session.preview.box.value:
            self._session.run()
