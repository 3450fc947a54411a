"""More cores, more workers and larger jobs."""

import multiprocessing
import subprocess
import sys
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import pytest

from benchmarks import jobs

BATCHED = {
    "evaluate, polynomials": partial(jobs.polynomial_scores, points=2000, repeats=30_000),
    "polyfit": partial(jobs.polynomial_fits, fits=30_000),
    "evaluate, networks": jobs.network_scores,
    "evaluate, RBF": jobs.radial_scores,
    "studentized range": partial(jobs.range_tails, 400_000),
    "compare, decisions": partial(jobs.comparisons, "reject", tables=400_000),
    "compare, p-values": partial(jobs.comparisons, "pvalue", tables=10_000),
    "simulate, power": partial(jobs.power, 4 * 10**6),
    "simulate, selection": partial(jobs.selection, 8192),
    "Relief": partial(jobs.screening, "relief", points=4000),
    "probes": partial(jobs.screening, "pearson", probes=100_000, rng=0),
}

# The job, what grows tenfold and from where, and the factor that the job's own complexity calls for.
GROWTH = [
    ("evaluate, polynomials", jobs.polynomial_scores, "points", 1600, 10),
    ("evaluate, polynomials", jobs.polynomial_scores, "repeats", 300, 10),
    ("train_mlp", jobs.networks, "points", 500, 10),
    ("train_mlp", jobs.networks, "inputs", 5, 10),
    ("train_mlp", jobs.networks, "units", 5, 10),
    ("compare, decisions", partial(jobs.comparisons, "reject"), "tables", 10**4, 10),
    ("compare, decisions", partial(jobs.comparisons, "reject"), "points", 30, 10),
    ("compare, decisions", partial(jobs.comparisons, "reject"), "groups", 10, 100),
    ("simulate, power", jobs.power, "replicates", 10**6, 10),
    ("simulate, power", jobs.power, "groups", 10, 110),
    ("simulate, selection", jobs.selection, "replicates", 1000, 10),
]


@pytest.mark.parametrize("name", BATCHED)
def test_two_threads(race, name):
    job = BATCHED[name]()
    race(name, partial(job, 2), "one thread", partial(job, 1), target=1.85, rounds=25, paired=True)["table"] = "cores"


def test_what_the_machine_allows(race):
    """Two copies of a job that share nothing, at once and in turn."""
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        at_once, in_turn = (
            lambda: list(pool.map(jobs.power_alone, range(2))),
            lambda: list(map(jobs.power_alone, range(2))),
        )
        record = race("control: two separate processes", at_once, "one thread", in_turn, rounds=25, paired=True)
    record["table"] = "cores"


def test_two_dask_workers(race):
    distributed, job = pytest.importorskip("distributed"), jobs.power(5 * 10**8)
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        name, ours = "simulate on two Dask workers", partial(job, 1, executor=client)
        race(name, ours, "one thread, no Dask", partial(job, 1), target=1.7, rounds=1)["table"] = "cores"


def traced_peak(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@pytest.mark.parametrize(("name", "job", "size", "start", "allowed"), GROWTH, ids=[f"{g[0]}-{g[2]}" for g in GROWTH])
def test_growth(race, name, job, size, start, allowed):
    small, large = (partial(job(**{size: start * factor}), 1) for factor in (1, 10))
    record = race(name, small, f"{size} from {start:,}", large, target=allowed, rounds=5)
    record.update(table="growth", memory=traced_peak(large) / traced_peak(small))


def test_memory_of_a_long_study(benchmark):
    def resident(replicates):
        code = f"from benchmarks import jobs; jobs.power({replicates})(None); print(open('/proc/self/status').read())"
        status = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
        return int(status.split("VmHWM:")[1].split()[0]) / 1024

    if sys.platform != "linux":
        pytest.skip("the peak resident size is read from /proc")
    resident(1)  # compiling would raise the peak
    short, long = resident(10**6), benchmark.pedantic(resident, (10**8,), rounds=1)
    note = f"A power study peaks at {short:.0f} MiB resident with 10^6 replicates, and at {long:.0f} MiB with 10^8."
    benchmark.extra_info.update(table="remarks", note=note)
