"""Turning the viewer's state into a project, and back."""

from contextlib import suppress
from dataclasses import asdict, astuple
from pathlib import Path
from typing import Any

from napari.layers import Layer

from ...io.project import Project, write_project
from ...model.legend import ClassStyle, Legend
from ...utils.progress import Progress
from ..jobs.lessons import lesson_after
from ..jobs.saved_layers import saved_layer, saving_layer
from ..jobs.tasks import Outcome, Work, reopening
from ..layers.result_layers import colormap_of, find_layer
from ..layers.scribble_layers import has_paint, is_sheet, scribbles_metadata
from ..layers.state import Edit, Lesson, Seeds, require_state, state_of
from .inputs.choices import content_of
from .shared.session import Session

_TYPED = ("axes", "spacing", "channels", "level", "several")


def drawn_content(session: Session) -> list[Any]:
    """Return a value that changes whenever any image's strokes do, and is empty with none."""
    layers = session.inputs.choices.scribbles(session.inputs.image.choices)
    return [content_of(layer) for layer in layers if has_paint(layer)]


def capturing(session: Session, folders: dict[str, str], path: Path) -> Work:
    """Keep each image that has a result, strokes or a mask, and those that are selected."""
    inputs, choices, model = session.inputs, session.inputs.choices, None
    inputs.groups()
    with suppress(ValueError):
        model = session.model()[0]
    used = (
        image
        for image in inputs.image.choices
        if image in inputs.layers
        or choices.scribbles((image,))
        or choices.mask(image)
        or find_layer(session.viewer, image)
    )
    wanted = [layer for image in used for layer in choices.group_of(image)]
    images: list[Any] = [image for image in inputs.image.choices if image in wanted]
    drawn = [
        x for image in images for x in (choices.mask(image), *choices.scribbles((image,))) if x
    ]
    layers = [*images, *(layer for layer in session.viewer.layers if layer in drawn)]
    readers = [*map(saving_layer, layers)]
    state = state_of(session.teaching.basis())
    is_taught = bool(drawn_content(session))
    lesson = (
        session.teaching.lesson([choices.scribbles((x,)) for x in images])
        if is_taught
        else Lesson()
    )
    members = [group[0] for group in session.teaching.groups()]
    members += [source.layer for source in (state.recipe.sources if state else ())]
    seeds, others = dict(lesson.seeds), []
    for other in _other_results(session, members):
        its = require_state(other)
        is_painted = any(
            map(has_paint, choices.scribbles(tuple(s.layer for s in its.recipe.sources)))
        )
        taught = lesson_after({other: its}) if is_painted else Lesson()
        seeds = taught.seeds | seeds
        numbers = [images.index(s.layer) for s in its.recipe.sources if s.layer in images]
        others.append({"model": its.model, "images": numbers, "moves": _listed(taught.moves)})
    links = [
        {
            "typed": {name: choices[image][name] for name in _TYPED if name in choices[image]},
            "group": [layers.index(layer) for layer in choices.group_of(image)],
            "mask": layers.index(mask) if (mask := choices.mask(image)) else None,
            "scribbles": [[layers.index(x), is_sheet(x)] for x in choices.scribbles((image,))],
            "seeds": [*seeds[image.unique_id]] if image.unique_id in seeds else None,
            "is_fitted": image in members,
        }
        for image in images
    ]
    teaching = {
        "current": layers.index(inputs.layers[0]),
        "legend": [[label, *astuple(style)] for label, style in session.teaching.legend().items()],
        "moves": _listed(lesson.moves),
        "uses_seeds": session.teaching.uses_seeds,
    }
    settings = asdict(session.settings)

    def work(progress: Progress) -> Outcome:
        entries: list[dict[str, Any]] = []
        for read, link in zip(readers, [*links, *[{}] * len(readers)], strict=False):
            progress("Saving", len(entries) / len(readers))
            entries.append(read() | link)
        write_project(path, Project(model, settings, entries, teaching, folders, others))
        return Outcome(path, [], f"Saved {path.name}.")

    return work


def _other_results(session: Session, members: list[Any]) -> list[Any]:
    """Return a layer for each model of images that have no part in the one in use."""
    found = {}
    for image in session.inputs.image.choices:
        state = state_of(layer := find_layer(session.viewer, image))
        if state and state.model and state.is_fitted and image not in members:
            found[state.recipe.lineage] = layer
    return [*found.values()]


def _listed(moves: tuple[Edit, ...]) -> list[Any]:
    return [[edit.method, list(edit.arguments)] for edit in moves]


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
    if project.model is None:
        return
    session.unload()
    model = project.model
    teaching.added = {label: style for label, style in legend.items() if label not in model.legend}

    def labelling(model: Any, fitted: list[Any], moves: list[Any], legend: Legend) -> Work:
        groups = [*map(inputs.choices.group_of, fitted)]
        run = teaching.read([group for n, group in enumerate(groups) if group not in groups[:n]])
        if any(source.is_large for source in run.sources):
            raise ValueError("Opened the project. Choose a Level or Extent, and click Segment.")
        edits = tuple(Edit(how, tuple(ns)) for how, ns in moves if how in ("merge", "exclude"))
        lesson = Lesson(legend, edits, seeds, teaching.uses_seeds)
        return reopening(run, model, lesson if any(run.scribbles) else None)

    works = []
    for other in project.others:
        fitted = [layers[number] for number in other["images"]]
        with suppress(ValueError):  # a slide's labels wait for a click
            works.append(labelling(other["model"], fitted, other["moves"], other["model"].legend))
    fitted = [image for image, entry in images if entry["is_fitted"]]
    works.append(labelling(model, fitted, saved["moves"], legend))

    def work(progress: Progress) -> Outcome:
        outcomes = [each(progress) for each in works]
        return outcomes[-1]._replace(labelled=[x for each in outcomes for x in each.labelled])

    session.start(lambda: work)
