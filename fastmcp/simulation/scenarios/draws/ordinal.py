"""Ordinal responses: a latent response is cut at thresholds, and the categories score 1, 2, ..."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from fastmcp._core import checks
from fastmcp._core.checks import Floats
from fastmcp.data.frames import as_column
from fastmcp.simulation.scenarios.draws.errors import ErrorDistribution
from fastmcp.simulation.scenarios.draws.normal_scores import normal_scores

MOST_THRESHOLDS = 1000
_NUDGE = 1e-12  # a discrete error that lies on a threshold stays below it, however either is rounded
_SAME_SCORE = 1e-9  # above the error of the integrals, and far below what a study can detect


@dataclass(frozen=True)
class Ordinal:
    """The thresholds, and the expected score that they give each group."""

    thresholds: Floats
    cuts: Floats  # (groups, thresholds), on the scale of the errors
    expected_scores: Floats

    @classmethod
    def read(
        cls, thresholds: Any, means: Floats, sds: Floats, distributions: Sequence[ErrorDistribution], block_sd: float
    ) -> "Ordinal":
        points = np.array(checks.scenario_floats("thresholds", as_column(thresholds)), ndmin=1)
        if points.ndim != 1 or not len(points) or (np.diff(points) <= 0).any():
            raise ValueError(f"thresholds must be a list of increasing numbers, not {thresholds!r}")
        checks.count("the number of thresholds", len(points), most=MOST_THRESHOLDS)
        cuts = (points - means[:, None]) / sds[:, None]
        cuts += _NUDGE * (1 + np.abs(cuts))
        above = [
            [_survival(distribution, cut, block_sd / sd) for cut in own]
            for distribution, own, sd in zip(distributions, cuts.tolist(), sds.tolist(), strict=True)
        ]
        scores = _with_exact_ties(1 + np.sum(above, axis=1))
        if np.ptp(scores) == 0 and np.abs(np.round(above) - above).max() < _SAME_SCORE:
            raise ValueError("the thresholds put every response in one category; they are on the scale of means and sd")
        _warn_of_lost_nulls(means, scores)
        return cls(points, cuts, scores)


@functools.lru_cache(maxsize=4096)
def _survival(distribution: ErrorDistribution, cut: float, block_sd: float) -> float:
    if distribution.is_normal:
        return float(special.ndtr(-cut / math.hypot(1, block_sd)))
    scores = normal_scores(distribution)
    return scores.blurred_survival(cut, block_sd) if block_sd else scores.survival(cut)


def _with_exact_ties(scores: Floats) -> Floats:
    """Makes nearly equal scores equal, as those of groups with different sd in the middle of symmetric thresholds."""
    ordered = np.sort(scores)
    distinct = ordered[np.r_[True, np.diff(ordered) > _SAME_SCORE]]
    return distinct[np.searchsorted(distinct, scores, side="right") - 1]


def _warn_of_lost_nulls(means: Floats, scores: Floats) -> None:
    lost = np.argwhere((means[:, None] == means) & (scores[:, None] != scores))
    if len(lost):
        one, other = lost[0]
        checks.warn(
            f"groups {one} and {other} have the same latent mean, but their sd or errors give them the expected scores "
            f"{scores[one]:.6g} and {scores[other]:.6g}, so their null hypothesis counts as false"
        )
