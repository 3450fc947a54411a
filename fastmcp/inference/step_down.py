"""Step-down tests of correlated t statistics: each is referred to the largest of itself and all weaker ones."""

import numpy as np

from fastmcp._core.checks import Flags, Floats, Ints
from fastmcp._core.interrupts import check_stop
from fastmcp._core.seeds import Keys
from fastmcp.distributions.classical import t_quantile, t_tail
from fastmcp.distributions.correlations import factor_loadings, largest_of, one_factor
from fastmcp.distributions.largest import Bounded, Largest
from fastmcp.inference.alike_tables import with_equal_keys
from fastmcp.inference.limits import Limits, StepLimits
from fastmcp.inference.tests import Tests
from fastmcp.inference.words import WORD, Bits, Standardised, pack, positions


def strongest_first(t: Floats, pvalues: Floats) -> Ints:
    """The order of the steps. Where each statistic has its own df, the largest need not have the least p-value."""
    order: Ints = np.lexsort((-t, pvalues), axis=1)
    return order


class Subfamilies:
    """The subsets of a family with one correlation. Statistics come oriented, as (tables, hypotheses)."""

    def __init__(self, correlation: Floats, sides: int) -> None:
        self.correlation, self.sides = correlation, sides
        self.loadings = factor_loadings(correlation) if correlation.diagonal().all() else None
        if self.loadings is not None and sides == 2:
            self.loadings = np.abs(self.loadings)
        # A subset's key is the sum of its members' random codes. Equal loadings share one, and so one distribution.
        kinds = np.arange(len(correlation))
        if self.loadings is not None:
            kinds = np.unique(self.loadings.round(10), return_inverse=True)[1]
            self.loadings = (np.bincount(kinds, self.loadings) / np.bincount(kinds))[kinds]
        self._codes: Keys = np.random.PCG64(0).random_raw(len(correlation))[kinds]

    def largest(self, members: Ints) -> Largest:
        """The distribution of the largest statistic among these hypotheses."""
        if self.loadings is not None:
            return Bounded(one_factor(self.loadings[members], self.sides), len(members), self.sides)
        ordered = np.sort(members)
        return largest_of(self.correlation[ordered][:, ordered], self.sides)

    def keys(self, order: Ints) -> Keys:
        """For each table and step, a key of the set of hypotheses that are left."""
        return self._codes[order[:, ::-1]].cumsum(axis=1)[:, ::-1]

    def pvalues(self, t: Floats, df: Floats) -> Floats:
        """The step-down p-values. A step is integrated only where Bonferroni's bound says that it may raise them."""
        single = t_tail(t, df, self.sides)
        order = strongest_first(t, single)
        ordered, df, single = (np.take_along_axis(np.broadcast_to(each, t.shape), order, 1) for each in (t, df, single))
        keys = self.keys(order)
        bonferroni = np.minimum(single * np.arange(t.shape[1], 0, -1), 1)
        p, so_far = np.empty(t.shape), np.zeros(len(t))
        for step in range(t.shape[1]):
            may_rise = np.flatnonzero(bonferroni[:, step] > so_far)
            for tables in with_equal_keys(may_rise, keys[may_rise, step]):
                own = self.largest(order[tables[0], step:]).sf(ordered[tables, step], df[tables, step])
                so_far[tables] = np.maximum(so_far[tables], own)
            p[np.arange(len(t)), order[:, step]] = so_far
        return p


class StepDownCriticals:
    """Decides many tables with one correlation and df. A subset's critical value is found when first needed."""

    def __init__(self, family: Subfamilies, df: float, alpha: float) -> None:
        self._family, self._df, self._alpha = family, np.full(1, float(df)), np.full(1, alpha)
        self._known: dict[int, float] = {}
        loadings, count = family.loadings, len(family.correlation)
        # At each step, `least` and `most` bound the critical value of whichever subset is left.
        self.is_ordered = loadings is not None and bool(loadings.min() >= 0)
        if loadings is not None and self.is_ordered:  # it falls as a loading grows (Slepian 1962, Sidak 1968)
            ascending = np.argsort(loadings)
            self.least = np.array([self._solve(ascending[step:]) for step in range(count)])
            self.most = np.array([self._solve(ascending[: count - step]) for step in range(count)])
        else:
            self.most = t_quantile(alpha / np.arange(count, 0, -1), df, family.sides)
            self.least = np.full(count, self.most[-1])

    def _solve(self, members: Ints) -> float:
        check_stop()
        return float(self._family.largest(members).isf(self._alpha, self._df)[0])

    def _critical(self, keys: Keys, members: Ints) -> Floats:
        """The critical t of each subset, given as its key and a row of `members`."""
        distinct, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
        for key, table in zip(distinct.tolist(), first.tolist(), strict=True):
            if key not in self._known:
                self._known[key] = self._solve(members[table])
        return np.array([self._known[key] for key in distinct.tolist()])[inverse]

    def rejections(self, t: Floats) -> Flags:
        """The rejections, from oriented statistics shaped (tables, hypotheses)."""
        rejected = np.zeros(t.shape, bool)
        tables = np.flatnonzero((t >= self.least[0]).any(axis=1))
        order = np.argsort(-t[tables], axis=1, kind="stable")
        ordered = np.take_along_axis(t[tables], order, 1)
        keys = self._family.keys(order)
        going = np.arange(len(tables))  # those of `tables` that have rejected at every step so far
        for step in range(t.shape[1]):
            going = going[ordered[going, step] >= self.least[step]]
            own = ordered[going, step]
            passes = own >= self.most[step]
            close = going[~passes]
            passes[~passes] = own[~passes] >= self._critical(keys[close, step], order[close, step:])
            going = going[passes]
            if not len(going):
                break
            rejected[tables[going], order[going, step]] = True
        return rejected


class StepDownLimits(Limits):
    """Limits whose critical t depends on which pairs are left. Kernels settle the tables where its bounds agree."""

    seconds_for_a_pair = 4e-9
    has_entry = False

    def __init__(self, design: Tests, criticals: StepDownCriticals) -> None:
        super().__init__(design, criticals.least)
        self._criticals = criticals
        self._strict = StepLimits(design, criticals.most, step_up=False)
        self._lax = StepLimits(design, criticals.least, step_up=False)

    def decide(self, estimates: Standardised) -> tuple[Bits, Bits]:
        rejected = self._strict.decide(estimates)[0] if self._criticals.is_ordered else np.zeros_like(estimates.rises)
        undecided = np.bitwise_or.reduce(rejected ^ self._lax.decide(estimates)[0], axis=1)
        if len(tables := positions(undecided, WORD * len(rejected))):
            larger, smaller, place = self._tested.T
            means = estimates.means[tables // WORD, :, tables % WORD]
            with np.errstate(invalid="ignore", over="ignore"):  # in tables that are unsure, or past the last
                t = (means[:, larger] - means[:, smaller]) / self._standard_errors()
            flags = np.zeros((WORD * len(rejected), len(place)), bool)
            flags[tables] = self._criticals.rejections(np.abs(t) if self.pairs.sides == 2 else t)
            rejected[:, place] |= pack(flags)
        return rejected, estimates.unsure
