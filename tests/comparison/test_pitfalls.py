"""Small inputs that other libraries get wrong."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import fastmcp as fm
from fastmcp.comparison.procedure import PROCEDURES

METHODS = [name for name in PROCEDURES if name != "corrected-t"]
ON_RANKS = {"dunn", "nemenyi", "conover", "wilcoxon", "steel", "steel-dwass"}
PAIRS = np.triu_indices(3, 1)


def test_dunnett_is_deterministic():
    groups = [[2, 3, 4, 5], [5, 6, 7, 8], [7, 8, 9, 11], [4, 5, 6, 6]]
    first, second = (fm.compare(groups, "dunnett").pvalue for _ in range(2))
    assert_array_equal(first, second)
    assert_allclose(first[0, 1:], [0.0208672964, 0.000347069411, 0.205250020], rtol=1e-8)
    assert np.isnan(first[1, 2])


def test_sums_of_squares_do_not_cancel():
    for shifts in itertools.permutations([0, 1e9, 3e9]):
        assert fm.anova(np.add.outer(shifts, [0, 1, 2])).statistic == pytest.approx(7e18, rel=1e-14)


def test_two_close_groups_far_from_a_third_keep_their_difference():
    result = fm.compare([[0, 1, 2], 1e15 + np.array([0, 1, 1]), 1e15 + np.array([1, 1, 1])])
    assert result.difference[2, 1] == pytest.approx(1 / 3, rel=1e-14)


@pytest.mark.parametrize("unit", [1e-150, 1e150, 1e-300, 1e300])
def test_welch_in_any_units(unit):
    groups = unit * np.array([[1, 2, 3], [3, 4, 5], [6, 7, 8]])
    assert fm.anova(groups, equal_var=False).statistic == pytest.approx(114 / 7, rel=1e-13)


def test_ties_in_one_table_leave_the_others_alone():
    batch = {"a": [[1, 2, 3, 7], [1, 1, 1, 2]], "b": [[4, 5, 6, 8, 9, 10, 11, 12], [1, 2, 2, 2, 3, 3, 3, 3]]}
    expected = [stats.kruskal(a, b).pvalue for a, b in zip(*batch.values(), strict=True)]
    assert_allclose(fm.kruskal(batch).pvalue, expected, rtol=1e-13)


def test_tie_correction_does_not_overflow():
    groups = [[0] * 1500 + [1] * 500, [0] * 1400 + [1] * 600]
    assert fm.kruskal(groups).statistic == pytest.approx(12.53605015674, rel=1e-12)


@pytest.mark.parametrize("value", [2, 0.1])
@pytest.mark.parametrize("method", METHODS)
def test_all_values_equal(method, value):
    result = fm.compare([[value] * 3] * 2, method, blocked=method == "paired-t")
    assert (result.pvalue[0, 1], result.omnibus.pvalue, result.reject.any()) == (1, 1, False)


@pytest.mark.parametrize("method", sorted(set(METHODS) - ON_RANKS - {"williams"}))
def test_different_constants_differ(method):
    result = fm.compare([[3, 3, 3], [1, 1, 1], [3, 3, 3]], method, blocked=method == "paired-t")
    assert (result.pvalue[0, 1], result.pvalue[0, 2], result.omnibus.pvalue) == (0, 1, 0)


def test_welch_with_one_constant_group_is_the_limit():
    exact, near = (fm.anova([[1, 2, 4], [3, 3, 3 + e], [6, 7, 9]], equal_var=False) for e in (0, 1e-9))
    assert [exact.statistic, exact.pvalue] == pytest.approx([near.statistic, near.pvalue], rel=1e-8)


def test_numbers_stay_under_their_labels():
    labels = pd.Categorical(list("zzzaaammm"), categories=["a", "unused", "m", "z"])
    result = fm.compare(pd.DataFrame({"y": [21, 22, 23, 1, 2, 3, 2, 3, 4], "g": labels}), value="y", group="g")
    assert result.labels == ("z", "a", "m")
    assert result.reject[PAIRS].tolist() == [True, True, False]
    assert result.pvalue[1, 2] == pytest.approx(0.482727, abs=1e-6)


@pytest.mark.parametrize("block_offset", [0, 1e14])
def test_blocks_are_not_ignored(block_offset):
    table = np.transpose([[10, 11, 12], [20, 22, 22], [30, 31, 33], [40, 42, 43]]) + block_offset * np.arange(4)
    assert_allclose(fm.compare(table, blocked=True).pvalue[PAIRS], [0.0097552, 0.00071062, 0.0543979], rtol=1e-5)


def test_valid_input_is_accepted():
    assert_allclose(fm.compare([[1, 2, 3], [4, 5, 6], [9]]).pvalue[PAIRS], [0.045465, 0.0082162, 0.054575], rtol=2e-5)


@pytest.mark.parametrize(
    "method", sorted(set(METHODS) - ON_RANKS - {"paired-t", "mcb", "dunnett-c", "gabriel", "waller-duncan", "williams"})
)
def test_two_groups_give_the_t_test(method):
    groups = [1, 2, 3, 7], [4, 6, 9]
    separate = method in ("games-howell", "tamhane", "dunnett-t3", "welch", "yuen")  # which trims none of so few
    expected = stats.ttest_ind(*groups, equal_var=not separate).pvalue
    assert fm.compare(groups, method).pvalue[0, 1] == pytest.approx(expected, rel=1e-11)


def test_stopping_rule():
    result = fm.compare_summary([0, 1.8, 1.9], 4, 1, 9, "snk")
    assert not result.reject.any()
    assert_allclose(result.pvalue[0, 1:], 0.0589, atol=5e-5)


@pytest.mark.parametrize("k", [60, 700])
def test_letters_do_not_run_out(k):
    letters = fm.compare_summary(100 * np.arange(k), 5, 1, 4 * k, "bonferroni").letters
    assert len(set("".join(letters.values()))) == len("".join(letters.values())) == k


def test_nan_does_not_wipe_out_an_adjustment():
    assert_allclose(fm.adjust([0.01, np.nan, 0.02, 0.6], "bh", nan_policy="omit"), [0.03, np.nan, 0.03, 0.6])


def test_sidak_does_not_round_to_zero():
    assert_allclose(fm.adjust([1e-25, 0.2, 0.5], "sidak"), [3e-25, 0.488, 0.875], rtol=1e-14)


@pytest.mark.parametrize("method", ["snk", "duncan", "regwq", "tukey-b"])
def test_range_tests_see_tied_means_in_any_unit(rng, method):
    whole = {group: rng.integers(0, 3, (400, size)) + group // 2 for group, size in enumerate([2, 12, 6, 3])}
    expected = fm.compare(whole, method).pvalue
    for unit, origin in (0.1, 0), (0.1, 7.3), (1e-7, 0):
        result = fm.compare({group: origin + unit * values for group, values in whole.items()}, method)
        assert_array_equal(result.reject, expected <= 0.05)
        assert_allclose(result.pvalue, expected, rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize("spread", [0, 1])
def test_a_report_bounds_a_pvalue_that_is_too_small_for_a_float(rng, spread):
    groups = spread * rng.normal(size=(2, 1000)) + [[0], [100]]
    for result in fm.compare(groups), fm.compare(groups, "paired-t", blocked=True):
        assert result.omnibus.pvalue == 0
        assert " df, p < 1e-300\n" in repr(result)


@pytest.mark.parametrize("method", ["dunnett", "dunnett-stepdown", "steel", "welch"])
def test_a_one_sided_report_says_so(rng, method):
    groups = rng.normal(size=(3, 8))
    assert "a group is less than the control." in repr(fm.compare(groups, method, control=0, alternative="less"))
    assert "alternative" not in repr(fm.compare(groups, method, control=0))


def test_arguments_of_the_wrong_kind_are_named(rng):
    groups = rng.normal(size=(3, 8))
    with pytest.raises(ValueError, match="equal_var must be True or False"):
        fm.anova(groups, equal_var="False")
    with pytest.raises(ValueError, match="weights must be a row of numbers"):
        fm.contrasts(groups, np.array(1))
    for call, name in (fm.compare, "dunnett"), (fm.contrasts, "control"):
        with pytest.raises(ValueError, match="control must be the label of one group"):
            call(groups, name, control=np.arange(2))
