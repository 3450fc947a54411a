import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from fastmcp import FeatureSelector


@pytest.mark.filterwarnings("ignore:No features were selected", "ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "selector", [FeatureSelector(), FeatureSelector("relief", k=1), FeatureSelector("cmi")], ids=str
)
def test_scikit_learns_checks_pass(selector):
    assert {check["status"] for check in check_estimator(selector)} <= {"passed", "skipped"}


@pytest.mark.parametrize(
    "options",
    [
        {"fwer": 0.001},
        {"index": "s2n", "fdr": 0.002, "random_state": np.random.RandomState(0)},
        {"index": "mi", "k": 2, "bins": 3},
        {"index": "gram-schmidt", "fwer": 0.001},
        {"index": "cmi", "k": 2},
    ],
)
def test_a_pipeline_keeps_the_names(rng, options):
    X = pd.DataFrame(rng.normal(size=(300, 8)), columns=list("abcdefgh"))
    y = np.where(X.b + X.g > 0, "yes", "no")
    pipeline = make_pipeline(FeatureSelector(**options), LogisticRegression()).set_output(transform="pandas").fit(X, y)
    assert pipeline[-1].feature_names_in_.tolist() == ["b", "g"]
    assert pipeline.score(X, y) > 0.95


@pytest.mark.parametrize(
    ("options", "message"),
    [({"k": 1, "fdr": 0.1}, "k or fdr"), ({"k": 4}, "k is 4"), ({"index": "cmi", "fdr": 0.1}, "takes no fdr")],
)
def test_clashing_parameters_are_refused(rng, options, message):
    with pytest.raises(ValueError, match=message):
        FeatureSelector(**options).fit(rng.normal(size=(10, 3)), np.arange(10) % 2)


@pytest.mark.parametrize("index", ["pearson", "gram-schmidt"])
def test_its_result_names_the_features(rng, index):
    X = pd.DataFrame(rng.normal(size=(30, 3)), columns=list("abc"))
    assert FeatureSelector(index).fit(X, X.b).result_.features == ("a", "b", "c")
