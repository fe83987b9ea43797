"""The one description of the settings, for the API, widget, command line and saved models."""

import inspect
import math
import re
import textwrap
from dataclasses import dataclass, field, fields, replace
from numbers import Integral, Real
from typing import Any, Literal, TypedDict, TypeVar


@dataclass(frozen=True)
class Control:
    """How one setting is shown and checked: it has either ``choices`` or ``limits``."""

    label: str
    help: str
    choices: tuple[str, ...] = ()
    limits: tuple[float, float] = (0, 0)
    whole: bool = False
    advanced: bool = False
    needs: str = ""  # of the image: "colour" (RGB or channels), "channels", or "holes" (float ones)


def _setting(default: Any, label: str, help: str, **control: Any) -> Any:
    return field(default=default, metadata={"control": Control(label, help, **control)})


@dataclass(frozen=True)
class Settings:
    """Everything that steers a segmentation. ``None`` or ``"auto"`` lets the image decide.

    `segment` and `fit` take these as keywords. One that takes no part in a run is ignored, with a
    note.

    Parameters
    ----------
    {settings}

    Examples
    --------
    >>> from napari_eigenseg import Settings
    >>> Settings(target="regions", n_classes="auto").n_classes is None
    True
    """

    target: str = _setting(
        "classes",
        "Target",
        "Classes: the same kind of stuff gets one label wherever it lies, such as all nuclei. "
        "Regions: each connected area gets its own label.",
        choices=("classes", "regions"),
    )
    method: str | None = _setting(
        None,
        "Method",
        "Nyström groups pixels that look alike. Random walk also keeps together what lies side by "
        "side, such as the speckles of one texture. Auto takes the better one for the target.",
        choices=("nystrom", "random_walk"),
    )
    n_classes: int | None = _setting(
        None,
        "Classes",
        "How many classes or regions to find, counting the background. Auto reads the number from "
        "the image.",
        limits=(1, 255),
        whole=True,
    )
    features: str | None = _setting(
        None,
        "Features",
        "What tells the classes apart. Auto uses colour, unless the image shows that it needs "
        "more. Learned adds a pretrained network's view, and downloads it on first use.",
        choices=(
            "colour",
            "flat_field",
            "compressed",
            "stains",
            "ridges",
            "roughness",
            "texture",
            "learned",
        ),
    )
    normalize: str | None = _setting(
        None,
        "Normalize",
        "How other images are matched to the fitted ones. Background undoes exposure and bit "
        "depth, and leaves a negative control empty. Image matches each image's range, for "
        "automatic contrast. None takes values as stored. Auto decides from the fitted images.",
        choices=("none", "background", "image"),
        advanced=True,
    )
    position_weight: float | None = _setting(
        None,
        "Position weight",
        "How much it matters where a pixel lies, compared with how it looks. Raise it to keep "
        "distant areas apart. Auto is 0 for classes and 1 for regions.",
        limits=(0, 10),
    )
    detail_size: float | None = _setting(
        None,
        "Detail size",
        "The width of the smallest thing worth keeping, in µm, or in pixels with no spacing. Raise "
        "it if the labels are speckled; 0 keeps single pixels. Auto follows the noise.",
        limits=(0, 1e9),
    )
    reduce: str | None = _setting(
        None,
        "Reduce",
        "How to boil many channels down to a few components. SVD keeps the strongest patterns. NMF "
        "finds parts that add up, such as the stains of a brightfield image. Auto is SVD above 8 "
        "channels, and otherwise drops only pure noise.",
        choices=("svd", "nmf", "none"),
        needs="colour",
    )
    n_components: int | None = _setting(
        None,
        "Components",
        "How many components to keep. Auto keeps enough to explain nearly all of the image, or two "
        "stains.",
        limits=(1, 64),
        whole=True,
        advanced=True,
        needs="colour",
    )
    weighting: str = _setting(
        "balanced",
        "Weighting",
        "Balanced: dim and bright markers count alike, and pure noise is ignored. TF-IDF: for "
        "counts, whose total varies across the field. Arcsinh: for cytometry, so that weak signal "
        "counts beside very strong signal.",
        choices=("balanced", "tfidf", "arcsinh"),
        needs="channels",
    )
    missing: str = _setting(
        "exclude",
        "Missing values",
        "For pixels that lack some channels (NaN). Exclude leaves them out. Factorize estimates "
        "the values from how channels go together, and neighbors from similar pixels. Estimates "
        "never enter the table.",
        choices=("exclude", "factorize", "factorize_unbiased", "neighbors"),
        needs="holes",
    )
    n_landmarks: int | None = _setting(
        None,
        "Landmarks",
        "How many typical pixels stand in for the image. More can tell apart subtler classes, and "
        "take longer. Auto is 64 pixels for classes and 1,000 small patches for regions.",
        limits=(8, 1024),
        whole=True,
        advanced=True,
    )
    sampler: str = _setting(
        "kmeans",
        "Sampler",
        "How landmarks are picked. K-means spreads them over all kinds of pixel, k-means++ favours "
        "unusual ones, leverage favours those that others explain badly, and uniform picks at "
        "random, which can miss a rare class.",
        choices=("kmeans", "kmeans++", "leverage", "uniform"),
        advanced=True,
    )
    kernel: str = _setting(
        "gaussian",
        "Similarity",
        "What makes two pixels alike. Gaussian: close values. Local: the same, but more lenient "
        "among rare colours. Cosine: the same mix of channels, however bright.",
        choices=("gaussian", "local", "cosine"),
        advanced=True,
    )
    sigma: float | None = _setting(
        None,
        "Width σ",
        "How different two pixels may look and still count as similar; 1 is the image's typical "
        "contrast. Auto tries several and keeps the best.",
        limits=(0.001, 100),
        advanced=True,
    )
    sigma_search: str = _setting(
        "edges",
        "Best σ by",
        "How auto picks σ for unaided classes. Edges: borders should follow the image's edges. "
        "Silhouette and Calinski–Harabasz: each class should be compact in colour.",
        choices=("edges", "silhouette", "calinski_harabasz"),
        advanced=True,
    )
    gamma: float = _setting(
        0.01,
        "Rank cut-off γ",
        "Nyström only. Patterns weaker than this fraction of the strongest are dropped as noise. "
        "Lower it to keep more of them.",
        limits=(0, 1),
        advanced=True,
    )
    walk_steps: int = _setting(
        5,
        "Walk steps",
        "Random walk only. Longer walks pass over fine distinctions and stress the coarse ones; "
        "3 to 7 suits most images.",
        limits=(1, 100),
        whole=True,
        advanced=True,
    )
    seed: int = _setting(
        0,
        "Seed",
        "Fixes the random choices: the same seed always gives the same labels. Try another to see "
        "how stable a result is.",
        limits=(0, 2**31 - 1),
        whole=True,
        advanced=True,
    )

    def __post_init__(self) -> None:
        for name in CONTROLS:
            object.__setattr__(self, name, _checked(name, getattr(self, name)))

    def resolved(self) -> "Settings":
        """Return these settings with the better method for the target, if none is chosen.

        Returns
        -------
        Settings

        Examples
        --------
        >>> from napari_eigenseg import Settings
        >>> Settings(target="regions").resolved().method
        'random_walk'
        """
        better = "nystrom" if self.target == "classes" else "random_walk"
        return replace(self, method=self.method or better)


class SettingKeywords(TypedDict, total=False):
    """The settings as keywords, for editors to offer. ``n_classes`` is an argument of its own."""

    target: str
    method: str | None
    features: str | None
    normalize: str | None
    position_weight: float | Literal["auto"] | None
    detail_size: float | Literal["auto"] | None
    reduce: str | None
    n_components: int | Literal["auto"] | None
    weighting: str
    missing: str
    n_landmarks: int | Literal["auto"] | None
    sampler: str
    kernel: str
    sigma: float | Literal["auto"] | None
    sigma_search: str
    gamma: float
    walk_steps: int
    seed: int


Documented = TypeVar("Documented")
CONTROLS: dict[str, Control] = {f.name: f.metadata["control"] for f in fields(Settings)}
DEFAULTS: dict[str, Any] = {f.name: f.default for f in fields(Settings)}


def _expected(control: Control) -> str:
    if control.choices:
        return "one of " + ", ".join(map(repr, control.choices))
    low, high = control.limits
    return f"a {'whole ' if control.whole else ''}number from {low:.10g} to {high:.10g}"


def lists_settings(documented: Documented) -> Documented:
    """Put each setting's description in place of "{settings}" in a docstring."""
    text, entries = inspect.getdoc(documented) or "", []
    for name, control in CONTROLS.items():
        if not re.search(rf"^{name}\b", text, re.MULTILINE):  # it has no entry yet
            default = "auto" if DEFAULTS[name] is None else repr(DEFAULTS[name])
            entries.append(f"{name} : {_expected(control)}; default {default}")
            entries.append(textwrap.indent(textwrap.fill(control.help, 88), "    "))
    documented.__doc__ = text.replace("{settings}", "\n".join(entries))
    return documented


lists_settings(Settings)


def _checked(name: str, value: Any) -> Any:
    """Return the value as a plain Python one, or say what would have been valid."""
    control, automatic = CONTROLS[name], DEFAULTS[name] is None
    if automatic and (value is None or (isinstance(value, str) and value == "auto")):
        return None
    if control.choices:
        if isinstance(value, str) and value in control.choices:
            return str(value)
    else:
        low, high = control.limits
        number = isinstance(value, Integral if control.whole else Real)
        if number and not isinstance(value, bool) and math.isfinite(value) and low <= value <= high:
            return int(value) if control.whole else float(value)
    expected = _expected(control)
    raise ValueError(f"{name} must be {expected}{' or auto' if automatic else ''}; got {value!r}.")
