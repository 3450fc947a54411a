"""What a test set of a given size can show, and how large one must be."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from fastmcp._core import checks
from fastmcp._core.results import Report, Result, Table
from fastmcp.data.frames import shape_of
from fastmcp.data.pairing import paired_along_last_axis


@dataclass(frozen=True, eq=False, repr=False)
class ErrorRate(Result):
    """The result of `error_rate`. Its estimates are floats, or arrays shaped like the counts.

    Attributes
    ----------
    rate
        The proportion E of the n rows that were wrong.
    variance, standard_error
        E (1 - E) / n, and its root.
    ci_low, ci_high
        Clopper and Pearson's confidence limits.
    alpha
        The interval has the confidence 1 - alpha.
    """

    rate: Any
    variance: Any
    ci_low: Any
    ci_high: Any
    alpha: float

    @property
    def standard_error(self) -> Any:
        return np.sqrt(self.variance)

    def _table(self) -> Table:
        return {name: np.ravel(getattr(self, name)) for name in ("rate", "standard_error", "ci_low", "ci_high")}

    def _report(self) -> Report:
        return [f"Error rate, with Clopper and Pearson's {100 * (1 - self.alpha):g}% interval", self._table()]


def error_rate(errors: ArrayLike, n: ArrayLike, *, alpha: float = 0.05) -> ErrorRate:
    """An error rate with its standard error and its exact confidence interval.

    Parameters
    ----------
    errors, n
        The number of errors, and of the independent test rows that they were counted on. Both may be arrays.
    alpha
        The interval has the confidence 1 - alpha.

    Returns
    -------
    ErrorRate
        The `rate` E, its `variance` E (1 - E) / n, its `standard_error`, and the limits `ci_low` and `ci_high`.

    References
    ----------
    Clopper and Pearson (1934), The use of confidence or fiducial limits illustrated in the case of the binomial,
    Biometrika 26, 404-413.

    Examples
    --------
    >>> import fastmcp as fm
    >>> print(f"{fm.error_rate(0, 100).ci_high:.4f}")
    0.0362
    """
    alpha = checks.level("alpha", alpha)
    if shape_of(errors) and shape_of(n):
        errors, n = paired_along_last_axis(errors=errors, n=n)
    wrong = checks.finite_floats("errors", errors)
    rows = checks.finite_floats("n", n)
    checks.require("n", rows, (rows >= 1) & (rows % 1 == 0), "a whole number of at least 1")
    try:
        wrong, rows = np.broadcast_arrays(wrong, rows)
    except ValueError:
        raise ValueError(f"errors and n do not broadcast: errors is {wrong.shape} and n is {rows.shape}") from None
    checks.require("errors", wrong, (wrong >= 0) & (wrong <= rows) & (wrong % 1 == 0), "a count from 0 to n")
    right = rows - wrong
    low = np.where(wrong, special.betaincinv(np.maximum(wrong, 1), right + 1, alpha / 2), 0.0)
    high = np.where(right, special.betainccinv(wrong + 1, np.maximum(right, 1), alpha / 2), 1.0)
    rate = wrong / rows
    return ErrorRate(rate, rate * (right / rows) / rows, low[()], high[()], alpha)


def required_test_size(error: float, *, relative_se: float = 0.1) -> int:
    """The size of a test set that measures an error rate with a given precision.

    Parameters
    ----------
    error
        The expected error rate E.
    relative_se
        The standard error to reach, as a proportion c of E.

    Returns
    -------
    int
        The number of rows, (1 - E) / (c^2 E).

    Examples
    --------
    >>> import fastmcp as fm
    >>> fm.required_test_size(0.01)
    9900
    """
    # In the decimals as written, since rounding would push a whole answer up by one.
    rate = Fraction(str(checks.level("error", error)))
    relative = Fraction(str(checks.level("relative_se", relative_se)))
    return math.ceil((1 - rate) / (relative**2 * rate))


def required_validation_size(
    error: float, difference: float, *, models: int = 2, alpha: float = 0.05, power: float = 0.8
) -> int:
    """The size of a validation set on which McNemar's two-sided z test tells two error rates apart.

    It takes the hardest case, in which the classifiers share as few errors as they can.

    Parameters
    ----------
    error, difference
        The two error rates are `error` and `error + difference`.
    models, alpha
        The number of models, and the level that is divided among their pairs.
    power
        The probability of detecting the difference.

    Returns
    -------
    int
        The number of rows.

    References
    ----------
    Connor (1987), Sample size for testing differences in proportions for the paired-sample design, Biometrics 43,
    207-211.

    Examples
    --------
    >>> import fastmcp as fm
    >>> fm.required_validation_size(0.1, 0.05)
    783
    """
    error, difference = checks.level("error", error), checks.level("difference", difference)
    checks.level("error + difference", error + difference)
    level = checks.level("alpha", alpha) / math.comb(checks.count("models", models, 2), 2)
    if checks.level("power", power) <= level:
        raise ValueError(f"power must exceed alpha, but is {power!r}")
    discordant = min(2 * error + difference, 2 - 2 * error - difference)  # the proportion that just one gets wrong
    null_sd, alternative_sd = math.sqrt(discordant), math.sqrt(discordant - difference**2)
    detectable = special.ndtri(power) * alternative_sd - special.ndtri(level / 2) * null_sd  # times 1 / sqrt(rows)
    return math.ceil((float(detectable) / difference) ** 2)
