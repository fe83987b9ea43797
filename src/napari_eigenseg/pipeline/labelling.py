"""From a fit to a labeller for each of its images, and from a labeller to its labels."""

from dataclasses import replace
from functools import partial
from typing import Any, cast

from ..arrays.device import CPU, Device
from ..arrays.stack import Stack
from ..arrays.tiling import map_tiles
from ..methods.base import Fit, Labeller
from ..methods.classes.labeller import ModelLabeller
from ..methods.classes.tally import Tally
from ..methods.classes.unaided import ClassFit
from ..methods.scribbles.fit import ScribbleFit
from ..model.drift import checked_scale
from ..utils.blas import single_threaded_blas
from ..utils.progress import Stages
from .baseline import baseline_of
from .model import Model


def labellers_of(fit: Fit, k: int | None, stages: Stages, *earlier: Labeller) -> list[Labeller]:
    """Cut a fit. Classes that survive from the ``earlier`` cuts keep their styles."""
    with single_threaded_blas():
        labeller = fit.cut(k, stages)
    labeller = labeller.styled_after(*earlier) if earlier else labeller
    if not isinstance(labeller, ModelLabeller):
        return [labeller]
    # One for all, by which layers know each other.
    model = Model(**vars(replace(labeller.model, baseline=baseline_of(fit, labeller.model))))
    if isinstance(fit, ScribbleFit):
        return [replace(each, model=model, notes=labeller.notes) for each in fit.labellers]
    return [replace(labeller, stack=stack, model=model) for stack in cast("ClassFit", fit).stacks]


def sharing(labeller: Labeller, stack: Stack) -> Labeller:
    """Return the same cut for an image that its fit has left out."""
    labeller = cast("ModelLabeller", labeller)
    return replace(labeller, stack=labeller.model.preprocessing.attach(stack), scribbles=None)


def label_image(labeller: Labeller, device: Device, tally: Tally | None, stages: Stages) -> Any:
    """Label on ``device`` if the features allow it. Only an applied model has a ``tally``."""
    model = labeller.model
    on_gpu = model and model.features.runs_on_gpu and not labeller.stack.correct
    stack = labeller.stack.on(device) if on_gpu else labeller.stack
    with single_threaded_blas(), stages("Labelling") as report:
        if model:
            model.features.prepare(stack, report)
        is_tallied = tally and not stack.is_lazy and stack.device is CPU
        work = cast("ModelLabeller", labeller).labels(tally) if is_tallied else labeller.labels()
        label = partial(map_tiles, stack, labeller.halo, work, report)
        # Only an applied model can meet another bit depth, and amounts of stain do not show it.
        steps = model and model.preprocessing
        if model and steps and tally and not (steps.unmixing or steps.normalization):
            return checked_scale(labeller.stack, model.features.projection, label)
        return label()
