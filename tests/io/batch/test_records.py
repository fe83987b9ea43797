"""Which image a result belongs to, when projects move and files change."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from wells import fractions, nuclei, write_folder

from napari_eigenseg import fit, run_batch

pytestmark = pytest.mark.usefixtures("in_empty_folder")


@pytest.fixture
def model():
    return fit([nuclei()[0]], 2)


@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
def test_a_changed_image_of_a_moved_project_counts_once(model, move):
    write_folder({"a": nuclei()}, "old/in")
    run_batch(model, "old/in", "old/out")
    move("old", "new")
    expected = write_folder({"a": nuclei(1, 5)}, "new/in")
    assert run_batch(model, "new/in", "new/out").failed
    run_batch(model, "new/in", "new/out", overwrite=True)
    assert fractions(2, "new/out") == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("changed", "ac")
def test_a_changed_image_has_moved_along_with_its_neighbours(model, changed):
    expected = write_folder({name: nuclei(seed) for seed, name in enumerate("abc")})
    run_batch(model, "in", "out")
    Path("in").rename("moved")
    expected |= write_folder({changed: nuclei(1, 5)}, "moved")
    run_batch(model, "moved", "out", overwrite=True)
    assert fractions(2) == pytest.approx(expected, abs=0.005)


def test_one_shared_image_does_not_make_two_folders_one(model):
    for first, folder in ((1, "control"), (3, "treated")):
        write_folder({"a": nuclei(first), "b": nuclei(first + 1), "blank": nuclei()}, folder)
        run_batch(model, folder, "out", overwrite=True)
        shutil.rmtree(folder)
    assert {"a", "a-2", "b", "b-2"} <= fractions(2).keys()


def write_movie(**metadata):
    frames = np.array([nuclei()[0]] * 2)
    tifffile.imwrite("a.ome.tif", frames, metadata={"axes": "TYX"} | metadata)


@pytest.mark.parametrize("before", [{}, {"TimeIncrement": 1}])
def test_a_corrected_time_step_is_a_change(model, before):
    write_movie(**before)
    run_batch(model, "a.ome.tif", "out")
    write_movie(**before)
    assert run_batch(model, "a.ome.tif", "out").skipped
    write_movie(TimeIncrement=60)
    assert run_batch(model, "a.ome.tif", "out").failed
    assert set(run_batch(model, "a.ome.tif", "out", overwrite=True).table["time_s"]) == {0, 60}


def test_a_record_that_holds_only_a_digest_still_matches(model):
    frames = np.arange(2 * 64 * 64, dtype=np.uint16).reshape(2, 64, 64)
    metadata = {"axes": "TYX", "TimeIncrement": 5, "Channel": {"Name": ["DAPI"]}}
    tifffile.imwrite("a.ome.tif", frames, metadata=metadata)
    run_batch(model, "a.ome.tif", "out")
    record = json.loads((path := Path("out/records/a.json")).read_text())
    digest = "35b3199b8f4dafc5ceaa6388a171934b352bbb89b985fe04f40f035acb76c249"
    path.write_text(json.dumps(record | {"inputs": [{"stamp": "", "digest": digest}]}))
    assert run_batch(model, "a.ome.tif", "out").skipped


def results():
    return {path.name for path in Path("out").glob("a.*")}


def test_overwriting_removes_the_images_earlier_results_and_nothing_else(model):
    write_folder({"a": nuclei()})
    run_batch(model, "in", "out", objects=2, outlines="qupath")
    Path("out/a.objects.rois.zip").write_text("the user's")
    run_batch(model, "in", "out", zarr=True, overwrite=True)
    assert results() == {"a.labels.ome.zarr", "a.overlay.png", "a.objects.rois.zip"}
    run_batch(model, "in", "out", overwrite=True)
    assert results() == {"a.labels.ome.tif", "a.overlay.png", "a.objects.rois.zip"}


def test_earlier_results_are_kept_if_they_are_in_use_or_were_replaced(model):
    write_folder({"a": nuclei()})
    run_batch(model, "in", "out", objects=2)
    shutil.copy("in/a.tif", "out/a.objects.ome.tif")
    assert run_batch(model, "in", "out", masks="out", zarr=True, overwrite=True).done
    assert {"a.labels.ome.tif", "a.objects.ome.tif"} <= results()
