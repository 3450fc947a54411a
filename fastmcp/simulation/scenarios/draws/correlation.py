"""Repeated measures, by a Gaussian copula: each group keeps its distribution, and each pair gets its correlation."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Floats
from fastmcp._core.seeds import TablePurpose
from fastmcp.data.frames import index_of, is_frame
from fastmcp.kernels.random import responses
from fastmcp.simulation.scenarios.draws.errors import NORMAL, ErrorDistribution
from fastmcp.simulation.scenarios.draws.normal_scores import Transform, normal_scores

_ROUNDING = 1e-12  # as np.corrcoef leaves on the diagonal
_CURVE_POINTS = 2000  # on each side of 0


@dataclass(frozen=True)
class Correlation:
    """The correlations that the errors are to have, and the normals and transforms that give them."""

    matrix: Floats
    cholesky: Floats  # of the normals' correlations
    distributions: Sequence[ErrorDistribution]
    transforms: dict[ErrorDistribution, Transform]  # of those that are not normal

    @classmethod
    def read(cls, correlation: Any, distributions: Sequence[ErrorDistribution]) -> "Correlation":
        matrix = _read_matrix(correlation, len(distributions))
        cholesky = _cholesky(matrix, "correlation must be positive definite")
        shaped = [each for each in dict.fromkeys(distributions) if not each.is_normal]
        if shaped and all(each.has_variance for each in shaped):
            fault = (
                "these errors cannot be given this correlation: that of their normal scores must be positive definite"
            )
            cholesky = _cholesky(_of_normals(matrix, distributions), fault)
        return cls(matrix, cholesky, distributions, {each: normal_scores(each).transform for each in shaped})

    @property
    def condition(self) -> Any:
        """The matrix as tuples, or as one number if all pairs share it."""
        pairs = self.matrix[np.triu_indices_from(self.matrix, 1)]
        return pairs[0].item() if pairs.min() == pairs.max() else tuple(map(tuple, self.matrix.tolist()))

    def draw(self, key: int, replicates: range, size: int) -> Floats:
        """The errors, (replicates, size), with the groups end to end."""
        errors = NORMAL.draw(key, replicates, TablePurpose.ERRORS, size)
        cube = errors.reshape(len(replicates), len(self.matrix), -1)
        responses.correlate(self.cholesky, cube)
        if self.transforms and len(set(self.distributions)) == 1:
            return self.transforms[self.distributions[0]](errors)
        for group, distribution in enumerate(self.distributions):
            if transform := self.transforms.get(distribution):
                cube[:, group] = transform(cube[:, group])
        return errors


def in_order_of_groups(correlation: Any, means: Any, n: Any, sd: Any) -> Any:
    """A frame such as `corr()` gives is paired with a series of means by its labels, and otherwise by position."""
    rows, groups = index_of(correlation), index_of(means)
    if rows is None or not is_frame(correlation):
        return correlation
    if groups is not None and groups.is_unique and set(groups) == set(rows) == set(correlation.columns):
        return correlation.loc[groups, groups]
    for name, labels in ("means", groups), ("n", index_of(n)), ("sd", index_of(sd)):
        if labels is not None and not labels.equals(rows) and not set(labels).isdisjoint(rows):
            checks.warn(
                f"{name} and correlation have different labels, but their groups are paired by position. If that is "
                "right, pass .to_numpy(); if not, give means and correlation the same labels"
            )
    return correlation


def _read_matrix(correlation: Any, k: int) -> Floats:
    given = checks.moderate_floats("correlation", correlation)
    if given.shape not in ((), (k, k)):
        raise ValueError(f"correlation must be one number or a {k} by {k} matrix, not of the shape {given.shape}")
    matrix = given if given.ndim else np.where(np.eye(k, dtype=bool), 1.0, given)
    if np.abs(matrix.diagonal() - 1).max() > _ROUNDING:
        raise ValueError("correlation must have 1 on its diagonal; give the standard deviations as sd")
    if np.abs(matrix - matrix.T).max() > _ROUNDING:
        raise ValueError("correlation must be symmetric")
    matrix = (matrix + matrix.T) / 2
    np.fill_diagonal(matrix, 0)
    if np.abs(matrix).max() >= 1:
        raise ValueError(
            f"a correlation must be between -1 and 1, exclusive, not {matrix.flat[np.abs(matrix).argmax()]}"
        )
    return matrix + np.eye(k)


def _cholesky(matrix: Floats, fault: str) -> Floats:
    if (least := np.linalg.eigvalsh(matrix)[0]) < _ROUNDING:
        shown = round(least, 11) + 0.0  # a singular matrix shows 0, without a sign
        raise ValueError(f"{fault}, but its least eigenvalue is {shown:.3g}")
    return np.ascontiguousarray(np.linalg.cholesky(matrix), float)


def _of_normals(matrix: Floats, distributions: Sequence[ErrorDistribution]) -> Floats:
    """The correlations that normals need for their transforms to have these, as in Vale and Maurelli (1983)."""
    groups = {each: [at for at, own in enumerate(distributions) if own == each] for each in distributions}
    wanted, needed = matrix - np.eye(len(matrix)), np.empty_like(matrix)
    for one, other in itertools.combinations_with_replacement(groups, 2):
        pairs = np.ix_(groups[one], groups[other])
        of_normals, of_errors = _curve(one, other)
        low, high = of_errors[0], of_errors[-1]
        for r in wanted[pairs].min(), wanted[pairs].max():
            if not low <= r <= high:
                raise ValueError(
                    f"{one.label} and {other.label} errors allow a correlation from {low:.3f} to {high:.3f}, not {r:g}"
                )
        needed[pairs] = np.interp(wanted[pairs], of_errors, of_normals)
        needed.T[pairs] = needed[pairs]
    np.fill_diagonal(needed, 1)
    return needed


def _curve(one: ErrorDistribution, other: ErrorDistribution) -> tuple[Floats, Floats]:
    """A grid of correlations r of the normals, and those of the errors, on the stretch around 0 where these rise.

    By Mehler's formula the errors have the sum of a_j b_j r^j, where a and b are their Hermite coefficients.
    """
    r = np.sin(np.linspace(-np.pi / 2, np.pi / 2, 2 * _CURVE_POINTS + 1))
    terms = normal_scores(one).hermite * normal_scores(other).hermite
    curve: Any = np.polynomial.polynomial.polyval(r, np.r_[0, np.trim_zeros(terms, "b")])
    if one == other:  # the terms of a step function fall slowly, and those left out count only near r = 1
        curve += (1 - terms.sum()) * r.clip(0) ** (3 * len(terms))
    falls = np.flatnonzero(np.diff(curve) <= 0)
    start = falls[falls < _CURVE_POINTS].max(initial=-1) + 1
    stop = falls[falls >= _CURVE_POINTS].min(initial=len(r) - 1) + 1
    return r[start:stop], curve[start:stop]
