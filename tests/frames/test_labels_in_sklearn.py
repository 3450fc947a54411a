"""Classes that scikit-learn refuses, and what pandas knows of y, inside scikit-learn's objects."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score

import fastmcp as fm

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), index=[f"row {i}" for i in range(60)])
Y = X[0] + X[1] ** 2
THIRDS = pd.qcut(Y, 3)
CODES = THIRDS.cat.codes
FOLDS = StratifiedKFold(3)
LOGISTIC = fm.Estimators({"logistic": LogisticRegression()})


@pytest.mark.parametrize("y", [THIRDS, CODES.astype(object)], ids=["intervals", "objects"])
@pytest.mark.parametrize("scoring", ["accuracy", "neg_log_loss", "roc_auc_ovr"])
def test_estimators_metrics_and_splitters_take_any_classes(y, scoring):
    expected = cross_val_score(LogisticRegression(), X, CODES, cv=FOLDS, scoring=scoring)
    options = {"loss": metrics.get_scorer(scoring), "n_jobs": 1}
    for family in LOGISTIC, fm.TopFeatures([2], model=LogisticRegression()):
        assert_allclose(fm.evaluate(family, X, y, cv=FOLDS, **options).values.ravel(), expected, rtol=1e-6)
    assert_allclose(fm.nested_cv(LOGISTIC, X, y, outer=FOLDS, cv=2, **options).scores.values.ravel(), expected)


def test_a_fitted_model_predicts_the_intervals():
    reference = LogisticRegression().fit(X.to_numpy(), CODES)
    selecting = fm.SelectingClassifier(LOGISTIC, cv=2, n_jobs=1).fit(X, THIRDS)
    for model in selecting, fm.select_model(LOGISTIC, X, THIRDS, cv=2, n_jobs=1).model:
        copy = pickle.loads(pickle.dumps(model))
        assert_array_equal(copy.predict(X), THIRDS.cat.categories[reference.predict(X)])
        assert_array_equal(copy.classes_, THIRDS.cat.categories)
        assert_allclose(copy.predict_proba(X), reference.predict_proba(X), rtol=1e-6)
    assert selecting.score(X, THIRDS) == reference.score(X, CODES)


def test_probabilities_find_their_intervals_where_training_lacked_one():
    cv = [(np.flatnonzero(CODES > 0)[5:], np.flatnonzero(CODES > 0)[:5])]
    found, expected = (fm.evaluate(LOGISTIC, X, y, cv=cv, loss=metrics.log_loss, n_jobs=1) for y in (THIRDS, CODES))
    assert_allclose(found.values, expected.values)


@pytest.mark.parametrize(("kind", "y"), [(fm.SelectingRegressor, Y), (fm.SelectingClassifier, Y > 1)])
def test_score_pairs_rows_as_fit_does(kind, y):
    model, weights = kind(fm.Linear([2]), cv=2).fit(X, y), X[1].abs()
    metric = metrics.r2_score if kind is fm.SelectingRegressor else metrics.accuracy_score
    assert model.score(X, y[::-1], weights.sort_values()) == metric(y, model.predict(X), sample_weight=weights)


def test_the_selector_knows_that_y_is_categorical():
    selector = fm.FeatureSelector(k=1).fit(X, (10 * CODES).astype("category"))
    assert_allclose(selector.scores_, fm.relevance(X, CODES, "anova"))
