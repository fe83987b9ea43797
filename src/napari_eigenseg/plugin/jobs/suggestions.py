"""Small pictures of other results, and taking one of them."""

import textwrap
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ...model.legend import style_of
from ...settings import Settings
from ...utils.progress import Progress, Stages
from .plans import Plan
from .styles import styled
from .tasks import Outcome, Work

if TYPE_CHECKING:
    from ...arrays.stack import Stack
    from ...pipeline.result import Result

_CAPTION = 16  # letters in each of the two lines under a thumbnail
_OPACITY = 0.6  # of the labels, so that the specimen still shows through


class Suggestion(NamedTuple):
    title: str
    settings: Settings
    picture: Any  # (y, x, RGB) uint8


def suggesting(plan: Plan) -> Work:
    def work(progress: Progress) -> Outcome:
        from ...pipeline.suggestions import suggest_results

        results = suggest_results(plan.build()[0], Stages(progress))
        grey = _grey_picture(results[0].labeller.stack)
        found = [Suggestion(_title(r), r.settings, _overlay(grey, r)) for r in results]
        return Outcome(found, [], "Click the closest. In brackets is its number of classes.")

    return work


def _title(result: "Result") -> str:
    name = result.title.split(",")[0] + (", coarse" if result.settings.detail_size else "")
    return "\n".join([*textwrap.wrap(f"{name} ({len(result.legend)})", _CAPTION), ""][:2])


def _grey_picture(stack: "Stack") -> Any:
    from ...pipeline.maps import thumbnail_grid

    box, step = thumbnail_grid(stack)
    grey = np.ma.masked_invalid(stack.raw().read([box])[:, 0, 0, ::step, ::step]).mean(axis=0)
    low, high = np.quantile(grey.compressed() if grey.count() else [0], [0.01, 0.99])
    return np.clip((grey.filled(low) - low) / (high - low or 1), 0, 1)


def _overlay(grey: Any, result: "Result") -> Any:
    legend = styled([result], None)[0].legend
    colours = [style_of(label, legend).colour for label in range(1, max(legend) + 1)]
    table = np.array([[*bytes.fromhex(colour[1:])] for colour in ("#000000", *colours)])
    mixed = _OPACITY * table[result.thumbnail] + (1 - _OPACITY) * 255 * grey[..., None]
    return mixed.astype(np.uint8)
