"""Estimates with a full covariance, which a batch shares up to a scale."""

import numpy as np

from fastmcp._core.checks import Floats, Ints
from fastmcp._core.numerics import norm, ratio
from fastmcp.inference.covariances import CANCELLED, LEAST_EIGENVALUE, ROUNDING, in_rank, own_variances, spectrum
from fastmcp.inference.estimates import Estimates, correlation_of
from fastmcp.inference.omnibus import TestResult, f_result

WALD = "Wald F"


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
        own = own_variances(self.unscaled)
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
        varies = variances > CANCELLED * if_independent
        return correlation_of(weights, self.unscaled) * (varies[:, :, None] & varies[:, None])

    def _contrast_variances(self, weights: Floats) -> tuple[Floats, Floats]:
        """The contrasts' unscaled variances, and what those would be if the values were independent."""
        variances = (weights @ self.unscaled * weights).sum(axis=2)
        return variances, (self._variances[:, None] * np.square(weights)).sum(axis=2)

    def _errors(self, variances: Floats, if_independent: Floats) -> Floats:
        """Standard errors from unscaled variances.

        A variance that cancels is kept at its rounding. At 0, the rounding of its estimate would give p = 0.
        """
        errors = self.sd * np.sqrt(np.maximum(variances, CANCELLED * if_independent))
        return np.broadcast_to(errors, (self.tables, errors.shape[1]))

    def omnibus(self) -> TestResult:
        """Wald's F that all values are equal, on the rank of their differences."""
        gaps, cov, se = self._against_most_precise()
        eigenvalues, vectors = spectrum(cov, se)
        counted = in_rank(eigenvalues)
        rank = np.maximum(counted.sum(axis=1, keepdims=True), 1.0)
        standardised = np.where(se > 0, ratio(gaps, se), 0.0)
        components = (standardised[:, :, None] * vectors).sum(axis=1) / np.sqrt(np.where(counted, eigenvalues, np.inf))
        root = ratio(norm(components), self.sd * np.sqrt(rank))
        is_constant = (se == 0) | ~counted.any(axis=1, keepdims=True)
        is_certain = (is_constant & (np.abs(gaps) > ROUNDING * se)).any(axis=1, keepdims=True)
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


def rank_of(estimates: Estimates, weights: Floats) -> int:
    """The rank of the covariance of contrasts with (contrasts, groups) weights. In a batch, it is the largest."""
    _, singular, rows = np.linalg.svd(weights / norm(weights), full_matrices=False)
    basis = rows[singular > LEAST_EIGENVALUE * singular[0]]
    if not isinstance(estimates, Correlated):
        return len(basis)
    se = np.sqrt(estimates.unscaled.diagonal(axis1=1, axis2=2))
    # In units of the standard errors, so that a precise estimate is not taken for a constant.
    span = np.linalg.qr((basis * np.where(se > 0, se, se.max() or 1.0)[:, None]).swapaxes(1, 2))[0]
    correlation = ratio(ratio(estimates.unscaled, se[:, :, None]), se[:, None])
    eigenvalues = np.linalg.eigvalsh(span.swapaxes(1, 2) @ correlation @ span)
    return max(int(in_rank(eigenvalues).sum(axis=1).max()), 1)
