"""Whatever the labels and the rule, the objects, their table and their counts agree."""

import numpy as np
import pytest
from fuzzing import DEPTH
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import ndimage as ndi

from napari_eigenseg import find_objects

RULES = st.fixed_dictionaries(
    {},
    optional={
        "split": st.sampled_from([0, 0.2, 1]),
        "fill_holes": st.booleans(),
        "min_size": st.sampled_from([0, 3, 20]),
        "max_size": st.sampled_from([21, 200, 1e9]),
        "exclude_border": st.booleans(),
        "border_class": st.sampled_from([0, 3]),
        "ring": st.sampled_from([0, 1, 3, 50]),
        "stains": st.sampled_from(["auto", "none"]),
        "positive": st.just("pixels > 30"),
    },
)


@st.composite
def classified_images(draw):
    """Return the classes 0 to 3, an image of them, and what describes both."""
    axes = "".join(draw(st.permutations(draw(st.sampled_from(["YX", "YX", "ZYX", "TYX", "TZYX"])))))
    sizes = {"T": [1, 2], "Z": [1, 2, 6]}
    shape = [draw(st.sampled_from(sizes.get(axis, [30, 17, 3, 2, 1]))) for axis in axes]
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    field = ndi.gaussian_filter(rng.normal(size=shape), draw(st.sampled_from([2, 0, 1])))
    classes = np.digitize(field, np.quantile(field, [0.1, 0.5, 0.9]))
    classes.flat[:2] = [2, 3][: classes.size]
    classes = classes.astype(draw(st.sampled_from(["u1", "i4", ">u2", "i8", "f4"])))
    image = (100 * field * draw(st.sampled_from([1, 0]))).astype("f4")
    image[rng.random(shape) < draw(st.sampled_from([0, 0.05]))] = np.nan
    spatial = len(axes.replace("T", ""))
    spacing = tuple(10 ** rng.uniform(-0.5, 0.5, spatial)) if draw(st.booleans()) else None
    return classes, image, {"axes": axes, "spacing": spacing}


@settings(max_examples=round(80 * DEPTH))
@given(classified_images(), RULES)
def test_objects_keep_to_their_rule(classified, rule):
    classes, image, description = classified
    if rule.get("border_class") and not (classes == 3).any():
        del rule["border_class"]
    if "ring" in rule:  # so far in pixels
        rule["ring"] *= max(description["spacing"] or [1])
    before = classes.copy()
    found = find_objects(classes, image, 2, **description, **rule)
    labels, table = np.asarray(found.labels), found.table
    assert_array_equal(classes, before)
    assert (labels.shape, labels.dtype) == (classes.shape, np.uint32)
    assert table["label"].tolist() == list(range(1, labels.max() + 1))
    assert table["pixels"].tolist() == np.bincount(labels.ravel())[1:].tolist()
    assert found.counts["objects"].sum() == len(table)

    sizes = table[next(name for name in ("volume_um3", "area_um2", "pixels") if name in table)]
    assert sizes.between(rule.get("min_size", 0) - 1e-9, rule.get("max_size", np.inf) + 1e-9).all()
    if rule.get("split") == 0 and not rule.get("fill_holes"):  # or speckle may be made solid
        assert np.isin(classes[labels > 0], [2, rule.get("border_class") or 2]).all()
    if rule.get("exclude_border"):
        for axis in map(description["axes"].index, "YX"):
            assert not labels.take([0, -1], axis).any()
    if "positive" in rule:
        assert table["positive"].tolist() == (table["pixels"] > 30).tolist()
    means = [np.ma.masked_invalid(image[labels == n]).mean(dtype=float) for n in table["label"][:3]]
    measured = table[next(name for name in table if name.startswith("mean_"))][:3]
    expected = [np.nan if mean is np.ma.masked else mean for mean in means]
    assert measured.tolist() == pytest.approx(expected, abs=1e-3, nan_ok=True)
