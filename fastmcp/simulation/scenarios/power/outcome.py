"""What every method of a power scenario is, and what it makes of a block."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Flags, Floats, Ints
from fastmcp._core.threads import cached_property
from fastmcp.inference.hypotheses import AgainstTheBest, ContrastMatrix, Pairs, all_pairs
from fastmcp.simulation.engine.attempts import Attempts
from fastmcp.simulation.scenarios.power.measures import Decisions, Truth, most_rounding, true_signs
from fastmcp.simulation.scenarios.power.source import Source


@dataclass(frozen=True)
class HypothesisFamily:
    """A method's hypotheses, with the truth about them. Each is about a quantity, such as a difference of means."""

    labels: tuple[Hashable, ...]
    true_values: Floats  # exactly 0 where rounding explains them
    null: Flags
    tested: Flags
    is_omnibus: bool = False
    rounding: Floats | float = 0.0  # by which an interval may miss each true value, and still hold it

    @cached_property
    def names(self) -> list[str]:
        return list(map(str, self.labels))

    @cached_property
    def truth(self) -> Truth:
        return Truth.of(self.null, self.tested & ~self.null, self.true_values > 0)


@dataclass(frozen=True)
class Setting:
    """What the methods of one scenario share."""

    source: Source
    alpha: float

    @cached_property
    def signs(self) -> Ints:
        return true_signs(self.source.tables.true_means, self.source.tables.sds)

    @cached_property
    def rounding(self) -> float:
        return most_rounding(self.source.tables.true_means, self.source.tables.sds)

    @cached_property
    def pair_labels(self) -> tuple[tuple[int, int], ...]:
        return tuple(zip(*(side.tolist() for side in all_pairs(self.source.k)), strict=True))

    def of_pairs(self, pairs: Pairs) -> HypothesisFamily:
        """The family has an entry for each of `all_pairs`, tested or not."""
        first, second = all_pairs(self.source.k)
        means = self.source.tables.true_means
        differences = np.where(self.signs == 0, 0.0, means[first] - means[second])
        null, tested = pairs.truth(self.signs).null, pairs.orientation() != 0
        return HypothesisFamily(self.pair_labels, differences, null, tested, rounding=self.rounding)

    def of_contrasts(self, labels: tuple[Hashable, ...], contrasts: ContrastMatrix) -> HypothesisFamily:
        tables, weights = self.source.tables, checks.scenario_floats("contrasts", contrasts.weights)
        rounding = self.rounding * np.abs(weights).sum(axis=1) / 2
        values = weights @ (tables.true_means - tables.true_means[0])
        values[np.abs(values) <= rounding] = 0.0
        null = (values == 0) | (values * contrasts.direction < 0)
        return HypothesisFamily(labels, values, null, np.ones(len(labels), bool), rounding=rounding)

    def of_omnibus(self) -> HypothesisFamily:
        """The one hypothesis that all the means are equal. Its true value is their range."""
        differ = self.signs.any()
        spread = np.ptp(self.source.tables.true_means) if differ else 0.0
        return HypothesisFamily(
            ("omnibus",), np.array([spread]), np.array([not differ]), np.ones(1, bool), is_omnibus=True
        )

    def distances_to_best(self, pairs: AgainstTheBest) -> Floats:
        return distances_to_best(pairs, self.of_pairs(pairs).true_values)


def distances_to_best(pairs: AgainstTheBest, differences: Floats) -> Floats:
    """Each true mean less the best of the others, from the differences of `all_pairs`."""
    first, second = all_pairs(pairs.groups)
    leads = np.full((pairs.groups, pairs.groups), np.inf)
    leads[first, second] = pairs.sign * differences
    leads[second, first] = -leads[first, second]
    distances: Floats = pairs.sign * leads.min(axis=1)
    return distances


class Intervals(NamedTuple):
    low: Floats  # (replicates, intervals), and NaN where a method gives none
    high: Floats
    true_values: Floats  # (intervals,)
    against_the_best: bool = False  # one for each group, and not for each hypothesis


class Outcome(NamedTuple):
    """What one method finds on one block. P-values and intervals are worked out only if a measure asks for them."""

    family: HypothesisFamily
    decisions: Decisions
    pvalues: Callable[[], Floats | None]  # (replicates, hypotheses)
    intervals: Callable[[], Intervals | None]
    tested: Flags | None = None  # with `null`, (replicates, hypotheses) where the replicates differ from the family
    null: Flags | None = None


class BaseMethod(ABC):
    """A row of any scenario that tests hypotheses."""

    code: Any  # what a store looks into
    family: HypothesisFamily
    largest_batch: int | None = None

    @property
    @abstractmethod
    def seconds_each(self) -> float:
        """Roughly, for a replicate, beyond `Source.seconds_each`."""

    @abstractmethod
    def run(self, block: Any, attempts: Attempts, row: int, in_detail: bool) -> Outcome:
        """Tests a block. Failures go to this `row` of `attempts`. Unless `in_detail`, only decisions will be read."""

    def outputs(self, block: Any) -> list[Any]:
        """What a store compares, for a block of one replicate."""
        return [self.run(block, Attempts(block.replicates, 1), 0, True).pvalues()]


class Method(BaseMethod):
    """A method of a power scenario, which tests the tables of a `Block`."""

    calls_the_user = False
    reads_observations = True  # whether a block's tables must be in memory

    @property
    def may_be_slow(self) -> bool:
        return self.calls_the_user
