"""Planned contrasts of the group means."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Flags, Floats
from fastmcp._core.results import Report, Result, Table, label_array
from fastmcp.data.frames import column_names, entries, index_of, is_frame, is_labelled, shape_of
from fastmcp.inference.hypotheses import ContrastMatrix


@dataclass(frozen=True, eq=False, repr=False)
class Contrasts(Result):
    """Arrays are shaped (..., contrasts). P-values and intervals are adjusted over the contrasts."""

    title: str
    alpha: float
    labels: tuple[Hashable, ...]
    estimate: Floats
    ci_low: Floats
    ci_high: Floats
    statistic: Floats
    pvalue: Floats
    reject: Flags
    _controls: str

    def _table(self) -> Table:
        names = "estimate", "ci_low", "ci_high", "statistic", "pvalue", "reject"
        table, contrast = np.divmod(np.arange(self.pvalue.size), len(self.labels))
        columns = {"contrast": label_array(self.labels)[contrast]} | {
            name: getattr(self, name).ravel() for name in names
        }
        return ({"table": table} if self.pvalue.ndim > 1 else {}) | columns

    def _report(self) -> Report:
        return [f"{self.title}, alpha = {self.alpha:g}", *filter(None, [self._controls]), self._table()]


def contrast_matrix(weights: Any, labels: tuple[Hashable, ...]) -> tuple[tuple[Hashable, ...], ContrastMatrix]:
    """The contrasts' names, and their hypotheses."""
    rows = _named_rows(weights, labels)
    return tuple(rows), ContrastMatrix(np.array([_coefficients(name, row, labels) for name, row in rows.items()]))


def _named_rows(weights: Any, labels: tuple[Hashable, ...]) -> Mapping[Hashable, Any]:
    if is_frame(weights) and _has_groups_as_columns(weights, labels):
        columns = {label: checks.floats("weights", values) for label, values in entries(weights).items()}
        names = range(len(weights)) if index_of(weights) is None else weights.index
        rows = {name: {label: values[at] for label, values in columns.items()} for at, name in enumerate(names)}
        if len(rows) < len(names):
            raise ValueError("two rows of weights have the same name")
    elif is_labelled(weights):
        rows = entries(weights)
    elif len(shape_of(weights)) == 1 and len(weights):
        return {0: weights}
    else:
        rows = dict(enumerate(weights))
    if not rows:
        raise ValueError("weights holds no contrast")
    first = next(iter(rows.values()))
    if is_labelled(first) or shape_of(first):
        return rows
    return {0: rows if is_labelled(weights) else list(rows.values())}


def _has_groups_as_columns(frame: Any, labels: tuple[Hashable, ...]) -> bool:
    """If not, or if its index names groups too, each column is a contrast."""
    index = index_of(frame)
    return set(column_names(frame)) <= set(labels) and (index is None or not set(index) <= set(labels))


def _coefficients(name: Hashable, row: Any, labels: tuple[Hashable, ...]) -> Floats:
    if is_labelled(row):
        row = entries(row)
        if unknown := [label for label in row if label not in labels]:
            raise ValueError(f"contrast {name!r} names the unknown group {unknown[0]!r}")
        row = [row.get(label, 0) for label in labels]
    if shape_of(row) != (len(labels),):
        raise ValueError(f"contrast {name!r} must have one weight for each of the {len(labels)} groups")
    coefficients = checks.finite_floats(f"contrast {name!r}", row)
    if not abs(coefficients.sum()) < 1e-9 * np.abs(coefficients).sum():
        raise ValueError(f"the weights of contrast {name!r} must sum to 0, and not all be 0")
    return coefficients
