"""Checks a method's answers against its hypotheses, and finds what it tested and rejected in each replicate."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmcp._core.checks import Flags, Floats
from fastmcp.inference.hypotheses import AgainstTheBest, all_pairs
from fastmcp.inference.words import pack
from fastmcp.simulation.engine.attempts import MalformedResult, error_of
from fastmcp.simulation.scenarios.power.answers import Answer, Rows, row_count, warn_if_decisions
from fastmcp.simulation.scenarios.power.block import Block
from fastmcp.simulation.scenarios.power.measures import Decisions, Truth
from fastmcp.simulation.scenarios.power.outcome import HypothesisFamily, Intervals, Outcome, Setting

_ROUNDING = 1e-9  # by which a p-value may pass 0 or 1


class _Findings(NamedTuple):
    """An answer for some rows, as (rows, hypotheses) arrays."""

    family: HypothesisFamily
    rejected: Flags
    tested: Flags | None = None  # with `null`, None where it is the family's
    null: Flags | None = None
    pvalues: Floats | None = None
    intervals: Intervals | None = None
    estimates: Floats | None = None  # whose signs say which way it rejects

    @property
    def truth(self) -> Truth:
        family = self.family
        if self.tested is None and self.null is None:
            return family.truth
        null, tested = np.broadcast_arrays(_or(self.null, family.null), _or(self.tested, family.tested))
        return Truth.of(null, tested & ~null, family.true_values > 0)

    def outcome(self, decisions: Decisions) -> Outcome:
        return Outcome(self.family, decisions, lambda: self.pvalues, lambda: self.intervals, self.tested, self.null)


def _or(array: NDArray[Any] | None, default: Any) -> Any:
    return default if array is None else array


def outcome_of(
    answers: Sequence[tuple[Rows, Answer]],
    block: Block,
    setting: Setting,
    declared: HypothesisFamily,
    weights: Floats | None = None,
) -> Outcome:
    """Rows without an answer have failed. `weights` are those of declared contrasts."""

    def reader_for(answer: Answer, count: int) -> _Reader:
        family = _family_of(answer, count, setting, declared, of_pairs=weights is None)
        return _Reader(setting.alpha, family, count, setting if weights is None else None)

    found = _read(answers, block.replicates, reader_for, declared, lambda: _estimates(block.means, weights))
    return found.outcome(_decisions(found, block, weights))


def declared_outcome(
    answers: Sequence[tuple[Rows, Answer]],
    replicates: range,
    alpha: float,
    family: HypothesisFamily,
    estimates: Callable[[], Floats],
) -> Outcome:
    """For answers with an entry for each hypothesis. Where they do not say which way they reject, `estimates` do."""
    found = _read(answers, replicates, lambda _, count: _Reader(alpha, family, count, None), family, estimates)
    signs = None if family.is_omnibus else estimates() if found.estimates is None else found.estimates
    return found.outcome(Decisions.of(found.rejected, signs, found.truth))


def _read(
    answers: Sequence[tuple[Rows, Answer]],
    replicates: range,
    reader_for: Callable[[Answer, int], "_Reader"],
    declared: HypothesisFamily,
    estimates: Callable[[], Floats],
) -> _Findings:
    pieces = []
    for rows, answer in answers:
        try:
            pieces.append((rows, reader_for(answer, row_count(rows, len(replicates))).findings(answer)))
        except MalformedResult as error:
            raise error_of(replicates[np.arange(len(replicates))[rows][error.position]], error) from error
    is_whole = len(pieces) == 1 and len(pieces[0][1].rejected) == len(replicates)
    return pieces[0][1] if is_whole else _joined(pieces, replicates, declared, estimates)


def _family_of(
    answer: Answer, count: int, setting: Setting, declared: HypothesisFamily, of_pairs: bool
) -> HypothesisFamily:
    """A Comparison says what it tests, and one entry for each table is an omnibus test."""
    if answer.pairs:
        if not of_pairs:
            raise MalformedResult("a method with contrasts must return an entry for each contrast, not a Comparison")
        return setting.of_pairs(answer.pairs) if answer.pairs.groups == setting.source.k else declared
    verdicts = answer.verdicts
    is_single = verdicts is not None and verdicts.dtype.kind in "bf" and verdicts.shape in ((count,), (count, 1))
    return setting.of_omnibus() if is_single and of_pairs and len(declared.labels) > 1 else declared


def _decisions(found: _Findings, block: Block, weights: Floats | None) -> Decisions:
    """Where a method does not say which way it rejects, the sample's means do."""
    if found.estimates is not None or found.family.is_omnibus:
        return Decisions.of(found.rejected, found.estimates, found.truth)
    if weights is None and block.source.in_kernel:  # whose means are never tied
        return Decisions(pack(found.rejected), block.standardised_means.rises, found.truth)
    return Decisions.of(found.rejected, _estimates(block.means, weights), found.truth)


def _estimates(means: Floats, weights: Floats | None = None) -> Floats:
    """Of the contrasts, or else of each pair's difference."""
    if weights is not None:
        return (means - means[:, :1]) @ weights.T
    first, second = all_pairs(means.shape[1])
    return means[:, first] - means[:, second]


def _joined(
    pieces: Sequence[tuple[Rows, _Findings]],
    replicates: range,
    declared: HypothesisFamily,
    usual_estimates: Callable[[], Floats],
) -> _Findings:
    """A function may choose what it tests from the data. Rows that failed reject nothing."""
    family = pieces[0][1].family if pieces else declared
    with_intervals = [(rows, found.intervals) for rows, found in pieces if found.intervals]
    if any(found.family.labels != family.labels for _, found in pieces) or any(
        not np.array_equal(each.true_values, with_intervals[0][1].true_values) for _, each in with_intervals
    ):
        fault = MalformedResult("a method must test the same kind of hypotheses each time")
        raise error_of(replicates[0], fault)
    shape = len(replicates), len(family.labels)
    rejected, tested, null = np.zeros(shape, bool), np.ones(shape, bool), np.tile(family.null, (len(replicates), 1))
    pvalues = np.full(shape, np.nan)
    estimates = np.zeros(shape) if family.is_omnibus else usual_estimates()
    for rows, found in pieces:
        rejected[rows] = found.rejected
        tested[rows] = _or(found.tested, found.family.tested)
        null[rows] = _or(found.null, found.family.null)
        pvalues[rows] = _or(found.pvalues, np.nan)
        estimates[rows] = _or(found.estimates, estimates[rows])
    intervals = _joined_intervals(with_intervals, len(replicates)) if with_intervals else None
    own_null = null if (null != family.null).any() else None
    return _Findings(family, rejected, tested, own_null, pvalues, intervals, estimates)


def _joined_intervals(pieces: Sequence[tuple[Rows, Intervals]], replicates: int) -> Intervals:
    first = pieces[0][1]
    low, high = np.full((2, replicates, len(first.true_values)), np.nan)
    for rows, intervals in pieces:
        low[rows], high[rows] = intervals.low, intervals.high
    return first._replace(low=low, high=high)


@dataclass(frozen=True)
class _Reader:
    """Of an answer about one family, for `count` tables."""

    alpha: float
    family: HypothesisFamily
    count: int
    groups: Setting | None  # if the hypotheses are their pairs, which may then come as matrices

    def findings(self, answer: Answer) -> _Findings:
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
        """As (count, hypotheses). Those of a matrix stand above its diagonal."""
        hypotheses, k = len(self.family.labels), self.groups.source.k if self.groups else 0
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

    def _of_decisions(self, decisions: Flags, answer: Answer) -> _Findings:
        return _Findings(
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

    def _of_pvalues(self, array: NDArray[Any]) -> _Findings:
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
        return _Findings(self.family, pvalues <= self.alpha, tested, pvalues=pvalues)

    def _of_intervals(self, lows: NDArray[Any], highs: NDArray[Any]) -> _Findings:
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
        return _Findings(family, above | below, tested, null, intervals=intervals, estimates=1.0 * above - below)


def _refuse(faults: Flags, rule: str) -> None:
    if faults.any():
        raise MalformedResult(rule, position=int(faults.any(axis=1).argmax()))
