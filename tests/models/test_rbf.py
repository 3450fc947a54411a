import pickle

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.linear_model import Ridge, RidgeClassifier

import fastmcp as fm
from fastmcp.data.dataset import Splits
from fastmcp.data.losses import DEFAULT_LOSS


@pytest.fixture
def data(rng):
    X = rng.normal(size=(75, 3)) * [1, 50, 0.01] + [0, 7, -3]
    return X, np.sin(2 * X[:, 0]) + X[:, 1] / 50 + rng.normal(0, 0.1, 75)


def fitted(family, X, y, task="regression", key=0):
    return family.fit(0, family.read(X, y, task), key, 1)


@pytest.mark.parametrize("task", ["regression", "classification"])
@pytest.mark.parametrize("count", [1, 2, 9])
def test_a_network_follows_its_definition(count, task, data):
    X, y = data[0], data[1] if task == "regression" else np.digitize(data[1], [-0.5, 0.5])
    model = pickle.loads(pickle.dumps(fitted(fm.RBF([count], width=1.5, ridge=0.01), X, y, task)))
    points, centres = ((each - X.mean(axis=0)) / X.std(axis=0) for each in (X, model.centres))
    squares = cdist(points, centres, "sqeuclidean")
    np.testing.assert_allclose(
        [points[squares.argmin(axis=1) == c].mean(axis=0) for c in range(count)], centres, atol=1e-10
    )
    apart = np.sort(cdist(centres, centres, "sqeuclidean"))[:, 1].mean() if count > 1 else 0
    assert model.sigma == pytest.approx(1.5 * np.sqrt(squares.min(axis=1).mean() + apart))
    basis, peer = np.exp(-squares / 2 / model.sigma**2), (Ridge if task == "regression" else RidgeClassifier)(0.01)
    np.testing.assert_allclose(model.predict(X), peer.fit(basis, y).predict(basis), atol=1e-9)
    assert f"centre {count - 1}" in repr(model)


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_the_batched_kernel_scores_the_models_that_fit_gives(task, data):
    family = fm.RBF([1, 4, 11])
    whole = family.read(data[0], data[1] if task == "regression" else np.digitize(data[1], [-0.5, 0.5]), task)
    splits = Splits.of_pairs([np.split(np.roll(np.arange(75), cut), [cut]) for cut in (60, 17, 33)])
    values, _ = family.score(whole, splits, DEFAULT_LOSS[task], np.arange(3, dtype=np.uint64), 1)
    for split, model in np.ndindex(3, 3):
        train, test = splits.rows(split)
        errors = family.fit(model, whole.take(train), split, 1).predict(whole.X[test]) - whole.y[test]
        expected = np.sqrt(np.mean(errors**2)) if task == "regression" else np.mean(errors != 0)
        assert values[split, model] == pytest.approx(expected, rel=1e-9)


def test_the_centres_are_about_as_good_as_scikit_learns(data):
    X = (data[0] - data[0].mean(axis=0)) / data[0].std(axis=0)
    ours = [
        cdist(X, fitted(fm.RBF([6]), X, data[1], key=key).centres, "sqeuclidean").min(axis=1).sum() for key in range(20)
    ]
    theirs = [KMeans(6, n_init=1, random_state=seed).fit(X).inertia_ for seed in range(20)]
    assert len(set(ours)) > 10
    assert np.mean(ours) < 1.1 * np.mean(theirs)


def test_units_and_constant_columns_do_not_matter(data):
    X, y = data
    plain = fm.evaluate(fm.RBF([3, 8]), X, y, cv=4, rng=0).values
    moved = fm.evaluate(fm.RBF([3, 8]), np.c_[X * [1e-150, 1e150, 1], np.ones(75)], 1e-9 * y, cv=4, rng=0).values
    np.testing.assert_allclose(moved, 1e-9 * plain, rtol=1e-9)


def test_fewer_distinct_points_than_centres():
    x = np.arange(60) % 3
    scores = fm.evaluate(fm.RBF([2, 5], ridge=0), x, x**2, task="regression", rng=0)
    assert (scores.values == 0).all()
    assert scores.status[:, 0, 0].tolist() == [fm.Status.OK, fm.Status.RANK_DEFICIENT]


def test_bad_input_is_named(data):
    with pytest.raises(ValueError, match="too few points for 38 centres"):
        fm.evaluate(fm.RBF([38]), *data)
    with pytest.raises(ValueError, match="width must be"):
        fm.RBF(width=0)
    with pytest.raises(ValueError, match="past the limit"):
        fm.RBF([10**6])
