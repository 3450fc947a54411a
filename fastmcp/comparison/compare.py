"""The two ways into a comparison: from data, and from a published summary."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastmcp._core import checks
from fastmcp._core.seeds import Seed
from fastmcp._core.threads import thread_count
from fastmcp.comparison.direction import directed, seeking_the_best
from fastmcp.comparison.estimate_inputs import declared_labels
from fastmcp.comparison.estimates import Estimates
from fastmcp.comparison.of_estimates import compare_estimates
from fastmcp.comparison.procedure import Method, apply, conclude, read_procedure
from fastmcp.comparison.result import Comparison
from fastmcp.data.frames import (
    as_column,
    entries,
    index_of,
    is_frame,
    is_labelled,
    name_of,
    relabelled,
    shape_of,
)
from fastmcp.data.groups import check_size, read_layout
from fastmcp.data.layout import Layout
from fastmcp.data.long_tables import Key
from fastmcp.data.pairing import paired
from fastmcp.inference.adjustments.base import Adjustment
from fastmcp.inference.summary import Summary, given_summary


def compare(
    data: Any,
    method: Method = "tukey",
    alpha: float = 0.05,
    *,
    value: Hashable = None,
    group: Key = None,
    block: Key = None,
    blocked: bool = False,
    adjust: str | Adjustment | None = None,
    control: Hashable = None,
    alternative: str | None = None,
    best: str | None = None,
    standard_error: str | None = None,
    higher_is_better: bool | None = None,
    resamples: int | None = None,
    rng: Seed = None,
    nan_policy: str = "raise",
    n_jobs: int | None = None,
    **options: Any,
) -> Comparison:
    """Find which groups differ, with p-values and intervals that allow for the number of comparisons.

    With no variance at all, equal means have p = 1 and unequal means p = 0.

    Parameters
    ----------
    data
        A mapping from labels to values, a list of groups, an array shaped (..., groups, observations) whose
        leading axes are a batch, a frame with a column for each group, a long frame with `value` and `group`,
        a pandas groupby, the scores of `evaluate`, or `Estimates`. Groups that are frames give a table for each
        column. At most 5,000 groups.
    method
        A test that takes `adjust`: "t", "welch", "paired-t", "yuen", "wilcoxon", "conover" or "dunn".
        For all pairs, with normal errors of one variance: "tukey", "single-step", "bonferroni", "sidak", "gt2",
        "gabriel", "scheffe", "holm", "hayter", "regwq", "regwf", "lsd", "snk", "duncan", "tukey-b" or "waller-duncan".
        Against a control: "dunnett", "dunnett-stepdown" or "williams"; and against the best, "mcb".
        For unequal variances: "games-howell", "tamhane", "dunnett-t3" or "dunnett-c".
        On ranks: "nemenyi", "steel-dwass" or "steel". For the scores of `evaluate`: "corrected-t".
        Or a procedure of your own: see `fastmcp.extend`. The printed result says what each controls.
    alpha
        The level of the tests. Intervals have the confidence 1 - alpha.
    value, group, block
        Columns or index levels of a long frame. A list of several for `group` or `block` gives their combinations.
    blocked
        Whether value j of every group belongs to block j. Series with labels are paired by those.
    adjust
        A method of `fastmcp.adjust`; "none"; "tukey", "scheffe", "single-step" or "step-down"; or "max-t" or
        "max-t-stepdown", which resample. The default is "holm", and for "t" it is "none".
    control
        The label of the group that each other is compared with. By default the tests compare all pairs, and
        "dunnett", "dunnett-stepdown", "williams" and "steel" take the first group.
    alternative
        "two-sided", or that a group is "greater" or "less" than the control, or else than each later group.
        The default is "two-sided", and for "williams" it is "greater".
    best
        For "mcb": "largest" (the default; scores know their own direction) or "smallest".
    standard_error
        For "snk", "duncan", "regwq" and "tukey-b" with unequal sizes: "kramer" (the default) or "harmonic".
    higher_is_better
        True gives rank 1 to the largest value, and so turns the signs of the differences of mean ranks and of their
        statistics. It sets `best`, and the best end of a diagram. P-values and letters stay as they are, and
        `alternative` speaks of the values. The scores of `evaluate` know their own direction.
    resamples, rng
        For `adjust` "max-t" and "max-t-stepdown": how many resamples, 9,999 by default and at most 10,000,000, and
        their seed. If there are no more permutations than that, all are listed and the p-values are exact.
    nan_policy
        "raise", or "omit" to leave out each NaN, and in blocks its whole block.
    n_jobs
        The number of threads. By default all usable cores, unless joblib's `parallel_config` sets a number.
    **options
        For "yuen", `trim` (0.2): the proportion that is cut from each end of a group.
        For "wilcoxon", `exact` (True): False takes the normal approximation for small samples too.
        For "waller-duncan", `k_ratio` (100): how many times as costly a false difference is as a missed one.
        Or those of a procedure of your own.

    Returns
    -------
    Comparison
        The differences with their adjusted p-values and intervals, the letters, and an omnibus test.

    References
    ----------
    Hochberg and Tamhane (1987), Multiple Comparison Procedures.

    Hsu (1996), Multiple Comparisons: Theory and Methods.

    Westfall and Young (1993), Resampling-Based Multiple Testing.

    Examples
    --------
    >>> import fastmcp as fm
    >>> result = fm.compare({"z": [21, 22, 23], "a": [1, 2, 3], "m": [2, 3, 4]})
    >>> result.letters
    {'z': 'a', 'a': 'b', 'm': 'b'}
    >>> print(f"{result.pvalue[1, 2]:.6f}")
    0.482727
    """
    alpha, threads = checks.level("alpha", alpha), thread_count(n_jobs)
    options |= {"control": control, "alternative": alternative, "best": best, "standard_error": standard_error}
    options |= {"resamples": resamples, "rng": rng}
    procedure = seeking_the_best(read_procedure(method, adjust=adjust, **options), higher_is_better)
    if isinstance(data, Estimates):
        if checks.optional_flag("blocked", blocked) or any(key is not None for key in (value, group, block)):
            raise ValueError("value=, group=, block= and blocked= describe observations, which Estimates are not")
        checks.one_of("nan_policy", nan_policy, ("raise", "omit"))
        return directed(compare_estimates(data, procedure, alpha, threads), higher_is_better)
    layout = read_layout(data, value=value, group=group, block=block, blocked=blocked, nan_policy=nan_policy)
    return directed(apply(procedure, layout, alpha, threads), higher_is_better, layout)


def compare_summary(
    means: Any,
    sizes: Any,
    mse: ArrayLike,
    df: ArrayLike,
    method: Method = "tukey",
    alpha: float = 0.05,
    *,
    labels: Sequence[Hashable] | None = None,
    adjust: str | Adjustment | None = None,
    control: Hashable = None,
    alternative: str | None = None,
    best: str | None = None,
    standard_error: str | None = None,
    higher_is_better: bool | None = None,
    n_jobs: int | None = None,
    **options: Any,
) -> Comparison:
    """Compare groups from their means, their sizes and the mean square error.

    Parameters
    ----------
    means
        A mapping or a series, or an array shaped (..., groups) whose leading axes are a batch.
    sizes
        The number of observations in each group. It has the same labels as `means`, or broadcasts against it.
    mse, df
        The mean square error and its degrees of freedom, which may be infinite. They broadcast against the batch.
    method
        A method of `compare`. Those that need more than this summary are refused.
    alpha
        The level of the tests.
    labels
        New names for the groups, or their own names in another order.
    adjust, control, alternative, best, standard_error, higher_is_better
        As in `compare`.
    n_jobs
        The number of threads. By default all usable cores, unless joblib's `parallel_config` sets a number.
    **options
        The method's further options, as in `compare`.

    Returns
    -------
    Comparison
        As from `compare`.

    Examples
    --------
    >>> import fastmcp as fm
    >>> fm.compare_summary([13.2, 8.7, 7.2, 8.8, 12.3], 10, 12.68889, 45, method="snk").letters
    {0: 'a', 1: 'bc', 2: 'c', 3: 'bc', 4: 'ab'}
    """
    alpha, threads = checks.level("alpha", alpha), thread_count(n_jobs)
    means, sizes, mse, df = _with_tables_paired(*map(as_column, (means, sizes, mse, df)))
    own, given = _by_group("means", means)
    names, order = relabelled(own, declared_labels(means) if labels is None else labels, "mean")
    options |= {"control": control, "alternative": alternative, "best": best, "standard_error": standard_error}
    procedure = seeking_the_best(read_procedure(method, adjust=adjust, **options), higher_is_better)
    if not procedure._pooled:
        raise ValueError(f"{procedure._name} needs the observations; use compare")
    summary = _checked_summary(given.take(order, axis=-1), _sizes(sizes, names, own, order, given.shape), mse, df)
    design = replace(Layout.of_design(names, summary.sizes), batch_shape=given.shape[:-1], response=name_of(means))
    procedure.check(design)
    result = conclude(procedure, design, procedure._pool(summary, blocked=False), alpha, threads)
    return directed(result, higher_is_better)


def _with_tables_paired(means: Any, sizes: Any, mse: Any, df: Any) -> tuple[Any, Any, Any, Any]:
    """The rows of a frame of means are tables, with which the other arguments are paired by their labels."""
    if is_frame(means) and is_frame(sizes):
        means, mse, df, sizes = paired(means=means, mse=mse, df=df, sizes=sizes)
    elif is_frame(means):
        means, mse, df = paired(means=means, mse=mse, df=df)
    return means, sizes, mse, df


def _checked_summary(means: checks.Floats, sizes: checks.Floats, mse: Any, df: Any) -> Summary:
    """The summary, with a flat batch. Sizes or df that all tables share keep a single row."""
    batch_shape, k = means.shape[:-1], means.shape[-1]
    _require_fit("mse", mse, batch_shape)
    _require_fit("df", df, batch_shape)
    mse, df = checks.finite_floats("mse", mse), checks.floats("df", df)
    checks.require("sizes", sizes, (sizes >= 1) & (sizes % 1 == 0), "whole numbers of at least 1")
    checks.require("mse", mse, mse >= 0, "at least 0")
    checks.require("df", df, df >= 1, "at least 1")
    return given_summary(
        means.reshape(-1, k),
        _rows(sizes, means.shape if sizes.ndim > 1 else (k,), k),
        np.sqrt(_rows(mse, batch_shape, 1)),
        _rows(df, batch_shape if df.ndim else (), 1),
    )


def _by_group(name: str, values: Any) -> tuple[list[Hashable], checks.Floats]:
    """The labels of a mapping, a series or a frame, or else positions; and the values, shaped (..., groups)."""
    if not is_labelled(values):
        *batch, k = shape_of(values) or (1,)
        check_size(tuple(batch), k)
        return list(range(k)), checks.finite_floats(name, values)
    check_size((), values.shape[1] if is_frame(values) else len(values))
    groups = entries(values)
    shapes = set(map(shape_of, groups.values()))
    if len(shapes) > 1:
        raise ValueError(f"{name} must have one shape in all the groups, but has {' and '.join(map(str, shapes))}")
    check_size(shapes.pop(), len(groups))
    columns = paired(**{f"{name}[{label!r}]": each for label, each in groups.items()})
    return list(groups), checks.finite_floats(name, np.stack([checks.floats(name, each) for each in columns], axis=-1))


def _sizes(
    sizes: Any, names: tuple[Hashable, ...], own: list[Hashable], order: list[int], shape: tuple[int, ...]
) -> checks.Floats:
    """The sizes in the order of `names`.

    Sizes without labels come in the means' `own` order. Those with labels may use the new names or the means' own.
    """
    if not is_labelled(sizes) or (is_frame(sizes) and index_of(sizes) is None and own == list(range(len(own)))):
        _require_fit("sizes", sizes, shape)
        counts = checks.finite_floats("sizes", sizes)
        return counts.take(order, axis=-1) if counts.shape[-1:] == shape[-1:] else counts
    groups = entries(sizes)
    has_only_own_labels = groups.keys() >= set(own) and not groups.keys() >= set(names)
    keys = [own[at] for at in order] if has_only_own_labels else names
    if missing := [key for key in keys if key not in groups]:
        raise ValueError(f"sizes has no entry for the group {missing[0]!r}")
    counts = _by_group("sizes", {key: groups[key] for key in keys})[1]
    _require_fit("sizes", counts, shape)
    return counts


def _require_fit(name: str, values: Any, shape: tuple[int, ...]) -> None:
    own = shape_of(values)
    if len(own) > len(shape) or any(size not in (1, full) for size, full in zip(own[::-1], shape[::-1], strict=False)):
        raise ValueError(f"{name} has the shape {own}, which does not fit {shape}")


def _rows(values: checks.Floats, shape: tuple[int, ...], width: int) -> checks.Floats:
    return np.broadcast_to(values, shape).reshape(-1, width).copy()
