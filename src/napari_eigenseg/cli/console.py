"""What the commands print, and their exit statuses."""

import atexit
import gc
import io
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperGroup

from ..utils.progress import Progress

FAILED, UNUSABLE, FLAGGED = 1, 2, 3


class Commands(TyperGroup):
    def main(self, *arguments: Any, **options: Any) -> Any:
        # Redirected output on Windows has a code page with no σ, and few of the names of files.
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        return super().main(*arguments, **options)


def say(notes: Iterable[str], problems: Iterable[str] = (), status: int = 0) -> None:
    """Print problems and notes, and stop unless the status is 0."""
    for problem in problems:
        typer.echo(problem, err=True)
    for note in notes:
        typer.echo(note)
    if status:
        raise typer.Exit(status)


def name_each_image() -> Progress:
    started: set[str] = set()

    def progress(source: str, fraction: float) -> None:
        if source not in started:
            started.add(source)
            typer.echo(f"{fraction:4.0%} {source}")

    return progress


@contextmanager
def engine() -> Iterator[None]:
    """Import the engine, out of the garbage collector's sight.

    Modules never become garbage, and searching them again and again takes a third of a short run.
    """
    gc.disable()
    try:
        import_module("..io.batch.run", __package__)
    finally:
        gc.freeze()
        gc.enable()
    atexit.register(gc.freeze)  # Python searches them several times more as it exits
    try:
        yield
    finally:
        gc.unfreeze()


@contextmanager
def usage_errors() -> Iterator[None]:
    try:
        yield
    except (ValueError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(UNUSABLE) from error
