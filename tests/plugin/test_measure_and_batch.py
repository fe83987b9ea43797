"""The Measure and Batch steps, and the table."""

import json
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from clicks import (
    PLUGIN,
    answering,
    click,
    click_row,
    drag,
    export,
    find_objects,
    go_to,
    open_table,
    paint,
    run,
    run_batch_on,
    type_in,
    type_name,
)
from experiments import write_particles
from numpy.testing import assert_allclose, assert_array_equal
from qtpy.QtCore import QPoint
from scenes import discs, noisy, three_greys
from scipy import ndimage as ndi

from napari_eigenseg import load_model, read_image
from napari_eigenseg.plugin.layers.result_layers import store
from napari_eigenseg.plugin.layers.state import require_state
from napari_eigenseg.plugin.widgets.table_dock import _Rows, plain_number

pytestmark = pytest.mark.usefixtures("in_empty_folder")
CELLS = noisy(discs(), 0.1)


def test_the_rule_filters_objects_and_stays_with_the_model(viewer, widget):
    viewer.add_image(
        noisy(discs(20, 8) | np.pad(np.ones((30, 30), bool), (0, 130)), 0.1), scale=(2, 2)
    )
    run(widget, n_classes=2)
    type_name(widget, 2, "cell")
    step = go_to(widget, "measure")
    type_in(step.max_size, "1000")
    step.split.value = 0
    find_objects(widget)
    assert "dropped: 1 too large" in widget.runner.status.value
    assert viewer.layers[-1].features["area_um2"].max() < 1000
    run(widget, seed=1)
    rule = widget.session.model()[0].object_rule
    assert (rule.label, rule.max_size, rule.split) == (2, 1000, 0)
    type_in(step.min_size, "big")
    with pytest.raises(ValueError, match="'big'"):
        find_objects(widget)


def test_exported_labels_keep_their_place_and_time_step(viewer, widget):
    options = {"scale": (30, 2, 2), "translate": (0, 10, 40), "units": ("s", "um", "um")}
    viewer.add_image(np.array([CELLS, CELLS.T]), axis_labels=("t", "y", "x"), **options)
    run(widget, n_classes=2)
    export(widget, "Labels", "a.labels.ome.tif")
    saved = read_image("a.labels.ome.tif")
    assert (saved.axes, saved.time_step, saved.origin) == ("TYX", 30, (10, 40))


def test_exports_carry_names_and_every_object(viewer, widget):
    viewer.add_image(CELLS, scale=(2, 2))
    run(widget, n_classes=2)
    type_name(widget, 2, "cell")
    export(widget, "Labels", "a.labels.ome.tif")
    saved = read_image("a.labels.ome.tif")
    assert (saved.legend[2][0], saved.spacing) == ("cell", (2, 2))
    find_objects(widget)
    for kind, name in (("QuPath", "a.geojson"), ("Fiji", "a.zip"), ("Table", "a.csv")):
        export(widget, kind, name)
    features = json.loads(Path("a.geojson").read_text())["features"]
    assert [each["properties"]["classification"]["name"] for each in features] == ["cell"] * 20
    assert len(zipfile.ZipFile("a.zip").namelist()) == len(pd.read_csv("a.csv")) == 20


@pytest.mark.parametrize("with_image", [False, True])
def test_another_tools_labels_are_measured_as_numbered(viewer, widget, with_image):
    numbered = 7 * ndi.label(discs())[0]
    if with_image:
        viewer.add_image(1.0 * numbered, scale=(2, 2))
    viewer.add_labels(numbered, scale=(2, 2))
    assert_array_equal(find_objects(widget), numbered)
    table = viewer.layers[-1].features
    assert table["area_um2"].sum() == 4 * discs().sum()
    assert table.filter(like="mean_").to_numpy().ravel().tolist() == (
        [*range(7, 141, 7)] if with_image else []
    )


def test_a_batchs_labels_reopen_and_split(viewer, widget):
    write_particles("sem")
    viewer.open("sem/p0.ome.tif", plugin="napari")
    run(widget)
    run_batch_on(widget, "sem", "out")
    viewer.layers.clear()
    viewer.open("out/p2.labels.ome.tif", plugin=PLUGIN)
    assert find_objects(widget).max() == 8
    assert_allclose(viewer.layers[-1].features["equivalent_diameter_area"], 0.52, rtol=0.04)


def test_a_second_batch_and_a_dropped_mask_are_asked_about(viewer, widget):
    write_particles("sem")
    viewer.open("sem/p0.ome.tif", plugin="napari")
    run(widget)
    run_batch_on(widget, "sem", "out")
    with answering("Keep") as asked:
        assert len(run_batch_on(widget, "sem", "out").skipped) == 3
    assert "already holds results" in asked[0]
    widget.inputs.mask.value = viewer.add_labels(np.tri(200, dtype=int))
    run(widget, n_classes=3)
    with answering("Cancel") as asked:
        click(widget.batch.run_button)
    assert (
        "mask" in asked[0],
        widget.runner.is_busy,
        len(load_model("out/model.json").legend),
    ) == (True, False, 2)
    with answering("Label whole images", "Replace"):
        assert len(run_batch_on(widget, "sem", "out").done) == 3
    assert len(load_model("out/model.json").legend) == 3


def test_a_flagged_image_opens_for_strokes_and_the_batch_is_redone(viewer, widget):
    Path("in").mkdir()
    cells, stain = discs(), np.zeros((160, 160), bool)
    stain[:, :50] = True
    colours = np.array([[220, 220, 220], [120, 60, 30], [20, 140, 40]])
    for name, looks in (("a", 1 * cells), ("b", 1 * cells.T), ("pen", np.where(stain, 2, cells))):
        tifffile.imwrite(f"in/{name}.tif", noisy(colours[looks], 4).astype(np.uint8))
    viewer.open("in/a.tif", plugin="napari")
    for label, where in ((1, ~cells), (2, cells)):
        paint(viewer, widget, label, where)
    widget.wait()
    report, problems = run_batch_on(widget, "in", "out"), widget.batch.problems
    assert [report.names[source] for source in report.flagged] == ["pen"]
    assert widget.batch.report_button.enabled
    click(problems.viewport(), problems.visualItemRect(problems.item(0)).center())
    widget.wait()
    assert (widget.steps.currentWidget(), widget.inputs.image.value.name) == (widget.correct, "pen")
    paint(viewer, widget, 1, stain)
    widget.wait()
    with answering("Replace"):
        assert not run_batch_on(widget, "in", "out").flagged
    assert (read_image("out/pen.labels.ome.tif").data == 1 + (cells & ~stain)).mean() > 0.96


def test_the_table_names_the_selected_layer(viewer, widget):
    images = [
        viewer.add_image(pixels, name=name)
        for name, pixels in (("a", three_greys()[0]), ("b", 50 * discs()))
    ]
    viewer.layers.selection = images
    widget.inputs.several.value = "images"
    run(widget, n_classes=3)
    table = open_table(viewer, widget)
    for name in ("a labels", "b labels", "a", "b"):
        viewer.layers.selection.active = viewer.layers[name]
        labels = viewer.layers[f"{name[0]} labels"]
        assert table.title.text().startswith(labels.name)
        assert table.rows.table["pixels"].tolist() == labels.features["pixels"].tolist()


def test_the_table_sorts_and_is_linked_both_ways(viewer, widget):
    viewer.add_image(CELLS, scale=(2, 2), translate=(30, -9))
    run(widget, n_classes=2)
    objects, table = find_objects(widget), open_table(viewer, widget)
    layer, header = viewer.layers[-1], table.view.horizontalHeader()
    column = table.rows.table.columns.get_loc("area_um2")
    click(header.viewport(), QPoint(header.sectionViewportPosition(column) + 20, 8))
    areas = [float(table.rows.index(row, column).data()) for row in range(20)]
    assert areas == sorted(layer.features["area_um2"]) != layer.features["area_um2"].tolist()

    middle = ndi.center_of_mass(objects == 7)
    drag(viewer, layer, middle)
    [row] = table.view.selectionModel().selectedRows()
    assert (row.data(), layer.selected_label, layer.show_selected_label) == ("7", 7, True)
    click_row(table, 12)
    assert layer.selected_label == 12
    assert_allclose(
        viewer.scene.camera.center[-2:],
        layer.data_to_world(ndi.center_of_mass(objects == 12)),
        atol=2,
    )


def test_selecting_all_rows_visits_only_those_in_sight(viewer, widget, monkeypatch):
    viewer.add_image(CELLS)
    run(widget, n_classes=2)
    find_objects(widget)
    layer, table, visits = viewer.layers[-1], open_table(viewer, widget), []
    state = require_state(layer)
    many = state.table.sample(500_000, replace=True).assign(label=np.arange(1, 500_001))
    store(layer, replace(state, table=many))
    flags = table.rows.flags(table.rows.index(0, 0))
    monkeypatch.setattr(_Rows, "flags", lambda _, index: visits.append(1) or flags, raising=False)
    table.view.selectAll()
    table.view.grab()
    assert table.view.selectionModel().selection()[0].height() == 500_000
    assert len(visits) < 5000


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (1234567.8, "1,234,568"),
        (1.23456e-5, "0.00001235"),
        (12.0, "12.00"),
        (np.nan, ""),
        (True, "yes"),
    ],
)
def test_numbers_are_plain(value, text):
    assert plain_number(value) == text
