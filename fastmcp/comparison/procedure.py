"""A procedure is three choices: the estimates behind its statistic, its hypotheses, and its adjustment."""

from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar

import numpy as np

from fastmcp._core.options import require_own_defaults, with_options
from fastmcp._core.registry import Registry, is_built_in
from fastmcp.comparison import estimates as public
from fastmcp.comparison.naming import UNNAMED, Naming
from fastmcp.comparison.result import Comparison
from fastmcp.data.layout import Layout
from fastmcp.inference.adjustments import read_adjustment
from fastmcp.inference.adjustments.base import Adjustment
from fastmcp.inference.correlated import Correlated
from fastmcp.inference.estimates import Estimates, Tested
from fastmcp.inference.hypotheses import Pairs
from fastmcp.inference.means import PooledMeans
from fastmcp.inference.resampling.counting import Resampling
from fastmcp.inference.summary import Summary, summarise
from fastmcp.inference.tests import Tests

_NOT_INDEPENDENT = (
    "Resamples of one data set are not independent, so this test serves to choose a model. "
    "To claim that two models differ, use method='corrected-t'."
)
_BUILT_IN_OPTIONS = "adjust", "control", "alternative", "best", "standard_error", "resamples", "rng"


@dataclass(frozen=True)
class Procedure:
    """A multiple comparison procedure. As it stands, it makes pooled t tests of all pairs, with Holm's adjustment.

    Override any of `estimate`, `hypotheses` and `adjustment`. A subclass's fields, as a frozen dataclass, are its
    options in `compare`. Arrays lead with an axis of tables.

    Attributes
    ----------
    name
        Its `method` in `compare`, once it is registered.
    title
        A heading for reports.
    controls
        A sentence on the error rate that it holds.
    """

    name: ClassVar[str] = ""  # for a report, by default the class's
    title: ClassVar[str] = ""
    controls: ClassVar[str] = ""  # a sentence on the error rate that it holds
    _needs_splits: ClassVar[bool] = False
    _needs_blocks: ClassVar[bool] = False
    _tests_means: ClassVar[bool] = True  # if not, a study warns where equal means may not make its hypotheses true

    def check(self, layout: Layout) -> None:
        """Raise ValueError unless the procedure applies to the layout's design. Its values may be absent."""

    def estimate(self, layout: Layout, n_jobs: int | None) -> Estimates:
        """A value for each table and group, with its error."""
        return self._pool(summarise(layout, n_jobs), layout.blocked)

    def hypotheses(self, layout: Layout) -> Pairs:
        """What is tested. It may depend on the layout's design, but not on its values."""
        return Pairs(len(layout.labels))

    def adjustment(self) -> str | Adjustment:
        """A method of `adjust`, "tukey", "scheffe", "none", or an Adjustment."""
        return "holm"

    def _pool(self, summary: Summary, blocked: bool) -> PooledMeans:
        return PooledMeans(summary, blocked)

    def _controls(self, layout: Layout) -> str:
        return self.controls

    def _caveat(self, layout: Layout, alpha: float) -> str:
        """What a reader of the report should know of this design."""
        return _NOT_INDEPENDENT if layout.resamples is not None and not self._needs_splits else ""

    def _resampling(self, layout: Layout) -> Resampling | None:
        """How its adjustment resamples tables of this design, if it does."""
        return None

    def _title_for(self, layout: Layout) -> str:
        return self._title

    def _require_fit(self, tests: Tests, adjustment: Adjustment) -> None:
        """Raise ValueError if the caller chose an adjustment that does not suit the tests."""

    def _stated_options(self) -> dict[str, Any]:
        """The options that its name in a study spells out."""
        return {name: getattr(self, name) for name in options_of(type(self))}

    @property
    def _title(self) -> str:
        return self.title or self._name

    @property
    def _name(self) -> str:
        return self.name or type(self).__name__

    @property
    def _pooled(self) -> bool:
        """Whether means, sizes, MSE and df are all that it needs."""
        return type(self).estimate is Procedure.estimate

    @property
    def _tests_all_pairs(self) -> bool:
        try:
            return self.hypotheses(Layout.of_design((0, 1, 2), np.full((1, 3), 2.0))).tests_all_pairs
        except (ValueError, LookupError):  # it singles out groups that this design lacks
            return False


PROCEDURES = Registry[Procedure]("method")
Method = str | Procedure


def read_procedure(method: Method, **options: Any) -> Procedure:
    """The procedure, with its options set. Those in the signature of `compare` keep their defaults if they are None."""
    if isinstance(method, type) and issubclass(method, Procedure):
        raise ValueError(f"method must be a name or an instance, so give {method.__name__}() and not the class")
    procedure = method if isinstance(method, Procedure) else PROCEDURES.lookup(method)()
    require_own_defaults(procedure)
    given = {option: value for option, value in options.items() if value is not None or option not in _BUILT_IN_OPTIONS}
    for option in given:
        if option not in options_of(type(procedure)):
            if hasattr(procedure, option) and not hasattr(Procedure, option):
                raise ValueError(f"{option}= is an option of {procedure._name} only if it is a field of its dataclass")
            takers = [name for name, kind in PROCEDURES.items() if option in options_of(kind)]
            if not takers:
                raise ValueError(f"{option}= is not an option of {procedure._name}, nor of any other method")
            raise ValueError(f"{option}= applies to {', '.join(takers)}, not to {procedure._name}")
    return with_options(procedure, given)


def options_of(kind: type[Procedure]) -> list[str]:
    return [field.name for field in fields(kind) if field.init]


def apply(procedure: Procedure, layout: Layout, alpha: float, n_jobs: int | None) -> Comparison:
    """Run a procedure on data."""
    if not is_built_in(type(procedure)):
        layout = layout.read_only()
    procedure.check(layout)
    if is_built_in(type(procedure).estimate):
        estimates = procedure.estimate(layout, n_jobs)
    else:
        layout = layout.for_users_code(procedure._name)
        estimates = procedure.estimate(replace(layout, sizes=layout.sizes.copy()), n_jobs)  # it may work in place
    if resampling := procedure._resampling(layout):
        estimates = resampling.adjust(layout, estimates, procedure.hypotheses(layout), alpha, n_jobs)
    return conclude(procedure, layout, estimates, alpha, n_jobs)


def conclude(
    procedure: Procedure, layout: Layout, estimates: Estimates, alpha: float, n_jobs: int | None
) -> Comparison:
    """The comparison of estimates that the procedure has made. It reads the layout's design, but not its values."""
    if isinstance(estimates, public.Estimates):  # as a procedure from outside returns them
        estimates = estimates._families[0].estimates
    hypotheses, adjustment = procedure.hypotheses(layout), read_adjustment(procedure.adjustment())
    if resampling := procedure._resampling(layout):
        adjustment = resampling.adjustment
    if not (is_built_in(type(procedure)) and is_built_in(type(adjustment))):
        require_agreement(procedure, layout, estimates, hypotheses, adjustment, alpha)
    procedure._require_fit(Tests(estimates, hypotheses), adjustment)
    return Comparison(
        alpha=alpha,
        method=procedure._name,
        title=procedure._title_for(layout),
        labels=layout.labels,
        hypotheses=hypotheses,
        _estimates=estimates,
        _adjustment=adjustment,
        _sizes=layout.resamples.sizes() if layout.resamples and procedure._needs_splits else layout.sizes,
        _controls=procedure._controls(layout),
        _caveat=procedure._caveat(layout, alpha),
        _batch_shape=layout.batch_shape,
        _n_jobs=n_jobs,
        _naming=UNNAMED if layout.response is None else Naming(layout.response),
        # Wald's F need not hold on the df that a user's procedure states for its pairs.
        _takes_own_omnibus=not isinstance(estimates, Correlated),
    )


def require_agreement(
    procedure: Procedure, layout: Layout, estimates: Any, hypotheses: Any, adjustment: Adjustment, alpha: float
) -> None:
    """Raise ValueError unless the three choices of a user's procedure fit the data and each other."""
    name = procedure._name
    if (own := getattr(procedure, "alpha", None)) not in (None, alpha):
        raise ValueError(f"{name} has its own alpha of {own}, but the comparison is at {alpha}; give both the same")
    tables, k = int(np.prod(layout.batch_shape)), len(layout.labels)
    if not isinstance(estimates, Estimates) or (estimates.tables, estimates.k) != (tables, k):
        raise ValueError(f"the estimate method of {name} must return Estimates whose values are shaped {(tables, k)}")
    if not isinstance(hypotheses, Pairs) or hypotheses.groups != k:
        raise ValueError(f"the hypotheses method of {name} must return Pairs of {k} groups")
    if isinstance(estimates, Tested) and estimates.pvalues.shape[1] != len(hypotheses):
        raise ValueError(f"{name} has {len(hypotheses)} hypotheses, but gave {estimates.pvalues.shape[1]} p-values")
    if lacking := adjustment._lacks(Tests(estimates, hypotheses)):
        raise ValueError(f"the adjustment of {name} needs {lacking}")
    if (
        adjustment.has_intervals
        and type(adjustment).critical is Adjustment.critical
        and not is_built_in(type(adjustment))
    ):
        raise ValueError(f"the adjustment of {name} sets has_intervals, so it must define critical")
