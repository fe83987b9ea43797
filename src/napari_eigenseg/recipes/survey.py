"""What is known of some images, and the features that each recipe gives them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import cast

import numpy as np

from ..arrays.sampling import pool
from ..arrays.stack import Stack
from ..features.colour import ColourFeatures
from ..features.compression import CompressedFeatures, StainFeatures, optical_density
from ..features.image_stats import ImageStats
from ..features.learned.fit import fit_learned
from ..features.ridges import RidgeFeatures
from ..features.source import FeatureSource, in_pixels
from ..features.texture import POOLED, RoughnessFeatures, TextureFeatures
from ..preprocessing.shading import Shading, fit_shading
from ..preprocessing.steps import Preprocessing
from ..settings import Settings
from ..utils.progress import Report
from ..utils.types import Array
from .signs import Signs
from .stains import Stains, find_stains
from .windows import LEAST_ENERGY, Windows

_TOKENS = 6  # learned components; more make small patches of their own
_FAINT_TOKENS = 0.25  # their weight beside features that already tell the classes apart
_OPPOSITE = 0.05  # one stain, or two on one side of grey as in H&E, gives 0 or less
_SLAB = 12  # slices, which is most of a nucleus at usual steps
_KNEE = 1.7  # times the threshold that is wanted, since a cut falls halfway up the compressed step
_LINE_WIDTH = 1.3  # times the reach at which lines are deepest
_GENTLE = 0.6  # of the brightest background; light seldom falls off by more
_CLEARER = 1.15  # texture contrast; binning raises it by more only where the pattern is coarse


def named_recipe(settings: Settings) -> str | None:
    """Return the recipe that was asked for. Learned features add to the one that auto picks."""
    return None if settings.features == "learned" else settings.features


@dataclass(frozen=True)
class Survey:
    """Each part is worked out when it is first needed, and then serves every recipe."""

    stacks: Sequence[Stack]
    stats: ImageStats
    measure: Callable[[Sequence[Stack]], ImageStats]

    def choose(self, settings: Settings) -> tuple[str, "Survey"]:
        """Return a recipe, by default the one that the signs call for, and the survey for it."""
        if (recipe := named_recipe(settings)) == "colour":
            return recipe, self
        survey = self.flattened if recipe == "flat_field" or self._needs_flattening else self
        if recipe is None and (recipe := survey._called_for) and settings.detail_size is not None:
            # One who asks for fine detail must get it.
            finest = max(in_pixels(settings.detail_size, self.stacks[0]))
            if survey._source(recipe, settings).resolution(self.stacks[0]) > 2 * finest:
                recipe = None
        return recipe or ("colour" if survey is self else "flat_field"), survey

    def sources(self, recipe: str, settings: Settings, report: Report) -> list[FeatureSource]:
        if settings.features != "learned":
            return [self._source(recipe, settings)]
        tokens = fit_learned(self.stacks, self.stats.projection, _TOKENS, report)
        for stack in self.stacks:
            tokens.prepare(stack, report)
        # At full weight, they would cut clear phases up by their surroundings.
        is_enough = recipe == "texture" or not self.signs or self.signs.has_distinct_levels()
        return [self._source(recipe, settings), tokens.weighted(_FAINT_TOKENS if is_enough else 1)]

    def _source(self, recipe: str, settings: Settings) -> FeatureSource:
        stack, colour = self.stacks[0], ColourFeatures.of(self.stacks[0], self.stats, settings)
        if recipe in ("colour", "flat_field"):
            return colour
        if recipe == "stains":
            if not self.stains:
                raise ValueError("features='stains' needs a stained RGB image on a pale ground.")
            return StainFeatures(colour, self.stains.glass, self.stains.unmixing)
        if not self.signs:
            raise ValueError(f"features={recipe!r} needs an image of at least 32 × 32 pixels.")
        signs = self._signs_of(recipe) or self.signs
        grey, pixel = signs.windows.grey, min(stack.spacing[1:])
        binned = pixel * signs.windows.binning
        size = settings.detail_size or 0
        if recipe == "compressed":
            knee = _KNEE * self._whole_objects.heights.threshold
            return CompressedFeatures(colour, self._ground_colour(), np.eye(colour.count) / knee)
        if recipe == "ridges":
            return RidgeFeatures(grey, max(size, _LINE_WIDTH * signs.lines.reach * binned))
        grain = max(pixel / 2, size / POOLED) if size else signs.grain * binned
        if recipe == "texture":
            return TextureFeatures.of(grey, max(grain, pixel), LEAST_ENERGY)
        grain *= 1 if size else signs.rough_size
        return RoughnessFeatures.of(grey, grain, signs.ground.roughness_floor)

    @cached_property
    def is_empty(self) -> bool:
        """Whether there is only noise, on a ground that is even or gently shaded."""
        if self.stats.has_edges and self.stats.contrast > 4 * self.stats.noise:
            return False
        return self.stats.n_colours > 2 and bool(self.signs and self.signs.is_noise())

    @cached_property
    def signs(self) -> Signs | None:
        windows = Windows.of(self.stacks, self.stats)
        return Signs(windows) if windows else None

    @cached_property
    def _whole_objects(self) -> Signs:
        """The signs through a slab, since a slice that grazes an object shows it dim."""
        is_volume = self.stacks[0].shape[1] > 1
        windows = Windows.of(self.stacks, self.stats, _SLAB) if is_volume else None
        return Signs(windows) if windows else cast("Signs", self.signs)

    @cached_property
    def stains(self) -> Stains | None:
        if not (self.stacks[0].is_rgb and len(self.stats.projection.components) > 1):
            return None
        return find_stains(optical_density(self.stats.projection, self._pairs[0]).T.astype(float))

    @cached_property
    def flattened(self) -> "Survey":
        steps = replace(cast("Preprocessing", self.stacks[0].preprocess), flat_field=True)
        stacks = [*map(steps.attach, self.stacks)]
        left_out = {name: getattr(self.stats, name) for name in ("outliers", "blank", "odd_frames")}
        stats = self.measure([*map(self.stats.without_outliers, stacks, range(len(stacks)))])
        stats = replace(stats, **left_out)
        return Survey(stacks, stats, self.measure)

    @cached_property
    def shadings(self) -> list[Shading | None]:
        """Of a few of the images."""
        numbers = range(0, len(self.stacks), -(-len(self.stacks) // 4))
        return [fit_shading(self.stats.samples[n], self.stacks[n].shape) for n in numbers]

    @cached_property
    def _needs_flattening(self) -> bool:
        harmful = [shading for shading in self.shadings if shading and shading.is_harmful]
        if 2 * len(harmful) < len(self.shadings):
            return False
        # With nothing on it, a ramp over most of the range is what the image is of.
        if self.flattened.is_empty:
            return harmful[0].swing < _GENTLE
        before, after = self.signs, self.flattened.signs
        if harmful[0].fading.any() or not (before and after):
            return True
        # Unless the classes get clearer, the surface may have followed large objects.
        is_light = all(shading.is_evident or shading.swing < _GENTLE for shading in harmful)
        return (is_light and after.ground.is_even) or after.separation > before.separation

    @cached_property
    def _called_for(self) -> str | None:
        if self.is_empty or self.stats.is_drawing or self.stats.n_colours <= 2:
            return None
        if not (signs := self.signs):
            return None
        is_volume = self.stacks[0].shape[1] > 1
        tests: dict[str, Callable[[], bool]] = {
            "stains": lambda: self._has_opposite_stains(signs),
            "roughness": signs.has_relief,
            "texture": signs.has_textures,
            "ridges": signs.has_lines,
            "compressed": lambda: self._whole_objects.has_unequal_objects(is_volume),
        }
        called = (recipe for recipe, test in tests.items() if test())
        return next(chain(called, filter(self._signs_of, ("texture", "ridges"))), None)

    def _signs_of(self, recipe: str) -> Signs | None:
        """Return the signs that show a pattern. At a high magnification, those are binned."""
        signs = cast("Signs", self.signs)
        if recipe == "ridges" and signs.has_lines():
            return signs
        if recipe == "ridges" and signs.may_have_wide_lines():
            return self._binned if self._binned and self._binned.has_lines() else None
        if recipe == "texture" and signs.may_have_textures():
            least = _CLEARER * signs.texture_contrast if signs.has_textures() else 0
            binned = self._binned
            if binned and binned.has_textures() and binned.texture_contrast > least:
                return binned
            return signs if least else None
        return None

    @cached_property
    def _binned(self) -> Signs | None:
        windows = Windows.of(self.stacks, self.stats, binning=2)
        return Signs(windows) if windows and len(windows.raw) >= 4 else None

    def _has_opposite_stains(self, signs: Signs) -> bool:
        if not self.stains or self.stains.opposition <= _OPPOSITE:
            return False
        if not signs.ground.is_even and self.has_flat_phases:
            return False
        # Phase contrast can be brown and blue too, but its smooth ground is dark.
        colours = np.vstack([self._ground_colour(), self._pairs[0].T])
        shades = self.stats.projection.brightness(colours)
        return bool((shades[0] > shades).mean() > 0.5)

    @cached_property
    def has_flat_phases(self) -> bool:
        """Whether most of the darker pixels differ from those close by only as noise does."""
        here, nearby = self._pairs
        shades = self.stats.projection.brightness(here.T)
        steps = np.linalg.norm(here - nearby, axis=0)[shades <= shades.mean()]
        return bool(np.median(steps) <= self.stats.noise)

    @cached_property
    def _pairs(self) -> Array:
        """The (2, colour, n) features of some pixels and partners close by, each a mean of five."""
        drawn = pool([sample.values for sample in self.stats.samples])
        drawn = drawn[:, :, :: max(drawn.shape[2] // 4096, 1)]
        return np.asarray(
            self.stats.projection(np.moveaxis(drawn, -1, 0)).mean(axis=2).swapaxes(0, 1)
        )

    def _ground_colour(self) -> Array:
        signs, projection = cast("Signs", self.signs), self.stats.projection
        direction = signs.windows.grey.components[0] @ projection.inverse
        distances = np.abs(direction @ self._pairs[0] - signs.ground.level)
        nearest = np.argsort(distances)[: max(len(distances) // 10, 1)]
        return np.asarray(self._pairs[0][:, nearest].mean(axis=1), float)
