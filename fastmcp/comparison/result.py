"""The result of `compare`."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastmcp._core import memory
from fastmcp._core.checks import Flags, Floats, Ints
from fastmcp._core.numerics import ratio
from fastmcp._core.results import Figure, FirstRows, Labelled, Report, Result, Table, frozen, label_array
from fastmcp._core.threads import cached_property
from fastmcp.comparison import estimates as public
from fastmcp.comparison.contrasts import ContrastFamily, Contrasts, contrast_matrix, tested_contrasts, with_alternative
from fastmcp.comparison.families import Family
from fastmcp.comparison.letters import TooManyLetters, compact_letters
from fastmcp.comparison.naming import UNNAMED, Named, Naming
from fastmcp.comparison.pairwise import Pairwise
from fastmcp.distributions.classical import t_quantile
from fastmcp.inference.adjustments.base import Adjustment, half_widths
from fastmcp.inference.estimates import Estimates
from fastmcp.inference.hypotheses import AgainstTheBest, ContrastMatrix, Pairs
from fastmcp.inference.means import PooledMeans, SeparateMeans
from fastmcp.inference.omnibus import TestResult
from fastmcp.inference.paired import PairedMeans
from fastmcp.inference.tests import Tests

if TYPE_CHECKING:
    import pandas as pd

_MOST_PRINTED_LETTERS = 100  # for one group
_MOST_KEPT_PVALUES = 2**25  # past this many, `reject` does not keep the p-values that it read


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(Named, Result):
    """The result of `compare`: which groups differ, and by how much.

    Pairwise results are shaped (..., groups, groups), and [i, j] is group i minus group j. Each is computed when it is
    first read. Pairs that the method does not test hold NaN, and are not rejected.

    Attributes
    ----------
    labels, sizes, means, se
        Each group's label, size, mean and standard error. For the methods on ranks, the means are mean ranks.
    difference, statistic
        The difference of each pair, and its test statistic.
    pvalue, reject
        The adjusted p-values, and whether each is at most `alpha`.
    ci_low, ci_high
        The confidence limits at the level 1 - alpha. They are NaN if the method has none.
    critical_difference
        The difference from which a pair can be significant, or NaN where no one value decides.
    letters
        A mapping from labels to letters. Two groups share a letter exactly when their pair is not rejected.
    omnibus
        The method's own test that all groups are equal.
    distance_to_best
        For "mcb", the limits of each mean less the best of the other means.
    mse, mse_df
        The mean square error and its degrees of freedom. They are NaN if the method pools no variance.
    standardised_difference
        `difference` in standard deviations.
    alpha, method, title, hypotheses
        The level, the procedure's name and heading, and the pairs that it tests.
    quantity, on_ranks, has_intervals, higher_is_better
        What `means` holds, whether those are ranks, whether there are intervals, and which end is the best.
    response, by, levels
        The name of what was measured. For marginal means, also the factors that split them into families, and the
        levels of those, which run along the last axis of the batch.
    """

    alpha: float
    method: str
    title: str
    labels: tuple[Hashable, ...]
    hypotheses: Pairs
    higher_is_better: bool | None = None  # None where neither the caller nor the data say
    _estimates: Estimates
    _adjustment: Adjustment
    _sizes: Floats  # (1 or tables, groups)
    _controls: str
    _caveat: str = ""
    _batch_shape: tuple[int, ...] = ()
    _n_jobs: int | None = 1
    _naming: Naming = UNNAMED
    _takes_own_omnibus: bool = True  # that of its estimates, if they have one

    @property
    def on_ranks(self) -> bool:
        return self._estimates.on_ranks

    @property
    def quantity(self) -> str:
        """What `means` holds: "mean", "trimmed mean" or "mean rank"."""
        return "mean rank" if self.on_ranks else self._estimates.quantity

    @property
    def has_intervals(self) -> bool:
        return self._adjustment.has_intervals and self._estimates.has_intervals

    @cached_property
    def means(self) -> Floats:
        """(..., groups). For the rank methods, mean ranks: 1 is the smallest value, unless `higher_is_better`."""
        if self._ranks_from_the_top:
            ranks = self._estimates.values
            middle = (ranks * self._sizes).sum(axis=1, keepdims=True) / self._sizes.sum(axis=1, keepdims=True)
            return self._shaped(np.rint(2 * middle) - ranks)  # which is the first rank plus the last
        return self._shaped(self._estimates.values)

    @cached_property
    def se(self) -> Floats:
        """The standard error of each mean, as the method takes it. NaN if it knows only those of differences."""
        return self._shaped(self._estimates.se)

    @property
    def sizes(self) -> NDArray[np.int64]:
        return self._shaped(np.broadcast_to(self._sizes.astype(np.int64), (self._estimates.tables, len(self.labels))))

    @cached_property
    def mse(self) -> Any:
        """The mean square error: a float, or shaped like the batch. NaN if the method pools no variance."""
        with np.errstate(over="ignore"):
            return self._of_each_table(np.square(self._pooled_error[0]))

    @cached_property
    def mse_df(self) -> Any:
        """The degrees of freedom of `mse`."""
        return self._of_each_table(self._pooled_error[1])

    @cached_property
    def standardised_difference(self) -> Floats:
        """`difference` over the root of `mse`, or else of the mean of the pair's own variances. NaN without either."""
        sd = self._pooled_error[0][:, :, None]
        if type(self._estimates) in (SeparateMeans, PairedMeans):
            own = self._estimates.own_se() * np.sqrt(self._sizes / 2)
            sd = np.hypot(own[:, :, None], own[:, None])
        difference = self.difference.reshape(-1, *self.difference.shape[-2:])
        return self._shaped(np.where(np.isnan(sd), np.nan, ratio(difference, sd)))

    def group_table(self) -> "pd.DataFrame":
        """The table for a paper: each group's size, mean, standard error, interval and letters.

        Each interval holds by itself, at the level 1 - alpha. What the method does not give is NaN, or None for
        letters. The column `mean` is `trimmed_mean` or `mean_rank` where `quantity` says so.

        Returns
        -------
        DataFrame
            A row for each group.

        Examples
        --------
        >>> import fastmcp as fm
        >>> fm.compare({"a": [1, 2, 3], "b": [2, 3, 4], "c": [6, 7, 8]}).group_table().round(2)
          group  n  mean    se  ci_low  ci_high letters
        0     a  3   2.0  0.58    0.59     3.41       b
        1     b  3   3.0  0.58    1.59     4.41       b
        2     c  3   7.0  0.58    5.59     8.41       a
        """
        import pandas as pd

        letters = np.stack(list(self.letters.values()), axis=-1) if self.hypotheses.tests_all_pairs else None
        table = pd.DataFrame(dict(self._group_columns(letters))).infer_objects()
        return table.rename(columns={"mean": self.quantity.replace(" ", "_")})

    def _group_columns(self, letters: NDArray[Any] | None) -> Table:
        se, half_width = self._errors_of_means()
        columns: dict[str, Any] = {"n": self.sizes, "mean_rank" if self.on_ranks else "mean": self.means, "se": se}
        columns |= {"ci_low": self.means - half_width, "ci_high": self.means + half_width, "letters": letters}
        return self._naming.listed(self._batch_shape, "group", self.labels, columns)

    @cached_property
    def omnibus(self) -> TestResult:
        """The test that any groups differ: ANOVA, Welch, Wald, Kruskal-Wallis, Friedman, or the strongest pair."""
        own = self._estimates.omnibus() if self._takes_own_omnibus else None
        return (own or self._strongest_pair())._shaped(self._batch_shape)

    @cached_property
    def difference(self) -> Floats:
        return self._as_shown(self._pairwise.difference())

    @cached_property
    def statistic(self) -> Floats:
        """The difference over its standard error."""
        return self._as_shown(self._pairwise.statistic())

    @cached_property
    def pvalue(self) -> Floats:
        return self._as_shown(self._pairwise.pvalue())

    @cached_property
    def reject(self) -> Flags:
        """Exactly `pvalue <= alpha`. A batch is decided from critical values, without the p-values."""
        cells = self._estimates.tables * len(self.labels) ** 2
        memory.require("reject", cells)
        if (reject := self._pairwise.reject_by_critical_values()) is not None:
            return self._shaped(reject)
        if cells <= _MOST_KEPT_PVALUES or "pvalue" in vars(self):
            return frozen(self.pvalue <= self.alpha)
        return self._as_shown(self._pairwise.reject_by_pvalues())

    @cached_property
    def ci_low(self) -> Floats:
        """With `ci_high`, intervals at the level 1 - alpha. NaN if the method has none."""
        if not self.has_intervals:
            shape = self._estimates.tables, len(self.labels), len(self.labels)
            memory.require("ci_low", 8 * math.prod(shape))
            return self._shaped(np.full(shape, np.nan))
        return self._as_shown(self._pairwise.ci_low())

    @cached_property
    def ci_high(self) -> Floats:
        memory.require("ci_high, with ci_low,", 16 * self._estimates.tables * len(self.labels) ** 2)
        return frozen(0.0 - self.ci_low.swapaxes(-1, -2))

    @cached_property
    def critical_difference(self) -> Floats:
        """The difference from which each pair can be significant. NaN if no one value decides, as for Holm."""
        return self._as_shown(self._pairwise.critical_difference())

    @cached_property
    def letters(self) -> Mapping[Hashable, Any]:
        """Each label's letters, an array of them for a batch. Groups share one unless their pair is rejected.

        It raises ValueError if a table needs more than 5,000 different letters.
        """
        reject = self.reject.reshape(-1, *self.reject.shape[-2:])
        letters = [compact_letters(*table) for table in zip(self._estimates.centred(), reject, strict=True)]
        columns = np.moveaxis(self._shaped(np.array(letters)), -1, 0) if self._batch_shape else letters[0]
        return Labelled(zip(self.labels, columns, strict=True))

    @cached_property
    def distance_to_best(self) -> tuple[Floats, Floats]:
        """For "mcb": the (..., groups) limits of each mean less the best of the other means."""
        if not isinstance(self.hypotheses, AgainstTheBest):
            raise AttributeError(f"distance_to_best belongs to method 'mcb', not to {self.method!r}")
        low, high = self._pairwise.intervals_of(Tests(self._estimates, self.hypotheses))
        return self._shaped(low), self._shaped(high)

    def contrasts(self, weights: Any) -> Contrasts:
        """Test planned contrasts as one family, under "single-step", "scheffe", "bonferroni", "sidak" or "t".

        After a one-sided comparison, the alternative is that each contrast is greater, or less, than 0.

        Parameters
        ----------
        weights
            One row of coefficients that sum to 0, several rows, or a mapping from names to rows. A row is a sequence in
            the order of the groups, or a mapping from some of their labels.

        Returns
        -------
        Contrasts
            The estimates, with their adjusted p-values and intervals.

        Examples
        --------
        >>> import fastmcp as fm
        >>> result = fm.compare({"a": [1, 2, 3], "b": [2, 3, 4], "c": [6, 7, 8]}, method="scheffe")
        >>> result.contrasts({"c against the rest": [-0.5, -0.5, 1]}).estimate
        array([4.5])
        """
        if not (self._adjustment._serves_contrasts and self.has_intervals):
            raise ValueError(
                f"contrasts need one of the methods single-step, scheffe, bonferroni, sidak, t, not {self.method}; "
                "fastmcp.contrasts takes any comparison of means"
            )
        names, hypotheses = contrast_matrix(weights, self.labels)
        hypotheses = ContrastMatrix(hypotheses.weights, self.hypotheses.alternative)
        null = np.zeros(len(names))
        return Contrasts(
            title=f"{self.title} on planned contrasts",
            alpha=self.alpha,
            labels=names,
            null=null,
            **tested_contrasts(self._planned(hypotheses), len(names), self._batch_shape, self.alpha, n_jobs=1),
            _notes=(with_alternative(self._controls, hypotheses.alternative, null), self._caveat),
            _naming=self._naming,
            _shows_errors=False,
        )

    def _planned(self, contrasts: ContrastMatrix) -> list[ContrastFamily | None]:
        return [ContrastFamily(np.arange(len(contrasts)), Tests(self._estimates, contrasts), self._adjustment)]

    def _as_estimates(self) -> public.Estimates:
        """Its means, each with the error of its true size."""
        means = self._estimates
        if self.on_ranks or not means.has_intervals:
            raise ValueError(f"contrasts need means with standard errors, which {self.method} does not have")
        if isinstance(means, PooledMeans):
            means = PooledMeans(means.summary, means.blocked)
        sizes = self._sizes[:1] if (self._sizes == self._sizes[0]).all() else None
        return public.Estimates._of([Family.whole(means)], self.labels, self._batch_shape, self._naming, sizes)

    @property
    def _caveat_on_means(self) -> str:
        """The part of its caveat that also applies to other contrasts of its means."""
        return self._caveat

    @property
    def _pooled_error(self) -> tuple[Floats, Floats]:
        """The root of the MSE and its df, each (1 or tables, 1)."""
        if isinstance(self._estimates, PooledMeans) and not self.on_ranks:
            return self._estimates.sd, self._estimates.df
        return np.full((1, 1), np.nan), np.full((1, 1), np.nan)

    def _errors_of_means(self) -> tuple[Floats, Floats]:
        """Each mean's own standard error, and the half-width of its interval."""
        se = self._estimates.own_se()
        critical = t_quantile(self.alpha, self._estimates.df, 2) if self._estimates.has_intervals else np.nan
        return self._shaped(se), self._shaped(half_widths(critical, se))

    def _of_each_table(self, column: Floats) -> Any:
        return frozen(np.broadcast_to(column, (math.prod(self._batch_shape), 1)).reshape(self._batch_shape)[()])

    @property
    def _ranks_from_the_top(self) -> bool:
        """The tests always rank from the smallest value, so that no p-value depends on how ranks are shown."""
        return self.on_ranks and bool(self.higher_is_better)

    @property
    def _pairwise(self) -> Pairwise:
        return Pairwise(self._estimates, self.hypotheses, self._adjustment, self.alpha, self.method, self._n_jobs)

    def _strongest_pair(self) -> TestResult:
        """The omnibus test of a method that has no other: its largest statistic and smallest adjusted p-value."""
        tables = self._estimates.tables
        largest = Tests(self._estimates, self.hypotheses).oriented.max(axis=1)
        smallest = np.nanmin(self.pvalue.reshape(tables, -1), axis=1)
        name = f"Largest {self._estimates.statistic_name}"
        return TestResult(name, largest, smallest, self._estimates.statistic_df())

    def _shaped(self, array: NDArray[Any]) -> NDArray[Any]:
        return frozen(array.reshape(self._batch_shape + array.shape[1:]))

    def _as_shown(self, matrices: NDArray[Any]) -> NDArray[Any]:
        """Shape the pairwise matrices like the batch. With ranks from the top, i less j is what j less i was."""
        return self._shaped(matrices.swapaxes(1, 2) if self._ranks_from_the_top else matrices)

    def _table(self) -> Table:
        tables, k = math.prod(self._batch_shape), len(self.labels)
        memory.require("the table of pairs", tables * (100 * len(self.hypotheses) + 41 * k * k))
        table, first, second = np.broadcast_arrays(np.arange(tables)[:, None], *self._cells())
        is_pair = first != second
        table, first, second = table[is_pair], first[is_pair], second[is_pair]
        names = ["difference", *(["ci_low", "ci_high"] if self.has_intervals else []), "statistic", "pvalue", "reject"]
        columns = {name: getattr(self, name).reshape(tables, k, k)[table, first, second] for name in names}
        labels = label_array(self.labels)
        return self._naming.keyed(self._batch_shape, table, {"a": labels[first], "b": labels[second]} | columns)

    def _cells(self) -> tuple[Ints, Ints]:
        return self.hypotheses.cells(self._estimates)

    def _printed_pairs(self) -> Table:
        """The first rows of `_table`, for a single table. Of many groups, only those pairs are worked out."""
        if not Tests(self._estimates, self.hypotheses).has_parts:
            return self._table()
        _, pairs = next(self.hypotheses.parts())
        tests = Tests(self._estimates, pairs)
        cells = pairs.first, pairs.second
        columns = {"difference": tests.estimate[0]}
        if self.has_intervals and self._pairwise.is_separable:
            low, high = self._pairwise.intervals_of(tests)
            columns |= {"ci_low": low[0], "ci_high": high[0]}
        elif self.has_intervals:
            columns |= {"ci_low": self.ci_low[cells], "ci_high": self.ci_high[cells]}
        p = self._pairwise.pvalues_of(tests)[0] if self._pairwise.is_separable else self.pvalue[cells]
        columns |= {"statistic": tests.statistic[0], "pvalue": p, "reject": p <= self.alpha}
        if self._ranks_from_the_top:
            columns |= {name: getattr(self, name)[cells] for name in columns.keys() - {"pvalue", "reject"}}
        labels = label_array(self.labels)
        return FirstRows({"a": labels[pairs.first], "b": labels[pairs.second]} | columns, len(self.hypotheses))

    def _with_plain_decisions(self, pairs: Table) -> Table:
        """Where a p-value of 0 only marks a rejection, it is printed as 0, and not as one that underflowed."""
        if not self._adjustment._only_decides:
            return pairs
        table = {**pairs, "pvalue": [Figure(0) if p == 0 else p for p in pairs["pvalue"]]}
        return FirstRows(table, pairs.rows) if isinstance(pairs, FirstRows) else table

    def _first_table(self) -> "Comparison":
        return replace(self, _estimates=self._estimates.take([0]), _sizes=self._sizes[:1], _batch_shape=())

    def _report(self) -> Report:
        if self._batch_shape and not self.by:
            return [f"A batch of {self._batch_shape} tables. The first:", *self._first_table()._report()]
        notes = list(filter(None, [self._controls, self._caveat]))
        if self._ranks_from_the_top:
            notes.append("Higher is better: rank 1 is the largest value.")
        heading = f"{self.title}, alpha = {self.alpha:g}"
        if self.by:
            return [heading, *notes, self._with_plain_decisions(self._table())]
        groups: dict[str, Any] = {"group": self.labels, "n": self.sizes, self.quantity: self.means}
        return [heading, *notes, *self._findings(groups, self.omnibus)]

    def _findings(self, groups: dict[str, Any], omnibus: TestResult) -> Report:
        """The body of a single table's report. `groups` has the first columns of its table of groups."""
        notes = []
        if self.hypotheses.tests_all_pairs:
            try:
                groups["letters"] = compact_letters(self._estimates.centred()[0], self.reject, _MOST_PRINTED_LETTERS)
            except TooManyLetters as reason:
                notes.append(f"Letters are not shown: {reason}.")
        elif isinstance(self.hypotheses, AgainstTheBest):
            groups["less the best: low"], groups["high"] = self.distance_to_best
        return [*notes, omnibus._sentence(), groups, self._with_plain_decisions(self._printed_pairs())]
