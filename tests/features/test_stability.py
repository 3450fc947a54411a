import numpy as np
import pytest
from scipy import sparse

import fastmcp as fm


@pytest.mark.parametrize("index", ["pearson", "t", "auc", "mi", "relief", lambda X, y: X[y].mean(0)])
@pytest.mark.parametrize("convert", [np.asarray, np.asfortranarray])
def test_the_jackknife_follows_its_definition(rng, index, convert):
    X, y = rng.normal(size=(35, 9)), np.arange(35) % 3 == 0
    found = fm.stability(convert(X), y, index, method="jackknife")
    without = np.array([fm.relevance(np.delete(X, row, 0), np.delete(y, row), index) for row in range(35)])
    np.testing.assert_allclose(found.bias, 34 * (without.mean(0) - fm.relevance(X, y, index)), atol=1e-11)
    np.testing.assert_allclose(found.se, np.sqrt(34 * without.var(0)), rtol=1e-9)
    np.testing.assert_allclose(found.lowest, without.min(0), atol=1e-12)
    np.testing.assert_allclose(without[found.influential_row, np.arange(9)], found.lowest, atol=1e-12)


def test_the_bootstrap_error_of_a_correlation(rng):
    x, noise = rng.normal(size=(2, 2000))
    found = fm.stability(np.c_[x, noise], 0.6 * x + 0.8 * noise, resamples=400, rng=0)
    np.testing.assert_allclose(found.se, np.array([0.64, 0.36]) / np.sqrt(2000), rtol=0.15)


def test_one_outlier_that_makes_a_feature_shows(rng):
    X, y = rng.normal(size=(60, 30)), rng.normal(size=60)
    X[11, 0] = y[11] = 15
    X[:, 1] = y + rng.normal(size=60) / 2
    jackknife, bootstrap = fm.stability(X, y, method="jackknife", top=2), fm.stability(X, y, top=2, rng=0)
    assert sorted(jackknife.rank[:2]) == [1, 2]
    assert jackknife.influential_row[0] == 11
    assert jackknife.lowest[0] < 0.4 < 0.8 < jackknife.lowest[1]
    assert bootstrap.frequency[0] == pytest.approx(1 - np.exp(-1), abs=0.12)  # the samples that hold the row
    assert bootstrap.frequency[1] == 1


def test_agreement_tells_signal_from_noise(rng):
    X, y = rng.normal(size=(40, 300)), np.arange(40) % 2
    assert fm.stability(X, y, top=5, rng=0).agreement < 0.4
    X[:, :5] += 5 * y[:, None]
    X[:, 0] = y
    found = fm.stability(X, y, top=5, rng=0)
    assert (found.agreement, found.score[0], found.se[0]) == (1, np.inf, 0)
    assert "agreement 1 on the top 5" in repr(found)


def test_copies_of_a_row_do_not_inflate_relief(rng):
    found = fm.stability(rng.normal(size=(60, 20)), np.arange(60) % 2, "relief", neighbors=1, resamples=50, rng=0)
    assert abs(found.bias.mean()) < 0.02  # about 0.1 if a copy may be the nearest hit


def test_threads_and_sparsity_change_nothing(rng):
    X, y = rng.poisson(0.5, (30, 8)), np.arange(30) % 3
    one, three = (fm.stability(X, y, resamples=40, rng=0, n_jobs=n) for n in (1, 3))
    np.testing.assert_array_equal(one.se, three.se)
    np.testing.assert_allclose(fm.stability(sparse.csr_array(X), y, resamples=40, rng=0).se, one.se, rtol=1e-10)


def test_bad_input_names_its_cause(rng):
    X = rng.normal(size=(6, 3))
    with pytest.raises(ValueError, match="2 in every class"):
        fm.stability(X, list("abbbbb"), method="jackknife")
    with pytest.raises(ValueError, match="resamples is for the bootstrap"):
        fm.stability(X, list("aaabbb"), method="jackknife", resamples=5)
    with pytest.raises(ValueError, match="top is 4"):
        fm.stability(X, list("aaabbb"), top=4)
