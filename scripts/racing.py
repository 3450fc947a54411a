"""What a race saves and what it costs, under the default rule. It prints the table in docs/racing.md.

python -m scripts.racing
"""

import time

import numpy as np
from sklearn import datasets
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor
from tabulate import tabulate

import fastmcp as fm
from benchmarks.baselines import workloads

FIRST_SEED = 100
PENALTIES, GAMMAS = (0.01, 0.1, 1, 10, 100, 1000), (1e-4, 1e-3, 1e-2, 0.1, 1)


def cut(X, y, rows, rng):
    """X and y for this many random training rows, and then for the other rows."""
    train, test = np.split(rng.permutation(len(y)), [rows])
    return X[train], y[train], X[test], y[test]


def ring(rng):
    return fm.MLP(range(1, 11)), *workloads.ring(420, rng), *workloads.ring(30_000, rng)


def friedman(family, rng):
    return family, *cut(*datasets.make_friedman1(10_400, 5, noise=1, random_state=rng.integers(2**31)), 400, rng)


def tuned_networks(rng):
    return friedman(fm.MLP([2, 5, 10], decay="auto"), rng)


def trees(rng):
    sizes = [(depth, leaf) for depth in (2, 3, 4, 6, 8, 12) for leaf in (20, 10, 5, 2, 1)]
    grid = {(depth, leaf): DecisionTreeRegressor(max_depth=depth, min_samples_leaf=leaf) for depth, leaf in sizes}
    return friedman(fm.Estimators(grid), rng)


def machines(rng):
    X, y = datasets.load_breast_cancer(return_X_y=True)
    family = fm.Estimators({(gamma, C): SVC(C=C, gamma=gamma) for gamma in GAMMAS for C in PENALTIES})
    return family, *cut(scale(X), y, 200, rng)


# A function of rng that gives the family, training rows and test rows; and the number of data sets.
JOBS = {
    "The paper's networks, 1 to 10 units, ring": (ring, 30),
    '18 networks with `decay="auto"`, Friedman 1': (tuned_networks, 10),
    "30 trees, Friedman 1": (trees, 8),
    "30 SVCs, breast cancer": (machines, 8),
}


def measure(job, seed, race):
    """The number of fits, the CPU seconds, the position of the choice, and its held-out error."""
    family, X, y, X_test, y_test = job(np.random.default_rng(seed))
    start = time.process_time()
    pick = fm.select_model(family, X, y, race=race, rng=seed, n_jobs=1)
    seconds = time.process_time() - start
    predicted = pick.model.predict(X_test)
    error = np.mean(predicted != y_test) if pick.scores.loss == "error" else np.mean((predicted - y_test) ** 2) ** 0.5
    return pick.scores.splits_run.sum(), seconds, family.labels.index(pick.choice), error


def summary(name, job, count):
    measure(job, seed=0, race=True)  # loads the code
    runs = [[measure(job, FIRST_SEED + seed, race) for race in (False, True)] for seed in range(count)]
    fits, seconds, choices, errors = np.transpose(runs)  # each (full or raced, seeds)
    changes = 100 * (errors[1] - errors[0]) / errors[0].mean()
    return {
        "Job": name,
        "Data sets": count,
        "Fewer fits": f"{fits[0].sum() / fits[1].sum():.1f}x",
        "At worst": f"{min(fits[0] / fits[1]):.1f}x",
        "Less CPU time": f"{seconds[0].sum() / seconds[1].sum():.1f}x",
        "Same choice": np.count_nonzero(choices[0] == choices[1]),
        "Held-out error": f"{changes.mean():+.1f}% ± {changes.std(ddof=1) / count**0.5:.1f}",
    }


if __name__ == "__main__":
    print(tabulate([summary(name, *job) for name, job in JOBS.items()], "keys", "github"))
