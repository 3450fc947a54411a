"""A tail or density for known variance, tabulated once, and studentized for any degrees of freedom."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from fastmcp._core.checks import Floats
from fastmcp.kernels.distributions import panels, studentized

ROOT_2 = math.sqrt(2)  # from a t statistic to the scale of a range


def relative_cost(df: Floats) -> float:
    """Roughly how much longer a studentized value takes at the smallest of `df` than at a large one."""
    return 1 + 10 / float(np.fmin.reduce(df, axis=None, initial=np.inf))


class Curve(NamedTuple):
    """A tabulated function F(r) for known variance. r is on the scale of a range: a tail decays like exp(-r^2 / 4)."""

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
        return _in_rows(studentized.log_means, self, q, df)

    def solve(self, log_p: Floats, df: Floats) -> Floats:
        """The inverse of `log_mean`."""
        return _in_rows(studentized.solve, self, log_p, df)

    def blend(self, other: "Curve", df: Floats, other_df: Floats, weight: Floats, q: Floats) -> Floats:
        """The log p at which q is the weighted mean of the quantiles of two falling tails. `weight` is this one's."""
        return _in_rows(studentized.blend, (*self, *other), df, other_df, weight, q)


def _in_rows(kernel: Callable[..., None], curves: Iterable[Floats], *values: Floats) -> Floats:
    """Call a kernel on flat arrays of one length. The last value fills the spare lanes."""
    count = len(values[0])
    places = np.arange(count + -count % studentized.LANES).reshape(-1, studentized.LANES)
    out = np.empty(places.shape)
    kernel(*curves, *[each.take(places, mode="clip") for each in values], out)
    return out.ravel()[:count]
