"""Tests of whether any of the groups differ, from their summary."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from fastmcp._core.checks import Floats
from fastmcp._core.numerics import norm, ratio
from fastmcp._core.results import LEAST_PRINTED_PVALUE, Report, Result, Table, label_array
from fastmcp.data.layout import Layout
from fastmcp.distributions.classical import root_f_tail
from fastmcp.inference.summary import Summary


@dataclass(frozen=True, eq=False, repr=False)
class TestResult(Result):
    """One test. `statistic` and `pvalue` are floats, or arrays shaped like the batch."""

    __test__ = False  # not for pytest to collect

    name: str
    statistic: Any
    pvalue: Any
    df: tuple[Any, ...] = ()
    blocks: "TestResult | None" = None  # in a two-way ANOVA, the test of the blocks
    _groups: tuple[Any, ...] = ()  # if the last axis runs over them

    def _table(self) -> Table:
        names = ["df"] if len(self.df) == 1 else ["df_between", "df_within"]
        columns = {"statistic": self.statistic, **dict(zip(names, self.df, strict=False)), "pvalue": self.pvalue}
        columns = ({"group": label_array(self._groups)} if self._groups else {}) | columns
        return {name: np.broadcast_to(column, np.shape(self.pvalue)).ravel() for name, column in columns.items()}

    def _report(self) -> Report:
        return [self.name, self._table(), *(self.blocks._report() if self.blocks else [])]

    def _sentence(self) -> str:
        df = f" on {' and '.join(f'{df:.5g}' for df in self.df)} df" if self.df else ""
        return f"{self.name}: statistic {self.statistic:.5g}{df}, {p_statement(self.pvalue)}"

    def _shaped(self, batch_shape: tuple[int, ...]) -> "TestResult":
        """The result in the shape of the batch, from columns with a row for each table or one row for all."""

        def shaped(column: Any, shared: bool = False) -> Any:
            return np.reshape(column, () if shared and np.size(column) == 1 else batch_shape)[()]

        df = tuple(shaped(df, shared=True) for df in self.df)
        return replace(self, statistic=shaped(self.statistic), pvalue=shaped(self.pvalue), df=df)


def p_statement(pvalue: float, digits: int = 4) -> str:
    """Such as "p = 0.03". A p-value near the end of the floats, where it underflows to 0, is given as a bound."""
    return f"p < {LEAST_PRINTED_PVALUE:g}" if pvalue < LEAST_PRINTED_PVALUE else f"p = {pvalue:.{digits}g}"


def _squared_ratio(signal: Floats, noise: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.square(ratio(signal, noise))


def f_result(name: str, root: Floats, df_between: Any, df_within: Floats) -> TestResult:
    """An F test, from the root of F. That keeps its p-value where F itself overflows."""
    with np.errstate(over="ignore"):
        f = np.square(root)
    return TestResult(name, f, root_f_tail(root, df_between, df_within), (df_between, df_within))


def f_test(summary: Summary, name: str = "ANOVA") -> TestResult:
    root = ratio(summary.root_between() / np.sqrt(summary.k - 1), summary.sd)
    return f_result(name, root, summary.k - 1.0, summary.df)


def rank_test(ranks: Summary, blocked: bool) -> TestResult:
    statistic = _squared_ratio(ranks.root_between(), ranks.sd)
    df = ranks.k - 1.0
    return TestResult("Friedman" if blocked else "Kruskal-Wallis", statistic, special.chdtrc(df, statistic), (df,))


def welch_test(summary: Summary) -> TestResult:
    """Welch (1951). Groups without variance take all the weight, which is the formula's limit."""
    k = summary.k
    errors = summary.own_errors()
    smallest = errors.min(1, keepdims=True)
    weights = np.where(errors == smallest, 1.0, np.square(ratio(smallest, errors)))
    weights /= weights.sum(1, keepdims=True)
    means = summary.centred_means(on=errors.argmin(1))
    distances = np.clip(ratio(means - (weights * means).sum(1, keepdims=True), errors), -1e300, 1e300)
    spread = (np.square(1 - weights) / (summary.sizes - 1)).sum(1, keepdims=True) / (k * k - 1)
    root = norm(distances) / np.sqrt((k - 1) * (1 + 2 * (k - 2) * spread))
    return f_result("Welch's ANOVA", root, k - 1.0, 1 / (3 * spread))


def block_test(layout: Layout, summary: Summary) -> TestResult:
    """The F test of the blocks in the additive two-way model."""
    # Less its first kept value, a group holds only block effects and error.
    cube = layout.cube
    first = np.take_along_axis(cube, np.isnan(cube).argmin(2)[:, :, None], 2)
    blocks = layout.sizes[:, :1]
    effects = (cube - first).mean(1)
    effects = np.nan_to_num(effects - np.nansum(effects, 1, keepdims=True) / blocks)
    root = ratio(norm(effects) * np.sqrt(summary.k / (blocks - 1)), summary.sd)
    return f_result("Blocks", root, blocks - 1, summary.df)
