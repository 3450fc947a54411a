"""The memory that large jobs take, and the refusal of those that cannot fit."""

import tracemalloc

import numpy as np
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.svm import SVC

import fastmcp as fm
from fastmcp._core import memory
from fastmcp.data import dataset, resampling
from fastmcp.data.dataset import Dataset

X = np.random.default_rng(0).normal(size=(20_000, 2))
y = np.sin(X[:, 0]) + X[:, 1]


def with_peak(call):
    """The result, and the most bytes that were held. NumPy and Numba both report to tracemalloc."""
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_leave_one_out_of_a_polynomial_on_20000_rows():
    family, x = fm.Polynomial([2]), X[:, 0]
    scores, peak = with_peak(lambda: fm.evaluate(family, x, y, cv=fm.LeaveOneOut(), loss="mae", n_jobs=2))
    q, _ = np.linalg.qr(np.vander(x, 3))
    np.testing.assert_allclose(scores.values.ravel(), np.abs(y - q @ (q.T @ y)) / (1 - (q**2).sum(1)), atol=1e-11)
    assert (scores.n_train, scores.n_test) == (19_999, 1)
    assert peak < 100e6  # the training sets alone would take 1.6 GB


FAMILIES = [
    fm.Polynomial([1, 2]),
    fm.Linear([1]),
    fm.RBF([3]),
    fm.MLP([2], restarts=2, max_iter=5),
    fm.TopFeatures([1]),
    fm.Estimators({"mean": DummyRegressor()}),
]


@pytest.mark.parametrize("groups", [None, np.arange(100) % 83])
@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: type(family).__name__)
def test_no_family_lists_all_the_training_sets_of_a_large_leave_one_out(monkeypatch, family, groups):
    def evaluate(cv):
        return fm.evaluate(family, X[:100, :1], y[:100], cv=cv, groups=groups, rng=0, n_jobs=1)

    def counting(self, index):
        listed.append(np.size(np.arange(len(self))[index[0] if isinstance(index, tuple) else index]))
        return getitem(self, index)

    units = np.arange(100) if groups is None else groups
    expected = evaluate([(units != unit, units == unit) for unit in np.unique(units)])
    getitem, listed = resampling._AllButOne.__getitem__, []
    monkeypatch.setattr(resampling._AllButOne, "__getitem__", counting)
    for module in dataset, resampling:
        monkeypatch.setattr(module, "ROWS_AT_ONCE", 1000)
    monkeypatch.setattr("fastmcp._core.pieces._SHORTEST_PIECE", 0)
    scores = evaluate(fm.LeaveOneOut())
    np.testing.assert_array_equal(scores.values, expected.values)
    assert scores.n_train == pytest.approx(expected.n_train)
    assert max(listed) < 83


@pytest.mark.parametrize(
    ("design", "bytes_a_row"), [(fm.KFold(2, 250), 4), (fm.Holdout(repeats=500), 4), (fm.Bootstrap(500), 5.5)]
)
def test_designs_take_the_memory_that_the_manual_states(monkeypatch, design, bytes_a_row):
    monkeypatch.setattr(resampling, "ROWS_AT_ONCE", 10**4)
    design.splits(Dataset(X[:9], y[:9]), 0)  # loads the kernels
    _, peak = with_peak(lambda: design.training_rows(design.splits(Dataset(X, y), 0)))
    assert peak < 1.05 * bytes_a_row * 500 * 20_000


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fm.Linear(range(10**10)), "past the limit of 5,000"),
        (lambda: fm.RBF(range(1, 10**10)), "past the limit of 5,000"),
        (lambda: fm.MLP(range(1, 10**10)), "past the limit of 10,000"),
        (lambda: fm.Polynomial(range(10**10)), "past the limit of 200"),
        (lambda: fm.stability(X, y, resamples=10**5), "splits x rows"),
        (lambda: fm.evaluate(fm.RBF(), X, y, cv=fm.Bootstrap(10**5), groups=np.arange(20_000) % 999), "splits x rows"),
        (lambda: fm.evaluate(fm.RBF(), X, y, cv=fm.Holdout(repeats=50_000)), "needs about 4.0 GB"),
        (lambda: fm.evaluate(fm.RBF([5000]), X, y, cv=2), "needs about 1.0 GB"),
        (lambda: fm.evaluate(fm.RBF([5000]), X, y, cv=fm.LeaveOneOut(virtual=True)), "needs about 2.0 GB"),
        (lambda: fm.evaluate(fm.MLP(restarts=10**6), X[:50], y[:50]), "needs about 15.6 GB"),
        (lambda: fm.evaluate(fm.Polynomial(), X[:99, 0], y[:99], cv=fm.KFold(2, 5 * 10**6)), "needs about 0.9 GB"),
        (lambda: fm.train_mlp(X, y, 10_000, restarts=10**6), "needs about 320.0 GB"),
        (lambda: fm.train_mlp(X.reshape(40, -1), y[:40], 10_000, restarts=1), "needs about 10.3 GB"),
        (lambda: fm.polyfit(X.reshape(-1, 1, 20), y.reshape(-1, 20), 2), "needs about 1.4 GB"),
    ],
)
def test_a_job_that_is_too_large_is_refused_before_it_allocates(monkeypatch, call, message):
    def refuse():
        with pytest.raises(ValueError, match=message):
            call()

    monkeypatch.setattr(memory, "capacity", lambda: 5e8)
    refuse()  # loads the kernels
    assert with_peak(refuse)[1] < 10e6


def test_threads_are_as_many_as_half_of_the_memory_holds(monkeypatch):
    assert memory.capacity() > 1e8
    monkeypatch.setattr(memory, "capacity", lambda: 6e9)
    assert [memory.threads_that_fit("it", each, 8) for each in (1e3, 1e8, 1e9, 5e9)] == [8, 8, 3, 1]


def test_the_span_estimate_holds_no_whole_kernel_matrix(monkeypatch):
    inputs, classes = X[:1000], np.arange(1000) % 2
    svc = SVC().fit(inputs, classes)
    expected = fm.virtual_loo(svc, inputs, classes)
    monkeypatch.setattr("fastmcp.models.virtual_svc._ROWS_AT_ONCE", 30)
    left_out, peak = with_peak(lambda: fm.virtual_loo(svc, inputs, classes))
    np.testing.assert_array_equal(left_out, expected)
    assert peak < 8 * len(inputs) * len(svc.support_) / 2


@pytest.mark.parametrize(
    "use",
    [
        lambda train: train.T,
        lambda train: train.astype(int) * train.size,
        lambda train: train == 3,
        lambda train: train[[0, 5], [4, 4]],
        lambda train: train[2:4, [1, 3]],
        lambda train: train[3, 3],
    ],
)
def test_training_rows_that_are_listed_on_demand_act_as_an_array(use, monkeypatch):
    data = fm.Linear([1]).read(np.arange(9), np.arange(9), "regression")
    monkeypatch.setattr("fastmcp.data.resampling.ROWS_AT_ONCE", 1)
    train = fm.LeaveOneOut().splits(data, 0).train
    assert not isinstance(train, np.ndarray)
    expected = np.array([np.delete(np.arange(9), row) for row in range(9)])
    assert np.array_equal(use(train), use(expected))
