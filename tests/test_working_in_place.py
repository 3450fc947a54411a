"""Users' code that changes its arrays in place spoils neither later results nor the user's own data."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.ensemble import BaggingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastmcp as fm
from fastmcp import extend

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
CV = fm.KFold(3, 4)


def sample():
    rng = np.random.default_rng(0)
    X = rng.normal(3, 2, (45, 2))
    return X, X @ [1, -2] + rng.normal(size=45)


def estimators(copy):
    def scaled(model):
        return make_pipeline(StandardScaler(copy=copy, with_mean=False), model)

    bagged = scaled(BaggingRegressor(Ridge(50), n_estimators=2))
    return {"ols": LinearRegression(copy_X=copy), "scaled": scaled(Ridge(9)), "bagged": bagged, "ridge": Ridge()}


def dense(X):
    return X.toarray() if sparse.issparse(X) else np.asarray(X)


@pytest.mark.parametrize("form", [np.array, pd.DataFrame, sparse.csr_array])
def test_estimators_that_work_in_place_score_as_those_that_copy(form):
    X, y = sample()
    given, options = form(X.copy()), {"cv": 3, "rng": 0, "n_jobs": 1}
    found, expected = (
        fm.evaluate(fm.Estimators(estimators(copy), restarts=2), given, y, **options) for copy in (False, True)
    )
    np.testing.assert_allclose(found.values, expected.values, rtol=1e-9)
    fm.select_model(fm.Estimators({"scaled": estimators(False)["scaled"]}), given, y, "min", **options)
    np.testing.assert_array_equal(dense(given), X)


def test_classifiers_that_work_in_place_give_their_probabilities_on_the_same_rows():
    X, y = sample()

    def scores(copy):
        first = make_pipeline(StandardScaler(copy=copy), LogisticRegression())
        family = fm.Estimators({"scaled": first, "plain": LogisticRegression(C=0.01)})
        return fm.evaluate(family, X, y > -3, cv=3, loss="log-loss", rng=0, n_jobs=1).values

    np.testing.assert_allclose(scores(False), scores(True), rtol=1e-9)


def spoil(spoils, *arrays):
    for array in arrays if spoils else ():
        array[...] = 1


@dataclass(frozen=True)
class Line:
    fit: Ridge
    spoils: bool

    def predict(self, X):
        predicted = self.fit.predict(X)
        spoil(self.spoils, X)
        return predicted

    def leave_one_out(self, X, y):
        left_out = fm.virtual_loo(self.fit, X, y)
        spoil(self.spoils, X, y)
        return left_out


@dataclass(frozen=True)
class Lines(extend.Family):
    tasks = ("regression",)
    labels = (30, 1)

    spoils: bool

    def fit(self, model, data, key, n_jobs):
        fit = Ridge(self.labels[model]).fit(data.X, data.y)
        spoil(self.spoils, data.X, data.y)
        return Line(fit, self.spoils)


class BatchedLines(Lines):
    def check(self, data, fewest_rows):
        spoil(self.spoils, data.X, data.y)

    def score(self, data, splits, loss, keys, n_jobs):
        return self.score_some(np.arange(2), data, splits, loss, keys, n_jobs)

    def score_some(self, models, data, splits, loss, keys, n_jobs):
        scores = super().score_some(models, data, splits, loss, keys, n_jobs)
        spoil(self.spoils, data.X, data.y, keys, *splits)
        return scores


def joined(family):
    return fm.Families({"own": family, "built in": fm.Linear([1, 2])})


def study(family, **source):
    scenario = fm.SelectionScenario(**source, family=family, cv=fm.Holdout(repeats=2), rules=["min", "one-se"])
    return fm.simulate(scenario, 4, rng=0, n_jobs=1).to_frame().select_dtypes("number").to_numpy()


def noisy_line(rng, n):
    X = rng.normal(size=(n, 2))
    return X, X[:, 0] + rng.normal(size=n)


USES = {
    "select": lambda family, X, y: fm.select_model(family, X, y, "min", cv=CV, rng=0).model.predict(X.copy()),
    "joined": lambda family, X, y: fm.evaluate(joined(family), X, y, cv=fm.Holdout(repeats=3), rng=0).values,
    "race": lambda family, X, y: fm.evaluate(joined(family), X, y, cv=fm.KFold(3, 9), race=True, rng=0).values,
    "virtual": lambda family, X, y: fm.evaluate(family, X, y, cv=fm.LeaveOneOut(virtual=True)).values,
    "top": lambda family, X, y: fm.evaluate(fm.TopFeatures([1, 2], model=family), X, y, cv=3, rng=0).values,
    "top refit": lambda family, X, y: fm.select_model(fm.TopFeatures([1], model=family), X, y, cv=CV, rng=0).choice,
    "nested": lambda family, X, y: fm.nested_cv(family, X, y, "min", outer=2, cv=2, rng=0).scores.values,
    "study": lambda family, X, y: study(family, truth=[0, 1], n=20, sd=1),
    "fixed design": lambda family, X, y: study(family, design=X, coefficients=[1, 0], sd=1),
    "generator": lambda family, X, y: study(family, generator=noisy_line, n=20),
}


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("kind", [Lines, BatchedLines])
def test_a_family_may_change_whatever_it_gets(kind, use):
    X, y = sample()
    np.testing.assert_array_equal(USES[use](kind(True), X, y), USES[use](kind(False), *sample()))
    np.testing.assert_array_equal(np.c_[X, y], np.column_stack(sample()))


def test_a_splitter_may_change_the_data():
    class Spoiling(KFold):
        def split(self, X, y, groups):
            spoil(True, X, y)
            return super().split(X)

    found, expected = (fm.evaluate(fm.Linear([1, 2]), *sample(), cv=cv).values for cv in (Spoiling(3), KFold(3)))
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("order", "CF")
def test_an_index_may_change_the_features(order):
    def screened(spoils):
        def index(X, y):
            scores = np.abs((X - X.mean(axis=0)).T @ y)
            spoil(spoils, X, y)
            return scores

        X, y = sample()
        X = np.asarray(X, order=order)
        result = fm.screen(X, y, index, probes=200, rng=0)
        spread = fm.stability(X, y, index, resamples=5, rng=0)
        top = fm.evaluate(fm.TopFeatures([1], index=index), X, y, cv=3, rng=0)
        return np.r_[result.score, result.pvalue, spread.se, top.values.ravel(), X.ravel(), y]

    np.testing.assert_array_equal(screened(True), screened(False))


@pytest.mark.parametrize("method", ["wilcoxon", "t", "welch"])
def test_an_adjustment_may_change_the_tests(method):
    class InPlace(extend.Adjustment):
        def pvalues(self, tests):
            spoil(True, tests.statistic, tests.df, tests.se, tests.estimate)
            p = tests.pvalue
            p *= 3
            return p.clip(max=1)

    groups = np.random.default_rng(0).normal([[0], [1], [3]], size=(3, 9))
    expected = fm.compare(groups, method, adjust="bonferroni")

    class Own(type(fm.comparison.procedure.read_procedure(method))):
        def adjustment(self):
            return InPlace()

    found = fm.compare(groups, Own())
    for name in "pvalue", "statistic", "reject":
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name))
    np.testing.assert_allclose(found.to_frame().pvalue, expected.to_frame().pvalue)


@pytest.mark.parametrize("array", [lambda layout: layout.sizes, lambda layout: layout.groups()[0]])
def test_a_procedure_cannot_change_the_layout(array):
    class Spoiling(extend.Procedure):
        def check(self, layout):
            spoil(True, array(layout))

    with pytest.raises(ValueError, match="read-only"):
        fm.compare(np.arange(12.0).reshape(3, 4), Spoiling())


def test_a_procedure_may_change_the_sizes_while_it_estimates():
    class Welch(extend.Procedure):
        def estimate(self, layout, n_jobs):
            se = layout.cube.std(axis=2, ddof=1) / np.sqrt(layout.sizes)
            df = layout.sizes
            df -= 1
            return extend.Estimates.independent(layout.cube.mean(axis=2), se, df, separate=True)

        def adjustment(self):
            return "tukey"

    groups = np.random.default_rng(0).normal([[0], [1], [3]], size=(3, 9))
    found = fm.compare(groups, Welch())
    np.testing.assert_allclose(found.pvalue, fm.compare(groups, "games-howell").pvalue)
    assert found.sizes.tolist() == [9, 9, 9]


@pytest.mark.parametrize("name", ["values", "replicates", "means", "errors", "best"])
def test_a_rule_may_change_its_evidence(name):
    class Simplest(extend.Rule):
        def choose(self, evidence):
            getattr(evidence, name)[...] = 0
            self.comparison(evidence)
            return np.zeros(len(evidence.values), int)

        def explain(self, evidence, choice):
            self.choose(evidence)
            return "it is the simplest"

    def risks(*rules):
        scenario = fm.SelectionScenario(truth=[0, 1, 1], n=20, sd=0.5, family=fm.Polynomial([1, 2]), rules=rules)
        return fm.simulate(scenario, 30, rng=0).to_frame().excess_risk.tolist()

    assert risks(Simplest(), "min", "occam")[1:] == risks("min", "occam")
    table = {"a": [5.1, 5.3, 5.2], "b": [1.1, 1.3, 1.2]}
    pick = fm.select(table, Simplest())
    assert pick.choice == "a"
    np.testing.assert_array_equal(pick.comparison.pvalue, fm.select(table, "occam").comparison.pvalue)
