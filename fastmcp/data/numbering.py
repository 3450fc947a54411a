"""Columns of a wide table that only number its rows, such as "fold"."""

import re
import warnings
from collections import Counter
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmcp.data.frames import as_labels

REPEAT_NAMES = "repeat", "repetition", "rep"
_SPLIT_NAMES = *REPEAT_NAMES, "fold", "split", "resample", "unnamed: 0"
_NUMBERING = re.compile(
    rf"({'|'.join(_SPLIT_NAMES)}|run|seed|trial|iteration|index)s?(?:[ ._]?(?:id|idx|index|no|number))?", re.IGNORECASE
)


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
