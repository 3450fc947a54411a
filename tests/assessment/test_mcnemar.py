import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import fastmcp as fm


def classifiers(only_a, only_b):
    """Three classes, with rows where both are right, and where both are wrong in different ways."""
    counts = [only_a, only_b, 7, 4]
    return [np.repeat(list(labels), counts) for labels in ("xxyx", "yxyy", "xzyz")]


@pytest.mark.parametrize("alternative", ["two-sided", "less", "greater"])
@pytest.mark.parametrize(("only_a", "only_b"), [(0, 5), (5, 0), (3, 3), (4, 5), (12, 3), (100, 900)])
def test_both_forms(only_a, only_b, alternative):
    data, z = classifiers(only_a, only_b), (only_a - only_b) / np.sqrt(only_a + only_b)
    exact, normal = (fm.mcnemar(*data, exact=exact, alternative=alternative) for exact in (True, False))
    tails = {"two-sided": 2 * stats.norm.sf(abs(z)), "less": stats.norm.cdf(z), "greater": stats.norm.sf(z)}
    np.testing.assert_allclose(
        exact.pvalue, stats.binomtest(only_a, only_a + only_b, alternative=alternative).pvalue, rtol=1e-11
    )
    np.testing.assert_allclose([normal.statistic, normal.pvalue], [z, tails[alternative]], rtol=1e-12)


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("alternative", ["two-sided", "less", "greater"])
def test_no_disagreement_is_no_evidence(exact, alternative):
    result = fm.mcnemar(*classifiers(0, 0), exact=exact, alternative=alternative)
    assert (result.statistic, result.pvalue) == (0, 1)
    assert "McNemar" in repr(result)


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame])
def test_many_classifiers(frame, rng):
    y = rng.integers(2, size=200)
    wrong = rng.random((3, 200)) < np.array([[0.1], [0.15], [0.4]])
    predictions = dict(zip("cab", y ^ wrong, strict=True))
    result = pickle.loads(pickle.dumps(fm.pairwise_mcnemar(y, frame(predictions), adjust="bonferroni")))
    assert result.labels == ("c", "a", "b")
    np.testing.assert_allclose(result.means, wrong.mean(axis=1))
    for i, j in (0, 1), (2, 0), (1, 2):
        alone = fm.mcnemar(y, y ^ wrong[i], y ^ wrong[j])
        np.testing.assert_allclose(
            [result.statistic[i, j], result.pvalue[i, j]], [alone.statistic, min(1, 3 * alone.pvalue)]
        )
    # Cochran's Q is Friedman's statistic on zeros and ones.
    np.testing.assert_allclose([result.omnibus.statistic, result.omnibus.pvalue], stats.friedmanchisquare(*1 * wrong))
    assert np.array_equal(result.reject, result.pvalue <= 0.05)
    assert "Cochran's Q" in repr(result)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fm.mcnemar([0, 1], [0, 1], [0]), "y and predicted_b differ in shape"),
        (lambda: fm.mcnemar([0, 1], [0, np.nan], [0, 1]), "predicted_a is NaN or missing in row 1"),
        (lambda: fm.mcnemar([0, 1], [0.2, 0.9], [0, 1]), "none of y's classes"),
        (lambda: fm.mcnemar([], [], []), "not be empty"),
        (lambda: fm.mcnemar([0], [0], [0], alternative="both"), "two-sided, less, greater"),
        (lambda: fm.pairwise_mcnemar([0], {"a": [0]}), "at least two"),
        (lambda: fm.pairwise_mcnemar([0], [[0], [0]]), "a mapping or a frame"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_probabilities_are_not_counted_as_errors():
    y = [0, 1, 0, 1]
    with pytest.raises(ValueError, match=r"predicted_b must hold classes, .* but has 0\.9"):
        fm.mcnemar(y, y, [0.0, 0.9, 0.1, 1.0])
    assert fm.mcnemar([0.5, 1.5], [0.5, 1.5], [1.5, 0.5]).pvalue == 0.5


def test_exact_in_text_is_refused():
    with pytest.raises(ValueError, match="exact must be True or False"):
        fm.mcnemar([0, 1], [0, 1], [1, 1], exact="False")
    with pytest.raises(ValueError, match="exact must be True or False"):
        fm.pairwise_mcnemar([0, 1], {"a": [0, 1], "b": [1, 1]}, exact="False")
