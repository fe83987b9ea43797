"""From raw channels to a few colour features that do not depend on gain, offset or bit depth."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from ..arrays.stack import MANY_CHANNELS, Box, Stack
from ..arrays.tiling import TILE_VALUES
from ..settings import Settings
from ..spectral.embedding import descending_eigh
from ..utils.cuda import cuda_twin
from ..utils.jit import compiled, compiled_sum
from ..utils.saved import FINITE, Saved, read_numbers
from ..utils.types import Array

_RUN = 1024  # pixels at a time, to stay in the cache
_FREE = 3  # features: so many have a look-up table
_RAREST = 2e-4  # of a sample: a few pixels
_HEAVIER = 1.5  # chance makes one tail of squares up to 1.3 times another
_FEW_CHANNELS, _MOST_COMPONENTS, _EXPLAINED = 8, 16, 0.995


@dataclass(frozen=True)
class ChannelProjection:
    """Clip each channel to its range, scale that to 0..1, and mix the channels."""

    low: Array  # (channel,)
    high: Array  # (channel,)
    components: Array  # (feature, channel)

    def __call__(self, raw: Array) -> Array:
        """Map (channel, ...) values to float32 (feature, ...), NaN where any is not finite."""
        limits, rows = self._limits.astype(raw.dtype), raw.reshape(len(raw), -1)
        components = np.ascontiguousarray(self.components, np.float32)
        features = np.empty((len(components), rows.shape[1]), np.float32, like=raw)
        if rows.flags.c_contiguous or len(rows) <= MANY_CHANNELS or not isinstance(raw, np.ndarray):
            _mix(np.ascontiguousarray(rows, like=raw), limits, components, features)
        else:
            _mix_interleaved(np.ascontiguousarray(rows.T), limits, components, features)
        return features.reshape(-1, *raw.shape[1:])

    @cached_property
    def inverse(self) -> Array:
        """The (channel, feature) map back to scaled channels."""
        return np.linalg.pinv(self.components)

    @cached_property
    def _limits(self) -> Array:
        gain = 1 / np.where(self.high > self.low, self.high - self.low, np.inf)
        return np.array([self.low, self.high, gain])

    def widened(self, under: Array, over: Array) -> "ChannelProjection":
        """Clip so much further out. Differences within the present range stay as they are."""
        stretch = 1 + (under + over) / np.where(self.high > self.low, self.high - self.low, 1)
        return ChannelProjection(self.low - under, self.high + over, self.components * stretch)

    def read(self, stack: Stack, boxes: Sequence[Box]) -> Array:
        """Read and project equal boxes, in strips if their raw values would fill memory."""
        shape = (len(boxes), *boxes[0].shape)
        most_pixels = 2 * TILE_VALUES * stack.device.tile_growth // stack.n_channels
        if math.prod(shape) <= most_pixels:
            return self(stack.read(boxes))
        block: Array = stack.device.arrays.full((len(self.components), *shape), np.nan, "f4")
        for number, box in enumerate(boxes):
            frame, (z, y, x), (depth, height, width) = inside = box.within(stack)
            part = block[:, number][:, *inside.core(tuple(np.subtract(inside.start, box.start)))]
            rows = max(most_pixels // (depth * width), 1)
            for top in range(0, height, rows):
                strip = Box(frame, (z, y + top, x), (depth, min(rows, height - top), width))
                part[:, :, top : top + rows] = self(stack.read([strip]))[:, 0]
        return block

    def to_dict(self) -> Saved:
        return {"low": self.low, "high": self.high, "components": self.components}

    @classmethod
    def from_dict(cls, saved: Saved, channels: int) -> "ChannelProjection":
        low, high = (read_numbers(saved, name, channels, **FINITE) for name in ("low", "high"))
        return cls(low, high, read_numbers(saved, "components", None, channels))

    def brightness(self, features: Array) -> Array:
        """Return the mean of the scaled channels for (n, feature) rows, up to a constant."""
        brightness: Array = features @ self.inverse.mean(axis=0)
        return brightness


def fit_projection(
    drawn: Array, low: Array, high: Array, one_scale: bool, settings: Settings
) -> ChannelProjection:
    """Fit features, widest first and of total variance one, to a sample.

    ``drawn`` is (2, 5, n, channel): pixels and partners close by, each with four neighbours.
    Unless they share ``one_scale``, channels count equally if they hold more than noise. Directions
    in which neighbours differ most are then damped: they are noise and texture, not kinds of stuff.
    """
    span = np.where(high > low, high - low, np.inf)
    least, most, width = np.array([low, high, span], drawn.dtype)

    def scaled(values: Array) -> Array:
        return np.asarray((np.minimum(np.maximum(values, least), most) - least) / width)

    # One neighbour at a time, which stays in the cache.
    here, nearby = (np.asarray(sum(map(scaled, five)) / len(five), float) for five in drawn)
    centred = here - here.mean(axis=0)
    deviation = centred.std(axis=0)
    if not deviation.any():
        return ChannelProjection(low, high, np.zeros((1, len(low))))
    centre = np.asarray(scaled(drawn[0, 0]), float)
    around = (len(drawn[0]) * here - centre) / (len(drawn[0]) - 1)  # the neighbours' mean
    if one_scale:
        balance = (high - low) / span.min()
    else:
        balance = _coherence(centre, around) / np.where(deviation, deviation, np.inf)
    variances, directions = descending_eigh(centred.T @ centred * balance * balance[:, None])
    basis = balance[:, None] * directions[:, variances > 1e-8 * variances[0]]
    basis = basis[:, : _rank(centred @ basis, nearby @ basis, settings)]
    is_auto = not (settings.reduce or settings.n_components) and len(basis) <= _FEW_CHANNELS
    if is_auto and basis.shape[1] > _FREE:
        basis = basis @ _signal_subspace(centre @ basis, around @ basis)

    steps = (here - nearby) @ basis
    roughness, directions = descending_eigh(steps.T @ steps)
    if roughness[0] > 0:
        # Halfway to whitening: all the way would blow up the faintest directions.
        basis = basis @ directions / (roughness / roughness[0] + 1e-4) ** 0.25
    features = centred @ basis
    variances, directions = descending_eigh(features.T @ features / len(features))
    return ChannelProjection(low, high, (basis @ directions).T / np.sqrt(variances.sum()))


def _rank(here: Array, nearby: Array, settings: Settings) -> int:
    """Return how many principal components to keep, given their scores at close pairs of pixels."""
    available = here.shape[1]
    if settings.reduce in ("none", "nmf"):
        return int(available)
    if settings.n_components or (settings.reduce is None and available <= _FEW_CHANNELS):
        return int(settings.n_components or available)
    # Only variance that neighbours share counts, or noise would ask for every component.
    chance = 4 * here.var(axis=0) / np.sqrt(len(here))
    shared = np.maximum((here * nearby).mean(axis=0) - chance, 0).cumsum()
    return min(1 + int(np.searchsorted(shared, _EXPLAINED * shared[-1])), _MOST_COMPONENTS)


def _signal_subspace(centre: Array, around: Array) -> Array:
    """Return orthonormal columns for the directions in which (n, component) neighbours agree.

    The rest are white noise, which tells nothing and slows labelling. A few are always kept.
    These are maximum autocorrelation factors (Switzer and Green 1984).
    """
    centre, around = centre - centre.mean(axis=0), around - around.mean(axis=0)
    shared = centre.T @ around
    agreement, factors = linalg.eigh((shared + shared.T) / 2, centre.T @ centre)
    # Among eight directions of pure noise, the best reaches about 2.5 / √n.
    count = max((agreement > 3.5 / np.sqrt(len(centre))).sum(), _FREE)
    # A rare thing hardly adds to that. It shows in the tail of the sums of five pixels, which for
    # white noise of any strength is like that of their contrasts.
    sums, contrasts = (
        np.quantile(np.square(factors[:, :-count].T @ values.T).sum(axis=0), 1 - _RAREST)
        for values in (centre + 4 * around, 2 * (centre - around))
    )
    if count == len(factors) or sums > _HEAVIER * contrasts:
        return np.eye(len(factors))
    return np.linalg.qr(factors[:, -count:])[0]


def _coherence(centre: Array, around: Array) -> Array:
    """Return 0 for a channel of white noise, rising to 1 for one whose neighbours agree."""
    centre, around = centre - centre.mean(axis=0), around - around.mean(axis=0)
    correlation = (centre * around).mean(axis=0) / (centre.std(axis=0) * around.std(axis=0) + 1e-30)
    clear = np.maximum(correlation - 5 / np.sqrt(len(centre)), 0)
    return np.asarray(
        np.minimum(4 * clear / clear.max(), 1) if clear.any() else np.ones_like(clear)
    )


@compiled
def _scaled(value: float, low: float, high: float, gain: float) -> float:
    poison = value - value  # NaN for NaN and infinity, else 0
    return (min(max(value, low), high) - low) * gain + poison


@compiled_sum
def _dot(a: Array, b: Array) -> np.float32:
    total = np.float32(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@compiled
def _mix_interleaved(pixels: Array, limits: Array, components: Array, features: Array) -> None:
    low, high, gain = limits[0], limits[1], limits[2]
    scaled = np.empty(len(low), np.float32)
    for pixel in range(len(pixels)):
        for channel in range(len(scaled)):
            value = pixels[pixel, channel]
            scaled[channel] = _scaled(value, low[channel], high[channel], gain[channel])
        for feature in range(len(features)):
            features[feature, pixel] = _dot(components[feature], scaled)


@cuda_twin(
    "raw T rows, raw T limits, raw float32 mixing",
    "raw float32 features",
    """
    const int channels = rows.shape()[0];
    for (int f = 0; f < features.shape()[0]; f++) {
        float sum = 0;
        for (int c = 0; c < channels; c++) {
            const T value = rows[c * pixels + i], low = limits[c], high = limits[channels + c];
            const T clipped = fmin(fmax(value, low), high), gain = limits[2 * channels + c];
            sum += mixing[f * channels + c] * float((clipped - low) * gain + (value - value));
        }
        features[f * pixels + i] = sum;
    }
    """,
)
@compiled
def _mix(rows: Array, limits: Array, components: Array, features: Array) -> None:
    scaled, zero = np.empty((4, _RUN), np.float32), np.float32(0)
    for start in range(0, rows.shape[1], _RUN):
        size = min(_RUN, rows.shape[1] - start)
        for first in range(0, len(rows), 4):  # four channels at once, which saves loads and stores
            for n, channel in enumerate(range(first, min(first + 4, len(rows)))):
                values = rows[channel, start:]
                low, high, gain = limits[0, channel], limits[1, channel], limits[2, channel]
                for i in range(size):
                    scaled[n, i] = _scaled(values[i], low, high, gain)
            scaled[len(rows) - first :] = 0
            for feature in range(len(features)):
                weights, result = components[feature, first:], features[feature, start:]
                last = len(weights) - 1
                a, b, c, d = (
                    weights[0],
                    weights[min(1, last)],
                    weights[min(2, last)],
                    weights[min(3, last)],
                )
                for i in range(size):
                    total = (result[i] if first else zero) + a * scaled[0, i] + b * scaled[1, i]
                    result[i] = total + c * scaled[2, i] + d * scaled[3, i]
