"""What the landmark estimators share: fit on a sample of rows, then label block by block."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.decomposition import PCA
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from ..spectral.embedding import unit_rows
from ..spectral.landmarks import choose_landmarks
from ..spectral.lookup import with_lookup_table
from ..utils.blas import single_threaded_blas
from ..utils.types import Array, is_lazy
from .checks import check_choice, check_clusters, check_number
from .links import MOST_CLUSTERS

_WIDE, _REDUCED = 100, 40
_BLOCK_VALUES = 2**20
_LOOK_UP_FROM = 100_000  # rows, from which a look-up table pays for itself
_MEDIAN_ROWS = 100  # place the bulk well enough; the median of all takes a fifth of a wide fit


class LandmarkClustering(
    ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin, BaseEstimator, ABC
):
    """Subclasses see only prepared rows: reduced, centred and of total variance one."""

    n_clusters: int | None
    n_landmarks: int | None
    sampler: str
    kernel: str
    n_components: int | str | None
    max_samples: int
    random_state: Any

    def fit(self, X: Any, y: None = None) -> Self:
        """Fit on up to ``max_samples`` rows, and label all rows.

        Parameters
        ----------
        X : (n, column) array or DataFrame
            A memory map, or a Dask or Zarr array, is read a block at a time.
        y : ignored

        Returns
        -------
        self
        """
        self._check_parameters()
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        table = X if _is_out_of_core(X) else validate_data(self, X, ensure_min_samples=2)
        size = min(self.max_samples, table.shape[0])
        sample = table[np.sort(rng.choice(table.shape[0], size, replace=False))]
        if _is_out_of_core(X):
            sample = validate_data(self, np.asarray(sample), ensure_min_samples=2)
        check_clusters(self.n_clusters, size)
        with single_threaded_blas():
            sample = _without_wild_rows(np.asarray(sample, float))
            size = len(sample)
            self._fit_preparation(sample, rng)
            self._sample = self._prepare(rng.permutation(sample))
            count = self._landmark_count(*self._sample.shape)
            self._landmarks = choose_landmarks(
                self._sample, np.ones(size), count, self.sampler, rng
            )
            # Fewer landmarks than were asked for means that there are no more distinct rows.
            is_few = len(self._landmarks) < min(count, size, MOST_CLUSTERS)
            self._fit_sample(self.n_clusters or (len(self._landmarks) if is_few else None), rng)
        self.landmarks_ = self._landmarks * self._scale + self._centre
        if self.reducer_ is not None:
            self.landmarks_ = self.reducer_.inverse_transform(self.landmarks_)
        self._n_features_out = self._embed(self._sample[:1]).shape[1]
        self.labels_ = self.predict(X)
        return self

    def predict(self, X: Any) -> Array:
        """Assign rows to the fitted clusters.

        Parameters
        ----------
        X : (n, column) array or DataFrame

        Returns
        -------
        (n,) array
            Each row's cluster, from 0.
        """
        check_is_fitted(self)
        table = self._table(X)
        many = table.shape[0] >= _LOOK_UP_FROM
        predictor = with_lookup_table(self._landmarks, self._predict) if many else self._predict
        return (
            np.concatenate([predictor(rows.T) for rows in self._blocks(table, 1)], dtype=np.int32)
            - 1
        )

    def transform(self, X: Any) -> Array:
        """Place rows in the fitted spectral embedding.

        Parameters
        ----------
        X : (n, column) array or DataFrame

        Returns
        -------
        (n, eigenvector) array
            Each row has unit length.
        """
        check_is_fitted(self)
        blocks = self._blocks(self._table(X), len(self._landmarks))
        return np.concatenate([unit_rows(self._embed(rows)) for rows in blocks])

    @abstractmethod
    def _landmark_count(self, rows: int, columns: int) -> int: ...

    @abstractmethod
    def _fit_sample(self, k: int | None, rng: np.random.Generator) -> None: ...

    @abstractmethod
    def _embed(self, rows: Array) -> Array: ...

    @abstractmethod
    def _predict(self, columns: Array) -> Array:
        """Return the cluster, from 1, of each point in the (d, n) columns."""

    def _check_parameters(self) -> None:
        if self.n_landmarks is not None:
            least = max(self.n_clusters, 2) if isinstance(self.n_clusters, Integral) else 2
            check_number("n_landmarks", self.n_landmarks, least, 10_000, whole=True)
        check_number("max_samples", self.max_samples, 2, 1_000_000, whole=True)
        check_choice("sampler", self.sampler, ("kmeans", "kmeans++", "leverage", "uniform"))
        if self.n_components not in ("auto", None):
            check_number("n_components", self.n_components, 1, 10_000, whole=True)

    def _table(self, X: Any) -> Any:
        return X if _is_out_of_core(X) else validate_data(self, X, reset=False)

    def _blocks(self, table: Any, width: int) -> Iterator[Array]:
        step = max(_BLOCK_VALUES // max(table.shape[1], width, 8), 1)
        for start in range(0, table.shape[0], step):
            rows = np.asarray(table[start : start + step])
            yield self._prepare(
                validate_data(self, rows, reset=False) if _is_out_of_core(table) else rows
            )

    def _fit_preparation(self, sample: Array, rng: np.random.Generator) -> None:
        wanted = self.n_components
        if wanted == "auto":
            wanted = _REDUCED if sample.shape[1] > _WIDE else None
        self.reducer_: Any = None
        if wanted is not None:
            reducer = PCA(min(int(wanted), *sample.shape), random_state=rng.integers(2**31))
            self.reducer_ = reducer.set_output(transform="default").fit(self._reduce(sample))
        rows = self._reduce(sample)
        self._centre, self._scale = rows.mean(axis=0), float(np.sqrt(rows.var(axis=0).sum())) or 1.0

    def _reduce(self, rows: Array) -> Array:
        rows = np.asarray(rows, float)
        if self.kernel == "cosine":
            rows = unit_rows(rows)
        return rows if self.reducer_ is None else np.asarray(self.reducer_.transform(rows))

    def _prepare(self, rows: Array) -> Array:
        centred: Array = self._reduce(rows) - self._centre
        centred /= self._scale
        return centred


def _without_wild_rows(sample: Array) -> Array:
    """Drop rows so far out that, beside them, float32 could not tell the others apart."""
    offsets = sample - np.median(sample[:: -(-len(sample) // _MEDIAN_ROWS)], axis=0)
    distances = np.abs(offsets, out=offsets).max(axis=1)
    usual = np.quantile(distances, 0.99, method="lower")
    return sample[distances <= 1e4 * usual] if 0 < 1e4 * usual < distances.max() else sample


def _is_out_of_core(table: Any) -> bool:
    return isinstance(table, np.memmap) or is_lazy(table)
