"""From the forms in which users hold groups to a Layout. Its values are checked as they are summarised."""

import math
from collections.abc import Collection, Hashable, Mapping
from dataclasses import replace
from typing import Any, TypedDict

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Floats
from fastmcp.data.frames import (
    as_column,
    as_labels,
    column,
    column_names,
    entries,
    factorise,
    in_declared_order,
    index_of,
    is_frame,
    is_labelled,
    name_of,
    shape_of,
    take_columns,
)
from fastmcp.data.layout import HoldsGroups, Layout, bad_value
from fastmcp.data.long_tables import Key, crossed, read_columns, split_by
from fastmcp.data.numbering import without_split_columns
from fastmcp.data.pairing import paired_blocks

MOST_GROUPS = 5000
MOST_CELLS = 10**9  # of the data, and of one (..., groups, groups) result
_MOST_KEY_COLUMNS = 10  # of a wide table, that number its rows and are no groups


class DataOptions(TypedDict, total=False):
    """How to read `data`; see `compare`."""

    value: Hashable
    group: Key
    block: Key
    blocked: bool
    nan_policy: str


def read_layout(
    data: Any,
    *,
    value: Hashable = None,
    group: Key = None,
    block: Key = None,
    blocked: bool = False,
    nan_policy: str = "raise",
    least_groups: int = 2,
) -> Layout:
    """Read groups in any form that `compare` takes. Its docstring describes the arguments."""
    omit = checks.one_of("nan_policy", nan_policy, ("raise", "omit")) == "omit"
    is_meant_as_block = isinstance(blocked, str) and is_frame(data) and blocked in column_names(data)
    blocked = checks.flag("blocked", blocked, lenient=not is_meant_as_block, hint="block= names a column of blocks")
    names_columns = value is not None or group is not None or block is not None
    if type(data) is np.ndarray and data.ndim > 1 and not names_columns:
        layout = _from_array(data, least_groups)
    elif isinstance(data, HoldsGroups):
        if names_columns:
            raise ValueError(f"value=, group= and block= name columns of a frame, which {type(data).__name__} is not")
        layout = _from_result(data, least_groups, omit)
    elif is_frame(data) and value is None and group is None:
        layout = _from_mapping(_from_wide(data, block), least_groups)
    elif names_columns:
        response = name_of(data) if value is None else value
        layout = _from_mapping(_from_long(data, value, group, block, blocked, omit), least_groups, response)
    elif (groups := _separate_groups(data, least_groups)) is not None:
        response = _shared_name(groups.values())
        layout = _from_mapping(paired_blocks(groups, "group", fill=omit) if blocked else groups, least_groups, response)
    else:
        layout = _from_array(data, least_groups)
    if blocked or block is not None:
        layout = _in_blocks(layout)
    if omit:
        layout = _without_missing(layout)
    _require_replication(layout)
    return layout


def is_grouped(data: Any) -> bool:
    """Whether it is a pandas groupby."""
    return hasattr(type(data), "ngroups")


def _separate_groups(data: Any, least_groups: int) -> dict[Hashable, Any] | None:
    """The groups of a mapping, a groupby, or a list or series of flat groups or of frames. None for an array."""
    if is_grouped(data):
        check_size((), data.ngroups, least_groups=least_groups)
        groups = _from_groupby(data)
    elif isinstance(data, Mapping) or _lists_groups(data):
        check_size((), len(data), least_groups=least_groups)
        groups = entries(in_declared_order(data)) if is_labelled(data) else dict(enumerate(data))
    else:
        return None
    check_values(sum(math.prod(shape_of(values)) for values in groups.values()))
    if not any(map(is_frame, groups.values())):
        return groups
    return {label: as_column(values) for label, values in _with_same_columns(groups).items()}


def _shared_name(groups: Collection[Any]) -> Hashable:
    """The name that all the groups have as series, or None."""
    name = name_of(next(iter(groups)))
    return name if name is not None and all(name_of(group) == name for group in groups) else None


def _lists_groups(data: Any) -> bool:
    """Whether it is a list, a series or the like, of groups that may differ in length."""
    if not isinstance(data, Collection) or getattr(data, "ndim", 1) != 1 or shape_of(data)[:1] in ((), (0,)):
        return False
    first = next(iter(data))
    return is_frame(first) or len(shape_of(first)) == 1


def _from_groupby(grouped: Any) -> dict[Hashable, Any]:
    key_columns = list(grouped.exclusions)  # those that pandas itself leaves out of an aggregate
    groups = {}
    for label, part in grouped:
        if len(part):  # a category may be unused
            name = label[0] if isinstance(label, tuple) and len(label) == 1 else label
            groups[name] = part.loc[:, ~part.columns.isin(key_columns)] if is_frame(part) else part
    return groups


def _with_same_columns(groups: dict[Hashable, Any]) -> dict[Hashable, Any]:
    """Put the columns of groups that are frames in one order, since each column is a table of the batch."""
    frames = {label: column_names(values) for label, values in groups.items() if is_frame(values)}
    first, names = next(iter(frames.items()))
    for label, own in frames.items():
        if set(own) != set(names) and max(len(own), len(names)) > 1:
            raise ValueError(f"groups {first!r} and {label!r} are frames with different columns: {names} and {own}")
    return groups | {label: take_columns(groups[label], names) for label in frames if len(names) > 1}


def _from_wide(frame: Any, block: Key) -> dict[Hashable, Any]:
    """The groups of a frame that has a column for each, without the columns that number its rows."""
    if (width := len(column_names(frame))) > MOST_GROUPS + _MOST_KEY_COLUMNS:
        check_size((), width)
    columns = entries(frame)
    check_values(sum(map(len, columns.values())))
    if block is not None:
        if not isinstance(block, Hashable):
            raise ValueError("in a wide table, block is the name of one column")
        blocks, codes = factorise(f"column {block!r}", as_labels(column(frame, block)))
        if len(blocks) < len(codes):
            twice = blocks[np.bincount(codes).argmax()]
            raise ValueError(f"block {twice!r} has several rows; a long table needs both value= and group=")
        columns.pop(block, None)
    return without_split_columns(columns, "group")


def check_values(values: int) -> None:
    checks.count("the number of values", values, least=0, most=MOST_CELLS)


def check_size(batch_shape: tuple[int, ...], groups: int, observations: int = 0, least_groups: int = 2) -> None:
    """Refuse too few groups, an empty batch, and data or results that would be past the limits."""
    if groups < least_groups:
        raise ValueError(f"data must hold at least two groups, not {groups}")
    checks.count("the number of groups", groups, most=MOST_GROUPS)
    if 0 in batch_shape:
        raise ValueError(f"data holds no tables: its batch has the shape {batch_shape}")
    checks.count("tables x groups x groups", math.prod(batch_shape) * groups**2, most=MOST_CELLS)
    check_values(math.prod(batch_shape) * observations)


def _from_result(result: HoldsGroups, least_groups: int, omit: bool) -> Layout:
    layout = result._layout(least_groups)
    check_size((), len(layout.labels), least_groups=least_groups)
    if not omit and layout.resamples and layout.resamples.failures:
        raise ValueError(f"these scores cannot be compared. {layout.resamples.failures}")
    return layout


def _from_array(data: Any, least_groups: int) -> Layout:
    shape = shape_of(data)
    if len(shape) < 2:
        if type(data).__name__.endswith("GroupBy"):  # as of polars, whose groups come in any order
            raise ValueError("only a pandas groupby can be read; give the frame itself, with value= and group=")
        if hasattr(data, "anova") or hasattr(data, "cov_params"):  # ours, or that of statsmodels
            raise ValueError("a fitted model holds no groups; compare its means, from marginal_means(model, factor)")
        raise ValueError(
            "data must be a mapping, a list of groups, a frame, a pandas groupby, or an array shaped "
            f"(..., groups, observations), but it is a {type(data).__name__} of the shape {shape}"
        )
    *batch, groups, observations = shape
    check_size(tuple(batch), groups, groups * observations, least_groups)
    if not observations:
        raise ValueError("group 0 is empty")
    return Layout.of_cube(checks.floats("data", data))


def _from_mapping(data: Mapping[Hashable, Any], least_groups: int, response: Hashable = None) -> Layout:
    check_size((), len(data), least_groups=least_groups)
    shapes = [shape_of(values)[::-1] if is_frame(values) else shape_of(values) for values in data.values()]
    batch_shape = shapes[0][:-1]
    for label, shape in zip(data, shapes, strict=True):
        if not shape or shape[:-1] != batch_shape:
            raise ValueError(f"group {label!r} has the shape {shape}, not {(*batch_shape, 'n')}")
        if not shape[-1]:
            raise ValueError(f"group {label!r} is empty")
    sizes = np.array([shape[-1] for shape in shapes])
    check_size(batch_shape, len(shapes), int(sizes.sum()), least_groups)
    groups = [_values_of(f"group {label!r}", values) for label, values in data.items()]
    joined = np.concatenate(groups, axis=-1).reshape(-1, sizes.sum())
    return Layout(tuple(data), joined, sizes.cumsum(), sizes[None].astype(np.float64), batch_shape, response=response)


def _values_of(name: str, group: Any) -> Floats:
    if is_frame(group):
        return np.array([checks.floats(f"column {key!r} of {name}", each) for key, each in entries(group).items()])
    return checks.floats(name, group)


def _from_long(
    frame: Any, value: Hashable, group: Key, block: Key, blocked: bool, omit: bool
) -> dict[Hashable, Floats]:
    """The groups of a table that has a row for each value. In blocks, their values are in one order of the blocks."""
    if is_grouped(frame):
        raise ValueError("value=, group= and block= do not apply to a groupby; give its frame, or select its column")
    if index_of(frame) is not None and not is_frame(frame):  # a series, whose index has the keys
        frame = frame.to_frame("value" if frame.name is None else frame.name)
        value = frame.columns[0] if value is None else value
    if value is None or group is None:
        raise ValueError("a long table needs both value= and group=")
    if blocked and block is None:
        raise ValueError("a long table in blocks needs block=, the name of the column of blocks")
    if isinstance(value, Hashable):
        check_values(math.prod(shape_of(column(frame, value))))
    values, (groups, *blocks) = read_columns(frame, value, [group] if block is None else [group, block])
    check_size((), len(groups.levels))
    bad = np.isinf(values) if omit else ~np.isfinite(values)
    if bad.any():
        row = int(bad.argmax())
        raise bad_value(values[row], f"group {groups.levels[groups.codes[row]]!r} in row {row}")
    if not blocks:
        return dict(zip(groups.levels, split_by(values, groups), strict=True))
    if omit:  # absent rows are filled in, so the table can be far larger than the frame
        check_values(len(blocks[0].levels) * len(groups.levels))
    by_block = crossed(values, [*blocks, groups], _bad_block, fill=omit)
    return dict(zip(groups.levels, by_block.T, strict=True))


def _bad_block(levels: list[Hashable], repeated: bool) -> str:
    block, group = levels
    fault = "has more than one value" if repeated else "is incomplete: it has no value"
    return f"block {block!r} {fault} for group {group!r}"


def _in_blocks(layout: Layout) -> Layout:
    sizes = layout.sizes[0].astype(int)
    if sizes.min() != sizes.max():
        short = layout.labels[sizes.argmin()]
        raise ValueError(f"block {sizes.min()} is incomplete: group {short!r} has no value for it")
    return replace(layout, blocked=True)


def _without_missing(layout: Layout) -> Layout:
    """The layout for nan_policy="omit": its sizes leave out NaN. In blocks, a NaN takes its whole block along."""
    if checks.all_finite(layout.values):
        return layout
    layout = replace(layout, omits=True)
    layout.require_finite()
    if layout.blocked:
        layout = layout.holding(np.where(np.isnan(layout.cube).any(axis=1, keepdims=True), np.nan, layout.cube))
    starts = np.r_[0, layout.ends[:-1]]
    return replace(layout, sizes=np.add.reduceat(~np.isnan(layout.values), starts, axis=1, dtype=np.float64))


def require_sizes(layout: Layout, least: int, reason: str) -> None:
    """Refuse a group with fewer than `least` values. `reason` ends the sentence that names the group."""
    if layout.sizes.min() < least:
        table, group = divmod(int(layout.sizes.argmin()), len(layout.labels))
        place = layout.in_table(table) if len(layout.sizes) > 1 else ""
        raise ValueError(f"group {layout.labels[group]!r}{place} {reason}")


def _require_replication(layout: Layout) -> None:
    if layout.sizes.min() >= 2:
        return
    require_sizes(layout, 1, "is empty once NaN is left out")
    largest = layout.sizes.max(axis=1)
    if largest.min() < 2:
        place = layout.in_table(int(largest.argmin())) if len(largest) > 1 else ""
        raise ValueError(f"every group{place} has one value, which leaves no error degrees of freedom")
