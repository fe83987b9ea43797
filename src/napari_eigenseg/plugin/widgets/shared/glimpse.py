"""A stroke's effect around the brush, before the whole image is labelled."""

import math
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary, ref

from napari.components import ViewerModel

from ....utils.progress import Progress
from ...jobs.plans import Inputs
from ...jobs.tasks import Look, labels_within
from ...layers.patch import FIRST_PIXELS, focus_of, show_patch, trimmed
from ...layers.result_layers import find_layer
from ...layers.source import Source
from ...layers.state import require_state
from ...layers.world import part_in_view
from ...worker import after_pause
from .runner import Runner

if TYPE_CHECKING:
    from ....pipeline.result import Result

_SMALL = 3 * FIRST_PIXELS  # a smaller image is labelled whole almost as soon


class Glimpse:
    def __init__(self, viewer: ViewerModel, runner: Runner) -> None:
        self._viewer = viewer
        self._awaited: Future[tuple[Source, Any, Any]] | None = None
        self._patched: WeakKeyDictionary[Any, ref[Any]] = WeakKeyDictionary()  # with its data then
        self._ended = after_pause(runner.native, 0, self._take_back)  # once labels are delivered
        runner.timer.timeout.connect(self._show)
        runner.busy_changed.connect(self._follow_job)

    def expect(self, inputs: Inputs, image: Any) -> Look | None:
        """Return what the job that has just been planned is to call with its fitted results."""
        self._awaited = None
        if not (any(inputs.scribbles) and find_layer(self._viewer, image)):
            return None
        number = [source.layer for source in inputs.sources].index(image)
        source, awaited = inputs.sources[number], Future[tuple[Source, Any, Any]]()
        view = part_in_view(self._viewer, source)
        if math.prod(source.label_shape) < _SMALL or not all(view.values()):
            return None
        window = trimmed(view, FIRST_PIXELS, focus_of(self._viewer, source))
        self._awaited = awaited

        def label(results: list["Result"], progress: Progress) -> None:
            labels = labels_within(results[number], source, window, progress)
            awaited.set_result((source.cropped(window), labels, results[number].legend))

        return label

    def _show(self) -> None:
        if self._awaited and self._awaited.done():
            (part, labels, legend), self._awaited = self._awaited.result(), None
            layer = part.layer in self._viewer.layers and find_layer(self._viewer, part.layer)
            if layer and show_patch(
                self._viewer, layer, require_state(layer).source, part, labels, legend
            ):
                self._patched[layer] = ref(layer.data)

    def _follow_job(self, is_busy: bool) -> None:
        if not is_busy:
            self._awaited = None
            self._ended.start()

    def _take_back(self) -> None:
        """After a cancel or an error, a layer must show what it holds."""
        for layer, data in self._patched.items():
            if layer.data is data():
                layer.refresh()
        self._patched.clear()
