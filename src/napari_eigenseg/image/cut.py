"""What every kind of fit gives back for one number of classes."""

from typing import NamedTuple, Protocol

from ..spectral.compiled import Array
from .model import Model
from .settings import Settings
from .spectrum import Spectrum
from .stack import Stack
from .stages import Stages


class Cut(NamedTuple):
    labels: Array
    spectrum: Spectrum
    model: Model | None
    notes: tuple[str, ...]


class Fit(Protocol):
    """The part of a run that does not depend on the number of classes."""

    @property
    def stack(self) -> Stack: ...

    @property
    def settings(self) -> Settings: ...

    def cut(self, k: int | None, stages: Stages) -> Cut: ...
