"""What a results folder holds, and which recipe and image each result came from."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from .fingerprint import Fingerprint, all_match
from .recipe import Recipe, Record
from .records import Records


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other batches out. The operating system frees the lock of a process that is killed."""
    (folder / "records").mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / "records" / ".lock").acquire(blocking=False)
    except Timeout:
        raise ValueError(
            f"Another batch is writing to {folder}. Wait for it, or choose another folder."
        ) from None
    with lock:
        yield


class Ledger(Records):
    """An image's record is written before its results, and completed after them."""

    def __init__(self, folder: Path, recipe: Recipe, *others: Recipe) -> None:
        super().__init__(folder)
        self.others, self._key = others, recipe.key
        self.recipe, self._is_new = recipe, not recipe.path.exists()

    def is_done(self, name: str, inputs: list[Fingerprint], results: list[Path]) -> bool:
        """Say whether the results are whole and current. Raise if they are someone else's."""
        record, existing = self.by_name.get(name, {}), [path for path in results if path.exists()]
        if not existing:
            return False
        if record.get("recipe") != self._key or not all_match(inputs, record["inputs"]):
            saved = (r.model_path for r in self.others if r.key == record.get("recipe"))
            model = next(filter(Path.exists, saved), None)
            raise ValueError(
                f"{existing[0]} exists, and comes from another model or an older image. "
                + (f"Apply {model} to go on with that model, choose" if model else "Choose")
                + " another folder, or ask to overwrite it (--overwrite)."
            )
        if "table" in record and existing != results:
            raise ValueError(
                f"Only {existing[0]} is left of its results. Delete it, or --overwrite."
            )
        current = [*map(Fingerprint.to_dict, inputs, record["inputs"])]
        self.update(name, inputs=current, outdated=None)
        return "table" in record

    def recipe_of(self, name: str) -> Recipe | None:
        """Return the recipe that an image's results come from, unless it is this batch's."""
        key = self.by_name.get(name, {}).get("recipe")
        return next((other for other in self.others if other.key == key), None)

    def complete(self, name: str, findings: Record) -> None:
        """Add the "table", the "flags" and any more. Only this may be called on another thread."""
        self.update(name, **findings)

    def fail(self, source: str) -> None:
        """Keep an image's rows out of this recipe's table, until it is done or found unchanged."""
        if (name := self.find(source)) and self.by_name[name].get("recipe") == self._key:
            self.update(name, outdated=True)

    def finished(self, recipe: Recipe) -> dict[str, Record]:
        """Return by name the records of the images whose results are this recipe's, and current."""
        key = recipe.key
        return {
            name: record
            for name, record in self.by_name.items()
            if record.get("recipe") == key and "table" in record and not record.get("outdated")
        }

    def thumbnail_path(self, name: str) -> Path:
        return self._folder / f"{name}.thumbnail"  # a JPEG, which must not pass for an input

    def changed_others(self) -> Iterator[Recipe]:
        """Yield the other recipes whose tables are behind, for the caller to bring up to date."""
        in_use = {record.get("recipe") for record in self.by_name.values()}
        for other in self.others:
            if (mark := self._change_mark(other.key)).exists():
                yield other
                mark.unlink()
                is_overwritten = self._is_new and other.key not in in_use
                # Its own tables have gone with its images, so any that remain are the user's.
                if is_overwritten and not any(map(Path.exists, other.object_tables)):
                    self._take_names(other)

    def _change_mark(self, key: str) -> Path:
        """It is a file, so that the run after a killed one knows too."""
        return self._folder / f".changed-{key}"

    def _take_names(self, replaced: Recipe) -> None:
        replaced.model_path.unlink(missing_ok=True)
        for file, target in zip(self.recipe.files, replaced.files, strict=True):
            if file.exists():
                file.replace(target)
        replaced.saved, self.recipe, self._is_new = self.recipe.saved, replaced, False

    def _write(self, name: str, record: Record) -> None:
        if earlier := self.recipe_of(name):
            self._change_mark(earlier.key).touch()
        super()._write(name, record)
