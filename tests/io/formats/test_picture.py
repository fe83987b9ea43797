"""Reading PNG, JPEG and other single pictures."""

import imagecodecs
import numpy as np
import pytest
from files import noise
from numpy.testing import assert_array_equal
from PIL import Image

from napari_eigenseg.io.read import read_image, read_metadata


@pytest.mark.parametrize("samples", [(), (2,), (3,), (4,)])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_png_keeps_its_depth(tmp_path, samples, dtype):
    pixels = noise(8, 9, *samples, dtype=dtype)
    (path := tmp_path / "a.png").write_bytes(imagecodecs.png_encode(pixels))
    image = read_image(path)
    assert image.axes == "YXS"[: pixels.ndim]
    assert_array_equal(image.data, pixels, strict=True)
    assert read_metadata(path) is None


@pytest.mark.parametrize(("mode", "key"), [("L", 0), ("P", 0), ("I;16", 0), ("RGB", (0, 0, 0))])
def test_a_transparent_colour_becomes_alpha(tmp_path, mode, key):
    picture = Image.fromarray(np.eye(8, dtype=np.uint8) * 200).convert(mode)
    picture.save(tmp_path / "a.png", transparency=key)
    image = read_image(tmp_path / "a.png")
    assert image.shape[-1] in (2, 4)
    assert_array_equal(image.data[..., -1] > 0, np.eye(8))


@pytest.mark.parametrize("suffix", [".png", ".bmp", ".gif"])
def test_a_palette_picture_is_colours(tmp_path, suffix):
    picture = Image.fromarray(noise(8, 9, 3)).quantize(7)
    picture.save(path := tmp_path / f"a{suffix}")
    assert_array_equal(read_image(path).data, picture.convert("RGB"))


@pytest.mark.parametrize("samples", [3, 4])
def test_webp(tmp_path, samples):
    pixels = noise(8, 9, samples) | 1  # a transparent pixel would lose its colour
    Image.fromarray(pixels).save(path := tmp_path / "a.webp", lossless=True)
    assert_array_equal(read_image(path).data, pixels, strict=True)


@pytest.mark.parametrize("samples", [(), (3,)])
@pytest.mark.parametrize("bits", [8, 12, 16])
def test_jpeg_2000_keeps_its_values(tmp_path, samples, bits):
    pixels = noise(40, 48, *samples, dtype=np.uint16) >> (16 - bits)
    pixels = pixels.astype(np.uint8) if bits == 8 else pixels
    content = imagecodecs.jpeg2k_encode(pixels, 0, codecformat="jp2", bitspersample=bits)
    (path := tmp_path / "a.jp2").write_bytes(content)
    assert_array_equal(read_image(path).data, pixels, strict=True)


@pytest.mark.parametrize("name", ["a.gif", "a.webp", "a.png"])
def test_an_animation_is_refused(tmp_path, name):
    first, second = map(Image.fromarray, noise(2, 8, 9))
    first.save(path := tmp_path / name, save_all=True, append_images=[second])
    with pytest.raises(ValueError, match="animation"):
        read_image(path)


@pytest.mark.parametrize("name", ["cut.png", "cut.jpg", "cut.gif", "cut.webp", "cut.jp2"])
def test_a_truncated_picture_is_refused(tmp_path, name):
    Image.fromarray(noise(64, 64, 3)).save(path := tmp_path / name)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(ValueError, match=f"{name} cannot be read"):
        read_image(path)
