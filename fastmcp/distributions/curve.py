"""A tail or density for known variance, tabulated once, and studentized for any degrees of freedom."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastmcp._checks import Floats
from fastmcp._threads import run_pieces
from fastmcp.kernels import panels, studentized


class Curve(NamedTuple):
    """F(r), on the scale of a range: a falling tail decays like exp(-r^2 / 4)."""

    table: Floats
    shape: Floats

    @classmethod
    def from_logs(cls, logs: Floats, *, power: int, median: float, count: float, falls: bool) -> "Curve":
        """From log F at `panels.NODES`. F grows like r^power at 0, and is the law of `count` normals."""
        sharpness = 30 * np.log(count) ** 2  # 1 / step^2 in log r that resolves the bend at the median
        table = panels.fit(logs - power * np.log(panels.NODES))
        return cls(table, np.array([power, median, sharpness, falls]))

    def log_mean(self, q: Floats, df: Floats, n_jobs: int | None = 1) -> Floats:
        """log E[F(q S)], for flat arrays of positive, finite q."""
        return self._apply(studentized.log_means, q, df, 5e-7, n_jobs)

    def solve(self, log_p: Floats, df: Floats, n_jobs: int | None = 1) -> Floats:
        """The inverse of `log_mean`."""
        return self._apply(studentized.solve, log_p, df, 2e-6, n_jobs)

    def _apply(
        self, kernel: Callable[..., None], x: Floats, df: Floats, seconds_each: float, n_jobs: int | None
    ) -> Floats:
        out = np.empty_like(x)
        run_pieces(lambda part: kernel(*self, x[part], df[part], out[part]), len(x), seconds_each, n_jobs)
        return out
