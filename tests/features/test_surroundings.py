"""The filter bank gives a pixel the same features, however it is asked."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scenes import noisy, phases
from scipy import sparse

from napari_eigenseg import Settings, segment
from napari_eigenseg.arrays.stack import Box, Stack
from napari_eigenseg.features.surroundings import bank
from napari_eigenseg.model import snapping
from napari_eigenseg.pipeline.request import Request
from napari_eigenseg.utils.progress import Stages


@pytest.fixture(scope="module")
def scene():
    truth = phases(3, 121)[:, :100]
    image = noisy(np.dstack([truth, truth % 2, -truth]), 0.5)
    image[np.random.default_rng(0).random(truth.shape) < 0.01] = image[40:60, :30] = np.nan
    scribbles = truth * (np.indices(truth.shape) % 15 < 3).all(axis=0)
    return image, segment(image, axes="YXC", spacing=(1, 1), scribbles=scribbles).model


@pytest.fixture
def described(monkeypatch):
    boxes, describe = [], bank.FilterBank.describe

    def noting(self, stack, box, *margin):
        boxes.append(box)
        return describe(self, stack, box, *margin)

    monkeypatch.setattr(bank.FilterBank, "describe", noting)
    return boxes


@pytest.mark.parametrize("spacing", [(1, 1), (2, 2), (0.3, 1.3)])
def test_strips_leave_no_seams_and_holes_do_not_grow(scene, spacing, monkeypatch):
    image, model = scene
    whole = model.apply(image, axes="YXC", spacing=spacing).probabilities
    assert_allclose(whole.sum(axis=0), np.isfinite(image[..., 0]), atol=1e-5)
    for module in (bank, snapping):
        monkeypatch.setattr(module, "_STRIP", 1500)
    assert_array_equal(model.apply(image, axes="YXC", spacing=spacing).probabilities, whole)


def test_a_fit_on_a_large_image_sees_what_labelling_will_and_little_else(described):
    image = np.tile(noisy(phases(2, 200), 0.3).astype("f4"), (10, 10))
    rows, columns = np.array([[0, 1999, 1023, *[700] * 1200], [0, 1999, 512, *range(300, 1500)]])
    scribbles = sparse.coo_array((1 + (rows == 700), (rows, columns)), image.shape)
    fit = Request.of([Stack.of(image)], None, Settings(), [scribbles]).fit(Stages())
    assert max(max(box.shape) for box in described) <= 512
    assert sum(np.prod(box.shape) for box in described) < image.size / 10

    labeller, (rows, columns) = fit.labellers[0], fit.sample.places[:, 3:].T
    for top in (0, 660, 1900):
        band = labeller.model.features.transform(
            labeller.stack, [Box(0, (0, top, 0), (1, 100, 2000))]
        )
        inside = (rows >= top) & (rows < top + 100)
        found = band[:, 0, 0, rows[inside] - top, columns[inside]].T
        assert inside.any()
        assert_allclose(found, fit.values[inside], atol=1e-4)


def test_a_small_image_is_described_once_for_the_fit_and_the_labels(described):
    truth = np.tile(phases(2, 100), (1, 11))
    segment(noisy(truth, 0.3), scribbles=truth * (np.indices(truth.shape) % 50 < 3).all(axis=0))
    assert len(described) > 1
    assert sum(np.prod(box.shape) for box in described) == truth.size
