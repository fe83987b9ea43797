"""A pixel size that is typed or corrected after the work has begun."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from clicks import (
    PLUGIN,
    assert_covers,
    click,
    drop_project,
    find_objects,
    go_to,
    paint,
    restart,
    run,
    run_batch_on,
    run_copied_script,
    save_project,
    settle,
    type_in,
)
from numpy.testing import assert_array_equal
from scenes import discs, noisy

from napari_eigenseg import fit, load_model, read_image

pytestmark = pytest.mark.usefixtures("in_empty_folder")
CELLS = noisy(discs(), 0.1)
# Four discs of about 80 pixels, and three of about 310.
SIZES = noisy(np.hstack([discs(4, 5), discs(3, 10)]), 0.15)
CORRECTIONS = pytest.mark.parametrize("before", ["", "2"])


def set_size(widget, text):
    widget.inputs.spacing.value = text
    settle()


def segmented(viewer, widget, size):
    viewer.add_image(SIZES, name="a")
    set_size(widget, size)
    return run(widget, n_classes=2)


def batch_of(widget):
    Path("in").mkdir()
    tifffile.imwrite("in/a.tif", SIZES)
    return run_batch_on(widget, "in", "out")


@pytest.mark.parametrize("how", ["scale", "typed"])
def test_measurements_follow_a_corrected_scale(viewer, widget, qtbot, how):
    image = viewer.add_image(CELLS, name="a")
    run(widget, n_classes=2)
    if how == "scale":
        image.scale = (0.5, 0.5)
    else:
        widget.inputs.spacing.value = "0.5"
    layer = viewer.layers["a labels"]
    qtbot.waitUntil(lambda: "area_um2" in layer.features)
    assert layer.features["area_um2"].sum() == 160**2 / 4
    assert_covers(layer, image)
    layer.save("a.labels.ome.tif", plugin=PLUGIN)
    assert read_image("a.labels.ome.tif").spacing == (0.5, 0.5)
    find_objects(widget)
    table = viewer.layers[-1].features
    assert_array_equal(table["area_um2"], table["pixels"] / 4)


@CORRECTIONS
def test_a_batch_gives_the_labels_and_objects_that_were_shown(viewer, widget, before):
    labels = segmented(viewer, widget, before).labels
    set_size(widget, "0.25")
    type_in(go_to(widget, "measure").min_size, "10")  # 160 pixels
    assert find_objects(widget).max() == 3
    assert batch_of(widget).counts["objects"].tolist() == [3]
    assert_array_equal(read_image("out/a.labels.ome.tif").data, labels)
    for model in (
        load_model("out/model.json"),
        viewer.layers["a labels"].metadata["eigenseg"]["model"],
    ):
        assert_array_equal(model.predict(SIZES, spacing=(0.25, 0.25)), labels)
        assert_array_equal(model.predict(SIZES), labels)


@CORRECTIONS
def test_a_rule_keeps_its_objects_when_the_size_is_corrected(viewer, widget, qtbot, before):
    segmented(viewer, widget, before)
    step, pixel = go_to(widget, "measure"), float(before or 1)
    type_in(step.min_size, f"{160 * pixel**2:g}")
    type_in(step.ring, f"{2 * pixel:g}")
    find_objects(widget)
    layer = viewer.layers[-1]
    rings = layer.features["ring_pixels"]
    for typed in ("0", "0.", "0.2", "0.25"):
        set_size(widget, typed)
    qtbot.waitUntil(lambda: "area_um2" in layer.features)
    assert_array_equal(layer.features["ring_pixels"], rings)
    qtbot.waitUntil(lambda: (step.min_size.value, step.ring.value) == ("10", "0.5"))
    assert batch_of(widget).counts["objects"].tolist() == [3]


@CORRECTIONS
def test_a_project_and_a_script_give_the_same_labels(viewer, widget, before):
    segmented(viewer, widget, before)
    paint(viewer, widget, 2, np.pad(np.ones((20, 20), bool), [(0, 140), (0, 300)]))
    widget.wait()
    set_size(widget, "0.25")
    labels = viewer.layers["a labels"].data
    assert_array_equal(run_copied_script(widget)["labels"], labels)
    save_project(widget, "a.eigenseg")
    restart(viewer)
    drop_project(viewer, "a.eigenseg")
    assert_array_equal(viewer.layers["a labels"].data, labels)


def test_a_recut_keeps_the_corrected_size(viewer, widget, qtbot):
    segmented(viewer, widget, "2")
    set_size(widget, "0.25")
    widget.recut(layer := viewer.layers["a labels"], 3)
    widget.wait()
    qtbot.waitUntil(lambda: len(layer.features) == 3)
    assert layer.features["area_um2"].sum() == SIZES.size / 16


@pytest.mark.parametrize(("fitted", "typed", "least"), [(None, "0.25", 160), (0.25, "", 10)])
def test_a_loaded_rule_is_shown_in_the_units_of_the_image(viewer, widget, fitted, typed, least):
    fit([SIZES], 2, spacing=fitted).with_objects(2, min_size=least).save("model.json")
    widget.files.load_model("model.json")
    viewer.add_image(SIZES, name="a")
    set_size(widget, typed)
    click(go_to(widget, "batch").apply_button)
    widget.wait()
    assert go_to(widget, "measure").min_size.value == ("10" if typed else "160")
    assert find_objects(widget).max() == 3
    assert widget.session.model()[0].object_rule.min_size == least


def applied(viewer, widget):
    segmented(viewer, widget, "1")
    viewer.add_image(SIZES.copy(), name="b")
    set_size(widget, "1")
    click(go_to(widget, "batch").apply_button)
    widget.wait()


def test_a_rule_follows_a_size_that_is_corrected_on_an_applied_image(viewer, widget):
    applied(viewer, widget)
    type_in(go_to(widget, "measure").min_size, "160")
    assert find_objects(widget).max() == 3
    set_size(widget, "0.5")
    assert "other labels for 'a'" in widget.runner.status.value
    assert batch_of(widget).counts["objects"].tolist() == [3]
    widget.inputs.image.value = viewer.layers["a"]
    set_size(widget, "0.5")
    assert widget.session.model()[0].object_rule.min_size == 40


def test_an_applied_image_of_another_size_leaves_the_model_alone(viewer, widget):
    applied(viewer, widget)
    set_size(widget, "0.5")
    assert widget.session.model()[0].signature.spacing[-1] == 1
    assert "other labels for 'b'" in widget.runner.status.value
    viewer.add_image(SIZES.copy(), name="c")
    with pytest.raises(ValueError, match=r"typed '0\.5' and '1'"):
        batch_of(widget)


def test_a_batch_keeps_the_corrected_size_when_another_image_is_opened(viewer, widget):
    Path("in").mkdir()
    metadata = {"axes": "YX", "PhysicalSizeX": 1, "PhysicalSizeY": 1}
    for name in "ab":
        tifffile.imwrite(f"in/{name}.ome.tif", SIZES, metadata=metadata)
    viewer.open("in/a.ome.tif", plugin="napari")
    run(widget, n_classes=2)
    type_in(go_to(widget, "measure").min_size, "160")
    find_objects(widget)
    set_size(widget, "0.5")
    viewer.open("in/b.ome.tif", plugin="napari")
    assert run_batch_on(widget, "in", "out").counts["objects"].tolist() == [3, 3]
    assert "Pixels of 0.5 µm" in widget.batch.origin.value


@CORRECTIONS
def test_the_detail_size_keeps_its_pixels(viewer, widget, before):
    widget.configure(detail_size=4 * float(before or 1))
    labels = segmented(viewer, widget, before).labels
    for typed in ("0", "0.", "0.2", "0.25"):
        set_size(widget, typed)
    assert widget.settings.detail_size == 1
    widget.session.model()[0].save("model.json")
    widget.files.load_model("model.json")
    assert widget.settings.detail_size == 1
    assert_array_equal(run(widget).labels, labels)
