"""A results folder of version 0.1, whose project was at /project, goes on today."""

import json
import os
import shutil
from pathlib import Path

import pandas as pd
import pytest
import tifffile
from commands import eigenseg
from files import snapshot
from numpy.testing import assert_array_equal

from napari_eigenseg import load_model, read_image, run_batch, write_labels
from napari_eigenseg.io.batch.recipe import Recipe
from napari_eigenseg.settings import Settings

SAVED = Path(__file__).parents[1] / "saved" / "batch-0.1"
TIME = 10**9  # of the images when they were labelled; git keeps no times


@pytest.fixture(autouse=True)
def model(in_empty_folder):
    shutil.copytree(SAVED, ".", dirs_exist_ok=True)
    for path in Path("control").iterdir():
        os.utime(path, (TIME, TIME))
    return load_model("out/model.json")


def test_its_model_gives_its_labels(model):
    labels = read_image("out/a.labels.ome.tif")
    assert labels.spacing == (0.5, 0.5)
    assert_array_equal(labels.data, model.predict(read_image("control/a.tif")))


@pytest.mark.parametrize("folder", ["control", "renamed"])
def test_it_resumes(model, folder):
    before, rows = snapshot(), pd.read_csv("out/classes.csv").drop(columns="file")
    Path("control").rename(folder)
    report = run_batch(model, folder, "out")
    assert (len(report.skipped), report.done, report.failed) == (
        2,
        [str(Path(folder, "c.tif"))],
        {},
    )
    table = pd.read_csv("out/classes.csv")
    pd.testing.assert_frame_equal(table[rows.columns][: len(rows)], rows)
    assert set(table["image"]) == {*"abc"}
    assert not [*Path("out").glob("*-2.*")]
    assert Path("out/model.json").read_bytes() == before[Path("out/model.json")]
    assert len(run_batch(model, folder, "out").skipped) == 3


def test_another_model_or_option_is_still_told_apart(model):
    assert len(run_batch(model.rename(1, "glass"), "control", "out").failed) == 2
    with pytest.raises(ValueError, match=r"no --spacing, and this run has --spacing 1\.0,1\.0"):
        run_batch(model, "control/a.tif", "out", spacing=(1, 1))


def test_a_lookalike_does_not_get_its_rows(model):
    Path("treated").mkdir()
    shutil.copy("control/b.tif", "treated/a.tif")
    os.utime("treated/a.tif", (TIME, TIME))
    assert Path("treated/a.tif").stat().st_size == Path("control/a.tif").stat().st_size
    assert run_batch(model, "treated", "out").done
    assert_array_equal(*map(tifffile.imread, ["out/a-2.labels.ome.tif", "out/b.labels.ome.tif"]))


def test_settings_that_it_lacks_count_as_their_defaults():
    settings = Settings(target="regions", n_classes=2)
    assert run_batch(settings, "control/a.tif", "regions").skipped

    saved = json.loads(Path("regions/settings.json").read_text())
    del saved["settings"]["seed"]
    Path("regions/settings.json").write_text(json.dumps(saved))
    assert Recipe(Path("regions"), "").means(settings, {})
    assert not Recipe(Path("regions"), "").means(
        Settings(target="regions", n_classes=2, seed=1), {}
    )


def test_its_labels_are_measured_without_what_they_left_out():
    labels = read_image("out/a.labels.ome.tif")
    labels.data[:8] = 0  # as under a mask; they have no legend
    write_labels("out/a.labels.ome.tif", labels)
    eigenseg("measure", "control/a.tif", "--labels", "out", "--objects", "2", "-o", "measured")
    assert pd.read_csv("measured/counts.csv")["labelled_pixels"].tolist() == [24 * 32]


def test_an_image_that_has_changed_since_it_moved_counts_once(model):
    shutil.copy("control/c.tif", "control/a.tif")
    table = run_batch(model, "control", "out", zarr=True, overwrite=True).table
    assert set(table["image"]) == {*"abc"}
    assert not [*Path("out").glob("*.tif")]
