"""The `eigenseg` command. Heavy imports wait until a command runs, so that help is instant."""

import inspect
import warnings
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from .image.settings import CONTROLS, DEFAULTS, Settings

app = typer.Typer(
    help="Spectral image segmentation.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
_SAMPLE = "sample:"
_IMAGES_HELP = f"TIFF, PNG or JPEG files, or a sample such as {_SAMPLE}immunohistochemistry."


def segment(
    images: Annotated[list[str], typer.Argument(help=_IMAGES_HELP)],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the results.")],
    axes: Annotated[str | None, typer.Option(help="Such as ZYX, if the file does not say.")] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace earlier results.")
    ] = False,
    **settings: Any,
) -> None:
    """Segment each image, and write NAME.labels.tif and NAME.overlay.png."""
    try:
        Settings(**settings)
        output.mkdir(parents=True, exist_ok=True)
    except (ValueError, OSError) as error:
        raise typer.BadParameter(str(error)) from error
    failed = False
    inputs = {Path(image).resolve() for image in images}
    for image, name in _result_names(images).items():
        targets = (output / f"{name}.labels.tif", output / f"{name}.overlay.png")
        try:
            for target in targets:
                if target.resolve() in inputs:
                    raise ValueError(f"{target} is also an input. Choose another output folder.")
                if target.exists() and not overwrite:
                    raise ValueError(f"{target} exists. Pass --overwrite to replace it.")
            typer.echo(f"{image}: {_segment_one(image, targets, axes, settings)}")
        except (ValueError, OSError) as error:
            typer.echo(f"{image}: {error}", err=True)
            failed = True
    raise typer.Exit(failed)


def _segment_one(
    source: str, targets: tuple[Path, Path], axes: str | None, settings: dict[str, Any]
) -> str:
    from .image import api
    from .image.result import SegmentationNote
    from .image.stack import Stack
    from .io.read import read_file
    from .io.samples import load_sample
    from .io.write import write_labels, write_picture

    if source.startswith(_SAMPLE):
        pixels, stated, _, spacing = load_sample(source.removeprefix(_SAMPLE))
        stack = Stack(pixels, axes or stated, spacing)
    else:
        (pixels, stored), spacing = read_file(Path(source)), None
        stack = Stack(pixels, axes or stored)
    with warnings.catch_warnings(action="ignore", category=SegmentationNote):
        result = api.segment(pixels, axes=stack.axes, spacing=spacing, **settings)
    write_labels(targets[0], result.labels, stack.axes)
    write_picture(targets[1], stack, result.labels)
    return " ".join([f"{result.summary} in {targets[0]}", *(f"({note})" for note in result.notes)])


def _result_names(images: list[str]) -> dict[str, str]:
    """Name results by their image's stem, with a number where stems clash."""
    stems = {image: Path(image.removeprefix(_SAMPLE)).stem for image in sorted(images)}
    uses = Counter(stem.casefold() for stem in stems.values())
    taken, names = set(uses), {}
    for image, stem in stems.items():
        name, number = stem, 0
        while uses[stem.casefold()] > 1 and name.casefold() in taken:
            number += 1
            name = f"{stem}-{number}"
        taken.add(name.casefold())
        names[image] = name
    return names


def _setting_option(name: str) -> inspect.Parameter:
    control, default = CONTROLS[name], DEFAULTS[name]
    flags = ["--" + name.replace("_", "-"), *(["-k"] if name == "n_classes" else [])]

    def parse(text: str) -> Any:
        return (
            text if control.choices or text == "auto" else (int if control.whole else float)(text)
        )

    shape = "|".join(control.choices) or "NUMBER"
    option = typer.Option(*flags, help=control.help, parser=parse, metavar=shape)
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default="auto" if default is None else default,
        annotation=Annotated[str, option],
    )


# Typer reads options from the signature, so the settings are added to it.
*_fixed, _ = inspect.signature(segment).parameters.values()
segment.__signature__ = inspect.Signature([*_fixed, *map(_setting_option, CONTROLS)])  # type: ignore[attr-defined]
app.command()(segment)


@app.command()
def gui(
    images: Annotated[list[str] | None, typer.Argument(help=_IMAGES_HELP)] = None,
    run: Annotated[bool, typer.Option("--run", help="Segment the last image at once.")] = False,
) -> None:
    """Open napari with the Segment widget."""
    import napari

    from .plugin.launch import open_viewer

    try:
        open_viewer(
            [
                image.removeprefix(_SAMPLE) if image.startswith(_SAMPLE) else Path(image)
                for image in images or []
            ],
            run,
        )
    except ValueError as error:
        raise typer.BadParameter(str(error)) from error
    napari.run()
