"""The command line, and the files that it reads and writes."""

import subprocess
import sys

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image
from scenes import three_greys
from typer.testing import CliRunner

from napari_eigenseg import segment
from napari_eigenseg.cli import app
from napari_eigenseg.io import phantoms
from napari_eigenseg.io.samples import load_sample


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    return CliRunner().invoke(app, ["segment", *arguments, "-o", "out"], catch_exceptions=False)


def labels_of(name):
    return tifffile.imread(f"out/{name}.labels.tif")


def test_a_sample_becomes_labels_and_a_picture():
    outcome = run(
        "sample:immunohistochemistry", "-k", "3", "--method", "random_walk", "--sigma", "0.3"
    )
    assert outcome.exit_code == 0
    assert "3 classes" in outcome.output
    expected = segment(
        load_sample("immunohistochemistry").image, 3, method="random_walk", sigma=0.3
    )
    assert_array_equal(labels_of("immunohistochemistry"), expected.labels)
    plain, tinted = np.hsplit(np.array(Image.open("out/immunohistochemistry.overlay.png"), int), 2)
    tints = [(2 * tinted - plain)[expected.labels == c].mean(axis=0) for c in (1, 2, 3)]
    assert np.abs(np.diff(tints, axis=0)).max(axis=1).min() > 50


def save_rotated(image, path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(image)).save(path, exif=exif)


WRITERS = {
    "plain.png": lambda image, path: Image.fromarray(image).save(path),
    "lossy.JPG": lambda image, path: Image.fromarray(image).save(path, quality=95),
    "cmyk.jpg": lambda image, path: Image.fromarray(image).convert("CMYK").save(path, quality=95),
    "cmyk.tif": lambda image, path: Image.fromarray(image).convert("CMYK").save(path),
    "rotated.png": save_rotated,
    "palette.png": lambda image, path: Image.fromarray(image).quantize(200).save(path),
    "palette.tif": lambda image, path: Image.fromarray(image).quantize(200).save(path),
    "deep.png": lambda image, path: imagecodecs.imwrite(path, image.astype(np.uint16) + 512),
    "lzw.TIF": lambda image, path: tifffile.imwrite(path, image, compression="lzw"),
    "jpeg.tif": lambda image, path: tifffile.imwrite(path, image, compression="jpeg"),
    "planar.tif": lambda image, path: tifffile.imwrite(
        path, image.transpose(2, 0, 1), photometric="rgb"
    ),
    "channels.tif": lambda image, path: tifffile.imwrite(
        path, image.transpose(2, 0, 1), imagej=True
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_one_picture_gives_one_result_however_it_is_saved(name):
    image, _, truth, _ = phantoms.grains()
    WRITERS[name](image[:200], name)
    assert run(name, "-k", "4").exit_code == 0
    assert (labels_of(name.split(".")[0]) == truth[:200]).mean() > 0.97


def test_a_stack_needs_axes_unless_the_file_has_them():
    image, axes, truth, _ = phantoms.spheres()
    tifffile.imwrite("named.tif", image, metadata={"axes": axes})
    tifffile.imwrite("bare.tif", image)
    outcome = run("named.tif", "bare.tif")
    assert outcome.exit_code == 1
    assert "bare.tif: The axes" in outcome.output
    assert run("bare.tif", "--axes", axes).exit_code == 0
    assert_array_equal(labels_of("bare"), labels_of("named"))
    assert (labels_of("named") == truth).mean() > 0.98


def test_a_bad_file_is_named_and_the_rest_are_done(tmp_path):
    image = three_greys()[0]
    Image.fromarray(image).save("é a.png")
    tifffile.imwrite("é a.tif", image.T)
    (tmp_path / "cut.tif").write_bytes((tmp_path / "é a.tif").read_bytes()[:999])
    outcome = run("cut.tif", "é a.png", "missing.png", "é a.tif", "-k", "3")
    assert outcome.exit_code == 1
    assert "cut.tif: It cannot be read" in outcome.output
    assert "missing.png: It cannot be read" in outcome.output
    assert_array_equal(labels_of("é a-1"), segment(image, 3).labels)
    assert_array_equal(labels_of("é a-2"), segment(image.T, 3).labels)


def test_nothing_is_overwritten_unasked():
    run("sample:grains", "-k", "2")
    assert "--overwrite" in run("sample:grains", "-k", "4").output
    assert labels_of("grains").max() == 2
    assert "also an input" in run("sample:grains", "out/grains.labels.tif", "--overwrite").output
    assert labels_of("grains").max() == 2
    assert run("sample:grains", "-k", "4", "--overwrite").exit_code == 0
    assert labels_of("grains").max() == 4


@pytest.mark.parametrize(("value", "cause"), [("0", "from 1 to 255"), ("many", "many")])
def test_a_bad_setting_is_refused_before_any_work(value, cause, tmp_path):
    outcome = run("sample:grains", "-k", value)
    assert outcome.exit_code == 2
    assert cause in outcome.output
    assert not (tmp_path / "out").exists()


def test_help_needs_no_heavy_import():
    script = "import sys, napari_eigenseg.cli; print({'numpy', 'napari'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
