import os
import shutil
import subprocess
import time
import timeit

import numpy as np
import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture
def race(benchmark):
    """Time `ours` and `peer` in alternate rounds, so that a drifting machine slows both alike.

    `units` is how many units of work one call of each does. A peer that runs in another process passes
    `self_timed=True` and returns its seconds. Notes can be added to the returned record afterwards.
    """

    def run(job, ours, peer_name, peer, *, target=None, units=(1, 1), rounds=7, self_timed=False):
        peer_seconds = []

        def time_peer():
            start = time.perf_counter()
            result = peer()
            peer_seconds.append(result if self_timed else time.perf_counter() - start)

        with threadpool_limits(1):
            ours()
            benchmark.pedantic(ours, setup=time_peer, rounds=rounds)
        mine, theirs = benchmark.stats.stats.min / units[0], min(peer_seconds) / units[1]
        benchmark.extra_info.update(job=job, peer=peer_name, ours=mine, theirs=theirs, target=target, note="")
        print(f"\n{job}: {theirs / mine:.3g}x {peer_name} ({mine:.3g} s against {theirs:.3g} s)")
        return benchmark.extra_info

    return run


@pytest.fixture
def race_the_worst(race):
    """Time a contest at each size briefly, and `race` the one in which we gain least.

    `contests` maps each size, in words or as (groups, n), to our work, the peer's and their `units`.
    """

    def run(job, peer_name, contests, **options):
        with threadpool_limits(1):
            gains = {size: _gain(*contest) for size, contest in contests.items()}
        worst = min(gains, key=gains.get)
        ours, peer, units = contests[worst]
        record = race(job, ours, peer_name, peer, units=units, **options)
        record["note"] = f"the worst of {len(contests)} sizes: {_in_words(worst)}"
        print(", ".join(f"{_in_words(size)}: {gain:.3g}x" for size, gain in gains.items()))

    return run


def _in_words(size):
    return size if isinstance(size, str) else "{} groups of {}".format(*size)


def _gain(ours, peer, units):
    rounds = [[timeit.Timer(work, timer=time.process_time).timeit(1) for work in (ours, peer)] for _ in range(3)]
    ours_each, peer_each = np.min(rounds, axis=0) / units
    return peer_each / ours_each


@pytest.fixture(scope="session")
def run_r():
    """Run R code on one thread, and return the numbers that it prints."""
    if not shutil.which("Rscript"):
        pytest.skip("R is not installed")

    def run(code):
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
        done = subprocess.run(["Rscript", "-e", code], capture_output=True, text=True, env=environment, check=True)
        return [float(number) for number in done.stdout.split()]

    return run
