"""However an image, a label file or a project is damaged, it is refused by name or it works."""

import io
import json
import shutil
import zipfile
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import tifffile
from files import noise
from fuzzing import capped_memory, places, refusal_allowed, with_damaged_bytes, with_damaged_entries
from PIL import Image

from napari_eigenseg import list_scenes, read_image, write_labels
from napari_eigenseg.io.project import read_project
from napari_eigenseg.plugin.hooks.reader import scene_layers
from napari_eigenseg.plugin.jobs.saved_layers import saved_layer

# The libraries remark on the damage too.
pytestmark = [pytest.mark.usefixtures("in_empty_folder"), pytest.mark.filterwarnings("ignore")]
PROJECT = Path(__file__).parents[1] / "plugin" / "saved" / "version-1.eigenseg"
LABELS = noise(2, 8, 9) % 3
DESCRIPTION = {"legend": {1: ("glass", "#0072b2")}, "time_step": 2, "origin": (3, 4)}


def write_picture(path):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(noise(8, 9, 3)).save(path, exif=exif)


def write_scenes(path):
    with tifffile.TiffWriter(path, ome=True) as file:
        for name in ("A1", "A2"):
            sizes = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
            file.write(noise(2, 8, 9), metadata={"Name": name, "axes": "CYX", **sizes})


def write_pyramid(path):
    with tifffile.TiffWriter(path) as file:
        file.write(
            LABELS[0].repeat(4, 0).repeat(4, 1), subifds=1, tile=(16, 16), compression="zlib"
        )
        file.write(LABELS[0].repeat(2, 0).repeat(2, 1), subfiletype=1, compression="zlib")


def write_described_labels(path):
    write_labels(path, LABELS, "TYX", (0.5, 0.5), **DESCRIPTION)


WRITERS = {
    **{f"a.{end}": write_picture for end in ("png", "jpg", "gif", "bmp", "webp", "jp2")},
    "scenes.ome.tif": write_scenes,
    "pyramid.tif": write_pyramid,
    "imagej.tif": partial(
        tifffile.imwrite,
        data=noise(2, 2, 8, 9),
        imagej=True,
        resolution=(2, 2),
        metadata={"axes": "ZCYX", "unit": "um", "spacing": 2, "Labels": ["a", "b"] * 2},
    ),
    "a.labels.ome.tif": write_described_labels,
}


def use_image(path):
    """Read each scene, and hold it to what `Micrograph` promises."""
    try:
        images = [read_image(path, scene) for scene in list_scenes(path)]
        for image in images:  # a Zarr may rightly claim any size, so only its corner is read
            np.asarray(image.data[(slice(40),) * len(image.shape)])
    except ValueError as error:
        assert path in str(error)  # noqa: PT017
        raise
    for image in images:
        assert image.axes is None or len(image.axes) == len(image.shape)
        assert all(0 < step < np.inf for step in (*(image.spacing or ()), image.time_step or 1))
        assert np.isfinite(image.origin or 0).all()
    if ".labels." in path and max(images[0].shape) < 40:
        scene_layers(path, list_scenes(path)[0])


@pytest.mark.parametrize("name", WRITERS)
def test_damaged_bytes_of_an_image(name):
    WRITERS[name](name)
    use_image(name)
    outcomes = Counter()
    with capped_memory():
        for change, content in with_damaged_bytes(Path(name).read_bytes(), 60):
            Path(name).write_bytes(content)
            with refusal_allowed(outcomes, change):
                use_image(name)
    assert outcomes["refused"]


def test_damaged_entries_of_a_label_files_note():
    note, outcomes = {"classes": {"1": ["glass", "#0072b2"]}, "origin_um": {"Y": 3}}, Counter()
    for change, text in with_damaged_entries(note | {"orientation": 6}):
        metadata = {"Description": f"{text} Eigenseg labels with axes YX"}
        metadata |= {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
        tifffile.imwrite("a.labels.ome.tif", LABELS[0], metadata=metadata)
        with refusal_allowed(outcomes, change):
            use_image("a.labels.ome.tif")
    assert min(outcomes["refused"], outcomes["worked"]) > 10


@pytest.mark.parametrize("member", ["zarr.json", "scale0/labels/zarr.json"])
def test_damaged_entries_of_an_ome_zarr(member):
    write_described_labels(name := "a.labels.ome.zarr")
    file, outcomes = Path(name, member), Counter()
    saved = json.loads(file.read_text())
    paths = [path for path in places(saved) if path[0] != "consolidated_metadata"]  # never read
    with capped_memory():
        for change, text in with_damaged_entries(saved, paths):
            file.write_text(text)
            with refusal_allowed(outcomes, change):
                use_image(name)
    assert min(outcomes["refused"], outcomes["worked"]) > 10


def use_project(content):
    Path("a.eigenseg").write_bytes(content)
    project = read_project(Path("a.eigenseg"))
    if project.missing():
        return
    layers = [saved_layer(entry) for entry in project.layers]
    assert all(data is not None for data, _, _ in layers)
    assert layers[project.teaching["current"]][2] == "image"
    for entry in project.layers:
        assert all(layers[number][2] == "image" for number in entry.get("group", ()))
        assert all(layers[number][2] == "labels" for number, _ in entry.get("scribbles", ()))


def damaged_projects():
    with zipfile.ZipFile(PROJECT) as archive:
        members = {name: archive.read(name) for name in archive.namelist() if name != "model.json"}

    def archived(name, content):
        with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
            for member in (members | {name: content}).items():
                archive.writestr(*member)
        return stream.getvalue()

    saved = json.loads(members["project.json"])
    paths = [path for path in places(saved) if "options" not in path[:-1]]  # napari checks those
    for change, text in with_damaged_entries(saved, paths):
        yield change, archived("project.json", text)
    yield "deep", archived("project.json", "[" * 100_000)
    for change, content in with_damaged_bytes(members["arrays/1.npy"], 60):
        yield change, archived("arrays/1.npy", content)
    yield from with_damaged_bytes(PROJECT.read_bytes(), 150)


def test_a_project_whose_image_has_lost_a_channel_says_so():
    tifffile.imwrite("a.tif", noise(2, 8, 9), metadata={"axes": "CYX"})
    entry = {"kind": "image", "options": {}, "source": "a.tif", "order": "stored", "index": [2]}
    with pytest.raises(ValueError, match=r"a\.tif has changed"):
        saved_layer(entry)


def test_damaged_projects():
    shutil.copy(PROJECT.with_name("a.tif"), ".")
    use_project(PROJECT.read_bytes())
    outcomes = Counter()
    with capped_memory():
        for change, content in damaged_projects():
            with refusal_allowed(outcomes, change):
                use_project(content)
    assert min(outcomes["refused"], outcomes["worked"]) > 50
