"""Studies of the tests whose pairs have their own errors or ranks. A job reports the worst of its sizes."""

import pytest

import fastmcp as fm
from benchmarks.baselines import numpy_pair_tests as peers
from benchmarks.baselines.numpy_studies import BLOCK
from benchmarks.contests import means_of, power_contest

SIZES = (3, 8), (6, 20), (12, 100)
JOBS = {
    "Welch-Holm from moments": ("welch", peers.welch, "moments"),
    "Yuen-Holm": ("yuen", peers.yuen, "observations"),
    "Wilcoxon-Holm": ("wilcoxon", peers.wilcoxon, "observations"),
    "Steel-Dwass": ("steel-dwass", peers.steel_dwass, "observations"),
}


def contest_of(job, k, n):
    (method, peer, draw), means = JOBS[job], means_of(k, n)
    blocks = max(150 // k**2 if draw == "moments" else 250 // (k * n), 1)
    return power_contest(fm.PowerScenario(means, n, methods=method, draw=draw), peer(means, n, 0.05), BLOCK * blocks)


@pytest.mark.parametrize("job", JOBS)
def test_a_test_on_pairs(race_the_worst, job):
    contests = {size: contest_of(job, *size) for size in SIZES}
    for ours, peer, (_, peers_replicates) in contests.values():
        power, (_, peers_power) = ours().to_frame().per_pair[0], peer()
        assert abs(power - peers_power) < 2 / peers_replicates**0.5
    race_the_worst(f"a power replicate, {job}", "NumPy", contests, target=4)
