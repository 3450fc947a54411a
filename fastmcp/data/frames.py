"""Columns and labels, from pandas, polars and pyarrow tables and from mappings alike. None of them is imported."""

import sys
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmcp._core import checks
from fastmcp._core.checks import Ints


def is_frame(data: Any) -> bool:
    return hasattr(data, "columns")


def is_arrow(frame: Any) -> bool:
    return hasattr(type(frame), "column_names")


def index_of(data: Any) -> Any:
    """The row labels of a pandas series or frame. Nothing else has any."""
    pandas = sys.modules.get("pandas")
    return data.index if pandas and isinstance(data, (pandas.Series, pandas.DataFrame)) else None


def name_of(series: Any) -> Hashable:
    """The name of a pandas or polars series if it is text, and otherwise None."""
    name = getattr(series, "name", None)
    return name if isinstance(name, str) and name else None


def is_labelled(data: Any) -> bool:
    """Whether it is a mapping, a frame or a pandas series, which is what `entries` reads."""
    return isinstance(data, Mapping) or is_frame(data) or index_of(data) is not None


def column_names(table: Any) -> list[Hashable]:
    """A frame's column names, or a mapping's keys. Anything else has none."""
    if hasattr(type(table), "collect_schema") and hasattr(type(table), "collect"):
        raise ValueError("a lazy frame holds no values; give its .collect()")
    if is_frame(table):
        return list(table.column_names if is_arrow(table) else table.columns)
    return list(table) if isinstance(table, Mapping) else []


def column(table: Any, name: Hashable) -> Any:
    """A column as its library holds it or, failing that, a level of the index."""
    if not (is_frame(table) or isinstance(table, Mapping)):
        raise ValueError(f"column {name!r} needs a frame or a mapping, not a {type(table).__name__}")
    names = column_names(table)
    if name not in names and name is not None and name in getattr(index_of(table), "names", ()):
        return table.index.get_level_values(name)
    if names.count(name) != 1:
        fault = "more than one column" if name in names else "no column"
        raise ValueError(f"there is {fault} named {name!r}; the columns are {', '.join(map(repr, names))}")
    return table[name]


def entries(table: Any) -> dict[Hashable, Any]:
    """A mapping's values, a frame's columns or a series' values, by their labels."""
    if isinstance(table, Mapping):
        return dict(table)
    names = column_names(table) if is_frame(table) else list(table.index)
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise ValueError(f"there is more than one {'column' if is_frame(table) else 'entry'} named {twice!r}")
    return {name: table[name] for name in names} if is_frame(table) else dict(zip(names, table, strict=True))


def as_column(data: Any) -> Any:
    """The column of a frame that has only one. Anything else is returned as it is."""
    return data[names[0]] if is_frame(data) and len(names := column_names(data)) == 1 else data


def take_columns(frame: Any, names: Iterable[Hashable]) -> Any:
    return frame.select(list(names)) if is_arrow(frame) else frame[list(names)]


def take_rows(data: Any, rows: NDArray[Any]) -> Any:
    if hasattr(data, "iloc"):
        return data.iloc[rows]
    return data.take(rows) if is_arrow(data) else data[rows]


def frame_like(frame: Any, columns: dict[Hashable, Any]) -> Any:
    """A new frame of the same library."""
    return frame.from_pydict(columns) if is_arrow(frame) else type(frame)(columns)


def shape_of(values: Any) -> tuple[int, ...]:
    """The shape that `np.asarray` would give, without making the array. Nested lists are judged by first entries."""
    if type(values) is list and values and type(values[0]) in (float, int):  # a small call feels the checks below
        return (len(values),)
    if hasattr(values, "shape"):
        return tuple(values.shape)
    if isinstance(values, range):  # whose len overflows
        return ((values[-1] - values[0]) // values.step + 1 if values else 0,)
    if isinstance(values, (float, int, str, bytes, Mapping)):
        return ()
    if not (hasattr(values, "__len__") and hasattr(values, "__iter__")):
        return np.shape(values) if hasattr(values, "__array__") or hasattr(values, "__len__") else ()
    return (len(values), *shape_of(next(iter(values), None)))


def as_labels(values: Any) -> NDArray[Any]:
    """Labels as an array. Unlike `np.asarray`, it keeps masks and tuples, and numbers or NaN among text."""
    if type(values) is np.ndarray:
        return values
    kinds = set(map(type, values)) if isinstance(values, list | tuple) else set()
    if tuple in kinds or type(np.ma.masked) in kinds or len({issubclass(kind, str) for kind in kinds}) > 1:
        return np.fromiter((None if value is np.ma.masked else value for value in values), object, len(values))
    return checks.as_array(as_column(values))


def is_missing(label: Any) -> bool:
    try:
        return label is None or bool(label != label)
    except TypeError:  # pandas.NA
        return True


def factorise(name: str, values: NDArray[Any], if_missing: str = "") -> tuple[list[Hashable], Ints]:
    """The distinct labels in the order they first appear, and each row's index among them.

    A missing label is refused, and `if_missing` is appended to that message.
    """
    if np.ma.is_masked(values):
        raise ValueError(f"{name} is NaN or missing in row {np.argmax(np.ma.getmaskarray(values))}{if_missing}")
    numbers: dict[Hashable, int] = {}
    labels = values if values.dtype.kind in "mM" else values.tolist()  # tolist makes integers of some dates
    try:
        codes = np.array([numbers.setdefault(label, len(numbers)) for label in labels], np.int64)
    except TypeError as error:
        raise ValueError(f"{name} must hold numbers or levels: {error}") from None
    for label, code in numbers.items():
        if is_missing(label):
            raise ValueError(f"{name} is NaN or missing in row {np.argmax(codes == code)}{if_missing}")
    return list(numbers), codes


def is_ordered(values: Any) -> bool | None:
    """Whether categories have a declared order, as a polars Enum has. None if the values are no categories."""
    kind = values.dtype if hasattr(values, "dtype") else getattr(values, "type", None)
    if type(kind).__module__.startswith("polars"):
        return {"Enum": True, "Categorical": False}.get(type(kind).__name__)
    ordered = getattr(getattr(kind, "pyarrow_dtype", kind), "ordered", None)
    return None if ordered is None else bool(ordered)


def declared_ranks(values: Any) -> Ints | None:
    """Each value's position among its ordered categories. None if the values are not ordered categories."""
    if not is_ordered(values):
        return None
    if hasattr(values, "to_physical"):  # polars
        return np.asarray(values.to_physical())
    if hasattr(getattr(values, "dtype", None), "categories"):  # pandas
        return np.asarray(getattr(values, "array", values).codes)
    arrow = sys.modules["pyarrow"].array(values) if hasattr(values, "dtype") else values
    return np.asarray((arrow.combine_chunks() if hasattr(arrow, "combine_chunks") else arrow).indices)


def in_declared_order(series: Any) -> Any:
    """A series whose index is ordered categories, in their order. Anything else stays as it is."""
    ranks = None if is_frame(series) else declared_ranks(index_of(series))
    return series if ranks is None else series.iloc[np.argsort(ranks, kind="stable")]


def relabelled(own: Sequence[Hashable], labels: Any, noun: str) -> tuple[tuple[Hashable, ...], list[int]]:
    """Apply a user's `labels=` to entries that have their `own` names.

    Returns the new names, and for each the position of its entry. Labels that are the own names in another order
    reorder the entries. Any others rename them by position.
    """
    positions = list(range(len(own)))
    if labels is None:
        return tuple(own), positions
    names = _read_labels(labels, len(own), noun)
    if isinstance(labels, set | frozenset) and (labels != set(own) or list(own) == positions):
        doubt = f"labels is a set, which has no order; give a list with a name for each {noun}"
        if any(isinstance(name, str) for name in names) and len(names) > 1:  # their order changes from run to run
            raise ValueError(doubt)
        checks.warn(doubt)
    if list(own) == positions:  # mere positions name nothing
        return names, positions
    places = dict(zip(own, positions, strict=True))
    if places.keys() == set(names):
        return names, [places[name] for name in names]
    if moved := [name for position, name in enumerate(names) if places.get(name, position) != position]:
        checks.warn(f"labels renames by position, and so gives the name {moved[0]!r} to another {noun}")
    return names, positions


def _read_labels(labels: Any, count: int, noun: str) -> tuple[Hashable, ...]:
    if isinstance(labels, Mapping):
        checks.warn("labels is a mapping, of which only the keys are used; to rename, give a list of the new names")
    refusal = ValueError(f"labels must be {count} different names, one for each {noun}")
    if shape_of(labels)[:1] > (count,):  # before they are listed, which could take all the memory
        raise refusal
    try:
        names = tuple(labels.to_pylist() if hasattr(labels, "to_pylist") else labels)
        distinct = set(names)
    except TypeError:
        raise refusal from None
    if not len(names) == len(distinct) == count:
        raise refusal
    return names
