"""Dirt, dim objects, fading, empty wells and lettering leave the specimen's classes alone."""

import io

import dask.array as da
import numpy as np
import pytest
from PIL import Image, ImageDraw
from scenes import discs, iou, matched_iou, noisy, phases
from scipy import ndimage as ndi
from skimage import data
from specimens import brightfield, camera, disc, nuclei, smooth_noise, vignette

from napari_eigenseg import SegmentationNote, fit, segment
from napari_eigenseg.arrays.stack import Stack
from napari_eigenseg.io import phantoms

PHOTONS, NUCLEI = nuclei()


def found(labels, mask):
    """Count the objects of a mask that are mostly in class 2."""
    objects, count = ndi.label(mask)
    return int((ndi.mean(labels == 2, objects, np.arange(count) + 1) > 0.5).sum())


@pytest.mark.parametrize(
    "dirt",
    [
        ndi.gaussian_filter(disc(NUCLEI.shape, (150, 250), 14) * 5000.0, 1.5),
        ndi.gaussian_filter(disc(NUCLEI.shape, (150, 250), 8) * 15_000.0, 6),
        ndi.gaussian_filter(discs(6, 6, 400, seed=9) * 5000.0, 1.5),
    ],
    ids=["speck", "blurred speck", "six specks"],
)
def test_bright_specks_hide_no_nucleus(dirt, method):
    labels, clean = segment(camera(PHOTONS + dirt), 2, method=method).labels, dirt < 50
    assert found(labels, NUCLEI) == 60
    assert iou((labels == 2) & clean, NUCLEI & clean) > 0.9


@pytest.mark.parametrize(
    "make", [data.camera, data.gravel, lambda: data.immunohistochemistry()[..., 2]]
)
def test_a_speck_leaves_blended_shades_alone(make):
    image, speck = make().astype(np.float32), disc((512, 512), (100, 400), 18)
    spoilt = image + ndi.gaussian_filter(speck * 2500.0, 1.5) * noisy(np.ones(speck.shape), 0.05)
    assert matched_iou(segment(image, 2).labels, segment(spoilt, 2).labels) > 0.97


def test_a_speck_in_one_well_leaves_the_others_alone():
    wells = [nuclei(count=12, size=160, seed=seed) for seed in range(12)]
    images = [camera(photons, seed) for seed, (photons, _) in enumerate(wells)]
    images[5] += noisy(5000 * disc((160, 160), (80, 80), 6), 1)
    model = fit(images, 2)
    for image, (_, mask) in zip(images, wells, strict=True):
        assert found(model.predict(image), mask) == 12


def test_a_few_bright_cells_on_cloudy_tissue_are_no_dirt():
    cells = discs(9, 5, 400)
    image = noisy(100 + 15 * smooth_noise(cells.shape, 3) + 900 * cells, 2)
    assert iou(segment(image, 2).labels == 2, cells) > 0.85


def test_the_verdict_calls_a_speck_a_speck():
    speck = 5000 * disc(NUCLEI.shape, (150, 250), 14)
    for image, k in ((camera(PHOTONS + speck), 3), (camera(speck), 2)):
        finding = segment(image, k).verdict().finding
        assert finding.startswith(f"Class {k} is only a speck")


def test_with_no_clear_classes_the_verdict_asks_for_strokes():
    assert "draw a few strokes" in segment(smooth_noise((200, 200), 6), 3).verdict().finding
    assert "strokes" not in segment(camera(PHOTONS), 2).verdict().finding


@pytest.mark.parametrize("span", [6, 10, 30])
@pytest.mark.parametrize("k", [2, None])
def test_dim_and_bright_nuclei_are_found_at_their_size(span, k, method):
    photons, mask = nuclei(span)
    result = segment(camera(photons), k, method=method)
    assert result.objects(2).max() == 60
    assert iou(result.labels == 2, mask) > 0.9


def test_a_third_class_still_parts_dim_objects_from_bright():
    truth = 1 + NUCLEI + NUCLEI * (ndi.label(NUCLEI)[0] % 2)
    for k in (3, None):
        assert matched_iou(truth, segment(camera(np.r_[0, 0, 300, 1500][truth]), k).labels) > 0.9


@pytest.mark.parametrize(
    "strength", [np.geomspace(1, 0.2, 10), np.linspace(1, 0.2, 6), [1, 0.4, 0.2]]
)
def test_a_bleaching_movie_keeps_its_objects(strength):
    photons, _ = nuclei(count=20, size=200, radius=8)
    movie = camera(photons * np.reshape(strength, (-1, 1, 1)))
    table = segment(movie, 2, axes="TYX").object_table(2).groupby("frame")
    assert table.size().tolist() == [20] * len(movie)
    assert table["pixels"].sum().min() > 0.8 * table["pixels"].sum().max()
    signal = table["mean_channel 1"].mean() - 100  # tables measure what the camera saw
    assert signal.iloc[-1] / signal.iloc[0] == pytest.approx(0.2, abs=0.03)


def test_a_stack_that_fades_with_depth_keeps_its_objects():
    centres = np.indices((5, 4, 4)).reshape(3, -1).T * (14, 24, 24) + (8, 14, 14)
    away = np.ones((72, 100, 100), bool)
    away[*centres.T] = False
    balls = ndi.distance_transform_edt(away) < 5
    photons = ndi.gaussian_filter(400.0 * balls, 1) * np.geomspace(1, 0.15, 72)[:, None, None]
    result = segment(camera(photons), 2, axes="ZYX")
    assert result.objects(2).max() == 80
    assert iou(result.labels == 2, balls) > 0.85


@pytest.mark.parametrize(("count", "radius"), [(40, 12), (8, 40), (3, 10)])
def test_cells_are_found_under_uneven_light(count, radius):
    image, mask = brightfield(count, radius)
    result = segment(image, 2)
    assert iou(result.labels == 1, mask) > 0.95
    other, cells = brightfield(count, radius, seed=4)
    lit_otherwise = other / vignette(400) * np.linspace(0.75, 1.05, 400)
    assert iou(result.model.predict(lit_otherwise) == 1, cells) > 0.95


EMPTY = {
    "even": camera(np.zeros((300, 300))),
    "shaded": camera(400 * vignette(300)),
    "faintly shaded": camera(400 + 150 * vignette(300)),
    "colour": noisy(np.full((300, 300, 3), 30), 3).astype(np.uint8),
    "hot pixels": camera(2000 * (np.random.default_rng(0).random((1200, 1200)) < 1e-4)),
}


@pytest.mark.parametrize("kind", EMPTY)
@pytest.mark.parametrize("k", [None, 2])
def test_an_empty_well_has_one_class_and_no_objects(kind, k):
    with pytest.warns(SegmentationNote, match="only noise"):
        result = segment(EMPTY[kind], k)
    assert (result.labels == 1).all()
    assert not result.objects(1).any()
    assert len(result.object_table(2)) == 0
    assert "only noise" in result.verdict().finding


def test_a_close_up_of_soft_phases_is_not_taken_for_uneven_light():
    field = ndi.gaussian_filter(np.random.default_rng(13).normal(size=(128, 128)), 22)
    field = (field - field.mean()) / field.std()
    result = segment(noisy(40 + 30 * np.tanh(1.5 * field) + 8 * (field > 0), 2), 2)
    assert matched_iou(1 + (field > 0), result.labels) > 0.98


def test_a_faint_patch_is_no_vignette():
    patch = disc((512, 512), (256, 256), 180)
    assert len(segment(noisy(100 + 0.5 * patch, 1), 2).model.legend) == 2


def test_one_faint_cell_is_no_empty_well():
    cell = disc((1200, 1200), (900, 300), 25)
    assert iou(segment(camera(45.0 * cell), 2).labels == 2, cell) > 0.8


@pytest.mark.parametrize(("level", "is_lazy"), [(200, False), (20, True), (170, True)])
def test_a_small_lesion_in_a_large_image_is_found(level, is_lazy):
    tile = noisy(60.0 * phases(2, 512), 5).astype(np.uint8)
    for y, x in np.random.default_rng(level).integers(0, 3896, (2, 2)):
        image = np.tile(tile, (8, 8))
        image[y : y + 200, x : x + 200] = noisy(np.full((200, 200), level), 5)
        labels = np.asarray(segment(da.from_array(image, 512) if is_lazy else image, 3).labels)
        lesion = labels == labels[y + 100, x + 100]
        assert lesion[y : y + 200, x : x + 200].sum() > 0.95 * max(lesion.sum(), 200**2)


@pytest.mark.parametrize("has_banner", [False, True])
@pytest.mark.parametrize("k", [2, None])
def test_lettering_takes_no_class(has_banner, k):
    photons, mask = nuclei(span=1, count=30, radius=14)
    picture = Image.fromarray(noisy(90 + photons / 6, 6).astype(np.uint8))
    pen = ImageDraw.Draw(picture)
    if has_banner:
        pen.rectangle((0, 350, 400, 400), fill=0)
    pen.rectangle((280, 380, 380, 388), fill=255)
    pen.text((20, 360), "EHT = 5 kV   Mag 10 K   200 nm", fill=255, font_size=18)
    labels = segment(np.array(picture), k).labels
    assert labels.max() == 2
    assert iou(labels[:345] == 2, mask[:345]) > 0.95


@pytest.mark.parametrize("make", [data.coins, data.camera, data.moon, data.immunohistochemistry])
def test_the_number_of_classes_survives_slight_changes(make):
    image = make()
    variants = [image, image[::-1], image[3:, 3:], noisy(image, 1)]
    counts = [len(fit([variant]).legend) for variant in variants]
    assert len({*counts, len(fit([image], seed=1).legend)}) == 1


def test_a_few_dark_nuclei_on_faint_tissue_are_no_dirt():
    cells = discs(2, 9, 300)
    image = noisy(200 + 4 * smooth_noise(cells.shape, 2) - 150 * cells, 1)
    assert iou(segment(image, 2).labels == 1, cells) > 0.9


def test_a_scale_bar_takes_no_class_under_uneven_light():
    image, mask = brightfield()
    image[375:390, 250:380] = 0
    assert iou(segment(image, 2).labels[:360] == 1, mask[:360]) > 0.95


@pytest.mark.parametrize("name", ["dim", "vessels", "wound", "fibres"])
@pytest.mark.parametrize("blank", ["file", "frame", "rim"])
@pytest.mark.parametrize("is_white", [False, True])
def test_what_is_blank_for_lack_of_data_takes_no_class(name, blank, is_white):
    image = getattr(phantoms, name)().image
    level = image.max() if is_white else 0
    clean, empty = segment(image, 2), np.full_like(image, level)
    if blank == "file":
        labels = fit([empty, image], 2).predict(image)
    elif blank == "frame":
        labels = segment(np.array([image, empty, image]), 2, axes="TYX").labels[0]
    else:
        padded = np.pad(image, [(16, 0), (0, 16)], constant_values=level)
        labels = segment(padded, 2).labels[16:, :-16]
    inner = np.s_[24:, :-24]  # features see the rim, as they would any other thing
    assert matched_iou(clean.labels[inner], labels[inner]) > 0.88


def test_a_gap_in_a_tile_scan_is_not_the_ground():
    image = camera(PHOTONS)
    image[130:270, :270] = 0
    labels, scanned = segment(image, 2).labels, image > 0
    assert iou(labels == 2, NUCLEI & scanned) > 0.88


def test_a_black_rim_gets_a_class_that_is_to_spare():
    truth = np.pad(phases(2, 300), [(16, 0), (0, 16)])
    assert matched_iou(truth, segment(noisy(100.0 * truth, 5) * (truth > 0), 3).labels) > 0.95


def test_a_black_ground_is_no_blank():
    tissue = disc((300, 300), (150, 150), 165)
    texture = noisy(100 + 15 * smooth_noise(tissue.shape, 4), 2)
    fading = (texture * ndi.gaussian_filter(1.0 * tissue, 4) - 10).clip(0).round()
    assert segment(fading, 2).fit.survey.stats.blank is None
    assert iou(segment(texture * (cells := discs(8, 28, 300)), 2).labels == 2, cells) > 0.95


def time_lapse(image):
    return np.array([np.roll(image, (5 * t, 3 * t), (0, 1)) for t in range(10)])


@pytest.mark.parametrize(
    "spoil",
    [lambda frame: 3 * frame, lambda frame: frame // 4, lambda frame: np.minimum(40 * frame, 4095)],
    ids=["flash", "dim lamp", "saturated"],
)
def test_a_frame_that_is_lit_unlike_the_rest_is_named_and_leaves_them_alone(spoil):
    frames = time_lapse(camera(PHOTONS))
    clean, frames[6] = segment(frames, 2, axes="TYX"), spoil(frames[6])
    with pytest.warns(SegmentationNote, match="at T = 6"):
        result = segment(frames, 2, axes="TYX")
    assert (clean.notes, result.recipe) == ((), clean.recipe)
    assert iou(result.labels[0] == 2, clean.labels[0] == 2) > 0.97


def test_the_note_on_such_a_frame_takes_no_objects_from_a_single_class():
    frames = time_lapse(camera(PHOTONS))
    frames[6] *= 3
    with pytest.warns(SegmentationNote, match="at T = 6"):
        assert segment(frames, 1, axes="TYX").objects(1, split=0).all()


def test_strokes_on_such_a_frame_teach_its_own_looks():
    frames, truth = time_lapse(camera(PHOTONS)), time_lapse(1 + NUCLEI)
    frames[6] += 1000
    truth[6] += 2
    strokes = truth * (np.random.default_rng(0).random(truth.shape) < 0.001)
    labels = segment(frames, axes="TYX", scribbles=strokes).labels
    assert (labels[6] == truth[6]).mean() > 0.95


def test_the_one_frame_that_shows_anything_is_fitted_on():
    frames = np.array([camera(0 * PHOTONS + 20, seed=t) for t in range(8)])
    frames[5] = camera(PHOTONS + 20)
    assert segment(frames, 2, axes="TYX").fit.survey.stats.odd_frames == [[]]


def test_a_speck_takes_no_class_among_images_of_unlike_exposure():
    speck = ndi.gaussian_filter(disc(NUCLEI.shape, (150, 250), 14) * 50_000.0, 1.5)
    blurred = ndi.gaussian_filter(PHOTONS, 3)
    images = [camera(blurred + speck), *(camera(blurred + haze) for haze in (300, 600))]
    survey = segment(images[0], 2).fit.survey
    stacks = [Stack.of(image) for image in images]
    assert survey.stats.outliers
    assert survey.measure(stacks).outliers


@pytest.mark.parametrize("seed", range(3))
def test_the_flattened_ground_of_a_jpeg_is_no_dim_object(seed):
    photons, mask = nuclei(span=2, count=12, size=256, seed=seed)
    image = noisy(12 + photons / 4 + 0.5 * smooth_noise(mask.shape, 6, seed), 0.8)
    Image.fromarray(image.round().astype(np.uint8)).save(saved := io.BytesIO(), "JPEG", quality=75)
    assert iou(segment(np.array(Image.open(saved)), 2).labels == 2, mask) > 0.9


def test_repeating_each_pixel_makes_no_drawing():
    image = phantoms.wound().image
    enlarged = segment(image.repeat(2, 0).repeat(2, 1), 2)
    assert matched_iou(segment(image, 2).labels, enlarged.labels[::2, ::2]) > 0.85


@pytest.mark.parametrize("seed", range(2))
def test_precipitates_of_two_sizes_are_no_relief(seed):
    coarse, fine = (smooth_noise((288, 288), size, seed=seed) for size in (12, 1))
    phase = (coarse > 0.5) | (fine > 0)
    shades = ndi.gaussian_filter(1.0 * phase, 1.3) * np.where(coarse > 0.5, 0.55, 1)
    image = noisy(60 + 80 * shades + 6 * smooth_noise(phase.shape, 8, seed=9), 4)
    assert segment(image, 2).recipe == "colour"


@pytest.mark.parametrize(
    ("name", "recipe", "zoom"), [("vessels", "ridges", 3), ("fibres", "texture", 4)]
)
def test_a_pattern_is_found_at_a_higher_magnification(name, recipe, zoom):
    image = getattr(phantoms, name)().image
    enlarged = segment(noisy(ndi.zoom(1.0 * image, zoom, order=3), 2), 2)
    assert enlarged.recipe == recipe
    assert matched_iou(segment(image, 2).labels, enlarged.labels[::zoom, ::zoom]) > 0.8
