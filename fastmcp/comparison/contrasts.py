"""Planned contrasts of the group means."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Flags, Floats
from fastmcp._core.numerics import norm, ratio
from fastmcp._core.results import Report, Result, Table, label_array
from fastmcp.comparison.procedures.base import Procedure
from fastmcp.comparison.procedures.pairwise import SingleStep
from fastmcp.inference.summary import Summary

_METHODS = "scheffe", "bonferroni", "sidak", "t"


@dataclass(frozen=True, eq=False, repr=False)
class Contrasts(Result):
    """Arrays are shaped (..., contrasts). P-values and intervals are adjusted over the contrasts."""

    _heading: tuple[str, ...]
    labels: tuple[Hashable, ...]
    estimate: Floats
    ci_low: Floats
    ci_high: Floats
    statistic: Floats
    pvalue: Floats
    reject: Flags

    def _table(self) -> Table:
        names = "estimate", "ci_low", "ci_high", "statistic", "pvalue", "reject"
        table, contrast = np.divmod(np.arange(self.pvalue.size), len(self.labels))
        columns = {"contrast": label_array(self.labels)[contrast]} | {
            name: getattr(self, name).ravel() for name in names
        }
        return ({"table": table} if self.pvalue.ndim > 1 else {}) | columns

    def _report(self) -> Report:
        return [*self._heading, self._table()]


def estimate_contrasts(
    procedure: Procedure, summary: Summary, weights: Any, alpha: float, batch_shape: tuple[int, ...]
) -> Contrasts:
    if procedure.name not in _METHODS or not isinstance(procedure, SingleStep):
        raise ValueError(f"contrasts need one of the methods {', '.join(_METHODS)}, not {procedure.name}")
    rows = _named_rows(weights)
    matrix = np.array([_coefficients(name, row, procedure.labels) for name, row in rows.items()])
    estimate = (summary.centred_means()[:, None] * matrix).sum(axis=2)
    error = norm(procedure.mean_errors(summary)[:, None] * matrix)[..., 0]
    t, family = ratio(estimate, error), (summary.k, len(rows), summary.df)
    p, reach = procedure.tail(np.abs(t), *family), procedure.quantile(alpha, *family) * error
    columns = estimate, estimate - reach, estimate + reach, t, p, p <= alpha
    heading = f"{procedure.title} on planned contrasts, alpha = {alpha:g}", procedure.controls
    shaped: list[Any] = [column.reshape(*batch_shape, -1) for column in columns]
    return Contrasts(heading, tuple(rows), *shaped)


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
