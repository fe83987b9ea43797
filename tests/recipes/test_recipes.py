"""Each recipe is chosen for the images that need it, and for no others."""

import dask.array as da
import numpy as np
import pytest
from devices import BrokenGpu
from numpy.testing import assert_array_equal
from scenes import discs, iou, matched_iou, noisy, phases, three_greys
from scipy import ndimage as ndi
from skimage.data import immunohistochemistry
from specimens import by_recipe, dic

from napari_eigenseg import SegmentationNote, load_model, segment
from napari_eigenseg.arrays import dask_graph, device
from napari_eigenseg.io import phantoms
from napari_eigenseg.recipes.names import REASONS

IMAGES = by_recipe()
each_recipe = pytest.mark.parametrize("recipe", IMAGES)


def axes_of(image):
    return "YXS"[: image.ndim]


@each_recipe
def test_auto_picks_the_recipe_that_rescues_the_image(recipe, method):
    image, truth = IMAGES[recipe]
    result = segment(image, truth.max(), method=method)
    plain = segment(image, truth.max(), method=method, features="colour")
    assert (result.recipe, plain.recipe) == (recipe, "colour")
    assert matched_iou(truth, result.labels) > max(matched_iou(truth, plain.labels) + 0.08, 0.8)
    assert REASONS[recipe] in result.verdict().finding
    named = segment(image, truth.max(), method=method, features=recipe)
    assert_array_equal(named.labels, result.labels)


@pytest.mark.parametrize("recipe", sorted(IMAGES.keys() - {"texture"}))  # it has no natural order
def test_classes_are_numbered_by_strength(recipe):
    image, truth = IMAGES[recipe]
    assert (segment(image, truth.max()).labels == truth).mean() > 0.85


@each_recipe
def test_a_recipe_falls_to_the_cpu_with_the_same_labels(recipe, monkeypatch):
    monkeypatch.setattr(device, "_open_gpu", BrokenGpu)
    image, truth = IMAGES[recipe]
    result = segment(image, truth.max(), device="cuda")
    assert_array_equal(result.labels, segment(image, truth.max()).labels)
    assert_array_equal(result.model.predict(image, device="cuda"), result.labels)


@each_recipe
def test_a_saved_model_labels_alike_in_any_blocks(recipe, tmp_path, monkeypatch):
    image, truth = IMAGES[recipe]
    result = segment(image, truth.max())
    result.model.save(tmp_path / "model.json")
    model = load_model(tmp_path / "model.json")
    assert_array_equal(model.predict(image), result.labels)
    monkeypatch.setattr(dask_graph, "block_shape", lambda shape, channels: (1, 70, 110))
    assert_array_equal(model.predict(da.from_array(image, 90)), result.labels)
    assert (model.predict(image[::-1, ::-1])[::-1, ::-1] == result.labels).mean() > 0.99


@each_recipe
def test_gain_offset_and_excluded_pixels_have_no_effect(recipe):
    image, truth = IMAGES[recipe]
    keep = np.ones(truth.shape, bool)
    keep[:30], keep[100:103, 200:260] = False, False
    expected = segment(image, truth.max(), mask=keep, features=recipe).labels
    assert_array_equal(expected > 0, keep)
    wild = np.where(keep.T, image.T * 16.0 + 33_000, -1e9).T
    found = segment(wild, truth.max(), mask=keep, features=recipe).labels
    assert (found == expected).mean() > 0.995


@each_recipe
@pytest.mark.parametrize("axis", "TZ")
def test_stacks_share_their_classes(recipe, axis):
    image, truth = IMAGES[recipe]
    options = {"axes": axis + axes_of(image), "spacing": (4, 1, 1) if axis == "Z" else None}
    result = segment(np.stack([image] * 3), truth.max(), **options)
    assert result.recipe == recipe
    assert matched_iou(np.stack([truth] * 3), result.labels) > 0.8


@pytest.mark.parametrize("recipe", ["ridges", "roughness"])
def test_sizes_are_physical(recipe):
    image, truth = IMAGES[recipe]
    result = segment(image, 2, spacing=(1, 1))
    finer = result.model.predict(ndi.zoom(image, 2, order=3), spacing=(0.5, 0.5))
    assert iou(finer[::2, ::2] == 2, result.labels == 2) > 0.8
    assert iou(finer[::2, ::2] == 2, truth == 2) > 0.7


def test_position_still_counts():
    image = noisy(np.zeros((128, 512)), 0.1)
    image[:, :128], image[:, -128:] = noisy(np.zeros((2, 128, 128)), 1)
    labels = segment(image, 3, features="roughness", position_weight=1).labels
    assert len({*labels[64, [60, 256, 450]].tolist()}) == 3


def test_a_fine_detail_size_keeps_colour():
    assert segment(dic()[0], 2, detail_size=2).recipe == "colour"


def plain_images():
    yield three_greys()[0], "YX"
    yield noisy(discs(), 0.1), "YX"
    yield phantoms.grains().image, "YXS"
    rng = np.random.default_rng(0)
    for k in range(2, 7):
        for channels in (1, 3, 6):
            colours = (
                rng.permutation(k)[:, None] if channels == 1 else rng.normal(size=(k, channels))
            )
            yield noisy(colours[phases(k, seed=k) - 1], 0.15), "YXC"
    # Small dark and bright patches on grey are balanced, as relief is.
    yield noisy(discs(60, 5, 320) * 1.0 - discs(60, 5, 320, seed=1), 0.05), "YX"


def test_plain_images_keep_colour():
    assert {segment(image, axes=axes).recipe for image, axes in plain_images()} == {"colour"}


def test_the_stained_sample_gives_brown_blue_and_pale():
    image = immunohistochemistry()
    labels, warmth = segment(image, 3).labels, image[..., 0].astype(int) - image[..., 2]
    assert 0.48 < (labels == 1).mean() < 0.6
    assert (labels[warmth < -10] == 1).mean() < 0.01
    assert (labels[warmth < -20] == 2).mean() > 0.9
    assert (labels[image.min(axis=-1) > 235] == 3).mean() > 0.98


def test_a_recipe_that_cannot_work_says_why():
    with pytest.raises(ValueError, match="stained RGB"):
        segment(three_greys()[0], features="stains")
    with pytest.raises(ValueError, match="at least 32"):
        segment(three_greys()[0][:20], features="texture")
    with pytest.warns(SegmentationNote, match="no effect on regions"):
        segment(three_greys()[0], target="regions", features="ridges")
