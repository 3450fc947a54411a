"""Every batched job, as a function from its sizes to a call that takes n_jobs."""

import numpy as np

import fastmcp as fm
from benchmarks.baselines.workloads import CUBIC

SEVEN = "lsd", "tukey", "bonferroni", "sidak", "scheffe", "snk", "duncan"


def regression(points, inputs):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (points, inputs))
    return X, np.sin(3 * X[:, 0]) + rng.normal(0, 0.3, points)


def polynomial_scores(points=160, repeats=30, loss="rmse"):
    x, y = regression(points, 1)
    return lambda n_jobs: fm.evaluate(fm.Polynomial(), x, y, cv=fm.KFold(2, repeats), loss=loss, rng=0, n_jobs=n_jobs)


def polynomial_fits(fits=1000, points=160):
    x, y = np.random.default_rng(0).normal(size=(2, fits, points))
    return lambda n_jobs: fm.polyfit(x, y, 10, n_jobs=n_jobs)


def networks(points=210, inputs=2, units=5, restarts=64):
    X, y = regression(points, inputs)
    return lambda n_jobs: fm.train_mlp(X, y, units, restarts=restarts, max_iter=50, tol=0, rng=0, n_jobs=n_jobs)


def network_scores():
    X, y = regression(420, 2)
    return lambda n_jobs: fm.evaluate(fm.MLP(), X, y, rng=0, n_jobs=n_jobs)


def radial_scores():
    X, y = regression(6000, 2)
    return lambda n_jobs: fm.evaluate(fm.RBF(range(1, 11)), X, y, rng=0, n_jobs=n_jobs)


def range_tails(values=10**4):
    q = np.random.default_rng(0).uniform(2, 6, values)
    return lambda n_jobs: fm.studentized_range.sf(q, 10, 290, n_jobs=n_jobs)


def comparisons(read, tables=10**4, groups=10, points=30, method="tukey"):
    data = np.random.default_rng(0).normal(size=(tables, groups, points))
    return lambda n_jobs: getattr(fm.compare(data, method, n_jobs=n_jobs), read)


def power(replicates=10**5, groups=10, methods=SEVEN):
    scenario = fm.PowerScenario(0.8 * (np.arange(groups) % 2), 30, methods=methods)
    return lambda n_jobs, **options: fm.simulate(scenario, replicates, rng=0, n_jobs=n_jobs, **options)


def selection(replicates=1000, n=160):
    scenario = fm.SelectionScenario(**CUBIC, n=n, family=fm.Polynomial(), rules=("occam", "galindo", "min"))
    return lambda n_jobs: fm.simulate(scenario, replicates, rng=0, n_jobs=n_jobs)


def screening(index, points=1000, inputs=500, **options):
    X, y = regression(points, inputs)
    function = fm.screen if options else fm.relevance
    return lambda n_jobs: function(X, y > 0, index, n_jobs=n_jobs, **options)


def screening_study(replicates, n, features):
    scenario = fm.ScreeningScenario(n=n, features=features, relevant=10)
    return lambda n_jobs: fm.simulate(scenario, replicates, rng=0, n_jobs=n_jobs)


def forward_selection(points, inputs, method="gram-schmidt"):
    X, y = regression(points, inputs)
    return lambda n_jobs: fm.forward_select(X, y, method, max_features=25, rng=0, n_jobs=n_jobs)


def nested_selection(family, points, inputs=1, cv=None):
    X, y = regression(points, inputs)
    return lambda n_jobs: fm.nested_cv(family, X, y, cv=cv, rng=0, n_jobs=n_jobs)
