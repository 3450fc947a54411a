"""Estimates with a full covariance, which a batch shares up to a scale."""

import numpy as np

from fastmcp._core.checks import Flags, Floats, Ints
from fastmcp._core.numerics import norm, ratio
from fastmcp._core.threads import abandonable
from fastmcp.inference.estimates import Estimates, Independent, correlation_of
from fastmcp.inference.omnibus import TestResult, f_result
from fastmcp.inference.summary import Summary, given_summary

WALD = "Wald F"

_ROUNDING = 1e-6  # of a correlation; it allows for a matrix that was inverted, or kept in single precision
_SAME = 1e-12  # correlations or variances that differ by less, relatively, are one
_CANCELLED = 1e-14  # of the sum of its terms, under which a variance is rounding
_LEAST_EIGENVALUE = 1e-10  # of a correlation matrix, that counts towards its rank
_MOST_VARIANCE_RATIO = 1e8  # within the limit of Dunnett's integral


class Correlated(Estimates):
    """A table's covariance is `sd`, (1 or tables, 1), squared times `unscaled`, (1 or tables, groups, groups)."""

    def __init__(self, values: Floats, unscaled: Floats, sd: Floats, df: Floats) -> None:
        self.values, self.unscaled, self.sd, self.df = values, unscaled, sd, df

    @property
    def se(self) -> Floats:  # type: ignore[override]
        return np.broadcast_to(self.sd * np.sqrt(self._variances), self.values.shape)

    @property
    def _variances(self) -> Floats:
        return self.unscaled.diagonal(axis1=1, axis2=2)

    def se_as_independent(self) -> Floats:
        """The errors of independent means that would differ as these do or, in a table that has none, `se`."""
        own = _own_variances(self.unscaled)
        return np.broadcast_to(self.sd * np.sqrt(np.where(np.isnan(own), self._variances, own)), self.values.shape)

    def among(self, groups: Ints) -> "Correlated":
        """The estimates of some of the groups."""
        unscaled = self.unscaled.take(groups, 1).take(groups, 2)  # indexing would lose the C order of kernels
        return Correlated(self.values.take(groups, 1), unscaled, self.sd, self.df)

    def covariance(self) -> Floats:
        return self.sd[:, :, None] * self.unscaled * self.sd[:, :, None]

    def difference_se(self, first: Ints, second: Ints) -> Floats:
        own, other, shared = self._variances[:, first], self._variances[:, second], self.unscaled[:, first, second]
        return self._errors((own - shared) + (other - shared), own + other)

    def contrast_se(self, weights: Floats) -> Floats:
        return self._errors(*self._contrast_variances(weights))

    def contrast_correlation(self, weights: Floats) -> Floats:
        variances, if_independent = self._contrast_variances(weights)
        varies = variances > _CANCELLED * if_independent
        return correlation_of(weights, self.unscaled) * (varies[:, :, None] & varies[:, None])

    def _contrast_variances(self, weights: Floats) -> tuple[Floats, Floats]:
        """The contrasts' unscaled variances, and what those would be if the values were independent."""
        variances = (weights @ self.unscaled * weights).sum(axis=2)
        return variances, (self._variances[:, None] * np.square(weights)).sum(axis=2)

    def _errors(self, variances: Floats, if_independent: Floats) -> Floats:
        """Standard errors from unscaled variances.

        A variance that cancels is kept at its rounding. At 0, the rounding of its estimate would give p = 0.
        """
        errors = self.sd * np.sqrt(np.maximum(variances, _CANCELLED * if_independent))
        return np.broadcast_to(errors, (self.tables, errors.shape[1]))

    def omnibus(self) -> TestResult:
        """Wald's F that all values are equal, on the rank of their differences."""
        gaps, cov, se = self._against_most_precise()
        eigenvalues, vectors = _spectrum(cov, se)
        counted = _in_rank(eigenvalues)
        rank = np.maximum(counted.sum(axis=1, keepdims=True), 1.0)
        standardised = np.where(se > 0, ratio(gaps, se), 0.0)
        components = (standardised[:, :, None] * vectors).sum(axis=1) / np.sqrt(np.where(counted, eigenvalues, np.inf))
        root = ratio(norm(components), self.sd * np.sqrt(rank))
        is_constant = (se == 0) | ~counted.any(axis=1, keepdims=True)
        is_certain = (is_constant & (np.abs(gaps) > _ROUNDING * se)).any(axis=1, keepdims=True)
        return f_result(WALD, np.where(is_certain, np.inf, root), rank, self.df)

    def _against_most_precise(self) -> tuple[Floats, Floats, Floats]:
        """The other values less the most precise one, the unscaled covariance of those gaps, and a unit for each."""
        base = self._variances.argmin(axis=1)[:, None]  # an imprecise one would make all differences nearly alike
        others = np.arange(self.k - 1) + (np.arange(self.k - 1) >= base)
        rows = np.take_along_axis(self.unscaled, others[:, :, None], 1)
        rows -= np.take_along_axis(self.unscaled, base[:, :, None], 1)
        cov = np.take_along_axis(rows, others[:, None], 2) - np.take_along_axis(rows, base[:, None], 2)
        gaps = np.take_along_axis(self.values, others, 1) - np.take_along_axis(self.values, base, 1)
        se = np.sqrt(np.take_along_axis(self._variances, others, 1))  # of the values: a difference's may be rounding
        return gaps, cov, se


def _spectrum(cov: Floats, se: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues and eigenvectors of each matrix, in units of `se`."""
    correlation = np.where(se[:, :, None] * se[:, None] > 0, ratio(ratio(cov, se[:, :, None]), se[:, None]), 0.0)
    return abandonable(1e-9 * cov.size * cov.shape[1], lambda: np.linalg.eigh(correlation))


def _in_rank(eigenvalues: Floats) -> Flags:
    """Which eigenvalues count towards the rank. All are small where the values share most of their variance."""
    largest = np.minimum(eigenvalues.max(axis=1, keepdims=True), 1)
    counted: Flags = eigenvalues > np.maximum(_LEAST_EIGENVALUE * largest, _CANCELLED * eigenvalues.shape[1])
    return counted


def rank_of(estimates: Estimates, weights: Floats) -> int:
    """The rank of the covariance of contrasts with (contrasts, groups) weights. In a batch, it is the largest."""
    _, singular, rows = np.linalg.svd(weights / norm(weights), full_matrices=False)
    basis = rows[singular > _LEAST_EIGENVALUE * singular[0]]
    if not isinstance(estimates, Correlated):
        return len(basis)
    se = np.sqrt(estimates.unscaled.diagonal(axis1=1, axis2=2))
    # In units of the standard errors, so that a precise estimate is not taken for a constant.
    span = np.linalg.qr((basis * np.where(se > 0, se, se.max() or 1.0)[:, None]).swapaxes(1, 2))[0]
    correlation = ratio(ratio(estimates.unscaled, se[:, :, None]), se[:, None])
    eigenvalues = np.linalg.eigvalsh(span.swapaxes(1, 2) @ correlation @ span)
    return max(int(_in_rank(eigenvalues).sum(axis=1).max()), 1)


def as_one_way(estimates: Estimates) -> Summary | None:
    """Independent means whose differences are distributed as these estimates' are, if there are any.

    There are if each difference has a variance a_i + a_j, with all a positive, as in balanced designs. The sizes
    are inverse to a, and need not be whole numbers.
    """
    if isinstance(estimates, Correlated):
        sd, variances = estimates.sd, _own_variances(estimates.unscaled)
    elif type(estimates) is Independent and estimates.df.shape[1] == 1:
        sd = estimates.se.max(axis=1, keepdims=True)
        variances = np.square(ratio(estimates.se, sd))
    else:
        return None
    largest = variances.max(axis=1, keepdims=True)
    if not (variances > largest / _MOST_VARIANCE_RATIO).all():
        return None
    sizes = largest / variances
    sizes = np.where(np.abs(sizes - np.rint(sizes)) < _SAME * sizes, np.rint(sizes), sizes)
    sizes = sizes[:1] if (sizes == sizes[0]).all() else sizes
    return given_summary(estimates.values, sizes, sd * np.sqrt(largest) * np.ones((estimates.tables, 1)), estimates.df)


def _own_variances(cov: Floats) -> Floats:
    """The a of `as_one_way`, (1 or tables, groups). NaN in a table that has none."""
    k, variances = cov.shape[1], cov.diagonal(axis1=1, axis2=2)
    if np.count_nonzero(cov) == np.count_nonzero(variances):
        return variances
    halves = variances[:, :, None] - cov
    of_pairs = halves + halves.swapaxes(1, 2)
    sums = of_pairs.sum(axis=2)
    own = sums / 2 if k == 2 else (sums - sums.sum(axis=1, keepdims=True) / (2 * k - 2)) / (k - 2)
    fits = np.abs(own[:, :, None] + own[:, None] - of_pairs) <= _SAME * of_pairs
    found = (fits | np.eye(k, dtype=bool)).all(axis=2) & (own > _ROUNDING * variances)
    return np.where(found.all(axis=1, keepdims=True), own, np.nan)


def require_covariance(cov: Floats) -> None:
    """Refuse (..., groups, groups) unless symmetric and positive semidefinite, since a contrast could get p = 0."""
    variances = cov.diagonal(axis1=-2, axis2=-1)
    if (variances < 0).any():
        raise ValueError(f"cov is not positive semidefinite: it has the variance {variances.min():.3g}")
    se = np.sqrt(variances)
    correlation = ratio(ratio(cov, se[..., None]), se[..., None, :])
    with np.errstate(invalid="ignore"):
        if (np.abs(correlation - correlation.swapaxes(-1, -2)) > _ROUNDING).any():
            raise ValueError("cov must be symmetric")
    if (np.abs(correlation) > 1 + _ROUNDING).any():
        raise ValueError("cov is not positive semidefinite: it must give correlations between -1 and 1")
    k = cov.shape[-1]
    try:
        abandonable(1e-10 * cov.size * k, lambda: np.linalg.cholesky(correlation + _ROUNDING * np.eye(k)))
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
        if (np.abs(shapes - shapes[0]) <= _SAME * se * se[:, None]).all():
            return shapes[:1].copy(), np.sqrt(largest)
    return cov, np.ones((1, 1))
