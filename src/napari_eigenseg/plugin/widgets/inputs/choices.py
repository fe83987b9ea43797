"""What the user has typed or chosen for each image, and the sources that follow from it."""

from pathlib import Path
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Labels, Shapes

from ....arrays.axes import axes_from_names
from ....arrays.micrograph import Micrograph
from ....io.read import read_metadata
from ...layers.prefill import describe_layer, layer_spacing
from ...layers.scribble_layers import is_sheet, painted_rows, scribble_layers
from ...layers.source import Source, default_level
from ...layers.state import checksum_of

Group = tuple[Image, ...]  # one image: a layer, or several as its channels


class Choices:
    """Entries are by the names of the controls."""

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = viewer
        self._entries: dict[Any, dict[str, Any]] = {}

    def __getitem__(self, image: Any) -> dict[str, Any]:
        return self._entries.setdefault(image.unique_id, {})

    def forget_deleted(self) -> None:
        layers = self._viewer.layers
        self._entries = {
            layer.unique_id: {
                name: value
                for name, value in self[layer].items()
                if not isinstance(value, Labels | Shapes) or value in layers
            }
            for layer in layers
        }

    def group_of(self, image: Image) -> Group:
        """Return the layers that this one was last used with, as channels."""
        ids = self[image].get("group", ())
        return tuple(layer for layer in self._viewer.layers if layer.unique_id in ids) or (image,)

    def mask(self, image: Image) -> Any:
        return self[image].get("mask") or None

    def scribbles(self, group: Group) -> list[Labels]:
        """Return the layers with the image's strokes: those chosen, or else those that we added."""
        found: list[Labels] = []
        for image in group:
            added, chosen = scribble_layers(self._viewer, image), self[image].get("scribbles")
            is_ours = chosen is None or (chosen and is_sheet(chosen))
            layers = added if is_ours else [chosen] if chosen else []
            found += [layer for layer in layers if layer not in found]
        return found

    def describe(self, image: Image, fallback: dict[str, Any]) -> Micrograph:
        """Return the image as the user sees it described, with no spacing that they typed."""
        known = describe_layer(image)
        axes = str((fallback | self[image]).get("axes", known.axes)).strip().upper()
        known = known.with_axes(axes)
        spacing = layer_spacing(image, axes) if known.spacing is None else known.spacing
        return Micrograph(known.data, axes, spacing, known.channel_names, time_step=known.time_step)

    def source(self, group: Group, first: Image, output: Path | None) -> Source:
        """What was typed for the first of several images fills the others' gaps."""
        image, typed = group[0], self[first] | self[group[0]]
        known = self.describe(image, self[first])
        spacing = known.spacing
        if "spacing" in self[image] or spacing is None:
            spacing = parse_spacing(typed.get("spacing", ""))
        level = min(typed.get("level", default_level(image)), len(image.level_shapes) - 1)
        names = known.channel_names
        return Source.of(group, str(known.axes), spacing, names, level, output, known.time_step)

    def is_guessed(self, image: Image) -> bool:
        """Tell whether nothing says what the axes of a stack are."""
        if image.ndim < 3 or "axes" in self[image] or axes_from_names(image.axis_labels):
            return False
        file = image.source.path and read_metadata(image.source.path)
        return not (file and file.axes)


def content_of(layer: Labels | Shapes) -> Any:
    """Return a value that changes whenever what is drawn on a layer does."""
    if isinstance(layer, Shapes):
        drawn: Any = [outline.tobytes() for outline in layer.data]
    elif isinstance(layer.data, np.ndarray):
        drawn = [*map(checksum_of, painted_rows(layer.data))]
    else:
        drawn = id(layer.data)
    return layer.extent.world.tobytes(), drawn


def parse_spacing(text: str) -> tuple[float, ...] | None:
    """Read "0.5 0.5", "0.5,0.5" or "0,5 0,5". A lone "1,5" could be one number or two."""
    parts = text.replace(", ", " ").replace(";", " ").split()
    problem = f"Write the spacing as numbers with spaces between, such as 0.5 0.5; got {text!r}."
    if len(parts) == 1 and "," in text:
        if text.count(",") == 1 and "." not in text:
            raise ValueError(problem)
        parts = text.split(",")
    try:
        return tuple(float(part.replace(",", ".")) for part in parts) or None
    except ValueError:
        raise ValueError(problem) from None
