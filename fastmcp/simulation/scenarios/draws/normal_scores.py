"""Errors as functions of a standard normal z, on which their probabilities and correlations are integrals."""

import functools
import math
from typing import NamedTuple

import numpy as np
from scipy import special

from fastmcp._core import checks
from fastmcp._core.checks import Floats
from fastmcp._core.threads import cached_property
from fastmcp.kernels.random import responses
from fastmcp.simulation.scenarios.draws.errors import ErrorDistribution

_LIMIT = 7.5  # of z. Beyond lies a probability of 6e-14, where some of SciPy's quantiles fail.
_INTERVALS = 2**15
_STEP = 2 * _LIMIT / _INTERVALS
_STRIDE = 8  # the table that is interpolated has every eighth node
_TOLERANCE = 1e-9  # of that table
_MOST_TERMS = 512


class Transform(NamedTuple):
    """`distribution.from_normal` from a table, since a quantile can cost microseconds."""

    distribution: ErrorDistribution
    table: Floats  # if not smooth, the value between each two nodes, or NaN where it changes there
    is_smooth: bool

    def __call__(self, z: Floats) -> Floats:
        """The errors for these normals. It may overwrite z."""
        if self.is_smooth:
            z = np.ascontiguousarray(z)
            responses.interpolate(self.table, -_LIMIT, _STEP * _STRIDE, z.reshape(-1))
            return z
        errors: Floats = self.table.take(((z + _LIMIT) / _STEP).astype(np.intp), mode="clip")
        if (unknown := np.isnan(errors)).any():
            errors[unknown] = self.distribution.from_normal(z[unknown].clip(-_LIMIT, _LIMIT))
        return errors


class NormalScores:
    """A distribution's `values` at a fine grid of z, with the `weights` of an integral over the normal density."""

    def __init__(self, distribution: ErrorDistribution) -> None:
        self.distribution = distribution
        self.nodes = np.linspace(-_LIMIT, _LIMIT, _INTERVALS + 1)
        self.weights = np.exp(-(self.nodes**2) / 2) * (_STEP / math.sqrt(2 * math.pi))
        self.values = distribution.from_normal(self.nodes)
        if not checks.all_finite(self.values):
            raise ValueError(
                f"SciPy cannot give all the quantiles of {distribution.label}; give a sample as pilot data"
            )

    @cached_property
    def transform(self) -> Transform:
        """It interpolates, unless that misplaces the nodes that its table leaves out, as for discrete errors."""
        smooth = Transform(self.distribution, self.values[::_STRIDE].copy(), is_smooth=True)
        misses = np.abs(smooth(self.nodes.copy()) - self.values) / (1 + np.abs(self.values))
        if (misses * self.weights).max() < _TOLERANCE * self.weights.max():
            return smooth
        steps = np.where(np.diff(self.values) == 0, self.values[1:], np.nan)
        return Transform(self.distribution, steps, is_smooth=False)

    def survival(self, cut: float) -> float:
        """P(error > cut), from the z at which the error crosses it. Fleishman's cubic may do so three times."""
        above = self.values > cut
        crossings = np.flatnonzero(above[1:] != above[:-1])
        low, high, falls = self.nodes[crossings], self.nodes[crossings + 1], above[crossings]
        for _ in range(7 if len(crossings) else 0):  # each round narrows them 64 times
            points = np.linspace(low, high, 65)
            is_past = (self.distribution.from_normal(points[1:-1]) > cut) != falls
            before = np.count_nonzero(~is_past, axis=0)
            low, high = (points[before + side, np.arange(len(crossings))] for side in (0, 1))
        return float(above[0] + np.sum(np.where(falls, -1, 1) * special.ndtr(-high)))

    def blurred_survival(self, cut: float, sd: float) -> float:
        """P(error + a normal of this sd > cut)."""
        return float(np.sum(self.weights * special.ndtr((self.values - cut) / sd)))

    @cached_property
    def hermite(self) -> Floats:
        """The coefficients on the orthonormal Hermite polynomials of degree 1, 2, ..., whose squares sum to 1."""
        weighted = self.weights * self.values
        previous, current = np.ones_like(self.nodes), self.nodes
        coefficients = np.zeros(_MOST_TERMS)
        for degree in range(1, _MOST_TERMS + 1):
            coefficients[degree - 1] = np.sum(weighted * current)
            if np.sum(coefficients**2) > 1 - 1e-8:
                break
            previous, current = current, (self.nodes * current - degree**0.5 * previous) / (degree + 1) ** 0.5
        return coefficients


normal_scores = functools.lru_cache(maxsize=32)(NormalScores)  # a grid's scenarios share their distributions
