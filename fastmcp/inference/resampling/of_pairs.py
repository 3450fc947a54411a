"""Schemes for tests that read a pair's two groups alone: paired t, signed ranks and rank sums."""

import math
from dataclasses import dataclass

import numpy as np

from fastmcp._core.checks import Floats
from fastmcp._core.numerics import midranks, norm, ratio
from fastmcp.data.layout import Layout
from fastmcp.inference.hypotheses import Pairs
from fastmcp.inference.resampling.scheme import (
    MOST_ROUNDING,
    PRECISION,
    Permuting,
    Problem,
    Scheme,
    in_order,
    lowered,
    pairs_of,
)
from fastmcp.inference.tests import Tests
from fastmcp.kernels.groups import resampled_pairs, signed_ranks


@dataclass(frozen=True)
class SignFlips(Scheme):
    """All the differences within a block change sign together, which keeps their variances and correlations.

    The statistic is their sum over their length, which no flip changes. The paired t rises with it, alike for every
    pair; of signed ranks it is the usual z.
    """

    of_ranks: bool = False

    def name(self, layout: Layout) -> str:
        return "sign flips of whole blocks"

    def controls(self, layout: Layout) -> str:
        otherwise = "" if self.of_ranks else ", and otherwise in large samples"
        return (
            "Controls the familywise error rate if the differences of equal groups are jointly symmetric about 0"
            f"{otherwise}."
        )

    def arrangements(self, layout: Layout) -> float:
        blocks = int(layout.sizes[0, 0])
        return 1 << blocks if blocks < 64 else math.inf

    def symmetries(self, layout: Layout, pairs: Pairs) -> float:
        return pairs.sides

    def seconds_each(self, layout: Layout, hypotheses: int) -> float:
        return 5e-9 + float(layout.sizes[0, 0]) * (2e-10 + 1e-10 * hypotheses) + 5e-10 * hypotheses

    def floats_each(self, layout: Layout, hypotheses: int) -> float:
        return 10 * hypotheses * (float(layout.sizes[0, 0]) + 2)

    def problem(self, layout: Layout, tests: Tests, arrangements: int) -> Problem:
        first, second = (layout.cube[:, side] for side in pairs_of(tests))
        if self.of_ranks:
            scores, precision = _signed_ranks(first, second), np.zeros(1)
        else:
            scores, precision = first - second, (PRECISION * np.maximum(np.abs(first), np.abs(second))).sum(axis=2)
        length = norm(scores)[..., 0]
        scores = ratio(scores, length[..., None])
        sums = np.abs(scores.sum(axis=2)) if tests.hypotheses.sides == 2 else scores.sum(axis=2)
        thresholds = np.where(length > 0, lowered(sums - np.minimum(ratio(precision, length), MOST_ROUNDING)), -np.inf)
        order = thresholds.argsort(axis=1)
        scores = np.ascontiguousarray(np.take_along_axis(scores, order[..., None], 1))
        return Problem(resampled_pairs.flip_signs, (scores, arrangements), order, thresholds)


def _signed_ranks(first: Floats, second: Floats) -> Floats:
    """Signed ranks along the last axis, with the zeros and ties that Wilcoxon's test finds. A zero has no rank."""
    halves = first / 2 - second / 2  # halved, so that no difference overflows
    scales = np.abs(first / 2) + np.abs(second / 2)
    gaps = np.where(np.abs(halves) > signed_ranks.ZERO * scales, np.abs(halves), 0.0)
    order = gaps.argsort()
    ordered = np.take_along_axis(gaps, order, -1)
    rounding = np.minimum(signed_ranks.TIED * scales.max(-1, keepdims=True), signed_ranks.LEAST_AGREEMENT * ordered)
    runs = (np.diff(ordered, prepend=0.0) > rounding).cumsum(-1, np.float64)  # tied gaps share a number
    ranks = np.empty_like(gaps)
    np.put_along_axis(ranks, order, midranks(runs), -1)
    return np.where(gaps > 0, np.sign(halves) * (ranks - (gaps == 0).sum(-1, keepdims=True)), 0.0)


class RankSumPermutation(Permuting):
    """The statistic is the z of a pair's own rank sum, corrected for ties and not for continuity."""

    def controls(self, layout: Layout) -> str:
        return (
            "Controls the familywise error rate for the hypotheses that two groups have one distribution: exactly "
            "if there are no ties or all groups are alike, and otherwise approximately."
        )

    def seconds_each(self, layout: Layout, hypotheses: int) -> float:
        k = len(layout.labels)
        return 1e-8 + float(layout.sizes.sum()) * (3e-9 + 3e-10 * k) + 5e-9 * hypotheses + 2e-10 * k * k

    def floats_each(self, layout: Layout, hypotheses: int) -> float:
        return super().floats_each(layout, hypotheses) + 3 * len(layout.labels) ** 2

    def problem(self, layout: Layout, tests: Tests, arrangements: int) -> Problem:
        by_value = layout.values.argsort(axis=1, kind="stable")
        places, ties = np.empty(by_value.shape), np.zeros(by_value.shape, bool)
        np.put_along_axis(places, by_value, np.arange(by_value.shape[1]), 1)
        ordered = np.take_along_axis(layout.values, by_value, 1)
        ties[:, 1:] = ordered[:, 1:] == ordered[:, :-1]
        z = tests.oriented
        thresholds = lowered(z * np.abs(z))
        order = thresholds.argsort(axis=1)
        arguments = places, ties, layout.ends, layout.sizes[0], arrangements, *in_order(pairs_of(tests), order)
        return Problem(resampled_pairs.permute_rank_sums, arguments, order, thresholds)
