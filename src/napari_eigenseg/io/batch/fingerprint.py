"""Recognising an input by its contents, wherever it lies."""

from collections.abc import Callable, Sequence
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from ...arrays.dask_compute import is_lazy

# So much of a lazy input is read to recognise it; all of a slide would double a batch's reading.
_BLOCKS, _BLOCK_BYTES = 256, 2**14
_FACTS = "axes", "spacing", "channel_names"
_DETAILS = "time_step", "recorded_steps", "origin", "orientation", "channel_names"


class Fingerprint:
    """Of an image or a mask. It is read only if the file system says that it was touched."""

    def __init__(self, files: Sequence[Path], read: Callable[[], Any]) -> None:
        self._files, self._read = [file.resolve() for file in files], read
        parts = (part for file in self._files for part in (file, *sorted(file.rglob("*"))))
        self._stats = {part: part.stat() for part in parts}
        # A copy can keep the size and modification time, but gets a new ctime.
        stamps = [(str(p), s.st_size, s.st_mtime_ns, s.st_ctime_ns) for p, s in self._stats.items()]
        self._stamp = _hash(stamps)

    @cached_property
    def contents(self) -> Any:
        """The Micrograph or array. It is read once, for the digest and for labelling."""
        return self._read()

    @cached_property
    def digest(self) -> str:
        """Empty if the input cannot be read."""
        try:
            contents = self.contents
        except ValueError:
            return ""
        data = contents if isinstance(contents, np.ndarray) else getattr(contents, "data", contents)
        axes, spacing, names = (getattr(contents, name, None) for name in _FACTS)
        facts = axes, spacing, names if "C" in (axes or "") else None
        values = self._stored_digest() if is_lazy(data) else _pixel_digest(np.asarray(data))
        return _hash([data.shape, str(data.dtype), *facts, values])

    @cached_property
    def details(self) -> str:
        """What else results take from a file. It is apart, as some records hold only a digest."""
        return _hash([getattr(self.contents, n, None) for n in _DETAILS]) if self.digest else ""

    def matches(self, saved: Any) -> bool:
        if isinstance(saved, list):  # version 0.1 recorded only the size and the latest time
            stats = [s for part, s in self._stats.items() if part.is_relative_to(self._files[0])]
            return saved == [sum(s.st_size for s in stats), max(s.st_mtime_ns for s in stats)]
        return bool(saved["stamp"] == self._stamp) or (
            saved["digest"] == self.digest and saved.get("details") in (None, self.details)
        )

    def to_dict(self, saved: Any = None) -> dict[str, str]:
        """Return the saved form. An earlier one that is still current saves reading the input."""
        if isinstance(saved, dict) and saved["stamp"] == self._stamp:
            return saved
        return {"stamp": self._stamp, "digest": self.digest, "details": self.details}

    def _stored_digest(self) -> str:
        """Hash the files' sizes, and blocks spread over their bytes."""
        stats = {part: stat for part, stat in self._stats.items() if part.is_file()}
        blocks = sum(-(-stat.st_size // _BLOCK_BYTES) for stat in stats.values())
        step, digest, skip = -(-blocks // _BLOCKS), sha256(), 0
        for part, stat in stats.items():
            # Only its time shows that a file has changed between the blocks.
            digest.update(ascii([stat.st_size, int(stat.st_mtime) if step > 1 else 0]).encode())
            count = -(-stat.st_size // _BLOCK_BYTES)
            if skip < count:
                with part.open("rb") as file:
                    for block in range(skip, count, step):
                        file.seek(block * _BLOCK_BYTES)
                        digest.update(file.read(_BLOCK_BYTES))
            skip = (skip - count) % step
        return digest.hexdigest()


def all_match(inputs: list[Fingerprint], saved: list[object]) -> bool:
    return len(inputs) == len(saved) and all(map(Fingerprint.matches, inputs, saved))


def _pixel_digest(data: Any) -> str:
    digest = sha256()
    for part in [data] if data.flags.c_contiguous else data:  # never a copy of the whole
        digest.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def _hash(facts: Any) -> str:
    return sha256(ascii(facts).encode()).hexdigest()
