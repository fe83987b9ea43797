"""Tagged images are read upright, and their saved labels overlay them in napari and Fiji too."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from files import ENDINGS, noise
from napari_builtins.io import magic_imread
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps
from scenes import three_greys

from napari_eigenseg import fit, read_image, run_batch, write_labels
from napari_eigenseg.io.read import read_stored
from napari_eigenseg.plugin.hooks.reader import scene_layers

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def save_picture(path, pixels, orientation):
    """Return the pixels as Pillow turns them upright."""
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(pixels).save(path, exif=exif)
    with Image.open(path) as picture:
        return np.asarray(ImageOps.exif_transpose(picture))


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp"])
@pytest.mark.parametrize("orientation", range(10))  # 0 and 9 mean nothing
def test_a_picture_is_read_upright(name, orientation):
    upright = save_picture(name, noise(8, 9, 3), orientation)
    assert_array_equal(read_image(name).data, upright)
    assert_array_equal(read_stored(name).data, magic_imread(name))


@pytest.mark.parametrize("exif", [b"Exif\0\0not a TIFF header", b"Exif\0\0II*\0\1"])
def test_a_picture_with_damaged_exif_is_read_as_stored(exif):
    Image.fromarray(noise(8, 9)).save("a.png", exif=exif)
    assert_array_equal(read_image("a.png").data, noise(8, 9))


@pytest.mark.parametrize(("ending", "tile"), [(ENDINGS[0], None), (ENDINGS[1], (16, 16))])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_saved_labels_overlay_the_file_and_what_is_read(ending, tile, orientation):
    pixels, tags = noise(20, 40), [(274, "H", 1, orientation)]
    calibration = {"resolution": (1e4, 2e4), "resolutionunit": "centimeter"}
    tifffile.imwrite("a.tif", pixels, tile=tile, extratags=tags, **calibration)
    image = read_image("a.tif")
    assert_array_equal(image.data, save_picture("a.png", pixels, orientation))
    assert image.spacing == ((0.5, 1) if orientation < 5 else (1, 0.5))

    write_labels(path := f"a{ending}", image.data, like=image)
    write_labels(copy := f"b{ending}", read_image(path))
    for labels in map(read_image, (path, copy)):
        assert_array_equal(labels.data, image.data)
        assert labels.spacing == image.spacing
    [(shown, options, _)] = scene_layers(copy, None)
    assert_array_equal(shown, magic_imread("a.tif"))
    assert tuple(options["scale"]) == (0.5, 1)


def test_a_batch_takes_masks_and_writes_labels_as_fiji_shows_them():
    pixels = three_greys()[0][:100]
    model, mask = fit([pixels], 3).with_objects(3), np.tri(*pixels.shape, 40, np.uint8)
    Path("masks").mkdir()
    tifffile.imwrite("masks/a.tif", mask)
    save_picture("a.png", pixels, 6)
    run_batch(model, "a.png", "out", masks="masks")
    expected = model.apply(pixels, mask=mask)
    for kind, labels in (("labels", expected.labels), ("objects", expected.objects())):
        assert_array_equal(tifffile.imread(path := f"out/a.{kind}.ome.tif"), labels)
        assert_array_equal(read_image(path).data, save_picture("b.png", labels.astype("u1"), 6))
