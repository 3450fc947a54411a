"""Reading score tables that were made elsewhere. Each reader gives the labels and (models, ...) values."""

import ast
import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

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
    is_frame,
    is_labelled,
    is_missing,
    shape_of,
)
from fastmcp.data.long_tables import Factor, Key, crossed, read_columns
from fastmcp.data.numbering import REPEAT_NAMES, split_role, without_split_columns
from fastmcp.data.pairing import paired_blocks

Labelled = tuple[tuple[Hashable, ...], Floats]
_SEARCH_COLUMN = re.compile(r"split(\d+)_test_(.+)")


def search_metrics(table: Any) -> list[str]:
    """The metrics of a scikit-learn search's cv_results_; none for any other table."""
    matches = (_SEARCH_COLUMN.fullmatch(name) for name in column_names(table) if isinstance(name, str))
    return [match[2] for match in matches if match and match[1] == "0"]


def read_search(results: Any, metric: Hashable) -> Labelled:
    """The scores in a search's cv_results_. A fit that failed is NaN, and a label spells a candidate's parameters."""
    metrics, names = search_metrics(results), column_names(results)
    if any(len(np.unique(as_labels(results[name]))) > 1 for name in ("n_resources", "iter") if name in names):
        raise ValueError(
            "the rounds of a halving search do not score their candidates on the same splits; "
            "give the rows of one round, such as those where iter is 0"
        )
    if metric is None and len(metrics) > 1:
        raise ValueError(f"the search has several metrics, so value= must name one of {', '.join(metrics)}")
    metric = metrics[0] if metric is None else checks.one_of("value", metric, metrics)
    wanted = [name for split in range(len(names)) if (name := f"split{split}_test_{metric}") in names]
    values = np.column_stack([checks.floats(name, results[name]) for name in wanted])
    if not len(values):
        raise ValueError("the search's results hold no candidate")
    labels = _candidates(results, len(values))
    if len(set(labels)) < len(labels):  # a random search can draw a candidate twice
        labels = [f"{position}: {label}" for position, label in enumerate(labels)]
    return tuple(labels), np.where(np.isfinite(values), values, np.nan)


def _candidates(results: Any, count: int) -> list[Hashable]:
    """The candidates' labels, from the column of parameters or, without it, from the columns for each of them."""
    names = column_names(results)
    if "params" in names:
        given = results["params"]
        return [_spelled(params) for params in (given.to_pylist() if hasattr(given, "to_pylist") else given)]
    own = [name for name in names if isinstance(name, str) and name.startswith("param_")]
    columns = {name.removeprefix("param_"): as_labels(column(results, name)).tolist() for name in own}
    rows = [{name: values[at] for name, values in columns.items() if not is_missing(values[at])} for at in range(count)]
    return [_spelled(params) for params in rows] if columns else list(range(count))


def _spelled(params: Any) -> str:
    """A label such as "alpha=1, solver=svd", from a dict or from the text that a CSV file holds for one."""
    if isinstance(params, Mapping):
        return ", ".join(f"{name}={value}" for name, value in params.items())
    try:
        tree = ast.parse(str(params), mode="eval").body
    except SyntaxError:  # such as a function's repr
        return str(params)
    if not isinstance(tree, ast.Dict):
        return str(params)
    return _spelled({_text(key): _text(value) for key, value in zip(tree.keys, tree.values, strict=True) if key})


def _text(node: ast.expr) -> str:
    if isinstance(node, ast.Call) and len(node.args) == 1 and re.fullmatch(r"np\.\w+[\d_]", ast.unparse(node.func)):
        node = node.args[0]  # np.float64(0.1) prints as 0.1
    return str(node.value) if isinstance(node, ast.Constant) else ast.unparse(node)


def read_long(frame: Any, value: Hashable, model: Key, split: Hashable | Sequence[Hashable]) -> Labelled:
    """A frame with a row for each score. `split` names one column, or those of the repeat and the fold."""
    if value is None or model is None or split is None:
        raise ValueError("a long table needs all of value=, model= and split=")
    keys: list[Key] = [model, *(split if isinstance(split, list | tuple) else [split])]
    if len(keys) not in (2, 3):
        raise ValueError(f"split must name one column, or two for the repeat and the fold, but is {split!r}")
    values, (models, *splits) = read_columns(frame, value, keys)
    if not len(values):
        raise ValueError("the columns of a long table must not be empty")
    factors = [models, *(factor.counting_up() for factor in splits)]
    return tuple(models.levels), crossed(checks.finite_floats(f"column {value!r}", values), factors, _bad_split)


def _bad_split(levels: list[Hashable], repeated: bool) -> str:
    model, *split = levels
    fault = "more than one score" if repeated else "no score"
    return f"model {model!r} has {fault} for split {', '.join(map(repr, split))}"


def read_wide(table: Any, noun: str = "scores", row: str = "split") -> Labelled:
    """A mapping or a frame with an entry for each model, or an array whose first axis is the models."""
    if hasattr(table, "cv_results_"):
        raise ValueError(f"scores must be a table, not a {type(table).__name__}; give its cv_results_")
    if isinstance(table, list | tuple) and table and all(hasattr(each, "iloc") for each in table):
        table = dict(enumerate(table))
    if not is_labelled(table) or _is_series_of_numbers(table):
        values = checks.finite_floats("scores", table)
        if values.ndim not in (2, 3) or not values.size:
            raise ValueError(f"scores must be (models, splits) or (models, repeats, folds), but is {values.shape}")
        return tuple(range(len(values))), values.copy()
    columns = paired_blocks(
        {name: as_column(each) for name, each in entries(in_declared_order(table)).items()}, "model"
    )
    models = without_split_columns(columns, "model")
    arrays = {label: checks.finite_floats(f"{noun}[{label!r}]", values) for label, values in models.items()}
    if not arrays:
        raise ValueError(f"{noun} holds no models")
    first_label, first = next(iter(arrays.items()))
    for label, values in arrays.items():
        if values.shape != first.shape or values.ndim > 2 or not values.size:
            raise ValueError(
                f"{noun} must hold one value for each model and {row}, but "
                f"{first_label!r} has the shape {first.shape} and {label!r} has {values.shape}"
            )
    values = np.array([np.atleast_1d(values) for values in arrays.values()])
    return tuple(arrays), _by_repeat(values, {name: columns[name] for name in columns if name not in models})


def _is_series_of_numbers(table: Any) -> bool:
    return not is_frame(table) and len(shape_of(table)) == 1 and table.dtype.kind != "O"


def _by_repeat(values: Floats, keys: Mapping[Hashable, Any]) -> Floats:
    """(models, repeats, folds) if a column tells each split's repeat. Every repeat is equally frequent there.

    Where the keys tell all the splits apart, they also order them.
    """
    repeat = next((name for name in keys if split_role(name) in REPEAT_NAMES), None)
    factors = {name: Factor(*factorise(f"column {name!r}", as_labels(keys[name]))).counting_up() for name in keys}
    if repeat is not None and factors[repeat].codes.shape != values.shape[1:]:
        count = len(factors[repeat].codes)
        raise ValueError(f"column {repeat!r} numbers {count} splits, but each model has the shape {values.shape[1:]}")
    within = [each.codes for name, each in factors.items() if name != repeat and each.codes.shape == values.shape[1:]]
    outer = [] if repeat is None else [factors[repeat].codes]
    identified = len(set(zip(*within, *outer, strict=True))) == values.shape[1]
    if sort_keys := (within if identified else []) + outer:
        values = values[:, np.lexsort(sort_keys)]
    if repeat is None or len(factors[repeat].levels) == values.shape[1]:
        return values
    return values.reshape(len(values), len(factors[repeat].levels), -1)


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
