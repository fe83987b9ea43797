"""One image's way through a batch: read, label and measure, then write."""

import math
import shutil
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from ...arrays.axes import label_axes
from ...arrays.channels import is_named
from ...arrays.dask_compute import is_lazy, load
from ...arrays.micrograph import Micrograph
from ...arrays.stack import Stack
from ...measure.frames import persisted
from ...measure.objects import Objects
from ...measure.tables import RunningTable, measure_classes
from ...model.legend import Legend, style_of
from ...model.object_rule import ObjectRule
from ...pipeline.model import Model
from ...pipeline.request import Request
from ...pipeline.result import Result, announce, cut_all, label_now
from ...settings import Settings
from ...utils.progress import Progress, Stages
from ..export.outlines import write_outlines
from ..masks import read_mask
from ..read import read_stored
from ..sources import files_of, is_streamed, open_source
from ..write_labels import check_replaceable, write_labels
from .fingerprint import Fingerprint
from .inputs import Inputs, loaded_if_small
from .ledger import Ledger
from .object_files import OUTLINES, write_objects
from .overlay import write_overlay
from .recipe import Record

_SLIDE = 2**25  # pixels; the labels of a larger plane would take more memory than streaming does


@dataclass(frozen=True)
class Job:
    """What all images of a batch share."""

    model: Model | Settings
    inputs: Inputs
    folder: Path
    ledger: Ledger
    protected: set[Path]  # the inputs' files
    overwrite: bool
    device: str
    stages: Stages
    rule: ObjectRule | None
    outline_ending: str | None

    @property
    def legend(self) -> Legend | None:
        """The classes that every image gets a row for."""
        if isinstance(self.model, Model):
            return self.model.legend
        count = self.model.n_classes if self.model.target == "classes" else None
        return {label: style_of(label) for label in range(1, count + 1)} if count else None


class Task:
    """`read` and `finish` may run on other threads. The rest change the ledger, and may not."""

    image: Micrograph
    result: Result
    objects: Objects | None = None

    def __init__(self, job: Job, source: str) -> None:
        self.job, self.source, files = job, source, files_of(source)
        self._image = Fingerprint(files, partial(open_source, source))
        stored = self._image if files else None
        self.name = job.ledger.claim(source, job.inputs.name_of(source), stored)
        mask = job.inputs.mask_of(source)
        self._mask = Fingerprint([mask], partial(read_mask, mask)) if mask else None
        self._inputs = [*filter(None, [stored, self._mask])]

        self.is_streamed = bool(files) and is_streamed(source, job.inputs.axes)
        self._is_large_zarr = self.is_streamed and files[0].is_dir()
        self._paths = self._results_of(job.ledger.recipe.saved)
        self.labels_path, results = self._paths["labels"], [*self._paths.values()]
        self._mask_path = mask
        if path := next(filter(self._is_input, results), None):
            raise ValueError(f"{path} is also an input. Choose another output folder.")
        self.is_done = not job.overwrite and job.ledger.is_done(self.name, self._inputs, results)
        if not self.is_done:  # before the record of the earlier results is given up
            check_replaceable(self.labels_path)
            if job.rule:
                check_replaceable(self._paths["objects"])

    def _results_of(self, options: Record) -> dict[str, Path]:
        """Return the files that a recipe with these options writes for this image."""
        stem, has_objects = self.job.folder / self.name, options.get("objects")
        as_zarr = options.get("zarr") or self._is_large_zarr
        paths = {
            "labels": Path(f"{stem}.labels.ome.{'zarr' if as_zarr else 'tif'}"),
            "overlay": Path(f"{stem}.overlay.png"),
        }
        if has_objects:
            paths["objects"] = Path(f"{stem}.objects.ome.tif")
            paths["rows"] = self.job.ledger.object_rows_path(self.name)
        if ending := OUTLINES.get(options.get("outlines", "")):
            paths["outlines"] = Path(f"{stem}.{'objects' if has_objects else 'classes'}.{ending}")
        return paths

    def _is_input(self, path: Path) -> bool:
        mask = self._mask_path
        return path.resolve() in self.job.protected or path.resolve() == (mask and mask.resolve())

    def read(self) -> None:
        with self.job.stages("Reading"):
            self.image = self._image.contents
            if not self.is_streamed:
                to_fit = isinstance(self.job.model, Settings)
                self.image = loaded_if_small(self.image, to_fit=to_fit)
            if isinstance(self.job.model, Model):
                self.image = _named_alike(self.image, self.job.model, self.job.inputs.axes)
            self._mask_values = self._mask and self._mask.contents
            self._saved_inputs = [fingerprint.to_dict() for fingerprint in self._inputs]

    def label(self, progress: Progress) -> None:
        job, inputs = self.job, self.job.inputs
        reading: dict[str, Any] = {
            "axes": inputs.axes,
            "spacing": inputs.spacing,
            "mask": self._mask_values,
        }
        with job.stages("Segmenting"):
            if isinstance(job.model, Model):
                result = job.model.apply(
                    self.image, device=job.device, progress=progress, **reading
                )
            else:
                stack, stages = Stack.of(self.image, **reading), Stages(progress)
                request = Request.of([stack], inputs.channels, job.model, device=job.device)
                announce(request.notes)
                result = label_now(cut_all(request, request.fit(stages), stages)[0], stages)
            labels, report = result.labels, partial(progress, "")
            # Lazy labels are saved in tiles, which plain ImageJ cannot open. So stacks of small
            # planes wait for the limit of all lazy images, unless objects need the room.
            pixels = labels.size if job.rule else math.prod(result.labeller.stack.shape[2:])
            self.is_streamed |= is_lazy(labels) and pixels > _SLIDE
            if not self.is_streamed:
                result.labels = load(labels, report)
            elif job.rule or job.outline_ending:
                result.labels = persisted(result.labeller.stack, labels, report)  # for two uses
        self.result, self.image = result, self.image.with_axes(result.labeller.stack.axes)
        # A model's stack has the model's spacing, and tables need the image's own.
        self._stack = Stack.of(self.image, spacing=inputs.spacing)
        if isinstance(job.model, Model):
            self._stack = job.model.signature.in_its_colours(self._stack)
        if not self.is_streamed:  # here, since the one thread that writes has enough to do
            with job.stages("Measuring"):
                self._table = measure_classes(self._stack, result.labels, job.legend)
        if job.rule:  # here, so that a rule which does not suit the image costs no earlier results
            with job.stages("Finding objects"):
                options = {} if isinstance(job.model, Model) else asdict(job.rule)
                self.objects = result.find_objects(progress=progress, **options)
                self.objects.measure(progress)

    def begin(self) -> None:
        """Give up any earlier results, of which the new ones may not replace all."""
        ledger = self.job.ledger
        if earlier := ledger.recipe_of(self.name):
            ledger.update(self.name, outdated=True)  # in case this is interrupted
            for kind, path in self._results_of(earlier.saved).items():
                if path not in self._paths.values() and not self._is_input(path):
                    _remove(path, is_labels=kind in ("labels", "objects"))
        ledger.recipe.save(self.job.model)
        ledger.begin(self.name, self.source, self._saved_inputs, recipe=ledger.recipe.key)

    def finish(self, progress: Progress | None = None) -> None:
        job, result, image, stack = self.job, self.result, self.image, self._stack
        running = RunningTable(stack, result.labels) if self.is_streamed else None
        with job.stages("Writing"):
            self.labels_path.parent.mkdir(parents=True, exist_ok=True)
            write_labels(
                self.labels_path,
                running.labels if running else result.labels,
                stack.axes,
                stack.given_spacing,
                like=image,
                legend=job.legend,
                progress=progress,
            )
            # Reading lazy labels back is quicker than working them out again.
            labels = (
                read_stored(self.labels_path)
                if self.is_streamed
                else Micrograph(result.labels, label_axes(stack.axes))
            )
            thumbnail = job.ledger.thumbnail_path(self.name)
            write_overlay(self._paths["overlay"], thumbnail, image, labels, job.legend)
        if running:
            with job.stages("Measuring"):
                self._table = running.finish(labels.data, job.legend)
        findings: Record = {"table": self._table.to_dict("records")}
        with job.stages("Writing"):
            if self.objects:
                paths = self._paths["objects"], self._paths["rows"]
                findings |= write_objects(self.objects, image, *paths)
            if job.outline_ending:
                write_outlines(self._paths["outlines"], self.objects or result, progress=progress)
        with job.stages("Checking"):
            findings["flags"] = [*map(asdict, result.flags)]
        job.ledger.complete(self.name, findings)


def _named_alike(image: Micrograph, model: Model, axes: str | None) -> Micrograph:
    """Give grey images the name of a model's only channel, so that they share their columns."""
    names, letters = model.signature.channel_names, (axes or image.axes or "").upper()
    is_grey = letters and letters == label_axes(letters)
    if len(names) == 1 and is_grey and not (image.channel_names and is_named(names)):
        return replace(image.with_axes(letters), channel_names=names)
    return image


def _remove(path: Path, is_labels: bool) -> None:
    with suppress(ValueError):  # something else has been put in the labels' place
        if is_labels:
            check_replaceable(path)
        if is_labels and path.is_dir():
            shutil.rmtree(path)
        elif path.is_file():
            path.unlink()
