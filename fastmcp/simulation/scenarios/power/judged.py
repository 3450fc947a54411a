"""What a further measure is, and what it reads of one method on one block."""

from abc import ABC, abstractmethod
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from fastmcp._core.checks import Flags, Floats
from fastmcp._core.threads import cached_property
from fastmcp.inference.words import unpack
from fastmcp.kernels.groups import intervals as kernel
from fastmcp.simulation.scenarios.power.outcome import Intervals, Outcome


class Replicates(Protocol):
    """A block of any scenario."""

    @property
    def key(self) -> int: ...

    @property
    def replicates(self) -> range: ...

    def __len__(self) -> int: ...


class Judged:
    """One method's outcome on a block, with whatever its measures share."""

    def __init__(
        self, method: str, outcome: Outcome, block: Replicates, false: NDArray[np.uint16], failed: Flags
    ) -> None:
        self.method, self.outcome, self.block = method, outcome, block
        self.false = false  # (replicates,): the true null hypotheses that were rejected
        self.failed = failed  # (replicates,)

    @cached_property
    def rejected(self) -> Flags:
        return unpack(self.outcome.decisions.rejected, len(self.block))

    @property
    def tested(self) -> Flags:
        return self.outcome.family.tested if self.outcome.tested is None else self.outcome.tested

    @property
    def null(self) -> Flags:
        return self.outcome.family.null if self.outcome.null is None else self.outcome.null

    @cached_property
    def pvalues(self) -> Floats:
        pvalues = self.outcome.pvalues()
        return np.full(self.rejected.shape, np.nan) if pvalues is None else pvalues

    @cached_property
    def intervals(self) -> Intervals:
        nothing = np.broadcast_to(np.nan, (len(self.block), len(self.outcome.family.labels)))
        return self.outcome.intervals() or Intervals(nothing, nothing, self.outcome.family.true_values)

    @cached_property
    def coverage_and_width(self) -> Floats:
        out = np.empty((2, len(self.block)))
        low, high = (np.ascontiguousarray(ends, np.float64) for ends in (self.intervals.low, self.intervals.high))
        true_values, rounding = self.intervals.true_values, self.outcome.family.rounding
        kernel.measure(low, high, true_values - rounding, true_values + rounding, out)
        if self.outcome.family.is_omnibus:  # it is not known what an interval for a term of a model estimates
            out[0] = np.nan
        return out


class Measure(ABC):
    """A measure beyond the six that the kernels count."""

    is_proportion = True
    is_power = False  # whether a larger n is meant to raise it
    needs_detail = False  # p-values or intervals
    largest_batch: int | None = None

    @abstractmethod
    def of(self, judged: Judged) -> Any:
        """A value for each replicate, or one for all."""
