"""Letting the scribbles say which of the filter bank's features matter."""

import numpy as np

from ...spectral.embedding import descending_eigh
from ...spectral.kernel import landmark_links, landmark_spread
from ...spectral.spreading import Examples
from ...utils.types import Array
from .sample import Sample

# Of each group before the scribbles have their say. Textures are many, so each counts for less.
_WEIGHTS = {
    "colour": 2.5,
    "pixel": 2.5,
    "position": 0,  # it keeps the weight that the user gave it
    "flat": 2,
    "contrast": 2,
    "ridges": 2.5,
    "slices": 2.5,
    "extremes": 1.3,
    "top-hats": 2,
    "spots": 2,
    "polarity": 2,
    "texture": 1.1,
    "coarse texture": 1.3,
    "learned": 6.5,
}
_STEADY = 0.06  # groups that vary less are not amplified any further
# Limits to the ratio of variance between classes to that within. A few strokes can miss a feature
# that matters, and can make another look perfect.
_LEAST_RATIO, _MOST_RATIO = 0.2, 33
_PROBES, _PARZEN_WIDTH = 256, 0.4  # scribbled pixels; and of their spread, over the classes
# Below this overlap of the classes' colours, other features fade, down to this share of their say.
_SOME_OVERLAP, _LEAST_CONTEXT = 0.05, 0.1
_ACROSS_IMAGES = 0.2  # colour's say with several images, between which stain and exposure vary
_MANY_DABS = 20  # in each class; with these, all features have their full say
_NO_OVERLAP = 0.01  # below this, colour has shown that it holds across the images
_FEW_GUESSES = 30  # a class that is guessed less often counts for less
_SUMS, _SUMS_WITH_LEARNED = 12, 21  # more gain little, and labelling takes longer with each
# With few strokes, so many of the sums are discriminants, with up to this share of the variance.
_DISCRIMINANTS, _DISCRIMINANT_SHARE = 3, 0.7
_CURVED = 10  # times Fisher's ratio; a class on both sides of another gives about 100
_SHRINKAGE = 0.05  # of the variance within classes, which few strokes show in few directions


def weigh_features(
    groups: list[tuple[str, int]], sample: Sample, known: Examples, unknown: Array
) -> Array:
    """Return the (feature, the bank's feature) mixing: colour, sums of the rest, and position.

    Each feature counts by Fisher's ratio. The sums are the principal components of the outcome,
    and its linear discriminants while strokes are too few to teach a curved border.
    """
    names, counts = zip(*groups, strict=True)
    kinds, group = np.repeat(names, counts), np.repeat(np.arange(len(groups)), counts)
    shares = np.append(known.weights, np.full(len(unknown), 1 / len(unknown)))
    covariance = np.cov(np.vstack([known.points, unknown]).T, aweights=shares, bias=True)
    variances = covariance.diagonal()
    is_colour, is_position = kinds == "colour", kinds == "position"
    ratios, shows_colour = _fisher_ratios(known), np.isin(kinds, ("colour", "pixel", "flat"))
    overlap = _overlap(known._replace(points=known.points[:, is_colour]))
    # Fisher's ratio misses a class of several colours, such as both bright and dark spots.
    earned = (1 - overlap) / (2 * overlap + 1 / _MOST_RATIO)
    curvature = max(earned / ratios[is_colour].max(), 1)
    ratios[shows_colour] *= curvature
    # Where colour alone parts the strokes, the rest would only mislead at borders.
    ratios[~shows_colour] *= np.clip(overlap / _SOME_OVERLAP, _LEAST_CONTEXT, 1)
    # A few strokes can differ by chance in any of the other features, and most in the broadest.
    evidence = stroke_evidence(sample)
    ratios[~shows_colour] *= np.sqrt(evidence)
    ratios[np.isin(kinds, ("extremes", "learned"))] *= evidence
    if len(sample.stacks) > 1 and overlap > _NO_OVERLAP:
        ratios[shows_colour | (kinds == "extremes")] *= _ACROSS_IMAGES
    gains = np.array([_WEIGHTS[kind] for kind in kinds]) * np.sqrt(ratios)
    gains /= np.sqrt(np.bincount(group, variances)[group] + _STEADY**2)
    gains /= np.sqrt(_divisor(gains**2 @ variances))

    is_summed = ~(is_colour | is_position)
    _, directions = descending_eigh((covariance * gains * gains[:, None])[is_summed][:, is_summed])
    count = _SUMS_WITH_LEARNED if "learned" in names else _SUMS
    count += -int(is_colour.sum()) % 3  # the classifier takes features in threes, so these are free
    scaled = np.diag(np.where(is_position, 1, gains))
    mixing = np.vstack([scaled[is_colour], directions[:, :count].T @ scaled[is_summed]])
    # Colours that only a curved border parts would leave the discriminants to chance differences.
    if evidence < 1 and curvature < _CURVED:
        discriminants = _discriminants(known._replace(points=known.points @ mixing.T)) @ mixing
        variance = np.trace(discriminants @ covariance @ discriminants.T)
        discriminants *= np.sqrt(_DISCRIMINANT_SHARE * (1 - evidence) / _divisor(variance))
        mixing[-len(discriminants) :] = discriminants  # in place of the weakest sums
    return np.vstack([mixing, scaled[is_position]])


def stroke_evidence(sample: Sample) -> float:
    """Return how much paint there is, from 0 to 1, where it shows well how the classes vary."""
    return min(float(sample.whole_strokes.sizes.sum()) / len(sample.classes) / _MANY_DABS, 1)


def with_guesses(known: Examples, unknown: Array, guesses: Array) -> Examples:
    """Add other points, with the classes that a first fit gave them, as half of the examples.

    A few strokes hide how much a class varies, and so make features look better than they are.
    """
    counts = np.maximum(np.bincount(guesses), _FEW_GUESSES)
    weights = np.append(known.weights, 1 / counts[guesses] / (known.targets.max() + 1))
    targets = np.append(known.targets, guesses)
    return Examples(np.vstack([known.points, unknown]), targets, weights / weights.sum())


def _divisor(variance: float) -> float:
    """Rounding gives even equal pixels a variance, and dividing by it would overflow the model."""
    return variance if variance > 1e-12 else 1


def _overlap(known: Examples) -> float:
    """Return how mixed the two classes that are most alike are: 0 if apart, 1 if the same."""
    points, targets, weights = known
    picks = np.searchsorted(weights.cumsum(), (np.arange(_PROBES) + 0.5) / _PROBES)
    points, members = points[picks], np.eye(targets.max() + 1)[targets[picks]]
    links = landmark_links(
        points, points, _PARZEN_WIDTH * landmark_spread(points) / members.shape[1]
    )
    confusion = members.T @ links @ members / np.maximum(members.sum(axis=0), 1)[:, None]
    np.fill_diagonal(confusion, 0)
    return min(float((confusion + confusion.T).max()), 1)


def _class_shares(known: Examples) -> Array:
    """Return (class, n) weights that average over each class."""
    members = np.eye(known.targets.max() + 1)[:, known.targets] * known.weights
    return np.asarray(members / members.sum(axis=1, keepdims=True))


def _discriminants(known: Examples) -> Array:
    """Return the (direction, feature) axes along which the classes lie furthest apart."""
    points, targets, weights = known
    means = _class_shares(known) @ points
    residuals = points - means[targets]
    within = (residuals.T * weights) @ residuals
    within += (_SHRINKAGE * np.trace(within) + 1e-9) * np.eye(len(within))
    normals = np.linalg.solve(within, (means - means.mean(axis=0)).T)
    axes, lengths, _ = np.linalg.svd(normals, full_matrices=False)
    return np.asarray((axes * lengths).T[: min(len(means) - 1, _DISCRIMINANTS)])


def _fisher_ratios(known: Examples) -> Array:
    """Return each feature's mean ratio over pairs of classes; those that are alike count most."""
    points, targets, _ = known
    members = _class_shares(known)
    means = members @ points
    variances = members @ (points - means[targets]) ** 2
    a, b = np.triu_indices(len(means), 1)
    between, within = (means[a] - means[b]) ** 2 / 4, (variances[a] + variances[b]) / 2
    ratios = between / (within + between / _MOST_RATIO + 1e-12)
    return np.asarray(np.average(ratios, 0, 1 / (ratios.sum(axis=1) + 1e-9)) + _LEAST_RATIO)
