import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastmcp as fm

RNG = np.random.default_rng(3)
X = RNG.normal(size=(61, 4)) @ RNG.normal(size=(4, 4))
Y = 1 + X[:, 0] - 2 * X[:, 2] + RNG.normal(size=61)
FRAME = pd.DataFrame(X, columns=list("abcd"))
PAIRS = [(RNG.choice(40, size), np.arange(40, 40 + size // 3)) for size in (9, 30, 49, 55, 24, 25, 26, 48, 12)]


def naive_errors(columns, train, test, intercept, X=X):
    basis = np.c_[np.ones((len(X), int(intercept))), X[:, columns]]
    return basis[test] @ np.linalg.lstsq(basis[train], Y[train])[0] - Y[test]


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    ("loss", "of_errors"),
    [
        ("mse", lambda e: np.mean(e**2)),
        ("rmse", lambda e: np.mean(e**2) ** 0.5),
        ("mae", lambda e: np.abs(e).mean()),
        (lambda y, predicted: (predicted - y).max(), np.max),
    ],
)
def test_scores_are_those_of_each_subset_fitted_alone(intercept, loss, of_errors):
    scores = fm.evaluate(fm.Subsets(intercept=intercept), X, Y, cv=PAIRS, loss=loss)
    subsets = [each for size in range(not intercept, 5) for each in itertools.combinations(range(4), size)]
    assert scores.labels == tuple(subsets)
    expected = [[of_errors(naive_errors(each, *pair, intercept)) for pair in PAIRS] for each in subsets]
    assert_allclose(scores.values[:, 0], expected, rtol=1e-9)
    assert not scores.status.any()


@pytest.mark.parametrize(
    ("options", "labels"),
    [
        ({"max_size": 1}, ["", "a", "b", "c", "d"]),
        ({"keep": "c", "max_size": 2}, ["c", "ac", "bc", "cd"]),
        ({"keep": [3, "a"], "min_size": 3}, ["abd", "acd", "abcd"]),
        ({"subsets": [["d", "b", "a"], [2], ["a", "d"]]}, ["c", "ad", "abd"]),
        ({"subsets": [[], ["a"]], "keep": ["b"]}, ["b", "ab"]),
    ],
)
def test_options_pick_the_subsets_and_labels_name_the_columns(options, labels):
    some, every = (fm.evaluate(family, FRAME, Y, rng=0) for family in (fm.Subsets(**options), fm.Subsets()))
    assert some.labels == tuple(map(tuple, labels))
    assert_allclose(some.values, every.values[[every.labels.index(label) for label in some.labels]], rtol=1e-11)


@pytest.mark.parametrize("intercept", [True, False])
def test_the_fitted_model_and_its_leave_one_out(intercept):
    family = fm.Subsets([["a", "c"]], intercept=intercept)
    model = pickle.loads(pickle.dumps(fm.select_model(family, FRAME, Y, rng=0).model))
    rows = np.arange(61)
    assert model.columns == ("a", "c")
    assert model.to_frame().term.tolist() == ["constant"] * intercept + ["a", "c"]
    assert_allclose(model.predict(FRAME[list("dcba")]) - Y, naive_errors([0, 2], rows, rows, intercept), atol=1e-12)
    assert_allclose(model.coefficients @ np.c_[np.ones(61), X[:, [0, 2]]].T, model.predict(X), atol=1e-12)
    left_out = [naive_errors([0, 2], rows != row, row, intercept) for row in rows]
    assert_allclose(fm.virtual_loo(model, FRAME, Y) - Y, left_out, atol=1e-12)
    for virtual in False, True:
        scores = fm.evaluate(family, FRAME, Y, cv=fm.LeaveOneOut(virtual))
        assert_allclose(scores.values.ravel(), np.abs(left_out), atol=1e-12)


def test_a_dependent_column_adds_nothing_and_is_reported():
    wider = np.c_[X[:, :2], X[:, 0] - 3 * X[:, 1], np.full(61, 7.0)]
    scores = fm.evaluate(fm.Subsets([[0, 1], [0, 1, 2], [0, 1, 3]]), wider, Y, rng=0)
    assert_allclose(scores.values[1:], scores.values[[0, 0]], rtol=1e-12)
    assert scores.status.reshape(3, -1).mean(axis=1).tolist() == [0, 1, 1]


@pytest.mark.parametrize("loss", ["rmse", "mae"])
def test_units_and_offsets_cost_no_digits(loss):
    whole = np.round(100 * X)
    plain = fm.evaluate(fm.Subsets(), whole, Y, loss=loss, rng=0).values
    strained = fm.evaluate(fm.Subsets(), whole * [1e-200, 1, 1e200, 1] + [0, 1e14, 0, 0], 1e-180 * Y, loss=loss, rng=0)
    assert_allclose(strained.values, 1e-180 * plain, rtol=1e-10)


@pytest.mark.parametrize("rule", ["min", "aic"])
def test_exact_models_tie(rule):
    assert fm.select_model(fm.Subsets(), X, 3 + X[:, 1] - X[:, 3], rule, rng=0).choice == (1, 3)


def test_in_joined_families_and_nested_cross_validation():
    joined = fm.Families({"line": fm.Linear([1]), "some": fm.Subsets(max_size=2)})
    assert fm.select_model(joined, FRAME, Y, rng=0).choice == ("some", ("a", "c"))
    assert set(fm.nested_cv(fm.Subsets(max_size=2), FRAME, Y, rng=0).choices) == {("a", "c")}


def test_threads_change_no_bit():
    wide = RNG.normal(size=(61, 10))
    one, two = (fm.evaluate(fm.Subsets(), wide, Y, rng=0, n_jobs=threads).values for threads in (1, 2))
    assert np.array_equal(one, two)


@pytest.mark.parametrize(
    ("options", "inputs", "message"),
    [
        ({}, np.ones((61, 4000)), "past the limit of 65,536"),
        ({"max_size": 1}, np.ones((61, 501)), "past the limit of 500"),
        ({"keep": ["e"]}, FRAME, "no column 'e'"),
        ({"keep": [4]}, X, "no column 4"),
        ({"keep": [True, False]}, X, "no mask"),
        ({"subsets": 3}, X, "must be a list"),
        ({"subsets": ["ab"]}, FRAME, "each of subsets"),
        ({"subsets": [[0, 1], [1, 0]]}, X, "twice"),
        ({"subsets": [[]], "intercept": False}, X, "without an intercept"),
        ({"keep": [0, 1], "max_size": 1}, X, "at least one subset"),
        ({"min_size": 3, "max_size": 2}, X, "max_size must be"),
        ({}, X[:8], "too few points for 4 columns"),
    ],
)
def test_refusals(options, inputs, message):
    with pytest.raises(ValueError, match=message):
        fm.evaluate(fm.Subsets(**options), inputs, Y[: len(inputs)])


SOIL = np.array(["clay", "loam", "sand"])[np.arange(61) % 3]
MIXED = FRAME[["a"]].assign(soil=SOIL, c=FRAME.c)
CODED = np.c_[X[:, 0], SOIL == "loam", SOIL == "sand", X[:, 2]]
INDICATORS = {"a": [0], "soil": [1, 2], "c": [3]}


@pytest.mark.parametrize("race", [False, True])
@pytest.mark.parametrize("soil", [SOIL, pd.Categorical(np.arange(61) % 3)])
def test_the_levels_of_a_column_enter_together(soil, race):
    scores = fm.evaluate(fm.Subsets(), MIXED.assign(soil=soil), Y, cv=PAIRS[1:], loss="mse", race=race)
    assert len(scores.labels) == 8
    for label, values in zip(scores.labels, scores.values[:, 0], strict=True):
        columns = [at for name in label for at in INDICATORS[name]]
        assert_allclose(values, [np.mean(naive_errors(columns, *pair, True, CODED) ** 2) for pair in PAIRS[1:]])


def test_a_criterion_counts_every_level_and_the_model_names_them():
    family, by_hand = fm.Subsets([["soil", "c"]]), fm.select_model(fm.Subsets([[1, 2, 3]]), CODED, Y, "bic")
    for own, inputs in (family, MIXED), (fm.Families({0: family}), MIXED), (fm.Subsets([[1, 2]]), MIXED.to_numpy()):
        pick = fm.select_model(own, inputs, Y, "bic")
        assert_allclose(pick.scores.means, by_hand.scores.means)
        assert_allclose(pick.model.predict(inputs), by_hand.model.predict(CODED))
    model = fm.select_model(family, MIXED, Y, "bic").model
    assert (model.columns, list(model.to_frame().term)) == (("soil", "c"), ["constant", "soil=loam", "soil=sand", "c"])
    assert "2 of 3 columns" in str(model)
    with pytest.raises(ValueError, match="need the intercept"):
        fm.evaluate(fm.Subsets(intercept=False), MIXED, Y)


def test_the_estimator_keeps_the_names_of_the_columns():
    estimator = fm.SelectingRegressor(fm.Subsets(keep="d"), rule="bic").fit(FRAME, Y)
    pick = fm.select_model(fm.Subsets(keep="d"), FRAME, Y, "bic")
    assert estimator.choice_ == pick.choice
    assert_allclose(estimator.predict(FRAME), pick.model.predict(FRAME))
