"""Ties up to rounding, orders that mean nothing, and arguments that cannot apply."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import fastmcp as fm
from fastmcp.selection.rules import RULES

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(
    ("simple", "other", "higher"),
    [
        ([0.7, 0.8, 0.9], [0.9, 0.8, 0.7], True),
        ([0.1 + 0.2] * 3, [0.3] * 3, False),
        ([0.1, 0.2, -0.3], [-0.3, 0.2, 0.1], False),
        ([1e-200 * (0.1 + 0.2) * (1 + 1e-15)] * 3, [3e-201] * 3, False),
    ],
)
def test_a_tie_up_to_rounding_goes_to_the_simpler(rule, simple, other, higher):
    scores = fm.Scores.from_table({"simple": simple, "complex": other}, higher_is_better=higher, n_train=2, n_test=1)
    assert scores.means[0] != scores.means[1]
    pick = fm.select(scores, rule)
    assert (pick.choice, list(pick.groups), scores.contenders()) == ("simple", ["simple", "complex"], scores.labels)


def test_a_small_real_gap_is_no_tie_even_beside_a_wild_model():
    pick = fm.select({"a": [1 + 1e-11] * 2, "b": [1, 1], "c": [1e30, 2e30], "d": [1 - 1e-16] * 2}, "min")
    assert (pick.choice, list(pick.groups)) == ("b", ["b", "d", "a", "c"])


class Refitted(fm.Polynomial):
    def fit(self, *args):
        return super().fit(*args)


@pytest.mark.parametrize(
    ("family", "cv"),
    [
        (Refitted([1, 2, 3, 4]), 5),
        (fm.Polynomial([1, 2, 3, 4]), fm.LeaveOneOut(virtual=True)),
        (fm.Estimators({d: make_pipeline(PolynomialFeatures(d), LinearRegression()) for d in (1, 2, 3)}), 3),
    ],
)
def test_models_that_are_exact_but_for_rounding_tie(family, cv, rng):
    x = rng.uniform(-1, 1, (40, 1))
    scores = fm.evaluate(family, x, 0.7 + x[:, 0] ** 2 / 3, cv=cv, rng=0, n_jobs=1)
    assert not scores.means[1:].any()
    assert fm.select(scores, "min").choice == 2


def test_a_gap_of_exactly_one_standard_error_is_within_it():
    for rows in range(5, 40):  # one error in leave-one-out has the standard error 1 / rows
        errors = {"simple": 1.0 * (np.arange(rows) < 2), "complex": 1.0 * (np.arange(rows) < 1)}
        assert fm.select(errors, "one-se").choice == "simple"


def test_a_random_search_has_no_order(cubic):
    def fit(refit, draws=6):
        options = {"n_iter": draws, "cv": 2, "refit": refit, "random_state": 0}
        search = RandomizedSearchCV(KNeighborsRegressor(), {"n_neighbors": range(1, 40)}, **options)
        return search.fit(cubic[0][:, None], cubic[1])

    with pytest.warns(UserWarning, match="complexity="):
        fit(fm.refit_rule("one-se"), draws=2)  # which always look sorted
    fit(fm.refit_rule("one-se", complexity=lambda params: -params["n_neighbors"]))
    results = fit(fm.refit_rule("min")).cv_results_
    with pytest.warns(UserWarning, match="random order"):
        fm.refit_rule("occam")(results)


def test_a_grid_has_one(cubic):
    grid = {"n_neighbors": [20, 5, 1], "p": [1, 2], "weights": ["uniform", "distance"]}
    search = GridSearchCV(KNeighborsRegressor(), grid, cv=2, refit=fm.refit_rule()).fit(cubic[0][:, None], cubic[1])
    assert fm.refit_rule()(search.cv_results_) == search.best_index_


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda scores: fm.select(scores, higher_is_better="no"), "higher_is_better must be"),
        (lambda scores: fm.compare_rules(scores, []), "at least one rule"),
        (lambda _: fm.NonInferior(relative="no"), "relative must be"),
        (lambda _: fm.refit_rule(complexity=0), "complexity must be"),
        (lambda _: fm.evaluate(fm.Linear([1]), range(9), range(9), task=""), "valid names"),
    ],
)
def test_what_cannot_apply_is_refused(call, message, cubic_scores):
    with pytest.raises(ValueError, match=message):
        call(cubic_scores)


def test_what_has_no_use_gives_a_warning(cubic_scores):
    with pytest.warns(UserWarning, match="largest rmse"):
        fm.select(cubic_scores, higher_is_better=True)
    with pytest.warns(UserWarning, match="restarts=3 has no effect"):
        fm.Estimators({"neighbours": KNeighborsRegressor()}, restarts=3)
    fm.Estimators({"neighbours": KNeighborsRegressor(), "ridge": Ridge()}, restarts=3)
