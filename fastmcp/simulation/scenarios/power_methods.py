"""The methods of a power scenario, and their decisions on a block of tables."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fastmcp._core.checks import Flags, Floats
from fastmcp._core.registry import is_built_in
from fastmcp.comparison.procedure import Procedure, apply, conclude, options_of, read_procedure
from fastmcp.comparison.result import Comparison
from fastmcp.data.layout import Layout
from fastmcp.inference.adjustments import read_adjustment
from fastmcp.inference.hypotheses import Pairs, all_pairs
from fastmcp.inference.limits import Limits
from fastmcp.inference.summary import given_summary, summarise
from fastmcp.inference.tests import Tests
from fastmcp.simulation.engine.attempts import blaming
from fastmcp.simulation.scenarios.power_tables import Tables


class Decisions(NamedTuple):
    rejected: Flags  # (replicates, pairs)
    estimates: Floats  # (replicates, groups), from any origin
    rows_by_hypotheses: Mapping[Pairs, Any]  # a function may choose what it tests from the data


class ProcedureMethod:
    """Tests a whole block at once."""

    def __init__(self, procedure: Procedure, tables: Tables, alpha: float) -> None:
        procedure.check(tables.design)
        self.code, self.tables, self.alpha = procedure, tables, alpha
        self.hypotheses = procedure.hypotheses(tables.design)
        self.calls_the_user = not is_built_in(type(procedure))

    def limits(self) -> Limits | None:
        """The critical values, if they settle its decisions from the means and the pooled variance."""
        tables, adjustment = self.tables, read_adjustment(self.code.adjustment())
        if not (self.code._pooled and is_built_in(type(adjustment))):
            return None
        design = given_summary(tables.means[None], tables.sizes[None], np.ones((1, 1)), np.full((1, 1), tables.df))
        means = self.code._pool(design, tables.blocked)
        checked = conclude(self.code, replace(tables.design, batch_shape=()), means, self.alpha, 1)
        return adjustment._limits(Tests(means, checked.hypotheses), self.alpha)

    def decide(self, layout: Layout, replicates: range) -> Decisions:
        comparison = apply(self.code, layout, self.alpha, 1)
        first, second = all_pairs(len(layout.labels))
        return Decisions(
            comparison.reject[:, first, second], comparison._estimates.centred(), {self.hypotheses: slice(None)}
        )

    def outputs(self, layout: Layout) -> list[Any]:
        """For one table."""
        return [apply(self.code, layout, self.alpha, 1).pvalue]


class FunctionMethod:
    """A user's function of one table. A Comparison says what it tests; a bare matrix counts as testing all pairs."""

    calls_the_user = True

    def __init__(self, function: Callable[[Any], Any], tables: Tables) -> None:
        self.code, self.tables = function, tables

    def limits(self) -> None:
        return None

    def decide(self, layout: Layout, replicates: range) -> Decisions:
        k = len(layout.labels)
        reject, estimates = np.empty((len(replicates), k, k), bool), summarise(layout).centred_means()
        every_pair = Pairs(k)
        rows_by_hypotheses = defaultdict(list)
        for row, replicate in enumerate(replicates):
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
            rows_by_hypotheses[result.hypotheses if is_comparison else every_pair].append(row)
            if is_comparison:  # its estimates, such as mean ranks, may be in another order than the means
                estimates[row] = result._estimates.centred()[0]
        first, second = all_pairs(k)
        return Decisions(reject[:, first, second] | reject[:, second, first], estimates, rows_by_hypotheses)

    def outputs(self, layout: Layout) -> list[Any]:
        """For one table."""
        result = self.code(self.tables.as_data(layout.values[0]))
        return [getattr(result, "reject", result), getattr(result, "pvalue", []), getattr(result, "alpha", [])]


def read_method(method: Any, tables: Tables, alpha: float) -> ProcedureMethod | FunctionMethod:
    is_procedure = issubclass(method if isinstance(method, type) else type(method), Procedure)
    if callable(method) and not is_procedure:
        return FunctionMethod(method, tables)
    options: dict[str, Any] = dict(method) if isinstance(method, Mapping) else {"method": method}
    return ProcedureMethod(read_procedure(options.pop("method", ""), **options), tables, alpha)


def name_of(method: Any) -> str:
    if isinstance(method, Mapping):
        name = name_of(method.get("method"))
        options = ", ".join(f"{option}={value}" for option, value in method.items() if option != "method")
        return f"{name}({options})" if options else name
    if isinstance(method, Procedure):
        return name_of({"method": method._name} | {name: getattr(method, name) for name in options_of(type(method))})
    return getattr(method, "__name__", "function") if callable(method) else str(method)
