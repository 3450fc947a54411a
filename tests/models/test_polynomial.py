import itertools
import pickle

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastmcp as fm
from fastmcp.data.dataset import Dataset, Splits
from fastmcp.data.losses import LOSSES
from fastmcp.kernels.models import newton_splits, polynomial_splits

SPREADS = {
    "uniform": lambda rng, n: rng.uniform(-1, 3, n),
    "lognormal": lambda rng, n: rng.lognormal(0, 1.5, n),
    "one far": lambda rng, n: np.r_[rng.uniform(size=n - 1), 30.0],
    "one very far": lambda rng, n: np.r_[1e9, rng.uniform(size=n - 1)],
    "far on both sides": lambda rng, n: np.r_[-500, 500, rng.normal(size=n - 2)],
    "two clusters": lambda rng, n: rng.normal(size=n) + 1e5 * (np.arange(n) % 2),
    "offset": lambda rng, n: 1.7e9 + rng.uniform(0, 10, n),
    "repeated": lambda rng, n: 1.0 * (np.arange(n) % 20),
    "tiny": lambda rng, n: rng.uniform(size=n) * 1e-170,
}


def exact_residuals(x, y, degree, at_x, at_y, weights=None):
    """Normal equations in so many digits that their conditioning does not matter."""
    with mpmath.workdps(400):
        unit, weights = mpmath.mpf(np.ptp(x)), np.ones(len(x)) if weights is None else weights
        powers = np.array([[(mpmath.mpf(v) / unit) ** p for p in range(degree + 1)] for v in [*x, *at_x]])
        weighted = powers[: len(x)].T * weights
        solution = mpmath.lu_solve(mpmath.matrix(weighted @ powers[: len(x)]), mpmath.matrix(weighted @ y))
        return (at_y - powers[len(x) :] @ np.array(list(solution))).astype(float)


def one_by_one(family, data, splits, loss):
    predictions = [family.fit_and_predict(model, data, splits, None) for model in range(len(family.degrees))]
    return LOSSES[loss].on_splits(data, splits, np.stack(predictions, axis=1))


def test_nist(cases):
    for case in cases("nist_polynomial.json"):
        x, y, certified = np.array(case["x"]), np.array(case["y"]), case["certified"]
        fit = fm.polyfit(x, y, case["degree"])
        rounding = 0 if certified["residual_sd"] else 1e-15 * np.abs(y).max()
        assert fit.residual_sd == pytest.approx(certified["residual_sd"], rel=1e-10, abs=rounding), case["name"]
        peer = np.polynomial.Polynomial.fit(x, y, case["degree"]).convert().coef
        for truth in certified["coefficients"], case["coefficients_float64"]:
            ours, theirs = (np.abs(found / truth - 1).max() for found in (fit.coefficients, peer))
            assert ours <= 10 * theirs, case["name"]


@pytest.mark.parametrize("spread", SPREADS)
def test_fit_and_leave_one_out_are_exact_on_any_x(rng, spread):
    x, y, weights = SPREADS[spread](rng, 30), rng.normal(size=30), rng.uniform(0.1, 5, 30)
    fit, expected = fm.polyfit(x, y, 6, weights=weights), exact_residuals(x, y, 6, x, y, weights)
    assert_allclose([fit.residuals, y - fit.predict(x)], [expected] * 2, atol=1e-12)
    assert fit.rss == pytest.approx(weights @ expected**2, rel=1e-12)
    for i in {0, 1, 7, int(x.argmax())}:
        keep = np.arange(30) != i
        left_out = exact_residuals(x[keep], y[keep], 6, x[[i]], y[[i]], weights[keep])
        assert fit.loo_residuals[i] == pytest.approx(left_out[0], rel=1e-10)


def test_a_huge_y_at_a_far_x_hides_nothing(rng):
    x = np.r_[rng.uniform(-1, 3, 40), 1e4]
    y = 0.4 * x**3 + rng.normal(0, 0.3, 41)
    assert fm.polyfit(x, y, 3).rss == pytest.approx(np.square(exact_residuals(x, y, 3, x, y)).sum(), rel=1e-7)


@pytest.mark.parametrize("spread", SPREADS)
def test_cross_validation_is_exact_on_any_x(rng, spread):
    data = Dataset(SPREADS[spread](rng, 61)[:, None], rng.normal(size=61))
    splits, family = fm.KFold(2, 5).splits(data, 0), fm.Polynomial([0, 1, 4, 8])
    found = {name: family.score(data, splits, LOSSES[name], np.zeros(10), 1)[0] for name in ("rmse", "mse", "mae")}
    for split, model in [(0, 3), (1, 3), (9, 2), (8, 1), (3, 0)]:
        train, test = map(data.take, splits.rows(split))
        errors = exact_residuals(train.X[:, 0], train.y, family.degrees[model], test.X[:, 0], test.y)
        expected = {"rmse": np.mean(errors**2) ** 0.5, "mse": np.mean(errors**2), "mae": np.mean(abs(errors))}
        assert {name: values[split, model] for name, values in found.items()} == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("n", [24, 50, 300, 900])
@pytest.mark.parametrize("spread", SPREADS)
def test_the_fast_algorithms_are_taken_only_where_they_are_right(rng, spread, n):
    x, y = SPREADS[spread](rng, n), rng.normal(size=n)
    twins = {"mae": lambda a, b: np.abs(a - b).mean(), "mse": lambda a, b: np.square(a - b).mean()}
    for degrees, loss in itertools.product([range(1, 4), range(1, 8), range(1, 11)], twins):
        fast = fm.evaluate(fm.Polynomial(degrees), x, y, loss=loss, rng=0)
        careful = fm.evaluate(fm.Polynomial(degrees), x, y, loss=twins[loss], rng=0)
        assert_allclose(fast.values, careful.values, rtol=1e-10)
        assert_array_equal(fast.status, careful.status)


@pytest.mark.parametrize("degrees", [[0], [2, 5], range(11), [3, 14]])
@pytest.mark.parametrize(("folds", "repeats"), [(2, 70), (7, 3), (401, 1)])
def test_scores_from_sums(rng, degrees, folds, repeats):
    x, family, cv = 1e6 + rng.uniform(-1, 3, 401), fm.Polynomial(degrees), fm.KFold(folds, repeats)
    data = family.read(x, 1e50 * (np.sin(x) + rng.choice([-1, 1], 401)), "regression")
    values, reliable = family.score_folds(data, folds, repeats, LOSSES["rmse"], np.array([9], np.uint64), 2)
    expected = one_by_one(family, data, cv.splits(data, 9), "rmse")
    assert reliable[0] or folds == 401  # a fold of one row can have too small an error to get by subtraction
    if reliable[0]:
        assert_allclose(values[0].reshape(len(degrees), -1).T, expected, rtol=1e-10)


@pytest.mark.parametrize("degrees", [[0], [1, 2], [2, 7], range(11), [3, 12]])
@pytest.mark.parametrize(("n", "folds", "repeats"), [(40, 2, 30), (161, 2, 15), (47, 5, 7), (27, 9, 8)])
@pytest.mark.parametrize("spread", ["normal", "exponential", "lognormal"])
def test_folds_of_few_or_skewed_points_are_scored_at_once(rng, spread, n, folds, repeats, degrees):
    x, family = getattr(rng, spread)(size=n), fm.Polynomial(degrees)
    data = family.read(x, np.sin(x) + rng.choice([-1, 1], n), "regression")
    values, reliable = family.score_folds(data, folds, repeats, LOSSES["mse"], np.array([9], np.uint64), 1)
    expected = one_by_one(family, data, fm.KFold(folds, repeats).splits(data, 9), "mse")
    assert reliable[0]
    assert_allclose(values[0].reshape(len(degrees), -1).T, expected, rtol=1e-10)


def test_stacked_data_sets_keep_their_own_scores(rng):
    x = np.stack([rng.uniform(size=120), 1e9 * rng.lognormal(size=120), np.arange(120.0) % 3, rng.normal(size=120)])
    y, keys, family = rng.normal(size=x.shape), np.arange(4, dtype=np.uint64), fm.Polynomial(range(1, 9))

    def scores(sets):
        data = Dataset(x[sets].reshape(-1, 1), y[sets].ravel())
        return family.score_folds(data, 2, 30, LOSSES["rmse"], keys[sets], 1)

    together = scores(slice(None))
    assert together.reliable.tolist() == [True, True, False, True]
    for one in 0, 1, 3:
        assert_array_equal(scores([one]).values[0], together.values[one])


@pytest.mark.parametrize("loss", ["rmse", "mse", "mae"])
@pytest.mark.parametrize("spread", SPREADS)
def test_newtons_basis_in_lanes_on_splits_of_unequal_sizes(rng, spread, loss):
    data, family = Dataset(SPREADS[spread](rng, 90)[:, None], rng.normal(size=90)), fm.Polynomial([0, 3, 4, 7])
    splits = Splits.of_pairs([np.split(rng.permutation(90), [size]) for size in range(30, 90, 3)])
    values, doubtful = np.empty((20, 4)), np.empty(20, bool)
    fused = getattr(polynomial_splits, loss.upper())
    newton_splits.cross_validate(data.X[:, 0], data.y, *splits, np.array(family.degrees), fused, values, doubtful)
    assert not doubtful.any()
    assert_allclose(values, one_by_one(family, data, splits, loss), rtol=1e-10)


@pytest.mark.parametrize("sd", [0, 1e-9, 1e-4, 0.3])
@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_scores_keep_their_digits_at_any_noise_and_units(rng, sd, unit):
    x = rng.uniform(-1, 3, 160)
    noise = rng.normal(0, 1, 160)
    scores = fm.evaluate(fm.Polynomial([3, 4]), x, (x**3 + sd * noise) * unit, rng=0).values / unit
    expected = sd * fm.evaluate(fm.Polynomial([3, 4]), x, noise, rng=0).values
    assert_allclose(scores, expected, rtol=1e-10, atol=1e-14 if sd else 0)


@pytest.mark.parametrize("sd", [0, 1e-6])
@pytest.mark.parametrize("spread", ["uniform", "normal", "lognormal"])
def test_nearly_interpolating_scores_are_as_accurate_as_the_manual_says(rng, spread, sd):
    x = getattr(rng, spread)(size=42)
    y, train, test = np.sin(x) + rng.normal(0, sd, 42), np.arange(21), np.arange(21, 42)
    scores = fm.evaluate(fm.Polynomial([10, 16, 20]), x, y, cv=[(train, test)], loss="mae")
    for degree, score in zip(scores.labels, scores.means, strict=True):
        exact = np.abs(exact_residuals(x[train], y[train], degree, x[test], y[test])).mean()
        weights = fm.polyfit(x[train], np.eye(21), degree).predict(x[test])
        magnified_rounding = 1e-14 * np.abs(y).max() * np.abs(weights).sum(axis=0).mean()
        assert score == (pytest.approx(exact, rel=1e-6) if sd else pytest.approx(exact, abs=magnified_rounding))


def test_a_split_does_not_depend_on_its_neighbours(rng):
    data = Dataset(rng.lognormal(size=(41, 1)), rng.normal(size=41))
    splits, family = fm.KFold(3, 7).splits(data, 0), fm.Polynomial()
    together = family.score(data, splits, LOSSES["rmse"], np.zeros(21), 1)[0]
    for split in range(21):
        alone = Splits.of(*(rows[None] for rows in splits.rows(split)))
        assert_array_equal(family.score(data, alone, LOSSES["rmse"], np.zeros(1), 1)[0][0], together[split])


def test_far_from_the_origin():
    t = np.arange(8.0)
    fit = fm.polyfit(1.7e9 + t, 2 + 3 * t + t**2 / 2, 2)
    assert np.abs(fit.residuals).max() < 1e-14
    assert fit.predict(1.7e9 + 10) == pytest.approx(82, rel=1e-14)


def test_rank_deficiency_is_flagged_and_leaves_the_batch_alone():
    x, y = np.array([[1, 1, 1, 2, 2, 2], [1, 2, 3, 4, 5, 7]]), np.arange(1, 7)
    fit = fm.polyfit(x, y, 2)
    assert fit.rss[0] == pytest.approx(4)
    assert fit.status.tolist() == [fm.Status.RANK_DEFICIENT, fm.Status.OK]
    assert_allclose(fit.coefficients[0], [-1, 3, 0], atol=1e-14)
    assert_array_equal(fit.coefficients[1], fm.polyfit(x[1], y, 2).coefficients)
    assert np.isnan(fm.polyfit([1, 1, 2], [1, 2, 3], 1).loo_residuals).tolist() == [False, False, True]


def test_batches_broadcast_and_equal_a_loop(rng):
    x, y = rng.normal(size=(3, 1, 25)), rng.normal(size=(4, 25))
    fit = pickle.loads(pickle.dumps(fm.polyfit(x, y, 3)))
    for i, j in np.ndindex(3, 4):
        one = fm.polyfit(x[i, 0], y[j], 3)
        assert_allclose(one.coefficients, np.polyfit(x[i, 0], y[j], 3)[::-1], rtol=1e-10)
        for name in "coefficients", "rss", "loo_residuals":
            assert_array_equal(getattr(fit, name)[i, j], getattr(one, name))
        assert_array_equal(fit.predict([0.5, 2])[i, j], one.predict([0.5, 2]))
    assert len(fit.to_frame()) == 12


def test_zero_weight_drops_a_point(rng):
    x, y = np.r_[rng.normal(size=9), 50], rng.normal(size=10)
    weighted, dropped = fm.polyfit(x, y, 2, weights=[1] * 9 + [0]), fm.polyfit(x[:9], y[:9], 2)
    assert_allclose(weighted.coefficients, dropped.coefficients, rtol=1e-12)
    assert weighted.residual_sd == pytest.approx(dropped.residual_sd)
    assert [weighted.residuals[9], weighted.loo_residuals[9]] == pytest.approx([y[9] - dropped.predict(50)] * 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": [1, np.inf, 3]}, r"x\[1\] is infinity"),
        ({"y": [1, 2]}, "x and y differ in length"),
        ({"degree": 3}, "too few points for degree 3"),
        ({"degree": -1}, "degree must be a whole number"),
        ({"weights": [1, -1, 1]}, r"weights\[1\] is -1"),
        ({"x": np.ones((2, 3)), "y": np.ones((3, 3))}, "do not broadcast"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        fm.polyfit(**{"x": [1, 2, 3], "y": [1, 2, 4], "degree": 1} | arguments)


@pytest.mark.parametrize("levels", [2, 3, 7])
@pytest.mark.parametrize("points", [3001, 100_000])
def test_long_sums_of_tied_points_keep_their_digits(rng, levels, points):
    x = np.arange(points) % levels / (levels - 1)
    family, y = fm.Polynomial([1]), x + 0.1 * (rng.random(points) < 0.3)
    data = family.read(x, y, "regression")
    values, reliable = family.score_folds(data, 2, 1, LOSSES["mse"], np.array([9], np.uint64), 1)
    splits = fm.KFold(2, 1).splits(data, 9).pairs()
    expected = [np.mean((np.polyval(np.polyfit(x[a], y[a], 1), x[b]) - y[b]) ** 2) for a, b in splits]
    assert reliable[0]
    assert_allclose(values.ravel(), expected, rtol=3e-11)
