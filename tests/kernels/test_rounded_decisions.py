import itertools

import numba
import numpy as np
import pytest
from fastmcp.kernels.decisions import RANGES, SYMMETRIC, TABLES, f_statistic, new_block
from fastmcp.kernels.flags import flag_lane
from fastmcp.kernels.lanes import view
from fastmcp.kernels.rounded_decisions import _merge_exchange, decide_rounded, new_rounded, prepare_rounded


@numba.njit(error_model="numpy")
def decide(means, kind, limits):
    """(pairs, tables), and whether that is certain. Groups of two make a t the plain difference."""
    block = new_block(np.full(len(means), 2.0))
    for group in range(len(means)):
        view(block.means, TABLES)[group] = view(means, TABLES)[group]
    rounded, flags, f = new_rounded(block, np.full(1, kind)), np.zeros_like(block.rises), f_statistic(block)
    steps = prepare_rounded(rounded, block, f)
    certain = steps > 0 and decide_rounded(rounded, block, steps, f, kind, limits, view(flags, TABLES))
    rejected = np.empty(flags.shape, np.bool_)
    for pair in range(len(flags)):
        for table in range(TABLES):
            rejected[pair, table] = flags[pair, flag_lane(table)] == 255
    return rejected, certain


@numba.njit
def network(k):
    return _merge_exchange(k)


def naive(means, kind, limits):
    def differs(a, b):
        if kind == SYMMETRIC:
            return abs(a - b) >= limits[0, 0]
        ranges = itertools.combinations(enumerate(sorted(table)), 2)
        return all(y - x >= limits[0, j - i - 1] for (i, x), (j, y) in ranges if x <= min(a, b) and max(a, b) <= y)

    columns = []
    for table in means.T.tolist():
        columns.append([differs(*pair) for pair in itertools.combinations(table, 2)])
    return np.transpose(columns)


LIMITS = np.array([[1.0, 1.3, 1.5, 1.6], [0, 0, 0, 0]])


@pytest.mark.parametrize("kind", [SYMMETRIC, RANGES])
@pytest.mark.parametrize("spread", [0.01, 1, 1000])
def test_ordinary_means_are_decided(kind, spread, rng):
    means = rng.normal(3, spread, (5, TABLES))
    rejected, certain = decide(means, kind, LIMITS)
    assert certain
    assert np.array_equal(rejected, naive(means, kind, LIMITS))


@pytest.mark.parametrize(("kind", "edge"), [(SYMMETRIC, 1.0), (RANGES, 1.0), (RANGES, 0.0)])
def test_near_a_limit_or_a_tie_a_decision_is_right_or_disowned(kind, edge, rng):
    verdicts = []
    for offset in rng.choice([-1, 1], 300) * 10 ** rng.uniform(-10, -7, 300):
        means, table = rng.normal(size=(3, TABLES)), rng.integers(TABLES)
        # Beside a tie, the third mean is over the limit for two means and under that for three.
        means[:, table] = rng.permutation(rng.normal() + np.array([0, edge + offset, 1.1 + 2 * edge]))
        rejected, certain = decide(means, kind, LIMITS)
        assert not certain or np.array_equal(rejected, naive(means, kind, LIMITS))
        verdicts.append(certain)
    assert 0 < np.mean(verdicts) < 1


@pytest.mark.parametrize("outlier", [1e12, 1e200])
def test_one_wild_table_disowns_the_block(outlier, rng):
    means = rng.normal(size=(3, TABLES))
    means[1, 7] = outlier
    assert not decide(means, SYMMETRIC, LIMITS)[1]


@pytest.mark.parametrize("k", [*range(2, 14), 33, 100, 256])
def test_the_network_sorts(k, rng):
    # A network that sorts all rows of zeros and ones sorts anything.
    values = np.array(list(itertools.product([0, 1], repeat=k))).T if k < 14 else rng.random((k, 200))
    expected = np.sort(values, axis=0)
    for low, high in network(k):
        values[[low, high]] = np.minimum(values[low], values[high]), np.maximum(values[low], values[high])
    assert np.array_equal(values, expected)
