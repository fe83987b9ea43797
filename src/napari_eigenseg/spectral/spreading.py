"""Spreading a few known labels through a landmark graph."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from ..utils.types import Array
from .classifier import KernelClassifier
from .embedding import LandmarkEmbedding
from .kernel import gaussian_kernel

_RIDGE = 0.003  # for two classes; with more, each has less of the weight to overcome it
_SMALLEST_MODE = 0.01
_RAREST = 0.005  # a class gains nothing by shrinking to a smaller share than about this
_ENTROPY = 0.5  # the cost of doubt about unknown points, which moves borders to where few lie
_WELL_EXPLAINED = 0.6  # of the examples' loss; with less, a full prior correction can swap classes
_STOPPING = {"maxiter": 60, "ftol": 1e-5}


class Examples(NamedTuple):
    points: Array  # (n, d)
    targets: Array  # (n,) classes, from 0
    weights: Array  # (n,), summing to one, and equally much for each class


def spread_labels(
    graph: LandmarkEmbedding, power: float, unknown: Array, known: Examples, prior_correction: float
) -> KernelClassifier:
    """Fit class logits, as sums of the graph's eigenvectors, to known points.

    An eigenvector's size is its eigenvalue to the ``power``, so under a ridge penalty labels spread
    along the slow eigenvectors, within groups of similar points.

    Parameters
    ----------
    unknown : (n, d) array
        A uniform sample of all points.
    prior_correction : float
        Examples sample each class and not the whole, so their likelihood is p(class | point) over
        the class's share of all points. This is the power of that divisor. It keeps a rare class
        from claiming whatever no example has shown.
    """
    k, weights = known.targets.max() + 1, known.weights.astype(np.float32)
    ridge = _RIDGE * np.sqrt(2 / k)
    sizes = np.maximum(graph.eigenvalues, 0) ** power
    sizes, extension = sizes[sizes > _SMALLEST_MODE], graph.extension[:, sizes > _SMALLEST_MODE]
    kernels = [gaussian_kernel(at, graph.landmarks, graph.sigma) for at in (unknown, known.points)]
    rest, examples = (kernel @ extension for kernel in kernels)
    scales = sizes / np.sqrt((2 * (rest**2).mean(axis=0) + weights @ examples**2) / 3 + 1e-30)
    rest, examples = ((part * scales).astype(np.float32, order="F") for part in (rest, examples))
    evenly = np.full(len(rest), 1 / len(rest), np.float32)
    truth = np.eye(k, dtype=np.float32)[:, known.targets].copy() * weights
    # Slow eigenvectors curve the loss most. Stretching the others saves most of the iterations.
    stretch = 1 / np.sqrt(0.1 * sizes**2 + ridge)

    def loss(flat: Array, correction: float, doubt: float) -> tuple[float, Array]:
        coef = flat.reshape(k, -1) * stretch
        fits = _log_softmax(np.float32(coef) @ examples.T)
        value = ridge * np.vdot(coef, coef) / 2 - np.vdot(truth, fits)
        slope = (np.exp(fits) * weights - truth) @ examples + ridge * coef
        if correction or doubt:
            guesses = _log_softmax(np.float32(coef) @ rest.T)
            claims = np.exp(guesses)
            shares, entropies = claims @ evenly + _RAREST, -(claims * guesses).sum(axis=0)
            value += correction * np.log(shares).sum() / k + doubt * (entropies @ evenly)
            prices = np.float32(correction / k) / shares
            pulls = claims * (prices[:, None] - prices @ claims - doubt * (guesses + entropies))
            slope += pulls @ rest / len(rest)
        return float(value), (slope * stretch).ravel()

    descend = partial(minimize, loss, jac=True, method="L-BFGS-B", options=_STOPPING)
    # The prior correction pays most if any one class takes all. Examples that are hard to part, as
    # corrections are, cannot resist that. So it is cut to what a fit to them alone explains.
    alone = descend(np.zeros(k * len(scales)), (0, 0))
    explained = 1 - alone.fun / np.log(k)
    best = descend(alone.x, (prior_correction * min(explained / _WELL_EXPLAINED, 1), _ENTROPY)).x
    # The classifier divides by a point's kernel sum, so this keeps the scale of logits.
    scales *= stretch * (weights @ kernels[1].sum(axis=1))
    return KernelClassifier(
        graph.landmarks, graph.sigma, extension * scales @ best.reshape(k, -1).T
    )


def _log_softmax(logits: Array) -> Array:
    logits = np.maximum(logits - logits.max(axis=0), -30)  # clear of slow subnormal numbers
    return np.asarray(logits - np.log(np.exp(logits).sum(axis=0)))
