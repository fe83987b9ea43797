"""Work that runs off the main thread."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any

from ..image.stages import Progress


class Job:
    """One run on a thread of its own.

    The widget polls it, so the thread never touches a Qt object that may be gone by then.
    """

    def __init__(self, work: Callable[[Progress], Any]) -> None:
        self.progress = ("Starting", 0.0)
        self._cancelled = threading.Event()
        pool = ThreadPoolExecutor(1, thread_name_prefix="eigenseg")
        self.future = pool.submit(work, self._report)
        pool.shutdown(wait=False)

    def cancel(self) -> None:
        """Stop the work at its next report."""
        self._cancelled.set()

    def _report(self, stage: str, fraction: float) -> None:
        if self._cancelled.is_set():
            raise CancelledError
        self.progress = (stage, fraction)
