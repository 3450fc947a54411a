"""What a way of resampling must define, and what those that permute have in common."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.special import gammaln

from fastmcp._core.checks import Floats, Ints
from fastmcp.data.layout import Layout
from fastmcp.inference.hypotheses import Pairs
from fastmcp.inference.tests import Tests

TIE = 1e-11  # statistics this close, absolutely or relatively, differ by the rounding of their sums
PRECISION = 4 * np.finfo(float).eps  # of a value that came from a decimal, or from a few sums
MOST_ROUNDING = 1e-6  # of a difference. Data far from 0 may well be exact, so no more is put down to rounding.
_UNCOUNTED = 40.0  # the logarithm of more arrangements than can matter


class Problem(NamedTuple):
    """Some tables, as a kernel takes them. See kernels/groups/exceedances.py."""

    kernel: Callable[..., None]
    arguments: tuple[Any, ...]  # the kernel's own
    order: Ints  # (tables, hypotheses), from the weakest
    thresholds: Floats  # in the order of the hypotheses


class Scheme(ABC):
    """A way of resampling a table. The layouts that its methods get have one row of sizes."""

    has_intervals: ClassVar[bool] = False

    @abstractmethod
    def problem(self, layout: Layout, tests: Tests, arrangements: int) -> Problem:
        """Prepare tables without NaN for the kernel. `arrangements` is 0 unless all of them are to be listed."""

    @abstractmethod
    def name(self, layout: Layout) -> str:
        """What the report calls its resamples, in the plural."""

    @abstractmethod
    def controls(self, layout: Layout) -> str:
        """The report's sentence on the error rate that it controls."""

    @abstractmethod
    def arrangements(self, layout: Layout) -> float:
        """How many equally likely resamples there are, the observed table among them. It may be infinite."""

    def symmetries(self, layout: Layout, pairs: Pairs) -> float:
        """How many arrangements share the observed maximum, whatever the data."""
        return 1

    def seconds_each(self, layout: Layout, hypotheses: int) -> float:
        """The rough time of one resample of one table."""
        return 5e-9 + 1.5e-9 * float(layout.sizes.sum()) + 1e-9 * hypotheses

    def floats_each(self, layout: Layout, hypotheses: int) -> float:
        """The rough memory, in floats, that preparing one table takes."""
        return 4 * float(layout.sizes.sum()) + 12 * hypotheses


class Permuting(Scheme):
    """A scheme that deals the values to the groups anew, within blocks where there are blocks."""

    def name(self, layout: Layout) -> str:
        return "permutations within blocks" if layout.blocked else "permutations of all groups"

    def arrangements(self, layout: Layout) -> float:
        sizes = layout.sizes[0].astype(np.int64)
        blocks, counts = (int(sizes[0]), np.ones_like(sizes)) if layout.blocked else (1, sizes)
        if blocks * (gammaln(counts.sum() + 1) - gammaln(counts + 1).sum()) > _UNCOUNTED:
            return math.inf
        return int(math.prod(map(math.comb, counts.cumsum().tolist(), counts.tolist())) ** blocks)

    def symmetries(self, layout: Layout, pairs: Pairs) -> float:
        """Groups of one size can trade places, if the hypotheses treat them alike."""
        if pairs.sides == 2 and len(pairs) == math.comb(pairs.groups, 2):
            alike = layout.sizes[0]
        elif (pairs.second == pairs.second[0]).all():  # all against one control
            alike = layout.sizes[0, pairs.first]
        else:
            return 1
        return math.prod(map(math.factorial, Counter(alike.tolist()).values()))


def pairs_of(tests: Tests) -> tuple[Ints, Ints]:
    """Each pair's two groups, turned so that a one-sided alternative is that the first is the greater."""
    pairs = tests.hypotheses
    assert isinstance(pairs, Pairs)
    return (pairs.second, pairs.first) if pairs.direction < 0 else (pairs.first, pairs.second)


def lowered(statistics: Floats) -> Floats:
    """The statistics made slightly smaller, so that a resample which ties but for rounding reaches them."""
    return statistics * (1 - TIE * np.sign(statistics)) - TIE


def in_order(groups: tuple[Ints, Ints], order: Ints) -> tuple[Any, ...]:
    """The pairs' groups as the kernels take them: (tables, hypotheses), in each table's `order`."""
    return tuple(side.astype(np.uint32)[order] for side in groups)
