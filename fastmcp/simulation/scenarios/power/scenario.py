"""Error rates and power of comparison procedures."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from fastmcp._core import checks
from fastmcp._core.registry import overrides
from fastmcp._core.threads import cached_property
from fastmcp.comparison.procedure import Procedure
from fastmcp.simulation.engine.batches import power_of_2_up_to
from fastmcp.simulation.engine.scenario import SCENARIOS, by_name, plain, warn_of_unused
from fastmcp.simulation.engine.tally import Tally
from fastmcp.simulation.scenarios.draws.errors import ErrorsLike
from fastmcp.simulation.scenarios.power.block import Block
from fastmcp.simulation.scenarios.power.functions import PlainMethod
from fastmcp.simulation.scenarios.power.further_measures import MeasureNames, read_measures
from fastmcp.simulation.scenarios.power.judged import Measure
from fastmcp.simulation.scenarios.power.measures import MEASURES
from fastmcp.simulation.scenarios.power.methods import as_stored, name_of, read_method
from fastmcp.simulation.scenarios.power.omnibus import Kruskal
from fastmcp.simulation.scenarios.power.outcome import Method, Setting
from fastmcp.simulation.scenarios.power.pooled import PooledStudy
from fastmcp.simulation.scenarios.power.skewness import warn_unless_equal_means_are_null
from fastmcp.simulation.scenarios.power.source import DRAWS, Source
from fastmcp.simulation.scenarios.power.tables import TABLE_ARGUMENTS, Tables
from fastmcp.simulation.scenarios.power.tally import Measured
from fastmcp.simulation.scenarios.power.testing import TestingScenario

_VALUES_IN_A_BLOCK = 2**18  # of p-values, so that a quick function's arrays stay near the cache


@SCENARIOS.add
@dataclass(frozen=True)
class PowerScenario(TestingScenario):
    """Groups with the true `means`, and procedures that all test the same draws.

    Parameters
    ----------
    means
        The true mean of each group.
    n, sd
        One number, or one for each group.
    errors
        A name, such as "normal" or "lognormal"; a mapping with parameters, such as {"distribution": "g-and-h",
        "g": 0.5}; a SciPy distribution; or pilot data to resample. Each is brought to mean 0 and variance 1. Or a
        function of (rng, size), or a `batched` one of (rng, shape), that draws such errors. Or a list with any of
        these for each group. docs/study-data.md has them all.
    methods
        A sequence, or a mapping from names. Each is a method of `compare`; "anova", "welch-anova", "kruskal" or
        "friedman"; a mapping with options, such as {"method": "dunnett", "alternative": "greater"} or
        {"method": "bonferroni", "contrasts": weights}; or a function of one table, or a `batched` one of many, that
        returns p-values, decisions or intervals. docs/study-methods.md says how.
    alpha
        The level of the methods.
    blocked, block_sd
        Complete blocks, and the standard deviation of their normal effects.
    correlation
        Of repeated measures, in place of the blocks' effects: a (groups, groups) matrix, or one number.
    thresholds
        Increasing cut points. The response becomes an ordinal score: 1 plus the number of them that it exceeds.
    generator
        In place of `sd` and `errors`, a function of rng that returns a table, or a `batched` one of (rng, count).
        `means` then states the truth.
    draw
        "moments" draws each group's mean and variance alone, which is far quicker for methods that need no more.
        It is for independent groups with normal errors, and gives other draws than the default.
    measures
        By default "fwer", "fdr", "any_pair", "per_pair", "all_pairs" and "type3". Others are "coverage", "width",
        "per_comparison", a k-FWER such as "2-fwer", one hypothesis such as "rejects (0, 2)", and your own functions.

    Examples
    --------
    >>> import fastmcp as fm
    >>> scenario = fm.PowerScenario(means=[-0.7, -0.7, 0.7, 0.7], n=16, methods=["tukey"])
    >>> print(f"{fm.simulate(scenario, replicates=10**6, rng=0).to_frame().per_pair[0]:.2f}")
    0.90
    """

    kind = "power"
    row_heading, item_heading = "method", "pair"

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
    draw: str = "observations"
    measures: Any = MEASURES  # type: ignore[misc]
    _source: Source = field(init=False, repr=False, compare=False)
    _tables: Tables = field(init=False, repr=False, compare=False)
    _setting: Setting = field(init=False, repr=False, compare=False)
    _methods: dict[str, Method] = field(init=False, repr=False, compare=False)
    _further: dict[str, Measure] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        tables = Tables.read(**{name: getattr(self, name) for name in TABLE_ARGUMENTS})
        source = Source(tables, checks.one_of("draw", self.draw, DRAWS))
        setting = Setting(source, checks.level("alpha", self.alpha))
        methods = by_name("methods", self.methods, name_of)
        vars(self).update(
            means=tuple(tables.means.tolist()),
            n=plain(tables.sizes.astype(int)),
            sd=plain(tables.sds),
            **tables.arguments(self.errors),
            alpha=setting.alpha,
            methods=methods,
            measures=MeasureNames.read(self.measures),
            _source=source,
            _tables=tables,
            _setting=setting,
            _methods={name: read_method(method, setting) for name, method in methods.items()},
        )
        vars(self)["_further"] = read_measures(self.measures.definitions, setting.alpha)
        self._check_the_whole()

    def _check_the_whole(self) -> None:
        """Checks the arguments against each other."""
        if not self._tables.blocked:
            warn_of_unused(self, ["block_sd"], "without blocked=True")
        plain_methods = [method for method in self._methods.values() if isinstance(method, PlainMethod)]
        if self.alpha != PowerScenario.alpha and len(plain_methods) == len(self._methods):
            plain_methods[0].warn_unless_at_alpha(Block(self._source, 0, range(1)))
        if self._tables.rounding_shows and (self._reads_observations or self._in_detail):
            raise ValueError("means lie over 1e12 sd from 0, where rounding would swamp the errors; centre them")
        for name, method in self._methods.items():
            if self._may_be_misjudged(method):
                warn_unless_equal_means_are_null(name, self._setting)
        self._warn_of_unknown_hypotheses("a pair as in 'rejects (0, 2)'")

    def _may_be_misjudged(self, method: Method) -> bool:
        """Whether it tests something other than means, and so could be right where the study counts an error."""
        if isinstance(method, Kruskal):  # as soon as two means differ, no rejection of it is an error
            return not self._setting.signs.any()
        return isinstance(method.code, Procedure) and not method.code._tests_means

    @property
    def items(self) -> tuple[tuple[int, int], ...]:
        return self._setting.pair_labels

    @property
    def true_means(self) -> tuple[float, ...]:
        """What the methods are judged by: `means`, or with `thresholds` the expected scores."""
        return tuple(self._tables.true_means.tolist())

    def _label_of(self, hypothesis: Any) -> Any:
        if isinstance(hypothesis, list | tuple | np.ndarray):
            return tuple(sorted(checks.count("a group of the hypothesis", group, least=0) for group in hypothesis))
        return hypothesis

    def _named(self) -> dict[str, dict[str, Any]]:
        return {"methods": self.methods, "measures": self.measures.definitions} if type(self) is PowerScenario else {}

    def _given(self) -> dict[str, Any]:
        methods = [(name, as_stored(method, self._source.k)) for name, method in self.methods.items()]
        lists = {"methods": methods, "measures": list(self.measures.definitions.items())}
        return self._tables.given(super()._given()) | lists

    def conditions(self) -> dict[str, Any]:
        return self._tables.conditions() | ({"draw": self.draw} if self._source.draws_moments else {})

    def _settings(self) -> dict[str, Any]:
        return self._tables.settings() | {"alpha": self.alpha}

    def _for_each_group(self, value: Any) -> tuple[Any, ...]:
        return (value,) * len(self.means)

    def _largest_batch(self) -> int | None:
        return max(filter(None, [self._tables.largest_batch, *self._batch_sizes]), default=None)

    @cached_property
    def _longest_block(self) -> int | None:
        if not self._batch_sizes:
            return None
        values_each = max(self._source.observations // 16, self._most_items, 32)
        return power_of_2_up_to(max(_VALUES_IN_A_BLOCK // values_each, 1))

    @cached_property
    def _may_be_slow(self) -> bool:
        slow_method = any(method.may_be_slow for method in self._methods.values())
        return bool(self._tables.calls_the_user or slow_method or self._users_measures) and not self._largest_batch()

    @cached_property
    def _reads_observations(self) -> bool:
        return not self._source.in_kernel or any(method.reads_observations for method in self._methods.values())

    def _bytes_each(self) -> float:
        needs_tables = self._reads_observations or self._in_detail or not self._source.moments_come_first
        return 80.0 * self._source.observations if needs_tables else 0

    def seconds_each(self) -> float:
        further = 0.0
        if self._further:
            further = (3e-8 if self._in_detail else 2e-9) * self._hypothesis_count + 2e-8 * len(self._further)
        seconds = self._source.seconds_each + sum(method.seconds_each for method in self._methods.values()) + further
        return max(seconds, 2e-5) if self._may_be_slow else seconds

    def replay(self, key: int, replicate: int) -> Any:
        return self._tables.as_data(Block(self._source, key, range(replicate, replicate + 1)).layout.values[0])

    def run(self, key: int, replicates: range) -> Tally:
        block = Block(self._source, key, replicates)
        if self._pooled_study:
            tally = self._pooled_study.tally(block)
            order = [MEASURES.index(name) for name in self.measures]
            return tally._replace(sums=tally.sums[order], products=tally.products[order])
        return self._measured(block).tally(keep=overrides(self, "run"))

    def _run_keeping(self, key: int, replicates: range) -> Tally:
        if overrides(self, "run"):
            return self.run(key, replicates)
        tally = self._measured(Block(self._source, key, replicates)).tally(keep=True)
        return self.run(key, replicates)._replace(kept=tally.kept) if self._pooled_study else tally  # the same bits

    @cached_property
    def _pooled_study(self) -> PooledStudy | None:
        if self._further or overrides(self, "run"):
            return None
        return PooledStudy.of([getattr(method, "compiled", None) for method in self._methods.values()])

    def _measured(self, block: Block) -> Measured:
        if not self._source.in_kernel:
            _ = block.layout  # now, so that a failure of the data is not taken for a method's
        return Measured(block, self._methods, self.measures, self._further, self._sums_by_replicate)

    def _trace(self, key: int, replicate: int) -> dict[str, Any]:
        block = Block(self._source, key, range(replicate, replicate + 1))
        return {"data": block.layout.values} | self._trace_of_outputs(block)
