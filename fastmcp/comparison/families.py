"""What can be estimated at one level of `by`."""

from typing import NamedTuple

import numpy as np

from fastmcp._core.checks import Floats, Ints
from fastmcp.inference.aliasing import Aliasing
from fastmcp.inference.correlated import Correlated
from fastmcp.inference.estimates import Estimates


class Family(NamedTuple):
    """The estimates of one level of `by`, or all of them, without those that cannot be estimated."""

    kept: Ints  # their positions among the labels
    estimates: Estimates

    @classmethod
    def whole(cls, estimates: Estimates) -> "Family":
        return cls(np.arange(estimates.k), estimates)

    def estimable(self, weights: Floats) -> Ints:
        """The rows of (contrasts, labels) weights that touch no missing estimate."""
        return np.flatnonzero(~np.delete(weights, self.kept, axis=1).any(axis=1))


class Solution(NamedTuple):
    """A family with arbitrary numbers for what cannot be estimated, on which no estimable contrast depends."""

    defined: Ints  # their positions among the labels
    estimates: Correlated
    aliasing: Aliasing

    def estimable(self, weights: Floats) -> Ints:
        """The rows of (contrasts, labels) weights that do not depend on the arbitrary numbers."""
        rows = Family(self.defined, self.estimates).estimable(weights)
        return rows[self.aliasing.of_contrasts(weights[np.ix_(rows, self.defined)]).estimable]

    def family_under(self, weights: Floats) -> Family:
        """The estimates that these weights touch."""
        used = np.flatnonzero(weights[:, self.defined].any(axis=0))
        return Family(self.defined[used], self.estimates.among(used))
