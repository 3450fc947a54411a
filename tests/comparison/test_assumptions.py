import numpy as np
import pytest
from scipy import stats

import fastmcp as fm


def test_lilliefors_statistic_is_the_ks_distance_to_the_fitted_normal(rng):
    groups = [rng.exponential(size=n) for n in (4, 25, 300)]
    expected = [stats.kstest(g, stats.norm(g.mean(), g.std(ddof=1)).cdf).statistic for g in groups]
    assert fm.lilliefors(groups).statistic == pytest.approx(expected, rel=1e-12)
    assert fm.lilliefors(np.r_[np.nan, groups[1]] * 1e200, nan_policy="omit").statistic == pytest.approx(expected[1])
    assert fm.lilliefors([3, 3, 3, 3]).pvalue == 1


@pytest.mark.parametrize(("n", "samples"), [(4, 40_000), (11, 40_000), (37, 40_000), (2000, 2000)])
def test_lilliefors_p_values_are_uniform_under_the_null(rng, n, samples):
    assert stats.kstest(fm.lilliefors(rng.normal(size=(samples, 1, n))).pvalue.ravel(), "uniform").pvalue > 1e-3


def test_brown_forsythe_matches_scipy(rng):
    groups = [rng.normal(0, sd, n) for sd, n in [(1, 8), (2, 11), (4, 5)]]
    test = fm.brown_forsythe(groups)
    assert [test.statistic, test.pvalue] == pytest.approx(list(stats.levene(*groups, center="median")), rel=1e-12)


def test_brown_forsythe_sees_no_difference_in_rounding():
    assert fm.brown_forsythe(np.add.outer([0, 1, 5], [0.1, 0.3, 0.1, 0.3])).pvalue == 1
