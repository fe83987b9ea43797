"""Checking a fit for the usual faults, each with the change that mends it."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import cast

import numpy as np

from ..advice import Advice, Verdict
from ..clustering.sigma_search import LANDMARKS, SigmaSearch
from ..methods.base import Fit, Labeller
from ..methods.classes.labeller import ModelLabeller
from ..methods.classes.unaided import EMPTY, ClassFit, Clustering
from ..methods.regions.fit import RegionFit
from ..methods.scribbles.fit import ScribbleFit
from ..methods.spectrum import Spectrum
from ..model.drift import far_share_of
from ..recipes.names import REASONS
from ..settings import Settings
from ..spectral.criteria import clear_counts, matched_overlap
from ..utils.blas import single_threaded_blas
from ..utils.progress import Report, Stages, ignore
from ..utils.types import Array
from .seeds import AGREEING, seed_agreements, tried_seeds
from .specks import find_speck

_POOR_APPROXIMATION = 0.1
_MANY_MISSED = 0.2  # of the scribbled pixels; with fewer, learned features seldom gain much
_SOME_FAR, _SOME_CONTRAST = 0.002, 0.02


def judge_fit(fit: Fit, labeller: Labeller, report: Report) -> Verdict:
    spectrum = cast("Spectrum", labeller.spectrum)
    k = spectrum.n_classes
    if isinstance(fit, RegionFit):
        natural = max(frame.tree.natural_count() for frame in fit.frames.values())
        return Verdict(
            f"The image's own borders suggest {natural} {'regions' if natural > 1 else 'region'}."
        )
    if not isinstance(fit, ClassFit) or not isinstance(labeller, ModelLabeller):
        return _judge_scribbles(cast("ScribbleFit", fit), report)
    with single_threaded_blas():
        clustering, _ = fit.choose(labeller.model.settings.n_classes, Stages())
        if fit.is_empty or clustering.most_classes == 1:
            return Verdict(EMPTY if fit.is_empty else "The image is constant.")
        gaps, landmarks = clustering.search.gaps, labeller.model.classifier.landmarks
        good = [count for count in clear_counts(gaps) if count <= clustering.most_classes]
        far = far_share_of(clustering.points[0], landmarks)
        agreements, speck = seed_agreements(fit, labeller, report), find_speck(clustering, labeller)
        # One fault shows as those after it too, so only the first is reported.
        checks = (
            _on_width(clustering.search, labeller),
            _on_landmarks(fit.settings, spectrum, far),
            _on_count(clustering, labeller, good if good and k < good[-1] else []),
            # A class that this seed has missed would otherwise look like one too many.
            _on_seed(fit.settings, agreements),
            _on_count(clustering, labeller, good),
        )
        advice = next(chain(*checks), None)
    stability = float(np.median(agreements[0, 1:]))
    findings = [
        f"Class {speck} is only a speck, and may be dirt." if speck else _finding(k, good, gaps)
    ]
    if fit.settings.features is None and clustering.recipe in REASONS:
        findings.append(REASONS[clustering.recipe])
    if stability < AGREEING:
        findings.append("Other seeds give other labels.")
    if not good:
        findings.append("If these are not the classes that you mean, draw a few strokes in each.")
    by_count = dict(enumerate(gaps.tolist(), start=2))
    return Verdict(
        " ".join(findings),
        advice,
        by_count,
        stability,
        far,
        is_distinct=k in good,
        speck=speck or None,
    )


def _judge_scribbles(fit: ScribbleFit, report: Report) -> Verdict:
    finding = f"Your scribbles name {len(fit.sample.classes)} classes."
    with single_threaded_blas():
        error = fit.held_out_error(report)
    if error is not None:
        finding += f" Left out in turn, {1 - error:.0%} of their paint is labelled right."
    finding += " Paint over mistakes to correct them."
    if (error or 0) < _MANY_MISSED or fit.labellers[0].model.settings.features == "learned":
        return Verdict(finding)
    reason = "These features do not tell the scribbled classes apart well."
    return Verdict(
        finding, Advice("features", reason, "Use learned features", {"features": "learned"})
    )


def _finding(k: int, good: list[int], gaps: Array) -> str:
    if k in good:
        others = " or ".join(str(count) for count in good if count != k)
        return f"Clear gap: {k} classes stand apart." + (
            f" {others} would work too." if others else ""
        )
    if good:
        return f"Weak gap at {k}; the clearest is at {good[-1]}."
    widest = " or ".join([str(at + 2) for at in np.argsort(-gaps) if at + 2 != k][:2])
    return f"Weak gap: the shades blend, so no number of classes stands out. Also try {widest}."


def _on_count(clustering: Clustering, labeller: ModelLabeller, good: list[int]) -> Iterator[Advice]:
    k = cast("Spectrum", labeller.spectrum).n_classes
    if not good or k == (best := good[-1]):
        return
    # A class can lack a gap and still be real, so the image's contrast gets a say too.
    codebook = clustering.search.codebook
    current = labeller.model.classify(codebook.codewords.T)
    other = clustering.search.rank(best, ignore)[0].classifier.predict(codebook.codewords.T)
    gain = (
        codebook.contrast * ((current[:, None] == current) * 1 - (other[:, None] == other))
    ).sum()
    if gain > (_SOME_CONTRAST if k < best else -_SOME_CONTRAST):
        reason = "One class holds several looks." if k < best else "Some classes look the same."
        yield Advice("count", reason, f"Use {best} classes", {"n_classes": best})


def _on_width(search: SigmaSearch, labeller: ModelLabeller) -> Iterator[Advice]:
    spectrum = cast("Spectrum", labeller.spectrum)
    if (sigma := search.settings.sigma) is None:
        return
    searched = SigmaSearch(search.codebook, search.landmarks, replace(search.settings, sigma=None))
    best = searched.rank(spectrum.n_classes, ignore)[0]
    codewords = search.codebook.codewords[search.codebook.typical_pixels()].T
    overlap = matched_overlap(
        best.classifier.predict(codewords), labeller.model.classify(codewords)
    )
    cuts_better = best.score[1] > max(spectrum.sigma_search.values()) and overlap < AGREEING
    # A kernel that cannot reach from one landmark to the next leaves the graph in pieces, and
    # rounding decides how those are grouped. So its labels may be good or bad, and are no guide.
    if cuts_better or (
        _lacks_landmarks(spectrum) and not _lacks_landmarks(replace(spectrum, graph=best.embedding))
    ):
        kind = "narrow" if sigma < np.median(best.embedding.sigma) else "wide"
        effect = {"narrow": "odd pixels take classes", "wide": "close colours run together"}[kind]
        yield Advice(kind, f"The kernel is too {kind}: {effect}.", "Set σ to auto", {"sigma": None})


def _lacks_landmarks(spectrum: Spectrum) -> bool:
    return spectrum.landmark_error() > _POOR_APPROXIMATION


def _on_landmarks(settings: Settings, spectrum: Spectrum, far: float) -> Iterator[Advice]:
    count = settings.n_landmarks or LANDMARKS
    if far > _SOME_FAR and settings.sampler != "kmeans":
        reason = f"{far:.1%} of the pixels lie far from every landmark."
        yield Advice("far", reason, "Spread the landmarks", {"sampler": "kmeans"})
    elif count < 256 and (_lacks_landmarks(spectrum) or count < 2 * spectrum.n_classes):
        more, reason = min(4 * max(count, 16), 256), "There are too few landmarks for this image."
        yield Advice("landmarks", reason, f"Use {more} landmarks", {"n_landmarks": more})


def _on_seed(settings: Settings, agreements: Array) -> Iterator[Advice]:
    allies = (agreements >= AGREEING).sum(axis=1)
    best = int(np.argmax(allies + agreements.mean(axis=1)))
    if allies[best] > len(allies) / 2 and agreements[0, best] < AGREEING:
        seed = tried_seeds(settings)[best]
        yield Advice(
            "seed", "Most seeds agree on another result.", f"Use seed {seed}", {"seed": seed}
        )
