"""Planned contrasts of the group means."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Flags, Floats
from fastmcp._core.results import Report, Result, Table, label_array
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
    rows = _named_rows(weights)
    return tuple(rows), ContrastMatrix(np.array([_coefficients(name, row, labels) for name, row in rows.items()]))


def _named_rows(weights: Any) -> Mapping[Hashable, Any]:
    weights = dict(weights) if hasattr(weights, "keys") else weights
    entries = list(weights.values() if isinstance(weights, Mapping) else weights)
    if not entries:
        raise ValueError("weights holds no contrast")
    if np.isscalar(entries[0]):
        return {0: weights}
    return weights if isinstance(weights, Mapping) else dict(enumerate(entries))


def _coefficients(name: Hashable, row: Any, labels: tuple[Hashable, ...]) -> Floats:
    if hasattr(row, "keys"):
        row = dict(row)
        if unknown := [label for label in row if label not in labels]:
            raise ValueError(f"contrast {name!r} names the unknown group {unknown[0]!r}")
        row = [row.get(label, 0) for label in labels]
    coefficients = checks.finite_floats(f"contrast {name!r}", row)
    if coefficients.shape != (len(labels),):
        raise ValueError(f"contrast {name!r} must have one weight for each of the {len(labels)} groups")
    if not abs(coefficients.sum()) < 1e-9 * np.abs(coefficients).sum():
        raise ValueError(f"the weights of contrast {name!r} must sum to 0, and not all be 0")
    return coefficients
