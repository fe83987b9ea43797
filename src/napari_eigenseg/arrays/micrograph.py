"""An array together with what is known about it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Micrograph:
    """What `read_image` returns. It can stand wherever an image can.

    Attributes
    ----------
    data : NumPy or Dask array
        A masked array, if the instrument has put a banner into the image.
    axes : str or None
        A letter for each axis, out of T, Z, Y, X, C and S; None if unknown.
    spacing : tuple of float, or None
        The pixel size in µm along the Z, Y and X that there are, in their order in ``axes``.
    channel_names : tuple of str, or None
        One for each index of C, or one for a grey image.
    coarser : tuple of Dask arrays
        The further levels of a pyramid, from fine to coarse.
    time_step : float or None
        The seconds from one index of T to the next.
    origin : tuple of float, or None
        Where the first pixel lies, in µm, along the same axes as ``spacing``.
    legend : dict or None
        For labels, the name and "#rrggbb" colour of each class.
    recorded_steps : dict
        The µm along Z, Y and X, and the seconds along T, that the file records. They are kept
        for `with_axes`, also where the axes or one of the steps are unknown.
    orientation : int
        The file's TIFF or EXIF orientation, from 1 (upright as stored) to 8.
    is_turned : bool
        Whether ``data`` has been turned upright by that, and so differs from the stored pixels.
    is_own_labels : bool
        Whether `write_labels` wrote the file.

    Examples
    --------
    >>> import numpy as np
    >>> from napari_eigenseg import Micrograph, class_table
    >>> image = Micrograph(np.ones((2, 10, 10)), "CYX", (0.5, 0.5), ("DAPI", "GFP"))
    >>> class_table(np.ones((10, 10), int), image)[["area_um2", "mean_GFP"]]
       area_um2  mean_GFP
    0      25.0       1.0
    """

    data: Any
    axes: str | None = None
    spacing: tuple[float, ...] | None = None
    channel_names: tuple[str, ...] | None = None
    coarser: tuple[Any, ...] = ()
    time_step: float | None = None
    origin: tuple[float, ...] | None = None
    legend: Mapping[int, tuple[str, str]] | None = None
    recorded_steps: Mapping[str, float] = field(default_factory=dict)
    orientation: int = 1
    is_turned: bool = False
    is_own_labels: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.data.shape)

    @property
    def dtype(self) -> Any:
        return self.data.dtype

    def with_axes(self, axes: str) -> "Micrograph":
        """Read the data with other axes, keeping only the spacing and names that still apply."""
        if axes == self.axes:
            return self
        old = self.axes or axes
        before, after = ([axis for axis in each if axis in "ZYX"] for each in (old, axes))
        steps = {**self.recorded_steps, **dict(zip(before, self.spacing or (), strict=False))}
        # A stack that turns out to be depth has no known step, so it has no calibration.
        spacing = tuple(steps.get(axis, 0) for axis in after)
        starts = dict(zip(before, self.origin or (), strict=False))
        is_alike = all(old.find(axis) == axes.find(axis) for axis in "CS")
        return replace(
            self,
            axes=axes,
            spacing=spacing if all(spacing) else None,
            channel_names=self.channel_names if is_alike else None,
            time_step=(self.time_step or steps.get("T")) if "T" in axes else None,
            origin=tuple(starts.get(axis, 0.0) for axis in after) if starts else None,
        )

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self.data, dtype, copy=copy)
