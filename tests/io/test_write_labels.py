"""Saving labels, and keeping everything else."""

import json
import shutil
from pathlib import Path

import dask.array as da
import ngff_zarr
import numpy as np
import pytest
import tifffile
from distributed import Client
from files import ENDINGS, noise, read_both, snapshot
from numpy.testing import assert_array_equal
from PIL import Image
from scenes import Counted

from napari_eigenseg.io.read import read_image
from napari_eigenseg.io.write_labels import write_labels
from napari_eigenseg.utils.atomic import replacing

SAVED = Path(__file__).parent / "saved"


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize(
    ("axes", "shape", "spacing"),
    [
        ("YX", (8, 9), (0.054, 0.054)),
        ("YX", (8, 3), None),
        ("YX", (1, 1), None),
        ("ZYX", (3, 8, 1), (1 / 3, 0.1, 0.2)),
        ("ZYX", (1, 8, 9), None),
        ("TYX", (3, 8, 4), (500, 500)),
        ("TZYX", (1, 1, 8, 9), (2, 0.5, 0.5)),
        ("XZTY", (4, 3, 2, 5), (0.1, 2, 0.3)),
    ],
)
def test_labels_come_back(tmp_path, ending, axes, shape, spacing):
    labels = noise(*shape, dtype=np.uint16)
    write_labels(path := tmp_path / f"é 1{ending}", labels, axes, spacing)
    image = read_both(path)
    assert (image.axes, image.spacing) == (axes, spacing)
    assert_array_equal(np.asarray(image), labels, strict=True)


@pytest.mark.parametrize("ending", ENDINGS)
def test_other_kinds_of_labels_replace_earlier_ones(tmp_path, ending):
    labels, path = noise(2, 8, 9), tmp_path / f"a{ending}"
    kinds = [labels.astype(np.int64), labels > 99, da.from_array(labels, 4), labels[:, None]]
    for kind in kinds:
        write_labels(str(path), kind, "ZCYX")
        assert read_image(path).axes == "ZYX"
        assert_array_equal(read_image(path).data, np.squeeze(kind))
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("labels", "options", "cause"),
    [
        (np.ones((8, 9)), {}, "integers"),
        (np.full((8, 9), 2**40), {}, "32 bits"),
        (noise(2, 8, 9), {"axes": "CYX"}, "shape"),
        (noise(2, 8, 9), {"spacing": (1, 1)}, "each of Z, Y, X"),
        (noise(8, 9), {"spacing": (0, 1)}, "positive"),
    ],
)
def test_bad_labels_leave_nothing(tmp_path, labels, options, cause):
    with pytest.raises(ValueError, match=cause):
        write_labels(tmp_path / "a.ome.tif", labels, **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_failed_write_keeps_the_earlier_labels(tmp_path, ending):
    def fail(block):
        raise OSError("disk full")

    write_labels(path := tmp_path / f"a{ending}", labels := noise(8, 9))
    with pytest.raises(OSError, match="disk full"):
        write_labels(path, da.from_array(labels).map_blocks(fail, meta=labels))
    assert_array_equal(read_image(path).data, labels)
    assert list(tmp_path.iterdir()) == [path]


def test_a_failed_swap_puts_the_earlier_zarr_back(tmp_path, monkeypatch):
    def fail(*_):
        raise PermissionError("in use")

    write_labels(path := tmp_path / "a.zarr", labels := noise(8, 9))
    monkeypatch.setattr(Path, "replace", fail)
    with pytest.raises(PermissionError), replacing(path) as draft:
        draft.mkdir()
    assert_array_equal(read_image(path).data, labels)


def test_a_folder_that_is_no_zarr_is_kept(tmp_path):
    (folder := tmp_path / "a.zarr").mkdir()
    (folder / "thesis.txt").touch()
    with pytest.raises(ValueError, match="is kept"):
        write_labels(folder, noise(8, 9))
    assert (folder / "thesis.txt").exists()


def save_image(path, version):
    image = ngff_zarr.to_ngff_image(noise(32, 32), dims=("y", "x"))
    ngff_zarr.to_ome_zarr(path, ngff_zarr.to_multiscales(image, []), version=version)


def check_refused(folder, path, labels):
    before = snapshot(folder)
    with pytest.raises(ValueError, match=r"is kept|inside the image"):
        write_labels(path, labels)
    assert snapshot(folder) == before


@pytest.mark.parametrize("version", ["0.4", "0.5"])
@pytest.mark.parametrize("target", ["", "0", "0/scale0", "0/new.zarr", "new.tif"])
def test_labels_never_go_over_or_into_a_container(tmp_path, version, target):
    (slide := tmp_path / "slide.zarr").mkdir()
    name, zarr_format = (".zgroup", 2) if version == "0.4" else ("zarr.json", 3)
    (slide / name).write_text(json.dumps({"zarr_format": zarr_format, "node_type": "group"}))
    save_image(slide / "0", version)
    lazy = read_image(slide / "0").data > 99
    for labels in (lazy, lazy.compute()):
        check_refused(tmp_path, slide / target, labels)


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_labels_never_replace_a_zarr_image(tmp_path, version):
    save_image(tmp_path / "a.labels.ome.zarr", version)
    check_refused(tmp_path, tmp_path / "a.labels.ome.zarr", noise(8, 9))


def test_labels_that_have_gained_other_data_are_kept(tmp_path):
    write_labels(path := tmp_path / "a.zarr", noise(8, 9))
    save_image(path / "added", "0.5")
    check_refused(tmp_path, path, noise(8, 9))


def test_labels_never_replace_another_file(tmp_path):
    tifffile.imwrite(tmp_path / "a.ome.tif", noise(8, 9))
    tifffile.imwrite(tmp_path / "a.tif", noise(8, 9))
    Image.fromarray(noise(8, 9)).save(tmp_path / "a.png")
    (tmp_path / "notes.zarr").write_text("notes")
    for path in tmp_path.iterdir():
        check_refused(tmp_path, path, noise(8, 9))


def test_an_empty_file_is_replaced(tmp_path):
    (path := tmp_path / "a.tif").touch()  # as `tempfile` leaves it
    write_labels(path, noise(8, 9))
    assert_array_equal(read_image(path).data, noise(8, 9))


@pytest.mark.parametrize("ending", ENDINGS)
def test_labels_of_the_first_release_open_and_are_replaced(tmp_path, ending):
    path = shutil.copytree(SAVED / "labels-0.1", tmp_path / "copy") / f"a{ending}"
    image = read_both(path)
    assert (image.axes, image.spacing) == ("YXZ", (0.5, 0.25, 2))
    assert_array_equal(image.data, np.arange(60, dtype=np.uint16).reshape(4, 5, 3))
    write_labels(path, noise(8, 9))
    assert_array_equal(read_image(path).data, noise(8, 9))


@pytest.mark.parametrize("ending", ENDINGS)
def test_labels_keep_their_classes_time_step_and_origin(tmp_path, ending):
    legend = {1: ("=1+1 <b>α &amp;", "#0072b2"), 7: ("Eigenseg labels with axes X", "#ff8800")}
    described = {"legend": legend, "time_step": 2.5, "origin": (10, -4)}
    write_labels(path := tmp_path / f"a{ending}", noise(3, 8, 9), "TYX", (1, 2), **described)
    write_labels(path, read_image(path))
    image = read_image(path)
    assert {name: getattr(image, name) for name in described} == described
    assert (image.axes, image.spacing) == ("TYX", (1, 2))
    for name, wrong in {"legend": {1: ("a", "red")}, "time_step": -1, "origin": (1,)}.items():
        with pytest.raises(ValueError, match="got"):
            write_labels(path, noise(3, 8, 9), "TYX", (1, 2), **{name: wrong})


def test_other_programs_know_an_ome_zarr_for_labels(tmp_path):
    write_labels(path := tmp_path / "a.zarr", noise(8, 9), legend={2: ("nuclei", "#ff8800")})
    attributes = json.loads((path / "zarr.json").read_text())["attributes"]
    ngff_zarr.validate(attributes, version="0.5", model="label")
    entry = attributes["ome"]["image-label"]
    assert entry["colors"] == [{"label-value": 2, "rgba": [255, 136, 0, 255]}]
    assert entry["properties"] == [{"label-value": 2, "name": "nuclei"}]


@pytest.mark.parametrize("is_lazy", [False, True])
def test_large_labels_become_a_tiled_pyramid(tmp_path, is_lazy):
    labels = noise(2, 530, 4200).astype(np.int64) % 3
    source = da.from_array(labels, (2, 300, 1000)) if is_lazy else labels
    write_labels(path := tmp_path / "a.ome.tif", source, "ZYX", (2, 0.5, 0.5))
    with tifffile.TiffFile(path) as file:
        [series] = file.series
        assert (series.keyframe.is_tiled, len(series.levels)) == (True, 3)
        for number, level in enumerate(series.levels):
            assert_array_equal(level.asarray(), labels[:, :: 4**number, :: 4**number])
    image = read_image(path)
    assert (image.axes, image.spacing, len(image.coarser)) == ("ZYX", (2, 0.5, 0.5), 2)


def test_a_lazy_volume_is_worked_out_once_for_a_tiff(tmp_path):
    labels = noise(70, 20, 600)
    write_labels(tmp_path / "a.tif", counted := Counted(labels, (32, 512, 512)))
    assert set(counted.reads.values()) == {1}
    assert_array_equal(tifffile.imread(tmp_path / "a.tif"), labels)


def test_a_cluster_copies_a_tiled_tiff_to_a_pyramid(tmp_path, cluster):
    tifffile.imwrite(tmp_path / "a.tif", labels := noise(100, 2500), tile=(64, 64))
    with Client(cluster):
        write_labels(tmp_path / "b.tif", read_image(tmp_path / "a.tif"))
    assert_array_equal(tifffile.imread(tmp_path / "b.tif"), labels)
