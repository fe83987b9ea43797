"""The Spectrum dock, which explains the selected result and re-cuts it."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import napari
import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtWidgets import (
    QApplication,
    QComboBox,
    QFileDialog,
    QLabel,
    QMenu,
    QPushButton,
    QTabWidget,
)

from ...advice import Verdict
from ...diagnostics.chart import ACCENT, FAINT, Chart
from ...utils.progress import Progress
from ..jobs import extra_layers
from ..jobs.tasks import Outcome
from ..layers.result_layers import highlight
from ..layers.state import LayerState, require_state, set_state, state_of
from ..layers.world import pixel_at
from ..worker import Worker, after_pause, explain
from .parts import Scroller, column, plain_text
from .plots import ChartPlot, PlotColours
from .result_dock import ResultDock
from .wording import in_plain_words

if TYPE_CHECKING:
    from ...pipeline.result import Result

_LAYERS = {
    "Add probability layers": extra_layers.probabilities,
    "Add confidence layer": extra_layers.confidence,
    "Add eigenvector layers": extra_layers.eigenvectors,
    "Add landmarks layer": extra_layers.landmarks,
}
_FILES = "PNG (*.png);;SVG (*.svg);;PDF (*.pdf);;CSV (*.csv)"
_DRAG_PAUSE_MS = 120  # before a verdict, which would slow the next re-cut down
_NEAR = 0.08  # of the embedding's width, for a click to pick a clump
_WORDS_HEIGHT = 72  # four lines; it never changes, so that the button and the plots stay put
_GAPS_HELP = (
    "A tall bar means that this many classes stand clearly apart. Click or drag to choose the "
    "number of classes."
)
_EIGENVALUES_HELP = (
    "The eigenvalues behind the labels that you see. The highlighted ones were used. Click or "
    "drag to choose the number of classes."
)


class SpectrumDock(ResultDock):
    """The result in plain words, with the next step; under them, the plots."""

    def __init__(self, viewer: "napari.viewer.Viewer") -> None:
        super().__init__(viewer)
        self.gaps, self.eigenvalues, self.embedding, self.details = (ChartPlot() for _ in range(4))
        self.detail_choice, self.tabs = QComboBox(), QTabWidget()
        self.tabs.setUsesScrollButtons(False)
        self.tabs.setStyleSheet("QTabBar::tab { padding: 3px 4px; }")
        self.tabs.addTab(self.gaps, "Gaps")
        self.tabs.addTab(self.eigenvalues, "Spectrum")
        self.tabs.addTab(self.embedding, "Embedding")
        self.tabs.addTab(column(self.detail_choice, self.details, grows=self.details), "Details")
        self.menu, more = QMenu(self), QPushButton("More")
        for text, work in _LAYERS.items():
            self.menu.addAction(text, partial(self._add_layers, work))
        self.menu.addAction("Export plots…", self._export)
        more.setMenu(self.menu)
        self.tabs.setCornerWidget(more)
        self.summary, self.advice_button = plain_text(QLabel()), QPushButton()
        words = Scroller(self.summary)
        words.setFixedHeight(_WORDS_HEIGHT)
        column(words, self.advice_button, self.tabs, grows=self.tabs, holder=self)

        self.judge, self.detailer, self._pointer = Worker(self), Worker(self), Worker(self)
        self._pause = after_pause(self, 0, self._start_judging)
        self._result: Result | None = None  # as drawn
        self._gaps: tuple[Any, dict[int, float]] = (None, {})  # which outlast a re-cut of their fit
        self._chosen_count: int | None = None
        self._next_step = ""
        self.tabs.currentChanged.connect(self._draw_plot)
        self.detail_choice.activated.connect(self._draw_plot)
        for plot in (self.gaps, self.eigenvalues):
            plot.setCursor(Qt.CursorShape.PointingHandCursor)
            plot.began.connect(self._begin_choosing)
            plot.pressed.connect(self._choose_count)
        self.embedding.pressed.connect(self._pick_class)
        self.advice_button.clicked.connect(self._follow_advice)
        self._listen(viewer.cursor.events.position, self._follow_pointer)
        self._follow_layers()
        self._draw()

    def _suits(self, layer: Any) -> bool:
        return super()._suits(layer) and not require_state(layer).objects

    def _on_change(self, kind: str) -> None:
        if kind == "features" and require_state(self._shown).result is not self._result:
            self._draw()

    def _draw(self) -> None:
        state = state_of(self._shown)
        self._result, self._chosen_count = state.result if state else None, None
        self.judge.cancel()
        self.tabs.setVisible(state is not None)
        # Only unaided classes have a number to choose.
        has_gaps = bool(state and state.model and not state.recipe.lesson)
        for tab in range(self.tabs.count()):
            self.tabs.setTabVisible(
                tab, bool(state and state.result.spectrum and (tab or has_gaps))
            )
        self._show_verdict()
        self._draw_plot()
        if state and not state.verdict:
            is_dragging = QApplication.mouseButtons() != Qt.MouseButton.NoButton
            self._pause.start(_DRAG_PAUSE_MS if is_dragging else 0)

    def _show_verdict(self) -> None:
        state = state_of(self._shown)
        words = in_plain_words(state) if state else None
        self.summary.setText(
            words.text if words else "Segment an image, and read here what was found."
        )
        self._next_step = words.step if words else ""
        self.advice_button.setText(words.action if words else "")
        self.advice_button.setEnabled(bool(self._next_step))
        self.advice_button.setVisible(state is not None)

    def _charts(self) -> dict[str, Callable[[], Chart]]:
        from ...diagnostics.charts import charts_of

        result = self._result
        if not (result and result.spectrum):
            return {}
        if verdict := require_state(self._shown).verdict:
            self._gaps = (result.fit, verdict.gaps)
        gaps = self._gaps[1] if self._gaps[0] is result.fit else {}
        return charts_of(result.spectrum, result.legend, result.seconds, gaps)

    def _draw_plot(self) -> None:
        """Draw the plot in view only."""
        self.detailer.cancel()
        if self._shown is None or not (charts := self._charts()):
            self._gaps = (None, {})
            return
        titles, chosen = [*charts], self.detail_choice.currentText()
        self.detail_choice.clear()
        self.detail_choice.addItems(titles[2:])
        self.detail_choice.setCurrentText(chosen)
        if (tab := max(self.tabs.currentIndex(), 0)) == 3:  # the error bounds take long
            make = charts[self.detail_choice.currentText()]
            self.details.clear()
            self.detailer.start(lambda _: make(), self._draw_details)
            return
        chart = charts[[titles[0], *titles[:2]][tab]]()
        # Bars and dots come from different kernel widths, so in one plot they seem to disagree.
        if tab == 0:
            k = len(require_state(self._shown).unedited.legend)
            bars = [
                series._replace(colours=[ACCENT if x == k else FAINT for x in series.x])
                for series in chart.series[:-1]
            ]
            chart = chart._replace(series=bars, marks=(), y_label="how distinct", help=_GAPS_HELP)
        elif tab == 1:
            chart = chart._replace(series=chart.series[-1:], help=_EIGENVALUES_HELP)
        plot = (self.gaps, self.eigenvalues, self.embedding)[tab]
        plot.draw(chart, PlotColours.of(self._viewer.theme))
        if tab == 0:
            plot.setYRange(0, 1, padding=0.03)

    def _draw_details(self, done: Future[Chart]) -> None:
        self.details.draw(done.result(), PlotColours.of(self._viewer.theme))

    def _start_judging(self) -> None:
        if (layer := self._shown) is None:
            return
        result = require_state(layer).unedited

        def work(progress: Progress) -> Verdict:
            return result.verdict(progress=progress)

        def finish(done: Future[Verdict]) -> None:
            if (state := require_state(layer)).unedited is result:
                verdict = Verdict(explain(error)) if (error := done.exception()) else done.result()
                set_state(layer, replace(state, verdict=verdict))
                self._show_verdict()
                self._draw_plot()

        self.judge.start(work, finish)

    def _begin_choosing(self) -> None:
        self._chosen_count = None

    def _choose_count(self, x: float, _: float) -> None:
        chart = (self.eigenvalues if self.tabs.currentIndex() else self.gaps).chart
        if chart and (k := int(np.clip(round(x), 2, chart.x_end))) != self._chosen_count:
            self._chosen_count = k
            segmenter = self.segmenter
            is_moving = segmenter.runner.is_busy or segmenter.preview.box.value
            if is_moving or k != len(require_state(self._shown).legend):
                segmenter.recut(self._shown, k)

    def _pick_class(self, x: float, y: float) -> None:
        from ...diagnostics.charts import flatten

        if not (spectrum := self._result and self._result.spectrum):
            return
        places = flatten(spectrum, spectrum.embedding).T
        distances = np.linalg.norm((places - (x, y)) / (np.ptp(places, axis=0) + 1e-9), axis=1)
        label = int(spectrum.embedding_labels[distances.argmin()])
        highlight(self._shown, label if distances.min() < _NEAR else None)

    def _follow_pointer(self) -> None:
        result = self._result
        if not (result and (spectrum := result.spectrum) and self.embedding.isVisible()):
            return
        index = pixel_at(
            self._viewer, require_state(self._shown).source, self._viewer.cursor.position
        )

        def work(_: Progress) -> Any:
            from ...diagnostics.charts import flatten
            from ...pipeline.maps import embed_pixel

            return flatten(spectrum, embed_pixel(result.labeller, index)) if index else np.nan

        def finish(done: Future[Any]) -> None:
            is_shown = not done.exception() and np.isfinite(done.result()).all()
            self.embedding.ring.setData(*done.result() if is_shown else ([], []))

        self._pointer.start(work, finish)

    def _follow_advice(self) -> None:
        self.segmenter.take_step(self._shown, self._next_step)

    def _add_layers(self, work: Callable[[LayerState], Any]) -> None:
        self.segmenter.session.start_on(self._shown, work)

    def _export(self) -> None:
        from ...diagnostics.figures import save_charts

        if not (charts := self._charts()):
            self.summary.setText("A saved model has no spectrum to export.")
            return
        name, kind = QFileDialog.getSaveFileName(self, "Export plots", "spectrum.png", _FILES)
        if name:
            path = Path(name if Path(name).suffix else f"{name}.{kind[:3].lower()}")

            def work(_: Progress) -> Outcome:
                save_charts(path, charts)
                return Outcome(None, [], f"Saved {path.name}.")

            self.segmenter.session.start_on(self._shown, lambda _: work)
