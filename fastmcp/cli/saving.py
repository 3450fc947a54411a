"""`--out FILE`: a command's tables as CSV or Markdown, with all their rows."""

import csv
import io
from argparse import ArgumentTypeError, Namespace
from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from fastmcp._core.escaping import escape_markdown
from fastmcp._core.results import Figure, Report, Table, printable, with_bounds
from fastmcp.cli.options import new_file
from fastmcp.cli.output import note

_MARKDOWN = ".md", ".markdown"


def table_file(text: str) -> Path:
    """A path for --out, whose ending must name one of the formats."""
    if Path(text).suffix.lower() not in (".csv", *_MARKDOWN):
        raise ArgumentTypeError(f"{text!r} must end in .csv or .md")
    return new_file(text)


def any_file(text: str) -> Path:
    """As `table_file`, but any other ending gets CSV too."""
    if Path(text).suffix.lower() in (".xlsx", ".xls", ".ods"):
        note(f"warning: {text} will hold CSV, and no workbook; end its name in .csv")
    return new_file(text)


def is_markdown(path: Path) -> bool:
    return path.suffix.lower() in _MARKDOWN


def require_unread(options: Namespace, path: Path) -> None:
    """Refuses to write over a file that the command reads."""
    for name in "file", "predict":
        file = getattr(options, name, None)
        if file not in (None, "-") and path.exists() and path.samefile(str(file)):
            raise ValueError(f"--out would overwrite {file}; give another name")


def save(options: Namespace, tables: Mapping[str, Table], report: Report) -> None:
    """Markdown holds all the tables, and then the sentences of the report.

    CSV holds one table, so the first goes to --out, and each other to a file beside it that ends in its name. Under
    another ending than .csv, as of /dev/stdout, only the first is saved.
    """
    path: Path = options.out
    if is_markdown(path):
        parts = [f"## {name.capitalize()}\n\n{_as_markdown(table)}" for name, table in tables.items()]
        parts += [escape_markdown(part) for part in report if part and isinstance(part, str)]
        path.write_text("\n\n".join(parts) + "\n", "utf-8")
        return
    if path.suffix.lower() != ".csv":
        tables = dict(list(tables.items())[:1])
    paths = [path, *(path.with_stem(f"{path.stem}-{name}") for name in list(tables)[1:])]
    for each in paths:
        require_unread(options, each)
    for each, table in zip(paths, tables.values(), strict=True):
        text = as_csv(table)
        each.write_text(text, "ascii" if text.isascii() else "utf-8-sig")  # without the mark, Excel garbles the rest
    if len(paths) > 1:
        note("saved " + ", ".join(f"the {name} in {each}" for name, each in zip(tables, paths, strict=True)))


def stacked(tables: Mapping[Any, Table], heading: str) -> Table:
    """One table under the other, after a column with the key of each."""
    sizes = {key: len(next(iter(table.values()))) for key, table in tables.items()}
    columns: dict[str, list[Any]] = {heading: [key for key, size in sizes.items() for _ in range(size)]}
    for name in dict.fromkeys(name for table in tables.values() for name in table):
        columns[name] = [cell for key, table in tables.items() for cell in table.get(name, [None] * sizes[key])]
    return columns


def as_csv(table: Table) -> str:
    """The table as CSV. Text that a spreadsheet would run as a formula gets an apostrophe first."""

    def cell(value: Any) -> Any:
        if not isinstance(value, str) or isinstance(value, Figure):
            return value
        return f"'{printable(value)}" if value.lstrip().startswith(("=", "+", "-", "@")) else printable(value)

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(cell, row) for row in [list(table), *_rows(table)])
    return text.getvalue()


def _as_markdown(table: Table) -> str:
    from tabulate import tabulate

    def cell(value: Any) -> str:
        if isinstance(value, bool | np.bool_):
            return "yes" if value else "no"
        return f"{value:.5g}" if isinstance(value, float | np.floating) else escape_markdown(str(value))

    def side(column: Any) -> str:
        is_numbers = all(isinstance(x, Real | Figure | None) and not isinstance(x, bool) for x in column)
        return "right" if is_numbers else "left"

    table = {heading: with_bounds(heading, column) for heading, column in table.items()}
    rows = [list(map(cell, row)) for row in _rows(table)]
    sides = list(map(side, table.values())) if rows else None
    return tabulate(rows, list(map(cell, table)), "pipe", disable_numparse=True, colalign=sides)


def _rows(table: Table) -> list[list[Any]]:
    """The rows, with a combination of labels as one text, and an empty cell for None and NaN."""

    def cell(value: Any) -> Any:
        if isinstance(value, tuple):
            return ", ".join(map(str, value))
        return "" if value is None or value != value else value

    return [list(map(cell, row)) for row in zip(*table.values(), strict=True)]
