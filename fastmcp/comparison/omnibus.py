"""Tests of whether any of the groups differ."""

from dataclasses import replace
from typing import Any, Unpack

from fastmcp._core import checks
from fastmcp.data.groups import DataOptions, read_layout, require_sizes
from fastmcp.data.layout import Layout
from fastmcp.inference.omnibus import TestResult, block_test, f_test, rank_test, welch_test
from fastmcp.inference.summary import summarise, summarise_ranks


def require_own_variances(layout: Layout, name: str) -> None:
    if layout.blocked:
        raise ValueError(f"{name} is for independent groups, not for blocks")
    require_sizes(layout, 2, f"has one value, and {name} needs a variance for each group")


def anova(
    data: Any, *, equal_var: bool = True, n_jobs: int | None = None, **options: Unpack[DataOptions]
) -> TestResult:
    """The F test that all means are equal: one-way, Welch's, or two-way in blocks.

    Parameters
    ----------
    data
        The groups, in any form that `compare` takes.
    equal_var
        Whether the groups share one variance. False gives Welch's test.
    n_jobs
        The number of threads. By default all usable cores, unless joblib's `parallel_config` sets a number.
    **options
        `value`, `group`, `block`, `blocked` and `nan_policy`, as in `compare`.

    Returns
    -------
    TestResult
        The `statistic`, its `df` and the `pvalue`. In blocks, its `blocks` holds the test of the blocks.

    References
    ----------
    Welch (1951), On the comparison of several mean values: an alternative approach, Biometrika 38, 330-336.

    Examples
    --------
    >>> import fastmcp as fm
    >>> print(f"{fm.anova([[1, 2, 3], [3, 4, 5], [6, 7, 8]]).statistic:.1f}")
    19.0
    """
    equal_var = checks.flag("equal_var", equal_var, lenient=True)
    layout = read_layout(data, **options)
    if not equal_var:
        require_own_variances(layout, "Welch's ANOVA")
    summary = summarise(layout, n_jobs)
    if layout.blocked:
        blocks = block_test(layout, summary)._shaped(layout.batch_shape)
        return replace(f_test(summary, "Two-way ANOVA"), blocks=blocks)._shaped(layout.batch_shape)
    return (f_test if equal_var else welch_test)(summary)._shaped(layout.batch_shape)


def kruskal(data: Any, *, n_jobs: int | None = None, **options: Unpack[DataOptions]) -> TestResult:
    """Kruskal and Wallis' rank test, corrected for ties, with the chi-square p-value.

    Parameters
    ----------
    data
        The groups, in any form that `compare` takes.
    n_jobs
        The number of threads. By default all usable cores, unless joblib's `parallel_config` sets a number.
    **options
        `value`, `group`, `block`, `blocked` and `nan_policy`, as in `compare`.

    Returns
    -------
    TestResult
        The `statistic`, its `df` and the `pvalue`.

    References
    ----------
    Kruskal and Wallis (1952), Use of ranks in one-criterion variance analysis, JASA 47, 583-621.

    Examples
    --------
    >>> import fastmcp as fm
    >>> print(f"{fm.kruskal([[1, 2, 3], [4, 5, 6], [7, 8, 9]]).statistic:.1f}")
    7.2
    """
    layout = read_layout(data, **options)
    if layout.blocked:
        raise ValueError("kruskal is for independent groups; use friedman for blocks")
    return rank_test(summarise_ranks(layout, n_jobs), blocked=False)._shaped(layout.batch_shape)


def friedman(data: Any, *, n_jobs: int | None = None, **options: Unpack[DataOptions]) -> TestResult:
    """Friedman's rank test for complete blocks, corrected for ties. Value j of every group is in block j.

    Parameters
    ----------
    data
        The groups, in any form that `compare` takes.
    n_jobs
        The number of threads. By default all usable cores, unless joblib's `parallel_config` sets a number.
    **options
        `value`, `group`, `block`, `blocked` and `nan_policy`, as in `compare`.

    Returns
    -------
    TestResult
        The `statistic`, its `df` and the `pvalue`.

    References
    ----------
    Friedman (1937), The use of ranks to avoid the assumption of normality implicit in the analysis of variance, JASA
    32, 675-701.

    Examples
    --------
    >>> import fastmcp as fm
    >>> print(f"{fm.friedman([[1, 5, 9], [2, 6, 10], [3, 7, 11]]).statistic:.1f}")
    6.0
    """
    if not options.get("blocked", True) and options.get("block") is None:
        checks.warn("friedman is always for blocks, whatever blocked= says; use kruskal for independent groups")
    options["blocked"] = options.get("blocked") or True
    layout = read_layout(data, **options)
    return rank_test(summarise_ranks(layout, n_jobs), blocked=True)._shaped(layout.batch_shape)
