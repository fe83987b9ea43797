"""Whether an image is like those that a model was fitted on."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..arrays.sampling import sample_pixels
from ..arrays.stack import Box, Stack
from ..arrays.tiling import some_tiles
from ..features.extractor import FeatureExtractor
from ..features.projection import ChannelProjection
from ..spectral.kernel import landmark_spread, squared_distances
from ..utils.progress import ignore
from ..utils.types import Array

_OFF_SCALE = 4  # times the fitted range
_RISEN = 0.1  # of that range; more than noise lifts the background
_FAR = 0.5  # of the landmarks' spread
_VERY_FAR = 1e6  # times the range; the square of more could overflow
_PIXELS, _PROBES = 4096, 8


def checked_scale(stack: Stack, projection: ChannelProjection, label: Callable[[], Any]) -> Any:
    """Return ``label()``, unless the image seems to be of another bit depth. It may be lazy."""
    probes = some_tiles(stack, _PROBES)
    check = partial(_check_scale, projection, stack.dtype.itemsize == 1)
    if stack.is_lazy:
        from ..arrays.dask_graph import guarded

        return guarded(label(), stack, probes, _probe, check)
    check([_probe(stack, tile) for tile in probes])
    return label()


def _probe(stack: Stack, tile: Box) -> Array:
    frame, (z, y, x), (depth, height, width) = tile.within(stack)
    rows = [
        Box(frame, (z + depth // 2, y + height * row // 4, x), (1, 1, width)) for row in range(4)
    ]
    return (values := stack.read(rows)).reshape(len(values), -1)


def _check_scale(projection: ChannelProjection, is_8_bit: bool, probes: Sequence[Array]) -> None:
    """Refuse 16 bits of signal where 12 were fitted, or the reverse: the dtype shows neither."""
    values = np.hstack([*probes])
    values = values[:, np.isfinite(values).all(axis=0)]
    if not (values.size and projection.components.any()):
        return
    low, high, top = (
        projection.low[:, None],
        projection.high[:, None],
        values.max(axis=1, keepdims=True),
    )
    # A stronger signal is bright too, but leaves the background where it was.
    ground = np.quantile(values, 0.05, axis=1, keepdims=True)
    has_risen = (ground > _OFF_SCALE * low) & (ground - low > _RISEN * (high - low))
    above = ((values - low) / _OFF_SCALE > high - low) & has_risen
    # A negative control is dim too, but its background lies where the fit's did.
    below = (values > 0) & (values < low / _OFF_SCALE) & (top < high / _OFF_SCALE)
    for word, shares, least in (
        ("brighter", (above & (values < top)).mean(axis=1), 0.1),  # saturation proves nothing
        ("darker", below.mean(axis=1) * (not is_8_bit), 0.5),
    ):
        # Most channels, since a single marker may simply have been absent from the fit.
        if (shares > least).mean() > 0.5:
            raise ValueError(
                f"Much of the image is far {word} (up to {top.max():g}) than anything that the "
                f"model has seen ({low.min():g} to {high.max():g}). Is it of another bit depth?"
            )


def far_share(stack: Stack, features: FeatureExtractor, landmarks: Array) -> float:
    """Return the share of an image's pixels that lie far from every landmark."""

    def transform(boxes: Sequence[Box]) -> Array:
        return np.concatenate([features.transform(stack, boxes), stack.read(boxes)])

    rng, projection = np.random.default_rng(0), features.projection
    drawn = sample_pixels(
        stack, transform, features.halo(stack), (0,), None, rng, ignore, pixels=_PIXELS
    )
    points, raw = np.hsplit(drawn[0, 0].astype(float), [features.count])
    # Features clip each channel to its fitted range, which hides how far beyond it a pixel lies.
    span = np.where(projection.high > projection.low, projection.high - projection.low, np.inf)
    excess = (raw - raw.clip(projection.low, projection.high)) / span
    beyond = excess.clip(-_VERY_FAR, _VERY_FAR) @ projection.components.T
    return far_share_of(points, landmarks, (beyond**2).sum(axis=1))


def far_share_of(points: Array, landmarks: Array, squared_excess: Array | float = 0) -> float:
    """Return the same for (n, feature) points, which may lie further off than they show."""
    squared = squared_distances(points, landmarks).min(axis=1) + squared_excess
    return float((squared > (_FAR * landmark_spread(landmarks)) ** 2).mean())
