"""The groups of a long or a wide table, for `compare`."""

from argparse import Namespace
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from fastmcp._core.checks import Floats
from fastmcp.cli.files.column import Column
from fastmcp.cli.files.gaps import complete_rows, present
from fastmcp.cli.files.sheet import Sheet
from fastmcp.cli.inputs import of_numbers
from fastmcp.cli.labels import in_typed_order
from fastmcp.cli.output import listed, note
from fastmcp.data.numbering import split_columns, split_role

_ROWS_OF_CODES = 1000  # a glance at these rules out most columns


class Groups(NamedTuple):
    """The arguments of `fastmcp.compare`: the data, and the options that tell its layout."""

    data: Any
    layout: dict[str, Any]
    labels: list[Any]


def read_groups(options: Namespace) -> dict[str | None, Groups]:
    """The groups of each --value column, by its name. A table that names none has one entry, under None."""
    *earlier, group = options.group or [None]
    if earlier:
        note(f"only the last --group counts, {group!r}; for combinations give --formula, as in 'yield ~ site * soil'")
    if options.value is not None and group is None:
        raise ValueError("a long table needs both --value and --group")
    labelling = [name for name in (group, options.block) if name is not None]
    sheet = Sheet(options, *(options.value or ()), *labelling, labelled=labelling)
    block = None if options.block is None else sheet.column(options.block)
    if group is None:
        return {None: _of_unnamed_columns(options, sheet, block)}
    by = sheet.column(group)
    values = list(dict.fromkeys(map(sheet.column, options.value or ()))) or [_only_value(sheet, by, block)]
    labelled = _labelled(options, sheet, values, by, block)
    return {value.name: _long(options, sheet, value, labelled) for value in values}


def _only_value(sheet: Sheet, group: Column, block: Column | None) -> Column:
    numbers = [column for column in sheet.others(group, block) if not column.is_text]
    if len(numbers) != 1:
        offered = f"; it takes one or more of {listed([column.name for column in numbers])}" if numbers else ""
        raise ValueError(f"a long table needs both --value and --group{offered}")
    return numbers[0]


def _of_unnamed_columns(options: Namespace, sheet: Sheet, block: Column | None) -> Groups:
    columns = sheet.others(block)
    text = [column for column in columns if column.is_text and all(column.distinct)]  # remarks leave gaps
    if len(columns) == 2 and len(text) == 1:  # there is no other way to read it
        value = columns[1 - columns.index(text[0])]
        return _long(options, sheet, value, _labelled(options, sheet, [value], text[0], block))
    blocked = options.blocked or block is not None
    if text and not blocked:
        raise ValueError(
            f"column {text[0].name!r} holds text; name it with --group (and the measurements with --value), "
            "with --block if each row is a block, or with --ignore"
        )
    if block and (twice := [label for label, count in Counter(block.cells).items() if label and count > 1]):
        raise ValueError(
            f"column {block.name!r} names the block {twice[0]!r} twice; for a long table give --value and --group"
        )
    return _wide(options, sheet, of_numbers(_without_splits(columns)), blocked)


def _wide(options: Namespace, sheet: Sheet, columns: list[Column], blocked: bool) -> Groups:
    if len(columns) < 2:
        raise ValueError("a wide table needs two columns of numbers; for a long table give --value and --group")
    if len(codes := list(filter(_looks_like_codes, columns))) == 1:
        note(f"column {codes[0].name!r} is read as a group; if it names the groups, give --value and --group")
    if blocked:
        read = [(column, sheet.numbers(column)) for column in columns]
        complete = complete_rows(options, sheet, read)
        values = [each[complete] for _, each in read]
    else:
        values = [_one_group(options, sheet, column) for column in columns]
    data = {column.name: each for column, each in zip(columns, values, strict=True)}
    labels = in_typed_order(options.order, list(data)) if options.order else list(data)
    return Groups({label: data[label] for label in labels}, {"blocked": True} if blocked else {}, labels)


def _without_splits(columns: list[Column]) -> list[Column]:
    if not any(split_role(column.name) for column in columns):
        return columns
    sure, doubtful = split_columns({column.name: _filled_cells(column) for column in columns})
    if sure:
        note(f"left out the columns that number the splits: {listed(list(map(str, sure)))}")
    for column in columns:
        if column.name in doubtful and not column.counts_rows:  # which `of_numbers` notes
            note(f"column {column.name!r} is read as a group; if it only numbers the rows, --ignore it")
    return [column for column in columns if column.name not in sure]


def _filled_cells(column: Column) -> Any:
    return list(filter(None, column.cells)) if column.is_text else column.values[np.isfinite(column.values)]


def _looks_like_codes(column: Column) -> bool:
    """Whether it holds whole numbers that all recur."""
    if not all(value >= 0 and value.is_integer() for value in column.values[:_ROWS_OF_CODES].tolist()):
        return False
    codes, counts = np.unique(column.values, return_counts=True)
    return len(codes) > 1 and counts.min() > 1 and bool((codes == codes.round()).all())


def _one_group(options: Namespace, sheet: Sheet, column: Column) -> Floats:
    """Empty cells at the foot of a column are no missing values: the group is smaller than the others."""
    values = sheet.numbers(column, "--ignore the column", "name it with --group")
    size = len(values) - int(np.isnan(values[::-1]).argmin())
    if size < len(values) and sheet.cell(column, size):  # it says NA
        size += 1
    kept = present(options, sheet, column, values[:size])
    if kept.all():
        return values[:size]
    note(f"left out {np.count_nonzero(~kept):,} of the {size:,} rows of {column.name!r} as missing")
    return values[:size][kept]


def _labelled(
    options: Namespace, sheet: Sheet, values: list[Column], group: Column, block: Column | None
) -> dict[str, tuple[Column, Any]]:
    """The labels of a long table, by their role."""
    if options.blocked and block is None:
        raise ValueError("a long table names its blocks with --block, not --blocked")
    if group in values or block in values or group is block:
        raise ValueError("--value, --group and --block must name different columns")
    columns = {"group": group} | ({"block": block} if block else {})
    return {role: (column, sheet.labels(column)) for role, column in columns.items()}


def _long(options: Namespace, sheet: Sheet, value: Column, labelled: dict[str, tuple[Column, Any]]) -> Groups:
    read = {"value": (value, sheet.numbers(value))} | labelled
    complete = complete_rows(options, sheet, list(read.values()))
    data: dict[str, Any] = {role: values[complete] for role, (_, values) in read.items()}
    labels = data["group"].unique().tolist()
    if lost := set(labelled["group"][1].categories) - set(labels):
        note(f"left out the groups that have no values of {value.name!r}: {listed(sorted(lost))}")
    sizes = Counter(data["block"]) if "block" in data and options.omit_missing else {}
    if short := [label for label, size in sizes.items() if size < len(labels)]:
        note(f"left out the incomplete blocks {listed(short)}")
        kept = ~data["block"].isin(short)
        data = {role: values[kept] for role, values in data.items()}
        labels = data["group"].unique().tolist()
    if options.order:
        labels = in_typed_order(options.order, labels)
        rows = np.argsort(data["group"].set_categories(labels).codes, kind="stable")
        data = {role: values[rows] for role, values in data.items()}
    names = {role: column.name for role, (column, _) in read.items()}
    return Groups({names[role]: values for role, values in data.items()}, names, labels)
