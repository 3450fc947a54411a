"""What becomes of missing values: they stop a command, unless the user said to leave them out."""

from argparse import Namespace
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastmcp._core.checks import Flags
from fastmcp.cli.files.column import Column
from fastmcp.cli.files.sheet import Sheet
from fastmcp.cli.output import note

Read = tuple[Column, Any]  # with its numbers or its labels
Rows = Flags | slice  # a slice for all of them, which copies nothing


def present(options: Namespace, sheet: Sheet, column: Column, values: Any) -> Flags:
    """Which of the column's leading `values` are there. Without --omit-missing, all must be."""
    found = _is_present(column, values)
    if found.all() or options.omit_missing:
        return found
    line = sheet.lines[found.argmin()]
    if values.dtype.kind != "f" and found[0] and found.mean() <= 0.5:
        cure = "repeat a merged label in each of its rows, or give --omit-missing"
    elif "nan_policy" in options:
        cure = f"give --nan-policy omit (cells), --omit-missing (rows), or --skip {line}"
    else:
        cure = f"give --omit-missing, or --skip {line}"
    raise ValueError(f"line {line} has no value for {column.name!r}; {cure}")


def _is_present(column: Column, values: Any) -> Flags:
    found: Flags = ~np.isnan(values) if values.dtype.kind == "f" else values.notna()
    if not found.any():
        raise ValueError(f"column {column.name!r} has no values")
    return found


def complete_rows(options: Namespace, sheet: Sheet, read: Sequence[Read]) -> Rows:
    """The rows in which all the columns have a value."""
    kept = np.ones(len(read[0][1]), bool)
    for column, values in read:
        kept &= present(options, sheet, column, values)
    if not kept.any():
        raise ValueError("every row has a missing value; leave out the columns that lack them with --ignore")
    return _noted(kept, " for their missing values")


def rows_with(column: Column, values: Any) -> Rows:
    """The rows in which this column has a value."""
    return _noted(_is_present(column, values), f", which lack {column.name!r}")


def _noted(kept: Flags, reason: str) -> Rows:
    if kept.all():
        return slice(None)
    note(f"left out {np.count_nonzero(~kept):,} of {len(kept):,} rows{reason}")
    return kept
