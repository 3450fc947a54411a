import numpy as np
import pytest

import fastmcp as fm
from benchmarks.baselines import numpy_power, workloads


# The replicates of each side take about a tenth of a second, so that both meet the machine's changes of speed alike.
@pytest.mark.parametrize(
    ("errors", "replicates", "target"), [("normal", (10**6, 10**5), 10), ("exponential", (200_000, 36_000), 5)]
)
def test_power(race, errors, replicates, target):
    means, rng = workloads.POWER_MEANS, np.random.default_rng(0)
    # Both sides keep their critical values from round to round.
    critical = numpy_power.critical_values(len(means), 30, 0.05)
    scenario = fm.PowerScenario(means, 30, errors=errors, methods=numpy_power.METHODS)

    def ours():
        fm.simulate(scenario, replicates[0], rng=0, n_jobs=1)

    def peer():
        numpy_power.power(means, 30, critical, replicates[1], rng, errors)

    job = f"a power replicate, 7 procedures, {errors} errors"
    race(job, ours, "NumPy", peer, target=target, units=replicates, rounds=80)
