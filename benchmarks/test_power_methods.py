"""Studies of the methods that are not the usual pooled ones. A job reports the worst of its sizes."""

import itertools

import numpy as np
import pytest

import fastmcp as fm
from benchmarks.baselines import numpy_studies as peers
from benchmarks.contests import means_of, power_contest
from fastmcp.distributions.dunnett import DunnettDistribution

SIZES = list(itertools.product([3, 6, 12], [8, 20, 100]))


def games_howell(k, n):
    means, df = means_of(k, n), np.linspace(n - 1, 2 * n - 2, 30)
    critical = fm.studentized_range.isf(0.05, k, df) / np.sqrt(2)

    def decide(rng, count):
        return peers.games_howell(*peers.normal_moments(rng, count, means, n), n, df, critical)

    return fm.PowerScenario(means, n, methods="games-howell", draw="moments"), decide, 120_000 // k


def mcb(k, n):
    means = means_of(k, n)
    critical = DunnettDistribution(n, (n,) * (k - 1), False).isf(0.05, np.array([k * (n - 1.0)])).item()

    def decide(rng, count):
        return peers.mcb(*peers.normal_moments(rng, count, means, n), n, critical)

    return fm.PowerScenario(means, n, methods="mcb"), decide, 240_000 // k


def dunn(k, n):
    means = means_of(k, n)

    def decide(rng, count):
        return peers.dunn(means[:, None] + rng.standard_normal((count, k, n)), 0.05)

    return fm.PowerScenario(means, n, methods="dunn"), decide, peers.BLOCK * max(400 // (k * n), 1)


@pytest.mark.parametrize(
    ("name", "job"), [("Games-Howell from moments", games_howell), ("MCB", mcb), ("Dunn's test", dunn)]
)
def test_a_method(race_the_worst, name, job):
    contests = {size: power_contest(*job(*size)) for size in SIZES}
    race_the_worst(f"a power replicate, {name}", "NumPy", contests, target=4, rounds=15)


def test_mixed_methods(race):
    def study(methods):
        scenario = fm.PowerScenario(means_of(6, 20), 20, methods=methods)
        return lambda: fm.simulate(scenario, 100_000, rng=0, n_jobs=1)

    methods = ["tukey", "snk", "mcb", "games-howell", "dunn", "nemenyi"]
    alone = [study([method]) for method in methods]
    job, units = "a power replicate, 6 mixed procedures", (100_000, 100_000)
    race(job, study(methods), "each in its own study", lambda: [each() for each in alone], target=1, units=units)
