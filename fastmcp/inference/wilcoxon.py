"""The estimates of the tests that rank each pair alone. Their values, the mean ranks, only describe the groups."""

from collections.abc import Callable

import numpy as np
from scipy import special

from fastmcp._core import memory
from fastmcp._core.checks import Floats, Ints
from fastmcp._core.numerics import ratio
from fastmcp._core.pieces import run_pieces
from fastmcp.data.layout import Layout
from fastmcp.distributions import wilcoxon
from fastmcp.distributions.classical import t_tail
from fastmcp.inference.estimates import Tested
from fastmcp.inference.hypotheses import Pairs
from fastmcp.inference.means import Means
from fastmcp.inference.omnibus import TestResult, rank_test
from fastmcp.inference.pair_ranks import PairRanks, rank_pairs
from fastmcp.inference.summary import summarise_ranks
from fastmcp.kernels.groups import tied_ranks


class WilcoxonTests(Tested):
    """Wilcoxon's test of each pair, with its own p-value. The statistic is z without a continuity correction."""

    on_ranks = True

    def __init__(self, layout: Layout, pairs: Pairs, exact: bool, n_jobs: int | None) -> None:
        summary = summarise_ranks(layout, n_jobs)
        ranks = rank_pairs(layout, pairs, n_jobs)
        memory.require("the tests of these tables", 16 * ranks.excess.size)
        pvalues = np.empty_like(ranks.excess)

        def work(piece: slice) -> None:
            pvalues[piece] = Tails(layout.take(piece), pairs, exact).of(ranks.take(piece))

        run_pieces(work, summary.tables, 1e-7 * len(pairs), n_jobs)
        super().__init__(summary.means(), ratio(ranks.excess, ranks.sd), pvalues, name="z")
        self.exact, self.blocked, self._summary = exact, layout.blocked, summary

    def take(self, tables: object) -> "WilcoxonTests":
        taken = super().take(tables)
        taken._summary = self._summary.take(tables)
        return taken

    def omnibus(self) -> TestResult:
        return rank_test(self._summary, self.blocked)


class Tails:
    """Wilcoxon's p-values for tables of one design or, `as_scores`, the normal scores that have those tails.

    They are `exact` for small samples, and otherwise from the normal distribution with a continuity correction.
    """

    def __init__(self, design: Layout, pairs: Pairs, exact: bool, as_scores: bool = False) -> None:
        self._pairs, self._exact = pairs, exact
        self._of_z: Callable[[Floats], Floats] = np.asarray if as_scores else self._pvalues
        self._of_p: Callable[[Floats], Floats] = self._scores if as_scores else np.asarray
        sizes = design.sizes.astype(np.int64)
        limit = wilcoxon.MOST_EXACT + 1
        m, n = (0, sizes[:, :1]) if design.blocked else (sizes[:, pairs.first], sizes[:, pairs.second])
        self._is_small = (np.maximum(m, n) < limit) & exact
        # One table holds, end to end, the exact distribution for each distinct (m, n).
        codes, kinds = np.unique(np.where(self._is_small, m * limit + n, 0), return_inverse=True)
        cdfs = [wilcoxon.cdf(*divmod(code, limit)) for code in codes.tolist()]
        lengths = np.array([len(cdf) for cdf in cdfs])
        self._table = self._of_p(np.minimum(pairs.sides * np.concatenate(cdfs), 1))
        self._centres = (lengths.cumsum() - (lengths + 1) / 2)[kinds.reshape(n.shape)]  # the places of the means

    def of(self, ranks: PairRanks) -> Floats:
        """The p-values or the scores, (tables, hypotheses)."""
        direction = self._pairs.direction
        lead = direction * ranks.excess if direction else np.abs(ranks.excess)
        in_table = self._is_small & (ranks.ties == tied_ranks.UNTIED)
        if in_table.all():
            return self._looked_up(lead)
        with np.errstate(divide="ignore"):  # equal constants have p = 1
            z = (lead - 0.5) / ranks.sd
        out = self._of_z(z if direction else np.maximum(z, 0))
        if in_table.any():
            np.copyto(out, self._looked_up(lead), where=in_table)
        if self._exact and (few := ranks.ties > 0).any():
            ties = ranks.ties[few]
            p = np.empty_like(ties)
            tied_ranks.pvalues(ties, ranks.excess[few], ties.argsort(), direction, p)
            out[few] = self._of_p(p)
        return out

    def _looked_up(self, lead: Floats) -> Floats:
        found: Floats = self._table.take((self._centres - lead).astype(np.int64), mode="clip")
        return found

    def _pvalues(self, z: Floats) -> Floats:
        return t_tail(z, np.inf, self._pairs.sides)

    def _scores(self, p: Floats) -> Floats:
        scores: Floats = -special.ndtri(p / self._pairs.sides)
        return scores


def is_exact_with_ties(design: Layout, pairs: Pairs) -> bool:
    """Whether every pair of the first table is small enough for an exact p-value with ties."""
    m, n = design.sizes[0, pairs.first], design.sizes[0, pairs.second]
    return bool((n if design.blocked else m + n).max() <= tied_ranks.MOST_RANKED)


def least_pvalues(design: Layout, pairs: Pairs) -> Floats:
    """The least exact p-values, (1, hypotheses): those of groups that lie wholly apart, at the first table's sizes."""
    m, n = design.sizes[:1, pairs.first], design.sizes[:1, pairs.second]
    chances = 0.5**n if design.blocked else 1 / special.comb(m + n, n)
    least: Floats = np.minimum(pairs.sides * chances, 1.0)
    return least


def z_scores(ranks: PairRanks, direction: int) -> Floats:
    """The oriented z of each pair, as `Tests.oriented` gives it for `RankSums`."""
    with np.errstate(invalid="ignore"):
        z = ranks.excess / ranks.sd
    return np.fmax(direction * z, -np.inf) if direction else np.fmax(np.abs(z), 0.0)


class RankSums(Means):
    """Each tested pair has the z of its own rank sum, corrected for ties, and no standard error."""

    statistic_name = "z"
    on_ranks, has_intervals = True, False

    def __init__(self, layout: Layout, pairs: Pairs, n_jobs: int | None) -> None:
        super().__init__(summarise_ranks(layout, n_jobs))
        ranks = rank_pairs(layout, pairs, n_jobs)
        memory.require("the tests of these tables", 8 * self.tables * self.k**2)
        self.se = np.full((self.tables, self.k), np.nan)
        self._z = np.zeros((self.tables, self.k, self.k))
        z = np.where(ranks.sd > 0, ratio(ranks.excess, ranks.sd), np.nan)  # NaN marks equal constants
        self._z[:, pairs.first, pairs.second], self._z[:, pairs.second, pairs.first] = z, 0.0 - z

    def omnibus(self) -> TestResult:
        return rank_test(self.summary, blocked=False)

    def difference_se(self, first: Ints, second: Ints) -> Floats:
        return np.where(np.isnan(self._z[:, first, second]), 0.0, np.nan)

    def difference_statistics(self, first: Ints, second: Ints) -> Floats:
        return np.nan_to_num(self._z[:, first, second])
