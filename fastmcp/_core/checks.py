"""Validation shared by the public functions. Every message names the argument and the cause."""

import importlib
import inspect
import numbers
import os
import sys
import warnings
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

_WORDS_FOR_TRUE = "true", "t", "yes", "y", "on", "1"
_WORDS_FOR_FALSE = "false", "f", "no", "n", "off", "0", "none"
_LARGEST_MODERATE = 1e300


def floats(name: str, values: Any) -> Floats:
    """`values` as a C-contiguous float64 array, copied only if needed. Masked entries become NaN."""
    if type(values) is np.ndarray and values.dtype == np.float64 and values.flags.c_contiguous:
        return values
    try:
        if hasattr(values, "toarray"):
            raise TypeError("it is sparse; pass its .toarray()")
        array = as_array(values)
        if array.dtype.kind in "cmMV":
            raise TypeError(f"its type is {array.dtype}")
        if isinstance(array, np.ma.MaskedArray):
            filled = np.full(array.shape, np.nan)
            filled[~np.ma.getmaskarray(array)] = floats(name, np.asarray(array.compressed()))
            return filled
        if array.dtype.kind == "O" and "pandas" in sys.modules:  # its NA is no float
            array = np.where(sys.modules["pandas"].isna(array), np.nan, array)
        return np.asarray(array, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must be an array of real numbers: {error}") from None


def as_array(values: Any) -> NDArray[Any]:
    """`np.asarray`, except that masks are kept, even from inside lists, and pyarrow's nulls stay missing."""
    if isinstance(values, np.ma.MaskedArray):
        return values
    if hasattr(values, "null_count") and hasattr(getattr(values, "type", None), "index_type"):
        values = values.cast(values.type.value_type)  # pyarrow would give a category in place of a null
    array = np.asarray(values)
    if array.ndim > 1 and isinstance(values, list | tuple) and _holds_masks(values, array.ndim - 1):
        array = np.ma.stack([as_array(each) for each in values])
    return array


def masks_as_nan(values: Any) -> Any:
    """Replace masked entries by NaN, for a library that would ignore the mask. Other input is returned as it is."""
    array = as_array(values) if isinstance(values, list | tuple) and _holds_masks(values, 1) else values
    if not isinstance(array, np.ma.MaskedArray):
        return values
    if not np.ma.is_masked(array):
        return np.asarray(array)
    return np.ma.filled(array.astype(np.float64 if array.dtype.kind in "fiub" else object), np.nan)


def _holds_masks(values: Iterable[Any], depth: int) -> bool:
    """Whether nested lists hold a masked array within `depth` levels."""
    kinds = set(map(type, values))
    if any(issubclass(kind, np.ma.MaskedArray) for kind in kinds):
        return True
    return depth > 1 and _holds_masks([x for each in values if isinstance(each, list | tuple) for x in each], depth - 1)


def finite_floats(name: str, values: Any) -> Floats:
    array = floats(name, values)
    if not all_finite(array):
        require(name, array, np.isfinite(array), "finite")
    return array


def moderate_floats(name: str, values: Any) -> Floats:
    """Finite numbers that leave room to be added up."""
    array = finite_floats(name, values)
    require(name, array, np.abs(array) <= _LARGEST_MODERATE, "between -1e300 and 1e300")
    return array


def scenario_floats(name: str, values: Any) -> Floats:
    """Finite numbers, with a warning if they leave little room to be added up and multiplied by random draws."""
    array = finite_floats(name, values)
    if (np.abs(array) > _LARGEST_MODERATE).any():
        warn(f"{name} is over 1e300 in size, where the study's arithmetic may overflow; use larger units")
    return array


def floats_without_nan(name: str, values: Any) -> Floats:
    array = floats(name, values)
    require(name, array, ~np.isnan(array), "a number")
    return array


def probabilities(name: str, values: Any) -> Floats:
    array = floats(name, values)
    require(name, array, (array >= 0) & (array <= 1), "a probability")
    return array


def all_finite(array: Floats) -> bool:
    """Whether every entry is finite. It takes one pass at memory speed, with no temporary array."""
    return finite.all_finite(array.ravel())


def require(name: str, array: NDArray[Any], holds: Flags, wanted: str) -> None:
    """Raise at the first element where `holds` is false: "x must be finite, but x[3] is NaN"."""
    if not holds.all():
        index = np.unravel_index(np.argmin(holds), holds.shape)
        place = f"{name}[{', '.join(map(str, index))}]" if index else "it"
        value = {"nan": "NaN", "inf": "infinity", "-inf": "-infinity"}.get(str(array[index]), array[index])
        raise ValueError(f"{name} must be {wanted}, but {place} is {value}")


def count(name: str, value: Any, least: int = 1, most: int | None = None) -> int:
    """Check a whole number within limits, and return it as an int. A float such as 1e6 is accepted."""
    whole = isinstance(value, (int, np.integer)) or (isinstance(value, float) and value.is_integer())
    if not whole or isinstance(value, bool) or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    if most is not None and value > most:
        raise ValueError(f"{name} is {int(value):,}, past the limit of {most:,}")
    return int(value)


def level(name: str, value: Any) -> float:
    """Check a significance level, or another probability strictly between 0 and 1."""
    if not (isinstance(value, numbers.Real) and 0 < float(value) < 1):
        raise ValueError(f"{name} must be between 0 and 1, exclusive, not {value!r}")
    return float(value)


def non_negative(name: str, value: Any) -> float:
    if not (isinstance(value, numbers.Real) and 0 <= float(value) < np.inf):
        raise ValueError(f"{name} must be a finite number of at least 0, not {value!r}")
    return float(value)


def flag(name: str, value: Any, *, lenient: bool = False, hint: str = "") -> bool:
    """Check a boolean argument, for which 0 and 1 also serve.

    A `lenient` argument takes other values by their truth, with a warning unless they are None or a word such as "yes".
    It still refuses a word such as "no", which would count as true.
    """
    if value is True or value is False:
        return value
    single = value.item() if isinstance(value, np.ndarray | np.generic) and value.size == 1 else value
    word = os.fsdecode(single).strip().lower() if isinstance(single, str | bytes) else None
    if np.isscalar(single) and single in (0, 1):
        return bool(single)
    complaint = f"{name} must be True or False, not {value!r:.40}" + (f"; {hint}" if hint else "")
    if not lenient or word in _WORDS_FOR_FALSE:
        raise ValueError(complaint)
    try:
        truth = bool(value)
    except (TypeError, ValueError):  # an array, or pandas' NA
        raise ValueError(complaint) from None
    if value is not None and word not in _WORDS_FOR_TRUE:
        warn(f"{complaint}. It is taken as {truth}")
    return truth


def optional_flag(name: str, value: Any, *, hint: str = "") -> bool | None:
    """Check a lenient `flag`, and keep None as it is."""
    return None if value is None else flag(name, value, lenient=True, hint=hint)


def one_of(name: str, value: Any, valid: Iterable[str]) -> str:
    if not isinstance(value, str) or value not in valid:
        raise ValueError(f"unknown {name} {value!r}; valid names are {', '.join(valid)}")
    return value


def lookup(name: str, value: Any, registry: Mapping[str, T]) -> T:
    return registry[one_of(name, value, registry)]


def warn(message: str) -> None:
    """Warn at the user's own line, however deep in the package the doubt arose."""
    stacklevel = 1
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "fastmcp":
        stacklevel += 1
        frame = frame.f_back
    warnings.warn(message, stacklevel=stacklevel)


def optional_module(module: str, extra: str) -> ModuleType:
    """Import a module that one of our extras brings."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"this needs {module.partition('.')[0]}: install fastmcp-stats with its '{extra}' extra"
        ) from error
