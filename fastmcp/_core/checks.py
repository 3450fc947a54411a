"""Validation shared by the public functions. Every message names the argument and the cause."""

import importlib
import numbers
import sys
from collections.abc import Iterable, Mapping
from types import ModuleType
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastmcp.kernels.simd import finite

T = TypeVar("T")
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]


def floats(name: str, values: Any) -> Floats:
    """`values` as a C-contiguous float64 array, copied only if needed. Masked entries become NaN."""
    if type(values) is np.ndarray and values.dtype == np.float64 and values.flags.c_contiguous:
        return values
    try:
        if isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(values.astype(np.float64), np.nan)
        if hasattr(values, "toarray"):
            raise TypeError("it is sparse; pass its .toarray()")
        array = np.asarray(values)
        if array.dtype.kind == "O" and "pandas" in sys.modules:  # its NA is no float
            array = np.where(sys.modules["pandas"].isna(array), np.nan, array)
        if array.dtype.kind in "cmMV":
            raise TypeError(f"its type is {array.dtype}")
        return np.asarray(array, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of real numbers: {error}") from None


def finite_floats(name: str, values: Any) -> Floats:
    array = floats(name, values)
    if not all_finite(array):
        require(name, array, np.isfinite(array), "finite")
    return array


def all_finite(array: Floats) -> bool:
    """One pass at memory speed, with no temporary array."""
    return finite.all_finite(array.reshape(-1))


def require(name: str, array: NDArray[Any], holds: Flags, wanted: str) -> None:
    """Raise at the first element where `holds` is false: "x must be finite, but x[3] is NaN"."""
    if not holds.all():
        index = np.unravel_index(np.argmin(holds), holds.shape)
        place = f"{name}[{', '.join(map(str, index))}]" if index else "it"
        value = {"nan": "NaN", "inf": "infinity", "-inf": "-infinity"}.get(str(array[index]), array[index])
        raise ValueError(f"{name} must be {wanted}, but {place} is {value}")


def count(name: str, value: Any, least: int = 1, most: int | None = None) -> int:
    """A whole number within limits. 1e6 counts as one."""
    whole = isinstance(value, (int, np.integer)) or (isinstance(value, float) and value.is_integer())
    if not whole or isinstance(value, bool) or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    if most is not None and value > most:
        raise ValueError(f"{name} is {int(value):,}, past the limit of {most:,}")
    return int(value)


def level(name: str, value: Any) -> float:
    """A significance level, or another probability strictly between 0 and 1."""
    if not (isinstance(value, numbers.Real) and 0 < float(value) < 1):
        raise ValueError(f"{name} must be between 0 and 1, exclusive, not {value!r}")
    return float(value)


def non_negative(name: str, value: Any) -> float:
    if not (isinstance(value, numbers.Real) and 0 <= float(value) < np.inf):
        raise ValueError(f"{name} must be a finite number of at least 0, not {value!r}")
    return float(value)


def one_of(name: str, value: Any, valid: Iterable[str]) -> str:
    if not isinstance(value, str) or value not in valid:
        raise ValueError(f"unknown {name} {value!r}; valid names are {', '.join(valid)}")
    return value


def lookup(name: str, value: Any, registry: Mapping[str, T]) -> T:
    return registry[one_of(name, value, registry)]


def optional_module(module: str, extra: str) -> ModuleType:
    """Import a module that one of our extras brings."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"this needs {module.partition('.')[0]}: install fastmcp-stats with its '{extra}' extra"
        ) from error
