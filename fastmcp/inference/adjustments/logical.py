"""Shaffer's (1986) step-down tests for any linear hypotheses.

Once i hypotheses are rejected, the next is tested at alpha over the most that can be true together, given that at
least i are false. The sets that can be the true ones are those that imply no other hypothesis, and no contradiction.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastmcp._core.checks import Floats, Ints
from fastmcp._core.interrupts import check_stop
from fastmcp._core.numerics import norm
from fastmcp.inference.adjustments.stepwise import Stepwise
from fastmcp.inference.hypotheses import Hypotheses
from fastmcp.inference.pvalues import Steps

MOST_SETS = 20_000
_MOST_PENDING_ENTRIES = 2**24  # of the matrices that wait to be searched
_ZERO = 1e-9  # what is left of a row of length 1 after elimination counts as 0 up to this


class Logical(Stepwise):
    """Shaffer's tests of the hypotheses that the rows of `weights`, (contrasts, groups), give `null`."""

    def __init__(self, weights: Floats, null: Floats) -> None:
        super().__init__("shaffer")
        self.most_true = most_true(weights, null)

    def rule(self, family: Hypotheses) -> Callable[[Floats, Any], Floats]:
        return Steps(lambda ranks, tests: self.most_true, step_up=False)


def are_independent(weights: Floats) -> bool:
    """Whether the contrasts are linearly independent. Any can then be true together, so Shaffer's tests are Holm's."""
    fits = len(weights) <= weights.shape[1]
    return bool(fits and np.linalg.matrix_rank(weights / norm(weights), tol=_ZERO) == len(weights))


def most_true(weights: Floats, null: Floats) -> Ints:
    """The most hypotheses that can be true together once 0, 1, 2 and so on are false. It is at least 1."""
    sizes = np.array(sorted(_sizes_of_true_sets(weights, null) | {1}))
    return np.asarray(sizes[np.searchsorted(sizes, np.arange(len(weights), 0, -1), side="right") - 1])


def _sizes_of_true_sets(weights: Floats, null: Floats) -> set[int]:
    """The sizes of the sets that can be exactly the true hypotheses.

    Each set grows by one hypothesis at a time. Eliminating that one's row shows which others it implies.
    """
    lengths = norm(weights)
    values = null[:, None] / lengths
    start = np.hstack([weights / lengths, values / (np.abs(values).max() or 1)])
    seen, sizes, pending = set(), set(), [start]
    while pending:
        check_stop()
        rows = pending.pop()
        free = np.linalg.norm(rows[:, :-1], axis=1)
        untried = free > _ZERO
        while untried.any():
            added = untried.argmax()
            pivot = rows[added] / free[added]
            left = rows - np.outer(rows[:, :-1] @ pivot[:-1], pivot)
            true = np.abs(left).max(axis=1) <= _ZERO
            untried &= ~true
            untried[added] = False
            if (key := true.tobytes()) not in seen:
                seen.add(key)
                sizes.add(int(true.sum()))
                pending.append(left)
        if len(seen) > MOST_SETS or len(pending) * start.size > _MOST_PENDING_ENTRIES:
            raise ValueError(
                f"shaffer would have to search more than {len(seen) - 1:,} sets of these {len(weights)} contrasts, "
                "which is past its limit; use 'step-down' or 'holm'"
            )
    return sizes
