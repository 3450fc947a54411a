"""Text and categorical inputs."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import fastmcp as fm
from fastmcp import plots

EFFECTS = {"clay": 0.0, "loam": 3.0, "sand": -2.0}
FAMILIES = [fm.Linear([2]), fm.Linear([2], ridge=1), fm.Polynomial([2]), fm.RBF([5]), fm.MLP([2], restarts=1)]


@pytest.fixture
def plots_of_land(rng):
    soil, rain = rng.choice(list(EFFECTS), 90).tolist(), rng.normal(size=90)
    return {"soil": soil, "rain": rain}, rain + [EFFECTS[each] for each in soil] + rng.normal(0, 0.1, 90)


def refitted(family, X, y):
    return fm.select_model(family, X, y, cv=2, rng=0).model


@pytest.mark.parametrize("family", FAMILIES)
def test_levels_are_their_indicators(frame, plots_of_land, family):
    columns, y = plots_of_land
    baseline = isinstance(family, fm.Polynomial) or family == fm.Linear([2])
    numbers = np.c_[pd.get_dummies(columns["soil"], drop_first=baseline), columns["rain"]]
    twin = fm.Linear([numbers.shape[1]], ridge=family.ridge) if isinstance(family, fm.Linear) else family
    pick, expected = fm.select_model(family, frame(columns), y, rng=0), fm.select_model(twin, numbers, y, rng=0)
    assert_allclose(pick.scores.values, expected.scores.values, rtol=1e-9)
    assert not pick.scores.status.any()
    model = pickle.loads(pickle.dumps(pick.model))
    shuffled = frame({"other": y[:2], "rain": columns["rain"][:2], "soil": columns["soil"][:2]})
    assert_allclose(model.predict(shuffled), expected.model.predict(numbers[:2]))
    assert_allclose(fm.virtual_loo(model, frame(columns), y), fm.virtual_loo(expected.model, numbers, y))
    assert_allclose(
        plots.fit(model, frame(columns), y, Figure().subplots()).lines[0].get_ydata(), expected.model.predict(numbers)
    )


CONTAINERS = {
    "category": lambda soil, rain: pd.DataFrame({"s": pd.Categorical(soil, ["peat", *EFFECTS]), "r": rain}),
    "string": lambda soil, rain: pd.DataFrame({"s": pd.array(soil, "string"), "r": rain}),
    "codes": lambda soil, rain: pd.DataFrame({"s": pd.Categorical([len(s) + ord(s[0]) for s in soil]), "r": rain}),
    "enum": lambda soil, rain: pl.DataFrame({"s": pl.Series(soil, dtype=pl.Enum(list(EFFECTS)[::-1])), "r": rain}),
    "polars": lambda soil, rain: pl.DataFrame({"s": pl.Series(soil, dtype=pl.Categorical), "r": rain}),
    "dictionary": lambda soil, rain: pa.table({"s": pa.array(soil).dictionary_encode(), "r": rain}),
    "objects": lambda soil, rain: np.array([soil, rain], object).T,
    "rows": lambda soil, rain: list(zip(soil, rain.tolist(), strict=True)),
}


@pytest.mark.parametrize("make", CONTAINERS.values(), ids=CONTAINERS)
def test_every_container_gives_the_same_fit(plots_of_land, make):
    columns, y = plots_of_land
    X = make(*columns.values())
    design = np.c_[pd.get_dummies(columns["soil"]), columns["rain"]]
    assert_allclose(refitted(fm.Linear([2]), X, y).predict(X), design @ np.linalg.lstsq(design, y, rcond=None)[0])


def test_a_column_enters_whole_and_names_its_terms(plots_of_land):
    columns, y = plots_of_land
    table = refitted(fm.Linear([1]), pd.DataFrame(columns), y).to_frame()
    assert table.term.tolist() == ["constant", "soil=loam", "soil=sand"]
    model = refitted(fm.Linear([1]), columns["soil"], y)
    assert_allclose(model.predict(["sand"]), y[np.equal(columns["soil"], "sand")].mean())
    with pytest.raises(ValueError, match="features goes up to 3, but X has 2 columns"):
        refitted(fm.Linear([3]), pd.DataFrame(columns), y)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("rare", ["chalk", "silt"])
def test_a_level_of_the_test_rows_alone_does_not_touch_the_fit(plots_of_land, family, rare):
    X, y = pd.DataFrame(plots_of_land[0]), plots_of_land[1]
    X.loc[85:, "soil"] = rare
    split = [(np.arange(60), np.arange(60, 90))]
    seen = []

    def of_model(model, X, y):
        seen.append(model)
        assert np.asarray(X)[0, 0] in EFFECTS
        return np.abs(model.predict(X) - y).mean()

    compiled = fm.evaluate(family, X, y, cv=split, loss="mae", rng=0)
    assert_allclose(compiled.values, fm.evaluate(family, X, y, cv=split, loss=of_model, rng=0).values, rtol=1e-6)
    assert not compiled.status.any()
    fm.evaluate(family, pd.DataFrame(plots_of_land[0]), y, cv=split, loss=of_model, rng=0)
    assert_array_equal(seen[0].predict(X[:60]), seen[1].predict(X[:60]))


def test_a_new_level_warns_and_is_a_mixture(frame, plots_of_land):
    model = refitted(fm.Linear([2]), frame(plots_of_land[0]), plots_of_land[1])
    with pytest.warns(UserWarning, match=r"X\['soil'\] has the level 'peat', which the model was not fitted on"):
        *known, new = model.predict(frame({"soil": [*EFFECTS, "peat"], "rain": [0.5] * 4}))
    assert new == pytest.approx(np.mean(known))


def test_a_level_that_was_read_as_a_number_is_found(rng):
    model = refitted(fm.Linear([1]), pd.DataFrame({"doors": ["2", "4", "5+"] * 9}), [1.0, 2.5, 7.0] * 9)
    assert_allclose(model.predict(pd.DataFrame({"doors": [4, 2]})), [2.5, 1])


def test_a_missing_level_is_refused(frame, plots_of_land):
    columns, y = plots_of_land
    model = refitted(fm.Linear([2]), frame(columns), y)
    holed = frame(columns | {"soil": [*columns["soil"][:-1], None]})
    for call in lambda: model.predict(holed), lambda: refitted(fm.Linear([2]), holed, y):
        with pytest.raises(ValueError, match=r"X\['soil'\] is NaN or missing in row 89; drop such rows"):
            call()


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([f"row {i}" for i in range(40)], "has 40 different texts in 40 rows"),
        ([*map(str, range(20)), "n/a", *map(str, range(19))], "holds numbers, but also the text 'n/a'"),
    ],
)
def test_text_that_is_no_factor_is_refused(rng, column, message):
    with pytest.raises(ValueError, match=message):
        refitted(fm.RBF([2]), pd.DataFrame({"a": column}), rng.normal(size=40))


def test_numbers_stay_numbers(rng):
    x, y = np.arange(40) % 4, rng.normal(size=40)
    for family, column in (
        (fm.Linear([1]), x.astype(str)),
        (fm.Linear([1]), pd.Categorical(x, ordered=True)),
        (fm.Polynomial([1]), pd.Categorical(x)),
    ):
        assert_allclose(refitted(family, pd.DataFrame({"x": column}), y).coefficients, np.polyfit(x, y, 1)[::-1])


def test_joined_families_and_nested_cv(plots_of_land):
    X, y = pd.DataFrame(plots_of_land[0]), plots_of_land[1]
    pipeline = make_pipeline(
        make_column_transformer((OneHotEncoder(), ["soil"]), remainder="passthrough"), LinearRegression()
    )
    both = fm.Families({"ours": fm.Linear([2]), "theirs": fm.Estimators({1: pipeline})})
    ours, theirs = fm.evaluate(both, X, y, cv=3, rng=0, n_jobs=1).values
    assert_allclose(ours, theirs)
    joined = fm.Families({"a": fm.Linear([1]), "b": fm.Polynomial([1])})
    errors = [fm.nested_cv(each, X, y, cv=3, rng=0, n_jobs=1).error for each in (both, joined, fm.Linear([2]))]
    assert_allclose(errors, errors[0])


def test_scikit_learns_estimators_take_them(frame, plots_of_land):
    X, y = frame(plots_of_land[0]), plots_of_land[1]
    regressor = fm.SelectingRegressor(fm.Linear([2]), random_state=0).fit(X, y)
    assert_allclose(regressor.predict(X), refitted(fm.Linear([2]), X, y).predict(X))
    classifier = fm.SelectingClassifier(fm.MLP([2], decay="auto"), cv=3, loss="log-loss", random_state=0).fit(X, y > 1)
    assert np.mean((classifier.predict_proba(X)[:, 1] > 0.5) == (y > 1)) > 0.9
    assert regressor.n_features_in_ == 2
