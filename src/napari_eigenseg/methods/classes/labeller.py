"""A model, set to work on one image."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from ...arrays.scribbles import Scribbles
from ...arrays.stack import Box, Stack, Zyx
from ...arrays.tiling import TileWork, some_tiles, tiles
from ...features.cache import feature_columns, keep_features
from ...model.legend import Legend, carry_styles
from ...model.pixel_model import PixelModel
from ...model.snapping import score_box, snaps
from ...spectral.classifier import KernelClassifier
from ...spectral.kernel import squared_distances
from ...utils.threads import map_threaded
from ...utils.types import Array
from ..spectrum import Spectrum
from .tally import Tally

if TYPE_CHECKING:
    from ..base import Labeller

_SEARCHED_TILES, _SEARCHED_PIXELS = 12, 4096


@dataclass(frozen=True)
class ModelLabeller:
    stack: Stack
    model: PixelModel
    spectrum: Spectrum | None = None  # a saved model has none
    notes: tuple[str, ...] = ()
    scribbles: Scribbles | None = None  # they overrule the model

    @property
    def halo(self) -> Zyx:
        return self.model.features.halo(self.stack)

    @property
    def legend(self) -> Legend:
        return self.model.legend

    def labels(self, tally: Tally | None = None) -> TileWork:
        model, scribbles, classify = self.model, self.scribbles, self.model.predictor()
        if self.spectrum:  # so that a re-cut is quick
            keep_features(self.stack, model.features)

        def label(stack: Stack, box: Box) -> Array:
            if snaps(model):
                labels = (scores := score_box(model, stack, box)).labels()
                columns = scores.values
                if tally:
                    tally.add_scores(box, scores.values)
            else:
                labels = classify(columns := feature_columns(model.features, stack, box))
                if tally:
                    tally.add_features(box, columns)
            if scribbles is not None:
                at, drawn = scribbles.under(box)
                is_set = np.isfinite(columns[0, at]) & np.isin(drawn, [*model.legend])
                labels[at[is_set]] = drawn[is_set]
            return labels.reshape(box.shape)

        return label

    def confidence(self) -> TileWork:
        model, scribbles = self.model, self.scribbles

        def work(stack: Stack, box: Box) -> Array:
            scores = score_box(model, stack, box)
            values = scores.confidence()
            if scribbles is not None:
                at, _ = scribbles.under(box)
                values[at] = np.isfinite(scores.values[0, at])
            return values.reshape(box.shape)

        return work

    def probabilities(self) -> TileWork:
        """Return work that gives (class, z, y, x) probabilities, by ascending label."""
        model, scribbles, labels = self.model, self.scribbles, np.array(sorted(self.legend))

        def work(stack: Stack, box: Box) -> Array:
            values = (scores := score_box(model, stack, box)).probabilities()
            if scribbles is not None:
                at, drawn = scribbles.under(box)
                is_set = np.isfinite(scores.values[0, at]) & np.isin(drawn, labels)
                values[:, at[is_set]] = labels[:, None] == drawn[is_set]
            return values

        return work

    def eigenvectors(self, which: slice) -> TileWork:
        features, graph = self.model.features, cast("Any", self.spectrum).graph
        classifier = KernelClassifier(graph.landmarks, graph.sigma, graph.extension[:, which])
        return lambda stack, box: classifier.decision_function(
            feature_columns(features, stack, box)
        )

    def landmarks(self) -> Array:
        """Find the pixel most like each landmark, among some that are spread over the image."""
        stack = self.stack

        def draw(box: Box) -> Array:
            columns = feature_columns(self.model.features, stack, box)
            picks = np.flatnonzero(np.isfinite(columns[0]))
            picks = np.random.default_rng(0).permutation(picks)[:_SEARCHED_PIXELS]
            places = np.transpose(np.unravel_index(picks, box.shape)) + box.start
            return np.hstack([np.insert(places, 0, box.frame, axis=1), columns[:, picks].T])

        found = np.concatenate(map_threaded(draw, some_tiles(stack, _SEARCHED_TILES, self.halo)))
        if not len(found):  # a tight mask has slipped through
            found = np.concatenate(map_threaded(draw, tiles(stack, self.halo)))
        nearest = squared_distances(found[:, 4:], self.model.classifier.landmarks).argmin(axis=0)
        return np.asarray(found[nearest, :4], int)

    def with_model(self, model: PixelModel) -> "ModelLabeller":
        """Return the cut of an edited model. The spectrum's points follow their classes."""
        spectrum = self.spectrum and replace(
            self.spectrum, embedding_labels=model.classify(self.spectrum.points.T)
        )
        return replace(self, model=model, spectrum=spectrum)

    def styled_after(self, *earlier: "Labeller") -> "ModelLabeller":
        if self.scribbles is not None:  # the scribbles name the classes, whatever k is
            return self
        spectrum, models = (
            cast("Spectrum", self.spectrum),
            (cast("PixelModel", labeller.model) for labeller in earlier),
        )
        before = ((model.legend, model.classify(spectrum.points.T)) for model in models)
        legend = carry_styles(before, spectrum.embedding_labels, spectrum.weights)
        return replace(self, model=replace(self.model, legend=legend))
