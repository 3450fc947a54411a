"""The methods of a power scenario, and their decisions on a block of tables."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from fastmcp._core.checks import Ints
from fastmcp._core.registry import is_built_in
from fastmcp._core.threads import cached_property
from fastmcp.comparison.procedure import Procedure, apply, options_of, read_procedure
from fastmcp.comparison.result import Comparison
from fastmcp.data.layout import Layout
from fastmcp.inference.hypotheses import Pairs, all_pairs
from fastmcp.simulation.engine.attempts import blaming
from fastmcp.simulation.scenarios.power_block import Block, Source
from fastmcp.simulation.scenarios.power_compiled import Compiled, compile_procedure
from fastmcp.simulation.scenarios.power_measures import Decisions, Truth


class ProcedureMethod:
    """Tests a whole block at once."""

    def __init__(self, procedure: Procedure, source: Source, alpha: float, signs: Ints) -> None:
        procedure.check(source.design)
        self.code, self.source, self.alpha = procedure, source, alpha
        self.hypotheses = procedure.hypotheses(source.design)
        self.truth = Truth.of_pairs(self.hypotheses, signs)
        self.calls_the_user = not is_built_in(type(procedure))

    @cached_property
    def compiled(self) -> Compiled | None:
        return compile_procedure(self.code, self.source, self.alpha, self.truth)

    def decide(self, block: Block) -> Decisions:
        if self.compiled:
            return self.compiled.decide(block)
        comparison = apply(self.code, block.layout, self.alpha, 1)
        first, second = all_pairs(self.source.k)
        estimates = comparison._estimates.centred()
        return Decisions.of(comparison.reject[:, first, second], estimates[:, first] - estimates[:, second], self.truth)

    def outputs(self, layout: Layout) -> list[Any]:
        """For one table."""
        return [apply(self.code, layout, self.alpha, 1).pvalue]


class FunctionMethod:
    """A user's function of one table. A Comparison says what it tests; a bare matrix counts as testing all pairs."""

    calls_the_user, compiled = True, None

    def __init__(self, function: Callable[[Any], Any], source: Source, signs: Ints) -> None:
        self.code, self.tables, self.signs = function, source.tables, signs

    def decide(self, block: Block) -> Decisions:
        k, layout = block.source.k, block.layout
        reject, estimates = np.empty((len(block), k, k), bool), block.summary.centred_means()
        every_pair = Pairs(k)
        kinds: dict[Pairs, int] = {}  # a function may choose what it tests from the data
        kind_of_row = np.empty(len(block), int)
        for row, replicate in enumerate(block.replicates):
            with blaming(replicate):
                result = self.code(self.tables.as_data(layout.values[row]))
                matrix = np.asarray(getattr(result, "reject", result))
                if matrix.shape != (k, k) or matrix.dtype != bool:
                    raise ValueError(
                        f"a method must return a boolean matrix shaped {(k, k)}, "
                        f"not {matrix.dtype} shaped {matrix.shape}"
                    )
            reject[row] = matrix
            is_comparison = isinstance(result, Comparison)
            kind_of_row[row] = kinds.setdefault(result.hypotheses if is_comparison else every_pair, len(kinds))
            if is_comparison:  # its estimates, such as mean ranks, may be in another order than the means
                estimates[row] = result._estimates.centred()[0]
        first, second = all_pairs(k)
        null, findable = np.array([pairs.truth(self.signs) for pairs in kinds])[kind_of_row].swapaxes(0, 1)
        rejected, differences = (
            reject[:, first, second] | reject[:, second, first],
            estimates[:, first] - estimates[:, second],
        )
        return Decisions.of(rejected, differences, Truth.of(null, findable, self.signs > 0))

    def outputs(self, layout: Layout) -> list[Any]:
        """For one table."""
        result = self.code(self.tables.as_data(layout.values[0]))
        return [getattr(result, "reject", result), getattr(result, "pvalue", []), getattr(result, "alpha", [])]


def read_method(method: Any, source: Source, alpha: float, signs: Ints) -> ProcedureMethod | FunctionMethod:
    is_procedure = issubclass(method if isinstance(method, type) else type(method), Procedure)
    if callable(method) and not is_procedure:
        return FunctionMethod(method, source, signs)
    options: dict[str, Any] = dict(method) if isinstance(method, Mapping) else {"method": method}
    return ProcedureMethod(read_procedure(options.pop("method", ""), **options), source, alpha, signs)


def name_of(method: Any) -> str:
    if isinstance(method, Mapping):
        name = name_of(method.get("method"))
        options = ", ".join(f"{option}={value}" for option, value in method.items() if option != "method")
        return f"{name}({options})" if options else name
    if isinstance(method, Procedure):
        return name_of({"method": method._name} | {name: getattr(method, name) for name in options_of(type(method))})
    return getattr(method, "__name__", "function") if callable(method) else str(method)
