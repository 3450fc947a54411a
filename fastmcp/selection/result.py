"""The result of `select` and `select_model`."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastmcp._core.results import Labelled, Report, Result, Table, label_array
from fastmcp._core.threads import cached_property
from fastmcp.comparison.assumptions import LEAST_FOR_BROWN_FORSYTHE, LEAST_FOR_LILLIEFORS, brown_forsythe, lilliefors
from fastmcp.comparison.result import Comparison
from fastmcp.inference.omnibus import TestResult
from fastmcp.selection.evidence import Evidence
from fastmcp.selection.rules import Rule, name_of
from fastmcp.selection.scores import Scores, each_table


@dataclass(frozen=True, eq=False, repr=False)
class Selection(Result):
    """The chosen label, why, and the evidence. Parts that the scores are too few for are None."""

    choice: Any
    reason: str
    scores: Scores
    _rule: Rule
    _evidence: Evidence  # of the models that did not fail
    model: Any = None  # from select_model: the choice, refitted on all the data

    @property
    def rule(self) -> str:
        """Its name."""
        return name_of(self._rule)

    @cached_property
    def comparison(self) -> Comparison | None:
        if min(self._evidence.replicates.shape[1:]) < 2:
            return None
        return replace(self._rule.comparison(self._evidence), _batch_shape=())

    @cached_property
    def groups(self) -> Mapping[Hashable, tuple[Hashable, ...]]:
        """For each model, from the best mean down, the models that are not significantly different."""
        order = np.argsort(self._evidence.errors[0], kind="stable")
        labels = label_array(self._evidence.labels)[order]
        alike = ~self.comparison.reject[np.ix_(order, order)] if self.comparison else np.eye(len(order), dtype=bool)
        return Labelled((label, tuple(labels[row])) for label, row in zip(labels, alike, strict=True))

    @cached_property
    def normality(self) -> TestResult | None:
        """Lilliefors' test of each model's scores."""
        enough = self._evidence.replicates.shape[2] >= LEAST_FOR_LILLIEFORS
        return lilliefors(each_table(self._evidence)[0]) if enough else None

    @cached_property
    def equal_variances(self) -> TestResult | None:
        """The Brown-Forsythe test."""
        enough = self.comparison and self._evidence.replicates.shape[2] >= LEAST_FOR_BROWN_FORSYTHE
        return brown_forsythe(each_table(self._evidence)[0]) if enough else None

    def _table(self) -> Table:
        means = dict(zip(self._evidence.labels, self._evidence.means[0], strict=True))
        return {
            "model": list(self.groups),
            "mean": [means[label] for label in self.groups],
            "not_different": [" ".join(map(str, alike)) for alike in self.groups.values()],
            "chosen": [label == self.choice for label in self.groups],
        }

    def _report(self) -> Report:
        table, scores = self._table(), self.scores
        shown = {scores.complexity: table["model"], f"mean {scores.loss}": table["mean"]}
        if self.comparison is None:
            return [scores._heading(), shown, *scores._race_notes(), *scores._troubles(), self.reason]
        shown["not significantly different"] = table["not_different"]
        test = f"{self.comparison.title} at alpha = {self.comparison.alpha:g}{_critical_difference(self.comparison)}"
        notes = [
            self.comparison.omnibus._sentence(),
            test,
            *self._assumptions(),
            *filter(None, [self.comparison._caveat]),
        ]
        return [scores._heading(), shown, *notes, *scores._race_notes(), *scores._troubles(), self.reason]

    def _assumptions(self) -> list[str]:
        alpha = self._rule.alpha
        lines, doubted = [], False
        if self.normality:
            pvalues = self.normality.pvalue
            odd = label_array(self._evidence.labels)[pvalues <= alpha / len(pvalues)]
            verdict = f"doubtful for {', '.join(map(str, odd))}" if len(odd) else "not rejected"
            lines.append(f"Normality (Lilliefors, Bonferroni-adjusted): {verdict}; smallest p = {pvalues.min():.2g}")
            doubted = bool(len(odd))
        if self.equal_variances:
            unequal = self.equal_variances.pvalue <= alpha
            verdict = "rejected" if unequal else "not rejected"
            lines.append(f"Equal variances (Brown-Forsythe): {verdict}; p = {self.equal_variances.pvalue:.2g}")
            doubted |= unequal
        if doubted and self._rule._procedure._pooled:
            lines.append("The Kruskal-Wallis test with method='dunn' does without these assumptions.")
        return lines


def _critical_difference(comparison: Comparison) -> str:
    values = comparison.critical_difference[~np.isnan(comparison.critical_difference)]
    if not len(values):
        return ", which has no single critical difference"
    low, high = f"{values.min():.5g}", f"{values.max():.5g}"
    return f": critical difference {low}" if low == high else f": critical differences {low} to {high}"
