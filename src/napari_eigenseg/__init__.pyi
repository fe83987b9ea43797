from .image.api import segment
from .image.model import Model, load_model
from .image.result import Result, SegmentationNote
from .image.settings import Settings
from .image.spectrum import Spectrum

__all__ = ["Model", "Result", "SegmentationNote", "Settings", "Spectrum", "load_model", "segment"]
