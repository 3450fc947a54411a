import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, Ridge, RidgeClassifier
from sklearn.model_selection import KFold, cross_val_score

import fastmcp as fm

CV = KFold(3)  # 50 rows give unequal folds


@pytest.fixture
def data(rng):
    X = rng.normal(size=(50, 5)) @ rng.normal(size=(5, 5))
    return X, X[:, 0] - X[:, 2] + rng.normal(size=50)


@pytest.mark.parametrize("ridge", [0, 3])
def test_nested_models_agree_with_scikit_learn(ridge, data):
    (X, y), peer = data, Ridge(ridge) if ridge else LinearRegression()
    scores = fm.evaluate(fm.Linear([0, 1, 3, 5], ridge=ridge), X, y, cv=CV, loss="mse")
    expected = [-cross_val_score(peer, X[:, :m], y, cv=CV, scoring="neg_mean_squared_error") for m in (1, 3, 5)]
    constant = [np.mean((y[b] - y[a].mean()) ** 2) for a, b in CV.split(X)]
    np.testing.assert_allclose(scores.values[:, 0], [constant, *expected], rtol=1e-10)
    model, peer = fm.select_model(fm.Linear([3], ridge=ridge), X, y).model, peer.fit(X[:, :3], y)
    np.testing.assert_allclose(model.coefficients, [peer.intercept_, *peer.coef_], rtol=1e-10)
    np.testing.assert_allclose(model.predict(X), peer.predict(X[:, :3]), rtol=1e-10)


@pytest.mark.parametrize("cuts", [[0], [-1, 1]])
def test_classes_agree_with_scikit_learn(cuts, data):
    X, y = data[0], np.array(list("qpr"))[np.digitize(data[1], cuts)]
    pick = fm.select_model(fm.Linear([5], ridge=1), X, y, cv=CV)
    np.testing.assert_allclose(pick.scores.values.ravel(), 1 - cross_val_score(RidgeClassifier(), X, y, cv=CV))
    assert np.array_equal(pick.model.predict(X), RidgeClassifier().fit(X, y).predict(X))


def test_a_tie_between_classes_does_not_depend_on_the_test_labels():
    scores = fm.evaluate(fm.Linear([0]), np.arange(42), list("abc") * 14, rng=0)
    assert (scores.values == 2 / 3).all()


def test_more_features_than_rows_with_a_ridge(rng):
    X, y = rng.normal(size=(12, 40)), rng.normal(size=12)
    expected = -cross_val_score(Ridge(0.5), X, y, cv=CV, scoring="neg_mean_absolute_error")
    np.testing.assert_allclose(
        fm.evaluate(fm.Linear([40], ridge=0.5), X, y, cv=CV, loss="mae").values.ravel(), expected
    )


@pytest.mark.parametrize(("offset", "unit"), [(2.0**40, 1), (0, 1e-150), (0, 1e200)])
def test_offsets_and_units_cost_no_digits(offset, unit, data):
    X, y = (np.round(8 * values) for values in data)
    plain, moved = (
        fm.evaluate(fm.Linear([2, 5]), *each, cv=CV).values for each in [(X, y), (X * unit + offset, y * unit + offset)]
    )
    np.testing.assert_allclose(
        moved / unit, plain, rtol=1e-5 if offset else 1e-12
    )  # y + 2^40 keeps 12 bits of a fraction
    np.testing.assert_allclose(fm.evaluate(fm.Linear([2, 5]), X * unit + offset, y, cv=CV).values, plain, rtol=1e-12)


def test_nearly_dependent_columns_keep_their_digits(rng):
    x = rng.uniform(1, 2, 50)
    y = np.sin(4 * x) + rng.normal(0, 0.1, 50)
    powers = fm.evaluate(fm.Linear([7]), x[:, None] ** np.arange(1, 8), y, cv=CV)
    np.testing.assert_allclose(powers.values, fm.evaluate(fm.Polynomial([7]), x, y, cv=CV).values, rtol=1e-6)


def test_dependent_and_constant_columns_are_flagged_and_skipped(data):
    X, y = data
    padded = np.c_[X[:, :2], X[:, 0] - 3 * X[:, 1], np.full(50, 0.1), X[:, 2]]
    scores = fm.evaluate(fm.Linear([2, 3, 5]), padded, y, cv=CV)
    np.testing.assert_allclose(scores.values, fm.evaluate(fm.Linear([2, 3]), X, y, cv=CV).values[[0, 0, 1]], rtol=1e-12)
    assert scores.status[:, 0, 0].tolist() == [fm.Status.OK, fm.Status.RANK_DEFICIENT, fm.Status.RANK_DEFICIENT]


def test_a_model_finds_columns_by_name_prints_and_pickles(data):
    frame = pd.DataFrame(data[0], columns=list("vwxyz"))
    model = pickle.loads(pickle.dumps(fm.select_model(fm.Linear([2]), frame, data[1]).model))
    assert np.array_equal(model.predict(frame.iloc[:, ::-1]), model.predict(data[0]))
    assert model.to_frame().term.tolist() == ["constant", "v", "w"]
    assert "Linear model" in repr(model)


def test_bad_input_is_named(data):
    with pytest.raises(ValueError, match="up to 6, but X has 5 columns"):
        fm.evaluate(fm.Linear([6]), *data)
    with pytest.raises(ValueError, match="too few points for 5 features: the model needs 6"):
        fm.evaluate(fm.Linear([5]), data[0][:10], data[1][:10])
    with pytest.raises(ValueError, match="ridge must be"):
        fm.Linear([1], ridge=-1)
