"""Validated inputs and targets, and their splits into training and test rows."""

import copy
import numbers
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmcp._core import checks
from fastmcp._core.checks import Floats, Ints
from fastmcp._core.interrupts import check_stop
from fastmcp.data.frames import (
    as_column,
    as_labels,
    column_names,
    entries,
    factorise,
    is_frame,
    take_columns,
    take_rows,
)
from fastmcp.data.levels import Coding
from fastmcp.data.tasks import CLASSIFICATION, REGRESSION

ROWS_AT_ONCE = 2**22  # of all the training sets that are listed or copied together


@dataclass(frozen=True)
class Dataset:
    """The rows that a family's models are fitted to. `take(rows)` gives some of them.

    Attributes
    ----------
    X
        The inputs, shaped (rows, inputs).
    y
        The targets. For classes they are positions in `classes`, and `decoded(y)` gives the labels.
    classes
        The labels of the classes, or None for regression.
    """

    X: Any  # (rows, inputs) float64, unless the family reads its inputs in another way
    y: Floats  # for classes, indices into `classes`
    classes: NDArray[Any] | None = None
    input_names: tuple[Hashable, ...] | None = None
    groups: Ints | None = None  # rows with the same number are never split between training and test

    @property
    def task(self) -> str:
        return REGRESSION if self.classes is None else CLASSIFICATION

    def decoded(self, y: Floats) -> NDArray[Any]:
        """Targets or predictions as the user wrote them."""
        return y if self.classes is None else self.classes[y.astype(np.intp)]

    def encoded(self, predictions: Any) -> Floats:
        """Check a model's predictions for these rows, and put them in the form of `y`."""
        values = checks.as_array(predictions)
        if values.shape not in (self.y.shape, (*self.y.shape, 1)):
            raise ValueError(f"a model must predict one value for each of {len(self.y)} rows, not {values.shape}")
        if self.classes is None:
            return checks.floats("the prediction", values).reshape(-1)
        return class_indices("the prediction", values.reshape(-1), self.classes)

    def for_sklearn(self) -> "Dataset":
        """The same data, with the classes numbered if scikit-learn would refuse their labels."""
        if self.classes is None or sklearn_reads(self.classes):
            return self
        return replace(self, classes=np.arange(len(self.classes)))

    def take(self, rows: NDArray[Any]) -> "Dataset":
        X = take_rows(self.X, rows)
        return replace(self, X=X, y=self.y[rows], groups=None if self.groups is None else self.groups[rows])

    def copy(self) -> "Dataset":
        """The same data in new arrays, for code that may work in place."""
        groups = None if self.groups is None else self.groups.copy()
        return replace(self, X=copy_of(self.X), y=self.y.copy(), groups=groups)

    def grouped(self, groups: Any) -> "Dataset":
        """The same data with the user's `groups`, a label for each row. None changes nothing."""
        if groups is None:
            return self
        labels = as_labels(groups)
        if labels.shape != self.y.shape:
            raise ValueError(f"groups must hold a label for each of the {len(self.y)} rows, but is {labels.shape}")
        return replace(self, groups=factorise("groups", labels)[1])


class Splits(NamedTuple):
    """The training and test rows of each split. `pairs()` gives them split by split.

    In a large leave-one-out, `train` makes its rows as they are indexed. `take` always gives plain arrays.

    Attributes
    ----------
    train, test
        Row numbers, with one split a row. Rows shorter than the longest are padded with any of their own entries.
    train_sizes, test_sizes
        The number of rows in each split's training set and test set.
    """

    train: NDArray[np.uint32]
    train_sizes: Ints
    test: NDArray[np.uint32]
    test_sizes: Ints

    @property
    def at_once(self) -> int:
        """How many splits to `take` at a time."""
        return max(64, ROWS_AT_ONCE // int(self.train.shape[1]))

    def take(self, splits: Any) -> "Splits":
        return Splits(self.train[splits], self.train_sizes[splits], self.test[splits], self.test_sizes[splits])

    def copy(self) -> "Splits":
        return Splits._make(map(copy.copy, self))

    def rows(self, split: int) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
        check_stop()  # every loop over splits passes here, in users' families too
        return self.train[split, : self.train_sizes[split]], self.test[split, : self.test_sizes[split]]

    def pairs(self) -> Iterator[tuple[NDArray[np.uint32], NDArray[np.uint32]]]:
        return map(self.rows, range(len(self.train)))

    @classmethod
    def of_pairs(cls, pairs: Sequence[tuple[NDArray[Any], NDArray[Any]]]) -> "Splits":
        """From each split's training and test rows, of any lengths."""
        train, test = zip(*pairs, strict=True)
        return cls(*_padded(train), *_padded(test))

    @classmethod
    def of(cls, train: NDArray[Any], test: NDArray[Any]) -> "Splits":
        """From two (splits, rows) arrays without padding."""
        train, test = np.ascontiguousarray(train, np.uint32), np.ascontiguousarray(test, np.uint32)
        return cls(train, np.full(len(train), train.shape[1]), test, np.full(len(test), test.shape[1]))


def mean_size(sizes: Ints) -> float:
    return float(sum(sizes.tolist()) / len(sizes))  # NumPy's own mean would take a tenth of a small `evaluate`


def pad(line: NDArray[np.uint32], rows: NDArray[Any]) -> None:
    """Write `rows` at the start of `line`, and fill the rest with the first of them."""
    line[: len(rows)], line[len(rows) :] = rows, rows[0]


def _padded(lists: Sequence[NDArray[Any]]) -> tuple[NDArray[np.uint32], Ints]:
    sizes = np.array([len(rows) for rows in lists], np.int64)
    padded = np.empty((len(lists), sizes.max()), np.uint32)
    for line, rows in zip(padded, lists, strict=True):
        pad(line, rows)
    return padded, sizes


def copy_of(X: Any) -> Any:
    """Inputs of any kind, in a copy that can be changed without changing X."""
    # Taking all the rows of a pandas frame shares its memory, to which scikit-learn will write.
    return X.copy() if hasattr(X, "copy") else take_rows(X, np.arange(len(X)))


def input_names(X: Any) -> tuple[Hashable, ...] | None:
    return tuple(column_names(X)) if is_frame(X) else None


def read_inputs(X: Any, name: str = "X") -> Floats:
    """A finite (rows, inputs) matrix. A flat array is one input."""
    if is_frame(X) and (columns := entries(X)):
        return np.column_stack([checks.finite_floats(f"{name}[{c!r}]", values) for c, values in columns.items()])
    matrix = checks.finite_floats(name, X)
    if matrix.ndim not in (1, 2) or not matrix.size:
        raise ValueError(f"{name} must be shaped (rows,) or (rows, inputs) and not be empty, but is {matrix.shape}")
    return matrix.reshape(len(matrix), -1)


def in_fitted_order(X: Any, names: tuple[Hashable, ...] | None) -> Any:
    """A frame's columns, picked by the `names` that a model was fitted on. Other input is returned as it is."""
    if not (names and is_frame(X)) or input_names(X) == names:
        return X
    present = set(column_names(X))
    if lacking := [name for name in names if name not in present]:
        raise ValueError(f"X lacks the column {lacking[0]!r}, which the model was fitted on")
    return take_columns(X, names)


def read_new_inputs(X: Any, inputs: int, names: tuple[Hashable, ...] | None) -> Floats:
    """The matrix for a fitted model to predict from, given the number and the names of its training inputs."""
    if isinstance(names, Coding):
        return names.read(in_fitted_order(X, names.names))
    matrix = read_inputs(in_fitted_order(X, names))
    if matrix.shape[1] != inputs:
        raise ValueError(f"X has {matrix.shape[1]} inputs in each row, but the model was fitted on {inputs}")
    return matrix


def sklearn_reads(labels: NDArray[Any]) -> bool:
    """Whether scikit-learn accepts these classes. It refuses objects other than text, such as intervals or tuples."""
    return labels.dtype != object or isinstance(labels[0], str)


def class_indices(name: str, labels: NDArray[Any], classes: NDArray[Any]) -> Floats:
    """The inverse of `Dataset.decoded`. `classes` is sorted."""
    checks.require(name, labels, np.isin(labels, classes), "one of the classes that were trained on")
    return np.searchsorted(classes, labels).astype(np.float64)


def read_targets(y: Any, rows: int, task: str) -> tuple[Floats, NDArray[Any] | None]:
    """The targets, and for classification the sorted classes that they index."""
    values = checks.finite_floats("y", as_column(y)) if task == REGRESSION else as_labels(y)
    values = values[:, 0] if values.shape[1:] == (1,) else values
    if values.ndim != 1:
        raise ValueError(f"y must be shaped (rows,), but is {values.shape}")
    if len(values) != rows:
        raise ValueError(f"X and y differ in length: X has {rows} rows and y has {len(values)}")
    if task == REGRESSION:
        return values, None
    if values.dtype.kind == "f":
        checks.finite_floats("y", values)
    labels, codes = factorise("y", values)
    if len(labels) < 2:
        raise ValueError(f"y holds a single class, {labels[0]!r}; classification needs at least two")
    classes = np.asarray(values)[np.unique(codes, return_index=True)[1]]
    if classes.dtype == object and all(isinstance(label, numbers.Integral) for label in labels):
        classes = np.array(labels)  # as a column holds them once its missing values are dropped
    try:
        order = np.argsort(classes)
    except TypeError:
        raise ValueError("y mixes classes of different types, such as numbers and text") from None
    return np.argsort(order)[codes].astype(np.float64), classes[order]


def read_known_targets(y: Any, rows: int, classes: NDArray[Any] | None) -> Floats:
    """Targets for a fitted model: values, or indices into its `classes`."""
    values, found = read_targets(y, rows, REGRESSION if classes is None else CLASSIFICATION)
    return values if found is None or classes is None else class_indices("y", found, classes)[values.astype(np.intp)]
