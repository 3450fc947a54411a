import subprocess
import sys

import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastmcp as fm
from fastmcp import SelectingClassifier, SelectingRegressor

SMALL = {"family": fm.MLP([1, 2], restarts=3), "cv": fm.KFold(2, 3), "n_jobs": 1}


@parametrize_with_checks([SelectingRegressor(**SMALL), SelectingClassifier(**SMALL)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_fit_is_select_model(cubic):
    X, y = cubic[0][:, None], cubic[1]
    ours = SelectingRegressor(fm.RBF(), rule="one-se", cv=5, random_state=3).fit(X, y)
    pick = fm.select_model(fm.RBF(), X, y, "one-se", cv=5, rng=3)
    assert (ours.choice_, ours.selection_.reason) == (pick.choice, pick.reason)
    assert np.array_equal(ours.predict(X), pick.model.predict(X))


def test_probabilities_come_from_a_model_that_has_them(blobs):
    family = fm.Estimators({C: LogisticRegression(C=C) for C in (1e-4, 1)})
    ours = SelectingClassifier(family, cv=3, random_state=0, n_jobs=1).fit(*blobs)
    np.testing.assert_allclose(ours.predict_proba(blobs[0]), LogisticRegression().fit(*blobs).predict_proba(blobs[0]))
    assert not hasattr(
        SelectingClassifier(fm.Estimators({1: RidgeClassifier()}), cv=2, n_jobs=1).fit(*blobs), "predict_proba"
    )


@pytest.mark.parametrize("ensemble", [True, False])
@pytest.mark.parametrize("family", [None, fm.MLP([2], output="softmax", decay=0.1), fm.TopFeatures([2])], ids=type)
def test_it_can_be_calibrated(family, ensemble, blobs):
    ours = SelectingClassifier(family, cv=2, random_state=0, n_jobs=1)
    assert hasattr(ours, "predict_proba")
    assert CalibratedClassifierCV(ours, cv=2, ensemble=ensemble).fit(*blobs).score(*blobs) > 0.8


def test_calibration_agrees_with_that_of_ridge(blobs):
    ours = CalibratedClassifierCV(SelectingClassifier(fm.Linear([2], ridge=1), cv=2)).fit(*blobs)
    theirs = CalibratedClassifierCV(RidgeClassifier()).fit(*blobs)
    np.testing.assert_allclose(ours.predict_proba(blobs[0]), theirs.predict_proba(blobs[0]), atol=1e-4)


def test_the_extra_is_named_when_scikit_learn_is_missing():
    code = "import fastmcp.selection.sklearn_estimators"
    script = f"import sys; sys.modules['sklearn'] = None; import fastmcp; print('imported'); {code}"
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.stdout == "imported\n"
    assert "install fastmcp-stats with its 'sklearn' extra" in run.stderr
