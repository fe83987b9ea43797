"""Painting a class on the current image, and letting the result follow."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Labels

from ...jobs.tasks import Outcome, seeking_doubt
from ...layers.result_layers import colormap_of, has_colours, update
from ...layers.scribble_layers import has_paint, is_sheet, layer_to_paint
from ...layers.state import owner_of, require_state, state_of
from ...layers.world import Frame, go_to
from ...worker import after_pause
from ..inputs.choices import Group
from ..shared.preview import needs_preview
from ..shared.session import Session

_PAUSE_MS = 150  # after events that come in runs, as when a slider is dragged
_CLOSE_UP = 256  # pixels of the image that are in view after a jump, at least


class Brush:
    def __init__(self, session: Session, remember: Callable[[Callable[[], None]], None]) -> None:
        self._session, self._viewer, self._remember = session, session.viewer, remember
        self.label: int | None = None  # of the class in hand
        self._followed: Any = None  # the signature of the inputs that the result shows
        self._job: Any = None
        self.pause = after_pause(session.runner.native, _PAUSE_MS, self.follow)
        self._moved = after_pause(session.runner.native, _PAUSE_MS, self._follow_view)
        self._viewer.layers.events.connect(self._on_layer_event)
        self._viewer.scene.camera.events.center.connect(self._on_view_changed)
        self._viewer.dims.events.point.connect(self._on_view_changed)
        session.inputs.redrawn.connect(self._follow_soon)
        session.inputs.chosen.connect(self._take_along)
        session.delivered.connect(self._label_newcomer)

    def take(self, label: int) -> None:
        """Show the current image, and make ready to paint this class on it."""
        session, inputs = self._session, self._session.inputs
        group = inputs.groups()[0]
        if not inputs.scribbles.value:  # the user may have set it to none
            inputs.choices[group[0]].pop("scribbles", None)
            inputs.refresh()
        layers, legend = inputs.choices.scribbles(group), session.teaching.legend()
        layer = layer_to_paint(self._viewer, inputs.whole(group), layers, legend)
        session.show_image()
        self._viewer.layers.selection.active = layer
        if label > np.iinfo(layer.data.dtype).max:
            layer.data = layer.data.astype(np.uint16)
        update(layer, visible=True, selected_label=label, mode="paint")
        self.recolour()
        if self.label is None:
            self._followed = session.teaching.read().signature
        self.label = label
        self._label_newcomer()

    def put_down(self) -> None:
        if self.label is None:
            return
        if self.pause.isActive():
            self.follow()
        self.label = None
        for layer in self._session.inputs.choices.scribbles(self._session.inputs.image.choices):
            update(layer, mode="pan_zoom")
            if owner_of(layer) and not has_paint(layer):  # a class was clicked only to edit it
                self._viewer.layers.remove(layer)
        if not self._viewer.layers.selection:
            self._viewer.layers.selection.active = self._session.teaching.basis()

    def recolour(self) -> None:
        legend = self._session.teaching.legend()
        for layer in self._layers():
            if not has_colours(layer, legend):
                layer.colormap = colormap_of(legend)

    def follow(self, anyway: bool = False) -> None:
        """Segment again if the strokes have changed."""
        session = self._session
        if session.runner.is_busy and session.runner.job is not self._job:
            self.pause.start(_PAUSE_MS)  # a batch or an export goes first
            return
        self.pause.stop()
        session.attempt(lambda: self._follow(anyway))
        self._job = session.runner.job

    def seek_doubt(self) -> None:
        """Start a search for the place where a stroke would help most, and go there."""
        session, result = self._session, self._session.preview.result
        if result:  # a job would end the preview
            source, labelled = result

            def finish(outcome: Outcome) -> str:
                self._jump(source, outcome.value)
                return outcome.status

            session.runner.start(seeking_doubt(labelled), finish)
        else:
            layer = session.result_layer()
            source = require_state(layer).source
            session.start_on(
                layer,
                lambda state: seeking_doubt(state.result),
                lambda index: self._jump(source, index),
            )

    def _jump(self, source: Any, index: tuple[int, ...]) -> None:
        go_to(self._viewer, Frame(source), source.layer_indices(np.array([index]))[0])
        step = (
            self._viewer.layers.extent.step[-1] * source.layer.downsample_factors[source.level][-1]
        )
        side = min(max(_CLOSE_UP, min(source.label_shape[-2:]) / 4), 4 * _CLOSE_UP)
        camera = self._viewer.scene.camera
        camera.zoom = max(camera.zoom, 700 / (side * step))  # about the canvas of a small screen

    def _follow(self, anyway: bool) -> None:
        session = self._session
        inputs = session.teaching.read()
        is_new, self._followed = inputs.signature != self._followed, inputs.signature
        state = state_of(session.teaching.basis())
        if not (is_new or anyway) or session.preview.box.value:
            if anyway:
                session.preview.refresh()
        elif not any(inputs.scribbles):
            if state and state.recipe.lesson and (first := state.recipe.lesson.first):
                shown = [
                    (each, labels)
                    for each, labels in first
                    if each.source.layer in self._viewer.layers
                ]
                session.start(lambda: lambda _: Outcome(None, shown, "Back to the first result."))
        elif any(map(needs_preview, inputs.sources)):
            session.preview.box.value = True
        else:
            session.run_on(inputs)

    def _label_newcomer(self) -> None:
        """An image that joins in needs a result, or the user would not see what to correct."""
        session = self._session
        state = None if self.label is None else state_of(session.teaching.basis())
        if state and state.source.layer != session.inputs.layers[0] and not session.runner.is_busy:
            session.apply()

    def _layers(self) -> list[Labels]:
        return self._session.inputs.choices.scribbles(self._session.inputs.layers)

    def _follow_soon(self) -> None:
        if self.label is not None and self.pause.remainingTime() != 0:  # or a stroke is due
            self.pause.start(_PAUSE_MS)

    def _on_layer_event(self, event: Any) -> None:
        if event.type == "paint" and self.label is not None and event.sources[0] in self._layers():
            self._remember(partial(self._undo, event.sources[0], self._session.inputs.layers))
            # napari reports a stroke when it is over. A preview follows by itself.
            self.pause.start(_PAUSE_MS if self._session.preview.box.value else 0)

    def _undo(self, layer: Labels, group: Group) -> None:
        """Take back a stroke, whether or not the brush is still in hand, or on that image."""
        if group[0] not in (each[0] for each in self._session.teaching.groups()):
            self._session.inputs.image.value = group[0]
        layer.undo()
        self.follow()

    def _take_along(self) -> None:
        if (label := self.label) is not None:
            self._session.attempt(lambda: self.take(label))

    def _on_view_changed(self) -> None:
        if self.label is not None:
            self._moved.start()

    def _follow_view(self) -> None:
        active = self._viewer.layers.selection.active
        if isinstance(active, Labels) and is_sheet(active):
            self._take_along()
