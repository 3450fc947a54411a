"""The rows that a fit uses: its columns, weights and responses, paired and rid of missing values."""

import contextlib
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Flags, Floats, Ints
from fastmcp.data.frames import as_labels, column_names, entries, index_of, is_frame, shape_of
from fastmcp.data.pairing import paired
from fastmcp.linear.formula import Formula, columns_of, parse
from fastmcp.linear.predictors import evaluate_response
from fastmcp.linear.variables import Variable, finite_column, missing_in, names_in, read_variable, take


@dataclass(frozen=True, eq=False)
class Data:
    formula: Formula
    columns: Mapping[str, Any]  # whole, as their library holds them
    rows: Ints  # the places of those that are used
    weights: Floats | None  # of those rows
    y: Floats | None  # (..., those rows)
    responses: tuple[Hashable, ...]  # their names, if they came in a frame
    left_out: int


def read_data(
    text: str, frame: Any, *, y: Any = None, weights: Any = None, nan_policy: str = "raise", with_response: bool = True
) -> Data:
    omit = checks.one_of("nan_policy", nan_policy, ("raise", "omit")) == "omit"
    weights_column = weights if isinstance(weights, str) else None
    not_predictors = {weights_column, *map(str, column_names(y))}
    formula = parse(text, [name for name in names_in(frame) if name not in not_predictors])
    left = formula.response
    if with_response and y is None and left is None:
        raise ValueError(f"the formula {text!r} has no response; put one before a ~, or give y=")
    if y is not None and left and not left.is_column:
        raise ValueError(
            f"y= takes the place of {left.name}, and is not transformed; transform it, and drop the left side"
        )
    response = left if with_response and y is None else None
    columns = take(frame, columns_of([*formula.predictors, *([response] if response else [])]))
    if weights_column is not None:
        weights = take(frame, [weights_column])[weights_column]
    if index_of(y) is not None or index_of(weights) is not None or isinstance(frame, Mapping):
        *values, weights, y = paired(**{f"column {name!r}": own for name, own in columns.items()}, weights=weights, y=y)
        columns = dict(zip(columns, values, strict=True))
    y, responses = _responses(y)
    weights = None if weights is None else checks.floats("weights", weights)

    count = _row_count(frame, columns, weights, y)
    rows = _usable_rows(count, columns, weights, y, omit)
    if response:
        own = {
            name: _response_variable(name, columns[name], rows, response.is_column) for name in columns_of([response])
        }
        y = evaluate_response(response, own, rows)
    elif y is not None and len(rows) < count:
        y = y[..., rows]
    return Data(formula, columns, rows, None if weights is None else weights[rows], y, responses, count - len(rows))


def _usable_rows(count: int, columns: Mapping[str, Any], weights: Floats | None, y: Floats | None, omit: bool) -> Ints:
    """The places of the rows that have every value and a weight above 0. A missing value is refused unless `omit`."""
    missing = {f"column {name!r}": missing_in(values) for name, values in columns.items()}
    if weights is not None:
        missing["weights"] = np.isnan(weights)
    used = np.ones(count, np.bool_)
    for name, flags in missing.items():
        if flags.any() and not omit:
            raise _missing(name, int(flags.argmax()))
        used &= ~flags
    if weights is not None:
        checks.require("weights", weights, ~((weights < 0) | np.isinf(weights)), "finite and at least 0")
        used &= weights > 0
    if y is not None and not checks.all_finite(y):
        used &= ~_missing_responses(y, used, omit)
    if not used.any():
        raise ValueError("there are no rows to fit")
    return np.flatnonzero(used)


def _responses(y: Any) -> tuple[Floats | None, tuple[Hashable, ...]]:
    """The batch `y` as an array shaped (..., rows), and the names of its columns if it has any."""
    if y is None:
        return None, ()
    names = tuple(column_names(y))
    array = checks.floats("y", _by_column(y) if names else y)
    if not array.ndim or not array.size:
        raise ValueError(f"y must be shaped (..., rows) and hold a response, but its shape is {array.shape}")
    return array, names


def _by_column(y: Any) -> Any:
    """The columns of a frame or a mapping, as rows. A frame is taken apart only to name a fault, as that is slow."""
    if is_frame(y):
        with contextlib.suppress(ValueError):
            return checks.floats("y", np.asarray(y).T)
    return [checks.floats(f"y[{name!r}]", values) for name, values in entries(y).items()]


def _row_count(frame: Any, columns: Mapping[str, Any], weights: Floats | None, y: Floats | None) -> int:
    """The number of rows, which all the inputs must share."""
    lengths = {f"column {name!r}": len(values) for name, values in columns.items()}
    if not lengths and (others := entries(frame)):  # the intercept alone
        lengths = {"the frame": shape_of(next(iter(others.values())))[0]}
    first, count = next(iter(lengths.items()), ("y", 0 if y is None else y.shape[-1]))
    for name, length in lengths.items():
        if length != count:
            raise ValueError(f"{name} has {length} rows, but {first} has {count}")
    if weights is not None and weights.shape != (count,):
        raise ValueError(f"weights must be a column's name or one number for each of {count} rows, not {weights.shape}")
    if y is not None and y.shape[-1] != count:
        hint = "; transpose it" if y.shape[0] == count else ""
        raise ValueError(f"y must be shaped (..., {count}), with the rows last, but is {y.shape}{hint}")
    return count


def _missing(name: str, row: int) -> ValueError:
    return ValueError(f"{name} is NaN or missing in row {row}; pass nan_policy='omit' to leave such rows out")


def _missing_responses(y: Floats, used: Flags, omit: bool) -> Flags:
    """The rows that all responses lack. One that only some lack would cost the others a value, so it is refused."""
    checks.require("y", y, ~(np.isinf(y) & used), "finite")
    missing = (np.isnan(y) & used).reshape(-1, len(used))
    in_some, in_all = missing.any(0), missing.all(0)
    if (in_some & ~in_all).any():
        raise ValueError(
            f"y is NaN in row {(in_some & ~in_all).argmax()} of some responses, but a batch shares its rows; "
            "drop the row from all, or fit those responses apart with nan_policy='omit'"
        )
    if in_all.any() and not omit:
        raise _missing("y", int(in_all.argmax()))
    return np.asarray(in_all)


def _response_variable(name: str, values: Any, rows: Ints, as_it_is: bool) -> Variable:
    if as_it_is:
        return finite_column(f"the response {name!r}", np.asarray(as_labels(values))[rows], rows)
    return read_variable(name, values, rows, declared_factor=False)
