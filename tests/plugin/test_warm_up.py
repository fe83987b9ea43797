"""Compiling in the background, from the moment that the widget opens."""

import subprocess
import sys
import threading

import numpy as np
import pytest

from napari_eigenseg.plugin.jobs import warm_up


@pytest.fixture
def commands(monkeypatch, tmp_path):
    """Stand in for a fresh installation, and note the processes that would be started."""
    started = []
    monkeypatch.setattr(warm_up, "_stamp", lambda: tmp_path / "stamp")
    monkeypatch.setattr(warm_up, "_once", threading.Lock())
    monkeypatch.setattr(warm_up, "_start", started.append)
    return started


def test_the_widget_starts_one_compile_for_the_chosen_layers(viewer, commands):
    viewer.layers.selection = [viewer.add_image(np.eye(9, dtype=np.float32)) for _ in range(2)]
    assert commands == []
    for _ in range(2):
        viewer.window.add_plugin_dock_widget("napari-eigenseg", "Segment")
        viewer.window.remove_dock_widget("all")
    assert [command[-2:] for command in commands] == [["float32", "CYX"]]


def test_a_compiled_installation_starts_nothing(commands, tmp_path):
    (tmp_path / "stamp").touch()
    warm_up.warm_up()
    assert commands == []


def test_the_stamp_is_left_only_once_all_is_compiled(commands, tmp_path, monkeypatch):
    def broken_pipe(*_):
        raise BrokenPipeError

    monkeypatch.setattr(warm_up, "_USUAL", ())
    with monkeypatch.context() as quitting:
        quitting.setattr(warm_up, "_report", broken_pipe)
        with pytest.raises(BrokenPipeError):
            warm_up.compile_engine("uint8", "YXS")
    assert not (tmp_path / "stamp").exists()
    warm_up.compile_engine("uint8", "YXS")
    assert (tmp_path / "stamp").exists()


@pytest.mark.parametrize("axes", ["YX", "YXC", "TCZYX", "ZYXS"])
def test_the_practice_image_has_any_layers_layout(axes):
    image, strokes = warm_up._discs("int16", axes)
    assert (image.dtype, image.ndim) == (np.int16, len(axes))
    assert strokes.shape == tuple(
        n for n, a in zip(image.shape, axes, strict=True) if a not in "CS"
    )
    assert np.unique(strokes).tolist() == [0, 1, 2]


def test_the_process_ends_when_napari_has_quit(commands):
    warm_up.warm_up()
    assert commands[0][0] == sys.executable
    with subprocess.Popen(commands[0], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert b"in _report" in process.stderr.read()
