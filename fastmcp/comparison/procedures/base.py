"""What a pairwise procedure must define, and what it gets for free."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Floats, Ints
from fastmcp.comparison.omnibus import TestResult, f_test
from fastmcp.data.layout import Layout
from fastmcp.inference.summary import Summary, summarise
from fastmcp.kernels.groups import moments

FAMILYWISE = "Controls the familywise error rate."

PROCEDURES: dict[str, type["Procedure"]] = {}


class Limits(NamedTuple):
    """Critical values in a form that kernels/groups/decisions.py reads."""

    kind: int
    values: Floats  # (2, pairs)

    @classmethod
    def of(cls, kind: int, k: int, first: Any, second: Any = 0.0) -> "Limits":
        values = np.zeros((2, k * (k - 1) // 2))
        values[0, : np.size(first)], values[1, : np.size(second)] = np.ravel(first), np.ravel(second)
        return cls(kind, values)


@dataclass(frozen=True)
class Procedure(ABC):
    """A subclass's further fields are its options in `compare`. Arrays lead with an axis of tables."""

    name: ClassVar[str]
    title: ClassVar[str]
    controls: ClassVar[str] = FAMILYWISE
    has_intervals: ClassVar[bool] = True
    tests_all_pairs: ClassVar[bool] = True
    pooled: ClassVar[bool] = True  # whether means, sizes, MSE and df are all that it needs

    labels: tuple[Hashable, ...]
    blocked: bool

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            PROCEDURES[cls.name] = cls

    def check(self, layout: Layout) -> None:  # noqa: B027
        """Raise unless the procedure applies to the layout's design."""

    def summarise(self, layout: Layout, n_jobs: int | None) -> Summary:
        self.check(layout)
        return summarise(layout, n_jobs)

    def omnibus(self, summary: Summary) -> TestResult:
        return f_test(summary, "Two-way ANOVA" if self.blocked else "ANOVA")

    def mean_errors(self, summary: Summary) -> Floats:
        """The standard error of each mean."""
        return summary.sd / np.sqrt(summary.sizes)

    def pair_errors(self, summary: Summary) -> Floats:
        errors = self.mean_errors(summary)
        return np.hypot(errors[:, :, None], errors[:, None])

    def statistic(self, summary: Summary) -> Floats:
        t = np.empty((summary.tables, summary.k, summary.k))
        moments.t_matrix(summary.moments, self.mean_errors(summary), t)
        return t

    @abstractmethod
    def pvalue(self, summary: Summary) -> Floats:
        """The adjusted p-values, (tables, groups, groups)."""

    def critical(self, summary: Summary, alpha: float) -> Any:
        """The |t| from which each pair can differ, broadcast against the pairs; NaN if no one value decides."""
        return np.nan

    def interval(self, summary: Summary, alpha: float) -> tuple[Floats, Floats]:
        differences = summary.differences()
        reach = self.critical(summary, alpha) * self.pair_errors(summary) if self.has_intervals else np.nan
        reach = np.where(np.eye(summary.k, dtype=bool) & self.has_intervals, 0.0, reach)
        return differences - reach, differences + reach

    def limits(self, design: Summary, alpha: float) -> Limits | None:
        """What decides every table with the sizes and df of the one table `design`, if anything does."""
        return None


def build_procedure(method: str, labels: tuple[Hashable, ...], blocked: bool, **options: Any) -> Procedure:
    """Options that are None keep their defaults."""
    kind = checks.lookup("method", method, PROCEDURES)
    given = {option: value for option, value in options.items() if value is not None}
    for option in given:
        if option not in _options_of(kind):
            takers = [name for name, other in PROCEDURES.items() if option in _options_of(other)]
            where = f"applies to {', '.join(takers)}" if takers else "is an option of no method"
            raise ValueError(f"{option}= {where}, not to {method}")
    return kind(labels, blocked, **given)


def _options_of(kind: type[Procedure]) -> list[str]:
    return [field.name for field in fields(kind)][len(fields(Procedure)) :]


@functools.lru_cache(maxsize=8)
def pairs_of(k: int) -> tuple[Ints, Ints]:
    first, second = np.triu_indices(k, 1)
    return first, second


def on_pairs(pvalues_of: Callable[[Floats], Floats], t: Floats) -> Floats:
    """The symmetric matrix of p-values that `pvalues_of` gives for the (tables, pairs) absolute values of t."""
    first, second = pairs_of(t.shape[1])
    p = np.ones(t.shape)
    p[:, first, second] = p[:, second, first] = pvalues_of(np.abs(t[:, first, second]))
    return p


def flat_pair(x: Floats, df: Floats) -> tuple[Floats, Floats]:
    """Both broadcast to the shape of x and flattened, as the distributions take them."""
    spread = np.empty(x.shape)
    spread[...] = df
    return x.ravel(), spread.ravel()
