"""Tables of weighted combinations of levels, over which marginal means average."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Floats, Ints
from fastmcp.linear.nesting import combinations

_MOST_POINTS = 10**6  # of one term's own grid


class Cells(NamedTuple):
    """Combinations of some variables. The weights sum to 1 for each combination of those not averaged over."""

    codes: dict[str, Ints]
    weights: Floats

    def rows(self, rows: Any) -> "Cells":
        return Cells({name: codes[rows] for name, codes in self.codes.items()}, self.weights[rows])

    def margin(self, names: Iterable[str]) -> "Cells":
        """The combinations of these variables alone, with the weights summed over the others."""
        kept = Cells({name: self.codes[name] for name in names if name in self.codes}, self.weights)
        numbers, first = combinations(kept.codes.values(), len(self.weights))
        return Cells(kept.rows(first).codes, np.bincount(numbers, self.weights).astype(np.float64))

    def crossed(self, other: "Cells") -> "Cells":
        """Every row with every row of a table of other variables, weighted by the product of their weights."""
        own, others = len(self.weights), len(other.weights)
        checks.count("the number of combinations to average over", own * others, least=0, most=_MOST_POINTS)
        left, right = self.rows(np.arange(own).repeat(others)), other.rows(np.tile(np.arange(others), own))
        return Cells(left.codes | right.codes, left.weights * right.weights)

    def matched(self, other: "Cells", names: Sequence[str]) -> tuple[Ints, Ints]:
        """Numbers for the rows of both tables, which are equal where the rows agree on `names`."""
        both = [np.concatenate([self.codes[name], other.codes[name]]) for name in names]
        numbers = combinations(both, len(self.weights) + len(other.weights))[0]
        return numbers[: len(self.weights)], numbers[len(self.weights) :]


def crossed(tables: Iterable[Cells]) -> Cells:
    joint = Cells({}, np.ones(1))
    for table in tables:
        joint = joint.crossed(table)
    return joint
