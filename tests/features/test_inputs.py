import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import fastmcp as fm

UNIVARIATE = ["pearson", "s2n", "fisher", "mi", "mi-knn", "auc", "z", "t", "anova", "wilcoxon"]
INDICES = [*UNIVARIATE, "relief"]
LAYOUTS = {
    "fortran": np.asfortranarray,
    "float32": lambda X: X.astype("f4"),
    "float32 fortran": lambda X: X.astype("f4", order="F"),
    "integers": lambda X: X.astype("i2"),
    "big-endian": lambda X: X.astype(">f8"),
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
    "lists": np.ndarray.tolist,
    "pandas": pd.DataFrame,
    "nullable": lambda X: pd.DataFrame(X).astype({0: "Int64"}),
    "polars": lambda X: pl.DataFrame(X, orient="row"),
    "csr": sparse.csr_matrix,
    "coo": lambda X: sparse.coo_array(X.astype(int)),
}


@pytest.fixture
def data(rng):
    X = (rng.normal(size=(45, 11)) * 50).round() * (rng.random((45, 11)) < np.linspace(0.1, 1, 11))
    X[:, -1] += 30_000
    return X, np.where(rng.permutation(45) < 20, "ill", "well")


@pytest.mark.parametrize("index", INDICES)
def test_every_layout_gives_the_same_scores(data, index):
    X, y = data
    for name, convert in LAYOUTS.items():
        if index != "relief" or name not in ("csr", "coo"):
            np.testing.assert_allclose(fm.relevance(convert(X), y, index), fm.relevance(X, y, index), rtol=1e-10)


def test_repeated_sparse_entries_are_summed_without_touching_the_input():
    X = sparse.csc_array(([1.0, 2, 5, 1], [0, 0, 3, 4], [0, 4]), shape=(6, 1))
    y = [0, 0, 0, 1, 1, 1]
    assert fm.relevance(X, y) == pytest.approx(fm.relevance(X.toarray(), y))
    assert X.nnz == 4


def test_frames_keep_their_names(data):
    X, y = data
    names = list("abcdefghijk")
    for frame in (pd.DataFrame(X, columns=names), pl.DataFrame(X, schema=names, orient="row")):
        assert fm.screen(frame, pl.Series(y)).to_frame().feature.tolist() == names
        found = fm.forward_select(frame, pd.Series(y, dtype="category"))
        assert found.to_frame().feature.tolist() == [names[column] for column in found.order]


@pytest.mark.parametrize("index", INDICES)
@pytest.mark.parametrize(("scale", "offset"), [(2.0**-600, 0), (2.0**600, 0), (1, 1e12)])
def test_units_and_origin_do_not_matter(data, index, scale, offset):
    X, y = data
    for convert in (np.asarray, np.asfortranarray):
        np.testing.assert_allclose(
            fm.relevance(convert(X * scale + offset), y, index), fm.relevance(X, y, index), rtol=1e-11
        )


def test_sums_of_squares_do_not_cancel():
    singles = (1e4 + np.arange(6, dtype="f4"))[:, None].repeat(2, axis=1)
    assert fm.relevance(singles, [0, 0, 0, 1, 1, 1], "anova") == pytest.approx(13.5, rel=1e-14)
    far_apart = (np.arange(3) + np.c_[[0, 1e9, 3e9]]).reshape(9, 1)
    assert fm.relevance(far_apart, np.arange(9) // 3, "anova") == pytest.approx(7e18, rel=1e-14)


@pytest.mark.parametrize("index", [*INDICES, lambda X, y: -X[y == "ill"].std(0) / X.std(0)])
def test_constant_columns_score_lowest_and_change_nothing(data, index):
    X, y = data
    X[0] += 1
    padded = np.insert(X, [0, 5], [0.1, 0], axis=1)
    constant = np.isin(np.arange(13), [0, 6])
    for probes in (None, 60):
        found, alone = (fm.screen(each, y, index, probes=probes, fdr=0.5, rng=0) for each in (padded, X))
        np.testing.assert_array_equal(found.score[~constant], alone.score)
        np.testing.assert_array_equal(found.pvalue[~constant], alone.pvalue)
        assert found.score[constant].max() <= alone.score.min()
        assert found.pvalue[constant].tolist() == [1, 1]
    assert fm.screen(padded[:, constant], y, index, rng=0).pvalue.tolist() == [1, 1]


@pytest.mark.parametrize("index", ["t", "anova", "s2n", "pearson"])
def test_a_feature_that_is_the_class_is_selected(data, index):
    X, y = data
    X[:, 3] = y == "ill"
    found = fm.screen(X, y, index, rng=0)
    assert found.score.argmax() == 3
    assert found.selected[3]


@pytest.mark.parametrize("layout", ["C", "F"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_dense_input_is_not_copied(rng, layout, dtype):
    X, y = np.asarray(rng.random((1000, 8000), dtype), order=layout), np.arange(1000) % 2
    for work in (fm.screen, lambda *data, **options: fm.forward_select(*data, max_features=2, **options)):
        work(X, y, n_jobs=1)
        tracemalloc.start()
        work(X, y, n_jobs=1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < X.nbytes / 10


@pytest.mark.parametrize("index", INDICES)
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinite")])
def test_missing_values_are_located(data, index, value, word):
    X, y = data
    X[17, 4] = value
    for bad in (X, np.asfortranarray(X, "f4"), *([] if index == "relief" else [sparse.csr_array(X)])):
        with pytest.raises(ValueError, match=f"column 4 is {word} in row 17"):
            fm.relevance(bad, y, index)
    with pytest.raises(ValueError, match=f"column 'e' is {word} in row 17"):
        fm.screen(pd.DataFrame(X, columns=list("abcdefghijk")), y, index)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y": ["a"] * 45}, "single class"),
        ({"y": np.full(45, 0.5)}, "y is constant"),
        ({"y": np.r_[np.nan, np.ones(44)]}, r"y\[0\] is NaN"),
        ({"y": [0, 1]}, "differ in length"),
        *[({"y": list("abc") * 15, "index": i}, "two classes, but y holds 3") for i in ("t", "s2n", "auc", "pearson")],
        ({"y": np.arange(45) / 7, "index": "anova"}, "45 different values in 45 rows"),
        ({"y": np.arange(45).clip(3) / 7, "index": "anova"}, "42 different values"),
        ({"X": np.ones(45)}, r"shaped \(rows, features\)"),
        ({"X": np.ones((45, 0))}, "not be empty"),
        ({"X": np.ones((45, 2), complex)}, "real numbers"),
        ({"X": pd.DataFrame({"town": ["Cadiz"] * 45})}, "town"),
        *[
            ({"X": np.c_[[1e308, -1e308, 0] * 15], "index": i}, "wider than a float64")
            for i in ("pearson", "relief", "mi-knn")
        ],
        ({"X": [[1], [2]], "y": [0, 1]}, "too few rows"),
        ({"X": sparse.eye(45), "index": "relief"}, "dense"),
        ({"index": "gini"}, "valid names are pearson"),
        ({"index": "t", "task": "regression"}, "does not do regression"),
        ({"index": "t", "bins": 3}, "no option 'bins'"),
        ({"index": "z", "sd": 0}, "above 0"),
        ({"index": "z", "sd": [1, 2]}, "each of the 11 features"),
        ({"index": "mi", "bins": 1000}, "past the limit"),
        ({"index": lambda X, y: 1.0}, "one score for each"),
        ({"index": lambda X, y: X[0] * np.nan}, "is NaN"),
        ({"fdr": 0.1, "fwer": 0.1}, "not both"),
        ({"fdr": 5}, "between 0 and 1"),
        ({"probes": 10**12}, "past the limit"),
        ({"probe": "uniform"}, "unknown probe"),
    ],
)
def test_bad_input_names_its_cause(data, changes, message):
    with pytest.raises(ValueError, match=message):
        fm.screen(**dict(zip("Xy", data, strict=True)) | changes)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_dates_are_no_features(frame):
    X = frame({"x": [1.0, 3, 2, 4], "day": np.arange(4).astype("datetime64[D]")})
    with pytest.raises(ValueError, match=r"X\['day'\] must be an array of real numbers"):
        fm.relevance(X, [0, 0, 1, 1])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("convert", [pd.Categorical, pd.CategoricalIndex, lambda y: pd.DataFrame(y, dtype="category")])
@pytest.mark.parametrize(
    "call",
    [
        fm.relevance,
        lambda X, y, **task: fm.evaluate(fm.TopFeatures([1]), X, y, cv=2, rng=0, **task).values,
        lambda X, y, **task: fm.train_mlp(X, y, 1, max_iter=2, rng=0, **task).predict(X),
    ],
)
def test_categories_that_are_taken_as_numbers_give_a_warning(rng, convert, call):
    X, codes = rng.normal(size=(250, 3)), np.arange(250) % 25
    with pytest.warns(UserWarning, match="y is categorical"):
        guessed = call(X, convert(codes))
    np.testing.assert_array_equal(guessed, call(X, convert(codes), task="regression"))
    np.testing.assert_array_equal(guessed, call(X, pd.Categorical(codes, ordered=True)))
