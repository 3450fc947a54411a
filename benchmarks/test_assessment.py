import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, RepeatedKFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import fastmcp as fm
from benchmarks.baselines import workloads

SIZES = range(1, 11)


class Gaussians(KMeans):
    """The hidden layer of fm.RBF."""

    def fit_transform(self, X, y=None):
        centres = self.fit(X).cluster_centers_
        apart = np.sort(cdist(centres, centres, "sqeuclidean"))[:, 1].mean() if len(centres) > 1 else 0.0
        self.variance_ = self.inertia_ / len(X) + apart
        return self.transform(X)

    def transform(self, X):
        return np.exp(-0.5 * cdist(X, self.cluster_centers_, "sqeuclidean") / self.variance_)


@pytest.fixture
def cubic():
    x, y = workloads.cubic(160, np.random.default_rng(0))
    return x[:, None], y


def searcher(estimator, parameter, cv, n_jobs=1):
    return GridSearchCV(estimator, {parameter: SIZES}, cv=cv, scoring="neg_root_mean_squared_error", n_jobs=n_jobs)


def test_rbf_selection(race, cubic):
    steps = [("scale", StandardScaler()), ("hidden", Gaussians(n_init=1, random_state=0)), ("output", Ridge(1e-6))]
    search = searcher(Pipeline(steps), "hidden__n_clusters", RepeatedKFold(n_splits=2, n_repeats=30, random_state=0))

    def ours():
        return fm.select_model(fm.RBF(SIZES), *cubic, rng=0, n_jobs=1)

    race("Select among 10 RBF networks", ours, "scikit-learn", lambda: search.fit(*cubic), target=20, rounds=3)
    np.testing.assert_allclose(ours().scores.means, -search.cv_results_["mean_test_score"], rtol=0.05)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_estimators(race, cubic, n_jobs):
    cv = RepeatedKFold(n_splits=2, n_repeats=30, random_state=0)
    search = searcher(DecisionTreeRegressor(random_state=0), "max_depth", cv, n_jobs)
    family = fm.Estimators({depth: DecisionTreeRegressor(max_depth=depth, random_state=0) for depth in SIZES})

    def ours():
        return fm.select_model(family, *cubic, cv=cv, n_jobs=n_jobs)

    job = f"Select among 10 scikit-learn trees, n_jobs={n_jobs}"
    race(job, ours, "GridSearchCV", lambda: search.fit(*cubic), target=1, rounds=3)
    np.testing.assert_allclose(ours().scores.means, -search.cv_results_["mean_test_score"], rtol=1e-12)
