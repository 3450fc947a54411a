"""The result of `compare`."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmcp._core import checks
from fastmcp._core.checks import Flags, Floats
from fastmcp._core.registry import is_built_in
from fastmcp._core.results import Labelled, Report, Result, Table, frozen, label_array
from fastmcp._core.threads import cached_property, run_pieces
from fastmcp.comparison.contrasts import Contrasts, contrast_matrix
from fastmcp.comparison.letters import compact_letters
from fastmcp.inference.adjustments.base import Adjustment
from fastmcp.inference.deciding import decide
from fastmcp.inference.estimates import Estimates
from fastmcp.inference.hypotheses import AgainstTheBest, Pairs
from fastmcp.inference.omnibus import TestResult
from fastmcp.inference.tests import Tests


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(Result):
    """Pairwise results are shaped (..., groups, groups), and [i, j] is group i minus group j.

    Each is computed when it is first read. Pairs that the method does not test hold NaN, and are not rejected.
    """

    alpha: float
    method: str
    title: str
    labels: tuple[Hashable, ...]
    hypotheses: Pairs
    _estimates: Estimates
    _adjustment: Adjustment
    _sizes: Floats  # (1 or tables, groups)
    _controls: str
    _caveat: str = ""
    _batch_shape: tuple[int, ...] = ()
    _n_jobs: int | None = 1

    @property
    def on_ranks(self) -> bool:
        return self._estimates.on_ranks

    @property
    def has_intervals(self) -> bool:
        return self._adjustment.has_intervals and self._estimates.has_intervals

    @cached_property
    def means(self) -> Floats:
        """(..., groups). For the rank methods, mean ranks."""
        return self._shaped(self._estimates.values)

    @cached_property
    def se(self) -> Floats:
        """The standard error of each mean, as the method takes it. NaN if it knows only those of differences."""
        return self._shaped(self._estimates.se)

    @property
    def sizes(self) -> NDArray[np.int64]:
        return self._shaped(np.broadcast_to(self._sizes.astype(np.int64), (self._estimates.tables, len(self.labels))))

    @cached_property
    def omnibus(self) -> TestResult:
        """The test that any groups differ: ANOVA, Welch, Kruskal-Wallis, Friedman, or else the strongest pair."""
        return (self._estimates.omnibus() or self._strongest_pair())._shaped(self._batch_shape)

    @cached_property
    def difference(self) -> Floats:
        groups = np.arange(len(self.labels))
        return self._by_piece(lambda tests: tests.estimates.differences(groups[:, None], groups[None]), 3e-9)

    @cached_property
    def statistic(self) -> Floats:
        """The difference over its standard error."""

        def of(tests: Tests) -> Floats:
            sign = -1.0 if tests.estimates.signed else 1.0
            return self.hypotheses.as_matrices(tests.estimates, tests.statistic, diagonal=0.0, sign=sign)

        return self._by_piece(of, 5e-9)

    @cached_property
    def pvalue(self) -> Floats:
        def of(tests: Tests) -> Floats:
            return self.hypotheses.as_matrices(tests.estimates, self._adjusted(tests), diagonal=1.0)

        return self._by_piece(of, 2e-7)

    @cached_property
    def reject(self) -> Flags:
        """Exactly `pvalue <= alpha`. A batch is decided from critical values, without the p-values."""
        reject = None
        if is_built_in(type(self._adjustment)):
            reject = decide(self._estimates, self.hypotheses, self._adjustment, self.alpha, self._n_jobs)
        return frozen(self.pvalue <= self.alpha) if reject is None else self._shaped(reject)

    @cached_property
    def ci_low(self) -> Floats:
        """With `ci_high`, intervals at the level 1 - alpha. NaN if the method has none."""
        if not self.has_intervals:
            return self._shaped(np.full((self._estimates.tables, len(self.labels), len(self.labels)), np.nan))

        def of(tests: Tests) -> Floats:
            low, high = self._adjustment._intervals(tests, self.alpha)
            return self.hypotheses.as_matrices(tests.estimates, low, diagonal=0.0, mirrored=high, sign=-1.0)

        return self._by_piece(of, 3e-8)

    @cached_property
    def ci_high(self) -> Floats:
        return frozen(0.0 - self.ci_low.swapaxes(-1, -2))

    @cached_property
    def critical_difference(self) -> Floats:
        """The difference from which each pair can be significant. NaN if no one value decides, as for Holm."""

        def of(tests: Tests) -> Floats:
            least = self._adjustment.critical(tests, self.alpha) * tests.se
            return self.hypotheses.as_matrices(tests.estimates, least, diagonal=np.nan)

        return self._by_piece(of, 3e-8)

    @cached_property
    def letters(self) -> Mapping[Hashable, Any]:
        """Each label's letters, an array of them for a batch. Groups share one unless their pair is rejected."""
        reject = self.reject.reshape(-1, *self.reject.shape[-2:])
        letters = [compact_letters(*table) for table in zip(self._estimates.centred(), reject, strict=True)]
        columns = np.moveaxis(self._shaped(np.array(letters)), -1, 0) if self._batch_shape else letters[0]
        return Labelled(zip(self.labels, columns, strict=True))

    @cached_property
    def distance_to_best(self) -> tuple[Floats, Floats]:
        """For "mcb": the (..., groups) limits of each mean less the best of the other means."""
        if not isinstance(self.hypotheses, AgainstTheBest):
            raise AttributeError(f"distance_to_best belongs to method 'mcb', not to {self.method!r}")
        low, high = self._adjustment._intervals(Tests(self._estimates, self.hypotheses), self.alpha)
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
        if not (self._adjustment._serves_contrasts and self.has_intervals):
            raise ValueError(f"contrasts need one of the methods scheffe, bonferroni, sidak, t, not {self.method}")
        names, hypotheses = contrast_matrix(weights, self.labels)
        tests = Tests(self._estimates, hypotheses)
        p = self._adjusted(tests)
        columns = tests.estimate, *self._adjustment._intervals(tests, self.alpha), tests.statistic, p, p <= self.alpha
        estimate, low, high, statistic, pvalue, reject = map(self._shaped, columns)
        title = f"{self.title} on planned contrasts"
        return Contrasts(title, self.alpha, names, estimate, low, high, statistic, pvalue, reject, self._controls)

    def _adjusted(self, tests: Tests) -> Floats:
        p = self._adjustment.pvalues(tests)
        if not is_built_in(type(self._adjustment)):
            name, shape = f"the p-values of {self.method}", (tests.estimates.tables, len(tests.hypotheses))
            p = checks.floats(name, p)
            if p.shape != shape:
                raise ValueError(f"{name} must be shaped {shape}, for tables and hypotheses, not {p.shape}")
            checks.require(name, p, (p >= 0) & (p <= 1), "between 0 and 1")
        return p

    def _strongest_pair(self) -> TestResult:
        tables = self._estimates.tables
        largest = Tests(self._estimates, self.hypotheses).oriented.max(axis=1)
        smallest = np.nanmin(self.pvalue.reshape(tables, -1), axis=1)
        name = f"Largest {self._estimates.statistic_name}"
        return TestResult(name, largest, smallest, self._estimates.statistic_df())

    def _shaped(self, array: NDArray[Any]) -> NDArray[Any]:
        return frozen(array.reshape(self._batch_shape + array.shape[1:]))

    def _by_piece(self, matrices_of: Callable[[Tests], Floats], seconds_each: float) -> Floats:
        tests = Tests(self._estimates, self.hypotheses)
        tables, k = self._estimates.tables, len(self.labels)
        if tables == 1:
            return self._shaped(matrices_of(tests))
        out = np.empty((tables, k, k))

        def work(piece: slice) -> None:
            out[piece] = matrices_of(tests.take(piece))

        n_jobs = self._n_jobs if is_built_in(type(self._adjustment)) else 1  # a user's need not be thread-safe
        run_pieces(work, tables, seconds_each * k * k, n_jobs)
        return self._shaped(out)

    def _table(self) -> Table:
        tables, k = self._estimates.tables, len(self.labels)
        table, first, second = np.broadcast_arrays(np.arange(tables)[:, None], *self.hypotheses.cells(self._estimates))
        is_pair = first != second
        table, first, second = table[is_pair], first[is_pair], second[is_pair]
        names = ["difference", *(["ci_low", "ci_high"] if self.has_intervals else []), "statistic", "pvalue", "reject"]
        columns = {name: getattr(self, name).reshape(tables, k, k)[table, first, second] for name in names}
        labels = label_array(self.labels)
        return ({"table": table} if self._batch_shape else {}) | {"a": labels[first], "b": labels[second]} | columns

    def _report(self) -> Report:
        if self._batch_shape:
            first = replace(self, _estimates=self._estimates.take([0]), _sizes=self._sizes[:1], _batch_shape=())
            return [f"A batch of {self._batch_shape} tables. The first:", *first._report()]
        mean = "mean rank" if self.on_ranks else "mean"
        groups: dict[str, Any] = {"group": self.labels, "n": self.sizes, mean: self.means}
        if self.hypotheses.tests_all_pairs:
            groups["letters"] = list(self.letters.values())
        elif isinstance(self.hypotheses, AgainstTheBest):
            groups["less the best: low"], groups["high"] = self.distance_to_best
        notes = filter(None, [self._controls, self._caveat])
        return [f"{self.title}, alpha = {self.alpha:g}", *notes, self.omnibus._sentence(), groups, self._table()]
