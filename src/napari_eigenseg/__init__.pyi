from .image.api import fit, segment
from .image.micrograph import Micrograph
from .image.model import Model, load_model
from .image.result import Result, SegmentationNote
from .image.settings import Settings
from .image.spectrum import Spectrum
from .image.tables import class_table, object_table
from .io.batch import run_batch
from .io.csv import write_csv
from .io.read import read_image
from .io.write_labels import write_labels
from .points.error_report import ErrorReport
from .points.exact import ExactSpectralClustering
from .points.graphs import normalized_cut, ratio_cut
from .points.nystrom import NystromSpectralClustering
from .points.walk import RandomWalkSpectralClustering

__all__ = [
    "ErrorReport",
    "ExactSpectralClustering",
    "Micrograph",
    "Model",
    "NystromSpectralClustering",
    "RandomWalkSpectralClustering",
    "Result",
    "SegmentationNote",
    "Settings",
    "Spectrum",
    "class_table",
    "fit",
    "load_model",
    "normalized_cut",
    "object_table",
    "ratio_cut",
    "read_image",
    "run_batch",
    "segment",
    "write_csv",
    "write_labels",
]
