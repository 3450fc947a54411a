import mpmath
import numpy as np
import pytest

from fastmcp.features.tails import shared_f_tail


def exact(f, between, within):
    with mpmath.workdps(40):
        x = within / (within + between * mpmath.mpf(f))
        return float(mpmath.betainc(within / 2, between / 2, 0, x, regularized=True))


@pytest.mark.parametrize("between", [1, 2, 3, 8, 9, 10])
@pytest.mark.parametrize("within", [199, 200, 1998])
def test_it_keeps_its_digits_on_both_sides_of_each_limit(between, within):
    f = within / between * np.expm1([1e-15, 1e-6, 1e-3, 0.01, 0.1, 0.2499, 0.2501, 0.5])
    np.testing.assert_allclose(shared_f_tail(f, between, within), [exact(v, between, within) for v in f], rtol=1e-12)


@pytest.mark.parametrize("between", [1, 2, 9])
def test_the_ends_are_exact(between):
    assert shared_f_tail(np.array([0, 1e300, np.inf]), between, 500).tolist() == [1, 0, 0]


def test_very_many_rows():
    f, within = np.array([0.1, 5, 100, 599, 601, 680]), 10**6
    np.testing.assert_allclose(shared_f_tail(f, 2, within), np.exp(-within / 2 * np.log1p(2 * f / within)), rtol=1e-12)
