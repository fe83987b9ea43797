"""The options that all rows of a table share, and saying how two sets of them differ."""

from dataclasses import asdict

import numpy as np

from ...model.object_rule import ObjectRule
from .inputs import Inputs
from .recipe import Record

_FLAGS = {"label": "--objects", "channels": "--channel"}


def reading_options(inputs: Inputs) -> Record:
    return {
        "axes": inputs.axes,
        "spacing": None if inputs.spacing is None else np.asarray(inputs.spacing, float).tolist(),
        "channels": list(inputs.channels) if inputs.channels else None,
        "masks": inputs.masks is not None,
    }


def contrast(earlier: Record, options: Record) -> str:
    """Return such as "--axes TYX, and this run has no --axes"."""
    old, new = _flat({name: earlier.get(name) for name in options}), _flat(options)
    names = [name for name in old | new if old.get(name) != new.get(name)]
    before, now = (" and ".join(_typed(n, each.get(n)) for n in names) for each in (old, new))
    return f"{before}, and this run has {now}"


def _flat(options: Record) -> Record:
    rule = asdict(ObjectRule()) | (options.get("objects") or {})
    return options | rule | {"objects": None}


def _typed(name: str, value: object) -> str:
    flag = _FLAGS.get(name, "--" + name.replace("_", "-"))
    if value is None or isinstance(value, bool):
        return flag if value else f"no {flag}"
    return f"{flag} {','.join(map(str, value)) if isinstance(value, list) else value}"
