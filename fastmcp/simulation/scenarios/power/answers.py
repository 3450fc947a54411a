"""Reads what users' methods return: p-values, decisions or intervals."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmcp._core import checks
from fastmcp._core.checks import Flags, Floats, Ints
from fastmcp.comparison.contrasts import Contrasts
from fastmcp.comparison.result import Comparison
from fastmcp.inference.hypotheses import AgainstTheBest, Pairs, all_pairs
from fastmcp.inference.words import Bits, pack
from fastmcp.simulation.engine.attempts import MalformedResult, error_of
from fastmcp.simulation.scenarios.power.block import Block
from fastmcp.simulation.scenarios.power.measures import Decisions, Truth
from fastmcp.simulation.scenarios.power.outcome import Family, Intervals, Outcome, Setting

Rows = slice | Ints  # of a block
_ROUNDING = 1e-9  # by which a p-value may pass 0 or 1
_ENOUGH_TO_TELL = 8  # tables, whose p-values would hardly all be 0 or 1


def row_count(rows: Rows, among: int) -> int:
    return len(range(among)[rows]) if isinstance(rows, slice) else np.size(rows)


class Answer(NamedTuple):
    """A function's result as arrays, whose shapes are not yet checked. Those that it lacks are None."""

    verdicts: NDArray[Any] | None  # p-values or decisions
    untested: Flags | None = None  # beside decisions
    pvalues: Floats | None = None  # beside decisions
    low: Floats | None = None
    high: Floats | None = None
    estimates: Floats | None = None  # of the groups, where they may lie in another order than the means
    pairs: Pairs | None = None  # what a Comparison tests


def answer_of(result: Any, in_detail: bool) -> Answer:
    """A result that computes when it is read does so here, where a failure is still the function's."""
    if type(result) is np.ndarray:
        return Answer(result.copy("K"))  # the function may fill the same array again
    if isinstance(result, Comparison):
        return _of_comparison(result, in_detail)
    if isinstance(result, Contrasts):
        raise MalformedResult('a study must know the contrasts beforehand: give {"method": ..., "contrasts": weights}')
    if isinstance(result, tuple) and len(result) == 2 and not hasattr(result, "pvalue"):
        return Answer(None, low=_as_array(result[0]), high=_as_array(result[1]))
    result = getattr(result, "reject", getattr(result, "pvalue", result))
    if isinstance(result, np.ma.MaskedArray) and result.dtype == bool:
        return Answer(result.filled(False), np.ma.getmaskarray(result).copy())
    return Answer(_as_array(result))


def _as_array(result: Any) -> NDArray[Any]:
    try:
        return np.array(checks.masks_as_nan(result))
    except ValueError as error:
        raise MalformedResult(f"a method must return an array: {error}") from None


def _of_comparison(result: Comparison, in_detail: bool) -> Answer:
    estimates = result._estimates.centred().reshape(result.reject.shape[:-1])
    answer = Answer(result.reject, estimates=estimates, pairs=result.hypotheses)
    if in_detail and result.has_intervals:
        low, high = (
            result.distance_to_best
            if isinstance(result.hypotheses, AgainstTheBest)
            else (result.ci_low, result.ci_high)
        )
        answer = answer._replace(low=low, high=high)
    return answer._replace(pvalues=result.pvalue) if in_detail else answer


def stacked(answers: Sequence[tuple[int, Answer]]) -> list[tuple[Rows, Answer]]:
    """From the answers for single tables, by their rows. Those of one form become one answer."""
    alike: dict[Any, list[int]] = {}
    for at, (_, answer) in enumerate(answers):
        form = [(each.shape, each.dtype) if type(each) is np.ndarray else each for each in answer]
        alike.setdefault(tuple(form), []).append(at)
    joined: list[tuple[Rows, Answer]] = []
    for places in alike.values():
        rows, own = zip(*(answers[at] for at in places), strict=True)
        *arrays, pairs = zip(*own, strict=True)
        fields: list[Any] = [None if column[0] is None else np.array(column) for column in arrays]
        joined.append((np.array(rows), Answer._make([*fields, pairs[0]])))
    return joined


class _Findings(NamedTuple):
    """An answer for some rows, as (rows, hypotheses) arrays."""

    family: Family
    rejected: Flags
    tested: Flags | None  # with `null`, None where it is the family's
    null: Flags | None
    pvalues: Floats | None
    intervals: Intervals | None
    estimates: Floats | None  # of the hypotheses' quantities


def outcome_of(
    answers: Sequence[tuple[Rows, Answer]],
    block: Block,
    setting: Setting,
    declared: Family,
    weights: Floats | None = None,
) -> Outcome:
    """Rows without an answer have failed. `weights` are those of declared contrasts."""
    pieces = []
    for rows, answer in answers:
        try:
            pieces.append((rows, _findings(answer, row_count(rows, len(block)), setting, declared, weights is None)))
        except MalformedResult as error:
            raise error_of(block.replicates[np.arange(len(block))[rows][error.position]], error) from error
    if len(pieces) == 1 and len(pieces[0][1].rejected) == len(block):
        found = pieces[0][1]
    else:
        found = _joined(pieces, block, declared, weights)
    family, truth = found.family, found.family.truth
    if found.tested is not None or found.null is not None:
        null, tested = np.broadcast_arrays(
            family.null if found.null is None else found.null, family.tested if found.tested is None else found.tested
        )
        truth = Truth.of(null, tested & ~null, family.true_values > 0)
    if found.estimates is not None:
        decisions = Decisions.of(found.rejected, found.estimates, truth)
    else:
        decisions = Decisions(pack(found.rejected), _rises(block, family, weights), truth)
    return Outcome(family, decisions, lambda: found.pvalues, lambda: found.intervals, found.tested, found.null)


def _rises(block: Block, family: Family, weights: Floats | None) -> Bits | None:
    """Where a method does not say which way it rejects, the sample's means do."""
    if family.is_omnibus:
        return None
    if weights is None and block.source.in_kernel:  # whose means are never tied
        return block.standardised_means.rises
    estimates = _sample_estimates(block, weights)
    return pack(estimates > 0) | (family.truth.rising & ~pack(estimates < 0))


def _sample_estimates(block: Block, weights: Floats | None) -> Floats:
    if weights is not None:
        return (block.means - block.means[:, :1]) @ weights.T
    first, second = all_pairs(block.source.k)
    return block.means[:, first] - block.means[:, second]


def _joined(
    pieces: Sequence[tuple[Rows, _Findings]], block: Block, declared: Family, weights: Floats | None
) -> _Findings:
    """A function may choose what it tests from the data."""
    family = pieces[0][1].family if pieces else declared
    shape = len(block), len(family.labels)
    rejected, tested, null = np.zeros(shape, bool), np.ones(shape, bool), np.tile(family.null, (len(block), 1))
    pvalues = np.full(shape, np.nan)
    estimates = np.zeros(shape) if family.is_omnibus else _sample_estimates(block, weights)
    sample = next((found.intervals for _, found in pieces if found.intervals), None)
    low, high = np.full((2, len(block), len(sample.true_values) if sample else 0), np.nan)
    intervals = sample and sample._replace(low=low, high=high)
    for rows, found in pieces:
        fits = not (found.intervals and sample) or np.array_equal(found.intervals.true_values, sample.true_values)
        if found.family.labels != family.labels or not fits:
            raise error_of(
                block.replicates[0], MalformedResult("a method must test the same kind of hypotheses each time")
            )
        rejected[rows] = found.rejected
        tested[rows] = found.family.tested if found.tested is None else found.tested
        null[rows] = found.family.null if found.null is None else found.null
        pvalues[rows] = np.nan if found.pvalues is None else found.pvalues
        if intervals and found.intervals:
            intervals.low[rows], intervals.high[rows] = found.intervals[:2]
        if found.estimates is not None:
            estimates[rows] = found.estimates
    has_pvalues = any(found.pvalues is not None for _, found in pieces)
    own_null = null if (null != family.null).any() else None
    return _Findings(
        family,
        rejected,
        tested,
        own_null,
        pvalues if has_pvalues else None,
        intervals,
        estimates,
    )


def _findings(answer: Answer, count: int, setting: Setting, declared: Family, of_pairs: bool) -> _Findings:
    if answer.verdicts is None:
        return _of_intervals(answer, _Shapes(count, setting.source.k, declared, of_pairs))
    family = declared
    if answer.pairs and not of_pairs:
        raise MalformedResult("a method with contrasts must return an entry for each contrast, not a Comparison")
    if answer.pairs:
        family = setting.of_pairs(answer.pairs) if answer.pairs.groups == setting.source.k else declared
    elif of_pairs and len(declared.labels) > 1 and answer.verdicts.shape in ((count,), (count, 1)):
        family = setting.of_omnibus()
    shapes = _Shapes(count, setting.source.k, family, of_pairs)
    if answer.verdicts.dtype == bool:
        return _of_decisions(answer, shapes, setting)
    if answer.verdicts.shape == (count, len(family.labels), 2) and answer.verdicts.shape[1:] != (2, 2):
        return _of_intervals(Answer(None, low=answer.verdicts[..., 0], high=answer.verdicts[..., 1]), shapes)
    return _of_pvalues(answer.verdicts, shapes, setting.alpha)


class _Shapes(NamedTuple):
    tables: int
    k: int
    family: Family
    takes_matrices: bool

    def entries(self, array: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any] | None]:
        """As (count, hypotheses), and from matrices also what stands across their diagonal."""
        hypotheses = len(self.family.labels)
        if array.dtype.kind in "bf":
            if array.shape == (self.tables, hypotheses) or (hypotheses == 1 and array.shape == (self.tables,)):
                return array.reshape(self.tables, hypotheses), None
            if self.takes_matrices and array.shape == (self.tables, self.k, self.k):
                first, second = all_pairs(self.k)
                return array[:, first, second], array[:, second, first]
        matrix = f", or a matrix shaped {(self.k, self.k)}" if self.takes_matrices else ""
        is_whole = array.shape[:1] == (self.tables,)
        raise MalformedResult(
            f"a method must return, for each table, p-values or booleans for its {hypotheses} hypotheses{matrix}; not "
            f"{array.dtype} shaped {array.shape[1:] if is_whole else f'{array.shape} for {self.tables} tables'}"
        )


def _of_decisions(answer: Answer, shapes: _Shapes, setting: Setting) -> _Findings:
    assert answer.verdicts is not None
    family = shapes.family
    rejected, across = shapes.entries(answer.verdicts)
    tested = pvalues = intervals = estimates = None
    if answer.untested is not None:
        untested, untested_across = shapes.entries(answer.untested)
        tested = ~(untested if untested_across is None else untested & untested_across)
    if answer.pvalues is not None:
        pvalues = shapes.entries(answer.pvalues)[0]
    if answer.estimates is not None:
        first, second = all_pairs(shapes.k)
        estimates = answer.estimates[:, first] - answer.estimates[:, second]
    if answer.low is not None and answer.high is not None:
        if isinstance(answer.pairs, AgainstTheBest):
            intervals = Intervals(
                answer.low, answer.high, setting.distances_to_best(answer.pairs), against_the_best=True
            )
        else:
            intervals = Intervals(shapes.entries(answer.low)[0], shapes.entries(answer.high)[0], family.true_values)
    return _Findings(
        family, rejected if across is None else rejected | across, tested, None, pvalues, intervals, estimates
    )


def _of_pvalues(array: NDArray[Any], shapes: _Shapes, alpha: float) -> _Findings:
    pvalues, across = shapes.entries(array)
    if across is not None:
        # A triangle of zeros would reject everything, and two one-sided tests would not be one hypothesis.
        _require(
            ~(np.abs(pvalues - across) > _ROUNDING), "a matrix of p-values must be symmetric, or have NaN in one half"
        )
        pvalues = np.fmin(pvalues, across)
    tested = None
    if not (pvalues.min() >= -_ROUNDING and pvalues.max() <= 1 + _ROUNDING):
        _require(~((pvalues < -_ROUNDING) | (pvalues > 1 + _ROUNDING)), "p-values must lie between 0 and 1")
        tested = ~np.isnan(pvalues)
        if len(pvalues) >= _ENOUGH_TO_TELL and set(np.unique(pvalues[:_ENOUGH_TO_TELL][tested[:_ENOUGH_TO_TELL]])) == {
            0,
            1,
        }:
            checks.warn(
                "a method's 0 and 1 are read as p-values; to leave decisions untested, mask an array of booleans"
            )
    return _Findings(shapes.family, pvalues <= alpha, tested, None, pvalues, None, None)


def _of_intervals(answer: Answer, shapes: _Shapes) -> _Findings:
    """One that leaves out 0 rejects. One with a single end is a one-sided test."""
    assert answer.low is not None
    assert answer.high is not None
    if answer.low.dtype == bool or answer.high.dtype == bool:
        raise MalformedResult("a method that returns two arrays must give the low and the high ends of intervals")
    family, low, high = shapes.family, shapes.entries(answer.low)[0], shapes.entries(answer.high)[0]
    tested = null = None
    if not (low <= high).all():
        _require(
            ~(low > high) & (np.isnan(low) == np.isnan(high)), "an interval's low end must be at most its high end"
        )
        tested = ~np.isnan(low)
    if not np.isfinite(high - low).all():
        direction = np.isinf(high).astype(int) - np.isinf(low)
        null = family.null | (direction * family.true_values < 0) if direction.any() else None
    above, below = low > 0, high < 0
    return _Findings(
        family, above | below, tested, null, None, Intervals(low, high, family.true_values), 1.0 * above - below
    )


def _require(holds: Flags, rule: str) -> None:
    if not holds.all():
        raise MalformedResult(rule, position=int(holds.all(axis=1).argmin()))
