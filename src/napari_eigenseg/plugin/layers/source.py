"""What the engine needs from layers, and where its result lies in the world."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Image, Layer
from napari.utils.transforms import CompositeAffine

from ...arrays.axes import label_axes, resolve_axes
from ...arrays.dask_compute import as_dask, is_lazy
from ...arrays.limits import is_large, require_room
from ...arrays.micrograph import Micrograph
from .layer_data import origin_of
from .prefill import names_of, pixels_of

if TYPE_CHECKING:
    from ...arrays.stack import Stack

_SMALLER = "Choose a coarser Level, or zoom in with the visible region as Extent."

Crop = dict[int, range]  # the span along each dimension that is cut down


def default_level(layer: Image) -> int:
    """Return the finest level whose labels fit in memory."""
    small = (not is_large(shape[: layer.ndim].tolist()) for shape in layer.level_shapes)
    return next((n for n, fits in enumerate(small) if fits), len(layer.level_shapes) - 1)


def file_of(layer: Layer) -> str | None:
    """Return the source that a layer was read from, as `io.sources` names it."""
    from ...io.sources import identity_of

    plugin, sample = layer.source.sample or (None, None)
    source = layer.metadata.get("source") or layer.source.path
    if plugin == "napari-eigenseg":
        return f"sample:{sample}"
    return identity_of(source) if isinstance(source, str) else None


@dataclass(frozen=True)
class Source:
    """One image: a layer, or several as its channels. Threads use only its arrays."""

    layers: tuple[Image, ...]
    axes: str  # of each layer
    spacing: tuple[float, ...] | None
    channel_names: tuple[str, ...] | None
    level: int
    crop: Crop
    arrays: tuple[Any, ...]
    output: Path | None = None  # the folder for labels that are too many for memory
    time_step: float | None = None  # in seconds

    @classmethod
    def of(
        cls,
        layers: tuple[Image, ...],
        axes: str,
        spacing: tuple[float, ...] | None,
        channel_names: tuple[str, ...] | None,
        level: int,
        output: Path | None,
        time_step: float | None = None,
    ) -> "Source":
        """``spacing`` refers to the finest level."""
        layer = layers[0]
        for other in layers[1:]:
            if other.ndim == layer.ndim and not np.allclose(_corners(other), _corners(layer)):
                raise ValueError(
                    f"'{other.name}' is shifted, turned or scaled against '{layer.name}', so their "
                    "pixels do not match. Resample one onto the other, or segment them apart."
                )
        arrays = [
            part.data[min(level, len(part.data) - 1)] if part.multiscale else pixels_of(part)
            for part in layers
        ]
        # Slicing a Zarr array would read it.
        arrays = [as_dask(array) if is_lazy(array) else array for array in arrays]
        axes = resolve_axes(axes.strip(), tuple(arrays[0].shape))
        if getattr(layer, "rgb", False) and axes[-1] not in "SC":
            raise ValueError(f"The layer is RGB, so its axes must end in S; got {axes!r}.")
        pairs = zip(axes, layer.downsample_factors[level].tolist(), strict=False)
        spatial = [factor for axis, factor in pairs if axis in "ZYX"]
        if spacing is not None:
            if len(spacing) not in (1, len(spatial)):
                raise ValueError(f"Spacing needs {len(spatial)} numbers for the axes {axes}.")
            spacing = tuple(np.multiply(spacing, spatial).tolist())
        names = tuple(names_of(layers)) if len(layers) > 1 else channel_names
        return cls(layers, axes, spacing, names, level, {}, tuple(arrays), output, time_step)

    def cropped(self, crop: Crop) -> "Source":
        """Return part of this image; ``crop`` counts from its own start."""
        if not all(crop.values()):
            raise ValueError(f"The current slice or view lies outside '{self.layer.name}'.")
        spans = (crop.get(d) for d in range(self.layer.ndim))
        index = tuple(slice(span.start, span.stop) if span else slice(None) for span in spans)
        moved = {d: range(self.start[d] + s.start, self.start[d] + s.stop) for d, s in crop.items()}
        return replace(
            self, crop=self.crop | moved, arrays=tuple(array[index] for array in self.arrays)
        )

    def with_spacing_of(self, other: "Source") -> "Source":
        """Take the pixel size of the same image, as it is now described at any level."""
        if other.axes != self.axes or other.spacing is None:
            return replace(self, spacing=None) if other.axes == self.axes else self
        factors = self.layer.downsample_factors
        ratios = zip(self.axes, factors[self.level] / factors[other.level], strict=False)
        spacing = np.multiply(other.spacing, [ratio for axis, ratio in ratios if axis in "ZYX"])
        return replace(self, spacing=tuple(spacing.tolist()))

    @property
    def start(self) -> list[int]:
        """The first pixel's index in the level."""
        return [self.crop[d].start if d in self.crop else 0 for d in range(self.layer.ndim)]

    @property
    def is_large(self) -> bool:
        """Whether it is lazy, and its labels too many for memory."""
        return is_large(self.label_shape) and is_lazy(self.arrays[0])

    @property
    def size_text(self) -> str:
        return f"{' × '.join(f'{n:,}' for n in self.label_shape)} pixels"

    def require_room(self, what: str) -> None:
        if is_lazy(self.arrays[0]):
            require_room(what, self.label_shape, _SMALLER)

    def require_output(self) -> Path:
        if self.is_large and self.output is None:
            raise ValueError(
                f"{self.size_text} take a while. {_SMALLER} To label them all, choose a folder "
                "under 'Save in'."
            )
        return self.output or Path()

    def stack(self, mask: Any = None) -> "Stack":
        from ...arrays.stack import Stack

        return Stack.of(self.image, mask=mask, **self.options)

    def as_layer(self, labels: Any) -> Any:
        """View labels as a layer holds them; see `layer_shape`."""
        return labels[(slice(None),) * self._channel + (None,)] if self._channel else labels

    def layer_indices(self, indices: Any) -> Any:
        """Return rows of indices into labels as indices into their layer."""
        return np.insert(indices, self._channel, 0, axis=1) if self._channel else indices

    @property
    def layer(self) -> Image:
        return self.layers[0]

    @property
    def image(self) -> Any:
        """The image, as `segment` takes it."""
        images = [
            Micrograph(array, self.axes, self.spacing, time_step=self.time_step)
            for array in (self.arrays if self.time_step else ())
        ] or self.arrays
        return dict(zip(self.channel_names or (), images, strict=True)) if images[1:] else images[0]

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
        start = np.array(self.start)
        to_world = CompositeAffine(
            layer.scale, layer.translate, rotate=layer.rotate, shear=layer.shear
        )
        kept = slice(1 if channel == 0 else 0, None)
        return {
            "scale": (layer.scale * factors)[kept],
            "translate": np.array(to_world(start * factors + (factors - 1) / 2))[kept],
            "rotate": np.array(to_world.rotate)[kept, kept],
            "shear": _shear(layer, kept),
            "affine": np.array(layer.affine.affine_matrix)[kept, kept],
            "units": layer.units[kept],
            "axis_labels": layer.axis_labels[kept],
        }

    def for_saving(self) -> dict[str, Any]:
        """Return the arguments with which `write_labels` calibrates and places its labels."""
        placement, spacing = self.placement(), self.spacing
        shown = self.axes[: self.layer.ndim][-len(placement["scale"]) :]
        origin = spacing and origin_of(placement, shown, spacing)
        return {
            "axes": self.axes,
            "spacing": spacing,
            "time_step": self.time_step,
            "origin": origin,
        }

    @property
    def _channel(self) -> int | None:
        """The layer dimension that holds channels, if one does."""
        return next(
            (d for d, axis in enumerate(self.axes[: self.layer.ndim]) if axis in "CS"), None
        )


def _corners(layer: Layer) -> Any:
    """Return where a layer's first pixel, and the next along each axis, lie in the world."""
    return np.array([layer.data_to_world(at) for at in np.eye(layer.ndim + 1, layer.ndim)])


def _shear(layer: Layer, kept: slice) -> Any:
    """Return the shear among some dimensions as napari holds it: a matrix, or its upper part."""
    if np.ndim(layer.shear) == 2:
        return np.array(layer.shear)[kept, kept]
    matrix = np.eye(layer.ndim)
    matrix[np.triu_indices(layer.ndim, 1)] = layer.shear
    return matrix[kept, kept][np.triu_indices(len(matrix[kept]), 1)]
