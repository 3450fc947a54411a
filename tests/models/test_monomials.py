"""Polynomials in several inputs."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import fastmcp as fm


@pytest.fixture
def surface(rng):
    X = rng.normal([0, 1, -2], size=(121, 3))
    return X, 1 + X[:, 0] * X[:, 1] - X[:, 2] ** 2 + rng.normal(0, 0.2, 121)


def peer(degree):
    return make_pipeline(PolynomialFeatures(degree), LinearRegression(fit_intercept=False))


def test_scores_are_scikit_learns(surface):
    cv = KFold(4, shuffle=True, random_state=0)
    expected = [
        -cross_val_score(peer(degree), *surface, cv=cv, scoring="neg_mean_squared_error") for degree in (0, 1, 2, 4)
    ]
    scores = fm.evaluate(fm.Polynomial([0, 1, 2, 4]), *surface, cv=cv, loss="mse")
    assert_allclose(scores.values[:, 0], expected, rtol=1e-8)
    assert not scores.status.any()


@pytest.mark.parametrize("degree", [0, 1, 3])
def test_a_fit_is_scikit_learns(surface, degree):
    X, y = surface
    model, expected = fm.select_model(fm.Polynomial([degree]), X, y, rng=0).model, peer(degree).fit(X, y)
    assert_array_equal(model.powers, expected[0].powers_)
    assert_allclose(model.coefficients, expected[1].coef_, rtol=1e-8)
    assert_allclose(model.predict(2 * X), expected.predict(2 * X), rtol=1e-8)
    family = fm.Polynomial([degree])
    real, virtual = (fm.evaluate(family, X, y, cv=fm.LeaveOneOut(each), loss="mae") for each in (False, True))
    assert_allclose(virtual.values, real.values, rtol=1e-7)


def test_an_offset_costs_no_digits(surface):
    X = np.round(64 * surface[0])
    expected = fm.evaluate(fm.Polynomial([1, 4]), X, surface[1], rng=0).values
    assert_allclose(
        fm.evaluate(fm.Polynomial([1, 4]), (X + 2.0**31) * 2.0**600, surface[1], rng=0).values, expected, 1e-8
    )


def test_powers_that_repeat_lower_ones_are_left_out(surface):
    X = pd.DataFrame({"dose": surface[0][:, 0], "male": np.arange(121) % 2})
    pick = fm.select_model(fm.Polynomial([1, 2, 3]), X, X.dose**2 - 3 * X.dose * X.male, rng=0)
    assert not pick.scores.status.any()
    assert pick.model.to_frame().term.tolist() == ["constant", "dose", "male", "dose^2", "dose * male"]
    assert_allclose(pick.model.coefficients, [0, 0, 0, 1, -3], atol=1e-12)


def test_a_study_and_nested_cv_refit_them(surface):
    family = fm.Polynomial([1, 2, 3])
    assert fm.nested_cv(family, *surface, rng=0).error == pytest.approx(0.2, rel=0.2)
    scenario = fm.SelectionScenario(truth=lambda X: X.prod(axis=1), x_range=[(-1, 1)] * 2, n=200, sd=0.1, family=family)
    assert fm.simulate(scenario, 50, rng=0).to_frame().excess_risk[0] == pytest.approx(6 * 0.1**2 / 200, rel=0.3)


def test_too_many_terms_are_refused(surface, rng):
    with pytest.raises(ValueError, match=r"degree 10 in 3 inputs: it needs 286, .* only 60, which allow degree 5"):
        fm.evaluate(fm.Polynomial(), *surface)
    with pytest.raises(ValueError, match="degree 2 in 500 inputs is past the limit of 5,000 terms"):
        fm.evaluate(fm.Polynomial([200]), rng.normal(size=(121, 500)), surface[1])
