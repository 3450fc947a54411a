"""Decisions for a batch from critical values, in exact agreement with the p-values."""

from collections.abc import Callable

import numpy as np

from fastmcp._core.checks import Flags, Floats
from fastmcp._core.pieces import run_pieces
from fastmcp.distributions.curve import relative_cost
from fastmcp.inference import union_bounds
from fastmcp.inference.adjustments.base import Adjustment
from fastmcp.inference.adjustments.multivariate_t import SingleStepT, StepDownT
from fastmcp.inference.adjustments.single_step import SingleStep
from fastmcp.inference.adjustments.weighted_ranges import WeightedRanges
from fastmcp.inference.estimates import Estimates, Tested
from fastmcp.inference.hypotheses import Pairs, all_pairs
from fastmcp.inference.limits import Limits
from fastmcp.inference.means import PooledMeans
from fastmcp.inference.tests import Tests
from fastmcp.inference.words import WORD, Standardised, positions
from fastmcp.kernels.groups import decisions, packing

_MARGIN = 1e-7  # relative to alpha; far above the error of a p-value or a critical value
_LEAST_ALPHA, _MOST_ALPHA = 1e-290, 1 - 1e-5  # beyond these, rounding could use up the margin
_FEWEST_TABLES = 32  # that repay finding critical values
_MEANS_IN_CACHE = 2**16
_MONOTONE_UP_TO = 0.25  # up to this alpha, a critical value falls as df grows
_DF_GRID = np.r_[np.geomspace(1, 1e4, 40), np.inf]


def decide(
    estimates: Estimates, pairs: Pairs, adjustment: Adjustment, alpha: float, n_jobs: int | None
) -> Flags | None:
    """The rejections, (tables, groups, groups), or None where critical values would not pay or do not exist."""
    if isinstance(adjustment, SingleStepT | StepDownT) and union_bounds.serves(estimates, pairs, alpha):
        return _by_union_bounds(estimates, pairs, adjustment, alpha, n_jobs)
    if (estimates.tables < _FEWEST_TABLES and not pairs.has_parts) or isinstance(estimates, Tested):
        return None
    if not _LEAST_ALPHA < alpha < _MOST_ALPHA:
        return None
    fits_kernel = pairs.groups <= decisions.MOST_GROUPS and estimates.tables >= _FEWEST_TABLES
    if fits_kernel and isinstance(estimates, PooledMeans) and len(estimates.sizes) == len(estimates.df) == 1:
        design = Tests(estimates.take([0]), pairs)
        margin = _MARGIN * min(alpha, 1 - alpha)
        strict, lax = adjustment._limits(design, alpha - margin), adjustment._limits(design, alpha + margin)
        if strict and lax and lax.spares_ties:
            return _by_limits(estimates, pairs, adjustment, alpha, strict, lax, n_jobs)
    if isinstance(adjustment, SingleStep) and alpha <= _MONOTONE_UP_TO:
        return _by_brackets(estimates, pairs, adjustment, alpha, n_jobs)
    if isinstance(adjustment, WeightedRanges):
        return _by_critical_values(estimates, pairs, adjustment, alpha, n_jobs)
    return None


def _by_limits(
    means: PooledMeans,
    pairs: Pairs,
    adjustment: Adjustment,
    alpha: float,
    strict: Limits,
    lax: Limits,
    n_jobs: int | None,
) -> Flags:
    """Decide in a kernel at levels just under and just over alpha. Where the two differ, the p-values decide."""
    k = means.k
    first, second = all_pairs(k)
    pair_of_cell = np.full((k, k), len(first), np.uint32)
    pair_of_cell[first, second] = pair_of_cell[second, first] = np.arange(len(first))
    reject = np.empty((means.tables, k, k), bool)

    def work(piece: slice) -> None:
        estimates = Standardised.of_pooled(means.take(piece))
        out = reject[piece].reshape(-1, k * k)
        rejected, unsure = strict.decide(estimates)
        packing.unpack(rejected, pair_of_cell.ravel(), out)
        unsure = unsure | np.bitwise_or.reduce(rejected ^ lax.decide(estimates)[0], axis=1)
        if len(doubtful := piece.start + positions(unsure, len(out))):
            tests = Tests(means.take(doubtful), pairs)
            reject[doubtful] = tests.as_matrices(adjustment.pvalues, diagonal=1.0) <= alpha

    run_pieces(
        work,
        means.tables,
        max(1e-9, strict.seconds_for_a_pair) * k * k,
        n_jobs,
        multiple=WORD,
        most=max(_MEANS_IN_CACHE // k, WORD),
    )
    return reject


def _by_brackets(estimates: Estimates, pairs: Pairs, adjustment: SingleStep, alpha: float, n_jobs: int | None) -> Flags:
    """For pairs with their own df: bracket each critical value on a grid of df, and find p only inside the bracket."""
    strict, lax = (adjustment.quantile(alpha * (1 + shade), _DF_GRID, pairs) for shade in (-_MARGIN, _MARGIN))

    def rejections(tests: Tests) -> Floats:
        t, df = tests.oriented, tests.df
        above = np.maximum(np.searchsorted(_DF_GRID, df), 1)
        rejected: Flags = t >= strict[above - 1]
        close = ~rejected & (t >= lax[above])
        rejected[close] = adjustment.tail(t[close], np.broadcast_to(df, t.shape)[close], pairs) <= alpha
        return rejected.astype(np.float64)

    return _in_pieces(estimates, pairs, rejections, n_jobs)


def _by_critical_values(
    estimates: Estimates, pairs: Pairs, adjustment: Adjustment, alpha: float, n_jobs: int | None
) -> Flags:
    """For an adjustment whose critical values are far cheaper than its p-values."""
    margin = _MARGIN * min(alpha, 1 - alpha)

    def rejections(tests: Tests) -> Floats:
        t = tests.oriented
        rejected: Flags = t >= adjustment.critical(tests, alpha - margin)
        close = ~rejected & (t >= adjustment.critical(tests, alpha + margin))
        if len(doubtful := np.flatnonzero(close.any(axis=1))):
            rejected[doubtful] = adjustment.pvalues(tests.take(doubtful)) <= alpha
        return rejected.astype(np.float64)

    return _in_pieces(estimates, pairs, rejections, n_jobs)


def _by_union_bounds(
    estimates: Estimates, pairs: Pairs, adjustment: SingleStepT | StepDownT, alpha: float, n_jobs: int | None
) -> Flags:
    reject = np.empty((estimates.tables, estimates.k, estimates.k), bool)

    def work(piece: slice) -> None:
        tests = Tests(estimates.take(piece), pairs)
        rejected = union_bounds.rejections(tests, adjustment, alpha).astype(np.float64)
        np.equal(tests.as_matrices(lambda _: rejected, diagonal=0.0), 1, out=reject[piece])

    run_pieces(work, estimates.tables, union_bounds.SECONDS_FOR_A_HYPOTHESIS * len(pairs), n_jobs)
    return reject


def _in_pieces(estimates: Estimates, pairs: Pairs, rejections: Callable[[Tests], Floats], n_jobs: int | None) -> Flags:
    """Gather on threads what `rejections` gives for the pairs, as 1 or 0, into (tables, groups, groups)."""
    reject = np.empty((estimates.tables, estimates.k, estimates.k), bool)

    def work(piece: slice) -> None:
        tests = Tests(estimates.take(piece), pairs)
        np.equal(tests.as_matrices(rejections, diagonal=0.0, in_parts=True), 1, out=reject[piece])

    run_pieces(work, estimates.tables, 3e-8 * estimates.k**2 * relative_cost(estimates.df), n_jobs)
    return reject
