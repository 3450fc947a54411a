"""From the forms in which users hold groups to a Layout. Its values are checked as they are summarised."""

import math
from collections.abc import Collection, Hashable, Mapping
from dataclasses import replace
from typing import Any, TypedDict

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Floats, Ints
from fastmcp.data.frames import column, factorise, is_frame
from fastmcp.data.layout import Layout, bad_value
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
        data, blocked = _from_long(data, value, group, block, blocked, omit), block is not None
    elif hasattr(data, "_groups"):  # a score table
        data = data._groups()
    elif is_frame(data):
        data = without_split_columns({name: column(data, name) for name in data.columns}, "group")
    elif _lists_groups(data):
        data = dict(data.items() if hasattr(data, "items") else enumerate(data))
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
    return Layout(tuple(data), joined, sizes.cumsum(), 1.0 * sizes[None], batch_shape)


def _from_long(
    frame: Any, value: Hashable, group: Hashable, block: Hashable, blocked: bool, omit: bool
) -> dict[Hashable, Floats]:
    if value is None or group is None:
        raise ValueError("a long table needs both value= and group=")
    if blocked and block is None:
        raise ValueError("a long table in blocks needs block=, the name of the column of blocks")
    if not all(isinstance(name, Hashable) for name in (value, group, block)):
        raise ValueError("value, group and block are the names of columns, not the columns themselves")
    values = checks.floats(f"column {value!r}", column(frame, value))
    labels, codes = factorise(f"column {group!r}", column(frame, group))
    if values.shape != codes.shape:
        raise ValueError(f"columns {value!r} and {group!r} differ in length")
    check_size((), len(labels))
    bad = np.isinf(values) if omit else ~np.isfinite(values)
    if bad.any():
        row = int(bad.argmax())
        raise bad_value(values[row], f"group {labels[codes[row]]!r} in row {row}")
    if block is None:
        by_group = np.split(values[np.argsort(codes, kind="stable")], np.bincount(codes).cumsum()[:-1])
        return dict(zip(labels, by_group, strict=True))
    blocks, block_codes = factorise(f"column {block!r}", column(frame, block))
    _require_complete(labels, codes, blocks, block_codes)
    table = np.empty((len(labels), len(blocks)))
    table[codes, block_codes] = values
    return dict(zip(labels, table, strict=True))


def _require_complete(labels: list[Hashable], codes: Ints, blocks: list[Hashable], block_codes: Ints) -> None:
    cells = np.sort(block_codes * len(labels) + codes)
    wrong = np.flatnonzero(cells != np.arange(len(cells)))
    first = int(wrong[0]) if len(wrong) else len(cells)
    if len(wrong) or first < len(labels) * len(blocks):
        repeated = len(wrong) and cells[first] < first
        block, group = divmod(int(cells[first]) if repeated else first, len(labels))
        fault = "has more than one value" if repeated else "is incomplete: it has no value"
        raise ValueError(f"block {blocks[block]!r} {fault} for group {labels[group]!r}")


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
    layout, starts = replace(layout, omits=True), np.r_[0, layout.ends[:-1]]
    layout.require_finite()
    if layout.blocked:
        layout = layout.holding(np.where(np.isnan(layout.cube).any(axis=1, keepdims=True), np.nan, layout.cube))
    return replace(layout, sizes=np.add.reduceat(~np.isnan(layout.values), starts, axis=1, dtype=np.float64))


def require_sizes(layout: Layout, least: int, reason: str) -> None:
    if layout.sizes.min() < least:
        table, group = divmod(int(layout.sizes.argmin()), len(layout.labels))
        place = layout.in_table(table) if len(layout.sizes) > 1 else ""
        raise ValueError(f"group {layout.labels[group]!r}{place} {reason}")


def _require_replication(layout: Layout) -> None:
    require_sizes(layout, 1, "is empty once NaN is left out")
    largest = layout.sizes.max(axis=1)
    if largest.min() < 2:
        place = layout.in_table(int(largest.argmin())) if len(largest) > 1 else ""
        raise ValueError(f"every group{place} has one value, which leaves no error degrees of freedom")
