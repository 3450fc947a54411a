"""Tests on five repeats of two-fold cross-validation."""

import math

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Floats
from fastmcp._core.numerics import norm, ratio
from fastmcp.comparison.named.resampled_scores import CorrectedT
from fastmcp.comparison.result import Comparison
from fastmcp.data.groups import check_size
from fastmcp.distributions.classical import f_tail, t_tail
from fastmcp.inference.adjustments.stepwise import Stepwise
from fastmcp.inference.estimates import Tested
from fastmcp.inference.hypotheses import Pairs
from fastmcp.selection.scores import Scores


def five_by_two(scores: Scores, test: str = "f", *, alpha: float = 0.05) -> Comparison:
    """The 5x2cv test of every pair of models, with Holm's adjustment.

    Parameters
    ----------
    scores
        From `evaluate` with `cv=KFold(folds=2, repeats=5)`, or from a table of that design.
    test
        "f" for Alpaydin's combined F test, or "t" for Dietterich's t test.
    alpha
        The familywise level.

    Returns
    -------
    Comparison
        As from `compare`, with the models as its groups.

    References
    ----------
    Dietterich (1998), Approximate statistical tests for comparing supervised classification learning algorithms, Neural
    Computation 10, 1895-1923.

    Alpaydin (1999), Combined 5x2 cv F test for comparing supervised classification learning algorithms, Neural
    Computation 11, 1885-1892.

    Examples
    --------
    >>> import numpy as np
    >>> import fastmcp as fm
    >>> x = np.linspace(-1, 1, 80)
    >>> scores = fm.evaluate(fm.Polynomial([1, 5]), x, np.sin(3 * x), cv=fm.KFold(2, 5), rng=0)
    >>> print(fm.five_by_two(scores).reject[0, 1])
    True
    """
    title = checks.lookup("test", test, {"f": "Alpaydin's 5x2cv F tests", "t": "Dietterich's 5x2cv t tests"})
    alpha = checks.level("alpha", alpha)
    if not isinstance(scores, Scores) or scores.values.shape[1:] != (5, 2):
        raise ValueError(
            "five_by_two needs the scores of 5 repeats of 2 folds: use fastmcp.evaluate(..., cv=KFold(2, 5)), "
            "or fastmcp.Scores.from_table(scores, repeats=5)"
        )
    if scores.n_train and scores.n_test and not math.isclose(scores.n_train, scores.n_test):
        raise ValueError(f"five_by_two needs halves, but these are {scores._heading()}")
    scores._require_no_failures()
    scores = scores._finishers()
    k = len(scores.labels)
    check_size((), k)
    statistics, pvalues = five_by_two_tests(scores.values[None], test)
    df = (5.0,) if test == "t" else (10.0, 5.0)
    method = f"5x2cv-{test}"
    return Comparison(
        alpha=alpha,
        method=method,
        title=f"{title} with Holm's adjustment",
        labels=scores.labels,
        hypotheses=Pairs(k),
        _estimates=Tested(scores.means[None], statistics, pvalues, name=method, df=df, signed=test == "t"),
        _adjustment=Stepwise("holm"),
        _sizes=np.full((1, k), 10.0),
        _controls=CorrectedT.controls,
    )


def five_by_two_tests(values: Floats, test: str) -> tuple[Floats, Floats]:
    """From (tables, models, 5, 2) to the statistics and the unadjusted p-values, both (tables, pairs)."""
    pairs = Pairs(values.shape[1])
    gaps = values[:, pairs.first] - values[:, pairs.second]
    spread = norm(gaps[..., 0] - gaps[..., 1])[..., 0] / math.sqrt(10)  # the root of the mean variance in a repeat
    if test == "t":
        statistics = ratio(gaps[..., 0, 0], spread)
        return statistics, t_tail(statistics, 5, sides=2)
    statistics = np.square(ratio(norm(gaps.reshape(*spread.shape, 10))[..., 0], spread)) / 10
    return statistics, f_tail(statistics, 10, 5)
