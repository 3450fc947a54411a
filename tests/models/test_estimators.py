import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, Ridge, RidgeClassifier
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.tree import ExtraTreeRegressor

import fastmcp as fm

CV = KFold(3)


@pytest.fixture
def data(rng):
    X = rng.normal(size=(40, 2))
    return X, X[:, 0] + rng.normal(0, 0.3, 40)


@pytest.mark.parametrize("form", ["list", "sparse", "nan", "pandas", "polars", "text"])
def test_inputs_reach_the_estimator_as_they_are(form, data):
    X, y = data
    by_name, columns = (
        make_pipeline(make_column_transformer(("passthrough", ["a"])), Ridge()),
        {"a": X[:, 0], "t": ["w"] * 40},
    )
    inputs, estimator = {
        "list": (X.tolist(), Ridge()),
        "sparse": (sparse.coo_matrix(X), Ridge()),
        "nan": (np.where(X > 1, np.nan, X), make_pipeline(SimpleImputer(), Ridge())),
        "pandas": (pd.DataFrame(columns, index=range(40, 0, -1)), by_name),
        "polars": (pl.DataFrame(columns), by_name),
        "text": (["up" if x > 0 else "down" for x in X[:, 0]], make_pipeline(CountVectorizer(), Ridge())),
    }[form]
    pick = fm.select_model(fm.Estimators({"it": estimator}), inputs, y, cv=CV, loss="mse", n_jobs=1)
    expected = -cross_val_score(estimator, inputs, y, cv=CV, scoring="neg_mean_squared_error")
    np.testing.assert_allclose(pick.scores.values.ravel(), expected, rtol=1e-12)
    assert pick.model is not estimator
    assert pick.model.predict(inputs).shape == (40,)


def test_classifiers_see_the_users_labels(data):
    X, y = data[0], np.array([30, 10, 20])[np.digitize(data[1], [-0.5, 0.5])]
    estimator = RidgeClassifier(class_weight={10: 5, 20: 1, 30: 1})
    scores = fm.evaluate(fm.Estimators({"it": estimator}), X, y, cv=CV, n_jobs=1)
    np.testing.assert_allclose(scores.values.ravel(), 1 - cross_val_score(estimator, X, y, cv=CV))


def test_restarts_reseed_and_drop_the_extremes(data):
    seen = []

    def recorded(truth, predicted):
        seen.append(np.abs(truth - predicted).mean())
        return seen[-1]

    family = fm.Estimators(
        {"tree": make_pipeline(ExtraTreeRegressor(random_state=0)), "line": LinearRegression()}, restarts=5
    )
    scores = fm.evaluate(family, *data, cv=fm.Holdout(), loss=recorded, rng=0, n_jobs=1)
    assert len(set(seen)) == len(seen) == 6
    np.testing.assert_allclose(scores.means, [np.mean(sorted(seen[:5])[1:4]), seen[5]])


def test_rng_seeds_only_what_is_unseeded_whatever_the_n_jobs(data):
    family = fm.Estimators({"free": ExtraTreeRegressor(), "fixed": ExtraTreeRegressor(random_state=1)})
    with joblib.parallel_config("threading"):
        one, two, other = (
            fm.evaluate(family, *data, cv=CV, rng=s, n_jobs=n).values for s, n in [(0, 1), (0, 2), (1, 1)]
        )
    assert np.array_equal(one, two)
    assert (one == other).all(axis=(1, 2)).tolist() == [False, True]


class Fragile(RegressorMixin, BaseEstimator):
    """The best model, but for the one split that tests 14 rows."""

    def __init__(self, silently=False):
        self.silently = silently

    def fit(self, X, y):
        return self

    def predict(self, X):
        if len(X) == 14 and not self.silently:
            raise RuntimeError("out of luck")
        return X[:, 0] * (np.nan if len(X) == 14 else 1)


@pytest.mark.parametrize(("silently", "cause"), [(False, "RuntimeError: out of luck"), (True, "NaN")])
def test_a_failure_is_reported_by_name_and_split_and_never_chosen(silently, cause, data):
    family = fm.Estimators({"fragile": Fragile(silently), "mean": DummyRegressor()})
    with pytest.warns(UserWarning, match=f"Model 'fragile' failed, first on split 0, with .*{cause}"):
        scores = fm.evaluate(family, *data, cv=CV, n_jobs=1)
    with pytest.warns(UserWarning, match="Model 'fragile' failed on 1 of 3 splits, first in repeat 0, fold 0"):
        pick = fm.select(scores, "min")
    assert pick.choice == "mean"
    assert "'fragile' failed" in repr(pick)
    assert "'fragile' failed" in repr(scores)
    with pytest.raises(ValueError, match="cannot be compared"):
        fm.compare(scores, method="corrected-t")
    with pytest.raises(ValueError, match="no model can be chosen"):
        fm.select(scores._of_models([0]))


def test_different_families_share_their_splits(data):
    frame, y = pd.DataFrame({"a": data[0][:, 0]}), data[1]
    by_name = make_pipeline(make_column_transformer(("passthrough", ["a"])), LinearRegression())
    members = {"poly": fm.Polynomial([0, 1]), "sk": fm.Estimators({"line": by_name}), "rbf": fm.RBF([3])}
    options = {"cv": 4, "rng": 0, "n_jobs": 1}
    joint = fm.evaluate(fm.Families(members), frame, y, **options)
    assert joint.labels == (("poly", 0), ("poly", 1), ("sk", "line"), ("rbf", 3))
    assert np.array_equal(
        joint.values, np.vstack([fm.evaluate(each, frame, y, **options).values for each in members.values()])
    )
    np.testing.assert_allclose(joint.values[1], joint.values[2], rtol=1e-10)
    for label in joint.labels[1:3]:
        pick = fm.select_model(fm.Families(members), frame, y, lambda _, label=label: label, **options)
        np.testing.assert_allclose(pick.model.predict(frame), by_name.fit(frame, y).predict(frame))
        assert str(label) in repr(pick)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: fm.Estimators([Ridge()]), "must map"),
        (lambda: fm.Estimators({"a": Ridge}), r"estimators\['a'\] must be an estimator"),
        (lambda: fm.Estimators({"a": SVC(kernel="precomputed")}), "precomputed"),
        (lambda: fm.Estimators({"a": Ridge(), "b": SVC()}), r"estimators\['b'\] is for classification"),
        (lambda: fm.Families({}), "at least one"),
        (lambda: fm.Families({"a": Ridge()}), "must be a family"),
        (lambda: fm.Families({"a": fm.Estimators({1: SVC()}), "b": fm.Polynomial()}), "does not do classification"),
    ],
)
def test_bad_families_are_refused(make, message, data):
    with pytest.raises(ValueError, match=message):
        fm.evaluate(make(), data[0], data[1] > 0)


def test_a_flat_input_serves_joined_families_in_any_order():
    x = np.arange(12.0)
    family = fm.Families({"sklearn": fm.Estimators({"line": LinearRegression()}), "own": fm.Polynomial([1])})
    first, second = fm.evaluate(family, x, x**2, cv=3, rng=0, n_jobs=1).means
    assert first == pytest.approx(second)
