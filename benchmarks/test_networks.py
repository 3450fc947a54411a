"""The paper's job: 600 networks of each size from 1 to 10 units, on 210 points. What counts is time to a loss."""

import importlib
import os
import warnings
from functools import partial

import numpy as np
import pytest
from sklearn.neural_network import MLPRegressor

import fastmcp as fm
from benchmarks.baselines import workloads
from scripts import tuned_networks

SIZES = range(1, 11)


@pytest.fixture
def ring():
    X, y = workloads.ring(210, np.random.default_rng(0))
    return X, y.astype(float)


def race_to_loss(race, X, y, name, peer, losses, sizes=SIZES, restarts=600, job="6000 networks", **options):
    """Train for the fewest iterations that come within 5% of the peer's mean training loss."""

    def ours(max_iter):
        train = partial(fm.train_mlp, X, y, restarts=restarts, max_iter=max_iter, task="regression", rng=0, n_jobs=1)
        nets = [train(size) for size in sizes]
        return np.mean([each.loss for each in nets])

    peer()
    goal = np.mean(losses)
    iterations, loss = next(
        (n, loss) for n in [*range(10, 100, 10), *range(100, 1001, 50)] if (loss := ours(n)) <= 1.05 * goal
    )
    record = race(job, lambda: ours(iterations), name, peer, **options)
    record["note"] = f"loss {loss:.4f} after {iterations} iterations, against {goal:.4f}"


def lbfgs(X, y, size, seed):
    network = MLPRegressor(hidden_layer_sizes=(size,), activation="tanh", solver="lbfgs", alpha=0, max_iter=200)
    with warnings.catch_warnings(action="ignore"):
        return np.mean((network.set_params(random_state=seed).fit(X, y).predict(X) - y) ** 2)


def test_against_jax(race, ring):
    jax, cores = pytest.importorskip("jax"), os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})  # XLA's threads inherit it
    try:
        jax.devices()
        train, losses = importlib.import_module("benchmarks.baselines.jax_mlp").train, []

        def peer():
            losses[:] = [np.asarray(train(*ring, size, 60, 200, np.random.default_rng(0))) for size in SIZES]

        race_to_loss(race, *ring, "JAX, Rprop", peer, losses, target=8, units=(1, 0.1), rounds=10)
    finally:
        os.sched_setaffinity(0, cores)


def test_against_nnet(race, ring, run_r, tmp_path):
    if not run_r('cat(as.numeric(requireNamespace("nnet", quietly = TRUE)))')[0]:
        pytest.skip("R's nnet is not installed")
    np.savetxt(tmp_path / "ring.txt", np.column_stack(ring))
    losses = []

    def peer():
        seconds, *losses[:] = run_r(
            f'library(nnet); set.seed(0); d <- as.matrix(read.table("{tmp_path / "ring.txt"}")); '
            "fit <- function(h) nnet(d[, 1:2], d[, 3], size = h, linout = TRUE, maxit = 100, trace = FALSE)$value; "
            "cat(system.time(rss <- sapply(rep(1:10, 30), fit))[3], rss / nrow(d))"
        )
        return seconds

    race_to_loss(race, *ring, "R nnet", peer, losses, target=25, units=(1, 0.05), rounds=5, self_timed=True)


def test_against_scikit_learn(race, ring):
    losses = []

    def peer():
        losses[:] = [lbfgs(*ring, size, seed) for size in SIZES for seed in range(10)]

    race_to_loss(race, *ring, "scikit-learn lbfgs", peer, losses, target=200, units=(1, 1 / 60), rounds=3)


@pytest.mark.parametrize(("restarts", "size"), [(8, 50), (1, 50), (8, 200)])
def test_wide_networks(race, restarts, size):
    rng, losses = np.random.default_rng(0), []
    X = rng.normal(size=(5000, 50))
    y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] + rng.normal(size=5000)

    def peer():
        losses[:] = [lbfgs(X, y, size, 0)]

    job = f"{restarts} of 50 inputs x {size} units, 5000 points"
    race_to_loss(
        race, X, y, "scikit-learn lbfgs", peer, losses, [size], restarts, job, units=(1, 1 / restarts), rounds=2
    )


@pytest.mark.parametrize("name", ["diabetes", "breast cancer", "digits"])
def test_tuning_against_a_grid_search(race, name):
    task, data = tuned_networks.DATA[name]
    errors = {}

    def run(search):
        errors[search], _ = tuned_networks.held_out(search, task, data, 0)

    ours, peer = (partial(run, search) for search in (tuned_networks.tuned, tuned_networks.grid_search))
    record = race(
        f"Tune a network's size and decay, {name}", ours, "scikit-learn GridSearchCV", peer, target=5, rounds=1
    )
    record["note"] = (
        f"held-out error {errors[tuned_networks.tuned]:.3g}, against {errors[tuned_networks.grid_search]:.3g}"
    )
