import numpy as np
import pytest
from scipy import stats

import fastmcp as fm


def test_the_error_rate_is_binomial():
    errors = np.array([0, 1, 17, 49, 50])
    result = fm.error_rate(errors, 50, alpha=0.1)
    np.testing.assert_allclose(result.standard_error, stats.binom.std(50, errors / 50) / 50)
    intervals = [stats.binomtest(count, 50).proportion_ci(0.9) for count in errors]
    np.testing.assert_allclose(np.c_[result.ci_low, result.ci_high], intervals, rtol=1e-8)
    assert "90% interval" in repr(result)


@pytest.mark.parametrize(
    ("error", "relative_se", "rows"), [(0.01, 0.1, 9900), (0.2, 0.1, 400), (0.1, 0.3, 100), (0.3, 0.1, 234)]
)
def test_the_test_set_size(error, relative_se, rows):
    assert fm.required_test_size(error, relative_se=relative_se) == rows


@pytest.mark.parametrize(("models", "alpha"), [(2, 0.05), (5, 0.005)])
def test_the_validation_size_gives_its_power(models, alpha, rng):
    rows = fm.required_validation_size(0.1, 0.05, models=models)
    a, b, _ = rng.multinomial(rows, [0.1, 0.15, 0.75], 100_000).T
    assert np.mean(np.abs(a - b) >= stats.norm.isf(alpha / 2) * np.sqrt(a + b)) == pytest.approx(0.8, abs=0.01)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fm.error_rate(0.1, 100), "errors must be a count"),
        (lambda: fm.error_rate([1, 11], 10), r"errors\[1\] is 11"),
        (lambda: fm.error_rate(0, 0), "n must be a whole number"),
        (lambda: fm.required_test_size(0), "error must be between"),
        (lambda: fm.required_validation_size(0.6, 0.5), r"error \+ difference"),
        (lambda: fm.required_validation_size(0.1, 0.1, power=0.01), "power must exceed"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_shapes_that_do_not_fit_are_named():
    with pytest.raises(ValueError, match=r"errors is \(2,\) and n is \(3,\)"):
        fm.error_rate([1, 2], [3, 4, 5])
