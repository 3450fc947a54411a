import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import fastmcp as fm
from fastmcp.models import virtual_network, virtual_svc


def fitted(family, X, y, task="regression"):
    return family.fit(0, family.read(X, y, task), 0, 1)


def brute_force(estimator, X, y):
    return cross_val_predict(estimator, X, y, cv=LeaveOneOut())


@pytest.fixture
def linear(rng):
    X = rng.normal(size=(30, 4)) * [1, 10, 0.1, 1] + 5
    X[0, 0] = 1e4  # a leverage within 1e-6 of 1
    return X, X @ [0.001, 0.1, 3, 0] + rng.normal(size=30)


@pytest.mark.parametrize("ridge", [0, 2.5])
def test_least_squares_and_ridge_are_exact(ridge, linear):
    peer = Ridge(ridge, solver="svd") if ridge else LinearRegression(tol=1e-15)
    for model in fitted(fm.Linear([4], ridge=ridge), *linear), peer.fit(*linear):
        np.testing.assert_allclose(fm.virtual_loo(model, *linear), brute_force(peer, *linear), rtol=1e-9, atol=1e-9)


def test_polynomials_are_exact(cubic):
    x, y = (values[:40] for values in cubic)
    expected = [np.polynomial.Polynomial.fit(np.delete(x, i), np.delete(y, i), 6)(x[i]) for i in range(40)]
    np.testing.assert_allclose(fm.virtual_loo(fm.polyfit(x, y, 6), x, y), expected, rtol=0, atol=1e-9)


def test_rbf_networks_are_exact_for_their_centres(cubic):
    x, y = (values[:40] for values in cubic)
    model = fitted(fm.RBF([7]), x, y)
    basis = np.exp(-0.5 * ((x[:, None] - model.centres.T) / x.std() / model.sigma) ** 2)
    np.testing.assert_allclose(
        fm.virtual_loo(model, x, y), brute_force(Ridge(1e-6, solver="svd"), basis, y), rtol=0, atol=1e-9
    )


@pytest.mark.parametrize("case", ["polynomial", "linear", "classes"])
def test_virtual_scores_equal_real_ones(case, cubic, linear, blobs):
    family, data = {
        "polynomial": (fm.Polynomial(range(6)), cubic),
        "linear": (fm.Linear(range(5), ridge=0.3), linear),
        "classes": (fm.Linear([1, 2]), blobs),
    }[case]
    real, virtual = (fm.evaluate(family, *data, cv=fm.LeaveOneOut(virtual)) for virtual in (False, True))
    np.testing.assert_allclose(virtual.values, real.values, rtol=1e-9, atol=1e-9)
    assert (virtual.n_train, virtual.n_test) == (real.n_train, real.n_test)
    assert np.array_equal(virtual.status, real.status)


def test_a_row_that_the_others_cannot_predict_is_flagged(linear):
    X, y = np.c_[linear[0][:, 1], np.arange(30) == 3], linear[1]
    assert np.flatnonzero(np.isnan(fm.virtual_loo(fitted(fm.Linear([2]), X, y), X, y))).tolist() == [3]
    for targets in y, y > np.median(y):
        scores = fm.evaluate(fm.Linear([1, 2]), X, targets, cv=fm.LeaveOneOut(virtual=True))
        assert np.argwhere(scores.status == fm.Status.FAILED).tolist() == [[1, 0, 3]]


def test_the_jacobian_agrees_with_the_network_and_with_finite_differences(blobs):
    X, y = blobs
    network = fm.train_mlp(X, y, 3, restarts=1, output="softmax", decay=0.1, rng=0)
    weights, inputs = network._weights[0], (X - X.mean(axis=0)) / X.std(axis=0)
    outputs, jacobian, is_weight = virtual_network._linearise(weights, 3, inputs)
    np.testing.assert_allclose(outputs, network.outputs(X)[0], atol=1e-4)
    for i, step in enumerate(1e-6 * np.eye(len(weights))):
        above, below = (virtual_network._linearise(weights + sign * step, 3, inputs)[0] for sign in (1, -1))
        np.testing.assert_allclose(jacobian[:, :, i], (above - below) / 2e-6, atol=1e-7)
    assert is_weight.tolist() == [1, 1, 0] * 3 + [1, 1, 1, 0] * 3


def retrained(X, y, **options):
    nets = (fm.train_mlp(np.delete(X, i, 0), np.delete(y, i), rng=0, n_jobs=1, **options).best() for i in range(len(y)))
    return np.concatenate([net.predict(X[[i]]) for i, net in enumerate(nets)])


def test_networks_come_far_closer_to_retraining_than_their_fitted_values(rng):
    x = rng.uniform(-1, 1, 60)
    y, options = np.sin(3 * x) + rng.normal(0, 0.2, 60), {"hidden": 3, "decay": 0.05, "max_iter": 500, "restarts": 8}
    nets, expected = fm.train_mlp(x, y, rng=0, **options), retrained(x, y, **options)
    virtual = fm.virtual_loo(nets.best(), x, y)
    assert np.std(virtual - expected) < 0.3 * np.std(nets.best().predict(x) - expected)
    assert np.array_equal(fm.virtual_loo(nets, x, y)[np.argmin(nets.loss)], virtual)


@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize("softmax", [False, True])
def test_the_network_formula_is_a_newton_step_without_the_row(outputs, softmax, rng):
    values, targets = rng.normal(size=(2, 12, outputs))
    jacobian, decay = rng.normal(size=(12, outputs, 5)), np.array([0.3, 0.3, 0, 0.3, 0])
    odds = np.exp(values)
    means = odds / (odds.sum(axis=1, keepdims=True) + (outputs == 1)) if softmax else values
    curvatures = [np.diag(p) - np.outer(p, p) if softmax else 2 * np.eye(outputs) for p in means]
    pulls = virtual_network._pull(values, jacobian, targets, decay, softmax)
    for i, own in enumerate(jacobian):
        hessian = sum(jacobian[j].T @ curvatures[j] @ jacobian[j] for j in range(12) if j != i) + 2 * np.diag(decay)
        slope = own.T @ (targets[i] - means[i]) * (1 if softmax else 2)
        np.testing.assert_allclose(pulls[i], own @ np.linalg.solve(hessian, slope), rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("output", ["linear", "softmax"])
@pytest.mark.parametrize("two", [False, True])
def test_networks_that_classify_lose_their_optimism(output, two, blobs):
    X, y = blobs[0], blobs[1] == "cat" if two else blobs[1]
    options = {"hidden": 3, "decay": 0.1, "output": output, "restarts": 4}
    network = fm.train_mlp(X, y, rng=0, **options).best()
    virtual = fm.virtual_loo(network, X, y)
    assert np.mean(virtual != y) >= np.mean(network.predict(X) != y)
    assert np.mean(virtual == retrained(X, y, **options)) >= 0.95


def roles(svc, y):
    """For each row: 0 off the support, 1 on the margin, 2 at its bound."""
    proportions = np.zeros(len(y))
    proportions[svc.support_] = np.abs(svc.dual_coef_[0]) / svc.C / svc.class_weight_[y[svc.support_]]
    return np.digitize(proportions, [1e-12, 1 - 1e-12])


@pytest.mark.parametrize("options", [{"C": 10, "gamma": 2}, {"C": 0.5, "gamma": 5, "class_weight": {0: 1, 1: 3}}])
def test_the_span_estimate_is_exact_where_the_other_rows_keep_their_roles(options, blobs):
    X, y = blobs[0], (blobs[1] == "cat").astype(int)
    svc, checked = SVC(tol=1e-9, **options).fit(X, y), 0
    virtual = -virtual_svc._decisions(svc, X, y)[0, 1]
    for row in range(len(y)):
        refit = clone(svc).fit(np.delete(X, row, 0), np.delete(y, row))
        if np.array_equal(roles(refit, np.delete(y, row)), np.delete(roles(svc, y), row)):
            assert virtual[row] == pytest.approx(refit.decision_function(X[[row]])[0], abs=1e-5)
            checked += row in svc.support_
    assert checked >= 5
    assert np.array_equal(fm.virtual_loo(svc, X, y), virtual > 0)


def test_many_classes_are_machines_for_each_pair(blobs):
    X, y = blobs[0], np.unique(blobs[1], return_inverse=True)[1]
    svc = SVC(C=3, gamma=1, tol=1e-9)
    for pair, decisions in virtual_svc._decisions(svc.fit(X, y), X, y).items():
        rows = np.isin(y, pair)
        alone = virtual_svc._decisions(clone(svc).fit(X[rows], y[rows]), X[rows], y[rows] == pair[1])
        np.testing.assert_allclose(decisions[rows], alone[0, 1], atol=1e-5)
    off_support = np.delete(np.arange(len(y)), svc.support_)
    assert np.array_equal(fm.virtual_loo(svc, X, y)[off_support], svc.predict(X[off_support]))


def test_svc_kernels_in_any_form_agree(blobs):
    X, y = blobs
    named = fm.virtual_loo(SVC(kernel="linear").fit(X, y), X, y)
    assert np.array_equal(fm.virtual_loo(SVC(kernel=np.inner).fit(X, y), X, y), named)
    assert np.array_equal(fm.virtual_loo(SVC(kernel="precomputed").fit(X @ X.T, y), X @ X.T, y), named)


def test_other_rows_and_other_models_are_refused(linear, blobs):
    X, y = linear
    for model, data, message in [
        (Ridge().fit(X, y), (X[:15], y[:15]), "fitted on"),
        (fitted(fm.RBF([3]), X, y), (X, -y), "fitted on"),
        (fm.polyfit(X[:, 1], y, 1), (X[:, 2], y), "fitted on"),
        (fm.train_mlp(X, y, 1, rng=0), (X[:15], y[:15]), "trained on"),
        (SVC().fit(*blobs), (blobs[0], blobs[1][::-1]), "fitted on"),
        (SVC(), blobs, "not fitted"),
        (Ridge(fit_intercept=False).fit(X, y), linear, "fit_intercept=True"),
        (make_pipeline(Ridge()).fit(X, y), linear, r"use cv=LeaveOneOut\(\)"),
    ]:
        with pytest.raises(ValueError, match=message):
            fm.virtual_loo(model, *data)
    with pytest.raises(ValueError, match="cannot keep groups whole"):
        fm.evaluate(fm.Linear([1]), X, y, cv=fm.LeaveOneOut(virtual=True), groups=np.arange(30) // 2)


def test_an_svc_knows_its_own_rows(blobs):
    X, y = blobs
    with pytest.raises(ValueError, match="the rows that the SVC was fitted on"):
        fm.virtual_loo(SVC().fit(X, y), 10 * X, y)


def test_a_column_of_targets_gives_a_column(linear):
    X, y = linear[0], linear[1][:, None]
    expected = cross_val_predict(LinearRegression(), X, y, cv=LeaveOneOut())
    np.testing.assert_allclose(fm.virtual_loo(LinearRegression().fit(X, y), X, y), expected, strict=True)


@pytest.mark.parametrize("family", [fm.Polynomial([2, 3]), fm.Linear([2, 3])])
def test_an_undetermined_model_has_the_status_that_real_leave_one_out_gives_it(rng, family):
    x, y = np.arange(30.0) % 3, rng.normal(size=30)
    X = x if isinstance(family, fm.Polynomial) else x[:, None] ** [1, 2, 3]
    real, virtual = (fm.evaluate(family, X, y, cv=fm.LeaveOneOut(virtual=each)) for each in (False, True))
    assert virtual.status[:, 0, 0].tolist() == [fm.Status.OK, fm.Status.RANK_DEFICIENT]
    assert (virtual.status == real.status).all()


def test_a_network_refuses_another_y(rng):
    x, y = rng.normal(size=(2, 40))
    with pytest.raises(ValueError, match="y must be what the network was trained on"):
        fm.virtual_loo(fm.train_mlp(x, y, 2, rng=0), x, np.exp(y))
