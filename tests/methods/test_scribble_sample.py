"""The pixels that a scribble fit reads."""

import numpy as np

from napari_eigenseg.arrays.scribbles import Scribbles
from napari_eigenseg.arrays.stack import Stack
from napari_eigenseg.methods.scribbles.sample import Sample


def test_more_strokes_leave_a_large_images_patches_where_they_are():
    stack, patches = Stack.of(np.zeros((4096, 4096), np.uint8), "YX"), []
    for count in (10, 30):
        strokes = Scribbles(stack.shape, 999 * np.arange(count), 1 + np.arange(count) % 2)
        sample = Sample.of([stack], [strokes], np.random.default_rng(0))
        patches.append({*map(tuple, sample.places[sample.targets < 0] // 32)})
    assert len(patches[0] & patches[1]) > 0.8 * len(patches[0])
