import operator
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, RepeatedKFold
from sklearn.tree import DecisionTreeRegressor

import fastmcp as fm
from fastmcp.selection.rules import RULES, read_rule

LONG = {"m": ["z", "a", "a", "z"], "s": [0, 1, 0, 1], "v": [1.0, 4.0, 3.0, 2.0]}
COLUMNS = {"value": "v", "model": "m", "split": "s"}


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame])
def test_wide_and_long_tables(frame):
    for scores in fm.Scores.from_table(frame({"z": [1, 2], "a": [3, 4]})), fm.Scores.from_table(frame(LONG), **COLUMNS):
        assert (scores.labels, scores.values.tolist()) == (("z", "a"), [[[1], [2]], [[3], [4]]])
        assert not scores.higher_is_better


def test_an_array_is_copied_and_cut_into_repeats():
    array = np.arange(12.0).reshape(2, 6)
    scores = fm.Scores.from_table(array, repeats=3, labels="ab", n_train=8, n_test=2, higher_is_better=True)
    array[:] = 0
    assert scores.values[1].tolist() == [[6, 7], [8, 9], [10, 11]]
    assert (scores.labels, scores.n_train, scores.n_test, scores.higher_is_better) == (("a", "b"), 8, 2, True)


def test_the_frame_of_scores_reads_back(cubic_scores):
    back = fm.Scores.from_table(cubic_scores.to_frame(), value="score", model="model", split=["repeat", "fold"])
    assert back.labels == cubic_scores.labels
    assert np.array_equal(back.values, cubic_scores.values)


def search(cubic, depths=(1, 2, 4, 5, 6), **options):
    cv = RepeatedKFold(n_splits=4, n_repeats=3, random_state=0)
    grid = GridSearchCV(DecisionTreeRegressor(random_state=0), {"max_depth": depths}, cv=cv, **options)
    return grid.fit(cubic[0][:, None], cubic[1])


def test_cv_results(cubic):
    results = search(cubic, (1, 3), scoring=["r2", "neg_max_error"], refit=False).cv_results_
    for table in results, pd.DataFrame(results):
        scores = fm.Scores.from_table(table, value="r2", repeats=3)
        assert (scores.labels, scores.higher_is_better, scores.loss) == (("max_depth=1", "max_depth=3"), True, "r2")
        assert scores.values[1, 2, 2] == results["split10_test_r2"][1]
        np.testing.assert_allclose(scores.means, results["mean_test_r2"])
    with pytest.raises(ValueError, match="one of r2, neg_max_error"):
        fm.Scores.from_table(results)


def test_refit_applies_a_rule_in_the_order_of_complexity(cubic):
    plain = search(cubic)
    assert fm.refit_rule("min")(plain.cv_results_) == plain.best_index_
    lax = fm.NonInferior(margin=0.5)
    expected = fm.select(fm.Scores.from_table(plain.cv_results_, n_train=3, n_test=1), lax).choice
    refit = pickle.loads(
        pickle.dumps(fm.refit_rule(lax, complexity=operator.itemgetter("max_depth"), n_train=3, n_test=1))
    )
    depth = search(cubic, (6, 5, 4, 2, 1), refit=refit).best_estimator_.max_depth
    assert f"max_depth={depth}" == expected
    assert depth < plain.best_params_["max_depth"]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning", "ignore:One or more of the test scores")
def test_a_failed_candidate_is_reported_and_passed_over(cubic):
    with pytest.warns(UserWarning, match="'0: alpha=-1' failed on 5 of 5 splits"):
        grid = GridSearchCV(Ridge(), {"alpha": [-1, 1, 1]}, refit=fm.refit_rule()).fit(cubic[0][:, None], cubic[1])
    assert grid.best_index_ == 1


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ([1, 2], {}, r"must be \(models, splits\)"),
        ([[1, np.nan]], {}, r"scores\[0, 1\] is NaN"),
        ({}, {}, "no models"),
        ({"a": [1], "b": [1, 2]}, {}, "one value for each model and split"),
        ([[1, 2, 3]], {"repeats": 2}, "not 2 repeats"),
        ([[1], [2]], {"labels": "aa"}, "2 different names"),
        ([[1]], {"n_train": 5}, "both n_train and n_test"),
        ([[1]], {"n_train": 0, "n_test": 1}, "above 0"),
        (LONG, {"value": "v"}, "needs all of"),
        (LONG | {"s": [0, 1, 0, 0]}, COLUMNS, "'z' has more than one score for split 0"),
        (LONG | {"s": [0, 1, 0, 2]}, COLUMNS, "'z' has no score for split 1"),
        ({"m": list("zza"), "s": [0, 1, 0], "v": [1, 2, 3]}, COLUMNS, "'a' has no score for split 1"),
        ({"params": [{}, {}], "split0_test_score": [1, 2], "n_resources": [9, 27]}, {}, "halving"),
    ],
)
def test_bad_tables_are_refused(table, options, message):
    with pytest.raises(ValueError, match=message):
        fm.Scores.from_table(table, **options)


def test_a_search_itself_gets_the_remedy(cubic):
    with pytest.raises(ValueError, match="give its cv_results_"):
        fm.Scores.from_table(search(cubic))


@pytest.mark.parametrize("method", ["tukey", "corrected-t"])
@pytest.mark.parametrize("rule", [*RULES, fm.OneStandardError(standard_error="corrected")])
def test_refit_refuses_at_once_just_the_rules_that_need_sizes(rng, rule, method):
    results = {"params": [{"a": 1}, {"a": 2}]} | {f"split{i}_test_score": rng.normal(size=2) for i in range(5)}
    rule = read_rule(rule, method)
    try:
        expected = fm.select(results, rule).choice
    except ValueError:
        with pytest.raises(ValueError, match="needs n_train and n_test"):
            fm.refit_rule(rule)
        assert fm.refit_rule(rule, n_train=4, n_test=1)(results) in (0, 1)
    else:
        assert f"a={1 + fm.refit_rule(rule)(results)}" == expected


@pytest.mark.parametrize("options", [{"repeats": 0}, {"complexity": "max_depth"}])
def test_refit_checks_its_options_at_once(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
        fm.refit_rule(**options)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame])
def test_columns_that_number_the_splits_are_no_models(rng, frame):
    values, (fold, repeat) = rng.normal(size=(2, 3, 4)), np.indices((4, 3)).reshape(2, -1)
    models = {"a": values[0, repeat, fold], "b": values[1, repeat, fold]}
    scores = fm.Scores.from_table(frame({"Fold": fold + 1, "repeat_id": repeat} | models))
    assert (scores.labels, scores.values.tolist()) == (("a", "b"), values.tolist())
    for keys in {"split": np.arange(12.0)}, {"Resample": [f"Fold{i}" for i in range(12)]}:
        assert np.array_equal(fm.Scores.from_table(frame(models | keys)).values, fm.Scores.from_table(models).values)
    assert fm.compare(pd.DataFrame({"fold": fold} | models)).labels == ("a", "b")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("split", [[0.5, 1.0, 2.0], [12, 15, 11], [0, 0, 0], [1, 2, 1]])
def test_a_model_may_be_called_split(split):
    assert fm.Scores.from_table({"split": split, "pooled": [9, 7, 8]}).labels == ("split", "pooled")


@pytest.mark.parametrize("keys", [{"fold": [0, 1, 3]}, {"seed": [42, 43, 44]}, {"run": [1, 2, 3]}])
def test_a_doubtful_column_is_named(keys):
    with pytest.warns(UserWarning, match=f"column '{next(iter(keys))}' is read as a model"):
        assert fm.Scores.from_table(keys | {"a": [0.1, 0.2, 0.3]}).labels == (*keys, "a")


def test_among_counts_a_column_that_counts_may_be_a_model():
    table = {"pooled": [4, 5, 3, 6], "split": [1, 0, 2, 3]}
    with pytest.warns(UserWarning, match="column 'split' is read as a"):
        assert fm.Scores.from_table(table).labels == fm.compare(pd.DataFrame(table)).labels == ("pooled", "split")


def test_a_direction_in_text_is_refused():
    with pytest.raises(ValueError, match="higher_is_better must be True or False"):
        fm.Scores.from_table(np.eye(3), higher_is_better="False")
