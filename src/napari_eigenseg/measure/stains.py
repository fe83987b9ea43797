"""The optical density of each stain in a brightfield image, by colour deconvolution."""

from dataclasses import dataclass

import numpy as np

from ..arrays.stack import Stack
from ..arrays.tiling import some_tiles
from ..preprocessing.unmixing import brightfield_white, optical_density
from ..utils.types import Array

# Ruifrok and Johnston's absorbances in red, green and blue, as scikit-image has them.
_ABSORBANCES = {
    "hematoxylin": (0.65, 0.70, 0.29),
    "eosin": (0.07, 0.99, 0.11),
    "dab": (0.27, 0.57, 0.78),
}
_MIXTURES = {
    "auto": ("hematoxylin", "eosin", "dab"),
    "H-DAB": ("hematoxylin", "dab"),
    "H&E": ("hematoxylin", "eosin"),
}
_TILES, _STRIDE = 16, 13  # about 100,000 pixels show the glass; a prime avoids lining up in rows


@dataclass(frozen=True)
class Stains:
    names: tuple[str, ...]
    white: Array

    def densities(self, rgb: Array) -> Array:
        """Return (stain, ...) decadic densities. They are not clipped, so means have no bias."""
        vectors = np.array([_ABSORBANCES[name] for name in self.names])
        inverse = np.linalg.pinv(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
        absorbed = optical_density(rgb / self.white.astype(rgb.dtype)[:, None, None, None])
        weights = (inverse / np.log(10)).astype(rgb.dtype)
        return np.asarray(np.einsum("cs,c...->s...", weights, absorbed))


def find_stains(stack: Stack, mixture: str) -> Stains | None:
    """Return the stains to measure in a raw view, if any."""
    if mixture == "none" or (mixture == "auto" and not stack.is_rgb):
        return None
    if stack.n_channels != 3:
        raise ValueError(
            f"stains={mixture!r} needs red, green and blue; got {list(stack.channel_names)}."
        )
    parts = (stack.read([tile]).reshape(3, -1)[:, ::_STRIDE] for tile in some_tiles(stack, _TILES))
    sample = np.concatenate(list(parts), axis=1).T
    sample = sample[np.isfinite(sample).all(axis=1)]
    is_coloured = (sample != sample[:, :1]).any()
    white = brightfield_white(sample, stack.dtype == np.uint8) if is_coloured else None
    if white is None and mixture != "auto":
        white = np.full(3, 255 if stack.dtype == np.uint8 else sample.max(initial=1e-9))
    return None if white is None else Stains(_MIXTURES[mixture], white)
