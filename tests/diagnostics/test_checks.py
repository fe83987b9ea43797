"""Verdicts and advice."""

import numpy as np
import pytest
from scenes import discs, matched_iou, noisy, phases, three_greys

from napari_eigenseg import segment
from napari_eigenseg.diagnostics.seeds import seed_agreements
from napari_eigenseg.io import phantoms
from napari_eigenseg.utils.progress import ignore


def with_specks(k, radius):
    return np.where(discs(2, radius), k, phases(k - 1))


def faults():
    image, truth = three_greys()
    yield "count", image, truth, {"n_classes": 2}
    yield "count", image, truth, {"n_classes": 9}
    yield "narrow", image, truth, {"sigma": 0.01}
    yield "wide", noisy(np.array([0, 0, 1, 2, 20])[phases(4)], 0.1), phases(4), {"sigma": 1}
    spectra, truth = np.random.default_rng(4).normal(size=(8, 6)), phases(7, seed=2)
    yield "landmarks", noisy(spectra[truth], 0.5), truth, {"n_landmarks": 8}
    colours, truth = np.array([[0, 0, 0], [0, 0, 0], [1, 1, 0], [0, 1, 3]]), with_specks(3, 5)
    options = {"sampler": "uniform", "n_landmarks": 16}
    yield "far", noisy(colours[truth], 0.1), truth, options
    yield "seed", noisy(with_specks(5, 4), 0.4), with_specks(5, 4), {"seed": 6}


@pytest.mark.parametrize(
    ("kind", "image", "truth", "options"),
    [*faults()],
    ids=lambda v: v if isinstance(v, str) else "",
)
def test_following_advice_improves_the_result(kind, image, truth, options):
    options = {"n_classes": truth.max(), "axes": "YXC"[: image.ndim]} | options
    before = segment(image, **options)
    advice = before.verdict().advice
    assert advice.kind == kind
    after = segment(image, **options | advice.changes)
    assert matched_iou(truth, after.labels) > matched_iou(truth, before.labels) + 0.05


@pytest.mark.parametrize("seed", range(6))
def test_a_narrow_kernel_is_blamed_however_its_pieces_fall(seed):
    image = noisy(50.0 * phases(3, seed=seed), 7, seed)
    assert segment(image, 3, sigma=0.01).verdict().advice.kind == "narrow"


@pytest.mark.parametrize("image", [three_greys()[0], phantoms.grains().image, noisy(discs(), 0.1)])
def test_a_clean_image_gets_no_advice(image, method):
    result = segment(image, method=method)
    verdict = result.verdict()
    assert verdict.advice is None
    assert str(verdict).startswith(f"Clear gap: {result.spectrum.n_classes} classes")
    assert verdict.stability > 0.95
    assert result.model.verdict(image[::-1]).advice is None


def test_a_gradient_has_a_weak_gap():
    verdict = segment(noisy(np.indices((120, 120))[0], 2), 3).verdict()
    assert (verdict.finding[:8], verdict.advice) == ("Weak gap", None)


@pytest.mark.parametrize("other", [[[0, 0, 9], [0, 9, 0]], [[14, 0, 0], [25, 0, 0]]])
def test_a_model_notices_another_kind_of_image(other):
    truth = phases(2)
    model = segment(noisy(np.array([[9, 0, 0], [0, 9, 9]])[truth - 1], 0.3)).model
    image = noisy(np.array(other)[truth - 1], 0.3)
    assert model.verdict(image).advice.kind == "far"
    assert (
        matched_iou(truth, segment(image).labels) > matched_iou(truth, model.predict(image)) + 0.15
    )


def test_a_local_kernel_has_a_verdict_but_no_bounds():
    result = segment(three_greys()[0], 3, kernel="local")
    assert result.verdict().finding.startswith("Clear gap")
    assert result.spectrum.errors is None


def test_more_seeds_are_tried_only_if_the_first_ones_differ():
    cuts = segment(three_greys()[0]), segment(noisy(with_specks(5, 4), 0.4), 5, seed=6)
    assert [len(seed_agreements(cut.fit, cut.labeller, ignore)) for cut in cuts] == [3, 5]
