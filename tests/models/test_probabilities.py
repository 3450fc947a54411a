"""`predict_proba`, and the losses that take it."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import fastmcp as fm

FAMILIES = {
    "linear": fm.Linear([2]),
    "rbf": fm.RBF([10]),
    "mlp": fm.MLP([2], restarts=3),
    "tuned": fm.MLP([2], decay="auto"),
    "top": fm.TopFeatures([2], model=fm.Linear([2])),
}
each_family = pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)


def logistic(rng, rows, classes):
    """Inputs, classes and their true probabilities."""
    X = rng.normal(size=(rows, 2))
    truth = special.softmax(np.c_[np.zeros(rows), 2 * X - 0.5][:, :classes], axis=1)
    return X, np.array(["a", "b", "c"])[(rng.random((rows, 1)) > truth.cumsum(axis=1)).sum(axis=1)], truth


def refitted(family, X, y):
    return fm.select_model(family, X, y, "min", cv=2, rng=0).model


@each_family
@pytest.mark.parametrize("classes", [2, 3])
def test_probabilities_are_near_the_truth_and_agree_with_predict(rng, family, classes):
    X, y, _ = logistic(rng, 1500, classes)
    model = pickle.loads(pickle.dumps(refitted(family, X, y)))
    X[:] = 0  # the model calibrates later, on its own copy
    new, labels, truth = logistic(rng, 2000, classes)
    assert np.abs(model.predict_proba(new) - truth).mean() < 0.04
    far = np.r_[new, 1e6 * new]
    assert_allclose(model.predict_proba(far).sum(axis=1), 1)
    assert_array_equal(model.classes_[model.predict_proba(far).argmax(axis=1)], model.predict(far))
    scorer = metrics.get_scorer("neg_log_loss")
    assert scorer(model, new, labels) == pytest.approx(-metrics.log_loss(labels, model.predict_proba(new)))


@pytest.mark.parametrize("family", [fm.Linear([30]), fm.MLP([8], restarts=2), fm.MLP([8], decay="auto")])
def test_a_model_that_has_learnt_noise_is_not_sure(rng, family):
    model = refitted(family, rng.normal(size=(200, 30)), np.arange(200) % 2 == 0)
    assert np.abs(model.predict_proba(rng.normal(size=(500, 30))) - 0.5).mean() < 0.1


@pytest.mark.parametrize("family", [fm.MLP([8], restarts=1), fm.RBF([70])])
def test_calibration_keeps_groups_whole(family, rng):
    groups = np.arange(80).repeat(4)
    X = rng.normal(size=(80, 20))[groups]  # copies of a row would vouch for each other
    model = fm.select_model(family, X, groups % 2, cv=2, groups=groups, rng=0).model
    assert np.abs(model.predict_proba(rng.normal(size=(500, 20))) - 0.5).mean() < 0.2


@pytest.mark.parametrize("family", [fm.Linear([0]), fm.Linear([1]), fm.RBF([3]), fm.MLP([1])])
def test_few_rows_and_ties(family):
    X, y = np.arange(6.0), list("aabbcc")
    model = refitted(family, X, y)
    table = model.predict_proba(X)
    assert ((table > 0) & (table < 1)).all()
    assert_array_equal(model.classes[table.argmax(axis=1)], model.predict(X))


def test_a_regression_has_none_but_can_be_scored(cubic):
    for family in fm.Polynomial([3]), fm.Spline([3]), fm.MLP([2]):
        model = refitted(family, *cubic)
        assert not hasattr(model, "predict_proba")
        assert not hasattr(model, "classes_")
        assert metrics.get_scorer("r2")(model, *cubic) == metrics.r2_score(cubic[1], model.predict(cubic[0]))


@pytest.mark.parametrize("estimator", [LogisticRegression(), DecisionTreeClassifier(max_depth=3, random_state=0)])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("loss", "scoring"), [("log-loss", "neg_log_loss"), ("brier", "neg_brier_score"), ("auc", "roc_auc_ovr")]
)
def test_the_losses_are_scikit_learns(rng, estimator, classes, loss, scoring):
    X, y, _ = logistic(rng, 90, classes)
    y, cv = np.unique(y, return_inverse=True)[1], StratifiedKFold(3)
    scores = fm.evaluate(fm.Estimators({1: estimator}), X, y, cv=cv, loss=loss, n_jobs=1)
    assert_allclose(scores.values.ravel(), np.abs(cross_val_score(estimator, X, y, cv=cv, scoring=scoring)))
    assert scores.higher_is_better == (loss == "auc")


def test_auc(rng):
    X, y, _ = logistic(rng, 90, 2)
    assert fm.select_model(fm.Linear([0, 1]), X, y, loss="auc", rng=0).choice == 1
    family = fm.Estimators({1: LinearSVC()})  # it has decision values alone
    ours, theirs = (
        fm.evaluate(family, X, y, cv=3, loss=loss, rng=0, n_jobs=1) for loss in ("auc", metrics.roc_auc_score)
    )
    assert_allclose(ours.values, theirs.values)
    with pytest.raises(ValueError, match="the loss auc needs every class"):
        fm.evaluate(fm.Linear([1]), X, y, cv=fm.LeaveOneOut(), loss="auc")
