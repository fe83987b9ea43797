"""The numbers that explain a result."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..spectral.criteria import eigengap
from ..spectral.embedding import Embedding, LandmarkEmbedding, directions
from ..spectral.error_report import ErrorReport, landmark_error, report_errors
from ..spectral.kmeans import nearest
from ..spectral.nystrom import Basis, adaptive_basis
from ..utils.types import Array

_EXACT_ROWS = 256


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The graph behind a segmentation, as `Result.spectrum` gives it.

    Its points are codewords of the image, or superpixels. The properties describe its eigenvalues.

    Attributes
    ----------
    graph : Embedding
    scales : array
        The weight of each eigenvector that was clustered.
    points : (n, feature) array
    weights : (n,) array
        Of the points, summing to one.
    embedding_labels : (n,) array
        The label of each point.
    n_classes : int
    sigma_search : dict of float to float
        The score of each σ that was tried.

    Examples
    --------
    >>> import numpy as np
    >>> from napari_eigenseg import segment
    >>> image = np.random.default_rng(0).normal(np.arange(90) // 30, 0.05, (90, 90))
    >>> spectrum = segment(image).spectrum
    >>> spectrum.n_classes, spectrum.eigengap > 0.5
    (3, True)
    """

    graph: Embedding = field(repr=False)
    scales: Array = field(repr=False)
    points: Array = field(repr=False)
    weights: Array = field(repr=False)
    embedding_labels: Array = field(repr=False)
    n_classes: int
    sigma_search: dict[float, float] = field(default_factory=dict)

    @property
    def eigenvalues(self) -> Array:
        """Of the normalised graph, descending."""
        return self.graph.eigenvalues

    @property
    def eigengap(self) -> float:
        """The drop after eigenvalue number ``n_classes``."""
        return eigengap(self.eigenvalues, self.n_classes)

    @property
    def sigma(self) -> float:
        """The kernel width used; for a local kernel, the median one."""
        return float(np.median(self.graph.sigma))

    @property
    def landmark_spectrum(self) -> Array:
        """Eigenvalues of the landmarks' own kernel, descending, relative to the largest."""
        return self.graph.landmark_spectrum

    @property
    def gamma(self) -> float | None:
        """The cut-off applied to `landmark_spectrum`; None for a walk, which has none."""
        return self.graph.gamma

    @property
    def rank(self) -> int:
        """How many of the landmarks' eigenvalues were kept."""
        return self.graph.rank

    @property
    def rank_was_raised(self) -> bool:
        """Whether γ left too few eigenvalues for this many classes, so that more were kept."""
        return self.gamma is not None and self.landmark_spectrum[self.rank - 1] < self.gamma

    @property
    def degrees(self) -> Array:
        """How strongly each point is tied to the rest."""
        return self.graph.degrees

    @property
    def floored_degrees(self) -> int:
        """How many degrees the approximation left so low that they were raised."""
        return self.graph.floored_degrees

    @property
    def embedding(self) -> Array:
        """The (n, eigenvector) points, as they were clustered."""
        return self.embed(self.graph.coordinates)

    def embed(self, coordinates: Array) -> Array:
        """Weight and normalise (n, eigenvector) coordinates, as for clustering."""
        return directions(coordinates, self.scales)

    @property
    def affinity(self) -> tuple[Array, Array]:
        """The landmarks' affinities from 0 to 1, sorted by label, and those labels."""
        graph, owners = self.graph, np.arange(len(self.points))
        if isinstance(graph, LandmarkEmbedding):
            matrix, owners = graph.affinity, nearest(graph.landmarks, self.points)
            root = np.sqrt(matrix.diagonal() + 1e-30)
        else:
            matrix = graph.affinity.toarray()
            root = np.sqrt(matrix.max(axis=1) + 1e-30)
        labels = self.embedding_labels[owners]
        order = np.lexsort((graph.coordinates[owners, :2][:, -1], labels))
        return (matrix / root / root[:, None])[np.ix_(order, order)], labels[order]

    @property
    def has_bounds(self) -> bool:
        """The theory is for Nyström with a positive definite kernel, which a local one is not."""
        return self.gamma is not None and np.ndim(self.graph.sigma) == 0

    @cached_property
    def errors(self) -> ErrorReport | None:
        """Nyström against the exact solution on typical points, if it `has_bounds`."""
        trial = self._trial()
        return trial and report_errors(*trial, min(self.n_classes, _EXACT_ROWS - 1))

    def landmark_error(self) -> float:
        """Return the kernel error that more landmarks could remove; 0 if it is unknown."""
        return landmark_error(*trial) if (trial := self._trial()) else 0.0

    def _trial(self) -> tuple[Array, Basis] | None:
        graph = self.graph
        if not (isinstance(graph, LandmarkEmbedding) and self.has_bounds):
            return None
        rows = np.searchsorted(self.weights.cumsum(), (np.arange(_EXACT_ROWS) + 0.5) / _EXACT_ROWS)
        basis = adaptive_basis(graph.landmarks, graph.sigma, graph.gamma or 0, graph.rank)
        return self.points[rows], basis
