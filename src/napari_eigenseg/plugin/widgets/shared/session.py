"""What the four steps share: the inputs, the settings, the running job and the model in use."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

from psygnal import Signal
from qtpy.QtOpenGLWidgets import QOpenGLWidget

from ....model.object_rule import Spacing
from ....settings import CONTROLS, Settings
from ...jobs.plans import Inputs, Plan, planning
from ...jobs.rules import rule_of
from ...jobs.tasks import Outcome, Work, applying, recutting, segmenting
from ...layers.result_layers import (
    find_layer,
    latest_of,
    layers_of_fit,
    originals,
)
from ...layers.state import LayerState, Recipe, require_state, state_of
from ...layers.visibility import Spotlight
from ...worker import after_pause
from ..inputs.gpu import GpuChoice
from ..inputs.panel import InputPanel
from ..inputs.settings import SettingInput
from .delivery import add_beside, result_docks, show_results
from .glimpse import Glimpse
from .preview import Preview, needs_preview
from .recalibration import follow_calibration, outdated_image, spacing_of
from .runner import Runner
from .teaching import Teaching

if TYPE_CHECKING:
    from ....pipeline.model import Model
    from ....pipeline.result import Result

_BUSY = "Another job is running. Cancel it, or wait."
_NO_RULE = "No class is like the one whose objects you found, so a batch would count none."
_OTHER_SIZE = "At these pixel sizes, the model would give other labels for"


class Session:
    delivered = Signal(object)  # the layer that a job has filled, for the current image

    def __init__(self, viewer: Any) -> None:
        self.viewer, self.runner, self.inputs = viewer, Runner(), InputPanel(viewer)
        self.fields = {name: SettingInput(name) for name in CONTROLS}
        self.teaching, self.spotlight = Teaching(viewer, self.inputs), Spotlight(viewer)
        self.preview = Preview(viewer, self.teaching.read, self._plan_preview, self.say)
        self.glimpse, self.gpu = Glimpse(viewer, self.runner), GpuChoice()
        self.loaded: tuple[Model, Recipe] | None = None  # from a file, until the next fit
        self.previewed: tuple[Model, Recipe] | None = None  # taught by strokes, likewise
        self._last: tuple[Model, Recipe] | None = None  # which outlives its layer
        self.remarks: list[str] = []  # which lead a job's status, since only two lines show
        self._running_on: list[Any] = []
        self._recutting: dict[int, Any] = {}  # the layer of each image of the fit
        # Once the events are over, as a new scale often comes with new units, or is being typed.
        self._recalibration = after_pause(self.runner.native, 0, self._recalibrate)

        viewer.layers.events.removing.connect(self._make_canvas_current)
        viewer.layers.events.removed.connect(self._follow_removal)
        self.inputs.offers_changed.connect(self._show_what_applies)
        self.inputs.changed.connect(self.preview.refresh)
        self.inputs.redrawn.connect(self.preview.check_soon)
        self.inputs.recalibrated.connect(self._recalibrate_soon)
        self.inputs.chosen.connect(self.show_image)
        self.preview.fitted.connect(self._keep_previewed)
        self.preview.box.changed.connect(self._drop_previewed)
        for name, field in self.fields.items():
            field.widget.changed.connect(lambda _, name=name: self._on_setting_changed(name))

    @property
    def settings(self) -> Settings:
        """The settings as the controls show them. Hidden controls count as their defaults."""
        return Settings(**{name: each.get() for name, each in self.fields.items() if each.applies})

    def configure(self, *, quietly: bool = False, **settings: Any) -> None:
        checked = replace(Settings(), **settings)
        for name in settings:
            field = self.fields[name]
            with field.widget.changed.blocked() if quietly else nullcontext():
                field.set(getattr(checked, name))

    def say(self, text: str) -> None:
        self.runner.status.value = text

    def attempt(self, action: Callable[[], Any]) -> None:
        try:
            action()
        except (ValueError, OSError) as error:
            self.runner.refuse(error)

    def plan(self, inputs: Inputs, is_preview: bool = False) -> Plan:
        """Return the run that the controls ask for."""
        earlier = state_of(find_layer(self.viewer, inputs.sources[0].layer))
        before = earlier.recipe if earlier and earlier.is_fitted else None
        if not any(inputs.scribbles):
            styled, device = earlier.named if earlier else None, self.gpu.device
            return planning(inputs, self.settings, is_preview, device, styled=styled, before=before)
        if is_preview and self.previewed:
            before = self.previewed[1]
        lesson = self.teaching.lesson(inputs.scribbles)
        return planning(inputs, self.settings, is_preview, lesson=lesson, before=before)

    def run(self) -> None:
        self.attempt(lambda: self.run_on(self.teaching.read()))

    def run_on(self, inputs: Inputs) -> None:
        sources = inputs.sources

        def prepare() -> Work:
            glimpse = self.glimpse.expect(inputs, self.inputs.layers[0])
            return segmenting(self.plan(inputs), sources, glimpse)

        self.start(prepare, [layer for source in sources for layer in source.layers])

    def apply(self, then: Callable[[Any], None] | None = None) -> None:
        """Start labelling the selected images with the model in use."""

        def prepare() -> Work:
            groups = self.inputs.groups()
            masks = [self.inputs.choices.mask(group[0]) for group in groups]
            model, recipe = self.model()
            # Renaming its layers must not make an image strange to its own model.
            names = {each.layers: each.channel_names for each in recipe.sources if each.layers[1:]}
            sources = [
                replace(each, channel_names=names.get(each.layers, each.channel_names))
                for each in map(self.inputs.source, groups)
            ]
            return applying(sources, masks, model, recipe, self.gpu.device)

        self.start(prepare, then=then)

    def recut(self, layer: Any, k: int | None) -> None:
        state = require_state(layer)
        if self.preview.box.value:
            self.configure(n_classes=k)
        elif self.runner.is_busy and not self._recutting:
            self.runner.refuse(ValueError(_BUSY))
        elif state.recipe.lesson:
            self.runner.refuse(ValueError("Your strokes settle the number of classes."))
        elif state.source.is_large:
            self.configure(n_classes=k, quietly=True)
            self.runner.refuse(
                ValueError(f"Click Segment to label {state.source.size_text} again.")
            )
        else:
            layers = layers_of_fit(self.viewer, layer)
            self.configure(n_classes=k, quietly=True)
            self.start(lambda: recutting(state, k, sorted(layers)), [*layers.values()])
            self._recutting = layers

    def start(
        self,
        prepare: Callable[[], Work],
        layers: Sequence[Any] | None = None,
        then: Callable[[Any], None] | None = None,
    ) -> None:
        """Start a job, which ends if one of the layers, by default the images, is removed."""

        def finish(outcome: Outcome) -> str:
            self.remarks = []
            self._deliver(outcome)
            if then:
                then(outcome.value)
            return " ".join(filter(None, [*self.remarks, outcome.status]))

        def start() -> None:
            work = prepare()
            self.preview.box.value = False
            self._running_on = list(self.inputs.layers if layers is None else layers)
            self._recutting = {}
            self.runner.start(work, finish)

        self.attempt(start)

    def start_on(
        self,
        layer: Any,
        prepare: Callable[[LayerState], Work],
        then: Callable[[Any], None] | None = None,
    ) -> None:
        """Start work on a result, unless that would cut another job short."""
        if self.require_idle():
            self.start(lambda: prepare(require_state(layer)), [layer], then)

    def require_idle(self) -> bool:
        if self.runner.is_busy:
            self.runner.refuse(ValueError(_BUSY))
        return not self.runner.is_busy

    def stop(self) -> None:
        self.runner.cancel()
        self.preview.box.value = False

    def show_image(self) -> None:
        self.spotlight.show(self.inputs.groups()[0], even_if_hidden=True)

    def show_classes(self, layer: Any) -> None:
        """Show a result in place of the objects that were found in it."""
        for other, state in originals(self.viewer).items():
            if state.objects and state.objects.parent_id == layer.unique_id and other.visible:
                other.visible, layer.visible = False, True

    def result_layer(self) -> Any:
        """Return the selected classes or regions, or else the latest for the current image."""
        active, image = self.viewer.layers.selection.active, self.inputs.image.value
        if (state := state_of(active)) and state.origin:
            return active
        if layer := image and find_layer(self.viewer, image):
            return layer
        raise ValueError("Segment the image first.")

    def load(self, model: "Model", path: str) -> None:
        """Put a saved model to use. Strokes on its labels then fit with its own settings."""
        self.loaded, self.previewed = (model, Recipe(model_path=path, versions=(model,))), None
        settings = asdict(model.settings)
        if model.settings == replace(model.settings, method=None).resolved():
            settings["method"] = None
        self.configure(quietly=True, **settings)
        if fitted := model.signature.fitted_spacing:  # the settings keep the units of the fit
            self._convert_detail(fitted, model.signature.spacing)

    def use_model_of(self, layer: Any) -> str:
        """Work on another result sets a loaded model aside. Return a remark if it has."""
        state = require_state(layer)
        if not (self.loaded and state.model) or self.loaded[1].lineage is state.recipe.lineage:
            return ""
        self.loaded = None
        return "This result's model is now in use, in place of the one that you loaded."

    def images_of_model(self) -> list[Any]:
        """Return the images that the model in use was fitted on or applied to."""
        recipe = self.model()[1]
        kin = (s for s in originals(self.viewer).values() if s.recipe.lineage is recipe.lineage)
        return [source.layer for source in (*recipe.sources, *(each.source for each in kin))]

    def unload(self) -> None:
        self.loaded = self.previewed = None

    def model(self) -> tuple["Model", Recipe]:
        """Return a previewed or loaded model, the current result's, or else the last one."""
        if self.previewed:
            return self.previewed
        if self.loaded:  # once it has been applied, its classes may have been edited
            state = state_of(latest_of(self.viewer, self.loaded[1].lineage))
            return (state.model, state.recipe) if state and state.model else self.loaded
        for state in (state_of(self.teaching.basis()), *reversed(originals(self.viewer).values())):
            if state and state.model:
                return state.model, state.recipe
        if self._last:
            return self._last
        raise ValueError("There is no model yet. Segment classes, or load a model.")

    def _plan_preview(self, inputs: Inputs) -> tuple[Plan, Any]:
        return self.plan(inputs, is_preview=True), self.inputs.layers[0]

    def _keep_previewed(self, result: "Result", recipe: Recipe) -> None:
        if recipe.lesson:  # on a slide, there may never be a full result
            rule = rule_of(state_of(latest_of(self.viewer, recipe.numbering)))
            rule = rule if rule and rule.label in result.legend else None
            self.previewed = replace(result.model, object_rule=rule), recipe

    def _drop_previewed(self, is_on: bool) -> None:
        """Once the preview is off, the model is that of the labels in sight, if there are any."""
        sources = self.previewed[1].sources if self.previewed else ()
        is_shown = any(find_layer(self.viewer, source.layer) for source in sources)
        if not is_on and is_shown and not any(map(needs_preview, sources)):
            self.previewed = None

    def _deliver(self, outcome: Outcome) -> None:
        viewer, recut, self._recutting = self.viewer, self._recutting, {}
        if outcome.layers:
            add_beside(viewer, outcome.layers, self.inputs.layers)
        if not outcome.labelled:
            return
        layer = show_results(viewer, self.inputs, self.spotlight, outcome.labelled, recut)
        if origin := require_state(layer).origin:
            if origin.fit:
                self.unload()
            self.show_classes(layer)
            if (state := require_state(layer)).anchor and not rule_of(state):
                self.remarks.append(_NO_RULE)
        self.delivered.emit(layer)
        for dock in result_docks(viewer):
            dock.show_layer(layer)

    def _on_setting_changed(self, name: str) -> None:
        if self.preview.box.value:
            self.preview.refresh()
        elif name == "n_classes" and (self._recutting or not self.runner.is_busy):
            with suppress(ValueError):  # there is no result yet, or a control holds nonsense
                settings, layer = self.settings.resolved(), self.result_layer()
                result, recipe = require_state(layer).result, require_state(layer).recipe
                # With other controls changed, a re-cut would not be what they show.
                is_current = replace(result.settings, n_classes=settings.n_classes) == settings
                if result.fit and is_current and recipe.inputs == self.teaching.read().signature:
                    self.recut(layer, settings.n_classes)
                else:
                    self.say("Click Segment to apply the changes.")

    def _recalibrate_soon(self) -> None:
        self._recalibration.start()

    def _recalibrate(self) -> None:
        layer = self.teaching.basis()
        before = spacing_of(state_of(layer))
        follow_calibration(self.viewer, self.inputs)
        self._convert_detail(before, spacing_of(state_of(layer)))
        if image := outdated_image(self.viewer):
            self.say(f"{_OTHER_SIZE} '{image.name}'. Correct each image, or Apply again.")
        elif self.runner.status.value.startswith(_OTHER_SIZE):
            self.say("")

    def _convert_detail(self, old: Spacing, new: Spacing) -> None:
        """Keep the detail size at the same number of pixels."""
        if old != new and isinstance(size := self.fields["detail_size"].get(), float):
            size *= (new or (1,))[-1] / (old or (1,))[-1]
            self.configure(quietly=True, detail_size=float(f"{size:.12g}"))

    def _make_canvas_current(self) -> None:
        # On removing a layer, napari flushes OpenGL commands to whichever context is current. Once
        # a dock has been drawn that is not the canvas's, and the next frame would crash.
        for canvas in self.runner.native.window().findChildren(QOpenGLWidget):
            canvas.makeCurrent()

    def _follow_removal(self, event: Any) -> None:
        if (state := state_of(event.value)) and state.model:
            # Its sources would keep the deleted image in memory.
            old = state.recipe
            recipe = Recipe(model_path=old.model_path, lineage=old.lineage, numbering=old.numbering)
            self._last = state.model, recipe
            if self.loaded and self.loaded[1].lineage is recipe.lineage:
                self.loaded = self._last
        if any(layer not in self.viewer.layers for layer in self._running_on):
            self._running_on = []
            self.runner.cancel()

    def _show_what_applies(self, offers: set[str]) -> None:
        for name, field in self.fields.items():
            field.applies = field.widget.visible = CONTROLS[name].needs in offers
