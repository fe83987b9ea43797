"""Colour with its strength compressed, so that being there counts for more than how strongly."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..arrays.stack import Box, Stack, Zyx
from ..utils.jit import compiled
from ..utils.saved import Saved, read_numbers
from ..utils.types import Array
from .atrous import ERODE, atrous_filter
from .colour import ColourFeatures
from .projection import ChannelProjection
from .source import FeatureSource, in_pixels

_BLACK = 0.1  # of the range; further up, the darkest pixels' hues would be mostly noise
_RIM = 0.6  # of a nearby peak; a knee there puts a bright object's border at a third of its height
_RUN = 1024  # pixels at a time, to stay in the first-level cache


@dataclass(frozen=True)
class _Compressed(FeatureSource):
    """The step from the background, whose length levels off beyond a knee at one."""

    colour: ColourFeatures
    background: Array
    mixing: Array  # (feature, len(background))
    gain: float = 1.0

    @property
    def count(self) -> int:
        return len(self.mixing)

    def calibrate(self, pairs: Array) -> tuple[Self, Array]:
        gain = 1 / (float(np.sqrt(pairs[0].var(axis=0).sum())) or 1)
        return replace(self, gain=self.gain * gain), pairs * gain

    def to_dict(self) -> Saved:
        fitted = {"background": self.background, "mixing": self.mixing, "gain": self.gain}
        return self.colour.to_dict() | fitted

    @classmethod
    def from_dict(cls, saved: Saved, projection: ChannelProjection) -> Self:
        size = len(projection.low if cls is StainFeatures else projection.components)
        return cls(
            ColourFeatures.from_dict(saved, projection),
            read_numbers(saved, "background", size),
            read_numbers(saved, "mixing", None, size),
            read_numbers(saved, "gain"),
        )

    def halo(self, stack: Stack) -> Zyx:
        return self.colour.halo(stack)

    def resolution(self, stack: Stack) -> float:
        return self.colour.resolution(stack)

    def _steps(self, columns: Array) -> Array:
        return _affine(self.mixing, -self.mixing @ self.background, columns)


class CompressedFeatures(_Compressed):
    """Dim and bright objects alike. Beside a bright one the knee rises, or its glow would count."""

    kind = "compressed"

    def transform(self, stack: Stack, boxes: Sequence[Box]) -> Array:
        taps, reach = self._peak_taps(stack), self._reach(stack)
        colour = self.colour.transform(stack, [box.grown(reach) for box in boxes])
        steps = self._steps(colour.reshape(len(colour), -1))
        # Eroding the negated squares finds the nearby peak.
        squares = np.reshape(sum(np.square(step) for step in steps), colour.shape[1:])
        knees = squares * np.float32(-(_RIM**2))
        for _ in range(reach[0]):
            np.fmin(knees[:, 1:], knees[:, :-1].copy(), out=knees[:, 1:])
            np.fmin(knees[:, :-1], knees[:, 1:].copy(), out=knees[:, :-1])
        knees = atrous_filter(knees.reshape(-1, *colour.shape[-2:]), taps, ERODE).ravel()
        _compress(steps, np.maximum(-knees, 1), np.float32(self.gain))
        return steps.reshape(-1, *colour.shape[1:])[:, :, *boxes[0].core(reach)]

    def brightness(self, rows: Array) -> Array:
        return self.colour.brightness(rows @ np.linalg.pinv(self.mixing).T)

    def halo(self, stack: Stack) -> Zyx:
        return tuple(np.add(self.colour.halo(stack), self._reach(stack)).tolist())

    def residual_noise(self, stack: Stack) -> float:
        return self.gain * float(np.abs(self.mixing).max()) * self.colour.residual_noise(stack)

    def _reach(self, stack: Stack) -> Zyx:
        slices = math.ceil(1.5 * in_pixels(self.colour.detail_size, stack)[0])
        return (slices, *self._peak_taps(stack).sum(axis=0).tolist())

    def _peak_taps(self, stack: Stack) -> Array:
        """Reach across a blurred edge, to the object's own height."""
        sizes = np.maximum(in_pixels(self.colour.detail_size, stack)[1:], 2)
        return np.asarray(np.outer([0.5, 1], sizes).round(), int)


class StainFeatures(_Compressed):
    """Amounts of stain. The background is the glass's optical density in each channel."""

    kind = "stains"

    def transform(self, stack: Stack, boxes: Sequence[Box]) -> Array:
        colour = self.colour.transform(stack, boxes)
        steps = self._steps(
            optical_density(self.colour.projection, colour.reshape(len(colour), -1))
        )
        _compress(steps, np.ones(steps.shape[1], np.float32), np.float32(self.gain))
        return steps.reshape(-1, *colour.shape[1:])

    def brightness(self, rows: Array) -> Array:
        return np.asarray(-rows @ np.linalg.pinv(self.mixing).sum(axis=0))


def optical_density(projection: ChannelProjection, columns: Array) -> Array:
    """Return (channel, n) densities of (colour, n) features.

    Black is put just under the darkest value, so that a camera's offset has no effect.
    """
    darkest, white = projection.low.min(), projection.high.max()
    black = darkest - _BLACK * (white - darkest)
    to_light = projection.inverse * (projection.high - projection.low)[:, None]
    light = _affine(to_light / (white - black), (projection.low - black) / (white - black), columns)
    np.log(np.maximum(light, np.float32(_BLACK / 10), out=light), out=light)
    return np.negative(light, out=light)


def _affine(matrix: Array, offset: Array, columns: Array) -> Array:
    """Return ``matrix @ columns + offset``. BLAS would round a pixel by its place in the tile."""
    out = np.empty((len(matrix), columns.shape[1]), np.float32)
    factors = np.ascontiguousarray(matrix, np.float32), offset.astype(np.float32)
    _multiply(*factors, np.ascontiguousarray(columns), out)
    return out


@compiled
def _multiply(matrix: Array, offset: Array, columns: Array, out: Array) -> None:
    for start in range(0, out.shape[1], _RUN):
        for row in range(len(out)):
            result = out[row, start : start + _RUN]
            result[:] = offset[row]
            for column in range(len(columns)):
                weight, values = matrix[row, column], columns[column, start:]
                for i in range(len(result)):
                    result[i] += weight * values[i]


@compiled
def _compress(steps: Array, squared_knees: Array, gain: np.float32) -> None:
    """Scale lengths far above the knee down to their eighth root, which keeps their order."""
    scales = np.empty(_RUN, np.float32)
    for start in range(0, steps.shape[1], _RUN):
        size, knees = min(_RUN, steps.shape[1] - start), squared_knees[start:]
        for i in range(size):
            scales[i] = knees[i]
        for feature in range(len(steps)):
            values = steps[feature, start:]
            for i in range(size):
                scales[i] += values[i] * values[i]
        for i in range(size):
            length = np.sqrt(scales[i])
            scales[i] = gain * np.sqrt(np.sqrt(np.sqrt(length))) / length
        for feature in range(len(steps)):
            values = steps[feature, start:]
            for i in range(size):
                values[i] *= scales[i]
