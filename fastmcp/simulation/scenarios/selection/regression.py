"""Data sets around a known regression function, on random inputs or on a fixed design."""

import copy
import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Floats
from fastmcp._core.seeds import RegressionPurpose
from fastmcp._core.threads import cached_property
from fastmcp.data.dataset import input_names, read_inputs
from fastmcp.data.frames import is_frame
from fastmcp.simulation.scenarios.draws.errors import UNIFORM, ErrorDistribution
from fastmcp.simulation.scenarios.selection.risk import Risk
from fastmcp.simulation.scenarios.selection.samples import Drawn

_GAUSS_NODES, _SOBOL_POINTS = 128, 4096
_INPUTS, _ERRORS = int(RegressionPurpose.INPUTS), int(RegressionPurpose.ERRORS)  # Numba is slow to read an enum


@dataclass(frozen=True, eq=False)
class Regression(ABC):
    """y = truth(X) + sd * error."""

    n: int
    truth: Callable[[Floats], Any] | None
    sd: float
    distribution: ErrorDistribution

    @abstractmethod
    def conditions(self) -> dict[str, Any]: ...

    @abstractmethod
    def draw(self, key: int, replicates: range) -> list[Drawn]: ...

    @abstractmethod
    def replay(self, key: int, replicate: int) -> tuple[Any, Floats]:
        """X and y."""

    @property
    @abstractmethod
    def risk(self) -> Risk: ...

    def largest_batch(self) -> int | None:
        return self.distribution.largest_batch(self.n)

    def _noise(self, key: int, replicates: range) -> Floats:
        return self.sd * self.distribution.draw(key, replicates, _ERRORS, self.n, self.largest_batch())

    def _truth_condition(self) -> Any:
        if isinstance(self.truth, _Coefficients | np.polynomial.Polynomial):
            return tuple(self.truth.coef.tolist())
        return getattr(self.truth, "__name__", "function")

    def _at(self, X: Floats) -> Floats:
        assert self.truth is not None
        values = checks.finite_floats("the truth's result", self.truth(X[:, 0].copy() if X.shape[1] == 1 else X.copy()))
        if values.shape not in ((), (len(X),)):
            raise ValueError(f"truth must return one value for each of {len(X)} points, not the shape {values.shape}")
        return np.broadcast_to(values, len(X))


@dataclass(frozen=True, eq=False)
class _Coefficients:
    """A polynomial, by Horner's rule. NumPy's own class takes three times as long, in temporary arrays."""

    coef: Floats

    def __call__(self, x: Floats) -> Floats:
        values = np.full(len(x), self.coef[-1])
        with np.errstate(over="ignore", invalid="ignore"):  # the caller refuses what is not finite
            for coefficient in self.coef[-2::-1]:
                values *= x
                values += coefficient
        return values


def _read_truth(truth: Any, inputs: int) -> Any:
    if callable(truth):
        return truth
    coefficients = checks.scenario_floats("truth", truth)
    if coefficients.ndim != 1 or not len(coefficients) or inputs > 1:
        raise ValueError("truth must be a function, or the coefficients of a polynomial in one input")
    return _Coefficients(coefficients.copy())


@dataclass(frozen=True, eq=False)
class UniformInputs(Regression):
    bounds: Floats  # (inputs, 2)

    @classmethod
    def read(cls, n: int, truth: Any, x_range: Any, sd: float, distribution: ErrorDistribution) -> "UniformInputs":
        bounds = np.array(checks.scenario_floats("x_range", x_range), ndmin=2)
        if bounds.shape[1:] != (2,) or not (bounds[:, 0] < bounds[:, 1]).all():
            raise ValueError(f"x_range must be (low, high), or a list of such pairs, not {x_range!r}")
        return cls(n, _read_truth(truth, len(bounds)), sd, distribution, bounds)

    def conditions(self) -> dict[str, Any]:
        inputs = {"n": self.n, "truth": self._truth_condition(), "x_range": tuple(self.bounds.ravel().tolist())}
        return inputs | {"sd": self.sd, "errors": self.distribution.label}

    def _spread(self, unit_points: Floats) -> Floats:
        """From the unit cube to the ranges, in place."""
        unit_points *= self.bounds[:, 1] - self.bounds[:, 0]
        unit_points += self.bounds[:, 0]
        return unit_points

    def draw(self, key: int, replicates: range) -> list[Drawn]:
        inputs = len(self.bounds)
        standard = UNIFORM.draw(key, replicates, _INPUTS, self.n * inputs).reshape(-1, inputs)
        standard *= 12**-0.5  # from the variance 1 to the width 1
        standard += 0.5
        X, y = self._spread(standard), self._noise(key, replicates)
        y += self._at(X).reshape(y.shape)
        return [Drawn(replicates, X.reshape(-1, self.n, inputs), y)]

    def replay(self, key: int, replicate: int) -> tuple[Any, Floats]:
        (drawn,) = self.draw(key, range(replicate, replicate + 1))
        return drawn.X[0], drawn.y[0]

    @cached_property
    def risk(self) -> Risk:
        """Gauss-Legendre's rule in one input, which is exact for polynomials, and Sobol's points in more."""
        if len(self.bounds) == 1:
            roots, weights = np.polynomial.legendre.leggauss(_GAUSS_NODES)
            nodes = self._spread((roots[:, None] + 1) / 2)
            return Risk(nodes, weights / 2, self._at(nodes))
        from scipy.stats import qmc

        nodes = self._spread(qmc.Sobol(len(self.bounds), scramble=False).random(_SOBOL_POINTS) + 0.5 / _SOBOL_POINTS)
        return Risk(nodes, np.full(_SOBOL_POINTS, 1 / _SOBOL_POINTS), self._at(nodes))


@dataclass(frozen=True, eq=False)
class FixedDesign(Regression):
    """Every replicate has the same X. The truth is a function, or else has `coefficients`."""

    X: Floats
    frame: Any  # what X came as, if that names its columns
    coefficients: Floats | None

    @classmethod
    def read(cls, design: Any, coefficients: Any, truth: Any, sd: float, errors: ErrorDistribution) -> "FixedDesign":
        X = np.array(read_inputs(design, "design"), order="C")
        if coefficients is None:
            truth = _read_truth(truth, X.shape[1])
        else:
            coefficients = _read_coefficients(coefficients, design, X.shape[1])
        frame = copy.deepcopy(design) if is_frame(design) else None
        return cls(len(X), truth, sd, errors, X, frame, coefficients)

    def conditions(self) -> dict[str, Any]:
        # A design that was computed may differ in its last bits between machines, which must not change the stream.
        fractions, exponents = np.frexp(self.X + 0.0)
        digest = hashlib.sha256(np.ldexp(fractions.round(8), exponents).astype("<f8").tobytes()).hexdigest()[:8]
        design = {"n": self.n, "design": f"{self.n} x {self.X.shape[1]} #{digest}"}
        if self.coefficients is None:
            design["truth"] = self._truth_condition()
        else:
            design["coefficients"] = tuple(self.coefficients.tolist())
        return design | {"sd": self.sd, "errors": self.distribution.label}

    @cached_property
    def means(self) -> Floats:
        if self.coefficients is None:
            return self._at(self.X)
        with np.errstate(over="ignore", invalid="ignore"):
            return checks.finite_floats("design @ coefficients", (self.X * self.coefficients).sum(axis=1))

    def draw(self, key: int, replicates: range) -> list[Drawn]:
        y = self._noise(key, replicates)
        y += self.means
        return [Drawn(replicates, np.broadcast_to(self.X, (len(y), *self.X.shape)), y)]

    def replay(self, key: int, replicate: int) -> tuple[Any, Floats]:
        (drawn,) = self.draw(key, range(replicate, replicate + 1))
        return self.inputs(), drawn.y[0]

    def inputs(self) -> Any:
        """A copy of the design, with its names."""
        return copy.deepcopy(self.X if self.frame is None else self.frame)

    @cached_property
    def risk(self) -> Risk:
        return Risk(self.X, np.full(self.n, 1 / self.n), self.means)


def _read_coefficients(coefficients: Any, design: Any, columns: int) -> Floats:
    """One for each column, or a mapping or a series from some columns' names."""
    if hasattr(coefficients, "keys"):
        names = input_names(design) or tuple(range(columns))
        by_name = dict(coefficients)
        has_default_index = not isinstance(coefficients, Mapping) and list(by_name) == list(range(columns))
        if not has_default_index or set(names) == set(by_name):
            if unknown := [name for name in by_name if name not in names]:
                raise ValueError(f"coefficients names {unknown[0]!r}, which is no column of the design")
            coefficients = [by_name.get(name, 0.0) for name in names]
    values = checks.scenario_floats("coefficients", coefficients)
    if values.shape != (columns,):
        raise ValueError(
            f"coefficients must hold a number for each of the design's {columns} columns, and none for an intercept, "
            f"but its shape is {values.shape}"
        )
    return values.copy()
