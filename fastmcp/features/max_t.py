"""Westfall and Young's (1993) max-T: familywise p-values by permuting y, which keeps the features' dependence."""

import math
import threading
from collections import Counter
from collections.abc import Iterable

import numpy as np
from scipy import special

from fastmcp._core import checks, memory, seeds
from fastmcp._core.checks import Flags, Floats, Ints
from fastmcp._core.interrupts import stoppable
from fastmcp._core.numerics import ratio
from fastmcp._core.threads import for_each_on_threads, map_on_threads, thread_count
from fastmcp.features.indices import INDICES, IndexSpec
from fastmcp.features.indices.base import Index
from fastmcp.features.matrix import Matrix
from fastmcp.features.rates import Rate
from fastmcp.kernels.features import max_t as kernel
from fastmcp.kernels.features import strengths, unit_columns

_LONGEST_BATCH = 2048  # sums: enough to pay for the tables, and still in the second cache
_BATCH_VALUES = 2**22  # permutations x rows
_FIRST_LOOK = 64  # permutations, after which most decisions are settled
_DOUBLE = 2.0**-53  # the relative rounding error of a float64
_LEAST_TOLERANCE = 1e-12  # of a correlation, for the rounding of the sums
_MOST_TOLERANCE = 0.02  # of t, however coarse the data are


def require_permutable(spec: IndexSpec, matrix: Matrix, adjust: str, with_probes: bool) -> None:
    if with_probes:
        raise ValueError(f"adjust={adjust!r} permutes y, and takes no probes; give resamples")
    if spec.kind.strength is None:
        able = ", ".join(name for name, kind in INDICES.items() if kind.strength is not None)
        raise ValueError(f"adjust={adjust!r} cannot permute {spec.name!r}; give adjust='holm', or one of {able}")
    if matrix.gaps:
        raise ValueError(
            f"adjust={adjust!r} needs every feature on the same rows, but X has missing values; "
            "give adjust='holm', or leave out the incomplete rows or features"
        )


class MaxT:
    """Max-T for each of an index's data sets, which share one y.

    A permutation is compared with the data by its "strength", a correlation that rises with the index's statistic.
    `total` is the number of permutations of y if all of them are taken, and else 0. `count` is the number taken.
    """

    def __init__(self, index: Index, rate: Rate) -> None:
        self.rate, self.n_jobs = rate, index.n_jobs
        data = index.data
        n = len(data.y)
        memory.require("max-T's copy of X", 8.0 * n * data.X.features)
        # Rows with equal values of y form a group. The largest comes last, since its sums follow from the others'.
        _, groups, sizes = np.unique(data.y, return_inverse=True, return_counts=True)
        by_size = np.argsort(sizes, kind="stable")
        self.sizes = sizes[by_size]
        self.rows = np.argsort(np.argsort(by_size)[groups], kind="stable").astype(np.uint32)
        self.total = _assignments(self.sizes, rate.resamples)
        self.count = self.total or rate.resamples
        self.strength = strengths.CORRELATION if data.classes is None else int(index.strength or 0)

        self.columns, roundings = _standardised(index, data.X)
        self.target = np.zeros(n)
        if data.classes is None:
            target, rounding = _standardised(index, Matrix(data.y[self.rows, None]))
            self.target = target[0]
            roundings += rounding
        tolerances = np.clip(4 * roundings, _LEAST_TOLERANCE, _MOST_TOLERANCE / math.sqrt(n))
        self._sort_features(index, tolerances)

    def _sort_features(self, index: Index, tolerances: Floats) -> None:
        """Order each data set's features, the weakest first, by the strength at which a permutation matches them."""
        observed = np.empty(len(self.columns))
        kernel.observed(self.strength, self.columns, self.rows, self.sizes, self.target, observed)
        shape = index.data_sets, -1
        weights = index.weights().reshape(shape)
        weights = ratio(weights, weights.max(1, keepdims=True))
        limits = (observed - tolerances).reshape(shape) * weights  # NaN for a constant column, which sorts last
        self.varying = np.count_nonzero(~np.isnan(limits), axis=1)
        self.order = np.argsort(limits, axis=1)
        features = np.stack([limits, weights, tolerances.reshape(shape)], axis=1)
        self.features = np.take_along_axis(features, self.order[:, None], axis=2)

    def warn_if_too_few(self) -> None:
        level = self.rate.level
        if not self.total:
            if 1 / (self.count + 1) > level:
                needed = math.ceil(1 / level) - 1
                checks.warn(f"{self.count:,} resamples are too few for the level {level:g}, which takes {needed:,}")
            return
        alike = Counter(self.sizes.tolist()).values() if self.strength != strengths.CORRELATION else ()
        least = math.prod(map(math.factorial, alike)) / self.total  # classes of one size can trade places
        if least > level:
            checks.warn(
                f"y has only {self.total:,} permutations, so no adjusted p-value is under {least:.3g} "
                f"and nothing can be selected at {level:g}"
            )

    def pvalues(self, key: int) -> Floats:
        """The adjusted p-values of the first data set. Counts are whole, so the threads may add them in any order."""
        order, features = self._varying_features(0)
        changes = np.zeros(len(order) + 1, np.int64)  # their running sums are the features' counts
        adding = threading.Lock()
        threads = thread_count(self.n_jobs) if self._seconds(self.count, len(order)) > 2e-3 else 1
        rounds = math.ceil(self.count / (threads * self._batch))
        length = math.ceil(self.count / (threads * rounds))

        def work(first: int) -> None:
            own = np.zeros_like(changes)
            self._count_exceedances(0, order, features, key, first, min(length, self.count - first), 0, own)
            with adding:
                np.add(changes, own, out=changes)

        if len(order):
            starts = range(0, self.count, length)
            for_each_on_threads(work, starts, min(threads, len(starts)))
        pvalues = np.ones(self.order.shape[1])
        counts = changes.cumsum()[:-1]
        monotone = np.maximum.accumulate(counts[::-1])[::-1]  # no feature does better than a stronger one
        pvalues[order] = self._pvalue(monotone)
        return pvalues

    def decisions(self, keys: Iterable[int]) -> Flags:
        """`pvalues <= level` for each data set. Features drop out, the weakest first, as their counts grow too high."""
        selected = np.zeros(self.order.shape, bool)
        for data_set, key in enumerate(keys):
            order, features = self._varying_features(data_set)
            changes = np.zeros(len(order) + 1, np.int64)
            first = 0  # the next permutation
            settled = 0  # how many of the weakest features can no longer be selected
            while first < self.count and settled < len(order):
                wanted = _FIRST_LOOK + 4 * max(first, int(self.rate.level * self.count / 2))
                count = min(wanted, self._batch, self.count - first)
                self._count_exceedances(data_set, order, features, key, first, count, settled, changes)
                (failed,) = (self._pvalue(changes.cumsum()[:-1]) > self.rate.level).nonzero()
                settled = failed[-1] + 1 if len(failed) else 0
                first += count
            selected[data_set, order[settled:]] = True
        return selected

    def _varying_features(self, data_set: int) -> tuple[Ints, Floats]:
        """Their columns, the weakest first, and their limits, weights and tolerances."""
        varying = self.varying[data_set]
        return self.order[data_set, :varying], np.ascontiguousarray(self.features[data_set, :, :varying])

    def _pvalue(self, counts: Ints) -> Floats:
        """Among random permutations, the data count as one more."""
        return counts / self.total if self.total else (counts + 1) / (self.count + 1)

    @property
    def _sums_each(self) -> int:
        """How many sums a feature takes for one permutation."""
        return 1 if self.strength == strengths.CORRELATION else len(self.sizes) - 1

    @property
    def _batch(self) -> int:
        """The most permutations in one call of the kernel."""
        return max(min(_LONGEST_BATCH, _BATCH_VALUES // len(self.rows)) // self._sums_each, 8)

    def _seconds(self, permutations: int, features: int) -> float:
        return 2e-11 * permutations * len(self.rows) * (features * self._sums_each + 200)

    def _count_exceedances(
        self, data_set: int, order: Ints, features: Floats, key: int, first: int, count: int, settled: int, out: Ints
    ) -> None:
        """Add to `out` the changes in the counts that `count` permutations bring, from the number `first`."""
        width = self.order.shape[1]
        data = self.strength, self.columns[data_set * width : (data_set + 1) * width], order, features
        design = self.rows, self.sizes, self.target, seeds.child(key, seeds.Purpose.SCREENING), self.total
        task = first, count, self.rate.steps_down, settled, out
        stoppable(self._seconds(count, width), kernel.exceedances, *data, *design, *task)


def _assignments(sizes: Ints, most: int) -> int:
    """The number of ways to fill groups of these sizes, or 0 if that is over `most`."""
    if special.gammaln(sizes.sum() + 1) - special.gammaln(sizes + 1).sum() > math.log(2 * most):
        return 0
    ways = math.prod(map(math.comb, sizes.cumsum().tolist(), sizes.tolist()))
    return ways if ways <= most else 0


def _standardised(index: Index, matrix: Matrix) -> tuple[Floats, Floats]:
    """The columns as the index prepares them, centred and of length 1, and the sizes of their rounding errors."""
    columns, roundings = np.empty((matrix.features, len(matrix))), np.empty(matrix.features)
    dtype = matrix.values.dtype
    precision = max(float(np.finfo(dtype).eps) / 2, _DOUBLE) if dtype.kind == "f" else _DOUBLE

    def work(piece: slice) -> None:
        block = matrix.block(piece)
        prepared = index.prepare(block)
        unit_columns.standardise(prepared, precision if prepared is block else 0.0, columns[piece], roundings[piece])

    map_on_threads(work, matrix.blocks(), index.n_jobs)
    return columns, roundings
