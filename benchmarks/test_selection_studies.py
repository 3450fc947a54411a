"""Whole replicates of ours, with the refit and its risk, against NumPy's drawing, scoring and choosing."""

import numpy as np
import pytest
from scipy import special

import fastmcp as fm
from benchmarks.baselines import numpy_studies, workloads

SIZES = 40, 160, 640
CUBIC = workloads.CUBIC | {"family": fm.Polynomial()}
COEFFICIENTS = np.array([2.0, 0, 0, 4, 0])


def study(scenario, replicates):
    return lambda: fm.simulate(scenario, replicates, rng=0, n_jobs=1)


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize("cv", [fm.Holdout(repeats=30), fm.Bootstrap(30)], ids=["holdout", "bootstrap"])
def test_random_splits(race, cv, n):
    rng, held, counts = np.random.default_rng(0), round(n / 3), (80_000 // n, 8000 // n)

    def peer():  # in place of a bootstrap's own test rows it takes as many others, which spares it the search
        for _ in range(counts[1]):
            if isinstance(cv, fm.Holdout):
                rows = rng.permuted(np.tile(np.arange(n), (30, 1)), axis=1)
            else:
                rows = rng.integers(n, size=(30, n + held))
            scores = numpy_studies.polynomial_splits(*workloads.cubic(n, rng), 10, rows[:, held:], rows[:, :held])
            scores.mean(axis=1).argmin()

    ours = study(fm.SelectionScenario(**CUBIC, n=n, cv=cv, rules="min"), counts[0])
    race(f"selection by {type(cv).__name__}, n = {n}", ours, "NumPy", peer, target=4, units=counts, rounds=5)


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize("virtual", [False, True])
def test_leave_one_out(race, virtual, n):
    rng, counts = np.random.default_rng(0), (1_280_000 // n, 128_000 // n)

    def peer():
        for _ in range(4):
            x, y = (each.reshape(-1, n) for each in workloads.cubic(counts[1] // 4 * n, rng))
            numpy_studies.polynomial_leave_one_out(x, y, 10).argmin(axis=1)

    ours = study(fm.SelectionScenario(**CUBIC, n=n, cv=fm.LeaveOneOut(virtual), loss="mse", rules="min"), counts[0])
    job = f"selection by {'virtual leave-one-out' if virtual else 'leave-one-out'}, n = {n}"
    race(job, ours, "NumPy", peer, target=4, units=counts, rounds=5)


@pytest.mark.parametrize("n", SIZES)
def test_subsets(race, n):
    rng, counts = np.random.default_rng(0), (6_400_000 // n, 640_000 // n)
    X = rng.normal(size=(n, 5))

    def peer():
        for _ in range(counts[1] // 1000):
            numpy_studies.subsets_leave_one_out(X, X @ COEFFICIENTS + rng.normal(size=(1000, n))).argmin(axis=1)

    scenario = fm.SelectionScenario(
        design=X, coefficients=COEFFICIENTS, family=fm.Subsets(), cv=fm.LeaveOneOut(), loss="mse", rules="min"
    )
    race(f"selection over 32 subsets, n = {n}", study(scenario, counts[0]), "NumPy", peer, target=4, units=counts)


@fm.batched
def cubics(rng, count, n):
    return tuple(each.reshape(count, n) for each in workloads.cubic(count * n, rng))


def near_the_best(means):
    return (means <= 1.05 * means.min(axis=1, keepdims=True)).argmax(axis=1)


@pytest.mark.parametrize("n", SIZES)
def test_a_batched_generator_and_rule(race, n):
    rng, counts = np.random.default_rng(0), (640_000 // n, 128_000 // n)

    def peer():
        for _ in range(4):
            near_the_best(numpy_studies.polynomial_leave_one_out(*cubics(rng, counts[1] // 4, n), 10))

    rule = fm.batched(lambda tables: tables.labels[near_the_best(tables.means)])
    design = {"family": fm.Polynomial(), "cv": fm.LeaveOneOut(), "loss": "mse", "test_size": 0}
    ours = study(fm.SelectionScenario(generator=cubics, n=n, rules=[rule], **design), counts[0])
    race(f"selection with a batched generator and rule, n = {n}", ours, "NumPy", peer, target=1, units=counts, rounds=5)


@fm.batched
def two_classes(rng, count, n):
    X = rng.standard_normal((count, n, 100))
    X[:, n // 2 :, :10] += 1
    return X, np.arange(n) >= n // 2


@pytest.mark.parametrize("n", SIZES)
def test_screening_with_a_batched_generator(race, n):
    rng, at_once = np.random.default_rng(0), 4000 // n

    def peer():
        for _ in range(20):
            halves = two_classes(rng, at_once, n)[0].reshape(at_once, 2, n // 2, -1)
            means, variances = halves.mean(axis=2), halves.var(axis=2, ddof=1)
            t = (means[:, 0] - means[:, 1]) / np.sqrt(variances.sum(axis=1) / (n // 2))
            p = 2 * special.stdtr(n - 2, -np.abs(t))
            ordered = np.sort(p, axis=1)
            (p <= np.where(ordered <= 0.05 * np.arange(1, 101) / 100, ordered, 0).max(axis=1, keepdims=True)).sum()

    ours = study(fm.ScreeningScenario(generator=two_classes, n=n, features=100, relevant=10), 20 * at_once)
    race(f"screening with a batched generator, n = {n}", ours, "NumPy", peer, target=1, rounds=5)
