"""Adjustments from the joint distribution of the statistics, for any pairs or contrasts (Hothorn et al. 2008).

Where each statistic has its own df, as Welch's do, each is referred to the multivariate t on that df with the
estimated correlation (Hasler and Hothorn 2008). That holds its level approximately.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastmcp._core.checks import Floats, Ints
from fastmcp._core.interrupts import check_stop
from fastmcp._core.pieces import slices
from fastmcp.distributions.correlations import largest_of, require_few, rounded
from fastmcp.distributions.largest import Largest, Range
from fastmcp.inference.adjustments.base import Adjustment, flattened, lacks_standard_errors
from fastmcp.inference.hypotheses import ContrastMatrix, Hypotheses, Pairs, weights_of_pairs
from fastmcp.inference.limits import Limits, OneLimit, StepLimits
from fastmcp.inference.means import PooledMeans
from fastmcp.inference.step_down import StepDownCriticals, StepDownLimits, Subfamilies
from fastmcp.inference.tests import Tests

_ENTRIES_AT_ONCE = 2**18


class _MultivariateT(Adjustment):
    def _lacks(self, tests: Tests) -> str:
        if type(tests.hypotheses) is not Pairs and not isinstance(tests.hypotheses, ContrastMatrix):
            return "plain pairs or contrasts"
        return lacks_standard_errors(tests)


class SingleStepT(_MultivariateT):
    """Refers each statistic to the largest of them all."""

    has_intervals = True
    _serves_contrasts = True

    def pvalues(self, tests: Tests) -> Floats:
        return self.tail(tests.oriented, tests)

    def tail(self, t: Floats, tests: Tests) -> Floats:
        """The chance that the largest statistic of a table's tests exceeds each entry of its row of t."""
        p, df = np.empty(t.shape), np.broadcast_to(tests.df, t.shape)
        for tables, largest in _distributions(tests):
            p[tables] = largest.sf(*flattened(t[tables], df[tables])).reshape(-1, t.shape[1])
        return p

    def critical(self, tests: Tests, alpha: float) -> Any:
        df = tests.df  # read once, since each pair may have its own to work out
        df = np.broadcast_to(df, (tests.estimates.tables, df.shape[1]))
        critical = np.empty(df.shape)
        for tables, largest in _distributions(tests):
            distinct, inverse = np.unique(df[tables], return_inverse=True)
            critical[tables] = largest.isf(np.full(len(distinct), alpha), distinct)[inverse].reshape(-1, df.shape[1])
        return critical

    def _limits(self, design: Tests, alpha: float) -> Limits:
        return OneLimit(design, self.critical(design, alpha))


class StepDownT(_MultivariateT):
    """Refers each statistic to the largest of itself and all weaker ones. It ignores logical constraints."""

    def pvalues(self, tests: Tests) -> Floats:
        t = tests.oriented
        p, df = np.empty(t.shape), np.broadcast_to(tests.df, t.shape)
        for tables, correlation in _correlations(tests):
            p[tables] = Subfamilies(correlation, tests.hypotheses.sides).pvalues(t[tables], df[tables])
        return p

    def criticals(self, design: Tests, alpha: float) -> StepDownCriticals:
        """The critical values for all tables that have the correlation and the single df of the table in `design`."""
        _, correlation = next(_correlations(design))
        return StepDownCriticals(Subfamilies(correlation, design.hypotheses.sides), design.df.item(), alpha)

    def _limits(self, design: Tests, alpha: float) -> Limits:
        criticals = self.criticals(design, alpha)
        if np.array_equal(criticals.least, criticals.most):
            return StepLimits(design, criticals.most, step_up=False)
        return StepDownLimits(design, criticals)


def _distributions(tests: Tests) -> Iterator[tuple[Ints | slice, Largest]]:
    """Sets of tables, with the distribution of their largest statistic."""
    means, family = tests.estimates, tests.hypotheses
    balanced = isinstance(means, PooledMeans) and (means.sizes == means.sizes[:, :1]).all()
    if balanced and isinstance(family, Pairs) and family.tests_all_pairs:  # which has no limit on the pairs
        yield slice(None), Range(family.groups)
        return
    for tables, correlation in _correlations(tests):
        yield tables, largest_of(correlation, family.sides)


def _correlations(tests: Tests) -> Iterator[tuple[Ints | slice, Floats]]:
    """Sets of tables, with the correlation that their statistics share."""
    require_few(len(tests.hypotheses))
    estimates, weights = tests.estimates, _weights(tests.hypotheses)
    for piece in slices(estimates.tables, max(_ENTRIES_AT_ONCE // (len(weights) * max(weights.shape)), 2)):
        stack = estimates.take(piece).contrast_correlation(weights)
        stack = rounded(np.clip((stack + stack.swapaxes(1, 2)) / 2, -1, 1), 40)
        if len(stack) == 1 and piece.start == 0:  # a piece has two tables, so what they share, all share
            yield slice(None), stack[0]
            return
        sharing: dict[bytes, list[int]] = {}
        for table, correlation in enumerate(stack):
            sharing.setdefault(correlation.tobytes(), []).append(table)
        for tables in sharing.values():
            check_stop()
            yield piece.start + np.array(tables), stack[tables[0]]


def _weights(family: Hypotheses) -> Floats:
    """The hypotheses as (hypotheses, groups) weights, with the largest of each row near 1."""
    if isinstance(family, ContrastMatrix):
        return family.scaled_weights
    assert isinstance(family, Pairs)
    return weights_of_pairs(family)
