"""From an embedding to clusters."""

import numpy as np

from .compiled import Array
from .embedding import LandmarkEmbedding, unit_rows
from .kmeans import kmeans
from .voting import Voters


def assign(
    embedding: LandmarkEmbedding, weights: Array, scales: Array, k: int, rng: np.random.Generator
) -> Voters:
    """Cluster the directions of the leading modes, each mode multiplied by its entry in ``scales``.

    There are ``k`` clusters, or fewer if the points have fewer distinct directions.
    """
    modes = slice(len(scales))
    centres = cluster_directions(embedding.coordinates[:, modes] * scales, weights, k, rng)
    votes = embedding.extension[:, modes] * scales @ centres.T
    return Voters(embedding.landmarks, embedding.sigma, votes / np.abs(votes).max())


def cluster_directions(rows: Array, weights: Array, k: int, rng: np.random.Generator) -> Array:
    """Return unit vectors for at most k clusters of the rows' directions."""
    return unit_rows(kmeans(unit_rows(rows), weights, k, rng, restarts=10).astype(float))
