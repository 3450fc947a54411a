"""A method that a subclass of a built-in family, design or rule overrides is called, by every entry point."""

from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.linear_model import Ridge

import fastmcp as fm

X = np.linspace(1, 2, 40)[:, None]
Y = np.cos(7 * X[:, 0])
FAMILIES = {
    fm.Polynomial: ([1, 2],),
    fm.Linear: ([0, 1],),
    fm.RBF: ([2, 3],),
    fm.MLP: ([1, 2],),
    fm.TopFeatures: ([1],),
    fm.Estimators: ({1: Ridge()},),
    fm.Families: ({"a": fm.Polynomial([1, 2])},),
}
WRAPPERS = {
    "alone": lambda family: family,
    "joined": lambda family: fm.Families({"own": family}),
    "top": lambda family: fm.TopFeatures([1], model=family),
}


class Called(Exception):
    pass


def raising(base, method):
    def fail(*args, **kwargs):
        raise Called

    return type("Own", (base,), {method: fail})


def study(family, cv=2, rule="min"):
    scenario = fm.SelectionScenario(truth=[0], n=40, family=family, cv=cv, rules=[rule])
    return fm.simulate(scenario, 3, rng=0, n_jobs=1).to_frame()


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("base", FAMILIES)
def test_an_own_fit_gives_every_score(base, wrapper):
    class Seven(base):
        def fit(self, model, data, key, n_jobs):
            return SimpleNamespace(predict=lambda X: np.full(len(X), 7.0))

    family, options = WRAPPERS[wrapper](Seven(*FAMILIES[base])), {"cv": 2, "loss": "mse", "rng": 0, "n_jobs": 1}
    expected = np.mean((Y - 7) ** 2)
    assert fm.evaluate(family, X, Y, **options).means == pytest.approx(expected)
    assert fm.nested_cv(family, X, Y, "min", outer=2, **options).error == pytest.approx(expected)
    assert study(family).excess_risk[0] == pytest.approx(49)


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("method", ["read", "check", "score"])
@pytest.mark.parametrize("base", [fm.Polynomial, fm.Families])
def test_a_familys_other_methods(base, method, wrapper):
    with pytest.raises(Called):
        fm.evaluate(WRAPPERS[wrapper](raising(base, method)(*FAMILIES[base])), X, Y)


@pytest.mark.parametrize("base", [fm.Polynomial, fm.Linear, fm.RBF, fm.TopFeatures, fm.Estimators, fm.Families])
def test_a_fit_that_changes_nothing_keeps_the_scores_and_statuses(base):
    class Same(base):
        def fit(self, *args):
            return super().fit(*args)

    x = np.round(X)  # two values, too few for a parabola or three centres
    own, plain = (fm.evaluate(kind(*FAMILIES[base]), x, Y, cv=4, rng=0, n_jobs=1) for kind in (Same, base))
    np.testing.assert_allclose(own.values, plain.values, rtol=1e-9)
    np.testing.assert_array_equal(own.status, plain.status)


def test_an_own_train_is_called():
    with pytest.raises(Called):
        fm.evaluate(raising(fm.MLP, "train")([1]), X, Y)


def test_a_joined_family_reads_its_inputs_once_and_for_itself():
    class OnLogs(fm.Polynomial):
        def read(self, X, y, task):
            return super().read(np.log(X), y, task)

    joined = fm.evaluate(fm.Families({"logs": OnLogs([1]), "plain": fm.Polynomial([1])}), X, Y, cv=2, rng=0)
    apart = [fm.evaluate(fm.Polynomial([1]), x, Y, cv=2, rng=0).values[0] for x in (np.log(X), X)]
    np.testing.assert_allclose(joined.values, apart)


def test_a_study_gives_own_methods_one_data_set_at_a_time():
    seen = []

    class Scored(fm.Polynomial):
        def score(self, data, *args):
            seen.append(("score", len(data.y)))
            return super().score(data, *args)

    class Folds(fm.KFold):
        def splits(self, data, key):
            seen.append(("splits", len(data.y)))
            return super().splits(data, key)

    study(fm.Families({"own": Scored([1, 2])}))
    study(fm.Polynomial([1, 2]), Folds(2, 3))
    assert seen.count(("score", 40)) == 3
    assert seen.count(("splits", 40)) >= 3


@pytest.mark.parametrize("base", [fm.KFold, fm.Holdout, fm.Bootstrap, fm.LeaveOneOut])
def test_a_designs_own_splits(base):
    for call, name in (fm.select_model, "cv"), (fm.nested_cv, "cv"), (fm.nested_cv, "outer"):
        with pytest.raises(Called):
            call(fm.Polynomial([1, 2]), X, Y, **{name: raising(base, "splits")()})


def test_a_subclass_of_leave_one_out_stays_virtual():
    class Own(fm.LeaveOneOut):
        pass

    own, plain = (fm.evaluate(fm.RBF([4]), X, Y, cv=kind(virtual=True), rng=0) for kind in (Own, fm.LeaveOneOut))
    np.testing.assert_array_equal(own.values, plain.values)


@pytest.mark.parametrize("base", [fm.Occam, fm.OneStandardError, fm.NonInferior])
def test_a_rules_own_choice(base):
    class First(base):
        def choose(self, evidence):
            return np.zeros(len(evidence.values), int)

    family = fm.Polynomial([0, 5])
    assert fm.select_model(family, X, Y, First(), rng=0).choice == 0
    assert fm.nested_cv(family, X, Y, First(), outer=2, rng=0).choices == (0, 0)
