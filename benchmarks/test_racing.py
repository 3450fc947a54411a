"""Races against full runs, and the model confidence set against arch."""

from functools import partial

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import scale
from sklearn.svm import SVC

import fastmcp as fm
from benchmarks.baselines import workloads


def against_the_full_run(race, job, family, X, y, rounds):
    select = partial(fm.select_model, family, X, y, rng=0, n_jobs=1)
    record = race(job, partial(select, race=True), "the full run", select, target=3, rounds=rounds)
    scores = select(race=True).scores
    record["note"] = f"{scores.splits_run.sum():,} of {scores.values.size:,} scores"


def test_racing_networks(race):
    X, y = workloads.ring(420, np.random.default_rng(0))
    against_the_full_run(race, "Racing the paper's networks", fm.MLP(range(1, 11)), X, y, 3)


def test_racing_a_grid(race):
    X, y = load_breast_cancer(return_X_y=True)
    grid = {(gamma, C): SVC(C=C, gamma=gamma) for gamma in np.logspace(-4, 0, 5) for C in np.logspace(-2, 3, 6)}
    against_the_full_run(race, "Racing 30 SVCs", fm.Estimators(grid), scale(X), y, 2)


@pytest.mark.parametrize("block_size", [1, 31])
@pytest.mark.parametrize(("statistic", "method"), [("range", "R"), ("max", "max")])
def test_confidence_set(race, statistic, method, block_size):
    MCS = pytest.importorskip("arch.bootstrap").MCS
    rng = np.random.default_rng(0)
    losses = (rng.normal(size=(1000, 30)) * np.linspace(1, 1.15, 30) + rng.normal(size=(1000, 1))) ** 2
    race(
        f"Confidence set, {statistic}, blocks of {block_size}: 30 models, 1000 rows, 5000 resamples",
        partial(fm.confidence_set, losses, statistic=statistic, block_size=block_size, rng=0, n_jobs=1),
        "arch",
        lambda: MCS(losses, 0.1, 5000, block_size, method, seed=0).compute(),
        target=10,
        rounds=3,
    )
