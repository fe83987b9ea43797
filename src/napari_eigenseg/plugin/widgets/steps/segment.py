"""The first step: a result from one click, and others to choose from."""

from dataclasses import asdict
from functools import partial
from typing import cast

from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QIcon, QImage, QPixmap
from qtpy.QtWidgets import QGridLayout, QSizePolicy, QStackedWidget, QToolButton, QWidget

from ....settings import CONTROLS
from ...jobs.plans import planning
from ...jobs.suggestions import Suggestion, suggesting
from ...jobs.tasks import Work
from ..parts import Fold, Scroller, button, column, form, row, tip
from ..shared.session import Session

_FIRST = ("target", "method", "n_classes")
_COLUMNS, _MOST = 3, 6
_TIPS = {
    "segment": "Find the classes or regions, and add them as a labels layer. Key: S",
    "suggest": "Show up to six different results to choose from.",
    "back": "Return to the controls. The result stays.",
    "described": "Click to change the axes, the pixel size or the channels.",
}


class SegmentStep(QStackedWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, inputs = session, session.inputs
        self.segment_button = button("Segment", _TIPS["segment"], session.run)
        self.suggest_button = button("Suggest", _TIPS["suggest"], self.suggest)
        self.back_button = button("Back", _TIPS["back"], partial(self.setCurrentIndex, 0))
        first, more, advanced = (
            [field.widget for name, field in session.fields.items() if _place(name) == place]
            for place in ("first", "more", "advanced")
        )
        self.described = Fold("", inputs.details)
        self.described.toggleButton().setToolTip(tip(_TIPS["described"]))
        self.more = Fold(
            "More options",
            column(
                form(*more, inputs.extent, inputs.mask, inputs.scribbles),
                session.preview.box,
                session.gpu.box,
                Fold("Advanced", form(*advanced)),
            ),
        )
        go = row(self.segment_button, self.suggest_button)
        go.native.layout().setStretch(0, 2)
        go.native.layout().setStretch(1, 1)
        self.segment_button.native.setStyleSheet("font-weight: bold;")
        controls = form(inputs.several, inputs.reading, *first)
        self.addWidget(Scroller(self.described, controls, go, self.more))

        self._suggestions: list[Suggestion] = []
        self.thumbnails = [_Thumbnail() for _ in range(_MOST)]
        grid = QGridLayout(gallery := QWidget())
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(2)
        for number, thumbnail in enumerate(self.thumbnails):
            grid.addWidget(thumbnail, *divmod(number, _COLUMNS))
            thumbnail.clicked.connect(self._take)
        self.addWidget(column(gallery, self.back_button, grows=gallery))
        inputs.described.connect(self._describe)
        inputs.switched.connect(self._close_suggestions)
        inputs.recalibrated.connect(self._close_suggestions)  # their detail sizes no longer hold
        session.runner.busy_changed.connect(self._show_busy)

    def suggest(self) -> None:
        """Start making thumbnails of other results for the current image."""

        def prepare() -> Work:
            inputs = self._session.teaching.read()
            if any(inputs.scribbles):
                raise ValueError(
                    "Your strokes settle the classes. For suggestions, set Scribbles to none "
                    "under More options."
                )
            first = inputs._replace(
                sources=inputs.sources[:1], masks=inputs.masks[:1], scribbles=[[]]
            )
            return suggesting(planning(first, self._session.settings))

        self._session.start(prepare, then=self._show_suggestions)

    def _show_suggestions(self, suggestions: list[Suggestion]) -> None:
        self._suggestions = suggestions
        for number, thumbnail in enumerate(self.thumbnails):
            thumbnail.show_suggestion(suggestions[number] if suggestions[number:] else None)
        self.setCurrentIndex(1)

    def _close_suggestions(self) -> None:
        self.setCurrentIndex(0)

    def _take(self) -> None:
        number = self.thumbnails.index(cast("_Thumbnail", self.sender()))
        for place, thumbnail in enumerate(self.thumbnails):
            thumbnail.setChecked(place == number)
        settings = asdict(self._suggestions[number].settings)
        del settings["method"]  # which was left to auto, or is as the control shows it
        self._session.configure(quietly=True, **settings)
        self._session.run()

    def _describe(self, words: str, needs_look: bool) -> None:
        self.described.retitle(words)
        if needs_look:
            self.described.expand(animate=False)

    def _show_busy(self, busy: bool) -> None:
        self.segment_button.enabled = self.suggest_button.enabled = not busy


class _Thumbnail(QToolButton):
    def __init__(self) -> None:
        super().__init__()
        self.setCheckable(True)
        self.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
        self.setStyleSheet(
            "QToolButton { font-size: 10px; padding: 0; border: 2px solid transparent; }"
            "QToolButton:checked { border-color: #e69f00; }"
        )
        policy = QSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        policy.setRetainSizeWhenHidden(True)
        self.setSizePolicy(policy)

    def show_suggestion(self, suggestion: Suggestion | None) -> None:
        self.setVisible(suggestion is not None)
        self.setChecked(False)
        if suggestion:
            height, width, _ = suggestion.picture.shape
            picture = QImage(
                suggestion.picture.tobytes(), width, height, 3 * width, QImage.Format.Format_RGB888
            )
            self.setIcon(QIcon(QPixmap.fromImage(picture)))
            self.setText(suggestion.title)

    def resizeEvent(self, event: object) -> None:
        caption = 2 * self.fontMetrics().height() + 10
        self.setIconSize(QSize(self.width() - 6, min(self.height() - caption, self.width())))


def _place(name: str) -> str:
    return "first" if name in _FIRST else "advanced" if CONTROLS[name].advanced else "more"
