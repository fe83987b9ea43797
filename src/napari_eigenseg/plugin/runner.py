"""The progress bar, Cancel button and status line of a running job."""

from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from time import monotonic
from typing import Any

from magicgui.widgets import Container, Label, ProgressBar, PushButton
from psygnal import Signal
from qtpy.QtCore import QEventLoop, QTimer

from ..image.stages import Progress
from .job import Job
from .parts import plain_text, row

_POLL_MS = 10


class Runner(Container[Any]):
    """Runs one job at a time, and hands its outcome over on the main thread."""

    busy_changed = Signal(bool)

    def __init__(self) -> None:
        self.bar = ProgressBar(max=100)
        self.cancel_button = PushButton(text="Cancel", tooltip="Stop; no layer is changed.")
        self.status = Label()
        self._row = row(self.bar, self.cancel_button)
        super().__init__(widgets=[self._row, self.status], labels=False)
        self.margins = (0, 0, 0, 0)
        self._row.hide()
        plain_text(self.status.native)
        self._job: Job | None = None
        self._outcome: Future[Any] | None = None
        self._timer = QTimer(self.native)
        self._timer.timeout.connect(self._poll)
        self.cancel_button.clicked.connect(self.cancel)

    def start(self, work: Callable[[Progress], Any], finish: Callable[[Any], str]) -> None:
        """Drop any earlier job. ``finish`` receives the outcome and returns the status to show."""
        self.cancel()
        self._job, self._finish, self._outcome = Job(work), finish, Future()
        self._set_busy(True, "")

    def refuse(self, error: Exception) -> None:
        """Show why something could not be done. A running job goes on."""
        refusal: Future[Any] = Future()
        self._fail(refusal, error)
        if self._job is None:
            self._outcome = refusal

    def cancel(self) -> None:
        """Stop the job, and be ready for the next at once."""
        if self._job is not None and self._outcome is not None:
            self._job.cancel()
            self._outcome.cancel()
            self._set_busy(False, "Cancelled.")

    def wait(self, timeout: float) -> Any:
        """Keep the window alive until the job ends; return its outcome or raise its error."""
        if self._outcome is None:
            raise CancelledError("Nothing has been run.")
        outcome, deadline = self._outcome, monotonic() + timeout
        while not outcome.done() and monotonic() < deadline:
            loop = QEventLoop()
            QTimer.singleShot(_POLL_MS // 2, loop.quit)
            loop.exec()
        return outcome.result(0)

    def _poll(self) -> None:
        job, outcome = self._job, self._outcome
        if job is None or outcome is None:
            return
        if not job.future.done():
            stage, fraction = job.progress
            self.bar.value = round(100 * fraction)
            self.bar.native.setFormat(f"{stage} %p%")
            return
        self._set_busy(False, "")
        try:
            self.status.value = self._finish(job.future.result())
        except Exception as error:  # whatever went wrong, the user must see it
            self._fail(outcome, error)
        else:
            outcome.set_result(job.future.result())

    def _fail(self, outcome: Future[Any], error: Exception) -> None:
        self.status.value = (
            str(error) if isinstance(error, ValueError | OSError) else f"Failed: {error!r}"
        )
        outcome.set_exception(error)

    def _set_busy(self, busy: bool, status: str) -> None:
        if busy:
            self._timer.start(_POLL_MS)
        else:
            self._timer.stop()
            self._job = None
        self.bar.value, self.status.value, self._row.visible = 0, status, busy
        self.busy_changed.emit(busy)
