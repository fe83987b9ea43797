"""Letting results and strokes follow their image's scale and place."""

from contextlib import suppress

from napari.components import ViewerModel

from ...layers.result_layers import originals, recalibrate, update
from ...layers.scribble_layers import is_sheet, scribble_layers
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
