"""What a batch did."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from ...advice import Flag


@dataclass
class BatchReport:
    """Keyed by source. ``table`` covers all that this model has finished in the folder."""

    done: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # finished by an earlier run
    failed: dict[str, str] = field(default_factory=dict)  # with the cause
    flagged: dict[str, tuple[Flag, ...]] = field(default_factory=dict)  # of the done and skipped
    ignored: dict[str, str] = field(default_factory=dict)  # unread files and folders, and why
    names: dict[str, str] = field(default_factory=dict)  # in the table and the results' file names
    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    table_path: Path | None = None
    counts: pd.DataFrame = field(default_factory=pd.DataFrame)  # of objects, by image and frame
    objects_path: Path | None = None
    size_unit: str = ""  # of the object rule's sizes, if it has any
    report_path: Path | None = None
    seconds: dict[str, float] = field(default_factory=dict)  # of stages, which overlap

    def __str__(self) -> str:
        sentences = [
            f"{len(self.done)} done, {len(self.skipped)} done before, {len(self.failed)} failed."
        ]
        if self.flagged:
            sentences.append(f"{len(self.flagged)} flagged: check those before you use them.")
        if self.ignored:
            sentences.append(f"{len(self.ignored)} not read.")
        if self.table_path:
            sentences.append(f"The table is {self.table_path}.")
        if self.objects_path:
            kept, dropped = (
                self.counts.filter(regex=c).sum().sum() for c in ("^objects$", "^dropped")
            )
            sentences.append(
                f"{kept:,} objects are in {self.objects_path}; {dropped:,} were dropped."
            )
        if self.objects_path and self.size_unit:
            sentences.append(f"Sizes in the object rule are in {self.size_unit}.")
        if self.report_path:
            sentences.append(f"The report is {self.report_path}.")
        return " ".join(sentences)

    def problems(self) -> list[str]:
        """Return a line for each image that failed, was not read, or is flagged."""
        doubts = {
            source: "Flagged. " + " ".join(flag.reason for flag in flags)
            for source, flags in self.flagged.items()
        }
        return [*name_causes(self.failed), *name_causes(self.ignored), *name_causes(doubts)]


def name_causes(causes: dict[str, str]) -> list[str]:
    return [cause if source in cause else f"{source}: {cause}" for source, cause in causes.items()]
