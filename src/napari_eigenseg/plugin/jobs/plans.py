"""From the controls and layers to a fit, which a full run and the preview then label."""

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ...settings import Settings
from ...utils.progress import Stages
from ..layers.scribble_layers import scribbles_under
from ..layers.source import Source
from ..layers.state import Lesson, Recipe, Surveyed, pixel_checksums
from ..layers.world import pixels_under
from .lessons import taught, with_seeds
from .styles import style_edits, styled

if TYPE_CHECKING:
    from ...methods.base import Labeller
    from ...pipeline.request import Request
    from ...pipeline.result import Result


class Signature(NamedTuple):
    """Values that change whenever the inputs do."""

    images: Any  # with their masks and channels
    strokes: Any


class Inputs(NamedTuple):
    """What the controls and layers say that a run is to use."""

    sources: list[Source]
    masks: list[Any]  # a layer, or None, for each source
    scribbles: list[list[Any]]  # the layers with paint, for each source
    channels: list[int] | None
    signature: Signature


class Plan(NamedTuple):
    """A run that is ready to start on a thread."""

    build: Callable[[], tuple["Request", Recipe]]
    styled: "Labeller | None"  # an earlier result whose names and colours the user has set

    def fit(self, stages: Stages) -> tuple[list["Result"], Recipe]:
        """Return a result for each image, whose labels are not yet computed."""
        from ...pipeline.result import cut_all

        request, recipe = self.build()
        if recipe.lesson is None:
            results = cut_all(request, request.fit(stages), stages)
            recipe = replace(recipe, edits=(), numbering=object(), named=self.styled)
            return recorded(styled(results, self.styled), recipe)
        key, surveyed = (recipe.inputs.images, recipe.checksums, request.settings), recipe.surveyed
        # With several images, the strokes decide how these are matched to each other.
        if not surveyed or surveyed.key != key or request.stacks[1:]:
            surveyed = Surveyed(key, request.survey(stages))
        results = cut_all(request, request.fit(stages, surveyed.survey), stages)
        results, moves = taught(results, recipe.painted, recipe.lesson)
        return recorded(results, replace(recipe, edits=moves, surveyed=surveyed))


def planning(
    inputs: Inputs,
    settings: Settings,
    is_preview: bool = False,
    device: str = "cpu",
    *,
    styled: "Labeller | None" = None,
    lesson: Lesson | None = None,
    before: Recipe | None = None,
) -> Plan:
    """Copy masks and scribbles now; the plan checks them against the images.

    A run replaces the one ``before`` it. With a lesson, it takes from that one what does not depend
    on the strokes.
    """
    sources, surveyed = inputs.sources, before.surveyed if before and lesson else None
    lineage = (lesson or before or Recipe()).lineage
    mask_readers = [pixels_under(*pair) for pair in zip(inputs.masks, sources, strict=True)]
    paint_readers = [scribbles_under(*pair) for pair in zip(inputs.scribbles, sources, strict=True)]

    def build() -> tuple["Request", Recipe]:
        from ...pipeline.request import Request

        masks = tuple(read() for read in mask_readers)
        stacks = [source.stack(mask) for source, mask in zip(sources, masks, strict=True)]
        request = Request.of(stacks, inputs.channels, settings, device=device)
        recipe = Recipe(
            tuple(sources),
            masks,
            arguments={"channels": inputs.channels},
            inputs=inputs.signature,
            checksums=tuple(pixel_checksums(source, is_preview) for source in sources),
            surveyed=surveyed,
            lineage=lineage,
        )
        if lesson is None:
            return request, recipe
        painted = tuple(read() for read in paint_readers)
        if not any(array.nnz for array in painted):
            raise ValueError(
                "No stroke lies in the part to segment. Set Extent to the whole image."
            )
        scribbles = with_seeds(sources, list(request.stacks), painted, lesson)
        if len(np.unique(np.concatenate([array.data for array in scribbles]))) < 2:
            raise ValueError("Now click another class, such as the background, and paint that too.")
        request = Request.of(stacks, inputs.channels, replace(settings, n_classes=None), scribbles)
        return request, replace(
            recipe, lesson=lesson, painted=painted, scribbles=scribbles, numbering=lesson.numbering
        )

    return Plan(build, styled)


def recorded(results: list["Result"], recipe: Recipe) -> tuple[list["Result"], Recipe]:
    """Add the settings that were used, and the classes' styles, to a recipe."""
    arguments = recipe.arguments | asdict(results[0].settings)
    edits = (*recipe.edits, *style_edits(results[0]))
    return results, replace(recipe, arguments=arguments, edits=edits)
