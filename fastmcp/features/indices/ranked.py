"""Indices made of the rank sum of one of two classes."""

from typing import Any

import numpy as np
from scipy import special

from fastmcp._core.checks import Floats
from fastmcp._core.numerics import ratio
from fastmcp._core.threads import stoppable
from fastmcp.data.dataset import Dataset
from fastmcp.data.tasks import CLASSIFICATION
from fastmcp.features.indices.base import Index
from fastmcp.features.matrix import ascending_order
from fastmcp.kernels.features import rank_sum
from fastmcp.kernels.groups import ranks as ranking

MOST_ENUMERATED = 1250  # rows times the smaller class; counting takes about the square of this


class Wilcoxon(Index):
    """The rank sum's distance from its mean, in standard deviations that allow for ties."""

    tasks = (CLASSIFICATION,)
    many_classes = False
    has_test = True

    def __init__(self, data: Dataset, n_jobs: int | None) -> None:
        super().__init__(data, n_jobs)
        self.rows = len(data.y)
        self.size = int(self.classes.sizes.min())
        self.members = (data.y == self.classes.sizes.argmin()).astype(np.float64)

    def prepare(self, block: Floats) -> Floats:
        """Ranks about their mean. They are multiples of 1/2, so their sums are exact in any order."""
        ranks = np.empty_like(block)
        ranking.midranks(block, ascending_order(block), ranks)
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

    def test(self) -> tuple[Floats, Floats]:
        log_factorials = special.gammaln(np.arange(1, self.rows + 2))

        def work(piece: slice) -> Floats:
            ranks = self.prepare(self.matrix.block(piece))
            small = self.rows * self.size <= MOST_ENUMERATED
            tails = self._enumerated(ranks) if small else self._large_sample(ranks, log_factorials)
            return np.column_stack([self.score_block(ranks, piece), tails])

        scores, pvalues = self.matrix.by_blocks(work, self.n_jobs).T.copy()
        return scores, pvalues

    def _enumerated(self, ranks: Floats) -> Floats:
        alike = np.argsort(self.standard_errors(ranks))  # brings features with the same ties together
        ascending = np.sort(ranks[alike]) + (self.rows + 1) / 2
        tails = np.empty(len(ranks))
        seconds = 2e-10 * len(ranks) * (self.rows * self.size) ** 2
        stoppable(seconds, rank_sum.enumerated_tails, ascending, self.size, self.distances(ranks)[alike], tails)
        return tails[np.argsort(alike)]

    def _large_sample(self, ranks: Floats, log_factorials: Floats) -> Floats:
        """Normal with a continuity correction, but exact for two values, where a rare one makes it far too small."""
        distances = self.distances(ranks)
        tails: Floats = 2 * special.ndtr(-ratio(np.maximum(distances - 0.5, 0), self.standard_errors(ranks)))
        lowest = ranks.min(1)
        binary = ranks.max(1) - lowest == self.rows / 2
        exact = np.empty(np.count_nonzero(binary))
        rank_sum.two_valued_tails(2 * lowest[binary] + self.rows, self.size, log_factorials, distances[binary], exact)
        tails[binary] = exact
        return tails


class AreaUnderCurve(Wilcoxon):
    """The area under the ROC curve of the feature or of its negative, whichever is larger."""

    def score_block(self, prepared: Floats, columns: Any) -> Floats:
        return 0.5 + self.distances(prepared) / (self.size * (self.rows - self.size))
