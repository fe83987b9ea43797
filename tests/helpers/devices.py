"""A stand-in for a GPU."""

from napari_eigenseg.arrays.device import Device


class BrokenGpu(Device):
    """Any work that reaches it fails."""

    name = "cuda"

    def upload(self, values):
        raise NotImplementedError
