"""Users' functions as methods of a power scenario: of one table, or of a batch."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Floats, Ints
from fastmcp._core.seeds import BatchPurpose
from fastmcp._core.threads import cached_property
from fastmcp.comparison.result import Comparison
from fastmcp.simulation.engine.attempts import Attempts
from fastmcp.simulation.engine.batches import positions
from fastmcp.simulation.engine.compiled_functions import BatchReader
from fastmcp.simulation.engine.merging import MergingCaller, RngMaker
from fastmcp.simulation.scenarios.power.answers import Answer, Rows, answer_of, row_count, stacked
from fastmcp.simulation.scenarios.power.block import Block
from fastmcp.simulation.scenarios.power.findings import outcome_of
from fastmcp.simulation.scenarios.power.outcome import HypothesisFamily, Method, Outcome, Setting

_DEFAULT_ALPHA = 0.05  # of `compare`


class TableBatch:
    """What a batched method gets. Its arrays lead with the replicates, are drawn when first read, and are its own."""

    FIELDS = "means", "variances", "mse", "df", "sizes", "alpha", "groups", "rng"

    def __init__(self, block: Block, rows: Rows, alpha: float, make_rng: RngMaker) -> None:
        self._block, self._rows, self._make_rng = block, rows, make_rng
        self.alpha, self.df = alpha, block.source.df

    def __len__(self) -> int:
        return row_count(self._rows, len(self._block))

    @cached_property
    def sizes(self) -> Ints:
        return self._block.source.tables.sizes.astype(np.int64)

    @cached_property
    def means(self) -> Floats:
        return self._block.means[self._rows].copy("K")

    @cached_property
    def variances(self) -> Floats:
        return self._block.variances[self._rows].copy("K")

    @cached_property
    def mse(self) -> Floats:
        return self._block.mse[self._rows].copy()

    @cached_property
    def groups(self) -> tuple[Floats, ...]:
        return tuple(group[self._rows].copy() for group in self._block.layout.groups())

    @cached_property
    def rng(self) -> np.random.Generator:
        return self._make_rng()


def batched_answers(
    caller: MergingCaller, answer: Callable[[range, RngMaker], Answer], key: int, attempts: Attempts, row: int
) -> list[tuple[Rows, Answer]]:
    """A batched function's answer for a whole block if it can give one, and otherwise those for its batches."""
    if whole := caller.merged(answer, attempts.replicates):
        return [(slice(None), whole)]
    batches = caller.batches(attempts.replicates)
    return list(attempts.batches(row, lambda batch: answer(batch, caller.rng_maker(key, batch)), batches))


class _FunctionMethod(Method):
    calls_the_user = True

    def __init__(
        self, function: Callable[..., Any], setting: Setting, family: HypothesisFamily, weights: Floats | None
    ) -> None:
        self.code, self.setting, self.family, self._weights = function, setting, family, weights

    def _answer(self, result: Any, in_detail: bool) -> Answer:
        """Warns if a Comparison was left at the default level. Any other level is taken to be the function's choice."""
        if self.setting.alpha != _DEFAULT_ALPHA and isinstance(result, Comparison) and result.alpha == _DEFAULT_ALPHA:
            checks.warn(
                f"alpha has no effect on a function that returns a Comparison at alpha={_DEFAULT_ALPHA}; give "
                "compare the scenario's level, or return the p-values"
            )
        return answer_of(result, in_detail)

    def _outcome(self, answers: list[tuple[Rows, Answer]], block: Block) -> Outcome:
        return outcome_of(answers, block, self.setting, self.family, self._weights)


class BatchedMethod(_FunctionMethod):
    def __init__(
        self, function: Callable[..., Any], setting: Setting, family: HypothesisFamily, weights: Floats | None
    ) -> None:
        super().__init__(function, setting, family, weights)
        self._function = BatchReader(function, TableBatch.FIELDS)
        self._caller = MergingCaller(function, BatchPurpose.METHOD)
        self.largest_batch = self._caller.largest_batch

    @property
    def seconds_each(self) -> float:
        return 1e-7 * len(self.family.labels)

    def run(self, block: Block, attempts: Attempts, row: int, in_detail: bool) -> Outcome:
        def answer(some: range, make_rng: RngMaker) -> Answer:
            tables = TableBatch(block, positions(some, block.replicates), self.setting.alpha, make_rng)
            return self._answer(self._function(tables), in_detail)

        return self._outcome(batched_answers(self._caller, answer, block.key, attempts, row), block)

    def outputs(self, block: Block) -> list[Any]:
        tables = TableBatch(block, slice(None), self.setting.alpha, self._caller.rng_maker(block.key, block.replicates))
        return [each for each in answer_of(self._function(tables), True) if isinstance(each, np.ndarray)]


class PlainMethod(_FunctionMethod):
    """A function of one table, as `Study.replay` gives it."""

    @property
    def seconds_each(self) -> float:
        return 2e-5 + 1e-8 * self.setting.source.observations + 1e-7 * len(self.family.labels)

    def run(self, block: Block, attempts: Attempts, row: int, in_detail: bool) -> Outcome:
        function, tables = self.code, self._tables(block)
        answers = attempts.each(row, lambda position: self._answer(function(tables[position]), in_detail))
        return self._outcome(stacked(list(answers)), block)

    def _tables(self, block: Block) -> Any:
        """Copies, which the function may change."""
        layout = block.layout
        if layout.sizes.min() == layout.sizes.max():
            return layout.cube.copy()
        return list(map(list, zip(*(group.copy() for group in layout.groups()), strict=True)))

    def outputs(self, block: Block) -> list[Any]:
        result = self.code(self._tables(block)[0])
        return [getattr(result, "reject", result), getattr(result, "pvalue", []), getattr(result, "alpha", [])]

    def warn_unless_at_alpha(self, block: Block) -> None:
        """Tries the function on one replicate, and warns if it makes its own decisions, which alpha cannot change."""
        try:
            result = self.code(self._tables(block)[0])
        except Exception:  # the study raises or counts it
            return
        verdicts = getattr(result, "reject", result)
        if getattr(verdicts, "dtype", None) == np.bool_ and getattr(result, "alpha", None) != self.setting.alpha:
            checks.warn("alpha has no effect on the decisions of a function, which sets its own level")
