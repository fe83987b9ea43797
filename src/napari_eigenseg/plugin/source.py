"""What the engine needs from layers, and where its result lies in the world."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from napari.layers import Image, Layer
from napari.utils.transforms import CompositeAffine

from ..image.axes import label_axes, resolve_axes
from .prefill import names_of

_PYRAMID_PIXELS = 2**28  # the finest level that is no larger than this is segmented


@dataclass(frozen=True)
class Source:
    """One image: a layer, or several as its channels. Threads use only its arrays."""

    layers: tuple[Image, ...]
    axes: str  # of each layer
    spacing: tuple[float, ...] | None
    channel_names: tuple[str, ...] | None
    level: int
    plane: dict[int, int]  # the index along each dimension that is cut down to one slice
    arrays: tuple[Any, ...]

    @classmethod
    def of(
        cls,
        layers: tuple[Image, ...],
        axes: str,
        spacing: tuple[float, ...] | None,
        channel_names: tuple[str, ...] | None,
        position: dict[int, float],
    ) -> "Source":
        """``spacing``, and the ``position`` of any single slice, refer to the finest level."""
        layer = layers[0]
        small = (math.prod(shape[: layer.ndim]) <= _PYRAMID_PIXELS for shape in layer.level_shapes)
        level = next((n for n, fits in enumerate(small) if fits), len(layer.level_shapes) - 1)
        arrays = [
            one.data[min(level, len(one.data) - 1)] if one.multiscale else one.data
            for one in layers
        ]
        axes, factors = (
            resolve_axes(axes.strip(), tuple(arrays[0].shape)),
            layer.downsample_factors[level],
        )
        if layer.rgb and axes[-1] not in "SC":
            raise ValueError(f"The layer is RGB, so its axes must end in S; got {axes!r}.")
        spatial = [
            float(factor) for axis, factor in zip(axes, factors, strict=False) if axis in "ZYX"
        ]
        if spacing is not None:
            if len(spacing) not in (1, len(spatial)):
                raise ValueError(f"Spacing needs {len(spatial)} numbers for the axes {axes}.")
            spacing = tuple(np.multiply(spacing, spatial).tolist())
        plane = {
            d: math.floor((at + 0.5) / factors[d]) for d, at in position.items() if axes[d] in "TZ"
        }
        if not all(0 <= index < arrays[0].shape[d] for d, index in plane.items()):
            raise ValueError(f"The current slice lies outside '{layer.name}'.")
        if plane:
            index = tuple(
                slice(plane[d], plane[d] + 1) if d in plane else slice(None)
                for d in range(layer.ndim)
            )
            arrays = [array[index] for array in arrays]
        names = tuple(names_of(layers)) if len(layers) > 1 else channel_names
        return cls(layers, axes, spacing, names, level, plane, tuple(arrays))

    @property
    def layer(self) -> Image:
        return self.layers[0]

    @property
    def image(self) -> Any:
        """The image, as `segment` takes it."""
        return (
            dict(zip(self.channel_names or (), self.arrays, strict=True))
            if self.layers[1:]
            else self.arrays[0]
        )

    @property
    def options(self) -> dict[str, Any]:
        """The arguments that describe the image."""
        names = None if self.layers[1:] else self.channel_names
        return {"axes": self.axes, "spacing": self.spacing, "channel_names": names}

    @property
    def label_shape(self) -> tuple[int, ...]:
        return tuple(self.arrays[0].shape[self.axes.index(axis)] for axis in label_axes(self.axes))

    @property
    def layer_shape(self) -> tuple[int, ...]:
        """The shape of a labels layer. napari lines up last axes, so only a first one can go."""
        shape = list(self.label_shape)
        if self._channel:
            shape.insert(self._channel, 1)
        return tuple(shape)

    def placement(self) -> dict[str, Any]:
        """Return the attributes that put a labels layer exactly over the image."""
        layer, channel = self.layer, self._channel
        factors = np.array(layer.downsample_factors[self.level], float)
        if channel:  # one thick slice covers all channels
            factors[channel] *= self.arrays[0].shape[channel]
        start = np.array([self.plane.get(d, 0) for d in range(layer.ndim)])
        own = CompositeAffine(layer.scale, layer.translate, rotate=layer.rotate, shear=layer.shear)
        kept = slice(1 if channel == 0 else 0, None)
        return {
            "scale": (layer.scale * factors)[kept],
            "translate": np.array(own(start * factors + (factors - 1) / 2))[kept],
            "rotate": np.array(own.rotate)[kept, kept],
            "shear": _shear_matrix(layer)[kept, kept],
            "affine": np.array(layer.affine.affine_matrix)[kept, kept],
            "units": layer.units[kept],
            "axis_labels": layer.axis_labels[kept],
        }

    @property
    def _channel(self) -> int | None:
        """The layer dimension that holds channels, if one does."""
        return next(
            (d for d, axis in enumerate(self.axes[: self.layer.ndim]) if axis in "CS"), None
        )


def _shear_matrix(layer: Layer) -> Any:
    shear = np.array(layer.shear)
    if shear.ndim == 2:
        return shear
    matrix = np.eye(layer.ndim)
    matrix[np.triu_indices(layer.ndim, 1)] = shear
    return matrix
