"""What several benchmarks share. A contest is our work, the peer's, and the units of work in one call of each."""

import tracemalloc

import numpy as np

import fastmcp as fm
from benchmarks.baselines import numpy_studies


def means_of(k, n):
    """Half the groups lie three standard errors above the others."""
    return np.arange(k) // ((k + 1) // 2) * 3 / np.sqrt(n)


def power_contest(scenario, decide, replicates, multiple=8):
    """Our study runs a `multiple` of the peer's replicates, so that both take about as long."""
    rng = np.random.default_rng(0)
    return (
        lambda: fm.simulate(scenario, multiple * replicates, rng=0, n_jobs=1),
        lambda: numpy_studies.study(decide, np.array(scenario.means), replicates, rng),
        (multiple * replicates, replicates),
    )


def peak_megabytes(work):
    tracemalloc.start()
    work()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 1e6
