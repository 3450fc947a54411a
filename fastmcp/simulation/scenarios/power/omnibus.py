"""Tests of whether any of the groups differ, as methods of a power scenario."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import special

from fastmcp._core.checks import Flags, Floats
from fastmcp.comparison.omnibus import require_own_variances
from fastmcp.data.layout import Layout
from fastmcp.distributions.classical import root_f_quantile
from fastmcp.inference.omnibus import TestResult, f_test, rank_test, welch_test
from fastmcp.inference.summary import summarise, summarise_ranks
from fastmcp.inference.words import Bits, positions
from fastmcp.simulation.engine.attempts import Attempts
from fastmcp.simulation.scenarios.power.block import Block
from fastmcp.simulation.scenarios.power.measures import Decisions
from fastmcp.simulation.scenarios.power.outcome import Method, Outcome, Setting

_MARGIN = 1e-7  # relative: a statistic this near its critical value is left to its p-value
_KNOTS = 4096  # of Welch's critical values


class OmnibusMethod(Method):
    """A test whose statistic is worked out in lanes. Tables near the critical value are tested as a call does."""

    name: str
    reads_observations = False

    def __init__(self, setting: Setting) -> None:
        self.code, self.setting, self.family = self.name, setting, setting.of_omnibus()
        self._sizes = setting.source.tables.sizes[:, None]

    @abstractmethod
    def _test(self, layout: Layout) -> TestResult: ...

    @abstractmethod
    def _ratios(self, block: Block) -> tuple[Floats, Floats, Bits]:
        """The least and the most that the statistic over its critical value can be, and the tables that are unsure."""

    @property
    def seconds_each(self) -> float:
        source = self.setting.source
        return 1e-8 + 4e-9 * source.k + (6e-9 * source.observations if self.reads_observations else 0.0)

    def run(self, block: Block, attempts: Attempts, row: int, in_detail: bool) -> Outcome:
        with np.errstate(all="ignore"):
            least, most, unsure = self._ratios(block)
        rejected: Flags = least.ravel()[: len(block)] > 1 + _MARGIN
        is_open = ~rejected & ~(most.ravel()[: len(block)] < 1 - _MARGIN)
        is_open[positions(unsure, len(block))] = True
        if len(rows := np.flatnonzero(is_open)):
            rejected[rows] = self._test(block.tables_at(rows)).pvalue[:, 0] <= self.setting.alpha
        decisions = Decisions.of(rejected[:, None], None, self.family.truth)
        return Outcome(self.family, decisions, partial(self._pvalues, block), lambda: None)

    def _pvalues(self, block: Block) -> Floats:
        pvalues: Floats = self._test(block.layout).pvalue
        return pvalues


def _between(means: Floats, weights: Floats) -> Floats:
    """The weighted sum of squares of (words, groups, WORD) means about their weighted mean."""
    centre = (weights * means).sum(axis=-2, keepdims=True) / weights.sum(axis=-2, keepdims=True)
    squares: Floats = (weights * np.square(means - centre)).sum(axis=1)
    return squares


class Anova(OmnibusMethod):
    name = "anova"

    def _test(self, layout: Layout) -> TestResult:
        return f_test(summarise(layout))

    def _ratios(self, block: Block) -> tuple[Floats, Floats, Bits]:
        estimates, k = block.standardised_means, block.source.k
        critical = np.square(root_f_quantile(self.setting.alpha, k - 1, np.array(block.source.df)))
        ratios = _between(estimates.means, self._sizes) / ((k - 1) * critical)
        return ratios, ratios, estimates.unsure


class WelchAnova(OmnibusMethod):
    name = "welch-anova"

    def __init__(self, setting: Setting) -> None:
        require_own_variances(setting.source.design, "Welch's ANOVA")
        super().__init__(setting)
        k = setting.source.k
        # The critical value is bracketed on a grid over all possible values of 1 / df, which is 3 * `spread` below.
        self._inverse_df = np.linspace(0, 3 * k / (self._sizes.min() - 1) / (k * k - 1), _KNOTS)
        with np.errstate(divide="ignore", over="ignore"):
            critical = np.square(root_f_quantile(setting.alpha, k - 1, 1 / self._inverse_df))
        self._least, self._most = np.minimum(critical[:-1], critical[1:]), np.maximum(critical[:-1], critical[1:])

    def _test(self, layout: Layout) -> TestResult:
        return welch_test(summarise(layout))

    def _ratios(self, block: Block) -> tuple[Floats, Floats, Bits]:
        estimates, k = block.standardised_means, block.source.k
        weights = self._sizes / block.relative_variances
        spread = (np.square(1 - weights / weights.sum(axis=1, keepdims=True)) / (self._sizes - 1)).sum(axis=1)
        spread /= k * k - 1
        f = _between(estimates.means, weights) / ((k - 1) * (1 + 2 * (k - 2) * spread))
        interval = (3 * spread / self._inverse_df[1]).astype(np.int64)
        most, least = self._most.take(interval, mode="clip"), self._least.take(interval, mode="clip")
        return f / most, f / least, estimates.unsure


class Kruskal(OmnibusMethod):
    name = "kruskal"
    reads_observations = True
    in_blocks = False

    def __init__(self, setting: Setting) -> None:
        if setting.source.tables.blocked != self.in_blocks:
            raise ValueError("kruskal is for independent groups, and friedman for blocked=True")
        super().__init__(setting)

    def _test(self, layout: Layout) -> TestResult:
        return rank_test(summarise_ranks(layout), layout.blocked)

    def _ratios(self, block: Block) -> tuple[Floats, Floats, Bits]:
        estimates = block.standardised_ranks(correct_for_ties=True)
        ratios = _between(estimates.means, self._sizes) / special.chdtri(block.source.k - 1, self.setting.alpha)
        return ratios, ratios, estimates.unsure


class Friedman(Kruskal):
    name = "friedman"
    in_blocks = True


OMNIBUS_TESTS: dict[str, Callable[[Setting], Method]] = {
    each.name: each for each in (Anova, WelchAnova, Kruskal, Friedman)
}
