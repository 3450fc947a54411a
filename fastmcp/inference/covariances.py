"""Checks and decompositions of covariance matrices, which allow for their rounding."""

import numpy as np

from fastmcp._core.checks import Flags, Floats
from fastmcp._core.interrupts import abandonable
from fastmcp._core.numerics import ratio

ROUNDING = 1e-6  # of a correlation; it allows for a matrix that was inverted, or kept in single precision
SAME = 1e-12  # correlations or variances that differ by less, relatively, are one
CANCELLED = 1e-14  # of the sum of its terms, under which a variance is rounding
LEAST_EIGENVALUE = 1e-10  # of a correlation matrix, that counts towards its rank


def own_variances(cov: Floats) -> Floats:
    """Positive a, (1 or tables, groups), that give each difference the variance a_i + a_j. NaN in a table with none."""
    k, variances = cov.shape[1], cov.diagonal(axis1=1, axis2=2)
    if np.count_nonzero(cov) == np.count_nonzero(variances):
        return variances
    halves = variances[:, :, None] - cov
    of_pairs = halves + halves.swapaxes(1, 2)
    sums = of_pairs.sum(axis=2)
    own = sums / 2 if k == 2 else (sums - sums.sum(axis=1, keepdims=True) / (2 * k - 2)) / (k - 2)
    fits = np.abs(own[:, :, None] + own[:, None] - of_pairs) <= SAME * of_pairs
    found = (fits | np.eye(k, dtype=bool)).all(axis=2) & (own > ROUNDING * variances)
    return np.where(found.all(axis=1, keepdims=True), own, np.nan)


def require_covariance(cov: Floats) -> None:
    """Refuse (..., groups, groups) unless symmetric and positive semidefinite, since a contrast could get p = 0."""
    variances = cov.diagonal(axis1=-2, axis2=-1)
    if (variances < 0).any():
        raise ValueError(f"cov is not positive semidefinite: it has the variance {variances.min():.3g}")
    se = np.sqrt(variances)
    correlation = ratio(ratio(cov, se[..., None]), se[..., None, :])
    with np.errstate(invalid="ignore"):
        if (np.abs(correlation - correlation.swapaxes(-1, -2)) > ROUNDING).any():
            raise ValueError("cov must be symmetric")
    if (np.abs(correlation) > 1 + ROUNDING).any():
        raise ValueError("cov is not positive semidefinite: it must give correlations between -1 and 1")
    k = cov.shape[-1]
    try:
        abandonable(1e-10 * cov.size * k, lambda: np.linalg.cholesky(correlation + ROUNDING * np.eye(k)))
    except np.linalg.LinAlgError:
        raise ValueError(
            "cov is not positive semidefinite: some combination of the values would have a negative variance"
        ) from None


def factored(cov: Floats) -> tuple[Floats, Floats]:
    """Split covariances, (tables, groups, groups), into the `unscaled` and `sd` of `Correlated`.

    `unscaled` is a single matrix if all are multiples of one.
    """
    largest = cov.diagonal(axis1=1, axis2=2).max(axis=1, keepdims=True)
    if len(cov) > 1 and largest.min() > 0:
        shapes = cov / largest[:, :, None]
        se = np.sqrt(shapes[0].diagonal())
        if (np.abs(shapes - shapes[0]) <= SAME * se * se[:, None]).all():
            return shapes[:1].copy(), np.sqrt(largest)
    return cov, np.ones((1, 1))


def spectrum(cov: Floats, se: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues and eigenvectors of each matrix, in units of `se`."""
    correlation = np.where(se[:, :, None] * se[:, None] > 0, ratio(ratio(cov, se[:, :, None]), se[:, None]), 0.0)
    return abandonable(1e-9 * cov.size * cov.shape[1], lambda: np.linalg.eigh(correlation))


def in_rank(eigenvalues: Floats) -> Flags:
    """Which eigenvalues count towards the rank. All are small where the values share most of their variance."""
    largest = np.minimum(eigenvalues.max(axis=1, keepdims=True), 1)
    counted: Flags = eigenvalues > np.maximum(LEAST_EIGENVALUE * largest, CANCELLED * eigenvalues.shape[1])
    return counted
