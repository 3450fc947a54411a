import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastmcp as fm


def naive(p, method):
    m, ordered = len(p), sorted(p)
    harmonic = sum(1 / i for i in range(1, m + 1))
    of = {
        "bonferroni": lambda x: m * x,
        "sidak": lambda x: 1 - (1 - x) ** m,
        "holm": lambda x: max((m - i) * q for i, q in enumerate(ordered) if q <= x),
        "hochberg": lambda x: min((m - i) * q for i, q in enumerate(ordered) if q >= x),
        "bh": lambda x: min(m / (i + 1) * q for i, q in enumerate(ordered) if q >= x),
        "by": lambda x: min(harmonic * m / (i + 1) * q for i, q in enumerate(ordered) if q >= x),
    }[method]
    return [min(1, of(x)) for x in p]


@pytest.mark.parametrize("method", ["bonferroni", "sidak", "holm", "hochberg", "bh", "by"])
def test_naive_twin_along_an_axis_with_ties_and_nan(rng, method):
    p = np.round(rng.random((12, 6)) ** 3, 2)
    p[rng.random(p.shape) < 0.2], p[0, 0], p[:, 5] = np.nan, 1, np.nan
    for column, found in zip(p.T, fm.adjust(p, method, axis=0, nan_policy="omit").T, strict=True):
        assert_allclose(found[~np.isnan(column)], naive(column[~np.isnan(column)], method), rtol=1e-12)
        assert np.isnan(found[np.isnan(column)]).all()
    assert_allclose(
        fm.adjust([[0.01, 0.2], [0.03, 0.5]], method, axis=None).ravel(), naive([0.01, 0.2, 0.03, 0.5], method)
    )


@pytest.mark.parametrize(("p", "message"), [([0.1, np.nan], r"pvalues\[1\] is NaN"), ([1.2], "between 0 and 1")])
def test_bad_input(p, message):
    with pytest.raises(ValueError, match=message):
        fm.adjust(p)


@pytest.mark.parametrize("axis", ["columns", 1.5, (), 2])
def test_a_bad_axis_is_refused(axis):
    with pytest.raises(ValueError, match="axis"):
        fm.adjust([[0.1, 0.2], [0.3, 0.4]], axis=axis)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("batch", [(), (2,)])
def test_a_matrix_of_pairs_is_not_adjusted_by_rows_in_silence(rng, batch):
    pairs = fm.compare(rng.normal(size=(*batch, 4, 6)), "t").pvalue
    with pytest.warns(UserWarning, match="matrix of pairs"):
        assert_allclose(fm.adjust(pairs), fm.adjust(pairs, axis=-1))
    fm.adjust(rng.random(pairs.shape))


def test_an_axis_may_be_an_array_of_one_number():
    assert_allclose(fm.adjust([[0.1, 0.2], [0.3, 0.05]], "bonferroni", axis=np.array(0)), [[0.2, 0.4], [0.6, 0.1]])
