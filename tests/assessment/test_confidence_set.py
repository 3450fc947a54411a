import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.signal import lfilter
from sklearn.metrics import make_scorer, mean_absolute_error

import fastmcp as fm
from fastmcp.assessment.elimination import Resampled

ARCH = json.loads((Path(__file__).parents[1] / "data" / "arch" / "confidence_sets.json").read_text())
LOSSES = np.array(ARCH["losses"])
both_statistics = pytest.mark.parametrize("statistic", ["range", "max"])


def pvalues(losses, statistic="range", **options):
    return fm.confidence_set(losses, statistic=statistic, **{"rng": 0, "resamples": 1001} | options).pvalue


@pytest.mark.parametrize("case", ARCH["cases"], ids=lambda case: "-".join(map(str, case["options"].values())))
def test_against_arch(case):
    # The statistics' standard errors are resampled too, so the Monte Carlo error is above the binomial one.
    runs = np.array([pvalues(LOSSES, resamples=ARCH["resamples"] // 20, rng=i, **case["options"]) for i in range(20)])
    error = np.sqrt(2 / 20) * runs.std(axis=0, ddof=1)  # of the difference between two runs as long as arch's
    assert (np.abs(runs.mean(axis=0) - case["pvalues"]) <= 4 * error).all()
    assert error.max() < 0.004


def naive_steps(means, deviations, statistic):
    """From (models,) and (resamples, models), as in the paper."""
    left, steps = list(range(len(means))), []
    while len(left) > 1:
        own, moved = means[left], deviations[:, left]
        if statistic == "range":
            gaps, resampled = own[:, None] - own, moved[:, :, None] - moved[:, None]
            errors = np.sqrt((resampled**2).mean(axis=0) + np.eye(len(left)))
            t, largest = (gaps / errors).max(axis=1), (resampled / errors).max(axis=(1, 2))
        else:
            resampled = moved - moved.mean(axis=1, keepdims=True)
            errors = np.sqrt((resampled**2).mean(axis=0))
            t, largest = (own - own.mean()) / errors, (resampled / errors).max(axis=1)
        steps.append((left.pop(t.argmax()), np.mean(largest > t.max())))
    return [model for model, _ in steps] + left, [pvalue for _, pvalue in steps]


@both_statistics
@pytest.mark.parametrize("models", [2, 5, 13])
def test_the_elimination_against_a_naive_twin(statistic, models):
    losses = np.random.default_rng(models).exponential(np.linspace(1, 1.5, models), (77, models)).T.copy()
    resampled = Resampled.of(losses, 203, 1, True, 0, 1)
    deviations = resampled.deviations.reshape(models, -1)[:, :203].T
    order, expected = naive_steps(losses.mean(axis=1), deviations, statistic)
    steps = getattr(resampled, f"by_{statistic}")()
    assert steps.order.tolist() == order
    assert steps.pvalues == pytest.approx(expected)


@pytest.mark.parametrize(("size", "stationary"), [(1, True), (4, False), (4, True)])
def test_resamples_hold_as_many_rows_as_the_data_with_the_known_covariance(size, stationary):
    rows, resamples = 12, 40_000
    table = np.vstack([np.zeros(rows), np.eye(rows)])  # a mean then counts the draws of one row
    counts = 1 + rows * Resampled.of(table, resamples, size, stationary, 0, 1).deviations.reshape(rows + 1, -1)[1:]
    assert np.abs(counts - counts.round()).max() < 1e-9
    assert counts.min() > -1e-9
    assert counts.sum(axis=0) == pytest.approx(rows)
    # Two places of a resample are either in one block, and so a fixed distance apart, or independent.
    covariance = np.zeros(rows)
    for i, j in np.ndindex(rows, rows):
        together = (1 - 1 / size) ** abs(i - j) if stationary else i // size == j // size
        covariance += together * ((np.arange(rows) == (j - i) % rows) - 1 / rows) / rows
    assert counts.mean(axis=1) == pytest.approx(1, abs=0.025)
    assert np.cov(counts)[0] == pytest.approx(covariance, abs=0.03)


@both_statistics
def test_the_set_holds_all_the_best_models_as_often_as_it_says(statistic):
    tables = np.random.default_rng(0).normal([0, 0, 0, 0.5], 1, (300, 200, 4))
    sets = [
        fm.confidence_set(each, statistic=statistic, resamples=200, rng=i).included for i, each in enumerate(tables)
    ]
    assert np.mean([{0, 1, 2} <= set(each) for each in sets]) == pytest.approx(0.9, abs=0.05)
    assert np.mean([3 in each for each in sets]) < 0.02


@both_statistics
@pytest.mark.parametrize("block_size", [1, 5])
def test_threads_do_not_change_a_bit(statistic, block_size):
    losses = np.random.default_rng(0).normal(size=(3000, 70))
    one, three = (pvalues(losses, statistic, block_size=block_size, n_jobs=n_jobs) for n_jobs in (1, 3))
    assert np.array_equal(one, three)


@both_statistics
def test_identical_models_share_a_pvalue_and_change_no_other(statistic):
    columns = [0, 1, 2, 3, 4, 5, 0, 5, 5]
    assert np.array_equal(pvalues(LOSSES[:, columns], statistic), pvalues(LOSSES, statistic)[columns])


@both_statistics
def test_degenerate_tables(statistic):
    column = LOSSES[:, :1]
    for table in np.zeros((9, 3)), column, [[1, 2, 3]], np.hstack([column, column + 0.1 - 0.1]), [[0, 1], [1, 0]]:
        assert (pvalues(table, statistic) == 1).all()
    assert pvalues(column + np.array([0.1, 0, 0.2]), statistic).tolist() == [0, 1, 0]
    assert "single row" in repr(fm.confidence_set([[1, 2, 3]]))


@both_statistics
def test_units_direction_and_a_common_term_do_not_matter(statistic):
    expected = pvalues(LOSSES, statistic)
    for table in 1e-300 * LOSSES, 1e307 * LOSSES, LOSSES + 1e6 * LOSSES[::-1, :1]:
        assert pvalues(table, statistic) == pytest.approx(expected, abs=0.002)
    assert np.array_equal(pvalues(-LOSSES, statistic, higher_is_better=True), expected)
    wild = pvalues(np.c_[LOSSES, 1e30 * LOSSES[:, 0]], statistic)
    assert wild == pytest.approx([*expected, 0], abs=0.002)


def test_ties_count_half():
    # The gaps are (1, 0). A resample's mean is 0 or 1, and so as far from 1/2 as that is from 0, half of the time.
    assert pvalues([[0, 1], [0, 0]], resamples=20_000) == pytest.approx([1, 0.25], abs=0.01)


@pytest.mark.parametrize("kind", [dict, pd.DataFrame, pl.DataFrame])
def test_frames_keep_their_labels(kind):
    result = fm.confidence_set(kind(dict(zip("abcdef", LOSSES.T, strict=True))), 0.2, resamples=1001, rng=0)
    frame = pickle.loads(pickle.dumps(result)).to_frame()
    assert np.array_equal(frame.pvalue, pvalues(LOSSES))
    assert frame["mean"].to_numpy() == pytest.approx(LOSSES.mean(axis=0))
    assert result.included == tuple(frame.model[frame.pvalue >= 0.2]) == tuple(frame.model[frame.included])
    assert 0 < len(result.included) < 6
    assert sorted(result.included + result.excluded) == list("abcdef")
    assert repr(result).startswith(f"The 80% model confidence set holds {len(result.included)} of the 6 models: ")


def test_leave_one_out_scores_are_losses_by_observation():
    x = np.linspace(-1, 1, 40)
    y = x + np.random.default_rng(0).normal(0, 0.2, 40)
    family, negated = fm.Linear([0, 1]), make_scorer(mean_absolute_error, greater_is_better=False)
    for loss in "mse", negated:
        assert fm.confidence_set(fm.evaluate(family, x, y, cv=fm.LeaveOneOut(), loss=loss), rng=0).included == (1,)
    with pytest.raises(ValueError, match="a loss for each observation"):
        fm.confidence_set(fm.evaluate(family, x, y))
    with pytest.raises(ValueError, match="race=False"):
        fm.confidence_set(fm.evaluate(family, x, 9 * x + y, cv=fm.LeaveOneOut(), race=True, rng=0))


def test_the_report_notices_a_time_series():
    noise = np.random.default_rng(0).normal(size=(400, 3))
    series = lfilter([1], [1, -0.6], noise, axis=0)
    assert "block_size" in repr(fm.confidence_set(series, rng=0))
    assert "block_size" not in repr(fm.confidence_set(series, block_size=10, rng=0))
    assert "block_size" not in repr(fm.confidence_set(noise, rng=0))


@pytest.mark.parametrize(
    ("losses", "options", "message"),
    [
        ([1, 2, 3], {}, "a column for each model"),
        (np.empty((0, 3)), {}, "a column for each model"),
        ([[1, np.nan]], {}, r"losses\[0, 1\] is NaN"),
        ({"a": [1, 2], "b": [1, np.inf]}, {}, r"losses\['b'\]\[1\] is infinity"),
        ({"a": [1, 2], "b": [1]}, {}, "one value for each model and observation"),
        ({"a": [1, 2], "day": ["Mon", "Tue"]}, {}, "'day'.* real numbers"),
        (np.zeros((1, 5001)), {}, "past the limit"),
        ([[1, 1e200], [2, 1e200]], {}, "times another's"),
        (LOSSES, {"alpha": 90}, "alpha"),
        (LOSSES, {"statistic": "R"}, "range, max"),
        (LOSSES, {"bootstrap": "wild"}, "stationary, circular"),
        (LOSSES, {"block_size": 61}, "at most half"),
        (LOSSES, {"block_size": 0}, "block_size"),
        (LOSSES, {"resamples": 5}, "at least 20"),
        (LOSSES, {"labels": ["a"]}, "6 different names"),
        (LOSSES, {"higher_is_better": "yes"}, "True or False"),
    ],
)
def test_bad_input_is_refused(losses, options, message):
    with pytest.raises(ValueError, match=message):
        fm.confidence_set(losses, **options)
