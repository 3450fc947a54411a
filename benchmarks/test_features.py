import numpy as np
import pytest
from sklearn.feature_selection import f_classif

import fastmcp as fm
from benchmarks.baselines.workloads import two_classes
from benchmarks.contests import peak_megabytes


def test_relief(race):
    fast_select = pytest.importorskip("fast_select")
    X, y = two_classes(1000, 500)
    singles = X.astype(np.float32)  # what the peer computes in
    peer = fast_select.ReliefF(n_neighbors=10, backend="cpu", n_jobs=1)
    theirs = peer.fit(singles, y).feature_importances_
    np.testing.assert_allclose(fm.relevance(X, y, "relief"), theirs, atol=1e-4)
    race(
        "ReliefF, 1000 x 500",
        lambda: fm.relevance(X, y, "relief", n_jobs=1),
        "fast-select",
        lambda: peer.fit(singles, y),
        target=2,
    )


@pytest.mark.parametrize(("order", "layout"), [("C", "row-major"), ("F", "column-major")])
def test_anova(race, order, layout):
    X, y = two_classes(2000, 20_000)
    X = np.asarray(X, order=order)
    np.testing.assert_allclose(fm.screen(X, y, "anova").pvalue, f_classif(X, y)[1], rtol=1e-6)
    race(
        f"ANOVA with p-values, 2000 x 20,000, {layout}",
        lambda: fm.screen(X, y, "anova", n_jobs=1),
        "scikit-learn",
        lambda: f_classif(X, y),
        target=10,
        rounds=5,
    )


def test_anova_scores(race):
    X, y = two_classes(2000, 20_000)
    record = race(
        "ANOVA scores alone, 2000 x 20,000, row-major",
        lambda: fm.relevance(X, y, "anova", n_jobs=1),
        "scikit-learn",
        lambda: f_classif(X, y),
        target=10,
        rounds=5,
    )
    record["note"] = "the peer also computes p-values"


def numpy_probe_pvalues(X, y, probes):
    """Standardised once, shuffled in place a block at a time, and scored by one product."""
    rng = np.random.default_rng(0)
    columns = np.ascontiguousarray(((X - X.mean(0)) / X.std(0)).T)
    target = (y - y.mean()) / y.std() / len(y)
    scores = np.abs(columns @ target)
    null = [np.abs(rng.permuted(columns, axis=1, out=columns) @ target) for _ in range(probes // len(columns))]
    return (1 + probes - np.searchsorted(np.sort(np.concatenate(null)), scores)) / (1 + probes)


def test_probes(race):
    X, y = two_classes(1000, 500)

    def ours():
        return fm.screen(X, y, "pearson", probes=100_000, rng=0, n_jobs=1)

    np.testing.assert_allclose(ours().pvalue, numpy_probe_pvalues(X, y, 100_000), atol=0.01)
    record = race(
        "100,000 permuted probes, 1000 x 500",
        ours,
        "NumPy",
        lambda: numpy_probe_pvalues(X, y, 100_000),
        target=3,
        rounds=3,
    )
    record["note"] = f"peak memory {peak_megabytes(ours):.1f} MB"
    print(record["note"])
