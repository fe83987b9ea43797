"""The Segment widget."""

from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any, cast

import napari
import numpy as np
from magicgui.widgets import ComboBox, Container, Label, LineEdit, PushButton, SpinBox
from napari.layers import Image, Labels
from qtpy.QtWidgets import QLayout, QSizePolicy
from superqt import QCollapsible

import napari_eigenseg

from ..image.axes import label_axes
from ..image.settings import CONTROLS, Settings
from ..image.stages import Progress, Stages
from .controls import SettingInput
from .result_layers import find_layer, record, show_labels
from .runner import Runner
from .source import Source, guess_axes

if TYPE_CHECKING:
    from ..image.result import Result

_TIPS = {
    "image": "The image to segment. It follows the layer that you select.",
    "axes": "A letter for each axis: T time, Z depth, Y, X, C channels, S red-green-blue. "
    "Channels describe one pixel together; frames and slices are labelled one by one.",
    "scribbles": "Optional. Paint a few strokes in each class, each class with its own label "
    "number, and the rest of the image follows them.",
    "draw": "Add an empty layer over the image, ready for painting strokes.",
    "segment": "Find the classes or regions, and add them as a labels layer.",
    "object_class": "The label of the class to split. Hover over the result to read it.",
    "objects": "Number each object of that class. Touching ones are split, and specks dropped.",
}


class SegmentWidget(Container[Any]):
    """Segments the selected image layer.

    From a script: ``widget.configure(n_classes=3)``, ``widget.run()``, ``widget.wait()``.
    """

    def __init__(self, viewer: "napari.viewer.Viewer") -> None:
        self._viewer = viewer
        self._axes_edits: dict[Any, str] = {}
        self._running_on: Image | None = None
        self._inputs = {name: SettingInput(name) for name in CONTROLS}
        tips = {name: f"<p>{text}</p>" for name, text in _TIPS.items()}
        self.image = ComboBox(label="Image", choices=self._image_choices, tooltip=tips["image"])
        self.axes = LineEdit(label="Axes", tooltip=tips["axes"])
        self.scribbles = ComboBox(choices=self._stroke_choices, tooltip=tips["scribbles"])
        self.draw_button = PushButton(text="Draw", tooltip=tips["draw"])
        self.segment_button = PushButton(text="Segment", tooltip=tips["segment"])
        self.object_class = SpinBox(value=2, min=1, max=65535, tooltip=tips["object_class"])
        self.objects_button = PushButton(text="Split into objects", tooltip=tips["objects"])
        self.runner = Runner()
        self._objects_row = _row("", Label(value="Class"), self.object_class, self.objects_button)

        basic, advanced = (
            [
                field.widget
                for name, field in self._inputs.items()
                if CONTROLS[name].advanced == fold
            ]
            for fold in (False, True)
        )
        strokes = _row("Scribbles", self.scribbles, self.draw_button)
        form, self._advanced = _form(self.image, self.axes, *basic, strokes), _form(*advanced)
        parts = [form, self.segment_button, self.runner, self._objects_row]
        super().__init__(widgets=parts, labels=False)
        fold = QCollapsible("Advanced")
        fold.addWidget(self._advanced.native)
        cast("QLayout", fold.layout()).setContentsMargins(0, 0, 0, 0)
        self.native.layout().addWidget(fold)
        # Spare height goes to the Spectrum dock below.
        self.native.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        for combo in (
            self.image.native,
            self.scribbles.native,
        ):  # long names must not widen the dock
            combo.setSizeAdjustPolicy(combo.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)

        self.image.changed.connect(self._refresh)
        self.axes.changed.connect(self._remember_axes)
        self.draw_button.clicked.connect(self.draw)
        self.segment_button.clicked.connect(self.run)
        self.objects_button.clicked.connect(self.split_objects)
        self.runner.busy_changed.connect(self._show_busy)
        self.native_parent_changed.connect(self.runner.cancel)  # napari orphans a closed widget
        viewer.layers.selection.events.active.connect(self._follow_selection)
        for event in (viewer.layers.events.inserted, viewer.layers.events.renamed):
            event.connect(self._follow_layers)
        viewer.layers.events.removed.connect(self._follow_layers)
        self._follow_selection()
        self._refresh()

    @property
    def settings(self) -> Settings:
        """The settings as the controls show them."""
        return Settings(**{name: field.get() for name, field in self._inputs.items()})

    def configure(self, **settings: Any) -> None:
        """Set controls by the names that `segment` takes."""
        checked = replace(Settings(), **settings)
        for name in settings:
            self._inputs[name].set(getattr(checked, name))

    def run(self) -> None:
        """Start segmenting, and return at once."""
        try:
            source, settings = self._source(), asdict(self.settings)
            strokes = self.scribbles.value
            scribbles = source.read_strokes(strokes) if strokes else None
        except ValueError as error:
            self.runner.refuse(error)
            return
        data = source.data
        settings |= {"axes": source.axes, "spacing": source.spacing, "scribbles": scribbles}

        def work(progress: Progress) -> "Result":
            # The first use imports and compiles the engine, here and not on the main thread.
            segment = napari_eigenseg.segment
            return segment(data, progress=progress, **settings)

        self._running_on = source.layer
        self.runner.start(work, lambda result: self._show_result(source, result))

    def split_objects(self) -> None:
        """Start splitting a class of the image's latest result, with any edits, into objects."""
        try:
            source = self._source()
            classes = find_layer(self._viewer, source, "labels")
            if classes is None or classes.data.shape != source.layer_shape:
                raise ValueError("Segment the image first.")
        except ValueError as error:
            self.runner.refuse(error)
            return
        labels, label = np.array(classes.data).reshape(source.label_shape), self.object_class.value
        axes, spacing = label_axes(source.axes), source.spacing

        def work(progress: Progress) -> Any:
            from ..image.objects import split_objects
            from ..image.stack import Stack

            with Stages(progress)("Splitting") as report:
                return split_objects(Stack(labels, axes, spacing), labels, label, report)

        def finish(objects: Any) -> str:
            show_labels(self._viewer, source, "objects", objects, {"class": label})
            classes.visible = False
            return f"{'Up to ' * ('T' in axes)}{objects.max()} objects{' a frame' * ('T' in axes)}."

        self._running_on = source.layer
        self.runner.start(work, finish)

    def wait(self, timeout: float = 600) -> Any:
        """Wait for the latest run, and return its `Result` (or objects) or raise its error."""
        return self.runner.wait(timeout)

    def draw(self) -> None:
        """Add an empty scribbles layer over the image, with the brush in hand."""
        try:
            source = self._source()
        except ValueError as error:
            self.runner.refuse(error)
            return
        blank, name = np.zeros(source.layer_shape, np.uint8), f"{source.layer.name} scribbles"
        layer = self._viewer.add_labels(blank, name=name, opacity=1, **source.placement())
        layer.mode, layer.brush_size = "paint", 7
        self.scribbles.value = layer

    def _source(self) -> Source:
        if self.image.value is None:
            raise ValueError("Open an image first. File > Open Sample > Eigenseg has some.")
        return Source.of(self.image.value, self.axes.value)

    def _show_result(self, source: Source, result: "Result") -> str:
        details = {
            "settings": asdict(result.settings),
            "axes": source.axes,
            "spacing": source.spacing,
            "level": source.level,
            "spectrum": result.spectrum,
            "seconds": result.seconds,
        }
        layer = show_labels(self._viewer, source, "labels", result.labels, details)
        if strokes := self.scribbles.value:  # keep the strokes visible, and the brush in hand
            self._viewer.layers.move(self._viewer.layers.index(strokes), len(self._viewer.layers))
            self._viewer.layers.selection.active = strokes
        _, spectrum = self._viewer.window.add_plugin_dock_widget("napari-eigenseg", "Spectrum")
        spectrum.show_layer(layer)
        self._refresh()
        level = f" at pyramid level {source.level}" * (source.level > 0)
        return " ".join(
            [f"{result.summary}{level} in {sum(result.seconds.values()):.2f} s.", *result.notes]
        )

    def _image_choices(self, _: Any) -> list[tuple[str, Any]]:
        return [(layer.name, layer) for layer in self._viewer.layers if isinstance(layer, Image)]

    def _stroke_choices(self, _: Any) -> list[tuple[str, Any]]:
        layers = (layer for layer in self._viewer.layers if isinstance(layer, Labels))
        return [("none", False), *((layer.name, layer) for layer in layers if not record(layer))]

    def _follow_layers(self) -> None:
        if self._running_on is not None and self._running_on not in self._viewer.layers:
            self._running_on = None
            self.runner.cancel()
        self.image.reset_choices()
        self.scribbles.reset_choices()
        self._refresh()

    def _follow_selection(self) -> None:
        if isinstance(active := self._viewer.layers.selection.active, Image):
            self.image.reset_choices()
            if active in self.image.choices:
                self.image.value = active

    def _remember_axes(self) -> None:
        if self.image.value is not None:
            self._axes_edits[self.image.value.unique_id] = self.axes.value

    def _refresh(self) -> None:
        layer = self.image.value
        with self.axes.changed.blocked():
            self.axes.value = (
                layer and self._axes_edits.get(layer.unique_id, guess_axes(layer))
            ) or ""
        self.axes.visible = layer is not None and (
            layer.ndim > 2 or layer.unique_id in self._axes_edits
        )
        self._objects_row.visible = any(record(layer) for layer in self._viewer.layers)

    def _show_busy(self, busy: bool) -> None:
        self.segment_button.enabled = self.objects_button.enabled = not busy


def _form(*widgets: Any) -> Container[Any]:
    form: Container[Any] = Container()
    form.extend(widgets)  # unlike the constructor, this lines the labels up
    form.margins = (0, 0, 0, 0)
    form.native.layout().setSpacing(3)
    return form


def _row(label: str, *widgets: Any) -> Container[Any]:
    row = Container(widgets=widgets, layout="horizontal", labels=False, label=label)
    row.margins = (0, 0, 0, 0)
    return row
