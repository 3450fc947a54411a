from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
from sklearn import metrics
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import KFold, LeaveOneOut, StratifiedKFold, cross_val_predict, cross_val_score
from sklearn.naive_bayes import GaussianNB

import fastmcp as fm
from fastmcp import extend
from fastmcp.data.losses import LOSSES

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

FOLDS = StratifiedKFold(3)
LOGISTIC = fm.Estimators({C: LogisticRegression(C=C) for C in (1e-3, 1)})
RARE = np.arange(40.0)[:, None], np.r_[np.ones(4, int), np.zeros(36, int)]


def classes(count):
    y = np.arange(60) % count
    return np.random.default_rng(0).normal(size=(60, 2)) + 1.5 * y[:, None], y


def evaluate(family, data, loss, cv=FOLDS):
    return fm.evaluate(family, *data, cv=cv, loss=loss, rng=0, n_jobs=1)


@pytest.mark.parametrize("cv", [fm.LeaveOneOut(), fm.LeaveOneOut(virtual=True), KFold(5)], ids=repr)
def test_a_majority_vote_has_a_balanced_error_of_a_half(cv):
    assert evaluate(fm.Linear([0]), RARE, "balanced-error", cv).means == pytest.approx([0.5])


def test_balanced_error_pools_the_folds_that_lack_a_class():
    X, y = classes(3)
    X, y = X[:40], np.where(np.arange(40) < 12, y[:40], 0)
    pooled = metrics.balanced_accuracy_score(y, cross_val_predict(GaussianNB(), X, y, cv=LeaveOneOut()))
    scores = evaluate(fm.Estimators({"bayes": GaussianNB()}), (X, y), "balanced-error", fm.LeaveOneOut())
    assert scores.means == pytest.approx([1 - pooled])
    nested = fm.nested_cv(fm.Linear([0]), *RARE, outer=fm.LeaveOneOut(), cv=2, loss="balanced-error", rng=0)
    assert nested.error == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("loss", "cv"),
    [
        ("balanced-error", [(np.arange(30), np.arange(30, 40))]),
        (metrics.balanced_accuracy_score, fm.LeaveOneOut()),
        (metrics.get_scorer("roc_auc"), KFold(5)),
    ],
)
def test_a_loss_that_needs_every_class_is_refused_without(loss, cv):
    with pytest.raises(ValueError, match="needs every class"):
        evaluate(fm.Linear([0]), RARE, loss, cv)


def test_a_function_that_wraps_such_a_metric_gives_a_warning():
    with pytest.warns(UserWarning, match="needs every class"):
        evaluate(fm.Linear([0]), RARE, lambda y, guess: 1 - metrics.f1_score(y, guess, zero_division=0), KFold(5))


@pytest.mark.parametrize("loss", [metrics.explained_variance_score, metrics.get_scorer("r2")])
def test_a_score_relative_to_the_spread_is_refused_on_single_rows(loss, cubic):
    with pytest.raises(ValueError, match="needs two test rows"):
        evaluate(fm.Polynomial([0, 3]), cubic, loss, fm.LeaveOneOut())


def test_a_built_in_loss_of_probabilities(monkeypatch):
    def log_loss(truth, probabilities):
        return -np.log(probabilities[np.arange(len(truth)), truth.astype(int)]).mean()

    monkeypatch.setitem(LOSSES, "own", extend.Loss("own", log_loss, "classification", methods=("predict_proba",)))
    for family in LOGISTIC, fm.TopFeatures([1, 2]):
        ours, theirs = (evaluate(family, classes(3), loss) for loss in ("own", metrics.log_loss))
        np.testing.assert_allclose(ours.values, theirs.values)


@pytest.mark.parametrize(
    ("loss", "scoring", "count"),
    [
        (metrics.log_loss, "neg_log_loss", 2),
        (metrics.log_loss, "neg_log_loss", 3),
        (metrics.brier_score_loss, "neg_brier_score", 2),
        (metrics.roc_auc_score, "roc_auc", 2),
        (partial(metrics.roc_auc_score, multi_class="ovr"), "roc_auc_ovr", 3),
        (metrics.average_precision_score, "average_precision", 2),
        (metrics.accuracy_score, "accuracy", 3),
        (metrics.matthews_corrcoef, "matthews_corrcoef", 2),
        (partial(metrics.f1_score, average="macro"), "f1_macro", 3),
    ],
)
def test_metrics_and_scorers_agree_with_scikit_learn(loss, scoring, count):
    data = classes(count)
    expected = np.array([cross_val_score(m, *data, cv=FOLDS, scoring=scoring) for m in LOGISTIC.estimators.values()])
    bare, scorer = (evaluate(LOGISTIC, data, each) for each in (loss, metrics.get_scorer(scoring)))
    np.testing.assert_allclose(scorer.values[:, 0], expected)
    np.testing.assert_allclose(bare.values[:, 0], np.abs(expected))
    assert (bare.higher_is_better, scorer.higher_is_better) == (not scoring.startswith("neg_"), True)


def test_the_positive_class_and_a_callable_scorer():
    X, y = classes(2)
    data = X, np.array(["ill", "well"])[y]
    scorer = metrics.make_scorer(metrics.average_precision_score, response_method="decision_function", pos_label="ill")
    expected = cross_val_score(LogisticRegression(), *data, cv=FOLDS, scoring=scorer)
    for loss in scorer, partial(metrics.average_precision_score, pos_label="ill"), lambda m, X, y: scorer(m, X, y):
        scores = evaluate(LOGISTIC, data, loss)
        np.testing.assert_allclose(scores.values[1, 0], expected)
        assert scores.higher_is_better
    brier = (evaluate(LOGISTIC, each, metrics.brier_score_loss).values for each in (data, (X, y)))
    np.testing.assert_allclose(*brier)


def test_probabilities_of_one_row_and_of_a_class_that_training_lacked():
    X, y = np.zeros((7, 1)), np.array([0, 1, 1, 1, 2, 2, 2])
    scores = evaluate(fm.Estimators({"prior": DummyClassifier()}), (X, y), metrics.log_loss, fm.LeaveOneOut())
    np.testing.assert_allclose(scores.values.ravel(), -np.log([np.finfo(float).eps] + [2 / 6] * 6))


@pytest.mark.parametrize(
    "loss", [metrics.r2_score, metrics.get_scorer("neg_mean_squared_error")], ids=["metric", "scorer"]
)
def test_the_best_model_wins_under_a_score(loss, cubic):
    assert fm.select_model(fm.Polynomial([0, 1, 3]), *cubic, cv=4, loss=loss, rng=0).choice == 3
    nested = fm.nested_cv(fm.Polynomial([0, 1, 3]), *cubic, "min", outer=2, cv=2, loss=loss, rng=0)
    assert nested.choices == (3, 3)
    assert "Score of the whole selection" in repr(nested)


def test_least_squares_classifiers_have_the_decision_values_of_ridge():
    data, ridge = classes(2), RidgeClassifier(2)
    expected = cross_val_score(ridge, *data, cv=FOLDS, scoring="roc_auc")
    np.testing.assert_allclose(evaluate(fm.Linear([2], ridge=2), data, metrics.roc_auc_score).values[0, 0], expected)
    model = fm.select_model(fm.Linear([2], ridge=2), *data, cv=2).model
    np.testing.assert_allclose(model.decision_function(data[0]), ridge.fit(*data).decision_function(data[0]))
    nested = fm.nested_cv(fm.Linear([2], ridge=2), *data, outer=FOLDS, cv=2, loss=metrics.roc_auc_score, rng=0)
    np.testing.assert_allclose(nested.scores.values[0, 0], expected)


@pytest.mark.parametrize("count", [2, 3])
def test_networks_give_probabilities_and_keep_their_mean_over_restarts(count):
    X, y = classes(count)
    networks = fm.train_mlp(X, y, 2, restarts=2, output="softmax", max_iter=10, rng=0)
    losses = [metrics.log_loss(y, each) for each in networks.predict_proba(X)]
    np.testing.assert_allclose(losses, networks.loss, rtol=1e-6)  # the training loss is summed in float32
    family = fm.MLP([1, 2], restarts=4, output="softmax", max_iter=10)
    hits = metrics.make_scorer(
        lambda y, p: np.mean(y == (p.argmax(1) if p.ndim > 1 else p > 0.5)), response_method="predict_proba"
    )
    np.testing.assert_allclose(1 - evaluate(family, (X, y), hits).values, evaluate(family, (X, y), "error").values)


def test_the_discriminants_probabilities_are_bayes_rule():
    X, y = classes(3)
    model = fm.select_model(fm.TopFeatures([2]), X, y, cv=2, loss=metrics.log_loss, rng=0).model
    means = np.array([X[y == label].mean(axis=0) for label in range(3)])
    variances = np.square(X - means[y]).sum(axis=0) / 57
    likelihoods = np.exp(-0.5 * (np.square(X[:, None] - means) / variances).sum(axis=2))
    np.testing.assert_allclose(model.predict_proba(X), likelihoods / likelihoods.sum(axis=1, keepdims=True))


@dataclass(frozen=True)
class OwnScore(extend.Family):
    labels: tuple = (0,)

    def fit(self, model, data, key, n_jobs):
        raise NotImplementedError

    def score(self, data, splits, loss, keys, n_jobs):
        return loss.on_splits(data, splits, np.zeros((len(keys), 1, splits.test.shape[1])))


@pytest.mark.parametrize(
    ("family", "cv", "message"),
    [
        (fm.Estimators({1: RidgeClassifier()}), 2, "needs predict_proba, which the fitted RidgeClassifier lacks"),
        (fm.Families({"a": LOGISTIC, "b": fm.Estimators({1: RidgeClassifier()})}), 2, "RidgeClassifier lacks"),
        (LOGISTIC, fm.LeaveOneOut(virtual=True), "needs more than virtual"),
        (OwnScore(), 2, "needs more than predictions"),
        (fm.Polynomial([1]), 2, "which a regression does not give"),
    ],
)
def test_a_family_without_probabilities_is_refused(family, cv, message):
    X, y = classes(2)
    with pytest.raises(ValueError, match=message):
        evaluate(family, (X[:, :1], y), metrics.log_loss, cv)


def accuracy(truth, predicted):
    return np.mean(truth == predicted)


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (accuracy, "higher seems better"),
        (lambda y, predicted: np.mean(y == predicted), "higher seems better"),
        (metrics.make_scorer(lambda y, predicted: (y != predicted).mean()), "lower seems better"),
        (lambda y, predicted: metrics.f1_score(y, predicted, average="macro"), "higher seems better"),
        (metrics.make_scorer(metrics.zero_one_loss), "lower seems better"),
        (lambda y, predicted: 1 - metrics.roc_auc_score(y, predicted), "gets predicted classes"),
        (metrics.make_scorer(metrics.log_loss, greater_is_better=False), "gets predicted classes"),
    ],
)
def test_a_doubtful_function_gives_a_warning(loss, message):
    with pytest.warns(UserWarning, match=message):
        evaluate(fm.Linear([1]), classes(2), loss)


@pytest.mark.parametrize(
    "loss",
    [
        lambda y, predicted: -metrics.accuracy_score(y, predicted),
        lambda y, predicted: -1 * metrics.accuracy_score(y, predicted),
        lambda y, predicted: 1 - metrics.accuracy_score(y, predicted),
        lambda y, predicted: np.mean(y != predicted),
        metrics.make_scorer(accuracy),
    ],
)
def test_a_function_that_is_turned_the_right_way_gives_none(loss):
    assert fm.select(evaluate(fm.Linear([0, 2]), classes(2), loss), "min").choice == 2


def test_a_trial_that_tells_nothing_gives_no_warning():
    X, y = classes(2)
    hits = metrics.make_scorer(lambda y, predicted: np.sum((y == 7) & (predicted == 7)))
    assert evaluate(fm.Linear([2]), (X, 7 * y), hits).means[0] > 5


def test_a_function_that_keeps_a_record_gets_no_trial():
    sizes = []
    evaluate(fm.Linear([1]), classes(2), lambda y, predicted: sizes.append(len(y)) or 0.0)
    assert sizes == [20] * 3


def mse_in_place(truth, predicted):
    truth -= predicted
    predicted[:] = 0
    return np.square(truth).mean()


def negative_mse_in_place(model, X, y):
    y -= model.predict(X)
    X[:] = 0
    return -np.square(y).mean()


@pytest.mark.parametrize("loss", [mse_in_place, negative_mse_in_place])
@pytest.mark.parametrize(
    "family", [fm.Polynomial([1, 2]), fm.Linear([0, 1]), fm.MLP([1, 2]), fm.Estimators({1: Ridge(1), 9: Ridge(9)})]
)
def test_a_loss_that_works_in_place_changes_no_other_score(family, loss, rng):
    data = rng.normal(size=(30, 1)), rng.normal(size=30)
    found, expected = (evaluate(family, data, each, cv=2).values for each in (loss, "mse"))
    np.testing.assert_allclose(np.abs(found), expected, rtol=1e-5)


@pytest.mark.parametrize("value", [None, "small", {}, 1j, [1.0]], ids=repr)
def test_a_loss_must_return_one_number(value, rng):
    with pytest.raises(ValueError, match="must return one number"):
        evaluate(fm.Polynomial([1]), rng.normal(size=(2, 30)), lambda truth, predicted: value, cv=2)
