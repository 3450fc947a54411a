"""Error rates and power of comparison procedures."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from fastmcp._core import checks
from fastmcp._core.threads import cached_property
from fastmcp.inference.hypotheses import all_pairs
from fastmcp.simulation.engine.scenario import SCENARIOS, Scenario, by_name, plain, warn_of_unused
from fastmcp.simulation.engine.tally import Tally
from fastmcp.simulation.scenarios.errors import ErrorsLike
from fastmcp.simulation.scenarios.power_block import DRAWS, Block, Source
from fastmcp.simulation.scenarios.power_measures import MEASURES, Scores, true_signs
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
    draw
        "moments" draws each group's mean and variance alone, which is far quicker for methods that need no more.
        It is for independent groups with normal errors, and gives other draws than the default.

    >>> import fastmcp as fm
    >>> scenario = fm.PowerScenario(means=[-0.7, -0.7, 0.7, 0.7], n=16, methods=["tukey"])
    >>> print(f"{fm.simulate(scenario, replicates=10**6, rng=0).to_frame().per_pair[0]:.2f}")
    0.90
    """

    kind = "power"
    row_heading, item_heading = "method", "pair"
    measures = MEASURES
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
    draw: str = "observations"
    _source: Source = field(init=False, repr=False, compare=False)
    _tables: Tables = field(init=False, repr=False, compare=False)
    _methods: dict[str, ProcedureMethod | FunctionMethod] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        tables = Tables.read(**{name: getattr(self, name) for name in TABLE_ARGUMENTS})
        methods = by_name("methods", self.methods, name_of)
        alpha = checks.level("alpha", self.alpha)
        source, signs = (
            Source(tables, checks.one_of("draw", self.draw, DRAWS)),
            true_signs(tables.true_means, tables.sds),
        )
        vars(self).update(
            means=tuple(tables.means.tolist()),
            n=plain(tables.sizes.astype(int)),
            sd=plain(tables.sds),
            **tables.arguments(self.errors),
            alpha=alpha,
            methods=methods,
            _source=source,
            _tables=tables,
            _methods={name: read_method(method, source, alpha, signs) for name, method in methods.items()},
        )
        if not tables.blocked:
            warn_of_unused(self, ["block_sd"], "without blocked=True")
        if all(isinstance(method, FunctionMethod) for method in self._methods.values()):
            warn_of_unused(self, ["alpha"], "on methods that are functions, which set their own level")
        if tables.rounding_shows and self._reads_observations:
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
        given = self._tables.given(super()._given()) | {"methods": list(self.methods.items())}
        return {name: value for name, value in given.items() if name != "draw" or self._source.draws_moments}

    def conditions(self) -> dict[str, Any]:
        return self._tables.conditions() | ({"draw": self.draw} if self._source.draws_moments else {})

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
        return not self._all_compiled and super()._may_be_slow

    @property
    def _calls_the_user(self) -> bool:
        return self._tables.calls_the_user or any(each.calls_the_user for each in self._methods.values())

    @cached_property
    def _all_compiled(self) -> bool:
        return self._source.in_kernel and all(method.compiled for method in self._methods.values())

    @cached_property
    def _reads_observations(self) -> bool:
        compiled = [method.compiled for method in self._methods.values()]
        return not self._source.in_kernel or any(each is None or each.reads_observations for each in compiled)

    def _bytes_each(self) -> float:
        return (
            80.0 * self._source.observations if self._reads_observations or not self._source.moments_come_first else 0
        )

    def _block_seconds(self) -> float:
        return 0.02 if self._reads_observations and not self._calls_the_user else super()._block_seconds()

    def seconds_each(self) -> float:
        values, decisions = self._source.observations, len(self._methods) * len(self.items)
        if not self._all_compiled and self._calls_the_user:
            return 1e-4 + 2e-8 * values + 2e-7 * decisions
        if self._reads_observations:
            return 2e-8 * values + 1e-7 * decisions
        return 4e-8 + 1.5e-10 * decisions + (0 if self._source.moments_come_first else 2e-9 * values)

    def replay(self, key: int, replicate: int) -> Any:
        return self._tables.as_data(Block(self._source, key, range(replicate, replicate + 1)).layout.values[0])

    def run(self, key: int, replicates: range) -> Tally:
        block, k = Block(self._source, key, replicates), self._source.k
        scores = Scores([method.decide(block) for method in self._methods.values()], len(block), k * (k - 1) // 2)
        return scores.tally() if self._all_compiled else Tally.of(scores.values(), scores.rejections)

    def _trace(self, key: int, replicate: int) -> dict[str, Any]:
        layout = Block(self._source, key, range(replicate, replicate + 1)).layout
        outputs = {f"outputs of {name}": method.outputs(layout) for name, method in self._methods.items()}
        return {"data": layout.values} | outputs
