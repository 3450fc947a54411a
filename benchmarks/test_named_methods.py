"""Studies of procedures that are decided in other ways than Tukey's. A job reports the worst of its sizes."""

import numpy as np
import pytest

import fastmcp as fm
from benchmarks.baselines import numpy_named, numpy_studies
from benchmarks.contests import means_of, power_contest

SIZES = {(3, 8): 40_000, (6, 20): 20_000, (12, 100): 4000}  # and the peer's replicates


@pytest.mark.parametrize(
    ("name", "method", "peer_for"),
    [
        ("Hommel's adjustment", {"method": "t", "adjust": "hommel"}, numpy_named.hommel),
        ("Dunnett's C from moments", "dunnett-c", numpy_named.dunnett_c),
        ("REGWF", "regwf", numpy_named.regwf),
    ],
)
def test_a_method(race_the_worst, name, method, peer_for):
    def contest_at(k, n):
        means, peer = means_of(k, n), peer_for(k, n, 0.05)
        scenario = fm.PowerScenario(means, n, methods=[method], draw="moments" if "moments" in name else "observations")
        tables = np.random.default_rng(0).normal(means[:, None], 1, (500, k, n))
        options = method if isinstance(method, dict) else {"method": method}
        ours = fm.compare(tables, **options).reject[:, *np.triu_indices(k, 1)]
        assert (ours == peer(tables.mean(axis=2), tables.var(axis=2, ddof=1))).all()
        return power_contest(
            scenario, lambda rng, count: peer(*numpy_studies.normal_moments(rng, count, means, n)), SIZES[k, n]
        )

    race_the_worst(f"a power replicate, {name}", "NumPy", {size: contest_at(*size) for size in SIZES}, target=2)
