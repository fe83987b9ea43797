"""Running work on all cores."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numba

from .progress import Report, ignore

_Item = TypeVar("_Item")
_Outcome = TypeVar("_Outcome")

# The cores that this process may use. Each holds one tile, so the cap also bounds memory.
THREADS = min(numba.config.NUMBA_NUM_THREADS, 16)  # type: ignore[attr-defined]


def map_threaded(
    work: Callable[[_Item], _Outcome], items: Sequence[_Item], report: Report = ignore
) -> list[_Outcome]:
    """Map in order, reporting the fraction done. If ``report`` raises, the rest is dropped."""
    outcomes = []
    pool = ThreadPoolExecutor(THREADS, thread_name_prefix="eigenseg")
    try:
        for outcome in pool.map(work, items):
            outcomes.append(outcome)
            report(len(outcomes) / len(items))
    finally:
        pool.shutdown(cancel_futures=True)
    return outcomes
