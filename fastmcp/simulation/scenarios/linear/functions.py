"""Users' functions as methods of a linear scenario: of one frame, or of a batch of responses."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastmcp._core.checks import Floats
from fastmcp._core.marks import is_batched
from fastmcp._core.seeds import BatchPurpose
from fastmcp._core.threads import cached_property
from fastmcp.comparison.contrasts import Contrasts
from fastmcp.comparison.result import Comparison
from fastmcp.inference.words import unpack
from fastmcp.linear.anova import AnovaTable
from fastmcp.simulation.engine.attempts import Attempts, MalformedResult
from fastmcp.simulation.engine.batches import positions
from fastmcp.simulation.engine.compiled_functions import BatchReader
from fastmcp.simulation.engine.merging import MergingCaller, RngMaker
from fastmcp.simulation.scenarios.linear.draws import Block
from fastmcp.simulation.scenarios.power.answers import Answer, Rows, answer_of, stacked
from fastmcp.simulation.scenarios.power.findings import declared_outcome
from fastmcp.simulation.scenarios.power.functions import batched_answers
from fastmcp.simulation.scenarios.power.outcome import BaseMethod, Outcome


class ResponseBatch:
    """What a batched method gets. Its arrays lead with the replicates, and are its own."""

    FIELDS = "y", "covariates", "alpha", "rng"

    def __init__(self, block: Block, rows: slice, alpha: float, make_rng: RngMaker) -> None:
        self._block, self._rows, self._make_rng, self.alpha = block, rows, make_rng, alpha

    def __len__(self) -> int:
        return len(self._block.replicates[self._rows])

    @cached_property
    def frame(self) -> Any:
        """The columns that all the replicates share."""
        return self._block.source.space.population.frame()

    @cached_property
    def y(self) -> Floats:
        return self._block.data.response[self._rows].copy()

    @cached_property
    def covariates(self) -> Floats:
        """(replicates, rows, drawn covariates), in the order of `slopes`."""
        data = self._block.data
        columns = [values[self._rows] for values in data.covariates.values()]
        return np.stack(columns, axis=-1) if columns else np.empty((*data.response[self._rows].shape, 0))

    @cached_property
    def rng(self) -> np.random.Generator:
        return self._make_rng()


class FunctionMethod(BaseMethod):
    """A function that tests the hypotheses of the built-in method `like`, which gives its rejections their signs."""

    def __init__(self, function: Callable[[Any], Any], like: BaseMethod, alpha: float, rows: int) -> None:
        self.code, self.family = function, like.family
        self._like, self._alpha, self._rows = like, alpha, rows
        self._of_batch = BatchReader(function, ResponseBatch.FIELDS)
        self._caller = MergingCaller(function, BatchPurpose.METHOD)
        self.largest_batch = self._caller.largest_batch if is_batched(function) else None

    @property
    def seconds_each(self) -> float:
        return 3e-8 * self._rows + 1e-7 * len(self.family.labels) + (0 if self.largest_batch else 5e-4)

    def run(self, block: Block, attempts: Attempts, row: int, in_detail: bool) -> Outcome:
        def signs() -> Floats:
            rises = self._like.run(block, attempts, row, in_detail=False).decisions.rises
            assert rises is not None
            return np.where(unpack(rises, len(block)), 1.0, -1.0)

        _ = block.data  # now, so that a failure of the data is not taken for the method's
        return declared_outcome(self._answers(block, attempts, row), block.replicates, self._alpha, self.family, signs)

    def _answers(self, block: Block, attempts: Attempts, row: int) -> list[tuple[Rows, Answer]]:
        def of_batch(some: range, make_rng: RngMaker) -> Answer:
            batch = ResponseBatch(block, positions(some, block.replicates), self._alpha, make_rng)
            return self._answer(self._of_batch(batch))

        if not self.largest_batch:
            return stacked(list(attempts.each(row, lambda position: self._answer(self.code(block.frame(position))))))
        return batched_answers(self._caller, of_batch, block.key, attempts, row)

    def _answer(self, result: Any) -> Answer:
        if isinstance(result, AnovaTable):
            if lacking := [label for label in self.family.labels if label not in result.terms]:
                raise MalformedResult(f"the method's ANOVA table has no term {lacking[0]!r}")
            return Answer(result.pvalue[..., [result.terms.index(str(label)) for label in self.family.labels]])
        if isinstance(result, Contrasts):
            batch_shape = result._naming.outer_shape(result.pvalue.shape[:-1])
            pvalues, low, high = (
                each.reshape(*batch_shape, -1) for each in (result.pvalue, result.ci_low, result.ci_high)
            )
            answer = Answer(pvalues <= self._alpha, pvalues=pvalues)
            return answer._replace(low=low, high=high) if result.has_intervals else answer
        if isinstance(result, Comparison):
            raise MalformedResult(
                "a method must return an entry for each hypothesis, as contrasts() does, not a Comparison"
            )
        return answer_of(result, in_detail=True)

    def outputs(self, block: Block) -> list[Any]:
        if self.largest_batch:
            make_rng = self._caller.rng_maker(block.key, block.replicates)
            result = self._of_batch(ResponseBatch(block, slice(None), self._alpha, make_rng))
        else:
            result = self.code(block.frame(0))
        return [each for each in self._answer(result) if isinstance(each, np.ndarray)]
