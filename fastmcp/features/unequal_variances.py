"""Warnings that the classes' sizes and variances make a screening select too many distracters.

One feature says little about the classes' variances, so their ratios are averaged over the features.
"""

import math
from collections.abc import Callable

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Flags, Floats, Ints
from fastmcp.distributions.classical import f_tail
from fastmcp.features.actual_sizes import size_of_pooled_f, size_of_welch
from fastmcp.features.decision import Decision
from fastmcp.features.indices.base import Index
from fastmcp.features.indices.parametric import f_ratio
from fastmcp.features.indices.welch import Welch
from fastmcp.features.matrix import Matrix
from fastmcp.features.moments import Grouping, TooWide, class_spreads

_HARMFUL = 2.0  # an actual size of this many times the nominal one is worth a warning
_LOWEST_CUT, _HIGHEST_CUT = 1e-9, 0.05  # the nominal sizes at which the actual one is estimated
_LEVENE_LEVEL = 1e-3
_MOST_FEATURES = 512  # that are sampled for their variances
_LEAST_VARIANCE = 1e-6  # of the largest, for a class that is constant in every feature


def warn_of_variances(decision: Decision) -> None:
    index, rate, selected = decision.scorer, decision.rate, decision.selected
    if index.data.classes is None or index.strength is None or not selected.any():
        return
    source = "permuted" if rate.resamples else decision.source
    lone_cut = rate.level / np.count_nonzero(~np.isnan(decision.pvalue))  # the p-value that a lone discovery takes
    cut = lone_cut * selected.sum() if rate.control == "fdr" else lone_cut  # about the largest that was selected
    if isinstance(index, Welch) and source == "test":
        _warn_of_small_class(index, cut)
        _warn_of_constant_classes(index, selected)
    elif not (isinstance(index, Welch) and source == "gaussian"):  # those probes keep each class's variance
        _warn_of_pooling(index, decision.index, source, cut, lone_cut)


def _warn_of_small_class(index: Welch, cut: float) -> None:
    columns = _sampled_columns(index)
    if not len(columns):
        return
    sizes, variances = index.classes.sizes, _variances(index, columns)
    if (times := _excess(size_of_welch, sizes, variances, cut)) > _HARMFUL:
        least_certain = (variances / (sizes * (sizes - 1))).argmax()
        checks.warn(
            f"{_described(index, least_certain)} is too small for Welch's approximation, so "
            f"about {times:.0f} times too many distracters are selected; give {_cure_for_small_class(sizes)}"
        )


def _warn_of_pooling(index: Index, name: str, source: str, cut: float, lone_cut: float) -> None:
    """For p-values that assume equal variances. `source` is where they come from: "test", "permuted" or "gaussian"."""
    columns = _sampled_columns(index)
    if not len(columns):
        return
    sizes, variances = index.classes.sizes, _variances(index, columns)
    if not (_excess(size_of_pooled_f, sizes, variances, cut) > _HARMFUL and _weaker_half_agrees(index, columns, cut)):
        return
    cure = "index='welch'"
    if sizes.min() > 1 and _excess(size_of_welch, sizes, variances, lone_cut) > _HARMFUL:
        cure += f" and {_cure_for_small_class(sizes)}"
    elif source != "test":
        cure += " with its own test"
    culprit = "permuting the rows" if isinstance(index, Welch) else repr(name)
    checks.warn(
        f"the classes differ in variance, and {_described(index, variances.argmax())} varies most; "
        f"{culprit} takes them to vary alike, so too many distracters are selected; give {cure}"
    )


def _weaker_half_agrees(index: Index, columns: Ints, cut: float) -> bool:
    """Whether the weaker features show the harm too. A true effect may bring a larger variance, which does none."""
    order = np.argsort(index.spreads.between[columns] / index.spreads.within[columns])
    weaker = columns[order[: (len(columns) + 1) // 2]]
    excess = _excess(size_of_pooled_f, index.classes.sizes, _variances(index, weaker), cut)
    return excess > _HARMFUL and _levene(index, weaker) < _LEVENE_LEVEL


def _excess(actual_size: Callable[[Ints, Floats, float], float], sizes: Ints, variances: Floats, cut: float) -> float:
    """How many times its nominal size a test has, where it rejects at p <= cut."""
    nominal = min(max(cut, _LOWEST_CUT), _HIGHEST_CUT)
    return actual_size(sizes, variances, nominal) / nominal


def _described(index: Index, place: np.intp) -> str:
    (label,) = index.data.decoded(np.array([place])).tolist()
    sizes = index.classes.sizes
    return f"class {label!r}, with {sizes[place]:,} of {sizes.sum():,} rows,"


def _cure_for_small_class(sizes: Ints) -> str:
    cure = "probe='gaussian', which holds the level with less power"
    return f"{cure}, or screen without the smallest class" if len(sizes) > 2 else cure


def _warn_of_constant_classes(index: Welch, selected: Flags) -> None:
    """Welch's test takes the mean of a class without variance as exact. Among counts, chance gives many of those."""
    spreads = index.spreads
    doubtful = selected & (spreads.within > 0) & ((spreads.by_class == 0) & (spreads.sizes > 0)).any(1)
    if doubtful.any():
        checks.warn(
            f"{doubtful.sum():,} of the selected features, such as {index.matrix.labels[doubtful.argmax()]!r}, are "
            "constant within a class, which makes Welch's p-value far too small; for counts give probe='permuted'"
        )


def _sampled_columns(index: Index) -> Ints:
    """Some of the columns that vary within the classes, and have a variance in each class of two rows or more."""
    try:
        spreads = index.spreads
    except TooWide:  # a test of ranks serves such values
        return np.empty(0, np.int64)
    columns = np.arange(0, index.matrix.features, math.ceil(index.matrix.features / _MOST_FEATURES))
    usable: Ints = columns[spreads.within[columns] > 0]
    if index.matrix.gaps:
        usable = usable[(spreads.sizes[usable][:, index.classes.sizes > 1] > 1).all(1)]
    return usable


def _variances(index: Index, columns: Ints) -> Floats:
    """The classes' typical variances, in any unit. A class of one row gets the others' mean."""
    spreads, sizes = index.spreads, index.classes.sizes
    df = np.maximum((spreads.sizes[columns] if index.matrix.gaps else sizes) - 1, 1)
    # Each class's part in a feature's variance. An outlier then adds the same to any class that it falls in.
    parts = np.square(spreads.by_class[columns] / spreads.within[columns, None]) * (sizes / df)
    mean_parts = (1 / np.einsum("ij->i", parts)) @ parts / len(parts)
    variances = np.where(sizes > 1, mean_parts / sizes, 1 / sizes[sizes > 1].sum())
    relative: Floats = np.maximum(variances / variances.max(), _LEAST_VARIANCE)
    return relative


def _levene(index: Index, columns: Ints) -> float:
    """A p-value for equal variances, after Levene: an analysis of variance of the rows' mean squared residuals.

    Its units are the rows, which are independent even where the features are correlated or skewed.
    """
    spreads, classes = index.spreads, index.classes
    columns = np.sort(columns[: index.matrix.block_width])
    anchors, shifts, _ = spreads.moments[columns].transpose(1, 0, 2)
    residuals = index.matrix.block(columns) - anchors[:, classes.groups] - shifts[:, classes.groups]
    residuals = (residuals / spreads.total[columns, None]).take(classes.order, 1)
    by_class = map(_row_spreads, np.split(residuals, classes.ends[:-1], 1))
    groups = [each for each in by_class if len(each)]
    sizes = [len(each) for each in groups]
    if not 1 < len(groups) < sum(sizes):
        return 1.0
    column = Matrix(np.concatenate(groups)[:, None])
    anova = class_spreads(column, Grouping(np.repeat(np.arange(len(groups)), sizes)), 1)
    return float(f_tail(f_ratio(anova), *anova.df)[0])


def _row_spreads(residuals: Floats) -> Floats:
    """For each row of one class but the first, the cube root of its mean squared residual over the features.

    `residuals` is (features, rows). Each row is measured from the mean of those before it, as in Helmert's contrasts,
    so that the results are uncorrelated.
    """
    present = ~np.isnan(residuals)
    values = np.where(present, residuals, 0.0)
    earlier = present.cumsum(1) - present
    deviations = values - (values.cumsum(1) - values) / np.maximum(earlier, 1)
    counts = np.count_nonzero(present & (earlier > 0), axis=0)
    squares = (np.square(deviations) * present * earlier / (earlier + 1)).sum(0)
    roots: Floats = np.cbrt(squares[counts > 0] / counts[counts > 0])  # which are nearly normal
    return roots
