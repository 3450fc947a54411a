"""The relevance indices by name, and what each asks of the target."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastmcp._core import checks
from fastmcp.data.dataset import Dataset, read_targets
from fastmcp.data.frames import as_column, as_labels, is_missing, take_rows
from fastmcp.data.pairing import paired
from fastmcp.data.tasks import (
    CLASSIFICATION,
    MOST_CODED_CLASSES,
    REGRESSION,
    TASKS,
    holds_labels,
    task_of,
)
from fastmcp.features.indices.base import Index
from fastmcp.features.indices.custom import Custom
from fastmcp.features.indices.information import MutualInformation, NeighbourInformation
from fastmcp.features.indices.moderated import Moderated
from fastmcp.features.indices.parametric import Anova, Fisher, Normal, Pearson, SignalToNoise, Student
from fastmcp.features.indices.ranked import AreaUnderCurve, Kruskal, Spearman, Wilcoxon
from fastmcp.features.indices.relief import Relief
from fastmcp.features.indices.welch import Welch
from fastmcp.features.matrix import Matrix

IndexLike: TypeAlias = str | Callable[[Any, Any], Any] | None

INDICES: dict[str, type[Index]] = {
    "pearson": Pearson,
    "s2n": SignalToNoise,
    "fisher": Fisher,
    "mi": MutualInformation,
    "mi-knn": NeighbourInformation,
    "relief": Relief,
    "auc": AreaUnderCurve,
    "z": Normal,
    "t": Student,
    "anova": Anova,
    "wilcoxon": Wilcoxon,
    "welch": Welch,
    "moderated-t": Moderated,
    "kruskal": Kruskal,
    "spearman": Spearman,
}
_USUAL = {CLASSIFICATION: "anova", REGRESSION: "pearson"}


class IndexOptions(TypedDict, total=False):
    sd: ArrayLike
    bins: int
    neighbors: int


@dataclass(frozen=True)
class IndexSpec:
    """An index and its options, before it meets data."""

    name: str
    kind: type[Index]
    options: Mapping[str, Any]

    @classmethod
    def of(cls, index: IndexLike, options: Mapping[str, Any], task: str) -> "IndexSpec":
        """From a name, a function, or None for the usual index of the task."""
        if callable(index):
            return cls(getattr(index, "__name__", "index"), Custom, {}).given(options, function=index)
        name = _USUAL[task] if index is None else index
        return cls(name, checks.lookup("index", name, INDICES), {}).given(options)

    def given(self, options: Mapping[str, Any], **own: Any) -> "IndexSpec":
        if unknown := [option for option in options if option not in self.kind.options]:
            raise ValueError(f"{self.name!r} takes no option {unknown[0]!r}")
        return IndexSpec(self.name, self.kind, {**options, **own})

    def read(self, X: Any, y: Any, task: str | None) -> Dataset:
        task = checks.one_of("task", self._task_of(y) if task is None else task, TASKS)
        if task not in self.kind.tasks:
            raise ValueError(f"{self.name!r} compares classes, and does not do {task}")
        X, y = paired(X=X, y=y)
        matrix = Matrix.read(X)
        data = Dataset(matrix, *read_targets(y, len(matrix), task), matrix.names)
        self.check(data)
        return data

    def check(self, data: Dataset) -> None:
        rows = len(data.y)
        classes = 0 if data.classes is None else len(data.classes)
        if rows < 3:
            raise ValueError(f"too few rows to score features: it takes 3, but X has {rows}")
        has_fractions = data.classes is not None and data.classes.dtype.kind == "f" and (data.classes % 1).any()
        if classes == rows or (has_fractions and 2 * classes > rows):
            raise ValueError(f"{self.name!r} compares classes, but y has {classes} different values in {rows} rows")
        if classes > 2 and not self.kind.many_classes:
            raise ValueError(f"{self.name!r} is for two classes, but y holds {classes}")
        if (data.y == data.y[0]).all():
            raise ValueError(f"y is constant: a single class or value, {data.y[0]:g}, to which no feature is relevant")

    def on(self, data: Dataset, n_jobs: int | None) -> Index:
        return self.kind(data, n_jobs, **self.options)

    def on_rows(self, data: Dataset, rows: NDArray[Any], n_jobs: int | None) -> Index:
        """The index on a resample, which may repeat rows or miss a class."""
        resample = data.take(rows if self.kind.takes_repeated_rows else np.unique(rows))
        if resample.classes is not None:
            sizes = np.bincount(resample.y.astype(np.intp), minlength=len(resample.classes))
            if not sizes.all():  # renumber the classes that are left
                labels = resample.decoded(resample.y)
                resample = Dataset(resample.X, *read_targets(labels, len(resample.y), CLASSIFICATION))
        return self.on(resample, n_jobs)

    def threads(self, n_jobs: int | None) -> int | None:
        """How many resamples may be scored at once. A user's function need not be thread-safe."""
        return 1 if self.kind is Custom else n_jobs

    def _task_of(self, y: Any) -> str:
        if len(self.kind.tasks) == 1:
            if self.kind.tasks[0] == CLASSIFICATION and holds_labels(y):
                return task_of(y, MOST_CODED_CLASSES)  # which warns of numbers in text
            return self.kind.tasks[0]
        return task_of(y, MOST_CODED_CLASSES if self.kind.many_classes else 2)


def read_problem(
    X: Any, y: Any, index: IndexLike, task: str | None, options: Mapping[str, Any], nan_policy: str = "raise"
) -> tuple[IndexSpec, Dataset]:
    if checks.one_of("nan_policy", nan_policy, ("raise", "omit")) == "omit":
        X, y = _rows_with_a_target(X, y)
    if index is None:
        task = checks.one_of("task", task_of(y, MOST_CODED_CLASSES) if task is None else task, TASKS)
    spec = IndexSpec.of(index, options, task or REGRESSION)
    data = spec.read(X, y, task)
    if data.X.gaps and not spec.kind.takes_gaps:
        able = ", ".join(name for name, kind in INDICES.items() if kind.takes_gaps)
        raise ValueError(f"X has missing values, which {spec.name!r} cannot omit; the indices that can are {able}")
    return spec, data


def _rows_with_a_target(X: Any, y: Any) -> tuple[Matrix, Any]:
    X, y = paired(X=X, y=y)
    matrix, labels = Matrix.read(X, omit=True), as_labels(y)
    if labels.shape in ((len(matrix),), (len(matrix), 1)):  # any other is refused later
        labels = labels.ravel()
        rows = np.flatnonzero([not is_missing(label) for label in labels.tolist()])
        if not len(rows):
            raise ValueError("every value of y is missing")
        if len(rows) < len(labels):
            matrix = matrix[rows]
            y = labels[rows].tolist() if isinstance(y, list | tuple) else take_rows(as_column(y), rows)
    return matrix.with_gaps(), y
