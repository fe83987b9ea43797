"""The Segment widget: four steps, in the order of the work."""

from contextlib import suppress
from functools import partial
from typing import Any

import napari
from magicgui.widgets import Container
from qtpy.QtWidgets import QTabWidget

from ...settings import Settings
from ..jobs.tasks import refitting
from ..jobs.warm_up import warm_up
from ..layers.result_layers import find_layer
from ..layers.state import require_state
from ..worker import after_pause
from .files import FileMenu
from .parts import form
from .shared.delivery import show_dock
from .shared.session import Session
from .steps.batch import BatchStep
from .steps.correct import CorrectStep
from .steps.measure import MeasureStep
from .steps.segment import SegmentStep

_DOCKS = ("Spectrum", "Spectrum", "Table", None)  # for each step


class SegmentWidget(Container[Any]):
    """Segments the selected image layer.

    From a script: ``widget.configure(n_classes=3)``, ``widget.run()``, ``widget.wait()``.
    """

    def __init__(self, viewer: "napari.viewer.Viewer") -> None:
        self._viewer = viewer
        self.session = session = Session(viewer)
        self.inputs, self.runner, self.preview = session.inputs, session.runner, session.preview
        self.segment, self.correct = SegmentStep(session), CorrectStep(session)
        self.measure, self.batch = MeasureStep(session), BatchStep(session)
        self.files = FileMenu(session, self.batch)
        self.steps = QTabWidget()
        self.steps.setUsesScrollButtons(False)
        self.steps.setStyleSheet("QTabBar::tab { padding: 4px 5px; }")
        self.steps.addTab(self.segment, "1 Segment")
        self.steps.addTab(self.correct, "2 Correct")
        self.steps.addTab(self.measure, "3 Measure")
        self.steps.addTab(self.batch, "4 Batch")
        super().__init__(
            widgets=[form(self.inputs.image), self.runner, self.files.row], labels=False
        )
        self.native.layout().insertWidget(1, self.steps, stretch=1)
        self.native.layout().setSpacing(2)
        self.margins = (4, 0, 4, 2)

        self.steps.currentChanged.connect(self._enter_step)
        self.batch.opened.connect(self._show_correct)
        # A new dock takes as long as a new layer, so the window is drawn between the two.
        self._docking = after_pause(self.native, 0, self._show_dock)
        session.delivered.connect(self._show_dock_soon)
        self.native_parent_changed.connect(self._on_docked)  # napari orphans a closed widget
        self._keys: list[str] = []
        self.inputs.refresh()
        warm_up(*self._dtype_and_axes())

    @property
    def settings(self) -> Settings:
        """The settings as the controls show them. Hidden controls count as their defaults."""
        return self.session.settings

    def configure(self, **settings: Any) -> None:
        """Set controls by the names that `segment` takes."""
        self.session.configure(**settings)

    def run(self) -> None:
        """Start segmenting, and return at once."""
        self.session.run()

    def wait(self, timeout: float = 600) -> Any:
        """Wait for the latest work, and return what it gives or raise its error."""
        if self.correct.brush.pause.isActive():
            self.correct.brush.follow()
        outcome = self.runner.wait(timeout)
        if self._docking.isActive():
            self._show_dock()
        return self.wait(timeout) if self.runner.is_busy else outcome.value

    def recut(self, layer: Any, k: int | None) -> None:
        """Start cutting a result again. Any other image of the same fit follows."""
        self.session.recut(layer, k)

    def take_step(self, layer: Any, step: str) -> None:
        """Do what the Spectrum dock proposes for a result."""
        verdict = require_state(layer).verdict
        if step == "advice" and verdict and (advice := verdict.advice):
            if advice.kind == "count":
                self.recut(layer, advice.changes["n_classes"])
            else:
                self.session.configure(quietly=True, **advice.changes)
                self.session.start_on(layer, lambda state: refitting(state, advice.changes))
        elif step == "suggest":
            self.steps.setCurrentWidget(self.segment)
            self.segment.suggest()
        elif step == "measure":
            self._viewer.layers.selection.active = layer
            self.steps.setCurrentWidget(self.measure)
        else:
            self._show_correct()
            if step == "doubt":
                self.session.attempt(self.correct.brush.seek_doubt)

    def _dtype_and_axes(self) -> tuple[str, ...]:
        """Return the current image's dtype and axes, if there is one."""
        try:
            source = self.inputs.whole(self.inputs.groups()[0])
        except ValueError:
            return ()
        dtype, is_joined = (
            source.arrays[0].dtype,
            source.layers[1:] and not {*source.axes} & {*"CS"},
        )
        axes = f"C{source.axes}" if is_joined else source.axes
        return dtype.name if dtype.kind in "iuf" else "uint8", axes

    def _show_correct(self) -> None:
        self.steps.setCurrentWidget(self.correct)

    def _enter_step(self) -> None:
        if self.steps.currentWidget() is not self.correct:
            self.correct.brush.put_down()
            self.correct.classes.select()
        with suppress(ValueError):  # with no result, a dock would have nothing to show
            if self.steps.currentWidget() is not self.batch:
                layer = self.session.result_layer()
                if self.steps.currentWidget() is not self.measure:
                    self.session.show_classes(layer)
            self._show_dock()

    def _show_dock_soon(self) -> None:
        self._docking.start()

    def _show_dock(self) -> None:
        self._docking.stop()
        show_dock(self._viewer, _DOCKS[self.steps.currentIndex()])

    def _toggle_result(self) -> None:
        image = self.inputs.image.value
        if layer := self.preview.layer or (image and find_layer(self._viewer, image)):
            layer.visible = not layer.visible

    def _pick_next(self) -> None:
        self._show_correct()
        self.correct.pick_next()

    def _on_docked(self) -> None:
        """Keys are bound while the widget is open, and never over the user's own."""
        for key in self._keys:
            self._viewer.bind_key(key, None, overwrite=True)
        self._keys = []
        self.files.watch_window()
        if self.native.parent() is None:
            self.correct.brush.put_down()
            self.session.stop()
            self._docking.stop()
            return
        actions = {
            "S": self.run,
            "C": self._pick_next,
            "N": self.correct.brush.seek_doubt,
            "H": self._toggle_result,
            "U": self.correct.undo,
        }
        for key, action in actions.items():
            with suppress(ValueError):
                self._viewer.bind_key(key, _on_key(partial(self.session.attempt, action)))
                self._keys.append(key)


def _on_key(action: Any) -> Any:
    return lambda _: action()
