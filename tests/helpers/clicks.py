"""Helpers for driving the widgets, with real mouse and key events."""

import itertools
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
from numpy.testing import assert_allclose
from qtpy.QtCore import QEvent, QPoint, QPointF, Qt, QTimer
from qtpy.QtGui import QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QFileDialog, QLineEdit, QMenu, QMessageBox
from scipy import ndimage as ndi

PLUGIN = "napari-eigenseg"
LEFT, NO_KEY = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier


def run(widget, **settings):
    widget.configure(**settings)
    widget.run()
    return widget.wait()


def assert_covers(labels, image):
    """Check that the outer corners meet in world space."""
    for corner in itertools.product((0, 1), repeat=image.ndim):
        ours = np.multiply(corner[-labels.ndim :], labels.level_shapes[0]) - 0.5
        theirs = np.multiply(corner, image.level_shapes[0][: image.ndim]) - 0.5
        assert_allclose(
            labels.data_to_world(ours), image.data_to_world(theirs)[-labels.ndim :], atol=1e-6
        )


def settle():
    QTest.qWait(20)


def click(control, at=None, keys=NO_KEY):
    control = getattr(control, "native", control)
    settle()
    assert control.isVisible()
    assert control.isEnabled()
    QTest.mouseClick(control, LEFT, keys, control.rect().center() if at is None else at)


def click_plot(plot, x, y):
    settle()
    click(plot.viewport(), plot.mapFromScene(plot.getViewBox().mapViewToScene(QPointF(x, y))))


def type_in(box, text):
    box = getattr(box, "native", box)
    box.selectAll()
    QTest.keyClicks(box, text)


def choose(menu_button, text):
    menu = getattr(menu_button, "native", menu_button)
    menu = menu if isinstance(menu, QMenu) else menu.menu()
    next(action for action in menu.actions() if text in action.text()).trigger()


def go_to(widget, step):
    """Click a step's tab, and return the step."""
    page, bar = getattr(widget, step), widget.steps.tabBar()
    if widget.steps.currentWidget() is not page:
        settle()
        click(bar, bar.tabRect(widget.steps.indexOf(page)).center())
    settle()
    return page


def saving_as(path):
    return patch.object(QFileDialog, "getSaveFileName", lambda *_: (str(path), ""))


def export(widget, kind, path):
    with saving_as(path):
        choose(go_to(widget, "measure").export_button, kind)
    widget.wait()


def find_objects(widget, label=None):
    step = go_to(widget, "measure")
    if label:
        step.object_class.value = label
    click(step.objects_button)
    return widget.wait()


def spectrum_dock(viewer):
    return viewer.window.dock_widgets[f"Spectrum ({PLUGIN})"]


def judged(qtbot, viewer):
    dock = spectrum_dock(viewer)
    qtbot.waitUntil(dock.advice_button.isEnabled, timeout=60_000)
    return dock


def open_table(viewer, widget):
    go_to(widget, "measure")
    return viewer.window.dock_widgets[f"Table ({PLUGIN})"]


def click_row(table, label):
    row = table.rows.table["label"].to_numpy()[table.rows.order].tolist().index(label)
    table.view.scrollTo(table.rows.index(row, 0))
    click(table.view.viewport(), table.view.visualRect(table.rows.index(row, 0)).center())


def _name_cell(widget, label):
    classes = go_to(widget, "correct").classes
    item = classes.rows()[classes.labels.index(label)]
    classes.scrollToItem(item)
    return classes, classes.visualItemRect(item).center()


def click_classes(widget, *labels):
    """Click one class, and Ctrl-click any others."""
    for number, label in enumerate(labels):
        classes, at = _name_cell(widget, label)
        click(classes.viewport(), at, Qt.KeyboardModifier.ControlModifier if number else NO_KEY)


def edit(widget, action, *labels):
    click_classes(widget, *labels)
    click(getattr(widget.correct, f"{action}_button"))


def type_name(widget, label, name):
    classes, at = _name_cell(widget, label)
    click(classes.viewport(), at)
    QTest.mouseDClick(classes.viewport(), LEFT, NO_KEY, at)
    [editor] = [box for box in classes.findChildren(QLineEdit) if box.isVisible()]
    type_in(editor, name)
    QTest.keyClick(editor, Qt.Key.Key_Return)
    settle()


def canvas_of(viewer):
    return viewer.window._qt_viewer.canvas.native


def drag(viewer, layer, *places):
    """Drag the mouse over the canvas, through these pixels of a layer."""
    settle()
    canvas, camera = canvas_of(viewer), viewer.scene.camera
    kinds = [QEvent.Type.MouseButtonPress, *[QEvent.Type.MouseMove] * (len(places) - 1)]
    for kind, place in zip(
        [*kinds, QEvent.Type.MouseButtonRelease], [*places, places[-1]], strict=True
    ):
        y, x = (np.array(layer.data_to_world(place))[-2:] - camera.center[-2:]) * camera.zoom
        at = QPointF(canvas.width() / 2 + x, canvas.height() / 2 + y)
        assert canvas.rect().contains(at.toPoint())
        button = Qt.MouseButton.NoButton if kind == QEvent.Type.MouseMove else LEFT
        held = Qt.MouseButton.NoButton if kind == QEvent.Type.MouseButtonRelease else LEFT
        on_screen = at + QPointF(canvas.mapToGlobal(QPoint()))
        QApplication.sendEvent(canvas, QMouseEvent(kind, at, on_screen, button, held, NO_KEY))
        QTest.qWait(15)  # napari passes over moves that come faster


def paint(viewer, widget, label, where):
    """Click a class, and draw a short stroke deep within a part of the current image."""
    if widget.correct.brush.label != label or widget.steps.currentWidget() is not widget.correct:
        click_classes(widget, label)
    while widget.runner.is_busy:
        settle()
    settle()
    viewer.fit_to_view()
    depth = ndi.distance_transform_edt(np.pad(where, 1))[1:-1, 1:-1]
    (y, x), reach = np.unravel_index(depth.argmax(), depth.shape), np.clip(depth.max() - 4, 0, 12)
    drag(viewer, widget.inputs.layers[0], (y, x - reach), (y, x), (y, x + reach))


def press(viewer, key):
    QTest.keyClick(canvas_of(viewer), key)
    settle()


def run_copied_script(widget):
    QApplication.clipboard().clear()
    choose(widget.files.model_button, "Copy as Python")
    names = {}
    exec(QApplication.clipboard().text(), names)
    return names


@contextmanager
def answering(*answers):
    """Click these buttons of the questions that come up, and yield the questions' texts."""
    asked, left, timer = [], list(answers), QTimer()

    def answer():
        if isinstance(box := QApplication.activeModalWidget(), QMessageBox):
            asked.append(box.text())
            wanted = left.pop(0) if left else "Cancel"
            next(b for b in box.buttons() if wanted in b.text().replace("&", "")).click()

    timer.timeout.connect(answer)
    timer.start(20)
    try:
        yield asked
    finally:
        timer.stop()
    assert len(asked) == len(answers)


def run_batch_on(widget, images, output):
    step = go_to(widget, "batch")
    type_in(step.images.line_edit, str(images))
    type_in(step.output.line_edit, str(output))
    click(step.run_button)
    return widget.wait()


def save_project(widget, path):
    with saving_as(path):
        click(widget.files.save_button)
    widget.wait()


def drop_project(viewer, path):
    viewer.open(path, plugin=PLUGIN)
    widget = viewer.window.dock_widgets[f"Segment ({PLUGIN})"]
    widget.wait()
    return widget


def restart(viewer):
    """Leave nothing of the session, as closing napari would."""
    viewer.layers.clear()
    viewer.window.remove_dock_widget("all")
    settle()
