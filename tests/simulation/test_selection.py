import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeRegressor

import fastmcp as fm
from fastmcp.selection.evaluation import Experiment


def cubic(x):
    return 0.4 * x**3 - 0.5 * x**2 - 0.25 * x


def blobs(rng, n):
    y = np.arange(n) % 2
    return rng.normal(size=(n, 2)) + 2 * y[:, None], np.array(["a", "b"])[y]


def second_simplest(scores):
    return scores.labels[1]


CUBIC = {"truth": cubic, "x_range": (-1, 3), "true_choice": 3}


@pytest.mark.parametrize(
    ("n", "sd", "percents"),
    [
        (40, 0.3, [56, 96, 94, 94]),
        (40, 1, [42, 58, 74, 74]),
        (160, 0.1, [95, 95, 88, 97]),
        (160, 0.3, [89, 89, 88, 98]),
    ],
)
def test_how_often_each_rule_finds_the_cubic(n, sd, percents):
    rules = "galindo", "occam", "min", "noninferior"
    frame = fm.simulate(
        fm.SelectionScenario(**CUBIC, n=n, sd=sd, family=fm.Polynomial(), rules=rules), 4000, rng=0
    ).to_frame()
    expected = np.array(percents) / 100  # from 1000 data sets
    assert (abs(frame.correct - expected) < 4 * np.sqrt(frame.correct_mcse**2 + expected * (1 - expected) / 1000)).all()
    assert_allclose(frame.correct + frame.under + frame.over, 1)


@pytest.mark.parametrize(
    "design",
    [
        {"family": fm.Polynomial(range(1, 7)), "errors": "t"},
        {"family": fm.Polynomial(range(1, 11)), "n": 90},  # some data sets are scored from sums, and some not
        {"family": fm.Polynomial(range(1, 7)), "cv": fm.Bootstrap(8), "loss": "mae"},
        {"family": fm.MLP([1, 3], restarts=3, max_iter=30), "cv": fm.KFold(2, 4)},
    ],
)
def test_replayed_data_give_what_the_study_counted(design):
    rules, count = ["occam", "galindo", "min", second_simplest], 12
    study = fm.simulate(fm.SelectionScenario(**CUBIC, sd=0.8, rules=rules, **{"n": 31} | design), count, rng=5)
    options = {name: design.get(name) for name in ("cv", "loss")}
    replays = list(map(study.replay, range(count)))
    picks = [
        [fm.select_model(design["family"], X, y, rule, rng=key, **options) for rule in rules] for X, y, key in replays
    ]
    choices, x = np.array([[pick.choice for pick in row] for row in picks]), np.linspace(-1, 3, 2001)
    risks = [[integrate.simpson((p.model.predict(x) - cubic(x)) ** 2, x=x) / 4 for p in row] for row in picks]
    frame = study.to_frame()
    assert_allclose(frame[["correct", "under", "over"]].T, np.mean([choices == 3, choices < 3, choices > 3], axis=1))
    assert_allclose(study.breakdown()["rate"], (choices[:, :, None] == design["family"].labels).mean(axis=0).ravel())
    assert_allclose(frame.excess_risk, np.mean(risks, axis=0), rtol=1e-4)
    assert_allclose(frame.excess_risk_q90, np.quantile(risks, 0.9, axis=0, method="inverted_cdf"), rtol=1e-4)


def test_a_generator_of_classes():
    family, bayes_error = fm.MLP([1, 2], restarts=3, max_iter=30), 0.0786
    scenario = fm.SelectionScenario(generator=blobs, n=100, family=family, cv=fm.KFold(2, 5), lowest_risk=bayes_error)
    study = fm.simulate(scenario, 20, rng=0)
    row = study.to_frame().iloc[0]
    assert 0 < row.excess_risk < 0.03
    assert np.isnan(row.correct)
    picks = [fm.select_model(family, X, y, cv=scenario.cv, rng=key) for X, y, key in map(study.replay, range(20))]
    assert study.breakdown()["rate"][0] == np.mean([pick.choice == 1 for pick in picks])


@pytest.mark.parametrize("cv", [fm.KFold(2, 3), fm.Bootstrap(5)])
def test_scikit_learn_estimators_on_one_input(cv):
    family = fm.Estimators({"line": LinearRegression(), "tree": DecisionTreeRegressor(max_depth=2)})
    study = fm.simulate(
        fm.SelectionScenario(truth=[0, 1], n=41, sd=0.01, family=family, cv=cv, true_choice="line"), 2, rng=0
    )
    X, y, key = study.replay(0)
    assert (study.to_frame().correct[0], fm.select_model(family, X, y, cv=cv, rng=key, n_jobs=1).choice) == (1, "line")


def test_several_inputs():
    family = fm.MLP([2], restarts=3)
    scenario = fm.SelectionScenario(
        truth=lambda X: X[:, 0] - X[:, 1], x_range=[(0, 1), (5, 7)], n=60, sd=0, family=family
    )
    assert fm.simulate(scenario, 2, rng=0).to_frame().excess_risk[0] < 1e-3


def test_failed_fits_are_counted_and_never_chosen():
    scenario = fm.SelectionScenario(**CUBIC, n=20, family=fm.MLP([1, 3], decay=1e300), cv=fm.KFold(2, 2))
    row = fm.simulate(scenario, 3, rng=0).to_frame().iloc[0]
    assert (row.failed_fits, row.correct, row.under, row.over, row.excess_risk) == (1, 0, 0, 0, np.inf)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"n": [40, 12]}, "scenario 1 .*too few points for degree 10"),
        ({"true_choice": 11}, "true_choice 11"),
        ({"generator": blobs}, "either truth or generator"),
        ({"x_range": [(3, 1)]}, "x_range must be"),
        ({"cv": [fm.KFold(), fm.Holdout()]}, "scenario 1 .*two scores each"),
        ({"lowest_risk": 0.1}, "does not apply"),
        ({"rules": "best"}, "valid names are"),
    ],
)
def test_impossible_scenarios_are_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        fm.grid(fm.SelectionScenario(**CUBIC, n=40, family=fm.Polynomial()), **changes)


def test_joined_families_score_stacked_data_sets_as_lone_ones(rng):
    parts, keys = [fm.Polynomial([1, 2]), fm.Polynomial([3, 9])], np.arange(3, dtype=np.uint64)
    data = parts[0].read(rng.uniform(size=120), rng.normal(size=120), "regression")
    *alone, joined = (
        Experiment.plan(family, data.y, fm.KFold(3, 4), None, None).score_stacked(data, keys).values
        for family in (*parts, fm.Families(dict(enumerate(parts))))
    )
    assert np.array_equal(joined, np.hstack(alone))
