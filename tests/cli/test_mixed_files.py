"""Folders whose files say different things of their channels and pixel sizes."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from commands import eigenseg
from wells import fractions, nuclei

from napari_eigenseg import fit, read_image, run_batch

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def write(name, image, *channels, step=None):
    metadata = {"axes": "CYX"[-image.ndim :]}
    metadata |= {"Channel": {"Name": [*channels]}} if channels else {}
    metadata |= {"PhysicalSizeX": step, "PhysicalSizeY": step} if step else {}
    Path("in").mkdir(exist_ok=True)
    tifffile.imwrite(path := f"in/{name}.ome.tif", image, metadata=metadata)
    return path


def segment(*more):
    return eigenseg("segment", "in", "-o", "out", "-k", "2", *more)


def test_a_lone_channel_keeps_its_name():
    image = nuclei()[0]
    write("both", np.array([image, nuclei(1)[0]]), "DAPI", "GFP")
    write("dapi", image, "DAPI")
    path = write("gfp", image, "GFP")
    assert "'DAPI' is missing" in segment("--channel", "DAPI").stderr
    assert [*fractions(2)] == ["both", "dapi"]
    assert eigenseg("segment", path, "-o", "green", "--channel", "GFP").exit_code == 0


@pytest.mark.parametrize("name", ["Channel:0:0", "ch3", "Gray", "Default", "a_1.tif"])
def test_a_name_that_tells_nothing_suits_any_model(name):
    image = nuclei()[0]
    model = fit([image], 2, channel_names=["DAPI"])
    assert (model.predict(read_image(write("a", image, name))) == model.predict(image)).all()


def test_the_label_of_a_lone_imagej_slice_is_no_channel():
    tifffile.imwrite("a.tif", nuclei()[0], imagej=True, metadata={"Labels": ["well A1"]})
    assert read_image("a.tif").channel_names is None


def test_a_model_with_no_names_takes_a_named_channel():
    image = nuclei()[0]
    named, grey = read_image(write("a", image, "DAPI")), (image // 4).astype(np.uint8)
    for model in (
        fit([image], 2),
        fit([np.array([image, image // 2])], 2, axes="CYX", channels=[0]),
        fit([np.dstack([grey] * 3)], 2),
    ):
        assert (model.predict(named) == model.predict(image)).all()


def test_a_lone_name_goes_when_the_axes_give_channels():
    image = read_image(write("a", nuclei()[0], "DAPI"))
    stack = type(image)(np.zeros((8, 9, 3)), "ZYX", channel_names=image.channel_names)
    assert stack.with_axes("TYX").channel_names == ("DAPI",)
    assert stack.with_axes("YXS").channel_names is None


@pytest.mark.parametrize("name", ["DAPI", "channel 1"])
def test_named_and_plain_grey_files_share_a_column(name):
    write("named", image := nuclei()[0], "DAPI")
    write("plain", image)
    model = fit([image], 2, channel_names=[name]).with_objects(2, positive=f"mean_{name} > 0")
    report = run_batch(model, "in", "out")
    assert ([*report.table.filter(like="mean")], report.failed) == ([f"mean_{name}"], {})


@pytest.mark.parametrize("odd", ["a", "z"])
@pytest.mark.parametrize("count", [2, 13])
def test_sizes_are_in_the_commonest_calibration_whatever_the_names(odd, count):
    write(odd, nuclei()[0])
    write(2 * odd, nuclei()[0], step=0.45)
    for number in range(count):
        write(f"m{number}", nuclei(number)[0], step=0.5)
    # A nucleus has about 200 pixels, and so 50 µm².
    outcome = segment("--objects", "2", "--min-size", "30", "--max-size", "70")
    assert set(pd.read_csv("out/counts.csv")["objects"]) == {18}
    assert "Sizes in the object rule are in µm" in outcome.output
    assert "taken to have pixels of 0.5 µm" in outcome.output


def test_sizes_in_each_images_own_unit_are_said_to_be():
    write("a", nuclei()[0])
    options = "--each", "--objects", "2", "--min-size", "30"
    assert "Sizes in the object rule are in pixels." in segment(*options).output
    write("b", nuclei()[0], step=0.5)
    assert "but in pixels for images with no pixel size" in segment(*options).output
