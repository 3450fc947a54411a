import numpy as np
import pytest
from numba import njit
from scipy import stats

import fastmcp as fm
from fastmcp._core import seeds
from fastmcp.kernels.groups import sufficient
from fastmcp.kernels.random import streams
from fastmcp.simulation.scenarios.draws.errors import ErrorDistribution

# The published outputs of the authors' reference code.
SPLITMIX64_FROM_1234567 = [6457827717110365317, 3203168211198807973, 9817491932198370423, 4593380528125082431]
XOSHIRO256PP_FROM_1_2_3_4 = [41943041, 58720359, 3588806011781223, 3591011842654386, 9228616714210784205]


@njit
def outputs(state, count):
    stream, found = (state[0], state[1], state[2], state[3]), np.empty(count, np.uint64)
    for i in range(count):
        found[i], stream = streams.next_bits(stream)
    return found


def test_known_answers():
    assert [seeds.child(1234567, i) for i in range(4)] == SPLITMIX64_FROM_1234567
    assert outputs(np.arange(1, 5, dtype=np.uint64), 5).tolist() == XOSHIRO256PP_FROM_1_2_3_4


def test_kernel_and_python_derive_the_same_keys():
    keys = np.array([0, 7, 2**64 - 1], np.uint64)
    expected = [[seeds.child(int(key), seeds.Purpose.TRAINING, i) for i in range(5)] for key in keys]
    assert seeds.children(keys, seeds.Purpose.TRAINING, 5).tolist() == expected
    assert seeds.child(keys, 1, 4).tolist() == [row[4] for row in expected]


def test_every_split_is_equally_likely():
    test = fm.KFold(3, 90_000).stacked_splits(6, np.zeros(1, np.uint64)).test
    counts = np.unique((2**test).sum(axis=1).reshape(-1, 3) @ [1, 64, 4096], return_counts=True)[1]
    assert len(counts) == 90  # 6! / (2! 2! 2!)
    assert stats.chisquare(counts).pvalue > 1e-3


def standardised(distribution):
    return lambda x: distribution.cdf(x * distribution.std() + distribution.mean())


@pytest.mark.parametrize(
    ("errors", "cdf"),
    [
        ("normal", stats.norm.cdf),
        ("exponential", standardised(stats.expon())),
        ("uniform", standardised(stats.uniform())),
        ({"law": "t", "df": 3}, standardised(stats.t(3))),
        ({"law": "lognormal", "sigma": 0.7}, standardised(stats.lognorm(0.7))),
        ("contaminated", lambda x: 0.9 * stats.norm.cdf(x * 1.8**0.5) + 0.1 * stats.norm.cdf(x * 1.8**0.5 / 3)),
    ],
)
def test_errors_follow_their_distribution_independently(errors, cdf):
    drawn = ErrorDistribution.read(errors).draw(1, range(40_001), 0, 5)
    assert stats.kstest(drawn.ravel(), cdf).pvalue > 1e-3
    neighbours = np.c_[drawn[:-1], drawn[1:]]
    for values in neighbours, np.abs(neighbours):
        assert np.abs(stats.spearmanr(values).statistic - np.eye(10)).max() < 4.5 / 200


@pytest.mark.parametrize("df", [1, 2, 3, 290, 10**6])
def test_chi_square(df):
    means, sd = np.empty((2, 1563, 1, 64))
    sufficient.draw_pooled(np.ones(1), df, 5, 0, seeds.TablePurpose.SUFFICIENT, means, sd)
    assert stats.kstest(df * sd.ravel() ** 2, stats.chi2(df).cdf).pvalue > 1e-3
