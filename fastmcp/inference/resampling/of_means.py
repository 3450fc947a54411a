"""Schemes for t statistics of means: the bootstrap for separate variances, and permutation for a pooled one."""

import math
from dataclasses import dataclass

import numpy as np

from fastmcp._core.checks import Floats, Ints
from fastmcp.data.layout import Layout
from fastmcp.inference.means import Means, PooledMeans
from fastmcp.inference.resampling.scheme import (
    MOST_ROUNDING,
    PRECISION,
    Permuting,
    Problem,
    Scheme,
    in_order,
    lowered,
    pairs_of,
)
from fastmcp.inference.tests import Tests
from fastmcp.inference.trimmed import cut_sizes
from fastmcp.kernels.groups import moments, resampled_means

_LARGEST_EXPONENT = 480  # of scaled values: sums of their squares are finite, and far smaller groups keep theirs
_IF_ALL_ALIKE = "Holds its level exactly if all groups have one distribution"


@dataclass(frozen=True)
class Bootstrap(Scheme):
    """Each group is centred on its trimmed mean, and drawn from alone."""

    has_intervals = True

    trim: float = 0.0

    def name(self, layout: Layout) -> str:
        return "bootstrap resamples of each centred group"

    def controls(self, layout: Layout) -> str:
        return "Controls the familywise error rate in large samples, under unequal variances and shapes."

    def arrangements(self, layout: Layout) -> float:
        return math.inf

    def problem(self, layout: Layout, tests: Tests, arrangements: int) -> Problem:
        means = tests.estimates
        assert isinstance(means, Means)
        first, second = pairs_of(tests)
        sizes = layout.sizes[0].astype(np.int64)
        centred = layout.values
        if self.trim:
            centred = np.concatenate([np.sort(group) for group in layout.groups()], axis=1)
        for part in moments.ANCHOR, moments.SHIFT:
            centred = centred - means.summary.moments[:, part].repeat(sizes, axis=1)
        precision = PRECISION * np.abs(means.values) + PRECISION * means.se * np.sqrt(sizes)
        thresholds, rounding = _thresholds(tests, precision[:, first] + precision[:, second])
        order = thresholds.argsort(axis=1)
        exponents = _exponents(centred)
        cuts = cut_sizes(layout.sizes[0], self.trim) if self.trim else np.empty(0)
        design = layout.ends, cuts.astype(np.int64)
        hypotheses = *in_order((first, second), order), _scaled(np.take_along_axis(rounding, order, 1), exponents)
        arguments = _scaled(centred, exponents), *design, *hypotheses
        return Problem(resampled_means.bootstrap, arguments, order, thresholds)


@dataclass(frozen=True)
class PooledPermutation(Permuting):
    """Permutes the values, or their ranks if the estimates are on ranks."""

    known_variance: bool = False  # whether it is the same in every arrangement, as for Dunn's test
    proviso: str = ""  # on the familywise error rate where some groups differ

    def controls(self, layout: Layout) -> str:
        if len(layout.labels) == 2:
            return "Holds its level exactly if both groups have one distribution."
        if not self.proviso:
            return f"{_IF_ALL_ALIKE}; does not control the familywise error rate otherwise."
        return f"{_IF_ALL_ALIKE}. If some differ, controls the familywise error rate only {self.proviso}."

    def problem(self, layout: Layout, tests: Tests, arrangements: int) -> Problem:
        means = tests.estimates
        assert isinstance(means, PooledMeans)
        layout = layout.ranked() if means.on_ranks else layout
        magnitudes = np.abs(layout.values)
        if layout.blocked:
            aligned = layout.cube - layout.cube[:, :1]
            values = (aligned - aligned.mean(axis=1, keepdims=True)).reshape(len(aligned), -1)
        else:  # the value nearest 0 is an origin that costs no other value any digits
            values = layout.values - np.take_along_axis(layout.values, magnitudes.argmin(axis=1, keepdims=True), 1)
        thresholds, rounding = _thresholds(tests, 2 * PRECISION * magnitudes.max(axis=1, keepdims=True))
        order = thresholds.argsort(axis=1)
        exponents = _exponents(values)
        variances = np.square(_scaled(means.sd, exponents)).ravel() if self.known_variance else np.empty(0)
        blocks = int(layout.ends[0]) if layout.blocked else 1
        design = layout.ends, blocks, arrangements, variances
        hypotheses = *in_order(pairs_of(tests), order), _scaled(np.take_along_axis(rounding, order, 1), exponents)
        return Problem(resampled_means.permute, (_scaled(values, exponents), *design, *hypotheses), order, thresholds)


def _thresholds(tests: Tests, precision: Floats) -> tuple[Floats, Floats]:
    """The least t |t| that the rounding of the data leaves possible, and that rounding. Equal constants get -inf."""
    direction = tests.hypotheses.direction
    se = tests.se
    difference = direction * tests.estimate if direction else np.abs(tests.estimate)
    rounding = np.minimum(precision, MOST_ROUNDING * np.maximum(np.abs(difference), se))
    least = difference - rounding
    error = np.maximum(se + np.sign(least) * rounding, 0)
    with np.errstate(all="ignore"):
        t = lowered(np.where((least == 0) & (error == 0), -np.inf, least / error))
        return t * np.abs(t), rounding


def _exponents(values: Floats) -> Ints:
    """For each table, the power of 2 that brings its largest value to `_LARGEST_EXPONENT`."""
    exponents: Ints = _LARGEST_EXPONENT - np.frexp(np.abs(values).max(axis=1, keepdims=True))[1]
    return exponents


def _scaled(values: Floats, exponents: Ints) -> Floats:
    with np.errstate(over="ignore"):  # only the rounding of constant groups
        return np.ascontiguousarray(np.ldexp(values, exponents))
