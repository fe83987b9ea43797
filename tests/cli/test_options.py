"""Options that teach, choose and calibrate, and what the command prints."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from commands import eigenseg
from files import labels_of, snapshot
from numpy.testing import assert_array_equal
from PIL import Image
from wells import alloy, fractions, nuclei, rows_of, write_folder

from napari_eigenseg import fit, load_model, write_labels

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def run(*arguments):
    return eigenseg("segment", "in", "-o", "out", *arguments)


def dabs(truth):
    return rows_of(np.where(truth, 1, 5))


def test_scribbles_come_from_a_folder():
    fields = {"a": nuclei(), "b": nuclei(1), "c": tuple(part[:130] for part in nuclei(2))}
    expected = write_folder(fields)
    Path("drawn").mkdir()
    write_labels("drawn/a.labels.ome.tif", dabs(fields["a"][1]), legend={1: ("cell", "#ff0000")})
    palette = Image.fromarray(dabs(fields["c"][1])).convert("P")
    palette.putpalette(range(30))
    palette.save("drawn/c.png")
    assert run("--scribbles", "drawn").exit_code == 0
    assert fractions(1) == pytest.approx(expected, abs=0.015)
    assert load_model("out/model.json").legend[1].name == "cell"
    images, truths = zip(*fields.values(), strict=True)
    model = fit(images, scribbles=[dabs(truths[0]), None, dabs(truths[2])])
    assert_array_equal(labels_of("b"), model.predict(images[1]))


@pytest.mark.parametrize(
    ("name", "values", "cause"),
    [
        ("typo", np.eye(160, dtype="u1"), "one image named 'typo'"),
        ("a", np.eye(99, dtype="u1"), "must have shape"),
        ("a", np.zeros((160, 160), "u1"), "empty"),
        ("a", np.full((160, 160, 3), (9, 0, 0), "u1"), "not colours"),
    ],
)
def test_scribbles_that_cannot_be_used_stop_the_run(name, values, cause):
    write_folder({"a": nuclei()})
    write_folder({name: (values, values)}, "drawn")
    outcome = run("--scribbles", "drawn")
    assert (outcome.exit_code, cause in outcome.output, Path("out").exists()) == (2, True, False)


def test_each_image_can_be_fitted_on_its_own():
    expected = write_folder({"dark": alloy(0, 0.5), "bright": alloy(1, 1.5, 40)})
    assert "-k" in run("--each").output
    assert run("--each", "-k", "2").exit_code == 0
    assert fractions(2) == pytest.approx(expected, abs=0.01)
    assert not Path("out/model.json").exists()
    write_folder({"empty": nuclei(count=0)})
    assert run("--each", "-k", "2").exit_code == 3
    assert fractions(2)["empty"] == 0


def test_a_flag_shows_in_the_status_the_message_and_the_table():
    fit([nuclei()[0]], 2).save("model.json")
    blotted, truth = nuclei(1)
    blotted[:60] = np.random.default_rng(0).integers(0, 1500, (60, 160))
    write_folder({"clean": nuclei(2), "blotted": (blotted, truth)})
    for _ in range(2):  # also when it was done before
        outcome = eigenseg("apply", "model.json", "in", "-o", "out")
        flags = pd.read_csv("out/classes.csv").set_index("image")["flags"]
        assert (outcome.exit_code, "1 flagged" in outcome.output) == (3, True)
        assert f"blotted.tif: Flagged. {flags['blotted'].iloc[0]}" in outcome.output
        assert flags["clean"].isna().all()


@pytest.mark.parametrize("spacing", ["1,25", "0,5", "0,5,0,5", "2,0,5,0,5"])
def test_a_decimal_comma_is_refused(spacing):
    outcome = run("--spacing", spacing)
    assert (outcome.exit_code, "decimal comma" in outcome.output) == (2, True)


@pytest.mark.parametrize(("spacing", "area"), [("1.25", 1.5625), ("1.0,25", 25), ("2,2", 4)])
def test_other_spacings_are_taken(spacing, area):
    write_folder({"a": nuclei()})
    assert run("--spacing", spacing).exit_code == 0
    assert pd.read_csv("out/classes.csv")["area_um2"].sum() == area * 160**2


@pytest.mark.parametrize("more", [(), ("--each",)])
def test_channels_are_counted_from_one(more):
    (first, truth), (second, _) = nuclei(), nuclei(1)
    Path("in").mkdir()
    tifffile.imwrite("in/a.tif", np.array([first, second]), imagej=True, metadata={"axes": "CYX"})
    assert run("--channel", "1", "-k", "2", *more).exit_code == 0
    assert ((labels_of("a") == 2) == truth).mean() > 0.99


@pytest.mark.parametrize("command", ["segment", "fit", "apply", "measure", "spectrum", "gui"])
def test_each_command_explains_its_images(command):
    result = eigenseg(command, "--help")
    assert result.exit_code == 0
    assert "sample" in result.output.partition("Arguments:")[2].partition("Options:")[0]


def test_output_in_a_windows_code_page():
    write_folder({"α-SMA": nuclei()})
    command = [sys.executable, "-c", "from napari_eigenseg.cli import app; app()", "segment"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    for arguments in (["--help"], ["in", "-o", "out"]):
        subprocess.run([*command, *arguments], env=environment, check=True, capture_output=True)
    assert [*fractions(2)] == ["α-SMA"]


@pytest.mark.parametrize(
    "given", [("--axes", "YX"), ("--spacing", "0.5"), ("--masks", "masks"), ("--zarr",)]
)
def test_images_are_added_to_a_batch_only_with_its_options(given):
    write_folder({"a": nuclei(), "b": nuclei(1)})
    write_folder({name: (mask := np.tri(160, dtype="u1"), mask) for name in "abc"}, "masks")
    run("-k", "2", *given)
    write_folder({"c": nuclei(2)})
    before, apply = snapshot(), ("apply", "out/model.json", "-o", "out")
    for images in (["in"], ["in/c.tif"], ["in/a.tif", "--overwrite"]):
        refusal = eigenseg(*apply, *images)
        assert (refusal.exit_code, given[0] in refusal.output, snapshot()) == (2, True, before)
    assert "1 done, 2 done before" in eigenseg(*apply, "in", *given).output
    assert "3 done" in eigenseg(*apply, "in", "--overwrite").output
    assert not [*Path("out").glob("*-2.*")]
