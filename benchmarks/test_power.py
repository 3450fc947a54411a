import numpy as np
import pytest

import fastmcp as fm


@pytest.mark.parametrize(("errors", "target"), [("normal", 10), ("exponential", 5)])
def test_power(race, baseline, errors, target):
    numpy_power, means, rng = baseline("numpy_power"), baseline("workloads").POWER_MEANS, np.random.default_rng(0)
    critical = numpy_power.critical_values(len(means), 30, 0.05)

    def ours():
        scenario = fm.PowerScenario(means, 30, errors=errors, methods=numpy_power.METHODS)
        fm.simulate(scenario, 500_000, rng=0, n_jobs=1)

    def peer():
        numpy_power.power(means, 30, critical, 40_000, rng, errors)

    job = f"a power replicate, 7 procedures, {errors} errors"
    race(job, ours, "NumPy", peer, target=target, units=(500_000, 40_000), rounds=15)
