"""Waller and Duncan's Bayes rule. It has no level, so the least level at which it rejects a pair is 0 or else 1."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastmcp._core.checks import Floats
from fastmcp.distributions.waller_duncan import WallerDuncanRule
from fastmcp.inference.adjustments.base import Adjustment, lacks_all_pairs_on_one_df
from fastmcp.inference.limits import Limits
from fastmcp.inference.tests import Tests
from fastmcp.inference.words import WORD, Bits, Standardised
from fastmcp.kernels.groups import decisions

_MARGIN = 1e-9  # of a critical t, within which rounding could change a decision


class WallerDuncan(Adjustment):
    """The k-ratio t test. `k_ratio` is how many times as costly a false difference is as a missed one."""

    _separable = True
    _only_decides = True
    _needs_independent_means = True

    def __init__(self, k_ratio: float) -> None:
        self.k_ratio = k_ratio

    def _lacks(self, tests: Tests) -> str:
        return lacks_all_pairs_on_one_df(tests)

    def _rule(self, tests: Tests, df: float) -> WallerDuncanRule:
        return WallerDuncanRule(self.k_ratio, tests.hypotheses.groups - 1, df)

    def _critical(self, tests: Tests) -> Floats:
        """The critical t of each table, (tables, 1), which depends on its F."""
        omnibus = tests.estimates.omnibus()
        assert omnibus
        f, df = np.broadcast_arrays(omnibus.statistic, tests.df)
        critical = np.empty(f.shape)
        for each in np.unique(tests.df).tolist():
            critical[df == each] = self._rule(tests, each).critical(f[df == each])
        return critical

    def pvalues(self, tests: Tests) -> Floats:
        return np.where(tests.oriented >= self._critical(tests), 0.0, 1.0)

    def critical(self, tests: Tests, alpha: float) -> Any:
        return self._critical(tests)

    def _limits(self, design: Tests, alpha: float) -> Limits:
        return LimitsByF(design, self._rule(design, design.df.item()).critical)


class LimitsByF(Limits):
    """One critical t for all pairs, which is a function of the table's F. `critical` is its value at F = 10."""

    has_entry = False

    def __init__(self, design: Tests, critical_of: Callable[[Floats], Floats]) -> None:
        super().__init__(design, critical_of(np.full(1, 10.0)))
        self._errors = self._standard_errors()
        self._critical_of = critical_of

    def decide(self, estimates: Standardised) -> tuple[Bits, Bits]:
        with np.errstate(all="ignore"):  # in the tables that are unsure
            centred = estimates.means - ((self.sizes / self.sizes.sum()) @ estimates.means)[:, None]
            f = (self.sizes / (len(self.sizes) - 1)) @ np.square(centred)
            centred *= 1 / self._critical_of(np.fmax(f, 0).ravel()).reshape(-1, 1, WORD)
        lax, strict = np.zeros((2, *estimates.rises.shape), np.uint64)
        for rejected, shade in zip((lax, strict), (1 - _MARGIN, 1 + _MARGIN), strict=True):
            decisions.single_step(centred, self._tested, True, shade * self._errors, rejected)
        return strict, estimates.unsure | np.bitwise_or.reduce(lax ^ strict, axis=1)
