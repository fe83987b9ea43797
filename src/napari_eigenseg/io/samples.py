"""The sample images: two real micrographs and three phantoms."""

from importlib.resources import as_file, files
from typing import NamedTuple

from ..spectral.compiled import Array
from . import phantoms
from .read import read_file

_PHANTOMS = {"nuclei": phantoms.nuclei, "grains": phantoms.grains, "spheres": phantoms.spheres}
_MICROGRAPHS = {"immunohistochemistry": None, "cell": (0.107, 0.107)}  # spacing in µm, if known


class Sample(NamedTuple):
    image: Array
    axes: str
    truth: Array | None
    spacing: tuple[float, ...] | None


def load_sample(name: str) -> Sample:
    """Read or generate a sample. sample_data/README.md has the credits."""
    if name in _PHANTOMS:
        return Sample(*_PHANTOMS[name]())
    if name not in _MICROGRAPHS:
        names = ", ".join([*_MICROGRAPHS, *_PHANTOMS])
        raise ValueError(f"There is no sample {name!r}; there are {names}.")
    with as_file(files("napari_eigenseg_assets") / "sample_data" / f"{name}.png") as path:
        pixels, axes = read_file(path)
    return Sample(pixels, str(axes), None, _MICROGRAPHS[name])
