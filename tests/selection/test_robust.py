import math
import statistics

import numpy as np
import pytest
from scipy import stats

import fastmcp as fm
from fastmcp.selection.evidence import Evidence


def choices(tables, higher_is_better=False, alpha=0.1):
    labels = tuple(range(tables.shape[1]))
    status = np.zeros(tables.shape, np.uint8)
    evidence = Evidence(labels, tables, status, "error", higher_is_better, None, None, "model")
    return fm.Robust(alpha=alpha).choose(evidence).tolist()


def slowly(table, alpha=0.1):
    """The rule as the manual states it, for one (models, repeats, folds) table without ties."""
    models, repeats, _ = table.shape
    losses = table.reshape(models, -1)
    lowest = losses.min(axis=0)
    regrets = losses - lowest
    unit = max(statistics.pstdev(np.minimum(lowest, sorted(lowest)[-2])), regrets[regrets > 0].min())
    damped = [[r if r < 1 else 1 + math.log(r) for r in row / unit] for row in regrets]
    damped = np.reshape([np.minimum(row, sorted(row)[-2] + 1) for row in damped], table.shape)
    replicates = damped.mean(axis=2) if repeats > 1 else damped[:, 0]
    best = replicates.mean(axis=1).argmin()
    gaps = replicates.mean(axis=1) - replicates[best].mean()
    for model in range(best):
        if stats.ttest_rel(replicates[model], replicates[best]).pvalue < alpha:
            continue
        if best < models - 1:
            cost = min(gaps[larger] / (larger - best) for larger in range(best + 1, models))
        else:
            at_foot = model > 0 and min(gaps[:model]) > gaps[model] + 1
            cost = stats.sem(replicates[model] - replicates[best]) * at_foot
        if model == losses.mean(axis=1).argmin() or (gaps[model] <= cost and max(gaps[model:best]) <= 1):
            return model
    return best


@pytest.fixture(params=[(30, 2), (1, 5), (8, 1)], ids=str)
def tables(request, rng):
    """Curves that fall and then level off or rise, with heavy tails, on splits that differ in difficulty."""
    shape = 150, 6, *request.param
    curves = np.array([2, 0.1, 0, 0, 0, 0]) + rng.uniform(0, 0.05, (150, 1)) * np.arange(6)
    noise = 0.1 * np.abs(rng.standard_t(2, shape)) + rng.uniform(0, 0.5, (150, 1, *request.param))
    return 1 + curves[:, :, None, None] + noise


@pytest.mark.parametrize("alpha", [0.1, 0.4])
def test_a_batch_agrees_with_the_slow_twin(tables, alpha):
    expected = [slowly(table, alpha) for table in tables]
    assert choices(tables, alpha=alpha) == expected
    assert len(set(expected)) > 2


@pytest.mark.parametrize(("unit", "origin"), [(1e-280, 0), (1e290, 0), (3, -100), (-1, 1), (-100, 0)])
def test_neither_unit_nor_origin_nor_direction_matters(tables, unit, origin):
    assert choices(origin + unit * tables, higher_is_better=unit < 0) == choices(tables)


@pytest.mark.parametrize("wild", [1e3, 1e300])
@pytest.mark.parametrize("victims", [[2], [0, 1, 2, 3]])
def test_one_wild_split_rules_nothing(rng, wild, victims):
    table = np.array([2, 1.5, 1, 1.1])[:, None, None] + rng.normal(0, 0.05, (4, 1, 10))
    table[victims, 0, 3] = wild * np.arange(1, len(victims) + 1)
    scores = fm.Scores.from_table(table)
    pick = fm.select(scores)
    assert (pick.choice, fm.select(scores, "min").choice != 2) == (2, True)
    wins = np.count_nonzero(table[2] < table[fm.select(scores, "min").choice])
    assert f"which it beats on {wins} of the 10 splits" in pick.reason


def test_a_model_that_is_often_wild_is_not_chosen(rng):
    steady = 1 + rng.normal(0, 0.05, 60)
    assert fm.select({"steady": steady, "wild": np.where(np.arange(60) % 4, steady - 0.02, 50)}).choice == "steady"


def test_error_rates_of_zero(rng):
    none, some = np.zeros(20), rng.binomial(25, 0.1, 20) / 25
    one = np.where(np.arange(20) == 7, 0.04, 0)
    assert fm.select({"a": some, "b": none, "c": none}).choice == "b"
    assert fm.select({"a": none, "b": none}).choice == "a"
    assert fm.select({"a": 1 - some, "b": 1 - none, "c": 1 - one}, higher_is_better=True).choice == "b"


def test_ties_up_to_rounding_go_to_the_simpler():
    assert fm.select({"simple": [0.7, 0.8, 0.9], "complex": [0.9, 0.8, 0.7]}, higher_is_better=True).choice == "simple"
    assert fm.select({"simple": [0.1 + 0.2] * 4, "complex": [0.3] * 4}).choice == "simple"


def test_a_curve_that_still_falls_is_followed_and_one_that_has_levelled_is_not(rng):
    noise = rng.normal(0, 0.05, (4, 30))
    noise -= noise.mean(axis=1, keepdims=True)
    falling, levelled = np.array([[1.03, 1.02, 1.005, 1], [3, 2, 1.005, 1]])[:, :, None] + noise
    assert [fm.select(fm.Scores.from_table(table)).choice for table in (falling, levelled)] == [3, 2]


def test_it_finds_the_papers_cubic_more_often_than_min():
    cubic = {"truth": [0, -0.25, -0.5, 0.4], "x_range": (-1, 3), "sd": 0.3, "true_choice": 3}
    scenario = fm.SelectionScenario(**cubic, n=40, family=fm.Polynomial(), rules=["robust", "min"])
    correct = fm.simulate(fm.grid(scenario, n=[40, 160]), 5000, rng=0).to_frame().correct.to_numpy().reshape(2, 2)
    assert (correct[:, 0] >= 0.92).all()
    assert (correct[:, 0] > correct[:, 1]).all()


@pytest.mark.parametrize("cv", [fm.Holdout(), fm.Bootstrap(20), fm.LeaveOneOut(), fm.LeaveOneOut(virtual=True), 5])
def test_it_is_the_default_on_every_design(cubic, cv):
    pick = fm.select_model(fm.Polynomial([1, 2, 3, 12]), *cubic, cv=cv, loss="mse", rng=0)
    assert (pick.rule, pick.choice) == ("robust", 3)


def test_the_other_defaults(cubic):
    x, y = cubic
    assert fm.SelectingRegressor(fm.Polynomial()).fit(x[:, None], y).selection_.rule == "robust"
    assert fm.nested_cv(fm.Polynomial(), x, y, rng=0).scores.labels == ("robust",)
    assert fm.refit_rule().rule == fm.Robust()
