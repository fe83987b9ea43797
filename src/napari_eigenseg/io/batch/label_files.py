"""Splitting and measuring label files that exist already, such as another tool's."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Unpack

from natsort import natsorted, ns

from ...arrays.micrograph import Micrograph
from ...measure.objects import Objects, find_objects
from ...model.legend import Legend, style_of
from ...model.object_rule import ObjectRule, RuleOptions
from ...utils.progress import Progress
from ..export.outlines import write_outlines
from ..masks import read_mask
from ..read import read_stored
from ..sources import files_of, open_source, stem_of
from ..write_labels import check_outside_zarr
from .inputs import Inputs
from .ledger import locked
from .object_files import OUTLINES, outline_ending, size_unit, write_objects, write_tables
from .options import contrast, reading_options
from .outcome import BatchReport
from .recipe import Record, read_record
from .records import Records, fingerprint_of


def measure_files(
    inputs: Inputs,
    labels: Path | None,
    folder: Path,
    which: int | str | None,
    outlines: str | None,
    overwrite: bool,
    progress: Progress,
    **options: Unpack[RuleOptions],
) -> BatchReport:
    """Measure images with their namesakes in ``labels``. Without those, the inputs are labels."""
    ending, tables = outline_ending(outlines), (folder / "objects.csv", folder / "counts.csv")
    check_outside_zarr(folder)
    if any(folder.glob("settings*.json")):
        raise ValueError(f"{folder} holds the results of a batch. Choose another folder.")
    report = BatchReport(ignored=inputs.ignored)
    protected = {file.resolve() for source in inputs.sources for file in files_of(source)}
    label_files = replace(inputs, masks=labels)
    chosen = reading_options(inputs) | {
        "objects": asdict(ObjectRule()) | options | {"label": which}
    }

    def check(*paths: Path) -> None:
        for path in paths:
            if path.resolve() in protected:
                raise ValueError(f"{path} is also an input. Choose another output folder.")
            if path.exists() and not overwrite:
                raise ValueError(f"{path} exists. Pass --overwrite to replace it.")

    def measure(source: str) -> None:
        stored = fingerprint_of(source)
        name = records.claim(source, inputs.name_of(source).removesuffix(".labels"), stored)
        paths = [folder / f"{name}.objects.{end}" for end in ("ome.tif", ending) if end]
        if label_path := label_files.mask_of(source):
            protected.add(label_path.resolve())
        check(*paths)
        image = stored.contents if stored else open_source(source)
        found = _find(inputs, source, image, label_path, which, options)
        earlier = OUTLINES.get(records.by_name.get(name, {}).get("outlines", ""))
        if earlier and earlier != ending:
            (folder / f"{name}.objects.{earlier}").unlink(missing_ok=True)
        records.begin(name, source, [stored.to_dict()] if stored else [], outlines=outlines)
        paths[0].parent.mkdir(parents=True, exist_ok=True)
        rows = records.object_rows_path(name)
        findings = write_objects(found, image.with_axes(found.stack.axes), paths[0], rows)
        if ending:
            write_outlines(paths[1], found)
        records.update(name, options=chosen, **findings)

    with locked(folder):
        check(*tables)
        records = Records(folder)
        _require_same_options(records, chosen, inputs.sources, tables[1])
        for number, source in enumerate(inputs.sources):
            progress(source, number / len(inputs.sources))
            try:
                measure(source)
                report.done.append(source)
            except (ValueError, OSError, MemoryError) as error:
                report.failed[source] = str(error) or repr(error)
                if name := records.find(source):
                    records.update(name, outdated=True)
        if records.by_name:  # or else any tables are the user's
            images = [
                ({"image": name}, record, records.object_rows_path(name))
                for name, record in _measured(records).items()
            ]
            report.counts = write_tables(images, *tables)
            report.objects_path = tables[0] if images else None
            report.size_unit = size_unit(chosen["objects"], report.counts)
    return report


def _measured(records: Records) -> dict[str, Record]:
    found = natsorted(records.by_name.items(), lambda item: item[0], alg=ns.IC)
    return {name: r for name, r in found if "options" in r and not r.get("outdated")}


def _require_same_options(
    records: Records, chosen: Record, sources: list[str], table: Path
) -> None:
    """Refuse to put rows of two rules into one table."""
    kept = {name: r for name, r in _measured(records).items() if r["options"] != chosen}
    for source in sources if kept else ():
        kept.pop(records.find(source, fingerprint_of(source)) or "", None)
    if record := next(iter(kept.values()), None):
        raise ValueError(
            f"{len(kept)} other image(s) in {table} were measured with "
            f"{contrast(record['options'], chosen)}. Give the same options, measure them all "
            "again, or choose another folder."
        )


def _find(
    inputs: Inputs,
    source: str,
    image: Micrograph,
    label_path: Path | None,
    which: int | str | None,
    options: RuleOptions,
) -> Objects:
    labels = read_stored(label_path) if label_path else image
    if "S" in (labels.axes or ""):  # a palette's numbers, or the mask of a picture
        numbers = read_mask(label_path or files_of(source)[0])
        labels = replace(labels, data=numbers, axes="YX", channel_names=None)
    return find_objects(
        labels,
        image if label_path else None,
        which,
        legend=_recorded_legend(label_path or source, labels),
        axes=inputs.axes,
        spacing=inputs.spacing,
        mask=read_mask(inputs.mask_of(source)),
        **options,
    )


def _recorded_legend(path: str | Path, labels: Micrograph) -> Legend | None:
    """Version 0.1 saved no legend with its classes, so only the batch's record shows them."""
    if labels.legend or not labels.is_own_labels:
        return None
    name = stem_of(path).removesuffix(".labels")
    rows = read_record(Path(path).parent / "records" / f"{name}.json").get("table", ())
    return {row["label"]: replace(style_of(row["label"]), name=row["name"]) for row in rows} or None
