"""Studies whose data come from a user's code, against the same code in a NumPy loop."""

import numpy as np
import pytest
from scipy import stats

import fastmcp as fm

BLOCK = 2000


def errors(rng, shape):
    return rng.laplace(0, 0.5**0.5, shape)


def numpy_tukey(draw, means, n, critical, replicates):
    """FWER and per-pair power."""
    rng, (i, j) = np.random.default_rng(0), np.triu_indices(len(means), 1)
    null, total = means[i] == means[j], np.zeros(2)
    for _ in range(replicates // BLOCK):
        tables = draw(rng, BLOCK)
        centres, error = tables.mean(axis=2), np.sqrt(tables.var(axis=2, ddof=1).mean(axis=1, keepdims=True) / n)
        reject = np.abs(centres[:, i] - centres[:, j]) > critical * error
        total += reject[:, null].any(axis=1).mean(), reject[:, ~null].mean()
    return total / (replicates // BLOCK)


@pytest.mark.parametrize(("k", "n"), [(3, 8), (6, 20), (12, 100)])
@pytest.mark.parametrize("source", ["a batched sampler", "a batched generator"])
def test_batched_data(race, source, k, n):
    means, replicates = (np.arange(k) == k - 1) * 1.0, BLOCK * max(4, 5000 // (k * n))
    critical = stats.studentized_range.isf(0.05, k, k * (n - 1))

    def tables(rng, count):
        return means[:, None] + errors(rng, (count, k, n))

    data = {"errors": fm.batched(errors)} if "sampler" in source else {"generator": fm.batched(tables)}
    scenario = fm.PowerScenario(means, n, **data)
    race(
        f"a power replicate with {source}, {k} groups of {n}",
        lambda: fm.simulate(scenario, replicates, rng=0, n_jobs=1),
        "NumPy",
        lambda: numpy_tukey(tables, means, n, critical, replicates),
        target=1,
        units=(replicates, replicates),
    )


def test_plain_sampler(race):
    scenario, replicates = fm.PowerScenario([0, 0, 0, 0, 0, 1], 20, errors=errors), 10_000
    race(
        "a power replicate with a plain sampler, 6 groups of 20",
        lambda: fm.simulate(scenario, replicates, rng=0, n_jobs=1),
        "its draws alone, each from default_rng",
        lambda: [errors(np.random.default_rng(seed), 120).size for seed in range(replicates)],
        target=1,
        units=(replicates, replicates),
    )
