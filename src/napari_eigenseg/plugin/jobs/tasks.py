"""What the buttons compute. Each function reads the layers now, and returns work for a thread."""

import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

import napari_eigenseg  # its names import and compile the engine on first use, off the main thread

from ...arrays.dask_compute import load
from ...model.legend import style_of
from ...utils.progress import Progress, Stages
from ..layers.features import measure
from ..layers.layer_data import LayerData, as_layer
from ..layers.scribble_layers import scribbles_under
from ..layers.source import Crop, Source
from ..layers.state import Labelled, LayerState, Recipe, checksum_of, pixel_checksums
from ..layers.world import pixels_under
from .lessons import overrule
from .plans import Plan, recorded
from .styles import styled

if TYPE_CHECKING:
    from ...methods.base import Labeller
    from ...pipeline.model import Model
    from ...pipeline.request import Request
    from ...pipeline.result import Result


class Outcome(NamedTuple):
    value: Any  # for scripts
    labelled: list[Labelled]
    status: str
    layers: Sequence[LayerData] = ()  # to add besides


Work = Callable[[Progress], Outcome]
Look = Callable[[list["Result"], Progress], None]  # at a fit, before all is labelled


def segmenting(plan: Plan, sources: Iterable[Source], look: Look | None = None) -> Work:
    for source in sources:
        source.require_output()

    def work(progress: Progress) -> Outcome:
        stages = Stages(progress)
        results, recipe = plan.fit(stages)
        if look:
            look(results, progress)
        is_styled = plan.styled and results[0].labeller.model
        outcome = _label_all(results, recipe, stages, results[0].labeller if is_styled else None)
        return outcome._replace(labelled=[measured(*each, progress) for each in outcome.labelled])

    return work


def labels_within(result: "Result", source: Source, window: Crop, progress: Progress) -> Any:
    from ...pipeline.maps import label_window

    spans = {source.axes[d]: span for d, span in window.items()}
    return label_window(result.labeller, spans, partial(progress, "Labelling"))


def refitting(state: LayerState, changes: dict[str, Any]) -> Work:
    """Repeat a run with other settings."""

    def build() -> tuple["Request", Recipe]:
        _require_same_pixels(state.recipe)
        return state.result.request.with_settings(**changes), state.recipe

    return segmenting(Plan(build, state.named), state.recipe.sources)


def recutting(state: LayerState, k: int | None, images: Iterable[int]) -> Work:
    """Cut a fit again, for these of its images. The tables follow later, in the background."""

    def work(progress: Progress) -> Outcome:
        from ...pipeline.result import recut_all

        _require_same_pixels(state.recipe)
        stages = Stages(progress)
        results = recut_all(state.result, k, stages, *filter(None, [state.styled]))
        results = results if state.styled else styled(results, None)
        results, recipe = recorded(results, replace(state.recipe, edits=(), numbering=object()))
        return _label_all([results[n] for n in images], recipe, stages, state.styled)

    return work


def _require_same_pixels(recipe: Recipe) -> None:
    if recipe.checksums != tuple(map(pixel_checksums, recipe.sources)):
        raise ValueError("The pixels have changed. Click Segment.")


def _label_all(
    results: list["Result"], recipe: Recipe, stages: Stages, styled: "Labeller | None"
) -> Outcome:
    from ...pipeline.result import label_now

    first, labelled = results[0], []
    for result in results:
        source, mask = recipe.sources[result.image_number], recipe.masks[result.image_number]
        labels = _for_layer(source, label_now(result, stages).labels, stages)
        if recipe.lesson and 0 in result.model.classes and not source.is_large:
            overrule(
                labels, result.labeller.stack, recipe.painted[result.image_number], recipe.edits
            )
        labelled.append(new_state(source, result, labels, recipe=recipe, mask=mask, styled=styled))
    if recipe.sources[1:]:
        count = f"{len(results)} images" if results[1:] else "1 image"
        value: Any = first.model
        status = f"{len(first.legend)} classes in {count}, from one model."
    else:
        level = f" at level {source.level}" if source.level else ""
        value, status = first, f"{first.summary}{level} in {sum(stages.seconds.values()):.2f} s."
    return Outcome(value, labelled, " ".join([status, *first.notes]))


def new_state(source: Source, result: "Result | None", labels: Any, **known: Any) -> Labelled:
    checksum = None if isinstance(labels, list) else checksum_of(labels)
    # A copy of the result has not computed its labels, so that they are held once.
    origin = replace(result) if result else None
    return LayerState(source, origin, pristine=checksum, measured=checksum, **known), labels


def measured(state: LayerState, labels: Any, progress: Progress) -> Labelled:
    finest = labels[0] if isinstance(labels, list) else labels
    return replace(state, table=measure(state, finest, progress)), labels


def _for_layer(source: Source, labels: Any, stages: Stages) -> Any:
    """Return labels for a layer: an array of its own, or a pyramid on disk if they are too many."""
    with stages("Labelling") as report:
        if not source.is_large:  # a copy, so that painting leaves the script's result alone
            return labels.copy() if isinstance(labels, np.ndarray) else load(labels, report)
        folder, stem = source.require_output(), re.sub(r"[^\w\-]+", "_", source.layer.name)
        stems = itertools.chain([stem], (f"{stem}-{n}" for n in itertools.count(2)))
        names = (f"{stem}.labels.ome.zarr" for stem in stems)
        path = next(folder / name for name in names if not (folder / name).exists())
        napari_eigenseg.write_labels(
            path, labels, progress=lambda _, done: report(done), **source.for_saving()
        )
    saved = napari_eigenseg.read_image(path)
    return [saved.data, *saved.coarser]


def applying(
    sources: list[Source], mask_layers: list[Any], model: "Model", recipe: Recipe, device: str
) -> Work:
    readers = [pixels_under(*pair) for pair in zip(mask_layers, sources, strict=True)]
    for source in sources:
        source.require_output()

    def work(progress: Progress) -> Outcome:
        values, labelled = [], []
        for source, mask in zip(sources, (read() for read in readers), strict=True):
            result = model.apply(
                source.image, mask=mask, device=device, progress=progress, **source.options
            )
            values.append(result.labels)
            labels = _for_layer(source, result.labels, Stages(progress))
            unmeasured = new_state(source, result, labels, recipe=recipe, mask=mask)
            labelled.append(measured(*unmeasured, progress))
        return Outcome(values, labelled, "Applied the model.")

    return work


class Saved(NamedTuple):
    """A project's model, with the images that it was fitted on."""

    model: "Model"
    recipe: Recipe  # with no masks or paint yet
    masks: list[Any]  # a layer, or None, for each of its sources
    scribbles: list[list[Any]]  # likewise, the layers


def reopening(models: list[Saved], results: list[tuple[int, Source, Any]]) -> Work:
    """Label a project's images again, each with the numbered model and inside its mask layer."""
    readers = [
        (
            [*map(pixels_under, masks, recipe.sources)],
            [*map(scribbles_under, scribbles, recipe.sources)],
        )
        for _, recipe, masks, scribbles in models
    ]
    mask_readers = [pixels_under(mask, source) for _, source, mask in results]

    def relabel(
        model: "Model", recipe: Recipe, source: Source, mask: Any, progress: Progress
    ) -> Labelled:
        result = model.apply(source.image, mask=mask, progress=progress, **source.options)
        labels = _for_layer(source, result.labels, Stages(progress))
        for fitted, painted in zip(recipe.sources, recipe.painted, strict=False):
            if fitted.layers == source.layers:
                overrule(labels, result.labeller.stack, painted, recipe.edits)
        is_named = any(style.name != style_of(n).name for n, style in model.legend.items())
        known = {"recipe": recipe, "mask": mask, "styled": result.labeller if is_named else None}
        return measured(*new_state(source, result, labels, **known), progress)

    def work(progress: Progress) -> Outcome:
        recipes = [
            replace(
                saved.recipe,
                masks=tuple(read() for read in masks),
                painted=tuple(read() for read in painted),
            )
            for saved, (masks, painted) in zip(models, readers, strict=True)
        ]
        labelled, status = [], ["Opened the project."]
        for (n, source, _), read in zip(results, mask_readers, strict=True):
            try:
                labelled.append(relabel(models[n].model, recipes[n], source, read(), progress))
            except ValueError as error:  # which must not cost the other images their labels
                status.append(f"'{source.layer.name}' could not be labelled. {error}")
        return Outcome(None, labelled, " ".join(status))

    return work


def batching(model: "Model", images: str, output: str, **options: Any) -> Work:
    def work(progress: Progress) -> Outcome:
        report = napari_eigenseg.run_batch(
            model, images, output, progress=lambda _, done: progress("Folder", done), **options
        )
        return Outcome(report, [], str(replace(report, table_path=None, report_path=None)))

    return work


def opening(source: str) -> Work:
    """Read an image of a batch."""

    def work(_: Progress) -> Outcome:
        from ...io.sources import open_source, stem_of

        data, options, kind = as_layer(name := stem_of(source), open_source(source))
        # The layer remembers its file, as those from napari's readers do.
        options["metadata"] = options.get("metadata", {}) | {"source": source}
        return Outcome(source, [], f"Opened {name}.", [(data, options, kind)])

    return work


def seeking_doubt(result: "Result") -> Work:
    def work(progress: Progress) -> Outcome:
        index = result.next_scribble(progress=progress)
        return Outcome(
            index, [], "The result is least sure in the middle of the view. Paint there."
        )

    return work
