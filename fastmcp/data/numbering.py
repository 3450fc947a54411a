"""Columns of a wide table that only number its rows, such as "fold"."""

import re
from collections import Counter
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmcp._core import checks
from fastmcp.data.frames import as_labels, shape_of

REPEAT_NAMES = "repeat", "repetition", "rep"
_SPLIT_NAMES = *REPEAT_NAMES, "fold", "split", "resample", "unnamed: 0"
_OTHER_NAMES = "run|seed|trial|iteration|index|id|row|obs|block|subject|subj|participant|patient|person|animal"
_NUMBERING = re.compile(
    rf"({'|'.join(_SPLIT_NAMES)}|{_OTHER_NAMES})s?(?:[ ._]?(?:id|idx|index|no|number))?", re.IGNORECASE
)
_LONG_RUN = 5  # rows, from which a column 1, 2, 3, ... is unlikely to be data, whatever its name
_LONG_RUN_AMONG_COUNTS = 10  # the same, where another column holds whole numbers too


def split_columns(columns: Mapping[Hashable, Any]) -> tuple[list[Hashable], list[Hashable]]:
    """Two lists of a wide table's columns: those that surely only number its rows, and those that may.

    There is doubt because a model or a group can be called "split", and among counts its values may count up by chance.
    docs/tables.md gives the rules.
    """
    roles = {name: role for name in columns if (role := split_role(name)) and len(shape_of(columns[name])) == 1}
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
    counting = [name for name in whole if levels[name] > 1 or _is_run(columns[name])]
    return sure, [name for name in (counting if among_counts else whole) if name not in sure]


def split_role(name: Hashable) -> str | None:
    """What a column's name says that it numbers, such as "fold" for "Fold_id". None for any other name."""
    match = _NUMBERING.fullmatch(name) if isinstance(name, str) else None
    return match[1].lower() if match else None


def without_split_columns(columns: Mapping[Hashable, Any], noun: str) -> dict[Hashable, Any]:
    """Drop the columns that surely number the rows, and warn of doubtful ones. `noun` says what a column holds."""
    sure, doubtful = split_columns(columns)
    kept = {name: values for name, values in columns.items() if name not in sure}
    remedy = "drop it, or name it with block=" if noun == "group" else "drop it"
    for name in dict.fromkeys(doubtful + _row_counters(kept)):
        checks.warn(f"column {name!r} is read as a {noun}; if it only numbers the rows, {remedy}")
    for name in sure:
        if _is_whole(columns[name]) and not _is_in_order(columns[name]):
            checks.warn(f"column {name!r} is left out, as it seems to number the rows; if it is a {noun}, rename it")
    return kept


def _row_counters(columns: Mapping[Hashable, Any]) -> list[Hashable]:
    """In a list, the column of any name that is 1, 2, 3, ... or 0, 1, 2, ..., if no other column counts up."""
    long = {name: values for name, values in columns.items() if shape_of(values) >= (_LONG_RUN,)}
    runs = [name for name, values in long.items() if _is_run(values)]
    if len(runs) != 1 or len(columns) == 1 or as_labels(long[runs[0]])[0] not in (0, 1):
        return []
    among_counts = any(_is_whole(values) for name, values in long.items() if name not in runs)
    return runs if len(long[runs[0]]) >= _LONG_RUN_AMONG_COUNTS or not among_counts else []


def _is_whole(values: Any) -> bool:
    array = np.asarray(values)
    return array.dtype.kind in "iuf" and bool((array == array.round()).all())


def _is_run(values: Any) -> bool:
    """Whether each value is one more than the last."""
    array = np.asarray(values)
    if array.dtype.kind not in "iuf" or array.ndim != 1 or len(array) < 2:
        return False
    return bool(array[-1] == array[0].item() + len(array) - 1 and (array[1:] == array[:-1] + 1).all())


def _is_in_order(values: Any) -> bool:
    """Whether numbers count up, perhaps with repeats, and start again only from the end: 1, 1, 2, 2, 1, 1, 2, 2."""
    array = np.asarray(values, np.float64)
    steps = np.diff(array)
    return bool(array[0] == array.min() and np.isin(steps, (0, 1, -np.ptp(array))).all())


def _counted_levels(values: NDArray[Any]) -> int:
    """The number of levels, if they are equally frequent and are words or count up from 0 or 1. Otherwise 0."""
    counts = Counter(values.tolist() if values.dtype.kind in "iufUO" else ())
    words = all(isinstance(level, str) and level[:1].isalpha() for level in counts)
    counting = any(counts.keys() == set(range(first, first + len(counts))) for first in (0, 1))
    return len(counts) if (words or counting) and len(set(counts.values())) == 1 else 0
