"""Reading the dialects of TIFF."""

import pickle

import imagecodecs
import numpy as np
import pytest
import tifffile
from files import facts, noise, read_both
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from napari_eigenseg import class_table, list_scenes, read_image
from napari_eigenseg.io.formats.tiff import segments


@pytest.fixture
def tiff(tmp_path):
    def round_trip(pixels, **options):
        tifffile.imwrite(tmp_path / "é 1.TIF", pixels, **options)
        return read_both(tmp_path / "é 1.TIF")

    return round_trip


@pytest.mark.parametrize(
    ("shape", "options", "axes"),
    [
        ((8, 9), {"byteorder": ">"}, "YX"),
        ((8, 9, 3), {"photometric": "rgb", "compression": "lzw"}, "YXS"),
        ((3, 8, 9), {"photometric": "rgb", "planarconfig": "separate"}, "SYX"),
        ((8, 9, 4), {"photometric": "rgb", "software": "a camera"}, "YXS"),
        ((8, 9, 4), {"photometric": "rgb", "extrasamples": [0]}, "YXC"),
        ((8, 9, 2), {"photometric": "minisblack", "extrasamples": [2]}, "YXS"),
        ((8, 9, 5), {"photometric": "minisblack", "planarconfig": "contig"}, "YXC"),
        ((5, 8, 9), {"metadata": None}, None),
        ((5, 8, 9), {"metadata": {"axes": "TYX"}}, "TYX"),
        ((2, 5, 2, 8, 9), {"imagej": True}, "TZCYX"),
        ((2, 5, 8, 9), {"ome": True, "metadata": {"axes": "CZYX"}}, "CZYX"),
    ],
)
def test_tiff_axes(tiff, shape, options, axes):
    pixels = noise(*shape, dtype=np.uint16)
    image = tiff(pixels, **options)
    assert (image.axes, image.spacing, image.channel_names) == (axes, None, None)
    assert_array_equal(image.data, pixels)


def test_jpeg_in_tiff_is_rgb(tiff):
    image = tiff(np.full((16, 16, 3), (200, 40, 90), np.uint8), compression="jpeg")
    assert image.axes == "YXS"
    assert image.data[8, 8].tolist() == pytest.approx((200, 40, 90), abs=3)


def test_channels_of_several_samples_become_channels(tiff):
    pixels = noise(2, 8, 9, 3)
    image = tiff(pixels, ome=True, photometric="rgb", metadata={"axes": "CYXS"})
    assert (image.axes, image.shape) == ("CYX", (6, 8, 9))
    assert_array_equal(image.data[4], pixels[1, ..., 1])


def test_a_palette_is_colours_but_a_display_lut_is_not(tiff):
    indices, colours = noise(8, 9), noise(3, 256)
    colormap = colours.astype(np.uint16) * 257
    picture = tiff(indices, photometric="palette", colormap=colormap)
    assert picture.axes == "YXS"
    assert_array_equal(picture.data, colours.T[indices])
    assert_array_equal(tiff(indices, imagej=True, colormap=colormap).data, indices)


def test_miniswhite_is_inverted_but_its_alpha_is_not(tiff):
    grey, both = noise(8, 9), noise(8, 9, 2)
    assert_array_equal(tiff(grey, photometric="miniswhite").data, 255 - grey)
    assert_array_equal(tiff(grey > 99, photometric="miniswhite").data, grey <= 99)
    image = tiff(both, photometric="miniswhite", extrasamples=[2])
    assert_array_equal(image.data, np.dstack([255 - both[..., 0], both[..., 1]]))


@pytest.mark.parametrize("suffix", [".tif", ".jpg"])
def test_cmyk_becomes_rgb(tmp_path, suffix):
    Image.new("CMYK", (16, 16), (255, 0, 0, 55)).save(path := tmp_path / f"a{suffix}")
    image = read_image(path)
    assert (image.axes, image.dtype) == ("YXS", np.uint8)
    assert image.data[8, 8].tolist() == pytest.approx((0, 200, 200), abs=2)


@pytest.mark.parametrize(
    ("resolution", "unit", "step"),
    [(72, "inch", None), (300, "inch", None), (37.8, "centimeter", None), (5, "none", None),
     ((5_000_000, 27), "centimeter", 0.054), (50800, "inch", 0.5)],
)  # fmt: skip
def test_resolution_tags(tiff, resolution, unit, step):
    image = tiff(noise(8, 9), resolution=(resolution, resolution), resolutionunit=unit)
    assert image.spacing == (step and (step, step))


@pytest.mark.parametrize(
    ("fields", "resolution", "spacing"),
    [
        ({"unit": "\\u00B5m", "spacing": 3}, 1 / 0.054, (3, 0.054, 0.054)),
        ({"unit": "nm", "spacing": 0.2, "zunit": "microns"}, 1 / 54, (0.2, 0.054, 0.054)),
        ({"unit": "micron"}, 2, (1, 0.5, 0.5)),  # ImageJ leaves out a step of 1
        ({"unit": "inch", "spacing": 1}, 144, None),
        ({"unit": "cm", "spacing": 1}, 100, (1e4, 100, 100)),
        ({"unit": "pixel", "spacing": 3}, 2, None),
        ({"unit": "inch", "spacing": 1}, 72, None),
    ],
)
def test_imagej_calibration(tiff, fields, resolution, spacing):
    options = {"metadata": {"axes": "ZYX"} | fields, "resolution": (resolution, resolution)}
    assert tiff(noise(5, 8, 9), imagej=True, **options).spacing == spacing


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        (["DAPI", "GFP"] * 2, ("DAPI", "GFP")),
        (["a_dapi.tif", "a_gfp.tif"] * 2, None),
        (["1", "2", "3", "4"], None),
        (["c:1/2 - a.czi", "c:2/2 - a.czi"] * 2, None),
    ],
)
def test_imagej_channel_names(tiff, labels, names):
    image = tiff(noise(2, 2, 8, 9), imagej=True, metadata={"axes": "ZCYX", "Labels": labels})
    assert image.channel_names == names


def test_ome_calibration_and_names(tiff):
    fields = {"axes": "CZYX", "Channel": {"Name": ["=1+1", "007", "007"]}, "PhysicalSizeZ": 2}
    fields |= {"PhysicalSizeY": 54, "PhysicalSizeYUnit": "nm", "PhysicalSizeX": 0.1}
    image = tiff(noise(3, 5, 8, 9), ome=True, metadata=fields)
    assert (image.spacing, image.channel_names) == ((2, 0.054, 0.1), ("=1+1", "007", "007 (3)"))


@pytest.mark.parametrize(
    "options",
    [
        {"metadata": None},
        {"metadata": None, "compression": "lzw"},
        {"metadata": {"axes": "ZYX"}},
        {"metadata": {"axes": "ZYX"}, "compression": "jpeg", "bigtiff": True},
        {"metadata": {"axes": "ZYX"}, "imagej": True},
        {"metadata": {"axes": "ZYX"}, "imagej": True, "truncate": True},
        {"metadata": {"axes": "ZYX"}, "ome": True, "compression": "zlib"},
    ],
)
def test_a_truncated_tiff_is_never_half_read(tmp_path, options):
    tifffile.imwrite(path := tmp_path / "cut.tif", noise(5, 16, 16), **options)
    whole, content, refused = read_image(path), path.read_bytes(), 0
    lengths = range(0, len(content), 13)
    for length in lengths:
        path.write_bytes(content[:length])
        try:
            image = read_image(path)
        except ValueError:
            refused += 1
        else:  # only padding was lost
            assert facts(image) == facts(whole), length
            assert_array_equal(image.data, whole.data)
    assert refused > 0.9 * len(lengths)


@pytest.fixture
def positions(tmp_path):
    """Write three files that each hold one position, and describe all three."""
    images = "".join(
        f'<Image ID="Image:{n}"><Pixels DimensionOrder="XYCZT" Type="uint8" SizeX="9" SizeY="8" '
        f'SizeC="2" SizeZ="1" SizeT="1" PhysicalSizeX="{n + 1}" PhysicalSizeY="{n + 1}">'
        f'<Channel Name="DAPI"/><Channel Name="marker {n}"/><TiffData IFD="0" PlaneCount="2">'
        f'<UUID FileName="pos{n}.ome.tif">urn:uuid:{n}</UUID></TiffData></Pixels></Image>'
        for n in range(3)
    )

    def write(with_uuid):
        for n, pixels in enumerate(noise(3, 2, 8, 9)):
            uuid = f' UUID="urn:uuid:{n}"' if with_uuid else ""
            schema = "http://www.openmicroscopy.org/Schemas/OME/2016-06"
            xml = f'<?xml version="1.0"?><OME xmlns="{schema}"{uuid}>{images}</OME>'
            tifffile.imwrite(tmp_path / f"pos{n}.ome.tif", pixels, description=xml, metadata=None)
        return sorted(tmp_path.iterdir())

    return write


def check_position(path, n):
    image = read_both(path)
    assert_array_equal(image.data, noise(3, 2, 8, 9)[n])
    assert (image.spacing, image.channel_names) == ((n + 1, n + 1), ("DAPI", f"marker {n}"))


@pytest.mark.parametrize("with_uuid", [True, False])
def test_each_file_of_a_set_gives_its_position(positions, with_uuid):
    paths = positions(with_uuid)
    for n, path in enumerate(paths):
        check_position(path, n)
    paths[0].unlink()
    check_position(paths[2], 2)


def test_a_renamed_file_of_a_set_keeps_its_position(positions):
    first, _, last = positions(with_uuid=True)
    check_position(last.replace(first), 2)


def test_several_images_are_named_scenes_and_reading_one_is_not_silent(tmp_path):
    images = {"overview": noise(4, 5), "A1": noise(20, 20), "A2": noise(21, 20)[1:]}
    with tifffile.TiffWriter(path := tmp_path / "a.ome.tif") as file:
        for name, pixels in (images | {"label": noise(3, 3)}).items():
            file.write(pixels, metadata={"Name": name})
    assert list_scenes(path) == [*images]
    for number, (name, pixels) in enumerate(images.items()):
        assert_array_equal(read_image(path, number).data, pixels)
        assert_array_equal(read_image(path, name).data, pixels)
    with pytest.warns(UserWarning, match="3 scenes .*'A2'.* only the first"):
        assert_array_equal(read_image(path).data, images["overview"])
    for wrong in (3, "B1", 1.5):
        with pytest.raises(ValueError, match=f"no scene {wrong!r}.*'A1'"):
            read_image(path, wrong)


@pytest.mark.parametrize("options", [{}, {"metadata": None}])
def test_an_overview_is_a_scene_but_a_thumbnail_is_not(tmp_path, options):
    with tifffile.TiffWriter(path := tmp_path / "a.tif") as file:
        file.write(noise(5, 9), **options)
        file.write(noise(30, 20), **options)
        file.write(noise(3, 7), subfiletype=1, **options)
    assert list_scenes(path) == ["scene 0", "scene 1"]
    assert_array_equal(read_image(path, 1).data, noise(30, 20))


@pytest.mark.parametrize("shape", [(6, 8, 9), (6, 8, 9, 3)])
def test_appended_planes_are_a_stack(tmp_path, shape):
    for plane in noise(*shape):
        tifffile.imwrite(path := tmp_path / "a.tif", plane, append=True)
    assert len(list_scenes(path)) == 1
    assert_array_equal(read_both(path).data, noise(*shape))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # tifffile will stop tagging them so
@pytest.mark.parametrize("options", [{}, {"tile": (16, 16)}])
@pytest.mark.parametrize("axes", ["CYX", "YXC"])
def test_four_channels_are_no_rgba_unless_the_last_is_an_alpha(tiff, axes, options):
    channels = noise(4, 40, 40, dtype=np.uint16)
    channels[3] *= channels[0] > 63_000  # a sparse marker
    stored = np.moveaxis(channels, 0, axes.index("C"))
    assert tiff(stored, **options).axes == axes
    channels[3] = np.tri(40) * 65_535
    assert tiff(stored, **options).axes == axes.replace("C", "S")


@pytest.mark.parametrize(
    ("step", "is_kept"),
    [(25400 / 72, False), (1e6 / 3780, False), (25400 / 144, False), (100, True), (35.2, True)],
)
def test_a_dpi_in_ome_xml_is_no_calibration(tiff, step, is_kept):
    image = tiff(noise(8, 9), ome=True, metadata={"PhysicalSizeY": step, "PhysicalSizeX": step})
    assert image.spacing == ((step, step) if is_kept else None)


def test_signed_values_from_imagej(tiff):
    values = np.array([[-32768, -734], [0, 32767]], np.int16)
    stored = (values.astype(int) + 32768).astype(np.uint16)
    image = tiff(stored, imagej=True, metadata={"cf": 0, "c0": -32768.0, "c1": 1.0})
    assert_array_equal(image.data, values, strict=True)


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        ("imagej", {"finterval": 90}),
        ("imagej", {"finterval": 1.5, "tunit": "min"}),
        ("ome", {"TimeIncrement": 90_000, "TimeIncrementUnit": "ms"}),
        ("ome", {"Plane": {"DeltaT": [0, 90, 180, 500]}}),
    ],
)
def test_time_step(tiff, kind, fields):
    assert tiff(noise(4, 8, 9), metadata={"axes": "TYX"} | fields, **{kind: True}).time_step == 90


@pytest.mark.parametrize(
    "options",
    [
        {"metadata": None},
        {"metadata": {"axes": "AYX"}},
        {"ome": True, "metadata": {"axes": "ZYX", "PhysicalSizeY": 0.5, "PhysicalSizeX": 0.5}},
    ],
)
def test_axes_given_by_hand_keep_the_calibration(tiff, options):
    image = tiff(noise(5, 8, 9), resolution=(2e4, 2e4), resolutionunit="centimeter", **options)
    assert image.spacing is None
    assert class_table(np.ones((8, 9), int), image, axes="CYX")["area_um2"].tolist() == [18]
    assert image.with_axes("ZYX").spacing is None  # its step is still unknown


@pytest.mark.parametrize("ending", [".svs", ".qptiff", ".lsm", ".ome.tf8", ".unheard-of"])
def test_a_tiff_is_a_tiff_under_any_ending(tmp_path, ending):
    pixels = noise(5, 8, 9, 3, dtype=np.uint16)
    tifffile.imwrite(path := tmp_path / f"a{ending}", pixels, metadata={"axes": "TYXS"})
    assert_array_equal(read_both(path).data, pixels, strict=True)


def test_jpeg_from_bio_formats(tmp_path):
    pixels = np.broadcast_to(np.uint8([200, 40, 90])[:, None, None], (3, 16, 16))
    planes = (bytes(imagecodecs.jpeg8_encode(plane.copy(), 95)) for plane in pixels)
    layout = {"photometric": "rgb", "planarconfig": "separate", "compression": "jpeg"}
    path = tmp_path / "a.ome.tif"
    tifffile.imwrite(path, planes, shape=(3, 16, 16), dtype="u1", software="Bio-Formats", **layout)
    with tifffile.TiffFile(path, mode="r+") as file:
        file.pages.first.tags["PhotometricInterpretation"].overwrite(6)
    image = read_both(path)
    assert image.axes == "SYX"
    assert_allclose(image.data, pixels, atol=2)


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((70, 90, 3), {"compression": "jpeg"}),
        ((3, 70, 90), {"photometric": "rgb", "planarconfig": "separate", "compression": "lzw"}),
        ((2, 2, 70, 90), {"metadata": {"axes": "ZCYX"}, "compression": "zlib", "predictor": True}),
        ((70, 90), {"photometric": "miniswhite"}),
        ((70, 90), {"colormap": noise(3, 256, dtype=np.uint16)}),
    ],
)
def test_any_part_of_a_tiled_tiff_is_read_alone(tmp_path, monkeypatch, tiff, shape, options):
    monkeypatch.setattr(segments, "CHUNK_SIDE", 32)
    image = pickle.loads(pickle.dumps(tiff(noise(*shape), tile=(16, 16), **options)))
    whole = tifffile.imread(tmp_path / "é 1.TIF")
    if "compression" not in options:
        whole = tiff(whole, **options).data
    assert image.data.npartitions > 8
    assert_array_equal(image.data, whole)
    for rows, columns in [(slice(5, 61, 7), slice(None, None, -3)), (33, slice(17, 19))]:
        index = tuple({"Y": rows, "X": columns}.get(axis, -1) for axis in image.axes)
        assert_array_equal(image.data[index], whole[index])


def test_a_damaged_tile_is_reported_with_the_file(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", noise(64, 64), tile=(16, 16), compression="zlib")
    path.write_bytes(path.read_bytes()[:-100] + bytes(100))
    with pytest.raises(ValueError, match=r"a\.tif cannot be read"):
        np.asarray(read_image(path))
