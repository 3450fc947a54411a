import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastmcp as fm

STEPS = np.arange(1, 25)
X = np.c_[np.sin(STEPS), np.cos(2 * STEPS), STEPS % 5]
Y = 1 + 2 * X[:, 0] - 0.5 * X[:, 2] + np.sin(STEPS**2)


def criterion(rule, family, inputs=X, y=Y):
    return fm.select_model(family, inputs, y, rule).scores.means


@pytest.mark.parametrize(
    "family", [fm.Linear([2]), fm.Linear([2], ridge=1e-9), fm.Polynomial([1]), fm.Subsets([[0, 1]])]
)
def test_levels_count_as_their_indicators(family):
    inputs = np.column_stack([X[:, 0].astype(object), np.array(list("abc"))[STEPS % 3]])
    by_hand = criterion("bic", fm.Linear([3]), np.c_[X[:, 0], STEPS % 3 == 1, STEPS % 3 == 2])
    assert_allclose(criterion("bic", family, inputs), by_hand, rtol=1e-6)


# R's AIC and BIC of the lm on each line.
@pytest.mark.parametrize(
    ("family", "inputs", "parameters", "aic", "bic"),
    [
        (fm.Subsets([[]]), X, 2, 99.34549564814, 101.7016033088),  # y ~ 1
        (fm.Linear([1]), X, 3, 68.94680938942, 72.48097088046),  # y ~ X[, 1]
        (fm.Subsets([[0, 2]]), X, 4, 59.3130521373, 64.02526745869),  # y ~ X[, c(1, 3)]
        (fm.Families({"all": fm.Linear([3])}), X, 5, 57.10450577681, 62.99477492855),  # y ~ X
        (fm.Subsets([[0, 2]], intercept=False), X, 3, 63.19776116948, 66.73192266052),  # y ~ 0 + X[, c(1, 3)]
        (fm.Polynomial([3]), X[:, 0], 5, 69.49509019296, 75.3853593447),  # y ~ poly(X[, 1], 3)
        (fm.Linear([2]), X[:, :1] * [1, 2], 3, 68.94680938942, 72.48097088046),  # y ~ X[, 1] + I(2 * X[, 1])
        (fm.Spline([4]), X[:, 0], 6, 70.27812366651, 77.3464466486),  # y ~ ns(X[, 1], 4)
        (fm.Polynomial([2]), X[:, ::2], 7, 57.69496977012, 65.94134658256),  # y ~ polym(X[, 1], X[, 3], degree = 2)
    ],
)
def test_against_r(family, inputs, parameters, aic, bic):
    aicc = aic + 2 * parameters * (parameters + 1) / (24 - parameters - 1)
    assert_allclose([criterion(rule, family, inputs)[0] for rule in ("aic", "aicc", "bic")], [aic, aicc, bic], 1e-11)


def test_the_lowest_is_chosen_and_refitted():
    pick = fm.select_model(fm.Subsets(), X, Y, "bic")
    assert pick.choice == pick.model.columns == pick.scores.labels[pick.scores.means.argmin()]
    assert "because it has the lowest bic" in str(pick)
    assert fm.select(pick.scores, "bic").choice == pick.choice


def test_a_ridge_counts_by_the_trace_of_its_hat_matrix():
    centred = X - X.mean(axis=0)
    hat = 1 / 24 + centred @ np.linalg.solve(centred.T @ centred + 5 * np.eye(3), centred.T)
    expected = 24 * np.log(2 * np.pi * np.e * np.mean((Y - hat @ Y) ** 2)) + 2 * (np.trace(hat) + 1)
    assert_allclose(criterion("aic", fm.Linear([3], ridge=5)), expected)


def test_aicc_leaves_out_a_model_for_which_it_is_undefined():
    with pytest.warns(UserWarning, match="Model 4 failed"):
        assert fm.select_model(fm.Polynomial([1, 4]), X[:7, 0], Y[:7], "aicc").choice == 1


def test_nested_cross_validation_takes_a_criterion():
    nested = fm.nested_cv(fm.Subsets(), X, Y, "bic", outer=[(np.arange(20), np.arange(20, 24))])
    assert nested.choices == (fm.select_model(fm.Subsets(), X[:20], Y[:20], "bic").choice,)
    assert "nan" not in str(nested)
    assert np.isnan(nested.inner_errors).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fm.select({"a": [1, 2], "b": [2, 3]}, "aic"), "use select_model"),
        (lambda: fm.select({"a": [1, 2]}, "aic"), "use select_model"),
        (lambda: fm.refit_rule("bic"), "use select_model"),
        (lambda: criterion("bic", fm.TopFeatures([1, 2])), "needs a likelihood"),
        (lambda: criterion("bic", fm.Linear([1]), y=Y > 0), "holds classes"),
        (lambda: criterion("bic", fm.Polynomial([3]), X[:4, 0], Y[:4]), "too few points"),
        (lambda: fm.select_model(fm.Linear([1]), X, Y, "aic", alpha=0.05), "neither method nor alpha"),
        (lambda: fm.select_model(fm.Linear([1]), X, Y, "aic", groups=STEPS // 2), "groups"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()
