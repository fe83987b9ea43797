"""Slopes, ridges and their directions in a plane, and the texture that their averages show."""

import numpy as np

from ...utils.jit import compiled
from ...utils.types import Array
from .grid import Axes, Grid, empty_planes
from .resampling import Corner

ENERGIES, TEXTURES = 5, 3  # planes that `energies` and `texture` give
_FAINT = np.float32(0.02)  # texture weaker than this counts as none; classes differ by about 1


def energies(colours: Grid, grain: Array, axes: Axes) -> Grid:
    """Return the slope, dark and bright ridges, and the slope times cos 2θ and sin 2θ.

    They are those of the ``grain`` mix of the colours, at some of their nodes.
    """
    result, (rows, columns) = empty_planes(ENERGIES, axes), colours.window(axes)
    _differentiate(colours.values, grain.astype(np.float32), (rows.start, columns.start), result)
    return Grid(result, axes)


def texture(pooled: Array, is_broad: bool) -> list[Array]:
    """Return the strength, grain and direction of averaged `energies`.

    Over a small area the direction is that of one edge, so only its coherence is given. Over a
    broad one it is whether lines run along Y or X, which a mirror does not change.
    """
    slope, dark, bright, cosine, sine = pooled
    slope, ridges = slope + _FAINT, dark + bright + _FAINT
    direction = cosine if is_broad else np.sqrt(cosine * cosine + sine * sine)
    return [np.log(slope), np.log(ridges / slope), direction / slope]


def polarity(pooled: Array) -> Array:
    """Return how far dark ridges outweigh bright ones in averaged `energies`."""
    dark, bright = pooled[1:3] + _FAINT / 2
    return np.asarray(np.log(dark / bright))


def strengths(pooled: Array) -> Array:
    """Return the strength of slopes, dark ridges and bright ones in averaged `energies`."""
    return np.asarray(np.log(pooled[:3] + _FAINT))


@compiled
def _differentiate(colours: Array, grain: Array, corner: Corner, out: Array) -> None:
    zero, half, quarter = np.float32(0), np.float32(0.5), np.float32(0.25)
    (top, first), lines = corner, np.full((3, out.shape[2] + 2), np.nan, np.float32)
    start, stop = max(first - 1, 0), min(first + out.shape[2] + 1, colours.shape[2])
    for y in range(-2, out.shape[1]):
        above, here, below = lines[y % 3], lines[(y + 1) % 3], lines[(y + 2) % 3]
        grey, is_inside = below[start - first + 1 :], 0 <= top + y + 1 < colours.shape[1]
        for x in range(stop - start):
            grey[x] = zero if is_inside else np.nan
        for hue in range(len(colours) if is_inside else 0):
            line, weight = colours[hue, top + y + 1, start:], grain[hue]
            for x in range(stop - start):
                grey[x] += weight * line[x]
        if y < 0:
            continue
        slopes, dark, bright, cosine, sine = out[0, y], out[1, y], out[2, y], out[3, y], out[4, y]
        for x in range(len(slopes)):
            centre = here[x + 1]
            up, down = _step(above[x + 1], centre), _step(below[x + 1], centre)
            left, right = _step(here[x], centre), _step(here[x + 2], centre)
            twist = _step(above[x] + below[x + 2], above[x + 2] + below[x]) * quarter
            dy, dx = (down - up) * half, (right - left) * half
            mean, gap = ((up + down) + (left + right)) * half, ((up + down) - (left + right)) * half
            spread, poison = np.sqrt(gap * gap + twist * twist), centre - centre
            slope = np.sqrt(dy * dy + dx * dx)
            inverse = np.float32(1) / (slope + np.float32(1e-6)) + poison
            slopes[x] = slope + poison
            dark[x] = (mean + spread if mean + spread > zero else zero) + poison
            bright[x] = (spread - mean if spread - mean > zero else zero) + poison
            cosine[x] = (dy * dy - dx * dx) * inverse
            sine[x] = (dy + dy) * dx * inverse


@compiled
def _step(neighbour: np.float32, centre: np.float32) -> np.float32:
    """Return the difference; a missing neighbour counts as the pixel itself."""
    step = neighbour - centre
    return step if step == step else np.float32(0)
