"""Choosing the images that stand in for many, so that a fit's memory does not grow with them."""

from collections.abc import Sequence

import numpy as np

from ..arrays.cells import read_cells
from ..arrays.sampling import require_pixels
from ..arrays.stack import Stack
from ..arrays.tiling import tiles
from ..utils.types import Array

MOST_IMAGES = 12
_QUANTILES = (0.002, 0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98, 0.998)


def choose_studied(stacks: Sequence[Stack], required: Sequence[int]) -> list[int]:
    """Return the numbers of the images to fit on. A blank one would take a class for itself."""
    numbers = [*range(len(stacks))]
    if stacks[1:]:
        numbers = [n for n in numbers if n in required or not _is_blank(stacks[n])] or numbers
    if len(numbers) <= MOST_IMAGES:
        return numbers
    portraits = [portrait(stacks[number]) for number in numbers]
    return [numbers[at] for at in representatives(portraits, [*map(numbers.index, required)])]


def _is_blank(stack: Stack) -> bool:
    cells = read_cells(stack)
    is_flat = len(cells.means) and not (cells.deviations.any() or np.ptp(cells.means, axis=0).any())
    if not is_flat or stack.is_lazy:
        return bool(is_flat)
    # A few objects on a clean ground can lie between the cells.
    level = cells.means[0][:, None, None, None, None]
    return not any((np.abs(stack.read([tile]) - level) > 0).any() for tile in tiles(stack))


def portrait(stack: Stack) -> Array:
    """Sample an image, and sum it up in a few numbers: its exposure, contents and texture."""
    cells = read_cells(stack)
    means, deviations = cells.means, cells.deviations
    if not len(means):  # what is not excluded is too scattered to fill a cell
        require_pixels(stack)
        means = deviations = np.zeros((1, stack.n_channels))
    levels, roughness = (np.quantile(values, _QUANTILES, axis=0) for values in (means, deviations))
    middle, unit = np.median(means, axis=0), np.maximum(deviations.mean(axis=0), 1e-30)
    exposure = [np.log(unit), np.arcsinh(middle / unit)]
    numbers = np.vstack([*exposure, np.arcsinh((levels - middle) / unit), roughness / unit / 4])
    return np.asarray(np.nan_to_num(numbers.ravel(), posinf=0, neginf=0), np.float32)


def representatives(portraits: Sequence[Array], required: Sequence[int] = ()) -> list[int]:
    """Return in order the numbers of `MOST_IMAGES` images, or of all that are ``required``.

    Half are as unlike each other as can be, so that a look which only one image has is seen. The
    rest restore the proportions of the whole set.
    """
    if len(portraits) <= MOST_IMAGES:
        return [*range(len(portraits))]
    points = np.array(portraits, float)
    points -= points.mean(axis=0)
    chosen = [*required] or [int(np.linalg.norm(points, axis=1).argmin())]
    last_unlike = (len(chosen) + MOST_IMAGES) // 2
    while len(chosen) < MOST_IMAGES:
        if len(chosen) < last_unlike:
            costs = -np.min([np.linalg.norm(points - points[n], axis=1) for n in chosen], axis=0)
        else:
            costs = np.linalg.norm(points + points[chosen].sum(axis=0), axis=1)
        costs[chosen] = np.inf
        chosen.append(int(costs.argmin()))
    return sorted(chosen)
