"""Which images, classes and first result a run with strokes builds on."""

from dataclasses import replace
from typing import Any

from napari.components import ViewerModel
from napari.layers import Labels

from ....model.legend import Legend
from ...jobs.lessons import lesson_after
from ...jobs.plans import Inputs, Signature
from ...layers.result_layers import find_layer, latest_of, layers_of_fit, originals
from ...layers.scribble_layers import has_paint
from ...layers.state import Lesson, owner_of, require_state, state_of
from ..inputs.choices import Group, content_of
from ..inputs.panel import InputPanel


class Teaching:
    """The result layers hold what has been taught, so a widget that is reopened carries on."""

    def __init__(self, viewer: ViewerModel, inputs: InputPanel) -> None:
        self._viewer, self._inputs = viewer, inputs
        self.added: Legend = {}  # classes that no result has yet
        self.uses_seeds = True

    def basis(self) -> Labels | None:
        """Return the layer with the model in use. That may have moved on since it was applied."""
        if (state := state_of(layer := self._nearest())) and not state.is_fitted:
            latest = latest_of(self._viewer, state.recipe.lineage)
            if latest and require_state(latest).model is not state.model:
                return latest
        return layer

    def _nearest(self) -> Labels | None:
        """Return the current image's classes, or else the latest ones of an image like it."""
        if not self._inputs.layers:
            return None
        image, active = self._inputs.layers[0], self._viewer.layers.selection.active
        if (state := state_of(active)) and state.origin and state.source.layer == image:
            return active
        if layer := find_layer(self._viewer, image):
            return layer
        layout = self._layout(self._inputs.groups()[0])
        for layer, state in reversed(originals(self._viewer).items()):
            if state.model and self._layout(state.source.layers) == layout:
                return layer
        return None

    def legend(self) -> Legend:
        state = state_of(self.basis())
        return dict(sorted((self.added | (state.legend if state and state.model else {})).items()))

    def groups(self) -> list[Group]:
        """Return the selected images. If they have scribbles, all that teach their model too."""
        choices, selected = self._inputs.choices, self._inputs.groups()
        if not any(map(choices.scribbles, selected)):
            return selected
        state, layers = state_of(self.basis()), self._viewer.layers
        others = (
            [source.layers for source in (*state.recipe.sources, state.source)] if state else []
        )
        for image in self._inputs.image.choices:
            group = choices.group_of(image)
            if choices.scribbles(group) and not find_layer(self._viewer, image):
                others.append(group)
        layout = self._layout(selected[0])
        alike = [g for g in others if all(x in layers for x in g) and self._layout(g) == layout]
        groups = {group[0].unique_id: group for group in (*alike, *selected)}
        # Their order bears on the fit, and so must not depend on which one is selected.
        return sorted(groups.values(), key=lambda group: layers.index(group[0]))

    def read(self, only: list[Group] | None = None) -> Inputs:
        inputs, groups = self._inputs, only or self.groups()
        scribbles = [[*filter(has_paint, inputs.choices.scribbles(group))] for group in groups]
        if not any(scribbles):
            groups = only or inputs.groups()
            scribbles = [[] for _ in groups]
        sources, channels = [*map(inputs.source, groups)], inputs.used_channels(groups)
        masks = [inputs.choices.mask(group[0]) for group in groups]
        images = (
            [([id(layer.data) for layer in s.layers], s.options, s.level, s.crop) for s in sources],
            [content_of(layer) for layer in masks if layer],
            channels,
        )
        strokes = [content_of(layer) for layers in scribbles for layer in layers], self.uses_seeds
        return Inputs(sources, masks, scribbles, channels, Signature(images, strokes))

    def lesson(self, scribbles: list[list[Labels]]) -> Lesson:
        """Strokes from the class list correct its result. Any other layer starts afresh."""
        basis, is_ours = self.basis(), all(owner_of(x) for layers in scribbles for x in layers)
        lesson = Lesson()
        if basis is not None and (is_ours or require_state(basis).recipe.lesson):
            layers = (basis, *layers_of_fit(self._viewer, basis).values())
            lesson = lesson_after({layer: require_state(layer) for layer in layers})
        return replace(lesson, legend=self.added | lesson.legend, uses_seeds=self.uses_seeds)

    def _layout(self, group: Group) -> Any:
        """Return what images must have in common to share a model."""
        known = self._inputs.choices.describe(group[0], {})
        sizes = dict(zip(str(known.axes), known.shape, strict=False))
        return len(group) * sizes.get("C", 1), "S" in sizes, "Z" in sizes
