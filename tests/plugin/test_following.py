"""How the view follows a stroke, and what the user may do meanwhile."""

import threading

import numpy as np
import pytest
from clicks import run, settle
from numpy.testing import assert_array_equal
from scenes import noisy, three_greys

from napari_eigenseg import segment
from napari_eigenseg.pipeline.request import Request
from napari_eigenseg.plugin.jobs import tasks
from napari_eigenseg.plugin.widgets.shared import glimpse, preview

IMAGE, TRUTH = three_greys()


@pytest.fixture
def go_on(monkeypatch):
    """While this is clear, jobs wait before they hand over their labels."""
    event, real = threading.Event(), tasks.measured
    monkeypatch.setattr(tasks, "measured", lambda *a: event.wait(60) and real(*a))
    event.set()
    yield event
    event.set()


def dab(viewer, widget, label, place):
    widget.correct.pick(label)
    viewer.cursor.position = (layer := viewer.layers.selection.active).data_to_world(place)
    layer.paint(place, label)


def test_a_late_result_leaves_the_class_and_the_image_that_were_chosen(viewer, widget, go_on):
    other = viewer.add_image(IMAGE.T, name="b")
    viewer.add_image(IMAGE, name="a")
    run(widget, n_classes=3)
    go_on.clear()
    dab(viewer, widget, int(TRUTH[80, 80]), (80, 80))
    settle()
    widget.inputs.image.value = other
    widget.correct.pick(label := int(TRUTH[80, 80]) % 3 + 1)
    go_on.set()
    widget.wait()
    brush = viewer.layers.selection.active
    assert (brush.name, brush.selected_label, brush.mode) == ("b scribbles", label, "paint")
    assert [x.name for x in viewer.layers if x.visible and x.name[0] == "b"] == [
        "b",
        "b labels",
        "b scribbles",
    ]
    assert not viewer.layers["a"].visible


def test_the_class_clicked_while_an_image_joins_is_the_one_painted(viewer, widget, go_on):
    other = viewer.add_image(IMAGE.T, name="b")
    viewer.add_image(IMAGE, name="a")
    run(widget, n_classes=3)
    widget.correct.pick(1)
    go_on.clear()
    widget.inputs.image.value = other
    widget.correct.pick(2)
    go_on.set()
    widget.wait()
    assert viewer.layers.selection.active.selected_label == 2


def three_bands(viewer, widget):
    """Add an image, with a stroke on each outer band and none on the middle one."""
    bands = np.repeat([0, 4, 9], 60) * np.ones((120, 1))
    image = viewer.add_image(noisy(bands, 0.1), scale=(2, 2), translate=(30, 0), name="a")
    for label, place in ((1, (20, 30)), (2, (20, 150))):
        dab(viewer, widget, label, place)
    return image


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_a_strokes_effect_shows_at_the_brush_first(
    viewer, widget, qtbot, monkeypatch, go_on, order
):
    monkeypatch.setattr(glimpse, "FIRST_PIXELS", 900)
    monkeypatch.setattr(glimpse, "_SMALL", 0)
    three_bands(viewer, widget)
    widget.wait()
    layer, viewer.dims.order = viewer.layers["a labels"], order
    viewer.fit_to_view()
    settle()
    label, before, patches = 3 - int(layer.data[90, 90]), layer.data.copy(), []
    layer.events.labels_update.connect(lambda e: patches.append((e.offset, e.data)))
    go_on.clear()
    dab(viewer, widget, label, (90, 90))
    qtbot.waitUntil(lambda: bool(patches), timeout=60_000)
    assert_array_equal(layer.data, before)
    with qtbot.waitCallback() as redrawn:  # from its data, so that the patch is gone
        layer.events.set_data.connect(lambda _: redrawn.called or redrawn())
        widget.runner.cancel()
    go_on.set()
    run(widget)
    (top, left), patch = patches[0]
    shown = layer.data.transpose(order)[top:, left:][: patch.shape[0], : patch.shape[1]]
    assert_array_equal(patch, shown)
    assert (patch[90 - top, 90 - left], patch.size <= 900) == (label, True)
    assert (patch == label).mean() > 0.9


def test_a_preview_keeps_its_labels_around_the_first_ones(viewer, widget, qtbot, monkeypatch):
    monkeypatch.setattr(preview, "FIRST_PIXELS", 900)
    widget.preview.box.value = True
    three_bands(viewer, widget)
    settle()
    viewer.fit_to_view()

    def is_whole():
        return widget.preview.layer and widget.preview.layer.data.shape == (120, 180)

    qtbot.waitUntil(lambda: bool(is_whole()), timeout=60_000)
    layer, events = widget.preview.layer, []
    layer.events.labels_update.connect(lambda event: events.append(event.data.size <= 900))
    layer.events.data.connect(lambda _: events.append(is_whole()))
    dab(viewer, widget, label := 3 - int(layer.data[90, 90]), (90, 90))
    qtbot.waitUntil(lambda: len(events) == 2, timeout=60_000)
    assert events == [True, True]
    assert (layer.data[:, 70:110] == label).mean() > 0.9


def test_strokes_share_one_survey_until_pixels_or_settings_change(viewer, widget, monkeypatch):
    surveys, real = [], Request.survey
    monkeypatch.setattr(Request, "survey", lambda *a: surveys.append(1) or real(*a))
    image = three_bands(viewer, widget)
    widget.wait()
    for row, change, count, settings in (
        (40, lambda: None, 0, {}),
        (60, lambda: np.negative(image.data, out=image.data), 1, {}),
        (80, lambda: widget.configure(seed=1), 1, {"seed": 1}),
    ):
        surveys.clear()
        change()
        dab(viewer, widget, 2, (row, 90))
        model = widget.wait().model
        assert len(surveys) == count
        strokes = viewer.layers["a scribbles"].data
        fresh = segment(image.data, scribbles=strokes, spacing=(2, 2), **settings)
        assert model.to_json() == fresh.model.to_json()
