"""Joins a method's answers for the parts of a block into its outcome."""

from collections.abc import Callable, Sequence

import numpy as np

from fastmcp._core.checks import Floats
from fastmcp.inference.hypotheses import all_pairs
from fastmcp.inference.words import pack
from fastmcp.simulation.engine.attempts import MalformedResult, error_of
from fastmcp.simulation.scenarios.power.answer_reader import AnswerReader, Findings
from fastmcp.simulation.scenarios.power.answers import Answer, Rows, row_count
from fastmcp.simulation.scenarios.power.block import Block
from fastmcp.simulation.scenarios.power.measures import Decisions
from fastmcp.simulation.scenarios.power.outcome import HypothesisFamily, Intervals, Outcome, Setting


def outcome_of(
    answers: Sequence[tuple[Rows, Answer]],
    block: Block,
    setting: Setting,
    declared: HypothesisFamily,
    weights: Floats | None = None,
) -> Outcome:
    """The outcome in a power scenario. Rows without an answer have failed. `weights` are any declared contrasts."""

    def reader_for(answer: Answer, count: int) -> AnswerReader:
        family = _family_of(answer, count, setting, declared, of_pairs=weights is None)
        return AnswerReader(setting.alpha, family, count, setting if weights is None else None)

    found = _read(answers, block.replicates, reader_for, declared, lambda: _estimates(block.means, weights))
    return found.outcome(_decisions(found, block, weights))


def declared_outcome(
    answers: Sequence[tuple[Rows, Answer]],
    replicates: range,
    alpha: float,
    family: HypothesisFamily,
    estimates: Callable[[], Floats],
) -> Outcome:
    """The outcome of answers with an entry for each of the family's hypotheses.

    Where they do not say which way they reject, the signs of `estimates` do.
    """
    found = _read(answers, replicates, lambda _, count: AnswerReader(alpha, family, count, None), family, estimates)
    signs = None
    if not family.is_omnibus:
        signs = estimates() if found.estimates is None else found.estimates
    return found.outcome(Decisions.of(found.rejected, signs, found.truth))


def _read(
    answers: Sequence[tuple[Rows, Answer]],
    replicates: range,
    reader_for: Callable[[Answer, int], AnswerReader],
    declared: HypothesisFamily,
    estimates: Callable[[], Floats],
) -> Findings:
    pieces = []
    for rows, answer in answers:
        try:
            pieces.append((rows, reader_for(answer, row_count(rows, len(replicates))).findings(answer)))
        except MalformedResult as error:
            position = np.arange(len(replicates))[rows][error.position]
            raise error_of(replicates[position], error) from error
    is_whole = len(pieces) == 1 and len(pieces[0][1].rejected) == len(replicates)
    return pieces[0][1] if is_whole else _joined(pieces, replicates, declared, estimates)


def _family_of(
    answer: Answer, count: int, setting: Setting, declared: HypothesisFamily, of_pairs: bool
) -> HypothesisFamily:
    """The hypotheses that an answer is about. A Comparison names them, and one entry a table is an omnibus test."""
    if answer.pairs:
        if not of_pairs:
            raise MalformedResult("a method with contrasts must return an entry for each contrast, not a Comparison")
        return setting.of_pairs(answer.pairs) if answer.pairs.groups == setting.source.k else declared
    verdicts = answer.verdicts
    is_single = verdicts is not None and verdicts.dtype.kind in "bf" and verdicts.shape in ((count,), (count, 1))
    return setting.of_omnibus() if is_single and of_pairs and len(declared.labels) > 1 else declared


def _decisions(found: Findings, block: Block, weights: Floats | None) -> Decisions:
    """Where a method does not say which way it rejects, the sample's means do."""
    if found.estimates is not None or found.family.is_omnibus:
        return Decisions.of(found.rejected, found.estimates, found.truth)
    if weights is None and block.source.in_kernel:  # whose means are never tied
        return Decisions(pack(found.rejected), block.standardised_means.rises, found.truth)
    return Decisions.of(found.rejected, _estimates(block.means, weights), found.truth)


def _estimates(means: Floats, weights: Floats | None = None) -> Floats:
    """The sample value of each contrast or, without `weights`, of each pair's difference."""
    if weights is not None:
        return (means - means[:, :1]) @ weights.T
    first, second = all_pairs(means.shape[1])
    return means[:, first] - means[:, second]


def _joined(
    pieces: Sequence[tuple[Rows, Findings]],
    replicates: range,
    declared: HypothesisFamily,
    usual_estimates: Callable[[], Floats],
) -> Findings:
    """The findings for a whole block. Its pieces may differ in what they test, and rows that failed reject nothing."""
    family = pieces[0][1].family if pieces else declared
    with_intervals = [(rows, found.intervals) for rows, found in pieces if found.intervals]
    same_hypotheses = all(found.family.labels == family.labels for _, found in pieces)
    same_targets = all(np.array_equal(each.true_values, with_intervals[0][1].true_values) for _, each in with_intervals)
    if not (same_hypotheses and same_targets):
        fault = MalformedResult("a method must test the same kind of hypotheses each time")
        raise error_of(replicates[0], fault)
    shape = len(replicates), len(family.labels)
    rejected, tested = np.zeros(shape, bool), np.ones(shape, bool)
    null = np.tile(family.null, (len(replicates), 1))
    pvalues = np.full(shape, np.nan)
    estimates = np.zeros(shape) if family.is_omnibus else usual_estimates()
    for rows, found in pieces:
        rejected[rows] = found.rejected
        tested[rows] = found.tested_flags
        null[rows] = found.null_flags
        if found.pvalues is not None:
            pvalues[rows] = found.pvalues
        if found.estimates is not None:
            estimates[rows] = found.estimates
    intervals = _joined_intervals(with_intervals, len(replicates)) if with_intervals else None
    own_null = null if (null != family.null).any() else None
    return Findings(family, rejected, tested, own_null, pvalues, intervals, estimates)


def _joined_intervals(pieces: Sequence[tuple[Rows, Intervals]], replicates: int) -> Intervals:
    first = pieces[0][1]
    low, high = np.full((2, replicates, len(first.true_values)), np.nan)
    for rows, intervals in pieces:
        low[rows], high[rows] = intervals.low, intervals.high
    return first._replace(low=low, high=high)
