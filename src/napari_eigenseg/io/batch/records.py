"""The name that each image's results have in a folder, wherever the image has moved since."""

import itertools
import json
import os
from collections import defaultdict
from functools import partial
from pathlib import Path

from ...utils.atomic import is_draft, write_text
from ..sources import SCENE, files_of, identity_of, open_source, path_of, scene_of
from .fingerprint import Fingerprint, all_match
from .recipe import Record, read_record

_WITNESSES = 5  # images of a folder that are read, to tell whether it has moved


class Records:
    """One record for each image, by the name of its results."""

    def __init__(self, folder: Path) -> None:
        self._root, self._folder = folder.resolve(), folder / "records"
        self.by_name: dict[str, Record] = {}
        self._by_file: dict[str, set[str]] = defaultdict(set)  # names, by their image's file name
        self._taken: set[str] = set()  # names, in one case
        self._claimed: set[str] = set()
        self._moves: dict[tuple[Path, Path], bool] = {}
        for path in sorted(self._folder.rglob("*.json")):
            name = path.relative_to(self._folder).with_suffix("").as_posix()
            if not is_draft(path) and "image" in (record := read_record(path)):
                self._note(name, record)
        self._as_read = [*self.by_name.values()]

    def claim(self, source: str, wanted: str, image: Fingerprint | None) -> str:
        """Return the name for this image's results. Samples and missing files have no ``image``."""
        if name := self.find(source, image):
            self.update(name, **self._whereabouts(source))
            if image and not all_match([image], self.by_name[name]["inputs"][:1]):
                self.update(name, outdated=True)
        else:
            choices = itertools.chain([wanted], (f"{wanted}-{n}" for n in itertools.count(2)))
            name = next(name for name in choices if name.casefold() not in self._taken)
        self._claimed.add(name)
        self._taken.add(name.casefold())
        return name

    def find(self, source: str, image: Fingerprint | None = None) -> str | None:
        """Return the name that this image's results have, by the surest sign first."""
        identity, place = self._whereabouts(source).values()
        namesakes = {n: self.by_name[n] for n in sorted(self._by_file[Path(identity).name])}
        free = [(name, record) for name, record in namesakes.items() if name not in self._claimed]
        found = itertools.chain(
            (name for name, record in namesakes.items() if record["image"] == identity),
            (name for name, record in free if record.get("place") == place),
            (name for name, record in free if image and _is_moved(source, image, record)),
            (name for name, record in free if image and self._went_along(identity, record)),
        )
        return next(found, None)

    def begin(self, name: str, source: str, inputs: list[Record], **fields: object) -> None:
        self._write(name, self._whereabouts(source) | fields | {"inputs": inputs})

    def update(self, name: str, **fields: object) -> None:
        if any(self.by_name[name].get(field) != value for field, value in fields.items()):
            self._write(name, self.by_name[name] | fields)

    def object_rows_path(self, name: str) -> Path:
        return self._folder / f"{name}.objects"

    def _whereabouts(self, source: str) -> Record:
        """The ``place`` is as seen from the results, and so moves with a whole project."""
        identity = place = identity_of(source)
        if path_of(source) and Path(identity).drive == self._root.drive:
            place = Path(os.path.relpath(identity, self._root)).as_posix()
        return {"image": identity, "place": place}

    def _went_along(self, identity: str, record: Record) -> bool:
        """Tell whether a record's image is gone, and most of its neighbours lie beside this one."""
        if fingerprint_of(record["image"]):
            return False
        old, new = Path(record["image"]).parent, Path(identity).parent
        if (old, new) not in self._moves:
            others = (r for r in self._as_read if Path(r["image"]).parent == old)
            moved = ((str(new / Path(r["image"]).name), r) for r in others)
            votes = (
                1 if _is_moved(source, image, other) else -1
                for source, other in moved
                if source != identity and (image := fingerprint_of(source))
            )
            self._moves[old, new] = sum(itertools.islice(votes, _WITNESSES)) > 0
        return self._moves[old, new]

    def _write(self, name: str, record: Record) -> None:
        (path := self._folder / f"{name}.json").parent.mkdir(parents=True, exist_ok=True)
        write_text(path, json.dumps(record))
        self._note(name, record)

    def _note(self, name: str, record: Record) -> None:
        self.by_name[name] = {"inputs": []} | record
        self._by_file[Path(record["image"]).name].add(name)
        self._taken.add(name.casefold())


def fingerprint_of(source: str) -> Fingerprint | None:
    """Samples and missing files have none."""
    files = files_of(source)
    return Fingerprint(files, partial(open_source, source)) if files else None


def _is_moved(source: str, image: Fingerprint, record: Record) -> bool:
    """Tell whether an image is the record's, moved or copied from another path."""
    # A scene is compared as text, since `scene_of` needs a file that exists.
    if (scene := scene_of(source)) is not None and not record["image"].endswith(SCENE + scene):
        return False
    if not all_match([image], record["inputs"][:1]):
        return False
    if isinstance(record["inputs"][0], dict):
        return True
    # Version 0.1 kept no digest, so look for its image: in place, or moved along with this one.
    old, new = Path(record["image"]), Path(identity_of(source))
    places = map(str, filter(Path.exists, (old, new.parent.parent / old.parent.name / old.name)))
    return all(other and other.digest == image.digest for other in map(fingerprint_of, places))
