"""However a model's file is damaged, it is refused or it works."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from fuzzing import (
    DEPTH,
    capped_memory,
    places,
    refusal_allowed,
    with_damaged_bytes,
    with_damaged_entries,
)
from scenes import noisy, phases
from specimens import by_recipe

from napari_eigenseg import load_model, segment

pytestmark = pytest.mark.usefixtures("in_empty_folder")
SAVED = Path(__file__).parent / "saved"
TRUTH = phases(3, 40)
IMAGE = noisy(TRUTH[..., None] * np.array([1.0, 2, -1]) + 9, 0.1)


def models():
    """Yield each kind of model as a dict, with an image that it takes."""
    strokes = TRUTH * (np.indices(TRUTH.shape) % 5 == 0).all(axis=0)
    unaided = segment(IMAGE, 2, kernel="local", n_landmarks=8, spacing=(1, 1)).model
    unmixing = {"missing": "factorize", "weighting": "tfidf", "reduce": "nmf"}
    for model in (
        unaided.split(1, IMAGE).with_objects(2, border_class=1, ring=1, positive="pixels > 9"),
        segment(IMAGE, scribbles=strokes, n_landmarks=8, position_weight=1).model,
        segment(IMAGE, 2, n_landmarks=8, normalize="image", **unmixing).model,
    ):
        yield json.loads(model.to_json()), IMAGE[:24, :24]
    images = {recipe: image[:24, :24] for recipe, (image, _) in by_recipe().items()}
    for name, image in (images | {"learned": images["stains"]}).items():
        yield json.loads((SAVED / "format-3" / f"{name}.json").read_text()), image
    for name in ("format-1-scribbles", "format-2-split"):
        saved = json.loads((SAVED / f"{name}.json").read_text())
        signature = load_model(SAVED / f"{name}.json").signature
        image = 10 * IMAGE[:24, :24, : len(signature.channel_names)].squeeze()
        yield saved, image.astype(signature.dtype)


def new_places(saved, seen):
    """Yield the places that no earlier model had. Most of a model is alike in all."""
    for path in places(saved):
        is_source = path[:2] == ("features", "sources") and path[2:]
        kind = saved["features"]["sources"][path[2]]["kind"] if is_source else None
        if (key := (saved["version"] == 3, kind, path)) not in seen:
            seen.add(key)
            yield path


def use(content, image, part=None):
    Path("damaged.json").write_bytes(content)
    model = load_model("damaged.json")
    if model.settings.features == "learned" and DEPTH <= 1:  # the network takes too long
        return
    result = model.apply(image, spacing=(1, 1))
    assert set(np.unique(result.labels)) <= {0, *model.legend}
    if part == "baseline":
        assert all(flag.reason for flag in result.flags)
    if part == "objects" and model.object_rule:
        found = result.find_objects()
        assert len(found.table) == found.labels.max()


@pytest.mark.filterwarnings("ignore")
def test_damaged_entries():
    outcomes, seen = Counter(), set()
    for saved, image in models():
        use(json.dumps(saved).encode(), image, "objects")
        with capped_memory():
            for change, text in with_damaged_entries(saved, [*new_places(saved, seen)]):
                with refusal_allowed(outcomes, change):
                    use(text.encode(), image, change[0])
    assert min(outcomes["refused"], outcomes["worked"]) > 100


@pytest.mark.filterwarnings("ignore")
def test_damaged_bytes():
    (saved, image), outcomes = next(models()), Counter()
    damaged = [*with_damaged_bytes(json.dumps(saved).encode(), 300), ("deep", b"[" * 100_000)]
    with capped_memory():
        for change, content in damaged:
            with refusal_allowed(outcomes, change):
                use(content, image)
    assert outcomes["refused"] > 200
