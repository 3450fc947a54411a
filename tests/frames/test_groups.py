"""What a frame says of its groups reaches the tests of groups."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import fastmcp as fm

DOSES = ["none", "low", "high"]
ROWS = np.repeat(DOSES[::-1], 4).tolist()
RESPONSE = [9.0, 8, 10, 9, 5, 6, 4, 5, 1, 2, 0, 1]
TESTS = [fm.compare, fm.anova, fm.kruskal, fm.friedman, fm.lilliefors, fm.brown_forsythe]


def test_a_frame_of_one_column_is_one_family(frame):
    p = frame({"p": [0.01, 0.04, 0.03]})
    assert_allclose(fm.adjust(p, "holm"), [[0.03], [0.06], [0.06]])
    assert_allclose(fm.adjust(p, "holm", axis=1), [[0.01], [0.04], [0.03]])


def test_a_doubtful_axis_of_adjustment_is_asked_for(frame):
    for p, rows in (frame({"p": [0.01, 0.04], "q": [0.03, 0.5]}), [0.02, 0.08]), ([[0.01], [0.04]], [0.01, 0.04]):
        with pytest.warns(UserWarning, match="axis=0") as caught:
            assert_allclose(fm.adjust(p)[:, 0], rows)
        assert caught[0].filename == __file__
        assert_allclose(fm.adjust(p, axis=-1)[:, 0], rows)
        assert_allclose(fm.adjust(p, axis=0)[:, 0], [0.02, 0.04])


def ordered_tables():
    table = pd.DataFrame({"dose": pd.Categorical(ROWS, [*DOSES, "unused"], ordered=True), "y": RESPONSE})
    arrow = pa.Table.from_pandas(table)
    enum = pl.DataFrame({"dose": pl.Series(ROWS, dtype=pl.Enum(DOSES)), "y": RESPONSE})
    mapping = {"dose": table.dose.array, "y": RESPONSE}
    chunked = pa.concat_tables([arrow[:5], arrow[5:]])
    backed = arrow.to_pandas(types_mapper=pd.ArrowDtype)
    return [table, table.set_index("dose"), table.set_index("dose").y, mapping, enum, arrow, chunked, backed]


@pytest.mark.parametrize("table", ordered_tables())
def test_ordered_categories_order_the_groups(table):
    result = fm.compare(table, "dunnett", value="y", group="dose")
    assert result.labels == tuple(DOSES)
    assert_array_equal(result.pvalue, fm.compare(np.reshape(RESPONSE, (3, 4))[::-1], "dunnett").pvalue)
    assert fm.compare(table, "t", value="y", group="dose").contrasts([-1, 0, 1]).estimate == 8


def test_an_ordered_index_orders_the_groups():
    by_dose = ordered_tables()[0].groupby("dose", sort=False, observed=True).y
    assert fm.compare(by_dose.apply(list)).labels == tuple(DOSES)
    for sizes in [4, 5, 6], pd.Series({"low": 5, "none": 6, "high": 4}), {"none": 6, "high": 4, "low": 5}:
        result = fm.compare_summary(by_dose.mean(), sizes, 1, 9)
        assert (result.labels, result.means.tolist(), result.sizes.tolist()) == (tuple(DOSES), [1, 5, 9], [6, 5, 4])


@pytest.mark.parametrize(
    ("name", "values"),
    [("subject", [1, 2, 3, 4]), ("Patient ID", [104, 101, 230, 7]), ("plot", [1, 2, 3, 4, 5, 6])],
)
def test_a_column_of_subjects_is_named(frame, rng, name, values):
    groups = {"before": rng.normal(size=len(values)), "after": rng.normal(size=len(values))}
    table = frame({name: values} | groups)
    with pytest.warns(UserWarning, match=f"column '{name}' is read as a group.*block="):
        assert fm.compare(table).labels == (name, "before", "after")
    assert fm.anova(table, block=name).pvalue == pytest.approx(stats.ttest_rel(*groups.values()).pvalue)


def test_a_column_that_is_left_out_is_named_unless_it_counts_in_order(frame):
    groups = {"whole": [1.5, 2.5, 2.0, 3.5], "ground": [2.5, 3.0, 4.5, 4.0]}
    with pytest.warns(UserWarning, match="column 'split' is left out"):
        assert fm.compare(frame({"split": [2, 1, 4, 3]} | groups)).labels == tuple(groups)
    assert fm.compare(frame({"split": [1, 2, 3, 4]} | groups)).labels == tuple(groups)
    assert fm.compare(frame({"patient": [3, 9, 4, 4], "control": [1, 2, 3, 4]})).labels == ("patient", "control")


@pytest.fixture
def animals(rng):
    keys = {"g": np.tile(list("abc"), 8), "sex": np.repeat(list("fm"), 12)}
    return pd.DataFrame(keys | {"mass": rng.normal(size=24), "size": rng.normal(size=24)})


@pytest.mark.parametrize("rows", [24, 22, 6])
def test_groups_that_are_frames_give_a_test_for_each_column(animals, frame, rows):
    by_group = animals[:rows].groupby("g")
    parts = [part[["mass", "size"]] for _, part in by_group]
    expected = stats.f_oneway(*(part.to_numpy() for part in parts)).pvalue
    parts[1] = parts[1][["size", "mass"]]
    parts = [frame(part.to_dict("list")) for part in parts]
    whole = animals[:rows].drop(columns="sex").groupby("g")
    for data in parts, dict(zip("abc", parts, strict=True)), by_group[["mass", "size"]], whole:
        assert_allclose(fm.anova(data).pvalue, expected)
    assert_allclose(fm.anova([frame(part[["mass"]].to_dict("list")) for _, part in by_group]).pvalue, expected[0])


@pytest.mark.parametrize("test", TESTS)
def test_a_groupby_gives_its_groups(animals, test):
    expected = test({name: animals.mass[animals.g == name].to_numpy() for name in "abc"})
    for grouped in animals.groupby("g").mass, animals.groupby(["g"])[["mass"]], animals.mass.groupby(animals.g):
        assert_array_equal(test(grouped).pvalue, expected.pvalue)
        assert fm.compare(grouped).labels == ("a", "b", "c")


def test_the_key_of_a_groupby_is_no_column_of_values(rng):
    table = pd.DataFrame({"dose": [1, 2, 3] * 4, "y": rng.normal(size=12)})
    expected = stats.f_oneway(*table.y.to_numpy().reshape(4, 3).T).pvalue
    for key in "dose", table.dose, [table.dose], pd.Grouper(key="dose"):
        for as_index in True, False:
            assert fm.anova(table.groupby(key, as_index=as_index)).pvalue.item() == pytest.approx(expected)


def test_an_absent_row_is_as_a_nan(frame, rng):
    values = rng.normal(size=(3, 6))
    long = {"y": values.ravel(), "g": np.repeat(list("abc"), 6), "b": np.tile(range(6), 3)}
    table = frame({name: np.delete(each, 8) for name, each in long.items()})
    found = fm.friedman(table, value="y", group="g", block="b", nan_policy="omit")
    assert found.pvalue == pytest.approx(stats.friedmanchisquare(*np.delete(values, 2, axis=1)).pvalue)
    with pytest.raises(ValueError, match="block 2 is incomplete"):
        fm.friedman(table, value="y", group="g", block="b")


def test_several_columns_or_index_levels_give_the_cells(animals, frame):
    cells = {key: part.mass.to_numpy() for key, part in animals.groupby(["sex", "g"])}
    indexed = animals.set_index(["sex", "g"])
    for table in frame(animals.to_dict("list")), indexed, animals.set_index("g"), indexed.mass:
        result = fm.compare(table, value="mass", group=["sex", "g"])
        assert result.labels == tuple(cells)
        assert result.omnibus.pvalue == pytest.approx(stats.f_oneway(*cells.values()).pvalue)
    assert fm.compare(indexed.mass, group="g").labels == ("a", "b", "c")
    animals["sex"] = pd.Categorical(animals.sex, ["m", "f"], ordered=True)
    assert fm.compare(animals, value="mass", group=["sex", "g"]).labels[2:4] == (("m", "c"), ("f", "a"))


@pytest.mark.parametrize("test", TESTS)
def test_a_mask_inside_lists_is_a_nan(rng, test):
    values = rng.normal(size=(2, 3, 7))
    values[0, 1, 2] = 99
    masked, holed = np.ma.masked_equal(values, 99), np.where(values == 99, np.nan, values)
    for data in list(masked), [list(table) for table in masked], {i: list(masked[:, i]) for i in range(3)}:
        assert_array_equal(test(data, nan_policy="omit").pvalue, test(holed, nan_policy="omit").pvalue)
        with pytest.raises(ValueError, match="is NaN"):
            test(data)


MASKED = np.ma.masked_array([0, 1, 1, 0], [0, 0, 1, 0])
NULL_CATEGORY = pa.chunked_array([pa.array(["a", "b", None, "a"]).dictionary_encode()])


@pytest.mark.parametrize(
    "call",
    [
        lambda: fm.mcnemar(MASKED, [0, 1, 1, 0], [0, 1, 0, 0]),
        lambda: fm.mcnemar([0, 1, 1, 0], [0, 1, 0, 0], MASKED),
        lambda: fm.mcnemar([0, 1, 1, 0], [0, 1, 0, 0], list(MASKED)),
        lambda: fm.mcnemar(["a", "b", np.nan, "a"], list("abba"), list("abab")),
        lambda: fm.mcnemar(NULL_CATEGORY, list("abba"), list("abab")),
        lambda: fm.pairwise_mcnemar([0, 1, 1, 0], {"a": [0, 1, 0, 0], "b": MASKED}),
        lambda: fm.adjust([MASKED, MASKED]),
        lambda: fm.error_rate([MASKED], 5),
        lambda: fm.compare_summary([MASKED], 5, 1, 9),
        lambda: fm.compare(pa.table({"y": [1, 2, 3, 4], "g": NULL_CATEGORY}), value="y", group="g"),
        lambda: fm.Scores.from_table([MASKED, MASKED]),
        lambda: fm.polyfit([1, 2, 3, 4], [MASKED], 1),
        lambda: fm.relevance([MASKED] * 4, [0, 0, 1, 1]),
        lambda: fm.relevance(np.eye(4), MASKED),
        lambda: fm.evaluate(fm.Linear([1]), [MASKED] * 4, [1, 2, 3, 4.5]),
        lambda: fm.evaluate(fm.Linear([1]), np.eye(4), [1, 2, 3, 4.5], groups=MASKED),
        lambda: fm.FeatureSelector(k=1).fit(np.eye(4), MASKED),
        lambda: fm.SelectingRegressor().fit(MASKED[:, None], [1, 2, 3, 4.5]),
    ],
)
def test_what_is_masked_or_null_is_never_read(call):
    with pytest.raises(ValueError, match="NaN"):
        call()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("test", TESTS)
def test_neither_the_container_nor_the_order_of_rows_matters(test, seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(3, 8))
    wide = dict(zip("abc", values, strict=True))
    expected = test(values).pvalue
    for make in list, np.ma.masked_invalid, pd.Series, pl.Series, pa.array:
        for data in [make(each) for each in values], {name: make(each) for name, each in wide.items()}:
            assert_array_equal(test(data).pvalue, expected)
    long = pd.DataFrame({"y": values.ravel(), "g": np.repeat(list("abc"), 8), "b": np.tile(range(8), 3)})
    long = long.astype({"g": pd.CategoricalDtype(list("abc"), ordered=True)}).sample(frac=1, random_state=seed)
    enum = pl.DataFrame(long.to_dict("list")).cast({"g": pl.Enum(list("abc"))})
    for table in long, enum, pa.Table.from_pandas(long), dict(long):
        found = test(table, value="y", group="g", block="b" if test is fm.friedman else None)
        assert_allclose(found.pvalue, expected, rtol=1e-10)
    for make in pd.DataFrame, pl.DataFrame, pa.table:
        order = rng.permutation(8)
        assert_allclose(test(make({name: each[order] for name, each in wide.items()})).pvalue, expected, rtol=1e-10)


def test_summaries_are_read_by_their_labels(animals):
    by_group = animals[:22].groupby("g")
    expected = fm.compare(by_group.mass)
    means, sizes = by_group.mass.mean(), by_group.size()
    mse = (by_group.mass.var() * (sizes - 1)).sum() / 19
    for each in (means, sizes[::-1]), (means.to_frame(), sizes[::-1].to_frame()), (dict(means), sizes.tolist()):
        assert_allclose(fm.compare_summary(*each, mse, 19).pvalue, expected.pvalue)
    for given in sizes, sizes.tolist():
        turned = fm.compare_summary(dict(means), given, mse, 19, labels=["c", "b", "a"])
        assert turned.labels == ("c", "b", "a")
        assert_allclose(turned.pvalue, expected.pvalue[::-1, ::-1])
    for given in sizes[::-1], dict(zip("zyx", sizes[::-1], strict=True)):
        assert_allclose(fm.compare_summary(means, given, mse, 19, labels=list("xyz")).pvalue, expected.pvalue)
    with pytest.warns(UserWarning, match="gives the name 'b' to another mean"):
        fm.compare_summary(means, 7, mse, 19, labels=list("bcd"))
    with pytest.warns(UserWarning, match="only the keys are used"):
        fm.compare_summary(means, 7, mse, 19, labels={"a": "x", "b": "y", "c": "z"})


def test_a_frame_of_means_is_a_batch(frame):
    result = fm.compare_summary(frame({"a": [1, 2], "b": [4, 8]}), {"b": 3, "a": 5}, 1, 9)
    assert (result.labels, result.means.tolist(), result.sizes[0].tolist()) == (("a", "b"), [[1, 4], [2, 8]], [5, 3])


def test_weights_are_read_by_their_labels(frame):
    result = fm.compare(dict(zip(DOSES[::-1], np.reshape(RESPONSE, (3, 4)), strict=True)), "t")
    by_row = {"none": [-1, 0, -1], "low": [0, -1, 1], "high": [1, 1, 0]}
    assert result.contrasts(frame(by_row)).estimate.tolist() == [8, 4, 4]
    named = pd.DataFrame(by_row, index=["trend", "top", "bottom"])
    for weights in named, named.T:
        found = result.contrasts(weights)
        assert (found.labels, found.estimate.tolist()) == (("trend", "top", "bottom"), [8, 4, 4])


HUGE = np.broadcast_to(np.float32(1), (6 * 10**8,))
PAIR = {"a": [1, 2], "b": [3, 5]}


@pytest.mark.parametrize(
    "call",
    [
        lambda: fm.compare({"a": HUGE, "b": HUGE}),
        lambda: fm.compare({"a": range(10**30), "b": [1, 2]}),
        lambda: fm.anova([range(10**10), range(5)]),
        lambda: fm.kruskal([HUGE, HUGE]),
        lambda: fm.friedman([[HUGE, HUGE]]),
        lambda: fm.compare([[[0] * 1000] * 1000] * 2000),
        lambda: fm.compare({"a": [[0] * 10**4] * 10**5, "b": [[0]] * 10**5}),
        lambda: fm.compare(dict.fromkeys(range(5001), range(10**5))),
        lambda: fm.compare(dict.fromkeys(range(5000), np.broadcast_to(1, (100, 1000)))),
        lambda: fm.compare({"v": range(10**10), "g": range(10**10)}, value="v", group="g"),
        lambda: fm.compare({"v": [1, 2], "g": range(10**10)}, value="v", group="g"),
        lambda: fm.compare(pd.DataFrame(np.broadcast_to(np.int8(1), (6 * 10**8, 2)), copy=False)),
        lambda: fm.compare(range(10**10)),
        lambda: fm.lilliefors(range(10**10)),
        lambda: fm.compare_summary(range(10**10), 5, 1, 9),
        lambda: fm.compare_summary({"a": HUGE, "b": HUGE}, 5, 1, 9),
        lambda: fm.compare_summary([1, 2], HUGE, 1, 9),
        lambda: fm.compare_summary([1, 2], 5, HUGE, 9),
        lambda: fm.compare_summary([1, 2], 5, 1, 9, labels=range(10**10)),
        lambda: fm.compare(PAIR, "t").contrasts(range(10**10)),
        lambda: fm.pairwise_mcnemar(HUGE, {"a": HUGE, "b": HUGE}),
    ],
)
def test_what_is_too_large_is_refused_before_it_is_converted(call):
    fm.compare(PAIR, "t")
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=r"past the limit|the shape|in length|different names|one weight"):
            call()
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: fm.compare(fm.Scores.from_table(PAIR), value="score"), "name columns of a frame"),
        (lambda t: fm.compare(PAIR, block="a"), "needs both value= and group="),
        (lambda t: fm.compare(t, blocked="sex"), "block= names a column"),
        (lambda t: fm.compare(t.groupby("g"), value="mass"), "do not apply to a groupby"),
        (lambda t: fm.compare(pl.DataFrame(t.to_dict("list")).group_by("g")), "give the frame itself"),
        (lambda t: fm.compare(t, block="g"), "block 'a' has several rows"),
        (lambda t: fm.compare(t, value="mass", group="mass"), "named twice"),
        (lambda t: fm.compare([t[["mass", "size"]], t[["mass"]]]), "frames with different columns"),
        (lambda t: fm.compare(pd.Series([[1, 2], [3, 4], [5, 7]], list("aba"))), "more than one entry named 'a'"),
        (lambda t: fm.compare(pl.LazyFrame(PAIR)), "collect"),
        (lambda t: fm.compare(t, value="mass", group="g", blocked=t.sex), "block= names a column"),
        (lambda t: fm.compare(t.assign(g=t.g.map(list)), value="mass", group="g"), "'g' must hold numbers or levels"),
        (lambda t: fm.compare({"a": [10**400, 1], "b": [1, 2]}), "'a' must be an array of real numbers"),
        (lambda t: fm.compare_summary([1, 2], 5, 1, 8, labels={"a", "b"}), "a set, which has no order"),
        (lambda t: fm.compare_summary([1, 2], 5, 1, 8, labels=2), "2 different names"),
        (lambda t: fm.compare_summary([1, 2], 5, 1, 8, labels=[["a"], ["b"]]), "2 different names"),
    ],
)
@pytest.mark.filterwarnings("ignore:Determining the column names")
def test_what_does_not_apply_is_refused(animals, call, message):
    with pytest.raises(ValueError, match=message):
        call(animals)


def test_blocks_that_change_nothing_give_a_warning(rng):
    with pytest.warns(UserWarning, match="always for blocks"):
        fm.friedman(PAIR, blocked=False)
    with pytest.warns(UserWarning, match="no effects of blocks"):
        fm.lilliefors(rng.normal(size=(2, 5)), blocked=True)


def test_a_set_serves_as_labels_where_its_order_is_harmless_or_fixed():
    named = fm.compare_summary({"a": 1, "b": 2}, 5, 1, 8, labels={"a", "b"})
    assert dict(zip(named.labels, named.means, strict=True)) == {"a": 1, "b": 2}
    with pytest.warns(UserWarning, match="a set, which has no order"):
        assert fm.compare_summary([5, 7], 5, 1, 8, labels={1, 2}).labels == (1, 2)
