"""Runs a scheme's kernel over tables and resamples, and turns its counts into p-values."""

import math
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fastmcp._core import checks, memory, seeds
from fastmcp._core.checks import Floats, Ints
from fastmcp._core.interrupts import abandonable, stoppable
from fastmcp._core.pieces import run_pieces
from fastmcp._core.seeds import Keys, Purpose, Seed
from fastmcp.data.layout import Layout
from fastmcp.inference.adjustments.resampled import BootstrapMaxT, ResampledMaxT, with_resampled
from fastmcp.inference.alike_tables import with_equal_sizes
from fastmcp.inference.estimates import Estimates
from fastmcp.inference.hypotheses import Pairs
from fastmcp.inference.resampling.scheme import TIE, Scheme
from fastmcp.inference.tests import Tests
from fastmcp.kernels.simd import lanes

STEPS_DOWN = {"max-t": False, "max-t-stepdown": True}  # by the name of the adjustment
DEFAULT_RESAMPLES, MOST_RESAMPLES = 9999, 10**7
MOST_OBSERVATIONS = MOST_HYPOTHESES = 10**6  # of one table

_LONG_TABLE = 0.01  # rough seconds, from which threads share a table's resamples and not the tables
_FLOATS_IN_A_PIECE = 2**20
_RESAMPLES_TO_PREPARE = 30  # preparing a table takes about as long as so many resamples
_NEVER_SETTLED = -1  # as the kernels' `most`: count all resamples, even once the decisions are known


def read_resamples(adjust: object, resamples: int | None, rng: Seed) -> int:
    """The number of resamples that an adjustment draws. It is 0 for one that does not resample."""
    if isinstance(adjust, str) and adjust in STEPS_DOWN:
        return DEFAULT_RESAMPLES if resamples is None else checks.count("resamples", resamples, 1, MOST_RESAMPLES)
    if resamples is not None or rng is not None:
        option = "rng" if resamples is None else "resamples"
        raise ValueError(f"{option}= applies only with adjust='max-t' or 'max-t-stepdown', which resample")
    return 0


@dataclass(frozen=True)
class Resampling:
    """How a procedure resamples. If there are no more arrangements than `resamples`, it lists them all."""

    scheme: Scheme
    step_down: bool
    resamples: int
    rng: Seed

    @property
    def adjustment(self) -> ResampledMaxT:
        return BootstrapMaxT() if self.scheme.has_intervals and not self.step_down else ResampledMaxT()

    def describe(self, layout: Layout) -> str:
        """The sentences of the report on the error rate and on the resamples. They describe the first table."""
        design = replace(layout, sizes=layout.sizes[:1])
        listed = self._listed(design)
        source = f"exact, from all {listed:,}" if listed else f"from {self.resamples:,} random"
        return f"{self.scheme.controls(design)} The p-values are {source} {self.scheme.name(design)}."

    def check(self, layout: Layout, pairs: Pairs) -> None:
        checks.count("for max-t, the number of values in a table", int(layout.sizes.sum(1).max()), 1, MOST_OBSERVATIONS)
        checks.count("for max-t, the number of hypotheses", len(pairs), 1, MOST_HYPOTHESES)

    def warn_if_too_few(self, alpha: float) -> None:
        if _most_that_rejects(self.resamples, alpha) < 0:
            checks.warn(
                f"with resamples={self.resamples} no p-value is under {1 / (1 + self.resamples):.3g}, so nothing can "
                f"be rejected at alpha = {alpha:g}; that takes at least {np.ceil(1 / alpha) - 1:,.9g}"
            )

    def adjust(self, layout: Layout, estimates: Estimates, pairs: Pairs, alpha: float, n_jobs: int | None) -> Estimates:
        """The estimates, holding their adjusted p-values. Warns if nothing could be rejected.

        Every table has the same random stream, so it gets the result that it would get alone.
        """
        self.check(layout, pairs)
        keys = np.full(estimates.tables, seeds.key_of(self.rng), np.uint64)
        least = max(self._least_pvalue(design, pairs) for design, _ in _by_design(layout))
        if least > alpha:
            checks.warn(
                f"{'some tables have' if len(layout.sizes) > 1 else 'there are'} too few {self.scheme.name(layout)} to "
                f"reject at alpha = {alpha:g}: no exact p-value is under {least:.3g}"
            )
        else:
            self.warn_if_too_few(alpha)
        pvalues, critical = self.count(layout, Tests(estimates, pairs), keys, alpha, n_jobs)
        if _most_that_rejects(self.resamples, alpha) >= 0 and np.isposinf(critical).any():
            checks.warn(
                f"nothing{layout.in_table(int(np.isposinf(critical).argmax()))} can be rejected at alpha = {alpha:g}, "
                "since too many resamples have no variance: the groups are too small or too tied for the bootstrap"
            )
        return with_resampled(estimates, pvalues, critical)

    def count(
        self, layout: Layout, tests: Tests, keys: Keys, alpha: float, n_jobs: int | None, decide_only: bool = False
    ) -> tuple[Floats, Floats]:
        """The p-values, and each table's critical t, (tables, 1), or NaN if the scheme has no intervals.

        With `decide_only`, a p-value is right only in which side of alpha it lies on, and there is no critical t.
        """
        hypotheses = len(tests.hypotheses)
        memory.require("the p-values of these tables", 8 * len(keys) * hypotheses)
        pvalues, critical = np.empty((len(keys), hypotheses)), np.empty((len(keys), 1))
        streams = seeds.child(keys, Purpose.RESAMPLES)

        def work(design: Layout, tables: Ints, threads: int | None, piece: slice) -> None:
            rows = tables[piece]
            values = layout.values[rows]
            if layout.omits:
                values = values[~np.isnan(values)].reshape(len(rows), -1)
            some = replace(design, values=values)
            found = self._count_some(some, tests.take(rows), streams[rows], alpha, threads, decide_only)
            pvalues[rows], critical[rows] = found

        for design, tables in _by_design(layout):
            seconds = self.seconds_each(design, hypotheses)
            maxima = self.resamples if self.scheme.has_intervals else 0
            floats = self.scheme.floats_each(design, hypotheses) + maxima
            in_lanes = lanes.WIDTH * (2 * int(design.ends[-1]) + hypotheses)
            threads = memory.threads_that_fit("resampling this table", 8 * (floats + in_lanes), n_jobs)
            across_tables, within_table = (1, threads) if seconds > _LONG_TABLE else (threads, 1)
            each = partial(work, design, tables, within_table)
            run_pieces(each, len(tables), seconds, across_tables, most=_FLOATS_IN_A_PIECE / floats)
        return pvalues, critical

    def seconds_each(self, design: Layout, hypotheses: int) -> float:
        """The rough time to prepare one table and to draw all of its resamples."""
        resamples = self._listed(design) or self.resamples
        return (resamples + _RESAMPLES_TO_PREPARE) * self.scheme.seconds_each(design, hypotheses)

    def _listed(self, design: Layout) -> int:
        """The number of arrangements if they are all listed, and otherwise 0."""
        arrangements = self.scheme.arrangements(design)
        return int(arrangements) if arrangements <= self.resamples else 0

    def _least_pvalue(self, design: Layout, pairs: Pairs) -> float:
        """The least exact p-value that any data of this design could give."""
        arrangements = self.scheme.arrangements(design)
        return self.scheme.symmetries(design, pairs) / arrangements if arrangements < math.inf else 0.0

    def _count_some(
        self, layout: Layout, tests: Tests, keys: Keys, alpha: float, n_jobs: int | None, decide_only: bool
    ) -> tuple[Floats, Floats | float]:
        """`count` for tables that have one design and no NaN."""
        listed = self._listed(layout)
        resamples = listed - 1 if listed else self.resamples
        most = _most_that_rejects(resamples, alpha)
        preparing = 1e-8 * len(keys) * self.scheme.floats_each(layout, len(tests.hypotheses))
        kernel, arguments, order, thresholds = abandonable(preparing, self.scheme.problem, layout, tests, listed)
        two_sided = tests.hypotheses.sides == 2
        settled_past = most if decide_only else _NEVER_SETTLED
        thresholds = np.ascontiguousarray(np.take_along_axis(thresholds, order, 1))
        counts = np.zeros(order.shape, np.int64)
        adding = threading.Lock()
        keeps_maxima = self.scheme.has_intervals and not decide_only
        maxima = np.empty((len(keys) if keeps_maxima else 0, resamples + lanes.WIDTH))
        seconds = len(keys) * self.scheme.seconds_each(layout, order.shape[1])

        def work(piece: slice) -> None:
            own = np.zeros_like(counts)
            outputs = (own, maxima) if self.scheme.has_intervals else (own,)
            shared = keys, piece.start, piece.stop, thresholds, two_sided, self.step_down, settled_past, *outputs
            stoppable(seconds * (piece.stop - piece.start), kernel, *arguments, *shared)
            with adding:
                np.add(counts, own, out=counts)

        if decide_only or n_jobs == 1:
            work(slice(0, resamples))
        else:
            run_pieces(work, resamples, seconds, n_jobs, multiple=lanes.WIDTH)
        critical = _critical(maxima[:, :resamples], most) if keeps_maxima else np.nan
        return _pvalues(counts, order, resamples), critical


def _pvalues(counts: Ints, order: Ints, resamples: int) -> Floats:
    """Monotone p-values in the order of the hypotheses, from counts that are in `order`, the weakest first."""
    monotone = np.maximum.accumulate(counts[:, ::-1], axis=1)[:, ::-1]
    pvalues = np.empty(order.shape)
    np.put_along_axis(pvalues, order, (1 + monotone) / (1 + resamples), 1)
    return pvalues


def _most_that_rejects(resamples: int, alpha: float) -> int:
    """The largest count whose p-value is at most alpha, as floats compare them; or -1."""
    near = int(alpha * (1 + resamples))
    return next(count for count in range(near, -2, -1) if (1 + count) / (1 + resamples) <= alpha)


def _critical(maxima: Floats, most: int) -> Floats | float:
    """The critical t, from the resamples' maxima of t |t|.

    It lies just past the t that `most` + 1 of them reach, so that the interval of a tie holds 0.
    """
    if most < 0:
        return np.inf
    place = maxima.shape[1] - 1 - most
    maxima.partition(place, axis=1)
    square = maxima[:, [place]]
    t: Floats = np.sign(square) * np.sqrt(np.abs(square))
    return t * (1 + TIE * np.sign(t)) + TIE


def _by_design(layout: Layout) -> Iterator[tuple[Layout, Ints]]:
    """Each distinct design, with the tables that have it. Designs differ where tables omit values."""
    for sizes, tables in with_equal_sizes(layout.sizes, len(layout.values)):
        yield replace(layout, ends=sizes.astype(np.int64).cumsum(), sizes=sizes[None], omits=False), tables
