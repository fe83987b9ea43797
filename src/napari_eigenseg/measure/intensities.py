"""The mean, total, spread and maximum of each channel, in parts that add up across blocks."""

import numpy as np

from ..utils.jit import compiled
from ..utils.types import Array


@compiled
def summarise(runs: Array, values: Array, count: int) -> Array:
    """Return (object, channel, 4): finite values' count, sum, squared deviations and maximum."""
    parts = np.zeros((count, len(values), 4))
    parts[:, :, 3] = -np.inf
    for channel in range(len(values)):
        for at in range(len(runs)):
            row, z, y = runs[at, 0], runs[at, 1], runs[at, 2]
            number, total, top = 0, 0.0, parts[row, channel, 3]
            for x in range(runs[at, 3], runs[at, 4] + 1):
                value = values[channel, z, y, x]
                if np.isfinite(value):
                    number, total, top = number + 1, total + value, max(top, value)
            parts[row, channel, 0] += number
            parts[row, channel, 1] += total
            parts[row, channel, 3] = top
        # A second pass, as a sum of squares loses a small spread on a large offset.
        for at in range(len(runs)):
            row, z, y = runs[at, 0], runs[at, 1], runs[at, 2]
            mean, squares = parts[row, channel, 1] / parts[row, channel, 0], 0.0
            for x in range(runs[at, 3], runs[at, 4] + 1):
                value = values[channel, z, y, x]
                if np.isfinite(value):
                    squares += (value - mean) ** 2
            parts[row, channel, 2] += squares
    return parts


def pooled(
    values: Array, owners: Array, count: int, how: np.ufunc = np.add, start: float = 0
) -> Array:
    """Join the rows that have the same owner."""
    joined = np.full((count, *values.shape[1:]), start, values.dtype)
    how.at(joined, owners, values)
    return joined


def combine(parts: Array, owners: Array, count: int) -> Array:
    """Join the summaries that several blocks have of the same objects."""
    numbers, totals, squares, tops = np.moveaxis(parts, -1, 0)
    number, total = pooled(numbers, owners, count), pooled(totals, owners, count)
    shifts = totals / np.maximum(numbers, 1) - (total / np.maximum(number, 1))[owners]
    squares = pooled(squares + numbers * shifts**2, owners, count)
    return np.stack([number, total, squares, pooled(tops, owners, count, np.maximum, -np.inf)], -1)


def statistics(summaries: Array) -> dict[str, Array]:
    """Return (object, channel) statistics, NaN where there is no value."""
    number, total, squares, top = np.moveaxis(
        np.where(summaries[..., :1], summaries, np.nan), -1, 0
    )
    return {"mean": total / number, "total": total, "std": np.sqrt(squares / number), "max": top}
