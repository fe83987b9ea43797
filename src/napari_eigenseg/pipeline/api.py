"""The way from images to a result or a model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack, cast

from ..arrays.stack import Stack
from ..settings import CONTROLS, SettingKeywords, Settings, lists_settings
from ..utils.progress import Progress, Stages
from .labelling import labellers_of
from .model import Model
from .request import NO_MODEL, Request
from .result import Result, announce, cut_all, label_now
from .suggestions import suggest_results


@lists_settings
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
    **settings: Unpack[SettingKeywords],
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
        A name for each channel.
    channels : sequence of str or int, optional
        The channels to use, by name or index. Tables still measure all of them.
    mask : array, optional
        Of the labels' shape. Pixels where it is 0 get label 0 and have no effect on the rest, and
        so do pixels that are NaN, infinite or fully transparent.
    scribbles : integer array, optional
        Of the labels' shape: 0, except for a few scribbles in each class. The labels carry the
        scribbles' numbers, and scribbled pixels keep theirs.
    device : "cpu" or "cuda"
        Where pixels are labelled. "cuda" needs an NVIDIA GPU and CuPy.
    progress : callable, optional
        Called with a stage's name and its fraction done. Raise an exception in it to cancel.
    **settings
        The fields of `Settings`, such as ``target``, ``method``, ``detail_size`` and ``seed``.

    Returns
    -------
    Result
        The labels, with their tables, objects, spectrum and model.

    Other Parameters
    ----------------
    {settings}

    Raises
    ------
    ValueError
        For bad input, saying what was received and what to do.

    Examples
    --------
    >>> from skimage.data import coins
    >>> from napari_eigenseg import segment
    >>> result = segment(coins(), 2, detail_size=5)
    >>> result.labels.shape
    (303, 384)
    """
    stack, stages = Stack.of(image, axes, spacing, mask, channel_names), Stages(progress)
    request = Request.of([stack], channels, _settings(n_classes, settings), [scribbles], device)
    [result] = cut_all(request, request.fit(stages), stages)
    announce(result.notes)
    return label_now(result, stages)


@lists_settings
def fit(
    images: Sequence[Any],
    n_classes: int | None = None,
    *,
    axes: str | None = None,
    spacing: Sequence[float] | None = None,
    channel_names: Sequence[str] | None = None,
    channels: Sequence[str | int] | None = None,
    masks: Sequence[Any] | None = None,
    scribbles: Sequence[Any] | None = None,
    device: str = "cpu",
    progress: Progress | None = None,
    **settings: Unpack[SettingKeywords],
) -> Model:
    """Fit one model of classes to a list of images, which count equally.

    Of more than 12, all are sampled, and the fit studies the 12 that stand in for them best. It
    always studies those that have scribbles.

    Parameters
    ----------
    images : list
        Of images as `segment` takes them, with the same channels and dtype.
    n_classes, axes, spacing, channel_names, channels, device, progress
        As for `segment`. They hold for every image.
    masks : list, optional
        A mask, or None, for each image.
    scribbles : list, optional
        Scribbles as for `segment`, or None, for each image. A class needs them in one image only.
    **settings
        The fields of `Settings`. The target must be "classes".

    Returns
    -------
    Model

    Other Parameters
    ----------------
    {settings}

    Examples
    --------
    >>> from skimage.data import coins
    >>> from napari_eigenseg import fit
    >>> model = fit([coins()[:150], coins()[150:]], 2)
    >>> model.apply(coins()).summary
    '2 classes'
    """
    if not isinstance(images, list | tuple) or not images:
        raise ValueError(f"fit takes a list of one or more images; got {type(images).__name__}.")
    if masks is not None and len(masks) != len(images):
        raise ValueError(f"There are {len(images)} images but {len(masks)} masks.")
    pairs = zip(images, [None] * len(images) if masks is None else masks, strict=True)
    stacks = [Stack.of(image, axes, spacing, mask, channel_names) for image, mask in pairs]
    request = Request.of(stacks, channels, _settings(n_classes, settings), scribbles, device)
    # With nothing to label, a fit reads only a few chunks of all but a small lazy image.
    model, notes = fit_model(replace(request, scan_limit=2**24), Stages(progress))
    announce(notes)
    return model


@lists_settings
def suggest(
    image: Any,
    n_classes: int | None = None,
    *,
    axes: str | None = None,
    spacing: Sequence[float] | None = None,
    channel_names: Sequence[str] | None = None,
    channels: Sequence[str | int] | None = None,
    mask: Any = None,
    device: str = "cpu",
    progress: Progress | None = None,
    **settings: Unpack[SettingKeywords],
) -> list[Result]:
    """Offer up to six clearly different ways to divide an image into classes.

    Parameters
    ----------
    image, axes, spacing, channel_names, channels, mask, device, progress
        As for `segment`.
    n_classes : int, optional
        How many classes. By default, the suggestions may differ in that too.
    **settings
        The fields of `Settings`, for the first suggestion. The others change a few of them.

    Returns
    -------
    list of Result
        The first is what `segment` gives. Each has a plain ``title`` and a ``thumbnail``, and
        ``settings`` that repeat it. Its labels are computed when they are first asked for.

    Other Parameters
    ----------------
    {settings}

    Examples
    --------
    >>> from skimage.data import coins
    >>> from napari_eigenseg import suggest
    >>> results = suggest(coins(), 2)
    >>> titles, labels = [result.title for result in results], results[1].labels
    """
    stack = Stack.of(image, axes, spacing, mask, channel_names)
    request = Request.of([stack], channels, _settings(n_classes, settings), device=device)
    return suggest_results(request, Stages(progress))


def fit_model(request: Request, stages: Stages) -> tuple[Model, tuple[str, ...]]:
    """Return a model and any notes, without labelling."""
    if request.settings.target == "regions":
        raise ValueError(NO_MODEL)
    labeller = labellers_of(request.fit(stages), request.settings.n_classes, stages)[0]
    return cast("Model", labeller.model), (*labeller.notes, *request.notes)


def _settings(n_classes: int | None, others: Mapping[str, Any]) -> Settings:
    if unknown := others.keys() - CONTROLS.keys():
        raise ValueError(f"Unknown settings {sorted(unknown)}; there are {', '.join(CONTROLS)}.")
    return Settings(n_classes=n_classes, **others)
