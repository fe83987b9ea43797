"""Re-cuts, previews, advice and edits, in a real viewer."""

import numpy as np
import pandas as pd
import pytest
from clicks import (
    choose,
    click,
    click_classes,
    click_plot,
    click_row,
    edit,
    go_to,
    judged,
    open_table,
    run,
    run_copied_script,
    spectrum_dock,
    type_name,
)
from numpy.testing import assert_allclose, assert_array_equal
from qtpy.QtCore import QPoint, QPointF, Qt
from qtpy.QtGui import QWheelEvent
from qtpy.QtWidgets import QApplication, QFileDialog
from scenes import matched_iou, noisy, phases, three_greys
from scipy import ndimage as ndi

from napari_eigenseg import segment
from napari_eigenseg.pipeline.request import Request
from napari_eigenseg.plugin.widgets.shared import preview


def test_the_plot_and_the_control_recut_in_place(viewer, widget, qtbot, monkeypatch):
    pixels = noisy(np.array([0, 0, 2, 9])[phases(3)], 0.1)
    expected = {k: segment(pixels, k).labels for k in (3, 4)}
    viewer.add_image(pixels)
    run(widget, n_classes=2)
    layer, dock = viewer.layers[-1], judged(qtbot, viewer)
    type_name(widget, 2, "bright")
    colour, fit = layer.get_color(2), Request.fit
    monkeypatch.delattr(Request, "fit")

    go_to(widget, "segment")
    click_plot(dock.gaps, 3.2, 0.5)
    widget.wait()
    assert_array_equal(layer.data, expected[3])
    assert_array_equal(layer.get_color(3), colour)
    qtbot.waitUntil(lambda: len(layer.features) == 3)
    assert layer.features["name"].tolist() == ["class 1", "class 2", "bright"]
    assert widget.settings.n_classes == 3

    for k in (6, 5, 4):  # only the last counts
        widget.configure(n_classes=k)
    widget.wait()
    dock.tabs.setCurrentIndex(1)
    assert (len(viewer.layers), dock.eigenvalues.chart.marks[0].text) == (2, "k = 4")
    assert_array_equal(layer.data, expected[4])
    monkeypatch.setattr(Request, "fit", fit, raising=False)
    script = run_copied_script(widget)
    assert_array_equal(script["labels"], layer.data)
    assert script["model"].to_json() == widget.session.model()[0].to_json()


def test_a_recut_spares_painting_and_reaches_every_image_of_a_fit(viewer, widget):
    viewer.layers.selection = [viewer.add_image(three_greys()[0], name=name) for name in "ab"]
    widget.inputs.several.value = "images"
    run(widget, n_classes=2)
    viewer.layers["a labels"].paint((9, 9), 7)
    for k in (4, 3):
        widget.configure(n_classes=k)
        widget.wait()
    assert [layer.data.max() for layer in viewer.layers[2:]] == [7, 3, 3]


def test_k_waits_for_segment_once_another_control_has_changed(viewer, widget):
    viewer.add_image(three_greys()[0])
    run(widget, n_classes=2)
    widget.configure(detail_size=9, n_classes=3)
    assert not widget.runner.is_busy


@pytest.mark.parametrize("settings", [{"n_classes": 6}, {"n_classes": 3, "sigma": 0.01}])
def test_the_button_applies_the_advice(viewer, widget, qtbot, settings):
    pixels, truth = three_greys()
    viewer.add_image(pixels)
    run(widget, **settings)
    dock = judged(qtbot, viewer)
    dock.advice_button.click()
    widget.wait()
    assert matched_iou(truth, viewer.layers[-1].data) > 0.95
    assert judged(qtbot, viewer).summary.text().endswith("They stand clearly apart.")
    assert dock.advice_button.text() == "Looks right? Measure it"
    assert (widget.settings.n_classes, widget.settings.sigma, len(viewer.layers)) == (3, None, 2)


def test_an_applied_model_says_that_the_image_is_of_another_kind(viewer, widget, qtbot):
    pixels = three_greys()[0]
    viewer.add_image(pixels // 2)
    run(widget)
    viewer.add_image(np.where(pixels > 75, 255, pixels // 2))
    click(go_to(widget, "batch").apply_button)
    widget.wait()
    go_to(widget, "segment")
    dock = judged(qtbot, viewer)
    assert (
        viewer.layers[-1].metadata["eigenseg"]["state"].verdict.flags[0].reason
        in dock.summary.text()
    )
    click(dock.advice_button)
    assert widget.steps.currentWidget() is widget.correct


@pytest.mark.parametrize("target", ["classes", "regions"])
def test_pixels_and_the_embedding_point_at_each_other(viewer, widget, qtbot, target):
    image = viewer.add_image(noisy(np.tri(120), 0.1), scale=(2, 3), translate=(50, -9))
    run(widget, n_classes=2, target=target)
    layer, dock = viewer.layers[-1], judged(qtbot, viewer)
    dock.tabs.setCurrentIndex(2)
    viewer.cursor.position = image.data_to_world((100, 10))
    qtbot.waitUntil(lambda: len(dock.embedding.ring.data) == 1)
    place = np.ravel(dock.embedding.ring.getData())
    gaps = [
        np.hypot(one.x - place[0], one.y - place[1]).min() for one in dock.embedding.chart.series
    ]
    assert gaps[1] < gaps[0] / 5

    qtbot.wait(50)
    click_plot(dock.embedding, *place)
    assert (layer.show_selected_label, layer.selected_label) == (True, 2)
    viewer.cursor.position = (-500, 0)
    qtbot.waitUntil(lambda: len(dock.embedding.ring.data) == 0)
    table = open_table(viewer, widget)
    click_row(table, 1)
    assert (layer.show_selected_label, layer.selected_label) == (True, 1)
    table.view.clearSelection()
    assert not layer.show_selected_label


def test_splits_and_merges_can_be_undone_and_keep_painting(viewer, widget, qtbot):
    truth = phases(3)
    viewer.add_image(noisy(np.array([0, 0, 8, 9])[truth], 0.1))
    first = run(widget, n_classes=2).labels
    layer = viewer.layers[-1]
    edit(widget, "split", 2)
    widget.wait()
    assert (layer.data == truth).mean() > 0.97
    divided = layer.data.copy()
    assert_array_equal(run_copied_script(widget)["labels"], divided)

    edit(widget, "merge", 1, 3)
    assert layer.data.max() == 2
    layer.paint((9, 9), 8)
    painted = layer.data == 8
    for expected in (divided, first):
        click(widget.correct.undo_button)
        assert_array_equal(layer.data, np.where(painted, 8, expected))
    assert len(widget.session.model()[0].legend) == 2
    click(widget.correct.undo_button)
    assert "nothing to undo" in widget.runner.status.value


def test_extra_layers_lie_over_the_image(viewer, widget):
    image = viewer.add_image(np.stack([three_greys()[0]] * 2, -1), scale=(2, 3, 1), name="a")
    widget.inputs.axes.value = "YXC"
    result = run(widget)
    for text in ("confidence", "eigenvector", "landmarks", "probability"):
        choose(spectrum_dock(viewer).menu, text)
        widget.wait()
    assert_array_equal(viewer.layers["a confidence, k = 3"].data[..., 0], result.confidence)
    assert_array_equal(
        viewer.layers["a eigenvector 3, k = 3"].data[..., 0], result.eigenvectors()[1]
    )
    assert_array_equal(
        viewer.layers["a probability of class 2"].data[..., 0], result.probabilities[1]
    )
    assert_array_equal(viewer.layers["a landmarks"].data[:, :2], result.landmarks())
    assert_allclose(viewer.layers["a landmarks"].scale[:2], (2, 3))
    assert widget.inputs.image.value == image
    widget.configure(n_classes=2)
    widget.wait()
    assert [layer.name for layer in viewer.layers if layer.visible] == ["a", "a labels"]


@pytest.mark.parametrize("target", ["classes", "regions"])
def test_every_plot_draws_and_exports(viewer, widget, qtbot, method, target, monkeypatch, tmp_path):
    viewer.add_image(three_greys()[0])
    run(widget, method=method, target=target)
    dock, drawn = judged(qtbot, viewer), set()
    dock.tabs.setCurrentIndex(3)
    for number in range(dock.detail_choice.count()):
        dock.detail_choice.setCurrentIndex(number)
        dock.detail_choice.activated.emit(number)
        qtbot.waitUntil(lambda: dock.detailer.job is None, timeout=60_000)
        drawn.add((dock.detail_choice.currentText(), dock.details.chart.help))
    assert len({text for _, text in drawn}) == 4 + (method == "nystrom") + (target == "classes")
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "a.csv"), ""))
    choose(dock.menu, "Export")
    widget.wait()
    assert set(pd.read_csv(tmp_path / "a.csv")["plot"]) == {
        "Eigenvalues",
        "Embedding",
        *dict(drawn),
    }


def previewed(qtbot, widget):
    """Wait for the preview to settle, and return its labels and their place in the world."""
    qtbot.wait(150)
    qtbot.waitUntil(lambda: widget.preview.worker.job is None, timeout=30_000)
    return widget.preview.layer.data, widget.preview.layer.translate


def test_the_preview_shows_what_the_full_run_gives(viewer, widget, qtbot, monkeypatch):
    monkeypatch.setattr(preview, "FIRST_PIXELS", 1000)
    volume = noisy(np.stack([phases(3, 300, seed) for seed in range(5)]), 0.2)
    image = viewer.add_image(volume, scale=(2, 1, 1), translate=(0, 40, 0))
    viewer.dims.set_point(0, 6)
    viewer.scene.camera.zoom *= 4
    widget.preview.box.value = True
    for k in (5, 2, 4):  # stale runs are dropped
        widget.configure(n_classes=k)
        qtbot.wait(5)
    whole = segment(volume, 4, axes="ZYX", spacing=(2, 1, 1)).labels
    for _ in range(2):
        labels, corner = previewed(qtbot, widget)
        z, y, x = image.world_to_data(corner).round().astype(int)
        assert 1000 < labels.size < 200 * 200
        assert z == viewer.dims.current_step[0]
        assert_array_equal(
            labels, whole[z : z + 1, y:, x:][:, : labels.shape[1], : labels.shape[2]]
        )
        viewer.dims.set_point(0, 2)
    assert viewer.layers.selection.active == image
    assert_array_equal(run(widget).labels, whole)
    assert [layer.name for layer in viewer.layers] == ["volume", "volume labels"]


def test_the_preview_follows_strokes_and_explains_errors(viewer, widget, qtbot):
    viewer.add_image(noisy(np.tri(120), 0.1))
    run(widget)
    result = viewer.layers[-1]
    click_classes(widget, 1)
    strokes, widget.correct.seeds_box.value = viewer.layers[-1], False
    viewer.scene.camera.zoom /= 2
    widget.preview.box.value = True
    strokes.paint((100, 10), 4)
    qtbot.waitUntil(lambda: "click another class" in widget.runner.status.value)
    strokes.paint((10, 100), 6)
    assert (previewed(qtbot, widget)[0] == 6 - 2 * np.tri(120)).mean() > 0.97
    assert (viewer.layers.selection.active, strokes.mode, result.visible) == (
        strokes,
        "paint",
        False,
    )
    viewer.layers.remove("preview")
    qtbot.waitUntil(lambda: result.visible and not widget.preview.box.value)


@pytest.fixture
def three(viewer, widget):
    """A result with three classes."""
    viewer.add_image(three_greys()[0], name="a")
    run(widget, n_classes=3)
    return viewer.layers[-1]


def test_k_waits_for_segment_once_an_input_has_changed(viewer, widget, three):
    widget.inputs.mask.value = viewer.add_labels(np.tri(160, dtype=int))
    for change in (lambda: None, lambda: viewer.layers[2].paint((9, 99), 1)):
        change()
        widget.configure(n_classes=2)
        assert "Click Segment" in widget.runner.status.value
        run(widget, n_classes=3)


def test_names_come_back_with_their_classes(widget, three):
    layer = three
    for label, name in enumerate("ABC", start=1):
        type_name(widget, label, name)
    before, names = layer.metadata["eigenseg"]["model"].legend, []
    for k in (2, 5, 3):
        widget.configure(n_classes=k)
        names.append({style.name for style in widget.wait().legend.values()})
    assert len(names[0] & set("ABC")) < 3
    assert layer.metadata["eigenseg"]["model"].legend == before


def test_the_model_in_use_is_the_selected_one_and_outlives_its_layer(viewer, widget, three):
    layer = three
    edit(widget, "merge", 1, 2)
    run(widget, n_classes=4)
    viewer.layers.selection.active = layer
    assert len(widget.session.model()[0].legend) == 2
    viewer.layers.clear()
    assert len(widget.session.model()[0].legend) == 2


def test_edits_spare_a_duplicate_and_a_painted_label(viewer, widget, three, qtbot):
    layer = three
    data, state, _ = layer.as_layer_data_tuple()
    backup = viewer.add_labels(data.copy(), metadata=state["metadata"])
    viewer.layers.selection.active = layer
    layer.brush_size = 90
    layer.paint((9, 9), 4)
    edit(widget, "split", 1)
    qtbot.waitUntil(
        lambda: "label 4, which is painted" in widget.runner.status.value, timeout=30_000
    )
    edit(widget, "merge", 1, 2, 3)
    layer.undo()
    assert (np.unique(layer.data).tolist(), backup.data.max()) == ([1, 4], 3)


def test_the_wheel_changes_no_control_in_passing(widget):
    box, turn = widget.session.fields["n_classes"].widget.native, QPoint(0, 120)
    none = (Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier, Qt.ScrollPhase.NoScrollPhase)
    QApplication.sendEvent(box, QWheelEvent(QPointF(), QPointF(), turn, turn, *none, False))
    assert widget.settings.n_classes is None


def test_the_preview_follows_the_image_the_slice_and_an_undone_stroke(viewer, widget, qtbot):
    def shows(expected):
        layer = widget.preview.layer
        return layer is not None and np.unique(layer.data).tolist() == expected

    viewer.add_image(noisy(np.tri(99), 0.1))
    viewer.add_image(noisy(np.stack([phases(2, 99), phases(3, 99)]), 0.1))
    viewer.dims.set_point(0, 0)
    viewer.layers.selection.active = viewer.layers[0]
    widget.inputs.extent.value, widget.preview.box.value = "current slice", True
    qtbot.waitUntil(timeout=30_000, callback=lambda: shows([1, 2]))
    viewer.layers.selection.active = viewer.layers[-1]
    qtbot.waitUntil(lambda: viewer.layers[-1].name == "preview")
    viewer.dims.set_point(0, 1)
    qtbot.waitUntil(timeout=30_000, callback=lambda: shows([1, 2, 3]))
    click_classes(widget, 1)
    strokes = widget.inputs.scribbles.value
    for label in (1, 2, 3):
        strokes.paint(
            (1, *np.argwhere(ndi.minimum_filter(phases(3, 99) == label, 9))[0]), label + 4
        )
    qtbot.waitUntil(timeout=30_000, callback=lambda: shows([5, 6, 7]))
    strokes.undo()
    qtbot.waitUntil(timeout=30_000, callback=lambda: shows([5, 6]))
