"""Signs that colour alone will fail, each for one kind of failure.

No sign ranks cuts: a ranking fits the images that it was tuned on. Each asks a plain question of
the image. The values beside the thresholds are those of the sets in docs/data.md.
"""

from functools import cached_property

import numpy as np

from ..utils.otsu import otsu
from ..utils.types import Array
from .ground import Ground
from .heights import Heights
from .lines import Lines
from .windows import BLOCK, LEAST_ENERGY, Windows, blocks

# Otsu's share of explained variance is 0.64 for one Gaussian level, and 0.75 for an even ramp.
_ONE_LEVEL, _BLENDED, _DISTINCT = 0.68, 0.76, 0.82
_RELIEF = 0.15  # balance; DIC and phase contrast give 0.19 or more, and particles up to 0.11
_SPECKLE = 0.5  # more of the variance then lies within blocks than between them
_TEXTURES = 0.12  # texture contrast; mosaics give 0.16 or more, and one pattern up to 0.11


class Signs:
    def __init__(self, windows: Windows) -> None:
        self.windows = windows

    @cached_property
    def separation(self) -> float:
        """The share of the colour's variance that the best threshold explains."""
        return otsu(self.windows.leading[:, ::4, ::4])[1]

    @cached_property
    def speckle(self) -> float:
        """The share of the colour's variance that lies within blocks."""
        values = _whole(blocks(self.windows.leading[:, ::2, ::2], BLOCK // 2))
        return float(values.var(axis=1).mean() / (values.var() + 1e-12)) if len(values) else 0.0

    @cached_property
    def ground(self) -> Ground:
        return Ground(self.windows)

    @cached_property
    def lines(self) -> Lines:
        return Lines(self.windows)

    @cached_property
    def heights(self) -> Heights:
        return Heights(self.windows, self.ground)

    def is_noise(self) -> bool:
        """Block means vary no more than chance lets them, and no block or area stands out."""
        split = blocks(self.windows.raw, side := BLOCK // 2)
        values = split[is_whole := np.isfinite(split).all(axis=-1)]
        if len(values) < 16 or not (chance := np.sqrt(values.var(axis=1).mean() / values.shape[1])):
            return False
        places = np.argwhere(is_whole)
        y, x = (self.windows.corners[places[:, 0]] + side * places[:, 1:]).T
        means = values.mean(axis=1, dtype=float)

        def are_even(means: Array, most: float) -> bool:
            return bool(means.std() < most * chance and np.abs(means).max() < 5 * means.std())

        # A camera's rows and a JPEG's blocks make noise a little coarser than chance would.
        is_even = are_even(means - means.mean(), 1.6)
        # Light that falls off by less than the noise is too faint to have been evened out.
        if not is_even and means.std() < 1.5 * side * chance:
            is_even = are_even(means - _vignette(y, x, means), 1.2)
        return is_even and self.ground.roughness_range < 0.4

    def has_distinct_levels(self) -> bool:
        return self.separation > _DISTINCT

    def has_relief(self) -> bool:
        """Rough things on a smooth ground are both darker and brighter than it, as in DIC."""
        if self.separation > _ONE_LEVEL or not self.ground.is_free:
            return False
        # The smooth parts of a fine phase scatter in level, and so seem to lie between the rest.
        return self.ground.balance > max(_RELIEF, 2 * self.ground.spread)

    def has_textures(self) -> bool:
        """Colour is speckle, and the direction or scale of the detail differs between areas."""
        if self.separation > _ONE_LEVEL or self.speckle < _SPECKLE:
            return False
        values = _whole(blocks(self.windows.leading[:, ::4, ::4], BLOCK // 4)).ravel()
        # Small spots on a dark ground are speckle too, but they are skewed.
        centred = values - values.mean()
        is_symmetric = abs((centred * centred * centred).mean()) < 1.5 * values.std() ** 3
        return bool(is_symmetric and self.texture_contrast > _TEXTURES)

    def may_have_textures(self) -> bool:
        """Binning would put more of the variance within blocks."""
        return self.separation <= _ONE_LEVEL and self.speckle > _SPECKLE / 2

    @cached_property
    def texture_contrast(self) -> float:
        """The spread of the energies' log ratios, counting only what neighbouring areas share."""
        logs = np.log(
            self.windows.energies.reshape(-1, *self.windows.energies.shape[2:]) + LEAST_ENERGY
        )
        half = logs.shape[-1] // 2
        quarters = logs.reshape(*logs.shape[:2], 2, half, 2, half).mean(axis=(3, 5))
        quarters = quarters[:, np.isfinite(quarters).all(axis=(0, 2, 3))]
        if quarters.shape[1] < 4:
            return 0.0
        quarters = quarters - quarters.mean(axis=0)
        quarters -= quarters.mean(axis=(1, 2, 3), keepdims=True)
        shared = quarters[:, :, 0] * quarters[:, :, 1] + quarters[..., 0] * quarters[..., 1]
        return float(np.sqrt(max(shared.mean() / 2, 0)))

    @cached_property
    def grain(self) -> float:
        """The width of the finest detail in pixels, over one where the image is oversampled."""
        energies = np.nan_to_num(self.windows.energies.mean(axis=1)) ** 2
        # Sharp images give ratios of up to 1.5.
        return float(np.clip(np.sqrt(energies[2].sum() / (energies[0].sum() + 1e-12)) / 1.5, 1, 3))

    @cached_property
    def rough_size(self) -> float:
        """From 0.5 for small rough things, which wide pooling would blur away, to 1 for large."""
        roughness = self.windows.roughness
        sides = [
            (values[:, 2:], values[:, :-2]) for values in (roughness, roughness.swapaxes(1, 2))
        ]
        pairs = _whole(np.concatenate([np.stack(pair, -1).reshape(-1, 2) for pair in sides]))
        if len(pairs) < 16 or not np.ptp(pairs, axis=0).all():
            return 1.0
        # Two blocks apart, single cells correlate by under 0.55, and sheets of them by over 0.6.
        return float(np.interp(np.corrcoef(pairs.T)[0, 1], [0.5, 0.62], [0.5, 1]))

    def has_lines(self) -> bool:
        """Thin dark lines make most of the detail, and no free ground sets them off."""
        return self._may_have_lines and self.lines.make_the_detail()

    def may_have_wide_lines(self) -> bool:
        return self._may_have_lines and self.lines.are_wide

    @property
    def _may_have_lines(self) -> bool:
        return self.separation <= _BLENDED and not self.ground.is_free

    def has_unequal_objects(self, is_volume: bool) -> bool:
        """Bright objects on an even ground differ so much that one threshold cuts into the dimmer.

        Only emitted light spans such a range: what absorbs cannot be darker than black.
        """
        if not self.ground.is_even or self.windows.grey.components.sum() > 0:
            return False
        # In depth, blur alone makes equal objects unequal.
        return self.heights.have_dim_objects() or (not is_volume and self.heights.are_unequal())


def _whole(values: Array) -> Array:
    """Return the (n, pixel) blocks that have no excluded pixel."""
    return np.asarray(values[np.isfinite(values).all(axis=-1)])


def _vignette(y: Array, x: Array, levels: Array) -> Array:
    """Return the round bowl or dome, of any tilt, that fits the levels best."""
    y, x = (along - along.mean() for along in (y, x))
    terms = np.column_stack([np.ones(len(y)), y, x, y * y + x * x])
    return np.asarray(terms @ np.linalg.lstsq(terms, levels)[0])
