import itertools
import math

import numpy as np
import pytest
from scipy import stats
from sklearn.feature_selection import f_classif, f_regression, mutual_info_classif, mutual_info_regression
from sklearn.metrics import mutual_info_score, roc_auc_score

import fastmcp as fm

close = np.testing.assert_allclose


@pytest.fixture
def two(rng):
    y = rng.permutation(np.arange(83) < 30)
    X = rng.normal(size=(83, 21)) + y[:, None] * np.linspace(-1, 1, 21)
    X[:, ::4] = X[:, ::4].round()
    return X, y


def test_t(two):
    X, y = two
    found, expected = fm.screen(X, y, "t"), stats.ttest_ind(X[y], X[~y])
    close(found.score, abs(expected.statistic), rtol=1e-11)
    close(found.pvalue, expected.pvalue, rtol=1e-11)


def test_z_with_known_and_estimated_sd(two):
    X, y = two
    difference = abs(X[y].mean(0) - X[~y].mean(0)) / math.sqrt(1 / 30 + 1 / 53)
    for sd in (2.0, np.linspace(1, 3, 21)):
        found = fm.screen(X, y, "z", sd=sd)
        close(found.score, difference / sd, rtol=1e-11)
        close(found.pvalue, 2 * stats.norm.sf(difference / sd), rtol=1e-11)
    close(fm.relevance(X, y, "z"), difference / X.std(0, ddof=1), rtol=1e-11)


def test_signal_to_noise(two):
    X, y = two
    expected = abs(X[y].mean(0) - X[~y].mean(0)) / (X[y].std(0, ddof=1) + X[~y].std(0, ddof=1))
    close(fm.relevance(X, y, "s2n"), expected, rtol=1e-11)


@pytest.mark.parametrize("classes", [2, 3, 7])
def test_anova_and_fisher(rng, classes):
    X, y = rng.normal(size=(61, 19)), rng.permutation(61) ** 2 // 7 % classes
    found, (f, p) = fm.screen(X, y), f_classif(X, y)
    close(found.score, f, rtol=1e-9)
    close(found.pvalue, p, rtol=1e-9)
    fitted = np.array([X[y == label].mean(0) for label in y])
    close(fm.relevance(X, y, "fisher"), fitted.var(0) / (X - fitted).var(0), rtol=1e-9)


def test_pearson(two, rng):
    X, classes = two
    measured, counts = X[:, 1] + rng.normal(size=83), rng.integers(0, 3, 83)
    for y, task in (classes.astype(float), None), (measured, None), (counts, "regression"):
        found = fm.screen(X, y, "pearson", task=task)
        close(found.score, abs(stats.pearsonr(X, y[:, None]).statistic), rtol=1e-10)
        close(found.pvalue, f_regression(X, y)[1], rtol=1e-9)


def test_auc_and_large_sample_wilcoxon(two):
    X, y = two
    areas = np.array([roc_auc_score(y, column) for column in X.T])
    close(fm.relevance(X, y, "auc"), np.maximum(areas, 1 - areas), rtol=1e-13)
    close(fm.screen(X, y, "wilcoxon").pvalue, stats.mannwhitneyu(X[y], X[~y], method="asymptotic").pvalue, rtol=1e-11)
    close(fm.relevance(X, y, "wilcoxon") ** 2, stats.kruskal(X[y], X[~y]).statistic, rtol=1e-8)


@pytest.mark.parametrize(("rows", "size"), [(3, 1), (12, 6), (50, 25), (150, 8)])
def test_wilcoxon_is_exact_without_ties(rng, rows, size):
    y = np.arange(rows) < size
    X = rng.normal(size=(rows, 6)) + y[:, None] * [0, 0, 1, -1, 3, 30]
    close(fm.screen(X, y, "wilcoxon").pvalue, stats.mannwhitneyu(X[y], X[~y], method="exact").pvalue, rtol=1e-11)


@pytest.mark.parametrize("size", [1, 4, 5, 8])
def test_wilcoxon_is_exact_with_ties(rng, size):
    X, y = rng.integers(0, np.arange(1, 31) // 3 + 1, (11, 30)), np.arange(11) < size
    ranks = stats.rankdata(X, axis=0) - 6
    sums = abs(np.array([ranks[list(rows)].sum(0) for rows in itertools.combinations(range(11), size)]))
    close(fm.screen(X, y, "wilcoxon").pvalue, (sums >= sums[0]).mean(0), rtol=1e-13)


def test_wilcoxon_of_one_column_ignores_the_ties_of_another():
    X = np.c_[[1, 2, 3, 7, 4, 5, 6, 8, 9, 10, 11, 12], np.arange(12) // 3]
    assert fm.screen(X, np.arange(12) < 4, "wilcoxon").pvalue[0] == pytest.approx(14 / 495, rel=1e-14)


def test_wilcoxon_is_exact_for_binary_features_of_any_length(rng):
    X, y = rng.random((1000, 12)) < np.geomspace(0.004, 0.9, 12), np.arange(1000) < 40
    X[:2, 0] = True
    for column, pvalue in zip(X.T, fm.screen(X, y, "wilcoxon").pvalue, strict=True):
        gaps = abs(np.arange(41) * 1000 - 40 * column.sum())
        chances = stats.hypergeom.pmf(np.arange(41), 1000, column.sum(), 40)
        assert pvalue == pytest.approx(chances[gaps >= gaps[column[y].sum()]].sum(), rel=1e-9)


def test_discrete_mutual_information(rng):
    X, y = rng.integers(0, np.arange(1, 15), (200, 14)), rng.integers(0, 18, 200)
    expected = [mutual_info_score(column, y) for column in X.T]
    close(fm.relevance(X / 7, y, "mi", task="classification"), expected, atol=1e-13)


def test_continuous_mutual_information_uses_equal_bins(rng):
    X = rng.lognormal(size=(120, 5))
    y = np.log(X[:, 2]) ** 2
    bins, target = (stats.rankdata(X, axis=0) - 1) // 30, (stats.rankdata(y) - 1) // 30
    expected = [mutual_info_score(column.astype(int), target.astype(int)) for column in bins.T]
    close(fm.relevance(X, y, "mi", bins=4), expected, atol=1e-13)


def test_continuous_mutual_information_approaches_the_true_value(rng):
    x, noise = rng.normal(size=(2, 50_000))
    assert fm.relevance(x[:, None], 0.8 * x + 0.6 * noise, "mi")[0] == pytest.approx(-math.log(0.6), abs=0.02)


@pytest.mark.parametrize("k", [1, 3, 7])
def test_nearest_neighbour_information(rng, k):
    X = rng.normal(size=(150, 8))
    y = X[:, 0] ** 2 + X[:, 1] + rng.normal(size=150) / 2
    expected = mutual_info_regression(X, y, n_neighbors=k, random_state=0)
    close(fm.relevance(X, y, "mi-knn", neighbors=k), expected, atol=1e-12)
    classes = np.r_[2, y[1:] > 1]
    expected = mutual_info_classif(X, classes, n_neighbors=k, random_state=0)
    close(fm.relevance(X, classes, "mi-knn", task="classification", neighbors=k), expected, atol=1e-12)


def test_nearest_neighbour_information_of_discrete_features_is_near_their_tables(rng):
    y = rng.integers(0, 3, 5000)
    X = y[:, None] + rng.integers(0, [1, 2, 4], (5000, 3))
    close(fm.relevance(X, y, "mi-knn"), fm.relevance(X, y, "mi"), atol=2e-3)


def naive_relieff(X, y, k):
    X, scores = (X - X.min(0)) / np.ptp(X, axis=0), 0
    for i in range(len(X)):
        differences = abs(X - X[i])
        ranked = [j for j in np.argsort(differences.sum(1).round(9), kind="stable") if j != i]
        for label in set(y):
            if near := [j for j in ranked if y[j] == label][:k]:
                weight = -1 if label == y[i] else np.mean(y == label) / np.mean(y != y[i])
                scores += weight * differences[near].mean(0) / len(X)
    return scores


def naive_rrelieff(X, y, k):
    X, y = (X - X.min(0)) / np.ptp(X, axis=0), (y - y.min()) / np.ptp(y)
    target = feature = both = 0
    for i in range(len(X)):
        for j in np.argsort(abs(X - X[i]).sum(1))[1 : k + 1]:
            target += abs(y[i] - y[j]) / k
            feature += abs(X[i] - X[j]) / k
            both += abs(y[i] - y[j]) * abs(X[i] - X[j]) / k
    return both / target - (feature - both) / (len(X) - target)


@pytest.mark.parametrize(("rows", "features", "k"), [(7, 1, 10), (50, 9, 3), (37, 600, 10)])
def test_relief(rng, rows, features, k):
    X, y = rng.normal(size=(rows, features)), rng.permutation(np.r_[0, 1, 1, 2 + np.arange(rows - 3) % 2])
    close(fm.relevance(X, y, "relief", neighbors=k, task="classification"), naive_relieff(X, y, k), atol=1e-13)
    target = X[:, 0] ** 2
    close(fm.relevance(X, target, "relief", neighbors=k), naive_rrelieff(X, target, min(k, rows - 1)), atol=1e-13)


def test_relief_gives_equal_distances_to_the_earlier_row(rng):
    X, y = rng.integers(0, 4, (60, 6)) * 0.1, rng.integers(0, 2, 60)
    close(fm.relevance(X, y, "relief"), naive_relieff(X, y, 10), atol=1e-13)


def test_relief_finds_a_xor_pair_that_univariate_indices_miss(rng):
    X = rng.uniform(-1, 1, (300, 12))
    X = np.r_[X, X * np.r_[-1, -1, np.ones(10)]][np.argsort(np.arange(600) % 300, kind="stable")]
    X[:, 2:] = rng.uniform(-1, 1, (600, 10))
    y = X[:, 0] * X[:, 1] > 0  # each row has its mirror image, so neither of the pair says anything alone
    assert np.flatnonzero(fm.screen(X, y, "relief", fwer=0.05, probes=240, rng=0).selected).tolist() == [0, 1]
    for index in ("t", "wilcoxon", "s2n", "mi"):
        assert not fm.screen(X, y, index, fdr=0.5, rng=0).selected[:2].any()
