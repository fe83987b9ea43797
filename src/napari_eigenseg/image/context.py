"""A pixel's surroundings within its slice, so that strokes can name textures and mixtures."""

from dataclasses import dataclass

import numpy as np

from ..spectral.compiled import Array
from .cascades import BLUR, ERODE, FLATTEN, cascade
from .stack import Stack, Zyx

_HUES = 3  # the leading colour features, whose surroundings are described
_LEVELS = 6  # a cascade's taps are 1, 2, 4, ... pixels apart
_FAINT = 0.03  # texture weaker than this counts as none


def group_sizes(colours: int) -> dict[str, int]:
    """Return how many features of each kind `Context.describe` gives, in order."""
    hues = min(colours, _HUES)
    return {"colour": colours, "flat": hues, "fine": hues, "broad": hues, "rough": 1, "spots": 2}


@dataclass(frozen=True)
class Context:
    pixel: float  # the distance of the closest taps, in the units of the spacing
    gains: Array  # (feature,)

    def halo(self, stack: Stack) -> Zyx:
        """Return the reach of the longest chain: flattening, then averaging the roughness."""
        steps = self._steps(stack)
        return (0, *(steps.sum(axis=0) + steps[:-1].sum(axis=0)).tolist())

    def describe(self, stack: Stack, colour: Array, core: tuple[slice, ...]) -> Array:
        """Return (feature, y, x) values for the core of one slice of (colour, y, x) values."""
        steps = self._steps(stack)
        hues = np.ascontiguousarray(colour[:_HUES])
        flat = cascade(hues, steps, FLATTEN)
        near = cascade(hues, steps[:2], BLUR)
        roughness = np.sqrt(np.square(hues - flat).sum(axis=0, keepdims=True))
        # How far small dark and bright things stand out: the two top-hat transforms.
        signed = np.stack([hues[0], -hues[0]])
        spots = np.abs(signed + cascade(-cascade(signed, steps[:4], ERODE), steps[:4], ERODE))
        inner = (slice(None), *core)
        groups = [
            colour[inner],
            flat[inner],
            hues[inner] - near[inner],
            hues[inner] - cascade(near, steps[2:], BLUR)[inner],
            np.log(cascade(roughness, steps[:-1], BLUR)[inner] + _FAINT),
            np.log(cascade(spots, steps[:4], BLUR)[inner] + _FAINT),
        ]
        features = np.concatenate(groups)
        features *= self.gains.astype(np.float32)[:, None, None]
        return features

    def _steps(self, stack: Stack) -> Array:
        """Return the taps' distances in pixels, as (level, y or x)."""
        exact = 2 ** np.arange(_LEVELS)[:, None] * self.pixel / np.array(stack.spacing[1:])
        return np.asarray(exact.round().clip(1, 1024), int)
