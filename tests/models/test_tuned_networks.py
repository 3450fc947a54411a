"""Networks with several decays."""

from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastmcp as fm
from fastmcp.simulation.study_file import _built


@pytest.mark.parametrize(("loss", "output"), [("error", "linear"), ("log-loss", "softmax"), ("brier", "linear")])
def test_a_list_is_its_decays_side_by_side(blobs, loss, output):
    options = {"restarts": 3, "output": output, "max_iter": 30}
    pick = fm.select_model(
        fm.MLP([3, 1], decay=[0, 2, 0.1], **options), *blobs, "min", cv=3, loss=loss, rng=0, n_jobs=2
    )
    assert pick.scores.labels == ((1, 2), (1, 0.1), (1, 0), (3, 2), (3, 0.1), (3, 0))
    for (hidden, decay), values in zip(pick.scores.labels, pick.scores.values, strict=True):
        alone = fm.select_model(fm.MLP([hidden], decay=decay, **options), *blobs, cv=3, loss=loss, rng=0, n_jobs=1)
        assert_array_equal(values, alone.scores.values[0])
        if (hidden, decay) == pick.choice:
            assert_array_equal(pick.model.predict_proba(blobs[0]), alone.model.predict_proba(blobs[0]))


def test_auto_suits_the_task_and_keeps_what_is_given(blobs, cubic):
    family = fm.MLP([2], decay="auto")
    assert "softmax output" in repr(fm.select_model(family, *blobs, cv=3, rng=0).model)
    assert "linear output" in repr(fm.select_model(family, *cubic, cv=3, rng=0).model)
    given = {"restarts": 10, "output": "linear", "tol": 1e-5}
    listed = fm.MLP([2], decay=np.array([10, 3, 1, 0.3, 0.1, 0.01]))
    tables = (fm.evaluate(each, *blobs, cv=2, rng=0).values for each in (fm.MLP([2], decay="auto", **given), listed))
    assert_array_equal(*tables)


def test_auto_decays_more_where_there_is_more_noise(rng):
    X = rng.normal(size=(100, 8))
    family, truth = fm.MLP([8], decay="auto"), np.sin(X[:, 0])
    clean, noisy = (fm.select_model(family, X, truth + sd * rng.normal(size=100), "min", rng=0) for sd in (0.01, 1))
    assert clean.choice[1] < 1 <= noisy.choice[1]


@pytest.mark.parametrize("loss", ["error", "log-loss"])
def test_the_batches_do_what_each_fit_does(blobs, loss):
    @dataclass(frozen=True, init=False)
    class OneByOne(fm.MLP):
        def train(self, hidden, data, key, n_jobs):
            return super().train(hidden, data, key, n_jobs)

    batched, single = (
        fm.nested_cv(kind([1, 2], decay="auto"), *blobs, "min", outer=2, cv=2, loss=loss, rng=0)
        for kind in (fm.MLP, OneByOne)
    )
    assert batched.choices == single.choices
    assert_allclose(batched.scores.values, single.scores.values)


def test_a_study_file_can_name_it():
    family = _built("family", {"name": "mlp", "hidden": [2], "decay": "auto"})
    scenario = fm.SelectionScenario(truth=np.tanh, n=40, sd=0.1, family=family, cv=3)
    assert fm.simulate(scenario, 4, rng=0).to_frame().excess_risk[0] < 0.01


@pytest.mark.parametrize(
    ("decay", "message"),
    [("0.1", "a list of numbers or 'auto'"), ([], "at least one"), ([1, 1.0], "none twice"), ([1, -1], "each decay")],
)
def test_bad_decays_are_refused(decay, message):
    with pytest.raises(ValueError, match=message):
        fm.MLP(decay=decay)


def test_one_training_has_one_decay(cubic):
    with pytest.raises(ValueError, match="trained with one decay"):
        fm.train_mlp(*cubic, 2, decay="auto")
