"""The scenarios of tests/data/store-v1-functions and store-v2: replicates=70, rng=1, chunk_size=64."""

from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegression

import fastmcp as fm


def gaps_over(threshold):
    def wide_gaps(table):
        means = table.mean(axis=1)
        return np.abs(means[:, None] - means) > threshold

    return wide_gaps


def scaled_t(rng, size, df):
    return rng.standard_t(df, size) * np.sqrt(1 - 2 / df)


def two_classes(rng, n):
    y = np.arange(n) % 2
    return rng.normal(y[:, None], 1, (n, 2)), y


def scenarios(threshold=1.0):
    logistic = fm.Estimators({"plain": LogisticRegression(), "shrunk": LogisticRegression(C=0.01)})
    return [
        *(fm.PowerScenario([0, 0, 1], 6, errors=partial(scaled_t, df=df)) for df in (5, 9)),
        fm.PowerScenario([0, 0, 1], 6, methods=[gaps_over(threshold)]),
        fm.SelectionScenario(generator=two_classes, n=12, family=logistic, cv=2, rules="min", test_size=20),
        fm.ScreeningScenario(n=8, features=4, relevant=1),
    ]


def miscounted():
    """Version 1 took these one-sided nulls for false ones."""
    return fm.PowerScenario([0, -0.01, -0.01], 20, methods=[{"method": "dunnett", "alternative": "greater"}])


@fm.batched
def guessing(tables):
    if (tables.means[:, 0] > 0.5).any():
        raise ArithmeticError("too large")
    return tables.rng.random((len(tables), 3))


def in_parts():
    """Run in turn into tests/data/store-v3, for 16, 24 and 24 replicates.

    The options were rng=1, keep=True, on_error="count" and chunk_size=16.
    """
    planned = {"method": "bonferroni", "contrasts": {"last": [-1, -1, 2]}}
    methods = [[guessing, "tukey"], ["tukey"], [guessing, "tukey", planned]]
    return [fm.PowerScenario([0, 0, 1], 6, methods=each, measures=["fwer", "per_pair", "width"]) for each in methods]
