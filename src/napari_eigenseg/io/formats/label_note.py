"""What a label file says of itself, where its format has no field for it."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from .orientation import known

_MARK = "Eigenseg labels with axes "
# Not every version of tifffile escapes a description, and a class may be called "<5 µm".
_XML_SAFE = {ord(sign): f"\\u{ord(sign):04x}" for sign in "<>&"}


class LabelNote(NamedTuple):
    """Both formats fix the order of axes, and OME-TIFF cannot tell an axis of length 1 from none.

    So the file's description ends with the axes that it was given. Any JSON before holds the rest.
    """

    axes: str
    legend: Mapping[int, tuple[str, str]] | None = None
    origin: Mapping[str, float] | None = None
    orientation: int = 1  # the image's

    def __str__(self) -> str:
        fields: dict[str, Any] = {"classes": self.legend, "origin_um": self.origin}
        if self.orientation != 1:
            fields["orientation"] = self.orientation
        return (
            (f"{json.dumps(fields).translate(_XML_SAFE)} " if any(fields.values()) else "")
            + _MARK
            + self.axes
        )

    @classmethod
    def parse(cls, description: Any) -> "LabelNote | None":
        before, mark, axes = str(description).rpartition(_MARK)
        if not mark:
            return None
        fields = json.loads(before) if before.startswith("{") else {}
        classes = fields.get("classes") or {}
        legend = {int(label): (name, colour) for label, (name, colour) in classes.items()}
        return cls(axes, legend or None, fields.get("origin_um"), known(fields.get("orientation")))
