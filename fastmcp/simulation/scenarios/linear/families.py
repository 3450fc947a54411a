"""One family of tests on marginal means, at one level of `by`, for the blocks of a linear scenario."""

import copy

import numpy as np

from fastmcp._core.checks import Flags, Floats, Ints
from fastmcp._core.numerics import norm
from fastmcp._core.threads import cached_property
from fastmcp.inference.adjustments.base import Adjustment, checked_pvalues
from fastmcp.inference.correlated import Correlated
from fastmcp.inference.hypotheses import AgainstTheBest, Combinations, Hypotheses, Pairs, all_pairs, sums_to_zero
from fastmcp.inference.limits import tested_pairs
from fastmcp.inference.means import PooledMeans
from fastmcp.inference.summary import given_summary
from fastmcp.inference.tests import Tests
from fastmcp.inference.words import WORD
from fastmcp.simulation.scenarios.linear.draws import Block, combine
from fastmcp.simulation.scenarios.linear.space import Space
from fastmcp.simulation.scenarios.power.outcome import Intervals, distances_to_best

_ROUNDING = 1e-11  # relative


class MeansFamily:
    """Hypotheses about marginal means that are adjusted together, with the truth about them.

    `example` holds the tests of one made-up table, and `means` the weights of its estimates on the space's parameters.
    `excess` is each hypothesis's true value less its null value.
    """

    def __init__(self, space: Space, means: Floats, example: Tests, adjustment: Adjustment, alpha: float) -> None:
        self.space, self.means, self.example = space, means, example
        self.adjustment, self.alpha = adjustment, alpha
        self.hypotheses = hypotheses = example.hypotheses
        self.weights, null_values = _weights_and_null_values(hypotheses)
        are_contrasts = bool(sums_to_zero(self.weights).all())
        if space.covariates and not are_contrasts:
            raise ValueError("with drawn covariates, the weights of each contrast must sum to 0")
        on_parameters = self.weights @ means
        self.errors = norm(on_parameters)[:, 0]  # in units of the sd, apart from drawn covariates
        if (self.errors <= _ROUNDING * (np.abs(self.weights) @ norm(means)[:, 0])).any():
            raise ValueError("the formula makes one of the contrasts 0 whatever the data, so it cannot be tested")
        self.true_means = space.true_values(means, from_origin=not are_contrasts)
        self.true_values = space.unit * space.true_values(on_parameters)
        self.excess = self.true_values - null_values
        self.excess[np.abs(self.excess) <= _ROUNDING * np.abs(null_values)] = 0
        self.null: Flags = (self.excess == 0) | (self.excess * hypotheses.direction < 0)
        if isinstance(hypotheses, Pairs):
            self.null = hypotheses.truth(np.sign(self._true_differences).astype(np.int64)).null[self.places]

    @cached_property
    def places(self) -> Ints:
        """The position of each tested pair among `all_pairs`."""
        assert isinstance(self.hypotheses, Pairs)
        return tested_pairs(self.hypotheses)[:, 2].astype(np.int64)

    @property
    def _true_differences(self) -> Floats:
        first, second = all_pairs(len(self.means))
        return self.space.unit * self.space.true_values(self.means[first] - self.means[second])

    def tests(self, block: Block, rows: Ints | None = None) -> Tests:
        """The tests of some replicates or of all, as a call would make them."""
        rows = np.arange(len(block)) if rows is None else rows

        def of_rows(lanes: Floats) -> Floats:
            return lanes[rows // WORD, :, rows % WORD]

        unit, example = self.space.unit, self.example.estimates
        values = unit * (self.true_means + of_rows(combine(self.means, block.errors)))
        sd = unit * of_rows(block.sd)
        if isinstance(example, PooledMeans):
            pooled = copy.copy(example)
            pooled.summary = given_summary(values, example.summary.sizes, sd * example.sd, example.df)
            pooled.sd = pooled.summary.sd
            return Tests(pooled, self.hypotheses)
        assert isinstance(example, Correlated)
        cov = example.unscaled
        for loadings in (of_rows(combine(self.means, each)) for each in block.loadings):
            cov = cov + loadings[:, :, None] * loadings[:, None]
        return Tests(Correlated(values, cov, sd, example.df), self.hypotheses)

    def pvalues(self, block: Block, rows: Ints | None = None) -> Floats:
        tests, pairs = self.tests(block, rows), self.hypotheses
        if isinstance(pairs, AgainstTheBest):
            return tests.as_matrices(self.adjustment.pvalues, diagonal=1.0)[:, pairs.first, pairs.second]
        return checked_pvalues(self.adjustment, tests, type(self.adjustment).__name__)

    def intervals(self, block: Block) -> Intervals:
        low, high = self.adjustment._intervals(self.tests(block), self.alpha)
        if not isinstance(self.hypotheses, AgainstTheBest):
            return Intervals(low, high, self.true_values)
        return Intervals(low, high, distances_to_best(self.hypotheses, self._true_differences), against_the_best=True)

    def statistics(self, block: Block) -> Floats:
        """Lanes of t, and then of zeros. For the alternative "less" their signs are turned."""
        to_means, to_statistics = self._steps
        t = combine(to_statistics, combine(to_means, block.studentised))
        if block.loadings:
            shared = (combine(to_statistics[:, :-1].copy(), combine(self.means, each)) for each in block.loadings)
            t /= np.sqrt(sum((np.square(each, out=each) for each in shared), start=np.ones(1)))
        return t

    @cached_property
    def _steps(self) -> tuple[Floats, Floats]:
        """Matrices from `Block.studentised` to the means, and from those to t. Two sparse products beat one full one.

        The last row of the first passes on 1 / sd.
        """
        to_means = np.pad(self.means, (0, 1))
        to_means[-1, -1] = 1
        to_statistics = np.column_stack([self.weights, self.excess / self.space.unit]) / self.errors[:, None]
        return to_means, np.pad((self.hypotheses.direction or 1) * to_statistics, [(0, 1), (0, 0)])


def _weights_and_null_values(hypotheses: Hypotheses) -> tuple[Floats, Floats]:
    if isinstance(hypotheses, Combinations):
        return hypotheses.weights, hypotheses.null
    assert isinstance(hypotheses, Pairs)
    identity = np.eye(hypotheses.groups)
    return identity[hypotheses.first] - identity[hypotheses.second], np.zeros(1)
