"""What a model cannot vouch for is flagged, and a negative control is not."""

from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
from scenes import noisy, phases
from scipy import ndimage as ndi
from wells import GLASS, nuclei, rows_of, section, with_pen

from napari_eigenseg import fit, load_model


def kinds(model, image, **options):
    result = model.apply(image, **options)
    assert result.verdict().flags == result.flags == model.verdict(image, **options).flags
    assert (result.verdict().advice is None) == (not result.flags)
    return {flag.kind for flag in result.flags}


@pytest.fixture(scope="module", params=[False, True], ids=["unaided", "scribbles"])
def models(request, tmp_path_factory):
    (cells, truth), slide, path = nuclei(), section()[0], tmp_path_factory.mktemp("m") / "m.json"
    tissue = np.array([0, 3, 2, 2, 1])[phases(4)]
    found = {}
    alloy = noisy(60.0 + 50 * phases(2, 160), 5).astype(np.uint8)
    for name, image, classes in (
        ("cells", cells, 1 + truth),
        ("slide", slide, tissue),
        ("alloy", alloy, phases(2, 160)),
    ):
        scribbles = [rows_of(classes) if request.param else None]
        fit([image], int(classes.max()), scribbles=scribbles).save(path)
        found[name] = load_model(path)
    return found


def unscanned(image):
    return np.pad(image[50:], [(50, 0), *[(0, 0)] * (image.ndim - 1)])


def flat(colour):
    return noisy(np.full((160, 160, 3), colour), 4).clip(0, 255).astype(np.uint8)


FAULTS = {
    "fluorescence at 30%": ("cells", nuclei(1, signal=120)[0], "faint"),
    "fluorescence at 55%": ("cells", nuclei(1, signal=220)[0], "faint"),
    "out of focus": ("cells", ndi.gaussian_filter(nuclei(1)[0], 4), "unsure"),
    "clipped cells": ("cells", np.minimum(16 * nuclei(1)[0], 4095), "saturated"),
    "unscanned field": ("cells", unscanned(nuclei(1)[0]), "blank"),
    "a closed shutter": ("cells", np.zeros((99, 99), np.uint16), "empty"),
    "half-strength stain": ("slide", section(1, strength=0.5)[0], "unseen"),
    "a pen mark": ("slide", with_pen(section(1)[0]), "unseen"),
    "unscanned slide": ("slide", unscanned(section(1)[0]), "blank"),
    "burnt-out glass": ("slide", section(1, lamp=1.3)[0], "saturated"),
    "no lamp": ("slide", noisy(np.full((160, 160, 3), 6), 1.5).astype(np.uint8), "empty"),
    "no lamp, in grey": ("alloy", noisy(np.full((160, 160), 6), 1.5).astype(np.uint8), "empty"),
    "bare glass": ("slide", flat(GLASS), "empty"),
}
SOUND = {
    "more cells": ("cells", nuclei(1, count=25)[0]),
    "two cells": ("cells", nuclei(1, count=2)[0]),
    "no cells": ("cells", nuclei(1, count=0)[0]),
    "autofluorescence": ("cells", nuclei(1, signal=40)[0]),
    "another section": ("slide", section(1)[0]),
    "no stain": ("slide", section(1, strength=0)[0]),
    "no stain, and a dim lamp": ("slide", section(1, strength=0, lamp=0.6)[0]),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_flagged(models, name):
    model, image, kind = FAULTS[name]
    assert kind in kinds(models[model], image)


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_image_or_control_is_not(models, name):
    model, image = SOUND[name]
    assert not kinds(models[model], image)


def test_a_masked_fault_is_none(models):
    image = unscanned(section(1)[0])
    assert not kinds(models["slide"], image, mask=image.any(axis=-1))
    [flag] = models["slide"].apply(image, mask=np.zeros((160, 160))).flags
    assert flag.kind == "empty"


def test_a_class_that_takes_everything_is_named():
    classes = np.where(phases(4) == 1, 2, 1)
    model = fit([noisy(100.0 * classes, 3)], 2).rename(2, "pearlite")
    [flag] = model.apply(noisy(np.full((99, 99), 200.0), 3)).flags
    assert (flag.kind, "'pearlite'" in flag.reason) == ("takeover", True)


def test_lazy_images_and_edited_models_are_checked_too(models):
    model, sound, faint = models["cells"], nuclei(1)[0], nuclei(1, signal=120)[0]
    assert kinds(model, da.from_array(faint, 70)) == {"faint"}
    assert not kinds(model, da.from_array(sound, 70))
    for edited in (model.split(1, sound), model.exclude(1), model.merge(1, 2)):
        assert not kinds(edited, sound)
        assert "faint" in kinds(edited, faint)


def test_a_model_with_no_baseline_goes_by_its_landmarks():
    model = replace(fit([section()[0]], 3, normalize="none"), baseline=None)
    assert kinds(model, unscanned(section(1)[0])) == {"unseen"}
    assert not kinds(model, section(1)[0])
