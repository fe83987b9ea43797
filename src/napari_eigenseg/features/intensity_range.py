"""The range of a scene's values.

Samples are (lag, cross, pixel, channel): pixels and partners close by, each with four neighbours.
"""

import numpy as np

from ..arrays.sampling import Bounds
from ..utils.types import Array


def has_edges(drawn: Array) -> bool:
    """Say whether any channel has steps that neither noise nor uneven lighting explains."""
    for values in np.moveaxis(drawn, -1, 0):
        here, nearby = (values / 5).sum(axis=1, dtype=float)
        # Pixels on opposite sides of the centre are far enough apart for independent noise.
        noise = _quantiles(np.abs(values[0, 1] / 2 - values[0, 2] / 2), 0.6)[0] * 1.7
        low, high = _quantiles(here, 0.005, 0.995)
        if _quantiles(np.abs(here / 2 - nearby / 2), 0.999)[0] > 1.25 * noise + 0.075 * (
            high - low
        ):
            return True
    return False


def usual_range(values: Array) -> Bounds:
    """Return limits that only outstanding (n, channel) values pass."""
    low, high = _quantiles(values, 0.005, 0.995)
    return low - (high - low), high + (high - low)


def robust_range(cross: Array) -> Bounds:
    """Return each channel's range, without lone pixels unless those are common or all there is."""
    centre, medians = cross[0], cross_medians(cross)
    lone = min(max(2.5 / len(centre), 0.001), 0.5)
    least, low, high, most = _quantiles(centre, 0, lone, 1 - lone, 1)
    low, high = np.minimum(medians.min(axis=0), low), np.maximum(medians.max(axis=0), high)
    return (least, most) if (low == high).all() else (low, high)


def cross_medians(cross: Array) -> Array:
    """Return the median of each pixel and its four neighbours, which no lone pixel sways."""
    centre, a, b, c, d = cross
    lower = np.maximum(np.minimum(a, b), np.minimum(c, d))
    upper = np.minimum(np.maximum(a, b), np.maximum(c, d))
    least, most = np.minimum(lower, upper), np.maximum(lower, upper)
    return np.asarray(np.minimum(np.maximum(centre, least), most))


def _quantiles(values: Array, *shares: float) -> Array:
    """Like `np.quantile` along the first axis, but several times as fast."""
    ranks = [round(share * (len(values) - 1)) for share in shares]
    return np.asarray(np.sort(np.ascontiguousarray(values.T)).T[ranks], float)
