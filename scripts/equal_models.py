"""How often each test declares two equally good models different. Prints a table of docs/assessment.md.

y depends alike on two inputs, and each model sees one of them, so their true errors are equal.
"""

from functools import partial

import numpy as np
from tabulate import tabulate

import fastmcp as fm

TESTS = {
    fm.KFold(2, 30): {"the paper's test, 30 x 2 folds": "bonferroni", "corrected-t, 30 x 2 folds": "corrected-t"},
    fm.KFold(10, 1): {"corrected-t, 10 folds": "corrected-t"},
    fm.Bootstrap(30): {"corrected-t, 30 bootstraps": "corrected-t"},
    fm.KFold(2, 5): {"5x2cv t": "5x2cv-t", "5x2cv F": "5x2cv-f"},
}


class OnFirstInput(fm.MLP):
    column = 0

    def read(self, X, y, task):
        return super().read(X[:, self.column], y, task)


class OnSecondInput(OnFirstInput):
    column = 1


def two_inputs(rng, n, sines):
    X = rng.normal(size=(n, 2))
    return X, (np.sqrt(2) * np.sin(2 * X) if sines else X).sum(axis=1) + rng.normal(size=n)


def rejection_rates(family, sines, data_sets):
    shared = {"generator": partial(two_inputs, sines=sines), "n": 160, "family": family, "alpha": 0.1, "equal": True}
    scenarios = [fm.ModelComparisonScenario(**shared, cv=cv, methods=methods) for cv, methods in TESTS.items()]
    frame = fm.simulate(scenarios, data_sets, rng=0).to_frame()
    return [f"{100 * row.fwer:.1f} ± {100 * row.fwer_mcse:.1f}" for row in frame.itertuples()]


if __name__ == "__main__":
    table = {"Test": [name for methods in TESTS.values() for name in methods]}
    table["Two lines"] = rejection_rates(fm.Subsets([[0], [1]]), sines=False, data_sets=20_000)
    for name, decay in {"Two networks": 0.0, "With decay 0.3": 0.3}.items():
        networks = fm.Families({"first": OnFirstInput([3], decay=decay), "second": OnSecondInput([3], decay=decay)})
        table[name] = rejection_rates(networks, sines=True, data_sets=1000)
    print(tabulate(table, "keys", "github"))
