"""Spectral image segmentation, for napari, scripts and the command line."""

import lazy_loader

# Lazy, so that napari's start and `eigenseg --help` do not wait for NumPy and Numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
