"""The files that a batch writes about objects: for each image, and for them all."""

import os
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from ...arrays.micrograph import Micrograph
from ...measure.frames import DROPPED
from ...measure.objects import Objects
from ...pipeline.model import Model
from ...utils.atomic import replacing
from ...utils.csv import csv_cells, csv_file, write_csv
from ..write_labels import write_labels
from .recipe import Record

OUTLINES = {"qupath": "geojson", "imagej": "rois.zip"}  # the ending for each program


def outline_ending(program: str | None) -> str | None:
    if program is not None and program not in OUTLINES:
        raise ValueError(f"outlines must be {' or '.join(OUTLINES)}; got {program!r}.")
    return OUTLINES[program] if program else None


def size_unit(rule: Record, counts: pd.DataFrame, model: object = None) -> str:
    """Say what a rule's sizes mean: a model's are in its units, and others in each image's own."""
    if not any(map(rule.get, ("min_size", "max_size", "ring"))):
        return ""
    has_pixels = "objects_per_megapixel" in counts
    has_microns = any(name.startswith("objects_per_mm") for name in counts)
    if isinstance(model, Model):
        has_microns, has_pixels = model.signature.spacing is not None, False
    if not has_microns:
        return "pixels"
    return "µm, µm² or µm³" + (
        ", but in pixels for images with no pixel size" if has_pixels else ""
    )


def write_objects(found: Objects, image: Micrograph, labels_path: Path, rows_path: Path) -> Record:
    """Write one image's objects, and return what its record must hold for `write_tables`."""
    stack, table, counts = found.stack, found.table, found.counts
    write_labels(labels_path, found.labels, stack.axes, stack.given_spacing, like=image)
    # Images with and without a spacing may share the table, and scikit-image's names have no unit.
    line = "%s," * table.shape[1] + ("µm\n" if stack.is_calibrated else "px\n")
    with replacing(rows_path) as draft, draft.open("w", encoding="utf-8") as file:
        # The same text as pandas writes, in half the time.
        rows = table.itertuples(index=False, name=None)
        file.writelines((line % row).replace("nan", "") for row in rows)
    totals = counts.sum()
    numbers = {
        "Objects": totals["objects"] / len(counts),
        "Dropped objects": totals[list(DROPPED)].sum() / len(counts),
    }
    if found.rule.positive and totals["objects"]:
        numbers["Positive objects (%)"] = 100 * totals["positive"] / totals["objects"]
    return {
        "object_columns": [*table, "unit"],
        "counts": counts.to_dict("records"),
        "numbers": numbers,
    }


def write_tables(
    images: list[tuple[Record, Record, Path]], objects_path: Path, counts_path: Path
) -> pd.DataFrame:
    """Write the tables, and return the counts. The objects' rows are copied one by one.

    Each image comes with the columns that name it, its record, and the path of its rows.
    """
    counts = pd.DataFrame(
        {"image": naming["image"]} | row | naming
        for naming, record, _ in images
        for row in record["counts"]
    )
    if not images:
        objects_path.unlink(missing_ok=True)
        counts_path.unlink(missing_ok=True)
        return counts

    names = dict.fromkeys(name for _, record, _ in images for name in record["object_columns"])
    with csv_file(objects_path) as file:
        file.write(csv_cells(["image", *names]) + os.linesep)
        for naming, record, path in images:
            image, columns = csv_cells([naming["image"]]), record["object_columns"]
            with path.open(encoding="utf-8") as lines:
                rows: Iterable[str] = (line.rstrip("\n") for line in lines)
                if columns != [*names]:  # no cell holds a comma, since none is the user's text
                    cells = (dict(zip(columns, row.split(","), strict=True)) for row in rows)
                    rows = (",".join(row.get(name, "") for name in names) for row in cells)
                file.writelines(f"{image},{row}{os.linesep}" for row in rows)
    write_csv(counts_path, counts)
    return counts
