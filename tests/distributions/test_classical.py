import mpmath
import numpy as np
import pytest

from fastmcp.distributions import classical
from fastmcp.distributions.classical import f_tail, root_f_quantile, root_f_tail, t_quantile, t_tail


def exact_tail(root, df_between, df_within):
    with mpmath.workdps(50):
        scaled, b = df_between * mpmath.mpf(float(root)) ** 2, mpmath.mpf(df_between) / 2
        if df_within >= 1e18:
            return float(mpmath.gammainc(b, scaled / 2, regularized=True))
        return float(mpmath.betainc(df_within / 2, b, 0, df_within / (df_within + scaled), regularized=True))


@pytest.mark.parametrize("df", [1.0, 1.5, 2.5, 6.0, 100.0, 1e18, np.inf])
@pytest.mark.parametrize("alpha", [0.05, 1e-10, 1e-30, 1e-150, 1e-300])
def test_tails_and_quantiles_against_mpmath(alpha, df):
    df = np.array([df])
    for sides in 1, 2:
        t = t_quantile(alpha, df, sides)
        np.testing.assert_allclose([exact_tail(t[0], 1, df[0]) * sides / 2, *t_tail(t, df, sides)], alpha, rtol=1e-9)
    for df_between in 2, 5, 99:
        root = root_f_quantile(alpha, df_between, df)
        tails = exact_tail(root[0], df_between, df[0]), *root_f_tail(root, df_between, df)
        np.testing.assert_allclose(tails, alpha, rtol=1e-10)


@pytest.mark.parametrize("old_scipy", [False, True])
@pytest.mark.parametrize("df", [3.0, 1e3, 1e6, 1e12])
def test_the_f_tail_keeps_its_digits_at_any_df(monkeypatch, df, old_scipy):
    if old_scipy:
        monkeypatch.setattr(classical, "_OLD_SCIPY", True)
    f = np.array([0, 1e-12, 1e-3, 0.5, 3, 30, 200])
    np.testing.assert_allclose(f_tail(f, 2, df), np.exp(-df / 2 * np.log1p(2 * f / df)), rtol=2e-12)


def test_a_quantile_past_the_largest_float_is_infinite():
    assert t_quantile(1e-320, 1.0, sides=2) == np.inf
