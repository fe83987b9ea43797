"""Finding the objects in any labels layer, and writing labels for other programs."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Labels

import napari_eigenseg

from ...arrays.axes import axes_from_names, label_axes
from ...arrays.micrograph import Micrograph
from ...model.legend import Legend
from ...model.object_rule import RuleOptions
from ...utils.csv import write_csv
from ...utils.progress import Progress
from ..layers.features import measure
from ..layers.layer_data import IS_OWN, LEGEND
from ..layers.prefill import layer_spacing
from ..layers.source import Source
from ..layers.state import Found, LayerState, state_of
from .tasks import Outcome, Work, measured, new_state


def legend_of(layer: Labels) -> Legend:
    """Return the classes of a result, or of a label file that names them."""
    state = state_of(layer)
    return state.legend if state else layer.metadata.get(LEGEND) or {}


def source_for(layer: Labels, image: Source | None) -> Source:
    """Return what to measure labels in: their own image, one of their shape, or nothing."""
    if state := state_of(layer):
        return state.source
    shape = tuple(layer.level_shapes[0].tolist())
    if image and shape in (image.label_shape, image.layer_shape):
        return replace(image, spacing=image.spacing or layer_spacing(layer, label_axes(image.axes)))
    axes = axes_from_names(layer.axis_labels) or "TZYX"[-layer.ndim :]
    return Source.of((layer,), axes, layer_spacing(layer, axes), None, 0, None)


def finding_objects(layer: Labels, source: Source, label: int | None, options: RuleOptions) -> Work:
    """The layer's labels, with any painting, must have the source's shape."""
    source.require_room("Labels to split into objects")
    data = layer.data[0] if layer.multiscale else layer.data
    state, legend, parent_id = state_of(layer), legend_of(layer), layer.unique_id
    is_own = bool(state or layer.metadata.get(IS_OWN))

    def work(progress: Progress) -> Outcome:
        labels = np.array(data).reshape(source.label_shape)
        if (
            state
            and state.origin
            and state.source.spacing == state.result.labeller.stack.given_spacing
        ):
            painted = replace(state.result)
            painted.labels = labels
            found = painted.find_objects(label, progress=progress, **options)
        else:
            image = None if isinstance(source.layer, Labels) else source.image
            styles = {n: (style.name, style.colour) for n, style in legend.items()}
            described = Micrograph(labels, legend=styles, is_own_labels=is_own)
            found = napari_eigenseg.find_objects(
                described, image, label, progress=progress, **source.options, **options
            )
        how = Found(found.rule, found.style, parent_id, state and state.edition)
        # napari colours 16 bits as they are, where more need a compile and a pass at each change.
        # Half of the range stays free for objects that the user paints.
        numbers = found.labels.astype(
            np.uint16 if found.labels.max() < 2**15 else found.labels.dtype
        )
        labelled = measured(*new_state(source, None, numbers, objects=how), progress)
        return Outcome(found.labels, [labelled], f"{found.summary}.")

    return work


def exporting(state: LayerState, data: Any, path: Path) -> Work:
    """Write the table as CSV, the labels as OME-TIFF, or outlines for QuPath or ImageJ."""
    source, legend, saving = state.source, state.legend or None, state.source.for_saving()
    dims = [d for d in range(source.layer.ndim) if source.axes[d] not in "CS"]
    axes, step = (
        "".join(source.axes[d] for d in dims),
        source.layer.downsample_factors[source.level],
    )

    def work(progress: Progress) -> Outcome:
        labels = data.reshape(source.label_shape)
        if path.suffix == ".csv":
            write_csv(path, measure(state, labels, progress))
        elif path.suffix == ".tif":
            napari_eigenseg.write_labels(path, labels, legend=legend, progress=progress, **saving)
        else:
            objects = state.objects
            napari_eigenseg.write_outlines(
                path,
                labels,
                axes=axes,
                legend=legend,
                table=measure(state, labels, progress) if objects else None,
                style=objects.style if objects else None,
                origin=(source.start * step)[dims].tolist(),
                step=step[dims].tolist(),
                progress=progress,
            )
        return Outcome(path, [], f"Saved {path.name}.")

    return work
