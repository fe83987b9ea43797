"""Tables for spreadsheets."""

import csv
import io
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from .atomic import replacing

if TYPE_CHECKING:
    from pandas import DataFrame


def write_csv(path: str | os.PathLike[str], table: "DataFrame") -> None:
    """Write a table as UTF-8, whole or not at all.

    Parameters
    ----------
    path : str or path
        An earlier file is replaced.
    table : DataFrame
        Text that a spreadsheet would run as a formula gets a leading ``'``. The index is left out.

    Returns
    -------
    None

    Examples
    --------
    >>> import pandas as pd
    >>> from napari_eigenseg import write_csv
    >>> write_csv("classes.csv", pd.DataFrame({"name": ["tumour", "=1+1"]}))
    >>> pd.read_csv("classes.csv")["name"].tolist()
    ['tumour', "'=1+1"]
    """
    table = table.copy(deep=False)
    for place, kind in enumerate(table.dtypes):
        if kind.kind not in "biuf":
            table.isetitem(place, table.iloc[:, place].astype(object).map(_as_text))
    table.columns = table.columns.map(_as_text)
    with csv_file(Path(path)) as file:
        table.to_csv(file, index=False)


@contextmanager
def csv_file(path: Path) -> Iterator[TextIO]:
    """Open a file that is written whole or not at all. Lines must end in `os.linesep`."""
    # The byte order mark tells Excel the encoding.
    with replacing(path) as draft, draft.open("w", encoding="utf-8-sig", newline="") as file:
        yield file


def csv_cells(cells: Iterable[str]) -> str:
    """Return text as `write_csv` puts it in a line, without the line's end."""
    csv.writer(line := io.StringIO()).writerow(map(_as_text, cells))
    return line.getvalue().removesuffix("\r\n")


def _as_text(cell: Any) -> Any:
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell
