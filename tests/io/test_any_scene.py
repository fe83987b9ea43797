"""Whatever a file's scenes are called and however they are laid out, each can be reached."""

import numpy as np
import tifffile
from fuzzing import DEPTH
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from napari_eigenseg import list_scenes, read_image
from napari_eigenseg.arrays.axes import arrange
from napari_eigenseg.io.sources import list_sources, open_source, stem_of

NAMES = [
    "A1",
    "",
    "0",
    "1",
    "scene 0",
    "scene 1",
    "A1 scene 1",
    "B/2",
    "a::b",
    "é <b>",
    "=1+1",
    "*",
]
SCENES = st.tuples(
    st.sampled_from(NAMES),
    st.sampled_from(["YX", "CYX", "ZYX", "TYX", "ZCYX", "TCZYX", "YXS"]),
    st.sampled_from(["u1", "i2", "f4"]),
    st.sampled_from([None, (16, 16)]),
)
SIZES = {"T": 2, "Z": 5, "C": 2, "Y": 20, "X": 24, "S": 3}


@settings(max_examples=round(40 * DEPTH))
@given(st.lists(SCENES, min_size=1, max_size=4))
@example(scenes=[("", "YX", "u1", None), ("scene 0", "YX", "u1", None)])
def test_each_scene_is_read_by_index_by_name_and_by_a_batch(tmp_path_factory, scenes):
    path, written = tmp_path_factory.mktemp("scenes") / "a.ome.tif", []
    with tifffile.TiffWriter(path) as file:
        for number, (name, axes, dtype, tile) in enumerate(scenes):
            pixels = np.random.default_rng(number).integers(0, 99, [*map(SIZES.get, axes)])
            written.append((pixels := pixels.astype(dtype), axes))
            photometric = "rgb" if "S" in axes else "minisblack"
            metadata = {"Name": name, "axes": axes}
            file.write(pixels, tile=tile, photometric=photometric, metadata=metadata)
    names, sources = list_scenes(path), list_sources(path)
    assert len(set(names)) == len(sources) == len(scenes)
    assert not set("/:<>*") & set("".join(map(stem_of, sources)))
    for number, (pixels, axes) in enumerate(written):
        by_name, by_index = read_image(path, names[number]), read_image(path, number)
        for image in (by_name, by_index, open_source(sources[number])):
            assert_array_equal(arrange(np.asarray(image), image.axes, axes), pixels, strict=True)
