"""What the widget takes from layers, and its table."""

import dask.array as da
import numpy as np
import pytest
import tifffile
from clicks import (
    click,
    edit,
    go_to,
    open_table,
    run,
    run_copied_script,
    type_name,
)
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from qtpy.QtCore import Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QColorDialog
from scenes import noisy, phases, three_greys

from napari_eigenseg import read_image, segment, write_labels
from napari_eigenseg.io import phantoms


def test_axes_and_channels_come_from_the_file_and_can_be_overruled(viewer, widget, tmp_path):
    metadata = {
        "axes": "CYX",
        "Channel": {"Name": ["a", "b"]},
        "PhysicalSizeX": 0.2,
        "PhysicalSizeY": 0.2,
    }
    tifffile.imwrite(tmp_path / "x.ome.tif", np.stack([three_greys()[0]] * 2), metadata=metadata)
    viewer.open(tmp_path / "x.ome.tif", plugin="napari")
    assert (widget.inputs.axes.value, widget.inputs.spacing.value) == ("CYX", "0.2 0.2")
    assert {"mean_a", "mean_b", "area_um2"} <= set(run(widget).table())
    widget.inputs.axes.value = "ZYX"
    assert widget.inputs.spacing.value == ""
    widget.inputs.spacing.value = "3 0,5 0.5"
    assert run(widget).table()["volume_um3"].sum() == 2 * 160 * 160 * 0.75


def test_the_axes_follow_the_layer(viewer, widget):
    viewer.add_image(np.zeros((3, 9, 9)), units=("s", "um", "um"))
    assert widget.inputs.axes.value == "TYX"
    viewer.add_image(np.zeros((9, 9))).data = np.zeros((2, 9, 9))
    assert widget.inputs.axes.value == "ZYX"


def test_layers_of_different_shapes_are_refused_by_name(viewer, widget):
    viewer.layers.selection = [viewer.add_image(np.eye(n), name=f"n{n}") for n in (8, 9)]
    with pytest.raises(ValueError, match=r"'n8' is \(8, 8\), 'n9' is \(9, 9\)"):
        run(widget)


def test_selecting_a_lazy_layer_reads_nothing(viewer, widget):
    reads = []
    lazy = da.zeros((4, 64, 64), chunks=32).map_blocks(
        lambda b: reads.append(1) or b, meta=np.eye(1)
    )
    first, second = viewer.add_image(lazy, contrast_limits=(0, 1)), viewer.add_image(np.eye(64))
    reads.clear()
    for layer in (first, second, first):
        viewer.layers.selection.active = layer
    assert (widget.inputs.axes.value, reads) == ("ZYX", [])


def test_the_current_slice_is_found_through_world_coordinates(viewer, widget):
    volume = noisy(np.stack([phases(2, 64, seed) for seed in range(6)]), 0.1)
    viewer.add_image(np.zeros((40, 2, 2)), units="um")
    viewer.add_image(volume, scale=(3000, 500, 500), translate=(6000, 0, 0), units="nm")
    viewer.dims.set_point(0, (18 * viewer.layers[0].units[0]).m_as(viewer.dims.units[0]))
    widget.inputs.extent.value = "current slice"
    result = run(widget, n_classes=2)
    assert_array_equal(result.labels, segment(volume[4:5], 2, spacing=(3, 0.5, 0.5)).labels)
    assert_allclose(viewer.layers[-1].translate, (18_000, 0, 0))
    assert_array_equal(run_copied_script(widget)["labels"], result.labels)


@pytest.mark.parametrize("kind", ["shapes", "labels"])
def test_a_mask_is_mapped_through_world_coordinates(viewer, widget, kind):
    viewer.add_image(np.stack([three_greys()[0]] * 2), scale=(1, 2, 0.5), translate=(0, 100, -20))
    if kind == "shapes":
        corners = [[140, 0], [140, 30], [260, 30], [260, 0]]
        mask = viewer.add_shapes([np.array(corners) / 4], shape_type="rectangle", scale=(4, 4))
    else:
        mask = viewer.add_labels(np.ones((12, 3), int), scale=(10, 10), translate=(145, 5))
    widget.inputs.mask.value = mask
    labels = run(widget, n_classes=3).labels
    assert labels[:, 21:80, 41:100].all()
    assert (labels > 0).sum() <= 2 * 61 * 61
    assert_array_equal(run_copied_script(widget)["labels"], labels)


def test_class_edits_reach_the_layer_the_model_and_the_script(viewer, widget, monkeypatch, qtbot):
    pixels, truth = three_greys()
    viewer.add_image(pixels, name="it's")
    widget.inputs.scribbles.value = viewer.add_labels(
        truth * (np.indices(truth.shape) % 30 < 4).all(axis=0)
    )
    run(widget)
    layer = viewer.layers["it's labels"]
    monkeypatch.setattr(QColorDialog, "getColor", lambda parent: QColor("#ff0000"))
    type_name(widget, 2, "<b>x")
    widget.correct.classes.recoloured.emit(2)
    edit(widget, "merge", 2, 3)
    assert_array_equal(layer.get_color(2), [1, 0, 0, 1])
    qtbot.waitUntil(lambda: len(layer.features) == 2)
    assert layer.features["name"].tolist() == ["class 1", "<b>x"]
    assert open_table(viewer, widget).title.textFormat() == Qt.TextFormat.PlainText
    script = run_copied_script(widget)
    assert_array_equal(script["labels"], layer.data)
    assert script["model"].to_json() == widget.session.model()[0].to_json()


def test_the_table_follows_painting(viewer, widget, qtbot):
    viewer.add_image(three_greys()[0])
    run(widget)
    layer, table = viewer.layers[-1], open_table(viewer, widget)
    layer.paint((50, 50), 9)
    qtbot.waitUntil(lambda: 9 in table.rows.table["label"].tolist())
    assert (
        table.rows.table["pixels"].iloc[-1]
        == layer.features["pixels"].iloc[-1]
        == (layer.data == 9).sum()
    )


def test_features_follow_painting_and_undo_with_no_table_open(viewer, widget, qtbot):
    viewer.add_image(three_greys()[0])
    run(widget)
    viewer.layers[-1].paint((50, 50), 9)
    qtbot.waitUntil(lambda: len(viewer.layers[-1].features) == 4)
    viewer.layers[-1].undo()
    qtbot.waitUntil(lambda: len(viewer.layers[-1].features) == 3)


def test_class_edits_survive_another_run_and_regions_have_no_model(viewer, widget):
    viewer.add_image(three_greys()[0])
    run(widget, target="regions")
    click(go_to(widget, "batch").apply_button)
    assert "no model" in widget.runner.status.value
    widget.configure(target="classes")
    run(widget)
    type_name(widget, 1, "dark")
    go_to(widget, "segment")
    assert (run(widget, seed=1).legend[1].name, len(viewer.layers)) == ("dark", 2)
    run(widget, target="regions", seed=0)
    assert (len(viewer.layers), viewer.layers[1].features["name"][0]) == (3, "dark")


def test_each_image_of_a_joint_fit_keeps_its_mask_and_spacing(viewer, widget):
    first = viewer.add_image(three_greys()[0], name="a")
    widget.inputs.spacing.value = "0.5,0.5"
    widget.inputs.mask.value = viewer.add_labels(np.tri(160, dtype=int))
    viewer.layers.selection = [first, viewer.add_image(three_greys()[0], name="b", scale=(2, 2))]
    widget.inputs.several.value = "images"
    run(widget)
    areas = [viewer.layers[f"{name} labels"].features["area_um2"].sum() for name in "ab"]
    assert areas == [np.tri(160).sum() / 4, 160 * 160 * 4]
    widget.inputs.spacing.value = "1,5"
    with pytest.raises(ValueError, match="spaces between"):
        run(widget)


def test_split_channels_keep_the_names_in_their_file(viewer, widget, tmp_path):
    metadata = {"axes": "CYX", "Channel": {"Name": ["a", "b"]}}
    tifffile.imwrite(tmp_path / "x.ome.tif", np.stack([three_greys()[0]] * 2), metadata=metadata)
    viewer.layers.selection = viewer.open(tmp_path / "x.ome.tif", plugin="napari", channel_axis=0)
    assert run(widget).model.signature.channel_names == ("a", "b")


def test_a_slice_is_measured_at_its_place_in_the_stack(viewer, widget):
    viewer.add_image(np.broadcast_to(np.tri(40), (3, 5, 40, 40)), scale=(1, 2, 1, 1))
    viewer.dims.point = (2, 6, 0, 0)
    widget.inputs.extent.value = "current slice"
    run(widget)
    widget.measure.find_objects()
    widget.wait()
    assert viewer.layers[-1].features[["frame", "z_um"]].to_numpy().tolist() == [[2, 6]]


@pytest.mark.parametrize(("name", "mode"), [("a.tif", "P"), ("a.tif", "CMYK"), ("a.jpg", "CMYK")])
def test_palettes_and_inks_are_decoded(viewer, widget, tmp_path, name, mode):
    picture = Image.fromarray(phantoms.grains().image)
    (picture.quantize() if mode == "P" else picture.convert(mode)).save(path := tmp_path / name)
    [layer] = viewer.open(path, plugin="napari")
    labels = run(widget, n_classes=4).labels
    assert_array_equal(labels, segment(read_image(path), 4).labels)
    assert_array_equal(run_copied_script(widget)["labels"], labels)
    # No longer the file's pixels. Half is dimmed, since a palette's indices may be mere noise.
    layer.data = np.concatenate([layer.data[160:] // 4, layer.data[:160]]) | 1
    assert_array_equal(run(widget).labels, segment(layer.data, 4).labels)


def test_an_ome_zarr_opens_as_a_calibrated_pyramid(viewer, widget, tmp_path):
    write_labels(tmp_path / "a.ome.zarr", np.tile(three_greys()[0], (13, 1)), spacing=(2, 3))
    [layer] = viewer.open(tmp_path / "a.ome.zarr", plugin="napari-eigenseg")
    assert (layer.name, layer.multiscale, widget.inputs.spacing.value) == ("a", True, "2 3")
    assert widget.inputs.level.choices == (0, 1)


def test_the_true_size_is_in_the_affine_or_the_file(viewer, widget, tmp_path):
    turned = np.array([[0, -0.5, 3], [0.25, 0, 0], [0, 0, 1]])
    viewer.add_image(three_greys()[0], affine=turned, scale=(4, 1))
    assert run(widget).table()["area_um2"].sum() == pytest.approx(160**2 / 2)
    metadata = {"PhysicalSizeX": 0.2, "PhysicalSizeY": 0.2}
    tifffile.imwrite(tmp_path / "x.ome.tif", three_greys()[0], metadata=metadata)
    [layer] = viewer.open(tmp_path / "x.ome.tif", plugin="napari", scale=(3, 1))
    assert widget.segment.described.title == "2D grey, 0.2 µm"
    layer.units = "um"
    assert widget.segment.described.title == "2D grey, 3 × 1 µm"


def test_channels_that_are_shifted_are_refused(viewer, widget):
    viewer.layers.selection = [
        viewer.add_image(three_greys()[0], name=f"n{n}", translate=(n, 0)) for n in (0, 5)
    ]
    with pytest.raises(ValueError, match="'n5' is shifted"):
        run(widget)


def test_a_stack_that_nothing_describes_is_asked_about(viewer, widget):
    viewer.add_image(np.zeros((3, 9, 9)), axis_labels=tuple("tyx"))
    assert widget.inputs.reading.native.isHidden()
    viewer.add_image(np.zeros((3, 9, 9)))
    assert not widget.inputs.reading.native.isHidden()
    widget.inputs.reading.native.setCurrentText("3 channels")
    assert (widget.inputs.axes.value, widget.segment.described.title) == (
        "CYX",
        "2D, 3 channels, no pixel size",
    )


def test_a_recut_never_labels_pixels_that_are_gone(viewer, widget):
    image = viewer.add_image(three_greys()[0])
    run(widget, n_classes=2)
    image.data[:] = image.data.T.copy()
    widget.configure(n_classes=3)
    with pytest.raises(ValueError, match="Click Segment"):
        widget.wait()
    assert_array_equal(run(widget).labels, segment(image.data, 3).labels)
