"""Time clicks in a real window, starting with nothing compiled, and the longest freeze in each."""

import os
import tempfile
from time import perf_counter

import numpy as np


def main() -> None:
    import napari
    from qtpy.QtCore import QTimer
    from qtpy.QtTest import QTest
    from skimage.data import immunohistochemistry

    viewer = napari.Viewer()
    viewer.add_image(np.pad(immunohistochemistry(), [(0, 1536), (0, 1536), (0, 0)], "symmetric"))
    _, widget = viewer.window.add_plugin_dock_widget("napari-eigenseg", "Segment")
    widget.configure(n_classes=4)
    ticks = []
    timer = QTimer()
    timer.timeout.connect(lambda: ticks.append((perf_counter(), widget.segment_button.enabled)))
    timer.start(2)
    for name in ("first, compiling", "second", "third", "fourth"):
        QTest.qWait(1500)
        ticks[:] = [(perf_counter(), False)]
        widget.segment_button.native.click()
        widget.wait()
        times = np.array([time for time, _ in ticks] + [perf_counter()])
        running = times[: sum(not idle for _, idle in ticks)]
        print(
            f"{name:17} click to labels {times[-1] - times[0]:5.2f} s; longest freeze "
            f"{np.diff(running).max():.2f} s while running, {times[-1] - running[-1]:.2f} s to show"
        )
    viewer.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as empty:
        os.environ["NUMBA_CACHE_DIR"] = empty
        main()
