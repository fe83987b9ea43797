"""The project file: a model with the strokes, masks and images' paths that it came from.

It is a ZIP archive of JSON and plain NumPy arrays. Nothing in it is run.
"""

import json
import os
import zipfile
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..utils.atomic import replacing
from ..utils.saved import damaged
from .sources import files_of, path_of, scene_of

if TYPE_CHECKING:
    from ..pipeline.model import Model

ENDING = ".eigenseg"
_FORMAT, _VERSION = "napari-eigenseg project", 2


@dataclass(frozen=True)
class Project:
    """``layers`` and ``teaching`` hold arrays, and what JSON can; see docs/projects.md."""

    model: "Model | None"
    settings: dict[str, Any]
    layers: list[dict[str, Any]]
    teaching: dict[str, Any]
    folders: dict[str, str] = field(default_factory=dict)  # of the batch
    models: list[dict[str, Any]] = field(default_factory=list)  # each a "model" and its origin
    results: list[dict[str, Any]] = field(default_factory=list)  # each an image, and which model

    def missing(self) -> list[str]:
        """Return the files that images came from, and that are no longer there."""
        sources = dict.fromkeys(layer["source"] for layer in self.layers if layer.get("source"))
        return [source for source in sources if path_of(source) and not files_of(source)]

    def relocated(self, source: str, found: Path) -> Self:
        """Take one missing image from another file, and look for the others beside it."""
        moved = {}
        for other in self.missing():
            name = found.name if other == source else Path(str(path_of(other))).name
            candidate = _with_path(other, found.with_name(name))
            if files_of(candidate):
                moved[other] = candidate
        layers = [
            layer | {"source": moved.get(layer.get("source", ""), layer.get("source"))}
            for layer in self.layers
        ]
        return replace(self, layers=layers)


def write_project(path: Path, project: Project) -> None:
    """A failed write leaves an earlier file whole."""
    arrays: list[Any] = []

    def stored(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        arrays.append(np.asarray(value))
        return {"array": len(arrays) - 1}

    folder = path.resolve().parent
    files = {entry["model"]: f"models/{n}.json" for n, entry in enumerate(project.models)}
    files |= {project.model: "model.json"} if project.model else {}
    content = {
        "format": _FORMAT,
        "version": _VERSION,
        "settings": project.settings,
        "layers": [
            layer | {"source": _paths(layer.get("source"), folder)} for layer in project.layers
        ],
        "teaching": project.teaching,
        "models": [entry | {"model": files[entry["model"]]} for entry in project.models],
        "results": project.results,
        "folders": {name: _paths(text, folder) for name, text in project.folders.items() if text},
    }
    with replacing(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("project.json", json.dumps(content, default=stored, indent=1))
        for model, member in files.items():
            archive.writestr(member, model.to_json())
        for number, array in enumerate(arrays):
            with archive.open(f"arrays/{number}.npy", "w", force_zip64=True) as file:
                np.save(file, array, allow_pickle=False)


def read_project(path: Path, with_arrays: bool = True) -> Project:
    from ..model import serialization
    from ..pipeline.model import Model

    def loaded(entry: dict[str, Any]) -> Any:
        if entry.keys() != {"array"} or not with_arrays:
            return entry
        with archive.open(f"arrays/{entry['array']}.npy") as file:
            return np.load(file, allow_pickle=False)

    @cache
    def model_in(member: str) -> "Model":
        return Model(**serialization.load(path, archive.read(member)))

    folder = path.resolve().parent
    try:
        with zipfile.ZipFile(path) as archive:
            content = json.loads(archive.read("project.json"), object_hook=loaded)
            if content["format"] != _FORMAT:
                raise ValueError(f"its format is {content['format']!r}")
            if content["version"] not in (1, _VERSION):
                raise ValueError(f"its version is {content['version']!r}, so update Eigenseg")
            has_model = "model.json" in archive.namelist()
            if content["version"] == 1:
                content |= _from_version_1(content, has_model)
            _check(content)
            return Project(
                model_in("model.json") if has_model else None,
                dict(content["settings"]),
                [
                    layer | {"source": _found(layer["source"], folder)}
                    for layer in content["layers"]
                ],
                dict(content["teaching"]),
                {
                    name: str(_found(content["folders"].get(name), folder) or "")
                    for name in ("images", "masks", "output")
                },
                [entry | {"model": model_in(entry["model"])} for entry in content["models"]],
                list(content["results"]),
            )
    except Exception as error:  # ZIP, JSON and NumPy raise all kinds of errors for a damaged file
        raise ValueError(f"{path} cannot be read as an Eigenseg project: {error}") from error


def project_model(path: Path) -> "Model":
    if (model := read_project(path, with_arrays=False).model) is None:
        raise ValueError(f"{path} has no model yet. Open it in napari, segment, and save it again.")
    return model


def _from_version_1(content: dict[str, Any], has_model: bool) -> dict[str, Any]:
    """That had a result for each image that a model was fitted on, and no others."""
    layers, models, results = content["layers"], [], []
    fits = {f"models/{n}.json": other for n, other in enumerate(content.get("others", []))}
    if has_model:
        fitted = [n for n, layer in enumerate(layers) if "group" in layer and layer["is_fitted"]]
        fits["model.json"] = {"images": fitted, "moves": content["teaching"]["moves"]}
    for number, (member, fit) in enumerate(fits.items()):
        groups = dict.fromkeys(tuple(layers[n]["group"]) for n in fit["images"])
        images = [{"layers": [*group], "channel_names": None} for group in groups]
        kin = {"lineage": number, "numbering": number}
        models.append(fit | kin | {"model": member, "images": images, "is_taught": True})
        results += [image | {"model": number} for image in images]
    return {"models": models, "results": results}


def _check(content: dict[str, Any]) -> None:
    """Find damage before any layer is added, or the viewer would be left with half a project."""
    layers, teaching, models, results = (
        content[key] for key in ("layers", "teaching", "models", "results")
    )

    def is_layer(number: Any, *kinds: str) -> bool:
        return number in range(len(layers)) and layers[number]["kind"] in kinds

    sound = [
        ("current", is_layer(teaching["current"], "image")),
        ("legend", all(len(style) == 3 for style in teaching["legend"])),
        ("moves", all(len(move) == 2 for model in models for move in model["moves"])),
        ("is_taught", all(isinstance(model["is_taught"], bool) for model in models)),
        ("uses_seeds", isinstance(teaching["uses_seeds"], bool)),
    ]
    for key, entries in (("model", results), ("lineage", models), ("numbering", models)):
        sound += [(key, type(x[key]) is int and 0 <= x[key] < len(models)) for x in entries]
    for image in (*results, *(image for model in models for image in model["images"])):
        sound += [
            (
                "layers",
                bool(image["layers"]) and all(is_layer(n, "image") for n in image["layers"]),
            ),
            ("channel_names", all(isinstance(name, str) for name in image["channel_names"] or ())),
        ]
    for layer in layers:
        sound += [
            ("kind", layer["kind"] in ("image", "labels", "shapes")),
            ("options", isinstance(layer["options"], dict)),
            ("colormap", isinstance(layer.get("colormap", ""), str)),
        ]
        if layer["source"]:
            sound += [
                ("order", layer["order"] in ("stored", "shown")),
                ("index", all(at is None or type(at) is int for at in layer["index"])),
            ]
        else:
            sound.append(("data", isinstance(layer["data"], np.ndarray | list | dict)))
        if "group" in layer:
            sound += [(key, key in layer) for key in ("axes", "spacing", "seeds")]
            sound += [
                ("typed", isinstance(layer["typed"], dict)),
                ("group", all(is_layer(number, "image") for number in layer["group"])),
                ("mask", layer["mask"] is None or is_layer(layer["mask"], "labels", "shapes")),
                ("scribbles", all(is_layer(number, "labels") for number, _ in layer["scribbles"])),
            ]
    for name, is_sound in sound:
        if not is_sound:
            raise damaged(name)


def _paths(source: str | None, folder: Path) -> list[str] | None:
    """Return the ways to find a source again: from the project's folder, and from the root."""
    if not source or (path := path_of(source)) is None:
        return [source] if source else None
    whole = Path(path).resolve()
    paths = [whole]
    with suppress(ValueError):  # on Windows, it may lie on another drive
        paths.insert(0, Path(os.path.relpath(whole, folder)))
    return [_with_path(source, each) for each in paths]


def _found(paths: list[str] | None, folder: Path) -> str | None:
    if not paths or path_of(paths[0]) is None:
        return paths[0] if paths else None
    sources = [
        _with_path(each, Path(os.path.normpath(folder / str(path_of(each))))) for each in paths
    ]
    return next((each for each in sources if files_of(each) or Path(each).exists()), sources[0])


def _with_path(source: str, path: Path) -> str:
    """Return the same scene of another file."""
    scene = scene_of(source)
    return path.as_posix() + (f"::{scene}" if scene else "")
