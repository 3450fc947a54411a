"""The inputs and the target that --x and --y name, for `select` and `screen`."""

from argparse import Namespace
from typing import Any

import numpy as np

from fastmcp.cli.files.column import Column
from fastmcp.cli.files.gaps import complete_rows, rows_with
from fastmcp.cli.files.sheet import Sheet
from fastmcp.cli.output import listed, note


def of_numbers(columns: list[Column]) -> list[Column]:
    """The columns that hold numbers, where the user named none. A note lists the others."""
    if text := [column.name for column in columns if column.is_text]:
        note(f"left out the columns that hold no numbers: {listed(text)}")
    kept = [column for column in columns if not column.is_text]
    for column in kept:
        if len(kept) > 1 and column.counts_rows:
            note(f"column {column.name!r} seems to number the rows; if it is no measurement, --ignore it")
    return kept


def is_classes(options: Namespace, target: Column) -> bool:
    return bool(options.task == "classification" or (options.task is None and target.is_text))


def offered_inputs(options: Namespace, sheet: Sheet) -> list[Column]:
    """The columns that --x names, or else all but --y."""
    target = sheet.column(options.y)
    inputs = list(dict.fromkeys(map(sheet.column, options.x))) if options.x else sheet.others(target)
    if target in inputs:
        raise ValueError(f"column {target.name!r} cannot be both --x and --y")
    return inputs


def read_columns(
    options: Namespace, sheet: Sheet, inputs: list[Column], levels: bool = False, gaps: bool = False
) -> tuple[Any, Any]:
    """A frame of `inputs`, and the series of --y.

    With `levels`, an input that holds no numbers is read as labels. With `gaps`, the frame keeps its missing values.
    """
    import pandas as pd

    target = sheet.column(options.y)
    if not inputs:
        raise ValueError(f"there is no column of numbers besides {target.name!r}")
    as_labels = is_classes(options, target)
    read = [(target, sheet.labels(target) if as_labels else sheet.numbers(target, "give --task classification"))]
    for column in inputs:
        as_levels = levels and column.is_text
        read.append((column, sheet.labels(column) if as_levels else sheet.numbers(column, "--ignore the column")))
    kept = rows_with(*read[0]) if gaps else complete_rows(options, sheet, read)
    y, *X = (values[kept] for _, values in read)
    frame = as_frame({column.name: values for column, values in zip(inputs, X, strict=True)})
    return frame, pd.Series(np.asarray(y), name=target.name)


def as_frame(columns: dict[str, Any]) -> Any:
    """A data frame of numbers and labels, without the levels that none of its rows has."""
    import pandas as pd

    return pd.DataFrame(
        {name: own if own.dtype.kind == "f" else own.remove_unused_categories() for name, own in columns.items()}
    )


def heading(X: Any, y: Any) -> str:
    """A line that says what was read, so that a stray class or level shows."""
    classes = "" if y.dtype.kind == "f" else f", with the classes {listed(list(y.unique()))}"
    levels = "".join(f"; {name!r} has {X[name].nunique()} levels" for name in X.select_dtypes("category"))
    return f"{y.name!r} from {listed(list(X))}: {len(y):,} rows{classes}{levels}"
