"""Studies of a user's method, against the same code in a NumPy loop. A job reports the worst of its sizes."""

import numpy as np
import pytest
from scipy import special

import fastmcp as fm
from benchmarks.baselines import numpy_studies as peers
from benchmarks.contests import means_of, power_contest

SIZES = [(3, 8), (6, 20), (12, 100)]


def welch(means, variances, n):
    first, second = np.triu_indices(means.shape[1], 1)
    spread = variances[:, first] + variances[:, second]
    df = (n - 1) * spread**2 / (variances[:, first] ** 2 + variances[:, second] ** 2)
    return 2 * special.stdtr(df, -np.abs(means[:, first] - means[:, second]) / np.sqrt(spread / n))


def on_moments(k, n):
    means = means_of(k, n)
    method = fm.batched(lambda tables: welch(tables.means, tables.variances, n))

    def decide(rng, count):
        return welch(*peers.normal_moments(rng, count, means, n), n) <= 0.05

    return fm.PowerScenario(means, n, methods=[method], draw="moments"), decide, peers.BLOCK * (900 // k**2)


def on_observations(k, n):
    means, (first, second) = means_of(k, n), np.triu_indices(k, 1)

    def medians_differ(values):
        medians = np.median(values, axis=2)
        return np.abs(medians[:, first] - medians[:, second]) > 4 / np.sqrt(n)

    def decide(rng, count):
        return medians_differ(means[:, None] + rng.standard_normal((count, k, n)))

    method = fm.batched(lambda tables: medians_differ(np.stack(tables.groups, axis=1)))
    return fm.PowerScenario(means, n, methods=[method]), decide, peers.BLOCK * (2400 // (k * n))


@pytest.mark.parametrize(("name", "job"), [("Welch's p-values", on_moments), ("medians", on_observations)])
def test_a_batched_method(race_the_worst, name, job):
    contests = {size: power_contest(*job(*size), multiple=1) for size in SIZES}
    race_the_worst(f"a power replicate, a user's batched {name}", "the same in NumPy", contests, target=1)


def test_a_plain_method(race):
    nothing = np.zeros((6, 6), bool)
    scenario = fm.PowerScenario(means_of(6, 20), 20, methods=[lambda table: nothing])
    job, units = "a power replicate, a plain method that does nothing", (20_000, 1)

    def ours():
        fm.simulate(scenario, 20_000, rng=0, n_jobs=1)

    race(job, ours, "its budget", lambda: 1e-5, target=1, units=units, self_timed=True)
