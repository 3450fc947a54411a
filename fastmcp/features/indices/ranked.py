"""Indices made of ranks."""

from typing import Any

import numpy as np
from scipy import special

from fastmcp._core.checks import Floats
from fastmcp._core.interrupts import stoppable
from fastmcp._core.numerics import midranks, ratio
from fastmcp._core.threads import cached_property
from fastmcp.data.dataset import Dataset
from fastmcp.data.tasks import CLASSIFICATION
from fastmcp.features.effects import Effects
from fastmcp.features.indices.base import Index
from fastmcp.features.indices.parametric import ClassMoments, Pearson
from fastmcp.features.lines import fit_lines
from fastmcp.features.matrix import Matrix, Ranks, ranked
from fastmcp.features.moments import Spreads, TooWide, class_spreads, unit_rows
from fastmcp.kernels.features import rank_sum, strengths

MOST_ENUMERATED = 1250  # rows times the smaller class; counting takes about the square of this
_RANK_BISERIAL = "the rank-biserial correlation"


class Wilcoxon(Index):
    """The rank sum's distance from its mean, in standard deviations that allow for ties."""

    tasks = (CLASSIFICATION,)
    many_classes = False
    has_test = True
    takes_gaps = True
    strength = strengths.POOLED

    def __init__(self, data: Dataset, n_jobs: int | None) -> None:
        super().__init__(data, n_jobs)
        self.rows = len(data.y)
        self.size = int(self.classes.sizes.min())
        self.members = (data.y == self.classes.sizes.argmin()).astype(np.float64)

    def prepare(self, block: Floats) -> Floats:
        """Ranks about their mean. They are multiples of 1/2, so their sums are exact in any order."""
        ranks = ranked(block)
        ranks -= (self.rows + 1) / 2
        return ranks

    def distances(self, ranks: Floats) -> Floats:
        sums: Floats = np.einsum("ij,j", ranks, self.members)
        return np.abs(sums)

    def standard_errors(self, ranks: Floats) -> Floats:
        variance_factor = self.size * (self.rows - self.size) / (self.rows * (self.rows - 1))
        squares: Floats = np.einsum("ij,ij->i", ranks, ranks)
        return np.sqrt(variance_factor * squares)

    def score_block(self, prepared: Floats, columns: Any) -> Floats:
        return ratio(self.distances(prepared), self.standard_errors(prepared))

    def scores(self) -> Floats:
        return self.test()[0] if self.matrix.gaps else super().scores()

    def test(self) -> tuple[Floats, Floats]:
        return self._findings[0].copy(), self._findings[1].copy()

    def effects(self) -> Effects:
        return Effects(_RANK_BISERIAL, self._findings[2].copy(), _plain_means(self))

    @cached_property
    def _findings(self) -> Floats:
        """Scores, p-values and effect sizes."""
        work = self._with_gaps if self.matrix.gaps else self._test_block
        return self.matrix.by_blocks(lambda piece: work(self.matrix.block(piece)), self.n_jobs).T

    @cached_property
    def _log_factorials(self) -> Floats:
        logs: Floats = special.gammaln(np.arange(1, self.rows + 2))
        return logs

    def _test_block(self, block: Floats) -> Floats:
        ranks = self.prepare(block)
        small = self.rows * self.size <= MOST_ENUMERATED
        tails = self._enumerated(ranks) if small else self._large_sample(ranks)
        correlations = 2 * np.einsum("ij,j", ranks, self.data.y) / self.classes.sizes.prod()
        return np.column_stack([self.score_block(ranks, slice(None)), tails, correlations])

    def _with_gaps(self, block: Floats) -> Floats:
        """Features whose classes keep the same sizes are tested together, with their gaps closed."""
        block = block.take(self.classes.order, 1)
        present = ~np.isnan(block)
        findings = np.full((len(block), 3), np.nan)
        sizes = np.add.reduceat(present, [0, self.classes.sizes[0]], axis=1, dtype=np.int64)
        distinct, kinds = np.unique(sizes, axis=0, return_inverse=True)
        for kind, own in enumerate(distinct):
            if own.all() and own.sum() > 2:
                alike = kinds.ravel() == kind
                closed = block[alike][present[alike]].reshape(-1, own.sum())
                data = Dataset(Matrix(closed.T), np.repeat([0.0, 1.0], own), self.data.classes)
                findings[alike] = type(self)(data, 1)._test_block(closed)
        return findings

    def _enumerated(self, ranks: Floats) -> Floats:
        alike = np.argsort(self.standard_errors(ranks))  # brings features with the same ties together
        ascending = np.sort(ranks[alike]) + (self.rows + 1) / 2
        tails = np.empty(len(ranks))
        seconds = 2e-10 * len(ranks) * (self.rows * self.size) ** 2
        stoppable(seconds, rank_sum.enumerated_tails, ascending, self.size, self.distances(ranks)[alike], tails)
        return tails[np.argsort(alike)]

    def _large_sample(self, ranks: Floats) -> Floats:
        """Normal p-values, with a continuity correction. A binary feature's are exact, as a rare value spoils those."""
        distances = self.distances(ranks)
        tails: Floats = 2 * special.ndtr(-ratio(np.maximum(distances - 0.5, 0), self.standard_errors(ranks)))
        lowest = ranks.min(1)
        binary = ranks.max(1) - lowest == self.rows / 2
        exact = np.empty(np.count_nonzero(binary))
        lows = 2 * lowest[binary] + self.rows
        rank_sum.two_valued_tails(lows, self.size, self._log_factorials, distances[binary], exact)
        tails[binary] = exact
        return tails


class AreaUnderCurve(Wilcoxon):
    """The area under the ROC curve of the feature or of its negative, whichever is larger."""

    def score_block(self, prepared: Floats, columns: Any) -> Floats:
        return 0.5 + self.distances(prepared) / (self.size * (self.rows - self.size))


class OnRanks(Index):
    """Makes an index of moments read the columns' ranks."""

    def __init__(self, data: Dataset, n_jobs: int | None) -> None:
        super().__init__(data, n_jobs)
        self.matrix = Ranks.of(data.X)

    def prepare(self, block: Floats) -> Floats:
        return ranked(block)


class Kruskal(OnRanks, ClassMoments):
    """Kruskal and Wallis's H, allowing for ties."""

    def of_spreads(self, spreads: Spreads, columns: Any) -> Floats:
        scores: Floats = sum(spreads.df) * np.square(ratio(spreads.between, spreads.total))
        return scores

    def test(self) -> tuple[Floats, Floats]:
        scores = self.scores()
        return scores, special.chdtrc(self.spreads.df[0], scores)

    def effects(self) -> Effects:
        ranks, rows = self.spreads.means, sum(self.spreads.df) + 1
        if ranks.shape[1] == 2:
            return Effects(_RANK_BISERIAL, 2 * (ranks[:, 1] - ranks[:, 0]) / rows, _plain_means(self))
        return Effects("eta squared of the ranks", self.scores() / (rows - 1), _plain_means(self), ranks)


class Spearman(OnRanks, Pearson):
    """The absolute correlation of the ranks."""

    @cached_property
    def direction(self) -> Floats:
        return unit_rows(midranks(self.data.y))

    def effects(self) -> Effects:
        return Effects("Spearman's rho", self.lines.correlations, _plain_means(self))


def _plain_means(index: Index) -> Floats:
    """The means of the values, not of their ranks, for `Effects`. NaN if a spread overflows, which ranks survive."""
    data = index.data
    try:
        if data.classes is None:
            return Effects.of_lines(fit_lines(data.X, data.y, index.n_jobs)).means
        return (index.spreads if index.matrix is data.X else class_spreads(data.X, index.classes, index.n_jobs)).means
    except TooWide:
        return np.full((data.X.features, max(2, len(index.classes.sizes))), np.nan)
