"""The error rates and the power of methods, from their hypotheses and their decisions."""

from collections.abc import Sequence

import numpy as np

from fastmcp._core.checks import Flags, Floats, Ints
from fastmcp.inference.hypotheses import Pairs, all_pairs
from fastmcp.kernels.groups import measures
from fastmcp.simulation.engine.tally import Tally

# Each measure's row in the kernels' sums.
MEASURES = {
    "fwer": measures.FWER,
    "fdr": measures.FDR,
    "any_pair": measures.ANY_PAIR,
    "per_pair": measures.FOUND,
    "all_pairs": measures.ALL_PAIRS,
    "type3": measures.TYPE3,
}
_ORDER = list(MEASURES.values())
_OF_POWER = [measures.ANY_PAIR, measures.FOUND, measures.ALL_PAIRS, measures.TYPE3]
_ROUNDING = 64 * 2.0**-52  # of the largest mean or sd: what a few sums and products leave
_UNDETECTABLE = 1e-6  # of the smallest sd


def true_signs(means: Floats, sds: Floats) -> Ints:
    """Of each pair's difference. It is 0 if rounding explains the difference and no study could detect it."""
    first, second = all_pairs(len(means))
    differences = means[first] - means[second]
    tolerance = min(_ROUNDING * max(np.abs(means).max(), sds.max()), _UNDETECTABLE * sds.min())
    return np.where(np.abs(differences) <= tolerance, 0, np.sign(differences)).astype(np.int64)


class Scorer:
    """What the kernels need to know of the truth, for methods with these hypotheses."""

    def __init__(self, hypotheses: Sequence[Pairs], signs: Ints) -> None:
        truths = [each.truth(signs) for each in hypotheses]
        self.null: Flags = np.array([truth.null for truth in truths])
        self.findable: Ints = np.array([np.count_nonzero(truth.findable) for truth in truths])
        self.rising = signs > 0
        # The pairs found become a proportion, and with none to find power is undefined.
        self._divisors: Floats = np.ones((len(MEASURES), len(truths)))
        self._divisors[measures.FOUND] = self.findable
        self._divisors[np.ix_(_OF_POWER, self.findable == 0)] = np.nan

    def new_sums(self) -> tuple[Floats, Floats]:
        """Room for a kernel's products and rejections."""
        rows = len(self.null) + 1
        return np.empty((len(MEASURES), rows, rows)), np.empty(self.null.shape)

    def tally(self, replicates: int, products: Floats, rejections: Floats) -> Tally:
        """From the fused kernel's sums."""
        divisors = self._divisors
        sums = products[:, -1, :-1] / divisors
        products = products[:, :-1, :-1] / (divisors[:, None] * divisors[:, :, None])
        return Tally(replicates, sums[_ORDER], products[_ORDER], rejections, np.empty((0, len(rejections))))

    def measure(self, rejected: Flags, differences: Floats) -> Floats:
        """(replicates, measures) of a lone method, from its decisions and estimates, both (replicates, pairs)."""
        rises = np.where(differences == 0, self.rising, differences > 0)  # a tie has no wrong sign
        rejected, rises = np.ascontiguousarray(rejected), np.ascontiguousarray(rises)
        values = np.empty((len(rejected), len(MEASURES)))
        measures.measure_tables(rejected, rises, self.null, self.rising, self.findable[0], values)
        return (values / self._divisors[:, 0])[:, _ORDER]
