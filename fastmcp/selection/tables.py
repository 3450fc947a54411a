"""Reading score tables that were made elsewhere. Each reader gives the labels and (models, ...) values."""

import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Floats
from fastmcp.data.frames import as_labels, column, factorise, is_frame
from fastmcp.data.long_tables import crossed, read_columns
from fastmcp.data.numbering import REPEAT_NAMES, split_role, without_split_columns

Labelled = tuple[tuple[Hashable, ...], Floats]
_SEARCH_COLUMN = re.compile(r"split(\d+)_test_(.+)")


def _names(table: Any) -> list[Hashable]:
    return list(table.columns if is_frame(table) else table if isinstance(table, Mapping) else ())


def search_metrics(table: Any) -> list[str]:
    """The metrics of a scikit-learn search's cv_results_; none for any other table."""
    matches = (_SEARCH_COLUMN.fullmatch(name) for name in _names(table) if isinstance(name, str))
    return [match[2] for match in matches if match and match[1] == "0"] if "params" in _names(table) else []


def read_search(results: Any, metric: Hashable) -> Labelled:
    """A fit that failed is NaN. A label spells the candidate's parameters."""
    metrics, names = search_metrics(results), _names(results)
    if "n_resources" in names:
        raise ValueError("a halving search does not score its candidates on the same splits")
    if metric is None and len(metrics) > 1:
        raise ValueError(f"the search has several metrics, so value= must name one of {', '.join(metrics)}")
    metric = metrics[0] if metric is None else checks.one_of("value", metric, metrics)
    wanted = [name for split in range(len(names)) if (name := f"split{split}_test_{metric}") in names]
    values = np.column_stack([checks.floats(name, results[name]) for name in wanted])
    labels = [", ".join(f"{name}={value}" for name, value in params.items()) for params in results["params"]]
    if len(set(labels)) < len(labels):  # a random search can draw a candidate twice
        labels = [f"{position}: {label}" for position, label in enumerate(labels)]
    return tuple(labels), np.where(np.isfinite(values), values, np.nan)


def read_long(frame: Any, value: Hashable, model: Hashable, split: Hashable | Sequence[Hashable]) -> Labelled:
    """`split` names one column, or the columns of the repeat and the fold."""
    if value is None or model is None or split is None:
        raise ValueError("a long table needs all of value=, model= and split=")
    keys = [model, *(split if isinstance(split, list | tuple) else [split])]
    if len(keys) not in (2, 3):
        raise ValueError(f"split must name one column, or two for the repeat and the fold, but is {split!r}")
    values, factors = read_columns(frame, value, keys)
    if not len(values):
        raise ValueError("the columns of a long table must not be empty")
    return tuple(factors[0].levels), crossed(checks.finite_floats(f"column {value!r}", values), factors, _bad_split)


def _bad_split(levels: list[Hashable], repeated: bool) -> str:
    model, *split = levels
    fault = "more than one score" if repeated else "no score"
    return f"model {model!r} has {fault} for split {', '.join(map(repr, split))}"


def read_wide(table: Any) -> Labelled:
    """A mapping or a frame with an entry for each model, or an array whose first axis is the models."""
    if hasattr(table, "cv_results_"):
        raise ValueError(f"scores must be a table, not a {type(table).__name__}; give its cv_results_")
    if not (is_frame(table) or isinstance(table, Mapping)):
        values = checks.finite_floats("scores", table)
        if values.ndim not in (2, 3) or not values.size:
            raise ValueError(f"scores must be (models, splits) or (models, repeats, folds), but is {values.shape}")
        return tuple(range(len(values))), values.copy()
    entries = {label: column(table, label) for label in table.columns} if is_frame(table) else table
    models = without_split_columns(entries, "model")
    arrays = {label: checks.finite_floats(f"scores[{label!r}]", values) for label, values in models.items()}
    if not arrays:
        raise ValueError("scores holds no models")
    first_label, first = next(iter(arrays.items()))
    for label, values in arrays.items():
        if values.shape != first.shape or values.ndim > 2 or not values.size:
            raise ValueError(
                "scores must hold one value for each model and split, but "
                f"{first_label!r} has the shape {first.shape} and {label!r} has {values.shape}"
            )
    values = np.array([np.atleast_1d(values) for values in arrays.values()])
    return tuple(arrays), _by_repeat(values, {name: entries[name] for name in entries if name not in models})


def _by_repeat(values: Floats, keys: Mapping[Hashable, Any]) -> Floats:
    """(models, repeats, folds) if a column tells each split's repeat. Every repeat is equally frequent there."""
    name = next((name for name in keys if split_role(name) in REPEAT_NAMES), None)
    if name is None:
        return values
    repeats, codes = factorise(f"column {name!r}", as_labels(keys[name]))
    if codes.shape != values.shape[1:]:
        raise ValueError(
            f"column {name!r} numbers {len(codes)} splits, but each model has the shape {values.shape[1:]}"
        )
    if len(repeats) == len(codes):
        return values
    return values[:, np.argsort(codes, kind="stable")].reshape(len(values), len(repeats), -1)


def in_repeats(values: Floats, repeats: int | None) -> Floats:
    """(models, repeats, folds). Without `repeats`, each split of a flat table is a repeat of its own."""
    if repeats is None:
        return values.reshape(*values.shape[:2], -1)
    if values[0].size % checks.count("repeats", repeats) or (values.ndim == 3 and values.shape[1] != repeats):
        raise ValueError(f"each model's scores have the shape {values.shape[1:]}, which is not {repeats} repeats")
    return values.reshape(len(values), int(repeats), -1)


def read_sizes(n_train: float | None, n_test: float | None) -> tuple[float | None, float | None]:
    if n_train is None and n_test is None:
        return None, None
    if n_train is None or n_test is None:
        raise ValueError("give both n_train and n_test, or neither")
    sizes = checks.non_negative("n_train", n_train), checks.non_negative("n_test", n_test)
    if not all(sizes):
        raise ValueError(f"n_train and n_test must be above 0, but are {n_train!r} and {n_test!r}")
    return sizes
