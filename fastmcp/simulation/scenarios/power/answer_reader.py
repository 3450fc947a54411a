"""Checks one answer of a method against its hypotheses, and finds what it tested and rejected in each replicate."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmcp._core.checks import Flags, Floats
from fastmcp.inference.hypotheses import AgainstTheBest, all_pairs
from fastmcp.simulation.engine.attempts import MalformedResult
from fastmcp.simulation.scenarios.power.answers import Answer, warn_if_decisions
from fastmcp.simulation.scenarios.power.measures import Decisions, Truth
from fastmcp.simulation.scenarios.power.outcome import HypothesisFamily, Intervals, Outcome, Setting

_ROUNDING = 1e-9  # by which a p-value may pass 0 or 1


class Findings(NamedTuple):
    """What an answer says about some rows, as (rows, hypotheses) arrays."""

    family: HypothesisFamily
    rejected: Flags
    tested: Flags | None = None  # with `null`, None where it is the family's
    null: Flags | None = None
    pvalues: Floats | None = None
    intervals: Intervals | None = None
    estimates: Floats | None = None  # whose signs say which way it rejects

    @property
    def tested_flags(self) -> Flags:
        return self.family.tested if self.tested is None else self.tested

    @property
    def null_flags(self) -> Flags:
        return self.family.null if self.null is None else self.null

    @property
    def truth(self) -> Truth:
        family = self.family
        if self.tested is None and self.null is None:
            return family.truth
        null, tested = np.broadcast_arrays(self.null_flags, self.tested_flags)
        return Truth.of(null, tested & ~null, family.true_values > 0)

    def outcome(self, decisions: Decisions) -> Outcome:
        return Outcome(self.family, decisions, lambda: self.pvalues, lambda: self.intervals, self.tested, self.null)


@dataclass(frozen=True)
class AnswerReader:
    """Reads an answer about one family of hypotheses, for `count` tables."""

    alpha: float
    family: HypothesisFamily
    count: int
    groups: Setting | None  # given if the hypotheses are the pairs of groups, which may then come as matrices

    def findings(self, answer: Answer) -> Findings:
        verdicts = answer.verdicts
        if verdicts is None:
            assert answer.low is not None
            assert answer.high is not None
            return self._of_intervals(answer.low, answer.high)
        if verdicts.dtype == bool:
            return self._of_decisions(verdicts, answer)
        if verdicts.shape == (self.count, len(self.family.labels), 2) and verdicts.shape[1:] != (2, 2):
            return self._of_intervals(verdicts[..., 0], verdicts[..., 1])
        return self._of_pvalues(verdicts)

    def _entries(self, array: NDArray[Any]) -> NDArray[Any]:
        """The array as (count, hypotheses). The entries of a matrix are those above its diagonal."""
        hypotheses = len(self.family.labels)
        k = self.groups.source.k if self.groups else 0
        if array.dtype.kind in "bf":
            if array.shape == (self.count, hypotheses) or (hypotheses == 1 and array.shape == (self.count,)):
                return array.reshape(self.count, hypotheses)
            if k and array.shape == (self.count, k, k):
                return array[:, *all_pairs(k)]
        matrix = f", or a matrix shaped {(k, k)}" if k else ""
        shape = array.shape[1:] if array.shape[:1] == (self.count,) else f"{array.shape} for {self.count} tables"
        raise MalformedResult(
            f"a method must return, for each table, p-values or booleans for its {hypotheses} hypotheses{matrix}; not "
            f"{array.dtype} shaped {shape}"
        )

    def _in_either_half(self, flags: Flags) -> Flags:
        above = self._entries(flags)
        return above | self._entries(flags.swapaxes(1, 2)) if flags.ndim == 3 else above

    def _of_decisions(self, decisions: Flags, answer: Answer) -> Findings:
        return Findings(
            self.family,
            self._in_either_half(decisions),
            tested=None if answer.untested is None else self._in_either_half(~answer.untested),
            pvalues=None if answer.pvalues is None else self._entries(answer.pvalues),
            intervals=self._intervals_beside_decisions(answer),
            estimates=answer.estimates,
        )

    def _intervals_beside_decisions(self, answer: Answer) -> Intervals | None:
        if answer.low is None or answer.high is None:
            return None
        if self.groups and isinstance(answer.pairs, AgainstTheBest):
            distances = self.groups.distances_to_best(answer.pairs)
            return Intervals(answer.low, answer.high, distances, against_the_best=True)
        return Intervals(self._entries(answer.low), self._entries(answer.high), self.family.true_values)

    def _of_pvalues(self, array: NDArray[Any]) -> Findings:
        pvalues, tested = self._entries(array), None
        if array.ndim == 3:
            # A triangle of zeros would reject everything, and two one-sided tests would not be one hypothesis.
            below = self._entries(array.swapaxes(1, 2))
            _refuse(
                np.abs(pvalues - below) > _ROUNDING, "a matrix of p-values must be symmetric, or have NaN in one half"
            )
            pvalues = np.fmin(pvalues, below)
        if not (pvalues.min() >= -_ROUNDING and pvalues.max() <= 1 + _ROUNDING):  # which NaN fails too
            _refuse((pvalues < -_ROUNDING) | (pvalues > 1 + _ROUNDING), "p-values must lie between 0 and 1")
            tested = ~np.isnan(pvalues)
        warn_if_decisions(pvalues)
        return Findings(self.family, pvalues <= self.alpha, tested, pvalues=pvalues)

    def _of_intervals(self, lows: NDArray[Any], highs: NDArray[Any]) -> Findings:
        """An interval that leaves out 0 rejects. One with a single end is a one-sided test, unless that is omnibus."""
        if lows.dtype == bool or highs.dtype == bool:
            raise MalformedResult("a method that returns two arrays must give the low and the high ends of intervals")
        family, low, high = self.family, self._entries(lows), self._entries(highs)
        tested = null = None
        if not (low <= high).all():
            tested = ~np.isnan(low)
            _refuse((low > high) | (tested == np.isnan(high)), "an interval's low end must be at most its high end")
        if not (family.is_omnibus or np.isfinite(high - low).all()):
            direction = np.isinf(high).astype(int) - np.isinf(low)
            null = family.null | (direction * family.true_values < 0) if direction.any() else None
        above, below = low > 0, high < 0
        intervals = Intervals(low, high, family.true_values)
        return Findings(family, above | below, tested, null, intervals=intervals, estimates=1.0 * above - below)


def _refuse(faults: Flags, rule: str) -> None:
    if faults.any():
        raise MalformedResult(rule, position=int(faults.any(axis=1).argmax()))
