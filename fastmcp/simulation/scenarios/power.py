"""Error rates and power of comparison procedures."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Floats, Ints
from fastmcp._core.seeds import TablePurpose
from fastmcp._core.threads import cached_property
from fastmcp.inference.hypotheses import all_pairs
from fastmcp.inference.limits import stack_limits
from fastmcp.kernels.groups import power
from fastmcp.simulation.engine.scenario import SCENARIOS, Scenario, by_name, plain, warn_of_unused
from fastmcp.simulation.engine.tally import Tally
from fastmcp.simulation.scenarios.errors import ErrorsLike
from fastmcp.simulation.scenarios.power_measures import MEASURES, Scorer, true_signs
from fastmcp.simulation.scenarios.power_methods import FunctionMethod, ProcedureMethod, name_of, read_method
from fastmcp.simulation.scenarios.power_tables import TABLE_ARGUMENTS, Tables


@SCENARIOS.add
@dataclass(frozen=True)
class PowerScenario(Scenario):
    """Groups with the true `means`, and procedures that all test the same draws.

    Parameters
    ----------
    n, sd
        One number, or one for each group.
    errors
        A name, such as "normal" or "lognormal"; a mapping with parameters, such as {"distribution": "g-and-h",
        "g": 0.5}; a SciPy distribution; or pilot data to resample. Each is brought to mean 0 and variance 1. Or a
        function of (rng, size), or a `batched` one of (rng, shape), that draws such errors. Or a list with any of
        these for each group. docs/study-data.md has them all.
    methods
        A sequence, or a mapping from names. Each is a method of `compare`; a mapping with its options, such as
        {"method": "dunnett", "alternative": "greater"}; or a function from one table, as `Study.replay` gives
        it, to a (groups, groups) boolean matrix of rejections or a result with `.reject`. If that is a
        `Comparison`, the hypotheses that it tests are the ones counted; otherwise all pairs are.
    blocked, block_sd
        Complete blocks, and the standard deviation of their normal effects.
    correlation
        Of repeated measures, in place of the blocks' effects: a (groups, groups) matrix, or one number.
    thresholds
        Increasing cut points. The response becomes an ordinal score: 1 plus the number of them that it exceeds.
    generator
        In place of `sd` and `errors`, a function of rng that returns a table, or a `batched` one of (rng, count).
        `means` then states the truth.

    >>> import fastmcp as fm
    >>> scenario = fm.PowerScenario(means=[-0.7, -0.7, 0.7, 0.7], n=16, methods=["tukey"])
    >>> print(f"{fm.simulate(scenario, replicates=10**6, rng=0).to_frame().per_pair[0]:.2f}")
    0.90
    """

    kind = "power"
    row_heading, item_heading = "method", "pair"
    measures = tuple(MEASURES)
    _error_measures = "fwer", "fdr", "type3"

    means: Any
    n: Any
    _: KW_ONLY
    sd: Any = 1.0
    errors: ErrorsLike = "normal"
    methods: Any = ("tukey",)
    alpha: float = 0.05
    blocked: bool = False
    block_sd: float = 1.0
    correlation: Any = None
    thresholds: Any = None
    generator: Any = None
    _tables: Tables = field(init=False, repr=False, compare=False)
    _methods: dict[str, ProcedureMethod | FunctionMethod] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        tables = Tables.read(**{name: getattr(self, name) for name in TABLE_ARGUMENTS})
        methods = by_name("methods", self.methods, name_of)
        alpha = checks.level("alpha", self.alpha)
        vars(self).update(
            means=tuple(tables.means.tolist()),
            n=plain(tables.sizes.astype(int)),
            sd=plain(tables.sds),
            **tables.arguments(self.errors),
            alpha=alpha,
            methods=methods,
            _tables=tables,
            _methods={name: read_method(method, tables, alpha) for name, method in methods.items()},
        )
        if not tables.blocked:
            warn_of_unused(self, ["block_sd"], "without blocked=True")
        if all(isinstance(method, FunctionMethod) for method in self._methods.values()):
            warn_of_unused(self, ["alpha"], "on methods that are functions, which set their own level")
        if tables.rounding_shows and self._limits is None:
            raise ValueError("means lie over 1e12 sd from 0, where rounding would swamp the errors; centre them")

    @property
    def rows(self) -> tuple[str, ...]:
        return tuple(self._methods)

    @property
    def items(self) -> tuple[tuple[int, int], ...]:
        return tuple(zip(*(side.tolist() for side in all_pairs(len(self.means))), strict=True))

    @property
    def true_means(self) -> tuple[float, ...]:
        """What the methods are judged by: `means`, or with `thresholds` the expected scores."""
        return tuple(self._tables.true_means.tolist())

    def _given(self) -> dict[str, Any]:
        return self._tables.given(super()._given()) | {"methods": list(self.methods.items())}

    def conditions(self) -> dict[str, Any]:
        return self._tables.conditions()

    def _settings(self) -> dict[str, Any]:
        return self._tables.settings() | {"alpha": self.alpha}

    def _largest_batch(self) -> int | None:
        return self._tables.largest_batch

    def _code(self) -> dict[str, Any]:
        return super()._code() | {"methods": {name: method.code for name, method in self._methods.items()}}

    def _for_each_group(self, value: Any) -> tuple[Any, ...]:
        return (value,) * len(self.means)

    @property
    def _may_be_slow(self) -> bool:
        return self._limits is None and super()._may_be_slow

    @property
    def _calls_the_user(self) -> bool:
        return self._tables.calls_the_user or any(each.calls_the_user for each in self._methods.values())

    def _bytes_each(self) -> float:
        drawn = 0 if self._limits is not None and self._tables.sufficient else self._tables.sizes.sum()
        return 80.0 * drawn

    def _block_seconds(self) -> float:
        return 0.02 if self._limits is None and not self._calls_the_user else super()._block_seconds()

    def seconds_each(self) -> float:
        values = float(self._tables.sizes.sum())
        decisions = len(self._methods) * len(self._signs)
        if self._limits is None and self._calls_the_user:
            return 1e-4 + 2e-8 * values + 2e-7 * decisions
        if self._limits is None:
            return 2e-8 * values + 1e-7 * decisions
        return 4e-8 + 1.5e-10 * decisions + (0 if self._tables.sufficient else 2e-9 * values)

    def replay(self, key: int, replicate: int) -> Any:
        return self._tables.as_data(self._tables.draw(key, range(replicate, replicate + 1)).values[0])

    @cached_property
    def _signs(self) -> Ints:
        return true_signs(self._tables.true_means, self._tables.sds)

    @cached_property
    def _limits(self) -> tuple[Ints, Floats] | None:
        """The critical values, if they settle every method and the kernel can draw the errors."""
        if not self._tables.in_kernel:
            return None
        limits = []
        for method in self._methods.values():
            if (own := method.limits()) is None:
                return None
            limits.append(own)
        return stack_limits(limits)

    @cached_property
    def _scorer(self) -> Scorer:
        """Where every method is a procedure."""
        procedures = [method for method in self._methods.values() if isinstance(method, ProcedureMethod)]
        return Scorer([method.hypotheses for method in procedures], self._signs)

    def run(self, key: int, replicates: range) -> Tally:
        if self._limits is None:
            return self._run_on_data(key, replicates)
        tables, scorer = self._tables, self._scorer
        unit = tables.sds.max()
        design = (tables.means - tables.means[0]) / unit, tables.sizes, tables.sds / unit, tables.blocked, tables.df
        code = power.SUFFICIENT if tables.sufficient else tables.distribution.code
        parameters = tables.distribution.parameters
        purpose = TablePurpose.SUFFICIENT if tables.sufficient else TablePurpose.ERRORS
        sums = scorer.new_sums()
        methods = *self._limits, scorer.null, scorer.rising, scorer.findable
        power.tally(*design, code, parameters, *methods, key, purpose, replicates.start, len(replicates), *sums)
        return scorer.tally(len(replicates), *sums)

    def _run_on_data(self, key: int, replicates: range) -> Tally:
        layout = self._tables.draw(key, replicates)
        first, second = all_pairs(len(self.means))
        values = np.empty((len(replicates), len(MEASURES), len(self._methods)))
        rejections = []
        for column, method in enumerate(self._methods.values()):
            rejected, estimates, rows_by_hypotheses = method.decide(layout, replicates)
            differences = estimates.take(first, 1) - estimates.take(second, 1)
            for hypotheses, rows in rows_by_hypotheses.items():
                values[rows, :, column] = Scorer([hypotheses], self._signs).measure(rejected[rows], differences[rows])
            rejections.append(rejected.sum(axis=0))
        return Tally.of(values, rejections)

    def _trace(self, key: int, replicate: int) -> dict[str, Any]:
        layout = self._tables.draw(key, range(replicate, replicate + 1))
        outputs = {f"outputs of {name}": method.outputs(layout) for name, method in self._methods.items()}
        return {"data": layout.values} | outputs
