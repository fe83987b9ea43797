"""Measuring label files: whose they are, and what a folder keeps."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import eigenseg
from files import snapshot
from pandas.testing import assert_frame_equal
from wells import nuclei, write_folder

from napari_eigenseg import fit, run_batch


@pytest.fixture(autouse=True)
def model(in_empty_folder):
    write_folder({"control/a": nuclei(0, 4), "treated/a": nuclei(1, 9), "later/a": nuclei(2)}, ".")
    return fit([nuclei()[0]], 2).with_objects(2)


def measure(*arguments):
    return eigenseg("measure", *arguments, "--labels", "labels", "--objects", "2", "-o", "out")


def counts(column="objects"):
    return pd.read_csv("out/counts.csv", index_col="image")[column].to_dict()


@pytest.mark.parametrize("treated", ["treated", "moved"])
def test_namesakes_get_their_own_labels_from_a_batch(model, treated):
    run_batch(model, ["control", "treated"], "labels")
    Path("treated").rename(treated)
    assert measure(treated, "control").exit_code == 0
    assert counts() == {"a": 9, "a-2": 4}


def test_labels_of_the_same_name_are_taken_only_if_they_can_be_no_others(model):
    run_batch(model, "control", "labels")
    assert "control" in measure("control", "later").stderr
    assert counts() == {"a": 4}
    assert measure("later", "--overwrite").exit_code == 0  # it may be another channel of the field
    run_batch(model, "treated", "labels")
    refusal = measure("later", "--overwrite")
    assert (refusal.exit_code, "several images named 'a'" in refusal.output) == (1, True)


def test_namesakes_do_not_share_a_mask(model):
    write_folder({"a": (mask := np.tri(160, dtype="u1"), mask)}, "masks")
    report = run_batch(model, ["control", "treated"], "out", masks="masks")
    assert (report.done, len(report.failed)) == ([], 2)
    assert str(Path("treated/a.tif")) in report.failed[str(Path("control/a.tif"))]


def test_overwriting_one_image_keeps_the_rows_of_the_others(model):
    run_batch(model, ["control", "treated"], "labels")
    measure("control", "treated", "--outlines", "qupath")
    objects = pd.read_csv("out/objects.csv")
    assert measure("treated", "--overwrite").exit_code == 0
    assert counts() == {"a": 4, "a-2": 9}
    assert_frame_equal(pd.read_csv("out/objects.csv"), objects)
    assert [path.name for path in Path("out").glob("*.geojson")] == ["a.objects.geojson"]
    Path("treated/a.tif").write_bytes(b"torn")
    assert measure("treated", "--overwrite").exit_code == 1
    assert counts() == {"a": 4}


def test_a_table_holds_the_rows_of_one_rule(model):
    run_batch(model, ["control", "treated"], "labels")
    measure("control", "treated")
    before, options = snapshot(), ("--overwrite", "--min-size", "900")
    refusal = measure("treated", *options)
    assert (refusal.exit_code, "--min-size 900" in refusal.output, snapshot()) == (2, True, before)
    assert measure("control", "treated", *options).exit_code == 0
    assert counts("dropped_small") == {"a": 4, "a-2": 9}


def test_a_batchs_labels_give_its_densities(model):
    write_folder({"a": (mask := np.tri(160, dtype="u1"), mask)}, "masks")
    expected = run_batch(model, "later", "labels", masks="masks").counts["objects_per_megapixel"]
    for source in ("later", "labels/a.labels.ome.tif"):
        labels = ["--labels", "labels"] if source == "later" else []
        eigenseg("measure", source, *labels, "--objects", "2", "-o", "out", "--overwrite")
        assert [*counts("objects_per_megapixel").values()][-1] == pytest.approx(expected[0])
