"""Checking estimators' parameters."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any


def check_choice(name: str, value: Any, choices: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def check_number(name: str, value: Any, low: float, high: float, *, whole: bool = False) -> None:
    if not isinstance(value, Integral if whole else Real) or not low <= float(value) <= high:
        kind = "a whole number" if whole else "a number"
        raise ValueError(f"{name} must be {kind} from {low:g} to {high:g}; got {value!r}.")


def check_clusters(n_clusters: Any, rows: int) -> None:
    if n_clusters is not None:
        check_number(
            f"With n_samples={rows}, n_clusters", n_clusters, 1, min(rows, 1000), whole=True
        )
