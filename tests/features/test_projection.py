"""Which directions among a few channels become features."""

import numpy as np
import pytest
from scenes import discs, matched_iou, noisy, phases

from napari_eigenseg import segment


def test_directions_of_white_noise_are_dropped_unless_all_are_asked_for():
    image = noisy(np.random.default_rng(0).normal(size=(5, 8))[truth := phases(4)], 0.5)
    auto, whole = (segment(image, 4, axes="YXC", reduce=reduce) for reduce in (None, "none"))
    assert (
        len(auto.model.features.projection.components),
        len(whole.model.features.projection.components),
    ) == (3, 8)
    assert matched_iou(truth, auto.labels) > matched_iou(truth, whole.labels) - 0.005


@pytest.mark.parametrize("radius", [2, 8])
def test_every_marker_of_its_own_is_kept_however_rare(radius):
    common = [phases(2, seed=seed) for seed in range(5)]
    image = noisy(np.stack([*common, discs(3, radius) * 2.0]), 0.2)
    assert len(segment(image, 4, axes="CYX").model.features.projection.components) == 6


def test_a_faint_rare_mixture_of_channels_is_kept():
    rng = np.random.default_rng(0)
    *spectra, rare = np.linalg.qr(rng.normal(size=(6, 6)))[0][:4]
    image = sum(phases(2, seed=n)[..., None] * 9 * each for n, each in enumerate(spectra))
    image[50:56, 50:56] += 3 * rare
    projection = segment(noisy(image, 1), 4, axes="YXC").model.features.projection
    directions = np.linalg.qr((projection.components / (projection.high - projection.low)).T)[0]
    assert np.linalg.norm(rare @ directions) > 0.95
