"""Families of hypotheses about estimates: pairs, each group against the best, and contrasts."""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Flags, Floats, Ints
from fastmcp._core.interrupts import check_stop
from fastmcp._core.numerics import ratio
from fastmcp._core.results import frozen
from fastmcp._core.threads import cached_property
from fastmcp.inference.estimates import Estimates
from fastmcp.kernels.groups import matrices

_DIRECTIONS = {"two-sided": 0, "greater": 1, "less": -1}
ALTERNATIVES = tuple(_DIRECTIONS)
TIE = 1e-11  # standard errors: above the rounding of a mean, and far below what a test can see
_PAIRS_IN_A_PART = 2**14  # few enough for temporary arrays to stay small, and for Ctrl-C


class Hypotheses(ABC):
    """Each says that some quantity is 0 or, if one-sided, is not on the side of the `alternative`.

    The methods give an entry for each table and hypothesis.
    """

    groups: int
    alternative: str = "two-sided"

    @property
    def direction(self) -> int:
        """The sign of the alternative, or 0 for both."""
        return _DIRECTIONS[self.alternative]

    @property
    def sides(self) -> int:
        return 1 if self.direction else 2

    @property
    def has_parts(self) -> bool:
        """Whether they are so many that `parts` serves them a few at a time."""
        return False

    def parts(self) -> Iterator[tuple[slice, Self]]:
        """Runs of the hypotheses, with their positions. A run's `len` is still the whole family's, for adjustments."""
        yield slice(None), self

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def estimate(self, estimates: Estimates) -> Floats: ...

    @abstractmethod
    def se(self, estimates: Estimates) -> Floats: ...

    @abstractmethod
    def df(self, estimates: Estimates) -> Floats:
        """The degrees of freedom. They broadcast against the estimates."""

    def statistic(self, estimates: Estimates) -> Floats:
        return ratio(self.estimate(estimates), self.se(estimates))


class Truth(NamedTuple):
    """What is true in a study, as a flag for each of `all_pairs`."""

    null: Flags  # rejecting it is an error
    findable: Flags  # it is tested, and rejecting it is right


@functools.lru_cache(maxsize=8)
def all_pairs(groups: int) -> tuple[Ints, Ints]:
    """The first and the second group of (0, 1), (0, 2), ..., (1, 2), ..."""
    first, second = np.triu_indices(groups, 1)
    return frozen(first), frozen(second)


@dataclass(frozen=True)
class Pairs(Hypotheses):
    """The hypotheses that the two groups of a pair are equal.

    Parameters
    ----------
    groups
        The number of groups.
    listed
        The pairs to test, by the groups' positions. By default, all pairs.
    alternative
        "two-sided", or that each pair's first group is "greater" or "less" than its second.

    Attributes
    ----------
    first, second
        The positions of each pair's groups.
    """

    groups: int
    listed: Sequence[tuple[int, int]] | None = None
    alternative: str = "two-sided"

    def __post_init__(self) -> None:
        checks.one_of("alternative", self.alternative, _DIRECTIONS)
        if self.listed is None:
            return
        listed = tuple(map(self._read_pair, self.listed))
        distinct = {frozenset(pair) for pair in listed if pair[0] != pair[1]}
        if not 0 < len(listed) == len(distinct):
            raise ValueError("listed must hold at least one pair of two different groups, and no pair twice")
        vars(self)["listed"] = listed

    def _read_pair(self, pair: tuple[int, int]) -> tuple[int, int]:
        try:
            first, second = pair
        except (TypeError, ValueError):
            raise ValueError(f"listed must hold pairs of positions, such as (1, 0), not {pair!r}") from None
        return self._position(first), self._position(second)

    def _position(self, group: int) -> int:
        return checks.count("the position of a group", group, 0, self.groups - 1)

    @cached_property
    def _ends(self) -> Ints:
        return frozen(np.array(self.listed, np.int64).T.copy())

    @property
    def first(self) -> Ints:
        return all_pairs(self.groups)[0] if self.listed is None else self._ends[0]

    @property
    def second(self) -> Ints:
        return all_pairs(self.groups)[1] if self.listed is None else self._ends[1]

    @property
    def tests_all_pairs(self) -> bool:
        """Whether all pairs are tested on two sides, so that letters can show the outcome.

        One listed pair of two groups does not count: it is a group against its control.
        """
        every = self.listed is None or len(self.listed) == math.comb(self.groups, 2) > 1
        return every and not self.direction

    @property
    def has_parts(self) -> bool:
        return self.groups**2 > 4 * _PAIRS_IN_A_PART and self.listed is None and type(self) is Pairs

    def parts(self) -> Iterator[tuple[slice, "Pairs"]]:
        if not self.has_parts:
            yield slice(None), self
            return
        row = start = 0
        while row < self.groups - 1:
            check_stop()
            end = min(row + max(_PAIRS_IN_A_PART // (self.groups - row), 1), self.groups - 1)
            part = _RowsOfPairs(self.groups, None, self.alternative, range(row, end))
            yield slice(start, start + len(part.first)), part
            row, start = end, start + len(part.first)

    def __len__(self) -> int:
        return math.comb(self.groups, 2) if self.listed is None else len(self.listed)

    def estimate(self, estimates: Estimates) -> Floats:
        return estimates.differences(self.first, self.second)

    def se(self, estimates: Estimates) -> Floats:
        return estimates.difference_se(self.first, self.second)

    def df(self, estimates: Estimates) -> Floats:
        return estimates.difference_df(self.first, self.second)

    def statistic(self, estimates: Estimates) -> Floats:
        return estimates.difference_statistics(self.first, self.second)

    def cells(self, estimates: Estimates) -> tuple[Ints, Ints]:
        """Where each hypothesis stands in a matrix: its row, and its column in each table or in all."""
        return self.first, self.second[None]

    def place(self, estimates: Estimates, entries: Floats, mirrored: Floats, sign: float, out: Floats) -> None:
        """Write into (tables, groups, groups) matrices. Across the diagonal stands `sign` times `mirrored`."""
        if self.has_parts:
            for at, part in self.parts():
                part.place(estimates, entries[:, at], mirrored[:, at], sign, out)
        else:
            own, across = np.ascontiguousarray(entries), np.ascontiguousarray(mirrored)
            matrices.place(own, across, sign, *self.cells(estimates), out)

    def orientation(self) -> Ints:
        """For each of `all_pairs`: 1 if it is tested in that order, -1 if in the other, and 0 if not at all."""
        matrix = np.zeros((self.groups, self.groups), np.int64)
        matrix[self.first, self.second], matrix[self.second, self.first] = 1, -1
        return matrix[all_pairs(self.groups)]

    def truth(self, signs: Ints) -> Truth:
        """Which hypotheses are true, from the sign of the true difference of each of `all_pairs`."""
        orientation = self.orientation()
        null = (signs == 0) | (signs * orientation * self.direction < 0)
        return Truth(null, ~null & (orientation != 0))


def weights_of_pairs(pairs: Pairs) -> Floats:
    """The pairs as contrasts, (pairs, groups)."""
    weights = np.zeros((len(pairs), pairs.groups))
    rows = np.arange(len(pairs))
    weights[rows, pairs.first] = 1
    weights[rows, pairs.second] = -1
    return weights


@dataclass(frozen=True)
class _RowsOfPairs(Pairs):
    """A part of all pairs: those whose first group is in `rows`."""

    rows: range = range(0)

    @cached_property
    def _ends(self) -> Ints:
        rows = np.arange(self.rows.start, self.rows.stop)
        lengths = self.groups - 1 - rows
        second = np.arange(lengths.sum()) + (self.groups - lengths.cumsum()).repeat(lengths)
        return np.stack([rows.repeat(lengths), second])

    @property
    def first(self) -> Ints:
        return np.asarray(self._ends[0])

    @property
    def second(self) -> Ints:
        return np.asarray(self._ends[1])


@dataclass(frozen=True)
class AgainstTheBest(Pairs):
    """That a group is the best, for each group. A test stands at the group's pair with the best estimate.

    Any pair may come to be tested, so a study counts them all.
    """

    best: str = "largest"

    def __post_init__(self) -> None:
        checks.one_of("best", self.best, ("largest", "smallest"))

    @property
    def sign(self) -> int:
        """The sign that makes the best the largest."""
        return 1 if self.best == "largest" else -1

    @property
    def tests_all_pairs(self) -> bool:
        return False

    def __len__(self) -> int:
        return self.groups

    def against(self, group: int) -> tuple[Ints, Ints]:
        """The pairs of every group with this one."""
        return np.arange(self.groups), np.full(self.groups, group)

    def _leader(self, estimates: Estimates) -> Ints:
        """The group with the best estimate, (tables, 1). Of groups that are tied but for rounding, it is the first."""
        # Measured from a far group, near ones can seem tied.
        nearly = (self.sign * estimates.centred()).argmax(axis=1, keepdims=True)
        leads = self.sign * self._against(nearly, estimates.differences)
        rounding = TIE * estimates.se.min(axis=1, keepdims=True)
        leader: Ints = (leads >= leads.max(axis=1, keepdims=True) - rounding).argmax(axis=1, keepdims=True)
        return leader

    def _against(self, leader: Ints, of_pairs: Callable[[Ints, Ints], Floats]) -> Floats:
        """What `of_pairs` gives for each group's pair with its own table's `leader`."""
        out = np.empty((len(leader), self.groups))
        for group in np.unique(leader):
            np.copyto(out, of_pairs(*self.against(group)), where=leader == group)
        return out

    def estimate(self, estimates: Estimates) -> Floats:
        return self._against(self._leader(estimates), estimates.differences)

    def se(self, estimates: Estimates) -> Floats:
        return self._against(self._leader(estimates), estimates.difference_se)

    def statistic(self, estimates: Estimates) -> Floats:
        return self._against(self._leader(estimates), estimates.difference_statistics)

    def cells(self, estimates: Estimates) -> tuple[Ints, Ints]:
        return np.arange(self.groups), self._leader(estimates).repeat(self.groups, axis=1)


class ContrastMatrix(Hypotheses):
    """That each row of `weights`, (contrasts, groups), gives 0. The weights of a row sum to 0."""

    def __init__(self, weights: Floats, alternative: str = "two-sided") -> None:
        self.weights = weights
        self.alternative = checks.one_of("alternative", alternative, _DIRECTIONS)
        self.groups = weights.shape[1]
        # The tests work on weights near 1, so that no product leaves the range of a float. A power of 2 is exact.
        self._exponents = np.frexp(np.abs(weights).max(axis=1))[1]
        self.scaled_weights: Floats = np.ldexp(weights, -self._exponents[:, None])

    def __len__(self) -> int:
        return len(self.weights)

    def _scaled_estimate(self, estimates: Estimates) -> Floats:
        """The scaled contrasts, measured from each one's heaviest group, so a far group outside it costs no digits."""
        groups = np.arange(self.groups)
        gaps = estimates.differences(groups[None], np.abs(self.scaled_weights).argmax(axis=1)[:, None])
        values: Floats = (gaps * self.scaled_weights).sum(axis=2)
        return values

    def _unscaled(self, values: Floats) -> Floats:
        with np.errstate(over="ignore"):
            unscaled: Floats = np.ldexp(values, self._exponents)
        if not np.isfinite(unscaled).all():
            raise ValueError("a contrast or its standard error is too large for a float; scale down its weights")
        return unscaled

    def estimate(self, estimates: Estimates) -> Floats:
        return self._unscaled(self._scaled_estimate(estimates))

    def se(self, estimates: Estimates) -> Floats:
        return self._unscaled(estimates.contrast_se(self.scaled_weights))

    def df(self, estimates: Estimates) -> Floats:
        return estimates.contrast_df(self.scaled_weights)

    def statistic(self, estimates: Estimates) -> Floats:
        return ratio(self._scaled_estimate(estimates), estimates.contrast_se(self.scaled_weights))


class Combinations(ContrastMatrix):
    """That each row of `weights` gives its entry of `null`. The weights need not sum to 0."""

    def __init__(self, weights: Floats, null: Floats, alternative: str = "two-sided") -> None:
        super().__init__(weights, alternative)
        self.null = null
        self._totals = np.where(sums_to_zero(self.scaled_weights), 0.0, self.scaled_weights.sum(axis=1))

    def _scaled_estimate(self, estimates: Estimates) -> Floats:
        values = super()._scaled_estimate(estimates)
        if self._totals.any():
            values += self._totals * estimates.values.take(np.abs(self.scaled_weights).argmax(axis=1), 1)
        return values

    def statistic(self, estimates: Estimates) -> Floats:
        with np.errstate(over="ignore"):
            excess = self._scaled_estimate(estimates) - np.ldexp(self.null, -self._exponents)
        return ratio(excess, estimates.contrast_se(self.scaled_weights))


def sums_to_zero(weights: Floats) -> Flags:
    """For each row, whether its weights sum to 0 but for rounding."""
    zero: Flags = np.abs(weights.sum(axis=1)) <= 1e-14 * np.abs(weights).sum(axis=1)
    return zero
