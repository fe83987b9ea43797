"""Making a class solid enough to split: its holes, its speckle and its painted borders."""

import numpy as np
from scipy import ndimage as ndi

from ...utils.threads import map_threaded
from ...utils.types import Array
from ..runs import components, encode, overlaps
from .distance import blur

_SLIGHT, _LADDER = 1.5, (1, 2, 4, 8)  # σ in pixels, and the multiples of it that are tried
_SPECKLED = 0.75  # of its outline is the most that speckle keeps after a slight blur
_SOLID = 0.35  # of the pixels around, for one to count as part of a speckled object
_SMOOTHER = 0.8  # of its outline is left of speckle after blurring; solid objects keep more


def first_radius(solids: list[Array], distances: list[Array], dimensions: int) -> float:
    """Guess the objects' radius: half of a disc lies within 0.29 of it from the rim."""
    inside = [depths[solid != 0] for solid, depths in zip(solids, distances, strict=True)]
    share, longest = 1 - 0.5 ** (1 / dimensions), max(max(solid.shape) for solid in solids)
    # Distances run between the pixels' centres, and under 3 pixels there is no shape to go by.
    return float(np.clip((np.median(np.concatenate(inside)) - 0.4) / share, 3, max(longest, 3)))


def with_holes_filled(mask: Array, most_pixels: float) -> Array:
    """Add the small parts of the background that do not reach the edge of the mask."""
    depth, height, width = mask.shape
    starts, filled = encode(mask)
    lengths, gaps = np.diff(starts, append=mask.size), np.flatnonzero(~filled)
    starts, stops = starts[gaps], starts[gaps] + lengths[gaps]
    # Runs go on from row to row and from slice to slice, but only those that reach the edge.
    pairs = np.concatenate([overlaps(starts, stops, step) for step in (width, height * width)])
    z, y, x = np.unravel_index(starts, mask.shape)
    is_open = (x == 0) | (x + lengths[gaps] >= width) | (y == 0) | (y == height - 1)
    is_open |= (depth > 1) & ((z == 0) | (z == depth - 1))
    holes = components(len(gaps), pairs)
    filled[gaps] = np.bincount(holes, np.where(is_open, np.inf, lengths[gaps]))[holes] < most_pixels
    return np.repeat(filled, lengths).reshape(mask.shape)


def speckle_blur(masks: list[Array], spacing: Array) -> float:
    """Blur a speckled class ever more widely, for as long as that shortens its outline a lot."""

    def outline_after(sigma: float, level: float) -> int:
        return sum(map_threaded(lambda mask: _outline(blur(mask, sigma, spacing) > level), masks))

    best, shortest = 0.0, sum(map(_outline, masks))
    if outline_after(_SLIGHT, 0.5) > _SPECKLED * shortest:
        return best
    for sigma in (_SLIGHT * multiple for multiple in _LADDER):
        outline = outline_after(sigma, _SOLID)
        if not 0 < outline < _SMOOTHER * shortest:
            break
        best, shortest = sigma, outline
    return best


def solid_bodies(mask: Array, sigma: float, spacing: Array) -> Array:
    return blur(mask, sigma, spacing) > _SOLID if sigma else mask


def _outline(mask: Array) -> int:
    return sum(int(np.count_nonzero(np.diff(mask, axis=axis))) for axis in range(3))


def share_out(objects: Array, border: Array, spacing: Array, reach: float) -> None:
    """Give each pixel of the border to the nearest object, if that is within reach."""
    if not objects.any():
        return
    distances, nearest = ndi.distance_transform_edt(objects == 0, spacing, return_indices=True)
    shared = border & (objects == 0) & (distances <= reach)
    objects[shared] = objects[tuple(nearest[:, shared])]
