"""The arguments and options that commands share."""

from collections.abc import Callable
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from ..arrays.axes import check_letters
from ..settings import CONTROLS, DEFAULTS

IMAGES = "Image files, folders of them, or a sample such as sample:immunohistochemistry."


def _steps(text: str) -> list[float]:
    parts = [part.strip() for part in text.split(",")]
    is_ambiguous = len(parts) in (2, 4, 6) and len(set(parts)) > 1
    if parts[1:] and ("0" in parts or (is_ambiguous and all(map(str.isdigit, parts)))):
        raise BadParameter(
            f"{text} may have a decimal comma. Write decimals with a point, as in 1.25, and "
            "whole steps for several axes as in 1.0,25.0."
        )
    return [float(part) for part in parts]


Images = Annotated[list[str], Argument(help=IMAGES)]
Folder = Annotated[Path, Option("--output", "-o", help="The folder for the results.")]
_AXES = Option(help="Such as ZYX; overrules the file.", parser=check_letters, metavar="LETTERS")
_SPACING = Option(
    help="In µm, such as 2,0.5,0.5; overrules the file.", parser=_steps, metavar="Z,Y,X"
)
_MASKS = Option(help="A folder with a mask of each image's name.", exists=True, file_okay=False)
_SCRIBBLES = Option(
    help="A folder of label images, named as some of the images.", exists=True, file_okay=False
)
_CHANNEL = Option("--channel", help="Use this channel, by name or counted from 1; repeatable.")
_SCHEDULER = Option(
    help="Work on slides and large OME-Zarrs on this Dask cluster.", metavar="ADDRESS"
)


def _setting(name: str) -> tuple[Any, Any, Any]:
    control, default = CONTROLS[name], DEFAULTS[name]
    flags = ["--" + name.replace("_", "-"), *(["-k"] if name == "n_classes" else [])]

    def parse(text: str) -> Any:
        is_word = control.choices or text == "auto"
        return text if is_word else (int if control.whole else float)(text)

    shape = "|".join(control.choices) or "NUMBER"
    option = Option(*flags, help=control.help, parser=parse, metavar=shape)
    return str, "auto" if default is None else default, option


def _for_objects(kind: type, text: str, *flags: str, metavar: str | None = None) -> tuple[Any, ...]:
    return kind | None, None, Option(*flags, help=text, metavar=metavar, show_default=False)


# None leaves a model's object rule as it is.
RULE = {
    "split": _for_objects(float, "How readily to split clumps: 0 (never) to 1; 0.5 by default."),
    "fill_holes": _for_objects(bool, "Give each object the holes that it encloses."),
    "min_size": _for_objects(float, "Drop smaller objects, in µm², µm³ or pixels; 0 keeps specks."),
    "max_size": _for_objects(float, "Drop larger objects."),
    "exclude_border": _for_objects(bool, "Drop objects that touch the edge of the image."),
    "border_class": _for_objects(str, "The class that separates objects.", metavar="CLASS"),
    "ring": _for_objects(float, "Also measure a ring of this width, in µm or pixels."),
    "stains": _for_objects(str, "Whose optical density to measure.", metavar="auto|none|H-DAB|H&E"),
    "positive": _for_objects(str, "Such as 'mean_GFP > 100'.", metavar="RULE"),
}
OBJECTS = {
    "objects": _for_objects(
        str, "Split this class into objects, by label or name.", metavar="CLASS"
    ),
    **RULE,
    "outlines": _for_objects(str, "Write outlines for this program.", metavar="qupath|imagej"),
}

# The type, default and description of each option that commands share.
OPTIONS: dict[str, tuple[Any, Any, Any]] = {
    "axes": (str | None, None, _AXES),
    "spacing": (Any, None, _SPACING),
    "masks": (Path | None, None, _MASKS),
    "scribbles": (Path | None, None, _SCRIBBLES),
    "recursive": (bool, False, Option("--recursive", "-r", help="Include subfolders.")),
    "overwrite": (bool, False, Option("--overwrite", help="Replace earlier results.")),
    "channels": (list[str] | None, None, _CHANNEL),
    "zarr": (bool, False, Option("--zarr", help="Write labels as OME-Zarr, not OME-TIFF.")),
    "device": (str, "cpu", Option(help="Where pixels are labelled.", metavar="cpu|cuda")),
    "scheduler": (str | None, None, _SCHEDULER),
    **OBJECTS,
} | {name: _setting(name) for name in CONTROLS}


def with_options(*left_out: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Make a command's ``**options`` the shared ones. Typer reads the signature."""

    def sign(command: Callable[..., None]) -> Callable[..., None]:
        *fixed, _ = signature(command).parameters.values()
        shared = (
            Parameter(name, Parameter.KEYWORD_ONLY, default=value, annotation=Annotated[kind, info])
            for name, (kind, value, info) in OPTIONS.items()
            if name not in left_out
        )
        command.__signature__ = Signature([*fixed, *shared])  # type: ignore[attr-defined]
        return command

    return sign
