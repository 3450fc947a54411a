import numpy as np
import pytest

import fastmcp as fm
from fastmcp import plots

BASE = fm.PowerScenario(means=[0, 0, 1], n=5, methods={"_mine": "tukey", "$t$": "t"})


def test_curves_follow_the_numeric_condition_within_their_bands(written):
    study = fm.simulate(fm.grid(BASE, n=[20, 5, 10], errors=["normal", "uniform"]), 300, rng=0)
    ax = study.plot()
    rows = study.to_frame().query("method == '_mine' and errors == 'normal'").sort_values("n")
    np.testing.assert_array_equal(ax.lines[0].get_xydata(), rows[["n", "per_pair"]])
    lowest = ax.collections[0].get_paths()[0].vertices[:, 1].min()
    assert lowest == pytest.approx((rows["per_pair"] - 1.96 * rows["per_pair_mcse"]).min())
    assert len(ax.lines) == 4
    assert {"_mine", "$t$", "errors = uniform", "n"} <= set(written(ax))


def test_scenarios_along_no_axis_stand_side_by_side(written):
    study = fm.simulate(fm.grid(BASE, means=[[0, 0], [0, 0, 0]]), 300, rng=0)
    ax = study.plot()
    assert ax.get_ylabel().startswith("fwer")
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), study.to_frame()["fwer"][::2])
    assert len(ax.get_xticks()) == 2
    assert {"_mine", "$t$"} <= set(written(fm.simulate(BASE, 300, rng=0).plot()))
    with pytest.raises(ValueError, match="unknown measure 'size'"):
        plots.curves(study, measure="size")


def test_bars_are_the_shares_of_the_choices():
    family = fm.Polynomial([1, 2, 3])
    scenario = fm.SelectionScenario(truth=np.square, x_range=(-1, 1), n=30, sd=0.3, family=family, true_choice=2)
    study = fm.simulate(scenario, 50, rng=0)
    np.testing.assert_allclose([bar.get_height() for bar in study.plot().patches], study.breakdown()["rate"])


def test_a_sample_size_shows_its_search():
    found = fm.sample_size(fm.PowerScenario(means=[0, 1], n=5, methods=["t"]), replicates=500, rng=0)
    assert [found.n, found.power] in found.plot().lines[0].get_xydata().tolist()
