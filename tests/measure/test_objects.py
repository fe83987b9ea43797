"""From a class to numbered objects."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scenes import discs, iou, noisy
from scipy import ndimage as ndi
from skimage import draw
from skimage.segmentation import find_boundaries

from napari_eigenseg import find_objects, segment
from napari_eigenseg.io import phantoms
from napari_eigenseg.measure.splitting.distance import distance_transform


def ball(shape, centre, radius, spacing=1):
    places = np.stack(np.indices(shape), axis=-1) * spacing
    return np.linalg.norm(places - centre, axis=-1) < radius


def test_touching_discs_are_split_and_specks_dropped():
    left, right = ball((80, 100), (40, 33), 18), ball((80, 100), (40, 63), 18)
    image = left | right
    image[5:7, 5:7] = True
    image[38:41, 30:33] = False  # a nucleolus is no neck
    objects = segment(image, 2).objects(2)
    assert objects.max() == 2
    assert min(iou(objects == 1, left), iou(objects == 2, right)) > 0.9
    assert not objects[5:7, 5:7].any()
    assert not objects[~image].any()


@pytest.mark.parametrize("angle", np.linspace(0, 1.5, 6))
def test_a_long_object_stays_whole(angle):
    y, x = np.indices((120, 120)) - 60
    along, across = y * np.sin(angle) + x * np.cos(angle), y * np.cos(angle) - x * np.sin(angle)
    for shape in (np.hypot(along / 45, across / 12) < 1, (abs(along) < 45) & (abs(across) < 4)):
        assert_array_equal(segment(shape, 2).objects(2), shape)


@pytest.mark.parametrize("half_width", [3, 4, 6])
@pytest.mark.parametrize("end", [35, 60, 110])
def test_a_thin_rod_at_a_shallow_angle_stays_whole(half_width, end):
    line = np.ones((300, 300), bool)
    line[draw.line(20, 20, 280, end)] = False
    assert segment(ndi.distance_transform_edt(line) <= half_width, 2).objects(2).max() == 1


def test_small_objects_survive_beside_a_huge_one():
    image = np.hstack([discs(30, radius=3), np.zeros((160, 9), bool), np.ones((160, 300), bool)])
    assert segment(image, 2).objects(2).max() == 31


def test_spacing_decides_where_a_neck_is():
    spacing, shape = (5, 1, 1), (20, 50, 50)
    volume = ball(shape, (30, 25, 25), 20, spacing) | ball(shape, (62, 25, 25), 20, spacing)
    assert segment(volume, 2, axes="ZYX", spacing=spacing).objects(2).max() == 2
    assert segment(volume, 2, axes="ZYX").objects(2).max() == 1


def test_frames_are_counted_one_by_one():
    movie = np.stack([discs(3), discs(0), discs(7)], axis=-1)
    objects = segment(movie, 2, axes="YXT").objects(2)
    assert [np.unique(frame)[1:].tolist() for frame in objects.T] == [
        [1, 2, 3],
        [],
        [*range(4, 11)],
    ]


def test_the_nuclei_phantom_is_counted():
    assert segment(phantoms.nuclei().image).objects(2).max() == 45


def test_a_missing_class_is_named():
    with pytest.raises(ValueError, match="no class 3; the labels are 1, 2"):
        segment(discs(), 2).objects(3)


@pytest.mark.parametrize(
    ("shape", "spacing"), [((1, 150, 210), (1, 1, 1)), ((6, 100, 70), (3, 1, 1.2))]
)
@pytest.mark.parametrize("width", [0.5, 2, 30])
def test_distances_are_those_of_scipy(shape, spacing, width):
    solid = ndi.gaussian_filter(np.random.default_rng(0).normal(size=shape), width)
    solid = solid > np.quantile(solid, 0.2)
    expected = ndi.distance_transform_edt(solid, spacing)
    assert_allclose(distance_transform(solid, np.array(spacing, float)), expected, rtol=1e-5)


def packed(side, radius, pitch, is_hexagonal=False, margin=2):
    """Return the labels of side × side discs, whose centres are ``pitch`` radii apart."""
    rows, columns = np.indices((side, side)).reshape(2, -1)
    centres = np.column_stack(
        [rows * 0.866, columns + rows % 2 / 2] if is_hexagonal else [rows, columns]
    )
    centres = (centres * pitch + margin) * radius
    seeds = np.zeros((centres.max(axis=0) + margin * radius).astype(int), int)
    seeds[*centres.round().astype(int).T] = np.arange(1, len(centres) + 1)
    distances, nearest = ndi.distance_transform_edt(seeds == 0, return_indices=True)
    return seeds[*nearest] * (distances < radius)


def f1(truth, objects):
    shared = np.zeros((truth.max() + 1, objects.max() + 1))
    np.add.at(shared, (truth, objects), 1)
    overlaps = shared / (shared.sum(axis=0) + shared.sum(axis=1, keepdims=True) - shared)
    return 2 * (overlaps[1:, 1:] > 0.5).sum() / (truth.max() + objects.max())


@pytest.mark.parametrize("side", [2, 3, 5, 8])
@pytest.mark.parametrize(("radius", "pitch"), [(8, 1.8), (10, 1.9), (12, 1.7), (20, 1.8)])
@pytest.mark.parametrize("is_hexagonal", [False, True])
def test_a_clump_with_small_gaps_gives_each_disc(side, radius, pitch, is_hexagonal):
    truth = packed(side, radius, max(pitch, 1.9 * is_hexagonal), is_hexagonal)
    assert f1(truth, segment(truth > 0, 2).objects(2)) == 1


def test_nuclei_with_several_nucleoli_stay_whole():
    rng, (y, x) = np.random.default_rng(0), np.indices((54, 54)) - 27
    nucleoli = rng.uniform(-7.3, 7.3, (6, 6, 3, 2, 1, 1))
    is_clear = (np.hypot(y - nucleoli[..., 0, :, :], x - nucleoli[..., 1, :, :]) > 4).all(axis=2)
    mask = np.hstack(np.hstack(is_clear & (np.hypot(y / 1.15, x * 1.15) < 18)))
    image = noisy(ndi.gaussian_filter(0.6 * mask + 0.4 * ndi.binary_fill_holes(mask), 1), 0.04)
    assert find_objects(mask, image).labels.max() == 36


def test_splitting_of_lobed_objects_can_be_weakened_or_turned_off():
    lobed = np.hstack(
        [
            packed(2, 14, pitch, margin=4 - pitch / 2)[:110, :110] > 0
            for pitch in (1.1, 1.3, 1.5, 1.7, 1.9)
        ]
    )
    result = segment(lobed, 2)
    counts = [result.objects(2, split=split).max() for split in (0, 0.1, 0.5, 1)]
    assert counts[0] == 5
    assert counts[1] < counts[2] < counts[3] <= 20


@pytest.mark.parametrize("noise", [0, 0.05])
def test_micronuclei_are_kept_and_specks_are_counted(noise):
    mask = np.hstack([discs(20, radius=16, size=300), discs(40, radius=3, size=300)])
    assert segment(noisy(mask, noise), 2).objects(2).max() == 60
    mask[0, 10:200:10] = True
    assert find_objects(mask).summary == "60 objects (dropped: 19 too small)"
    assert find_objects(mask, min_size=0).summary == "79 objects"


def sheet():
    """Return cells that fill the field, and the lines between them."""
    rng, seeds = np.random.default_rng(0), np.zeros((220, 220), int)
    centres = np.indices((10, 10)).reshape(2, -1) * 22 + rng.integers(6, 16, (2, 100))
    seeds[*centres] = np.arange(1, 101)
    cells = seeds[*ndi.distance_transform_edt(seeds == 0, return_indices=True)[1]]
    return cells, find_boundaries(cells)


def test_a_sheet_with_thin_broken_borders_gives_its_cells():
    cells, lines = sheet()
    strength = ndi.gaussian_filter(np.random.default_rng(1).normal(size=cells.shape), 3)
    image = noisy(1 - ndi.gaussian_filter(lines * (0.7 + 4 * strength), 0.8), 0.05)
    result = segment(image, 2)
    assert ndi.label(result.labels == 2)[1] < 80  # so the class alone does not part them
    assert f1(cells, result.objects(2)) > 0.95


def test_dark_seams_split_a_clump_that_has_no_gaps():
    truth = packed(4, 11, 1.35)
    seams = find_boundaries(truth, mode="inner") & ndi.binary_erosion(truth > 0)
    image = noisy(ndi.gaussian_filter((truth > 0) - 0.5 * seams, 1), 0.03)
    assert f1(truth, find_objects(truth > 0).labels) < 0.5
    assert f1(truth, find_objects(truth > 0, image).labels) > 0.85


def test_a_dark_seam_splits_a_rod_that_has_no_neck():
    y, x = np.indices((180, 150))
    rods = np.hypot(y % 60 - 30, np.maximum(abs(x - 75) - 40, 0)) < 14
    seams = rods & np.isin(x, (57, 58, 92, 93))
    image = noisy(ndi.gaussian_filter(rods - 0.5 * seams, 1), 0.03)
    assert find_objects(rods).labels.max() == 3
    assert find_objects(rods, image).labels.max() == 9


def test_a_class_named_border_parts_the_cells_and_is_shared_out():
    cells, lines = sheet()
    model = segment(1.0 - lines, 2).model.rename(1, "Border")
    objects = model.apply(1.0 - lines).objects(2)
    assert objects.all()
    assert f1(cells, objects) == 1
    assert not model.apply(1.0 - lines).objects(2, border_class=0).all()


def test_a_speckled_class_gives_whole_objects():
    truth = ndi.label(discs(6, radius=28, size=240))[0]
    grain = ndi.gaussian_filter(np.random.default_rng(0).normal(size=truth.shape), 1)
    assert f1(truth, find_objects((truth > 0) & (grain > -0.03)).labels) == 1


def test_another_tools_objects_are_split_but_never_joined():
    discs_in_a_row = packed(3, 12, 1.7)[:36]
    theirs = np.array([0, 5, 5, 9, 0, 0, 0, 0, 0, 0])[discs_in_a_row]
    theirs[20:28, 60:68] = 7  # the middle of the third
    objects = find_objects(theirs, split=0.5).labels
    assert len(np.unique(objects[theirs == 5])) == 2
    assert all(len(np.unique(theirs[objects == n])) == 1 for n in range(objects.max() + 1))


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (5, 5), (3, 1, 1), (2, 4, 4)])
@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_tiny_empty_and_full_masks_lose_no_pixel(shape, share):
    mask = np.random.default_rng(0).random(shape) < share
    found = find_objects(mask, axes="ZYX"[-len(shape) :], min_size=0)
    assert (found.labels > 0)[mask].all()
    assert len(found.table) == found.labels.max()


def test_a_tracker_follows_the_objects_of_a_time_lapse():
    import trackpy

    movie = np.stack([np.roll(discs(8, size=120), frame, axis=1) for frame in (0, 1, 2)])
    table = segment(noisy(movie, 0.05), 2, axes="TYX", spacing=(0.5, 0.5)).object_table(2)
    tracks = trackpy.link(table, search_range=3, pos_columns=["y_um", "x_um"]).groupby("particle")
    assert tracks.size().tolist() == [3] * 8
    assert_allclose(tracks["x_um"].diff().dropna(), 0.5, atol=0.1)
