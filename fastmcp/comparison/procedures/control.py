"""Comparisons with one group: a named control, or the best."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Flags, Floats
from fastmcp.comparison.procedures.base import Limits, Procedure, flat_pair, pairs_of
from fastmcp.distributions.dunnett import DunnettDistribution
from fastmcp.inference.summary import Summary
from fastmcp.kernels.groups import decisions

_SIGNS = {"two-sided": 0, "greater": 1, "less": -1}


def _by_sizes(
    summary: Summary, control: int, two_sided: bool, apply: Callable[[DunnettDistribution, Any], Floats]
) -> Floats:
    """Join the rows that `apply(law, tables)` gives for each set of tables with the same sizes."""

    def law(sizes: Floats) -> DunnettDistribution:
        return DunnettDistribution(int(sizes[control]), tuple(sorted(map(int, np.delete(sizes, control)))), two_sided)

    if len(summary.sizes) == 1:
        return apply(law(summary.sizes[0]), slice(None))
    patterns, codes = np.unique(summary.sizes, axis=0, return_inverse=True)
    rows = [apply(law(sizes), codes.ravel() == code) for code, sizes in enumerate(patterns)]
    return np.concatenate(rows)[np.argsort(np.argsort(codes.ravel(), kind="stable"))]


def _tail(summary: Summary, control: int, two_sided: bool, t: Floats) -> Floats:
    df = np.broadcast_to(summary.df, t.shape)
    t = np.where((t == 0) & (summary.sd == 0), -np.inf, t)  # equal constants have p = 1 on one side too
    return _by_sizes(
        summary, control, two_sided, lambda law, at: law.sf(*flat_pair(t[at], df[at])).reshape(t[at].shape)
    )


def _quantile(summary: Summary, control: int, two_sided: bool, alpha: float) -> Floats:
    """(1 or tables, 1)."""
    df = np.broadcast_arrays(summary.df, summary.sizes[:, :1])[0].ravel()
    return _by_sizes(summary, control, two_sided, lambda law, at: law.isf(alpha, df[at].copy())[:, None])


def _matrix(against: Floats, mirrored: Floats, is_reference: Flags, diagonal: float) -> Floats:
    """Put `against` in the reference group's column and `mirrored` in its row. Other pairs are NaN."""
    matrix = np.where(is_reference[:, :, None], mirrored[:, None], np.nan)
    matrix = np.where(is_reference[:, None], against[:, :, None], matrix)
    return np.where(np.eye(against.shape[1], dtype=bool), diagonal, matrix)


@dataclass(frozen=True)
class Dunnett(Procedure):
    name, title, tests_all_pairs = "dunnett", "Dunnett's comparisons with a control", False
    controls = "Controls the familywise error rate over the comparisons with the control."

    control: Hashable = None
    alternative: str = "two-sided"

    def __post_init__(self) -> None:
        checks.one_of("alternative", self.alternative, _SIGNS)
        if self.control is not None and self.control not in self.labels:
            raise ValueError(f"unknown control {self.control!r}; the groups are {', '.join(map(repr, self.labels))}")

    @property
    def _index(self) -> int:
        return 0 if self.control is None else self.labels.index(self.control)

    def is_reference(self, summary: Summary) -> Flags:
        return np.equal(np.arange(summary.k)[None], self._index)

    def pvalue(self, summary: Summary) -> Floats:
        sign, t = _SIGNS[self.alternative], self.statistic(summary)[:, :, self._index]
        p = _tail(summary, self._index, not sign, sign * t if sign else np.abs(t))
        return _matrix(p, p, self.is_reference(summary), 1.0)

    def critical(self, summary: Summary, alpha: float) -> Any:
        return _quantile(summary, self._index, self.alternative == "two-sided", alpha)[:, :, None]

    def interval(self, summary: Summary, alpha: float) -> tuple[Floats, Floats]:
        low, high = (bound[:, :, self._index] for bound in super().interval(summary, alpha))
        low = np.full_like(low, -np.inf) if self.alternative == "less" else low
        high = np.full_like(high, np.inf) if self.alternative == "greater" else high
        reference = self.is_reference(summary)
        return _matrix(low, -high, reference, 0.0), _matrix(high, -low, reference, 0.0)

    def limits(self, design: Summary, alpha: float) -> Limits:
        first, second = pairs_of(design.k)
        critical, sign = self.critical(design, alpha).item(), _SIGNS[self.alternative]
        facing = (second == self._index).astype(int) - (first == self._index)  # the sign of t where a group leads
        below = np.where((facing != 0) & (facing * sign <= 0), -critical, -np.inf)
        above = np.where((facing != 0) & (facing * sign >= 0), critical, np.inf)
        return Limits.of(decisions.BOUNDED, design.k, below, above)


@dataclass(frozen=True)
class ComparisonsWithTheBest(Procedure):
    """Hsu's constrained intervals for each mean less the best of the others (Hsu 1996, section 4.1).

    A group's test and interval stand at its pair with the best sample mean, the first of them if several tie.
    """

    name, title, tests_all_pairs = "mcb", "Hsu's comparisons with the best", False
    controls = "Controls the chance of ruling out the true best group; the intervals hold simultaneously."

    best: str = "largest"

    def __post_init__(self) -> None:
        checks.one_of("best", self.best, ("largest", "smallest"))

    @property
    def _sign(self) -> int:
        return 1 if self.best == "largest" else -1

    def is_reference(self, summary: Summary) -> Flags:
        best: Flags = np.arange(summary.k) == (self._sign * summary.centred_means()).argmax(axis=1)[:, None]
        return best

    def pvalue(self, summary: Summary) -> Floats:
        deficits = (-self._sign * self.statistic(summary)).max(axis=2)
        p = np.hstack([_tail(summary, group, False, deficits[:, [group]]) for group in range(summary.k)])
        return _matrix(p, p, self.is_reference(summary), 1.0)

    def distance_to_best(self, summary: Summary, alpha: float) -> tuple[Floats, Floats]:
        """Each group's interval, (tables, groups)."""
        critical = np.hstack([_quantile(summary, group, False, alpha) for group in range(summary.k)])
        leads, errors = self._sign * summary.differences(), self.pair_errors(summary)
        others = ~np.eye(summary.k, dtype=bool)
        high = np.where(others, leads + critical[:, :, None] * errors, np.inf).min(axis=2)
        rivals = others & ((high > 0) | (leads >= 0).all(axis=2))[:, None]
        low = np.where(rivals, leads - critical[:, None] * errors, np.inf).min(axis=2)
        low, high = np.minimum(low, 0.0), np.maximum(high, 0.0)
        return (low, high) if self._sign > 0 else (0.0 - high, 0.0 - low)

    def interval(self, summary: Summary, alpha: float) -> tuple[Floats, Floats]:
        (low, high), reference = self.distance_to_best(summary, alpha), self.is_reference(summary)
        return _matrix(low, 0.0 - high, reference, 0.0), _matrix(high, 0.0 - low, reference, 0.0)
