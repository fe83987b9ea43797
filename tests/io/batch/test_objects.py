"""From a folder to one table of objects."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import roifile
import tifffile
from commands import eigenseg
from experiments import write_marked_nuclei
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from PIL import Image
from scenes import discs, noisy
from scipy import ndimage as ndi

from napari_eigenseg import fit, load_model, read_image, run_batch
from napari_eigenseg.arrays import limits
from napari_eigenseg.io.batch import inputs, task
from napari_eigenseg.measure import grid

FIT = ["wells", "-k", "2", "--channel", "DAPI"]
RULE = ["--objects", "2", "--ring", "1.5", "--positive", "mean_GFP > 500"]


@pytest.fixture(autouse=True)
def expected(in_empty_folder):
    return pd.DataFrame(write_marked_nuclei(), ["objects", "positive"]).T.sort_index()


def check(folder, expected):
    counts = pd.read_csv(f"{folder}/counts.csv", index_col="image")
    assert_array_equal(counts[expected.columns], expected)
    assert_allclose(counts["positive_share"], expected["positive"] / expected["objects"])
    assert_allclose(counts["objects_per_mm2"], expected["objects"] / 0.1**2)
    objects = pd.read_csv(f"{folder}/objects.csv")
    assert objects["image"].value_counts().to_dict() == {"a1": 12, "a2": 20, "b1": 16}
    assert_allclose(objects["mean_GFP"], np.where(objects["positive"], 900, 200), rtol=0.04)
    assert_allclose(objects["ring_mean_GFP"], 400, rtol=0.06)
    assert_allclose(objects["equivalent_diameter_area"], 9, rtol=0.03)
    return objects


def test_one_command_gives_the_positive_share_of_each_image(expected):
    outcome = eigenseg("segment", *FIT, *RULE, "-o", "out", "--outlines", "qupath")
    assert "48 objects are in" in outcome.output
    objects = check("out", expected)
    found = load_model("out/model.json").apply(read_image("wells/a2.ome.tif")).find_objects()
    assert_array_equal(read_image("out/a2.objects.ome.tif").data, found.labels)
    rows = objects[objects["image"] == "a2"].reset_index()
    assert_frame_equal(rows[found.table.columns], found.table)
    assert len(json.loads(Path("out/a2.objects.geojson").read_bytes())["features"]) == 20
    assert "Positive objects" in Path("out/report.html").read_text("utf-8")


def test_a_saved_rule_applies_and_resumes_and_can_be_changed(expected):
    assert eigenseg("fit", *FIT, *RULE, "-o", "model.json").exit_code == 0
    eigenseg("apply", "model.json", "wells/a1.ome.tif", "-o", "out")
    assert run_batch(load_model("model.json"), "wells", "out").skipped == ["wells/a1.ome.tif"]
    check("out", expected)
    eigenseg("apply", "model.json", "wells", "-o", "out", "--min-size", "100", "--overwrite")
    assert pd.read_csv("out/counts.csv")["dropped_small"].tolist() == [12, 20, 16, 0]
    assert pd.read_csv("out/objects.csv").empty
    run_batch(load_model("model.json").with_objects(None), "wells", "out", overwrite=True)
    assert [path.name for path in Path("out").glob("*.csv")] == ["classes.csv"]


def test_images_that_are_fitted_one_by_one_have_objects_too(expected):
    eigenseg("segment", *FIT, *RULE, "--each", "-o", "out")
    check("out", expected)


def test_a_users_table_is_kept():
    Path("out").mkdir()
    Path("out/counts.csv").write_text("mine")
    eigenseg("segment", *FIT, *RULE, "-o", "out")
    assert Path("out/counts.csv").read_text() == "mine"
    assert len(pd.read_csv("out/counts-2.csv")) == 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--min-size", "3"], "no class to split, for min_size"),
        (["--objects", "5"], "5 is not one class"),
        (["--objects", "2", "--split", "3"], "0 to 1"),
        (["--outlines", "svg"], "qupath or imagej"),
    ],
)
def test_bad_options_stop_before_anything_is_written(options, message):
    outcome = eigenseg("segment", *FIT, *options, "-o", "out")
    assert (outcome.exit_code, Path("out").exists()) == (2, False)
    assert message in outcome.output


def test_another_tools_labels_are_measured_in_their_images(expected):
    Path("theirs").mkdir()
    for name in expected.index:
        nuclei = ndi.label(read_image(f"wells/{name}.ome.tif").data[0] > 600)[0]
        Image.fromarray((3 * nuclei).astype(np.uint16)).save(f"theirs/{name}_cp_masks.png")
    command = ["measure", "wells", "--labels", "theirs", *RULE[2:], "-o", "out"]
    assert eigenseg(*command, "--outlines", "imagej").exit_code == 0
    assert check("out", expected)["label"][:3].tolist() == [3, 6, 9]
    assert len(roifile.roiread("out/a1.objects.rois.zip")) == 12
    assert "--overwrite" in eigenseg(*command).output


def test_label_files_alone_are_split_and_a_bad_one_is_named():
    tifffile.imwrite("mask.tif", 255 * discs(7).astype(np.uint8))
    tifffile.imwrite("grey.tif", discs(7) / 3)
    outcome = eigenseg("measure", "mask.tif", "grey.tif", "-o", "out")
    assert outcome.exit_code == 1
    assert "grey.tif: Labels must be whole numbers" in outcome.output
    objects = pd.read_csv("out/objects.csv")
    assert (len(objects), objects["unit"][0]) == (7, "px")
    assert objects.filter(like="mean").empty


def test_a_slide_streams_to_the_same_files_on_a_cluster(cluster, monkeypatch):
    image = (200 * noisy(np.tile(discs(9), (3, 4)), 0.02) + 20).astype(np.uint8)
    tifffile.imwrite("slide.tif", image, tile=(128, 128))
    fit([image], 2).with_objects(2, ring=2).save("model.json")
    monkeypatch.setattr(grid, "BLOCK_PIXELS", 256**2)
    command = "apply", "model.json", "slide.tif", "--outlines", "qupath", "-o"
    assert eigenseg(*command, "whole").exit_code == 0
    monkeypatch.setattr(task, "_SLIDE", 1000)
    assert eigenseg(*command, "packed").exit_code == 0
    assert Path("packed/objects.csv").read_bytes() == Path("whole/objects.csv").read_bytes()
    monkeypatch.setattr(limits, "LARGE", 1000)
    outcome = eigenseg(*command, "streamed", "--scheduler", cluster.scheduler_address)
    assert "108 objects are in" in outcome.output
    for name in ("objects.csv", "counts.csv", "slide.objects.geojson"):
        assert Path("streamed", name).read_bytes() == Path("whole", name).read_bytes()
    for name in ("slide.objects.ome.tif", "slide.labels.ome.tif"):
        assert_array_equal(read_image(f"streamed/{name}").data, read_image(f"whole/{name}").data)


def test_the_classes_of_a_small_slide_stream_to_the_same_results(monkeypatch):
    image = (200 * noisy(np.tile(discs(9), (3, 4)), 0.02) + 20).astype(np.uint8)
    tifffile.imwrite("slide.tif", image, tile=(128, 128))
    fit([image], 2).save("model.json")
    assert eigenseg("apply", "model.json", "slide.tif", "-o", "whole").exit_code == 0
    monkeypatch.setattr(inputs, "_SMALL_VALUES", 1000)
    monkeypatch.setattr(task, "_SLIDE", 1000)
    monkeypatch.delattr(task, "load")
    assert eigenseg("apply", "model.json", "slide.tif", "-o", "streamed").exit_code == 0
    assert Path("streamed/classes.csv").read_bytes() == Path("whole/classes.csv").read_bytes()
    whole, streamed = (read_image(f"{n}/slide.labels.ome.tif").data for n in ("whole", "streamed"))
    assert_array_equal(streamed, whole)


def test_images_with_other_columns_and_odd_names_share_the_table():
    Path("theirs").mkdir()
    images = {"=a,b": np.where(discs(2), np.nan, 1), "rgb": np.dstack([discs(2) * 9.0] * 3)}
    for name, image in images.items():
        tifffile.imwrite(f"{name}.tif", image, photometric="rgb" if name == "rgb" else None)
        tifffile.imwrite(f"theirs/{name}.tif", discs(2).astype(np.uint8))
    eigenseg("measure", "=a,b.tif", "rgb.tif", "--labels", "theirs", "-o", "out")
    objects = pd.read_csv("out/objects.csv", keep_default_na=False, dtype=str)
    assert objects["image"].tolist() == ["'=a,b", "'=a,b", "rgb", "rgb"]
    assert objects["mean_red"].tolist() == ["", "", "9.0", "9.0"]
    assert objects["mean_channel 1"].tolist() == [""] * 4
