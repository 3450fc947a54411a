"""Data sets around a known regression function, and a model's distance from it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Floats
from fastmcp._core.seeds import RegressionPurpose
from fastmcp._core.threads import cached_property
from fastmcp.simulation.scenarios.errors import UNIFORM, ErrorDistribution

_GAUSS_NODES, _SOBOL_POINTS = 128, 4096


@dataclass(frozen=True)
class Regression:
    truth: Callable[[Floats], Any]
    bounds: Floats  # (inputs, 2)
    sd: float
    distribution: ErrorDistribution

    @classmethod
    def read(cls, truth: Any, x_range: Any, sd: float, distribution: ErrorDistribution) -> "Regression":
        bounds = np.array(checks.finite_floats("x_range", x_range), ndmin=2)
        if bounds.shape[1:] != (2,) or not (bounds[:, 0] < bounds[:, 1]).all():
            raise ValueError(f"x_range must be (low, high), or a list of such pairs, not {x_range!r}")
        if not callable(truth):
            coefficients = checks.finite_floats("truth", truth)
            if coefficients.ndim != 1 or not len(coefficients) or len(bounds) > 1:
                raise ValueError("truth must be a function, or the coefficients of a polynomial in one input")
            truth = np.polynomial.Polynomial(coefficients)
        return cls(truth, bounds, checks.non_negative("sd", sd), distribution)

    def conditions(self) -> dict[str, Any]:
        named = isinstance(self.truth, np.polynomial.Polynomial)
        truth = tuple(self.truth.coef.tolist()) if named else getattr(self.truth, "__name__", "function")  # type: ignore[attr-defined]
        return {
            "truth": truth,
            "x_range": tuple(self.bounds.ravel().tolist()),
            "sd": self.sd,
            "errors": self.distribution.label,
        }

    def _at(self, X: Floats) -> Floats:
        values = checks.finite_floats("the truth's result", self.truth(X[:, 0].copy() if X.shape[1] == 1 else X.copy()))
        if values.shape not in ((), (len(X),)):
            raise ValueError(f"truth must return one value for each of {len(X)} points, not the shape {values.shape}")
        return np.broadcast_to(values, len(X))

    def _spread(self, unit_points: Floats) -> Floats:
        """From the unit cube to the ranges."""
        return self.bounds[:, 0] + unit_points * (self.bounds[:, 1] - self.bounds[:, 0])

    def draw(self, key: int, replicates: range, n: int) -> tuple[Floats, Floats]:
        """The replicates' X and y, end to end."""
        standard = UNIFORM.draw(key, replicates, RegressionPurpose.INPUTS, n * len(self.bounds)).reshape(
            -1, len(self.bounds)
        )
        X = self._spread(standard * 12**-0.5 + 0.5)
        return X, self._at(X) + self.sd * self.distribution.draw(key, replicates, RegressionPurpose.ERRORS, n).reshape(
            -1
        )

    @cached_property
    def _rule(self) -> tuple[Floats, Floats]:
        """Gauss-Legendre's in one input, which is exact for polynomials, and Sobol's points in more."""
        if len(self.bounds) == 1:
            nodes, weights = np.polynomial.legendre.leggauss(_GAUSS_NODES)
            return self._spread((nodes[:, None] + 1) / 2), weights / 2
        from scipy.stats import qmc

        points = qmc.Sobol(len(self.bounds), scramble=False).random(_SOBOL_POINTS) + 0.5 / _SOBOL_POINTS
        return self._spread(points), np.full(_SOBOL_POINTS, 1 / _SOBOL_POINTS)

    @property
    def nodes(self) -> Floats:
        return self._rule[0]

    @cached_property
    def truth_at_nodes(self) -> Floats:
        return self._at(self.nodes)

    def distance(self, at_nodes: Floats) -> Any:
        """The mean squared distance from the truth, of predictions along the last axis."""
        with np.errstate(over="ignore", invalid="ignore"):
            return (np.square(at_nodes - self.truth_at_nodes) * self._rule[1]).sum(axis=-1)
