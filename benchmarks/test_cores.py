"""Two cores against one."""

import multiprocessing
import os
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from functools import lru_cache, partial
from unittest import mock

import pytest
from threadpoolctl import threadpool_limits

import fastmcp as fm
from benchmarks import jobs

ROUNDS = 25
BATCHED = {
    "evaluate, polynomials": partial(jobs.polynomial_scores, points=2000, repeats=30_000),
    "polyfit": partial(jobs.polynomial_fits, fits=30_000),
    "evaluate, networks": jobs.network_scores,
    "evaluate, RBF": jobs.radial_scores,
    "studentized range": partial(jobs.range_tails, 10**6),
    "compare, decisions": partial(jobs.comparisons, "reject", tables=400_000),
    "compare, p-values": partial(jobs.comparisons, "pvalue", tables=10_000),
    "compare, ranks": partial(jobs.comparisons, "reject", tables=25_000, method="dunn"),
    "simulate, power": partial(jobs.power, 4 * 10**6),
    "simulate, power of Games-Howell": partial(jobs.power, 300_000, methods=["games-howell"]),
    "simulate, selection": partial(jobs.selection, 20_000),
    "simulate, screening 200 x 2000": partial(jobs.screening_study, 48, 200, 2000),
    "relevance, ANOVA": partial(jobs.screening, "anova", points=4000, inputs=20_000),
    "Relief": partial(jobs.screening, "relief", points=4000),
    "probes": partial(jobs.screening, "pearson", probes=100_000, rng=0),
}
# These run more Python between their kernels.
IN_STEPS = {
    "simulate, screening 20 x 20": partial(jobs.screening_study, 16_384, 20, 20),
    "simulate, screening 40 x 100": partial(jobs.screening_study, 4096, 40, 100),
    "simulate, screening 100 x 200": partial(jobs.screening_study, 1024, 100, 200),
    "forward_select, 200 x 2000": partial(jobs.forward_selection, 200, 2000),
    "forward_select, 1000 x 5000": partial(jobs.forward_selection, 1000, 5000),
    "forward_select, 5000 x 4000": partial(jobs.forward_selection, 5000, 4000),
    "forward_select by cmi, 1000 x 500": partial(jobs.forward_selection, 1000, 500, "cmi"),
    "nested_cv, polynomials on 160 points": partial(jobs.nested_selection, fm.Polynomial(), 160),
    "nested_cv, networks on 100 points": partial(jobs.nested_selection, fm.MLP([1, 2, 4]), 100, 2, cv=5),
    "nested_cv, splines on 400 points": partial(jobs.nested_selection, fm.Spline(range(3, 21)), 400),
}
JOBS = BATCHED | IN_STEPS


@lru_cache(maxsize=1)
def warmed(name):
    job = JOBS[name]()
    job(1)
    return job


def rate_on(core, name):
    """Runs a second, on one thread that is tied to the core."""
    job, allowed = warmed(name), os.sched_getaffinity(0)
    os.sched_setaffinity(0, [core])
    start = time.perf_counter()
    job(1)
    seconds = time.perf_counter() - start
    os.sched_setaffinity(0, allowed)
    return 1 / seconds


@pytest.fixture(scope="module")
def pool():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as processes:
        yield processes


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="a job cannot be tied to a core here")
@pytest.mark.parametrize("name", JOBS)
def test_two_threads(benchmark, pool, name):
    """The cores of a shared machine differ in speed, so one thread is timed on each. Two processes are the control."""
    cores, alone, at_once = sorted(os.sched_getaffinity(0))[:2], [], []
    with threadpool_limits(1):

        def time_others():
            at_once.append(sum(pool.map(rate_on, cores, [name] * 2)))
            alone.append(statistics.mean(rate_on(core, name) for core in cores))

        benchmark.pedantic(partial(warmed(name), 2), setup=time_others, rounds=ROUNDS)
    warmed.cache_clear()
    threads = [1 / seconds for seconds in benchmark.stats.stats.data]
    ratio, control = (
        statistics.median(both / one for both, one in zip(rates, alone, strict=True)) for rates in (threads, at_once)
    )
    target = 1.85 if name in BATCHED else 1.75
    benchmark.extra_info.update(table="cores", job=name, ratio=ratio, control=control, target=target)
    print(f"\n{name}: {ratio:.3g}x on two threads, and {control:.3g}x in two processes")


@mock.patch.dict(os.environ)  # Dask leaves settings of malloc and BLAS there, which would slow later processes
def test_two_dask_workers(race):
    distributed, job = pytest.importorskip("distributed"), jobs.power(5 * 10**8)
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        name, ours = "simulate on two Dask workers", partial(job, None, executor=client)
        record = race(name, ours, "one thread, no Dask", partial(job, 1), target=1.7, rounds=1)
    record.update(table="cores", ratio=record["theirs"] / record["ours"], control=None)
