"""The plots of the Spectrum dock. Each keeps its items, and only their data and colours change."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyqtgraph as pg
from napari.utils.theme import get_theme
from qtpy.QtCore import Qt

from .parts import tip

if TYPE_CHECKING:
    from ..image.spectrum import Spectrum


class Ink(NamedTuple):
    """Colours from napari's theme."""

    background: str
    text: str
    muted: str
    accent: str

    @classmethod
    def of(cls, theme_name: str) -> "Ink":
        theme = get_theme(theme_name)
        colours = (theme.background, theme.text, theme.secondary, theme.warning)
        return cls(*(colour.as_hex() for colour in colours))


class Plot(pg.PlotWidget):  # type: ignore[misc]
    """A fixed view with two labelled axes."""

    def __init__(self, bottom: str, left: str, tooltip: str) -> None:
        super().__init__(enableMenu=False)
        self.setToolTip(tip(tooltip))
        self.setMinimumSize(220, 150)
        self.setMouseEnabled(x=False, y=False)
        self.hideButtons()
        for side, label in (("bottom", bottom), ("left", left)):
            self.setLabel(side, label)
            self.getAxis(side).enableAutoSIPrefix(False)
        self.points = pg.ScatterPlotItem(pen=None, size=7)
        self.addItem(self.points)

    def use_ink(self, ink: Ink) -> None:
        self.setBackground(ink.background)
        for side in ("bottom", "left"):
            self.getAxis(side).setPen(ink.muted)
            self.getAxis(side).setTextPen(ink.text)

    def _add_line(self, angle: int, label: str, **options: Any) -> Any:
        line = pg.InfiniteLine(angle=angle, label=label, labelOpts=options)
        self.addItem(line, ignoreBounds=True)
        return line

    def _show_ranked(self, values: Any, kept: int, ink: Ink) -> None:
        """Plot values against 1, 2, ..., with the first ``kept`` highlighted."""
        numbers = np.arange(1, len(values) + 1)
        brushes = np.array([pg.mkBrush(ink.muted), pg.mkBrush(ink.accent)])[(numbers <= kept) * 1]
        self.points.setData(numbers, values, brush=brushes)
        step = -(-len(values) // 8)
        self.getAxis("bottom").setTicks([[(n, str(n)) for n in numbers[step - 1 :: step]]])
        self.setXRange(0.5, len(values) + 0.5, padding=0)


def _mark(line: Any, position: float, text: str, ink: Ink) -> None:
    line.setPos(position)
    line.setPen(pg.mkPen(ink.text, style=Qt.PenStyle.DashLine))
    line.label.setColor(ink.text)
    line.label.setFormat(text)


class EigenvaluePlot(Plot):
    def __init__(self) -> None:
        super().__init__(
            "mode",
            "eigenvalue",
            "Each dot near 1 is a group of pixels that stands apart. A big drop right after the "
            "dashed line means that this number of classes is a natural one.",
        )
        self.k_line = self._add_line(90, "k", position=0.9, anchors=[(0, 0.5), (0, 0.5)])
        self.gap = pg.PlotCurveItem()
        self.addItem(self.gap)

    def draw(self, spectrum: "Spectrum", ink: Ink) -> None:
        k, values = spectrum.n_classes, spectrum.eigenvalues
        shown = values[: max(10, k + 4)]
        self._show_ranked(shown, k, ink)
        self.setXRange(0.5, max(len(shown), k) + 1.5, padding=0)
        _mark(self.k_line, k + 0.5, f"k = {k}", ink)
        ends = values[k - 1] - np.array([0, spectrum.eigengap]) if k <= len(values) else np.empty(0)
        self.gap.setData(np.full(len(ends), k + 0.5), ends, pen=pg.mkPen(ink.accent, width=5))


class LandmarkPlot(Plot):
    def __init__(self) -> None:
        super().__init__(
            "landmark mode",
            "log₁₀ strength",
            "The patterns among the landmarks, strongest first. Nyström keeps those above the "
            "line γ, and more if the classes need them. The random walk keeps them all.",
        )
        self.gamma_line = self._add_line(0, "γ", position=0.85, anchors=[(0.5, 1), (0.5, 1)])
        self.rank_line = self._add_line(90, "rank", position=0.9)

    def draw(self, spectrum: "Spectrum", ink: Ink) -> None:
        shown = spectrum.landmark_spectrum[: max(12, 2 * spectrum.rank)]
        self._show_ranked(np.log10(np.maximum(shown, 1e-16)), spectrum.rank, ink)
        _mark(self.rank_line, spectrum.rank + 0.5, f"rank {spectrum.rank}", ink)
        self.gamma_line.setVisible(bool(spectrum.gamma))
        if spectrum.gamma:
            _mark(self.gamma_line, np.log10(spectrum.gamma), f"γ = {spectrum.gamma:g}", ink)


class EmbeddingPlot(Plot):
    def __init__(self) -> None:
        super().__init__(
            "main direction",
            "second direction",
            "Typical pixels as the clustering sees them, in the colours of their labels. Tight, "
            "separate clumps mean clear classes.",
        )
        self.points.setSize(5)

    def draw(self, spectrum: "Spectrum", colormap: Any) -> None:
        """Show the embedding's two widest directions, in a labels layer's colours."""
        centred = spectrum.embedding - spectrum.embedding.mean(axis=0)
        padded = np.pad(centred, [(0, 0), (0, 2)])
        x, y = (padded @ np.linalg.eigh(padded.T @ padded)[1][:, [-1, -2]]).T
        labels, which = np.unique(spectrum.embedding_labels, return_inverse=True)
        colours = (255 * colormap.map(labels)).round().astype(int)
        self.points.setData(x, y, brush=np.array([pg.mkBrush(*rgba) for rgba in colours])[which])


class TimePlot(Plot):
    def __init__(self) -> None:
        super().__init__(
            "milliseconds",
            "",
            "The time that each stage took. The very first run also compiles the engine.",
        )
        self.bars = pg.BarGraphItem(x0=0, y=[0], width=[0], height=0.6)
        self.addItem(self.bars)
        self.invertY()

    def draw(self, seconds: dict[str, float], ink: Ink) -> None:
        times = 1000 * np.array([*seconds.values()])
        self.bars.setOpts(y=np.arange(len(times)), width=times, brush=ink.accent, pen=None)
        names = [f"{name} {time:.0f}" for name, time in zip(seconds, times, strict=True)]
        self.getAxis("left").setTicks([list(enumerate(names))])
