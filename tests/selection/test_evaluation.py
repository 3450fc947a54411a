import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import fastmcp as fm
from fastmcp._core import seeds
from fastmcp.data.dataset import Dataset


def test_the_default_is_the_papers_design_with_the_same_splits_for_all_models(cubic, cubic_scores):
    x, y = cubic
    assert cubic_scores.values.shape == (6, 30, 2)
    assert (cubic_scores.n_train, cubic_scores.n_test, cubic_scores.loss) == (80, 80, "rmse")
    splits = fm.KFold().splits(Dataset(x[:, None], y), seeds.child(0, seeds.Purpose.SPLITS))
    expected = [
        [
            np.sqrt(np.mean((np.polynomial.Polynomial.fit(x[a], y[a], degree)(x[b]) - y[b]) ** 2))
            for a, b in splits.pairs()
        ]
        for degree in range(1, 7)
    ]
    np.testing.assert_allclose(cubic_scores.values.reshape(6, 60), expected, rtol=1e-10)


@pytest.mark.parametrize("family", [fm.Polynomial([1, 3]), fm.RBF([2, 5])], ids=type)
@pytest.mark.parametrize(
    ("name", "peer"),
    [
        ("rmse", metrics.root_mean_squared_error),
        ("mse", metrics.mean_squared_error),
        ("mae", metrics.mean_absolute_error),
    ],
)
def test_regression_losses(family, name, peer, cubic):
    ours, theirs = (fm.evaluate(family, *cubic, cv=fm.KFold(3, 2), loss=loss, rng=0) for loss in (name, peer))
    np.testing.assert_allclose(ours.values, theirs.values, rtol=1e-10)
    assert (ours.loss, theirs.loss) == (name, peer.__name__)


@pytest.mark.parametrize(
    ("name", "peer"), [("error", metrics.accuracy_score), ("balanced-error", metrics.balanced_accuracy_score)]
)
def test_classification_losses(name, peer, blobs):
    def loss(truth, predicted):
        assert set(truth) == {"ant", "bee", "cat"}
        return 1 - peer(truth, predicted)

    ours, theirs = (fm.evaluate(fm.Linear([1, 2]), *blobs, cv=4, loss=each, rng=0) for each in (name, loss))
    np.testing.assert_allclose(ours.values, theirs.values, atol=1e-15)


def test_evaluate_stratifies_classes(blobs):
    cats = fm.evaluate(fm.Linear([1]), *blobs, loss=lambda truth, _: np.sum(truth == "cat"), rng=0)
    assert (cats.values == 10).all()


@pytest.mark.parametrize(
    ("y", "options", "loss"),
    [
        ([0, 1] * 6, {}, "error"),
        ([True, False] * 6, {}, "error"),
        ([0.5, 1, 2] * 4, {}, "rmse"),
        ([0, 1, 2] * 4, {"task": "regression"}, "rmse"),
        ([0, 1, 2] * 4, {"task": "classification"}, "error"),
        ([0, 1] * 6, {"loss": "mae"}, "mae"),
    ],
)
def test_the_task_is_inferred(y, options, loss):
    assert fm.evaluate(fm.Linear([1]), np.arange(12), y, **options).loss == loss


@pytest.mark.parametrize("family", [fm.Polynomial(), fm.RBF(), fm.Linear([1]), fm.MLP([2], max_iter=20)], ids=type)
def test_the_same_bits_for_any_n_jobs(family, cubic):
    one, three, other = (fm.evaluate(family, *cubic, rng=s, n_jobs=n).values for s, n in [(4, 1), (4, 3), (5, 1)])
    assert np.array_equal(one, three)
    assert not np.array_equal(one, other)


X, Y = np.arange(12.0), np.arange(12.0) ** 2


@pytest.mark.parametrize(
    ("family", "x", "y", "options", "message"),
    [
        (fm.Polynomial([1]), np.r_[X[:3], np.nan, X[4:]], Y, {}, r"X\[3\] is NaN"),
        (fm.Polynomial([1]), X, np.r_[Y[:-1], np.inf], {}, r"y\[11\] is infinity"),
        (fm.Linear([1]), pd.DataFrame({"a": np.r_[np.nan, X[1:]]}), Y, {}, r"X\['a'\]\[0\] is NaN"),
        (fm.Polynomial([1]), X, Y[1:], {}, "X has 12 rows and y has 11"),
        (fm.Polynomial([6]), X, Y, {}, "too few points for degree 6: it needs 7"),
        (fm.Spline([1]), np.c_[X, X], Y, {}, "one input, but X has 2"),
        (fm.MLP([1]), X, ["a"] * 12, {}, "a single class, 'a'"),
        (fm.MLP([1]), X, ["a"] * 11 + ["b"], {}, "class 'b' of y is too small to split"),
        (fm.Polynomial([1]), X, Y, {"loss": "r2"}, "unknown loss 'r2'; valid names are rmse, mse, mae, error"),
        (fm.Polynomial([1]), X, Y, {"task": "ranking"}, "valid names are regression, classification"),
        (fm.Polynomial([1]), X, Y, {"loss": "error"}, "does not do classification"),
        (fm.MLP([1]), X, Y, {"loss": "error", "task": "regression"}, "is for classification"),
        (fm.Polynomial([1]), X, Y, {"loss": np.subtract}, "must return one number"),
        (fm.Polynomial([1]), X, Y, {"rng": -1}, "rng must be"),
        (fm.Polynomial([1]), X, Y, {"n_jobs": 0}, "n_jobs must be"),
        ("polynomial", X, Y, {}, "family must be"),
    ],
)
def test_bad_input_is_named(family, x, y, options, message):
    with pytest.raises(ValueError, match=message):
        fm.evaluate(family, x, y, **options)


def test_rank_deficiency_is_flagged():
    scores = fm.evaluate(fm.Polynomial([1, 2]), [1, 2] * 20, np.arange(40), rng=0)
    assert (scores.status[0] == fm.Status.OK).all()
    assert (scores.status[1] == fm.Status.RANK_DEFICIENT).all()
    assert "Model 2 was not determined by the training points on 60 of 60 splits" in repr(scores)


def test_scores_print_pickle_and_stay_frozen(cubic_scores):
    copy = pickle.loads(pickle.dumps(cubic_scores))
    assert repr(copy) == repr(cubic_scores)
    for words in "rmse (lower is better) on 30 x 2 splits", "naive se", "corrected se":
        assert words in repr(copy)
    assert "<table>" in copy._repr_html_()
    assert copy.to_frame().query("model == 3 and repeat == 7 and fold == 1").score.item() == copy.values[2, 7, 1]
    with pytest.raises(ValueError, match="read-only"):
        copy.values[0] = 0
