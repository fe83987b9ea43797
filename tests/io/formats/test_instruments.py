"""Reading CZI, ND2, LIF and MRC, and the TIFFs of scanners and microscopes."""

import pickle
import subprocess
import sys
import tracemalloc
from contextlib import suppress
from pathlib import Path

import dask.array as da
import instruments as write
import numpy as np
import pytest
import scanners
from files import facts, noise, read_both
from numpy.testing import assert_allclose, assert_array_equal
from scenes import three_greys

from napari_eigenseg import class_table, fit, list_scenes, read_image, run_batch, segment
from napari_eigenseg.io.formats import scene
from napari_eigenseg.io.sources import list_sources

pytestmark = pytest.mark.usefixtures("in_empty_folder")

MOVIES = noise(2, 3, 4, 2, 8, 9, dtype=np.uint16)  # scene, T, Z, C, Y, X
STACKS = noise(2, 4, 3, 8, 9, dtype=np.uint16)  # position, Z, C, Y, X
NAMES = ("DAPI", "GFP")
WRITERS = {
    "a.czi": lambda path: write.write_czi(path, write.czi_planes(MOVIES, "STZC")),
    "a.nd2": lambda path: write.write_nd2(path, MOVIES.swapaxes(0, 1)),
    "a.lif": lambda path: write.write_lif(
        path, {name: (MOVIES[n].astype(np.uint8), "TZCYX") for n, name in enumerate(["A1", "B/2"])}
    ),
    "a.mrc": lambda path: write.write_mrc(path, MOVIES[0, 0, 0]),
    "a.svs": lambda path: write.write_svs(path, noise(70, 90, 3)),
    "a.qptiff": lambda path: write.write_qptiff(path, noise(2, 32, 48)),
    "a.ndpi": lambda path: scanners.write_ndpi(path, noise(32, 64, 3)),
    "a.scn": lambda path: scanners.write_scn(path, noise(70, 90, 3)),
    "a.stk": lambda path: scanners.write_stk(path, MOVIES[0, 0, :, 0]),
    "a.lof": lambda path: write.write_lof(path, noise(4, 8, 9)),
    "a.lsm": lambda path: write.write_lsm(path, STACKS),
}


@pytest.mark.parametrize("is_huge", [False, True])
@pytest.mark.parametrize("name", ["a.czi", "a.nd2", "a.lif"])
def test_each_scene_is_read_with_its_calibration(monkeypatch, name, is_huge):
    if is_huge:
        monkeypatch.setattr(scene, "MAX_BYTES", 1000)
    path = WRITERS[name](name)
    assert list_scenes(path) == ["A1", "B/2"]
    for number, chosen in enumerate([0, "B/2"]):
        image = pickle.loads(pickle.dumps(read_image(path, scene=chosen)))
        assert isinstance(image.data, da.Array) == is_huge
        assert sorted(image.axes) == sorted("TZCYX")
        pixels = np.asarray(image).transpose([image.axes.index(axis) for axis in "TZCYX"])
        assert_array_equal(pixels, MOVIES[number].astype(image.dtype))
        assert (image.spacing, image.channel_names) == ((1.5, 0.2, 0.2), NAMES)
        assert image.time_step == 30


@pytest.mark.parametrize("compression", [0, 5, 6])
def test_czi_compression(compression):
    path = write.write_czi("a.czi", write.czi_planes(MOVIES[0, 0, 0], "C"), compression)
    assert_array_equal(read_both(path).data, MOVIES[0, 0, 0])


@pytest.mark.parametrize("compression", [0, 1, 4, 5])
def test_czi_colours_keep_their_order(compression):
    path = write.write_czi("a.czi", [({}, pixels := noise(16, 24, 3))], compression)
    assert_allclose(read_both(path).data.astype(int), pixels, atol=4 if compression == 1 else 0)


def test_a_czi_mosaic_is_stitched_and_its_pyramid_is_lazy():
    slide = noise(40, 60, 3)
    corners = [(0, 0), (0, 28), (16, 0)]
    tiles = [
        ({"Y": y - 500, "X": x + 70, "M": m}, slide[y : y + 24, x : x + 32])
        for m, (y, x) in enumerate(corners)
    ]
    slide[24:, 32:] = 255  # not scanned
    assert_array_equal(read_both(write.write_czi("flat.czi", tiles)).data, slide)
    tiles.append(({"Y": -500, "X": 70, "shrink": 2}, slide[::2, ::2]))
    image = read_both(write.write_czi("pyramid.czi", tiles, compression=5))
    assert (image.axes, type(image.data)) == ("YXS", da.Array)
    assert_array_equal(image.data[7:33, 20::3], slide[7:33, 20::3])
    assert_array_equal(image.coarser, [slide[::2, ::2]])


def test_a_czi_with_lost_planes_or_wild_tiles_is_refused():
    with pytest.raises(ValueError, match="planes are missing"):
        read_image(write.write_czi("a.czi", write.czi_planes(MOVIES[0, 0], "ZC")[:-1]))
    tiles = [({"X": at, "Y": at}, noise(8, 9)) for at in (0, 2**30)]
    with pytest.raises(ValueError, match="scattered"):
        read_image(write.write_czi("a.czi", tiles))


def test_lif_wavelengths_are_channels_and_tiles_are_scenes():
    sweep, tiles = noise(3, 2, 8, 9), noise(2, 8, 9)
    path = write.write_lif("a.lif", {"sweep": (sweep, "WCYX"), "scan": (tiles, "MYX")})
    assert list_scenes(path) == ["sweep", "scan tile 0", "scan tile 1"]
    image = read_image(path, "sweep")
    assert (image.axes, image.channel_names[:3]) == (
        "CYX",
        ("500 nm DAPI", "500 nm GFP", "510 nm DAPI"),
    )
    assert_array_equal(image.data, sweep.reshape(6, 8, 9))
    assert_array_equal(read_image(path, 2).data, tiles[1])


@pytest.mark.parametrize(
    ("voxel", "spacing"), [((20, 30, 50), (0.005, 0.003, 0.002)), (1, None), (0, None)]
)
def test_mrc(voxel, spacing):
    image = read_both(write.write_mrc("a.mrc", MOVIES[0, 0, 0], voxel))
    assert (image.axes, image.spacing) == ("ZYX", spacing)
    assert_array_equal(image.data, MOVIES[0, 0, 0])


@pytest.mark.parametrize(
    ("name", "pixels", "described", "shrink"),
    [
        ("a.svs", noise(70, 90, 3), ("YXS", (0.499, 0.499), None), np.s_[::4, ::4]),
        ("a.scn", noise(70, 90, 3), ("YXS", (0.5, 0.5), None), np.s_[::4, ::4]),
        ("a.qptiff", noise(2, 32, 48), ("CYX", (0.5, 0.5), NAMES), np.s_[:, ::2, ::2]),
    ],
)
def test_a_slide_is_one_lazy_scene(name, pixels, described, shrink):
    image = read_both(path := WRITERS[name](name))
    assert (len(list_scenes(path)), type(image.data), facts(image)[2:]) == (1, da.Array, described)
    assert_array_equal(image.data, pixels)
    assert_array_equal(image.coarser, [pixels[shrink]])


def test_an_ndpi_is_decoded_between_its_restart_markers():
    image, pixels = read_both(path := WRITERS["a.ndpi"]("a.ndpi")), noise(32, 64, 3).astype(int)
    assert (len(list_scenes(path)), type(image.data), image.spacing) == (1, da.Array, (0.5, 0.5))
    assert_allclose(image.data[5:30, 20:], pixels[5:30, 20:], atol=4)
    assert_allclose(image.coarser, [pixels[::2, ::2]], atol=4)


@pytest.mark.parametrize(
    ("name", "pixels", "spacing"),
    [("a.stk", MOVIES[0, 0, :, 0], None), ("a.lof", noise(4, 8, 9), (1.5, 0.2, 0.2))],
)
def test_a_single_stack(name, pixels, spacing):
    image = read_both(WRITERS[name](name))
    assert (image.axes, image.spacing) == ("ZYX", spacing)
    assert_array_equal(image.data, pixels, strict=True)


def test_lsm_positions_are_scenes_and_thumbnails_are_not():
    path = WRITERS["a.lsm"]("a.lsm")
    assert list_scenes(path) == ["position 0", "position 1"]
    image = read_image(path, 1)
    assert (image.axes, image.spacing) == ("ZCYX", (1.5, 0.2, 0.2))
    assert_array_equal(image.data, STACKS[1], strict=True)


def test_each_micro_manager_file_gives_its_position():
    write.write_micro_manager(".", MOVIES[:, :, 0])
    for source, pixels in zip(list_sources("."), MOVIES[:, :, 0], strict=True):
        image = read_both(source)
        assert (*facts(image)[2:], image.time_step) == ("TCYX", (0.2, 0.2), NAMES, 30)
        assert_array_equal(image.data, pixels)


@pytest.mark.parametrize("maker", ["FEI", "Zeiss"])
def test_an_sem_banner_is_left_out_and_labels_still_overlay(maker):
    scan = three_greys()[0].astype(np.uint8)
    if maker == "FEI":
        image = read_image(write.write_fei("a.tif", scan))
    else:
        image = read_image(write.write_zeiss_sem("a.tif", write.with_banner(scan)))
    assert (image.axes, image.spacing) == ("YX", (0.02, 0.02))
    assert_array_equal(np.asarray(image), write.with_banner(scan))
    labels = segment(image, 3).labels
    assert not labels[len(scan) :].any()
    assert (labels[: len(scan)] == segment(scan, 3).labels).mean() > 0.99
    assert class_table(labels, image)["pixels"].sum() == scan.size


def test_a_black_or_saturated_part_of_a_scan_is_no_banner():
    for value in (0, 255):
        scan = noise(96, 64)
        scan[80:] = value
        assert not np.ma.is_masked(read_image(write.write_zeiss_sem("a.tif", scan)).data)


@pytest.mark.filterwarnings("ignore")  # the libraries remark on the damage too
@pytest.mark.parametrize("name", WRITERS)
def test_a_truncated_file_is_refused_by_name_and_never_half_read(name):
    content = Path(WRITERS[name](name)).read_bytes()
    last = len(list_scenes(name)) - 1
    whole, refusals = read_image(name, last), []
    for length in np.linspace(0, len(content) - 1, 40).astype(int):
        Path(name).write_bytes(content[:length])
        try:
            image = read_image(name, last)
        except ValueError as error:
            refusals.append(str(error))
        else:  # only a thumbnail was lost
            assert facts(image) == facts(whole)
            assert_array_equal(image.data, whole.data)
    assert len(refusals) > 30
    assert all(name in message for message in refusals)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", WRITERS)
def test_a_damaged_file_gives_no_other_error_and_takes_little_memory(name):
    content, rng = Path(WRITERS[name](name)).read_bytes(), np.random.default_rng(0)
    np.asarray(read_image(name, 0))
    for at in rng.integers(0, len(content) - 8, 25):
        Path(name).write_bytes(content[:at] + rng.bytes(8) + content[at + 8 :])
        tracemalloc.start()
        with suppress(ValueError):
            np.asarray(read_image(name, 0))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 100e6, at


@pytest.mark.filterwarnings("ignore")
def test_a_batch_goes_on_after_damaged_files():
    Path("in").mkdir()
    for name, writer in WRITERS.items():
        path = writer(Path("in", name))
        path.write_bytes(path.read_bytes()[:700])
    write.write_mrc("in/whole.mrc", image := three_greys()[0].astype(np.float32))
    report = run_batch(fit([image], 3), "in", "out")
    assert [Path(source).name for source in report.done] == ["whole.mrc"]
    assert {Path(source).name for source in report.failed} == set(WRITERS)


def test_without_the_extra_the_error_gives_the_command():
    code = "import sys, napari_eigenseg as e; sys.modules['liffile'] = None; e.read_image('a.lif')"
    WRITERS["a.lif"]("a.lif")
    said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert 'pip install "napari-eigenseg[formats]"' in said.splitlines()[-1]


def test_an_mrc_that_claims_a_huge_extended_header_is_refused_before_it_is_read(monkeypatch):
    content = Path(WRITERS["a.mrc"]("a.mrc")).read_bytes()
    Path("a.mrc").write_bytes(content[:92] + b"\xff\xff\xff\x7f" + content[96:])
    monkeypatch.delattr("mrcfile.mmap")
    with pytest.raises(ValueError, match="header is damaged"):
        read_image("a.mrc")
