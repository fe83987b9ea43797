"""The Spectrum dock, which explains the selected result."""

from typing import TYPE_CHECKING

import napari
from qtpy.QtWidgets import QLabel, QTabWidget, QVBoxLayout

from .parts import plain_text
from .plots import EigenvaluePlot, EmbeddingPlot, Ink, LandmarkPlot, TimePlot
from .result_dock import ResultDock
from .result_layers import record

if TYPE_CHECKING:
    from ..image.spectrum import Spectrum


class SpectrumDock(ResultDock):
    """One plot at a time, over a summary."""

    _needs = "spectrum"

    def __init__(self, viewer: "napari.viewer.Viewer") -> None:
        super().__init__(viewer)
        self.eigenvalues, self.landmarks = EigenvaluePlot(), LandmarkPlot()
        self.embedding, self.times = EmbeddingPlot(), TimePlot()
        self.tabs = QTabWidget()
        self.tabs.setUsesScrollButtons(False)
        self.tabs.addTab(self.eigenvalues, "Eigenvalues")
        self.tabs.addTab(self.landmarks, "Rank")
        self.tabs.addTab(self.embedding, "Embedding")
        self.tabs.addTab(self.times, "Time")
        self.summary = plain_text(QLabel())
        layout = QVBoxLayout(self)
        layout.setContentsMargins(4, 2, 4, 2)
        layout.addWidget(self.tabs, stretch=1)
        layout.addWidget(self.summary)

        self._follow_layers()
        self._draw()

    def _on_change(self, kind: str) -> None:
        if kind in ("colormap", "features"):
            self._draw()

    def _draw(self) -> None:
        layer = self._shown if self._suits(self._shown) else None
        self.tabs.setVisible(layer is not None)
        if layer is None:
            self.summary.setText("Segment an image to see its spectrum.")
            return
        ink = Ink.of(self._viewer.theme)
        spectrum = record(layer)["spectrum"]
        for plot in (self.eigenvalues, self.landmarks, self.embedding, self.times):
            plot.use_ink(ink)
        self.eigenvalues.draw(spectrum, ink)
        self.landmarks.draw(spectrum, ink)
        self.embedding.draw(spectrum, layer.colormap)
        self.times.draw(record(layer)["seconds"], ink)
        self.summary.setText(_describe(spectrum))


def _describe(spectrum: "Spectrum") -> str:
    raised = " (more than γ left)" if spectrum.rank_was_raised else ""
    floored = f" ({spectrum.floored_degrees} raised)" if spectrum.floored_degrees else ""
    return (
        f"k = {spectrum.n_classes}, eigengap {spectrum.eigengap:.2g}, σ = {spectrum.sigma:.2g}, "
        f"rank {spectrum.rank}{raised}, smallest degree {spectrum.degrees.min():.2g}{floored}"
    )
