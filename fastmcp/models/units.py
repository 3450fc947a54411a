"""What models do where the units of the data strain a float64."""

import contextlib
from collections.abc import Iterator

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Floats

_NARROWEST = 1e-300  # the kernels divide by the spread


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
