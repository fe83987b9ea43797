"""The names and colours of classes."""

import colorsys
import re
from dataclasses import dataclass

# Okabe and Ito's colours, which people with colour blindness can tell apart.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#f0e442", "#56b4e9", "#d55e00")


@dataclass(frozen=True)
class ClassStyle:
    name: str
    colour: str  # "#rrggbb"

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip():
            raise ValueError(f"A class's name must be text; got {self.name!r}.")
        if not isinstance(self.colour, str) or not re.fullmatch("#[0-9a-fA-F]{6}", self.colour):
            raise ValueError(f"A colour must look like '#ff8800'; got {self.colour!r}.")


Legend = dict[int, ClassStyle]


def style_of(label: int, legend: Legend | None = None) -> ClassStyle:
    """Return a label's style in the legend, or else its default one."""
    if legend and label in legend:
        return legend[label]
    if label <= len(_COLOURS):
        return ClassStyle(f"class {label}", _COLOURS[label - 1])
    rgb = colorsys.hsv_to_rgb(0.618 * label % 1, 0.45 + 0.25 * (label % 3), 0.9)
    return ClassStyle(f"class {label}", "#" + bytes(round(255 * part) for part in rgb).hex())
