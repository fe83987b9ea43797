"""A model gives the true fractions whatever the exposure, and leaves a control empty."""

import json
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scenes import Counted, discs, iou, noisy, three_greys
from wells import GLASS, alloy, nuclei, rows_of, section

from napari_eigenseg import fit, load_model, segment


def times(field, factor, dtype=np.uint16):
    return (field[0].astype(float) * factor).astype(dtype), field[1]


def mode_of(model):
    saved = json.loads(model.to_json())["preprocessing"]["normalization"]
    mode = saved["mode"] if saved else "none"
    assert f"normalize={mode!r}" in model.normalization
    return mode


def share(model, image, label=2):
    return (model.predict(image) == label).mean()


@pytest.fixture(scope="module", params=["unaided", "scribbles", "several"])
def model(request):
    image, truth = nuclei()
    if request.param == "several":
        return fit([nuclei(4, count=0)[0], image, times(nuclei(5), 4)[0]], 2)
    return fit([image], 2, scribbles=[rows_of(1 + truth) if request.param == "scribbles" else None])


EXPOSURES = {
    "4 times as bright": times(nuclei(1), 4),
    "4 times the exposure": nuclei(1, exposure=4),
    "a third of it, on an offset": nuclei(1, exposure=0.3, offset=20),
    "16 bits": times(nuclei(1), 16),
    "8 bits": times(nuclei(1), 0.25, np.uint8),
    "floats": times(nuclei(1), 1 / 4096, np.float32),
    "an offset": nuclei(1, offset=1000),
    "8 times the signal": nuclei(1, signal=3200),
    "a noisier camera": (noisy(nuclei(1)[0], 30), nuclei(1)[1]),
    "few cells, 16 bits": times(nuclei(1, count=2), 16),
}


@pytest.mark.parametrize("name", EXPOSURES)
def test_another_exposure_gives_the_true_fraction(model, name):
    image, truth = EXPOSURES[name]
    result = model.apply(image)
    table = result.table().set_index("label")
    assert table["fraction"][2] == pytest.approx(truth.mean(), rel=0.07)
    assert table["mean_channel 1"][2] == pytest.approx(image[result.labels == 2].mean(), rel=1e-5)
    assert result.flags == ()


@pytest.mark.parametrize("factor", [0.25, 1, 4, 16])
@pytest.mark.parametrize("signal", [0, 40])
def test_a_control_stays_empty_even_with_dim_cells(model, signal, factor):
    assert mode_of(model) == "background"
    assert share(model, times(nuclei(1, signal=signal), factor)[0]) < 0.001


@pytest.mark.parametrize("lamp", [0.5, 0.9, np.array([0.95, 0.8, 0.6])])
def test_the_glass_undoes_the_lamp(lamp):
    model, (image, truth) = fit([section()[0]], 3), section(1, lamp=lamp)
    assert share(model, image, 1) == pytest.approx(truth.mean(), abs=0.005)
    assert share(model, section(1, strength=0, lamp=lamp)[0], 1) == 0
    assert share(model, noisy(np.full((99, 99, 3), lamp * GLASS), 4), 3) == 1


CONTRASTS = [(1, 70), (1.5, 40), (0.5, 100), (0.5, 0), (2, -60), (0.7, 60)]


@pytest.mark.parametrize("count", [1, len(CONTRASTS)])
def test_automatic_contrast_is_undone(count):
    fields = [alloy(seed, *contrast) for seed, contrast in enumerate(CONTRASTS)]
    model = fit([image for image, _ in fields[:count]], 2)
    assert mode_of(model) == ("background" if count == 1 else "image")
    for image, truth in fields:
        assert ((model.predict(image) == 2) == truth).mean() > 0.98
    assert share(model, noisy(np.full((160, 160), 90), 5).astype(np.uint8)) < 0.001


def test_scribbles_tell_whether_strength_means_anything():
    fields = [nuclei(seed, signal=signal) for seed, signal in enumerate([800, 300, 100])]
    images, (*_, (faint, cells)) = [image for image, _ in fields], fields
    scribbles = [rows_of(1 + truth) for _, truth in fields]
    model = fit(images, scribbles=scribbles)
    assert mode_of(model) == "image"
    assert share(model, faint) == pytest.approx(cells.mean(), rel=0.07)
    assert share(model, nuclei(5, signal=25)[0]) == share(model, nuclei(5, count=0)[0]) == 0

    scribbles[2] = scribbles[2].clip(0, 1)  # now the faint cells are a control's
    model = fit([images[0], nuclei(1, signal=600)[0], faint], scribbles=scribbles)
    assert mode_of(model) == "background"
    assert share(model, nuclei(5, signal=100)[0]) < 0.005


def test_each_mode_can_be_asked_for_and_is_saved(tmp_path):
    (faint, truth), bright = nuclei(1, signal=120), times(nuclei(1), 4)[0]
    expected = {"image": (truth.mean(),) * 2, "background": (0, truth.mean()), "none": (0, 1)}
    for mode, shares in expected.items():
        fit([nuclei()[0]], 2, normalize=mode).save(tmp_path / "model.json")
        model = load_model(tmp_path / "model.json")
        assert mode_of(model) == mode
        assert (share(model, faint), share(model, bright)) == pytest.approx(shares, abs=0.01)


@pytest.mark.parametrize("image", [nuclei()[0], section()[0], three_greys()[0]])
def test_one_image_and_its_crops_keep_their_labels(image):
    plain = segment(image, 3, normalize="none").labels
    for mode in ("image", "background", "auto"):
        result = segment(image, 3, normalize=mode)
        assert_array_equal(result.labels, plain)
        assert_array_equal(result.model.predict(image), plain)
    for label in np.flatnonzero(np.bincount(plain.ravel()) > 0.15 * plain.size):
        alone = result.model.predict(image, mask=plain == label)
        assert (alone[plain == label] == label).mean() > 0.9


@pytest.mark.parametrize("repeats", [2, 14])
def test_chunks_do_not_matter_and_each_is_read_once(repeats):
    model, (image, truth) = fit([nuclei()[0]], 2), times(nuclei(1), 4)
    image = np.tile(image, (repeats, repeats))
    labels, counted = model.predict(image), Counted(image, (200, 300))
    assert (labels == 2).mean() == pytest.approx(truth.mean(), rel=0.05)
    lazy = model.predict(counted)
    assert not counted.reads
    assert_array_equal(lazy, labels)
    assert max(counted.reads.values()) == 1
    mask = np.zeros(image.shape, bool)
    mask[170:215, 30:90] = True
    masked = model.predict(da.from_array(image, 177), mask=mask)
    assert_array_equal(masked, model.predict(image, mask=mask))
    assert (np.asarray(masked) == labels)[mask].mean() > 0.98


def test_a_lower_offset_is_undone_though_it_equals_the_fitted_contrast():
    cells = discs(20, 12, 256)
    model = fit([noisy(140 + 100.0 * cells, 3)], 2)
    assert iou(model.predict(noisy(40 + 135.0 * cells, 3)) == 2, cells) > 0.95


def test_without_it_a_stronger_signal_is_labelled_and_two_dtypes_are_refused():
    model, (image, truth) = fit([nuclei()[0]], 2, normalize="none"), nuclei(1, 25, signal=3200)
    assert (model.predict(image)[truth] == 2).all()
    with pytest.raises(ValueError, match="normalize='background'"):
        fit([image, image.astype(float)], 2, normalize="none")


@pytest.mark.parametrize("path", sorted(Path(__file__).parents[1].glob("model/saved/*.json")))
def test_saved_models_take_values_as_stored(path):
    assert mode_of(model := load_model(path)) == model.settings.normalize == "none"
