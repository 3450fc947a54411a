"""A Monte Carlo standard error is right, or NaN with a warning, however large a measure's offset."""

from dataclasses import dataclass

import numpy as np
import pytest

import fastmcp as fm
from fastmcp import extend

pytestmark = pytest.mark.filterwarnings("error")


@dataclass(frozen=True)
class Offset(extend.Scenario):
    measures = ("value",)
    rows = ("a", "b")

    mean: float
    sd: float

    def conditions(self):
        return {}

    def replay(self, key, replicate):
        return self.rng(key, replicate).normal(self.mean, self.sd, 2)

    def run(self, key, replicates):
        return extend.Tally.of([[self.replay(key, replicate)] for replicate in replicates])


@pytest.mark.parametrize("mean", [1e3, 1e6, -5e6])
def test_a_moderate_offset_keeps_the_error(mean):
    found, expected = (fm.simulate(Offset(each, 1), 300, rng=0).to_frame().value_mcse for each in (mean, 0))
    np.testing.assert_allclose(found, expected, rtol=0.02)


@pytest.mark.parametrize(("mean", "sd"), [(3e7, 1), (1e8, 1), (-1e9, 1), (1, 1e-10), (0, 1e200), (0, 1e-200)])
def test_a_lost_error_is_nan_with_a_warning(mean, sd):
    study = fm.simulate(Offset(mean, sd), 300, rng=0)
    with pytest.warns(UserWarning, match="error of value for [ab] is lost to rounding"):
        frame = study.to_frame()
    assert frame.value_mcse.isna().all()
    np.testing.assert_allclose(frame.value, mean, atol=0.3 * sd)
    with pytest.warns(UserWarning, match="for a less b is lost"):
        assert study.difference("a", "b").value_mcse.isna().all()


@pytest.mark.parametrize("constant", [0, 1, 0.1, 1 / 3, -np.pi * 1e9, 1e-200])
@pytest.mark.parametrize("replicates", [2, 7, 333, 1001])
def test_a_constant_has_no_error(constant, replicates):
    study = fm.simulate(Offset(constant, 0), replicates, rng=0)
    assert study.to_frame().value_mcse.tolist() == [0, 0]
    assert study.difference("a", "b").value_mcse.tolist() == [0]


def test_stored_sums_show_the_loss_too(tmp_path):
    fm.simulate([Offset(1e9, 1), Offset(1e9 / 3, 0)], 300, rng=0, store=tmp_path, chunk_size=64)
    with pytest.warns(UserWarning, match="lost to rounding"):
        errors = fm.Study.load(tmp_path).to_frame().value_mcse
    np.testing.assert_array_equal(errors, [np.nan, np.nan, 0, 0])


@pytest.mark.parametrize("fails", [False, True])
def test_a_users_measure_in_a_power_study(fails):
    def method(table):
        if fails and table[0, 0] > 0:
            raise ArithmeticError
        return fm.compare(table, alpha=0.5)

    measures = {"far": lambda verdicts: 1e9 + verdicts.reject.sum(), "fwer": "fwer", "third": lambda verdicts: 1 / 3}
    scenario = fm.PowerScenario([0, 0, 1], 9, methods=["tukey", method], measures=measures, alpha=0.5)
    with pytest.warns(UserWarning, match="error of far"):
        frame = fm.simulate(scenario, 99, rng=0, on_error="count").to_frame()
    assert frame.far_mcse.isna().all()
    assert (frame.fwer_mcse > 0).all()
    assert frame.third_mcse.tolist() == [0, 0]
