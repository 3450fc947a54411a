"""Ctrl-C, as it arrives on Windows. Left alone, each kernel call here would work for many seconds, or for ever."""

import _thread
import threading

import numpy as np
import pytest

import fastmcp as fm
from fastmcp._core import interrupts, numerics
from fastmcp.extend import Family
from fastmcp.kernels.features import information, rank_sum
from fastmcp.kernels.models import least_squares, network_training, polynomial, polynomial_splits, radial

UNTOUCHED = -12345
X = np.random.default_rng(0).normal(size=(20_000, 10))
x, y = X[:, 0], X[:, 1]
VIRTUAL = fm.LeaveOneOut(virtual=True)


def wide():
    return np.random.default_rng(0).random((3100, 1500))


def long(points):
    return np.linspace(-1, 1, points)


def study(family, n):
    return fm.simulate(fm.SelectionScenario(truth=[0, 1], n=n, family=family), 4, rng=0, n_jobs=2)


ENDLESS = {"max_iter": 10**9, "tol": 0}
# The module and the kernel, the position of an output that it fills last, and a call that reaches it.
CALLS = {
    "rbf": (radial, "predict_splits", -2, lambda: fm.evaluate(fm.RBF([1000]), X, y, n_jobs=2)),
    "rbf, one thread": (radial, "predict_splits", -2, lambda: fm.evaluate(fm.RBF([1000]), X, y, n_jobs=1)),
    "rbf study": (radial, "predict_splits", -2, lambda: study(fm.RBF([1000]), 20_000)),
    "linear": (least_squares, "predict_splits", -2, lambda: fm.evaluate(fm.Linear([1500]), wide(), y[:3100])),
    "refit": (least_squares, "fit", -1, lambda: fm.evaluate(fm.Linear([1500]), wide(), y[:3100], cv=VIRTUAL)),
    "network": (network_training, "train", -1, lambda: fm.train_mlp(X, y, 2000, **ENDLESS)),
    "network study": (network_training, "train", -1, lambda: study(fm.MLP([2000], **ENDLESS), 5000)),
    "recurrence": (
        polynomial_splits,
        "cross_validate",
        -2,
        lambda: fm.evaluate(fm.Polynomial([200]), long(10**6), long(10**6), cv=2),
    ),
    "newton": (
        polynomial,
        "predict_splits",
        -2,
        lambda: fm.evaluate(fm.Polynomial([200]), long(300_000), long(300_000), cv=2, loss=lambda a, b: 0),
    ),
    "mi-knn": (information, "neighbour_information", -1, lambda: fm.relevance(X, y, "mi-knn", neighbors=10_000)),
    "wilcoxon": (
        rank_sum,
        "enumerated_tails",
        -1,
        lambda: fm.screen((X.reshape(50, -1) * 9).round(), np.arange(50) % 2, "wilcoxon"),
    ),
}


def interrupt_in(monkeypatch, module, name, call, before=lambda args: None):
    """Interrupt `call` when it reaches a kernel. Returns the arguments of the kernel's calls, once they have ended."""
    kernel, first, calls = getattr(module, name), threading.Lock(), {}

    def interrupting(*args):
        calls[threading.current_thread()] = args
        before(args)
        if first.acquire(blocking=False):
            _thread.interrupt_main()
        for _ in range(2000):  # so that the outcome does not depend on the machine's speed
            if args[-1][0] or threading.Event().wait(0.01):
                break
        return kernel(*args)

    monkeypatch.setattr(module, name, interrupting)
    with pytest.raises(KeyboardInterrupt):
        call()
    assert calls
    assert threading.main_thread() not in calls
    for thread in calls:
        thread.join()
    return calls.values()


@pytest.mark.parametrize("job", CALLS)
def test_ctrl_c_stops_a_long_kernel_before_it_has_results(monkeypatch, job):
    module, name, output, call = CALLS[job]
    for *args, _ in interrupt_in(monkeypatch, module, name, call, lambda args: args[output - 1].fill(UNTOUCHED)):
        assert args[output].flat[-1] == UNTOUCHED


def test_ctrl_c_stops_a_long_polyfit_before_it_has_a_term(monkeypatch):
    [(*_, ranks, _)] = interrupt_in(monkeypatch, polynomial, "fit", lambda: fm.polyfit(x, y, 200))
    assert ranks == 0


def test_a_kernel_sees_a_stop_that_comes_while_it_runs():
    """The flag is set once the first of these splits is done."""
    stop, rows = np.zeros(1, bool), np.tile(np.arange(1000, dtype=np.uint32), (5000, 1))
    out, ranks = np.empty((5000, 1, 1)), np.zeros((5000, 1), np.int64)
    args = wide(), y[:3100, None].copy(), rows, np.full(5000, 1000), rows[:, :1].copy(), np.array([300]), 0.0
    worker = threading.Thread(target=least_squares.predict_splits, args=(*args, out, ranks, stop))
    worker.start()
    while worker.is_alive() and not ranks[0]:
        worker.join(0.01)
    stop[0] = True
    worker.join()
    assert (ranks[0], ranks[-1]) == (301, 0)


def test_a_step_that_cannot_stop_is_left_behind():
    released, ended = threading.Event(), threading.Event()

    def step():
        _thread.interrupt_main()
        released.wait(60)
        ended.set()

    with pytest.raises(KeyboardInterrupt):
        interrupts.abandonable(10.0, step)
    assert not ended.is_set()
    released.set()


def test_a_long_call_behaves_like_a_short_one():
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        interrupts.abandonable(10.0, np.divide, 1.0, np.zeros(1))
    assert interrupts.abandonable(10.0, threading.current_thread) is not threading.current_thread()
    assert interrupts.abandonable(1e-3, threading.current_thread) is threading.current_thread()


def test_ctrl_c_reaches_a_users_family_inside_a_study():
    class Interrupting(fm.Linear):
        score = Family.score

        def fit(self, *args):
            fits.append(None)
            if len(fits) == 1:
                _thread.interrupt_main()
            return super().fit(*args)

    fits = []
    scenario = fm.SelectionScenario(truth=[0, 1], n=10, family=Interrupting([1]), cv=fm.Holdout(repeats=200_000))
    with pytest.raises(KeyboardInterrupt):
        fm.simulate(scenario, 2, rng=0, n_jobs=1)
    assert len(fits) < 200_000


def test_ctrl_c_leaves_the_ranking_of_a_huge_table_behind(monkeypatch):
    released, ended = threading.Event(), threading.Event()

    def ranking(*_):
        assert threading.current_thread() is not threading.main_thread()
        _thread.interrupt_main()
        released.wait(20)
        ended.set()

    monkeypatch.setattr(numerics.ranks, "midranks", ranking)
    with pytest.raises(KeyboardInterrupt):
        fm.kruskal(long(2_000_000).reshape(2, -1))
    assert not ended.is_set()
    released.set()
