"""The choice of the GPU, which appears only where there is one."""

from concurrent.futures import Future
from importlib import import_module
from importlib.util import find_spec

from magicgui.widgets import CheckBox

from ...worker import Worker
from ..parts import tip

_TIP = (
    "Label on the NVIDIA GPU, which pays on large images and batches. Fitting, strokes and "
    "features other than colour stay on the CPU."
)


class GpuChoice:
    def __init__(self) -> None:
        self.box = CheckBox(text="Use the GPU", tooltip=tip(_TIP), visible=False)
        self.search = Worker(self.box.native)
        if find_spec("cupy"):  # importing it takes a second
            self.search.start(lambda _: import_module("cupy").is_available(), self._offer)

    @property
    def device(self) -> str:
        return "cuda" if self.box.value else "cpu"

    def _offer(self, found: Future[bool]) -> None:
        self.box.visible = not found.exception() and found.result()  # the driver may not match
