"""Westfall and Young's max-T with 10,000 permutations, against one single-precision BLAS product for each block."""

import numpy as np
import pytest

import fastmcp as fm
from benchmarks.baselines.numpy_studies import permutation_max_t
from benchmarks.baselines.workloads import two_classes
from benchmarks.contests import peak_megabytes

RESAMPLES = 10_000


@pytest.mark.parametrize(("rows", "features"), [(100, 20_000), (40, 2000), (24, 5000), (1000, 2000)])
def test_max_t(race, rows, features):
    X, y = two_classes(rows, features)

    def ours(resamples=RESAMPLES):
        return fm.screen(X, y, "t", adjust="max-t", resamples=resamples, rng=0, n_jobs=1).adjusted_pvalue

    def peer():
        return permutation_max_t(X, y == 0, RESAMPLES, np.random.default_rng(0))

    np.testing.assert_allclose(ours(), peer(), atol=0.03)  # they draw different permutations
    record = race(f"max-T, {RESAMPLES:,} permutations, {rows} x {features:,}", ours, "NumPy", peer, target=2, rounds=5)
    usual, tenfold = peak_megabytes(ours), peak_megabytes(lambda: ours(10 * RESAMPLES))
    record["note"] = f"peak memory {usual:.1f} MB, and {tenfold:.1f} MB with ten times the permutations"
    print(record["note"])
