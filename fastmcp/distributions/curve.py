"""A tail or density for known variance, tabulated once, and studentized for any degrees of freedom."""

from typing import NamedTuple

import numpy as np

from fastmcp._core.checks import Floats
from fastmcp.kernels.distributions import panels, studentized


def relative_cost(df: Floats) -> float:
    """Roughly how much longer a studentized value takes at the smallest of `df` than at a large one."""
    return 1 + 10 / float(np.fmin.reduce(df, axis=None, initial=np.inf))


class Curve(NamedTuple):
    """F(r), on the scale of a range: a falling tail decays like exp(-r^2 / 4)."""

    table: Floats
    shape: Floats

    @classmethod
    def from_logs(cls, logs: Floats, *, power: int, median: float, count: float, falls: bool) -> "Curve":
        """From log F at `panels.NODES`. F grows like r^power at 0, and comes from `count` normals."""
        sharpness = 30 * np.log(count) ** 2  # 1 / step^2 in log r that resolves the bend at the median
        table = panels.fit(logs - power * np.log(panels.NODES))
        return cls(table, np.array([power, median, sharpness, falls]))

    def log_mean(self, q: Floats, df: Floats) -> Floats:
        """log E[F(q S)], for flat arrays of positive, finite q."""
        logs = np.empty_like(q)
        studentized.log_means(*self, q, df, logs)
        return logs

    def solve(self, log_p: Floats, df: Floats) -> Floats:
        """The inverse of `log_mean`."""
        q = np.empty_like(log_p)
        studentized.solve(*self, log_p, df, q)
        return q
