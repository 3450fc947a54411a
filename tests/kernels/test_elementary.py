import numpy as np
import pytest
from fastmcp.kernels.simd.lanes import WIDTH, view
from numba import njit

from fastmcp.kernels.simd import elementary


def on_lanes(function, x):
    @njit
    def apply(values):
        vectors = view(values, WIDTH)
        for i in range(len(vectors)):
            vectors[i] = function(vectors[i])
        return values

    return apply(x.reshape(-1, WIDTH).copy()).ravel()


def test_exp_and_log_are_right_to_rounding(rng):
    x = rng.uniform(-700, 700, 8000) * rng.choice([1, 1e-3, 1e-9], 8000)
    np.testing.assert_allclose(on_lanes(elementary.exp, x), np.exp(x), rtol=5e-16)
    np.testing.assert_allclose(on_lanes(elementary.log, np.exp(x)), np.log(np.exp(x)), rtol=1e-15)


def test_exp_underflows_to_zero():
    assert not on_lanes(elementary.exp, np.array([-709, -1e4, -1e300, -np.inf] * 2)).any()


@pytest.mark.parametrize(("coordinate", "exact"), [(0, np.cos), (1, np.sin)])
def test_point_on_circle(coordinate, exact):
    turns = np.linspace(-0.5, 0.5, 4000)
    found = on_lanes(njit(lambda t: elementary.point_on_circle(t)[coordinate]), turns)
    np.testing.assert_allclose(found, exact(2 * np.pi * turns), atol=2e-15, rtol=0)


def test_tanh_has_single_precision():
    x = np.r_[np.linspace(-12, 12, 7996), -np.inf, np.inf, 1e-20, 1e30].astype(np.float32)
    np.testing.assert_allclose(on_lanes(elementary.tanh, x), np.tanh(x.astype(float)), rtol=8e-7)
