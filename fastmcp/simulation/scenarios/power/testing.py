"""What the scenarios share whose rows are methods that test families of hypotheses."""

import itertools
import reprlib
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from fastmcp._core import checks
from fastmcp._core.options import with_options
from fastmcp._core.registry import overrides
from fastmcp._core.threads import cached_property
from fastmcp.simulation.engine.scenario import Named, Scenario
from fastmcp.simulation.scenarios.power.further_measures import REJECTS, Rejects
from fastmcp.simulation.scenarios.power.judged import Measure, Replicates
from fastmcp.simulation.scenarios.power.outcome import BaseMethod
from fastmcp.simulation.scenarios.power.users_measures import UsersMeasure


class TestingScenario(Scenario):
    """The base of `PowerScenario` and `LinearScenario`."""

    __test__ = False  # not for pytest to collect

    _picks_heading = "rejected"

    measures: Any  # type: ignore[misc]
    _methods: Mapping[str, BaseMethod]
    _further: dict[str, Measure]

    @property
    def rows(self) -> tuple[str, ...]:
        return tuple(self._methods)

    def _items_of(self, row: str) -> tuple[Any, ...]:
        return self._methods[row].family.labels

    @property
    def _error_measures(self) -> tuple[str, ...]:  # type: ignore[override]
        return "fwer", "fdr", "type3", *(name for name, measure in self._further.items() if not measure.is_power)

    @property
    def _proportions(self) -> tuple[str, ...]:
        return tuple(name for name in self.measures if name not in self._further or self._further[name].is_proportion)

    @cached_property
    def _in_detail(self) -> bool:
        return any(measure.needs_detail for measure in self._further.values())

    @property
    def _hypothesis_count(self) -> int:
        """Over all the methods."""
        return sum(len(method.family.labels) for method in self._methods.values())

    @property
    def _users_measures(self) -> list[str]:
        return [name for name, measure in self._further.items() if isinstance(measure, UsersMeasure)]

    @property
    def _batch_sizes(self) -> list[int]:
        """The largest batch of each method and measure that is a batched function."""
        functions: list[BaseMethod | Measure] = [*self._methods.values(), *self._further.values()]
        return [each.largest_batch for each in functions if each.largest_batch]

    @property
    def _sums_by_replicate(self) -> bool:
        """Users' functions get blocks that suit their pace, and a subclass's `run` may want each replicate's values."""
        return self._may_be_slow or bool(self._longest_block) or overrides(self, "run")

    def _code(self) -> dict[str, Any]:
        methods = {name: method.code for name, method in self._methods.items()}
        return super()._code() | {"methods": methods, "measures": dict(self.measures.definitions)}

    def _label_of(self, hypothesis: Any) -> Hashable:
        """The label that a method's family has for a hypothesis as the user wrote it."""
        raise NotImplementedError

    def _aimed_at(self, hypothesis: Any, rows: Sequence[str]) -> tuple[Scenario, str]:
        label = self._label_of(hypothesis)
        for row in rows:
            family = self._methods[row].family
            if label not in family.labels or not family.tested[family.labels.index(label)]:
                tested = list(itertools.compress(family.labels, family.tested))
                raise ValueError(f"{row} does not test the hypothesis {hypothesis!r}; it tests {reprlib.repr(tested)}")
            if family.null[family.labels.index(label)]:
                raise ValueError(f"the null hypothesis {hypothesis!r} is true, so no n gives {row} power against it")
        name = f"{REJECTS}{family.labels[family.labels.index(label)]}"
        return with_options(self, {"measures": Named(self.measures.definitions | {name: name})}), name

    def _warn_of_unknown_hypotheses(self, example: str) -> None:
        families = [method.family for method in self._methods.values()]
        for name, measure in self._further.items():
            if isinstance(measure, Rejects) and not any(map(measure.is_among, families)):
                checks.warn(f"the measure {name!r} names no hypothesis of any method; write {example}")

    def _trace_of_outputs(self, block: Replicates) -> dict[str, Any]:
        """What the methods and the user's measures give for a block of one replicate."""
        trace: dict[str, Any] = {f"outputs of {name}": method.outputs(block) for name, method in self._methods.items()}
        if self._users_measures:
            sums = self.run(block.key, block.replicates).sums
            for (row, method), name in itertools.product(enumerate(self.rows), self._users_measures):
                trace[f"{name} of {method}"] = sums[self.measures.index(name)][row]
        return trace
