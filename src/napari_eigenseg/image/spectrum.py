"""The numbers that explain a result."""

from dataclasses import dataclass

import numpy as np

from ..spectral.compiled import Array
from ..spectral.criteria import eigengap
from ..spectral.embedding import Embedding


@dataclass(frozen=True)
class Spectrum:
    """The graph behind a segmentation. Its points are shades of the image, or superpixels.

    Attributes
    ----------
    eigenvalues : (modes,) array
        Of the normalised graph, descending.
    n_classes : int
        How many labels the result has.
    sigma : float
        The kernel width used; for a local kernel, the median one.
    landmark_spectrum : array
        Eigenvalues of the landmarks' own kernel, descending, relative to the largest.
    gamma : float or None
        The cut-off applied to ``landmark_spectrum``; None for a walk, which has none.
    rank : int
        How many of those eigenvalues were kept.
    degrees : (n,) array
        How strongly each point is tied to the rest.
    floored_degrees : int
        How many degrees the approximation left so low that they were raised.
    embedding : (n, modes) array
        The points, as they were clustered.
    embedding_labels : (n,) array
        The label of each.
    """

    eigenvalues: Array
    n_classes: int
    sigma: float
    landmark_spectrum: Array
    gamma: float | None
    rank: int
    degrees: Array
    floored_degrees: int
    embedding: Array
    embedding_labels: Array

    @classmethod
    def of(cls, solved: Embedding, points: Array, labels: Array, n_classes: int) -> "Spectrum":
        return cls(
            eigenvalues=solved.eigenvalues,
            n_classes=n_classes,
            sigma=float(np.median(solved.sigma)),
            landmark_spectrum=solved.landmark_spectrum,
            gamma=solved.gamma,
            rank=solved.rank,
            degrees=solved.degrees,
            floored_degrees=solved.floored_degrees,
            embedding=points,
            embedding_labels=labels,
        )

    @property
    def eigengap(self) -> float:
        """The drop after eigenvalue number ``n_classes``. A wide gap means a stable cut."""
        return eigengap(self.eigenvalues, self.n_classes)

    @property
    def rank_was_raised(self) -> bool:
        """Whether γ left too few eigenvalues for this many classes, so that more were kept."""
        return self.gamma is not None and self.landmark_spectrum[self.rank - 1] < self.gamma
