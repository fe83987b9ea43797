"""Blocks leave no mark on objects, and lazy labels give what those in memory do."""

import json
from pathlib import Path

import cloudpickle
import dask.array as da
import numpy as np
import pytest
import shapely
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from scenes import discs, noisy
from scipy import ndimage as ndi
from skimage.measure import label

from napari_eigenseg import find_objects, write_outlines
from napari_eigenseg.measure import grid


@pytest.fixture
def small_blocks(monkeypatch):
    """Return a switch to blocks of 64², or 32³ in a volume."""
    return lambda: monkeypatch.setattr(grid, "BLOCK_PIXELS", 64**2)


def balls(shape, radius, pitch):
    """Return one clump of touching balls. Some are centred on the blocks' corners, some not."""
    offsets = [(places + pitch / 2 - 64) % pitch - pitch / 2 for places in np.indices(shape)]
    return np.linalg.norm(offsets, axis=0) < radius


def tangle(shape, share, seed=0):
    field = ndi.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 2)
    return field < np.quantile(field, share)


def assert_lazy_is_equal(labels, image, *arguments, mask=None, **options):
    found = find_objects(labels, image, *arguments, mask=mask, **options)
    lazy_labels, lazy_image, lazy_mask = (
        None if values is None else da.from_array(values, 90) for values in (labels, image, mask)
    )
    lazy = find_objects(lazy_labels, lazy_image, *arguments, mask=lazy_mask, **options)
    assert isinstance(lazy.labels, da.Array)
    assert_array_equal(lazy.labels, found.labels)
    assert_frame_equal(lazy.table, found.table, check_exact=True)
    assert_frame_equal(lazy.counts, found.counts, check_exact=True)
    return found


@pytest.mark.parametrize(
    ("shape", "axes", "radius", "pitch", "count"),
    [((148, 186), "YX", 10, 19, 8 * 10), ((45, 71, 45), "ZYX", 7, 13, 3 * 5 * 3)],
)
def test_a_clump_over_many_blocks_is_split_as_if_whole(
    shape, axes, radius, pitch, count, small_blocks
):
    clump = balls(shape, radius, pitch)
    image = noisy(ndi.gaussian_filter(1.0 * clump, 1), 0.02)
    options = {"axes": axes, "exclude_border": True}
    whole = find_objects(clump, image, **options)
    small_blocks()
    found = assert_lazy_is_equal(clump, image, **options)
    assert label(clump).max() == 1
    assert count / 3 <= len(found.table) <= count
    assert found.summary == whole.summary
    assert (found.labels != whole.labels).mean() < 0.005  # the typical size comes from a sample


@pytest.mark.parametrize(("shape", "share"), [((150, 200), 0.5), ((40, 70, 40), 0.2)])
def test_components_of_any_size_are_those_of_scipy(shape, share, small_blocks):
    small_blocks()
    mask = tangle(shape, share)
    found = assert_lazy_is_equal(mask, None, axes="ZYX"[-len(shape) :], split=0, min_size=0)
    assert_array_equal(found.labels, ndi.label(mask)[0])
    assert (
        found.table["bbox-3" if len(shape) == 2 else "bbox-4"] - found.table["bbox-1"]
    ).max() > 64


@pytest.mark.parametrize("keeps_numbers", [False, True])
def test_holes_of_any_size_are_filled_by_the_outermost_object(keeps_numbers, small_blocks):
    small_blocks()
    radii = np.hypot(*(np.indices((200, 260)) - 100))
    mask = (tangle((200, 260), 0.55) & (abs(radii - 80) > 8)) | (abs(radii - 80) < 3)
    expected = ndi.label(mask)[0]
    found = find_objects(expected if keeps_numbers else mask, split=0, min_size=0, fill_holes=True)
    for number in range(1, expected.max() + 1):
        expected[ndi.binary_fill_holes(expected == number) & (expected == 0)] = number
    assert expected[radii < 80].all()
    assert_array_equal(found.labels, expected)


def test_a_gap_between_two_objects_is_no_hole(small_blocks):
    small_blocks()
    y, x = np.indices((200, 200)) - 100
    halves = (abs(np.hypot(y, x) - 80) < 3) * (1 + (x > 0))
    assert_array_equal(find_objects(halves, fill_holes=True).labels, halves)


def test_frames_masks_borders_and_rings_stream(small_blocks):
    cells = np.stack([balls((130, 140), 8, 21), np.zeros((130, 140), bool), discs(9)[:130, :140]])
    classes = np.where(cells, 2, 3 * ndi.binary_dilation(cells, iterations=2, axes=(1, 2)))
    mask = np.broadcast_to(np.indices((130, 140)).sum(axis=0) > 40, cells.shape)
    arguments = classes, noisy(cells, 0.05), 2
    options = {"axes": "TYX", "mask": mask, "border_class": 3, "ring": 3}
    whole = find_objects(*arguments, **options)
    small_blocks()
    found = assert_lazy_is_equal(*arguments, **options)
    assert (found.counts["objects"] > 0).tolist() == [True, False, True]
    assert_array_equal(found.labels, whole.labels)
    assert_frame_equal(found.table, whole.table, atol=1e-6)


def test_the_survey_finds_few_large_objects_among_specks(monkeypatch):
    mask = np.pad(balls((150, 150), 25, 46) & (np.indices((150, 150)).max(axis=0) < 133), 200)
    mask[5::16, 5:150:16] = True
    whole = find_objects(mask)
    monkeypatch.setattr(grid, "BLOCK_PIXELS", 256**2)
    assert find_objects(mask).summary == whole.summary


@pytest.mark.usefixtures("in_empty_folder")
@pytest.mark.parametrize("ending", ["geojson", "zip"])
def test_outlines_are_the_same_from_any_blocks(ending, small_blocks):
    import roifile

    labels = label(np.stack([tangle((140, 150), 0.55, seed) for seed in (0, 1)]), connectivity=1)
    read = Path.read_bytes if ending == "geojson" else roifile.roiread
    write_outlines(whole := Path(f"whole.{ending}"), labels, axes="ZYX")
    small_blocks()
    write_outlines(lazy := Path(f"lazy.{ending}"), da.from_array(labels, 50), axes="ZYX")
    assert read(lazy) == read(whole)
    if ending == "geojson":
        shapes = [shapely.geometry.shape(f["geometry"]) for f in json.loads(read(lazy))["features"]]
        assert all(shape.is_valid for shape in shapes)
        assert sum(shape.area for shape in shapes) == np.count_nonzero(labels)


def test_lazy_labels_are_computed_once_and_never_held(monkeypatch):
    monkeypatch.setattr(grid, "BLOCK_PIXELS", 256**2)
    tile, reads = discs(4, size=512).astype(float), []
    labels = da.zeros((2048, 2048), chunks=512).map_blocks(
        lambda _: reads.append(1) or tile.copy(), meta=tile[:0, :0]
    )
    found = find_objects(labels)
    assert (len(found.table), int(found.labels.max()), len(reads)) == (4 * 16, 4 * 16, 16)
    assert len(cloudpickle.dumps(found.labels)) < found.labels.nbytes / 100
