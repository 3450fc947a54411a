"""Critical values in the form that kernels/groups/decisions.py reads."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastmcp._core.checks import Floats, Ints
from fastmcp.inference.hypotheses import Hypotheses, Pairs
from fastmcp.kernels.groups import decisions


class Limits(NamedTuple):
    kind: int
    values: Floats  # (2, pairs)

    @classmethod
    def of(cls, kind: int, groups: int, first_row: Any, second_row: Any = 0.0) -> "Limits":
        values = np.zeros((2, math.comb(groups, 2)))
        values[0, : np.size(first_row)] = np.ravel(first_row)
        values[1, : np.size(second_row)] = np.ravel(second_row)
        return cls(kind, values)

    @classmethod
    def of_one_value(cls, pairs: Hypotheses, critical: float) -> "Limits":
        """Where one critical value decides every pair that is tested."""
        assert isinstance(pairs, Pairs)
        if pairs.tests_all_pairs:
            return cls.of(decisions.SYMMETRIC, pairs.groups, critical)
        orientation = pairs.orientation()
        tested, rejecting_sign = orientation != 0, orientation * pairs.direction
        below = np.where(tested & (rejecting_sign <= 0), -critical, -np.inf)
        above = np.where(tested & (rejecting_sign >= 0), critical, np.inf)
        return cls.of(decisions.BOUNDED, pairs.groups, below, above)


def stack_limits(limits: Sequence[Limits]) -> tuple[Ints, Floats]:
    return np.array([each.kind for each in limits]), np.array([each.values for each in limits])
