"""Decisions for a batch from critical values, in exact agreement with the p-values."""

import numpy as np

from fastmcp._checks import Flags, Floats, Ints
from fastmcp._threads import run_pieces
from fastmcp.comparison.procedures.base import Limits, Procedure, pairs_of
from fastmcp.comparison.summary import Summary
from fastmcp.kernels import decisions

_MARGIN = 1e-7  # relative to alpha; far above the error of a p-value or a critical value
_FURTHEST = 1e5  # standard errors between means, past which their rounding could use up the margin


def stack_limits(limits: list[Limits]) -> tuple[Ints, Floats]:
    return np.array([each.kind for each in limits]), np.array([each.values for each in limits])


def decide(procedure: Procedure, summary: Summary, alpha: float, n_jobs: int | None) -> Flags | None:
    """(tables, groups, groups), or None where critical values would not pay or do not exist."""
    tables, k = summary.means.shape
    if tables < decisions.TABLES or k > decisions.MOST_GROUPS or len(summary.sizes) + len(summary.df) > 2:
        return None
    margin, design = _MARGIN * min(alpha, 1 - alpha), summary.take([0])
    strict, lax = procedure.limits(design, alpha - margin), procedure.limits(design, alpha + margin)
    if strict is None or lax is None:
        return None
    (kinds, limits), sizes = stack_limits([strict, lax]), summary.sizes[0]
    reject, close = np.empty((tables, k * k), bool), np.empty(tables, bool)
    (first, second), furthest = pairs_of(k), _FURTHEST / np.sqrt(sizes.max())
    pair_of_cell = np.full((k, k), len(first), np.uint32)
    pair_of_cell[first, second] = pair_of_cell[second, first] = np.arange(len(first))

    def work(part: slice) -> None:
        some, cells = summary.take(part), pair_of_cell.ravel()
        decisions.decide_tables(some.moments, some.sd, sizes, furthest, kinds, limits, cells, reject[part], close[part])
        if close[part].any():
            reject[part][close[part]] = (procedure.pvalue(some.take(close[part])) <= alpha).reshape(-1, k * k)

    run_pieces(work, tables, 1e-9 * k * k, n_jobs, multiple=decisions.TABLES)
    return reject.reshape(tables, k, k)
