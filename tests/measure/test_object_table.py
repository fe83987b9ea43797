"""Each object's shape and intensities."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scenes import discs, noisy
from scipy import ndimage as ndi
from skimage.measure import label, regionprops_table

from napari_eigenseg import Micrograph, fit, object_table
from napari_eigenseg.measure import grid

SHAPES = ["equivalent_diameter_area", "axis_major_length", "axis_minor_length", "solidity", "bbox"]
INTENSITIES = {"mean": "intensity_mean", "std": "intensity_std", "max": "intensity_max"}


def blobs(shape, width, seed=0):
    """Return ragged objects, some with holes and some in contact, over several tiles."""
    rng = np.random.default_rng(seed)
    first, second = (ndi.gaussian_filter(rng.normal(size=shape), w) for w in (width, 3 * width))
    return label((first > 0.4 * first.std()) * (1 + (second > 0)))


def check(labels, spacing, more=()):
    image = noisy(np.full(labels.shape, 30_000), 2)
    ours = object_table(labels, image, axes="ZYX"[-labels.ndim :], spacing=spacing)
    wanted = ["label", *SHAPES, *more, *INTENSITIES.values()]
    theirs = pd.DataFrame(regionprops_table(labels, image, wanted, spacing=spacing))
    ours = ours.rename(columns={f"{a}_channel 1": b for a, b in INTENSITIES.items()})
    assert len(theirs) > 5
    assert_allclose(ours[theirs.columns], theirs, atol=2e-6)
    assert_allclose(ours["total_channel 1"], ours["pixels"] * theirs["intensity_mean"])


@pytest.mark.parametrize("width", [0.7, 5])
def test_flat_shapes_are_those_of_scikit_image(width):
    shape = (400, 600) if width > 1 else (200, 30)
    check(blobs(shape, width), (0.3, 0.3), ["perimeter", "eccentricity"])
    check(blobs(shape, width), (0.3, 0.7), ["eccentricity"])


def test_solid_shapes_are_those_of_scikit_image():
    labels = blobs((30, 110, 40), 2.5)
    sizes = [min(s.stop - s.start for s in box) for box in ndi.find_objects(labels)]
    check(labels * (np.r_[0, sizes] > 2)[labels], (2, 0.5, 0.4))  # it fails on flat ones


@pytest.mark.parametrize("spacing", [(1, 1, 1), (3, 1, 1), (1, 2, 0.5)])
def test_a_sphere_has_its_surface_and_a_disc_its_perimeter(spacing):
    z, y, x = np.meshgrid(*(np.arange(-36, 37, step) for step in spacing), indexing="ij")
    ball = (z**2 + y**2 + x**2 < 31**2).astype(int)
    solid = object_table(ball, ball, axes="ZYX", spacing=spacing).iloc[0]
    assert solid["surface_area"] == pytest.approx(4 * np.pi * 31**2, rel=0.02)
    assert solid["axis_minor_length"] == pytest.approx(62, rel=0.02)
    assert solid["eccentricity"] < 0.2
    flat = object_table(*[ball[len(ball) // 2]] * 2, spacing=spacing[1:]).iloc[0]
    assert flat["perimeter"] == pytest.approx(2 * np.pi * 31, rel=0.06)


def test_objects_on_the_border_are_marked():
    labels = np.zeros((3, 6, 6), int)
    labels[1, 2, 2], labels[1, 3, 5], labels[0, 3, 3] = 1, 2, 3
    assert object_table(labels, labels, axes="ZYX")["touches_border"].tolist() == [0, 1, 1]
    assert object_table(labels, labels, axes="TYX")["touches_border"].tolist() == [0, 0, 1]


def test_a_ring_is_shared_with_no_neighbour_and_covers_no_object():
    labels = np.zeros((1, 20), int)
    labels[0, 4:6], labels[0, 10:12] = 1, 2
    table = object_table(labels, np.arange(20.0)[None], ring=0.3, spacing=(0.1, 0.1))
    assert table["ring_pixels"].tolist() == [5, 5]
    assert table["ring_total_channel 1"].tolist() == [1 + 2 + 3 + 6 + 7, 8 + 9 + 12 + 13 + 14]
    assert table["ring_max_channel 1"].tolist() == [7, 14]
    with pytest.raises(ValueError, match=r"here 0\.1 to 51\.2 µm; got 0\.05"):
        object_table(labels, labels, ring=0.05, spacing=(0.1, 0.1))


@pytest.mark.parametrize(("shape", "spacing"), [((420, 600), (1, 1.5)), ((30, 110, 40), (2, 1, 1))])
def test_tiles_and_blocks_change_nothing(shape, spacing, monkeypatch):
    labels, image = blobs(shape, 4), noisy(np.zeros(shape), 1)
    options = {"axes": "ZYX"[-len(shape) :], "spacing": spacing, "ring": 4}
    whole = object_table(labels, image, **options)
    monkeypatch.setattr(grid, "BLOCK_PIXELS", 2**14)
    assert_frame_equal(object_table(da.from_array(labels, 50), image, **options), whole)
    distances, nearest = ndi.distance_transform_edt(labels == 0, spacing, return_indices=True)
    rings = labels[tuple(nearest)] * ((labels == 0) & (distances <= 4))
    assert_array_equal(whole["ring_pixels"], np.bincount(rings.ravel(), None, len(whole) + 1)[1:])


def test_missing_values_are_left_out_and_no_objects_give_no_rows():
    labels, image = np.array([[1, 1, 1, 2]]), np.array([[1, np.nan, 3, np.nan]])
    table = object_table(labels, image, positive="max_channel 1 < 9")
    assert_allclose(table.filter(like="channel"), [[2, 4, 1, 3], [np.nan] * 4])
    assert table["positive"].tolist() == [True, False]
    empty = object_table(0 * labels, image, positive="max_channel 1 < 9")
    assert (len(empty), list(empty)) == (0, list(table))


@pytest.mark.parametrize("stains", ["auto", "H-DAB"])
def test_each_stain_has_its_optical_density(stains):
    labels = label(discs(4))
    amounts = np.array([[0, 0], [0.5, 0], [0, 0.8], [0.3, 0.4], [0.1, 0.1]])
    vectors = np.array([(0.65, 0.70, 0.29), (0.27, 0.57, 0.78)])
    densities = amounts[labels] @ (vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
    image = ((240, 236, 230) * 10**-densities).round().astype(np.uint8)
    table = object_table(labels, image, stains=stains, ring=2)
    assert_allclose(table[["od_hematoxylin", "od_dab"]], amounts[1:], atol=0.02)
    assert_allclose(table["ring_od_dab"], 0, atol=0.01)
    assert "od_dab" not in object_table(labels, 255 - image)


def test_sizes_are_the_images_whatever_the_model_was_fitted_on():
    image, area = noisy(discs(), 0.05), discs().sum()
    calibrated = fit([image], 2).apply(image, spacing=(0.5, 0.5))
    assert calibrated.table()["area_um2"][1] == pytest.approx(area / 4, rel=0.05)
    assert calibrated.object_table(2)["area_um2"].sum() == pytest.approx(area / 4, rel=0.05)
    table = fit([image], 2, spacing=(0.5, 0.5)).apply(image).object_table(2)
    assert_allclose(table["x_px"], (table["bbox-1"] + table["bbox-3"] - 1) / 2, atol=1)


def test_frames_have_their_time_if_the_file_has_it():
    labels = np.ones((3, 4, 4), int)
    movie = Micrograph(labels, "TYX", time_step=2.5)
    assert object_table(labels, movie)["time_s"].tolist() == [0, 2.5, 5]
    assert "time_s" not in object_table(labels, labels, axes="TYX")
