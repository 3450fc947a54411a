"""The one rule for pairing the rows of pandas objects whose indexes differ.

Labels pair the rows. Bare row numbers do not, since a reset index beside a shuffled one is right by position, and
a y that was shuffled on purpose must stay so. Where position may be wrong, there is a warning.
"""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Ints
from fastmcp.data.frames import as_column, index_of, is_frame, shape_of

_PLAIN = frozenset({np.ndarray, type(None)})  # a small `evaluate` would feel any further look at these


def paired(**inputs: Any) -> list[Any]:
    """The inputs, with their rows in the order of the first. None and single numbers pass through."""
    values = list(inputs.values())
    return values if _PLAIN.issuperset(map(type, values)) else _in_one_order(list(inputs), values, in_blocks=False)


def paired_along_last_axis(**inputs: Any) -> list[Any]:
    """`paired` for inputs that broadcast. A frame of one column is that column; a wider one is paired on both axes."""
    values = [as_column(each) for each in inputs.values()]
    if all(index_of(each) is None for each in values):
        return values
    turned = [is_frame(each) and index_of(each) is not None for each in values]
    frames = [position for position, is_turned in enumerate(turned) if is_turned]
    names = list(inputs)
    by_row = _in_one_order([names[at] for at in frames], [values[at] for at in frames], in_blocks=False)
    for position, frame in zip(frames, by_row, strict=True):
        values[position] = frame.T
    values = _in_one_order(names, values, in_blocks=False)
    return [each.T if is_turned else each for each, is_turned in zip(values, turned, strict=True)]


def paired_blocks(groups: Mapping[Hashable, Any], noun: str, fill: bool = False) -> dict[Hashable, Any]:
    """Pair groups whose rows are blocks or splits. A block that one lacks is refused or, with `fill`, NaN there."""
    names = [f"{noun} {label!r}" for label in groups]
    return dict(zip(groups, _in_one_order(names, list(groups.values()), in_blocks=True, fill=fill), strict=True))


def by_name(name: str, values: Any, labels: Sequence[Hashable] | None) -> Any:
    """Put a series that has a value for each column of X in the order of those columns, `labels`."""
    if labels is None or index_of(values) is None:
        return values
    series = as_column(values)
    return paired(**{"the columns of X": type(series)(0, index=list(labels)), name: series})[1]


def _in_one_order(names: list[str], inputs: list[Any], in_blocks: bool, fill: bool = False) -> list[Any]:
    """Apply the rule, whose cases docs/tables.md lists. `names` are what messages call the inputs."""
    indexed = [position for position, each in enumerate(inputs) if index_of(each) is not None]
    if len(indexed) < 2 or all(inputs[position].index.equals(inputs[indexed[0]].index) for position in indexed[1:]):
        return inputs
    indexes = _comparable([inputs[position].index for position in indexed])
    numbers, labels = indexes[0].append(indexes[1:]).factorize(use_na_sentinel=False)
    codes = np.split(numbers, np.cumsum([len(index) for index in indexes])[:-1])
    # A default index says nothing beside one that runs past it: the rows are part of some table, and one input is new.
    telling = [
        own
        for own, index in zip(codes, indexes, strict=True)
        if in_blocks or len(own) == len(labels) or not _is_default(index)
    ]
    if not _share_labels(telling):  # as among the slices of a long frame
        return inputs

    one_set = all(len(own) == len(labels) for own in codes)
    all_indexed = len(indexed) == sum(shape_of(each) != () for each in inputs)
    if all_indexed and (one_set or in_blocks) and all(map(_identifies_rows, indexes)):
        ordered = list(inputs)
        for position, own in zip(indexed, codes, strict=True):
            if len(own) < len(labels) and not fill:
                lacking = labels[np.setdiff1d(np.arange(len(labels)), own)].tolist()[0]
                raise ValueError(f"block {lacking!r} is incomplete: {names[position]} has no value for it")
            ordered[position] = inputs[position].set_axis(own).reindex(range(len(labels))).set_axis(labels)
        return ordered
    if len({len(own) for own in codes}) == 1:  # else the caller refuses their lengths
        other = next(at for at, own in zip(indexed, codes, strict=True) if not np.array_equal(own, codes[0]))
        checks.warn(
            f"{names[indexed[0]]} and {names[other]} have different indexes, but their rows are paired by position. "
            "If that is right, pass .to_numpy(); if not, put them in one order with .loc"
        )
    return inputs


def _share_labels(codes: list[Ints]) -> bool:
    """Whether two indexes that differ have a label in common. Each is given as the codes of its labels."""
    distinct = {own.tobytes(): np.unique(own) for own in codes}
    return bool(distinct) and bool(np.bincount(np.concatenate(list(distinct.values()))).max() > 1)


def _comparable(indexes: list[Any]) -> list[Any]:
    """Indexes with their levels in one order, and without levels that are constant within each input."""
    names = list(indexes[0].names)
    if len(names) == 1 or len(set(names)) < len(names) or any(set(index.names) != set(names) for index in indexes):
        return indexes
    constant = [name for name in names if all(len(index.unique(name)) == 1 for index in indexes)]
    return [index.reorder_levels(names).droplevel(constant[: len(names) - 1]) for index in indexes]


def _is_row_numbers(index: Any) -> bool:
    return index.name is None and index.dtype.kind in "iu"


def _is_default(index: Any) -> bool:
    return _is_row_numbers(index) and np.array_equal(index, np.arange(len(index)))


def _identifies_rows(index: Any) -> bool:
    return index.is_unique and not _is_row_numbers(index)
