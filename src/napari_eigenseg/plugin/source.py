"""What the engine needs from a layer, and where its result lies in the world."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from napari.layers import Image, Labels, Layer
from napari.utils.transforms import CompositeAffine

from ..image.axes import label_axes, resolve_axes

_PYRAMID_PIXELS = 2**28  # the finest level that is no larger than this is segmented
_AXIS_NAMES = {"time": "T", "channel": "C", "t": "T", "c": "C", "z": "Z", "y": "Y", "x": "X"}


def guess_axes(layer: Image) -> str:
    """Name a layer's axes from its axis labels, or else by napari's order of T, Z, Y and X."""
    named = "".join(_AXIS_NAMES.get(label.lower(), "?") for label in layer.axis_labels)
    if "?" in named or len(set(named)) < len(named) or not {"Y", "X"} <= set(named):
        named = "TZYX"[-layer.ndim :] if layer.ndim < 5 else "TCZYX"
    return named + "S" * bool(layer.rgb)


@dataclass(frozen=True)
class Source:
    """An image layer, with its axes and the level to segment."""

    layer: Image
    axes: str
    level: int
    data: Any

    @classmethod
    def of(cls, layer: Image, axes: str) -> "Source":
        levels = list(layer.data) if layer.multiscale else [layer.data]
        small = (math.prod(data.shape[: layer.ndim]) <= _PYRAMID_PIXELS for data in levels)
        level = next((number for number, fits in enumerate(small) if fits), len(levels) - 1)
        axes = resolve_axes(axes.strip(), tuple(levels[level].shape))
        if layer.rgb and axes[-1] not in "SC":
            raise ValueError(f"The layer is RGB, so its axes must end in S; got {axes!r}.")
        return cls(layer, axes, level, levels[level])

    @property
    def _channel(self) -> int | None:
        """The layer dimension that holds channels, if one does."""
        return next((i for i, axis in enumerate(self._dimensions) if axis in "CS"), None)

    @property
    def _dimensions(self) -> str:
        return self.axes[: self.layer.ndim]

    @property
    def label_shape(self) -> tuple[int, ...]:
        return tuple(self.data.shape[self.axes.index(axis)] for axis in label_axes(self.axes))

    @property
    def layer_shape(self) -> tuple[int, ...]:
        """The shape of a labels layer. napari lines up last axes, so only a first one can go."""
        shape = list(self.label_shape)
        if self._channel:
            shape.insert(self._channel, 1)
        return tuple(shape)

    @property
    def spacing(self) -> tuple[float, ...]:
        """The pixel size along the spatial axes, in the unit of X."""
        layer, unit = self.layer, self.layer.units[self.axes.index("X")]
        steps = np.abs(layer.scale) * layer.downsample_factors[self.level]
        return tuple(
            float((step * own).m_as(unit) if own.is_compatible_with(unit) else step)
            for axis, step, own in zip(self._dimensions, steps, layer.units, strict=True)
            if axis in "ZYX"
        )

    def placement(self) -> dict[str, Any]:
        """Return the attributes that put a labels layer exactly over the image."""
        layer, channel = self.layer, self._channel
        factors = np.array(layer.downsample_factors[self.level], float)
        if channel:  # one thick slice covers all channels
            factors[channel] *= self.data.shape[channel]
        own = CompositeAffine(layer.scale, layer.translate, rotate=layer.rotate, shear=layer.shear)
        kept = slice(1 if channel == 0 else 0, None)
        return {
            "scale": (layer.scale * factors)[kept],
            "translate": np.array(own((factors - 1) / 2))[kept],
            "rotate": np.array(own.rotate)[kept, kept],
            "shear": _shear_matrix(layer)[kept, kept],
            "affine": np.array(layer.affine.affine_matrix)[kept, kept],
            "units": layer.units[kept],
            "axis_labels": layer.axis_labels[kept],
        }

    def read_strokes(self, strokes: Labels) -> Any:
        """Return a copy of a layer's strokes, which must lie exactly over the image."""
        shape = self.layer_shape
        if not strokes.multiscale and strokes.data.shape == shape:
            frame = Labels(np.zeros((1,) * len(shape), np.uint8), **self.placement())
            corners = itertools.product(*((0, size) for size in shape))
            if all(_same_place(frame, strokes, corner) for corner in corners):
                return np.array(strokes.data).reshape(self.label_shape)
        raise ValueError(
            f"The scribbles in '{strokes.name}' do not lie exactly over '{self.layer.name}'. "
            "Click Draw to get a layer that does."
        )


def _shear_matrix(layer: Layer) -> Any:
    shear = np.array(layer.shear)
    if shear.ndim == 2:
        return shear
    matrix = np.eye(layer.ndim)
    matrix[np.triu_indices(layer.ndim, 1)] = shear
    return matrix


def _same_place(one: Layer, other: Layer, pixel: tuple[int, ...]) -> bool:
    return bool(np.allclose(other.world_to_data(one.data_to_world(pixel)), pixel, atol=0.5))
