"""What was asked for, and the choice of a fit for it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from ..arrays.device import CPU, Device, find_device
from ..arrays.scribbles import Scribbles
from ..arrays.signature import Signature
from ..arrays.stack import Stack
from ..features.image_stats import image_stats
from ..methods.base import Fit
from ..methods.classes.unaided import fit_classes
from ..methods.regions.fit import fit_regions
from ..methods.scribbles.fit import fit_scribbles
from ..preprocessing.normalization.fit import fit_normalization
from ..preprocessing.steps import fit_preprocessing
from ..recipes.survey import Survey
from ..settings import DEFAULTS, Settings
from ..utils.blas import single_threaded_blas
from ..utils.progress import Stages, ignore
from .selection import choose_studied

NO_MODEL = "Regions belong to one image and have no model; use target='classes'."
_UNREDUCED = 64


@dataclass(frozen=True)
class Request:
    """Checked images of one layout, and the settings for them."""

    stacks: tuple[Stack, ...]
    settings: Settings
    scribbles: tuple[Scribbles | None, ...] | None = None  # for each image
    device: Device = CPU
    # Labelling will read a lazy image whole anyway, so one under this size is also scanned first.
    scan_limit: int = 2**26 - 1

    @classmethod
    def of(
        cls,
        stacks: Sequence[Stack],
        channels: Sequence[str | int] | None,
        settings: Settings,
        scribbles: Any = None,
        device: str = "cpu",
    ) -> "Request":
        """Further images are read as the first one is, and share its model.

        ``scribbles`` is a list with an array or None for each image, or one image's array.
        """
        first, others = stacks[0].with_channels(channels), stacks[1:]
        if others and settings.target == "regions":
            raise ValueError(NO_MODEL)
        alike = (first, *map(Signature.of(first).conform, others))
        return cls(
            alike, settings.resolved(), _read_scribbles(alike, scribbles), find_device(device)
        )

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(
            f"{name}={getattr(self.settings, name)!r} has no effect {when}."
            for name, when in self._idle_settings().items()
        )

    @cached_property
    def studied(self) -> list[int]:
        """The numbers of the images that are fitted on. The others only get the model."""
        taught = [number for number, drawn in enumerate(self.scribbles or ()) if drawn]
        return choose_studied(self.stacks, taught)

    def with_settings(self, **changes: Any) -> "Request":
        return replace(self, settings=replace(self.settings, **changes))

    def fit(self, stages: Stages, survey: Survey | None = None) -> Fit:
        """Fit, on any earlier survey that was made with the same settings for channels."""
        settings, survey = self._settings_in_use(), survey or self.survey(stages)
        stats = survey.stats.with_odd_frames
        with single_threaded_blas():
            if self.scribbles is not None:
                scribbles = [self.scribbles[number] for number in self.studied]
                return fit_scribbles(survey.stacks, stats, scribbles, settings, stages)
            if settings.target == "regions":
                return fit_regions(survey.stacks[0], stats, settings, stages)
            return fit_classes(survey, settings, stages)

    def survey(self, stages: Stages) -> Survey:
        settings = self._settings_in_use()
        _refuse_impossible(self.settings, self.stacks[0], self.scribbles is not None)
        with single_threaded_blas(), stages("Sampling") as report:
            mode = "none" if settings.target == "regions" else settings.normalize
            # All have been given the first image's units, whichever of them is studied first.
            is_calibrated = self.stacks[0].is_calibrated
            stacks = [replace(self.stacks[n], is_calibrated=is_calibrated) for n in self.studied]
            scribbles = self.scribbles and [self.scribbles[n] for n in self.studied]
            normalization = fit_normalization(stacks, scribbles, mode)
            steps = fit_preprocessing(stacks, normalization, settings, report)
            measure = partial(image_stats, settings=settings, scan_limit=self.scan_limit)
            stacks = [*map(steps.attach, stacks)]
            return Survey(stacks, measure(stacks, report=report), partial(measure, report=ignore))

    def _settings_in_use(self) -> Settings:
        return replace(self.settings, **{name: DEFAULTS[name] for name in self._idle_settings()})

    def _idle_settings(self) -> dict[str, str]:
        """Return the settings that were changed but take no part in this run, and when that is."""
        settings = self.settings
        regions, walk = settings.target == "regions", settings.method == "random_walk"
        region_walk = "on the walk between regions"
        not_unaided, those = regions or self.scribbles is not None, "on regions or with scribbles"
        rules = (
            ("gamma", walk, "on the random walk"),
            ("walk_steps", not walk, "on Nyström"),
            ("sampler", regions and walk, region_walk),
            ("seed", regions and walk, region_walk),
            ("kernel", regions and walk and settings.kernel == "local", region_walk),
            ("features", not_unaided and settings.features not in ("colour", "learned"), those),
            ("normalize", regions, "on regions"),
            ("sigma_search", settings.sigma is not None, "when sigma is set"),
            ("sigma_search", not_unaided, those),
            ("n_components", settings.reduce == "none", "with reduce='none'"),
        )
        return {n: when for n, idle, when in rules if idle and getattr(settings, n) != DEFAULTS[n]}


def _read_scribbles(stacks: Sequence[Stack], arrays: Any) -> tuple[Scribbles | None, ...] | None:
    if arrays is None:
        return None
    arrays = arrays if isinstance(arrays, list | tuple) else [arrays]
    if len(arrays) != len(stacks):
        raise ValueError(
            f"There are {len(stacks)} images but scribbles for {len(arrays)}. Give a list with "
            "an array, or None, for each image."
        )
    pairs = zip(stacks, arrays, strict=True)
    found = tuple(None if array is None else Scribbles.of(stack, array) for stack, array in pairs)
    painted = tuple(each if each and len(each.labels) else None for each in found)
    # A blank layer teaches nothing. If all are blank, the fit says so.
    return next(filter(any, (painted, found)), None)


def _refuse_impossible(settings: Settings, stack: Stack, has_scribbles: bool) -> None:
    regions = settings.target == "regions"
    if regions and stack.is_lazy:
        stack.require_room("Regions")
    if regions and has_scribbles:
        raise ValueError("Scribbles name classes. Use target='classes', or no scribbles.")
    mixing = {"kernel": "cosine", "weighting": "tfidf", "reduce": "nmf"}
    asked = [
        f"{name}={value!r}" for name, value in mixing.items() if getattr(settings, name) == value
    ]
    if settings.missing != "exclude":
        asked.append(f"missing={settings.missing!r}")
    if asked and stack.n_channels == 1:
        raise ValueError(f"{asked[0]} compares channels, and this image has one.")
    if (settings.n_components or 0) > stack.n_channels:
        raise ValueError(f"n_components cannot exceed the {stack.n_channels} channel(s) in use.")
    if settings.reduce == "none" and stack.n_channels > _UNREDUCED:
        raise ValueError(f"reduce='none' takes at most {_UNREDUCED} channels.")
