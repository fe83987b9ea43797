"""The third step: objects, which of them are positive, and files for other programs."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from magicgui.widgets import CheckBox, ComboBox, LineEdit, Slider
from napari.layers import Labels
from qtpy.QtWidgets import QFileDialog

from ....model.object_rule import ObjectRule, Threshold
from ...jobs.objects import exporting, finding_objects, legend_of, source_for
from ...jobs.rules import rule_of
from ...jobs.tasks import Work
from ...layers.result_layers import find_layer, originals, update
from ...layers.state import owner_of, require_state, state_of
from ...worker import after_pause
from ..parts import LayerChoice, Scroller, button, form, menu_button, narrow, offer, row, tip
from ..shared.session import Session
from .sorting import Sorting

_EXPORTS = {
    "Table (CSV)…": ".csv",
    "Labels (OME-TIFF)…": ".labels.ome.tif",
    "Outlines for QuPath (GeoJSON)…": ".geojson",
    "Outlines for Fiji (ROI set)…": ".zip",
}
_SPLIT_STEPS = 10
_SIZES = ("min_size", "max_size", "ring")
_TIPS = {
    "labels": "The layer to find objects in: a result, a label file, or another tool's labels.",
    "class": "The class whose objects you want.",
    "split": "How readily touching objects are parted. At the far left, never.",
    "size": "Drop objects of a smaller or larger area or volume. With no minimum, specks are "
    "dropped; 0 keeps them.",
    "holes": "Give each object the holes that it encloses.",
    "border": "Drop the objects that the image's edge cuts.",
    "ring": "Also measure a ring of this width around each object, such as cytoplasm.",
    "find": "Number each object of that class, and measure it. The model keeps this rule, and "
    "a batch applies it.",
}


class MeasureStep(Scroller):
    def __init__(self, session: Session) -> None:
        self._session, self._viewer = session, session.viewer

        def named(name: str, label: str = "") -> dict[str, Any]:
            return {"label": label, "tooltip": tip(_TIPS[name])}

        self.labels = LayerChoice(self._splittable, False, **named("labels", "Labels"))
        self.object_class = narrow(ComboBox(**named("class", "Objects of")))
        self.split = Slider(
            value=_SPLIT_STEPS // 2,
            min=0,
            max=_SPLIT_STEPS,
            readout=False,
            **named("split", "Part clumps"),
        )
        self.min_size, self.max_size, self.ring = (
            LineEdit(**named(n)) for n in ("size", "size", "ring")
        )
        self.fill_holes = CheckBox(
            text="Fill holes", value=ObjectRule().fill_holes, tooltip=tip(_TIPS["holes"])
        )
        self.exclude_border = CheckBox(text="Drop cut by edge", tooltip=tip(_TIPS["border"]))
        self.objects_button = button("Find objects", _TIPS["find"], self.find_objects)
        self.sorting = Sorting(session, self._objects)
        exports = {text: partial(self._export, ending) for text, ending in _EXPORTS.items()}
        self.export_button = menu_button("Export", exports)
        for box in (self.min_size, self.max_size, self.ring):
            box.min_width = 50
        super().__init__(
            form(
                self.labels,
                self.object_class,
                self.split,
                row(self.min_size, self.max_size, label="Size"),
                row(self.ring, label="Ring"),
            ),
            row(self.fill_holes, self.exclude_border),
            row(self.objects_button, self.export_button),
            self.sorting.controls,
            self.sorting.histogram,
            grows=self.sorting.histogram,
        )

        self._shown: ObjectRule | None = None
        self._positive: str | None = None  # for the objects that are being found
        self._refresh = after_pause(self, 0, self.refresh)
        self.labels.changed.connect(self._offer_classes)
        self.object_class.changed.connect(self._follow_class)
        session.delivered.connect(self._on_result)
        session.inputs.switched.connect(self._follow_image)
        self._viewer.layers.events.connect(self._on_layer_event)
        self._viewer.layers.selection.events.active.connect(self._follow_selection)
        self._viewer.events.theme.connect(self._refresh_soon)

    def showEvent(self, event: Any) -> None:
        self.refresh()
        super().showEvent(event)

    def options(self) -> Any:
        """Return the object rule's options, as the controls show them."""
        return {name: _number(getattr(self, name).value) for name in _SIZES} | {
            "split": self.split.value / _SPLIT_STEPS,
            "fill_holes": self.fill_holes.value,
            "exclude_border": self.exclude_border.value,
        }

    def find_objects(self) -> None:
        """Start splitting the chosen class, with any painting, into objects."""
        session = self._session
        self.refresh()

        def prepare() -> Work:
            if (layer := self.labels.value) is None:
                raise ValueError("Segment the image first, or open a labels layer.")
            image = (
                session.inputs.whole(session.inputs.groups()[0]) if session.inputs.layers else None
            )
            earlier = state_of(self._objects())
            rule = earlier.objects.rule if earlier and earlier.objects else rule_of(state_of(layer))
            self._positive = rule.positive if rule else None
            return finding_objects(
                layer, source_for(layer, image), self.object_class.value or None, self.options()
            )

        if session.require_idle():
            session.start(prepare, [*filter(None, [self.labels.value])])

    def refresh(self) -> None:
        self.labels.reset_choices()
        self._offer_classes()
        state = state_of(self._objects() or self.labels.value)
        is_calibrated = bool(state and state.source.spacing)
        is_volume = "Z" in self._session.inputs.axes.value.upper()
        length = "µm" if is_calibrated or self._session.inputs.spacing.value else "pixels"
        size = length if length == "pixels" else "µm³" if is_volume else "µm²"
        for box, hint in (
            (self.min_size, f"min {size}"),
            (self.max_size, f"max {size}"),
            (self.ring, f"width in {length}"),
        ):
            box.native.setPlaceholderText(hint)
        self.sorting.refresh()

    def _show_rule(self) -> None:
        """Set the controls after the chosen labels' rule. Typed text stays until that changes."""
        rule = rule_of(state_of(self.labels.value))
        rule, shown = rule and replace(rule, positive=None), self._shown
        self._shown = rule
        if rule is None or rule == shown:
            return
        if rule.label in self.object_class.choices:
            self.object_class.value = rule.label
        self.split.value = round(_SPLIT_STEPS * (0.5 if rule.split is None else rule.split))
        self.fill_holes.value, self.exclude_border.value = rule.fill_holes, rule.exclude_border
        for name in _SIZES:
            size = getattr(rule, name)
            getattr(self, name).value = "" if size is None else f"{size:.12g}"

    def _splittable(self) -> list[Any]:
        layers = (layer for layer in self._viewer.layers if isinstance(layer, Labels))
        return [x for x in layers if not owner_of(x) or ((state := state_of(x)) and state.origin)]

    def _objects(self) -> Any:
        """Return the latest layer of objects that came from the chosen labels, as they are now."""
        chosen, parent = self.labels.value, state_of(self.labels.value)
        wanted = chosen and (chosen.unique_id, parent and parent.edition)
        for layer, state in reversed(originals(self._viewer).items()):
            if state.objects and (state.objects.parent_id, state.objects.edition) == wanted:
                return layer
        return None

    def _offer_classes(self) -> None:
        layer, before = self.labels.value, self.object_class.value
        state = state_of(layer)
        legend = legend_of(layer) if layer and (not state or state.model) else {}
        classes = [(style.name, label) for label, style in legend.items()]
        if not classes:  # nothing says whether the numbers are objects or classes
            classes = [("all labels", 0), *((f"label {n}", n) for n in range(1, 10))]
        if [name for name, _ in classes] != [
            *map(self.object_class.native.itemText, range(len(self.object_class)))
        ] or before not in dict(classes).values():
            offer(self.object_class, classes)
            if before not in legend:
                self.object_class.value = 2 if 2 in legend else classes[0][1]
                self._follow_class()
        self._show_rule()

    def _follow_class(self) -> None:
        """Objects that are numbered already are kept as they are, unless the user asks."""
        has_rule = rule_of(state_of(self.labels.value))
        if (self.object_class.value == 0) != (self.split.value == 0) and not has_rule:
            self.split.value = 0 if self.object_class.value == 0 else _SPLIT_STEPS // 2

    def _follow_image(self) -> None:
        image, basis = self._session.inputs.image.value, self._session.teaching.basis()
        own = image and find_layer(self._viewer, image)
        self._choose(basis if basis and owner_of(basis) == image.unique_id else own or basis)

    def _follow_selection(self) -> None:
        self._choose(self._viewer.layers.selection.active)

    def _choose(self, layer: Any) -> None:
        if layer is not None and layer in self._splittable():
            self.labels.reset_choices()
            self.labels.value = layer
            self._offer_classes()
        self._refresh_soon()

    def _on_layer_event(self, event: Any) -> None:
        if event.type == "removed":
            self.labels.reset_choices()
        if event.type in ("features", "inserted", "removed", "name"):
            self._refresh_soon()

    def _refresh_soon(self) -> None:
        if self.isVisible():
            self._refresh.start()

    def _on_result(self, layer: Any) -> None:
        if not (state := require_state(layer)).objects:
            self._choose(layer)
            return
        for parent in (x for x in self._viewer.layers if x.unique_id == state.objects.parent_id):
            update(parent, visible=False)
        self._viewer.layers.selection.active = layer
        is_measured = self._positive and Threshold.parse(self._positive).column in state.table
        remark = self.sorting.set_positive(layer, self._positive if is_measured else None)
        self._session.remarks.append(remark)

    def _export(self, ending: str) -> None:
        active = self._viewer.layers.selection.active
        layer = active if state_of(active) else self._objects() or self.labels.value
        if not state_of(layer):
            self._session.runner.refuse(ValueError("Segment an image, or find objects, first."))
        elif name := QFileDialog.getSaveFileName(
            self, f"Export {layer.name}", layer.name.removesuffix(" labels") + ending, f"*{ending}"
        )[0]:
            path = Path(name if name.endswith(Path(f"a{ending}").suffix) else name + ending)
            data = layer.data[0] if layer.multiscale else layer.data
            self._session.start_on(layer, lambda state: exporting(state, data, path))


def _number(text: str) -> float | None:
    try:
        return float(text.replace(",", ".")) if text.strip() else None
    except ValueError:
        raise ValueError(f"Sizes and the ring's width must be numbers; got {text!r}.") from None
