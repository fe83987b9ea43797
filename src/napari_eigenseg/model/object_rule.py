"""How a class becomes objects, and which of them count as positive."""

import math
import operator
import re
from dataclasses import dataclass, fields, replace
from numbers import Integral, Real
from typing import Any, NamedTuple, Self, TypedDict, Unpack

from .legend import ClassStyle, Legend, style_of

OBJECT_STYLE = ClassStyle("object", style_of(1).colour)  # for objects that are of no class
POSITIVE_COLOUR, NEGATIVE_COLOUR = "#d55e00", "#0072b2"  # red and blue, as in QuPath
STAINS = ("auto", "none", "H-DAB", "H&E")
Spacing = tuple[float, ...] | None  # along Z, Y and X in µm; None for sizes in pixels
# The columns whose names do not tell their unit, with the power of a length that each is.
_LENGTH_POWERS = {
    "equivalent_diameter_area": 1,
    "perimeter": 1,
    "axis_major_length": 1,
    "axis_minor_length": 1,
    "surface_area": 2,
}
_COMPARISONS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


class RuleOptions(TypedDict, total=False):
    """The options of an `ObjectRule`, beside its class."""

    split: float | None
    fill_holes: bool
    min_size: float | None
    max_size: float | None
    exclude_border: bool
    border_class: int | str | None
    ring: float | None
    stains: str
    positive: str | None


class Threshold(NamedTuple):
    """A condition on one column, whose text is such as "mean_GFP > 100"."""

    column: str
    comparison: str
    value: float

    @classmethod
    def parse(cls, text: str) -> Self:
        # The last comparison counts, as a channel's name may hold one too.
        parts = isinstance(text, str) and re.fullmatch(r"(.*\S)\s*([<>]=?)([^<>]+)", text.strip())
        try:
            if parts and math.isfinite(value := float(parts[3])):
                return cls(parts[1], parts[2], value)
        except ValueError:
            pass
        raise ValueError(
            f"positive must be a column, > or <, and a number, as in 'pixels > 50'; got {text!r}."
        )

    def __str__(self) -> str:
        return f"{self.column} {self.comparison} {float(self.value)!r}"

    def __call__(self, table: Any) -> Any:
        """Tell which rows are positive. One whose value is missing is not."""
        if self.column not in table:
            raise ValueError(
                f"The positive rule needs the column {self.column!r}, but the objects have: "
                f"{', '.join(table)}. Columns that start with ring_ need a ring."
            )
        return _COMPARISONS[self.comparison](table[self.column], self.value)


@dataclass(frozen=True)
class ObjectRule:
    """How objects are found and measured. `Model.with_objects` stores one in a model.

    Lengths and sizes are in µm, µm² or µm³, or in pixels if the image has no spacing.

    Parameters
    ----------
    label : int, optional
        The class to split. None takes labels that are objects already.
    split : float, optional
        How readily clumps are split, from 0 (never) to 1. None is 0.5 for a class, and 0 for
        labels that are objects already.
    fill_holes : bool
        Give each object the holes that it alone encloses.
    min_size, max_size : float, optional
        Drop objects of a smaller or larger area or volume. With no ``min_size``, specks are
        dropped; 0 keeps them.
    exclude_border : bool
        Drop objects that touch the edge of the image.
    border_class : int, optional
        A class that separates objects and is shared out among them. By default, the one that is
        named "border"; 0 for none.
    ring : float, optional
        Also measure a ring of this width around each object.
    stains : {"auto", "none", "H-DAB", "H&E"}
        Whose optical densities to measure in an RGB image. "auto" gives haematoxylin, eosin and
        DAB if it is brightfield.
    positive : str, optional
        A threshold on any column, such as ``"mean_GFP > 100"``.

    Examples
    --------
    >>> from skimage.data import coins
    >>> from napari_eigenseg import fit
    >>> fit([coins()], 2).with_objects(2, min_size=200).object_rule.min_size
    200.0
    """

    label: int | None = None
    split: float | None = None
    fill_holes: bool = False
    min_size: float | None = None
    max_size: float | None = None
    exclude_border: bool = False
    border_class: int | None = None
    ring: float | None = None
    stains: str = "auto"
    positive: str | None = None

    def __post_init__(self) -> None:
        for name, least in (("label", 1), ("border_class", 0)):
            if (value := getattr(self, name)) is not None:
                if not isinstance(value, Integral) or value < least:
                    raise ValueError(f"{name} must be a class's label; got {value!r}.")
                object.__setattr__(self, name, int(value))
        for name in ("split", "min_size", "max_size", "ring"):
            if (value := getattr(self, name)) is not None:
                most, words = (1, "0 to 1") if name == "split" else (1e30, "0 or more")
                if not isinstance(value, Real) or not 0 <= float(value) <= most:
                    raise ValueError(f"{name} must be a number, {words}; got {value!r}.")
                object.__setattr__(self, name, float(value))
        for name in ("fill_holes", "exclude_border"):
            if (value := getattr(self, name)) not in (True, False):
                raise ValueError(f"{name} must be True or False; got {value!r}.")
            object.__setattr__(self, name, bool(value))
        if self.max_size is not None and self.max_size <= (self.min_size or 0):
            raise ValueError(
                f"max_size must exceed min_size; got {self.max_size} and {self.min_size or 0}."
            )
        if self.label is not None and self.label == self.border_class:
            raise ValueError(f"Class {self.label} cannot be both the objects and their border.")
        if self.stains not in STAINS:
            raise ValueError(f"stains must be one of {', '.join(STAINS)}; got {self.stains!r}.")
        if self.positive is not None:
            Threshold.parse(self.positive)

    def respaced(self, old: Spacing, new: Spacing, is_volume: bool) -> Self:
        """Return the rule that picks the same pixels, if these have another spacing."""
        if old == new:
            return self
        factors = [b / a for a, b in zip(old or (1, 1, 1), new or (1, 1, 1), strict=True)]
        length, size = factors[-1], math.prod(factors[0 if is_volume else 1 :])

        def scaled(value: float | None, factor: float) -> float | None:
            return value and float(f"{value * factor:.12g}")

        positive = Threshold.parse(text) if (text := self.positive) else None
        if positive and (power := _LENGTH_POWERS.get(positive.column)):
            value = scaled(positive.value, length**power) or 0
            text = str(positive._replace(value=value))
        return replace(
            self,
            positive=text,
            min_size=scaled(self.min_size, size),
            max_size=scaled(self.max_size, size),
            ring=scaled(self.ring, length),
        )

    def converted(self, own: Spacing, other: Spacing, is_volume: bool) -> Self:
        """Return the rule for another image. Pixels with no spacing are as large as the rest."""
        return self if own and other else self.respaced(own, other, is_volume)

    def relabelled(self, moved: set[int], new: int) -> Self | None:
        """Follow classes that join another, or that are excluded if ``new`` is 0."""
        label = new if self.label in moved else self.label
        border = new if self.border_class in moved else self.border_class
        if not label:
            return None
        return replace(self, label=label, border_class=None if border == label else border)


def resolve_rule(
    saved: ObjectRule | None,
    legend: Legend | None,
    label: int | str | None,
    **options: Unpack[RuleOptions],
) -> ObjectRule:
    """Lay options over a saved rule, unless that is for another class. Names become labels."""
    known = [field.name for field in fields(ObjectRule)[1:]]
    if unknown := sorted(options.keys() - set(known)):
        raise ValueError(f"Objects have no option {unknown[0]!r}; there are {', '.join(known)}.")
    number = _label_of(label, legend)
    rule = saved if saved and number in (None, saved.label) else ObjectRule(number)
    changes: dict[str, Any] = dict(options)
    border = _label_of(changes.get("border_class", rule.border_class), legend)
    if border is None and rule.label is not None:
        named = (n for n, style in (legend or {}).items() if style.name.casefold() == "border")
        border = next((n for n in named if n != rule.label), None)
    if border and legend and border not in legend:
        raise no_such_class(border, legend)
    changes["border_class"] = border
    return replace(rule, **changes)


def no_such_class(which: object, labels: Any) -> ValueError:
    listed = ", ".join(map(str, list(labels)[:20])) or "all 0"
    return ValueError(f"There is no class {which!r}; the labels are {listed}.")


def _label_of(which: int | str | None, legend: Legend | None) -> int | None:
    if not isinstance(which, str):
        return which
    for label, style in (legend or {}).items():
        if style.name == which:
            return label
    if which.isdecimal():  # as from the command line
        return int(which)
    names = ", ".join(repr(style.name) for style in (legend or {}).values())
    raise ValueError(
        f"There is no class {which!r}; "
        + (f"the names are {names}." if names else "these labels have no names, so give a number.")
    )
