from functools import partial

import numpy as np
import pytest

import fastmcp as fm
from benchmarks import jobs


@pytest.fixture
def job(baseline):
    rng, peer = np.random.default_rng(0), baseline("numpy_polynomial")
    x, y = baseline("workloads").cubic(160, rng)
    return x, y, lambda: [peer.cross_validate(x, y, 10, 30, rng) for _ in range(10)]


def test_evaluate(race, job):
    (x, y, peer), family = job, fm.Polynomial(range(1, 11))

    def ours():
        for seed in range(200):
            fm.evaluate(family, x, y, rng=seed, n_jobs=1)

    race("evaluate: 600 polynomial fits, n = 160", ours, "NumPy", peer, target=20, units=(200, 10), rounds=40)


def test_selection_replicate(race, job):
    ours = partial(jobs.selection(1024), 1)
    race("a whole selection replicate", ours, "NumPy, scoring alone", job[2], target=30, units=(1024, 10), rounds=30)
