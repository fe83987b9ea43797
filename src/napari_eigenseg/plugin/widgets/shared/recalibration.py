"""Letting results and strokes follow their image's scale and place."""

from contextlib import suppress
from typing import Any

import numpy as np
from napari.components import ViewerModel

from ....model.object_rule import Spacing
from ...layers.result_layers import find_layer, originals, recalibrate, update
from ...layers.scribble_layers import is_sheet, scribble_layers
from ...layers.state import LayerState
from ..inputs.panel import InputPanel


def follow_calibration(viewer: ViewerModel, inputs: InputPanel) -> None:
    for layer, state in originals(viewer).items():
        if all(image in inputs.image.choices for image in state.source.layers):
            with suppress(ValueError):  # a number is half typed
                now = inputs.whole(state.source.layers)
                recalibrate(viewer, layer, state.source.with_spacing_of(now))
    for image in inputs.image.choices:
        for layer in scribble_layers(viewer, image):
            with suppress(ValueError):
                whole = inputs.whole(inputs.choices.group_of(image))
                if not is_sheet(layer) and layer.data.shape == whole.layer_shape:
                    update(layer, **whole.placement())


def spacing_of(state: LayerState | None) -> Spacing:
    """Return the pixel size that a result's settings refer to."""
    if state is None:
        return None
    return state.model.signature.spacing if state.model else state.source.stack().calibration


def outdated_image(viewer: ViewerModel) -> Any:
    """Return an image that its model would now read at another scale than it did, if any."""
    for layer, state in originals(viewer).items():
        if state.model and layer == find_layer(viewer, state.source.layer):
            now = state.model.signature.conform(state.source.stack()).spacing
            if not np.allclose(now[-1], state.result.labeller.stack.spacing[-1], atol=0):
                return state.source.layer
    return None
