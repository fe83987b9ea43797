"""Images that are never in memory, on threads and on a cluster."""

import os
import signal
import threading
import time
import tracemalloc
from collections import Counter
from pathlib import Path

import cloudpickle
import dask
import dask.array as da
import ngff_zarr
import numpy as np
import pandas as pd
import pytest
from distributed import Client, SchedulerPlugin
from numpy.testing import assert_allclose, assert_array_equal
from scenes import Counted, discs, noisy, phases, slide, three_greys
from typer.testing import CliRunner

from napari_eigenseg import (
    Micrograph,
    class_table,
    fit,
    read_image,
    run_batch,
    segment,
    write_labels,
)
from napari_eigenseg.arrays import dask_compute, dask_graph, limits
from napari_eigenseg.cli import app
from napari_eigenseg.io import phantoms
from napari_eigenseg.io.formats.zarr import write  # noqa: F401  # before block_shape is patched
from napari_eigenseg.measure import tables

pytestmark = pytest.mark.usefixtures("in_empty_folder")


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(dask_graph, "block_shape", lambda shape, channels: (3, 70, 110))
    monkeypatch.setattr(dask_compute, "_slab_blocks", lambda: 4)


def cases():
    grains, truth = phantoms.grains().image[:301, :290], phantoms.grains().truth[:301, :290]
    holed = np.where(np.random.default_rng(0).random(grains.shape) < 0.02, np.nan, grains)
    movie = noisy(np.stack([[phases(3, 120, z + t) for z in range(7)] for t in (0, 9)]), 0.2)
    yield grains, (64, 300, 2), {}
    yield grains, 257, {"position_weight": 0.5, "detail_size": 9, "mask": np.tri(301, 290)}
    yield grains, 100, {"scribbles": truth * (np.indices(truth.shape) % 40 < 3).all(axis=0)}
    yield grains, 100, {"reduce": "nmf", "kernel": "local"}
    yield holed, 100, {"missing": "factorize", "axes": "YXC"}
    yield movie.T, (50, 50, 2, 2), {"axes": "XYZT"}


@pytest.mark.parametrize(("image", "chunks", "options"), [*cases()])
@pytest.mark.usefixtures("small_blocks")
def test_chunked_results_equal_those_in_memory(image, chunks, options):
    whole = segment(image, **options)
    lazy_options = {k: da.from_array(v, 90) if k == "mask" else v for k, v in options.items()}
    lazy = segment(da.from_array(image, chunks), **lazy_options)
    assert lazy.labels.npartitions > 8
    assert_array_equal(dask_compute.load(lazy.labels), whole.labels)
    assert_array_equal(lazy.confidence, whole.confidence)
    pd.testing.assert_frame_equal(lazy.table(), whole.table())


def test_predict_reads_nothing_until_asked_and_each_chunk_once():
    image = np.tile(three_greys()[0], (16, 16))
    model, counted = segment(image).model, Counted(image, (320, 320))
    labels = model.predict(counted)
    assert (type(labels), counted.reads) == (da.Array, Counter())
    assert_array_equal(labels, model.predict(image))
    assert (len(counted.reads), max(counted.reads.values())) == (64, 1)


@pytest.mark.parametrize("normalize", ["background", "none"])
@pytest.mark.usefixtures("small_blocks")
def test_an_image_is_not_sampled_again_for_each_slab(normalize):
    image = np.tile(three_greys()[0], (4, 4))
    model, counted = segment(image, normalize=normalize).model, Counted(image, (80, 80))
    assert_array_equal(dask_compute.load(model.predict(counted)), model.predict(image))
    assert max(counted.reads.values()) <= 4 + 1  # where slabs meet, and the sample


def test_a_fit_reads_a_few_chunks_once_however_they_are_cut():
    image = np.tile(three_greys()[0], (26, 26))
    counted = Counted(image, (256, 256))
    model = fit([counted])
    assert max(counted.reads.values()) == 1
    assert 16 < len(counted.reads) < 17 * 17 / 4
    assert len(model.legend) == 3
    assert fit([da.from_array(image, (1000, 777))]).to_json() == model.to_json()


def test_a_tight_mask_is_found_in_a_large_image():
    image, mask = np.tile(three_greys()[0], (26, 26)), np.zeros((4160, 4160), bool)
    mask[3000:3100, 10:60] = True
    labels = np.asarray(segment(da.from_array(image, 512), 3, mask=mask).labels)
    assert (labels == np.tile(three_greys()[1], (26, 26)))[mask].mean() > 0.95


def test_another_bit_depth_is_refused_when_lazy_labels_are_computed():
    image = three_greys()[0].astype(np.uint16)
    labels = segment(image, normalize="none").model.predict(da.from_array(16 * image))
    with pytest.raises(ValueError, match="bit depth"):
        labels[:9, :9].compute()


def test_a_whole_slide_is_never_loaded():
    segment(three_greys()[0])  # compiles
    image, truth = slide()
    tracemalloc.start()
    result = segment(image, 3)
    corner = result.labels[-500:, -500:].compute()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.labels.shape == (101_376, 188_160)
    assert (corner == truth[-500:, -500:]).mean() > 0.97
    assert peak < 500e6
    assert "3 classes" in repr(result)
    with pytest.raises(ValueError, match=r"19,074,908,160"):
        segment(image, target="regions")


def test_regions_and_objects_of_a_small_lazy_image():
    image = noisy(discs(), 0.1)
    assert segment(da.from_array(image, 50), 2).objects(2).max() == 20
    lazy, whole = (segment(one, target="regions") for one in (da.from_array(image, 50), image))
    assert_array_equal(lazy.labels, whole.labels)


def test_labels_stream_to_a_pyramid_that_lines_up():
    labels = np.kron(phases(3), np.ones((27, 7), np.uint16))[:4301, :1001]
    write_labels("a.zarr", da.from_array(labels, (1000, 300)), spacing=(2, 0.5))
    levels = ngff_zarr.from_ome_zarr("a.zarr").images
    assert [level.data.shape for level in levels] == [(4301, 1001), (2150, 500), (1075, 250)]
    assert_array_equal(read_image("a.zarr").data, labels)
    last = levels[-1]
    assert_allclose([*last.scale.values(), *last.translation.values()], [8, 2, 3, 0.75])
    assert_array_equal(last.data, labels[2::4, 2::4][:1075, :250])


def test_stopping_a_stream_leaves_no_file():
    def stop(stage, done):
        if done > 0.3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_labels("a.zarr", da.ones((6000, 6000), dtype="u2"), progress=stop)
    assert not [*Path().iterdir()]


def test_no_block_is_still_at_work_once_a_stream_has_stopped():
    running, has_begun = set(), threading.Event()

    def block(values, block_id=None):
        if block_id == (0, 0):
            has_begun.wait(10)
            raise ValueError("damaged")
        running.add(block_id)
        has_begun.set()
        time.sleep(0.2)
        running.remove(block_id)
        return values

    labels = da.ones((2048, 4096), chunks=2048, dtype="u2").map_blocks(block, meta=np.ones(0, "u2"))
    with dask.config.set(num_workers=2), pytest.raises(ValueError, match="damaged"):
        write_labels("a.zarr", labels)
    assert has_begun.is_set()
    assert not running


@pytest.fixture
def stored(monkeypatch):
    """A small OME-Zarr that counts as large, and its labels."""
    monkeypatch.setattr(limits, "LARGE", 1000)
    image = np.tile(three_greys()[0], (14, 14))
    write_labels("in.zarr", image, spacing=(2, 2))
    (model := segment(image, spacing=(2, 2)).model).save("model.json")
    return model, image, model.predict(image)


def test_a_batch_streams_a_large_image(stored, monkeypatch):
    model, image, labels = stored
    with monkeypatch.context() as patch:
        patch.delattr(tables, "visit_tiles")  # the table needs no second pass
        report = run_batch(model, "in.zarr", "out")
    assert_array_equal(read_image("out/in.labels.ome.zarr").data, labels)
    expected = class_table(labels, image, spacing=(2, 2))
    pd.testing.assert_frame_equal(report.table[expected.columns], expected)
    assert run_batch(model, "in.zarr", "out").skipped == ["in.zarr"]


class Finished(SchedulerPlugin):
    """Notes the worker of each block of ours, and may kill the one that does the fifth."""

    def __init__(self, victims=None):
        self.workers, self._victims = [], victims

    def transition(self, key, start, finish, *args, worker=None, **options):
        if "eigenseg" in str(key) and "recipe" not in str(key) and finish == "memory":
            self.workers.append(worker)
            if self._victims and len(self.workers) == 5:
                os.kill(self._victims[worker], signal.SIGTERM)


def test_the_command_line_works_on_a_cluster(stored, cluster):
    cluster.scheduler.add_plugin(finished := Finished())
    arguments = ["model.json", "in.zarr", "-o", "out", "--scheduler", cluster.scheduler_address]
    outcome = CliRunner().invoke(app, ["apply", *arguments])
    assert outcome.exit_code == 0, outcome.output
    assert_array_equal(read_image("out/in.labels.ome.zarr").data, stored[2])
    assert len(set(finished.workers)) == 2
    counts = np.bincount(stored[2].ravel())[1:]
    assert_array_equal(pd.read_csv("out/classes.csv")["pixels"], counts)


def test_killing_a_worker_changes_no_label(cluster, monkeypatch):
    monkeypatch.setattr(dask_graph, "block_shape", lambda shape, channels: (1, 70, 110))
    image = np.tile(three_greys()[0], (6, 6))
    with Client(cluster) as client:
        result, workers = segment(da.from_array(image, 256)), client.run(os.getpid)
        cluster.scheduler.add_plugin(Finished(workers))
        write_labels("a.zarr", result.labels)
        assert set(workers) - set(client.scheduler_info()["workers"])
    assert_array_equal(read_image("a.zarr").data, segment(image).labels)


def test_labels_never_replace_the_image_that_they_come_from():
    image = ngff_zarr.to_ngff_image(three_greys()[0], dims=("y", "x"))
    ngff_zarr.to_ome_zarr("a.zarr", ngff_zarr.to_multiscales(image, []))
    with pytest.raises(ValueError, match="come from"):
        write_labels("a.zarr", segment(read_image("a.zarr")).labels)
    with pytest.raises(ValueError, match="inside the image"):
        run_batch(segment(three_greys()[0]).model, "a.zarr", "a.zarr/labels")
    assert_array_equal(read_image("a.zarr").data, three_greys()[0])


def test_stored_labels_stream_with_their_spacing():
    write_labels("a.zarr", Micrograph(Counted(phases(3), (50, 50)), "YX", (2, 3)))
    write_labels("a.zarr", read_image("a.zarr"))
    assert read_image("a.zarr").spacing == (2, 3)
    assert_array_equal(read_image("a.zarr").data, phases(3))


@pytest.mark.usefixtures("small_blocks")
def test_channels_of_mixed_kinds_keep_their_masked_values():
    image = three_greys()[0]
    masked = np.ma.array(image, mask=np.indices(image.shape)[0] > 150)
    lazy = da.concatenate([da.from_array(image[:99], 40), da.from_array(masked[99:], 33)])
    result = segment({"a": lazy, "b": image.T, "c": da.from_array(image, 77)})
    assert result.n_excluded == 9 * 160
    assert_array_equal(result.labels, segment({"a": masked, "b": image.T, "c": image}).labels)
    assert_array_equal(
        cloudpickle.loads(cloudpickle.dumps(result)).recut(2).labels, result.recut(2).labels
    )
