"""One image's way through a batch: read, label and measure, then write."""

import math
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ...arrays.axes import label_axes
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
from .object_files import write_objects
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
    zarr: bool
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
        as_zarr = job.zarr or (self.is_streamed and files[0].is_dir())
        self.labels_path = job.folder / f"{self.name}.labels.ome.{'zarr' if as_zarr else 'tif'}"
        self.overlay_path = job.folder / f"{self.name}.overlay.png"
        self.objects_path = job.folder / f"{self.name}.objects.ome.tif"
        outlined = "objects" if job.rule else "classes"
        self.outlines_path = job.folder / f"{self.name}.{outlined}.{job.outline_ending}"
        results = [self.labels_path, self.overlay_path]
        if job.rule:
            results += [self.objects_path, job.ledger.object_rows_path(self.name)]
        if job.outline_ending:
            results.append(self.outlines_path)
        for path in results:
            if path.resolve() in job.protected or (mask and path.resolve() == mask.resolve()):
                raise ValueError(f"{path} is also an input. Choose another output folder.")
        self.is_done = not job.overwrite and job.ledger.is_done(self.name, self._inputs, results)
        if not self.is_done:  # before the record of the earlier results is given up
            check_replaceable(self.labels_path)
            if job.rule:
                check_replaceable(self.objects_path)

    def read(self) -> None:
        with self.job.stages("Reading"):
            self.image = self._image.contents
            if not self.is_streamed:
                to_fit = isinstance(self.job.model, Settings)
                self.image = loaded_if_small(self.image, to_fit=to_fit)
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
        """Give up the record of any earlier results."""
        ledger = self.job.ledger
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
            write_overlay(self.overlay_path, thumbnail, image, labels, job.legend)
        if running:
            with job.stages("Measuring"):
                self._table = running.finish(labels.data, job.legend)
        findings: Record = {"table": self._table.to_dict("records")}
        with job.stages("Writing"):
            if self.objects:
                rows_path = job.ledger.object_rows_path(self.name)
                findings |= write_objects(self.objects, image, self.objects_path, rows_path)
            if job.outline_ending:
                write_outlines(self.outlines_path, self.objects or result, progress=progress)
        with job.stages("Checking"):
            findings["flags"] = [*map(asdict, result.flags)]
        job.ledger.complete(self.name, findings)
