"""One model, many images: labels, pictures, one table and a report."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Unpack

from ...arrays.dask_compute import is_lazy
from ...arrays.device import find_device
from ...model.object_rule import RuleOptions, resolve_rule
from ...pipeline.model import Model
from ...settings import Settings
from ...utils.atomic import clearing_drafts
from ...utils.progress import Progress, Stages
from ..sources import Paths, files_of
from ..write_labels import check_outside_zarr
from .inputs import Inputs, is_small
from .ledger import Ledger, locked
from .object_files import outline_ending, size_unit
from .options import contrast, reading_options
from .outcome import BatchReport
from .recipe import Record, find_recipes
from .records import fingerprint_of
from .summaries import write_summaries
from .task import Job, Task


def run_batch(
    model: Model | Settings,
    images: Paths,
    output: str | os.PathLike[str],
    *,
    axes: str | None = None,
    spacing: Sequence[float] | None = None,
    channels: Sequence[str | int] | None = None,
    masks: str | os.PathLike[str] | None = None,
    recursive: bool = False,
    zarr: bool = False,
    overwrite: bool = False,
    device: str = "cpu",
    objects: int | str | None = None,
    outlines: str | None = None,
    progress: Progress | None = None,
    **rule: Unpack[RuleOptions],
) -> BatchReport:
    """Label files or folders of images. Run it again to go on after an interruption.

    Parameters
    ----------
    model : Model or Settings
        With settings, each image is segmented on its own, as regions must be. Classes are then
        matched only by their order, from dark to bright.
    images : path, or iterable of paths
        Files, folders of them, or samples such as ``"sample:cell"``.
    output : path
        The folder for the results. It takes one batch at a time.
    axes, spacing : optional
        Overrule what the files say.
    channels : sequence of str or int, optional
        With settings, the channels to use. A model has its own.
    masks : path, optional
        A folder that holds a mask for each image, of the same name.
    recursive : bool
        Include subfolders. Their names go before the images' in the table and the results.
    zarr : bool
        Write labels as OME-Zarr, not OME-TIFF, as those of a large OME-Zarr always are.
    overwrite : bool
        Do these images again, and replace their results. Those of other images are kept.
    device : {"cpu", "cuda"}
        Where pixels are labelled.
    objects : int or str, optional
        The class to split into objects; by default, that of the model's object rule, if any.
    outlines : {"qupath", "imagej"}, optional
        Also write the outlines of the objects, or else of the classes, for this program.
    progress : callable, optional
        Called with the current image and the fraction of all that is done; it may raise to stop.
    **rule
        The options of `ObjectRule`, as for `Model.with_objects`.

    Returns
    -------
    BatchReport
        The images that were ``done``, ``skipped``, ``flagged`` or ``failed``, and the ``table``.
        With objects, it has their ``counts`` and ``objects_path`` too.

    Examples
    --------
    >>> import numpy as np, tifffile
    >>> from napari_eigenseg import fit, run_batch
    >>> image = np.random.default_rng(0).normal(100, 5, (64, 64))
    >>> image[:, 48:] += 100
    >>> _ = tifffile.imwrite("well.tif", image)
    >>> report = run_batch(fit([image], 2), "well.tif", "results")
    >>> report.done, report.table_path.name
    (['well.tif'], 'classes.csv')
    """
    if not isinstance(model, Model | Settings):
        raise ValueError(
            f"model must be a Model or Settings; got {type(model).__name__}. Open a saved model "
            "with load_model(path)."
        )
    reading = {"axes": axes, "spacing": spacing, "channels": channels}
    inputs = Inputs.of(images, recursive=recursive, masks=masks, apart=[output], **reading)
    return label_inputs(
        model, inputs, Path(output), zarr, overwrite, device, progress, objects, outlines, **rule
    )


def label_inputs(
    model: Model | Settings,
    inputs: Inputs,
    folder: Path,
    zarr: bool = False,
    overwrite: bool = False,
    device: str = "cpu",
    progress: Progress | None = None,
    objects: int | str | None = None,
    outlines: str | None = None,
    **rule_options: Unpack[RuleOptions],
) -> BatchReport:
    """Do `run_batch` on images that have been listed."""
    find_device(device)  # refuse once, and not for each image
    check_outside_zarr(folder)
    if folder.is_file():
        raise ValueError(f"{folder} is a file. Choose a folder for the results.")
    if inputs.channels and isinstance(model, Model):
        raise ValueError(f"A model has its own channels, so leave out {list(inputs.channels)}.")
    ending = outline_ending(outlines)
    if isinstance(model, Model):
        model = with_rule(model, objects, **rule_options)
        rule = model.object_rule
    else:
        _require_class(objects, rule_options)
        rule = None if objects is None else resolve_rule(None, None, objects, **rule_options)
    options: Record = reading_options(inputs) | {
        "zarr": zarr,
        "objects": rule and asdict(rule),
        "outlines": outlines,
    }
    protected = {file.resolve() for source in inputs.sources for file in files_of(source)}
    subfolders = {Path(inputs.name_of(source)).parent for source in inputs.sources}
    written = (top / sub for top in (folder, folder / "records") for sub in {Path(), *subfolders})
    report, stages = BatchReport(ignored=inputs.ignored), Stages()
    with locked(folder), clearing_drafts(*written):
        ledger = Ledger(folder, *find_recipes(folder, model, options))
        _require_same_options(ledger, model, options, inputs.sources if overwrite else [])
        job = Job(model, inputs, folder, ledger, protected, overwrite, device, stages, rule, ending)
        _Conveyor(job, report, progress).run()
        with stages("Reporting"):
            write_summaries(ledger, report)
    report.size_unit = size_unit(options["objects"] or {}, report.counts, model)
    report.seconds = stages.seconds
    return report


def _require_same_options(
    ledger: Ledger, model: Model | Settings, options: Record, overwritten: list[str]
) -> None:
    """Refuse to part one model's images among two tables, as a forgotten option would."""
    if ledger.recipe.path.exists():
        return
    for earlier in (other for other in ledger.others if other.means(model, {})):
        redone = (ledger.find(source, fingerprint_of(source)) for source in overwritten)
        if kept := ledger.finished(earlier).keys() - redone:
            raise ValueError(
                f"{len(kept)} image(s) in {earlier.table_path} were labelled with "
                f"{contrast(earlier.saved, options)}. Give the same options, do them all again "
                "with --overwrite, or choose another folder."
            )


def require_one_model(model: Model, sources: list[str], folder: Path) -> None:
    """Refuse a new fit that would label only those images which have been added to a batch."""
    recipe, *others = find_recipes(folder, model, {})
    if recipe.path.exists() or not others:
        return
    ledger = Ledger(folder, recipe, *others)
    images = [ledger.find(source, fingerprint_of(source)) for source in sources]
    done = {other: ledger.finished(other).keys() & images for other in others}
    earlier = max(others, key=lambda other: len(done[other]), default=None)
    if (
        earlier
        and done[earlier]
        and earlier.model_path.exists()
        and set(images).difference(*done.values())
    ):
        raise ValueError(
            f"{len(done[earlier])} of these {len(images)} images have results from "
            f"{earlier.model_path}, and a new fit differs from that. Add the others with "
            f"'eigenseg apply {earlier.model_path}' and the batch's options, do all again with "
            "--overwrite, or choose another folder."
        )


def with_rule(model: Model, objects: int | str | None, **options: Unpack[RuleOptions]) -> Model:
    """Lay a command's options over the model's object rule."""
    if objects is None and model.object_rule:
        objects = model.object_rule.label
    _require_class(objects, options)
    return model if objects is None else model.with_objects(objects, **options)


def _require_class(objects: int | str | None, options: RuleOptions) -> None:
    if options and objects is None:
        raise ValueError(f"There is no class to split, for {', '.join(options)}. Give --objects.")


class _Conveyor:
    """While one image is labelled, the next is read and the last is written."""

    def __init__(self, job: Job, report: BatchReport, progress: Progress | None) -> None:
        self._job, self._report, self._progress = job, report, progress
        self._reader, self._writer = (ThreadPoolExecutor(1, "eigenseg-batch") for _ in range(2))
        self._ahead: tuple[Task, Future[None] | None] | None = None
        self._behind: tuple[str, Future[None]] | None = None
        self._n_planned = 0

    def run(self) -> None:
        with self._reader, self._writer:  # if cancelled, the image being written is finished
            for number, source in enumerate(self._job.inputs.sources):
                self._tick(number, 0)
                self._plan(number)
                with self._failing(source):
                    self._process(number)
            self._wait_for_writer()

    def _plan(self, number: int) -> None:
        """Start to read an image, unless that has been done or tried."""
        if self._n_planned == number < len(sources := self._job.inputs.sources):
            self._n_planned += 1
            with self._failing(sources[number]):
                task = Task(self._job, sources[number])
                self._ahead = task, None if task.is_done else self._reader.submit(task.read)

    def _process(self, number: int) -> None:
        if self._ahead is None:
            return
        (task, reading), self._ahead = self._ahead, None
        self._report.names[task.source] = task.name
        if reading is None:
            self._report.skipped.append(task.source)
            return
        reading.result()
        is_overlapped = is_small(task.image) and not is_lazy(task.image.data)
        if is_overlapped:
            self._plan(number + 1)

        def tick(_: str, fraction: float) -> None:
            self._tick(number, fraction)

        task.label(tick)
        self._wait_for_writer()
        task.begin()
        if is_overlapped:
            self._behind = task.source, self._writer.submit(task.finish)
        else:
            task.finish(tick)
            self._report.done.append(task.source)

    def _wait_for_writer(self) -> None:
        if self._behind:
            (source, writing), self._behind = self._behind, None
            with self._failing(source):
                writing.result()
                self._report.done.append(source)

    def _tick(self, number: int, fraction: float) -> None:
        if self._progress is not None:
            sources = self._job.inputs.sources
            self._progress(sources[number], (number + fraction) / len(sources))

    @contextmanager
    def _failing(self, source: str) -> Iterator[None]:
        try:
            yield
        except (ValueError, OSError, MemoryError) as error:
            self._report.failed[source] = str(error) or repr(error)
            self._job.ledger.fail(source)
