"""From the forms in which users hold groups to a Layout. Its values are checked as they are summarised."""

import math
from collections.abc import Collection, Hashable, Mapping
from dataclasses import replace
from typing import Any, TypedDict

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Floats
from fastmcp.data.frames import column, is_frame
from fastmcp.data.layout import HoldsGroups, Layout, bad_value
from fastmcp.data.long_tables import crossed, read_columns, split_by
from fastmcp.data.numbering import without_split_columns

MOST_GROUPS = 5000
MOST_CELLS = 10**9  # of the data, and of one (..., groups, groups) result


class DataOptions(TypedDict, total=False):
    """How to read `data`; see `compare`."""

    value: Hashable
    group: Hashable
    block: Hashable
    blocked: bool
    nan_policy: str


def read_layout(
    data: Any,
    *,
    value: Hashable = None,
    group: Hashable = None,
    block: Hashable = None,
    blocked: bool = False,
    nan_policy: str = "raise",
    least_groups: int = 2,
) -> Layout:
    omit = checks.one_of("nan_policy", nan_policy, ("raise", "omit")) == "omit"
    if not (value is group is block is None):
        data = _from_long(data, value, group, block, blocked, omit)
        blocked = block is not None
    elif is_frame(data):
        data = without_split_columns({name: column(data, name) for name in data.columns}, "group")
    elif _lists_groups(data):
        data = dict(data.items() if hasattr(data, "items") else enumerate(data))
    if isinstance(data, HoldsGroups):
        layout = _from_result(data, least_groups, omit)
    else:
        layout = _from_mapping(data, least_groups) if isinstance(data, Mapping) else _from_array(data, least_groups)
    if blocked:
        layout = _in_blocks(layout)
    if omit:
        layout = _without_missing(layout)
    _require_replication(layout)
    return layout


def _lists_groups(data: Any) -> bool:
    """Whether it is a list, a series or the like, of flat groups that may differ in length."""
    if not isinstance(data, Collection) or isinstance(data, Mapping) or getattr(data, "ndim", 1) != 1:
        return False
    return len(data) > 0 and np.ndim(next(iter(data))) == 1


def check_size(batch_shape: tuple[int, ...], groups: int, observations: int = 0, least_groups: int = 2) -> None:
    if groups < least_groups:
        raise ValueError(f"data must hold at least two groups, not {groups}")
    checks.count("the number of groups", groups, most=MOST_GROUPS)
    if 0 in batch_shape:
        raise ValueError(f"data holds no tables: its batch has the shape {batch_shape}")
    checks.count("tables x groups x groups", math.prod(batch_shape) * groups**2, most=MOST_CELLS)
    checks.count("the number of values", math.prod(batch_shape) * observations, least=0, most=MOST_CELLS)


def _from_result(result: HoldsGroups, least_groups: int, omit: bool) -> Layout:
    layout = result._layout(least_groups)
    check_size((), len(layout.labels), least_groups=least_groups)
    if not omit and layout.resamples and layout.resamples.failures:
        raise ValueError(f"these scores cannot be compared. {layout.resamples.failures}")
    return layout


def _from_array(data: Any, least_groups: int) -> Layout:
    data = data if isinstance(data, np.ndarray) else checks.floats("data", data)
    if data.ndim < 2:
        raise ValueError(
            "data must be a mapping, a list of groups, a frame, or an array shaped (..., groups, observations), "
            f"but its shape is {data.shape}"
        )
    *batch, groups, observations = data.shape
    check_size(tuple(batch), groups, groups * observations, least_groups)
    if not observations:
        raise ValueError("group 0 is empty")
    return Layout.of_cube(checks.floats("data", data))


def _from_mapping(data: Mapping[Hashable, Any], least_groups: int) -> Layout:
    check_size((), len(data), least_groups=least_groups)
    groups = [checks.floats(f"group {label!r}", values) for label, values in data.items()]
    batch_shape = groups[0].shape[:-1]
    for label, values in zip(data, groups, strict=True):
        if values.ndim == 0 or values.shape[:-1] != batch_shape:
            raise ValueError(f"group {label!r} has the shape {values.shape}, not {(*batch_shape, 'n')}")
        if not values.shape[-1]:
            raise ValueError(f"group {label!r} is empty")
    sizes = np.array([values.shape[-1] for values in groups])
    check_size(batch_shape, len(groups), int(sizes.sum()), least_groups)
    joined = np.concatenate(groups, axis=-1).reshape(-1, sizes.sum())
    return Layout(tuple(data), joined, sizes.cumsum(), sizes[None].astype(np.float64), batch_shape)


def _from_long(
    frame: Any, value: Hashable, group: Hashable, block: Hashable, blocked: bool, omit: bool
) -> dict[Hashable, Floats]:
    if value is None or group is None:
        raise ValueError("a long table needs both value= and group=")
    if blocked and block is None:
        raise ValueError("a long table in blocks needs block=, the name of the column of blocks")
    if not all(isinstance(name, Hashable) for name in (value, group, block)):
        raise ValueError("value, group and block are the names of columns, not the columns themselves")
    values, (groups, *blocks) = read_columns(frame, value, [group] if block is None else [group, block])
    check_size((), len(groups.levels))
    bad = np.isinf(values) if omit else ~np.isfinite(values)
    if bad.any():
        row = int(bad.argmax())
        raise bad_value(values[row], f"group {groups.levels[groups.codes[row]]!r} in row {row}")
    by_group = crossed(values, [*blocks, groups], _bad_block).T if blocks else split_by(values, groups)
    return dict(zip(groups.levels, by_group, strict=True))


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
    """Count the values that are left. In blocks, a missing value takes its block along."""
    if checks.all_finite(layout.values):
        return layout
    layout = replace(layout, omits=True)
    layout.require_finite()
    if layout.blocked:
        layout = layout.holding(np.where(np.isnan(layout.cube).any(axis=1, keepdims=True), np.nan, layout.cube))
    starts = np.r_[0, layout.ends[:-1]]
    return replace(layout, sizes=np.add.reduceat(~np.isnan(layout.values), starts, axis=1, dtype=np.float64))


def require_sizes(layout: Layout, least: int, reason: str) -> None:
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
