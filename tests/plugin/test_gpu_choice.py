"""The widget's offer of a GPU, with a stand-in for CuPy that works on the CPU."""

import sys
import threading
from importlib.machinery import ModuleSpec
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import tifffile
from clicks import PLUGIN, choose, click, go_to, run, run_batch_on, run_copied_script, settle
from numpy.testing import assert_array_equal
from qtpy.QtWidgets import QApplication
from scenes import three_greys

from napari_eigenseg.arrays import device


def open_with(viewer, qtbot, monkeypatch, is_available):
    cupy = SimpleNamespace(__spec__=ModuleSpec("cupy", None), is_available=is_available)
    with monkeypatch.context() as installed:
        installed.setitem(sys.modules, "cupy", cupy if is_available else None)
        widget = viewer.window.add_plugin_dock_widget(PLUGIN, "Segment")[1]
        qtbot.waitUntil(lambda: widget.session.gpu.search.job is None)
    widget.segment.more.expand(animate=False)
    settle()
    return widget


def test_without_cupy_a_gpu_or_its_driver_there_is_no_control(viewer, qtbot, monkeypatch):
    for is_available in (None, lambda: False, Mock(side_effect=RuntimeError)):
        widget = open_with(viewer, qtbot, monkeypatch, is_available)
        assert widget.preview.box.native.isVisible()
        assert not widget.session.gpu.box.native.isVisible()
        viewer.window.remove_dock_widget("all")


@pytest.mark.usefixtures("in_empty_folder")
def test_the_gpu_goes_to_segment_apply_the_batch_and_the_script(viewer, qtbot, monkeypatch):
    gpu = device.Device()
    gpu.name, gpu.deliver = "cuda", Mock(wraps=gpu.deliver)
    monkeypatch.setattr(device, "_open_gpu", lambda: gpu)
    widget = open_with(
        viewer, qtbot, monkeypatch, lambda: threading.current_thread() != threading.main_thread()
    )
    viewer.add_image(pixels := three_greys()[0])
    tifffile.imwrite("a.tif", pixels)
    expected = run(widget, n_classes=3).labels
    choose(widget.files.model_button, "Copy as Python")
    assert "device" not in QApplication.clipboard().text()
    gpu.deliver.assert_not_called()

    assert widget.session.gpu.box.native.isVisible()
    widget.session.gpu.box.value = True
    for step in (
        lambda: run(widget),
        lambda: assert_array_equal(run_copied_script(widget)["labels"], expected),
        lambda: (click(go_to(widget, "batch").apply_button), widget.wait()),
        lambda: assert_array_equal(run_copied_script(widget)["labels"], expected),
        lambda: run_batch_on(widget, ".", "results"),
    ):
        gpu.deliver.reset_mock()
        step()
        gpu.deliver.assert_called()
