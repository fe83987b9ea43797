"""Time a real window, and how long our code holds its main thread. It needs a display.

strokes  From a stroke to the updated view, and the verdict. It also runs on version 0.1.0.
learned  The same strokes with learned features, once their tokens are there.
steps    Each step of the widget.
first    The first clicks after installing, some seconds after the widget has opened.
"""

import argparse
import os
import statistics
import sys
import tempfile
from collections import defaultdict
from functools import wraps
from importlib import import_module, util
from inspect import isfunction
from pathlib import Path
from threading import current_thread, main_thread
from time import perf_counter, process_time, thread_time

ROUNDS, PLUGIN = 5, "napari_eigenseg.plugin"
held = defaultdict(float)  # the main thread's CPU time, which other programs do not inflate


def clock_handlers():
    """Note the longest call of each method of the plugin, whatever calls it."""

    def timed(name, method):
        @wraps(method)
        def call(*args, **options):
            start = thread_time()
            try:
                # Qt offers a slot all of a signal's arguments, if it seems to take any number.
                count = None if method.__code__.co_flags & 4 else method.__code__.co_argcount
                return method(*args[:count], **options)
            finally:
                if current_thread() is main_thread():
                    held[name] = max(held[name], thread_time() - start)

        return call

    for title, module in [*sys.modules.items()]:
        for owner in [*vars(module).values()] if title.startswith(PLUGIN) else ():
            if isinstance(owner, type) and owner.__module__ == title:
                for name, method in [*vars(owner).items()]:
                    if isfunction(method) and name != "wait" and not name.startswith("__"):
                        setattr(owner, name, timed(f"{owner.__name__}.{name}", method))


def idle(seconds):
    from qtpy.QtCore import QEventLoop, QTimer

    loop = QEventLoop()
    QTimer.singleShot(round(1000 * seconds), loop.quit)
    loop.exec()


class Window:
    def __init__(self):
        import napari

        self.is_old = not util.find_spec(f"{PLUGIN}.widgets")
        for name in ("segment_widget", "spectrum_dock"):  # where today's manifest seeks them
            path = f"{PLUGIN}.widgets.{name}"
            sys.modules[path] = import_module(f"{PLUGIN}.{name}" if self.is_old else path)
        clock_handlers()
        self.viewer = napari.Viewer()
        self.widget = self.viewer.window.add_plugin_dock_widget("napari-eigenseg", "Segment")[1]

    def clear(self):
        from qtpy.QtOpenGLWidgets import QOpenGLWidget

        for canvas in self.widget.native.window().findChildren(QOpenGLWidget):
            canvas.makeCurrent()  # or version 0.1.0 crashes
        self.widget.preview.box.value = False
        self.viewer.layers.clear()

    def open(self, pixels):
        from common import K

        self.clear()
        self.viewer.add_image(pixels, contrast_limits=(0, 255))
        self.widget.configure(n_classes=K)
        idle(0.6)

    def settle(self):
        idle(0.3)
        while self.widget.runner.is_busy or self.widget.preview.worker.job:
            idle(0.05)
        idle(0.6)

    def report(self, name, action, *events, rounds=ROUNDS, before=None):
        """Time an action until the first of some events; with none, until it returns."""
        times, ends = [], []

        def note():
            ends.append((perf_counter(), process_time()))

        for event in events:
            event.connect(note)
        held.clear()
        for number in range(rounds):
            if before:
                before()
            ends.clear()
            start = perf_counter(), process_time()
            action(number)
            while events and not ends:
                idle(0.002)
            note()
            times.append([1000 * (end - begin) for end, begin in zip(ends[0], start, strict=True)])
            self.settle()
        for event in events:
            event.disconnect(note)
        wall, cpu = map(statistics.median, zip(*times, strict=True))
        longest = sorted(held, key=held.get, reverse=True)[:3]
        handlers = ", ".join(f"{handler} {1000 * held[handler]:.0f}" for handler in longest)
        print(f"{name:40} {wall:5.0f} ms ({cpu:5.0f} of CPU); held: {handlers}", flush=True)

    def run(self, *_):
        self.widget.run()
        self.widget.wait()

    def paint(self, layer, number):
        """Paint near the middle, and leave the pointer there, as a hand would."""
        place = [size // 2 + 9 * number for size in layer.data.shape]
        self.viewer.cursor.position = place
        layer.paint(place, 1 + (layer.data[*place] == 1))


def dabs_on(pixels):
    """Return strokes that are spread over the image, on the classes of its first tile."""
    import numpy as np
    from common import strokes_for

    tile, strokes = strokes_for(pixels[:512, :512]), np.zeros(pixels.shape[:2], np.uint8)
    y, x = np.nonzero(tile)
    # The image repeats every 1024 pixels.
    shifts = np.random.default_rng(0).integers(0, max(len(pixels) // 1024, 1), (2, 5, 5)) * 1024
    down, right = shifts[:, y // 128, x // 128]
    strokes[y + down, x + right] = tile[y, x]
    return strokes


def time_strokes(window, name, pixels, is_lazy, features):
    import dask.array as da

    viewer, widget = window.viewer, window.widget
    window.open(da.from_array(pixels, (512, 512, 3), name=False) if is_lazy else pixels)
    if features:
        widget.configure(features=features)
    widget.inputs.scribbles.value = strokes = viewer.add_labels(dabs_on(pixels))

    def report(what, layer):
        events = layer.events.data, layer.events.labels_update
        window.report(f"{name} a stroke, {what}", lambda n: window.paint(strokes, n), *events)

    strokes.mode = "paint"
    if not window.is_old and len(pixels) <= 4096:  # the result itself follows the brush
        window.run()
        widget.correct.pick(1)
        window.settle()
        result = widget.session.result_layer()
        report("at the brush", result)
        window.report(
            f"{name} a stroke, all labels", lambda n: window.paint(strokes, n), result.events.data
        )
        widget.correct.brush.put_down()
        viewer.layers.selection.active, strokes.mode = strokes, "paint"
    widget.preview.box.value = True
    window.settle()
    report("in the preview", widget.preview.layer)


def time_verdict(window, name, pixels):
    """From the labels' arrival, until the dock has its verdict."""

    def wait(_):
        while not (notes := window.viewer.layers[-1].metadata["eigenseg"]).get("verdict"):
            if getattr(notes.get("state"), "verdict", None):
                return
            idle(0.002)

    window.open(pixels)
    window.run()
    window.settle()
    window.report(f"{name} the verdict", wait, before=window.run)


def time_steps(window, name, pixels):
    widget, report = window.widget, window.report

    def job(start):
        return lambda number: (start(number), widget.wait())

    widget.steps.setCurrentIndex(0)
    window.open(pixels)
    report(f"{name} first click", window.run, rounds=1)
    report(f"{name} Segment", window.run, rounds=3)
    report(f"{name} change k", job(lambda n: widget.configure(n_classes=3 + 2 * (n % 2))), rounds=3)
    widget.steps.setCurrentIndex(1)
    report(f"{name} click a class", lambda n: widget.correct.pick(1 + n), rounds=2)
    stroke = job(lambda n: window.paint(widget.inputs.scribbles.value, n))
    report(f"{name} first stroke", stroke, rounds=1)
    report(f"{name} go to Measure", lambda _: widget.steps.setCurrentIndex(2), rounds=1)
    report(f"{name} first objects", job(lambda _: widget.measure.find_objects()), rounds=1)
    column = widget.measure.sorting.column
    report(f"{name} a threshold", lambda n: column.native.setCurrentIndex(2 + n), rounds=3)
    with tempfile.TemporaryDirectory() as folder:
        save = job(lambda _: widget.files.save_project(Path(folder, "a.eigenseg")))
        report(f"{name} save the project", save, rounds=1)
    widget.steps.setCurrentIndex(0)
    window.open(pixels)
    report(f"{name} first Suggest", job(lambda _: widget.segment.suggest()), rounds=1)


def time_first_clicks(window, name, pixels, seconds):
    window.open(pixels)
    gaps = []
    while sum(gaps) < seconds:
        start = perf_counter()
        idle(0.01)
        gaps.append(perf_counter() - start)
    print(f"Waited {seconds:g} s; the window's longest pause was {1000 * max(gaps or [0]):.0f} ms")
    if window.is_old:
        window.report(f"{name} first click", window.run, rounds=1)
    else:
        time_steps(window, name, pixels)


def main(what, sizes, wait):
    from common import micrograph

    window = Window()
    usual = {"strokes": ["1024", "2048", "8192", "8192-lazy"], "steps": ["1024", "2048"]}
    for size in sizes or usual.get(what, ["1024"]):
        side, _, lazy = size.partition("-")
        name, pixels = f"{side}² {lazy}".strip(), micrograph(int(side))
        if what == "first":
            time_first_clicks(window, name, pixels, wait)
        elif what == "steps":
            time_steps(window, name, pixels)
        else:
            if what == "strokes" and len(pixels) <= 2048 and not lazy:
                time_verdict(window, name, pixels)
            time_strokes(window, name, pixels, lazy, "learned" if what == "learned" else None)
    window.clear()  # or the widget would ask about the strokes
    window.viewer.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "what", nargs="?", default="strokes", choices=["strokes", "learned", "steps", "first"]
    )
    parser.add_argument("sizes", nargs="*", help="sides in pixels, such as 2048 or 8192-lazy")
    parser.add_argument("--wait", type=float, default=15, help="seconds before the first click")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as empty:
        if arguments.what == "first":
            os.environ["NUMBA_CACHE_DIR"] = empty
        main(**vars(arguments))
