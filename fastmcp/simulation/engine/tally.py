"""Running sums over replicates, and the estimates that they give."""

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastmcp._core.checks import Floats


class Tally(NamedTuple):
    """A row is a method or a rule."""

    replicates: int
    sums: Floats  # (measures, rows)
    products: Floats  # (measures, rows, rows): these give the error of a paired difference
    counts: Floats  # (rows, items): how often each item, such as a pair or a model, was picked
    samples: Floats  # (replicates or 0, rows): the measure whose quantiles are wanted, if any

    @classmethod
    def of(cls, values: ArrayLike, counts: ArrayLike | None = None, samples: Floats | None = None) -> "Tally":
        """From each replicate's measures, (replicates, measures, rows)."""
        values = np.asarray(values, np.float64)
        if values.ndim != 3:
            raise ValueError(f"a tally's values must be shaped (replicates, measures, rows), not {values.shape}")
        counts = np.empty((values.shape[2], 0)) if counts is None else counts
        with np.errstate(invalid="ignore", over="ignore"):
            sums, products = _tree_sum(values), _tree_sum(values[:, :, :, None] * values[:, :, None])
        kept = np.empty((0, values.shape[2])) if samples is None else samples
        return cls(len(values), sums, products, np.asarray(counts, np.float64), kept)

    def then(self, later: "Tally") -> "Tally":
        with np.errstate(invalid="ignore", over="ignore"):
            sums, products = self.sums + later.sums, self.products + later.products
        samples = np.concatenate([self.samples, later.samples])
        return Tally(self.replicates + later.replicates, sums, products, self.counts + later.counts, samples)

    def _mean_and_error(self, sums: Floats, squares: Floats) -> tuple[Floats, Floats]:
        with np.errstate(all="ignore"):  # one replicate has no error, and none has no mean
            mean = sums / self.replicates
            return mean, np.sqrt(np.maximum(squares / self.replicates - mean * mean, 0) / (self.replicates - 1))

    def measures(self) -> tuple[Floats, Floats]:
        """Estimates and their Monte Carlo standard errors, here (measures, rows)."""
        return self._mean_and_error(self.sums, self.products.diagonal(axis1=1, axis2=2))

    def difference(self, a: int, b: int) -> tuple[Floats, Floats]:
        with np.errstate(invalid="ignore"):
            squares = self.products[:, a, a] + self.products[:, b, b] - 2 * self.products[:, a, b]
            return self._mean_and_error(self.sums[:, a] - self.sums[:, b], squares)

    def rates(self) -> tuple[Floats, Floats]:
        return self._mean_and_error(self.counts, self.counts)

    def quantile(self, level: float) -> tuple[Floats, Floats]:
        """The error is a quarter of the span of the order statistics two binomial deviations to each side."""
        if not len(self.samples):
            return self._mean_and_error(self.sums[0], self.sums[0])
        half_width = 2 * np.sqrt(level * (1 - level) / len(self.samples))
        levels = np.clip([level - half_width, level, level + half_width], 0, 1)
        low, middle, high = np.quantile(self.samples, levels, axis=0, method="inverted_cdf")
        with np.errstate(invalid="ignore"):
            return middle, (high - low) / 4


def _tree_sum(values: Floats) -> Floats:
    """Along the first axis, in the order of `PairwiseSum`, so that a block's bits are those of its halves added."""
    while len(values) > 1:
        paired = values[:-1:2] + values[1::2]
        values = np.concatenate([paired, values[-1:]]) if len(values) % 2 else paired
    total: Floats = values.sum(axis=0)
    return total


class PairwiseSum:
    """Adds consecutive tallies as a balanced tree.

    A run of 2^j blocks that starts at a multiple of 2^j is a subtree, so the bits of the total do not depend
    on how the blocks were grouped into chunks.
    """

    def __init__(self, tallies: Iterable[Tally] = ()) -> None:
        self._subtrees: list[Tally] = []
        for tally in tallies:
            self.add(tally)

    def add(self, tally: Tally) -> None:
        while self._subtrees and self._subtrees[-1].replicates == tally.replicates:
            tally = self._subtrees.pop().then(tally)
        self._subtrees.append(tally)

    def __bool__(self) -> bool:
        return bool(self._subtrees)

    def total(self) -> Tally:
        return reduce(lambda later, earlier: earlier.then(later), reversed(self._subtrees))
