"""Whatever comes in, valid labels or a clear error come out."""

import warnings
from contextlib import contextmanager
from dataclasses import asdict

import dask.array as da
import numpy as np
import pytest
from fuzzing import DEPTH, is_ours
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from napari_eigenseg import SegmentationNote, fit, load_model, segment, suggest
from napari_eigenseg.settings import CONTROLS, DEFAULTS

DTYPES = ["bool", "u1", "i1", ">u2", "i2", "u4", "i8", "u8", "f2", "f4", ">f8"]
LIMITS = {"n_classes": 20, "n_landmarks": 80, "detail_size": 9, "n_components": 4}


def values_of(name):
    control = CONTROLS[name]
    if control.choices:
        # The network has tests of its own, and takes seconds for a stack.
        return st.sampled_from([choice for choice in control.choices if choice != "learned"])
    low, high = control.limits[0], LIMITS.get(name, control.limits[1])
    return st.integers(low, high) if control.whole else st.floats(low, high)


@st.composite
def requests(draw, extras=("", "", "mask", "scribbles", "spacing", "lazy")):
    letters = [
        "Y",
        "X",
        *draw(st.sets(st.sampled_from("TZ"))),
        *draw(st.sampled_from(["", "C", "S"])),
    ]
    axes = "".join(draw(st.permutations(sorted(letters))))
    sizes = {"T": [1, 2], "Z": [1, 2, 5], "C": [1, 2, 3, 19], "S": [1, 2, 3, 4]}
    shape = [draw(st.sampled_from(sizes.get(axis, [1, 2, 3, 17, 40, 70]))) for axis in axes]
    rng, dtype = (
        np.random.default_rng(draw(st.integers(0, 99))),
        np.dtype(draw(st.sampled_from(DTYPES))),
    )
    steps = np.indices(shape).sum(axis=0) // 9 % 3 * draw(st.sampled_from([0, 30]))
    image = (steps + rng.integers(0, draw(st.sampled_from([1, 2, 40])), shape)).astype(dtype)
    if dtype.kind == "f":
        image *= draw(st.sampled_from([1, -1, np.finfo(dtype).tiny, np.finfo(dtype).max / 128]))
        image[rng.random(shape) < draw(st.sampled_from([0, 0.02, 0.9]))] = draw(
            st.sampled_from([np.nan, np.inf])
        )
    label_shape = tuple(n for axis, n in zip(axes, shape, strict=True) if axis not in "CS")
    names = draw(st.sets(st.sampled_from(sorted(DEFAULTS)), max_size=4))
    options = {name: draw(values_of(name)) for name in sorted(names)} | {"axes": axes}
    extra = draw(st.sampled_from(extras))
    if extra == "mask":
        options["mask"] = rng.random(label_shape) < draw(st.sampled_from([0.01, 0.7]))
    elif extra == "scribbles":
        options["scribbles"] = rng.integers(1, 4, label_shape) * (rng.random(label_shape) < 0.2)
    elif extra == "spacing":
        options["spacing"] = 10 ** rng.uniform(-2, 2, len(set(axes) & set("ZYX")))
    return da.from_array(image, 16) if extra == "lazy" else image, options, label_shape


@contextmanager
def clear_errors_allowed():
    try:
        with warnings.catch_warnings(action="ignore", category=SegmentationNote):
            yield
    except ValueError as error:
        if not is_ours(error):
            raise


def check(result, image, options, label_shape):
    labels, confidence = np.asarray(result.labels), np.asarray(result.confidence)
    assert (labels.shape, labels.dtype) == (label_shape, np.uint16)
    assert set(np.unique(labels)) - {0} <= set(result.legend)
    assert labels.any()
    if "mask" in options:
        assert not labels[~options["mask"]].any()
    elif image.dtype.kind != "f" and "S" not in options["axes"]:
        assert labels.all()
    assert ((confidence >= 0) & (confidence <= 1)).all()
    assert np.isfinite(result.spectrum.eigenvalues).all()
    assert np.isfinite(result.spectrum.embedding).all()


@settings(max_examples=round(250 * DEPTH))
@given(requests())
def test_valid_labels_or_a_clear_error(request):
    image, options, _ = request
    result = None
    with clear_errors_allowed():
        result = segment(image, **options)
    if result:
        check(result, *request)


@settings(max_examples=round(20 * DEPTH))
@given(requests(extras=("", "mask", "spacing", "lazy")))
def test_suggestions_are_valid_and_their_settings_repeat_them(request):
    (image, options, _), results = request, []
    with clear_errors_allowed():
        results = suggest(image, **options)
    for result in results:
        check(result, *request)
    for result in results[1:][-1:]:
        with warnings.catch_warnings(action="ignore", category=SegmentationNote):
            again = segment(image, **options | asdict(result.settings))
        assert_array_equal(again.labels, result.labels)


@pytest.mark.parametrize(
    "scribbles",
    [
        [[[0, 0, 2, 0, 1, 0, 1, 0, 0, 0, 0, 3, 2, 0, 0, 0, 0]]] * 2,
        [[[3, 1], [0, 2], [0, 0]], [[3, 0], [0, 2], [0, 0]]],
    ],
)
def test_a_model_from_scribbles_on_equal_pixels_can_be_loaded(tmp_path, scribbles):
    scribbles = np.array(scribbles)
    options = {"axes": "XY", "features": "flat_field", "normalize": "none"}
    with warnings.catch_warnings(action="ignore", category=SegmentationNote):
        model = fit([*np.zeros(scribbles.shape, "u2")], scribbles=[*scribbles], **options)
    model.save(tmp_path / "model.json")
    assert load_model(tmp_path / "model.json").legend == model.legend


@settings(max_examples=round(40 * DEPTH))
@given(requests(extras=("scribbles", "")), st.data())
def test_a_model_of_several_images_labels_alike_once_it_is_saved(tmp_path_factory, request, data):
    (image, options, label_shape), model = request, None
    scribbles, axes = options.pop("scribbles", None), options["axes"]
    options |= {name: data.draw(values_of(name)) for name in ("features", "normalize")}
    # The others are the first, mirrored and dimmed; one is also blank.
    dimmed = image / 2 if image.dtype.kind == "f" else image // 2
    images = [image, np.flip(image, axes.index("X")), dimmed, np.zeros_like(image)]
    images = [each.astype(image.dtype) for each in images[: data.draw(st.integers(2, 4))]]
    if scribbles is not None:
        classes = (data.draw(st.sampled_from([(1, 2, 3), (1,), (2, 3), ()])) for _ in images)
        options["scribbles"] = [scribbles * np.isin(scribbles, c) if c else None for c in classes]
    with clear_errors_allowed():
        model = fit(images, **options)
    if model:
        model.save(path := tmp_path_factory.getbasetemp() / "model.json")
        loaded = load_model(path)
        for each in images[1:]:
            with clear_errors_allowed():
                result = model.apply(each, axes=axes)
                assert result.labels.shape == label_shape
                assert set(np.unique(result.labels)) - {0} <= set(model.legend)
                assert all(flag.reason for flag in result.flags)
                assert_array_equal(loaded.predict(each, axes=axes), result.labels)
