"""The units of the data: standardising them, and what models do where they strain a float64."""

import contextlib
import math
from collections.abc import Iterator

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Floats
from fastmcp._core.interrupts import stoppable
from fastmcp.data.dataset import Splits
from fastmcp.kernels.models import network_training

_NARROWEST = 1e-300  # the kernels divide by the spread


def measure_units(columns: Floats, splits: Splits) -> Floats:
    """The mean and standard deviation of each column on each training set: (splits, 2, columns)."""
    units = np.empty((len(splits.train), 2, columns.shape[1]))
    seconds = 5e-9 * splits.train.size * columns.shape[1]
    stoppable(seconds, network_training.measure_units, columns, splits.train, splits.train_sizes, units)
    return units


def standardised(columns: Floats, units: Floats) -> Floats:
    """The columns in the `units` of one training set. A column that was constant there becomes 0."""
    scales = units[network_training.SCALE]
    return np.asarray((columns - units[network_training.CENTRE]) / np.where(scales, scales, np.inf))


def binary_unit(largest: float) -> float:
    """The power of two at or just under a magnitude. Dividing by it rounds nothing, and no square then overflows."""
    return math.ldexp(0.5, math.frexp(largest)[1])


def require_usable_spread(name: str, values: Floats, axis: int = 0) -> None:
    """Along `axis`, values must be constant, or have differences that can be formed and divided by."""
    with np.errstate(over="ignore"):
        spreads = np.ptp(values, axis=axis)
    if np.isinf(spreads).any():
        raise ValueError(f"{name} spreads wider than a float64 can hold; rescale it")
    if ((spreads > 0) & (spreads <= _NARROWEST)).any():
        raise ValueError(f"{name} varies by less than {_NARROWEST:g}, which is too little for a float64; rescale it")


@contextlib.contextmanager
def warning_of_lost_coefficients() -> Iterator[None]:
    """Coefficients are in units of y over powers of x, which a float64 may be unable to hold."""
    faults: list[str] = []
    with np.errstate(over="call", under="call", invalid="ignore", call=lambda fault, _: faults.append(fault)):
        yield
    if faults:
        checks.warn(
            "Some coefficients are too large or too small for a float64 in these units; rescale the data to read "
            "them. `predict` does not use them."
        )
