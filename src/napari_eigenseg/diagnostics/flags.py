"""Reasons to doubt what a model made of one image."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..advice import Advice, Flag, Verdict
from ..arrays.cells import Cells, read_cells, scaled_cells
from ..arrays.stack import Stack
from ..model.baseline import Baseline, certainty, class_shares, flat_shares
from ..model.drift import far_share
from ..model.pixel_model import PixelModel
from ..model.splits import Scores
from ..preprocessing.normalization.levels import Levels
from ..utils.types import Array

_MANY_FAR = 0.05
_UNSEEN = {3: 0.05, 4: 0.015}  # the area that may lie so many twelfths of the range from all looks
_FLAT, _FLATTER = 0.02, 3  # of the area, and times the usual share
_FAINT = (0.22, 0.65)  # of the usual contrast. Fainter cells are a control's autofluorescence.
_LOST = 0.4  # of the area that stands out, which includes its rims
_LESS_CERTAIN = 0.08  # about three times the scatter between images that are labelled well
_NOVEL = 0.002  # of the area
_ALL, _MINOR = 0.99, 1 / 1.5  # of the image; and of the commonest class's usual share
_UNLIT = 0.2  # of the usual ground
_NEUTRAL = 0.08  # the most by which glass's channels differ


def find_flags(stack: Stack, model: PixelModel, scores: Scores) -> tuple[Flag, ...]:
    """Check an image, given the scores of some of its pixels. A negative control passes."""
    if not scores.values.size and not len(scaled_cells(stack).means):
        return (Flag("empty", "Every pixel is masked, transparent or NaN."),)
    # Models of formats 1 and 2 have only their landmarks to go by. Tiles may miss a tight mask.
    if model.baseline is None or not scores.values.size:
        share = far_share(stack, model.features, model.classifier.landmarks)
        return (_unseen(share),) if share >= _MANY_FAR else ()
    return tuple(_Check(stack, model, model.baseline, scaled_cells(stack), scores).flags())


def judge_image(stack: Stack, model: PixelModel, flags: tuple[Flag, ...]) -> Verdict:
    share = far_share(stack, model.features, model.classifier.landmarks)
    if not flags:
        return Verdict("This image looks like those that the model was fitted on.", far_share=share)
    advice = Advice("far", " ".join(flag.reason for flag in flags), "Fit a new model", {})
    return Verdict("The model may not suit this image.", advice, far_share=share, flags=flags)


def _unseen(share: float) -> Flag:
    return Flag("unseen", f"{share:.0%} of the image looks like nothing that the model knows.")


@dataclass(frozen=True)
class _Check:
    stack: Stack
    model: PixelModel
    baseline: Baseline
    cells: Cells
    scores: Scores

    def flags(self) -> Iterator[Flag]:
        if len(self.cells.means):
            if self._is_unlit():
                yield Flag("empty", "The field is empty and far darker than usual. Was it lit?")
                return
            if self._is_empty():
                yield Flag("empty", "The field is empty.")
                return
            yield from [*self._clipping()] or self._faintness()  # clipping upsets the contrast
            if any((self._distances >= steps).mean() >= area for steps, area in _UNSEEN.items()):
                yield _unseen((self._distances >= min(_UNSEEN)).mean())
        yield from self._takeover()
        sure, usual = certainty(self.scores), self.baseline.certainty
        # An unaided border may lie close to a known look, of which this image merely has more.
        is_explained = not self.scores.are_logits and (self._distances >= 2).sum() <= _NOVEL * len(
            self._distances
        )
        if sure < usual - _LESS_CERTAIN and not is_explained:
            yield Flag(
                "unsure",
                f"The model is sure of {sure:.0%} of each class on average, against {usual:.0%} "
                "in the fitted images.",
            )

    @cached_property
    def _levels(self) -> Levels:
        return Levels.of(self.cells, self.baseline.is_bright)

    @cached_property
    def _distances(self) -> Array:
        """Brighter glass, or a darker dark level, is background all the same."""
        looks, nearer = self.baseline.looks, np.minimum if self.baseline.is_bright else np.maximum
        clipped = Cells(nearer(self.cells.means, looks.origin), self.cells.deviations)
        return np.asarray(np.minimum(looks.distances(self.cells), looks.distances(clipped)))

    @cached_property
    def _shares(self) -> Array:
        return class_shares(self.scores)

    def _is_unlit(self) -> bool:
        """Matching the exposure would brighten a camera's own noise into a likely ground."""
        usual, is_alike = self.baseline, self.stack.dtype.name == self.model.signature.dtype
        if not is_alike or self._levels.objects.any():
            return False
        stored = np.median(read_cells(self.stack).means, axis=0)
        # A dark field's ground is next to nothing, lit or not.
        is_lit = usual.looks.origin > np.maximum(usual.contrast / 2, usual.looks.step)
        return bool((is_lit & (stored < _UNLIT * usual.looks.origin)).all())

    def _is_empty(self) -> bool:
        """A control has a specimen that lacks one class, or is the dark half of two classes."""
        levels, usual = self._levels, self.baseline
        if levels.objects.any() or self._shares.max() < _ALL or not usual.contrast.any():
            return False
        if not levels.noise.any():
            return bool(
                usual.flat[0] < _FLAT
            )  # in drawings and thresholded images, so is a control
        if self.stack.is_rgb and usual.is_bright:
            return bool(np.ptp(levels.ground) < _NEUTRAL * levels.ground.max())
        return len(self._shares) > 2 and self.stack.mask is None and not self._has_taken_over

    def _clipping(self) -> Iterator[Flag]:
        blank, saturated = shares = flat_shares(self.cells)
        usual = self.baseline.flat  # where the fitted images are cut off too, that is their nature
        is_blank, is_saturated = (shares > _FLAT + _FLATTER * usual) & (usual < _FLAT)
        if is_blank:
            reason = f"{blank:.0%} of the image is blank: not scanned, or cut off at black."
            yield Flag("blank", reason)
        if is_saturated:
            yield Flag("saturated", f"{saturated:.0%} of the image is saturated.")

    def _faintness(self) -> Iterator[Flag]:
        levels, usual = self._levels, self.baseline.contrast
        strengths = levels.objects / np.where(usual > 0, usual, np.inf)
        if self.stack.is_rgb and self.baseline.is_bright:  # one channel alone is a matter of hue
            strengths = np.where(usual == usual.max(), levels.objects.sum() / (usual.sum() or 1), 1)
        for channel in np.flatnonzero((strengths > _FAINT[0]) & (strengths < _FAINT[1])):
            heights = np.abs(self.cells.means[:, channel] - levels.ground[channel])
            are_new = self._distances[heights >= levels.objects[channel]] >= 2
            lesser = min(levels.share[channel], 1 - levels.share[channel])
            if 1 - self._shares.max() < _LOST * lesser or are_new.mean() > 0.5:
                name = self.stack.channel_names[self.stack.channels[channel]]
                where = f" in '{name}'" if usual[1:].size and not self.stack.is_rgb else ""
                reason = f"The signal{where} has {strengths[channel]:.0%} of its usual strength."
                yield Flag("faint", reason)
                return

    @property
    def _has_taken_over(self) -> bool:
        usual, winner = self.baseline.shares, self._shares.argmax()
        return bool(self._shares[winner] >= _ALL and usual[winner] < _MINOR * usual.max())

    def _takeover(self) -> Iterator[Flag]:
        if self._has_taken_over and (label := self.model.classes[self._shares.argmax()]):
            yield Flag("takeover", f"'{self.model.legend[label].name}' takes the whole image.")
