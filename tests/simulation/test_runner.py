import _thread
import multiprocessing
import os
import pickle
import signal
import threading
import time
import tracemalloc
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import fastmcp as fm
from fastmcp.simulation.engine.chunks import Job

POWER = fm.PowerScenario([0, 0, 0.5, 1], 40, errors="exponential", methods=("t", "snk"))
ORDER = fm.SelectionScenario(truth=[0, 1, 0, 1], n=40, sd=0.2, family=fm.Polynomial(), true_choice=3)


def assert_same(study, expected):
    assert_frame_equal(study.to_frame(), expected.to_frame(), check_exact=True)
    assert_frame_equal(study.breakdown(), expected.breakdown(), check_exact=True)


@pytest.mark.parametrize(("scenario", "replicates"), [(POWER, 700_001), (ORDER, 4001)])
def test_same_bits_however_the_work_is_shared(scenario, replicates, tmp_path):
    def run(**options):
        return fm.simulate(scenario, replicates, rng=7, **options)

    expected = run(n_jobs=1)
    for options in {"n_jobs": 3}, {"chunk_size": 1}, {"chunk_size": replicates // 3}, {"chunk_size": 10**9}:
        assert_same(run(**options), expected)
    with ThreadPoolExecutor(2) as threads:
        assert_same(run(executor=threads), expected)
    assert sum(run(shard=(i, 3), store=tmp_path).replicates[0] for i in (2, 0, 1)) == replicates
    assert_same(run(store=tmp_path), expected)
    assert_same(pickle.loads(pickle.dumps(expected)), expected)


def test_processes():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as processes:
        study = fm.simulate([POWER, ORDER], 600, rng=7, executor=processes)
    assert_same(study, fm.simulate([POWER, ORDER], 600, rng=7))


def test_a_dask_cluster_survives_a_killed_worker(tmp_path):
    distributed = pytest.importorskip("distributed")
    expected = fm.simulate(POWER, 3_000_000, rng=7)
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        victim, chunks_at_kill = min(client.run(os.getpid).values()), []

        def kill_mid_run():
            deadline = time.monotonic() + 120
            while not any(tmp_path.glob("*/*.npz")) and time.monotonic() < deadline:
                time.sleep(0.002)
            os.kill(victim, signal.SIGKILL)
            chunks_at_kill.append(len(list(tmp_path.glob("*/*.npz"))))

        killer = threading.Thread(target=kill_mid_run)
        killer.start()
        study = fm.simulate(POWER, 3_000_000, rng=7, executor=client, store=tmp_path, chunk_size=1)
        killer.join()
    assert 0 < chunks_at_kill[0] < len(list(tmp_path.glob("*/*.npz")))
    assert_same(study, expected)


def test_a_scenario_does_not_depend_on_the_grid_around_it():
    alone, among = (fm.simulate(fm.grid(POWER, n=sizes), 2000, rng=1).to_frame() for sizes in ([9], [4, 9, 20]))
    assert among[among.n == 9].drop(columns="scenario").to_numpy().tolist() == alone.to_numpy()[:, 1:].tolist()
    assert not fm.simulate(fm.grid(POWER, n=9), 2000, rng=2).to_frame().equals(alone)


def test_running_to_a_target():
    study = fm.simulate([POWER, fm.PowerScenario([0, 0], 5)], target_mcse=0.002, rng=0)
    largest = study.to_frame().filter(like="_mcse").max(axis=1).groupby(study.to_frame().scenario).max()
    assert ((largest > 0.0017) & (largest <= 0.002)).all()
    assert_same(
        fm.simulate(POWER, target_mcse=0.002, rng=0, chunk_size=10**6), fm.simulate(POWER, study.replicates[0], rng=0)
    )
    assert fm.simulate(POWER, 500, target_mcse={"fwer": 1e-4}, rng=0).replicates == (500,)


def test_memory_does_not_grow_with_the_replicates():
    def peak(replicates):
        tracemalloc.start()
        fm.simulate(fm.PowerScenario([0, 0, 1], 9), replicates, rng=0, n_jobs=1)
        traced = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return traced

    peak(1)
    assert peak(2 * 10**7) < peak(2 * 10**5) + 100_000


def picky(table):
    if table[0, 0] > 2.5:
        raise KeyError("too large")
    return np.zeros((2, 2), bool)


def picky_rule(scores):
    return scores.labels[int(scores.means[2] > 0.27) * 99]


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_users_exception_names_the_scenario_and_replicate(tmp_path, n_jobs):
    scenarios = fm.grid(fm.PowerScenario([0, 0], 3), methods=["t", picky])
    plain = fm.simulate(scenarios[0], 1, rng=0)
    culprit = next(i for i in range(2000) if plain.replay(i)[0, 0] > 2.5)
    with pytest.raises(RuntimeError, match=rf"scenario 1 \(means.*replicate {culprit} raised KeyError") as caught:
        fm.simulate(scenarios, culprit + 1, rng=0, store=tmp_path, n_jobs=n_jobs)
    assert isinstance(caught.value.__cause__, KeyError)
    finished = [chunk for chunk in Job.of(1, scenarios[1], 0).chunks(culprit + 1, None) if culprit not in chunk]
    assert len(list(tmp_path.glob("*/*.npz"))) == 1 + len(finished)


def test_an_exception_inside_a_batch_is_traced_to_its_replicate():
    with pytest.raises(RuntimeError, match=r"scenario 0 .*replicate \d+ raised IndexError") as caught:
        fm.simulate(fm.grid(ORDER, rules=picky_rule), 500, rng=0, n_jobs=1)
    X, y, key = fm.simulate(ORDER, 1, rng=0).replay(int(str(caught.value).split("replicate ")[1].split()[0]))
    assert fm.evaluate(ORDER.family, X, y, rng=key).means[2] > 0.27


def test_progress_is_silent_off_a_terminal(capsys):
    assert "per_pair" in str(fm.simulate(POWER, 10**6, rng=0))
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"replicates": None}, "give replicates"),
        ({"replicates": 10**15}, "past the limit"),
        ({"shard": (3, 3)}, "from 0 to 2"),
        ({"shard": (0, 2), "rng": None}, "give rng"),
        ({"target_mcse": {"power": 0.01}}, "valid names are fwer"),
        ({"executor": "dask"}, "executor must be"),
        ({"scenarios": [POWER, {}]}, "scenario 1 must be"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        fm.simulate(**{"scenarios": POWER, "replicates": 10, "rng": 0} | options)


def test_the_caller_of_a_threaded_study_only_waits():
    """Ctrl-C is lost if it meets that thread in a finaliser, as when it loads a kernel or saves a chunk."""
    threads = set()

    def noting(table):
        threads.add(threading.current_thread())
        return np.zeros((2, 2), bool)

    fm.simulate(fm.PowerScenario([0, 1], 4, methods=[noting]), 2000, rng=0, n_jobs=2)
    assert threads
    assert threading.current_thread() not in threads


def by_gap(table):
    return fm.compare(table, "t", 0.3)


def best_mean(scores):
    return scores.labels[scores.means.argmin()]


@pytest.mark.parametrize(
    "scenario",
    [
        fm.PowerScenario([0, 0, 0, 0.5], 5, methods=[by_gap, "dunn"]),
        fm.grid(ORDER, rules=[[best_mean, "occam"]])[0],
        fm.ScreeningScenario(n=8, features=5, relevant=2, generator=lambda rng, n: (rng.random((n, 5)), [0, 1] * 4)),
    ],
)
def test_a_users_function_gets_chunks_as_small_as_asked_and_the_same_bits(scenario, tmp_path):
    expected = fm.simulate(scenario, 37, rng=7, chunk_size=1000)
    assert_same(fm.simulate(scenario, 37, rng=7, chunk_size=1, store=tmp_path), expected)
    assert len(list(tmp_path.glob("*/*.npz"))) == 37
    for chunk_size in None, 5:
        assert_same(fm.simulate(scenario, 37, rng=7, chunk_size=chunk_size), expected)


@pytest.mark.parametrize("on_executor", [False, True])
def test_ctrl_c_as_windows_sends_it_stops_a_study(on_executor, request):
    # A shell starts a background job with the signal ignored.
    request.addfinalizer(
        partial(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))
    )
    calls = []

    def interrupting(table):
        calls.append(table)
        if len(calls) == 10:
            _thread.interrupt_main()
        time.sleep(0.002)
        return np.zeros((2, 2), bool)

    scenario = fm.PowerScenario([0, 1], 4, methods=[interrupting])
    with ThreadPoolExecutor(1) as pool, pytest.raises(KeyboardInterrupt):
        fm.simulate(scenario, 10**9, **({"executor": pool} if on_executor else {"n_jobs": 2, "chunk_size": 10**8}))


def test_a_lambda_reaches_a_process():
    scenario = fm.PowerScenario([0, 1], 4, errors=lambda rng, size: rng.normal(size=size))
    lock = threading.Lock()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as processes:
        assert_same(fm.simulate(scenario, 20, rng=7, executor=processes), fm.simulate(scenario, 20, rng=7))
        with pytest.raises(ValueError, match="top level of a module"):
            fm.simulate(fm.PowerScenario([0, 1], 4, methods=[lambda t: lock and by_gap(t)]), 1, executor=processes)


def test_workers_that_arrive_late_all_get_work():
    everyone = threading.Barrier(32, timeout=30)

    class Growing:
        """Like a Dask client whose workers start once the call has."""

        def __init__(self):
            self.threads = iter([{}])

        def nthreads(self):
            return next(self.threads, {"worker": 32})

        def get_executor(self, pure):
            return pool

    def waiting(table):
        everyone.wait()
        return np.zeros((2, 2), bool)

    with ThreadPoolExecutor(32) as pool:
        study = fm.simulate(fm.PowerScenario([0, 1], 4, methods=[waiting]), 32, executor=Growing(), chunk_size=1)
    assert study.replicates == (32,)
