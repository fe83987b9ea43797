"""The napari interface: the only package that imports napari, magicgui or Qt."""
