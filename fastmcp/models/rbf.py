"""Radial basis function networks."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmcp._core import checks, memory
from fastmcp._core.checks import Floats, Ints
from fastmcp._core.interrupts import check_stop, stoppable
from fastmcp._core.results import Report
from fastmcp._core.seeds import Keys
from fastmcp.data.dataset import Dataset, Splits, read_new_inputs
from fastmcp.kernels.models import network_training, radial
from fastmcp.models.coded import takes_levels
from fastmcp.models.family import FAMILIES, ascending_sizes
from fastmcp.models.least_squares import MOST_TERMS, held_out, require_room, solve, targets_of
from fastmcp.models.least_squares_family import LeastSquaresFamily
from fastmcp.models.linear_fit import LinearFit
from fastmcp.models.units import measure_units, require_usable_spread, standardised


@dataclass(frozen=True, eq=False, repr=False)
class RBFNetwork(LinearFit):
    """A fitted radial basis function network: a constant plus a weighted sum of Gaussians.

    Attributes
    ----------
    sigma
        The width of the Gaussians, on the standardised inputs.
    classes, ridge
        As in `LinearFit`.
    """

    sigma: float
    _centres: Floats  # standardised
    _units: Floats  # (2, inputs)

    @property
    def centres(self) -> Floats:
        """The centres of the Gaussians in X's units, shaped (centres, inputs)."""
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
    points = standardised(inputs, units)
    memory.require("applying this many centres to these rows", 16 * len(points) * len(centres))
    activations = np.empty((len(points), len(centres)))
    with np.errstate(over="ignore"):  # so far out, the activation is 0
        for column, centre in enumerate(centres):
            check_stop()
            activations[:, column] = np.exp(np.square(points - centre).sum(axis=1) * (-0.5 / sigma**2))
    return activations


@FAMILIES.add
@takes_levels
@dataclass(frozen=True, init=False)
class RBF(LeastSquaresFamily):
    """Gaussian radial basis function networks by number of centres, such as `RBF(range(1, 11))`.

    On each training set the inputs are standardised, k-means places the centres, and ridge regression weighs them.
    Classes are fitted by their indicators.

    Parameters
    ----------
    centres
        The numbers of centres to try.
    width
        Sigma is this multiple of the root of the sum of two mean squared distances: from a point to its centre, and
        from a centre to the nearest other.
    ridge
        The penalty of the ridge regression.

    References
    ----------
    Moody and Darken (1989), Fast learning in networks of locally-tuned processing units, Neural Computation 1, 281-294.

    Examples
    --------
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
        require_usable_spread("a column of X", data.X)
        self._require_rows(self.centres[-1] if self.ridge else self.centres[-1] + 1, fewest_rows)

    def _steps_a_row(self, data: Dataset) -> int:
        return int(sum(count * (count + 15 * data.X.shape[1]) + 100 for count in self.centres))

    def _predict(self, data: Dataset, splits: Splits, keys: Keys, counts: Ints, out: Floats, ranks: Ints) -> None:
        inputs, targets = np.ascontiguousarray(data.X), targets_of(data.y, data.classes)
        arguments = inputs, targets, *splits[:3], measure_units(inputs, splits), keys, counts, self.width, self.ridge
        stoppable(len(keys) * self._seconds_a_split(data, splits), radial.predict_splits, *arguments, out, ranks)

    def fit(self, model: int, data: Dataset, key: int, n_jobs: int | None) -> RBFNetwork:
        inputs, rows = np.ascontiguousarray(data.X), np.arange(len(data.y))[None]
        whole, centres = Splits.of(rows, rows), np.empty((self.centres[model], inputs.shape[1]))
        targets = targets_of(data.y, data.classes)
        require_room(len(inputs), len(centres), targets.shape[1])
        units, keys = measure_units(inputs, whole), np.array([key], np.uint64)
        seconds = 1e-8 * inputs.size * len(centres)
        sigma = self.width * stoppable(seconds, radial.place, inputs, whole.train, units, keys, centres)
        basis = _activations(inputs, units[0], centres, sigma)
        solution = solve(basis, targets, self.ridge)
        parts = data.classes, self.ridge, solution, inputs.shape[1], data.input_names, sigma, centres, units[0]
        return RBFNetwork(*parts, _held_out=held_out(solution, basis, data, self.ridge))
