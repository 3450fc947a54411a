import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from fastmcp import FeatureSelector, relevance


@pytest.mark.filterwarnings("ignore:No features were selected", "ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "selector",
    [
        FeatureSelector(),
        FeatureSelector("relief", k=1),
        FeatureSelector("cmi"),
        FeatureSelector("kruskal", nan_policy="omit"),
        FeatureSelector(adjust="max-t", resamples=99),
    ],
    ids=str,
)
def test_scikit_learns_checks_pass(selector):
    assert {check["status"] for check in check_estimator(selector)} <= {"passed", "skipped"}


@pytest.mark.parametrize(
    "options",
    [
        {"fwer": 0.001},
        {"index": "s2n", "fdr": 0.002, "random_state": np.random.RandomState(0)},
        {"index": "welch", "fwer": 0.001, "adjust": "max-t-stepdown", "random_state": 0},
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


def test_it_omits_missing_values_and_never_keeps_an_untested_feature(rng):
    X, y = pd.DataFrame(rng.normal(size=(60, 4)), columns=list("abcd")), np.arange(60) % 3
    X = X.assign(a=np.nan, c=(X.c + 2 * y).where(X.index > 4))
    best, screened = (FeatureSelector(nan_policy="omit", **each).fit(X, y) for each in ({"k": 3}, {"fwer": 0.001}))
    assert best.get_feature_names_out().tolist() == ["b", "c", "d"]
    assert screened.result_.post_hoc(X, y).levels == ("c",)
    np.testing.assert_array_equal(screened.transform(X), X[["c"]])
    assert FeatureSelector(k=4, nan_policy="omit").fit(X, y).get_feature_names_out().tolist() == ["b", "c", "d"]


@pytest.mark.parametrize("classes", [[0.0, 1.0], ["ill", "well"]])
def test_it_omits_rows_without_a_target(rng, classes):
    X, y = rng.normal(size=(20, 4)), pd.Series(classes * 10).where(np.arange(20) > 2)
    np.testing.assert_allclose(FeatureSelector(k=1, nan_policy="omit").fit(X, y).scores_, relevance(X[3:], y[3:]))


def test_known_standard_deviations_go_with_the_columns_of_their_names():
    X, y = pd.DataFrame({"a": [0, 0, 2, 2], "b": [0, 0, 6, 6]}), [0, 0, 1, 1]
    selector = FeatureSelector("z", k=1, sd=pd.Series({"b": 12, "a": 1})).fit(X, y)
    assert selector.scores_ == pytest.approx([2, 0.5])
    assert selector.get_feature_names_out().tolist() == ["a"]
