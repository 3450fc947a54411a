"""Which linear functions a model can estimate, when some of its columns are combinations of others."""

from typing import Any, NamedTuple

import numpy as np

from fastmcp._core.checks import Flags, Floats


class Aliasing(NamedTuple):
    """A function is estimable if it obeys every linear relation that the model's columns obey."""

    excess: Floats  # (..., functions, relations): by how much each function breaks each relation
    slack: Floats  # the same: how much of that rounding could explain

    @property
    def estimable(self) -> Flags:
        return np.asarray((np.abs(self.excess) <= self.slack).all(axis=-1))

    def take(self, index: Any) -> "Aliasing":
        return Aliasing(self.excess[index], self.slack[index])

    def of_contrasts(self, weights: Floats) -> "Aliasing":
        """The aliasing of contrasts with (contrasts, functions) weights. The functions' excesses may cancel."""
        weights = np.where(self.estimable, 0, weights)  # whose slack could hide another's excess
        return Aliasing(weights @ self.excess, np.abs(weights) @ self.slack)

    def has_cancelling_pair(self) -> bool:
        """Whether two functions that are not estimable have a difference that is."""
        excess, slack = self.take(~self.estimable)
        order = np.argsort(excess @ np.sin(np.arange(1, excess.shape[1] + 1)))  # equal rows become neighbours
        excess, slack = excess[order], slack[order]
        return bool(Aliasing(excess[1:] - excess[:-1], slack[1:] + slack[:-1]).estimable.any())
