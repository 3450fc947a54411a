import numpy as np
import pytest

import fastmcp as fm


@pytest.mark.parametrize(("errors", "target"), [("normal", 10), ("exponential", 5)])
def test_power(race, baseline, errors, target):
    numpy_power, means, rng = baseline("numpy_power"), baseline("workloads").POWER_MEANS, np.random.default_rng(0)
    critical = numpy_power.critical_values(len(means), 30, 0.05)
    scenario = fm.PowerScenario(
        means, 30, errors=errors, methods=numpy_power.METHODS
    )  # it too keeps its critical values

    def ours():
        fm.simulate(scenario, 131_072, rng=0, n_jobs=1)

    def peer():
        numpy_power.power(means, 30, critical, 20_000, rng, errors)

    job = f"a power replicate, 7 procedures, {errors} errors"
    race(job, ours, "NumPy", peer, target=target, units=(131_072, 20_000), rounds=150)
