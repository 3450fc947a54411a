"""Decisions by the multivariate t where each table has its own correlation, so that each p-value takes an integral.

The largest statistic passes c if any does. The chances that one does, and that two do, bound that union from both
sides, and most hypotheses lie outside those bounds.
"""

import numpy as np

from fastmcp._core.checks import Flags, Floats
from fastmcp._core.interrupts import check_stop
from fastmcp._core.pieces import slices
from fastmcp.inference.adjustments.multivariate_t import SingleStepT, StepDownT
from fastmcp.inference.estimates import Estimates
from fastmcp.inference.hypotheses import Pairs, weights_of_pairs
from fastmcp.inference.means import SeparateMeans
from fastmcp.inference.paired import PairedMeans
from fastmcp.inference.step_down import strongest_first
from fastmcp.inference.tests import Tests

SECONDS_FOR_A_HYPOTHESIS = 5e-5  # roughly, in a table

_LEAST_ALPHA, _MOST_ALPHA = 1e-6, 0.25
_MOST_HYPOTHESES = 120  # the memory grows as their cube
_MARGIN = 0.025  # relative to alpha; over twice the error of a p-value
_ANGLES = 256
_ENTRIES_AT_ONCE = 2**18


def serves(estimates: Estimates, pairs: Pairs, alpha: float) -> bool:
    """Whether the bounds apply and pay. A single table is left to its p-values, which its reader will want too."""
    own_correlations = isinstance(estimates, SeparateMeans | PairedMeans) and estimates.tables > 1
    return own_correlations and len(pairs) <= _MOST_HYPOTHESES and _LEAST_ALPHA <= alpha <= _MOST_ALPHA


def rejections(tests: Tests, adjustment: SingleStepT | StepDownT, alpha: float) -> Flags:
    """The rejections, (tables, hypotheses). They are exactly where the p-values are at most alpha."""
    rejected = np.empty((tests.estimates.tables, len(tests.hypotheses)), bool)
    for piece in slices(len(rejected), max(_ENTRIES_AT_ONCE // len(tests.hypotheses) ** 3, 1)):
        check_stop()
        rejected[piece] = _rejections(tests.take(piece), adjustment, alpha)
    return rejected


def _rejections(tests: Tests, adjustment: SingleStepT | StepDownT, alpha: float) -> Flags:
    bounds = _Bounds(tests, alpha, steps_down=isinstance(adjustment, StepDownT))
    bounds.tighten()
    if bounds.steps_down:  # one step's integral costs far less than those of a whole table
        bounds.integrate()
    if len(doubtful := np.flatnonzero(bounds.undecided().any(axis=1))):
        bounds.high[doubtful] = adjustment.pvalues(tests.take(doubtful))
    rejected: Flags = (bounds.high <= alpha) & ~bounds.standing()
    return rejected


class _Bounds:
    """Bounds on each hypothesis's own p-value, before a step down makes them monotone. They start as Bonferroni's."""

    def __init__(self, tests: Tests, alpha: float, steps_down: bool) -> None:
        assert isinstance(tests.hypotheses, Pairs)
        self.tests, self.pairs, self.alpha, self.steps_down = tests, tests.hypotheses, alpha, steps_down
        self.t, self.single = tests.oriented, tests.pvalue
        steps = strongest_first(self.t, self.single).argsort(axis=1)
        # [table, i, j] says whether hypothesis i is referred to a maximum that includes j.
        self.rivals = (steps[:, None] >= steps[:, :, None]) | (not steps_down)
        self.low, self.high = self.single.copy(), self.single * self.rivals.sum(axis=2)

    def standing(self) -> Flags:
        """The hypotheses that are surely not rejected. In a step down, each protects all weaker ones."""
        stands = self.low > self.alpha * (1 + _MARGIN)
        return np.asarray((stands[:, :, None] & self.rivals).any(axis=1) if self.steps_down else stands)

    def undecided(self) -> Flags:
        return np.asarray(~self.standing() & (self.high > self.alpha * (1 - _MARGIN)))

    def tighten(self) -> None:
        """Replace the bounds of the undecided hypotheses by those from pairs of statistics."""
        at = self.undecided().nonzero()
        correlation = self.tests.estimates.contrast_correlation(weights_of_pairs(self.pairs))[at[0]]
        df = np.broadcast_to(self.tests.df, self.t.shape)
        conditional = conditional_chances(self.t[at], df[at], correlation, self.pairs.sides)
        counted = self.rivals[at] & (correlation.diagonal(axis1=1, axis2=2) > 0)
        self.low[at], self.high[at] = self.single[at] * union_bounds(conditional, counted)

    def integrate(self) -> None:
        """Replace the bounds of the undecided hypotheses by their p-values."""
        ends = np.c_[self.pairs.first, self.pairs.second]
        for table, hypothesis in zip(*self.undecided().nonzero(), strict=True):
            left = self.rivals[table, hypothesis]
            subfamily = Pairs(self.pairs.groups, ends[left].tolist(), self.pairs.alternative)
            p = SingleStepT().pvalues(Tests(self.tests.estimates.take([table]), subfamily))
            self.low[table, hypothesis] = self.high[table, hypothesis] = p[0, left[:hypothesis].sum()]


def conditional_chances(limits: Floats, df: Floats, correlation: Floats, sides: int) -> Floats:
    """(families, m, m): the chance that statistic j passes its family's positive limit c, given that i does.

    P(T_i > c and T_j > c) is the integral of (1 + c^2 / (df cos^2 a))^(-df / 2) / pi, from arccos(r) / 2 to pi / 2.
    """
    angles = (np.arange(_ANGLES) + 0.5) * (np.pi / 2 / _ANGLES)
    heights = np.exp(-df[:, None] / 2 * np.log1p((limits**2 / df)[:, None] / np.cos(angles) ** 2))
    heights /= heights.sum(axis=1, keepdims=True)
    beyond = heights[:, ::-1].cumsum(axis=1)[:, ::-1]
    families = np.arange(len(limits))[:, None, None]

    def from_place(places: Floats) -> Floats:
        cells = np.minimum(places.astype(np.int64), _ANGLES - 1)
        chances: Floats = beyond[families, cells] - (places - cells) * heights[families, cells]
        return chances

    places = np.arccos(np.clip(correlation, -1, 1)) * (_ANGLES / np.pi)
    return from_place(places) + (from_place(_ANGLES - places) if sides == 2 else 0)


def union_bounds(conditional: Floats, counted: Flags) -> Floats:
    """(2, families): bounds on the chance of any of the `counted` events, in units of the chance of one.

    The lower is Kuai, Alajaji and Takahara's (2000). The upper is Hunter's (1976), from the heaviest spanning tree.
    """
    overlaps = conditional * counted[:, None]
    mean_count = np.maximum(overlaps.sum(axis=2), 1)  # of the events that happen, given one
    whole = np.floor(mean_count)
    low = (counted * (1 / whole - (mean_count - whole) / (whole * (whole + 1)))).sum(axis=1)
    families, waiting = np.arange(len(counted)), counted.copy()
    high, links = np.zeros(len(counted)), np.zeros(counted.shape)
    for _ in range(counted.shape[1]):  # Prim's algorithm
        nearest = np.where(waiting, links, -1).argmax(axis=1)
        high += waiting[families, nearest] * (1 - links[families, nearest])
        waiting[families, nearest] = False
        links = np.maximum(links, overlaps[families, nearest])
    return np.stack([low, high])
