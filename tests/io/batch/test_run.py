"""Batches: resuming, and losing nothing."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
import tifffile
from files import fill_input_folder, labels_of, snapshot
from PIL import Image
from scenes import three_greys

from napari_eigenseg import load_model, run_batch, write_labels
from napari_eigenseg.io.batch import fingerprint
from napari_eigenseg.io.batch import task as batch
from napari_eigenseg.io.formats.tiff import segments

pytestmark = pytest.mark.usefixtures("in_empty_folder")


@pytest.fixture
def model():
    return fill_input_folder()


def test_an_interrupted_batch_resumes(model, monkeypatch):
    real, calls = batch.write_overlay, iter([True, True, False])

    def fail_third(*arguments):
        if not next(calls):
            raise KeyboardInterrupt
        real(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(batch, "write_overlay", fail_third)
        with pytest.raises(KeyboardInterrupt):
            run_batch(model, "in", "out")
    report = run_batch(model, "in", "out")
    assert (len(report.skipped), len(report.done), report.failed) == (2, 2, {})
    pd.testing.assert_frame_equal(report.table, run_batch(model, "in", "fresh").table)
    assert len(run_batch(model, "in/1.tif", "out").table) == 12  # earlier rows stay


def test_results_of_another_model_or_an_older_image_are_kept(model):
    run_batch(model, "in", "out")
    before, other = snapshot(), model.merge(1, 2)
    report = run_batch(other, "in", "out")
    assert (len(report.failed), report.skipped, snapshot()) == (4, [], before)
    assert "--overwrite" in report.failed[str(Path("in/0.tif"))]

    tifffile.imwrite("in/0.tif", three_greys()[0][:99])
    assert [Path(file).name for file in run_batch(model, "in", "out").failed] == ["0.tif"]
    shutil.copy("in/1.tif", "new.tif")
    before = snapshot()
    assert run_batch(other, "new.tif", "out").table_path.name == "classes-2.csv"
    assert before.items() <= snapshot().items()
    assert len(run_batch(other, "in", "out", overwrite=True).done) == 4
    assert 2 not in labels_of("1")


def test_inputs_and_foreign_files_are_never_replaced(model):
    Path("out").mkdir()
    for name in ("0.labels.ome.tif", "classes.csv"):
        shutil.copy("in/0.tif", f"out/{name}")
    before = snapshot()
    assert len(run_batch(model, "in", "out").failed) == 1
    assert before.items() <= snapshot().items()
    report = run_batch(model, ["in/0.tif", "out/0.labels.ome.tif"], "out", overwrite=True)
    assert "also an input" in report.failed[str(Path("in/0.tif"))]
    assert before.items() <= snapshot().items()


def test_a_folder_can_hold_its_own_results(model):
    assert len(run_batch(model, "in", "in").done) == len(run_batch(model, "in", "in").skipped) == 4


def test_a_moved_project_is_recognised_and_a_changed_image_leaves_the_table(model):
    run_batch(model, "in", "out")
    Path("in").rename("moved")
    report = run_batch(model, "moved", "out")
    assert (len(report.skipped), len(report.table)) == (4, 12)
    tifffile.imwrite("moved/0.tif", three_greys()[0][:99])
    assert set(run_batch(model, "moved", "out").table["image"]) == {*"123"}


def test_a_palette_mask_is_read_by_index(model):
    Path("masks").mkdir()
    mask = Image.fromarray(np.tri(160, dtype=np.uint8)).convert("P")
    mask.putpalette([68, 1, 84, 253, 231, 37])
    mask.save("masks/0.png")
    report = run_batch(model, "in", "out", masks="masks")
    assert set(report.table["labelled_pixels"]) == {np.tri(160).sum()}
    assert len(report.failed) == 3  # the others have no mask


def listed(table="classes.csv"):
    return set(pd.read_csv(f"out/{table}", dtype=str)["image"])


def test_overwriting_an_image_keeps_the_model_and_rows_of_the_others(model):
    rows = run_batch(model, "in", "out").table
    pd.testing.assert_frame_equal(run_batch(model, "in/1.tif", "out", overwrite=True).table, rows)
    run_batch(other := model.merge(1, 2), "in/1.tif", "out", overwrite=True)
    assert (listed(), listed("classes-2.csv")) == ({*"023"}, {"1"})
    assert load_model("out/model.json").to_json() == model.to_json()
    assert load_model("out/model-2.json").to_json() == other.to_json()
    assert len(run_batch(model, "in", "out").skipped) == 3


def test_overwriting_all_images_replaces_the_model_only_if_none_fails(model):
    run_batch(model, "in", "out")
    shutil.copytree("out", "whole")
    report = run_batch(other := model.merge(1, 2), "in", "whole", overwrite=True)
    assert (report.table_path.name, [*Path("whole").glob("*-2.*")]) == ("classes.csv", [])
    assert load_model("whole/model.json").to_json() == other.to_json()
    assert len(run_batch(other, "in", "whole").skipped) == 4

    Path("in/2.tif").unlink()
    run_batch(other, [f"in/{n}.tif" for n in range(4)], "out", overwrite=True)
    assert (listed(), listed("classes-2.csv")) == ({"2"}, {*"013"})
    assert load_model("out/model.json").to_json() == model.to_json()


def test_a_model_saved_over_the_folders_is_another_model(model):
    run_batch(model, "in", "out")
    model.merge(1, 2).save("out/model.json")
    assert len(run_batch(load_model("out/model.json"), "in", "out").failed) == 4


PAUSED = """
import time
from pathlib import Path
from unittest.mock import Mock
from napari_eigenseg import load_model, run_batch

def pause(source, fraction):
    if source.endswith("1.tif"):
        while "table" not in Path("out/records/0.json").read_text():  # another thread writes it
            time.sleep(0.01)
        print("paused", flush=True)
        input()

run_batch(load_model("model.json"), "in", "out", progress=pause)
"""


def test_a_second_batch_is_refused_until_the_first_is_killed(model):
    model.save("model.json")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", PAUSED], **pipes) as first:
        assert first.stdout.readline() == "paused\n"
        with pytest.raises(ValueError, match="Another batch"):
            run_batch(model, "in/3.tif", "out")
        first.kill()
    report = run_batch(model, "in", "out")
    assert (len(report.skipped), len(report.done), listed()) == (1, 3, {*"0123"})


def write_lookalike(path, bright_rows):
    """Write images of equal size and time, which differ only in the middle."""
    Path(path).parent.mkdir(exist_ok=True)
    image = three_greys()[0]
    image[60 : 60 + bright_rows] = image.max()
    if path.endswith(".tif"):
        tifffile.imwrite(path, image)
    else:
        write_labels(path, image)
    for part in (Path(path), *Path(path).rglob("*")):
        os.utime(part, (1e9, 1e9))


@pytest.mark.parametrize("name", ["image.tif", "image.zarr"])
@pytest.mark.parametrize("overwrite", [False, True])
def test_images_of_equal_name_size_and_time_stay_apart(model, name, overwrite):
    write_lookalike(f"control/{name}", 1)
    write_lookalike(f"treated/{name}", 40)
    control = run_batch(model, "control", "out").table
    shutil.rmtree("control")
    table = run_batch(model, "treated", "out", overwrite=overwrite).table
    pd.testing.assert_frame_equal(table[:3], control)
    assert list(table["file"][3:]) == [f"treated/{name}"] * 3


@pytest.mark.parametrize("name", ["image.tif", "image.zarr"])
def test_a_copy_is_recognised_and_then_not_read_again(model, name, monkeypatch):
    write_lookalike(f"first/{name}", 1)
    run_batch(model, "first", "out")
    shutil.copytree("first", "copy", copy_function=shutil.copy)  # with new times
    assert run_batch(model, "copy", "out").skipped
    monkeypatch.delattr(fingerprint.Fingerprint, "digest")
    assert run_batch(model, "copy", "out").skipped


def test_an_image_replaced_in_place_stays_out_until_it_is_put_back(model):
    write_lookalike("in/0.tif", 1)
    run_batch(model, "in", "out")
    write_lookalike("in/0.tif", 40)
    assert len(run_batch(model, "in", "out").failed) == 1
    run_batch(model, "in/1.tif", "out")
    assert listed() == {*"123"}
    write_lookalike("in/0.tif", 1)
    assert (len(run_batch(model, "in", "out").skipped), listed()) == (4, {*"0123"})


@pytest.mark.parametrize("merged", [False, True])
def test_rows_of_an_image_that_changed_and_failed_stay_out(model, merged):
    run_batch(model, "in", "out")
    Path("in/0.tif").write_bytes(b"torn")
    assert run_batch(
        model.merge(1, 2) if merged else model, "in/0.tif", "out", overwrite=True
    ).failed
    assert listed() == {*"123"}
    run_batch(model, "in/1.tif", "out")
    assert listed() == {*"123"}


def test_no_table_is_left_when_its_last_image_fails(model):
    run_batch(model, "in/0.tif", "out")
    Path("in/0.tif").write_bytes(b"torn")
    assert run_batch(model, "in/0.tif", "out").table_path is None
    assert not Path("out/classes.csv").exists()


def test_a_small_tiled_image_is_decoded_once(model, monkeypatch):
    tifffile.imwrite("tiled.tif", image := three_greys()[0], tile=(32, 32))
    monkeypatch.setattr(segments, "_decode", decode := Mock(wraps=segments._decode))
    run_batch(model, "tiled.tif", "out")
    assert decode.call_count == 1
    assert (tifffile.imread("out/tiled.labels.ome.tif") == model.predict(image)).all()


def test_a_file_is_no_output_folder(model):
    with pytest.raises(ValueError, match="Choose a folder"):
        run_batch(model, "in", "in/0.tif")
