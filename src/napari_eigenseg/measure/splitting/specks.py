"""Telling specks from small objects, such as micronuclei."""

import numpy as np

from ...utils.types import Array
from .graph import CUT_OFF, LIKENESS, PIXELS, RIM, misfits
from .merging import Scale, radius_of

_LARGEST = 0.4  # of a typical object's cross-section; what is larger is kept, whatever it is like
_CLEAR_RADIUS = 4.4  # pixels, from which being small says nothing in itself
# A piece that is this large, round and strong is kept whatever lies beside it. The contrast is
# that of a blurred disc of the least radius, if it is as bright as the rest.
_LEAST_RADIUS, _ROUND, _STRONG = 2.4, 0.055, 0.62
# The log-odds that a small piece is an object, found as the weights for merging are.
WEIGHTS = {
    "prior": 3.2,
    "radius in pixels": 2.8,
    "size in a ragged frame": 0.7,
    "raggedness of the frame": -3.0,
    "misfit": -1.55,
    "cut off by the image's edge": 1.6,
    "contrast": 2.45,
}


def find_specks(pieces: Array, scale: Scale) -> Array:
    """Tell which pieces are specks. None may be empty."""
    radii = radius_of(1.0, scale) * pieces[:, PIXELS] ** (1 / scale.dimensions)
    shapes, contrasts = misfits(pieces, scale.dimensions), pieces[:, LIKENESS] / pieces[:, PIXELS]
    odds = np.array([*WEIGHTS.values()]) @ _cues(pieces, radii, shapes, contrasts, scale)
    is_distinct = (radii >= _LEAST_RADIUS) & (shapes < _ROUND) & (contrasts > _STRONG)
    return np.asarray((odds < 0) & ~is_distinct & (radii**2 < _LARGEST * scale.radius**2))


def _cues(pieces: Array, radii: Array, shapes: Array, contrasts: Array, scale: Scale) -> Array:
    ones, rim = np.ones(len(pieces)), pieces[:, RIM] + 1
    return np.array(
        [
            ones,
            np.minimum(np.log(radii / _CLEAR_RADIUS), 0),
            np.clip(2 * np.log(radii / scale.radius) + 0.5, -5, 0) * (1 - scale.regularity),
            ones - scale.regularity,
            np.log1p(shapes / 0.01),
            pieces[:, CUT_OFF] / (pieces[:, CUT_OFF] + rim),
            np.clip(contrasts, 0, 1.1),
        ]
    )
