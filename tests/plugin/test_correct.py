"""The Correct step: the class list, and strokes with a real mouse."""

import dask.array as da
import numpy as np
import pytest
from clicks import (
    click,
    click_classes,
    drag,
    edit,
    judged,
    paint,
    press,
    run,
    run_copied_script,
    settle,
    type_name,
)
from numpy.testing import assert_array_equal
from scenes import noisy, phases, slide, three_greys
from scipy.ndimage import distance_transform_edt

from napari_eigenseg import fit
from napari_eigenseg.advice import Advice, Verdict
from napari_eigenseg.pipeline.request import Request
from napari_eigenseg.pipeline.result import Result
from napari_eigenseg.plugin.layers import scribble_layers

IMAGE, TRUTH = three_greys()


def test_one_stroke_corrects_a_first_result_and_undo_brings_that_back(viewer, widget):
    viewer.add_image(noisy(np.array([0, 0, 3, 9])[TRUTH], 0.3), name="a")
    first = run(widget, n_classes=2).labels
    layer = viewer.layers["a labels"]
    assert (first[TRUTH == 2] == 1).mean() > 0.9
    type_name(widget, 2, "<b>cells")
    colour = layer.get_color(2)
    paint(viewer, widget, 2, TRUTH == 2)
    widget.wait()
    assert (layer.data == 1 + (TRUTH > 1)).mean() > 0.96
    assert [each.name for each in viewer.layers] == ["a", "a labels", "a scribbles"]
    assert layer.features["name"].tolist() == ["class 1", "<b>cells"]
    assert_array_equal(layer.get_color(2), colour)
    assert (viewer.layers.selection.active.name, viewer.layers[-1].mode) == ("a scribbles", "paint")
    settle()
    assert widget.correct.classes.rows()[1].text(2) == f"{(layer.data == 2).mean():.1%}"
    assert_array_equal(run_copied_script(widget)["labels"], layer.data)

    press(viewer, "u")
    widget.wait()
    assert_array_equal(layer.data, first)
    assert len(viewer.layers) == 3


def test_a_new_class_needs_one_stroke_and_edits_outlast_more(viewer, widget):
    truth = phases(4)
    viewer.add_image(noisy(np.array([0, 0, 3, 10, 20])[truth], 0.2))
    run(widget, n_classes=3)
    layer = viewer.layers[-1]
    edit(widget, "exclude", 3)
    click(widget.correct.add_button)
    new = widget.correct.brush.label
    paint(viewer, widget, new, truth == 2)
    widget.wait()
    assert (layer.data == np.array([0, 1, new, 2, 0])[truth]).mean() > 0.94
    edit(widget, "merge", 1, 2)
    paint(viewer, widget, 1, truth == 1)
    widget.wait()
    assert (layer.data == np.array([0, 1, new, 1, 0])[truth]).mean() > 0.92
    assert_array_equal(run_copied_script(widget)["labels"], layer.data)
    assert len(viewer.layers) == 3


def test_strokes_on_two_of_three_images_give_one_model(viewer, widget):
    images = [viewer.add_image(IMAGE, name=name) for name in "abc"]
    for image, label in zip(images, (1, 2), strict=False):  # each class is on one image only
        widget.inputs.image.value = image
        paint(viewer, widget, label, 2 * label - 1 == TRUTH)
        assert [each.visible for each in images[label - 1 :]] == [True, False, False][: 4 - label]
    widget.wait()
    viewer.layers.selection = images
    widget.inputs.several.value = "images"
    model = run(widget)
    strokes = [viewer.layers[f"{name} scribbles"].data for name in "ab"]
    assert model.to_json() == fit([IMAGE] * 3, scribbles=[*strokes, None]).to_json()
    assert (viewer.layers["c labels"].data[TRUTH == 3] == 2).mean() > 0.95
    assert len(viewer.layers) == 8


def test_strokes_on_any_of_the_channels_count(viewer, widget):
    images = [viewer.add_image(IMAGE, name=name) for name in "ab"]
    widget.inputs.scribbles.value = viewer.add_labels(2 * TRUTH * np.eye(160, dtype=np.uint8))
    viewer.layers.selection = images
    assert [*run(widget).legend] == [2, 4, 6]


def test_another_image_joins_with_the_classes_so_far(viewer, widget):
    other = viewer.add_image(IMAGE.T, name="b")
    viewer.add_image(IMAGE, name="a")
    run(widget, n_classes=3)
    type_name(widget, 3, "bright")
    paint(viewer, widget, 1, TRUTH == 1)
    widget.wait()
    widget.inputs.image.value = other
    paint(viewer, widget, 3, TRUTH.T == 3)
    model = widget.wait()
    assert model.legend[3].name == "bright"
    assert {layer.name for layer in viewer.layers if layer.visible} == {
        "b",
        "b labels",
        "b scribbles",
    }
    for name, truth in (("a", TRUTH), ("b", TRUTH.T)):
        assert (viewer.layers[f"{name} labels"].data == truth).mean() > 0.95


def test_keys_segment_pick_hide_and_jump(viewer, widget, monkeypatch):
    image = viewer.add_image(np.tile(IMAGE, (3, 3)), scale=(2, 2), translate=(50, 0))
    press(viewer, "s")
    widget.wait()
    layer = viewer.layers[-1]
    for label in (1, 2):
        press(viewer, "c")
        assert viewer.layers.selection.active.selected_label == label
    press(viewer, "h")
    assert not layer.visible
    press(viewer, "n")
    place = widget.wait()
    assert viewer.scene.camera.center[-2:] == pytest.approx(image.data_to_world(place))


def test_learned_features_are_one_choice_and_the_docks_advice(viewer, widget, qtbot, monkeypatch):
    asked, real = [], Request.fit
    advice = Advice("features", "Why.", "Use learned features", {"features": "learned"})

    def without_weights(request, *arguments):
        asked.append(request.settings.features)
        return real(request.with_settings(features=None), *arguments)

    monkeypatch.setattr(Request, "fit", without_weights)
    monkeypatch.setattr(Result, "verdict", lambda *_, **__: Verdict("", advice))
    viewer.add_image(IMAGE)
    for label in (1, 2):
        paint(viewer, widget, label, label == TRUTH)
    widget.wait()
    click(judged(qtbot, viewer).advice_button)
    widget.wait()
    settle()
    assert (asked[-2:], widget.correct.learned_box.value) == ([None, "learned"], True)
    widget.correct.learned_box.value = False
    widget.wait()
    assert asked[-2:] == ["learned", None]


def test_strokes_on_a_lazy_slide_stay_small(viewer, widget, qtbot):
    finest, truth = slide()
    image = viewer.add_image(
        [finest, da.zeros((990, 1837, 3), dtype=np.uint8)], contrast_limits=(0, 255)
    )
    widget.inputs.level.value = 0
    for label, corner in ((1, (10_240, 20_480)), (2, (51_200, 102_400))):
        viewer.scene.camera.zoom, viewer.scene.camera.center = 0.5, np.add(corner, 512).tolist()
        qtbot.waitUntil(lambda: image.data_level == 0)
        click_classes(widget, label)
        tile = np.asarray(truth[:1024, :1024]) == 2 * label - 1
        depth = distance_transform_edt(np.pad(tile[200:-200, 200:-200], 201))[1:-1, 1:-1]
        y, x = np.add(np.unravel_index(depth.argmax(), depth.shape), corner)
        drag(viewer, image, (y, x - 8), (y, x), (y, x + 8))
    sheets = scribble_layers.scribble_layers(viewer, image)
    assert [(sheet.data.max(), sheet.data.size < 2**23) for sheet in sheets] == [
        (1, True),
        (2, True),
    ]
    qtbot.waitUntil(lambda: widget.preview.layer is not None, timeout=120_000)
    preview = widget.preview.layer
    (top, left), (height, width) = preview.translate.astype(int), preview.data.shape
    shown = np.asarray(truth[top : top + height, left : left + width])
    assert (preview.data[shown != 2] == 1 + (shown[shown != 2] == 3)).mean() > 0.95
    assert [*widget.session.model()[0].legend] == [1, 2]
