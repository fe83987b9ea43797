"""From files and folders to the named images of a batch."""

from pathlib import Path

import instruments
import numpy as np
import pandas as pd
import pytest
import tifffile
from files import noise
from numpy.testing import assert_array_equal
from PIL import Image
from scenes import three_greys
from typer.testing import CliRunner

from napari_eigenseg import Micrograph, fit, list_scenes, load_model, read_image, run_batch
from napari_eigenseg.arrays import limits
from napari_eigenseg.cli import app
from napari_eigenseg.io.masks import read_mask
from napari_eigenseg.io.sources import list_sources, open_source, skipped_images, stem_of

pytestmark = pytest.mark.usefixtures("in_empty_folder")
GREY = three_greys()[0]


@pytest.fixture
def model():
    Path("in").mkdir()
    return fit([GREY], 3)


def pixels_by_image(report):
    assert not report.failed
    return report.table.groupby("image")["pixels"].sum().to_dict()


def test_a_batch_does_every_scene_once(model):
    instruments.write_czi("in/a.czi", [({"S": 0}, GREY), ({"S": 1}, GREY[:50])])
    sizes = {"a_A1": GREY.size, "a_B_2": GREY[:50].size}
    assert pixels_by_image(run_batch(model, "in", "out")) == sizes
    again = run_batch(model, ["in", "in/a.czi::A1"], "out")
    assert (again.done, len(again.skipped), pixels_by_image(again)) == ([], 2, sizes)


def test_images_that_cannot_be_read_are_named(model):
    tifffile.imwrite("in/a.tif", GREY)
    Path("in/deep").mkdir()
    for name in ("b.oib", "c.nii.gz", "notes.txt", "deep/d.png"):
        Path("in", name).write_text("x")
    assert [Path(name).name for name in skipped_images("in")] == ["b.oib", "c.nii.gz", "deep"]
    assert "b.oib" in "".join(run_batch(model, "in", "out").problems())
    for name, cause in {"b.oib": "Olympus", "notes.txt": "'.txt'"}.items():
        with pytest.raises(ValueError, match=f"{name} .*{cause}.*export it as OME-TIFF"):
            read_image(f"in/{name}")


def write_set(master):
    """Spread a calibrated stack over three files. ``master`` describes it; None means all do."""
    planes = "".join(
        f'<TiffData FirstZ="{z}" IFD="0">'
        f'<UUID FileName="z{z}.ome.tif">urn:uuid:{z}</UUID></TiffData>'
        for z in range(3)
    )
    height, width = GREY.shape
    image = (
        f'<Image ID="Image:0"><Pixels DimensionOrder="XYZCT" Type="uint8" SizeX="{width}" '
        f'SizeY="{height}" SizeZ="3" SizeC="1" SizeT="1" PhysicalSizeX="0.5" PhysicalSizeY="0.5" '
        f'PhysicalSizeZ="2">{planes}</Pixels></Image>'
    )
    start = '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06"'
    if master == "set.companion.ome":
        Path("in", master).write_text(f"{start}>{image}</OME>")
    for z in range(3):
        name = f"z{z}.ome.tif"
        inner = image if master in (None, name) else f'<BinaryOnly MetadataFile="{master}"/>'
        xml = f'{start} UUID="urn:uuid:{z}">{inner}</OME>'
        tifffile.imwrite(f"in/{name}", GREY + z, description=xml, metadata=None)
    return np.stack([GREY + z for z in range(3)])


@pytest.mark.parametrize("master", [None, "z0.ome.tif", "set.companion.ome"])
def test_an_image_in_several_files_counts_once_and_is_calibrated(master):
    Path("in").mkdir()
    stack = write_set(master)
    for path in Path("in").iterdir():
        image = read_image(path)
        assert (image.axes, image.spacing) == ("ZYX", (2, 0.5, 0.5))
        assert_array_equal(image.data, stack)
    model = fit([image], 3)
    assert [*pixels_by_image(run_batch(model, "in", "out")).values()] == [stack.size]

    with tifffile.TiffFile("in/z2.ome.tif") as file:
        xml = file.ome_metadata
    tifffile.imwrite("in/z2.ome.tif", GREY[::-1], description=xml, metadata=None)
    assert "older image" in "".join(run_batch(model, "in", "out").failed.values())
    Path("in", master or "z0.ome.tif").unlink()
    with pytest.raises(ValueError, match=f"{master or 'z0.ome.tif'}.* is missing"):
        read_image("in/z1.ome.tif")


def test_numbered_files_come_in_natural_order_and_stack_when_axes_ask(model):
    frames = np.stack([np.roll(GREY, number, 0) for number in range(11)])
    for number, frame in enumerate(frames):
        tifffile.imwrite(f"in/s{number}.tif", frame, resolution=(2e4, 2e4), resolutionunit=3)
    assert [*map(stem_of, list_sources("in"))] == [f"s{number}" for number in range(11)]
    assert list_sources("in", "YX") == list_sources("in")
    assert_array_equal(read_image("in").data, frames)

    table = run_batch(model, "in", "out", axes="TYX").table
    assert (set(table["image"]), table["area_um2"].sum()) == ({"s"}, frames.size / 4)
    assert_array_equal(read_image("out/s.labels.ome.tif").data, model.predict(frames, axes="TYX"))
    rows = run_batch(model, "in", "apart").table["image"]
    assert rows.unique().tolist() == [f"s{number}" for number in range(11)]


def test_slices_are_grouped_by_their_other_numbers_and_checked():
    for well, z in np.ndindex(2, 3):
        Image.fromarray(noise(8, 9) // 2 + z).save(f"z{z:02}_well{well}.png")
    assert list_scenes(".") == list_sources(".", "ZYX") == ["z*_well0.png", "z*_well1.png"]
    image = open_source("z*_well1.png")
    assert (image.axes, image.data[:, 0, 0].argsort().tolist()) == ("ZYX", [0, 1, 2])
    Image.fromarray(noise(8, 9)).save("z07_well1.png")
    with pytest.warns(UserWarning, match="gap after z02_well1"):
        open_source("z*_well1.png")
    Image.fromarray(noise(8, 1)).save("z03_well0.png")
    with pytest.raises(ValueError, match=r"z03_well0\.png differs in shape"):
        open_source("z*_well0.png")


def test_a_slide_streams_to_a_pyramid_and_a_table(model, monkeypatch):
    monkeypatch.setattr(limits, "LARGE", 10_000)
    tifffile.imwrite("in/a.svs", slide := np.tile(GREY, (1, 12)), tile=(64, 64))
    assert pixels_by_image(run_batch(model, "in", "out")) == {"a": slide.size}
    with tifffile.TiffFile("out/a.labels.ome.tif") as file:
        assert (file.pages.first.is_tiled, file.series[0].is_pyramidal) == (True, True)
        assert_array_equal(file.asarray(), model.predict(slide))


@pytest.mark.parametrize("modes", ["L L L RGB P", "RGB RGBA P L RGB", "RGB RGBA P"])
def test_grey_pictures_share_a_model_however_they_were_saved(modes):
    Path("in").mkdir()
    for number, mode in enumerate(modes.split()):
        Image.fromarray(GREY).convert(mode).save(f"in/{number}.png")
    assert CliRunner().invoke(app, ["segment", "in", "-o", "out", "-k", "3"]).exit_code == 0
    first, *others = (read_image(path).data for path in Path("out").glob("*.labels.ome.tif"))
    assert_array_equal(others, [first] * (len(modes.split()) - 1))
    rows = Path("out/classes.csv").read_text().splitlines()
    assert len({row.split(",", 1)[1].split("in/")[0] for row in rows[1:]}) == 3  # the same columns


def test_grey_and_colour_do_not_pass_for_each_other():
    colour, as_rgb = np.dstack([GREY, GREY // 2, GREY]), np.dstack([GREY] * 3)
    for fitted, other in [(colour, GREY), (GREY, colour)]:
        with pytest.raises(ValueError, match="channel"):
            fit([fitted], 3).predict(other)
    model = fit([as_rgb], 3)
    model.save("model.json")
    assert_array_equal(load_model("model.json").predict(GREY), model.predict(as_rgb))


@pytest.mark.parametrize(
    "names",
    [
        ("Channel 0", "Channel 1", "Channel 2"),
        ("Channel:0:0", "Channel:0:1", "Channel:0:2"),
        ("a_1.tif", "a_2.tif", "a_3.tif"),
        ("Red", "Green", "Blue"),
    ],
)
def test_names_that_say_nothing_are_matched_by_position(names):
    colour = np.dstack([GREY, GREY // 2, 255 - GREY])
    model = fit([colour], 3)
    assert_array_equal(model.predict(Micrograph(colour, "YXC", None, names)), model.predict(colour))
    with pytest.raises(ValueError, match="'red' is missing"):
        model.predict(Micrograph(colour, "YXC", None, ("405", "488", "561")))


def test_masks_that_are_nan_outside_or_jpeg():
    disc = np.hypot(*np.ogrid[-96:96, -96:96]) < 50
    tifffile.imwrite("nan.tif", np.where(disc, 1, np.nan).astype(np.float32))
    assert_array_equal(read_mask(Path("nan.tif")) != 0, disc)
    for mode in ("L", "RGB"):
        Image.fromarray(disc).convert(mode).save("lossy.jpg", quality=50)
        assert (read_mask(Path("lossy.jpg")) != disc).sum() < 10


def test_a_folder_of_masks_is_listed_once(model, monkeypatch):
    Path("masks").mkdir()
    for number in range(4):
        tifffile.imwrite(f"in/{number}.tif", GREY)
        Image.fromarray(np.tri(*GREY.shape, dtype=bool)).save(f"masks/{number}.png")
    listed, glob = [], Path.glob
    monkeypatch.setattr(
        Path, "glob", lambda path, *text, **how: listed.append(path) or glob(path, *text, **how)
    )
    counts = pixels_by_image(run_batch(model, "in", "out", masks="masks"))
    assert [*counts.values()] == [np.tri(*GREY.shape).sum()] * 4
    assert listed.count(Path("masks")) == 1


def test_the_empty_group_that_napari_ome_zarr_leaves_makes_no_folder_a_zarr(model):
    tifffile.imwrite("in/a.tif", GREY)
    Path("store.zarr/row").mkdir(parents=True)
    for folder in ("in", "store.zarr", "store.zarr/row"):
        Path(folder, "zarr.json").write_text(
            '{"attributes": {}, "zarr_format": 3, "node_type": "group"}'
        )
    assert pixels_by_image(run_batch(model, "in", "in/out")) == {"a": GREY.size}
    with pytest.raises(ValueError, match=r"inside the image or container .*row"):
        run_batch(model, "in", "store.zarr/row/out")


def test_scenes_with_other_channels_get_a_model_of_their_own():
    two = np.stack([GREY, 255 - GREY])
    instruments.write_lif("a.lif", {"x": (GREY, "YX"), "y": (two, "CYX"), "z": (two, "CYX")})
    for summary in ("1 done, 0 done before", "0 done, 1 done before"):
        outcome = CliRunner().invoke(app, ["segment", "a.lif", "-o", "out"])
        assert (outcome.exit_code, summary in outcome.output) == (0, True), outcome.output
    named = [set(pd.read_csv(f"out/{name}.csv")["image"]) for name in ("classes", "classes-2")]
    assert named == [{"a_y", "a_z"}, {"a_x"}]
