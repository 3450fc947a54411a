"""Error rates and power of comparison procedures."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Flags, Floats, Ints
from fastmcp._core.threads import cached_property
from fastmcp.comparison.deciding import stack_limits
from fastmcp.comparison.procedures import Procedure, build_procedure
from fastmcp.comparison.procedures.base import pairs_of
from fastmcp.comparison.procedures.control import Dunnett
from fastmcp.comparison.result import Comparison
from fastmcp.data.layout import Layout
from fastmcp.inference.summary import Summary, given_summary, summarise
from fastmcp.kernels.groups import measures, power
from fastmcp.simulation.engine.scenario import Scenario, blaming, by_name, plain
from fastmcp.simulation.engine.tally import Tally
from fastmcp.simulation.scenarios.errors import ErrorLaw, ErrorsLike
from fastmcp.simulation.scenarios.power_tables import Tables

_FROM_KERNEL = [measures.FWER, measures.FDR, measures.ANY_PAIR, measures.FOUND, measures.ALL_PAIRS, measures.TYPE3]


@dataclass(frozen=True)
class PowerScenario(Scenario):
    """Groups with the true `means`, and procedures that all test the same draws.

    Parameters
    ----------
    n, sd
        One number, or one for each group.
    errors
        "normal", "t", "lognormal", "exponential", "uniform" or "contaminated"; a mapping with parameters, such
        as {"law": "t", "df": 3}; or a function of (rng, size) that draws errors of mean 0 and variance 1.
    methods
        A sequence, or a mapping from names. Each is a method of `compare`; a mapping with its options, such as
        {"method": "dunnett", "alternative": "greater"}; or a function from one table, as `Study.replay` gives
        it, to a (groups, groups) boolean matrix of rejections or a result with `.reject`.
    blocked, block_sd
        Complete blocks, and the standard deviation of their normal effects.

    >>> import fastmcp as fm
    >>> scenario = fm.PowerScenario(means=[-0.7, -0.7, 0.7, 0.7], n=16, methods=["tukey"])
    >>> print(f"{fm.simulate(scenario, replicates=10**6, rng=0).to_frame().per_pair[0]:.2f}")
    0.90
    """

    kind, row_heading, item_heading = "power", "method", "pair"
    measures = "fwer", "fdr", "any_pair", "per_pair", "all_pairs", "type3"

    means: Any
    n: Any
    _: KW_ONLY
    sd: Any = 1.0
    errors: ErrorsLike = "normal"
    methods: Any = ("tukey",)
    alpha: float = 0.05
    blocked: bool = False
    block_sd: float = 1.0
    _tables: Tables = field(init=False, repr=False, compare=False)
    _methods: dict[str, Any] = field(init=False, repr=False, compare=False)  # a Procedure, or the user's function

    def __post_init__(self) -> None:
        tables = Tables.read(self.means, self.n, self.sd, ErrorLaw.read(self.errors), self.blocked, self.block_sd)
        methods = by_name("methods", self.methods, _name_of)
        vars(self).update(
            means=tuple(tables.means.tolist()),
            n=plain(tables.sizes.astype(int)),
            sd=plain(tables.sds),
            alpha=checks.level("alpha", self.alpha),
            methods=methods,
            _tables=tables,
            _methods={name: _build(method, tables) for name, method in methods.items()},
        )

    @property
    def _rows(self) -> tuple[str, ...]:
        return tuple(self._methods)

    @property
    def _items(self) -> tuple[tuple[int, int], ...]:
        return tuple(zip(*(side.tolist() for side in pairs_of(len(self.means))), strict=True))

    def _given(self) -> dict[str, Any]:
        errors = self._tables.law.sampler or self._tables.law.label
        return super()._given() | {"methods": list(self.methods.items()), "errors": errors}

    def _conditions(self) -> dict[str, Any]:
        drawn = {"means": self.means, "n": self.n, "sd": self.sd, "errors": self._tables.law.label}
        return drawn | {"blocked": self._tables.blocked}

    def _settings(self) -> dict[str, Any]:
        return ({"block_sd": self.block_sd} if self.blocked else {}) | {"alpha": self.alpha}

    @property
    def _calls_the_user(self) -> bool:
        return bool(self._tables.law.sampler) or any(map(callable, self._methods.values()))

    def _block_seconds(self) -> float:
        return 0.02 if self._limits is None and not self._calls_the_user else super()._block_seconds()

    def _seconds_each(self) -> float:
        values, decisions = float(self._tables.sizes.sum()), len(self._methods) * len(self._signs)
        if self._calls_the_user:
            return 1e-4 + 2e-8 * values + 2e-7 * decisions
        if self._limits is None:
            return 2e-8 * values + 1e-7 * decisions
        return 4e-8 + 1.5e-10 * decisions + (0 if self._tables.sufficient else 2e-9 * values)

    def _replay(self, key: int, replicate: int) -> Any:
        return self._tables.as_data(self._tables.draw(key, range(replicate, replicate + 1)).values[0])

    @cached_property
    def _signs(self) -> Ints:
        """Of each pair's true difference."""
        first, second = pairs_of(len(self.means))
        return np.sign(self._tables.means[first] - self._tables.means[second]).astype(np.int64)

    @cached_property
    def _design(self) -> Summary:
        tables = self._tables
        return given_summary(tables.means[None], tables.sizes[None], np.ones((1, 1)), np.full((1, 1), tables.df))

    @cached_property
    def _findable(self) -> Ints:
        """For each method, the pairs that it tests and that truly differ."""
        (first, second), counts = pairs_of(len(self.means)), []
        for method in self._methods.values():
            ends = (
                method.is_reference(self._design)[0] if isinstance(method, Dunnett) else np.ones(len(self.means), bool)
            )
            counts.append(np.count_nonzero(self._signs[ends[first] | ends[second]]))
        return np.array(counts)

    @cached_property
    def _limits(self) -> tuple[Ints, Floats] | None:
        """The critical values, if they settle every method and the kernel can draw the errors."""
        if self._tables.law.sampler or any(callable(each) or not each.pooled for each in self._methods.values()):
            return None
        limits = [method.limits(self._design, self.alpha) for method in self._methods.values()]
        return None if any(each is None for each in limits) else stack_limits(limits)

    def _run(self, key: int, replicates: range) -> Tally:
        tally = (
            self._from_data(key, replicates) if self._limits is None else self._fused(key, replicates, *self._limits)
        )
        # Turn the pairs found into a share. With none to find, power is undefined.
        scale = np.ones_like(tally.sums)
        scale[self.measures.index("any_pair") :] = np.where(self._findable, 1.0, np.nan)
        scale[self.measures.index("per_pair")] /= np.maximum(self._findable, 1)
        return tally._replace(sums=tally.sums * scale, products=tally.products * scale[:, None] * scale[:, :, None])

    def _fused(self, key: int, replicates: range, kinds: Ints, limits: Floats) -> Tally:
        tables, rows, unit = self._tables, len(kinds), self._tables.sds.max()
        design = (tables.means - tables.means[0]) / unit, tables.sizes, tables.sds / unit, tables.blocked, tables.df
        law = power.SUFFICIENT if tables.sufficient else tables.law.code
        products, rejections = np.empty((len(self.measures), rows + 1, rows + 1)), np.empty((rows, len(self._signs)))
        power.tally(
            *design, law, tables.law.parameters, kinds, limits, self._signs, self._findable,
            key, replicates.start, len(replicates), products, rejections,
        )  # fmt: skip
        products = products[_FROM_KERNEL]
        return Tally(len(replicates), products[:, -1, :-1], products[:, :-1, :-1], rejections, np.empty((0, rows)))

    def _from_data(self, key: int, replicates: range) -> Tally:
        layout, (first, second) = self._tables.draw(key, replicates), pairs_of(len(self.means))
        values, rejections = np.empty((len(replicates), len(self.measures), len(self._methods))), []
        for row, method in enumerate(self._methods.values()):
            summary = summarise(layout) if callable(method) else method.summarise(layout, 1)
            if callable(method):
                reject = self._users_decisions(method, layout, replicates)
            else:
                reject = Comparison(self.alpha, method, summary, layout.batch_shape).reject
            rejected, means = reject[:, first, second], summary.centred_means()
            found = np.count_nonzero(rejected & (self._signs != 0), axis=1)
            false = np.count_nonzero(rejected, axis=1) - found
            wrong = (rejected & ((means[:, first] - means[:, second]) * self._signs < 0)).any(axis=1)
            each = false > 0, false / np.maximum(false + found, 1), found > 0, found, found == self._findable[row]
            values[:, :, row] = np.column_stack([*each, wrong])
            rejections.append(rejected.sum(axis=0))
        return Tally.of(values, np.array(rejections))

    def _users_decisions(self, function: Any, layout: Layout, replicates: range) -> Flags:
        reject = np.empty((len(replicates), len(self.means), len(self.means)), bool)
        for matrix, values, replicate in zip(reject, layout.values, replicates, strict=True):
            with blaming(replicate):
                result = function(self._tables.as_data(values))
                decisions = np.asarray(getattr(result, "reject", result))
                if decisions.shape != matrix.shape or decisions.dtype != bool:
                    raise ValueError(
                        f"a method must return a boolean matrix shaped {matrix.shape}, "
                        f"not {decisions.dtype} shaped {decisions.shape}"
                    )
                matrix[:] = decisions | decisions.T
        return reject


def _name_of(method: Any) -> str:
    if isinstance(method, Mapping):
        options = ", ".join(f"{option}={value}" for option, value in method.items() if option != "method")
        return f"{method.get('method')}({options})" if options else str(method.get("method"))
    return getattr(method, "__name__", "function") if callable(method) else str(method)


def _build(method: Any, tables: Tables) -> Procedure | Any:
    if callable(method):
        return method
    options: dict[str, Any] = dict(method) if isinstance(method, Mapping) else {"method": method}
    procedure = build_procedure(options.pop("method", ""), tuple(range(len(tables.means))), tables.blocked, **options)
    procedure.check(tables.layout(np.empty((0, 0))))
    return procedure
