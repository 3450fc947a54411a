"""Takes what a user's method returns, whatever its type, as arrays: p-values, decisions or intervals."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmcp._core import checks
from fastmcp._core.checks import Flags, Floats, Ints
from fastmcp.comparison.contrasts import Contrasts
from fastmcp.comparison.result import Comparison
from fastmcp.data.frames import index_of, is_frame
from fastmcp.inference.hypotheses import AgainstTheBest, Pairs, all_pairs
from fastmcp.inference.tests import Tests
from fastmcp.inference.wilcoxon import RankSums, WilcoxonTests
from fastmcp.simulation.engine.attempts import MalformedResult

Rows = slice | Ints  # of a block


def row_count(rows: Rows, among: int) -> int:
    return len(range(among)[rows]) if isinstance(rows, slice) else np.size(rows)


class Answer(NamedTuple):
    """A function's result as arrays, whose shapes are not yet checked. Those that it lacks are None."""

    verdicts: NDArray[Any] | None  # p-values or decisions
    untested: Flags | None = None  # beside decisions
    pvalues: Floats | None = None  # beside decisions
    low: Floats | None = None
    high: Floats | None = None
    estimates: Floats | None = None  # for each pair, where their signs may not be those of the means' differences
    pairs: Pairs | None = None  # what a Comparison tests


def answer_of(result: Any, in_detail: bool) -> Answer:
    """Copies a result into arrays. A lazy result is computed here, so that a failure counts as the function's."""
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
    if is_pandas_frame(result):
        result = in_order(_as_array(result), result.index, result.columns, range(len(result)))
    return Answer(_as_array(result))


def is_pandas_frame(result: Any) -> bool:
    return is_frame(result) and index_of(result) is not None


def in_order(matrix: NDArray[Any], rows: Any, columns: Any, labels: Sequence[Hashable]) -> NDArray[Any]:
    """A matrix whose rows and columns have these labels, in their order. One with other labels is read by position."""
    rows, columns, positions = list(rows), list(columns), list(range(len(labels)))
    has_labels = set(rows) == set(columns) == set(labels) and not rows == columns == positions
    if not has_labels or matrix.shape != (len(labels), len(labels)):
        return matrix
    by_row = matrix.take([rows.index(label) for label in labels], axis=0)
    return by_row.take([columns.index(label) for label in labels], axis=1)


def warn_if_decisions(pvalues: Floats) -> None:
    """Warns of p-values that look like decisions. Real ones can all be 0 or 1, but do not jump between the two."""
    for some in pvalues[:1], pvalues:  # one table nearly always settles it
        if ((some > 0) & (some < 1)).any():
            return
    if ((pvalues == 0).any(axis=0) & (pvalues == 1).any(axis=0)).any():
        checks.warn("a method's 0 and 1 are read as p-values; give decisions as booleans, masked where untested")


def _as_array(result: Any) -> NDArray[Any]:
    try:
        return np.array(checks.masks_as_nan(result))
    except ValueError as error:
        raise MalformedResult(f"a method must return an array: {error}") from None


def _of_comparison(result: Comparison, in_detail: bool) -> Answer:
    groups = tuple(range(len(result.labels)))
    if result.labels != groups and set(result.labels) == set(groups):
        raise MalformedResult(f"a Comparison must hold the groups in the table's order, not {result.labels}")
    estimates = _signed_estimates(result).reshape(*result.reject.shape[:-2], -1)
    answer = Answer(result.reject, estimates=estimates, pairs=result.hypotheses)
    if in_detail and result.has_intervals:
        if isinstance(result.hypotheses, AgainstTheBest):
            low, high = result.distance_to_best
        else:
            low, high = result.ci_low, result.ci_high
        answer = answer._replace(low=low, high=high)
    return answer._replace(pvalues=result.pvalue) if in_detail else answer


def _signed_estimates(result: Comparison) -> Floats:
    """Values with the sign of each rejection, (tables, pairs). A pair's own ranks can disagree with the mean ranks."""
    estimates = result._estimates
    first, second = all_pairs(len(result.labels))
    if isinstance(estimates, WilcoxonTests | RankSums):
        tests = Tests(estimates, result.hypotheses)
        return tests.as_matrices(lambda part: part.statistic, diagonal=0.0, sign=-1.0)[:, first, second]
    centred = estimates.centred()
    return centred[:, first] - centred[:, second]


def stacked(answers: Sequence[tuple[int, Answer]]) -> list[tuple[Rows, Answer]]:
    """Stacks the answers for single tables, which come with their rows. Those of one form become one answer."""
    alike: dict[Any, list[int]] = {}
    for at, (_, answer) in enumerate(answers):
        alike.setdefault(_form(answer), []).append(at)
    joined: list[tuple[Rows, Answer]] = []
    for places in alike.values():
        rows, own = zip(*(answers[at] for at in places), strict=True)
        *arrays, pairs = zip(*own, strict=True)
        fields: list[Any] = [None if column[0] is None else np.array(column) for column in arrays]
        joined.append((np.array(rows), Answer._make([*fields, pairs[0]])))
    return joined


def _form(answer: Answer) -> tuple[Any, ...]:
    if answer.verdicts is None:
        return tuple((ends.shape, ends.dtype) for ends in (answer.low, answer.high) if ends is not None)
    return answer.verdicts.shape, answer.verdicts.dtype, answer.pairs, answer.untested is None, answer.low is None
