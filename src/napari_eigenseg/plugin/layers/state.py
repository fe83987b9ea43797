"""What we keep on the layers that we add."""

import itertools
import zlib
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ...advice import Verdict
from ...model.legend import ClassStyle, Legend
from ...model.object_rule import ObjectRule
from .source import Source

if TYPE_CHECKING:
    from ...methods.base import Labeller
    from ...pipeline.model import Model
    from ...pipeline.result import Result
    from ...recipes.survey import Survey

KEY = "eigenseg"  # of our entry in a layer's metadata
_SAMPLED = 2**14  # values; enough to notice a filter or a new contrast, at no cost


class Edit(NamedTuple):
    """A call of one of the model's editing methods."""

    method: str
    arguments: tuple[Any, ...]
    image: tuple[Source, Any] | None = None  # for a split: with its mask


class Seeds(NamedTuple):
    """Pixels of a first result, which stand in for the strokes that would have given it."""

    places: Any  # (n, axis), in pixels of the image layer's finest level
    labels: Any


@dataclass(frozen=True)
class Lesson:
    """What each run with scribbles takes over from the result before it."""

    legend: Legend = field(default_factory=dict)
    moves: tuple[Edit, ...] = ()  # merges and exclusions
    seeds: dict[Any, Seeds] = field(default_factory=dict)  # by the ID of the image layer
    uses_seeds: bool = True
    first: "tuple[Labelled, ...]" = ()  # which comes back if every stroke is undone
    lineage: object = field(default_factory=object)  # see `Recipe`
    numbering: object = field(default_factory=object)


class Surveyed(NamedTuple):
    """What a fit has learnt of the images alone, which the next stroke need not wait for."""

    key: Any  # all that it depends on
    survey: "Survey"


@dataclass(frozen=True)
class Recipe:
    """Where some labels came from, in enough detail to write it as a script."""

    sources: tuple[Source, ...] = ()  # those fitted on
    masks: tuple[Any, ...] = ()
    lesson: Lesson | None = None  # set if there were scribbles
    painted: tuple[Any, ...] = ()  # a sparse array for each source
    scribbles: tuple[Any, ...] = ()  # the same with any seeds, as they were fitted
    arguments: dict[str, Any] = field(default_factory=dict)
    model_path: str | None = None  # or the model came from here
    edits: tuple[Edit, ...] = ()
    versions: "tuple[Model, ...]" = ()  # of a loaded model: as in its file, and after each edit
    named: "Labeller | None" = None  # an earlier fit, in which the user last styled a class
    inputs: Any = None  # what the input controls amounted to
    checksums: tuple[Any, ...] = ()  # of each source's pixels
    surveyed: Surveyed | None = None
    # The same for a model, its applied copies, and the corrections and new runs that replace it.
    lineage: object = field(default_factory=object)
    # The same only while each label keeps its meaning, which an unaided run or a re-cut ends.
    numbering: object = field(default_factory=object)


class Anchor(NamedTuple):
    """An object rule, with the labels that the user set it on."""

    rule: ObjectRule  # in the units of the source
    source: Source
    voters: Seeds
    classes: tuple[int, ...]


class Found(NamedTuple):
    """How a layer's objects were found."""

    rule: ObjectRule
    style: ClassStyle  # of their class
    parent_id: Any  # of the layer that was split
    edition: Any  # of that layer's labels then, if they are a result


@dataclass(frozen=True, eq=False)
class LayerState:
    """All that is known about a result layer. The labels themselves are the layer's alone."""

    source: Source
    origin: "Result | None"  # which holds no labels; objects have none
    recipe: Recipe = field(default_factory=Recipe)
    mask: Any = None
    objects: Found | None = None
    uncorrected: Source | None = None  # the source as it was labelled, if its spacing has changed
    styled: "Labeller | None" = None  # the latest cut of this fit in which the user styled a class
    anchor: Anchor | None = None  # if the rule, or a rule that fits no class, is an earlier run's
    verdict: Verdict | None = None  # once the Spectrum dock has asked for it
    undo: "Undo | None" = None
    table: Any = None  # None while it is being measured
    measured: int | None = None  # the checksum of the labels in the table
    pristine: int | None = None  # and that of the labels if no one has painted on them
    is_painted: bool = False
    user_columns: Any = None  # of the features, by label; with labels that have vanished
    layer_id: Any = None  # a duplicate of the layer has another
    serial: int = field(default_factory=itertools.count().__next__)  # later results have higher

    @property
    def kind(self) -> str:
        return f"objects {self.objects.rule.label}" if self.objects else "labels"

    @property
    def result(self) -> "Result":
        if self.origin is None:
            raise ValueError("Select the layer of classes, and not that of objects.")
        return self.origin

    @property
    def model(self) -> "Model | None":
        return getattr(self.origin, "model", None)

    @property
    def named(self) -> "Labeller | None":
        """The result whose names a new run takes, though the runs between had no such class."""
        return self.recipe.named or self.styled

    @property
    def labelled_source(self) -> Source:
        return self.uncorrected or self.source

    @property
    def is_fitted(self) -> bool:
        """Whether the model came from this image, among others, and was not only applied to it."""
        return any(source.layer == self.source.layer for source in self.recipe.sources)

    def recalibrated(self, source: Source) -> "LayerState":
        """Return the state for the same image with another spacing. Objects keep their pixels."""
        old, new, found = self.source.stack(), source.stack(), self.objects
        if found:
            rule = found.rule.respaced(old.calibration, new.calibration, new.shape[1] > 1)
            found = found._replace(rule=rule)
        uncorrected = self.labelled_source
        return replace(self, source=source, uncorrected=uncorrected, objects=found, table=None)

    @property
    def legend(self) -> Legend:
        return self.origin.legend if self.origin else {}

    @property
    def unedited(self) -> "Result":
        return self.undo.state.unedited if self.undo else self.result

    @property
    def has_moves(self) -> bool:
        """Whether classes were merged, split or left out."""
        is_copy = not self.is_fitted and (self.recipe.sources or self.recipe.model_path)
        if (model := self.model) and not is_copy:  # that of a project comes with no edits
            return bool(model.splits) or len(model.legend) < len(model.classes)
        return any(edit.method not in ("rename", "recolour") for edit in self.recipe.edits)

    @property
    def edition(self) -> Any:
        """A value that changes with each new result, and each move of a class."""
        return self.serial, self.model and self.model.classes

    def __deepcopy__(self, memo: Any) -> "LayerState":
        return self  # duplicating a layer must not copy its image


Labelled = tuple[LayerState, Any]  # with an array, or the levels of a pyramid on disk


class Undo(NamedTuple):
    """A layer before its latest edit."""

    state: LayerState
    moves: tuple[tuple[int, int], ...]  # from an old label to a new one
    labels: Any  # None if nothing moved


def state_of(layer: Any) -> LayerState | None:
    return layer.metadata.get(KEY, {}).get("state") if layer else None


def require_state(layer: Any) -> LayerState:
    if (state := state_of(layer)) is None:
        raise ValueError("Segment the image first.")
    return state


def set_state(layer: Any, state: LayerState) -> None:
    """Keep the state on its layer, with the parts that scripts want in plain sight."""
    source, result = state.source, state.origin
    entries = {
        "state": state,
        "settings": result and asdict(result.settings),
        "axes": source.axes,
        "spacing": source.spacing,
        "level": source.level,
        "model": state.model,
        "table": state.table,
        "spectrum": result and result.spectrum,
        "seconds": result and result.seconds,
    }
    layer.metadata = layer.metadata | {KEY: entries}


def view_metadata(source: Source) -> dict[str, Any]:
    """Return metadata for a preview or a map of a result, which is never an input."""
    return {KEY: {"view_of": source.layer.unique_id}}


def viewed_image(layer: Any) -> Any:
    """Return the ID of the image that a layer with `view_metadata` shows, or else None."""
    return layer.metadata.get(KEY, {}).get("view_of")


def owner_of(layer: Any) -> Any:
    """Return the ID of the image that we added a layer for, or else None."""
    state, entries = state_of(layer), layer.metadata.get(KEY, {})
    return (
        state.source.layer.unique_id
        if state
        else entries.get("scribbles_of") or viewed_image(layer)
    )


def pixel_checksums(source: Source, is_sampled: bool = False) -> tuple[int, ...]:
    """Reading a lazy image only to see whether it has changed would cost as much as a run."""
    arrays = (array for array in source.arrays if isinstance(array, np.ndarray))
    return tuple(
        checksum_of(a.flat[:: a.size // _SAMPLED | 1] if is_sampled else a) for a in arrays
    )


def checksum_of(labels: Any) -> int:
    # Unlike paint events, this also notices edits by scripts and other plugins.
    return zlib.crc32(np.ascontiguousarray(labels).reshape(-1).view(np.uint8).data)
