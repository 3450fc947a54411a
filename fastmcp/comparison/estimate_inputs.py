"""The arguments of `Estimates`, checked, and put in one order by their labels."""

import math
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Floats
from fastmcp.data.frames import (
    as_column,
    column_names,
    entries,
    in_declared_order,
    index_of,
    is_frame,
    is_labelled,
    relabelled,
    shape_of,
)
from fastmcp.data.groups import MOST_GROUPS, check_values
from fastmcp.data.pairing import paired
from fastmcp.inference.correlated import Correlated
from fastmcp.inference.covariances import factored, require_covariance
from fastmcp.inference.estimates import Estimates, Independent


class Read(NamedTuple):
    """The arguments once they are read."""

    estimates: Estimates  # whose batch is flat
    labels: tuple[Hashable, ...]
    batch_shape: tuple[int, ...]


def read_correlated(values: Any, cov: Any, df: Any, labels: Any) -> Read:
    labels = declared_labels(values) if labels is None else labels
    by_estimate, df = _with_tables_paired({"values": values}, df)
    own, centres = _read_values(by_estimate["values"])
    if own is not None:
        names, order = relabelled(own, labels, "estimate")
        cov = _submatrix(cov, own) if is_frame(cov) else cov
    elif is_frame(cov):
        names, keys = _names_from(column_names(cov), labels, centres.shape[-1])
        cov, order = _submatrix(cov, keys), list(range(len(names)))
    else:
        names, order = relabelled(range(centres.shape[-1]), labels, "estimate")
    batch_shape, k = centres.shape[:-1], len(names)
    unscaled, sd = factored(_read_cov(cov, batch_shape, k).take(order, axis=1).take(order, axis=2))
    held = Correlated(centres.reshape(-1, k).take(order, axis=1), unscaled, sd, read_df(df, batch_shape))
    return Read(held, names, batch_shape)


def read_independent(values: Any, se: Any, df: Any, separate: bool) -> Read:
    given = {"values": values, "se": se} | ({"df": df} if separate else {})
    by_estimate, df = _with_tables_paired(given, None if separate else df)
    own, centres = _read_values(by_estimate["values"])
    batch_shape, k = centres.shape[:-1], centres.shape[-1]
    names, order = relabelled(own or range(k), declared_labels(values), "estimate")
    errors = checks.finite_floats("se", _in_order("se", by_estimate["se"], own))
    checks.require("se", errors, errors >= 0, "at least 0")
    rows = centres.reshape(-1, k).take(order, axis=1)
    errors = np.broadcast_to(by_table("se", errors, batch_shape, (k,)).take(order, axis=1), rows.shape)
    if separate:
        freedom = read_df(_in_order("df", by_estimate["df"], own), batch_shape, k).take(order, axis=1)
    else:
        freedom = read_df(df, batch_shape)
    return Read(Independent(rows, errors, freedom), names, batch_shape)


def declared_labels(values: Any) -> list[Hashable] | None:
    """The labels of a series, in the order of their categories if they have one. None for anything else."""
    series = as_column(values)
    if is_frame(series) or index_of(series) is None or list(series.index) == list(range(len(series))):
        return None
    return list(in_declared_order(series).index)


def _with_tables_paired(by_estimate: dict[str, Any], df: Any) -> tuple[dict[str, Any], Any]:
    """Turn each labelled argument into a mapping from the estimates' labels.

    In a batch the entries may be series, indexed by the tables. Those are put in one order, together with df.
    """
    given = {name: entries(as_column(each)) if is_labelled(each) else each for name, each in by_estimate.items()}
    places = [
        (name, label)
        for name, each in given.items()
        if isinstance(each, dict)
        for label in each
        if index_of(each[label]) is not None
    ]
    if places:
        *columns, df = paired(**{f"{name}[{label!r}]": given[name][label] for name, label in places}, df=df)
        for (name, label), column in zip(places, columns, strict=True):
            given[name][label] = column
    return given, df


def _read_values(values: Any) -> tuple[list[Hashable] | None, Floats]:
    """The values' own labels, if they have any, and the values shaped (..., estimates)."""
    own = list(values) if isinstance(values, dict) else None
    values = values if own is None else list(values.values())
    shape = shape_of(values)
    if not shape or 0 in shape:
        raise ValueError(f"values must be shaped (..., estimates) and hold at least one, but have the shape {shape}")
    checks.count("the number of estimates", shape[0] if own else shape[-1], most=MOST_GROUPS)
    check_values(math.prod(shape))
    if own is None:
        return None, checks.finite_floats("values", values)
    array = checks.floats("values", values)
    if not checks.all_finite(array):
        label = own[np.isfinite(array.reshape(len(own), -1)).all(axis=1).argmin()]
        raise ValueError(f"values must be finite, but that of {label!r} is not; leave out what cannot be estimated")
    return own, np.moveaxis(array, 0, -1)


def _names_from(columns: list[Hashable], labels: Any, k: int) -> tuple[tuple[Hashable, ...], list[Hashable]]:
    """For k values without labels: their names, and the `columns` of a frame of covariances that they stand under."""
    names, _ = relabelled(range(k), labels, "estimate")
    if labels is not None and columns != list(range(k)) and set(names) <= set(columns):
        return names, list(names)
    if len(columns) != k:
        raise ValueError(f"cov has {len(columns)} columns, but there are {k} values, without labels")
    return tuple(columns) if labels is None else names, columns


def _submatrix(frame: Any, keys: list[Hashable]) -> Floats:
    """A frame's rows and columns with these labels. Rows that have only numbers are in the order of the columns."""
    columns, index = entries(frame), index_of(frame)
    numbered = index is None or (list(index) == list(range(len(columns))) and set(index) != columns.keys())
    places = {label: at for at, label in enumerate(columns if numbered else index)}
    if len(places) != len(frame):
        raise ValueError(f"cov must have one row for each of its {len(columns)} columns")
    for key in keys:
        if key not in columns or key not in places:
            raise ValueError(f"cov has no {'row' if key in columns else 'column'} for the estimate {key!r}")
    return np.array([checks.floats("cov", columns[key]) for key in keys]).T[[places[key] for key in keys]]


def _in_order(name: str, given: Any, labels: list[Hashable] | None) -> Any:
    """A mapping's entries along a last axis, in the order of the values' labels."""
    if not isinstance(given, dict):
        return given
    if missing := [label for label in labels or () if label not in given]:
        raise ValueError(f"{name} has no entry for the estimate {missing[0]!r}")
    return np.moveaxis(checks.floats(name, [given[label] for label in labels or given]), 0, -1)


def _read_cov(cov: Any, batch_shape: tuple[int, ...], k: int) -> Floats:
    """The checked and symmetrised covariance, shaped (1 or tables, k, k)."""
    if shape_of(cov)[-2:] != (k, k):
        raise ValueError(
            f"cov must be shaped {(k, k)} for {k} values, not {shape_of(cov)}; "
            "for standard errors alone, use Estimates.independent"
        )
    if type(cov) is np.ndarray:  # a matrix that was broadcast is still one matrix
        cov = cov[tuple(slice(None if stride else 1) for stride in cov.strides[:-2])]
    array = checks.finite_floats("cov", cov)
    require_covariance(array)
    return by_table("cov", array / 2 + array.swapaxes(-1, -2) / 2, batch_shape, (k, k))


def read_df(df: Any, batch_shape: tuple[int, ...], each: int = 1) -> Floats:
    """The checked degrees of freedom, shaped (1 or tables, each), where a table has `each` of them."""
    if df is None:
        raise ValueError("df must be the error degrees of freedom, or np.inf for z tests, not None")
    array = checks.floats("df", df)
    checks.require("df, the error degrees of freedom,", array, array >= 1, "at least 1")
    if each == 1 and array.ndim <= len(batch_shape):
        array = array[..., None]
    return by_table("df", array, batch_shape, (each,))


def by_table(name: str, array: Floats, batch_shape: tuple[int, ...], shape: tuple[int, ...]) -> Floats:
    """A copy that leads with the flattened batch, or with an axis of length 1 if all tables share it."""
    try:
        full = np.broadcast_to(array, batch_shape + shape)
    except ValueError:
        raise ValueError(f"{name} has the shape {array.shape}, which does not fit {batch_shape + shape}") from None
    shared = math.prod(array.shape[: max(array.ndim - len(shape), 0)]) == 1
    return np.array(full[(0,) * len(batch_shape)] if shared else full).reshape(-1, *shape)
