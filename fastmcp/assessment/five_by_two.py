"""Tests on five repeats of two-fold cross-validation."""

import math

import numpy as np
from scipy import special

from fastmcp._core import checks
from fastmcp._core.numerics import norm, ratio
from fastmcp.comparison.omnibus import TestResult
from fastmcp.comparison.paired import PairedTests
from fastmcp.comparison.procedures.base import pairs_of
from fastmcp.comparison.procedures.unpooled import CorrectedT
from fastmcp.comparison.result import Comparison
from fastmcp.data.groups import check_size
from fastmcp.distributions.classical import two_sided_p
from fastmcp.inference.pvalues import holm
from fastmcp.selection.scores import Scores


class _Dietterich(PairedTests):
    name, title, controls = "5x2cv-t", "Dietterich's 5x2cv t tests with Holm's adjustment", CorrectedT.controls


class _Alpaydin(PairedTests):
    name, title, controls = "5x2cv-f", "Alpaydin's 5x2cv F tests with Holm's adjustment", CorrectedT.controls


def five_by_two(scores: Scores, test: str = "f", *, alpha: float = 0.05) -> Comparison:
    """Alpaydin's combined "f" test or Dietterich's "t" test, for every pair of models, with Holm's adjustment.

    `scores` must come from `cv=KFold(folds=2, repeats=5)`, or from a table of that design.

    >>> import numpy as np
    >>> import fastmcp as fm
    >>> x = np.linspace(-1, 1, 80)
    >>> scores = fm.evaluate(fm.Polynomial([1, 5]), x, np.sin(3 * x), cv=fm.KFold(2, 5), rng=0)
    >>> print(fm.five_by_two(scores).reject[0, 1])
    True
    """
    kind, alpha = checks.lookup("test", test, {"f": _Alpaydin, "t": _Dietterich}), checks.level("alpha", alpha)
    if not isinstance(scores, Scores) or scores.values.shape[1:] != (5, 2):
        raise ValueError(
            "five_by_two needs the scores of 5 repeats of 2 folds: use fastmcp.evaluate(..., cv=KFold(2, 5)), "
            "or fastmcp.Scores.from_table(scores, repeats=5)"
        )
    if scores.n_train and scores.n_test and not math.isclose(scores.n_train, scores.n_test):
        raise ValueError(f"five_by_two needs halves, but these are {scores._heading()}")
    check_size((), k := len(scores.labels))
    scores._require_no_failures()
    gaps, (first, second) = scores.values[:, None] - scores.values, pairs_of(k)
    spread = norm(gaps[..., 0] - gaps[..., 1])[..., 0] / math.sqrt(10)  # the root of the mean variance in a repeat
    if kind is _Dietterich:
        statistics = ratio(gaps[..., 0, 0], spread)
        pvalues = two_sided_p(statistics, 5)
    else:
        statistics = np.square(ratio(norm(gaps.reshape(k, k, 10))[..., 0], spread)) / 10
        pvalues = special.fdtrc(10, 5, statistics)
    adjusted, df = holm(pvalues[first, second], len(first)), (5.0,) if kind is _Dietterich else (10.0, 5.0)
    overall = TestResult(f"Largest {kind.name}", np.abs(statistics).max(), adjusted.min(), df)
    return kind.comparison(
        dict(zip(scores.labels, scores.means, strict=True)), 10, statistics, adjusted, overall, alpha
    )
