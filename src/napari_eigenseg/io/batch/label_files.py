"""Splitting and measuring label files that exist already, such as another tool's."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Unpack

from ...arrays.micrograph import Micrograph
from ...measure.objects import Objects, find_objects
from ...model.object_rule import RuleOptions
from ...utils.progress import Progress
from ..export.outlines import write_outlines
from ..masks import read_mask
from ..read import read_stored
from ..sources import files_of, open_source
from ..write_labels import check_outside_zarr
from .inputs import Inputs
from .ledger import locked
from .object_files import outline_ending, write_objects, write_tables
from .outcome import BatchReport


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
    report, done = BatchReport(ignored=inputs.ignored), []
    protected = {file.resolve() for source in inputs.sources for file in files_of(source)}
    label_files, taken = replace(inputs, masks=labels), set()

    def check(*paths: Path) -> None:
        for path in paths:
            if path.resolve() in protected:
                raise ValueError(f"{path} is also an input. Choose another output folder.")
            if path.exists() and not overwrite:
                raise ValueError(f"{path} exists. Pass --overwrite to replace it.")

    with locked(folder), TemporaryDirectory() as scratch:
        check(*tables)
        for number, source in enumerate(inputs.sources):
            progress(source, number / len(inputs.sources))
            name = stem = inputs.name_of(source).removesuffix(".labels")
            if name.casefold() in taken:
                name = f"{stem}-{number + 1}"
            taken.add(name.casefold())
            paths = [folder / f"{name}.objects.{end}" for end in ("ome.tif", ending) if end]
            rows = Path(scratch, str(number))
            try:
                if label_path := label_files.mask_of(source):
                    protected.add(label_path.resolve())
                check(*paths)
                image = open_source(source)
                found = _find(inputs, source, image, label_path, which, options)
                paths[0].parent.mkdir(parents=True, exist_ok=True)
                record = write_objects(found, image.with_axes(found.stack.axes), paths[0], rows)
                if ending:
                    write_outlines(paths[1], found)
            except (ValueError, OSError, MemoryError) as error:
                report.failed[source] = str(error) or repr(error)
            else:
                report.done.append(source)
                done.append(({"image": name}, record, rows))
        if done:
            report.counts, report.objects_path = write_tables(done, *tables), tables[0]
    return report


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
        axes=inputs.axes,
        spacing=inputs.spacing,
        mask=read_mask(inputs.mask_of(source)),
        **options,
    )
