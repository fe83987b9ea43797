"""How far a Nyström approximation is from the exact solution, and what theory guarantees."""

from dataclasses import dataclass

import numpy as np

from ..utils.types import Array
from .embedding import descending_eigh
from .kernel import gaussian_kernel
from .nystrom import Basis, adaptive_basis


@dataclass(frozen=True)
class ErrorReport:
    """Errors on a subsample, in the spectral norm. For the full data they are estimates.

    K is the kernel, D holds its degrees, M = D^(-1/2) K D^(-1/2), and a hat marks the
    approximation. An error that a non-positive degree leaves undefined is NaN.

    Attributes
    ----------
    n_rows : int
        The size of the subsample.
    kernel_error : float
        ‖K̂ − K‖ / ‖K‖.
    truncation_error : float
        The part of that due to the rank, likewise relative; at most 1.
    degree_error : float
        η, the largest relative error of a degree.
    normalised_error : float
        ‖M − M̂‖.
    normalised_bound : float
        (‖D^(-1/2) (K̂ − K) D^(-1/2)‖ + η) / (1 − η).
    gap : float
        δ = λ_k(M) − λ_(k+1)(M̂).
    subspace_error : float
        ‖sin Θ‖ between the two embeddings.
    subspace_bound : float
        Davis–Kahan: ``normalised_bound`` / δ.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from napari_eigenseg import NystromSpectralClustering
    >>> points, _ = make_blobs(300, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    >>> report = NystromSpectralClustering(3, random_state=0).fit(points).error_report()
    >>> report.subspace_error <= report.subspace_bound
    True
    """

    n_rows: int
    kernel_error: float
    truncation_error: float
    degree_error: float
    normalised_error: float
    normalised_bound: float
    gap: float
    subspace_error: float
    subspace_bound: float

    @property
    def vacuous(self) -> tuple[str, ...]:
        """The names of the bounds that say nothing, being 1 or more."""
        names = ("normalised_bound", "subspace_bound")
        return tuple(name for name in names if getattr(self, name) >= 1)

    def __str__(self) -> str:
        def bound(name: str) -> str:
            remark = ", which is vacuous" if name in self.vacuous else ""
            return f"bound {getattr(self, name):.3g}{remark}"

        return (
            f"Solved exactly on {self.n_rows} rows; for the full data these are estimates.\n"
            f"kernel error       {self.kernel_error:.3g}\n"
            f"truncation error   {self.truncation_error:.3g} (bound 1)\n"
            f"degree error η     {self.degree_error:.3g}\n"
            f"normalised error   {self.normalised_error:.3g} ({bound('normalised_bound')})\n"
            f"gap δ              {self.gap:.3g}\n"
            f"subspace error     {self.subspace_error:.3g} (Davis–Kahan {bound('subspace_bound')})"
        )


def report_errors(points: Array, basis: Basis, k: int) -> ErrorReport:
    """Solve ``points`` exactly and through ``basis``, and compare the k leading eigenvectors."""
    exact, approximate, _ = kernels = _kernels(points, basis)
    degrees, estimated = exact.sum(axis=1), approximate.sum(axis=1)
    eta = float(np.abs(estimated / degrees - 1).max())

    scaled_error = _norm(_normalise(approximate - exact, degrees))
    normalised_bound = (scaled_error + eta) / (1 - eta) if eta < 1 else np.inf
    normalised_error = gap = subspace_error = np.nan
    if (estimated > 0).all():
        ideal, found = _normalise(exact, degrees), _normalise(approximate, estimated)
        (values, vectors), (our_values, ours) = descending_eigh(ideal), descending_eigh(found)
        normalised_error = _norm(ideal - found)
        gap = float(values[k - 1] - np.append(our_values, 0)[k])
        subspace_error = float(np.linalg.norm(ours[:, k:].T @ vectors[:, :k], 2))
    kernel_error, truncation_error = _kernel_errors(*kernels)
    return ErrorReport(
        n_rows=len(points),
        kernel_error=kernel_error,
        truncation_error=truncation_error,
        degree_error=eta,
        normalised_error=normalised_error,
        normalised_bound=normalised_bound,
        gap=gap,
        subspace_error=subspace_error,
        subspace_bound=normalised_bound / gap if gap > 0 else np.inf,
    )


def landmark_error(points: Array, basis: Basis) -> float:
    """Return the part of the kernel error that is not due to the rank, and so to the landmarks."""
    whole, due_to_rank = _kernel_errors(*_kernels(points, basis))
    return whole - due_to_rank


def _kernels(points: Array, basis: Basis) -> tuple[Array, Array, Array]:
    """Return the exact kernel, its approximation, and that at full rank."""
    rows = gaussian_kernel(points, basis.landmarks, basis.sigma)
    untruncated = adaptive_basis(basis.landmarks, basis.sigma, 0, 1)
    approximate, full = (g @ g.T for g in (rows @ basis.whitening, rows @ untruncated.whitening))
    return gaussian_kernel(points, points, basis.sigma), approximate, full


def _kernel_errors(exact: Array, approximate: Array, full: Array) -> tuple[float, float]:
    size = _norm(exact)
    return _norm(approximate - exact) / size, _norm(full - approximate) / size


def _normalise(matrix: Array, degrees: Array) -> Array:
    return np.asarray(matrix / np.sqrt(np.outer(degrees, degrees)))


def _norm(symmetric: Array) -> float:
    return float(np.abs(np.linalg.eigvalsh(symmetric)).max())
