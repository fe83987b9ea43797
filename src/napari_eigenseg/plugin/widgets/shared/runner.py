"""The progress bar, Cancel button and status line of a running job."""

from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from time import monotonic
from typing import Any

from magicgui.widgets import Container, Label, ProgressBar, PushButton
from psygnal import Signal
from qtpy.QtCore import QEventLoop, Qt, QTimer

from ....utils.progress import Progress
from ...worker import POLL_MS, Job, Worker, explain
from ..parts import Scroller, plain_text, row

_PATIENCE = 0.25  # seconds
_STATUS_HEIGHT = 42  # two lines; it never changes, so that no button moves when a message wraps


class Runner(Container[Any]):
    """Runs one job at a time, and hands its outcome over on the main thread."""

    busy_changed = Signal(bool)

    def __init__(self) -> None:
        self.bar = ProgressBar(max=100)
        self.cancel_button = PushButton(text="Cancel", tooltip="Stop; no layer is changed.")
        self.status = Label()
        self._row = row(self.bar, self.cancel_button)
        super().__init__(widgets=[self._row], labels=False)
        self._message = Scroller(self.status, grows=self.status)
        self.native.layout().addWidget(self._message)
        self.native.setFixedHeight(_STATUS_HEIGHT)
        self.margins = (0, 0, 0, 0)
        self._row.hide()
        plain_text(self.status.native).setAlignment(Qt.AlignmentFlag.AlignTop)
        self._outcome: Future[Any] | None = None
        self._worker = Worker(self.native)
        self.timer = self._worker.timer  # which ticks while a job runs
        self.timer.timeout.connect(self._show_progress)
        self.cancel_button.clicked.connect(self.cancel)

    @property
    def job(self) -> Job | None:
        return self._worker.job

    @property
    def is_busy(self) -> bool:
        return self._worker.job is not None

    def start(self, work: Callable[[Progress], Any], finish: Callable[[Any], str]) -> None:
        """Drop any earlier job. ``finish`` receives the outcome and returns the status to show."""
        if self._outcome is not None and self.is_busy:
            self._outcome.cancel()
        outcome: Future[Any] = Future()

        def hand_over(done: Future[Any]) -> None:
            self._set_busy(False, "")
            try:
                status = finish(done.result())
            except Exception as error:  # whatever went wrong, the user must see it
                self._fail(outcome, error)
            else:
                if self._outcome is outcome:  # or finishing has started, or refused, another job
                    self.status.value = status
                outcome.set_result(done.result())

        self._outcome, self._drawn = outcome, monotonic()
        self._worker.start(work, hand_over)
        self._set_busy(True, self.status.value)

    def refuse(self, error: Exception) -> None:
        """Show why something could not be done. A running job goes on."""
        refusal: Future[Any] = Future()
        self._fail(refusal, error)
        if not self.is_busy:
            self._outcome = refusal

    def cancel(self) -> None:
        """Stop the job, and be ready for the next at once."""
        if self.is_busy and self._outcome is not None:
            self._worker.cancel()
            self._outcome.cancel()
            self._set_busy(False, "Cancelled.")

    def wait(self, timeout: float) -> Any:
        """Keep the window alive until the job ends; return its outcome or raise its error."""
        if self._outcome is None:
            raise CancelledError("Nothing has been run.")
        outcome, deadline = self._outcome, monotonic() + timeout
        while not outcome.done() and monotonic() < deadline:
            loop = QEventLoop()
            QTimer.singleShot(POLL_MS, loop.quit)
            loop.exec()
        return outcome.result(0)

    def _show_progress(self) -> None:
        # A re-cut is over before a bar could be read, and each change of it redraws the window.
        if (job := self._worker.job) and monotonic() > self._drawn + _PATIENCE:
            (stage, fraction), self._drawn = job.progress, monotonic()
            self.bar.value, self.status.value, self._row.visible = round(100 * fraction), "", True
            self._message.hide()
            self.bar.native.setFormat(f"{stage} %p%")

    def _fail(self, outcome: Future[Any], error: Exception) -> None:
        self.status.value = explain(error)
        # A refusal's frames tell nothing, and would keep all that they refer to.
        outcome.set_exception(
            error.with_traceback(None) if isinstance(error, ValueError) else error
        )

    def _set_busy(self, busy: bool, status: str) -> None:
        self.bar.value, self.status.value, self._row.visible = 0, status, False
        self._message.show()
        self.busy_changed.emit(busy)
