"""Do classifiers differ on one test set?"""

import math
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from scipy import special

from fastmcp._core import checks
from fastmcp._core.checks import Floats
from fastmcp._core.numerics import ratio
from fastmcp.comparison.result import Comparison
from fastmcp.data.frames import as_labels, column_names, entries, factorise, is_frame, shape_of
from fastmcp.data.groups import check_size, check_values
from fastmcp.data.pairing import paired
from fastmcp.inference.adjustments.stepwise import Stepwise
from fastmcp.inference.estimates import Tested
from fastmcp.inference.hypotheses import Pairs
from fastmcp.inference.omnibus import TestResult
from fastmcp.inference.pvalues import ADJUSTMENTS


def _mistakes(y: Any, predictions: Mapping[str, Any]) -> Floats:
    """(classifiers, rows): 1 where a classifier is wrong."""
    check_values(max(math.prod(shape_of(each)) for each in (y, *predictions.values())) * len(predictions))
    truth, *answers = map(as_labels, paired(y=y, **predictions))
    if truth.ndim != 1 or not truth.size:
        raise ValueError(f"y must be shaped (rows,) and not be empty, but is {truth.shape}")
    labels, codes = factorise("y", truth)
    numbers = {label: code for code, label in enumerate(labels)}
    wrong = []
    for name, predicted in zip(predictions, answers, strict=True):
        if predicted.shape != truth.shape:
            raise ValueError(f"y and {name} differ in shape: y is {truth.shape} and {name} is {predicted.shape}")
        own_labels, own_codes = factorise(name, predicted)
        if len(labels) > 1 and numbers.keys().isdisjoint(own_labels):
            raise ValueError(f"{name} holds none of y's classes: it has {own_labels[0]!r}, and y has {labels[0]!r}")
        if strays := [v for v in own_labels if isinstance(v, float) and v % 1 and v not in numbers]:
            raise ValueError(f"{name} must hold classes, not probabilities or measurements, but has {strays[0]!r}")
        wrong.append(np.array([numbers.get(label, -1) for label in own_labels])[own_codes] != codes)
    return np.array(wrong, np.float64)


def _z(own: Any, other: Any) -> Floats:
    return ratio(own - other, np.sqrt(own + other))


def _pvalue(own: Any, other: Any, exact: bool, alternative: str) -> Any:
    """The p-value, from the numbers of errors that only the one, and only the other, classifier makes."""
    exact = checks.flag("exact", exact, lenient=True)
    if alternative == "two-sided":
        return np.minimum(2 * _pvalue(np.minimum(own, other), np.maximum(own, other), exact, "less"), 1.0)
    if alternative == "greater":
        own, other = other, own
    if exact:
        return np.where(other, special.betainc(np.maximum(other, 1), own + 1, 0.5), 1.0)[()]
    return np.where(own + other, special.ndtr(_z(own, other)), 1.0)[()]


def mcnemar(
    y: Any, predicted_a: Any, predicted_b: Any, *, exact: bool = True, alternative: str = "two-sided"
) -> TestResult:
    """McNemar's test that two classifiers have the same error rate.

    Parameters
    ----------
    y
        The true class of each test row.
    predicted_a, predicted_b
        What each classifier predicts for those rows.
    exact
        Whether a p-value is the exact binomial one, and not that of the z statistic.
    alternative
        "two-sided", or that a's error rate is "less" or "greater" than b's.

    Returns
    -------
    TestResult
        Its statistic is z = (v_a - v_b) / sqrt(v_a + v_b), where v counts the errors that only that classifier makes.

    References
    ----------
    McNemar (1947), Note on the sampling error of the difference between correlated proportions or percentages,
    Psychometrika 12, 153-157.

    Examples
    --------
    >>> import fastmcp as fm
    >>> print(fm.mcnemar([0, 1] * 3, [0, 1] * 3, [1, 0] * 3).pvalue)
    0.03125
    """
    checks.one_of("alternative", alternative, ("two-sided", "less", "greater"))
    a, b = _mistakes(y, {"predicted_a": predicted_a, "predicted_b": predicted_b})
    own, other = a @ (1 - b), b @ (1 - a)
    name = "McNemar's exact test" if exact else "McNemar's z test"
    return TestResult(name, _z(own, other)[()], _pvalue(own, other, exact, alternative))


def pairwise_mcnemar(
    y: Any, predictions: Mapping[Hashable, Any] | Any, *, exact: bool = True, adjust: str = "holm", alpha: float = 0.05
) -> Comparison:
    """McNemar's test of every pair of classifiers.

    Parameters
    ----------
    y
        The true class of each test row.
    predictions
        A mapping or a frame with each classifier's predictions for those rows.
    exact
        Whether a p-value is the exact binomial one, and not that of the z statistic.
    adjust
        A method of `fastmcp.adjust`.
    alpha
        The level of the adjusted tests.

    Returns
    -------
    Comparison
        Its means are error rates, and its omnibus test is Cochran's Q.

    References
    ----------
    McNemar (1947), Note on the sampling error of the difference between correlated proportions or percentages,
    Psychometrika 12, 153-157.

    Cochran (1950), The comparison of percentages in matched samples, Biometrika 37, 256-266.

    Examples
    --------
    >>> import fastmcp as fm
    >>> y = [0, 1] * 5
    >>> fm.pairwise_mcnemar(y, {"right": y, "nearly": [1, *y[1:]], "wrong": y[::-1]}).letters
    {'right': 'b', 'nearly': 'b', 'wrong': 'a'}
    """
    adjustment = Stepwise(checks.one_of("adjust", adjust, ADJUSTMENTS))
    alpha = checks.level("alpha", alpha)
    if not (is_frame(predictions) or isinstance(predictions, Mapping)):
        raise ValueError(f"predictions must be a mapping or a frame, not a {type(predictions).__name__}")
    labels = column_names(predictions)
    if len(labels) < 2:
        raise ValueError(f"predictions must hold at least two classifiers, not {len(labels)}")
    k = len(labels)
    check_size((), k)
    wrong = _mistakes(y, {f"predictions[{label!r}]": each for label, each in entries(predictions).items()})
    only = wrong @ (1 - wrong).T  # [i, j]: the errors that i makes and j does not
    pairs = Pairs(k)
    own, other = only[pairs.first, pairs.second][None], only[pairs.second, pairs.first][None]
    totals = wrong.sum(axis=1)
    q = ratio(k * (k - 1) * np.square(totals - totals.mean()).sum(), only.sum())
    cochran = TestResult("Cochran's Q", q, special.chdtrc(k - 1, q), (k - 1.0,))
    rates = wrong.mean(axis=1)[None]
    return Comparison(
        alpha=alpha,
        method="mcnemar",
        title="McNemar's tests of error rates",
        labels=tuple(labels),
        hypotheses=pairs,
        _estimates=Tested(rates, _z(own, other), _pvalue(own, other, exact, "two-sided"), omnibus=cochran),
        _adjustment=adjustment,
        _sizes=np.full((1, k), float(wrong.shape[1])),
        _controls="Holds for independent test rows that took no part in training.",
        _caveat=f"{'Exact' if exact else 'Normal'} p-values, adjusted by {adjust!r}.",
    )
