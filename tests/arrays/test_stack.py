"""Reading boxes."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from napari_eigenseg.arrays.stack import Box, Stack


@pytest.mark.parametrize("axes", ["TZYXS", "CTZYX", "XYCZT"])
@pytest.mark.parametrize("hidden_by", [None, "mask", "masked array"])
@pytest.mark.parametrize("shape", [(2, 5, 7), (1, 30, 4)])
def test_many_boxes_read_as_each_does_alone(axes, hidden_by, shape):
    rng, sizes = np.random.default_rng(0), {"T": 2, "Z": 3, "Y": 20, "X": 24, "C": 4, "S": 4}
    image = rng.integers(0, 9, [sizes[axis] for axis in axes], np.uint8)
    mask = rng.random([sizes[axis] for axis in axes if axis in "TZYX"]) > 0.2
    image = np.ma.masked_equal(image, 3) if hidden_by == "masked array" else image
    stack = Stack.of(image, axes, mask=mask if hidden_by == "mask" else None).with_channels([2, 0])
    corners = rng.integers((0, 0, -3, -3), (2, 3, 20, 24), (60, 4)).tolist()
    boxes = [Box(frame, tuple(start), shape) for frame, *start in corners]
    assert_array_equal(stack.read(boxes), np.hstack([stack.read([box]) for box in boxes]))
