from functools import partial

import numpy as np
import pytest

import fastmcp as fm
from benchmarks import jobs
from benchmarks.baselines import numpy_polynomial, workloads


@pytest.fixture
def peer():
    cross_validate, rng = numpy_polynomial.cross_validate, np.random.default_rng(0)
    x, y = workloads.cubic(160, rng)
    return lambda: [cross_validate(x, y, 10, 30, rng) for _ in range(10)]


@pytest.mark.parametrize(("spread", "target"), [("uniform", 20), ("normal", None)])
def test_evaluate(race, peer, spread, target):
    rng, family = np.random.default_rng(0), fm.Polynomial(range(1, 11))
    data_sets = [workloads.cubic(160, rng) for _ in range(200)]
    if spread == "normal":  # too uneven for the algorithm by sums, so the recurrence does the work
        data_sets = [(rng.normal(size=160), y) for _, y in data_sets]

    def ours():
        for seed, (x, y) in enumerate(data_sets):
            fm.evaluate(family, x, y, rng=seed, n_jobs=1)

    job = f"evaluate: 600 polynomial fits, n = 160, {spread} x"
    race(job, ours, "NumPy", peer, target=target, units=(200, 10), rounds=60)


def test_selection_replicate(race, peer):
    ours = partial(jobs.selection(2048), 1)
    race("a whole selection replicate", ours, "NumPy, scoring alone", peer, target=30, units=(2048, 10), rounds=30)
