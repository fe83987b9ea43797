"""The one way from an image to a result."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..spectral.blas import single_threaded_blas
from .classes import fit_classes
from .cut import Fit
from .guided import fit_guided
from .regions import fit_regions
from .result import Result
from .settings import CONTROLS, Settings
from .stack import Stack
from .stages import Progress, Stages
from .strokes import check_scribbles
from .survey import survey

_BETTER_METHOD = {"classes": "nystrom", "regions": "random_walk"}


def segment(
    image: Any,
    n_classes: int | None = None,
    *,
    axes: str | None = None,
    spacing: Sequence[float] | None = None,
    mask: Any = None,
    scribbles: Any = None,
    device: str = "cpu",
    progress: Progress | None = None,
    **settings: Any,
) -> Result:
    """Segment an image by spectral clustering.

    Parameters
    ----------
    image : NumPy, Dask or Zarr array
        Any real dtype. It is never changed.
    n_classes : int, optional
        How many classes or regions, counting the background. By default the image decides.
    axes : str, optional
        A letter for each axis, out of T, Z, Y, X, C (channels) and S (RGB or RGBA samples).
        Needed unless the image is plain 2D, grey or RGB.
    spacing : sequence of float, optional
        The pixel size along the Z, Y and X axes that the image has, in their order in ``axes``.
    mask : array, optional
        Of the labels' shape. Pixels where it is 0 get label 0 and have no effect on the rest, and
        so do pixels that are NaN, infinite or fully transparent.
    scribbles : integer array, optional
        Of the labels' shape: 0, except for a few strokes in each class. The labels carry the
        strokes' numbers, and stroked pixels keep theirs.
    device : "cpu"
    progress : callable, optional
        Called with a stage's name and its fraction done. Raise an exception in it to cancel.
    **settings
        Any field of `Settings`: ``target``, ``method``, ``position_weight``, ``detail_size``,
        ``n_landmarks``, ``sampler``, ``kernel``, ``sigma``, ``sigma_search``, ``gamma``,
        ``walk_steps`` and ``seed``.

    Raises
    ------
    ValueError
        For bad input, saying what was received and what to do.
    """
    if unknown := settings.keys() - CONTROLS.keys():
        raise ValueError(f"Unknown settings {sorted(unknown)}; there are {', '.join(CONTROLS)}.")
    if device != "cpu":
        raise ValueError(f"device must be 'cpu'; got {device!r}.")
    chosen = Settings(n_classes=n_classes, **settings)
    chosen = replace(chosen, method=chosen.method or _BETTER_METHOD[chosen.target])
    stack, stages = Stack(image, axes, spacing, mask, chosen.kernel == "cosine"), Stages(progress)
    _refuse_nonsense(chosen, stack, scribbles is not None)
    marks = None if scribbles is None else check_scribbles(stack, scribbles)

    fit: Fit
    with single_threaded_blas():
        with stages("Sampling") as report:
            look = survey(stack, np.random.default_rng(chosen.seed), report)
        if marks is not None:
            fit = fit_guided(stack, look, marks, chosen, stages)
        elif chosen.target == "regions":
            fit = fit_regions(stack, look, chosen, stages)
        else:
            fit = fit_classes(stack, look, chosen, stages)
    return Result(fit, chosen.n_classes, stages)


def _refuse_nonsense(settings: Settings, stack: Stack, has_scribbles: bool) -> None:
    regions, searching = settings.target == "regions", settings.sigma_search != "edges"
    if regions and has_scribbles:
        raise ValueError("Scribbles name classes. Use target='classes', or no scribbles.")
    if settings.kernel == "cosine" and stack.n_channels == 1:
        raise ValueError("The cosine kernel compares mixes of channels, and this image has one.")
    if regions and settings.method == "random_walk" and settings.kernel == "local":
        raise ValueError(
            "The walk between regions links only patches that touch, so it has no sparse colours "
            "for a local kernel to adapt to. Use another kernel, or method='nystrom'."
        )
    if searching and settings.sigma is not None:
        raise ValueError("sigma is given, so there is nothing for sigma_search to choose.")
    if searching and (regions or has_scribbles):
        raise ValueError(
            f"sigma_search={settings.sigma_search!r} asks for classes that are compact in colour, "
            "which regions and scribbled classes need not be. Use 'edges'."
        )
