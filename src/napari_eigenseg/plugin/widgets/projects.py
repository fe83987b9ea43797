"""Turning the viewer's state into a project, and back."""

from contextlib import suppress
from dataclasses import asdict, astuple, replace
from pathlib import Path
from typing import Any

from napari.layers import Layer

from ...io.project import Project, write_project
from ...model.legend import ClassStyle
from ...utils.progress import Progress
from ..jobs.saved_layers import saved_layer, saving_layer
from ..jobs.tasks import Outcome, Saved, Work, reopening
from ..layers.result_layers import colormap_of, find_layer, originals
from ..layers.scribble_layers import has_paint, is_sheet, scribbles_metadata
from ..layers.source import Source
from ..layers.state import Edit, Lesson, Recipe, Seeds, state_of
from .inputs.choices import content_of
from .shared.session import Session

_MOVES = ("merge", "exclude")
_TYPED = ("axes", "spacing", "channels", "level", "several")


def drawn_content(session: Session) -> list[Any]:
    """Return a value that changes whenever any image's strokes do, and is empty with none."""
    layers = session.inputs.choices.scribbles(session.inputs.image.choices)
    return [content_of(layer) for layer in layers if has_paint(layer)]


def capturing(session: Session, folders: dict[str, str], path: Path) -> Work:
    """Keep each image that has a result, strokes or a mask, and those that are selected."""
    inputs, choices, model = session.inputs, session.inputs.choices, _model_in_use(session)
    inputs.groups()
    results = _results(session)
    sources = [each for _, recipe, source in results for each in (source, *recipe.sources)]
    used = (
        image
        for image in inputs.image.choices
        if image in inputs.layers
        or choices.scribbles((image,))
        or choices.mask(image)
        or find_layer(session.viewer, image)
    )
    wanted = [layer for image in used for layer in choices.group_of(image)]
    wanted += [layer for source in sources for layer in source.layers]
    images: list[Any] = [image for image in inputs.image.choices if image in wanted]
    drawn = [
        x for image in images for x in (choices.mask(image), *choices.scribbles((image,))) if x
    ]
    layers = [*images, *(layer for layer in session.viewer.layers if layer in drawn)]
    readers = [*map(saving_layer, layers)]
    models, labelled = _listed(results, images)
    seeds = {
        image: each
        for _, recipe, _ in results
        for image, each in (recipe.lesson or Lesson()).seeds.items()
    }
    links = [
        {
            "typed": {name: choices[image][name] for name in _TYPED if name in choices[image]},
            "group": [layers.index(layer) for layer in choices.group_of(image)],
            "mask": layers.index(mask) if (mask := choices.mask(image)) else None,
            "scribbles": [[layers.index(x), is_sheet(x)] for x in choices.scribbles((image,))],
            "seeds": [*seeds[image.unique_id]] if image.unique_id in seeds else None,
        }
        for image in images
    ]
    teaching = {
        "current": layers.index(inputs.layers[0]),
        "legend": [[label, *astuple(style)] for label, style in session.teaching.legend().items()],
        "uses_seeds": session.teaching.uses_seeds,
    }
    settings = asdict(session.settings)

    def work(progress: Progress) -> Outcome:
        entries: list[dict[str, Any]] = []
        for read, link in zip(readers, [*links, *[{}] * len(readers)], strict=False):
            progress("Saving", len(entries) / len(readers))
            entries.append(read() | link)
        write_project(path, Project(model, settings, entries, teaching, folders, models, labelled))
        return Outcome(path, [], f"Saved {path.name}.")

    return work


def _model_in_use(session: Session) -> Any:
    with suppress(ValueError):
        return session.model()[0]


def _results(session: Session) -> list[tuple[Any, Recipe, Source]]:
    """Return each result that has a model and an image, oldest first. A taught preview counts."""
    states = originals(session.viewer).values()
    results = [(s.model, s.recipe, s.source) for s in states if s.model]
    if previewed := session.previewed:
        results += [(*previewed, source) for source in previewed[1].sources]
    images = session.inputs.image.choices
    return [each for each in results if all(layer in images for layer in each[2].layers)]


def _listed(results: list[tuple[Any, Recipe, Source]], images: list[Any]) -> tuple[Any, Any]:
    """Return a project's entries for the models and for the results."""

    def described(source: Source) -> dict[str, Any]:
        # A model knows channels by the names that their layers had then.
        names = source.channel_names if source.layers[1:] else None
        return {"layers": [*map(images.index, source.layers)], "channel_names": names}

    recipes: dict[Any, Recipe] = {}
    for model, recipe, _ in results:
        recipes.setdefault(model, recipe)
    lineages = [recipe.lineage for recipe in recipes.values()]
    numberings = [recipe.numbering for recipe in recipes.values()]
    models = [
        {
            "model": model,
            "images": [described(s) for s in recipe.sources if all(x in images for x in s.layers)],
            "is_taught": bool(recipe.lesson),
            "moves": [
                [how, [*ns]] for how, ns, _ in recipe.edits if recipe.lesson and how in _MOVES
            ],
            "lineage": lineages.index(recipe.lineage),
            "numbering": numberings.index(recipe.numbering),
        }
        for model, recipe in recipes.items()
    ]
    return models, [described(s) | {"model": [*recipes].index(model)} for model, _, s in results]


def loading(project: Project) -> Work:
    def work(progress: Progress) -> Outcome:
        layers: list[Any] = []
        for entry in project.layers:
            progress("Opening", len(layers) / len(project.layers))
            layers.append(saved_layer(entry))
        return Outcome(layers, [], "")

    return work


def restore(session: Session, project: Project, data: list[Any]) -> None:
    """Add a project's layers, and start labelling its images with their models."""
    inputs, teaching, saved = session.inputs, session.teaching, project.teaching
    layers, seeds = [Layer.create(*each) for each in data], {}
    legend = {label: ClassStyle(name, colour) for label, name, colour in saved["legend"]}
    images = [
        (x, entry) for x, entry in zip(layers, project.layers, strict=True) if "group" in entry
    ]
    for image, entry in images:
        for number, sheet in entry["scribbles"]:
            strokes = layers[number]
            strokes.metadata, strokes.brush_size = scribbles_metadata(image, sheet), 7
            strokes.colormap = colormap_of(legend)
        if entry["seeds"]:
            seeds[image.unique_id] = Seeds(*entry["seeds"])
    for layer in layers:
        session.viewer.add_layer(layer)
    for image, entry in images:
        typed = {name: entry["typed"][name] for name in _TYPED if name in entry["typed"]}
        if "channels" in typed:
            typed["channels"] = tuple(typed["channels"][0]), typed["channels"][1]
        # A layer that has lost its file has lost what only the file said.
        if (known := inputs.choices.describe(image, {})).axes != entry["axes"]:
            typed.setdefault("axes", entry["axes"])
        if known.spacing is None and entry["spacing"]:
            typed.setdefault("spacing", " ".join(map(str, entry["spacing"])))
        mask = None if entry["mask"] is None else layers[entry["mask"]]
        inputs.choices[image].update(
            typed, mask=mask, group=[layers[n].unique_id for n in entry["group"]]
        )
    current = inputs.choices.group_of(layers[saved["current"]])
    session.viewer.layers.selection = current
    inputs.refresh()
    session.show_image()
    session.viewer.fit_to_view()
    session.configure(quietly=True, **project.settings)
    teaching.added, teaching.uses_seeds = legend, saved["uses_seeds"]
    if project.model is not None:
        _label(session, project, layers, seeds)


def _label(session: Session, project: Project, layers: list[Any], seeds: dict[Any, Seeds]) -> None:
    inputs, choices, teaching = session.inputs, session.inputs.choices, session.teaching

    def source_of(entry: dict[str, Any]) -> Source:
        source, names = (
            inputs.whole(tuple(layers[n] for n in entry["layers"])),
            entry["channel_names"],
        )
        return replace(source, channel_names=tuple(names)) if names else source

    lineages, numberings = ([object() for _ in project.models] for _ in range(2))
    models = []
    for entry in project.models:
        sources = tuple(s for s in map(source_of, entry["images"]) if not s.is_large)
        scribbles = [[*filter(has_paint, choices.scribbles(s.layers))] for s in sources]
        kin: Any = {
            "lineage": lineages[entry["lineage"]],
            "numbering": numberings[entry["numbering"]],
        }
        recipe = Recipe(sources, **kin)
        if entry["is_taught"] and any(scribbles):
            moves = tuple(Edit(how, tuple(ns)) for how, ns in entry["moves"] if how in _MOVES)
            lesson = Lesson(entry["model"].legend, moves, seeds, teaching.uses_seeds, **kin)
            recipe = replace(recipe, lesson=lesson, edits=moves)
        masks = [choices.mask(source.layer) for source in sources]
        models.append(Saved(entry["model"], recipe, masks, scribbles if recipe.lesson else []))
    wanted = [(entry["model"], source_of(entry)) for entry in project.results]
    results = [
        (n, source, choices.mask(source.layer)) for n, source in wanted if not source.is_large
    ]
    own = next((each.recipe for each in models if each.model is project.model), Recipe())
    # The model in use need not be that of the current image's labels.
    in_use: Any = project.model, Recipe(lineage=own.lineage, numbering=own.numbering)
    session.unload()
    session.loaded = in_use

    def finish(_: Any) -> None:
        session.unload()
        basis = state_of(teaching.basis())
        if basis and basis.model:
            teaching.added = {n: s for n, s in teaching.added.items() if n not in basis.legend}
        if _model_in_use(session) is not project.model:
            session.loaded = in_use
        if len(results) < len(wanted):
            session.remarks.append(
                "For a slide's labels, choose a Level or Extent, and click Segment."
            )

    session.start(lambda: reopening(models, results), then=finish)
