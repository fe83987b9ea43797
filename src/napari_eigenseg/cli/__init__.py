"""The `eigenseg` command. Heavy imports wait until a command runs, so that help is instant."""

import warnings
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from ..settings import CONTROLS, Settings
from .console import FAILED, FLAGGED, Commands, engine, name_each_image, say, usage_errors
from .options import IMAGES, OBJECTS, RULE, Folder, Images, with_options

if TYPE_CHECKING:
    from ..io.batch.inputs import Inputs

app = typer.Typer(
    cls=Commands,
    help="Spectral image segmentation.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
_EACH = Option("--each", help="Fit each image on its own; classes match by their order. Needs -k.")
_LABELS = Option(
    help="A folder with labels of each image's name. Without it, the images are the labels.",
    exists=True,
    file_okay=False,
)


@app.command()
@with_options()
@engine()
def segment(
    images: Images, output: Folder, each: Annotated[bool, _EACH] = False, **options: Any
) -> None:
    """Fit one model to the images, and label them all with it."""
    from ..io.sources import by_channels

    with usage_errors(), _cluster(options.pop("scheduler")):
        options |= _pop_rule(options)
        settings, scribbles = _pop_settings(options).resolved(), options.pop("scribbles")
        inputs = _pop_inputs(images, options, output, scribbles)
        if each or settings.target == "regions":
            if scribbles:
                raise ValueError("--scribbles teach one model, so leave out --each and --target.")
            if settings.target == "classes" and settings.n_classes is None:
                raise ValueError("--each matches classes by their order, so give -k as well.")
            return say((), (), _batch(settings, inputs, output, **options))
        groups = [inputs.sources] if scribbles or inputs.channels else by_channels(inputs.sources)
        if len(groups) > 1:
            say([f"The scenes have {len(groups)} sets of channels; each gets a model and a table."])
        statuses = [
            _fit_and_label(replace(inputs, sources=group), settings, scribbles, output, **options)
            for group in groups
        ]
        return say((), (), FAILED if FAILED in statuses else max(statuses))


@app.command()
@with_options("zarr", "device", "outlines")
@engine()
def fit(
    images: Images,
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")],
    **options: Any,
) -> None:
    """Fit one model to the images together, and save it."""
    from ..io.batch.fit_files import fit_files
    from ..io.batch.outcome import name_causes
    from ..io.batch.run import with_rule

    with usage_errors(), _cluster(options["scheduler"]):
        rule = _pop_rule(options)
        settings, scribbles = _pop_settings(options), options["scribbles"]
        inputs = _pop_inputs(images, options, scribbles)
        _check_output(output, inputs.sources, options["overwrite"])
        fitted = fit_files(inputs, settings, scribbles)
        if (model := fitted.model) is not None:
            with_rule(model, options["objects"], **rule).save(output)
            count = len(inputs.sources) - len(fitted.failed)
            say(
                [
                    f"{output}: {len(model.legend)} classes from {count} image(s).",
                    model.normalization,
                ]
            )
        problems = name_causes(fitted.failed | inputs.ignored)
        say(fitted.notes, problems, FAILED if fitted.failed else 0)


@app.command()
@with_options("channels", "scribbles", *CONTROLS)
@engine()
def apply(
    model: Annotated[Path, Argument(help="A saved model.")],
    images: Images,
    output: Folder,
    **options: Any,
) -> None:
    """Label the images with a saved model, or a project's, unchanged."""
    from ..io.project import ENDING, project_model
    from ..pipeline.model import load_model

    load = project_model if model.suffix == ENDING else load_model
    with usage_errors(), _cluster(options.pop("scheduler")):
        options |= _pop_rule(options)
        say(
            (),
            (),
            _batch(load(model), _pop_inputs(images, options, output), output, **options),
        )


@app.command()
@with_options("channels", "scribbles", "zarr", "device", "scheduler", *CONTROLS)
@engine()
def measure(
    images: Images, output: Folder, labels: Annotated[Path | None, _LABELS] = None, **options: Any
) -> None:
    """Split and measure label files, such as another tool's."""
    from ..io.batch.label_files import measure_files

    with usage_errors():
        rule, inputs = _pop_rule(options), _pop_inputs(images, options, output, labels)
        which = options.pop("objects")
        report = measure_files(
            inputs, labels, output, which, progress=name_each_image(), **options, **rule
        )
        say([str(report)], report.problems(), FAILED if report.failed else 0)


@app.command()
@with_options("zarr", "device", "scheduler", "scribbles", "recursive", *OBJECTS)
@engine()
def spectrum(
    image: Annotated[str, Argument(help="An image file, or a sample.")],
    output: Annotated[Path, Option("--output", "-o", help="A .png, .svg, .pdf or .csv file.")],
    **options: Any,
) -> None:
    """Save the plots that explain an image's result, and print a verdict on it."""
    from ..diagnostics.figures import check_format
    from ..io.batch.inputs import Inputs
    from ..io.masks import read_mask
    from ..io.sources import open_source
    from ..pipeline.api import segment
    from ..pipeline.result import SegmentationNote

    with usage_errors(), warnings.catch_warnings(action="ignore", category=SegmentationNote):
        check_format(output)
        _check_output(output, [image], options.pop("overwrite"))
        mask = read_mask(Inputs([image], {}, [], masks=options.pop("masks")).mask_of(image))
        result = segment(open_source(image), mask=mask, **options)
        result.save_spectrum(output)
        say((f"{result.summary}.", *result.notes, str(result.verdict())))


@app.command()
def gui(
    images: Annotated[list[str] | None, Argument(help=IMAGES)] = None,
    run: Annotated[bool, Option("--run", help="Segment the last image at once.")] = False,
) -> None:
    """Open napari with the Segment widget."""
    import napari

    from ..plugin.hooks.launch import open_viewer

    with usage_errors():
        open_viewer(images or [], run)
    napari.run()


def _pop_settings(options: dict[str, Any]) -> Settings:
    return Settings(**{name: options.pop(name) for name in CONTROLS})


def _pop_rule(options: dict[str, Any]) -> dict[str, Any]:
    """Return the object rule's options that were given. A bad one is refused before any fit."""
    from ..model.object_rule import ObjectRule

    rule = {name: value for name in RULE if (value := options.pop(name)) is not None}
    ObjectRule(
        **{name: rule[name] for name in rule.keys() - {"border_class"}}
    )  # that may be a name
    return rule


def _pop_inputs(images: list[str], options: dict[str, Any], *apart: Path | None) -> "Inputs":
    from ..io.batch.inputs import Inputs

    names = options.keys() & {"axes", "spacing", "channels", "masks", "recursive"}
    return Inputs.of(images, apart=apart, **{name: options.pop(name) for name in names})


def _check_output(output: Path, sources: list[str], overwrite: bool) -> None:
    from ..io.sources import files_of

    if any(output.resolve() in files_of(source) for source in sources):
        raise ValueError(f"{output} is also an input.")
    if output.exists() and not overwrite:
        raise ValueError(f"{output} exists. Pass --overwrite to replace it.")
    output.parent.mkdir(parents=True, exist_ok=True)


def _cluster(address: str | None) -> AbstractContextManager[Any]:
    if address is None:
        return nullcontext()
    try:
        from distributed import Client
    except ImportError as error:
        raise ValueError(
            "--scheduler needs the extra 'cluster': pip install distributed"
        ) from error
    return Client(address)


def _fit_and_label(
    inputs: "Inputs", settings: Settings, scribbles: Path | None, output: Path, **options: Any
) -> int:
    from ..io.batch.fit_files import fit_files
    from ..io.batch.outcome import name_causes
    from ..io.batch.run import require_one_model, with_rule

    fitted = fit_files(inputs, settings, scribbles)
    if fitted.model is None:
        say((), name_causes(fitted.failed))
        return FAILED
    if not options["overwrite"]:
        rule = {name: options[name] for name in options.keys() & RULE}
        usable = [source for source in inputs.sources if source not in fitted.failed]
        model = with_rule(fitted.model, options["objects"], **rule)
        require_one_model(model, usable, output)
    say([fitted.model.normalization, *fitted.notes])
    return _batch(fitted.model, replace(inputs, channels=None), output, **options)


def _batch(model: Any, inputs: "Inputs", output: Path, **options: Any) -> int:
    """Label the images, say what happened, and return the exit status."""
    from ..io.batch.run import label_inputs

    report = label_inputs(model, inputs, output, progress=name_each_image(), **options)
    say([str(report)], report.problems())
    return FAILED if report.failed else FLAGGED if report.flagged else 0
