"""Saving and opening projects and models."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from qtpy.QtCore import QEvent, QObject
from qtpy.QtWidgets import QApplication, QFileDialog, QMessageBox

import napari_eigenseg

from ...io.project import ENDING, Project, read_project
from ...utils.progress import Progress
from ..jobs.extra_layers import components
from ..jobs.script import as_script
from ..jobs.tasks import Outcome
from ..layers.state import require_state
from ..worker import after_pause
from .parts import button, menu_button, row
from .projects import capturing, drawn_content, loading, restore
from .shared.session import Session
from .steps.batch import BatchStep

_MODELS, _PROJECTS = "Eigenseg model (*.json)", f"Eigenseg project (*{ENDING})"
_ANSWER = QMessageBox.StandardButton
_TIPS = {
    "save": "Save the model, strokes, masks, names, rules and the images' paths in one file.",
    "open": "Go on with a saved project. You can also drop it on the window.",
}


class FileMenu(QObject):
    def __init__(self, session: Session, batch: BatchStep) -> None:
        super().__init__(session.runner.native)
        self._session, self._batch = session, batch
        self._path = Path(f"project{ENDING}")
        self._saved: Any = []  # the strokes, as they were when last saved or opened
        self._docking = after_pause(self, 0, self._watch)  # a new dock is not yet in its window
        actions = {
            "Save model…": self._ask_to_save_model,
            "Load model…": self._ask_to_load_model,
            "Copy as Python": self.copy_script,
            "Show components": self.show_components,
        }
        self.save_button = button(
            "Save project…", _TIPS["save"], partial(session.attempt, self._ask_to_save)
        )
        self.open_button = button(
            "Open…", _TIPS["open"], partial(session.attempt, self._ask_to_open)
        )
        self.model_button = menu_button(
            "Model", {text: partial(session.attempt, action) for text, action in actions.items()}
        )
        self.row = row(self.save_button, self.open_button, self.model_button)

    def save_project(self, path: str | Path) -> None:
        """Start writing a project."""
        path, session, content = Path(path), self._session, drawn_content(self._session)
        folders = {
            name: getattr(self._batch, name).line_edit.value.strip()
            for name in ("images", "masks", "output")
        }

        def finish(_: Any) -> None:
            self._path, self._saved = path, content

        if session.require_idle():
            session.start(lambda: capturing(session, folders, path), [], finish)

    def open_project(self, path: str | Path) -> None:
        """Start reading a project. Its layers join those that are open."""
        path = Path(path)

        def read(_: Progress) -> Outcome:
            return Outcome(read_project(path), [], "")

        if self._session.require_idle():
            self._session.start(lambda: read, [], partial(self._load_images, path))

    def load_model(self, path: str | Path) -> None:
        self._session.load(napari_eigenseg.load_model(path), str(path))
        self._batch.refresh()
        self._session.say(
            f"Loaded {Path(path).name}. Under Batch, apply it to an image or a folder."
        )

    def copy_script(self) -> None:
        session = self._session
        if clipboard := QApplication.clipboard():
            clipboard.setText(as_script(require_state(session.result_layer()), session.viewer))
            session.say("Copied the script.")

    def show_components(self) -> None:
        """Start computing the current image's components."""
        session = self._session
        session.start(
            lambda: components(
                session.inputs.source(session.inputs.groups()[0]), session.model()[0]
            )
        )

    def watch_window(self) -> None:
        """Ask before napari closes over strokes that are not saved."""
        self._docking.start()

    def _watch(self) -> None:
        if (window := self.row.native.window()).inherits("QMainWindow"):
            window.installEventFilter(self)

    def eventFilter(self, watched: Any, event: Any) -> bool:
        is_closing = event.type() == QEvent.Type.Close and watched is self.row.native.window()
        if is_closing and not self._may_close():
            event.ignore()
            return True
        return False

    def _may_close(self) -> bool:
        if drawn_content(self._session) in ([], self._saved):
            return True
        answers = _ANSWER.Save | _ANSWER.Discard | _ANSWER.Cancel
        answer = QMessageBox.question(
            self.row.native,
            "Eigenseg",
            "Your strokes are not saved. Save the project first?",
            answers,
        )
        if answer != _ANSWER.Save:
            return answer == _ANSWER.Discard
        self._session.runner.cancel()
        self._session.attempt(self._ask_to_save)
        if self._session.runner.is_busy:
            with suppress(Exception):  # the status line gives the reason, and the window stays
                self._session.runner.wait(600)
        return bool(drawn_content(self._session) == self._saved)

    def _load_images(self, path: Path, project: Project) -> None:
        for source in project.missing():
            if source not in project.missing():  # it lay beside one that the user has shown
                continue
            name = Path(source).name
            found = QFileDialog.getOpenFileName(
                self.row.native, f"Where is {name}?", str(path.parent)
            )[0]
            if not found:
                raise ValueError(
                    f"The project needs {source}, which is missing. Nothing was opened."
                )
            project = project.relocated(source, Path(found))
        self._session.start(lambda: loading(project), [], partial(self._restore, path, project))

    def _restore(self, path: Path, project: Project, layers: Any) -> None:
        was_saved = drawn_content(self._session) in ([], self._saved)
        for name, folder in project.folders.items():
            getattr(self._batch, name).line_edit.value = folder
        restore(self._session, project, layers)
        self._path = path
        if was_saved:
            self._saved = drawn_content(self._session)

    def _ask_to_save(self) -> None:
        if name := QFileDialog.getSaveFileName(
            self.row.native, "Save the project", str(self._path), _PROJECTS
        )[0]:
            self.save_project(name if name.endswith(ENDING) else name + ENDING)

    def _ask_to_open(self) -> None:
        if name := QFileDialog.getOpenFileName(self.row.native, "Open a project", "", _PROJECTS)[0]:
            self.open_project(name)

    def _ask_to_save_model(self) -> None:
        model = self._session.model()[0]
        if name := QFileDialog.getSaveFileName(
            self.row.native, "Save the model", "model.json", _MODELS
        )[0]:
            model.save(name)

    def _ask_to_load_model(self) -> None:
        if name := QFileDialog.getOpenFileName(self.row.native, "Load a model", "", _MODELS)[0]:
            self.load_model(name)
