"""The random tables of a power scenario, as data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Floats
from fastmcp._core.seeds import TablePurpose
from fastmcp.data.frames import as_column
from fastmcp.data.layout import Layout
from fastmcp.data.pairing import paired
from fastmcp.kernels.groups import decisions
from fastmcp.simulation.scenarios.errors import NORMAL, ErrorDistribution

MOST_OBSERVATIONS = 10**7  # in one table
_FURTHEST = 1e12  # standard deviations, at which an error keeps four digits


@dataclass(frozen=True)
class Tables:
    means: Floats
    sizes: Floats
    sds: Floats
    distribution: ErrorDistribution
    blocked: bool
    block_sd: float

    @classmethod
    def read(
        cls, means: Any, n: Any, sd: Any, distribution: ErrorDistribution, blocked: bool, block_sd: float
    ) -> "Tables":
        if isinstance(means, range) and len(means[: decisions.MOST_GROUPS + 1]) > decisions.MOST_GROUPS:
            raise ValueError(f"the number of means is past the limit of {decisions.MOST_GROUPS}")
        means, n, sd = paired(means=as_column(means), n=as_column(n), sd=as_column(sd))
        centres = checks.finite_floats("means", means).copy()
        if centres.ndim != 1:
            raise ValueError(f"means must be a list with a number for each group, not {means!r}")
        k = checks.count("the number of means", len(centres), 2, decisions.MOST_GROUPS)
        sizes, sds = _for_each_group("n", n, k), _for_each_group("sd", sd, k)
        checks.require("n", sizes, (sizes >= 1) & (sizes % 1 == 0), "whole numbers of at least 1")
        checks.require("sd", sds, sds > 0, "positive")
        checks.count("the sum of n", float(sizes.sum()), most=MOST_OBSERVATIONS)
        if centres.max() / _FURTHEST - centres.min() / _FURTHEST > sds.max():
            raise ValueError("means lie over 1e12 sd apart, where rounding would swamp the errors")
        if sizes.max() < 2:
            raise ValueError("n is 1 in every group, which leaves no error degrees of freedom")
        if blocked and sizes.min() < sizes.max():
            raise ValueError("complete blocks need one n for all groups")
        return cls(centres, sizes, sds, distribution, bool(blocked), checks.non_negative("block_sd", block_sd))

    @property
    def df(self) -> float:
        k = len(self.sizes)
        return float((k - 1) * (self.sizes[0] - 1) if self.blocked else self.sizes.sum() - k)

    @property
    def in_kernel(self) -> bool:
        """Whether the kernels can draw the tables."""
        return self.distribution.sampler is None

    @property
    def sufficient(self) -> bool:
        """Whether the means and the pooled variance are drawn first, and the observations only if needed."""
        is_normal = self.distribution.sampler is None and self.distribution.code == NORMAL.code
        return is_normal and self.sds.min() == self.sds.max()

    @property
    def rounding_shows(self) -> bool:
        """In the tables as data. The fused kernel measures the means from the first."""
        return bool(np.abs(self.means).max() / _FURTHEST > self.sds.max())

    @property
    def design(self) -> Layout:
        return self.layout(np.empty((0, 0)))

    def layout(self, values: Floats) -> Layout:
        labels, ends = tuple(range(len(self.means))), self.sizes.astype(np.int64).cumsum()
        return Layout(labels, values, ends, self.sizes[None], (len(values),), self.blocked)

    def draw(self, key: int, replicates: range) -> Layout:
        counts = self.sizes.astype(int)
        errors = self.distribution.draw(key, replicates, TablePurpose.ERRORS, int(counts.sum()))
        values = np.repeat(self.means, counts) + np.repeat(self.sds, counts) * errors
        if self.blocked:
            effects = self.block_sd * NORMAL.draw(key, replicates, TablePurpose.BLOCK_EFFECTS, counts[0])
            values += np.tile(effects, len(counts))
        return self.layout(values)

    def as_data(self, row: Floats) -> Any:
        """One table as `compare` takes it: (groups, n) for equal sizes, else a list of groups."""
        groups = [group[0].copy() for group in self.layout(row[None]).groups()]
        return np.array(groups) if self.sizes.min() == self.sizes.max() else groups


def _for_each_group(name: str, value: Any, k: int) -> Floats:
    values = checks.finite_floats(name, value)
    if values.shape not in ((), (k,)):
        raise ValueError(f"{name} must be one number, or one for each of the {k} groups, not {value!r}")
    return np.full(k, values)
