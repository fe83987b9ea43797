"""The fourth step: one model over a folder, and back to the images that it is unsure of."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from magicgui.widgets import CheckBox, Label
from psygnal import Signal
from qtpy.QtCore import Qt, QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QListWidget, QListWidgetItem, QMessageBox, QWidget

from ....io.sources import identity_of
from ...jobs.tasks import batching, opening
from ...layers.source import file_of
from ..inputs.choices import parse_spacing
from ..parts import button, column, folder_input, form, plain_text, row, tip
from ..shared.session import Session

if TYPE_CHECKING:
    from ....io.batch.outcome import BatchReport

_SOURCE = Qt.ItemDataRole.UserRole
_MOST_LISTED = 500  # the report has them all
_TIPS = {
    "images": "A folder of images like those that the model was fitted on.",
    "masks": "Optional: a folder with a mask for each image, of the same name.",
    "output": "Where to put the labels, a picture of each, the tables and the report.",
    "subfolders": "Label the images in its subfolders too.",
    "run": "Label every image in the folder. Click again to go on after an interruption.",
    "apply": "Label the selected images with the model, unchanged.",
    "report": "Show each image's picture and numbers in your browser, the doubtful ones first.",
    "problems": "Click a flagged image to open it and add strokes. Then run the batch again.",
}


class BatchStep(QWidget):
    opened = Signal()  # a flagged image, which now wants strokes

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._report_path: Path | None = None
        self._typed: dict[str, str] = {}  # what the latest batch read its files with
        self.origin = Label()
        plain_text(self.origin.native).setFixedHeight(106)
        self.origin.native.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.images, self.masks, self.output = (
            folder_input(label, _TIPS[name])
            for name, label in (("images", "Images"), ("masks", "Masks"), ("output", "Results"))
        )
        self.masks.line_edit.native.setPlaceholderText("optional")
        self.subfolders = CheckBox(text="With subfolders", tooltip=tip(_TIPS["subfolders"]))
        self.run_button = button("Run batch", _TIPS["run"], partial(session.attempt, self.run))
        self.report_button = button("Open report", _TIPS["report"], self._open_report)
        self.apply_button = button("Apply to the selected images", _TIPS["apply"], session.apply)
        self.report_button.enabled = False
        self.problems = QListWidget()
        self.problems.setWordWrap(True)
        self.problems.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.problems.setToolTip(tip(_TIPS["problems"]))
        self.problems.setMinimumHeight(40)
        self.problems.setStyleSheet("QListWidget::item { padding: 3px; }")
        column(
            self.origin,
            form(self.images, self.subfolders, self.masks, self.output),
            row(self.run_button, self.report_button),
            self.problems,
            self.apply_button,
            grows=self.problems,
            holder=self,
        )
        # This step has the whole column, so it must not make the others, which share it, taller.
        self.setMinimumHeight(100)
        self.problems.itemClicked.connect(self._open_flagged)
        self.images.changed.connect(self._propose_output)
        session.delivered.connect(self.refresh)
        session.inputs.switched.connect(self.refresh)
        session.runner.busy_changed.connect(self._show_busy)

    def showEvent(self, event: Any) -> None:
        self.refresh()
        super().showEvent(event)

    def refresh(self) -> None:
        try:
            model, recipe = self._session.model()
        except ValueError as error:
            self.origin.value = str(error)
            return
        name = Path(recipe.model_path).name if recipe.model_path else "Model"
        text = f"{name}: {', '.join(style.name for style in model.legend.values())}."
        if (rule := model.object_rule) and rule.label in model.legend:
            text += f" Counts the objects of {model.legend[rule.label].name}"
            text += f", positive if {rule.positive}." if rule.positive else "."
        with suppress(ValueError):  # running the batch says what is wrong
            if size := self._session.inputs.typed(self._session.images_of_model()).get("spacing"):
                text += f" Pixels of {size} µm, as typed."
        self.origin.value = f"{text} {model.normalization}"

    def run(self) -> None:
        """Start a batch. Axes and spacing that were typed in overrule those of the files."""
        images, masks, output = (
            f.line_edit.value.strip() for f in (self.images, self.masks, self.output)
        )
        session, (model, recipe) = self._session, self._session.model()
        if not images or not output:
            raise ValueError("Choose a folder of images, and one for the results.")
        if not model.signature.spacing and (
            coarse := next((s for s in recipe.sources if s.level), None)
        ):
            raise ValueError(
                f"The model is for level {coarse.level} of '{coarse.layer.name}', and a batch "
                "labels the finest. Give that image its pixel size, so that the sizes can match."
            )
        typed = session.inputs.typed(session.images_of_model())
        has_mask = any(mask is not None for mask in recipe.masks) or session.inputs.mask.value
        if has_mask and not masks:
            question = (
                "You used a mask, but there is no folder of masks. The batch would label each "
                "image whole, and count what lies outside your mask too."
            )
            if not self._ask(question, "Label whole images"):
                return
        overwrite = False
        if Path(output, "records").exists():
            question = (
                f"{Path(output).name} already holds results. Replace them, or keep them and do "
                "only the other images?"
            )
            if not (answer := self._ask(question, "Replace", "Keep")):
                return
            overwrite = answer == "Replace"
        options = {
            "masks": masks or None,
            "recursive": self.subfolders.value,
            "overwrite": overwrite,
            "device": session.gpu.device,
            "axes": typed.get("axes"),
            "spacing": parse_spacing(typed.get("spacing", "")),
        }
        self._typed = typed
        session.start(lambda: batching(model, images, output, **options), [], self._show_report)

    def _ask(self, question: str, *answers: str) -> str | None:
        box = QMessageBox(
            QMessageBox.Icon.Question, "Batch", question, QMessageBox.StandardButton.Cancel, self
        )
        box.setTextFormat(Qt.TextFormat.PlainText)
        buttons = {box.addButton(text, QMessageBox.ButtonRole.AcceptRole): text for text in answers}
        box.exec()
        box.deleteLater()
        return next((text for each, text in buttons.items() if each is box.clickedButton()), None)

    def _propose_output(self) -> None:
        folder = Path(self.images.line_edit.value.strip())
        if folder.name and folder.is_dir() and not self.output.line_edit.value.strip():
            self.output.value = folder.with_name(f"{folder.name} results")

    def _show_report(self, report: "BatchReport") -> None:
        self._report_path, self.report_button.enabled = report.report_path, True
        self.problems.clear()
        flagged = {
            source: " ".join(flag.reason for flag in flags)
            for source, flags in report.flagged.items()
        }
        for source, reason in [*(flagged | report.failed | report.ignored).items()][:_MOST_LISTED]:
            item = QListWidgetItem(
                f"{report.names.get(source, Path(source).name)}: {reason}", self.problems
            )
            item.setData(_SOURCE, source if source in flagged else None)

    def _open_report(self) -> None:
        if self._report_path:
            QDesktopServices.openUrl(QUrl.fromLocalFile(str(Path(self._report_path).resolve())))

    def _open_flagged(self, item: QListWidgetItem) -> None:
        source, session = item.data(_SOURCE), self._session
        if not (source and session.require_idle()):
            return
        typed = session.inputs.choices[session.inputs.layers[0]] if session.inputs.layers else {}
        carried = self._typed | {name: typed[name] for name in typed.keys() & {"channels"}}

        def show(_: Any) -> None:
            image = next(
                x for x in session.inputs.image.choices if file_of(x) == identity_of(source)
            )
            session.inputs.choices[image].update(carried | session.inputs.choices[image])
            session.viewer.layers.selection.active = image
            session.inputs.refresh()
            session.show_image()
            session.viewer.fit_to_view()
            session.apply(then=lambda _: self.opened.emit())

        if identity_of(source) in map(file_of, session.inputs.image.choices):
            show(None)
        else:
            session.start(lambda: opening(source), [], show)

    def _show_busy(self, busy: bool) -> None:
        self.run_button.enabled = self.apply_button.enabled = not busy
