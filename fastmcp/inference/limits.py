"""Critical values that decide every table of pooled means with the same sizes and df, and the kernel for each kind."""

import copy
import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastmcp._core.checks import Floats
from fastmcp._core.threads import cached_property
from fastmcp.inference.hypotheses import TIE, Pairs
from fastmcp.inference.means import PooledMeans
from fastmcp.inference.tests import Tests
from fastmcp.inference.words import Bits, Standardised
from fastmcp.kernels.groups import decisions, pooled_study

LEAST_CRITICAL = 1e-6  # a smaller critical t could be reached by the rounding of equal means


class Entry(NamedTuple):
    """One method's arguments to its kernel, as kernels/groups/pooled_study.py holds them."""

    kind: int
    option: int
    first_row: Floats
    second_row: Floats | float


class Limits(ABC):
    """Critical values that decide, in a kernel, all tables of pooled means with the sizes and df of `design`."""

    seconds_for_a_pair = 1.1e-10  # roughly, with its scoring
    has_entry: ClassVar[bool] = True  # whether kernels/groups/pooled_study.py can decide it

    def __init__(self, design: Tests, critical: Any) -> None:
        assert isinstance(design.estimates, PooledMeans)
        assert isinstance(design.hypotheses, Pairs)
        self.sizes = np.array(design.estimates.sizes[0], float)
        self.pairs = design.hypotheses
        self.critical: Floats = np.array(critical, float).ravel()

    @cached_property
    def _tested(self) -> NDArray[np.uint32]:
        return tested_pairs(self.pairs)

    @property
    def spares_ties(self) -> bool:
        """Whether equal means are surely not rejected. If not, rounding and equal constants need the p-values."""
        return bool(self.critical.min() > LEAST_CRITICAL)

    @abstractmethod
    def decide(self, estimates: Standardised) -> tuple[Bits, Bits]:
        """The rejections of `all_pairs`, and the tables that must be left to the p-values."""

    def entry(self) -> Entry:
        """The arguments with which kernels/groups/pooled_study.py decides, if `has_entry`."""
        raise NotImplementedError

    def on_scores(self) -> Self:
        """A copy that reads, in place of the groups' means, each hypothesis's oriented t and then a row of zeros.

        It is for the limits of adjustments that read nothing else, on groups of 2, whose standard errors are 1.
        """
        count = len(self.pairs)
        limits = copy.copy(self)
        limits._tested = np.stack([np.arange(count), np.full(count, count), self._tested[:, 2]], 1).astype(np.uint32)
        return limits

    def _standard_errors(self) -> Floats:
        """The standard errors of the tested pairs, in pooled standard deviations."""
        errors: Floats = np.sqrt(1 / self.sizes[self.pairs.first] + 1 / self.sizes[self.pairs.second])
        return errors


def tested_pairs(pairs: Pairs) -> NDArray[np.uint32]:
    """A row for each hypothesis: the group that is larger under the alternative, the other, and their pair's index.

    The index is that in `all_pairs`. This is the argument `tested` of kernels/groups/decisions.py.
    """
    larger, smaller = (pairs.second, pairs.first) if pairs.direction < 0 else (pairs.first, pairs.second)
    low, high = np.minimum(larger, smaller), np.maximum(larger, smaller)
    place = low * (2 * pairs.groups - low - 3) // 2 + high - 1
    return np.stack([larger, smaller, place], axis=1).astype(np.uint32)


class OneLimit(Limits):
    """One critical t for all pairs that are tested, or one for each. They count only if F reaches `critical_f`."""

    def __init__(self, design: Tests, critical: Any, critical_f: float = 0.0) -> None:
        super().__init__(design, critical)
        self._critical_f = critical_f
        with np.errstate(over="ignore"):
            self._least = self.critical * self._standard_errors()

    def decide(self, estimates: Standardised) -> tuple[Bits, Bits]:
        rejected = np.zeros(estimates.rises.shape, np.uint64)
        decisions.single_step(estimates.means, self._tested, self.pairs.sides == 2, self._least, rejected)
        if self._critical_f:
            decisions.protect(estimates.means, self.sizes, self._critical_f, rejected)
        return rejected, estimates.unsure

    def entry(self) -> Entry:
        return Entry(pooled_study.SINGLE_STEP, self._critical_f > 0, self._least, self._critical_f)


class StepLimits(Limits):
    """A critical t for the largest statistic, for the next, and so on."""

    seconds_for_a_pair = 6e-10

    def __init__(self, design: Tests, critical: Any, step_up: bool) -> None:
        super().__init__(design, critical)
        self._precisions = 1 / self._standard_errors()
        # Stepping down, m rejections earn a try at the next limit. Stepping up, they must all reach their own last.
        self._earned = np.r_[self.critical[0], self.critical] if step_up else np.r_[self.critical, self.critical[-1]]
        self._start = len(self.critical) if step_up else 0

    def decide(self, estimates: Standardised) -> tuple[Bits, Bits]:
        rejected = np.zeros(estimates.rises.shape, np.uint64)
        two_sided = self.pairs.sides == 2
        decisions.stepwise(
            estimates.means, self._tested, two_sided, self._precisions, self._earned, self._start, rejected
        )
        return rejected, estimates.unsure

    def entry(self) -> Entry:
        return Entry(pooled_study.STEPWISE, self._start, self._precisions, self._earned)


class RangeLimits(Limits):
    """A critical t for the ends of a range of 2 ordered means, of 3, and so on."""

    seconds_for_a_pair = 2.5e-10

    def __init__(self, design: Tests, critical: Any) -> None:
        super().__init__(design, critical)
        if self.sizes.min() < self.sizes.max():  # the kernel then finds each pair's own error
            self._unequal_sizes = self.sizes
            self._least = self.critical
        else:
            self._unequal_sizes = np.empty(0)
            self._least = self.critical * math.sqrt(2 / self.sizes[0])

    def decide(self, estimates: Standardised) -> tuple[Bits, Bits]:
        rejected, unsure = np.empty_like(estimates.rises), estimates.unsure.copy()
        decisions.ranges(estimates.means, estimates.rises, self._unequal_sizes, self._least, rejected, unsure)
        return rejected, unsure

    def entry(self) -> Entry:
        return Entry(pooled_study.RANGES, len(self._unequal_sizes), self._least, self._unequal_sizes)


class BestLimits(Limits):
    """For each group, the critical t of its deficit against any other. `sign` makes the best the largest."""

    def __init__(self, design: Tests, critical: Any, sign: int) -> None:
        super().__init__(design, critical)
        self._sign = float(sign)
        self._tie = TIE / math.sqrt(self.sizes.max())
        with np.errstate(over="ignore"):
            self._least = self.critical[:, None] * np.sqrt(1 / self.sizes[:, None] + 1 / self.sizes)

    def decide(self, estimates: Standardised) -> tuple[Bits, Bits]:
        rejected = np.empty_like(estimates.rises)
        decisions.against_the_best(estimates.means, self._sign, self._least, self._tie, rejected)
        return rejected, estimates.unsure

    def entry(self) -> Entry:
        return Entry(pooled_study.AGAINST_THE_BEST, int(self._sign), self._least, self._tie)
