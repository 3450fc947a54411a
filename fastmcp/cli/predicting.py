"""The new rows of `select --predict`, and the chosen model's answers for them."""

import io
import re
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from typing import Any, NamedTuple

import numpy as np

from fastmcp._core.checks import Flags
from fastmcp._core.results import Figure, Table, printable
from fastmcp.cli.files.gaps import present
from fastmcp.cli.files.sheet import Sheet
from fastmcp.cli.inputs import as_frame
from fastmcp.cli.output import listed, note


class NewRows(NamedTuple):
    columns: dict[str, Any]  # all the file's, to stand beside the predictions
    inputs: Any  # a frame of the rows that have every input
    complete: Flags


class Predictions(NamedTuple):
    """With None for a row that lacks an input."""

    predictions: list[Any]
    classes: list[Any] | None
    probabilities: list[list[float] | None] | None


def read_new_rows(options: Namespace, X: Any, separator: str) -> NewRows:
    """The columns of X, found by name. `separator` is that of X's file, for a file of one column, which shows none."""
    own = {"file": options.predict, "skip": options.predict_skip, "sheet": options.predict_sheet}
    with _naming(options.predict):
        sheet = Sheet(Namespace(**vars(options) | own | {"header": None, "ignore": []}), *X, lone_separator=separator)
        found = {name: sheet.column(name) for name in X}
        read = {name: (sheet.numbers if X[name].dtype.kind == "f" else sheet.labels)(c) for name, c in found.items()}
        complete = np.logical_and.reduce([present(options, sheet, found[name], read[name]) for name in X])
        if not complete.any():
            raise ValueError("every row lacks an input")
        if not complete.all():
            note(f"{np.count_nonzero(~complete):,} of {len(complete):,} rows lack an input, and get no prediction")
        inputs = as_frame({name: values[complete] for name, values in read.items()})
        _note_extrapolation(inputs, X)
        sheet.grid.parse_as_text(range(len(sheet.outline.names)))
        columns = {column.name: list(map(_as_written, column.cells)) for column in sheet.others()}
    for name in X.select_dtypes("float"):
        columns[found[name].name] = [Figure("" if x != x else _plain(x)) for x in read[name].tolist()]
    return NewRows(columns, inputs, complete)


def _as_written(cell: str) -> str:
    """As mere text, a negative number would be taken for a formula."""
    return Figure(cell) if re.fullmatch(r"-?\d+(\.\d+)?([eE][-+]?\d+)?", cell) else cell


@contextmanager
def _naming(file: str) -> Iterator[None]:
    """Notes and errors say that they are about this file, and advise the options that reach it."""

    def placed(message: str) -> str:
        advice = re.sub(r"--(skip|sheet)\b", r"--predict-\1", message)
        advice = re.sub(r"give --header or --sep, or --ignore \d+", "or give --sep", advice)
        return f"in {printable(file)}, {advice}"

    notes = io.StringIO()
    try:
        with redirect_stderr(notes):
            yield
    except ValueError as error:
        raise ValueError(placed(str(error))) from None
    finally:
        for line in notes.getvalue().splitlines():
            note(placed(line.removeprefix("fastmcp: ")))


def _note_extrapolation(inputs: Any, X: Any) -> None:
    numbers = X.select_dtypes("float")
    outside = inputs[numbers.columns].lt(numbers.min()) | inputs[numbers.columns].gt(numbers.max())
    if rows := int(outside.any(axis=1).sum()):
        name = outside.sum().idxmax()
        note(
            f"{rows:,} of {len(inputs):,} rows lie outside the data that the model was fitted on, where it may be far "
            f"off; {name!r} ran from {X[name].min():g} to {X[name].max():g}"
        )


def predict(model: Any, rows: NewRows) -> Predictions:
    def spread(answers: list[Any]) -> list[Any]:
        given = iter(answers)
        return [next(given) if complete else None for complete in rows.complete]

    values, classes = np.ravel(model.predict(rows.inputs)).tolist(), getattr(model, "classes_", None)
    if classes is None:
        return Predictions(spread(values), None, None)
    probabilities = spread(model.predict_proba(rows.inputs).tolist()) if hasattr(model, "predict_proba") else None
    return Predictions(spread(list(map(_plain, values))), list(map(_plain, classes.tolist())), probabilities)


def _plain(value: Any) -> Any:
    """Classes and inputs that were read as 0.0 and 1.0 are 0 and 1."""
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value


def beside(rows: NewRows, answers: Predictions, target: str) -> Table:
    """The file's columns, then the prediction, and each class's probability."""
    added = {f"predicted {target}": answers.predictions}
    if answers.classes and answers.probabilities:
        for at, label in enumerate(answers.classes):
            added[f"probability {label}"] = [row and row[at] for row in answers.probabilities]
    if replaced := [name for name in added if name in rows.columns]:
        note(f"the predictions replace the file's own {listed(replaced)}")
    return rows.columns | added
