import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import CubicSpline

import fastmcp as fm
from fastmcp.simulation.study_file import _built

R = json.loads((Path(__file__).parents[1] / "data" / "r" / "splines.json").read_text())


def fitted(df, x, y):
    family = fm.Spline([df])
    return family.fit(0, family.read(x, y, "regression"), 0, 1)


@pytest.mark.parametrize("case", R["fits"], ids=lambda case: str(case["df"]))
def test_a_spline_is_rs(case):
    model = pickle.loads(pickle.dumps(fitted(case["df"], R["x"], R["y"])))
    assert_allclose(model.knots, case["knots"], rtol=1e-13)
    assert_allclose(model.predict(R["new"]), case["predicted"], rtol=1e-9)
    assert_allclose(fm.virtual_loo(model, R["x"], R["y"]), case["left_out"], rtol=1e-8)
    virtual = fm.evaluate(fm.Spline([case["df"]]), R["x"], R["y"], cv=fm.LeaveOneOut(virtual=True), loss="mse")
    assert_allclose(virtual.means, np.mean(np.subtract(case["left_out"], R["y"]) ** 2))
    assert model.predict(1.5) == model.predict([1.5])[0]


@pytest.mark.parametrize("digits", [0, 1, 9])
def test_each_split_places_its_own_knots(cubic, rng, digits):
    x, y = cubic[0].round(digits), cubic[1]
    pairs = [(rng.choice(100, size), np.arange(100, 100 + size // 2)) for size in (40, 75, 120)]
    family = fm.Spline([1, 2, 5, 13])
    expected = [
        [np.mean((fitted(df, x[train], y[train]).predict(x[test]) - y[test]) ** 2) for train, test in pairs]
        for df in family.df
    ]
    assert_allclose(fm.evaluate(family, x, y, cv=pairs, loss="mse").values[:, 0], expected, rtol=1e-9)


def test_ties_move_the_knots_to_the_distinct_values(rng):
    x = np.r_[np.zeros(70), np.arange(1.0, 31)]
    y = rng.normal(size=100)
    model = fitted(5, x, y)
    assert_allclose(model.knots, [0, 6, 12, 18, 24, 30])
    basis = CubicSpline(model.knots, np.eye(6), bc_type="natural")(x)
    assert_allclose(model.predict(x), basis @ np.linalg.lstsq(basis, y, rcond=None)[0], atol=1e-12)


@pytest.mark.parametrize("values", [1, 2, 4])
def test_few_distinct_values_are_interpolated_and_flagged(rng, values):
    x, y = np.arange(60.0) % values, rng.normal(size=60)
    assert_allclose(fitted(6, x, y).predict(range(values)), y.reshape(-1, values).mean(axis=0))
    status = fm.evaluate(fm.Spline(range(1, 7)), x, y, cv=3, rng=0).status
    assert_array_equal(status[:, 0, 0] == fm.Status.RANK_DEFICIENT, np.arange(1, 7) >= values)


@pytest.mark.parametrize(("shift", "scale"), [(2.0**31, 1), (0, 1e-280), (0, 1e290)])
def test_units_and_threads_do_not_matter(cubic, shift, scale):
    x, y = np.round(1024 * cubic[0]), cubic[1]
    expected = fm.evaluate(fm.Spline(), x, y, rng=0, n_jobs=1).values
    assert_array_equal(fm.evaluate(fm.Spline(), x, y, rng=0, n_jobs=2).values, expected)
    assert_allclose(fm.evaluate(fm.Spline(), shift + scale * x, y, rng=0).values, expected, rtol=1e-7)


def test_a_study_does_what_select_model_does():
    family = _built("family", {"name": "spline", "df": [1, 3, 6]})
    assert family == fm.Spline([1, 3, 6])
    scenario = fm.SelectionScenario(truth=np.sin, x_range=(0, 6), n=50, sd=0.5, family=family, true_choice=3)
    study = fm.simulate(scenario, 30, rng=5)
    choices = [fm.select_model(family, X, y, "occam", rng=key).choice for X, y, key in map(study.replay, range(30))]
    assert study.to_frame().correct[0] == pytest.approx(choices.count(3) / 30)


def test_its_plot_is_its_curve(cubic):
    model = fitted(4, *cubic)
    x, y = model.plot(Figure().subplots()).lines[0].get_data()
    assert_allclose([x[0], x[-1], *y], [cubic[0].min(), cubic[0].max(), *model.predict(x)])


def test_bad_input_is_refused(cubic):
    x, y = cubic
    with pytest.raises(ValueError, match="a spline takes one input, but X has 2"):
        fm.evaluate(fm.Spline(), np.c_[x, x], y)
    with pytest.raises(ValueError, match="too few points for 10 df: the model needs 11"):
        fm.evaluate(fm.Spline(), x[:20], y[:20])
    with pytest.raises(ValueError, match="each of df must be a whole number of at least 1"):
        fm.Spline([0, 1])
