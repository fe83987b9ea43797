"""A lab's jobs from start to finish, by script and by clicking."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from clicks import (
    PLUGIN,
    choose,
    click,
    click_plot,
    drop_project,
    edit,
    export,
    go_to,
    judged,
    paint,
    restart,
    run,
    run_batch_on,
    run_copied_script,
    save_project,
    settle,
    type_in,
    type_name,
)
from experiments import (
    MARKERS,
    multiplexed,
    write_particles,
    write_sections,
    write_slides,
    write_time_lapse,
    write_wells,
)
from numpy.testing import assert_allclose, assert_array_equal
from qtpy.QtWidgets import QFileDialog
from skimage.color import rgb2hed
from sklearn.metrics import adjusted_rand_score

from napari_eigenseg import fit, load_model, read_image, run_batch, segment
from napari_eigenseg.io import phantoms

pytestmark = pytest.mark.usefixtures("in_empty_folder")


@pytest.fixture
def dialogs(monkeypatch):
    """Accept the name that a dialog suggests, and open model.json."""
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda _, title, name, kinds: (name, ""))
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: ("model.json", ""))


def check_stained(fractions):
    table = pd.read_csv("results/classes.csv")
    stained = table[table["name"] == "stained"].set_index("image")
    assert_allclose(stained["fraction"][list(fractions)], list(fractions.values()), atol=0.015)
    assert stained["fraction"]["s00"] < 0.001
    assert_array_equal(stained["area_um2"], stained["pixels"] / 4)
    assert len(list(Path("results").glob("*.overlay.png"))) == len(fractions)


def test_stained_fraction_by_script():
    fractions = write_slides(60)
    slides = [read_image(f"slides/s0{n}.ome.tif") for n in range(3)]
    model = fit(slides, 3, masks=[read_image(f"masks/s0{n}.tif") for n in range(3)])
    model.merge(1, 2).rename(1, "stained").save("model.json")
    assert not run_batch(load_model("model.json"), "slides", "results", masks="masks").failed
    check_stained(fractions)


def test_stained_fraction_by_clicking(viewer, widget, dialogs):
    fractions = write_slides(6)
    viewer.layers.selection = [
        viewer.open(f"slides/s0{n}.ome.tif", plugin="napari")[0] for n in range(3)
    ]
    assert (widget.inputs.several.value, widget.inputs.spacing.value) == ("images", "0.5 0.5")
    run(widget, n_classes=4)
    edit(widget, "exclude", 4)
    edit(widget, "merge", 1, 2)
    type_name(widget, 1, "stained")
    go_to(widget, "batch")
    assert [np.unique(layer.data).tolist() for layer in viewer.layers[3:]] == [
        [0, 3],
        [0, 1, 3],
        [0, 1, 3],
    ]
    assert_array_equal(run_copied_script(widget)["labels"], widget.session.result_layer().data)

    widget.batch.images.value, widget.batch.output.value = "slides", "results"
    click(go_to(widget, "batch").run_button)
    assert len(widget.wait().done) == 6
    check_stained(fractions)


def check_profiles(table):
    table = table.sort_values("mean_CD8").sort_values(
        "mean_keratin", key=lambda v: v < 500, kind="stable"
    )
    for name, means in MARKERS.items():
        assert_allclose(table[f"mean_{name}"], np.array(means)[[0, 2, 1]], rtol=0.15)


def agreement(a, b):
    return adjusted_rand_score(a.ravel(), b.ravel())


def test_multiplexed_by_script():
    channels, truth = multiplexed(0)
    result = segment(channels, channels=list(MARKERS), spacing=(1, 1), detail_size=3)
    assert agreement(result.labels, truth) > 0.95
    check_profiles(result.table())
    finer, truth = multiplexed(1, zoom=2)
    del finer["debris"]
    labels = result.model.predict(dict(reversed(finer.items())), spacing=(0.5, 0.5))
    assert agreement(labels, truth) > 0.95


def test_multiplexed_by_clicking(viewer, widget, dialogs):
    def add(channels, step):
        layers = [viewer.add_image(v, name=n, scale=(step, step), units="nm") for n, v in channels]
        viewer.layers.selection = layers

    channels, truth = multiplexed(0)
    add(channels.items(), 1000)
    assert (widget.inputs.several.value, widget.inputs.spacing.value) == ("channels", "1 1")
    widget.inputs.channels.value = [0, 1, 2]
    result = run(widget, detail_size=3)
    assert agreement(result.labels, truth) > 0.95
    assert_array_equal(run_copied_script(widget)["labels"], result.labels)
    export(widget, "Table", "table.csv")
    check_profiles(pd.read_csv("table.csv"))
    check_profiles(viewer.layers["DAPI labels"].features)
    choose(widget.files.model_button, "Save model")

    finer, truth = multiplexed(1, zoom=2)
    add(reversed(finer.items()), 500)
    choose(widget.files.model_button, "Load model")
    click(go_to(widget, "batch").apply_button)
    widget.wait()
    assert_array_equal(viewer.layers[-1].data, result.model.predict(finer, spacing=(0.5, 0.5)))
    assert_array_equal(run_copied_script(widget)["labels"], viewer.layers[-1].data)


def check_nuclei(table):
    assert table.groupby("frame").size().tolist() == [2, 4, 6]
    assert_allclose(table["volume_um3"], 4 / 3 * np.pi * 6**3, rtol=0.1)
    assert_allclose(table["z_um"], 14, atol=0.2)
    assert_allclose(table["mean_channel 1"], 120, rtol=0.05)


def test_time_lapse_by_script():
    write_time_lapse("movie.tif")
    result = segment(read_image("movie.tif"))
    check_nuclei(result.object_table(2))
    volumes = result.table().query("label == 2")["volume_um3"].to_numpy()
    assert_allclose(volumes / volumes[0], [1, 2, 3], rtol=0.02)


def test_time_lapse_by_clicking(viewer, widget, dialogs):
    write_time_lapse("movie.tif")
    viewer.open("movie.tif", plugin="napari")
    assert (widget.inputs.axes.value, widget.inputs.spacing.value) == ("TZYX", "2 0.5 0.5")
    result = run(widget)
    assert_array_equal(result.labels, segment(read_image("movie.tif")).labels)
    assert (
        viewer.layers[-1].features["pixels"].tolist()
        == np.bincount(result.labels.ravel())[1:].tolist()
    )
    click(go_to(widget, "measure").objects_button)
    widget.wait()
    export(widget, "Table", "table.csv")
    check_nuclei(pd.read_csv("table.csv"))
    assert viewer.layers[-1].features["index"].tolist() == [*range(1, 13)]

    viewer.layers[-1].save("nuclei.labels.ome.tif", plugin="napari-eigenseg")
    assert read_image("nuclei.labels.ome.tif").spacing == (2, 0.5, 0.5)
    script = run_copied_script(widget)
    assert_array_equal(script["labels"], result.labels)
    assert "napari" not in script  # it reads the file, so it runs anywhere


def test_teach_on_three_sections_come_back_and_count_nuclei(viewer, widget):
    nuclei = write_sections("lab/sections", [0, (-25, 10, 0), (10, -20, -15), 5, (-10, 0, -8)])
    images = [viewer.open(f"lab/sections/he{n}.tif", plugin="napari")[0] for n in range(3)]
    type_name(widget, 2, "nuclei")
    for image in images:
        widget.inputs.image.value, found = image, nuclei[image.name]
        paint(viewer, widget, 2, found > 0)
        paint(viewer, widget, 1, (found == 0) & (image.data[..., 1] < 190))
    widget.wait()
    before = viewer.layers["he0 labels"].data.copy()
    save_project(widget, "lab/study.eigenseg")
    restart(viewer)
    Path("lab").rename("moved")

    widget = drop_project(viewer, "moved/study.eigenseg")
    assert_array_equal(viewer.layers["he0 labels"].data, before)
    paint(viewer, widget, 1, (nuclei["he2"] == 0) & (viewer.layers["he2"].data[..., 1] > 190))
    assert len(widget.wait().legend) == 2
    assert len(viewer.layers) == 9
    click(go_to(widget, "measure").objects_button)
    assert widget.wait().max() == 12
    assert not run_batch_on(widget, "moved/sections", "results").failed
    counts = pd.read_csv("results/objects.csv").groupby("image").size()
    assert counts.to_dict() == {name: found.max() for name, found in nuclei.items()}


def test_the_brown_area_of_the_sample(viewer, widget, qtbot):
    [image] = viewer.open_sample(PLUGIN, "immunohistochemistry")
    click(widget.segment.segment_button)
    widget.wait()
    click_plot(judged(qtbot, viewer).gaps, 3, 0.5)
    widget.wait()
    type_name(widget, 1, "brown")
    export(widget, "Table", "table.csv")
    assert 0.48 < pd.read_csv("table.csv").set_index("name")["fraction"]["brown"] < 0.58
    layer, stains = viewer.layers["immunohistochemistry labels"], rgb2hed(image.data)
    assert (layer.data[stains[..., 0] > 2 * stains[..., 2] + 0.01] == 1).mean() < 0.02  # the blue
    (red, _, blue, _), (other_red, _, other_blue, _) = map(layer.get_color, (1, 2))
    assert (red > blue, other_red < other_blue) == (True, True)


def test_a_wounds_area_over_time(viewer, widget):
    widths = np.array([120, 80, 40])
    wounds = [phantoms.wound(seed, width) for seed, width in enumerate(widths)]
    metadata = {"axes": "TYX", "unit": "um", "finterval": 3600}
    movie = np.stack([wound.image for wound in wounds])
    tifffile.imwrite("wound.tif", movie, imagej=True, resolution=(0.5, 0.5), metadata=metadata)
    viewer.open("wound.tif", plugin="napari")
    assert widget.segment.described.title == "2D grey time-lapse, 2 µm"
    widget.configure(n_classes=2)
    click(widget.segment.suggest_button)
    widget.wait()
    click(next(each for each in widget.segment.thumbnails if "Rough" in each.text()))
    labels = widget.wait().labels
    type_name(widget, int(np.median(labels[0][wounds[0].truth == 1])), "wound")
    export(widget, "Table", "table.csv")
    wound = pd.read_csv("table.csv").query("name == 'wound'")
    assert wound["time_s"].tolist() == [0, 3600, 7200]
    assert_allclose(wound["area_um2"], [4 * (each.truth == 1).sum() for each in wounds], rtol=0.15)


def test_particle_sizes_in_a_folder(viewer, widget):
    write_particles("sem")
    viewer.open("sem/p1.ome.tif", plugin="napari")
    click(widget.segment.segment_button)
    widget.wait()
    click(go_to(widget, "measure").objects_button)
    widget.wait()
    assert not run_batch_on(widget, "sem", "results").failed
    sizes = pd.read_csv("results/objects.csv").groupby("image")["equivalent_diameter_area"]
    assert sizes.size().tolist() == [8, 8, 8]
    assert_allclose(sizes.mean(), [0.28, 0.4, 0.52], rtol=0.04)


def test_the_positive_share_of_nuclei_by_their_rings(viewer, widget, qtbot):
    write_wells("wells")
    viewer.open("wells/w1.ome.tif", plugin="napari")
    click(widget.segment.described.toggleButton())
    channels = widget.inputs.channels.native
    click(channels.viewport(), channels.visualItemRect(channels.item(1)).center())
    assert [channels.item(n).checkState().value for n in (0, 1)] == [2, 0]
    run(widget, n_classes=2)
    step = go_to(widget, "measure")
    type_in(step.ring, "1.5")
    click(step.objects_button)
    widget.wait()
    settle()
    sorting = step.sorting
    layer, sorting.column.value = viewer.layers[-1], "ring_mean_GFP"
    for x, count in ((None, 6), (395, None), (150, 6)):
        if x:
            click_plot(sorting.histogram, x, 0.5)
        qtbot.wait(100)
        qtbot.waitUntil(lambda: "positive" in layer.features and not sorting.pause.isActive())
        positive = layer.features["ring_mean_GFP"] > float(sorting.threshold.value)
        assert count in (None, positive.sum())
        assert [layer.get_color(n)[0] > 0.5 for n in layer.features["index"]] == positive.tolist()
    assert widget.runner.status.value == "6 of 12 objects are positive (50.0%)."
    assert not run_batch_on(widget, "wells", "results").failed
    counts = pd.read_csv("results/counts.csv")
    assert (counts["objects"].tolist(), counts["positive_share"].tolist()) == (
        [12] * 3,
        [0.25, 0.5, 0.75],
    )
    assert_allclose(pd.read_csv("results/objects.csv")["mean_GFP"], 50, rtol=0.1)
