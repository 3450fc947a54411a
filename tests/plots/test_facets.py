import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.axes import Axes

import fastmcp as fm

BASE = fm.PowerScenario([0, 0, 1], 5, methods={"_mine": "tukey", "$t$": "t"})


@pytest.fixture(scope="module")
def study():
    values = {"sd": {"$a$": 1, "b": [1, 2, 3]}, "n": [20, 5, 10, 40, 80], "effect": [2, 0.5, 1]}
    return fm.simulate(fm.grid(BASE, **values), 100, rng=0)


def lines(ax):
    return [line for line in ax.lines if line.get_marker() != "None"]


def test_each_panel_holds_its_own_scenarios(study, written):
    figure = study.plot(measure="fwer", x="n", row="sd", col="effect")
    rows = study.to_frame().query("sd == 'b' and effect == 0.5 and method == '$t$'").sort_values("n")
    np.testing.assert_array_equal(lines(figure.axes[4])[1].get_xydata(), rows[["n", "fwer"]])
    assert [ax.get_title() for ax in figure.axes[:3]] == ["effect = 2", "effect = 0.5", "effect = 1"]
    assert {"_mine", "$t$", "sd = $a$", "n", "80", "Bradley's liberal limits"} <= set(written(figure))


@pytest.mark.parametrize(
    ("options", "panels"),
    [({"x": "n", "col": "effect"}, 3), ({"x": "effect", "col": "sd"}, 10), ({"x": "n"}, 3), ({"col": "method"}, 6)],
)
def test_every_estimate_is_drawn_once_and_apart(study, options, panels):
    figure = study.plot(**options)
    assert len(figure.axes) == panels
    drawn = [y for ax in figure.axes for line in lines(ax) for y in line.get_ydata()]
    assert sorted(drawn) == sorted(study.to_frame().per_pair)
    for ax in figure.axes:
        assert len({(line.get_color(), line.get_linestyle()) for line in lines(ax)}) == len(lines(ax))
        assert all((np.diff(line.get_xdata()) > 0).all() for line in lines(ax))


def test_one_panel_is_still_axes(study):
    small = fm.simulate(fm.grid(BASE, n=[5, 10], effect=[1, 2]), 50, rng=0)
    ax = pyplot.subplots()[1]
    assert small.plot(ax, x="effect", measure="fwer") is ax
    for drawn in study.plot(), small.plot(x="n"), small.table("fwer").plot():
        assert isinstance(drawn, Axes)
    with pytest.raises(ValueError, match="leave out ax"):
        small.plot(ax, col="n")
    with pytest.raises(ValueError, match="unknown row 'm'"):
        small.plot(row="m")


def test_alphas_get_panels_first_and_the_legend_holds_what_is_drawn(written):
    base = fm.PowerScenario([0, 0, 1], 5, methods=["tukey", "holm"], measures=["coverage"])
    study = fm.simulate(fm.grid(base, alpha=[0.01, 0.1], effect=[0, 1, 2], n=[5, 10]), 50, rng=0)
    texts = set(written(study.plot(measure="coverage", x="n")))
    assert {"tukey", "Bradley's liberal limits"} <= texts
    assert "holm" not in texts
