"""Estimates as users hold them: with labels, in the shape of their batch, and perhaps in several families."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastmcp._core import checks, memory
from fastmcp._core.checks import Floats, Ints
from fastmcp._core.results import Report, Result, Table, frozen, label_array
from fastmcp._core.threads import cached_property
from fastmcp.comparison.estimate_inputs import by_table, read_correlated, read_df, read_independent
from fastmcp.comparison.families import Family, Solution
from fastmcp.comparison.naming import UNNAMED, Named, Naming, missing_note
from fastmcp.data.frames import as_column, name_of
from fastmcp.distributions.classical import t_quantile
from fastmcp.inference import estimates as flat
from fastmcp.inference.adjustments.base import half_widths
from fastmcp.inference.aliasing import Aliasing
from fastmcp.inference.correlated import Correlated

_ALPHA = 0.05  # of the printed intervals


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Estimates(Named, Result):
    """Values with their covariance, for `compare` and `contrasts`. They print with 95% intervals, one by one.

    Parameters
    ----------
    values
        A sequence, a mapping or a series; or, for a batch, an array shaped (..., estimates) or a frame with a row
        for each table. At most 5,000 estimates.
    cov
        (estimates, estimates), or with leading axes that broadcast against the batch. A frame is read by its
        labels, and may hold more than `values` does. It may be singular.
    df
        The degrees of freedom of `cov`: one number, or one for each table. Infinity gives z tests.
    labels
        Names for the estimates, or their own names in another order.

    Attributes
    ----------
    labels, values, se
        Each estimate's name, value and standard error. What a model cannot estimate is NaN.
    cov, df
        The covariance of the values, and its degrees of freedom.
    response, by, levels
        The name of what was measured. For marginal means, also the factors that split them into families, and the
        levels of those, which run along the last axis of the batch.

    Examples
    --------
    >>> import fastmcp as fm
    >>> estimates = fm.Estimates([1.0, 2.5], [[0.25, 0.1], [0.1, 0.16]], df=12, labels=["sham", "drug"])
    >>> estimates.se
    array([0.5, 0.4])
    """

    labels: tuple[Hashable, ...]
    _families: tuple[Family, ...]
    _solutions: dict[int, Solution]  # of the levels that have a value which cannot be estimated by itself
    _batch_shape: tuple[int, ...]
    _naming: Naming
    _sizes: Floats | None  # (levels or 1, estimates)
    _mse: Floats | None  # shaped like the batch without its levels
    _mse_df: float

    def __init__(self, values: Any, cov: Any, df: ArrayLike = np.inf, labels: Sequence[Hashable] | None = None) -> None:
        held, names, batch_shape = read_correlated(values, cov, df, labels)
        vars(self).update(vars(Estimates._of([Family.whole(held)], names, batch_shape, _naming_of(values))))

    @staticmethod
    def independent(values: Any, se: Any, df: ArrayLike = np.inf, *, separate: bool = False) -> "Estimates":
        """Make estimates that are independent of each other.

        Parameters
        ----------
        values, se
            The estimates and their standard errors.
        df
            The degrees of freedom: one number, or one for each table. With `separate`, one for each value.
        separate
            Whether each value has its own estimate of its error. A pair or a contrast then gets Welch and
            Satterthwaite's degrees of freedom.

        Returns
        -------
        Estimates
            For `compare` and `contrasts`.
        """
        held, names, batch_shape = read_independent(values, se, df, checks.flag("separate", separate, lenient=True))
        return Estimates._of([Family.whole(held)], names, batch_shape, _naming_of(values))

    @staticmethod
    def tested(values: ArrayLike, statistic: ArrayLike, pvalue: ArrayLike) -> "Estimates":
        """For a procedure of your own: values that only describe the groups, with a test of each hypothesis.

        Parameters
        ----------
        values
            Shaped (tables, groups).
        statistic, pvalue
            The statistic and the unadjusted p-value, both shaped (tables, hypotheses).

        Returns
        -------
        Estimates
            What the procedure's `estimate` returns.
        """
        held = flat.Estimates.tested(values, statistic, pvalue)
        return Estimates._of([Family.whole(held)], tuple(range(held.k)), (held.tables,))

    @staticmethod
    def _of_model(
        values: Floats,
        cov: Floats,
        df: float,
        labels: tuple[Hashable, ...],
        naming: Naming,
        *,
        sd: ArrayLike = 1.0,
        aliasing: Aliasing | None = None,
        sizes: ArrayLike | None = None,
        mse: ArrayLike | None = None,
        mse_df: float = np.nan,
    ) -> "Estimates":
        """A model's means, (..., levels, groups), which are NaN in every table if it has no such mean.

        The covariance is `sd` squared times `cov`, (levels, groups, groups), which may lead with the batch's axes.
        `sd` and `mse` are shaped like the batch, and `sizes` is (levels, groups). Without `by` there is no axis of
        levels in any of them. `aliasing`, which always has that axis, tells which of the numbers are arbitrary.
        """
        outer, levels, k = naming.outer_shape(values.shape[:-1]), len(naming.levels) or 1, len(labels)
        by_level, covs = values.reshape(-1, levels, k), cov.reshape(-1, levels, k, k)
        scale, freedom = by_table("sd", checks.finite_floats("sd", sd), outer, ()).reshape(-1, 1), read_df(df, outer)
        families, solutions = [], {}
        for level in range(levels):
            defined = np.flatnonzero(~np.isnan(by_level[0, level]))
            centres = checks.finite_floats("the means", by_level[:, level, defined])
            unscaled = checks.finite_floats("their covariance", covs[:, level, defined[:, None], defined])
            held = Correlated(centres, unscaled, scale, freedom)
            if aliasing is None or (own := aliasing.take((level, defined))).estimable.all():
                families.append(Family(defined, held))
            else:
                families.append(Family(defined[own.estimable], held.among(np.flatnonzero(own.estimable))))
                solutions[level] = Solution(defined, held, own)
        counts = None if sizes is None else np.array(sizes, np.float64).reshape(levels, k)
        made = Estimates._of(families, labels, values.shape[:-1], naming, counts)
        vars(made).update(_solutions=solutions)
        if mse is not None:
            vars(made).update(_mse=np.broadcast_to(mse, outer).astype(np.float64), _mse_df=mse_df)
        return made

    @staticmethod
    def _of(
        families: Sequence[Family],
        labels: tuple[Hashable, ...],
        batch_shape: tuple[int, ...],
        naming: Naming = UNNAMED,
        sizes: Floats | None = None,
    ) -> "Estimates":
        """Wrap families that are already checked, without the public constructor."""
        made = object.__new__(Estimates)
        vars(made).update(labels=labels, _families=tuple(families), _batch_shape=batch_shape, _naming=naming)
        vars(made).update(_solutions={}, _sizes=sizes, _mse=None, _mse_df=np.nan)
        return made

    @cached_property
    def values(self) -> Floats:
        """The estimates, shaped (..., estimates). NaN where one cannot be estimated."""
        return self._joined([family.estimates.values for family in self._families])

    @cached_property
    def se(self) -> Floats:
        return self._joined([family.estimates.se for family in self._families])

    @cached_property
    def df(self) -> Any:
        """The degrees of freedom: one number, one for each table or, with separate errors, one for each value."""
        df = self._families[0].estimates.df
        if df.shape[1] > 1:
            return self._joined([df])
        return df.item() if df.size == 1 else frozen(df.reshape(self._batch_shape))

    @cached_property
    def cov(self) -> Floats:
        """The covariance, shaped (..., estimates, estimates)."""
        k, covs = len(self.labels), [family.estimates.covariance() for family in self._families]
        shape = max(map(len, covs)), len(covs), k, k
        memory.require("cov", 8 * math.prod(shape))
        out = np.full(shape, np.nan)
        for level, (family, cov) in enumerate(zip(self._families, covs, strict=True)):
            out[:, level, family.kept[:, None], family.kept] = cov
        tables = self._families[0].estimates.tables
        return frozen(np.broadcast_to(out, (tables, *shape[1:])).reshape(*self._batch_shape, k, k))

    def _joined(self, by_family: list[Floats]) -> Floats:
        """The families' arrays as one, shaped (..., estimates), with NaN for what they leave out."""
        out = np.full((self._families[0].estimates.tables, len(by_family), len(self.labels)), np.nan)
        for level, (family, entries_of_family) in enumerate(zip(self._families, by_family, strict=True)):
            out[:, level, family.kept] = entries_of_family
        return frozen(out.reshape(*self._batch_shape, len(self.labels)))

    def _half_widths(self, alpha: float) -> Floats:
        """The half-width of each value's own interval."""
        return half_widths(self._joined([t_quantile(alpha, each.df, 2) for _, each in self._families]), self.se)

    def _estimable(self, level: int, weights: Floats) -> tuple[Ints, Family]:
        """The rows of (contrasts, labels) weights that can be estimated at a level, and a family to take them of."""
        family, solution = self._families[level], self._solutions.get(level)
        rows = family.estimable(weights)
        if solution and len(more := solution.estimable(weights)) > len(rows):
            return more, solution.family_under(weights[more])
        return rows, family

    def _has_pairs_of_missing(self) -> bool:
        """Whether two values that cannot be estimated have a difference that can."""
        return any(solution.aliasing.has_cancelling_pair() for solution in self._solutions.values())

    def _missing(self) -> list[str]:
        """The names of what cannot be estimated."""
        return [
            f"{label} at {self._naming.heading(level)}" if self.by else str(label)
            for level, family in enumerate(self._families)
            for label in np.delete(label_array(self.labels), family.kept)
        ]

    def _table(self) -> Table:
        df, half_width = self._joined([each.df for _, each in self._families]), self._half_widths(_ALPHA)
        columns = {"estimate": self.values, "se": self.se, "df": df}
        columns |= {"ci_low": self.values - half_width, "ci_high": self.values + half_width}
        return self._naming.listed(self._batch_shape, "group", self.labels, columns)

    def _report(self) -> Report:
        title = f"Estimates{self._naming.subject('of')}, with {1 - _ALPHA:.0%} intervals"
        shown = ~np.isnan(self.values.ravel())
        rows = {name: np.asarray(column)[shown] for name, column in self._table().items()}
        return [title, rows, *missing_note(self._missing()), *self._naming.notes]


def _naming_of(values: Any) -> Naming:
    """A series gives its name to the response."""
    return Naming(name_of(as_column(values)))
