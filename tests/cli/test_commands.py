"""The command line."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from commands import eigenseg
from files import fill_input_folder, labels_of, snapshot
from numpy.testing import assert_array_equal
from PIL import Image
from scenes import noisy, phases, three_greys

from napari_eigenseg import load_model, read_image, segment, write_labels
from napari_eigenseg.io import phantoms
from napari_eigenseg.io.samples import load_sample

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def run(*arguments):
    return eigenseg("segment", *arguments, "-o", "out")


@pytest.fixture
def model():
    return fill_input_folder()


def test_a_sample_becomes_labels_and_a_picture():
    options = ["-k", "3", "--method", "random_walk", "--sigma", "0.3"]
    assert run("sample:immunohistochemistry", *options).exit_code == 0
    expected = segment(load_sample("immunohistochemistry")[0], 3, method="random_walk", sigma=0.3)
    assert_array_equal(labels_of("immunohistochemistry"), expected.labels)
    plain, tinted = np.hsplit(np.array(Image.open("out/immunohistochemistry.overlay.png"), int), 2)
    assert np.abs((2 * tinted - plain)[expected.labels == 2] - [0xE6, 0x9F, 0]).max() <= 2


@pytest.mark.parametrize("zarr", [False, True])
def test_api_command_line_and_saved_model_agree(zarr):
    image, _, truth, _ = phantoms.spheres()
    metadata = {"axes": "ZCYX", "spacing": 2, "unit": "um"}
    tifffile.imwrite(
        "a.tif", image.swapaxes(0, 1), imagej=True, resolution=(2, 2), metadata=metadata
    )
    expected = segment(read_image("a.tif")).labels
    assert (expected == truth).mean() > 0.98
    assert run("a.tif").exit_code == eigenseg("fit", "a.tif", "-o", "m.json").exit_code == 0
    assert (
        eigenseg("apply", "m.json", "a.tif", "-o", "again", *(["--zarr"] if zarr else [])).exit_code
        == 0
    )
    saved = read_image(f"again/a.labels.ome.{'zarr' if zarr else 'tif'}")
    for labels in (
        labels_of("a"),
        saved,
        load_model("out/model.json").predict(read_image("a.tif")),
    ):
        assert_array_equal(labels, expected)
    assert saved.spacing == (2, 0.5, 0.5)
    volumes = pd.read_csv("again/classes.csv")["volume_um3"]
    assert_array_equal(volumes, 0.5 * np.bincount(expected.ravel())[1:])


def test_a_stack_needs_axes_unless_the_file_has_them():
    image, axes, truth, _ = phantoms.spheres()
    tifffile.imwrite("bare.tif", image)
    outcome = run("bare.tif")
    assert outcome.exit_code == 1
    assert "bare.tif: The axes" in outcome.output
    assert (
        run(
            "bare.tif", "--axes", axes, "--spacing", "1,0.5,0.5", "--channel", "channel 1"
        ).exit_code
        == 0
    )
    assert (labels_of("bare") == np.minimum(truth, 2)).mean() > 0.98


def test_several_images_share_their_classes():
    truths = {"low": phases(2), "high": phases(2, seed=1) + 1}
    for name, truth in truths.items():
        tifffile.imwrite(f"{name}.tif", noisy(truth, 0.1))
    assert run("low.tif", "high.tif").exit_code == 0
    assert all((labels_of(name) == truth).mean() > 0.98 for name, truth in truths.items())


def test_regions_are_found_in_each_image():
    assert run("sample:grains", "sample:cell", "--target", "regions", "-k", "5").exit_code == 0
    assert_array_equal(
        labels_of("cell"), segment(load_sample("cell")[0], 5, target="regions").labels
    )


def test_a_messy_folder(model):
    image = three_greys()[0]
    Image.fromarray(image).save("in/é a.png")
    tifffile.imwrite("in/é a.TIF", image.T)
    tifffile.imwrite("in/=1+1.tif", image)
    tifffile.imwrite("in/deep.tif", image.astype(np.uint16))
    write_labels("in/torn.zarr", image)
    for chunk in Path("in/torn.zarr").rglob("*"):
        if chunk.is_file() and chunk.name.isdigit():
            chunk.write_bytes(b"torn")
    Path("in/cut.tif").write_bytes(Path("in/0.tif").read_bytes()[:999])
    Path("in/Thumbs.db").write_bytes(b"x")
    outcome = run("in", "missing.png", "-k", "3")
    assert outcome.exit_code == 1
    assert "8 done, 0 done before, 3 failed" in outcome.output
    assert all(name in outcome.stderr for name in ("cut.tif", "missing.png", "torn.zarr"))
    assert (labels_of("é a-2") == labels_of("é a").T).mean() > 0.999
    assert set(pd.read_csv("out/classes.csv")["image"]) == {
        *"0123",
        "deep",
        "'=1+1",
        "é a",
        "é a-2",
    }


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [("-k", "0", "from 1 to 255"), ("-k", "many", "many"), ("--axes", "QQ", "QQ")],
)
def test_a_bad_option_is_refused_before_any_work(option, value, cause):
    outcome = run("sample:grains", option, value)
    assert outcome.exit_code == 2
    assert cause in outcome.output
    assert not Path("out").exists()


def test_with_no_qt_the_viewer_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "qtpy.QtWidgets", None)
    outcome = eigenseg("gui")
    assert outcome.exit_code == 2
    assert 'pip install "napari-eigenseg[qt]"' in outcome.output


def test_help_needs_no_heavy_import():
    script = "import sys, napari_eigenseg.cli; print({'numpy', 'napari'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_a_model_replaces_no_input_and_no_other_file_unasked(model):
    Path("out").mkdir()
    Path("out/classes.csv").write_text("kept")
    assert eigenseg("fit", "in", "-o", "in/0.tif", "--overwrite").exit_code == 2
    assert eigenseg("fit", "in", "-o", "out/classes.csv").exit_code == 2


def test_an_added_image_gets_no_second_model_and_the_advice_works():
    fill_input_folder()
    assert run("in").exit_code == 0
    before = snapshot()
    tifffile.imwrite("in/added.tif", three_greys()[0][:99])
    refusal = run("in")
    assert (refusal.exit_code, snapshot()) == (2, before)
    assert f"eigenseg apply {Path('out/model.json')}" in refusal.output
    assert "1 done, 4 done before" in eigenseg("apply", "out/model.json", "in", "-o", "out").output
