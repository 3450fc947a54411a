"""Score tables, inputs and targets, in every container."""

import contextlib
import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from pyarrow import csv
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV

import fastmcp as fm
from fastmcp import plots

GRID = {"alpha": np.logspace(-1, 2, 4), "solver": ["svd"]}


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv, csv.read_csv])
def test_cv_results_read_back_from_csv(cubic, read):
    results = GridSearchCV(Ridge(), GRID, cv=3).fit(cubic[0][:, None], cubic[1]).cv_results_
    for table in pd.DataFrame(results), pd.DataFrame(results).drop(columns="params"):
        scores = fm.Scores.from_table(read(io.BytesIO(table.to_csv().encode())))
        assert scores.labels == tuple(f"alpha={alpha}, solver=svd" for alpha in (0.1, 1.0, 10.0, 100.0))
        assert scores.higher_is_better
        assert_allclose(scores.means, results["mean_test_score"])
    with pytest.raises(ValueError, match="do not apply to cv_results_"):
        fm.Scores.from_table(results, model="param_alpha")


def test_parameters_that_are_no_literals_still_label_their_candidates():
    params = ["{'model': SVC(C=2), 'k': None}", "{'score': <function f at 0x7f>}"]
    scores = fm.Scores.from_table({"params": params, "split0_test_score": [1, 2]})
    assert scores.labels == ("model=SVC(C=2), k=None", params[1])


def test_one_round_of_a_halving_search(cubic):
    search = HalvingGridSearchCV(Ridge(), GRID, cv=3, factor=2, random_state=0).fit(cubic[0][:, None], cubic[1])
    results = pd.DataFrame(search.cv_results_)
    second = results[results.iter == 1]
    assert_allclose(fm.Scores.from_table(second).means, second.mean_test_score)
    with pytest.raises(ValueError, match="give the rows of one round"):
        fm.Scores.from_table(results)


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_a_score_tables_rows_does_not_matter(frame, seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(2, 5, 2))
    model, repeat, fold = np.indices(values.shape).reshape(3, -1)
    long = {"v": values.ravel(), "m": model, "repeat": repeat, "fold": fold, "s": 2 * repeat + fold}
    order = rng.permutation(20)
    table = frame({name: each[order] for name, each in long.items()})
    for options in {"split": ["repeat", "fold"]}, {"split": "s", "repeats": 5}:
        scores = fm.Scores.from_table(table, value="v", model="m", **options)
        assert_array_equal(scores.values, values[list(scores.labels)])
    order = rng.permutation(10)
    wide = {"repeat": repeat[:10], "fold": fold[:10], "a": values[0].ravel(), "b": values[1].ravel()}
    with pytest.warns(UserWarning, match="is left out"):
        assert_array_equal(fm.select(frame({k: each[order] for k, each in wide.items()})).scores.values, values)


def test_ordered_categories_say_which_model_is_simplest():
    models = pd.Categorical(["big", "small"] * 3, ["small", "big"], ordered=True)
    table = pd.DataFrame({"m": models, "s": [0, 0, 1, 1, 2, 2], "v": [1.0, 1.2, 2.0, 1.9, 3.0, 3.1]})
    scores = fm.Scores.from_table(table.set_index("s"), value="v", model="m", split="s")
    assert (scores.labels, fm.select(scores, "one-se").choice) == (("small", "big"), "small")


def test_labels_beside_a_mapping_order_or_rename_its_models():
    table = {"a": [1, 2], "b": [5, 6]}
    assert fm.Scores.from_table(table, labels=["b", "a"]).means.tolist() == [5.5, 1.5]
    assert fm.Scores.from_table(table, labels=["y", "x"]).means.tolist() == [1.5, 5.5]


@pytest.mark.parametrize(
    "family", [fm.Linear([1, 2]), fm.TopFeatures([1, 2]), fm.Families({"ridge": fm.Estimators({1: Ridge()})})]
)
def test_the_container_of_a_data_set_does_not_matter(frame, rng, family):
    X = rng.normal(size=(30, 3))
    y, groups = X[:, 0] + rng.normal(size=30), np.arange(30) // 2
    options = {"cv": 3, "rng": 0, "n_jobs": 1}
    expected = fm.select_model(family, X, y, groups=groups, **options)
    table = frame(dict(zip("abc", X.T, strict=True)))
    for target in frame({"y": y}), frame({"y": y})["y"], np.ma.masked_invalid(y), y.tolist():
        pick = fm.select_model(family, table, target, groups=frame({"g": groups}), **options)
        assert_allclose(pick.scores.values, expected.scores.values)
    if not isinstance(family, fm.Families):
        table = frame(dict(zip("cba", X.T[::-1], strict=True)))
    assert_allclose(pick.model.predict(table), expected.model.predict(X))
    assert_allclose(
        plots.fit(pick.model, table, y, Figure().subplots()).lines[0].get_ydata(), expected.model.predict(X)
    )


READINGS = {
    "select_model": lambda X, y, **task: fm.select_model(fm.Linear([1]), X, y, cv=2, rng=0, **task).scores.values,
    "nested_cv": lambda X, y, **task: fm.nested_cv(fm.Linear([1]), X, y, outer=2, cv=2, rng=0, **task).error,
    "train_mlp": lambda X, y, **task: fm.train_mlp(X, y, 1, restarts=1, max_iter=3, rng=0, **task).loss,
    "relevance": fm.relevance,
    "screen": lambda X, y, **task: fm.screen(X, y, **task).pvalue,
    "forward_select": lambda X, y, **task: fm.forward_select(X, y, "cmi", probes=100, rng=0, **task).score,
}
SCREENING = ["relevance", "screen", "forward_select"]


@pytest.mark.parametrize("name", READINGS)
@pytest.mark.parametrize("dtype", [object, "category"])
def test_numbers_in_text_give_a_warning(rng, name, dtype):
    X, read = rng.normal(size=(60, 2)), READINGS[name]
    y = np.resize(rng.normal(size=56), 60).round(6)
    splits_classes = name in ("select_model", "nested_cv")
    outcome = pytest.raises(ValueError, match="too small to split") if splits_classes else contextlib.nullcontext()
    with pytest.warns(UserWarning, match="y holds 56 numbers as text.*task='regression'"), outcome:
        read(X, pd.Series(y).astype(str).astype(dtype))
    assert_array_equal(read(X, y.astype(str), task="regression"), read(X, y))
    read(X, np.resize(["1", "2", "3"], 60))


@pytest.mark.parametrize("name", READINGS)
def test_intervals_are_classes(rng, name):
    X, read = rng.normal(size=(60, 2)), READINGS[name]
    thirds = pd.qcut(X[:, 0] + rng.normal(size=60), 3)
    for y in thirds, pd.Series(thirds), list(thirds):
        assert_array_equal(read(X, y), read(X, thirds.codes, task="classification"))


@pytest.mark.parametrize("name", READINGS)
@pytest.mark.parametrize("make", [np.array, pd.Series, pl.Series, pa.array])
def test_three_codes_are_never_regressed_on_in_silence(rng, name, make):
    X, y, read = rng.normal(size=(60, 2)), make(np.arange(60) % 3), READINGS[name]
    if name in SCREENING:
        assert_array_equal(read(X, y), read(X, y, task="classification"))
    else:
        with pytest.warns(UserWarning, match="only 3 whole numbers.*task='classification'"):
            assert_array_equal(read(X, y), read(X, y, task="regression"))


@pytest.mark.parametrize("name", SCREENING)
@pytest.mark.parametrize("values", [[10, 20, 50], range(15), [0, 1, 2] * 19 + [3, 2, 1]])
def test_counts_are_never_taken_as_classes_in_silence(rng, name, values):
    X, y, read = rng.normal(size=(60, 2)), np.resize(values, 60), READINGS[name]
    with pytest.warns(UserWarning, match="taken as classes.*task='regression'"):
        assert_array_equal(read(X, y), read(X, pd.Categorical(y)))
