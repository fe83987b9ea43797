"""The controls that say what to segment."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from magicgui.widgets import ComboBox, Label, LineEdit
from napari.components import ViewerModel
from napari.layers import Image, Labels, Shapes
from psygnal import Signal

from ....arrays.channels import default_names
from ....arrays.limits import is_large
from ...layers.prefill import names_of
from ...layers.source import Source, default_level
from ...layers.state import KEY, owner_of, state_of, viewed_image
from ...layers.world import part_in_view
from ..parts import LayerChoice, TickList, folder_input, form, narrow, offer, plain_text, tip
from .choices import Choices, Group, parse_spacing
from .description import in_words, readings

_GEOMETRY_EVENTS = ("scale", "translate", "rotate", "shear", "affine", "units")
_TIPS = {
    "image": "The image to work on. It follows the layer, or layers, that you select.",
    "several": "Channels: the selected layers show one specimen. Images: they are different "
    "specimens, and get one model, so that each class means the same in all.",
    "reading": "Nothing says what this stack holds. Channels describe one pixel together; time "
    "points and slices each get their own labels.",
    "axes": "A letter for each axis: T time, Z depth, Y, X, C channels, S red-green-blue.",
    "spacing": "The pixel size in µm along Z, Y and X, such as 2 0.5 0.5. One number holds for "
    "all. Leave it empty to measure in pixels.",
    "channels": "Only the ticked channels shape the classes. The table measures all.",
    "extent": "Try settings on the slice or region that you see, then run on the whole image.",
    "level": "Which level of the pyramid to segment. Each coarser one is quicker.",
    "output": "So many labels do not fit in memory. They go to a new OME-Zarr in this folder.",
    "mask": "Only what a Labels layer has painted, or what lies inside shapes, is segmented.",
    "scribbles": "The layer with this image's strokes. The Correct step adds one; choose none to "
    "segment without them.",
}


class InputPanel:
    """Follows the selected layers, and shows for each image what was typed or chosen for it."""

    offers_changed = Signal(set)  # what the image has, as `Control.needs` names it
    described = Signal(str, bool)  # the image in words, and whether its details need a look
    switched = Signal()  # to another image
    chosen = Signal()  # and from the list, so that the user expects to see it
    recalibrated = Signal()  # the size or place of an image's pixels
    changed = Signal()  # anything that bears on the result, painting included
    redrawn = Signal()  # the mask or scribbles, which is all that napari says of an undone stroke

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer, self.choices = viewer, Choices(viewer)
        self.layers: Group = ()
        self._names: tuple[str, ...] = ()
        self._filling = False

        def images() -> list[Any]:
            return [x for x in viewer.layers if isinstance(x, Image) and KEY not in x.metadata]

        def masks() -> list[Any]:
            return [
                x for x in viewer.layers if isinstance(x, Labels | Shapes) and not viewed_image(x)
            ]

        def paintable() -> list[Any]:
            return [x for x in masks() if isinstance(x, Labels) and not state_of(x)]

        def named(name: str, label: str) -> dict[str, Any]:
            return {"name": name, "label": label, "tooltip": tip(_TIPS[name])}

        self.image = LayerChoice(images, False, **named("image", "Image"))
        self.several = ComboBox(choices=("channels", "images"), **named("several", "Layers are"))
        self.reading = narrow(ComboBox(**named("reading", "What is it?")))
        self.axes = LineEdit(**named("axes", "Axes"))
        self.spacing = LineEdit(**named("spacing", "Pixel size (µm)"))
        self.spacing.native.setPlaceholderText("unknown")
        self.channels = TickList(**named("channels", "Channels"))
        extents = ("whole image", "current slice", "visible region")
        self.extent = ComboBox(choices=extents, **named("extent", "Extent"))
        self.level = narrow(ComboBox(**named("level", "Level")))
        self.output = folder_input("Save in", _TIPS["output"])
        self.size = Label(label="Size")
        plain_text(self.size.native)
        self.mask = LayerChoice(masks, True, **named("mask", "Mask"))
        self.scribbles = LayerChoice(paintable, True, **named("scribbles", "Scribbles"))
        self.details = form(
            self.axes, self.spacing, self.channels, self.level, self.size, self.output
        )

        self.image.changed.connect(self._on_image_chosen)
        self.reading.changed.connect(self._on_reading_chosen)
        drawn = (self.mask, self.scribbles)
        for control in (
            self.several,
            self.axes,
            self.spacing,
            self.channels,
            self.level,
            self.extent,
            *drawn,
        ):
            control.changed.connect(lambda _, control=control: self._remember(control))
        viewer.layers.selection.events.changed.connect(self._follow_selection)
        for name in ("inserted", "removed"):
            getattr(viewer.layers.events, name).connect(self._follow_layers)
        viewer.layers.events.renamed.connect(self._follow_names)
        viewer.layers.events.connect(self._follow_changes)

    def groups(self) -> list[Group]:
        """Return the selected images: one, unless several layers are separate images."""
        if not self.layers:
            raise ValueError("Open an image first. File > Open Sample > Eigenseg has some.")
        groups = [(x,) for x in self.layers] if self.several.value == "images" else [self.layers]
        for group in groups:
            self.choices[group[0]]["group"] = [layer.unique_id for layer in group]
        return groups

    def whole(self, group: Group) -> Source:
        folder = Path(text) if (text := self.output.line_edit.value.strip()) else None
        return self.choices.source(
            group, self.layers[0] if group[0] in self.layers else group[0], folder
        )

    def source(self, group: Group) -> Source:
        """Return as much of an image as Extent asks for."""
        whole = self.whole(group)
        if self.extent.value == "whole image":
            return whole
        view, skipped = part_in_view(self._viewer, whole), self._viewer.dims.ndim - whole.layer.ndim
        if self.extent.value == "current slice":
            sliders = {d - skipped for d in self._viewer.dims.not_displayed}
            view = {d: span for d, span in view.items() if d in sliders and whole.axes[d] in "TZ"}
        return whole.cropped(view)

    def typed(self, others: Sequence[Image]) -> dict[str, str]:
        """Return the axes and spacing that were typed for the current image, or else for others."""
        current = self.choices[self.layers[0]] if self.layers else {}
        found: dict[str, str] = {}
        for name in ("axes", "spacing"):
            entries = [current] if name in current else [self.choices[x] for x in others]
            texts = [entry[name] for entry in entries if entry.get(name)]
            meanings = {t.upper() if name == "axes" else _steps(t) for t in texts}
            if len(meanings) > 1:
                raise ValueError(
                    f"You typed {' and '.join(map(repr, sorted({*texts})))} for this model's "
                    "images. Under Image, choose the one that is like those in the folder."
                )
            found |= {name: texts[0]} if texts else {}
        return found

    def used_channels(self, groups: list[Group]) -> list[int] | None:
        """Return the ticked channels of the first image that has any unticked, or None for all."""
        for group in groups:
            names, ticked = self.choices[group[0]].get("channels", ((), []))
            if len(ticked) < len(names) and names == self._channel_names(group):
                return sorted(ticked)
        return None

    def tick_channels(self, group: Group, channels: Sequence[int]) -> None:
        if (names := self._channel_names(group))[1:]:
            self.choices[group[0]]["channels"] = names, sorted({*channels})
            self.refresh()

    def select(self, layers: Group) -> None:
        if layers != self.layers:
            self.layers = layers
            self.refresh()
            self.switched.emit()
            self.changed.emit()

    def refresh(self) -> None:
        """Show the current image's values, without taking them for the user's edits."""
        if self._filling:
            return
        self._filling = True
        try:
            self._fill()
        finally:
            self._filling = False

    def _selected_images(self) -> Group:
        return tuple(
            x
            for x in self._viewer.layers
            if x in self._viewer.layers.selection and isinstance(x, Image) and KEY not in x.metadata
        )

    def _follow_selection(self) -> None:
        layers = self._viewer.layers
        owner = layers.selection.active and owner_of(layers.selection.active)
        if selected := self._selected_images():
            self.select(selected)
        elif owner and all(image.unique_id != owner for image in self.layers):
            for image in (x for x in layers if x.unique_id == owner and isinstance(x, Image)):
                self.select(self.choices.group_of(image))

    def _follow_names(self) -> None:
        """Layers name their channels, whose ticks must outlast a renaming."""
        for image in self.image.choices:
            group = self.layers if image in self.layers[:1] else self.choices.group_of(image)
            names, ticked = self.choices[image].get("channels", ((), []))
            if len(names) == len(group) > 1 and "C" not in str(
                self.choices.describe(image, {}).axes
            ):
                self.choices[image]["channels"] = tuple(names_of(group)), ticked
        self._follow_layers()

    def _follow_layers(self) -> None:
        images, drawn = self.layers, (self.mask.value, self.scribbles.value)
        self.choices.forget_deleted()
        self.layers = tuple(layer for layer in images if layer in self._viewer.layers)
        self.refresh()
        if images != self.layers:
            self.switched.emit()
        if (images, drawn) != (self.layers, (self.mask.value, self.scribbles.value)):
            self.changed.emit()

    def _follow_changes(self, event: Any) -> None:
        kind, layer = event.type, event.sources[0]
        if kind not in ("data", "set_data", "paint", "axis_labels", *_GEOMETRY_EVENTS):
            return
        if isinstance(layer, Image) and kind != "set_data":
            self.refresh()
            if kind in _GEOMETRY_EVENTS:
                self.recalibrated.emit()
        is_drawn = layer in (self.mask.value, *self.choices.scribbles(self.layers))
        if kind == "set_data":
            if is_drawn:
                self.redrawn.emit()
        elif is_drawn or layer in self.layers:
            self.changed.emit()

    def _on_image_chosen(self) -> None:
        if not self._filling and self.image.value and self.layers[:1] != (self.image.value,):
            self.select(self.choices.group_of(self.image.value))
            self.chosen.emit()

    def _on_reading_chosen(self) -> None:
        if self.layers and not self._filling:
            self.choices[self.layers[0]]["is_asked"] = True  # the row stays, for second thoughts
            self.axes.value = self.reading.value

    def _remember(self, control: Any) -> None:
        if self.layers and not self._filling:
            value = (self._names, control.value) if control is self.channels else control.value
            self.choices[self.layers[0]][control.name] = value
            if control is not self.channels:
                self.refresh()
            if control is self.spacing:
                self.recalibrated.emit()
            self.changed.emit()

    def _channel_names(self, group: Group) -> tuple[str, ...]:
        if group[1:]:
            return tuple(names_of(group))
        known = self.choices.describe(group[0], {})
        axes = str(known.axes)
        if "C" not in axes or len(axes) != len(known.shape):
            return ()
        return known.channel_names or default_names(known.shape[axes.index("C")], False)

    def _fill(self) -> None:
        for choice in (self.image, self.mask, self.scribbles):
            choice.reset_choices()
        self.layers = self.layers or self._selected_images() or self.image.choices[-1:]
        self._names, axes = (), self._fill_from(self.layers[0]) if self.layers else ""
        if self.layers:
            self._fill_channels()
        many = len(self._names) > 1
        self.several.visible = len(self.layers) > 1
        self.channels.visible = many and "S" not in axes
        self.reading.visible = bool(self.layers and self.reading.choices)
        needs_look = self._fill_size(axes)
        words = in_words(axes, len(self._names), self.spacing.value)
        if self.level.choices[1:]:
            words += f", level {self.level.value}"
        self.described.emit(words if self.layers else "No image yet", needs_look)
        floats = any(np.dtype(layer.dtype).kind == "f" for layer in self.layers)
        has = {"": True, "colour": many or "S" in axes, "channels": many, "holes": many and floats}
        self.offers_changed.emit({need for need, met in has.items() if met})

    def _fill_from(self, layer: Image) -> str:
        typed, known = self.choices[layer], self.choices.describe(layer, {})
        axes = str(known.axes)
        self.image.value, self.axes.value = layer, typed.get("axes", axes)
        self.spacing.value = typed.get("spacing", " ".join(f"{s:.6g}" for s in known.spacing or ()))
        self.several.value = typed.get("several", "images" if {*axes} & {*"CS"} else "channels")
        self.mask.value = self.choices.mask(layer) or False
        self.scribbles.value = next(iter(self.choices.scribbles((layer,))), False)
        is_asked = typed.get("is_asked") or self.choices.is_guessed(layer)
        offer(self.reading, readings(known.shape[: layer.ndim], layer.rgb) if is_asked else [])
        if axes in self.reading.choices:
            self.reading.value = axes
        return axes

    def _fill_channels(self) -> None:
        self._names = self._channel_names(
            self.layers if self.several.value == "channels" else self.layers[:1]
        )
        offer(self.channels, [(name, index) for index, name in enumerate(self._names)])
        names, ticked = self.choices[self.layers[0]].get("channels", ((), []))
        self.channels.value = ticked if names == self._names else list(range(len(self._names)))
        self.channels.show_ticks()

    def _fill_size(self, axes: str) -> bool:
        """Offer a pyramid's levels. Return whether the labels need a folder."""
        layer = self.layers[0] if self.layers else None
        shapes = [
            [n for axis, n in zip(axes, shape, strict=False) if axis not in "CS"]
            for shape in (layer.level_shapes.tolist() if layer else ())
        ]
        offer(self.level, [(f"{n}: {' × '.join(map(str, s))}", n) for n, s in enumerate(shapes)])
        self.level.visible, pixels = len(shapes) > 1, 0
        if layer:
            self.level.value = min(
                self.choices[layer].get("level", default_level(layer)), len(shapes) - 1
            )
            pixels = math.prod(shapes[self.level.value])
        self.size.value = f"{pixels / 1e6:,.0f} megapixels"
        self.size.visible = is_large([4 * pixels]) and self.extent.value == "whole image"
        self.output.visible = is_large([pixels])
        return is_large([pixels])


def _steps(text: str) -> tuple[float, ...]:
    """Return a typed spacing in a form in which "0.5" and "0.5 0.5" are equal."""
    return tuple(dict.fromkeys(parse_spacing(text) or ()))
