"""What a batch, a saved model and a project get is what the viewer shows, in any order of work."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from clicks import (
    click,
    click_classes,
    drop_project,
    edit,
    export,
    find_objects,
    go_to,
    paint,
    restart,
    run,
    run_batch_on,
    run_copied_script,
    save_project,
    settle,
    type_name,
)
from numpy.testing import assert_array_equal
from scenes import noisy

from napari_eigenseg import fit
from napari_eigenseg.plugin.layers.result_layers import originals
from napari_eigenseg.plugin.layers.state import state_of

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def scene():
    """Return 0 for the ground, 1 for four dim squares, and 2 for twelve bright discs."""
    y, x = np.indices((160, 160))
    squares = (y >= 8) & (y < 36) & (x % 38 >= 8) & (x % 38 < 36) & (x < 152)
    discs = (np.hypot((y - 44) % 36 - 18, x % 38 - 22) < 10) & (y >= 44) & (y < 152) & (x < 152)
    return squares + 2 * discs


TRUTH = scene()
A, B = (noisy(np.array([40, 90, 220])[TRUTH], 5, seed).astype(np.uint8) for seed in (1, 2))


def model_of(widget):
    return widget.session.model()[0]


def names_of(model):
    return [style.name for style in model.legend.values()]


def apply(widget):
    click(go_to(widget, "batch").apply_button)
    return widget.wait()[0]


def loaded_and_applied(viewer, widget, fitted):
    fit([fitted], 3).save("model.json")
    widget.files.load_model("model.json")
    viewer.add_image(A, name="a")
    apply(widget)


def counted(widget):
    """Return how many objects the model in use finds in the first image, if it has a rule."""
    model = model_of(widget)
    return model.object_rule and model.apply(A).objects().max()


def with_cells(viewer, widget, k):
    viewer.add_image(A, name="a")
    run(widget, n_classes=k, features="colour")
    assert find_objects(widget, k).max() == 12


def test_edits_of_a_loaded_model_reach_the_batch(viewer, widget):
    loaded_and_applied(viewer, widget, A)
    edit(widget, "merge", 1, 2)
    type_name(widget, 3, "cell")
    Path("in").mkdir()
    tifffile.imwrite("in/a.tif", A)
    assert run_batch_on(widget, "in", "out").table["name"].tolist() == ["class 1", "cell"]
    viewer.layers.clear()
    assert names_of(model_of(widget)) == ["class 1", "cell"]


def test_a_preview_that_is_over_leaves_the_model_of_the_labels(viewer, widget, qtbot):
    viewer.add_image(A, name="a")
    run(widget, n_classes=3)
    paint(viewer, widget, 2, TRUTH == 1)
    widget.wait()
    widget.preview.box.value = True
    widget.configure(detail_size=12)
    qtbot.waitUntil(lambda: model_of(widget).settings.detail_size == 12)
    widget.preview.box.value = False
    assert model_of(widget) is viewer.layers["a labels"].metadata["eigenseg"]["model"]


def test_an_applied_copy_does_not_hold_back_a_corrected_model(viewer, widget):
    a, b = viewer.add_image(A, name="a"), viewer.add_image(B, name="b")
    widget.inputs.image.value = a
    run(widget, n_classes=2, features="colour")
    widget.inputs.image.value = b
    assert (apply(widget)[TRUTH == 1] == 1).mean() > 0.9
    widget.inputs.image.value = a
    paint(viewer, widget, 2, TRUTH == 1)
    widget.wait()
    go_to(widget, "batch")
    widget.inputs.image.value = b
    assert (apply(widget)[TRUTH == 1] == 2).mean() > 0.9


def test_the_rule_follows_its_class_through_a_recut(viewer, widget):
    with_cells(viewer, widget, 2)
    widget.configure(n_classes=3)
    widget.wait()
    assert (model_of(widget).object_rule.label, counted(widget)) == (3, 12)
    assert go_to(widget, "measure").object_class.value == 3


def test_the_rule_follows_its_class_through_edits_and_strokes(viewer, widget):
    with_cells(viewer, widget, 3)
    edit(widget, "merge", 2, 3)
    assert counted(widget) == 16
    edit(widget, "split", 1)  # the new class takes label 3
    widget.wait()
    assert counted(widget) == 16
    for _ in range(2):
        click(widget.correct.undo_button)
    assert counted(widget) == 12
    paint(viewer, widget, 2, TRUTH == 1)
    widget.wait()
    assert counted(widget) == 12
    edit(widget, "exclude", 3)
    assert counted(widget) is None


def test_undoing_an_earlier_edit_keeps_the_rule(viewer, widget):
    viewer.add_image(A, name="a")
    run(widget, n_classes=3)
    type_name(widget, 3, "cell")
    find_objects(widget, 3)
    click(go_to(widget, "correct").undo_button)
    assert (names_of(model_of(widget))[2], counted(widget)) == ("class 3", 12)


def test_each_model_has_its_own_rule(viewer, widget):
    with_cells(viewer, widget, 3)
    viewer.add_image(255 - B.T, name="other")
    run(widget, n_classes=3)
    assert counted(widget) is None
    find_objects(widget, 2)
    widget.inputs.image.value = viewer.layers["a"]
    assert counted(widget) == 12


def test_another_tools_objects_keep_their_numbers_and_leave_the_rule(viewer, widget):
    with_cells(viewer, widget, 3)
    viewer.add_labels(np.where(TRUTH == 1, 10, 20 * (TRUTH == 2)))
    assert np.unique(find_objects(widget)).tolist() == [0, 10, 20]
    assert counted(widget) == 12


def test_objects_of_earlier_labels_are_not_exported(viewer, widget):
    with_cells(viewer, widget, 3)
    paint(viewer, widget, 3, TRUTH == 1)
    widget.wait()
    export(widget, "Table", "a.csv")
    assert "fraction" in pd.read_csv("a.csv")


def test_a_stroke_on_a_loaded_model_keeps_its_channels_settings_and_rule(viewer, widget):
    image, names = np.array([A, B.T]), ("DAPI", "GFP")
    options = {"axes": "CYX", "channel_names": names, "channels": ["DAPI"], "detail_size": 3}
    fit([image], 3, **options).with_objects(3, positive="mean_GFP > 60").save("model.json")
    widget.files.load_model("model.json")
    layers = [viewer.add_image(c, name=name) for c, name in zip(image, names, strict=True)]
    viewer.layers.selection = layers
    apply(widget)
    layers[1].name = "green"
    paint(viewer, widget, 2, TRUTH == 1)
    widget.wait()
    model = model_of(widget)
    assert model.features.sources[0].kind == "surroundings"
    assert (model.signature.channels, model.settings.detail_size) == ((0,), 3)
    assert model.object_rule.positive == "mean_GFP > 60"


def test_a_project_keeps_the_model_of_each_experiment(viewer, widget):
    viewer.add_image(A, name="a")
    run(widget, n_classes=3)
    type_name(widget, 3, "cell")
    edit(widget, "merge", 1, 2)
    paint(viewer, widget, 3, TRUTH == 1)
    widget.wait()
    go_to(widget, "segment")
    viewer.add_image(255 - B.T, name="other")
    run(widget, n_classes=2)
    type_name(widget, 1, "hole")
    go_to(widget, "segment")
    labels = {name: viewer.layers[f"{name} labels"].data for name in ("a", "other")}
    save_project(widget, "p.eigenseg")
    restart(viewer)
    widget = drop_project(viewer, "p.eigenseg")
    assert names_of(model_of(widget)) == ["hole", "class 2"]
    widget.inputs.image.value = viewer.layers["a"]
    for _ in range(2):  # as reopened, and as fitted again
        assert names_of(model_of(widget)) == ["class 1", "cell"]
        for name, expected in labels.items():
            assert_array_equal(viewer.layers[f"{name} labels"].data, expected)
        run(widget)


def test_segmenting_after_reopening_loses_no_names_or_merges(viewer, widget):
    viewer.add_image(A, name="a")
    run(widget, n_classes=3)
    type_name(widget, 3, "cell")
    edit(widget, "merge", 1, 2)
    save_project(widget, "p.eigenseg")
    restart(viewer)
    widget = drop_project(viewer, "p.eigenseg")
    run(widget)
    assert np.unique(viewer.layers["a labels"].data).tolist() == [1, 3]
    assert names_of(model_of(widget))[2] == "cell"


def test_a_coarse_level_keeps_its_scale_in_a_project_and_a_batch(viewer, widget):
    fine = A.repeat(2, axis=0).repeat(2, axis=1)
    viewer.add_image([fine, A], name="a", multiscale=True)
    widget.inputs.level.value = 1
    labels = run(widget, n_classes=3).labels
    save_project(widget, "p.eigenseg")
    restart(viewer)
    widget = drop_project(viewer, "p.eigenseg")
    assert_array_equal(viewer.layers["a labels"].data, labels)
    go_to(widget, "measure").max_size.value = "400"
    assert find_objects(widget, 3).max() == 12
    Path("in").mkdir()
    tifffile.imwrite("in/a.tif", fine)
    with pytest.raises(ValueError, match="level 1 of 'a'"):
        run_batch_on(widget, "in", "out")
    widget.inputs.spacing.value = "0.1"
    settle()
    assert run_batch_on(widget, "in", "out").counts["objects"].tolist() == [12]


def test_a_black_image_among_several_gets_the_others_model(viewer, widget):
    viewer.layers.selection = [viewer.add_image(0 * A, name="black"), viewer.add_image(A, name="a")]
    widget.inputs.several.value = "images"
    run(widget, n_classes=3)
    assert (viewer.layers["a labels"].data == TRUTH + 1).mean() > 0.98
    assert (viewer.layers["black labels"].data == 1).all()


def results(viewer):
    """Return the labels and the model of each result that has one, oldest first."""
    states = originals(viewer).items()
    return [(layer.data.tolist(), s.model.to_json()) for layer, s in states if s.model]


def reopened(viewer, widget):
    """Check that a project brings back every result and the model in use; return the widget."""
    go_to(widget, "segment")
    before = results(viewer), model_of(widget).to_json()
    save_project(widget, "p.eigenseg")
    restart(viewer)
    widget = drop_project(viewer, "p.eigenseg")
    is_same = (results(viewer), model_of(widget).to_json()) == before
    assert is_same  # a comparison of so much would take minutes to print
    return widget


def switch(widget, image):
    go_to(widget, "segment")
    widget.inputs.image.value = image


def fitted_together(viewer, widget):
    viewer.layers.selection = images = viewer.add_image(A, name="a"), viewer.add_image(B, name="b")
    widget.inputs.several.value = "images"
    run(widget, n_classes=3)
    viewer.layers.selection.active = images[0]
    return images


def applied(viewer, widget):
    a = viewer.add_image(A, name="a")
    run(widget, n_classes=3)
    b = viewer.add_image(B, name="b")
    apply(widget)
    return a, b


@pytest.mark.parametrize("elsewhere", [False, True])
def test_a_stroke_is_undone_after_the_brush_was_put_down(viewer, widget, elsewhere):
    with_cells(viewer, widget, 3)
    before = results(viewer)
    paint(viewer, widget, 3, TRUTH == 1)
    widget.wait()
    go_to(widget, "measure")
    if elsewhere:
        viewer.add_image(B, name="b")
    click(go_to(widget, "correct").undo_button)
    widget.wait()
    assert_array_equal(viewer.layers["a labels"].data, before[0][0])
    assert counted(widget) == 12


def test_a_rule_on_outdated_labels_stays_off_the_new_model(viewer, widget):
    a, b = applied(viewer, widget)
    switch(widget, a)
    run(widget, n_classes=2)
    switch(widget, b)
    assert find_objects(widget, 2).max() == 4
    assert counted(widget) is None
    assert "A batch will not use this rule" in widget.runner.status.value


def test_a_rule_on_applied_labels_reaches_their_corrected_model_in_a_project(viewer, widget):
    a, b = applied(viewer, widget)
    switch(widget, a)
    paint(viewer, widget, 2, TRUTH == 1)
    widget.wait()
    switch(widget, b)
    widget = reopened(viewer, widget)
    go_to(widget, "measure").labels.value = viewer.layers["b labels"]
    assert find_objects(widget, 3).max() == counted(widget) == 12
    assert "batch" not in widget.runner.status.value


def test_images_that_were_fitted_together_keep_their_own_later_rules(viewer, widget):
    a, b = fitted_together(viewer, widget)
    run(widget, n_classes=2)
    assert find_objects(widget, 2).max() == 16
    switch(widget, b)
    widget.measure.min_size.value = "500"
    assert find_objects(widget, 2).max() == counted(widget) == 4
    switch(widget, a)
    assert counted(widget) == 16
    widget = reopened(viewer, widget)
    switch(widget, viewer.layers["b"])
    run(widget, n_classes=3)
    assert counted(widget) == 4


def test_browsing_suggestions_loses_neither_name_nor_rule(viewer, widget):
    with_cells(viewer, widget, 3)
    type_name(widget, 3, "cell")
    click(go_to(widget, "segment").suggest_button)
    widget.wait()
    for number in (1, 2, 3, 0):
        click(widget.segment.thumbnails[number])
        widget.wait()
    assert (names_of(model_of(widget))[2], counted(widget)) == ("cell", 12)


def test_a_rule_waits_while_no_class_is_like_its_own(viewer, widget):
    viewer.add_image(np.where(TRUTH == 1, A - 25, A), name="a")
    run(widget, n_classes=3, features="colour")
    assert find_objects(widget, 2).max() == 4
    go_to(widget, "segment")
    run(widget, n_classes=2)  # the squares join the ground
    assert counted(widget) is None
    assert "No class is like" in widget.runner.status.value
    run(widget, n_classes=3)
    assert model_of(widget).object_rule.label == 2


@pytest.mark.parametrize("other", ["regions", "loaded"])
def test_a_result_with_a_rule_outlasts_another_kind(viewer, widget, other):
    with_cells(viewer, widget, 3)
    before = results(viewer)[0]
    if other == "regions":
        run(widget, target="regions")
        run(widget, target="classes")
        assert counted(widget) == 12
    else:
        fit([B], 2).save("model.json")
        widget.files.load_model("model.json")
        apply(widget)
    assert before in results(viewer)
    reopened(viewer, widget)


def test_renamed_channel_layers_keep_their_model(viewer, widget):
    viewer.layers.selection = layers = [viewer.add_image(x, name="w") for x in (A, B.T // 2)]
    layers[0].name, layers[1].name = "w1", "w2"
    labels = run(widget, n_classes=3).labels
    layers[0].name, layers[1].name = "DAPI", "GFP"
    assert_array_equal(apply(reopened(viewer, widget)), labels)


def test_a_project_keeps_a_loaded_model_apart_from_the_images_own(viewer, widget):
    with_cells(viewer, widget, 3)
    fit([B], 2).save("model.json")
    widget.files.load_model("model.json")
    assert len(model_of(reopened(viewer, widget)).legend) == 2


def test_a_project_gives_no_classes_to_an_image_with_regions(viewer, widget):
    with_cells(viewer, widget, 3)
    viewer.add_image(B, name="b")
    run(widget, target="regions")
    reopened(viewer, widget)


def test_a_project_keeps_applied_results_with_their_shared_model(viewer, widget):
    switch(widget, applied(viewer, widget)[0])
    widget = reopened(viewer, widget)
    edit(widget, "merge", 1, 2)
    assert np.unique(viewer.layers["b labels"].data).tolist() == [1, 3]


def test_a_project_keeps_the_edits_of_a_loaded_model(viewer, widget):
    loaded_and_applied(viewer, widget, B)
    edit(widget, "merge", 1, 2)
    find_objects(widget, 3)
    viewer.add_image(255 - B.T, name="other")
    run(widget, n_classes=2)
    reopened(viewer, widget)


def test_a_script_replays_only_the_edits_that_its_file_lacks(viewer, widget):
    loaded_and_applied(viewer, widget, B)
    edit(widget, "split", 1)
    widget.wait()
    model_of(widget).save("model.json")
    edit(widget, "merge", 2, 3)
    assert_array_equal(run_copied_script(widget)["labels"], viewer.layers["a labels"].data)
    fit([B], 2).save("model.json")
    assert "labels" not in run_copied_script(widget)
    assert "no longer holds this model" in widget.runner.status.value


@pytest.mark.parametrize("work", ["merge", "objects"])
def test_work_on_a_result_sets_a_loaded_model_aside(viewer, widget, work):
    viewer.add_image(A, name="a")
    run(widget, n_classes=3).model.save("model.json")
    widget.files.load_model("model.json")
    edit(widget, "merge", 2, 3) if work == "merge" else find_objects(widget, 3)
    assert model_of(widget) is viewer.layers["a labels"].metadata["eigenseg"]["model"]
    assert "in place of the one that you loaded" in widget.runner.status.value


def test_paint_overrules_a_class_that_is_left_out(viewer, widget):
    viewer.add_image(A, name="a")
    widget.inputs.mask.value = viewer.add_labels((np.indices(A.shape)[1] != 80).astype(np.uint8))
    run(widget, n_classes=3)
    click_classes(widget, 2)
    viewer.layers.selection.active.paint((44, 80), 2)  # on the ground, across the mask's gap
    widget.wait()
    edit(widget, "exclude", 1)
    labels = viewer.layers["a labels"].data.copy()
    assert labels[44, 79:82].tolist() == [2, 0, 2]
    assert_array_equal(state_of(viewer.layers["a labels"]).result.labels, labels)
    assert_array_equal(run_copied_script(widget)["labels"], labels)
    run(reopened(viewer, widget))
    assert_array_equal(viewer.layers["a labels"].data, labels)
