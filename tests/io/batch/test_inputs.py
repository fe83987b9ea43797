"""Which images a batch takes, and how it reads them."""

import os
import stat
import tempfile
import threading
import tracemalloc
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import tifffile
from wells import fractions, nuclei, write_folder

from napari_eigenseg import Settings, fit, run_batch
from napari_eigenseg.io.batch import task
from napari_eigenseg.io.batch.fit_files import fit_files
from napari_eigenseg.io.batch.inputs import Inputs
from napari_eigenseg.utils.atomic import replacing

pytestmark = pytest.mark.usefixtures("in_empty_folder")


@pytest.fixture
def model():
    return fit([nuclei()[0]], 2)


def test_subfolders_keep_their_names(model):
    fields = {"top": nuclei(), "control/a": nuclei(1, 4), "treated/day 1/a": nuclei(2)}
    expected = write_folder(fields)
    shallow = run_batch(model, "in", "shallow")
    assert (len(shallow.done), len(shallow.ignored)) == (1, 2)
    assert "2 not read" in str(shallow)
    for _ in range(2):  # the results lie among the images, and must not be taken for some
        report = run_batch(model, "in", "in/out", recursive=True)
        assert fractions(2, "in/out") == pytest.approx(expected, abs=0.005)
    assert (len(report.skipped), report.done, report.ignored) == (3, [], {})
    assert Path("in/out/treated/day 1/a.labels.ome.tif").exists()


def test_masks_follow_the_subfolders(model):
    write_folder({"control/a": nuclei(), "treated/a": nuclei(1)})
    masks = {"control/a": np.tri(160, dtype="u1"), "treated/a": np.ones((160, 160), "u1")}
    write_folder({name: (mask, mask) for name, mask in masks.items()}, "in/masks")
    table = run_batch(model, "in", "out", recursive=True, masks="in/masks").table
    assert dict(zip(table["image"], table["labelled_pixels"], strict=True)) == {
        name: mask.sum() for name, mask in masks.items()
    }


def test_an_image_is_read_once_while_the_one_before_is_labelled(model, monkeypatch):
    write_folder({n: nuclei(n) for n in range(3)})
    real, reads, read_ahead = task.open_source, Counter(), threading.Event()

    def counted(source):
        reads[source] += 1
        if source.endswith("1.tif"):
            read_ahead.set()
        return real(source)

    def progress(source, fraction):
        assert threading.current_thread() is threading.main_thread()
        assert not (source.endswith("0.tif") and fraction) or read_ahead.wait(60)

    monkeypatch.setattr(task, "open_source", counted)
    assert len(run_batch(model, "in", "out", progress=progress).done) == 3
    assert [*reads.values()] == [1, 1, 1]


def test_a_cancelled_overwrite_leaves_no_image_in_two_tables(model):
    write_folder({n: nuclei(n) for n in range(2)})
    run_batch(model, "in", "out")

    def cancel(source, fraction):
        if source.endswith("1.tif"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_batch(other := model.rename(2, "cell"), "in", "out", overwrite=True, progress=cancel)
    assert set(run_batch(other, "in/0.tif", "out").table["image"]) == {"0"}
    assert [*fractions(2)] == ["1"]


def test_memory_does_not_grow_with_the_number_of_files():
    def peak(count):
        inputs = Inputs.of([f"in/{n}.tif" for n in range(count)])
        tracemalloc.start()
        model = fit_files(inputs, Settings(n_classes=2)).model
        fitting = tracemalloc.get_traced_memory()[1]
        tracemalloc.reset_peak()
        run_batch(model, inputs.sources, tempfile.mkdtemp(dir="."))
        peaks = fitting, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return np.array(peaks)

    Path("in").mkdir()
    for n in range(54):
        tifffile.imwrite(f"in/{n}.tif", image := np.tile(nuclei(n % 5)[0], (3, 3)))
    peak(1)  # compiles and imports
    # Growth shows in every run, whereas threads that peak together by chance do so in few.
    most = peak(14) + 10 * image.nbytes
    assert any((peak(54) < most).all() for _ in range(3))


@pytest.mark.skipif(os.name == "nt", reason="Windows has no modes")
def test_drafts_are_made_with_the_output_folders_permissions():
    Path("out").mkdir()
    with replacing(Path("out/a.txt")) as draft:
        draft.write_text("a")
        assert stat.S_IMODE(draft.parent.stat().st_mode) == stat.S_IMODE(Path("out").stat().st_mode)


def test_a_scene_can_be_given_by_its_index(model):
    with tifffile.TiffWriter("plate.ome.tif") as file:
        for seed, name in enumerate(["A", "B", "0"]):
            file.write(nuclei(seed)[0], metadata={"Name": name})
    report = run_batch(model, [f"plate.ome.tif::{scene}" for scene in "1B07"], "out")
    assert [*fractions(2)] == ["plate_0", "plate_B"]
    assert fractions(2)["plate_0"] == (model.predict(nuclei(2)[0]) == 2).mean()
    assert [*report.failed] == ["plate.ome.tif::7"]


def test_a_path_is_no_model():
    write_folder({"a": nuclei()})
    with pytest.raises(ValueError, match="load_model"):
        run_batch("model.json", "in", "out")
