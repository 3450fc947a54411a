"""Families of hypotheses about estimates: pairs, each group against the best, and contrasts."""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Flags, Floats, Ints
from fastmcp._core.numerics import ratio
from fastmcp._core.results import frozen
from fastmcp._core.threads import cached_property
from fastmcp.inference.estimates import Estimates
from fastmcp.kernels.groups import matrices

_DIRECTIONS = {"two-sided": 0, "greater": 1, "less": -1}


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

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def estimate(self, estimates: Estimates) -> Floats: ...

    @abstractmethod
    def se(self, estimates: Estimates) -> Floats: ...

    @abstractmethod
    def df(self, estimates: Estimates) -> Floats:
        """It broadcasts against the others."""

    def statistic(self, estimates: Estimates) -> Floats:
        return ratio(self.estimate(estimates), self.se(estimates))


class Truth(NamedTuple):
    """A flag for each of `all_pairs`."""

    null: Flags  # rejecting it is an error
    findable: Flags  # it is tested, and rejecting it is right


@functools.lru_cache(maxsize=8)
def all_pairs(groups: int) -> tuple[Ints, Ints]:
    """The first and the second group of (0, 1), (0, 2), ..., (1, 2), ..."""
    first, second = np.triu_indices(groups, 1)
    return frozen(first), frozen(second)


@dataclass(frozen=True)
class Pairs(Hypotheses):
    """That the two groups of a pair are equal: for all pairs, or for those `listed`, by the groups' positions.

    `alternative` is "two-sided", or that each pair's first group is "greater" or "less" than its second.
    """

    groups: int
    listed: Sequence[tuple[int, int]] | None = None
    alternative: str = "two-sided"

    def __post_init__(self) -> None:
        checks.one_of("alternative", self.alternative, _DIRECTIONS)
        if self.listed is None:
            return
        listed = tuple((self._position(first), self._position(second)) for first, second in self.listed)
        distinct = {frozenset(pair) for pair in listed if pair[0] != pair[1]}
        if not 0 < len(listed) == len(distinct):
            raise ValueError("listed must hold at least one pair of two different groups, and no pair twice")
        vars(self)["listed"] = listed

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
        """On both sides, so that letters can show the outcome."""
        return self.listed is None and not self.direction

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

    def as_matrices(
        self, estimates: Estimates, entries: Floats, diagonal: float, mirrored: Floats | None = None, sign: float = 1.0
    ) -> Floats:
        """(tables, groups, groups), NaN where nothing is tested.

        Across the diagonal from each entry stands `sign` times itself, or times its counterpart in `mirrored`.
        """
        entries = np.ascontiguousarray(entries)
        mirrored = entries if mirrored is None else np.ascontiguousarray(mirrored)
        out = np.empty((len(entries), self.groups, self.groups))
        matrices.fill(entries, mirrored, sign, *self.cells(estimates), diagonal, out)
        return out

    def orientation(self) -> Ints:
        """For each of `all_pairs`: 1 if it is tested in that order, -1 if in the other, and 0 if not at all."""
        matrix = np.zeros((self.groups, self.groups), np.int64)
        matrix[self.first, self.second], matrix[self.second, self.first] = 1, -1
        return matrix[all_pairs(self.groups)]

    def truth(self, signs: Ints) -> Truth:
        """From the sign of the true difference of each of `all_pairs`."""
        orientation = self.orientation()
        null = (signs == 0) | (signs * orientation * self.direction < 0)
        return Truth(null, ~null & (orientation != 0))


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
        """It makes the best the largest."""
        return 1 if self.best == "largest" else -1

    @property
    def tests_all_pairs(self) -> bool:
        return False

    def __len__(self) -> int:
        return self.groups

    def every_cell(self) -> tuple[Ints, Ints]:
        """The rows and the columns of a whole matrix, row by row."""
        rows, columns = np.divmod(np.arange(self.groups**2), self.groups)
        return rows, columns

    def _leader(self, estimates: Estimates) -> Ints:
        """(tables, 1). Of tied groups, the first."""
        leader: Ints = (self.sign * estimates.centred()).argmax(axis=1, keepdims=True)
        return leader

    def _against_leader(self, by_cell: Floats, estimates: Estimates) -> Floats:
        square = by_cell.reshape(-1, self.groups, self.groups)
        return np.take_along_axis(square, self._leader(estimates)[:, None], axis=2)[:, :, 0]

    def estimate(self, estimates: Estimates) -> Floats:
        return self._against_leader(estimates.differences(*self.every_cell()), estimates)

    def se(self, estimates: Estimates) -> Floats:
        return self._against_leader(estimates.difference_se(*self.every_cell()), estimates)

    def statistic(self, estimates: Estimates) -> Floats:
        return self._against_leader(estimates.difference_statistics(*self.every_cell()), estimates)

    def cells(self, estimates: Estimates) -> tuple[Ints, Ints]:
        return np.arange(self.groups), self._leader(estimates).repeat(self.groups, axis=1)


class ContrastMatrix(Hypotheses):
    """That each row of `weights`, (contrasts, groups), gives 0. The weights of a row sum to 0."""

    def __init__(self, weights: Floats) -> None:
        self.weights = weights
        self.groups = weights.shape[1]

    def __len__(self) -> int:
        return len(self.weights)

    def estimate(self, estimates: Estimates) -> Floats:
        values: Floats = (estimates.centred()[:, None] * self.weights).sum(axis=2)
        return values

    def se(self, estimates: Estimates) -> Floats:
        return estimates.contrast_se(self.weights)

    def df(self, estimates: Estimates) -> Floats:
        return estimates.contrast_df(self.weights)
