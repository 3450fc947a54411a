import pickle
from itertools import combinations

import numpy as np
import pytest
from scipy import stats

import fastmcp as fm

PAIRS = list(combinations(range(4), 2))


@pytest.fixture
def values(rng):
    return rng.normal(size=(4, 5, 2)) + 3 * rng.normal(size=(5, 2)) + np.array([0, 0.5, 2.5, 6])[:, None, None]


def holm(p):
    return [min(1, max(q * sum(r >= q for r in p) for q in p if q <= own)) for own in p]


def corrected_t(d, ratio):
    return d.mean() / np.sqrt((1 / d.size + ratio) * d.var(ddof=1))


@pytest.mark.parametrize("unit", [1, 1e-150, 1e150])
def test_corrected_t_follows_nadeau_and_bengio(values, unit):
    result = fm.compare(fm.Scores.from_table(unit * values, n_train=80, n_test=20), method="corrected-t")
    t = [corrected_t(values[i] - values[j], 0.25) for i, j in PAIRS]
    np.testing.assert_allclose([result.statistic[pair] for pair in PAIRS], t, rtol=1e-12)
    np.testing.assert_allclose([result.pvalue[pair] for pair in PAIRS], holm(2 * stats.t.sf(np.abs(t), 9)), rtol=1e-10)
    assert np.array_equal(result.reject, result.pvalue <= 0.05)
    assert result.omnibus.pvalue == result.pvalue.min()
    assert "Corrected resampled t" in repr(result)


def test_corrected_t_is_the_paired_t_where_training_sets_dwarf_the_test_sets(values):
    result = fm.compare(fm.Scores.from_table(values[:2], n_train=1e18, n_test=1), method="corrected-t")
    assert result.pvalue[0, 1] == pytest.approx(stats.ttest_rel(*values[:2].reshape(2, 10)).pvalue, rel=1e-12)


def test_scores_without_their_design_are_refused_with_the_remedy(values):
    scores = fm.Scores.from_table(values)
    for call in (
        lambda: fm.compare(scores, method="corrected-t"),
        lambda: fm.compare(values[:, 0], method="corrected-t"),
        lambda: scores.corrected_se,
        scores.contenders,
    ):
        with pytest.raises(ValueError, match=r"Scores.from_table\(scores, n_train=..., n_test=...\)"):
            call()


def test_standard_errors(values):
    scores, naive = fm.Scores.from_table(values, n_train=80, n_test=20), stats.sem(values.reshape(4, 10), axis=1)
    np.testing.assert_allclose(scores.naive_se, naive, rtol=1e-12)
    np.testing.assert_allclose(scores.corrected_se, naive * np.sqrt(1 + 10 * 0.25), rtol=1e-12)


def test_a_model_stops_being_a_contender_at_its_one_sided_level(values):
    edge = 3 * stats.t.sf(corrected_t(values[2] - values[values.mean(axis=(1, 2)).argmin()], 0.25), 9)
    for sign in 1, -1:
        scores = fm.Scores.from_table(sign * values, n_train=80, n_test=20, higher_is_better=sign < 0)
        assert (scores.contenders(0.999 * edge), scores.contenders(1.001 * edge)) == ((0, 1, 2), (0, 1))


def test_five_by_two_follows_dietterich_and_alpaydin(values):
    t, f, scores = [], [], fm.Scores.from_table(values)
    for i, j in PAIRS:
        d = values[i] - values[j]
        variances = [(a - (a + b) / 2) ** 2 + (b - (a + b) / 2) ** 2 for a, b in d]
        t.append(d[0, 0] / np.sqrt(sum(variances) / 5))
        f.append((d**2).sum() / (2 * sum(variances)))
    for test, statistics, pvalues in ("t", t, 2 * stats.t.sf(np.abs(t), 5)), ("f", f, stats.f.sf(f, 10, 5)):
        result = pickle.loads(pickle.dumps(fm.five_by_two(scores, test)))
        np.testing.assert_allclose([result.statistic[pair] for pair in PAIRS], statistics, rtol=1e-12)
        np.testing.assert_allclose([result.pvalue[pair] for pair in PAIRS], holm(pvalues), rtol=1e-10)
        assert np.array_equal(result.reject, result.pvalue <= 0.05)
        assert f"5x2cv-{test}" in repr(result)


def test_identical_models_have_a_p_value_of_one(values):
    scores = fm.Scores.from_table(values[[0, 0]], n_train=5, n_test=5)
    for result in fm.compare(scores, method="corrected-t"), fm.five_by_two(scores), fm.five_by_two(scores, "t"):
        assert result.pvalue[0, 1] == 1


def test_five_by_two_refuses_other_designs(values, cubic_scores):
    with pytest.raises(ValueError, match=r"KFold\(2, 5\)"):
        fm.five_by_two(cubic_scores)
    with pytest.raises(ValueError, match="needs halves"):
        fm.five_by_two(fm.Scores.from_table(values, n_train=9, n_test=1))


def test_only_the_corrected_test_holds_its_level_on_equally_good_models(rng):
    rejections = np.zeros(2)
    for seed in range(300):
        X = rng.normal(size=(160, 2))
        y = X.sum(axis=1) + rng.normal(size=160)
        table = [fm.evaluate(fm.Polynomial([1]), x, y, rng=seed).values[0] for x in X.T]
        scores = fm.Scores.from_table(table, n_train=80, n_test=80)
        rejections += [fm.compare(scores, method, 0.1).reject[0, 1] for method in ("bonferroni", "corrected-t")]
    np.testing.assert_allclose(rejections / 300, [0.92, 0.10], atol=0.055)  # three standard errors
