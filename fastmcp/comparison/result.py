"""The result of `compare`."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmcp._core.checks import Flags, Floats
from fastmcp._core.results import Labelled, Report, Result, Table, frozen, label_array
from fastmcp._core.threads import cached_property, run_pieces
from fastmcp.comparison.contrasts import Contrasts, estimate_contrasts
from fastmcp.comparison.deciding import decide
from fastmcp.comparison.letters import compact_letters
from fastmcp.comparison.omnibus import TestResult
from fastmcp.comparison.procedures.base import Procedure, pairs_of
from fastmcp.comparison.procedures.control import ComparisonsWithTheBest, Dunnett
from fastmcp.comparison.procedures.unpooled import OnRanks
from fastmcp.inference.summary import Summary


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """Pairwise results are shaped (..., groups, groups), and [i, j] is group i minus group j.

    Each is computed when it is first read. Pairs that the method does not test hold NaN, and are not rejected.
    """

    alpha: float
    _procedure: Procedure
    _summary: Summary
    _batch_shape: tuple[int, ...] = ()
    _n_jobs: int | None = 1
    _caveat: str = ""

    @property
    def method(self) -> str:
        return self._procedure.name

    @property
    def labels(self) -> tuple[Hashable, ...]:
        return self._procedure.labels

    @cached_property
    def means(self) -> Floats:
        """(..., groups). For the rank methods, mean ranks."""
        return self._shaped(self._summary.means())

    @property
    def sizes(self) -> NDArray[np.int64]:
        return self._shaped(
            np.broadcast_to(self._summary.sizes.astype(np.int64), (self._summary.tables, self._summary.k))
        )

    @cached_property
    def omnibus(self) -> TestResult:
        """The method's own test that any groups differ: ANOVA, Welch, Kruskal-Wallis or Friedman."""
        return self._procedure.omnibus(self._summary)._shaped(self._batch_shape)

    @cached_property
    def difference(self) -> Floats:
        return self._by_pair(Summary.differences, 3e-9)

    @cached_property
    def statistic(self) -> Floats:
        """The difference over its standard error."""
        return self._by_pair(lambda part: self._where_tested(part, self._procedure.statistic(part)), 3e-9)

    @cached_property
    def pvalue(self) -> Floats:
        return self._by_pair(self._procedure.pvalue, 2e-7)

    @cached_property
    def reject(self) -> Flags:
        """Exactly `pvalue <= alpha`. A batch is decided from critical values, without the p-values."""
        reject = decide(self._procedure, self._summary, self.alpha, self._n_jobs)
        return frozen(self.pvalue <= self.alpha) if reject is None else self._shaped(reject)

    @cached_property
    def ci_low(self) -> Floats:
        """With `ci_high`, intervals at the level 1 - alpha. NaN if the method has none."""
        return self._by_pair(lambda part: self._procedure.interval(part, self.alpha)[0], 3e-8)

    @cached_property
    def ci_high(self) -> Floats:
        return frozen(0.0 - self.ci_low.swapaxes(-1, -2))

    @cached_property
    def critical_difference(self) -> Floats:
        """The difference from which each pair can be significant. NaN if no one value decides, as for Holm."""

        def of(part: Summary) -> Floats:
            reach = self._procedure.critical(part, self.alpha) * self._procedure.pair_errors(part)
            return self._where_tested(part, np.where(np.eye(part.k, dtype=bool), np.nan, reach))

        return self._by_pair(of, 3e-8)

    @cached_property
    def letters(self) -> Mapping[Hashable, Any]:
        """Each label's letters, an array of them for a batch. Groups share one unless their pair is rejected."""
        reject = self.reject.reshape(-1, *self.reject.shape[-2:])
        letters = [compact_letters(*table) for table in zip(self._summary.centred_means(), reject, strict=True)]
        columns = np.moveaxis(self._shaped(np.array(letters)), -1, 0) if self._batch_shape else letters[0]
        return Labelled(zip(self.labels, columns, strict=True))

    @cached_property
    def distance_to_best(self) -> tuple[Floats, Floats]:
        """For "mcb": the (..., groups) limits of each mean less the best of the other means."""
        if not isinstance(self._procedure, ComparisonsWithTheBest):
            raise AttributeError(f"distance_to_best belongs to method 'mcb', not to {self.method!r}")
        low, high = self._procedure.distance_to_best(self._summary, self.alpha)
        return self._shaped(low), self._shaped(high)

    def contrasts(self, weights: Any) -> Contrasts:
        """Test planned contrasts as one family, under "scheffe", "bonferroni", "sidak" or "t".

        `weights` is one row of coefficients that sum to 0, several rows, or a mapping from names to rows.
        A row is a sequence in the order of the groups, or a mapping from some of their labels.

        >>> import fastmcp as fm
        >>> result = fm.compare({"a": [1, 2, 3], "b": [2, 3, 4], "c": [6, 7, 8]}, method="scheffe")
        >>> result.contrasts({"c against the rest": [-0.5, -0.5, 1]}).estimate
        array([4.5])
        """
        return estimate_contrasts(self._procedure, self._summary, weights, self.alpha, self._batch_shape)

    def _shaped(self, array: NDArray[Any]) -> NDArray[Any]:
        return frozen(array.reshape(self._batch_shape + array.shape[1:]))

    def _by_pair(self, compute: Callable[[Summary], Floats], seconds_each: float) -> Floats:
        tables, k = self._summary.tables, self._summary.k
        if tables == 1:
            return self._shaped(compute(self._summary))
        out = np.empty((tables, k, k))

        def work(part: slice) -> None:
            out[part] = compute(self._summary.take(part))

        run_pieces(work, tables, seconds_each * k * k, self._n_jobs)
        return self._shaped(out)

    def _where_tested(self, summary: Summary, matrix: Floats) -> Floats:
        if not isinstance(self._procedure, Dunnett | ComparisonsWithTheBest):
            return matrix
        reference = self._procedure.is_reference(summary)
        return np.where(reference[:, None] | reference[:, :, None] | np.eye(summary.k, dtype=bool), matrix, np.nan)

    def _table(self) -> Table:
        tables, k, (first, second) = self._summary.tables, self._summary.k, pairs_of(len(self.labels))
        table, first, second = (a.ravel() for a in np.broadcast_arrays(np.arange(tables)[:, None], first, second))
        if isinstance(self._procedure, Dunnett | ComparisonsWithTheBest):
            reference = np.broadcast_to(self._procedure.is_reference(self._summary).argmax(axis=1), tables)[table]
            tested = (first == reference) | (second == reference)
            table, first, second = table[tested], (first + second - reference)[tested], reference[tested]
        limits = ["ci_low", "ci_high"] if self._procedure.has_intervals else []
        names, labels = ["difference", *limits, "statistic", "pvalue", "reject"], label_array(self.labels)
        columns = {name: getattr(self, name).reshape(tables, k, k)[table, first, second] for name in names}
        return ({"table": table} if self._batch_shape else {}) | {"a": labels[first], "b": labels[second]} | columns

    def _report(self) -> Report:
        if self._batch_shape:
            first = replace(self, _summary=self._summary.take([0]), _batch_shape=())
            return [f"A batch of {self._batch_shape} tables. The first:", *first._report()]
        mean = "mean rank" if isinstance(self._procedure, OnRanks) else "mean"
        groups: dict[str, Any] = {"group": self.labels, "n": self.sizes, mean: self.means}
        if self._procedure.tests_all_pairs:
            groups["letters"] = list(self.letters.values())
        elif isinstance(self._procedure, ComparisonsWithTheBest):
            groups["less the best: low"], groups["high"] = self.distance_to_best
        heading = [f"{self._procedure.title}, alpha = {self.alpha:g}", self._procedure.controls]
        return [*heading, *filter(None, [self._caveat]), self.omnibus._sentence(), groups, self._table()]
