"""Carrying masks, scribbles and the view onto an image's pixels, by world position."""

import itertools
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Layer, Shapes
from napari.utils.transforms import Affine, CompositeAffine

from .source import Crop, Source, default_level

_OUTLINE_SIDE = 16_384  # shapes over a larger image are drawn more coarsely


class Frame:
    """The coordinates of a labels layer over a source. A real layer takes far longer to make."""

    def __init__(self, source: Source) -> None:
        placed = source.placement()
        self.ndim, self.units = len(source.layer_shape), placed["units"]
        parts = {name: placed[name] for name in ("scale", "translate", "rotate", "shear")}
        self.data_to_world = Affine(affine_matrix=placed["affine"]).compose(
            CompositeAffine(**parts)
        )
        self.world_to_data = self.data_to_world.inverse


def part_in_view(viewer: ViewerModel, source: Source) -> Crop:
    """Return the span of the source that is on screen, along each axis of its labels."""
    layer, skipped = source.layer, viewer.dims.ndim - source.layer.ndim
    factors = layer.downsample_factors[getattr(layer, "data_level", 0)]
    low, high = _in_source(source, (layer.corner_pixels + np.array([[0], [1]])) * factors)
    here = _in_source(source, _data_position(viewer, layer, viewer.dims.point) + 0.5)
    spans = {}
    for d, size in enumerate(source.arrays[0].shape[: layer.ndim]):
        is_shown = d + skipped in viewer.dims.displayed and source.axes[d] != "T"
        edges = (low[d], high[d]) if viewer.dims.ndisplay == 2 else (0, size)
        start, stop = edges if is_shown else (here[d], math.floor(here[d]) + 1)
        if source.axes[d] not in "CS":
            spans[d] = range(max(math.floor(start), 0), min(math.ceil(stop), size))
    return spans


def pixel_at(viewer: ViewerModel, source: Source, position: Any) -> tuple[int, ...] | None:
    """Return the index in the source's labels of the pixel at a place in the world, if any."""
    if len(position) != viewer.dims.ndim:
        return None
    place = _in_source(source, _data_position(viewer, source.layer, position) + 0.5)
    index = tuple(
        math.floor(at) for at, axis in zip(place, source.axes, strict=False) if axis not in "CS"
    )
    return (
        index if all(0 <= at < n for at, n in zip(index, source.label_shape, strict=True)) else None
    )


def is_all_in_view(viewer: ViewerModel) -> bool:
    """Tell whether the images were whole on screen when they were last drawn."""
    shown = [layer for layer in viewer.layers if isinstance(layer, Image) and layer.visible]
    return bool(shown) and all(
        not layer.multiscale
        and (np.ptp(layer.corner_pixels, axis=0) + 1 >= layer.level_shapes[0][: layer.ndim])[
            -2:
        ].all()
        for layer in shown
    )


def go_to(viewer: ViewerModel, layer: Layer | Frame, index: Any) -> None:
    """Bring a layer's pixel to the middle of the view, in its slice and frame."""
    dims, point = viewer.dims, np.array(viewer.dims.point, float)
    world = np.array(layer.data_to_world(index))
    point[-layer.ndim :] = _convert(world, layer.units, dims.units[-layer.ndim :])
    for axis in dims.not_displayed:
        dims.set_point(axis, point[axis])
    viewer.scene.camera.center = tuple(point[list(dims.displayed)])


def centre_of_view(viewer: ViewerModel, source: Source) -> Any:
    """Return the index along each of the image layer's dimensions, in the source's own pixels."""
    point, shown = np.array(viewer.dims.point, float), list(viewer.dims.displayed)
    point[shown] = viewer.scene.camera.center[-len(shown) :]
    return _in_source(source, _data_position(viewer, source.layer, point) + 0.5).astype(int)


def part_under(layer: Layer, source: Source) -> Crop:
    """Return the span of the source that a layer covers, along each axis of its labels."""
    sides = [(-0.5, size - 0.5) for size in layer.level_shapes[0]]
    corners = np.array([_carry(at, layer, source.layer) for at in itertools.product(*sides)])
    edges = _in_source(source, corners + 0.5).round().astype(int)
    return {
        d: range(max(edges[:, d].min(), 0), min(edges[:, d].max(), source.arrays[0].shape[d]))
        for d in range(source.layer.ndim)
        if source.axes[d] not in "CS"
    }


def _data_position(viewer: ViewerModel, layer: Layer, point: Any) -> Any:
    units = viewer.dims.units[-layer.ndim :]
    return np.array(
        layer.world_to_data(_convert(np.array(point)[-layer.ndim :], units, layer.units))
    )


def _in_source(source: Source, edges: Any) -> Any:
    """Convert distances from the finest level's corner to the source's own pixels."""
    return edges / source.layer.downsample_factors[source.level] - source.start


def pixels_under(layer: Layer | None, source: Source) -> Callable[[], Any]:
    """Copy a Labels or Shapes layer now; the returned function puts it on the source's pixels.

    A layer with fewer dimensions, and any shape, holds for every slice and frame.
    """
    if not layer:
        return lambda: None
    shape = source.layer_shape
    frame = Frame(source)
    if isinstance(layer, Shapes):
        carried = [np.array([_carry(at, layer, frame) for at in path]) for path in layer.data]
        if any(np.ptp(outline[:, :-2], axis=0).max(initial=0) > 0.5 for outline in carried):
            raise ValueError(f"The shapes in '{layer.name}' must lie in the plane of Y and X.")
        step = -(-max(shape[-2:]) // _OUTLINE_SIDE)
        outlines = [(outline[:, -2:] + 0.5) / step - 0.5 for outline in carried]
        flat = Shapes(outlines, shape_type=list(layer.shape_type), ndim=2)
        drawn = flat.to_labels(-(-np.array(shape[-2:]) // step)) > 0
        return partial(_resampled, drawn, np.eye(2) / step, np.full(2, 0.5 / step - 0.5), source)

    level = default_level(layer)
    data = np.array(layer.data[level] if layer.multiscale else layer.data)
    shared, factors = min(layer.ndim, len(shape)), layer.downsample_factors[level]
    origin, *steps = (
        ((_carry(point, frame, layer) + 0.5) / factors - 0.5)[-shared:]
        for point in np.eye(len(shape) + 1, len(shape), -1)
    )
    matrix = np.transpose([step - origin for step in steps[-shared:]])
    # Labels saved in µm over an image that was opened in pixels share no world with it.
    if (
        not layer.units[-1].is_compatible_with(frame.units[-1])
        and data.shape[-shared:] == shape[-shared:]
    ):
        matrix, origin = np.eye(shared), np.zeros(shared)
    leading = tuple(range(data.ndim - shared))  # paint on any channel counts
    return lambda: _resampled(data.max(axis=leading) if leading else data, matrix, origin, source)


def _resampled(values: Any, matrix: Any, origin: Any, source: Source) -> Any:
    """Look ``values`` up at ``matrix @ index + origin``; lazily, for a source that is large."""
    from scipy.ndimage import affine_transform

    def look_up(start: Any, size: tuple[int, ...]) -> Any:
        offset = origin + matrix @ start
        return affine_transform(values, matrix, offset, size, order=0, mode="grid-constant")

    def block(block_info: Any) -> Any:
        info = block_info[None]
        return look_up(np.array(info["array-location"])[:, 0], info["chunk-shape"])

    shape = source.layer_shape[-values.ndim :]
    is_aligned = np.allclose(matrix, np.eye(values.ndim)) and np.allclose(origin, 0, atol=1e-6)
    if source.is_large:
        chunks = da.core.normalize_chunks((1,) * (len(shape) - 2) + (2048, 2048), shape)
        placed = da.map_blocks(block, chunks=chunks, dtype=values.dtype, meta=values[:0])
    else:
        placed = (
            values if is_aligned and values.shape == shape else look_up(np.zeros(len(shape)), shape)
        )
    return np.broadcast_to(placed, source.layer_shape).reshape(source.label_shape)


def _carry(point: Any, source: Layer | Frame, target: Layer | Frame) -> Any:
    """Map data coordinates from one layer to another; napari lines up their last axes."""
    shared = min(source.ndim, target.ndim)
    world = np.array(target.data_to_world(np.zeros(target.ndim)))
    shown = np.array(source.data_to_world(point))[-shared:]
    world[-shared:] = _convert(shown, source.units[-shared:], target.units[-shared:])
    return np.array(target.world_to_data(world))


def _convert(point: Any, units: Any, wanted: Any) -> Any:
    pairs = zip(units, wanted, strict=True)
    return point * [
        (1.0 * old).m_as(new) if old.is_compatible_with(new) else 1 for old, new in pairs
    ]
