from .image.api import segment
from .image.model import Model, load_model
from .image.result import Result, SegmentationNote
from .image.settings import Settings
from .image.spectrum import Spectrum
from .points.error_report import ErrorReport
from .points.exact import ExactSpectralClustering
from .points.graphs import normalized_cut, ratio_cut
from .points.nystrom import NystromSpectralClustering
from .points.walk import RandomWalkSpectralClustering

__all__ = [
    "ErrorReport",
    "ExactSpectralClustering",
    "Model",
    "NystromSpectralClustering",
    "RandomWalkSpectralClustering",
    "Result",
    "SegmentationNote",
    "Settings",
    "Spectrum",
    "load_model",
    "normalized_cut",
    "ratio_cut",
    "segment",
]
