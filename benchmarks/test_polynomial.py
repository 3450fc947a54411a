import numpy as np
import pytest

import fastmcp as fm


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
    cubic = {"truth": [0, -0.25, -0.5, 0.4], "x_range": (-1, 3), "sd": 0.28, "true_choice": 3}
    scenario = fm.SelectionScenario(**cubic, n=160, family=fm.Polynomial(), rules=("occam", "galindo", "min"))

    def ours():
        fm.simulate(scenario, 1024, rng=0, n_jobs=1)

    race("a whole selection replicate", ours, "NumPy, scoring alone", job[2], target=30, units=(1024, 10), rounds=30)
