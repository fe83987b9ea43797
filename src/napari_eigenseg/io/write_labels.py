"""Writing labels as calibrated OME-TIFF or OME-Zarr."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays.axes import arrange, label_axes, named_steps, resolve_axes
from ..arrays.dask_compute import as_dask, is_lazy
from ..arrays.micrograph import Micrograph
from ..model.legend import ClassStyle
from ..utils.atomic import is_zarr, replacing
from ..utils.progress import Progress, Stages
from .formats.label_note import LabelNote
from .formats.orientation import inverse, turned, turned_lengths
from .formats.tiff.series import is_labels as tiff_is_labels
from .formats.tiff.write import write_ome_tiff
from .formats.units import in_seconds


def write_labels(
    path: str | os.PathLike[str],
    labels: Any,
    axes: str | None = None,
    spacing: Sequence[float] | None = None,
    *,
    like: Micrograph | None = None,
    legend: Mapping[int, ClassStyle | tuple[str, str]] | None = None,
    time_step: float | None = None,
    origin: Sequence[float] | None = None,
    progress: Progress | None = None,
) -> None:
    """Save labels, whole or not at all, so that `read_image` gives them back.

    Parameters
    ----------
    path : str or path
        A pyramidal OME-Zarr if it ends in ``.zarr``, or else OME-TIFF. Labels that this function
        wrote are replaced; any other file, or a path inside a Zarr, raises a ValueError.
    labels : NumPy, Dask or Zarr array of integers, or Micrograph
        Lazy labels stream to disk. In OME-TIFF, lazy and large ones become a tiled pyramid.
    axes : str, optional
        T, Z, Y and X in any order; by default, the last of "TZYX". C and S are ignored, so the
        image's axes will do.
    spacing : sequence of float, optional
        The pixel size in µm along the Z, Y and X that there are, in their order in ``axes``.
    like : Micrograph, optional
        The image of these labels. It gives the axes, spacing, time step and origin that are left
        out, and its orientation, so that the saved labels overlay its file in napari and Fiji.
    legend : dict, optional
        For each class, its name and "#rrggbb" colour, such as a model's ``legend``.
    time_step : float, optional
        The seconds between frames.
    origin : sequence of float, optional
        Where the first pixel lies, in µm, along the same axes as ``spacing``.
    progress : callable, optional
        As for `segment`.

    Returns
    -------
    None

    Examples
    --------
    >>> import numpy as np
    >>> from napari_eigenseg import read_image, write_labels
    >>> write_labels("cells.labels.ome.tif", np.eye(8, dtype="uint8"), spacing=(0.5, 0.5))
    >>> read_image("cells.labels.ome.tif").spacing
    (0.5, 0.5)
    """
    check_replaceable(file := Path(path))
    if isinstance(labels, Micrograph):
        labels, like, legend = labels.data, like or labels, legend or labels.legend
    like = like or Micrograph(None)
    axes, time_step = axes or like.axes, like.time_step if time_step is None else time_step
    spacing = like.spacing if spacing is None else spacing
    origin = like.origin if origin is None else origin
    labels, axes = _checked(as_dask(labels) if is_lazy(labels) else np.asarray(labels), axes)
    back = inverse(like.orientation) if like.is_turned else 1
    labels, steps = turned(labels, axes, back), turned_lengths(named_steps(spacing, axes), back)
    starts = turned_lengths(_starts(origin, axes) if steps else None, back)
    note = LabelNote(axes, _styles(legend or {}), starts or None, like.orientation)
    stored = "".join(axis for axis in "TZYX" if axis in axes)
    if time_step is not None and "T" in axes:
        if in_seconds(time_step, "s") is None:
            raise ValueError(f"time_step must be a positive number of seconds; got {time_step!r}.")
        steps["T"] = float(time_step)
    with replacing(file) as draft, Stages(progress)("Writing") as report:
        if file.suffix.lower() == ".zarr":
            from .formats.zarr.write import write_ome_zarr

            write_ome_zarr(draft, arrange(labels, axes, stored), stored, steps, note, report)
        else:
            write_ome_tiff(draft, arrange(labels, axes, stored), stored, steps, note, report)


def check_outside_zarr(folder: Path) -> None:
    if store := next(filter(is_zarr, (folder.resolve(), *folder.resolve().parents)), None):
        raise ValueError(
            f"Results cannot go inside the image or container {store}. Choose another folder."
        )


def check_replaceable(path: Path) -> None:
    """Raise unless a path is free, or holds only labels that `write_labels` wrote."""
    check_outside_zarr(path.parent)
    with suppress(Exception):  # what cannot be read may be anything, and so is kept
        if path.is_dir():
            from .formats.zarr.write import is_labels as zarr_is_labels

            if zarr_is_labels(path):
                return
        elif not path.exists() or not path.stat().st_size or tiff_is_labels(path):
            return
    raise ValueError(
        f"{path} is kept, since it holds something other than Eigenseg's labels, such as the "
        "image that they come from. Use another name, or delete it first."
    )


def _checked(labels: Any, axes: str | None) -> tuple[Any, str]:
    if labels.dtype.kind not in "bui" or 0 in labels.shape:
        raise ValueError(
            f"Labels must be integers, and not empty; got {labels.dtype} of shape {labels.shape}."
        )
    letters = "TZYX"[-labels.ndim :] if axes is None else axes.upper()
    kept = label_axes(letters)
    if len(kept) < len(letters) == labels.ndim:  # as on a layer that lies over an image's channels
        sizes = zip(letters, labels.shape, strict=True)
        if all(size == 1 for axis, size in sizes if axis not in kept):
            labels = arrange(labels, letters, kept)
    kept = resolve_axes(kept, labels.shape)
    return labels.astype(np.uint8) if labels.dtype == bool else labels, kept


def _styles(legend: Mapping[int, ClassStyle | tuple[str, str]]) -> dict[int, tuple[str, str]]:
    styles = {
        int(label): style if isinstance(style, ClassStyle) else ClassStyle(*style)
        for label, style in legend.items()
    }
    return {label: (style.name, style.colour) for label, style in styles.items()}


def _starts(origin: Sequence[float] | None, axes: str) -> dict[str, float] | None:
    if origin is None:
        return None
    spatial = [axis for axis in axes if axis in "ZYX"]
    if np.shape(origin) != (len(spatial),) or not np.isfinite(origin).all():
        raise ValueError(
            f"origin must be a number for each of {', '.join(spatial)}; got {origin!r}."
        )
    return dict(zip(spatial, map(float, origin), strict=True)) if any(origin) else None
