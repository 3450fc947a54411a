"""Rows of pandas objects are paired by their labels, or by position with a warning."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.linear_model import Ridge

import fastmcp as fm
from fastmcp import plots

ROWS = 24
LINEAR = fm.Linear([1, 2])
INDEXES = {
    "text": pd.Index([f"s{row}" for row in range(ROWS)]),
    "named": pd.RangeIndex(ROWS, name="subject"),
    "dates": pd.date_range("2001-01-01", periods=ROWS),
    "levels": pd.MultiIndex.from_product([list("abcd"), range(6)], names=["site", "subject"]),
}
# Each takes a table, and a copy of it whose rows may be in another order.
CALLS = {
    "compare": lambda t, s: fm.compare({"a": t.a, "b": s.b}, blocked=True).pvalue[0, 1],
    "anova": lambda t, s: fm.anova([t[["a", "b"]], s[["a", "b"]] ** 2], blocked=True).pvalue,
    "friedman": lambda t, s: fm.friedman([t.a, s.b, s.y]).pvalue,
    "long": lambda t, s: fm.anova({"y": t.y, "g": s.k}, value="y", group="g").pvalue,
    "summary": lambda t, s: fm.compare_summary(t[["a", "b"]], 5, s.y**2, 8).pvalue[:, 0, 1],
    "mcnemar": lambda t, s: fm.mcnemar(t.k, s.k, t[["a"]] > 0).statistic,
    "pairwise": lambda t, s: fm.pairwise_mcnemar(t.k, s[["a", "y"]] > 0).means,
    "error_rate": lambda t, s: fm.error_rate(t.k, s[["g"]] + 1).rate,
    "error_rates": lambda t, s: fm.error_rate(t[["k", "g"]], s[["g", "k"]] + 1).rate,
    "from_table": lambda t, s: fm.Scores.from_table({"a": t.a, "b": s.b}).values,
    "listed scores": lambda t, s: fm.Scores.from_table([t.a, s.b]).values,
    "select": lambda t, s: fm.select({"a": t.a, "b": s.b}).scores.values,
    "evaluate": lambda t, s: fm.evaluate(LINEAR, t[["a", "b"]], s.y, rng=0).values,
    "groups": lambda t, s: fm.evaluate(LINEAR, t[["a", "b"]], t.y, groups=s[["g"]], rng=0).values,
    "select_model": lambda t, s: fm.select_model(LINEAR, t[["a", "b"]], s[["y"]], rng=0).model.coefficients,
    "nested_cv": lambda t, s: fm.nested_cv(LINEAR, t[["a", "b"]], s.y, outer=2, groups=s.g, rng=0).error,
    "polyfit": lambda t, s: fm.polyfit(t[["a"]], s.y, 1, weights=s.b**2).coefficients,
    "train_mlp": lambda t, s: fm.train_mlp(t.a, s.y, 1, restarts=1, max_iter=5, rng=0).loss,
    "virtual_loo": lambda t, s: fm.virtual_loo(Ridge().fit(t[["a"]], t.y), t[["a"]], s.y),
    "own loo": lambda t, s: fm.virtual_loo(
        fm.select_model(LINEAR, t[["a", "b"]], t.y, rng=0).model, t[["a", "b"]], s.y
    ),
    "relevance": lambda t, s: fm.relevance(t[["a", "b"]], s.y),
    "screen": lambda t, s: fm.screen(t[["a", "b"]], s.k).pvalue,
    "forward_select": lambda t, s: fm.forward_select(t[["a", "b"]], s.y).score,
    "stability": lambda t, s: fm.stability(t[["a", "b"]], s.y, resamples=5, rng=0).se,
    "selector": lambda t, s: fm.FeatureSelector(k=1).fit(t[["a", "b"]], s.y).scores_,
    "regressor": lambda t, s: (
        fm.SelectingRegressor(LINEAR, random_state=0).fit(t[["a", "b"]], s.y).predict(t[["a", "b"]])
    ),
    "plot": lambda t, s: plots.fit(fm.polyfit(t.a, t.y, 1), t.a, s.y, Figure().subplots()).lines[0].get_ydata(),
    "scenario": lambda t, s: fm.PowerScenario(t.a, s.g + 2, sd=s.b**2).sd,
}


@pytest.fixture
def table(rng):
    a, b, noise = rng.normal(size=(3, ROWS))
    return pd.DataFrame({"a": a, "b": b, "y": a + noise / 4, "k": (a + noise > 0) * 1, "g": np.arange(ROWS) // 3})


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_the_order_of_a_shared_index_does_not_matter(table, rng, call):
    expected = call(table, table)
    for index in INDEXES.values():
        labelled = table.set_axis(index)
        assert_allclose(call(labelled, labelled.iloc[rng.permutation(ROWS)]), expected, rtol=1e-12)


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_row_numbers_in_two_orders_stay_in_place_with_a_warning(table, rng, call):
    with pytest.warns(UserWarning, match="paired by position"):
        found = call(table, table.set_axis(rng.permutation(ROWS)))
    assert_allclose(found, call(table, table), rtol=1e-12)


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_indexes_that_share_nothing_go_by_position(table, call):
    assert_allclose(call(table, table.set_axis(table.index + ROWS)), call(table, table), rtol=1e-12)


def test_a_part_of_a_table_beside_a_fresh_index_goes_by_position(table, rng):
    part = table.iloc[rng.permutation(ROWS)[:16]]
    fresh = part.reset_index(drop=True)
    for call in CALLS["relevance"], CALLS["mcnemar"], CALLS["groups"]:
        assert_allclose(call(fresh, part), call(part, part))


def test_labels_that_cannot_settle_it_give_a_warning(table):
    dated = table.set_axis(INDEXES["dates"])
    repeated = table.set_axis(list("abcdefghijkl") * 2)
    for X, y in (dated[:-1], dated.y[1:]), (repeated, repeated.y[::-1]), (table.drop(3), table.y.drop(7)):
        with pytest.warns(UserWarning, match="X and y have different indexes"):
            assert_allclose(fm.relevance(X, y), fm.relevance(X, y.to_numpy()))
    with pytest.warns(UserWarning, match="paired by position"):  # the array could follow either order
        fm.friedman([dated.a, dated.b[::-1], dated.y.to_numpy()])
    with pytest.warns(UserWarning, match="paired by position"):
        fm.friedman([table.a[:-1], table.b[1:]])


@pytest.mark.parametrize("dropped", [["s5"], ["s5", "s9"]])
def test_a_block_that_one_series_lacks_is_incomplete(table, dropped):
    table.index = INDEXES["text"]
    groups = {"a": table.a.drop("s2"), "b": table.b.drop(dropped)}
    with pytest.raises(ValueError, match="block 's2' is incomplete: group 'a'"):
        fm.anova(groups, blocked=True)
    complete = table.drop(["s2", *dropped])
    found = fm.anova(groups, blocked=True, nan_policy="omit")
    assert found.pvalue == pytest.approx(stats.ttest_rel(complete.a, complete.b).pvalue)


def test_groups_of_an_index_are_paired_by_its_other_levels(table):
    series = table.y.set_axis(INDEXES["levels"])
    found = fm.friedman(series.sample(frac=1, random_state=1).groupby("site"))
    assert found.pvalue == pytest.approx(stats.friedmanchisquare(*series.to_numpy().reshape(4, 6)).pvalue)
    assert_allclose(fm.relevance(series.to_frame(), series.swaplevel().sort_index()), 1)


def test_known_deviations_are_found_by_the_features_names(table):
    found = fm.relevance(table[["a", "b"]], table.k, "z", sd=pd.Series({"b": 5, "a": 1}))
    assert_allclose(found, fm.relevance(table[["a", "b"]], table.k, "z", sd=[1, 5]))
