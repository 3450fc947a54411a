"""Running sums over replicates, and the estimates that they give."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastmcp._core import checks
from fastmcp._core.checks import Flags, Floats
from fastmcp.kernels.simd import sums as kernel
from fastmcp.simulation.engine.attempts import Attempts, Failure

MOST_LISTED_FAILURES = 1000  # of each row

_CANCELLED = 2.0**-47  # of the mean square: a smaller variance is mostly the rounding of the sums
_CONSTANT = 1e-12  # of a measure's size: values that differ by less differ only by rounding


class Failures(NamedTuple):
    """What it takes to leave failed replicates out, of a paired difference too."""

    together: Floats  # (rows, rows): the replicates in which both failed
    unpaired: Floats  # (2, measures, rows, rows): the sums of a's values, and of their squares, where b failed
    listed: tuple[Failure, ...]  # the first of each row

    @classmethod
    def of(cls, values: Floats, attempts: Attempts) -> "Failures":
        failed = attempts.failed
        unpaired = np.where(failed[:, None, None, :], values[:, :, :, None], 0.0)
        sums, squares = _sum_up(unpaired.reshape(len(values), -1, 1))
        both = np.stack([sums, squares[:, 0]]).reshape(2, *unpaired.shape[1:])
        listed = _first_of_each_row(sorted(attempts.failures, key=lambda failure: failure[:2]))
        return cls(failed.T @ failed.astype(float), both, listed)

    def then(self, later: "Failures") -> "Failures":
        listed = _first_of_each_row(self.listed + later.listed)
        return Failures(self.together + later.together, self.unpaired + later.unpaired, listed)

    def without_causes(self) -> "Failures":
        return self._replace(listed=tuple(failure._replace(cause=None) for failure in self.listed))


def _first_of_each_row(failures: Iterable[Failure]) -> tuple[Failure, ...]:
    seen = Counter[int]()
    first = []
    for failure in failures:
        seen[failure.row] += 1
        if seen[failure.row] <= MOST_LISTED_FAILURES:
            first.append(failure)
    return tuple(first)


class Kept(NamedTuple):
    """Each replicate's own results."""

    values: Floats  # (replicates, measures, rows)
    picks: NDArray[np.uint8]  # (replicates, rows, bytes): a bit for each item, or no bytes if only counts were given
    failed: Flags  # (replicates, rows)

    @classmethod
    def joined(cls, consecutive: Sequence["Kept"]) -> "Kept":
        values, picks, failed = zip(*consecutive, strict=True)
        width = min(each.shape[2] for each in picks)
        shared = [each[:, :, :width] for each in picks]
        return cls(np.concatenate(values), np.concatenate(shared), np.concatenate(failed))


class Tally(NamedTuple):
    """What a scenario's `run` measured in a block of replicates. Make it with `Tally.of`. A row is a method or a rule.

    Attributes
    ----------
    replicates
        The number of replicates.
    sums
        Their sums, shaped (measures, rows).
    counts
        How often each item was picked, shaped (rows, items).
    """

    replicates: int
    sums: Floats  # (measures, rows)
    products: Floats  # (measures, rows, rows): these give the error of a paired difference
    counts: Floats  # (rows, items): how often each item, such as a pair or a model, was picked
    samples: Floats  # (replicates or 0, rows): the measure whose quantiles are wanted, if any
    failures: Failures | None = None
    kept: Kept | None = None
    example: Floats | None = None  # (measures, rows): one replicate's values, NaN where it failed; it is not stored

    @classmethod
    def of(
        cls,
        values: ArrayLike,
        counts: ArrayLike | None = None,
        samples: Floats | None = None,
        attempts: Attempts | None = None,
    ) -> "Tally":
        """The tally of a block of replicates.

        Parameters
        ----------
        values
            Each replicate's measures, shaped (replicates, measures, rows).
        counts
            How often each row picked each item, shaped (rows, items), or each replicate's picks as booleans shaped
            (replicates, rows, items).
        samples
            Each replicate's value of the scenario's `sampled_measure`, shaped (replicates, rows), for its quantiles.
        attempts
            The failures in the block, which the built-in scenarios note. Their replicates are left out.

        Returns
        -------
        Tally
            What the scenario's `run` returns.
        """
        values = np.ascontiguousarray(values, np.float64)
        if values.ndim != 3:
            raise ValueError(f"a tally's values must be shaped (replicates, measures, rows), not {values.shape}")
        replicates, _, rows = values.shape
        counts = np.empty((rows, 0)) if counts is None else np.asarray(counts)
        samples = np.empty((0, rows)) if samples is None else samples
        failures = None
        failed = np.zeros((replicates, rows), bool)
        if attempts and attempts.failures:
            failed = attempts.failed
            values = np.where(failed[:, None], 0.0, values)
            counts = counts & ~failed[:, :, None] if counts.ndim == 3 else counts
            samples = np.where(failed, np.nan, samples) if len(samples) else samples
            failures = Failures.of(values, attempts)
        picks = np.packbits(counts != 0, axis=2) if counts.ndim == 3 else np.empty((replicates, rows, 0), np.uint8)
        totals = counts.sum(axis=0) if counts.ndim == 3 else counts
        example = None
        if replicates:
            first = failed.sum(axis=1).argmin() if failures else 0
            example = np.where(failed[first], np.nan, values[first])
        kept = Kept(values, picks, failed)
        return cls(replicates, *_sum_up(values), totals.astype(float), samples, failures, kept, example)

    def then(self, later: "Tally") -> "Tally":
        """The tally of these replicates followed by the later ones."""
        with np.errstate(invalid="ignore", over="ignore"):
            sums, products = self.sums + later.sums, self.products + later.products
            both_failed = self.failures and later.failures and self.failures.then(later.failures)
        return Tally(
            self.replicates + later.replicates,
            sums,
            products,
            self.counts + later.counts,
            np.concatenate([self.samples, later.samples]),
            both_failed or self.failures or later.failures,
            self.kept and later.kept and Kept.joined([self.kept, later.kept]),
            min(self._example(), later._example(), key=_gaps) if self.failures else self._example(),
        )

    def _example(self) -> Floats:
        """Values that equal the means if the measures are constant. Without an `example`, its own means serve.

        A variance that cancels in the sums may be 0 or merely small, and these values tell which.
        """
        if self.example is not None:
            return self.example
        return np.where(self.failed > 0, np.nan, self.sums / max(self.replicates, 1))

    def take(self, rows: Sequence[int], measures: Sequence[int]) -> "Tally":
        """Some of its rows and measures, by position."""
        cells, pairs = np.ix_(measures, rows), np.ix_(measures, rows, rows)
        failures = kept = None
        if self.failures and self.failed[rows].any():
            together, unpaired, listed = self.failures
            listed = tuple(each._replace(row=rows.index(each.row)) for each in listed if each.row in rows)
            failures = Failures(together[np.ix_(rows, rows)], unpaired[:, measures][:, :, rows][:, :, :, rows], listed)
        if self.kept:
            kept = Kept(self.kept.values[:, measures][:, :, rows], self.kept.picks[:, rows], self.kept.failed[:, rows])
        sums, products = self.sums[cells], self.products[pairs]
        example = None if self.example is None else self.example[cells]
        return Tally(self.replicates, sums, products, self.counts[rows], self.samples[:, rows], failures, kept, example)

    def with_items(self, items: int) -> "Tally":
        """With the counts of the first items alone."""
        kept = self.kept and self.kept._replace(picks=self.kept.picks[:, :, : -(-items // 8)])
        return self._replace(counts=self.counts[:, :items], kept=kept)

    @property
    def failed(self) -> Floats:
        """How many replicates failed, for each row."""
        return self.failures.together.diagonal() if self.failures else np.zeros(self.sums.shape[1])

    def measures(self) -> tuple[Floats, Floats]:
        """Estimates and their Monte Carlo standard errors, each shaped (measures, rows)."""
        squares = self.products.diagonal(axis1=1, axis2=2)
        return _unless_cancelled(self.sums, squares, self.replicates - self.failed, squares, self._example())

    def difference(self, a: int, b: int) -> tuple[Floats, Floats]:
        """Each measure of row `a` less that of row `b`, and its error, over the replicates in which neither failed."""
        with np.errstate(invalid="ignore", over="ignore"):
            count, sums = float(self.replicates), self.sums[:, a] - self.sums[:, b]
            own_squares = self.products[:, a, a] + self.products[:, b, b]
            squares = own_squares - 2 * self.products[:, a, b]
            example = self._example()[:, a] - self._example()[:, b]
            if self.failures:
                together, (unpaired, unpaired_squares), _ = self.failures
                count -= together[a, a] + together[b, b] - together[a, b]
                sums = sums - unpaired[:, a, b] + unpaired[:, b, a]
                squares = squares - unpaired_squares[:, a, b] - unpaired_squares[:, b, a]
        return _unless_cancelled(sums, squares, count, own_squares, example)

    def rates(self) -> tuple[Floats, Floats]:
        """The proportion of the replicates in which each item was picked, and its error: each (rows, items)."""
        return _mean_and_error(self.counts, self.counts, (self.replicates - self.failed)[:, None])


def _sum_up(values: Floats) -> tuple[Floats, Floats]:
    """The sums of the values and of their products between rows, added in the order of `PairwiseSum`."""
    _, measures, rows = values.shape
    sums, products = np.empty((measures, rows)), np.empty((measures, rows, rows))
    kernel.sums_and_products(values, sums, products)
    return sums, products


def _mean_and_error(sums: Floats, squares: Floats, count: Floats | float) -> tuple[Floats, Floats]:
    with np.errstate(all="ignore"):  # one replicate has no error, and none has no mean
        mean = sums / count
        return mean, np.sqrt(np.maximum(squares / count - mean * mean, 0) / (count - 1))


def _unless_cancelled(
    sums: Floats, squares: Floats, count: Floats | float, terms: Floats, example: Floats
) -> tuple[Floats, Floats]:
    """As `_mean_and_error`. Where the variance is lost in rounding, the error is 0 for a constant, and otherwise NaN.

    `terms` is the size of the sums that `squares` was made from.
    """
    mean, error = _mean_and_error(sums, squares, count)
    with np.errstate(all="ignore"):
        size = np.maximum(np.sqrt(terms / count), np.abs(mean))
        cancelled = error * np.sqrt(count - 1) <= np.sqrt(_CANCELLED) * size
        varies = np.abs(example - mean) > _CONSTANT * size
    return mean, np.where(cancelled & np.isfinite(error), np.where(varies, np.nan, 0.0), error)


def _gaps(values: Floats) -> int:
    return int(np.isnan(values).sum())


def warn_of_lost_errors(measures: Iterable[str], means: Floats, errors: Floats, whose: str) -> None:
    """Say why a mean of several replicates has no error. The arrays have an entry for each measure."""
    for measure, mean, error in zip(measures, means, errors, strict=True):
        if np.isfinite(mean) and np.isnan(error):
            checks.warn(
                f"the Monte Carlo standard error of {measure} for {whose} is lost to rounding, and given as NaN: the "
                "values are over ten million times their standard deviation, or their squares are out of range. "
                "Subtract an offset from the measure or rescale it, or use keep=True and work from results()"
            )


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

    def copy(self) -> "PairwiseSum":
        return PairwiseSum(self._subtrees)

    def total(self) -> Tally:
        return reduce(lambda later, earlier: earlier.then(later), reversed(self._subtrees))
