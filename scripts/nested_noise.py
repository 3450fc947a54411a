"""Selection on pure noise, where every true error rate is 0.5. Prints a table of docs/assessment.md."""

import numpy as np
from tabulate import tabulate

import fastmcp as fm

ROWS, FEATURES, DATA_SETS = 50, 20, 1000
FAMILY = fm.Families({ridge: fm.Linear(range(1, FEATURES + 1), ridge=ridge) for ridge in (100, 1, 0.01)})


def estimates(rng):
    X, y = rng.normal(size=(ROWS, FEATURES)), np.arange(ROWS) % 2
    options = {"cv": 5, "rng": rng, "n_jobs": 1}
    return fm.evaluate(FAMILY, X, y, **options).means.min(), fm.nested_cv(FAMILY, X, y, "min", **options).error


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    errors = np.array([estimates(rng) for _ in range(DATA_SETS)]).T
    cells = [f"{each.mean():.3f} ± {each.std(ddof=1) / np.sqrt(DATA_SETS):.3f}" for each in errors]
    print(tabulate({"Estimate": ["the winner's own score", "nested_cv"], "Error rate": cells}, "keys", "github"))
