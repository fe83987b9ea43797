"""A fitted model: it labels any image of the same kind, and is saved as JSON."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from ..spectral.compiled import Array
from ..spectral.lookup import quick_election
from ..spectral.voting import Voters
from .atomic import replacing
from .colour import Colour
from .context import Context, group_sizes
from .features import Features
from .settings import Settings
from .stack import Box, Stack
from .stages import Progress, Report, Stages
from .tiling import label_tiles

_FORMAT, _FORMAT_VERSION = "napari-eigenseg model", 1
_MAX_FILE_BYTES = 2**26


@dataclass(frozen=True)
class Model:
    """Everything needed to label pixels. Nothing is rescaled for a later image."""

    features: Features
    voters: Voters
    classes: tuple[int, ...]  # the label that each column of votes stands for
    settings: Settings
    dtype: str  # of the fitted image
    spacing: tuple[float, ...] | None  # its Z, Y and X, if it was calibrated

    @classmethod
    def of(
        cls,
        stack: Stack,
        settings: Settings,
        features: Features,
        voters: Voters,
        classes: Iterable[int],
    ) -> "Model":
        spacing = stack.spacing if stack.is_calibrated else None
        return cls(features, voters, tuple(classes), settings, stack.dtype.name, spacing)

    def predict(
        self,
        image: Any,
        *,
        axes: str | None = None,
        spacing: Sequence[float] | None = None,
        mask: Any = None,
        progress: Progress | None = None,
    ) -> Array:
        """Label another image; the arguments are those of `segment`.

        If both images have a spacing, the detail size keeps its physical length. Otherwise their
        pixels are taken to be equally large.
        """
        stack = Stack(image, axes, spacing, mask, self.settings.kernel == "cosine")
        expected = (len(self.features.colour.low), self.dtype)
        if (stack.n_channels, stack.dtype.name) != expected:
            raise ValueError(
                f"The model was fitted on {expected[0]} channel(s) of {expected[1]}, but the image "
                f"has {stack.n_channels} of {stack.dtype.name}. Convert it to the same channels "
                "and intensity scale, or fit a model on it."
            )
        if spacing is None or self.spacing is None:
            stack.spacing = self.spacing or (1.0, 1.0, 1.0)
        with Stages(progress)("Labelling") as report:
            return self.label(stack, report)

    def label(self, stack: Stack, report: Report) -> Array:
        """Label a checked image, tile by tile."""
        elect = quick_election(self.voters.landmarks, self.voters.elect)
        names = np.array([0, *self.classes], np.uint16)

        def label_box(box: Box) -> Array:
            block = self.features.describe(stack, [box])
            return names.take(elect(block.reshape(len(block), -1)))

        return label_tiles(stack, self.features.halo(stack), label_box, report)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON. A failed write leaves an earlier file whole."""
        header = {"format": _FORMAT, "version": _FORMAT_VERSION}
        content = header | {"written_by": version("napari-eigenseg")} | asdict(self)
        with replacing(Path(path)) as draft:
            draft.write_text(json.dumps(content, default=lambda value: value.tolist()), "utf-8")


def load_model(path: str | os.PathLike[str]) -> Model:
    """Read a model that `Model.save` wrote. The file is data: nothing in it is run."""
    try:
        if Path(path).stat().st_size > _MAX_FILE_BYTES:
            raise ValueError("it is far too large")
        content = json.loads(Path(path).read_bytes())
        if not isinstance(content, dict) or content.get("format") != _FORMAT:
            raise ValueError("it is some other kind of file")
        if content["version"] > _FORMAT_VERSION:
            raise ValueError("a newer napari-eigenseg wrote it, so upgrade the package")
        return _parse(content)
    except (ValueError, TypeError, KeyError, IndexError, OverflowError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} cannot be read as a model: {cause}.") from error


def _parse(content: dict[str, Any]) -> Model:
    """Build a model, checking every shape: the compiled kernels do not check their bounds."""

    def numbers(part: dict[str, Any], name: str, *shape: int, low: float = -np.inf) -> Any:
        values = np.array(part[name], float)
        if values.shape != shape or not values.size or not (low <= values).all():
            raise ValueError(f"its entry {name!r} is damaged")
        return np.asarray_chkfinite(values) if shape else float(np.asarray_chkfinite(values))

    recipe, colour, voters = content["features"], content["features"]["colour"], content["voters"]
    channels, colours, count = len(colour["low"]), len(colour["mixing"]), len(voters["landmarks"])
    classes = numbers(content, "classes", len(content["classes"]), low=1)
    settings = Settings(**content["settings"])
    context = recipe["context"] and Context(
        numbers(recipe["context"], "pixel", low=1e-30),
        numbers(recipe["context"], "gains", sum(group_sizes(colours).values())),
    )
    features = Features(
        Colour(
            numbers(colour, "low", channels),
            numbers(colour, "high", channels),
            numbers(colour, "mixing", colours, channels),
        ),
        detail_size=numbers(recipe, "detail_size", low=0),
        noise=numbers(recipe, "noise", low=0),
        position_weight=numbers(recipe, "position_weight", low=0),
        context=context or None,
    )
    return Model(
        features=features,
        voters=Voters(
            numbers(voters, "landmarks", count, features.count),
            numbers(voters, "sigma", *[count] * (settings.kernel == "local"), low=1e-12),
            numbers(voters, "votes", count, len(classes)),
        ),
        classes=tuple(np.array(classes.astype(int).tolist(), np.uint16).tolist()),
        settings=settings,
        dtype=np.dtype(content["dtype"]).name,
        spacing=content["spacing"] and tuple(numbers(content, "spacing", 3, low=1e-30).tolist()),
    )
