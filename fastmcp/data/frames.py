"""Columns and labels, from pandas frames, polars frames and mappings alike."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmcp._core.checks import Ints


def is_frame(data: Any) -> bool:
    return hasattr(data, "columns")


def column(frame: Any, name: Hashable) -> NDArray[Any]:
    if not (is_frame(frame) or isinstance(frame, Mapping)):
        raise ValueError(f"column {name!r} needs a frame or a mapping, not a {type(frame).__name__}")
    names = list(frame.columns if is_frame(frame) else frame)
    if names.count(name) != 1:
        fault = "more than one column" if name in names else "no column"
        raise ValueError(f"there is {fault} named {name!r}; the columns are {', '.join(map(repr, names))}")
    return as_labels(frame[name])


def as_labels(values: Any) -> NDArray[Any]:
    """An array that keeps what NumPy would hide: a mask, tuples, and numbers or NaN among text."""
    kinds = set(map(type, values)) if isinstance(values, list | tuple) else set()
    if tuple in kinds or len({issubclass(kind, str) for kind in kinds}) > 1:
        return np.fromiter(values, object, len(values))
    array: NDArray[Any] = np.asanyarray(values)
    return array


def _is_missing(label: Any) -> bool:
    try:
        return label is None or bool(label != label)
    except TypeError:  # pandas.NA
        return True


def factorise(name: str, values: NDArray[Any]) -> tuple[list[Hashable], Ints]:
    """The distinct labels in the order they first appear, and each row's index among them."""
    numbers: dict[Hashable, int] = {}
    labels = values if values.dtype.kind in "mM" else values.tolist()  # tolist makes integers of some dates
    codes = np.array([numbers.setdefault(label, len(numbers)) for label in labels], np.int64)
    for label, code in numbers.items():
        if _is_missing(label):
            raise ValueError(f"{name} is NaN or missing in row {np.argmax(codes == code)}")
    return list(numbers), codes
