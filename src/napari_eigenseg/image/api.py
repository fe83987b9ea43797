"""The way from images to a result or a model."""

import warnings
from collections.abc import Sequence
from typing import Any

from ..spectral.blas import single_threaded_blas
from .channels import find_channels
from .classes import fit_classes
from .cut import Fit
from .guided import fit_guided
from .layout import Layout
from .model import Model
from .preparation import fit_preparation
from .regions import fit_regions
from .result import Result, SegmentationNote
from .settings import CONTROLS, Settings
from .spectrum import Spectrum
from .stack import Stack
from .stages import Progress, Stages
from .strokes import check_scribbles
from .survey import Survey, survey

_UNREDUCED = 64


def segment(
    image: Any,
    n_classes: int | None = None,
    *,
    axes: str | None = None,
    spacing: Sequence[float] | None = None,
    channel_names: Sequence[str] | None = None,
    channels: Sequence[str | int] | None = None,
    mask: Any = None,
    scribbles: Any = None,
    device: str = "cpu",
    progress: Progress | None = None,
    **settings: Any,
) -> Result:
    """Segment an image by spectral clustering.

    Parameters
    ----------
    image : NumPy, Dask or Zarr array, Micrograph, or dict
        Any real dtype. It is never changed. A dict maps channel names to grey images, and then
        ``axes`` describes one of those.
    n_classes : int, optional
        How many classes or regions, counting the background. By default the image decides.
    axes : str, optional
        A letter for each axis, out of T, Z, Y, X, C (channels) and S (RGB or RGBA samples).
        Needed unless the image is plain 2D, grey or RGB.
    spacing : sequence of float, optional
        The pixel size in µm along the image's Z, Y and X, in their order in ``axes``.
    channel_names : sequence of str, optional
    channels : sequence of str or int, optional
        The channels to use, by name or index. Tables still measure all of them.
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
        Any field of `Settings`, such as ``target``, ``method``, ``detail_size`` and ``seed``.

    Raises
    ------
    ValueError
        For bad input, saying what was received and what to do.
    """
    chosen, stages = _settings(n_classes, device, settings), Stages(progress)
    stack = _select(Stack(image, axes, spacing, mask, channel_names), channels)
    _refuse_nonsense(chosen, stack, scribbles is not None)
    marks = None if scribbles is None else check_scribbles(stack, scribbles)

    fitted: Fit
    with single_threaded_blas():
        [stack], look = _look([stack], chosen, stages)
        if marks is not None:
            fitted = fit_guided(stack, look, marks, chosen, stages)
        elif chosen.target == "regions":
            fitted = fit_regions(stack, look, chosen, stages)
        else:
            fitted = fit_classes([stack], look, chosen, stages)
    return Result(fitted, chosen.n_classes, stages)


def fit(
    images: Sequence[Any],
    n_classes: int | None = None,
    *,
    axes: str | None = None,
    spacing: Sequence[float] | None = None,
    channel_names: Sequence[str] | None = None,
    channels: Sequence[str | int] | None = None,
    masks: Sequence[Any] | None = None,
    device: str = "cpu",
    progress: Progress | None = None,
    **settings: Any,
) -> Model:
    """Fit one model of classes to a list of images, which count equally.

    The arguments are those of `segment`, but ``masks`` has a mask, or None, for each image.
    """
    if not isinstance(images, list | tuple) or not images:
        raise ValueError(f"fit takes a list of one or more images; got {type(images).__name__}.")
    if masks is not None and len(masks) != len(images):
        raise ValueError(f"There are {len(images)} images but {len(masks)} masks.")
    pairs = zip(images, [None] * len(images) if masks is None else masks, strict=True)
    stacks = [Stack(image, axes, spacing, mask, channel_names) for image, mask in pairs]
    chosen = _settings(n_classes, device, settings)
    model, _, notes = fit_stacks(stacks, channels, chosen, Stages(progress))
    for note in notes:
        warnings.warn(note, SegmentationNote, stacklevel=2)
    return model


def fit_stacks(
    stacks: Sequence[Stack],
    channels: Sequence[str | int] | None,
    settings: Settings,
    stages: Stages,
) -> tuple[Model, Spectrum, tuple[str, ...]]:
    """Fit to checked images, and return the model, its spectrum and any notes."""
    if settings.target == "regions":
        raise ValueError("Regions belong to one image, so they have no model to share.")
    settings = settings.resolved()
    layout = Layout.of(_select(stacks[0], channels))
    alike = [layout.conform(stack) for stack in stacks]
    _refuse_nonsense(settings, alike[0], has_scribbles=False)
    with single_threaded_blas():
        alike, look = _look(alike, settings, stages)
        return fit_classes(alike, look, settings, stages).solve(settings.n_classes, stages)


def _settings(n_classes: int | None, device: str, others: dict[str, Any]) -> Settings:
    if unknown := others.keys() - CONTROLS.keys():
        raise ValueError(f"Unknown settings {sorted(unknown)}; there are {', '.join(CONTROLS)}.")
    if device != "cpu":
        raise ValueError(f"device must be 'cpu'; got {device!r}.")
    return Settings(n_classes=n_classes, **others).resolved()


def _select(stack: Stack, channels: Sequence[str | int] | None) -> Stack:
    if channels is not None:
        stack.channels = find_channels(stack.channel_names, channels)
    return stack


def _look(
    stacks: Sequence[Stack], settings: Settings, stages: Stages
) -> tuple[list[Stack], Survey]:
    """Fit the steps on channels, and survey the images through them."""
    with stages("Sampling") as report:
        prepared = [*map(fit_preparation(stacks, settings, report).attach, stacks)]
        return prepared, survey(prepared, settings, report)


def _refuse_nonsense(settings: Settings, stack: Stack, has_scribbles: bool) -> None:
    regions, searching = settings.target == "regions", settings.sigma_search != "edges"
    if regions and has_scribbles:
        raise ValueError("Scribbles name classes. Use target='classes', or no scribbles.")
    mixing = {"kernel": "cosine", "weighting": "tfidf", "reduce": "nmf"}
    asked = [
        f"{name}={value!r}" for name, value in mixing.items() if getattr(settings, name) == value
    ]
    asked += [f"missing={settings.missing!r}"] * (settings.missing != "exclude")
    if asked and stack.n_channels == 1:
        raise ValueError(f"{asked[0]} compares channels, and this image has one.")
    if (settings.n_components or 0) > stack.n_channels:
        raise ValueError(f"n_components cannot exceed the {stack.n_channels} channel(s) in use.")
    if settings.reduce == "none" and (settings.n_components or stack.n_channels > _UNREDUCED):
        raise ValueError(f"reduce='none' takes no n_components, and at most {_UNREDUCED} channels.")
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
