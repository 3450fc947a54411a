"""In any units a result is that of ordinary units, rescaled, or it is refused."""

import numpy as np
import pytest

import fastmcp as fm

X = np.random.default_rng(0).uniform(-1, 1, (60, 2))
x = X[:, 0].copy()
y = 0.6 * x**2 + 0.3 * X[:, 1]
UNITS = [(1e150, 1e-200), (1e-200, 1e150), (1e290, 1e-290), (1e-290, 1e290), (1e200, 1e200), (1e-200, 1e-200)]
FAMILIES = [fm.Polynomial([1, 2]), fm.Linear([0, 1]), fm.RBF([2, 5]), fm.MLP([1, 2], max_iter=5)]


def name_of(family):
    return type(family).__name__


@pytest.mark.parametrize(("x_unit", "y_unit"), UNITS)
def test_polyfit_recovers_a_parabola(x_unit, y_unit):
    fit = fm.polyfit(x * x_unit, x**2 * y_unit, 2)
    assert fit.status == 0
    np.testing.assert_allclose(fit.predict(np.array([0.5, 3.0]) * x_unit) / y_unit, [0.25, 9], rtol=1e-12)
    np.testing.assert_allclose(np.r_[fit.residuals, fit.loo_residuals] / y_unit, 0, atol=1e-14)


@pytest.mark.parametrize("family", FAMILIES, ids=name_of)
@pytest.mark.parametrize(("x_unit", "y_unit"), UNITS)
def test_scores_refits_and_virtual_predictions(family, x_unit, y_unit):
    def results(x, y):
        found = fm.select_model(family, x, y, "min", cv=fm.KFold(2, 2), rng=0)
        return np.r_[found.scores.values.ravel(), found.model.predict(x), fm.virtual_loo(found.model, x, y)]

    # Powers of two, so that the networks see the same single-precision data.
    x_unit, y_unit = 2 ** np.round(np.log2([x_unit, y_unit]))
    np.testing.assert_allclose(results(x * x_unit, y * y_unit) / y_unit, results(x, y), rtol=1e-9)


@pytest.mark.parametrize("family", FAMILIES, ids=name_of)
def test_squared_errors_that_underflow_are_refused(family):
    with pytest.raises(ValueError, match="use loss='rmse'"):
        fm.evaluate(family, x, y * 1e-200, loss="mse", rng=0)


def test_coefficients_out_of_range_come_with_a_warning():
    inputs, targets = x * 1e150, y * 1e-200
    for model in fm.polyfit(inputs, targets, 2), fm.select_model(fm.Linear([1]), inputs, targets, rng=0).model:
        with pytest.warns(UserWarning, match="too small for a float64"):
            assert model.coefficients[-1] == 0


@pytest.mark.parametrize("family", FAMILIES, ids=name_of)
@pytest.mark.parametrize("x_unit", [1e-312, 1.7e308])
def test_families_refuse_a_spread_that_cannot_be_used(family, x_unit):
    with pytest.raises(ValueError, match="rescale"):
        fm.evaluate(family, x * x_unit, y, rng=0)


@pytest.mark.parametrize(
    ("x_unit", "y_unit", "weight"), [(1e-312, 1, 1), (1.7e308, 1, 1), (1, 1.7e308, 1), (1, 1e-200, 1e-300)]
)
def test_polyfit_refuses_what_it_cannot_hold(x_unit, y_unit, weight):
    with pytest.raises(ValueError, match="rescale"):
        fm.polyfit(x * x_unit, y * y_unit, 2, weights=np.full(60, weight))


@pytest.mark.parametrize("index", ["pearson", "mi", "mi-knn", "relief"])
def test_indices_whose_sums_would_overflow(index):
    huge = fm.relevance(X * 2.0**1020, (y - 0.3) * 2.0**1023 * 3, index)
    np.testing.assert_allclose(huge, fm.relevance(X, y, index), rtol=1e-9)


def test_searches_and_probes_whose_sums_would_overflow():
    huge, classes = X * 2.0**1020, y > 0.2
    np.testing.assert_allclose(fm.forward_select(huge, y).score, fm.forward_select(X, y).score)
    scores = [fm.evaluate(fm.TopFeatures([1, 2]), inputs, classes, rng=0).values for inputs in (huge, X)]
    np.testing.assert_array_equal(*scores)
    with pytest.raises(ValueError, match="Gaussian probes"):
        fm.screen(X + 2.0**1023 * (1 + X / 100), y, "mi", probe="gaussian", rng=0)
