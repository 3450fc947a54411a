"""`compare` on `Estimates`: a comparison for each family, of the means that can be estimated, shown as one."""

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmcp._core import memory
from fastmcp._core.checks import Floats, Ints
from fastmcp._core.registry import is_built_in
from fastmcp._core.results import Labelled, Report, frozen, label_array
from fastmcp._core.threads import cached_property
from fastmcp.comparison.contrasts import ContrastFamily
from fastmcp.comparison.estimates import Estimates
from fastmcp.comparison.families import Family
from fastmcp.comparison.naming import missing_note
from fastmcp.comparison.ordering import warn_of_default_control, warn_of_order
from fastmcp.comparison.procedure import Procedure, require_agreement
from fastmcp.comparison.result import Comparison
from fastmcp.data.groups import check_size
from fastmcp.data.layout import Layout
from fastmcp.inference.adjustments import read_adjustment
from fastmcp.inference.adjustments.base import Adjustment
from fastmcp.inference.correlated import WALD
from fastmcp.inference.doses import OrderedDoses
from fastmcp.inference.estimates import Tested
from fastmcp.inference.hypotheses import AgainstTheBest, ContrastMatrix, Pairs
from fastmcp.inference.omnibus import TestResult
from fastmcp.inference.one_way import as_one_way
from fastmcp.inference.tests import Tests

APPROXIMATE = (
    "Approximate here: it is derived for independent means, and these estimates do not differ as such means do. "
    "'single-step' allows for their covariance."
)
SEPARATE_ERRORS = "Approximate here: each estimate has its own error, so tests have Welch and Satterthwaite's df."
_MORE_PAIRS = "Some means that are not estimable have differences that are; contrasts() tests those too."


def compare_estimates(source: Estimates, procedure: Procedure, alpha: float, n_jobs: int) -> Comparison:
    if not procedure._pooled:
        raise ValueError(f"{procedure._name} needs the observations, and Estimates hold none; use 'single-step'")
    require_errors(source)
    check_size(source._batch_shape, k := len(source.labels))
    hypotheses = procedure.hypotheses(Layout.of_design(source.labels, np.ones((1, k))))
    if isinstance(hypotheses, OrderedDoses):
        warn_of_order(source._naming.sorted_text, procedure._name)
    elif hypotheses.listed and hasattr(procedure, "control") and procedure.control is None:
        warn_of_default_control(source._naming.sorted_text)
    parts = tuple(_compare_family(source, family, procedure, hypotheses, alpha, n_jobs) for family in source._families)
    compared = [part for part in parts if part]
    more_pairs = [_MORE_PAIRS] if source._has_pairs_of_missing() else []
    if not compared:
        missing = ". ".join([", ".join(source._missing()), *more_pairs])
        raise ValueError(f"{procedure._name} has nothing to compare, since these means are not estimable: {missing}")
    own: dict[str, Any] = {
        "labels": source.labels,
        "hypotheses": hypotheses,
        "_batch_shape": source._batch_shape,
        "_naming": source._naming,
        "_controls": " ".join(dict.fromkeys(part._controls for part in compared)),
        "_caveat": " ".join([*dict.fromkeys(part._caveat for part in compared if part._caveat), *more_pairs]),
    }
    shared = {field.name: getattr(compared[0], field.name) for field in fields(Comparison)}
    return _OfEstimates(**shared | own, _source=source, _parts=parts)


def require_errors(source: Estimates) -> None:
    if isinstance(source._families[0].estimates, Tested):
        raise ValueError("these estimates have no standard errors; Estimates.tested is for a procedure of your own")


def _compare_family(
    source: Estimates, family: Family, procedure: Procedure, everything: Pairs, alpha: float, n_jobs: int
) -> Comparison | None:
    """The comparison of one family's estimable means, or None if no hypothesis is left among them."""
    if (hypotheses := _among(everything, family.kept)) is None:
        return None
    estimates, adjustment, caveat = family.estimates, read_adjustment(procedure.adjustment()), ""
    summary = as_one_way(estimates)
    labels = tuple(label_array(source.labels)[family.kept])
    sizes = summary.sizes if summary else np.ones((1, len(labels)))
    design = replace(Layout.of_design(labels, sizes), batch_shape=(estimates.tables,))
    procedure.check(design)
    if summary:
        estimates = procedure._pool(summary, blocked=False)
    else:
        if getattr(procedure, "standard_error", None) == "harmonic":
            raise ValueError("standard_error='harmonic' needs independent means; these estimates take 'kramer'")
        adjustment, caveat = for_any_covariance(adjustment, Tests(estimates, hypotheses), procedure._name)
    if not (is_built_in(type(procedure)) and is_built_in(type(adjustment))):
        require_agreement(procedure, design, estimates, hypotheses, adjustment, alpha)
    procedure._require_fit(Tests(estimates, hypotheses), adjustment)
    return Comparison(
        alpha=alpha,
        method=procedure._name,
        title=procedure._title,
        labels=labels,
        hypotheses=hypotheses,
        _estimates=estimates,
        _adjustment=adjustment,
        _sizes=sizes,
        _controls=procedure._controls(design),
        _caveat=caveat,
        _batch_shape=design.batch_shape,
        _n_jobs=n_jobs,
    )


def for_any_covariance(adjustment: Adjustment, tests: Tests, name: str) -> tuple[Adjustment, str]:
    """The adjustment's form for estimates that do not differ as independent means do, and the report's caveat."""
    adjustment, separate = adjustment._for_any_covariance(tests), tests.estimates.df.shape[1] > 1
    if lacking := adjustment._lacks(tests):
        fault = "have separate errors" if separate else "do not differ as independent means do"
        raise ValueError(f"{name} needs {lacking}, but these estimates {fault}; use 'single-step', or contrasts()")
    if separate:
        return adjustment, SEPARATE_ERRORS
    return adjustment, APPROXIMATE if adjustment._needs_independent_means and tests.estimates.k > 2 else ""


def _among(pairs: Pairs, kept: Ints) -> Pairs | None:
    """The hypotheses on these groups alone, by their places among them."""
    if len(kept) == pairs.groups:
        return pairs
    if pairs.listed is None:
        return replace(pairs, groups=len(kept)) if len(kept) > 1 else None
    places = {group: place for place, group in enumerate(kept.tolist())}
    listed = [(places[first], places[second]) for first, second in pairs.listed if {first, second} <= places.keys()]
    return replace(pairs, groups=len(kept), listed=listed) if listed else None


def _matrices(name: str, blank: Any = np.nan) -> Any:
    """The property that joins a pairwise field of the parts."""

    def joined(self: "_OfEstimates") -> NDArray[Any]:
        return self._joined(lambda part: getattr(part, name), 2, blank)

    return cached_property(joined)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _OfEstimates(Comparison):
    """The comparisons of all the families, joined into one result.

    Its `_estimates` and `_adjustment` are the first part's, and tell only what kind of comparison it is.
    """

    _source: Estimates
    _parts: tuple[Comparison | None, ...]  # for each family; each has a flat batch

    difference = _matrices("difference")
    statistic = _matrices("statistic")
    pvalue = _matrices("pvalue")
    reject = _matrices("reject", blank=False)
    ci_low = _matrices("ci_low")
    ci_high = _matrices("ci_high")
    critical_difference = _matrices("critical_difference")

    @cached_property
    def means(self) -> Floats:
        return self._source.values

    @cached_property
    def se(self) -> Floats:
        return self._source.se

    @property
    def sizes(self) -> NDArray[Any]:
        """The number of rows behind each mean. NaN unless a model gave them."""
        sizes = self._source._sizes
        if sizes is None:
            return np.broadcast_to(np.nan, self.means.shape)
        return np.broadcast_to((sizes if self.by else sizes[0]).astype(np.int64), self.means.shape)

    @cached_property
    def omnibus(self) -> TestResult:
        first = self._omnibus_of(next(filter(None, self._parts)))

        def joined(read: Callable[[TestResult], Any]) -> Floats:
            return self._joined(lambda part: np.broadcast_to(read(part.omnibus), part._batch_shape), 0)

        df = [joined(lambda test, at=at: test.df[at]) for at in range(len(first.df))]  # type: ignore[misc]
        shared = tuple(each.flat[0] if (each == each.flat[0]).all() else each for each in df)
        statistic, pvalue = joined(lambda test: test.statistic)[()], joined(lambda test: test.pvalue)[()]
        return TestResult(first.name, statistic, pvalue, shared, _groups=self.levels)

    @cached_property
    def letters(self) -> Mapping[Hashable, Any]:
        """Each label's letters, within its family. A mean that cannot be estimated has none."""
        letters = self._joined(lambda part: np.stack(list(part.letters.values()), axis=1).astype(object), 1, "")
        is_alone = (letters == "") & ~np.isnan(self.means)  # its family has no other mean to compare it with
        letters = np.where(is_alone, "a", letters).astype(str)
        columns = np.moveaxis(frozen(letters), -1, 0) if self._batch_shape else letters.tolist()
        return Labelled(zip(self.labels, columns, strict=True))

    @cached_property
    def distance_to_best(self) -> tuple[Floats, Floats]:
        low = self._joined(lambda part: part.distance_to_best[0], 1)
        high = self._joined(lambda part: part.distance_to_best[1], 1)
        return low, high

    def _joined(
        self, of_part: Callable[[Comparison], NDArray[Any]], group_axes: int, blank: Any = np.nan
    ) -> NDArray[Any]:
        """An array of each part, joined in the shape of the whole, with `blank` for what no part has.

        A part's array has an axis of tables, and then `group_axes` axes of groups.
        """
        k, families = len(self.labels), self._source._families
        shape = (*self._batch_shape, *[k] * group_axes)
        if len(families) == 1 and len(families[0].kept) == k and self._parts[0]:
            return frozen(of_part(self._parts[0]).reshape(shape))
        dtype = np.dtype(object if isinstance(blank, str) else type(blank))
        memory.require("this field", 2 * dtype.itemsize * math.prod(shape))
        out = np.full((self._estimates.tables, len(families), *[k] * group_axes), blank, dtype)
        for level, (part, family) in enumerate(zip(self._parts, families, strict=True)):
            if part:
                places: Any = np.ix_(*[family.kept] * group_axes) if len(family.kept) < k else ()
                out[:, level][:, *places] = of_part(part)
        return frozen(out.reshape(shape))

    def _cells(self) -> tuple[Ints, Ints]:
        if not isinstance(self.hypotheses, AgainstTheBest):
            return super()._cells()
        leaders = np.zeros((self._estimates.tables, len(self._parts), 1), np.int64)
        for level, (part, family) in enumerate(zip(self._parts, self._source._families, strict=True)):
            leaders[:, level] = family.kept[part._cells()[1][:, :1]] if part else max(family.kept, default=0)
        return np.arange(len(self.labels)), leaders.reshape(-1, 1)

    def _planned(self, contrasts: ContrastMatrix) -> list[ContrastFamily | None]:
        families: list[ContrastFamily | None] = []
        for part, family in zip(self._parts, self._source._families, strict=True):
            rows = family.estimable(contrasts.weights)
            if part and len(rows):
                hypotheses = ContrastMatrix(contrasts.weights[np.ix_(rows, family.kept)], contrasts.alternative)
                families.append(ContrastFamily(rows, Tests(family.estimates, hypotheses), part._adjustment))
            else:
                families.append(None)
        return families

    def _as_estimates(self) -> Estimates:
        return self._source

    @property
    def _caveat_on_means(self) -> str:
        """Nothing, as all its caveats are on the procedure."""
        return ""

    @property
    def _pooled_error(self) -> tuple[Floats, Floats]:
        mse = np.array([np.nan]) if self._source._mse is None else self._source._mse.repeat(len(self._parts))
        return np.sqrt(mse)[:, None], np.full((1, 1), self._source._mse_df)

    def _errors_of_means(self) -> tuple[Floats, Floats]:
        return self.se, self._source._half_widths(self.alpha)

    @staticmethod
    def _omnibus_of(part: Comparison) -> TestResult:
        return replace(part.omnibus, name=WALD) if part.omnibus.name == "ANOVA" else part.omnibus

    def _report(self) -> Report:
        heading = f"{self.title}{self._naming.subject('for')}, alpha = {self.alpha:g}"
        notes = [self._controls, self._naming.note_on_families(), self._caveat]
        levels = map(self._of_level, range(len(self._parts)))
        return [heading, *filter(None, notes), *self._naming.sections(self._batch_shape, levels)]

    def _of_level(self, level: int) -> Report:
        kept, labels = self._source._families[level].kept, label_array(self.labels)
        at: Any = (*np.unravel_index(level, self._batch_shape), kept)
        sizes = {} if self._source._sizes is None else {"n": self.sizes[at]}
        groups: dict[str, Any] = {"group": labels[kept], **sizes, "mean": self.means[at], "se": self.se[at]}
        missing = missing_note(np.delete(labels, kept))
        if (part := self._parts[level]) is None:
            return [*missing, "Nothing can be compared.", *([groups] if len(kept) else [])]
        first = part._first_table()
        return [*missing, *first._findings(groups, self._omnibus_of(first))]
