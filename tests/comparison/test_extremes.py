"""Tiny levels, huge values and many groups."""

import math
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import fastmcp as fm
from fastmcp._core import memory
from fastmcp._core.numerics import norm
from fastmcp.comparison import letters, result
from fastmcp.inference import hypotheses

POOLED = ["t", "lsd", "tukey", "bonferroni", "sidak", "scheffe", "holm", "snk", "duncan", "regwq", "dunnett", "mcb"]
METHODS = [*POOLED, "games-howell", "dunn", "nemenyi"]
FIELDS = ["difference", "statistic", "pvalue", "reject", "ci_low", "ci_high", "critical_difference"]


@pytest.mark.parametrize("alpha", [5e-324, 1e-300, 1e-200, 1 - 1e-15])
@pytest.mark.parametrize("method", METHODS)
def test_noise_is_decided_by_its_pvalues_at_any_level(rng, method, alpha):
    found = fm.compare(rng.normal(size=(40, 3, 3)), method, alpha)
    assert_array_equal(found.reject, found.pvalue <= alpha)
    assert found.reject.any() == (alpha > 0.5)
    assert not (found.ci_low > 0)[~found.reject].any()


@pytest.mark.parametrize("df", [1, 2.5, 6, 1e18, np.inf])
@pytest.mark.parametrize("alpha", [1e-300, 1e-200, 1e-100])
@pytest.mark.parametrize("method", ["t", "tukey", "bonferroni", "sidak", "scheffe", "dunnett"])
def test_the_critical_difference_has_the_pvalue_alpha(method, alpha, df):
    least = fm.compare_summary([0, 0, 0], 4, 1, df, method, alpha).critical_difference[1, 0]
    factors = np.tile([1 - 1e-9, 1 + 1e-9], 20)
    found = fm.compare_summary(np.outer(factors, [0, least, 0]), 4, 1, df, method, alpha)
    assert_allclose(found.pvalue[:, 1, 0], alpha, rtol=1e-5)
    assert_array_equal(found.reject[:, 1, 0], factors > 1)
    assert_array_equal(found.ci_low[:, 1, 0] > 0, factors > 1)


def test_a_power_study_at_a_tiny_level_rejects_nothing():
    scenario = fm.PowerScenario([0, 0, 1], 3, methods=POOLED, alpha=1e-300)
    frame = fm.simulate(scenario, 64, rng=0).to_frame()
    assert not frame[["fwer", "per_pair"]].to_numpy().any()


TESTS = [
    *(lambda data, method=method: fm.compare(data, method) for method in [*POOLED, "games-howell"]),
    lambda data: fm.compare(data, blocked=True),
    lambda data: fm.compare(data, nan_policy="omit"),
    fm.anova,
    lambda data: fm.anova(data, equal_var=False),
    lambda data: fm.anova(data, blocked=True).blocks,
    fm.brown_forsythe,
    fm.lilliefors,
]


@pytest.mark.parametrize("test", TESTS)
def test_any_units_are_right_or_refused(test):
    table = np.array([[1, -1, 0.125, 0.5], [0.25, 0.5, 0.75, 0.875], [-1, -0.5, -0.875, -0.75]])
    for unit in 2.0**1015, 2.0**-1015:
        assert_allclose(test(table * unit).pvalue, test(table).pvalue, rtol=1e-12)
    with pytest.raises(ValueError, match="too far apart"):
        test({"a": [1e308, -1e308, 1e307, 0], "b": [1, 2, 3, 5]})
    with pytest.raises(ValueError, match="too close together"):
        test(table * 2.0**-1070)


def test_ranks_take_any_values():
    assert fm.kruskal([[1e308, -1e308, 1e307], [1, 2, 3]]).pvalue == fm.kruskal([[9, -9, 8], [1, 2, 3]]).pvalue


@pytest.mark.parametrize(
    ("means", "sizes", "method", "message"),
    [([1e308, -1e308], 3, "t", "too far apart"), ([0, 1], 1e308, "t", "at most"), ([0, 1], [1, 1e12], "mcb", "limit")],
)
def test_summaries_out_of_range_are_refused(means, sizes, method, message):
    with pytest.raises(ValueError, match=message):
        repr(fm.compare_summary(means, sizes, 1, 5, method))


def test_a_far_group_leaves_near_ones_their_digits():
    near = [[1, 2, 3], [1.5, 2.5, 4]]
    welch = stats.ttest_ind(*near, equal_var=False).statistic
    assert_allclose(fm.compare([[1e200, -1e200, 0], *near], "games-howell").statistic[1, 2], welch)
    best = fm.compare_summary([-1e20, 1, 2], 8, 1, 9, "mcb")
    assert best.statistic[1, 2] == pytest.approx(-2)
    assert fm.compare_summary([-1e20, 1, 2], 8, 1, 9, "t").contrasts([0, -1, 1]).estimate == 1


def test_the_size_of_a_contrasts_weights_does_not_matter():
    found = fm.compare(np.array([[1, 2, 3], [4, 5, 7]]) * 1e-100, "t")
    assert_allclose(found.contrasts([1e-300, -1e-300]).pvalue, found.pvalue[0, 1])
    with pytest.raises(ValueError, match="scale down its weights"):
        fm.compare([[1e200, 0], [4, 5]], "t").contrasts([1e200, -1e200])


def test_regwq_with_harmonic_sizes_does_not_claim_the_familywise_rate(rng):
    sizes = np.array([2, 2, 50, 50])
    means, mse = rng.normal(size=(4000, 4)) / np.sqrt(sizes), rng.chisquare(100, 4000) / 100
    for standard_error, holds in ("harmonic", False), ("kramer", True):
        found = fm.compare_summary(means, sizes, mse, 100, "regwq", standard_error=standard_error)
        assert (found.reject.any(axis=(1, 2)).mean() < 0.07) == holds
        assert ("Controls the familywise" in repr(found)) == holds
        assert ("Does not control the familywise" in repr(found)) != holds
    assert "Controls the familywise" in repr(fm.compare_summary([0, 1, 2], 5, 1, 9, "regwq", standard_error="harmonic"))


@pytest.mark.parametrize("method", METHODS)
def test_pairs_in_parts_give_what_they_give_at_once(rng, monkeypatch, method):
    groups = [rng.normal(group / 4, 1, 4 + group % 3).round() for group in range(40)]
    whole = fm.compare(groups, method)
    expected = repr(whole), whole.to_frame(), [getattr(whole, field) for field in FIELDS]
    monkeypatch.setattr(hypotheses, "_PAIRS_IN_A_PART", 250)
    monkeypatch.setattr(result, "_MOST_KEPT_PVALUES", 0)
    parted = fm.compare(groups, method)
    assert repr(parted) == expected[0]
    assert parted.to_frame().equals(expected[1])
    for field, values in zip(FIELDS, expected[2], strict=True):
        assert_array_equal(getattr(parted, field), values)


@pytest.mark.parametrize(("method", "field"), [("tukey", "statistic"), ("t", "ci_low"), ("mcb", "pvalue")])
def test_a_field_of_many_groups_takes_little_more_than_its_own_size(rng, method, field):
    table = rng.normal(size=(1200, 3))
    getattr(fm.compare(table[:3], method), field)  # loading kernels takes memory too
    found = fm.compare(table, method)
    tracemalloc.start()
    size = getattr(found, field).nbytes
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1.2 * size


def test_a_field_that_cannot_fit_says_what_it_needs(monkeypatch):
    monkeypatch.setattr(memory, "capacity", lambda: 6e9)
    found = fm.compare(np.ones((1000, 1000, 2)))
    for field in "difference", "statistic", "pvalue", "ci_low", "critical_difference":
        with pytest.raises(ValueError, match=f"{field} needs about 8.0 GB of memory, but this process can have 6.0 GB"):
            getattr(found, field)


def test_too_many_letters_are_refused_and_left_out_of_a_print(rng):
    scores = 0.1 * (rng.normal(size=(400, 3)) @ rng.normal(size=(3, 30)) + rng.normal(size=(400, 1)))
    found = fm.compare(fm.Scores.from_table(dict(enumerate(scores)), n_train=90, n_test=10), "corrected-t")
    assert "Letters are not shown: a group has more than 100 letters." in repr(found)
    with pytest.raises(ValueError, match="more than 5,000 letters"):
        _ = found.letters


def test_the_most_groups_can_each_have_a_letter():
    assert len(set(letters.compact_letters(np.zeros(5000), ~np.eye(5000, dtype=bool)))) == 5000


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", ["tukey", "snk"])
def test_a_statistic_near_the_largest_float_gives_no_warning(method):
    result = fm.compare_summary([0, 1.5e300], 2, 1e-16, 10, method)
    assert result.statistic[1, 0] == pytest.approx(1.5e308)
    assert result.pvalue[0, 1] == 0


def test_of_groups_tied_for_the_best_the_first_leads(rng):
    counts = rng.integers(0, 4, (2000, 4, 12))
    tested = ~np.isnan(fm.compare(counts, "mcb").statistic)
    assert_array_equal(tested.sum(axis=2).argmax(axis=1), counts.sum(axis=2).argmax(axis=1))


@pytest.mark.parametrize("length", [0, 1, 3, 37, 1001, 8192, 10_001])
def test_the_norm_of_a_row_is_right_in_any_unit_and_the_same_in_any_batch(rng, length):
    rows = rng.normal(size=(2, 7, length)) * np.array([0, 1e-300, 1e-160, 1, 1e139, 1e160, 1e300])[:, None]
    for row, found in zip(rows.reshape(14, length), norm(np.asfortranarray(rows)).ravel(), strict=True):
        assert found == norm(row.copy())[0] == pytest.approx(math.hypot(*row), rel=1e-14, abs=0)
