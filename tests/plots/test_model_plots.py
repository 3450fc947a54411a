import numpy as np
import pandas as pd
import polars as pl
import pytest

import fastmcp as fm
from fastmcp import plots


def test_errors_mark_the_bests_group_and_the_choice(written):
    pick = fm.select({"$a$": [5.1, 5.3, 5.2], "_b": [1.1, 1.3, 1.2], "c": [1.0, 1.3, 1.2]})
    ax = pick.plot()
    _, means, tied, chosen = ax.lines
    np.testing.assert_allclose(means.get_ydata(), pick.scores.means)
    assert (sorted(tied.get_xdata()), list(chosen.get_xdata())) == ([1, 2], [1])
    assert {"$a$", "_b", "chosen by robust"} <= set(written(ax))
    assert len(pick.scores.plot().lines) == 2


def test_a_wild_model_makes_the_scale_logarithmic():
    assert fm.select({"a": [1, 2], "b": [3, 4]}).plot().get_yscale() == "linear"
    assert fm.select({"a": [1, 2], "b": [3, 400]}).plot().get_yscale() == "log"


def test_negated_errors_get_the_mirror_image_of_the_logarithmic_scale():
    errors = {"line": [300, 310, 320], "square": [20, 21, 22], "cubic": [1.0, 1.2, 1.1]}
    plain = fm.select(errors).plot()
    negated = fm.select({name: -np.array(own) for name, own in errors.items()}, higher_is_better=True).plot()
    np.testing.assert_allclose(negated.get_ylim(), -np.array(plain.get_ylim()[::-1]))
    assert {-2, -10, -100} <= set(negated.get_yticks())


def test_a_criterion_shows_no_resamples_and_no_inner_estimate(rng, written):
    x, y = rng.normal(size=(2, 40))
    assert "resamples" not in written(fm.select_model(fm.Polynomial([1, 2]), x, y, "bic").plot())
    assert "inner estimate" not in written(fm.nested_cv(fm.Polynomial([1, 2]), x, y, "bic", rng=0).plot())


def test_wild_splits_do_not_flatten_the_curve(rng, written):
    table = np.array([[2.0], [1], [1.2]]) + rng.normal(0, 0.05, (3, 30))
    table[2, :2] = 3000
    for sign in (1, -1):
        ax = fm.select(fm.Scores.from_table(sign * table, higher_is_better=sign < 0)).plot()
        low, high = sorted(sign * np.array(ax.get_ylim()))
        assert (0.5 < low < table.min(), 2 < high < 4, ax.get_yscale()) == (True, True, "linear")
        assert {"mean off the scale", f"{sign * table[2].mean():.3g}"} <= set(written(ax))


def test_a_polynomial_is_drawn_over_its_points():
    x = np.linspace(-1, 2, 9)
    points, curve = fm.polyfit(x, x**2, 2).plot().lines
    np.testing.assert_array_equal(points.get_xydata(), np.c_[x, x**2])
    np.testing.assert_allclose(curve.get_ydata(), curve.get_xdata() ** 2, atol=1e-12)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_the_boundary_lies_between_the_classes(frame, rng, written):
    X = frame({"$u$": rng.uniform(-1, 1, 300), "v": rng.uniform(10, 20, 300)})
    y = np.where(np.asarray(X["$u$"]) > 0.3, "_right", "$left$")
    ax = plots.fit(fm.train_mlp(X, y, 1, rng=0), X, y)
    boundary = next(each for each in ax.collections if not each.filled).get_paths()[0].vertices
    np.testing.assert_allclose(boundary[:, 0], 0.3, atol=0.05)
    assert {"_right", "$left$", "$u$"} <= set(written(ax))


def test_more_inputs_give_predicted_against_observed(rng):
    X = rng.normal(size=(50, 3))
    y, classes = X.sum(axis=1), np.where(X[:, 0] > 1, "rare", "common")
    nets = fm.train_mlp(X, y, 2, rng=0)
    np.testing.assert_allclose(plots.fit(nets, X, y).lines[0].get_xydata(), np.c_[y, nets.best().predict(X)])
    np.testing.assert_array_equal(nets.plot().lines[0].get_ydata(), nets.loss)
    counts = plots.fit(fm.train_mlp(X, classes, 2, rng=0), X, classes).images[0].get_array()
    np.testing.assert_array_equal(counts, np.diag([np.sum(classes == "common"), np.sum(classes == "rare")]))


def test_assessments_show_their_numbers(rng):
    x = np.linspace(-1, 1, 60)
    y, family = x**2 + rng.normal(0, 0.1, 60), fm.Polynomial([1, 2, 3])
    rules = fm.compare_rules(fm.evaluate(family, x, y, rng=0), ["occam"])
    assert [(mark.get_text(), mark.xy[0]) for mark in rules.plot().texts] == [("occam", 1)]
    nested = fm.nested_cv(family, x, y, rng=0)
    assert np.mean(nested.plot().lines[0].get_ydata()) == pytest.approx(nested.error)
    rate = fm.error_rate(3, 50)
    assert list(rate.plot().collections[0].get_segments()[0][:, 1]) == [rate.ci_low, rate.ci_high]
    linear = fm.select_model(fm.Linear([1]), x, y, rng=0).model
    np.testing.assert_array_equal(linear.plot().lines[0].get_ydata(), linear.coefficients)


def test_numbered_classes_of_a_subset_model_get_a_boundary(rng):
    X = rng.normal(size=(40, 2))
    y = (X[:, 1] > 0).astype(int)
    ax = plots.fit(fm.select_model(fm.TopFeatures([1]), X, y, cv=2, rng=0).model, X, y)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["0", "1"]


@pytest.mark.parametrize("name", plots.__all__)
def test_a_result_of_another_kind_is_named(name):
    with pytest.raises(ValueError, match="ErrorRate"):
        getattr(plots, name)(fm.error_rate(1, 9), *([[1], [1]] if name == "fit" else []))


def test_every_class_has_its_coefficients_drawn(rng):
    model = fm.select_model(fm.Linear([2]), rng.normal(size=(30, 2)), list("abc") * 10, cv=2, rng=0).model
    np.testing.assert_array_equal([line.get_ydata() for line in model.plot().lines], model.coefficients.T)
