"""Which file in a folder of masks or labels is an image's, when images may share a name."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from ..masks import MaskFolder
from ..sources import stem_of
from .records import Records, fingerprint_of


class Pairing:
    """A batch's records say whose its labels are. Other files go by a name that is one image's."""

    def __init__(self, folder: Path, names: Mapping[str, str]) -> None:
        """``names`` has each source's, with its subfolder."""
        self._folder, self._records = folder, Records(folder)
        self._listings: dict[Path, MaskFolder] = {}
        self._wanted = {source: self._mirrored(Path(name)) for source, name in names.items()}
        self._sources: dict[Path, list[str]] = defaultdict(list)
        for source, wanted in self._wanted.items():
            self._sources[wanted].append(source)
        self._shared: set[Path] = set()  # names such as "a" and "a-2", which a batch gave namesakes
        for name, record in self._records.by_name.items():
            stem, _, number = name.rpartition("-")
            is_numbered = number.isdecimal() and not stem_of(record["image"]).endswith(f"-{number}")
            if is_numbered and "recipe" in record:
                self._shared |= {Path(stem), Path(name)}

    def __contains__(self, source: str) -> bool:
        return source in self._wanted

    def find(self, source: str) -> Path:
        name = self._recorded_name(source) or self._own_name(source)
        if (folder := self._folder / name.parent) not in self._listings:
            self._listings[folder] = MaskFolder(folder)
        return self._listings[folder].find(name.name)

    def _mirrored(self, name: Path) -> Path:
        return name if (self._folder / name.parent).is_dir() else Path(name.name)

    def _recorded_name(self, source: str) -> Path | None:
        records = self._records
        name = records.find(source, fingerprint_of(source)) if records.by_name else None
        return Path(name) if name and "recipe" in records.by_name[name] else None

    def _own_name(self, source: str) -> Path:
        name = self._wanted[source]
        if name in self._shared:
            raise ValueError(
                f"The batch in {self._folder} had several images named '{name.name}', and this is "
                "none of them. Put its labels into a folder of their own."
            )
        if other := next((other for other in self._sources[name] if other != source), None):
            raise ValueError(
                f"It has the same name as {other}, so a file '{name.name}' in {self._folder} could "
                "be either's. Rename one, or run them one by one, or use --recursive with the "
                "same subfolders there."
            )
        return name
