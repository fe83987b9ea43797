"""Saving the work, and coming back to it."""

import shutil
import zipfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import tifffile
from clicks import (
    answering,
    drop_project,
    edit,
    paint,
    restart,
    run,
    save_project,
    saving_as,
)
from experiments import multiplexed
from numpy.testing import assert_array_equal
from qtpy.QtWidgets import QFileDialog
from scenes import three_greys
from typer.testing import CliRunner

from napari_eigenseg import read_image
from napari_eigenseg.cli import app
from napari_eigenseg.io.project import read_project

pytestmark = pytest.mark.usefixtures("in_empty_folder")
IMAGE, TRUTH = three_greys()
SAVED = Path(__file__).parent / "saved"


@pytest.mark.parametrize("version", [1, 2])
def test_a_saved_project_opens_whole_and_takes_more_strokes(viewer, version):
    shutil.copytree(SAVED, "lab")
    widget = drop_project(viewer, f"lab/version-{version}.eigenseg")
    labels, model = viewer.layers["a labels"], widget.session.model()[0]
    assert_array_equal(labels.data, tifffile.imread("lab/expected.tif"))
    assert [style.name for style in model.legend.values()] == ["ground", "cells"]
    assert (model.object_rule.min_size, widget.measure.min_size.value) == (5, "5")
    assert (widget.inputs.spacing.value, widget.inputs.mask.value.name) == ("0.5", "tissue")
    assert np.unique(viewer.layers["a scribbles"].data).tolist() == [0, 2]
    before = labels.data.copy()
    paint(viewer, widget, 1, (TRUTH == 1) & (before > 0))
    widget.wait()
    assert (labels.data == before).mean() > 0.97
    assert labels.features["name"].tolist() == ["ground", "cells"]


def test_the_command_line_applies_a_project():
    arguments = ["apply", str(SAVED / "version-1.eigenseg"), str(SAVED / "a.tif"), "-o", "out"]
    assert CliRunner().invoke(app, [*arguments, "--spacing", "0.5"]).exit_code in (0, 3)
    assert (read_image("out/a.labels.ome.tif").data == 1 + (TRUTH > 1)).mean() > 0.95
    assert Path("out/objects.csv").exists()


def test_channel_layers_and_images_with_no_file_come_back(viewer, widget, qtbot):
    channels = multiplexed(0)[0]
    metadata = {
        "axes": "CYX",
        "Channel": {"Name": [*channels]},
        "PhysicalSizeX": 2,
        "PhysicalSizeY": 2,
    }
    tifffile.imwrite("x.ome.tif", np.stack([*channels.values()]), metadata=metadata)
    layers = viewer.open("x.ome.tif", plugin="napari", channel_axis=0)
    layers[2].data = layers[2].data + 1  # which its file no longer has
    viewer.layers.selection = layers
    widget.inputs.channels.value = [0, 1, 2]
    run(widget, n_classes=3, detail_size=4)
    edit(widget, "merge", 1, 2)
    qtbot.waitUntil(lambda: len(viewer.layers[4].features) == 2)
    before = viewer.layers[4].features, viewer.layers[4].data
    save_project(widget, "a.eigenseg")
    assert [bool(layer["source"]) for layer in read_project(Path("a.eigenseg")).layers] == [
        True,
        True,
        False,
        True,
    ]
    restart(viewer)
    widget = drop_project(viewer, "a.eigenseg")
    assert_array_equal(viewer.layers[4].data, before[1])
    assert viewer.layers[4].features.equals(before[0])
    assert (widget.inputs.channels.value, widget.settings.detail_size) == ([0, 1, 2], 4)


def test_a_missing_image_is_asked_for_once(viewer, widget):
    Path("old").mkdir()
    for name in "ab":
        tifffile.imwrite(f"old/{name}.tif", IMAGE)
    viewer.layers.selection = [viewer.open(f"old/{name}.tif", plugin="napari")[0] for name in "ab"]
    widget.inputs.several.value = "images"
    run(widget)
    save_project(widget, "a.eigenseg")
    restart(viewer)
    Path("old").rename("new")
    with (
        patch.object(QFileDialog, "getOpenFileName", return_value=("", "")),
        pytest.raises(ValueError, match=r"a\.tif, which is missing"),
    ):
        drop_project(viewer, "a.eigenseg")
    assert len(viewer.layers) == 0
    with patch.object(QFileDialog, "getOpenFileName", return_value=("new/a.tif", "")) as dialog:
        drop_project(viewer, "a.eigenseg")
    assert (dialog.call_count, len(viewer.layers)) == (1, 4)


def test_closing_asks_only_about_strokes_that_are_not_saved(viewer, widget):
    window = widget.native.window()
    viewer.add_image(IMAGE)
    paint(viewer, widget, 1, TRUTH == 1)
    with answering("Cancel"):
        assert not window.close()
    with answering("Save"), saving_as(""):  # the user backs out of choosing a name
        assert not window.close()
    with answering("Save"), saving_as("a.eigenseg"):
        assert widget.files._may_close()
    assert read_project(Path("a.eigenseg")).layers[1]["data"].any()
    with answering():
        assert widget.files._may_close()


@pytest.mark.parametrize("damage", ["truncated", "newer", "pickled"])
def test_a_bad_project_is_refused_by_name(damage):
    with (
        zipfile.ZipFile(SAVED / "version-1.eigenseg") as good,
        zipfile.ZipFile("a.eigenseg", "w") as bad,
    ):
        for name in good.namelist():
            with bad.open(name, "w") as file:
                if damage == "pickled" and name.endswith(".npy"):
                    np.save(file, np.array([{}]), allow_pickle=True)
                else:
                    file.write(
                        good.read(name).replace(
                            b'"version": 1,',
                            b'"version": 99,' if damage == "newer" else b'"version": 1,',
                        )
                    )
    if damage == "truncated":
        Path("a.eigenseg").write_bytes(Path("a.eigenseg").read_bytes()[:999])
    with pytest.raises(ValueError, match=r"a\.eigenseg cannot be read"):
        read_project(Path("a.eigenseg"))
