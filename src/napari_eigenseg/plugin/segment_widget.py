"""The Segment widget."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import napari
from magicgui.widgets import Container, Label, SpinBox
from qtpy.QtWidgets import QApplication

from ..image.settings import CONTROLS, Settings
from .controls import SettingInput
from .input_panel import InputPanel
from .model_panel import ModelPanel
from .parts import Scroller, button, fold, form, row, tip
from .result_dock import ResultDock
from .result_layers import find_layer, labelling_of, record, show_labelling
from .runner import Runner
from .script import as_script
from .tasks import Outcome, Work, fitting_together, segmenting, splitting

_TIPS = {
    "segment": "Find the classes or regions, and add them as a labels layer.",
    "class": "The label of the class to split. Hover over the result to read it.",
    "objects": "Number each object of that class. Touching ones are split, and specks dropped.",
    "table": "Show areas, fractions and channel means; name, colour and merge classes.",
    "copy": "Copy a script that gives exactly this result.",
}


class SegmentWidget(Container[Any]):
    """Segments the selected image layer.

    From a script: ``widget.configure(n_classes=3)``, ``widget.run()``, ``widget.wait()``.
    """

    def __init__(self, viewer: "napari.viewer.Viewer") -> None:
        self._viewer = viewer
        self._running_on: list[Any] = []
        self._fields = {name: SettingInput(name) for name in CONTROLS}
        self.runner = Runner()
        self.inputs = InputPanel(viewer, self._attempt)
        self.models = ModelPanel(self.inputs, self._start, self._attempt)
        self.segment_button = button("Segment", _TIPS["segment"], self.run)
        self.object_class = SpinBox(value=2, min=1, max=65535, tooltip=tip(_TIPS["class"]))
        self.objects_button = button("Split into objects", _TIPS["objects"], self.split_objects)
        self.table_button = button("Table", _TIPS["table"], lambda: self._open_dock("Table"))
        self.copy_button = button(
            "Copy as Python", _TIPS["copy"], lambda: self._attempt(self._copy)
        )
        rows = (
            row(Label(value="Class"), self.object_class, self.objects_button),
            row(self.table_button, self.copy_button),
        )
        self._next_steps = form(*rows, labels=False)

        basic, advanced = (
            [
                field.widget
                for name, field in self._fields.items()
                if CONTROLS[name].advanced == folded
            ]
            for folded in (False, True)
        )
        self._controls = form(*self.inputs.above, *basic, *self.inputs.below)
        self._advanced = form(*advanced)
        super().__init__(widgets=[self.segment_button, self.runner, self._next_steps], labels=False)
        folds = fold("Model", self.models.widget), fold("Advanced", self._advanced)
        # Only the controls scroll, so the Segment button stays in sight on a small screen.
        self.native.layout().insertWidget(0, Scroller(self._controls.native, *folds), stretch=1)
        self.native.layout().setSpacing(3)
        self.margins = (4, 2, 4, 2)

        self.runner.busy_changed.connect(self._show_busy)
        self.native_parent_changed.connect(self.runner.cancel)  # napari orphans a closed widget
        viewer.layers.events.removed.connect(self._follow_layers)
        self.inputs.offers_changed.connect(self._show_what_applies)
        self.inputs.refresh()
        self._follow_layers()

    @property
    def settings(self) -> Settings:
        """The settings as the controls show them. Hidden controls count as their defaults."""
        return Settings(
            **{name: field.get() for name, field in self._fields.items() if field.applies}
        )

    def configure(self, **settings: Any) -> None:
        """Set controls by the names that `segment` takes."""
        checked = replace(Settings(), **settings)
        for name in settings:
            self._fields[name].set(getattr(checked, name))

    def run(self) -> None:
        """Start segmenting, and return at once."""

        def prepare() -> Work:
            sources, strokes = self.inputs.sources(), self.inputs.scribbles.value
            masks, channels = [*map(self.inputs.mask_for, sources)], self.inputs.used_channels()
            if len(sources) == 1:
                return segmenting(sources[0], masks[0], strokes, channels, self.settings)
            if strokes:
                raise ValueError(
                    "Scribbles steer one image. Segment it, then Apply its model to the rest."
                )
            return fitting_together(sources, masks, channels, self.settings)

        self._start(prepare)

    def split_objects(self) -> None:
        """Start splitting a class of the current result, with any painting, into objects."""

        def prepare() -> Work:
            layer = self._result_layer()
            self._running_on = [layer]
            return splitting(record(layer)["labelling"], layer.data, self.object_class.value)

        self._start(prepare)

    def wait(self, timeout: float = 600) -> Any:
        """Wait for the latest work, and return what it gives or raise its error."""
        return self.runner.wait(timeout).value

    def _result_layer(self) -> Any:
        """Return the selected labels, or else the latest for the chosen image."""
        active, image = self._viewer.layers.selection.active, self.inputs.image.value
        if made := labelling_of(active):
            if not made.object_class:
                return active
            image = made.source.layer
        if layer := image and find_layer(self._viewer, image, "labels"):
            return layer
        raise ValueError("Segment the image first.")

    def _attempt(self, action: Callable[[], None]) -> None:
        try:
            action()
        except (ValueError, OSError) as error:
            self.runner.refuse(error)

    def _start(self, prepare: Callable[[], Work], on_layers: bool = True) -> None:
        self._running_on = list(self.inputs.layers) if on_layers else []
        self._attempt(lambda: self.runner.start(prepare(), self._finish))

    def _finish(self, outcome: Outcome) -> str:
        layers = self._viewer.layers
        for data, options in outcome.images:
            self._viewer.add_image(data, **options)
        if outcome.images:  # or the first of them would become the image to segment
            layers.selection = self._running_on
        for made in outcome.labellings:
            layer = show_labelling(self._viewer, made)
            self.models.follow(layer)
            if made.object_class:
                self._running_on[0].visible = False
            elif strokes := self.inputs.scribbles.value:
                # Keep the strokes in sight, and the brush in hand.
                layers.move(layers.index(strokes), len(layers))
                layers.selection.active = strokes
            if made.spectrum:
                self._open_dock("Spectrum")
            for dock in self._viewer.window.dock_widgets.values():
                if isinstance(dock, ResultDock):
                    dock.show_layer(layer)
        self._follow_layers()
        return outcome.status

    def _open_dock(self, name: str) -> None:
        """Open a dock under this one, as a tab beside the other if that is open."""
        window = self._viewer.window
        is_open = any(isinstance(dock, ResultDock) for dock in window.dock_widgets.values())
        dock, _ = window.add_plugin_dock_widget("napari-eigenseg", name, tabify=is_open)
        if name == "Table":
            dock.show()
            dock.raise_()

    def _copy(self) -> None:
        if clipboard := QApplication.clipboard():
            clipboard.setText(as_script(record(self._result_layer())["labelling"]))
            self.runner.status.value = "Copied the script."

    def _follow_layers(self) -> None:
        if any(layer not in self._viewer.layers for layer in self._running_on):
            self._running_on = []
            self.runner.cancel()
        self._next_steps.visible = any(labelling_of(layer) for layer in self._viewer.layers)

    def _show_what_applies(self, offers: set[str]) -> None:
        for name, field in self._fields.items():
            field.applies = field.widget.visible = CONTROLS[name].needs in offers
        self.models.components_button.visible = "colour" in offers

    def _show_busy(self, busy: bool) -> None:
        self.segment_button.enabled = self.objects_button.enabled = not busy
        self.models.apply_button.enabled = self.models.folder_button.enabled = not busy
