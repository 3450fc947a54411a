"""The two ways into a comparison: from data, and from a published summary."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastmcp._core import checks
from fastmcp._core.threads import thread_count
from fastmcp.comparison.procedure import Method, apply, conclude, read_procedure
from fastmcp.comparison.result import Comparison
from fastmcp.data.groups import check_size, read_layout
from fastmcp.data.layout import Layout
from fastmcp.inference.summary import given_summary


def compare(
    data: Any,
    method: Method = "tukey",
    alpha: float = 0.05,
    *,
    value: Hashable = None,
    group: Hashable = None,
    block: Hashable = None,
    blocked: bool = False,
    control: Hashable = None,
    alternative: str | None = None,
    best: str | None = None,
    standard_error: str | None = None,
    nan_policy: str = "raise",
    n_jobs: int | None = None,
    **options: Any,
) -> Comparison:
    """Which groups differ?

    Parameters
    ----------
    data
        A mapping from labels to values, a list of groups, an array shaped (..., groups, observations) whose
        leading axes are a batch, a pandas or polars frame with a column for each group, a long frame with
        `value` and `group`, or the scores of `evaluate`. At most 5,000 groups.
    method
        "t", "lsd", "tukey", "bonferroni", "sidak", "scheffe", "holm", "snk", "duncan", "regwq", "dunnett" or
        "mcb", which assume normal errors of one variance; "games-howell" for unequal variances; "dunn" or
        "nemenyi" on ranks; "corrected-t" for the scores of `evaluate`. Or a procedure of your own:
        see `fastmcp.extend`.
    value, group, block
        The columns of a long frame.
    blocked
        Whether value j of every group belongs to block j.
    control, alternative
        For "dunnett": the control's label, by default the first; and "two-sided", or "greater" or "less" than it.
    best
        For "mcb": "largest" (the default; scores know their own direction) or "smallest".
    standard_error
        For "snk", "duncan" and "regwq" with unequal sizes: "kramer" (the default) or "harmonic".
    nan_policy
        "raise", or "omit" to leave out each NaN, and in blocks its whole block.
    **options
        Those of a procedure of your own.

    With no variance at all, equal means have p = 1 and unequal means p = 0.

    >>> import fastmcp as fm
    >>> result = fm.compare({"z": [21, 22, 23], "a": [1, 2, 3], "m": [2, 3, 4]})
    >>> result.letters
    {'z': 'a', 'a': 'b', 'm': 'b'}
    >>> print(f"{result.pvalue[1, 2]:.6f}")
    0.482727
    """
    alpha, threads = checks.level("alpha", alpha), thread_count(n_jobs)
    options |= {"control": control, "alternative": alternative, "best": best, "standard_error": standard_error}
    procedure = read_procedure(method, **options)
    layout = read_layout(data, value=value, group=group, block=block, blocked=blocked, nan_policy=nan_policy)
    return apply(procedure, layout, alpha, threads)


def compare_summary(
    means: Any,
    sizes: Any,
    mse: ArrayLike,
    df: ArrayLike,
    method: Method = "tukey",
    alpha: float = 0.05,
    *,
    labels: Sequence[Hashable] | None = None,
    control: Hashable = None,
    alternative: str | None = None,
    best: str | None = None,
    standard_error: str | None = None,
    n_jobs: int | None = None,
    **options: Any,
) -> Comparison:
    """`compare` from the means, their sizes, and the mean square error on `df` degrees of freedom.

    `means` is a mapping from labels, or shaped (..., groups). `sizes` broadcasts against it, and `mse` and
    `df` against its batch. `df` may be infinite. The methods that need more than this are refused.

    >>> import fastmcp as fm
    >>> fm.compare_summary([13.2, 8.7, 7.2, 8.8, 12.3], 10, 12.68889, 45, method="snk").letters
    {0: 'a', 1: 'bc', 2: 'c', 3: 'bc', 4: 'ab'}
    """
    alpha, threads = checks.level("alpha", alpha), thread_count(n_jobs)
    if hasattr(means, "keys"):
        labels = list(means.keys()) if labels is None else labels
        means = np.stack([checks.floats("means", values) for values in dict(means).values()], axis=-1)
    *batch, k = np.shape(means) or (1,)
    check_size(tuple(batch), k)
    names = tuple(range(k) if labels is None else labels)
    if len(names) != k or len(set(names)) != k:
        raise ValueError(f"labels must be {k} different names, one for each mean")
    if hasattr(sizes, "keys"):
        if missing := [name for name in names if name not in sizes]:
            raise ValueError(f"sizes has no entry for the group {missing[0]!r}")
        sizes = np.stack([sizes[name] for name in names], axis=-1)
    options |= {"control": control, "alternative": alternative, "best": best, "standard_error": standard_error}
    procedure = read_procedure(method, **options)
    if not procedure._pooled:
        raise ValueError(f"{procedure._name} needs the observations; use compare")
    centres = checks.finite_floats("means", means).reshape(-1, k).copy()
    counts = checks.finite_floats("sizes", sizes)
    variance = checks.finite_floats("mse", mse)
    freedom = checks.floats("df", df)
    checks.require("sizes", counts, (counts >= 1) & (counts % 1 == 0), "whole numbers of at least 1")
    checks.require("mse", variance, variance >= 0, "at least 0")
    checks.require("df", freedom, freedom >= 1, "at least 1")
    summary = given_summary(
        centres,
        _rows("sizes", counts, (*batch, k) if counts.ndim > 1 else (k,), k),
        np.sqrt(_rows("mse", variance, tuple(batch), 1)),
        _rows("df", freedom, tuple(batch) if freedom.ndim else (), 1),
    )
    design = replace(Layout.of_design(names, summary.sizes), batch_shape=tuple(batch))
    procedure.check(design)
    return conclude(procedure, design, procedure._pool(summary, blocked=False), alpha, threads)


def _rows(name: str, values: checks.Floats, shape: tuple[int, ...], width: int) -> checks.Floats:
    try:
        return np.broadcast_to(values, shape).reshape(-1, width).copy()
    except ValueError:
        raise ValueError(f"{name} has the shape {values.shape}, which does not fit {shape}") from None
