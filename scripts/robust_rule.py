"""Measure the risk of each rule's choices beside that of "min", and rewrite that table of docs/findings.md.

python -m scripts.robust_rule
"""

import itertools

import numpy as np
import pandas as pd
from sklearn import datasets
from tabulate import tabulate

import fastmcp as fm
from benchmarks.baselines.selection_suite import INPUTS, TRUTHS
from benchmarks.baselines.workloads import ring
from scripts.findings import replace_table

RULES = "robust", "occam", "one-se"
FURTHER_TRUTHS = {
    "flat": lambda u: 0 * u,
    "parabola": lambda u: 2 * u * u,
    "kink": lambda u: 2.5 * np.abs(u + 0.3),
    "root": lambda u: 2 * np.sqrt(np.abs(1 + u)),
    "bump": lambda u: 2 * np.exp(-8 * (u + 0.2) ** 2),
    "sigmoid": lambda u: 1.5 * np.tanh(3 * u - 1),
    "damped wave": lambda u: np.exp(-u) * np.cos(6 * u),
}
NORMAL_INPUTS = {"normal": lambda rng, n: rng.normal(0, 0.4, n)}
FRESH_ROWS = 1500


def curves(truths, inputs=INPUTS, sizes=(40, 160), sds=(0.5,), noise=lambda rng, n: rng.normal(size=n)):
    """The settings by name. Each is a function of rng that draws training rows, and fresh rows without noise."""

    def setting(f, spread, n, sd):
        def draw(rng):
            x, fresh = spread(rng, n), spread(rng, FRESH_ROWS)
            return x, f(x) + sd * noise(rng, n), fresh, f(fresh)

        return draw

    cases = itertools.product(truths, inputs, sizes, sds)
    return {f"{f}, {x}, n = {n}, sd {sd:g}": setting(truths[f], inputs[x], n, sd) for f, x, n, sd in cases}


def surface(f, inputs, n):
    def draw(rng):
        X, fresh = rng.uniform(-1, 1, (n, inputs)), rng.uniform(-1, 1, (FRESH_ROWS, inputs))
        return X, f(X.T) + 0.3 * rng.normal(size=n), fresh, f(fresh.T)

    return draw


def sampled(generate, n):
    return lambda rng: (*generate(n, rng), *generate(FRESH_ROWS, rng))


def held_out(load, n):
    X, y = load(return_X_y=True)

    def draw(rng):
        train, test = np.split(rng.permutation(len(y)), [n])
        return X[train], y[train], X[test], y[test]

    return draw


def moons(n, rng):
    return datasets.make_moons(n, noise=0.25, random_state=int(rng.integers(2**31)))


SURFACES = {
    "sine": surface(lambda x: np.sin(4 * x[0]), 1, 80),
    "saddle": surface(lambda x: 2 * x[0] * x[1] + x[0], 2, 120),
    "hill": surface(lambda x: 2 * np.exp(-2 * (x**2).sum(axis=0)), 2, 120),
    "plane": surface(lambda x: x.sum(axis=0), 3, 80),
    "diabetes": held_out(datasets.load_diabetes, 120),
}
CLASSES = {
    "ring, n = 60": sampled(ring, 60),
    "ring, n = 200": sampled(ring, 200),
    "moons": sampled(moons, 100),
    "iris": held_out(datasets.load_iris, 60),
    "wine": held_out(datasets.load_wine, 60),
}
FURTHER = curves(FURTHER_TRUTHS)
POLYNOMIALS, NETWORKS = fm.Polynomial(), fm.MLP([1, 2, 3, 4, 6, 8], restarts=4)
TUNED = fm.MLP([2, 5, 10], decay="auto")
REGRESSION, CLASSIFICATION = {"task": "regression"}, {"task": "classification"}

# The family, the settings, the data sets for each, and the options of `evaluate`.
STUDIES = {
    "Polynomials: the suite": (POLYNOMIALS, curves(TRUTHS, sizes=(40, 160, 640), sds=(0.3, 1)), 150, {}),
    "seven further truths": (POLYNOMIALS, FURTHER, 150, {}),
    "those, with normal x": (POLYNOMIALS, curves(FURTHER_TRUTHS, NORMAL_INPUTS), 150, {}),
    "with t(3) noise": (POLYNOMIALS, curves(FURTHER_TRUTHS, noise=lambda rng, n: rng.standard_t(3, n)), 100, {}),
    "five folds, once": (POLYNOMIALS, FURTHER, 100, {"cv": 5}),
    "ten holdouts": (POLYNOMIALS, FURTHER, 100, {"cv": fm.Holdout(repeats=10)}),
    "40 bootstraps": (POLYNOMIALS, FURTHER, 100, {"cv": fm.Bootstrap(40)}),
    "leave-one-out": (POLYNOMIALS, FURTHER, 100, {"cv": fm.LeaveOneOut(), "loss": "mse"}),
    "Splines": (fm.Spline(), FURTHER, 60, {}),
    "Networks: regression": (NETWORKS, SURFACES, 60, REGRESSION),
    "classes": (NETWORKS, CLASSES, 60, CLASSIFICATION),
    "Tuned networks: regression": (TUNED, SURFACES, 60, REGRESSION),
    "regression, five folds": (TUNED, SURFACES, 100, REGRESSION | {"cv": 5}),
    "classes, tuned": (TUNED, CLASSES, 60, CLASSIFICATION),
    "classes, five folds": (TUNED, CLASSES, 100, CLASSIFICATION | {"cv": 5}),
}


def log_ratios(family, draw, options, rng):
    """For one data set and each rule: the log of its choice's risk over that of "min"."""
    X, y, fresh, truth = draw(rng)
    scores = fm.evaluate(family, X, y, rng=rng, n_jobs=1, **options)
    data, key = family.read(X, y, options.get("task", "regression")), int(rng.integers(2**63))
    choices = [fm.select(scores, rule).choice for rule in ("min", *RULES)]

    def risk(choice):
        predicted = family.fit(family.labels.index(choice), data, key, 1).predict(fresh)
        if data.classes is None:
            return np.mean((predicted - truth) ** 2)
        return (1 + np.count_nonzero(predicted != truth)) / len(truth)  # never 0

    risks = {choice: risk(choice) for choice in set(choices)}
    return [np.log(risks[choice] / risks[choices[0]]) for choice in choices[1:]]


def study(family, settings, replicates, options, rng):
    """One row of the table."""
    logs = np.array([[log_ratios(family, draw, options, rng) for _ in range(replicates)] for draw in settings.values()])
    ratios, robust = np.exp(logs.mean(axis=(0, 1))), logs[:, :, 0]
    error = ratios[0] * np.sqrt(robust.var(axis=1, ddof=1).mean() / robust.size)
    worst = robust.mean(axis=1).argmax()
    row = {rule: f"{ratio:.3f}" for rule, ratio in zip(RULES, ratios, strict=True)}
    row["robust"] += f" ± {error:.3f}"
    return row | {"robust at its worst": f"{np.exp(robust[worst].mean()):.2f}: {list(settings)[worst]}"}


if __name__ == "__main__":
    rows = {}
    for at, (name, design) in enumerate(STUDIES.items()):
        rows[name] = study(*design, np.random.default_rng([2024, at]))
    replace_table("risks", tabulate(pd.DataFrame(rows).T, "keys", "github", disable_numparse=True))
