"""`screen` on many data sets at once, for studies. Where they share y, their columns stand side by side."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from fastmcp._core.checks import Flags, Floats
from fastmcp.data.tasks import CLASSIFICATION
from fastmcp.distributions.classical import f_tail
from fastmcp.features.indices import IndexSpec, read_problem
from fastmcp.features.indices.parametric import Anova, Fisher, Student, cosine_tail
from fastmcp.features.moments import class_spreads
from fastmcp.features.screening import read_level
from fastmcp.inference.pvalues import adjust


def is_columnwise(arguments: Mapping[str, Any]) -> bool:
    """Whether with these arguments of `screen` a column's p-value depends on no other column."""
    plain = arguments.keys() <= {"index", "fdr", "fwer"}
    return plain and IndexSpec.of(arguments.get("index"), {}, CLASSIFICATION).kind.has_test


def screen_side_by_side(X: NDArray[Any], y: NDArray[Any], arguments: Mapping[str, Any]) -> Flags:
    """What is selected, (data sets, features), from X (data sets, rows, features) and y (data sets, rows)."""
    control, level = read_level(arguments.get("fdr"), arguments.get("fwer"))
    pvalues = _pvalues(X, y, arguments.get("index"), level)
    return adjust(pvalues, "bh" if control == "fdr" else "bonferroni", axis=1) <= level


def _pvalues(X: NDArray[Any], y: NDArray[Any], index: str | None, level: float) -> Floats:
    """Those above the level may be given as 1, since no adjustment selects them."""
    if (y == y[0]).all():
        return _with_one_y(X.transpose(1, 0, 2), y[0], index, level)
    measured = y.dtype.kind == "f" and np.isfinite(y).all() and (y != np.rint(y)).any(axis=1).all()
    if measured and index in (None, "pearson") and (cosines := _cosines(X, y)) is not None:
        return cosine_tail(cosines, X.shape[1] - 1)
    # No test depends on the order of the rows, so data sets whose classes have the same sizes can share y too.
    orders = np.argsort(y, axis=1, kind="stable")
    ordered, alike = np.take_along_axis(y, orders, axis=1), defaultdict(list)
    for data_set, own in enumerate(ordered):
        alike[own.tobytes()].append(data_set)
    pvalues = np.empty((len(X), X.shape[2]))
    for sets in alike.values():
        pvalues[sets] = _with_one_y(X[sets, orders[sets].T], ordered[sets[0]], index, level)
    return pvalues


def _with_one_y(X: NDArray[Any], y: NDArray[Any], index: str | None, level: float) -> Floats:
    """X is (rows, data sets, features)."""
    spec, data = read_problem(X.reshape(len(X), -1), y, index, None, {})
    scorer = spec.on(data, 1)
    if not isinstance(scorer, Student | Anova | Fisher):
        return scorer.test()[1].reshape(X.shape[1:])
    ratios = scorer.f_ratio(class_spreads(scorer.matrix, scorer.classes, 1))
    pvalues, large = np.ones(len(ratios)), ~(ratios < 0.99 * special.fdtri(*scorer.df, 1 - max(level, 1e-6)))
    pvalues[large] = f_tail(ratios[large], *scorer.df)
    return pvalues.reshape(X.shape[1:])


def _cosines(X: NDArray[Any], y: Floats) -> Floats | None:
    """Pearson's scores, unless a constant or the units call for its own care."""
    with np.errstate(all="ignore"):
        columns, target = np.subtract(X, X[:, :1], dtype=np.float64), y - y.mean(axis=1, keepdims=True, dtype=float)
        target -= target.mean(axis=1, keepdims=True)
        sums, products = (np.stack([np.ones_like(target), target], axis=1) @ columns).transpose(1, 0, 2)
        squares = np.einsum("sij,sij->sj", columns, columns) - sums**2 / X.shape[1]
        lengths = np.column_stack([squares, np.square(target).sum(axis=1)])
        if not ((lengths > 1e-140) & (lengths < 1e140)).all():
            return None
    cosines: Floats = np.minimum(np.abs(products) / np.sqrt(squares * lengths[:, -1:]), 1)
    return cosines
