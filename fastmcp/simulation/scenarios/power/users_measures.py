"""Users' functions as measures of a power scenario: of one replicate, or of a batch."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Floats
from fastmcp._core.interrupts import check_stop
from fastmcp._core.marks import is_batched
from fastmcp._core.seeds import BatchPurpose
from fastmcp._core.threads import cached_property
from fastmcp.simulation.engine.attempts import MalformedResult, described, error_of
from fastmcp.simulation.engine.batches import in_batches, positions
from fastmcp.simulation.engine.compiled_functions import BatchReader
from fastmcp.simulation.engine.merging import MergingCaller, RngMaker
from fastmcp.simulation.scenarios.power.block import Block
from fastmcp.simulation.scenarios.power.functions import TableBatch
from fastmcp.simulation.scenarios.power.judged import Judged, Measure


class Verdicts:
    """What a user's measure gets: one method's results for a batch of replicates, or without that axis for one."""

    FIELDS = "reject", "tested", "null", "true_values", "pvalue", "ci_low", "ci_high", "rng"

    def __init__(self, judged: Judged, rows: Any, alpha: float, make_rng: RngMaker) -> None:
        self._judged, self._rows, self._make_rng = judged, rows, make_rng
        self.method, self.alpha = judged.method, alpha
        self.hypotheses: tuple[Hashable, ...] = judged.outcome.family.labels

    def _own(self, array: Any) -> Any:
        return (array[self._rows] if array.ndim == 2 else array).copy()

    @cached_property
    def reject(self) -> Any:
        return self._own(self._judged.rejected)

    @cached_property
    def tested(self) -> Any:
        return self._own(np.broadcast_to(self._judged.tested, self._judged.rejected.shape))

    @cached_property
    def null(self) -> Any:
        """It has an axis of replicates only if they differ, as when one-sided intervals change their side."""
        null = self._own(self._judged.null)
        return null[0] if null.ndim == 2 and (null == null[0]).all() else null

    @cached_property
    def true_values(self) -> Any:
        return self._own(self._judged.outcome.family.true_values)

    @cached_property
    def pvalue(self) -> Any:
        return self._own(self._judged.pvalues)

    @cached_property
    def ci_low(self) -> Any:
        return self._end(self._judged.intervals.low)

    @cached_property
    def ci_high(self) -> Any:
        return self._end(self._judged.intervals.high)

    def _end(self, ends: Floats) -> Any:
        """The low or the high ends. They are NaN for "mcb", whose intervals are not about pairs."""
        judged = self._judged
        return self._own(np.full(judged.rejected.shape, np.nan) if judged.intervals.against_the_best else ends)

    @cached_property
    def tables(self) -> TableBatch:
        if not isinstance(self._judged.block, Block):
            raise ValueError("only the measures of a PowerScenario can read tables")
        return TableBatch(self._judged.block, self._rows, self.alpha, lambda: self.rng)

    @cached_property
    def rng(self) -> np.random.Generator:
        return self._make_rng()


class UsersMeasure(Measure):
    is_proportion, is_power, needs_detail = False, True, True

    def __init__(self, name: str, function: Callable[[Any], Any], alpha: float) -> None:
        self.name, self.alpha = name, alpha
        self._function = BatchReader(function, Verdicts.FIELDS)
        self._caller = MergingCaller(function, BatchPurpose.MEASURE)
        self.largest_batch = self._caller.largest_batch if is_batched(function) else None

    def of(self, judged: Judged) -> Floats:
        key, replicates = judged.block.key, judged.block.replicates
        whole = self._caller.merged(partial(self._of_some, judged), replicates) if self.largest_batch else None
        if whole is not None:
            return whole
        batches = in_batches(replicates, self.largest_batch or 1)
        return np.concatenate([self._of_some(judged, batch, self._caller.rng_maker(key, batch)) for batch in batches])

    def _of_some(self, judged: Judged, some: range, make_rng: RngMaker) -> Floats:
        """The values of some replicates. The function never sees one on which the method failed."""
        check_stop()
        within, values = positions(some, judged.block.replicates), np.zeros(len(some))
        if len(rows := np.flatnonzero(~judged.failed[within])):
            places = within.start + rows if self.largest_batch else within.start
            values[rows] = self._checked(Verdicts(judged, places, self.alpha, make_rng), np.shape(places), some.start)
        return values

    def _checked(self, verdicts: Verdicts, shape: tuple[int, ...], replicate: int) -> Floats:
        """Calls the function. An exception ends the study: to count it would change the method's other measures."""
        try:
            if (result := self._function(verdicts)) is None:  # which NumPy would take for NaN
                raise ValueError("it must return one number for each replicate, not None")
            values = checks.floats("its result", result)
            if values.shape != shape:
                raise ValueError(f"it must return one number for each replicate, not the shape {values.shape}")
        except Exception as error:
            fault = MalformedResult(f"the measure {self.name} of {verdicts.method} failed with {described(error)}")
            fault.__cause__ = error
            raise error_of(replicate, fault) from fault
        return values
