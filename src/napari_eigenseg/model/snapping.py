"""Class scores that neighbours have a say in, so that borders snap to the image's edges."""

from typing import cast

import numpy as np

from ..arrays.stack import Box, Stack
from ..features.atrous import FLATTEN, atrous_filter
from ..features.cache import feature_columns
from ..features.surroundings.bank import HUES, MARGIN
from ..features.surroundings.grid import Grid, strips
from ..features.surroundings.pyramid import doubling
from ..features.surroundings.resampling import Brackets, Corner, between, widen
from ..features.surroundings.source import Patch, SurroundingFeatures, planes_of
from ..spectral.classifier import KernelClassifier
from ..utils.jit import compiled
from ..utils.types import Array
from .pixel_model import PixelModel
from .splits import Scores

_LEVELS = 3  # of smoothing, which reaches 7 nodes: the filter bank's margin
# Smoothing stops at steps in colour, and at steep ones in the scores, as these gains scale them.
_COLOUR_GAIN, _SCORE_GAIN = np.float32(3), np.float32(0.2)
_SMOOTHED = np.float32(0.7)  # the smoothed scores' share; the rest keeps thin things alive
_DOUBT = np.float32(1)  # a smaller lead, in logits, has the pixel itself scored
_DETAIL = np.float32(0.5)  # the share that this score then has
# A pixel is a thin thing or an edge, and scored alone, if its colour is this far from the nodes'
# and so many times the noise further.
_SHARP, _NOISE = 0.2, 2
_STRIP = 2**16  # pixels that are scored at a time, to stay in the cache


def snaps(model: PixelModel) -> bool:
    """Say whether a pixel's class depends on its neighbours' scores as well as its own."""
    sources = model.features.sources
    return len(sources) == 1 and isinstance(sources[0], SurroundingFeatures)


def score_box(model: PixelModel, stack: Stack, box: Box) -> Scores:
    features, classifier, is_snapped = model.features, model.classifier, snaps(model)
    columns = np.empty((features.count, 0), np.float32)
    if model.splits or not is_snapped:
        columns = feature_columns(features, stack, box)
    if is_snapped:
        source = cast("SurroundingFeatures", features.sources[0])
        values = _snapped_scores(source, classifier, stack, box)
    else:
        values = classifier.decision_function(columns)
    return Scores(values, columns, classifier, model.splits, model.classes, is_snapped)


def _snapped_scores(
    features: SurroundingFeatures, classifier: KernelClassifier, stack: Stack, box: Box
) -> Array:
    """Return (class, pixel) scores for a box, NaN where excluded.

    Every second pixel along Y and X is scored, and those scores are smoothed between the edges in
    colour. Only where they leave the class in doubt is each pixel scored itself.
    """
    scores = np.empty((classifier.coef.shape[1], *box.shape), np.float32)
    if box.within(stack) != box:
        scores.fill(np.nan)
    lines, bank = scores.reshape(len(scores), -1, box.shape[2]), features.bank
    unsmoothed = slice(bank.colour.count, bank.colour.count + min(bank.colour.count, HUES))
    sharp = np.float32(_SHARP + _NOISE * bank.colour.noise / bank.contrast)
    for plane, (z, rows, columns) in planes_of(stack, box):
        patch, top = features.patch(stack, plane, MARGIN), z * box.shape[1] + rows.start
        joined = _score_nodes(patch.nodes, patch.averaged.values[unsmoothed], classifier)
        for pixels in strips(patch.pixels, _STRIP):
            strip, corner = patch._replace(pixels=pixels), (top, columns.start)
            _score_pixels(strip, joined, unsmoothed, sharp, classifier, corner, lines)
            top += len(pixels[0].nodes)
    return scores.reshape(len(scores), -1)


def _score_nodes(nodes: Grid, colours: Array, classifier: KernelClassifier) -> Array:
    """Return the nodes' colours, followed by their smoothed scores."""
    hues, shape = len(colours), nodes.values.shape[1:]
    rough = classifier.decision_function(nodes.values.reshape(len(nodes.values), -1))
    rough = rough.reshape(-1, *shape)
    joined = np.empty((hues + len(rough), *shape), np.float32)
    np.multiply(colours, _COLOUR_GAIN, out=joined[:hues])
    np.multiply(rough, _SCORE_GAIN, out=joined[hues:])
    joined = atrous_filter(joined, doubling(_LEVELS), FLATTEN)
    joined[:hues] = colours
    joined[hues:] *= _SMOOTHED / _SCORE_GAIN
    joined[hues:] += np.multiply(rough, 1 - _SMOOTHED, out=rough)
    return joined


def _score_pixels(
    patch: Patch,
    joined: Array,
    hues: slice,
    sharp: np.float32,
    classifier: KernelClassifier,
    corner: Corner,
    out: Array,
) -> None:
    """Put a patch's scores in the (class, y, x) ``out``, from a corner on."""
    down, across = patch.fine.window(patch.pixels)
    colours, origin = patch.fine.values[hues], (down.start, across.start)
    brackets = patch.nodes.brackets(patch.pixels)
    y, x, shares = _interpolate_scores(joined, *brackets, colours, origin, sharp, corner, out)
    places, rest = (y + corner[0]) * out.shape[2] + (x + corner[1]), 1 - shares
    alone = shares * classifier.decision_function(patch.at(y, x))
    for scores, theirs in zip(out.reshape(len(out), -1), alone, strict=True):
        scores[places] = theirs + rest * scores.take(places)


@compiled
def _interpolate_scores(
    joined: Array,
    rows: Brackets,
    columns: Brackets,
    colours: Array,
    origin: Corner,
    sharp: np.float32,
    corner: Corner,
    out: Array,
) -> tuple[Array, Array, Array]:
    """Interpolate the scores that follow the colours in ``joined``; NaN for excluded pixels.

    The pixels' ``colours`` start at ``origin``, and their scores at ``corner``. Return the rows
    and columns of those that should be scored alone, and the share that those scores should have.
    """
    hues, height, width, count = len(colours), len(rows[0]), len(columns[0]), 0
    lines = np.empty((2, len(joined), width), np.float32)
    best, second = np.empty(width, np.float32), np.empty(width, np.float32)
    surprise, trust = np.empty(width, np.float32), np.empty(width, np.float32)
    ys, xs = np.empty(height * width, np.int64), np.empty(height * width, np.int64)
    shares = np.empty(height * width, np.float32)
    for y in range(height):
        upper, lower, down = widen(joined, rows, columns, y, lines)
        for x in range(width):
            best[x], second[x], surprise[x] = -np.inf, -np.inf, 0
        for hue in range(hues):
            for x in range(width):
                expected = between(lines[upper, hue, x], lines[lower, hue, x], down)
                surprise[x] += (
                    colours[hue, origin[0] + y, np.uint64(origin[1] + x)] - expected
                ) ** 2
        for f in range(hues, len(joined)):
            for x in range(width):
                score = between(lines[upper, f, x], lines[lower, f, x], down)
                score += surprise[x] - surprise[x]
                out[f - hues, corner[0] + y, np.uint64(corner[1] + x)] = score
                lesser = score if score < best[x] else best[x]
                second[x] = lesser if lesser > second[x] else second[x]
                best[x] = score if score > best[x] else best[x]
        for x in range(width):
            share = _DETAIL if best[x] - second[x] < _DOUBT else np.float32(0)
            trust[x] = np.float32(1) if surprise[x] > sharp * sharp else share
        for x in range(width):  # with no branch, which would often be guessed wrong
            at = np.uint64(count)
            ys[at], xs[at], shares[at] = y, x, trust[x]
            count += trust[x] > 0
    return ys[:count], xs[:count], shares[:count]
