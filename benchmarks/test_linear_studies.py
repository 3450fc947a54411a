"""Studies of every term of an unbalanced factorial design. A job reports the worst of its sizes."""

import itertools

import numpy as np
import pytest

import fastmcp as fm
from benchmarks.baselines import numpy_linear

SIZES = {(2, 2): 10, (3, 4): 30, (3, 4, 5): 4}  # the levels, and about how many rows a cell has
JOBS = {
    "normal": ("a factorial design", {}),
    "exponential": ("a factorial design with skewed errors", {"errors": "exponential"}),
    "with_covariate": ("a factorial design with a drawn covariate", {"slopes": {"x": 0.5}}),
}


def contest(shape, job):
    rng, factors, options = np.random.default_rng(0), "abc"[: len(shape)], JOBS[job][1]
    sizes = SIZES[shape] + rng.integers(-2, 3, shape)
    means = rng.normal(size=shape) / np.sqrt(SIZES[shape])
    terms = [":".join(some) for count in range(len(shape)) for some in itertools.combinations(factors, count + 1)]
    formula = f"y ~ {' * '.join(factors)}"
    if "slopes" in options:
        formula += " + x"
    scenario = fm.LinearScenario(formula, means, sizes, methods=[{"method": t, "type": 3} for t in terms], **options)
    decide = getattr(numpy_linear.Factorial(means, sizes, 0.05), job)
    values_each = sizes.sum() if job == "exponential" else sizes.size
    replicates = int(3e6 // values_each)

    def ours():
        return fm.simulate(scenario, 4 * replicates, rng=0, n_jobs=1)

    def peer():
        return numpy_linear.power(decide, replicates, values_each, rng)

    table = ours().to_frame()
    assert (abs(table.per_pair - peer()) < 5 * np.sqrt(5) * table.per_pair_mcse).all()
    return ours, peer, (4 * replicates, replicates)


@pytest.mark.parametrize("job", JOBS)
def test_a_design(race_the_worst, job):
    contests = {f"{' x '.join(map(str, shape))} cells": contest(shape, job) for shape in SIZES}
    race_the_worst(f"a power replicate, {JOBS[job][0]}", "NumPy", contests, target=2)
