"""Radial basis function networks."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Floats, Ints
from fastmcp._core.results import Report
from fastmcp._core.seeds import Keys
from fastmcp.data.dataset import Dataset, Splits, read_new_inputs
from fastmcp.kernels.models import network_training, radial
from fastmcp.models.family import FAMILIES, ascending_sizes
from fastmcp.models.linear import MOST_TERMS, LeastSquaresFamily, LinearFit, solve, targets_of


@dataclass(frozen=True, eq=False, repr=False)
class RBFNetwork(LinearFit):
    """A constant plus a weighted sum of Gaussians. `sigma` is their width, on the standardised inputs."""

    sigma: float
    _centres: Floats  # standardised
    _units: Floats  # (2, inputs)

    @property
    def centres(self) -> Floats:
        """(centres, inputs), in X's units."""
        centres: Floats = self._units[network_training.CENTRE] + self._units[network_training.SCALE] * self._centres
        return centres

    def _basis(self, X: Any) -> Floats:
        inputs = read_new_inputs(X, self._inputs, self._input_names)
        return _activations(inputs, self._units, self._centres, self.sigma)

    def _terms(self) -> list[Hashable]:
        return [f"centre {i}" for i in range(len(self._centres))]

    def _report(self) -> Report:
        return [f"Radial basis function network with sigma {self.sigma:.5g} and ridge {self.ridge:g}", self._table()]


def _activations(inputs: Floats, units: Floats, centres: Floats, sigma: float) -> Floats:
    scales = units[network_training.SCALE]
    points = (inputs - units[network_training.CENTRE]) / np.where(scales, scales, np.inf)
    with np.errstate(over="ignore"):  # so far out, the activation is 0
        squares = np.column_stack([np.square(points - centre).sum(axis=1) for centre in centres])
    activations: Floats = np.exp(squares * (-0.5 / sigma**2))
    return activations


def _units(inputs: Floats, splits: Splits) -> Floats:
    units = np.empty((len(splits.train), 2, inputs.shape[1]))
    network_training.measure_units(inputs, splits.train, splits.train_sizes, units)
    return units


@FAMILIES.add
@dataclass(frozen=True, init=False)
class RBF(LeastSquaresFamily):
    """Gaussian radial basis function networks by number of centres, such as `RBF(range(1, 11))`.

    On each training set the inputs are standardised, k-means places the centres, and ridge regression weighs
    them. Sigma is `width` times the root of the sum of two mean squared distances: from a point to its centre,
    and from a centre to the next. Classes are fitted by their indicators.

    >>> import numpy as np
    >>> import fastmcp as fm
    >>> x = np.linspace(0, 6, 100)
    >>> model = fm.select_model(fm.RBF(range(1, 11)), x, np.sin(x), rng=0).model
    >>> print(model.predict([np.pi / 2]).round(1))
    [1.]
    """

    name = "rbf"
    complexity = "centres"

    centres: tuple[int, ...]
    width: float
    ridge: float

    def __init__(self, centres: Iterable[int] = range(1, 11), *, width: float = 1.0, ridge: float = 1e-6) -> None:
        if not 1e-6 <= checks.non_negative("width", width) <= 1e6:
            raise ValueError(f"width must be between 1e-6 and 1e6, not {width!r}")
        vars(self)["centres"] = ascending_sizes("centres", centres, 1, MOST_TERMS)
        vars(self).update(width=float(width), ridge=checks.non_negative("ridge", ridge))

    @property
    def labels(self) -> tuple[int, ...]:
        return self.centres

    def check(self, data: Dataset, fewest_rows: int) -> None:
        super().check(data, fewest_rows)
        self._require_rows(self.centres[-1] + (not self.ridge), fewest_rows)

    def _steps_a_row(self, data: Dataset) -> int:
        return int(sum(count * (count + 15 * data.X.shape[1]) + 100 for count in self.centres))

    def _predict(self, data: Dataset, splits: Splits, keys: Keys, counts: Ints, out: Floats, ranks: Ints) -> None:
        inputs, targets = np.ascontiguousarray(data.X), targets_of(data.y, data.classes)
        units = _units(inputs, splits)
        radial.predict_splits(inputs, targets, *splits[:3], units, keys, counts, self.width, self.ridge, out, ranks)

    def fit(self, model: int, data: Dataset, key: int, n_jobs: int | None) -> RBFNetwork:
        inputs, rows = np.ascontiguousarray(data.X), np.arange(len(data.y))[None]
        whole, centres = Splits.of(rows, rows), np.empty((self.centres[model], inputs.shape[1]))
        units = _units(inputs, whole)
        sigma = self.width * radial.place(inputs, whole.train, units, np.array([key], np.uint64), centres)
        solution = solve(_activations(inputs, units[0], centres, sigma), targets_of(data.y, data.classes), self.ridge)
        return RBFNetwork(
            data.classes, self.ridge, solution, inputs.shape[1], data.input_names, sigma, centres, units[0]
        )
