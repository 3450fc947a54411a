"""`screen` on many data sets at once, for studies. Where they share y, their columns stand side by side."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from fastmcp._core import checks
from fastmcp._core.checks import Flags, Floats
from fastmcp._core.numerics import midranks
from fastmcp.data.tasks import CLASSIFICATION
from fastmcp.distributions.classical import f_tail
from fastmcp.features.indices import IndexSpec, read_problem
from fastmcp.features.indices.base import Index
from fastmcp.features.indices.parametric import FTested, cosine_tail
from fastmcp.features.max_t import MaxT, require_permutable
from fastmcp.features.rates import Rate
from fastmcp.inference.pvalues import adjust

_RATE_ARGUMENTS = "fdr", "fwer", "adjust", "resamples"
_HIGHEST_CUT = 0.25  # up to this level, the critical F falls as the error df grow


def rate_of(arguments: Mapping[str, Any]) -> Rate:
    return Rate.read(*map(arguments.get, _RATE_ARGUMENTS))


def fits_side_by_side(arguments: Mapping[str, Any]) -> bool:
    """Whether `screen_side_by_side` serves these arguments of `screen`."""
    if not arguments.keys() <= {"index", "nan_policy", *_RATE_ARGUMENTS}:
        return False
    return IndexSpec.of(arguments.get("index"), {}, CLASSIFICATION).kind.has_test or bool(rate_of(arguments).resamples)


def screen_side_by_side(X: NDArray[Any], y: NDArray[Any], arguments: Mapping[str, Any], keys: Sequence[int]) -> Flags:
    """Which features `screen` selects in each data set, shaped (data sets, features).

    X is (data sets, rows, features) and y is (data sets, rows). `keys` holds each data set's `rng`.
    """
    rate = rate_of(arguments)
    if not rate.resamples:
        pvalues = _pvalues(X, y, arguments, 1.0 if rate.is_adaptive else rate.level)
        return adjust(pvalues, rate.adjust, axis=1, nan_policy=arguments.get("nan_policy", "raise")) <= rate.level
    selected = np.empty((len(X), X.shape[2]), bool)
    for sets, spec, scorer in _sharing_y(X, y, arguments):
        require_permutable(spec, scorer.data.X, rate.adjust, with_probes=False)
        selected[sets] = MaxT(scorer, rate).decisions(keys[data_set] for data_set in sets)
    return selected


def _pvalues(X: NDArray[Any], y: NDArray[Any], arguments: Mapping[str, Any], cut: float) -> Floats:
    """The unadjusted p-values, (data sets, features). One above `cut` selects nothing, and may be given as 1."""
    index = arguments.get("index")
    is_continuous = y.dtype.kind == "f" and np.isfinite(y).all() and (y != np.rint(y)).any(axis=1).all()
    if is_continuous and index in (None, "pearson", "spearman") and not (y == y[0]).all():
        cosines = _rank_cosines(X, y) if index == "spearman" else _cosines(X, y)
        if cosines is not None:
            return cosine_tail(cosines, X.shape[1] - 1)
    pvalues = np.empty((len(X), X.shape[2]))
    for sets, _, scorer in _sharing_y(X, y, arguments):
        pvalues[sets] = _tails(scorer, cut).reshape(len(sets), -1)
    return pvalues


def _sharing_y(
    X: NDArray[Any], y: NDArray[Any], arguments: Mapping[str, Any]
) -> Iterator[tuple[Sequence[int], IndexSpec, Index]]:
    """Each set of data sets that can share one y, with the index on all their columns."""

    def index_on(columns: NDArray[Any], shared: NDArray[Any]) -> tuple[IndexSpec, Index]:
        """`columns` is (rows, data sets, features)."""
        index, nan_policy = arguments.get("index"), arguments.get("nan_policy", "raise")
        spec, data = read_problem(columns.reshape(len(columns), -1), shared, index, None, {}, nan_policy)
        scorer = spec.on(data, 1)
        scorer.data_sets = columns.shape[1]
        return spec, scorer

    if (y == y[0]).all():
        yield range(len(X)), *index_on(X.transpose(1, 0, 2), y[0])
        return
    # No test depends on the order of the rows, so data sets whose classes have the same sizes can share y too.
    orders = np.argsort(y, axis=1, kind="stable")
    ordered = np.take_along_axis(y, orders, axis=1)
    alike = defaultdict(list)
    for data_set, own in enumerate(ordered):
        alike[own.tobytes()].append(data_set)
    for sets in alike.values():
        yield sets, *index_on(X[sets, orders[sets].T], ordered[sets[0]])


def _tails(scorer: Index, cut: float) -> Floats:
    """The index's p-values. An F that is too small to reach `cut` on any of the df gets 1, which saves its tail."""
    if not isinstance(scorer, FTested) or cut > _HIGHEST_CUT:
        return scorer.test()[1]
    ratios, between_df, within_df = scorer.f_test()
    least_critical = special.fdtri(np.unique(between_df), min(np.max(within_df), 1e6), 1 - max(cut, 1e-6)).min()
    large = ~(ratios < 0.99 * least_critical)  # NaN too, which stays NaN
    df = (each[large] if np.ndim(each) else each for each in (between_df, within_df))
    pvalues = np.ones(len(ratios))
    pvalues[large] = f_tail(ratios[large], *df)
    return pvalues


def _rank_cosines(X: NDArray[Any], y: Floats) -> Floats | None:
    columns = checks.floats("X", X.transpose(0, 2, 1))
    if not checks.all_finite(columns):
        return None
    return _cosines(midranks(columns).transpose(0, 2, 1), midranks(checks.floats("y", y)))


def _cosines(X: NDArray[Any], y: Floats) -> Floats | None:
    """|r| of each feature with its own data set's y. None if a column is constant, or in units that could overflow."""
    with np.errstate(all="ignore"):
        columns = np.subtract(X, X[:, :1], dtype=np.float64)
        target = y - y.mean(axis=1, keepdims=True, dtype=float)
        target -= target.mean(axis=1, keepdims=True)
        sums, products = (np.stack([np.ones_like(target), target], axis=1) @ columns).transpose(1, 0, 2)
        squares = np.einsum("sij,sij->sj", columns, columns) - sums**2 / X.shape[1]
        lengths = np.column_stack([squares, np.square(target).sum(axis=1)])
        if not ((lengths > 1e-140) & (lengths < 1e140)).all():
            return None
    cosines: Floats = np.minimum(np.abs(products) / np.sqrt(squares * lengths[:, -1:]), 1)
    return cosines
