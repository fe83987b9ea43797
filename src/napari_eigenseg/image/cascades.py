"""Wide filters at little cost: three taps, applied at doubling distances.

Planes are (feature, y, x). A neighbour that is NaN or beyond the edge counts as the pixel itself.
"""

import numpy as np

from ..spectral.compiled import Array, compiled

BLUR, ERODE, FLATTEN = range(3)
_SHARPNESS = np.float32(4)  # flattening stops at steps of about 0.5; colour has a variance of one


def cascade(planes: Array, steps: Array, kind: int) -> Array:
    """Combine each pixel with its neighbours along Y, then X, at each (y, x) distance in turn."""
    between, result = np.empty_like(planes), np.empty_like(planes)
    for y, x in steps.tolist():
        _combine(planes, y, 0, kind, between)
        _combine(between, 0, x, kind, result)
        planes = result
    return result


@compiled
def _combine(planes: Array, dy: int, dx: int, kind: int, out: Array) -> None:
    features, height, width = planes.shape
    zero, one, two = np.float32(0), np.float32(1), np.float32(2)
    steps = np.zeros((2, features, width), np.float32)  # from each pixel to its two neighbours
    weights = np.full((2, width), 0.25, np.float32)
    shift = min(dx, width)
    for y in range(height):
        for side in range(2):
            other = y + (dy if side else -dy)
            own_x, other_x = (0, shift) if side else (shift, 0)
            for feature in range(features):
                centre, step = planes[feature, y, own_x:], steps[side, feature, own_x:]
                neighbour = planes[feature, other if 0 <= other < height else y, other_x:]
                for x in range(width - shift):
                    difference = neighbour[x] - centre[x]
                    step[x] = difference if difference == difference else zero
        if kind == FLATTEN:
            weights[:] = 0
            for side in range(2):
                for feature in range(features):
                    for x in range(width):
                        weights[side, x] += steps[side, feature, x] * steps[side, feature, x]
            for x in range(width):
                a, b = one + _SHARPNESS * weights[0, x], one + _SHARPNESS * weights[1, x]
                a, b = a * a, b * b  # the neighbours weigh 1/a and 1/b, and the pixel 2
                scale = one / (a + b + two * (a * b))
                weights[0, x], weights[1, x] = b * scale, a * scale
        for feature in range(features):
            centre, result = planes[feature, y], out[feature, y]
            before, after = steps[0, feature], steps[1, feature]
            if kind == ERODE:
                for x in range(width):
                    lower = before[x] if before[x] < after[x] else after[x]
                    result[x] = centre[x] + (lower if lower < zero else zero)
            else:
                for x in range(width):
                    result[x] = centre[x] + (weights[0, x] * before[x] + weights[1, x] * after[x])
