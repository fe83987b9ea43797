"""Labels for the part of the image in view, which follow the controls."""

import math
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING, Any

from magicgui.widgets import CheckBox
from napari.components import ViewerModel
from napari.layers import Labels
from psygnal import Signal
from qtpy.QtCore import QTimer

from ....model.legend import Legend
from ....utils.progress import Progress, Stages
from ...jobs.plans import Inputs, Plan, Signature
from ...jobs.tasks import labels_within
from ...layers.patch import FIRST_PIXELS, focus_of, show_patch, trimmed
from ...layers.result_layers import colormap_of, find_layer, has_colours, update
from ...layers.source import Crop, Source
from ...layers.state import Recipe, view_metadata
from ...layers.world import part_in_view
from ...worker import Worker, after_pause, explain
from ..parts import tip

if TYPE_CHECKING:
    from ....pipeline.result import Result

_TIP = "Label what you see at each change of a control or stroke, as Segment would label it."
_MOST_PIXELS = 4096**2


def needs_preview(source: Source) -> bool:
    """Tell whether a full run would keep the user waiting at each stroke."""
    return math.prod(source.label_shape) > _MOST_PIXELS


class Preview:
    """The fit is that of the whole run; only the labelling is cut short."""

    fitted = Signal(object, object)  # the Result of the image in view, and its Recipe

    def __init__(
        self,
        viewer: ViewerModel,
        read: Callable[[], Inputs],
        plan: Callable[[Inputs], tuple[Plan, Any]],  # with the image layer to show it for
        say: Callable[[str], None],
    ) -> None:
        self._viewer, self._plan, self._say = viewer, plan, say
        self._read = read
        self._signature: Signature | None = None  # of the inputs that were fitted
        self.box = CheckBox(text="Preview", tooltip=tip(_TIP))
        self.layer: Labels | None = None
        self._part: Source | None = None  # that the layer covers
        self.worker = Worker(self.box.native)
        self.result: tuple[Source, Result] | None = None
        self._window: Crop | None = None
        self._hidden: list[Labels] = []
        self._pause = after_pause(self.box.native, 0, self._refit)
        self._check = after_pause(self.box.native, 150, self._check_inputs)
        self._view: Any = None
        # napari has no event for what is in view, which it works out while drawing.
        self._watch = QTimer(self.box.native)
        self._watch.timeout.connect(self._follow_view)
        self.box.changed.connect(self._toggle)

    def refresh(self) -> None:
        """Drop what is under way, and fit again once the controls have settled."""
        self.worker.cancel()
        self.result = None
        if self.box.value:
            self._pause.start()

    def check_soon(self) -> None:
        """Fit again soon if the inputs turn out to have changed."""
        if self.box.value:
            self._check.start()

    def _check_inputs(self) -> None:
        try:
            is_current = self._read().signature == self._signature
        except ValueError:
            is_current = False
        if not is_current:
            self.refresh()

    def _toggle(self, on: bool) -> None:
        self.refresh()
        if on:
            self._watch.start(50)
            return
        self._watch.stop()
        self._pause.stop()
        self._say("")
        self._remove()
        for layer in self._hidden:
            layer.visible = True
        self._hidden.clear()

    def _refit(self) -> None:
        try:
            self._signature = None
            self._signature = (inputs := self._read()).signature
            plan, image = self._plan(inputs)
        except ValueError as error:
            self._fail(error)
            return

        def work(progress: Progress) -> tuple[list["Result"], Recipe]:
            return plan.fit(Stages(progress))

        def finish(done: Future[Any]) -> None:
            if error := done.exception():
                self._fail(error)
            else:
                results, recipe = done.result()
                number = [source.layer for source in recipe.sources].index(image)
                self.result, self._window = (recipe.sources[number], results[number]), None
                self.fitted.emit(results[number], recipe)
                self._follow_view()

        self.worker.start(work, finish)

    def _follow_view(self) -> None:
        dims, camera = self._viewer.dims, self._viewer.scene.camera
        if (view := (dims.point, dims.order, camera.center, camera.zoom)) != self._view:
            self._view = view
            self.check_soon()  # the extent may be the slice or region in view
        if self.layer is not None and self.layer not in self._viewer.layers:
            self.box.value = False  # deleting the layer ends the preview
        elif self.result and self.result[0].layer in self._viewer.layers:
            source, result = self.result
            if (window := part_in_view(self._viewer, source)) != self._window:
                self._window, focus = window, focus_of(self._viewer, source)
                first, whole = (trimmed(window, n, focus) for n in (FIRST_PIXELS, _MOST_PIXELS))
                self._label(source, result, [whole] if first == whole else [first, whole])

    def _label(self, source: Source, result: "Result", windows: list[Crop]) -> None:
        if not all(windows[0].values()):  # nothing of the image is in view
            return
        part = source.cropped(windows[0])

        def finish(done: Future[Any]) -> None:
            if error := done.exception():
                self._fail(error)
                return
            labels, legend = done.result(), result.legend
            # The labels around the first window stay in sight, until theirs are in.
            shown = self.layer is not None and windows[1:] and self._part
            if not (shown and show_patch(self._viewer, self.layer, shown, part, labels, legend)):
                self._show(part, part.as_layer(labels), legend)
            self._say(" ".join([f"Preview of {len(result.legend)} labels.", *result.notes]))
            if windows[1:]:
                self._label(source, result, windows[1:])

        self.worker.start(partial(labels_within, result, source, windows[0]), finish)

    def _show(self, part: Source, data: Any, legend: Legend) -> None:
        layers = self._viewer.layers
        if (result := find_layer(self._viewer, part.layer)) and result.visible:
            result.visible = False  # its colours would mix with the preview's
            self._hidden.append(result)
        # Just above the image, and so under any scribbles; the brush stays in hand.
        above, selection = max(map(layers.index, part.layers)) + 1, list(layers.selection)
        if self.layer is not None and self.layer.ndim == data.ndim:
            self.layer.data, self._part = data, part
            if not has_colours(self.layer, legend):
                self.layer.colormap = colormap_of(legend)
            update(self.layer, **part.placement())
            if layers.index(self.layer) < above:
                layers.move(layers.index(self.layer), above)
                layers.selection = selection
            return
        self._remove()
        options = {"name": "preview", "opacity": 0.5, "metadata": view_metadata(part)}
        self.layer = Labels(data, colormap=colormap_of(legend), **options, **part.placement())
        self.layer.editable, self._part = False, part
        layers.insert(max(map(layers.index, part.layers)) + 1, self.layer)
        layers.selection = [layer for layer in selection if layer in layers]

    def _remove(self) -> None:
        layer, self.layer, self._part = self.layer, None, None
        if layer is not None and layer in self._viewer.layers:
            self._viewer.layers.remove(layer)

    def _fail(self, error: BaseException) -> None:
        self._remove()  # it would show settings that no longer hold
        self._say(explain(error))
