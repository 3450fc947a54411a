"""The (tables, groups, groups) matrices of a comparison, worked out within the memory and threads that it has."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmcp._core import memory
from fastmcp._core.checks import Flags, Floats
from fastmcp._core.pieces import run_pieces
from fastmcp._core.registry import is_built_in
from fastmcp.distributions.curve import relative_cost
from fastmcp.inference.adjustments.base import Adjustment, checked_pvalues, half_widths
from fastmcp.inference.deciding import decide
from fastmcp.inference.estimates import Estimates
from fastmcp.inference.hypotheses import Pairs
from fastmcp.inference.tests import Tests

# Rough times for one cell of a matrix, which decide whether threads would pay.
_DIFFERENCE_SECONDS = 3e-9
_STATISTIC_SECONDS = 5e-9
_PVALUE_SECONDS = 2e-7
_SHARED_CRITICAL_SECONDS = 3e-8
_OWN_CRITICAL_SECONDS = 1e-6  # where the degrees of freedom vary, each critical value is solved by itself


class Pairwise(NamedTuple):
    """Computes what `Comparison` shows. It keeps no results, and its batch is flat."""

    estimates: Estimates
    hypotheses: Pairs
    adjustment: Adjustment
    alpha: float
    method: str  # for messages
    n_jobs: int | None

    @property
    def is_separable(self) -> bool:
        """Whether a pair can be adjusted without the statistics of the others, and so a few rows at a time."""
        return self.adjustment._separable and is_built_in(type(self.adjustment))

    def difference(self) -> Floats:
        """Of all pairs, whether they are tested or not."""
        groups = np.arange(self.hypotheses.groups)

        def matrices(tests: Tests) -> Floats:
            if tests.has_parts:
                return tests.as_matrices(lambda part: part.estimate, diagonal=0.0, sign=-1.0, in_parts=True)
            return tests.estimates.differences(groups[:, None], groups[None])

        return self._in_pieces("difference", matrices, _DIFFERENCE_SECONDS, Pairs(len(groups)))

    def statistic(self) -> Floats:
        def matrices(tests: Tests) -> Floats:
            sign = -1.0 if tests.estimates.signed else 1.0
            return tests.as_matrices(lambda part: part.statistic, diagonal=0.0, sign=sign, in_parts=True)

        return self._in_pieces("statistic", matrices, _STATISTIC_SECONDS)

    def pvalue(self) -> Floats:
        return self._in_pieces("pvalue", self._pvalue_matrices, _PVALUE_SECONDS)

    def reject_by_critical_values(self) -> Flags | None:
        """The decisions without any p-value, or None where only p-values can give them."""
        if not is_built_in(type(self.adjustment)):
            return None
        return decide(self.estimates, self.hypotheses, self.adjustment, self.alpha, self.n_jobs)

    def reject_by_pvalues(self) -> Flags:
        """The decisions from p-values, of which only a piece is held at a time."""
        return self._in_pieces(
            "reject", lambda tests: self._pvalue_matrices(tests) <= self.alpha, _PVALUE_SECONDS, dtype=np.bool_
        )

    def ci_low(self) -> Floats:
        def matrices(tests: Tests) -> Floats:
            return tests.as_matrices(self.intervals_of, diagonal=0.0, sign=-1.0, in_parts=self.is_separable)

        return self._in_pieces("ci_low", matrices, self._critical_seconds)

    def critical_difference(self) -> Floats:
        def of_pairs(tests: Tests) -> Floats:
            return half_widths(self.adjustment.critical(self.adjustment._lent(tests), self.alpha), tests.se)

        def matrices(tests: Tests) -> Floats:
            return tests.as_matrices(of_pairs, diagonal=np.nan, in_parts=self.is_separable)

        return self._in_pieces("critical_difference", matrices, self._critical_seconds)

    def intervals_of(self, tests: Tests) -> tuple[Floats, Floats]:
        """The lower and upper limits, each (tables, hypotheses)."""
        return self.adjustment._intervals(tests, self.alpha)

    def pvalues_of(self, tests: Tests) -> Floats:
        """The adjusted p-values, (tables, hypotheses)."""
        return checked_pvalues(self.adjustment, tests, self.method)

    def _pvalue_matrices(self, tests: Tests) -> Floats:
        return tests.as_matrices(self.pvalues_of, diagonal=1.0, in_parts=tests.has_parts and self.is_separable)

    @property
    def _critical_seconds(self) -> float:
        return _OWN_CRITICAL_SECONDS if self.estimates.df.size > 1 else _SHARED_CRITICAL_SECONDS

    def _in_pieces(
        self,
        field: str,
        matrices: Callable[[Tests], NDArray[Any]],
        seconds_for_cell: float,
        hypotheses: Pairs | None = None,
        dtype: type = np.float64,
    ) -> NDArray[Any]:
        """Apply `matrices` to pieces of the batch, on threads."""
        tests = Tests(self.estimates, self.hypotheses if hypotheses is None else hypotheses)
        tables, k = self.estimates.tables, self.hypotheses.groups
        if tables == 1:
            return matrices(tests)
        memory.require(field, tables * k * k * np.dtype(dtype).itemsize)
        out: NDArray[Any] = np.empty((tables, k, k), dtype)

        def work(piece: slice) -> None:
            out[piece] = matrices(tests.take(piece))

        n_jobs = self.n_jobs if is_built_in(type(self.adjustment)) else 1  # a user's need not be thread-safe
        run_pieces(work, tables, seconds_for_cell * k * k * relative_cost(self.estimates.df), n_jobs)
        return out
