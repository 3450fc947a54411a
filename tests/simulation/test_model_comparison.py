import dataclasses

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import fastmcp as fm

PAIRS = np.triu_indices(3, 1)
THREE = {"truth": lambda X: X[:, 0] + X[:, 1], "x_range": [(-2, 2)] * 2, "n": 30, "family": fm.Subsets(max_size=1)}


@fm.batched
def two_inputs(rng, count, n):
    X = rng.normal(size=(count, n, 2))
    return X, X.sum(axis=2) + rng.normal(size=(count, n))


def test_the_papers_test_is_far_above_its_level_and_the_corrected_ones_are_near_it():
    methods = ["bonferroni", "corrected-t", "5x2cv-t", "5x2cv-f"]
    scenario = fm.ModelComparisonScenario(
        generator=two_inputs, n=160, family=fm.Subsets([[0], [1]]), methods=methods, alpha=0.1, equal=True
    )
    assert_allclose(fm.simulate(scenario, 4000, rng=0).to_frame().fwer, [0.92, 0.1, 0.1, 0.1], atol=0.025)


@pytest.mark.parametrize("cv", [fm.KFold(2, 7), fm.Bootstrap(6), fm.LeaveOneOut()], ids=repr)
def test_a_study_counts_what_the_tests_find_on_its_replayed_data(cv):
    @fm.batched
    def paired_t(tables):
        return stats.ttest_rel(tables.by_repeat[:, PAIRS[0]], tables.by_repeat[:, PAIRS[1]], axis=2).pvalue

    def holm(scores):
        return fm.compare(scores, "holm", 0.3)

    methods = ["corrected-t", "tukey", holm, paired_t] + ["5x2cv-t", "5x2cv-f"] * (cv.repeats == 7)
    scenario = fm.ModelComparisonScenario(**THREE, cv=cv, methods=methods, alpha=0.3, equal=[[[0], [1]]])
    study, found = fm.simulate(scenario, 20, rng=0), []
    for X, y, rng in map(study.replay, range(20)):
        scores, five = (fm.evaluate(scenario.family, X, y, cv=each, rng=rng) for each in (cv, fm.KFold(2, 5)))
        own = [fm.compare(scores, name, 0.3).reject[PAIRS] for name in ("corrected-t", "tukey", "holm")]
        own.append(stats.ttest_rel(*scores.by_repeat[np.array(PAIRS)], axis=1).pvalue <= 0.3)
        found.append([*own, *(fm.five_by_two(five, test, alpha=0.3).reject[PAIRS] for test in "tf")][: len(methods)])
    found, frame = np.array(found), study.to_frame()
    assert_allclose(study.breakdown().rate, found.mean(axis=0).ravel())
    assert_allclose(frame.reject, found.any(axis=2).mean(axis=0))
    assert_allclose(frame.fwer, found[:, :, 2].mean(axis=0))
    assert_allclose(frame.power, found[:, :, :2].mean(axis=(0, 2)))
    assert frame.equals(fm.simulate(scenario, 20, rng=0, n_jobs=2, chunk_size=1).to_frame())
    alone = dataclasses.replace(scenario, methods={"holm": holm})
    assert fm.simulate(alone, 20, rng=0).to_frame().power[0] == frame.power[2]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"methods": "5x2cv-f", "cv": 10}, "5 repeats of 2 folds"),
        ({"methods": "5x2cv"}, "valid names are .*5x2cv-t"),
        ({"methods": "dunnett"}, "all pairs"),
        ({"cv": fm.Holdout()}, "two scores each"),
        ({"family": fm.Linear([1])}, "number of models"),
        ({"equal": [[[0], [0, 1]]]}, "not among"),
        ({"equal": [0, 1]}, "groups such as"),
    ],
)
def test_impossible_scenarios_are_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        fm.ModelComparisonScenario(**THREE | changes)


def test_paired_t_pairs_the_models_by_repeat():
    @fm.batched
    def scipys(tables):
        return stats.ttest_rel(tables.by_repeat[:, PAIRS[0]], tables.by_repeat[:, PAIRS[1]], axis=2).pvalue

    methods = {"ours": {"method": "paired-t", "adjust": "none"}, "SciPy's": scipys}
    study = fm.simulate(fm.ModelComparisonScenario(**THREE, methods=methods), 200, rng=0)
    ours, theirs = study.breakdown().rate.to_numpy().reshape(2, -1)
    assert_allclose(ours, theirs)
    assert 0 < ours.min() < 1


def test_a_result_is_read_by_its_labels_and_its_mask():
    def forward(scores):
        return fm.compare(dict(zip(scores.labels, scores.by_repeat, strict=True)), "t", 0.3)

    def backward(scores):
        return fm.compare(dict(zip(scores.labels[::-1], scores.by_repeat[::-1], strict=True)), "t", 0.3)

    def as_frame(scores):
        return pd.DataFrame(forward(scores).reject, scores.labels, scores.labels).iloc[::-1, [1, 0, 2]]

    untested = {
        "matrix": lambda scores: np.ma.array(np.ones((3, 3), bool), mask=True),
        "p-values": fm.batched(lambda tables: np.ma.array(np.zeros((len(tables.means), 3)), mask=True)),
    }
    methods = {"forward": forward, "backward": backward, "frame": as_frame} | untested
    scenario = fm.ModelComparisonScenario(truth=[0, 1, 3], n=40, family=fm.Polynomial([1, 2, 3]), cv=5, methods=methods)
    rates = fm.simulate(scenario, 20, rng=0).breakdown().rate.to_numpy().reshape(5, 3)
    assert rates[0, 0] > rates[0, 2]
    assert_allclose(rates, [rates[0]] * 3 + [[0, 0, 0]] * 2)


def test_decisions_as_numbers_give_a_warning():
    as_numbers = fm.batched(lambda tables: 1.0 * (tables.means[:, PAIRS[0]] < tables.means[:, PAIRS[1]]))
    with pytest.warns(UserWarning, match="0 and 1 are read as p-values"):
        fm.simulate(fm.ModelComparisonScenario(**THREE, methods=as_numbers), 8, rng=0)
