"""How often each test declares two equally good models different. Prints a table of docs/assessment.md.

y depends alike on two inputs, and each model sees one of them, so their true errors are equal.
"""

import numpy as np
from tabulate import tabulate

import fastmcp as fm

ROWS, ALPHA = 160, 0.1
TESTS = {
    "the paper's test, 30 x 2 folds": (fm.KFold(2, 30), lambda scores: fm.compare(scores, "bonferroni", ALPHA)),
    "corrected-t, 30 x 2 folds": (fm.KFold(2, 30), lambda scores: fm.compare(scores, "corrected-t", ALPHA)),
    "corrected-t, 10 folds": (fm.KFold(10, 1), lambda scores: fm.compare(scores, "corrected-t", ALPHA)),
    "corrected-t, 30 bootstraps": (fm.Bootstrap(30), lambda scores: fm.compare(scores, "corrected-t", ALPHA)),
    "5x2cv t": (fm.KFold(2, 5), lambda scores: fm.five_by_two(scores, "t", alpha=ALPHA)),
    "5x2cv F": (fm.KFold(2, 5), lambda scores: fm.five_by_two(scores, "f", alpha=ALPHA)),
}


def scores_of_both(family, X, y, cv, seed):
    both = [fm.evaluate(family, x, y, cv=cv, rng=seed, n_jobs=1) for x in X.T]
    return fm.Scores.from_table([each.values[0] for each in both], n_train=both[0].n_train, n_test=both[0].n_test)


def rejection_rates(family, effect, data_sets):
    rng, rejections = np.random.default_rng(0), np.zeros(len(TESTS))
    for seed in range(data_sets):
        X = rng.normal(size=(ROWS, 2))
        y = effect(X).sum(axis=1) + rng.normal(size=ROWS)
        scores = {cv: scores_of_both(family, X, y, cv, seed) for cv in {cv for cv, _ in TESTS.values()}}
        rejections += [test(scores[cv]).reject[0, 1] for cv, test in TESTS.values()]
    return [f"{100 * rate:.1f} ± {100 * np.sqrt(rate * (1 - rate) / data_sets):.1f}" for rate in rejections / data_sets]


if __name__ == "__main__":
    table = {"Test": TESTS, "Two lines": rejection_rates(fm.Polynomial([1]), lambda X: X, 2000)}
    for name, decay in {"Two networks": 0.0, "With decay 0.3": 0.3}.items():
        table[name] = rejection_rates(fm.MLP([3], decay=decay), lambda X: np.sqrt(2) * np.sin(2 * X), 1000)
    print(tabulate(table, "keys", "github"))
