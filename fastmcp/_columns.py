"""Columns and labels, from pandas frames, polars frames and mappings alike."""

import re
import warnings
from collections import Counter
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmcp._checks import Ints

REPEAT_NAMES = "repeat", "repetition", "rep"
_SPLIT_NAMES = *REPEAT_NAMES, "fold", "split", "resample", "unnamed: 0"
_NUMBERING = re.compile(
    rf"({'|'.join(_SPLIT_NAMES)}|run|seed|trial|iteration|index)s?(?:[ ._]?(?:id|idx|index|no|number))?", re.IGNORECASE
)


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


def split_columns(columns: Mapping[Hashable, Any]) -> tuple[list[Hashable], list[Hashable]]:
    """The columns of a wide table that only number its rows, and those that may.

    A model or a group can be called "split", and among other whole numbers its own may count up by chance.
    """
    roles = {name: role for name in columns if (role := split_role(name)) and np.ndim(columns[name]) == 1}
    if not roles or len(roles) == len(columns):
        return [], []
    levels = {name: _counted_levels(as_labels(columns[name])) for name in roles}
    whole = [name for name in roles if _is_whole(columns[name])]
    among_counts = any(_is_whole(columns[name]) for name in columns if name not in roles)
    sure = [
        name for name in roles if levels[name] and roles[name] in _SPLIT_NAMES and not (among_counts and name in whole)
    ]
    if all(levels[name] == 1 for name in sure):  # constants alone number nothing
        sure = []
    return sure, [name for name in whole if name not in sure and (levels[name] > 1 or not among_counts)]


def split_role(name: Hashable) -> str | None:
    """What a name such as "Fold_id" says that its column numbers."""
    match = _NUMBERING.fullmatch(name) if isinstance(name, str) else None
    return match[1].lower() if match else None


def without_split_columns(columns: Mapping[Hashable, Any], noun: str) -> dict[Hashable, Any]:
    sure, doubtful = split_columns(columns)
    for name in doubtful:
        warnings.warn(f"column {name!r} is read as a {noun}; if it only numbers the rows, drop it", stacklevel=4)
    return {name: values for name, values in columns.items() if name not in sure}


def _is_whole(values: Any) -> bool:
    array = np.asarray(values)
    return array.dtype.kind in "iuf" and bool((array == array.round()).all())


def _counted_levels(values: NDArray[Any]) -> int:
    """How many there are, if they are equally frequent and are words or count up from 0 or 1. Else 0."""
    counts = Counter(values.tolist() if values.dtype.kind in "iufUO" else ())
    words = all(isinstance(level, str) and level[:1].isalpha() for level in counts)
    counting = any(counts.keys() == set(range(first, first + len(counts))) for first in (0, 1))
    return len(counts) if (words or counting) and len(set(counts.values())) == 1 else 0
