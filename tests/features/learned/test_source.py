"""Learned features: right in any tile, for any kind of image, and computed once."""

import json
import pickle
from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
from devices import BrokenGpu
from scipy import ndimage as ndi
from scipy import sparse

from napari_eigenseg import segment
from napari_eigenseg.arrays import dask_graph, device
from napari_eigenseg.arrays.stack import Box, Stack
from napari_eigenseg.arrays.tiling import map_tiles, tile_shape
from napari_eigenseg.features.colour import ColourFeatures
from napari_eigenseg.features.extractor import FeatureExtractor
from napari_eigenseg.features.image_stats import image_stats
from napari_eigenseg.features.learned import fit, source, tokens
from napari_eigenseg.features.learned.grid import GridAxis, Window
from napari_eigenseg.features.learned.memo import Memo
from napari_eigenseg.features.learned.network import TOKEN_LENGTH
from napari_eigenseg.features.learned.picture import Picture
from napari_eigenseg.pipeline.request import Request
from napari_eigenseg.settings import Settings
from napari_eigenseg.utils.progress import Stages, ignore


@pytest.fixture
def runs(monkeypatch):
    """Empty the caches, and put a quick network, in which each token sees all, in place."""
    seen = []
    matrix = np.random.default_rng(0).normal(size=(14 * 14 * 3, TOKEN_LENGTH)).astype("f4")

    def run(patches):
        seen.append(patches.key)
        values = patches.pixels.reshape(len(patches.pixels), -1) - np.float32(128)
        return ((values + 3 * values.mean(axis=0)) @ matrix / 4).astype(np.int16)

    monkeypatch.setattr(tokens, "_run_network", run)
    for module, name in ((tokens, "_kept"), (source, "_reduced"), (fit, "_fitted")):
        monkeypatch.setattr(module, name, Memo(2**27))
    fit.placement_directions(1)  # its window of noise is not counted
    seen.clear()
    return seen


def clouds(*shape):
    return ndi.gaussian_filter(np.random.default_rng(0).normal(size=shape), 2).astype("f4")


def stripes(zoom=1):
    """Two halves with the same grey values, which differ in direction alone."""
    y, x = (np.mgrid[: 112 * zoom, : 224 * zoom] + 0.5) / zoom
    return np.sin(np.where(x < 112, y, x) * 0.7)


def fitted(stack, count=4):
    return fit.fit_learned([stack], image_stats([stack], Settings(), ignore).projection, count)


def whole(features, stack, frame=0):
    return features.transform(stack, [Box(frame, (0, 0, 0), stack.shape[1:])])[:, 0]


def test_the_first_feature_parts_two_textures_of_one_colour():
    stack = Stack.of(stripes())
    values = whole(fitted(stack), stack)[:, 0]
    assert abs(np.corrcoef(values[0].ravel(), np.tile(np.arange(224) < 112, 112))[0, 1]) > 0.9
    variances = values.var(axis=(1, 2))
    assert 0.8 < variances.sum() <= 1.01
    assert variances.argmax() == 0


def test_the_widest_features_do_not_show_the_windows():
    stack = Stack.of(clouds(336, 336))
    values = whole(fitted(stack, 6), stack)[:, 0]
    quarters = values.reshape(6, 2, 168, 2, 168).mean(axis=(2, 4))
    assert quarters.var(axis=(1, 2)).sum() < 0.1 * values.var(axis=(1, 2)).sum()


def test_sizes_keep_their_physical_length():
    coarse, fine = Stack.of(stripes(), spacing=(1, 1)), Stack.of(stripes(3), spacing=(1 / 3, 1 / 3))
    features = fitted(coarse)
    expected, found = whole(features, coarse)[0], whole(features, fine)[0, :, 1::3, 1::3]
    assert np.corrcoef(expected.ravel(), found.ravel())[0, 1] > 0.98
    with pytest.raises(ValueError, match="times apart"):
        whole(features, replace(fine, spacing=(1, 50, 50)))


@pytest.mark.parametrize("step", [1, 0.6, 1.7])
def test_tiles_and_chunks_agree_with_the_whole(runs, monkeypatch, step):
    monkeypatch.setattr(dask_graph, "block_shape", lambda *_: (1, 301, 283))
    image = clouds(640, 1300)
    image[200:300, 250:400] = np.nan
    features = fitted(Stack.of(image))
    stack = Stack.of(image, spacing=(step, step))
    expected = whole(features, stack)[:, 0]
    for pixels in (image, da.from_array(image, 200)):
        other = Stack.of(pixels, spacing=(step, step))
        tiled = map_tiles(
            other, features.halo(other), lambda s, b: features.transform(s, [b]), ignore, "f4", 4
        )
        np.testing.assert_array_equal(tiled, expected)
    assert len(runs) == len(set(runs))
    assert np.array_equal(np.isnan(expected[0]), np.isnan(image))


def test_boxes_may_reach_beyond_the_image(runs):
    stack = Stack.of(clouds(60, 70))
    features = fitted(stack)
    boxes = [Box(0, (-1, y, x), (3, 20, 20)) for y, x in ((-5, -5), (50, 60))]
    padded = np.pad(
        whole(features, stack), [(0, 0), (1, 1), (5, 10), (5, 10)], constant_values=np.nan
    )
    expected = np.stack([padded[..., :20, :20], padded[..., 55:, 65:]], axis=1)
    np.testing.assert_array_equal(features.transform(stack, boxes), expected)


def test_every_token_is_shared_out_in_full():
    for size in range(1, 1400, 13):
        axis = GridAxis(size, size)
        totals = np.zeros(axis.tokens)
        for window in range(axis.windows):
            totals[axis.span(window)] += axis.shares(window)
        assert (totals == 1).all()
        for token in range(axis.tokens):
            holders = [window for window in range(axis.windows) if token in axis.span(window)]
            assert [*axis.windows_over(token, token)] == holders


def test_only_changed_windows_run_again(runs):
    image = clouds(600, 600)
    stack = Stack.of(image)
    features = fitted(stack)
    before = whole(features, stack)
    again = Stack.of(image.copy())
    whole(fitted(again, 8), again)
    assert len(runs) == 4
    image[:20, :20] = image.max()
    assert not np.array_equal(whole(features, stack), before)
    assert len(runs) == 5


def test_a_fit_reads_few_windows_of_a_long_series(runs):
    fitted(Stack.of(clouds(100, 30, 30), "TYX"))
    assert len(runs) == 24


def test_preparing_leaves_nothing_slow_and_can_be_cancelled(runs):
    features, stack = fitted(Stack.of(stripes())), Stack.of(clouds(5, 30, 30), "ZYX")
    with pytest.raises(ZeroDivisionError):
        features.prepare(stack, lambda fraction: 1 / 0)
    FeatureExtractor(features.picture.projection, (features,)).prepare(stack, ignore)
    assert len(runs) == 6
    whole(features, stack)
    assert len(runs) == 6


def test_excluded_pixels_have_no_effect():
    image, mask = stripes(), np.ones((112, 224), bool)
    mask[30:75, 90:150] = mask[::9, ::7] = False
    stacks = [
        Stack.of(np.where(mask, image, 1e6), mask=mask),
        Stack.of(np.where(mask, image, np.nan)),
    ]
    masked, holed = (whole(fitted(stack), stack) for stack in stacks)
    np.testing.assert_array_equal(masked, holed)
    assert (np.isfinite(masked) == mask).all()


def test_slices_and_frames_stand_alone(runs):
    image = clouds(2, 3, 40, 50)
    stack = Stack.of(image, "TZYX")
    features = fitted(stack)
    alone = whole(features, Stack.of(image[1, 2]))
    np.testing.assert_array_equal(whole(features, stack, 1)[:, 2:], alone)


@pytest.mark.parametrize(
    ("shape", "axes"),
    [((1, 1), "YX"), ((3, 3), "YX"), ((1, 90), "YX"), ((2, 30, 30), "CYX"), ((30, 30, 40), "YXC")],
)
def test_tiny_images_and_any_channels(shape, axes):
    stack = Stack.of(clouds(*shape), axes)
    features = fitted(stack, 48)
    assert 1 <= features.count <= 9
    assert np.isfinite(whole(features, stack)).all()


def test_a_constant_image_has_constant_features():
    stack = Stack.of(np.full((50, 50), 7))
    assert not whole(fitted(stack), stack).any()


@pytest.mark.parametrize("kind", ["rgb", "grey", "grey as rgb"])
def test_the_network_sees_the_image_in_its_true_colours(runs, kind):
    y, x = np.mgrid[:56, :56] / 55
    rgb = np.dstack([y, 0.2 + 0.5 * x, 1 - x * y] if kind == "rgb" else [y] * 3)
    stack = Stack.of((y if kind == "grey" else rgb) * 4000 + 33000)
    patches = fitted(stack).picture.patches(stack, Window(0, 0, 0, 0))
    seen = patches.pixels.reshape(4, 4, 14, 14, 3).swapaxes(1, 2).reshape(56, 56, 3)
    np.testing.assert_allclose(seen / 255, rgb, atol=0.03)


def test_saved_and_pickled_without_the_weights(runs, monkeypatch):
    stack = Stack.of(clouds(140, 140))
    features = fitted(stack, 48).weighted(0.5)
    extractor = FeatureExtractor(features.picture.projection, (features,))
    text = json.dumps(extractor.to_dict(), default=np.ndarray.tolist)
    expected, pickled = whole(features, stack), pickle.dumps(extractor)
    assert max(len(text), len(pickled)) < 200_000
    monkeypatch.setattr(tokens, "_networks", [])
    monkeypatch.setattr(tokens, "read_weights", None)
    for copy in (FeatureExtractor.from_dict(json.loads(text), 1), pickle.loads(pickled)):
        np.testing.assert_array_equal(whole(copy, stack), expected)
    with pytest.raises(ValueError, match="other weights"):
        FeatureExtractor.from_dict(json.loads(text.replace(source.SHA256, "0" * 64)), 1)


def test_a_model_with_learned_features_stays_on_the_cpu(runs):
    features = fitted(Stack.of(stripes()))
    colour = ColourFeatures(features.picture.projection, 2, 0)
    assert FeatureExtractor(colour.projection, (colour,)).runs_on_gpu
    assert not FeatureExtractor(colour.projection, (colour, features)).runs_on_gpu


@pytest.mark.filterwarnings("ignore::napari_eigenseg.SegmentationNote")
@pytest.mark.parametrize(
    ("features", "task"),
    [
        (None, "scribbles"),
        ("colour", "scribbles"),
        *[("learned", task) for task in ("scribbles", "classes", "regions")],
    ],
)
def test_scribbles_and_tokens_fall_to_the_cpu_with_the_same_labels(
    runs, monkeypatch, features, task
):
    monkeypatch.setattr(device, "_open_gpu", BrokenGpu)
    image = clouds(60, 80) + np.arange(80) // 40
    with pytest.raises(NotImplementedError):  # so any work that reached it would show
        segment(image, 2, features="colour", device="cuda")
    scribbles = (1 + np.arange(80) // 40) * (np.arange(60) % 20 == 9)[:, None]
    options = {"scribbles": scribbles} if task == "scribbles" else {"n_classes": 2, "target": task}
    on_cpu, on_gpu = (
        segment(image, features=features, device=name, **options) for name in ("cpu", "cuda")
    )
    assert on_cpu.labels.max() == 2
    np.testing.assert_array_equal(on_gpu.labels, on_cpu.labels)
    if task != "regions" and features != "colour":  # once saved, plain colour runs on a GPU
        model = on_cpu.model
        np.testing.assert_array_equal(model.predict(image, device="cuda"), model.predict(image))


def test_a_further_fit_on_one_survey_reads_no_window_again(runs, monkeypatch):
    stack, settings = Stack.of(np.tile(clouds(280, 280), (6, 6))), Settings(features="learned")
    dabs = sparse.coo_array(([1, 2, 2], ([9, 9, 1500], [9, 150, 1500])), stack.label_shape)
    first, second = (Request.of([stack], None, settings, [each]) for each in (dabs, dabs * 2))
    survey = first.survey(Stages())
    first.fit(Stages(), survey)
    expected = second.fit(Stages()).values
    monkeypatch.setattr(Picture, "patches", lambda *_: pytest.fail("A window was read again."))
    np.testing.assert_array_equal(second.fit(Stages(), survey).values, expected)


def test_tiles_stay_small_despite_the_wide_halo(runs):
    stack = Stack.of(np.broadcast_to(np.uint8(0), (9000, 9000)))
    halo = fitted(Stack.of(stripes())).halo(stack)
    assert np.prod(tile_shape(stack, stack.shape[1:], halo)) <= 768**2


def test_the_memo_keeps_to_its_bound_and_drops_the_stalest():
    memo, computed = Memo(20), []
    for key in "abacab":
        memo.get(key, lambda key=key: computed.append(key) or np.zeros(10, "u1"))
    assert computed == [*"abcb"]
