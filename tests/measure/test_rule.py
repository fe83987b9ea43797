"""The object rule: its filters, its counts, its place in a model, and other tools' labels."""

import json

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scenes import discs, noisy
from skimage.measure import label

from napari_eigenseg import (
    Micrograph,
    ObjectRule,
    find_objects,
    fit,
    load_model,
    read_image,
    segment,
    write_labels,
)


def squares():
    """Return squares with sides of 4, 8 and 16, and one of 8 on the border."""
    mask = np.zeros((50, 100), bool)
    mask[5:9, 5:9] = mask[5:13, 20:28] = mask[20:36, 40:56] = mask[42:, 70:78] = True
    return mask


def test_what_each_filter_drops_is_counted():
    result = segment(squares(), 2, spacing=(0.5, 0.5))
    found = result.find_objects(2, min_size=10, max_size=50, exclude_border=True)
    assert found.table["area_um2"].tolist() == pytest.approx([16], abs=1)
    assert found.summary == "1 object (dropped: 1 too small, 1 too large, 1 on the border)"
    assert found.counts.iloc[0].to_dict() == pytest.approx(
        {"labelled_pixels": 5000, "objects": 1, "objects_per_mm2": 800}
        | {"dropped_small": 1, "dropped_large": 1, "dropped_border": 1}
    )


def test_density_counts_only_the_pixels_in_the_mask():
    mask = np.indices((50, 100))[1] < 60
    from_result = segment(squares(), 2, mask=mask).find_objects(2, min_size=0)
    for found in (from_result, find_objects(squares(), mask=mask, min_size=0)):
        assert found.counts["objects_per_megapixel"].tolist() == pytest.approx([1000])


def test_holes_are_filled_on_request():
    mask = squares()
    mask[26:30, 46:50] = False
    assert_array_equal(find_objects(mask, fill_holes=True, min_size=0).labels > 0, squares())
    assert_array_equal(find_objects(mask, fill_holes=False, min_size=0).labels > 0, mask)


def test_each_frame_has_its_positive_share():
    masks = np.stack([discs(4), discs(0), discs(5)])
    marker = np.stack([label(mask) for mask in masks])
    options = {"axes": "TYX", "channel_names": ["a>b"], "positive": "mean_a>b>3"}
    counts = find_objects(masks, marker, **options).counts
    assert counts["positive"].tolist() == [1, 0, 2]
    assert counts["positive_share"].tolist() == pytest.approx([0.25, np.nan, 0.4], nan_ok=True)


def test_the_rule_is_saved_and_follows_the_units_and_the_classes(tmp_path):
    image = noisy(squares(), 0.02)
    model = fit([image], 2, spacing=(0.5, 0.5)).rename(2, "tile")
    model = model.with_objects("tile", min_size=10).with_objects(2, positive="pixels > 100")
    model.save(tmp_path / "model.json")
    loaded = load_model(tmp_path / "model.json")
    assert loaded.object_rule == ObjectRule(2, min_size=10, positive="pixels > 100")
    for spacing in (None, (0.5, 0.5)):
        assert loaded.apply(image, spacing=spacing).object_table()["positive"].tolist() == [0, 1, 0]
    assert loaded.apply(image).objects(min_size=100).max() == 1
    assert loaded.apply(0 * image).find_objects().summary == "0 objects"
    assert loaded.merge(1, 2).object_rule.label == 1
    assert loaded.exclude(2).object_rule is loaded.with_objects(None).object_rule is None


@pytest.mark.parametrize("damage", [{"label": 7}, {"split": "x"}, {"ring": -1}, {"other": 1}])
def test_a_damaged_rule_is_refused(damage, tmp_path):
    saved = json.loads(fit([squares()], 2).with_objects(2).to_json())
    (tmp_path / "m.json").write_text(json.dumps(saved | {"objects": saved["objects"] | damage}))
    with pytest.raises(ValueError, match="cannot be read as a model"):
        load_model(tmp_path / "m.json")


@pytest.mark.parametrize("dtype", ["u2", ">i4", "f4"])
def test_another_tools_objects_keep_their_numbers(dtype):
    theirs = np.zeros((20, 30), dtype)
    theirs[2:9, 2:9], theirs[2:9, 9:15], theirs[15, 20], theirs[:3, 25:] = 700, 3, 12, 40
    assert_array_equal(find_objects(theirs).labels, theirs)
    table = find_objects(theirs, exclude_border=True, min_size=2).table
    assert (table["label"].tolist(), table["pixels"].tolist()) == ([3, 700], [42, 49])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Say which class"),
        ({"label": "cell"}, "no class 'cell'; the names are 'class 1', 'class 2'"),
        ({"label": 2, "split": 2}, "0 to 1; got 2"),
        ({"label": 2, "min_size": np.nan}, "0 or more; got nan"),
        ({"label": 2, "min_size": 9, "max_size": 3}, "must exceed"),
        ({"label": 2, "border_class": 2}, "both"),
        ({"label": 2, "border_class": 5}, "no class 5"),
        ({"label": 2, "smallest": 3}, "no option 'smallest'"),
        ({"label": 2, "positive": "pixels = 3"}, "got 'pixels = 3'"),
        ({"label": 2, "positive": "area > 3"}, "'area', but the objects have: label, pixels"),
        ({"label": 2, "stains": "H&E"}, "red, green and blue"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        segment(squares(), 2).object_table(**options)


def test_an_image_is_not_taken_for_labels():
    with pytest.raises(ValueError, match="whole numbers"):
        find_objects(noisy(squares(), 0.1))


def test_a_threshold_on_a_length_holds_for_an_image_with_no_spacing():
    image = noisy(np.hstack([discs(4, 5), discs(3, 10)]), 0.1)
    model = fit([image], 2, spacing=0.25).with_objects(2, positive="axis_major_length > 4")
    for spacing in (0.25, None):
        assert model.apply(image, spacing=spacing).object_table()["positive"].sum() == 3


def test_an_object_of_exactly_a_limit_is_kept():
    labels = np.pad(np.ones((5, 10), int), 2)
    for step, size in ((0.1, 0.5), (0.7, 24.5)):  # whose squares round up, and down
        for limit in ("min_size", "max_size"):
            assert find_objects(labels, spacing=step, split=0, **{limit: size}).labels.any()


def test_a_ring_counts_no_pixel_that_is_left_out():
    labels, mask = np.pad(np.ones((1, 2), int), ((0, 0), (5, 5))), np.arange(12)[None] < 8
    grey = np.full(labels.shape, 9, np.uint8)
    for image, options in (
        (None, {"mask": mask}),
        (grey, {"mask": mask}),
        (np.dstack([grey, 255 * mask]), {"axes": "YXS"}),
    ):
        assert find_objects(labels, image, ring=3, **options).table["ring_pixels"].tolist() == [4]


@pytest.mark.parametrize("step", [0.227, 1 / 3, 2 / 3])
def test_a_stored_ring_of_one_pixel_holds_in_other_units(step):
    image = noisy(squares(), 0.02)
    expected = segment(image, 2).object_table(2, ring=1)["ring_pixels"]
    for fitted, ring, applied in ((step, step, None), (None, 1, step)):
        model = fit([image], 2, spacing=fitted).with_objects(2, ring=ring)
        table = model.apply(image, spacing=applied).object_table()
        assert_array_equal(table["ring_pixels"], expected)


def test_the_spacing_of_a_label_file_can_be_overruled_by_an_array():
    labels = Micrograph(squares(), "YX", (1, 1))
    assert find_objects(labels, spacing=np.array([0.5, 0.5])).table["area_um2"].max() == 64


@pytest.mark.filterwarnings("ignore::napari_eigenseg.SegmentationNote")
@pytest.mark.parametrize("options", [{}, {"border_class": 3}])
def test_a_constant_image_has_no_objects(options):
    found = segment(np.zeros((40, 50), np.uint16), 3).find_objects(2, **options)
    assert found.counts[["labelled_pixels", "objects"]].to_numpy().tolist() == [[2000, 0]]


@pytest.mark.parametrize("ending", ["tif", "zarr"])
def test_density_leaves_out_what_saved_classes_left_out(ending, tmp_path):
    columns, path = np.indices((50, 100))[1], tmp_path / f"a.labels.ome.{ending}"
    result = segment(squares(), 2, mask=columns < 60)
    write_labels(path, result.labels, legend=result.legend)
    for labels, legend in ((read_image(path), None), (result.labels, result.legend)):
        assert searched(labels, label=2, legend=legend) == [3000, 3]
        assert searched(labels, label=2, legend=legend, mask=columns >= 10) == [2500, 2]


def test_zero_is_the_background_of_other_labels(tmp_path):
    classes = label(squares()).clip(0, 2)
    write_labels(path := tmp_path / "a.ome.tif", squares(), legend={1: ("tile", "#ff0000")})
    theirs = Micrograph(classes, "YX", legend={1: ("a", "#ff0000"), 2: ("b", "#00ff00")})
    for labels in (classes, theirs, read_image(path)):
        assert searched(labels, label=1)[0] == 5000


@pytest.mark.parametrize("wrap", [np.asarray, da.from_array])
def test_density_leaves_out_a_banner_and_transparent_pixels(wrap):
    rows, grey = np.indices((50, 100))[0], squares().astype(np.uint8)
    labels, rgba = wrap(squares()), np.dstack([grey, grey, grey, rows < 40])
    for image in (np.ma.MaskedArray(grey, rows >= 40), Micrograph(wrap(rgba), "YXS")):
        assert searched(labels, image) == [4000, 3]
        assert searched(labels, image, mask=wrap(rows >= 15)) == [2500, 1]


def searched(*arguments, **options):
    counts = find_objects(*arguments, min_size=0, **options).counts
    return counts.loc[0, ["labelled_pixels", "objects"]].tolist()
