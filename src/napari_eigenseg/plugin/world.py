"""Carrying masks, strokes and the current slice onto an image's pixels, by world position."""

from collections.abc import Callable
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels, Layer, Shapes

from .source import Source


def current_position(viewer: ViewerModel, layer: Layer) -> dict[int, float]:
    """Return the layer's data coordinate along each dimension that has a slider."""
    dims, skipped = viewer.dims, viewer.dims.ndim - layer.ndim
    point = _convert(np.array(dims.point)[skipped:], dims.units[skipped:], layer.units)
    place = layer.world_to_data(point)
    return {d - skipped: float(place[d - skipped]) for d in dims.not_displayed if d >= skipped}


def pixels_under(layer: Layer | None, source: Source) -> Callable[[], Any]:
    """Copy a Labels or Shapes layer now; the returned function puts it on the source's pixels.

    A layer with fewer dimensions, and any shape, holds for every slice and frame.
    """
    if not layer:
        return lambda: None
    shape = source.layer_shape
    frame = Labels(np.zeros((1,) * len(shape), np.uint8), **source.placement())
    if isinstance(layer, Shapes):
        carried = [np.array([_carry(vertex, layer, frame) for vertex in one]) for one in layer.data]
        if any(np.ptp(outline[:, :-2], axis=0).max(initial=0) > 0.5 for outline in carried):
            raise ValueError(f"The shapes in '{layer.name}' must lie in the plane of Y and X.")
        flat = Shapes([one[:, -2:] for one in carried], shape_type=list(layer.shape_type), ndim=2)
        drawn = flat.to_labels(shape[-2:]) > 0
        return lambda: np.broadcast_to(drawn, shape).reshape(source.label_shape)

    data = np.array(layer.data[0] if layer.multiscale else layer.data)
    shared = min(layer.ndim, len(shape))
    origin, *steps = (
        _carry(p, frame, layer)[-shared:] for p in np.eye(len(shape) + 1, len(shape), -1)
    )
    matrix = np.transpose([step - origin for step in steps[-shared:]])
    # Labels saved in µm over an image that was opened in pixels share no world with it.
    is_unrelated = not layer.units[-1].is_compatible_with(frame.units[-1])

    def resample() -> Any:
        from scipy.ndimage import affine_transform

        values = data.max(axis=tuple(range(data.ndim - shared)))  # paint on any channel counts
        is_aligned = np.allclose(matrix, np.eye(shared)) and np.allclose(origin, 0, atol=1e-6)
        if not (is_aligned or is_unrelated) or values.shape != shape[-shared:]:
            values = affine_transform(
                values, matrix, origin, shape[-shared:], order=0, mode="grid-constant"
            )
        return np.broadcast_to(values, shape).reshape(source.label_shape)

    return resample


def _carry(point: Any, source: Layer, target: Layer) -> Any:
    """Map data coordinates from one layer to another; napari lines up their last axes."""
    shared = min(source.ndim, target.ndim)
    world = np.array(target.data_to_world(np.zeros(target.ndim)))
    own = np.array(source.data_to_world(point))[-shared:]
    world[-shared:] = _convert(own, source.units[-shared:], target.units[-shared:])
    return np.array(target.world_to_data(world))


def _convert(point: Any, units: Any, wanted: Any) -> Any:
    pairs = zip(units, wanted, strict=True)
    return point * [
        (1.0 * own).m_as(new) if own.is_compatible_with(new) else 1 for own, new in pairs
    ]
