"""Decisions for a batch from critical values, in exact agreement with the p-values."""

import numpy as np

from fastmcp._core.checks import Flags, Floats, Ints
from fastmcp._core.threads import run_pieces
from fastmcp.comparison.procedures.base import Limits, Procedure, pairs_of
from fastmcp.comparison.procedures.pairwise import SingleStep
from fastmcp.inference.summary import Summary
from fastmcp.kernels.groups import decisions

_MARGIN = 1e-7  # relative to alpha; far above the error of a p-value or a critical value
_FURTHEST = 1e5  # standard errors between means, past which their rounding could use up the margin
_MONOTONE_UP_TO = 0.25  # up to this alpha, a critical value falls as df grows


def stack_limits(limits: list[Limits]) -> tuple[Ints, Floats]:
    return np.array([each.kind for each in limits]), np.array([each.values for each in limits])


def decide(procedure: Procedure, summary: Summary, alpha: float, n_jobs: int | None) -> Flags | None:
    """(tables, groups, groups), or None where critical values would not pay or do not exist."""
    tables, k = summary.tables, summary.k
    if tables < decisions.TABLES or len(summary.sizes) + len(summary.df) > 2:
        return None
    margin, design = _MARGIN * min(alpha, 1 - alpha), summary.take([0])
    strict, lax = (procedure.limits(design, alpha + shade) for shade in (-margin, margin))
    if strict is None or lax is None or k > decisions.MOST_GROUPS:
        if isinstance(procedure, SingleStep) and alpha <= _MONOTONE_UP_TO:
            return _by_brackets(procedure, summary, alpha, n_jobs)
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


def _by_brackets(procedure: SingleStep, summary: Summary, alpha: float, n_jobs: int | None) -> Flags:
    """Where each pair has its own df: bracket its critical value on a grid, and find p only inside the bracket."""
    tables, k, (first, second) = summary.tables, summary.k, pairs_of(summary.k)
    grid = np.r_[np.geomspace(1, 1e4, 40), np.inf]
    strict, lax = (procedure.quantile(alpha * (1 + shade), k, len(first), grid) for shade in (-_MARGIN, _MARGIN))
    reject = np.zeros((tables, k, k), bool)

    def work(part: slice) -> None:
        some = summary.take(part)
        t, df = np.abs(procedure.statistic(some)[:, first, second]), procedure.pair_df(some)
        above = np.maximum(np.searchsorted(grid, df), 1)
        rejected = t >= strict[above - 1]
        close = ~rejected & (t >= lax[above])
        rejected[close] = procedure.tail(t[close], k, len(first), np.broadcast_to(df, t.shape)[close]) <= alpha
        reject[part][:, first, second] = reject[part][:, second, first] = rejected

    run_pieces(work, tables, 3e-8 * k * k, n_jobs)
    return reject
