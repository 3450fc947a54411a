"""The measures that a power scenario takes on request, beside the six that the kernels count."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmcp._core import checks
from fastmcp._core.checks import Flags, Floats
from fastmcp._core.seeds import BatchPurpose
from fastmcp._core.threads import cached_property, check_stop
from fastmcp.inference.words import unpack
from fastmcp.kernels.groups import intervals as kernel
from fastmcp.simulation.engine.attempts import MalformedResult, described, error_of
from fastmcp.simulation.engine.batches import in_batches, is_batched, positions
from fastmcp.simulation.engine.compiled_functions import BatchReader
from fastmcp.simulation.engine.merging import MergingCaller, RngMaker
from fastmcp.simulation.engine.scenario import Named, by_name
from fastmcp.simulation.scenarios.power.block import Block
from fastmcp.simulation.scenarios.power.functions import Tables
from fastmcp.simulation.scenarios.power.measures import MEASURES
from fastmcp.simulation.scenarios.power.outcome import Family, Intervals, Outcome, Setting

_K_FWER = re.compile(r"([1-9]\d*)-fwer")
REJECTS = "rejects "  # and a hypothesis


class Judged:
    """One method's outcome on a block, with whatever its measures share."""

    def __init__(self, method: str, outcome: Outcome, block: Block, false: NDArray[np.uint16], failed: Flags) -> None:
        self.method, self.outcome, self.block = method, outcome, block
        self.false, self.failed = false, failed  # (replicates,)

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
        low, high = (np.ascontiguousarray(ends, np.float64) for ends in self.intervals[:2])
        kernel.measure(low, high, self.intervals.true_values, out)
        return out


class Measure(ABC):
    is_proportion = True
    is_power = False  # whether a larger n is meant to raise it
    needs_detail = False  # p-values or intervals
    largest_batch: int | None = None

    @abstractmethod
    def of(self, judged: Judged) -> Any:
        """A value for each replicate, or one for all."""


class Coverage(Measure):
    needs_detail = True

    def of(self, judged: Judged) -> Any:
        return judged.coverage_and_width[0]


class Width(Measure):
    is_proportion, needs_detail = False, True

    def of(self, judged: Judged) -> Any:
        return judged.coverage_and_width[1]


class PerComparison(Measure):
    """The proportion of the true null hypotheses that are rejected, among those tested."""

    def of(self, judged: Judged) -> Any:
        nulls = np.count_nonzero(judged.null & judged.tested, axis=-1)
        with np.errstate(invalid="ignore"):
            return judged.false / nulls


class KFwer(Measure):
    def __init__(self, k: int) -> None:
        self.k = min(k, np.iinfo(np.uint16).max)

    def of(self, judged: Judged) -> Any:
        return judged.false >= self.k


class Rejects(Measure):
    """One hypothesis. It is NaN for a method that does not test it."""

    is_power = True

    def __init__(self, label: str) -> None:
        self.label = label

    def is_among(self, family: Family) -> bool:
        return self.label in family.names

    def of(self, judged: Judged) -> Any:
        if not self.is_among(judged.outcome.family):
            return np.nan
        at = judged.outcome.family.names.index(self.label)
        return np.where(judged.tested[..., at], judged.rejected[:, at], np.nan)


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
        return self._own(self._judged.null)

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
        """Those of "mcb" are not about pairs."""
        judged = self._judged
        return self._own(np.full(judged.rejected.shape, np.nan) if judged.intervals.against_the_best else ends)

    @cached_property
    def tables(self) -> Tables:
        return Tables(self._judged.block, self._rows, self.alpha, lambda: self.rng)

    @cached_property
    def rng(self) -> np.random.Generator:
        return self._make_rng()


class UsersMeasure(Measure):
    is_proportion, is_power, needs_detail = False, True, True

    def __init__(self, name: str, function: Callable[[Any], Any], setting: Setting) -> None:
        self.name, self.alpha = name, setting.alpha
        self._function = BatchReader(function, Verdicts.FIELDS)
        self._caller = MergingCaller(function, BatchPurpose.MEASURE)
        self.largest_batch = self._caller.largest_batch if is_batched(function) else None

    def of(self, judged: Judged) -> Floats:
        key, replicates = judged.block.key, judged.block.replicates
        if (
            self.largest_batch
            and (whole := self._caller.merged(partial(self._of_some, judged), replicates)) is not None
        ):
            return whole
        batches = in_batches(replicates, self.largest_batch or 1)
        return np.concatenate([self._of_some(judged, batch, self._caller.rng_maker(key, batch)) for batch in batches])

    def _of_some(self, judged: Judged, some: range, make_rng: RngMaker) -> Floats:
        """It never sees a replicate on which the method failed."""
        check_stop()
        within, values = positions(some, judged.block.replicates), np.zeros(len(some))
        if len(rows := np.flatnonzero(~judged.failed[within])):
            places = within.start + rows if self.largest_batch else within.start
            values[rows] = self._checked(Verdicts(judged, places, self.alpha, make_rng), np.shape(places), some.start)
        return values

    def _checked(self, verdicts: Verdicts, shape: tuple[int, ...], replicate: int) -> Floats:
        """A measure that raises is not counted as a failure: the method's other measures would then depend on it."""
        try:
            values = checks.floats("its result", self._function(verdicts))
            if values.shape != shape:
                raise ValueError(f"it must return one number for each replicate, not the shape {values.shape}")
        except Exception as error:
            fault = MalformedResult(f"the measure {self.name} of {verdicts.method} failed with {described(error)}")
            fault.__cause__ = error
            raise error_of(replicate, fault) from fault
        return values


class MeasureNames(tuple[str, ...]):
    """A scenario's `measures` are names. These carry what they stand for, so that the scenario can be copied."""

    definitions: Named

    @classmethod
    def read(cls, measures: Any) -> "MeasureNames":
        if isinstance(measures, MeasureNames):
            return measures
        definitions = by_name(
            "measures", measures, lambda each: getattr(each, "__name__", "measure" if callable(each) else str(each))
        )
        names = cls(definitions)
        names.definitions = definitions
        return names


def read_measures(definitions: Mapping[str, Any], setting: Setting) -> dict[str, Measure]:
    """Those that are not among MEASURES."""
    further: dict[str, Measure] = {}
    for name, given in definitions.items():
        if callable(given):
            if _built_in(name) or name in MEASURES:
                raise ValueError(f"{name} is the name of a built-in measure; a mapping can give yours another")
            further[name] = UsersMeasure(name, given, setting)
        elif name != given:
            raise ValueError(f"a measure is a name or a function, and only functions can be renamed, not {given!r}")
        elif measure := _built_in(name):
            further[name] = measure
        else:
            checks.one_of(
                "measure", name, [*MEASURES, *_PLAIN, "2-fwer", "3-fwer and so on", f"{REJECTS}(0, 1) and so on"]
            )
    return further


_PLAIN: dict[str, Callable[[], Measure]] = {"coverage": Coverage, "width": Width, "per_comparison": PerComparison}


def _built_in(name: str) -> Measure | None:
    if match := _K_FWER.fullmatch(name):
        return KFwer(int(match[1]))
    if name.startswith(REJECTS):
        return Rejects(name.removeprefix(REJECTS))
    return _PLAIN[name]() if name in _PLAIN else None
