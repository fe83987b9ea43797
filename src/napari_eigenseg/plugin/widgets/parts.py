"""Small pieces that the widgets are built from."""

from collections.abc import Callable, Mapping
from typing import Any

from magicgui.types import FileDialogMode
from magicgui.widgets import ComboBox, Container, FileEdit, PushButton, Select
from qtpy.QtCore import QEvent, QSize, Qt
from qtpy.QtWidgets import (
    QAbstractSpinBox,
    QComboBox,
    QLabel,
    QMenu,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)
from superqt import QCollapsible


def tip(text: str) -> str:
    return f"<p>{text}</p>"  # Qt wraps only rich text


def button(text: str, tooltip: str, action: Callable[[], Any]) -> PushButton:
    widget = PushButton(text=text, tooltip=tip(tooltip))
    widget.clicked.connect(lambda: action())
    return widget


def folder_input(label: str, tooltip: str) -> FileEdit:
    widget = FileEdit(mode=FileDialogMode.EXISTING_DIRECTORY, label=label, tooltip=tip(tooltip))
    widget.choose_btn.text, widget.line_edit.min_width, widget.line_edit.min_height = "…", 60, 22
    return widget


def plain_text(label: QLabel, wrap: bool = True) -> QLabel:
    """Make a label fill its row and show names as they are, never as markup."""
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(wrap)
    label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    return label


def form(*widgets: Any, labels: bool = True) -> Container[Any]:
    widget: Container[Any] = Container(labels=labels)
    widget.extend(widgets)  # unlike the constructor, this lines the labels up
    widget.margins = (0, 0, 0, 0)
    widget.native.layout().setSpacing(3)
    return widget


def row(*widgets: Any, label: str = "") -> Container[Any]:
    widget = Container(widgets=widgets, layout="horizontal", labels=False, label=label)
    widget.margins = (0, 0, 0, 0)
    widget.native.layout().setSpacing(3)
    return widget


def native(widget: Any) -> QWidget:
    return widget if isinstance(widget, QWidget) else widget.native


def column(*widgets: Any, grows: Any = None, holder: QWidget | None = None) -> QWidget:
    """Stack Qt or magicgui widgets from the top. Spare height goes to one, or else below them."""
    holder = holder or QWidget()
    layout = QVBoxLayout(holder)
    layout.setContentsMargins(2, 2, 2, 2)
    layout.setSpacing(3)
    for widget in widgets:
        layout.addWidget(native(widget), stretch=int(widget is grows))
    if grows is None:
        layout.addStretch()
    return holder


def menu_button(text: str, actions: Mapping[str, Callable[[], Any]]) -> PushButton:
    widget = PushButton(text=text)
    holder: QPushButton = widget.native
    holder.setMenu(_Menu(holder, actions))
    return widget


class _Menu(QMenu):
    """It holds its actions, as PySide would keep a connected `partial` and its widget alive."""

    def __init__(self, parent: QWidget, actions: Mapping[str, Callable[[], Any]]) -> None:
        super().__init__(parent)
        self._actions = {self.addAction(title): action for title, action in actions.items()}
        self.triggered.connect(self._act)

    def _act(self, entry: Any) -> None:
        self._actions[entry]()


class Fold(QCollapsible):
    """Its arrow is a letter, since an icon would not follow the theme."""

    def __init__(self, title: str, content: Any) -> None:
        super().__init__()
        self.toggleButton().setIconSize(QSize(0, 0))  # superqt fails on PySide6's empty icons
        self.setDuration(0)
        self.addWidget(native(content))
        for part in (self, self.content()):
            if layout := part.layout():
                layout.setContentsMargins(0, 0, 0, 0)
        self.toggleButton().setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.toggled.connect(self._show_title)
        self.retitle(title)

    def retitle(self, title: str) -> None:
        self.title = title
        self._show_title(self.isExpanded())

    def _show_title(self, is_open: bool) -> None:
        self.setText(f"{'▾' if is_open else '▸'} {self.title}")


def narrow(choice: ComboBox) -> ComboBox:
    """Keep long names from widening the dock."""
    box = choice.native
    box.setSizeAdjustPolicy(box.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    return choice


def offer(choice: Any, choices: list[tuple[str, Any]]) -> None:
    """Give a list new entries, and keep its value if that is among them. It sends no signal."""
    chosen = choice.value
    with choice.changed.blocked():
        choice.choices = ()  # or entries that stay would keep their old places
        choice.choices = lambda _: choices
        if not isinstance(chosen, list) and chosen in choice.choices:
            choice.value = chosen


class TickList(Select):
    """A list whose chosen entries are ticked. A click anywhere on an entry turns it over."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.native.setSelectionMode(self.native.SelectionMode.MultiSelection)
        self.native.setStyleSheet("QListWidget::item:selected { background: transparent; }")
        self.native.setFixedHeight(66)
        self.native.itemSelectionChanged.connect(self.show_ticks)

    def show_ticks(self) -> None:
        for item in map(self.native.item, range(self.native.count())):
            item.setFlags(item.flags() & ~Qt.ItemFlag.ItemIsUserCheckable)
            item.setCheckState(
                Qt.CheckState.Checked if item.isSelected() else Qt.CheckState.Unchecked
            )


class Scroller(QScrollArea):
    """A column of widgets that scrolls only up and down, once it no longer fits."""

    def __init__(self, *widgets: Any, grows: Any = None) -> None:
        super().__init__()
        self._content = column(*widgets, grows=grows)
        for control in self._content.findChildren(QWidget):
            if isinstance(control, QAbstractSpinBox | QComboBox):
                control.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
                control.installEventFilter(self)
        self.setWidget(self._content)
        self.setWidgetResizable(True)
        self.setFrameShape(QScrollArea.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def eventFilter(self, watched: Any, event: Any) -> bool:
        is_control = isinstance(watched, QAbstractSpinBox | QComboBox)
        if event.type() == QEvent.Type.Wheel and is_control and not watched.hasFocus():
            event.ignore()  # the wheel should scroll the column, and change no setting in passing
            return True
        if event.type() == QEvent.Type.LayoutRequest:  # controls came or went
            self.updateGeometry()
        return super().eventFilter(watched, event)

    def sizeHint(self) -> QSize:
        return self.minimumSizeHint()

    def minimumSizeHint(self) -> QSize:
        return QSize(self._content.minimumSizeHint().width() + 16, 40)  # with the scroll bar


class LayerChoice(ComboBox):
    """A list of layers that keeps its choice when that layer is renamed."""

    def __init__(self, layers: Callable[[], list[Any]], optional: bool, **options: Any) -> None:
        none = [("none", False)] if optional else []
        super().__init__(
            choices=lambda _: none + [(item.name, item) for item in layers()], **options
        )
        narrow(self)

    def reset_choices(self, *_: Any) -> None:
        chosen = self.value
        with self.changed.blocked():
            super().reset_choices()
            if chosen in self.choices:
                self.value = chosen
        if self.value != chosen:
            self.changed.emit(self.value)
