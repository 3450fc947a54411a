"""The result of `select` and `select_model`."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastmcp._core.checks import Floats
from fastmcp._core.results import Labelled, Report, Result, Table, label_array
from fastmcp._core.threads import cached_property
from fastmcp.comparison.assumptions import LEAST_FOR_BROWN_FORSYTHE, LEAST_FOR_LILLIEFORS, brown_forsythe, lilliefors
from fastmcp.comparison.result import Comparison
from fastmcp.inference.omnibus import TestResult
from fastmcp.selection import advice, report
from fastmcp.selection.evidence import Evidence
from fastmcp.selection.robust import Robust, damped
from fastmcp.selection.rules import Galindo, Rule, name_of
from fastmcp.selection.scores import Scores, each_table

_MOST_LETTERED = 1000  # models in a report, since every pair is compared


@dataclass(frozen=True, eq=False, repr=False)
class Selection(Result):
    """The result of `select` and `select_model`. Parts that the scores are too few for are None.

    Attributes
    ----------
    choice
        The label of the chosen model.
    rule, reason
        The name of the rule, and a sentence on why it chose that model.
    model
        From `select_model`: the choice, refitted on all the data.
    scores
        The `Scores` that the rule read.
    comparison
        The `Comparison` of the models, by the rule's method and level.
    """

    choice: Any
    reason: str
    scores: Scores
    _rule: Rule
    _evidence: Evidence  # of the models that did not fail
    model: Any = None
    _constant: Floats | None = None  # from select_model: what a constant prediction scores on each split
    _has_every_input: bool = False  # so that no model is larger

    @property
    def rule(self) -> str:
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
        """The Brown-Forsythe test that the models' scores have equal variances."""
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

    @cached_property
    def letters(self) -> Mapping[Hashable, str]:
        """The report's letters, from the best model down. Models that `comparison` does not tell apart share one.

        If wild splits blur that comparison under the rule "robust", the same test is made on the damped scores.
        """
        if self.comparison is None:
            return Labelled()
        return Labelled(self._damped_letters or report.letters_of(self._evidence, self.comparison.reject))

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        """The report's reasons to doubt the choice. Only `select_model` can compare it with a constant."""
        found = [] if self._constant is None else advice.no_gain(self._constant, self._evidence)
        if not (found or self._has_every_input):
            found += advice.at_the_edge(self.scores, self.choice)
        if isinstance(self._rule, Robust) and self.scores.values[0].size == 1 < len(self.scores.labels):
            found.append("A single split cannot show how much of a difference is chance.")
        if isinstance(self._rule, Galindo) and self._rule._procedure._pooled and len(self._evidence.labels) > 1:
            found += advice.broken_assumptions(self.normality, self.equal_variances, self._rule.alpha)
        return (*found, *advice.troubles(self.scores, self.choice))

    @cached_property
    def _damped_letters(self) -> dict[Hashable, str]:
        """Letters from the damped scores, if wild splits make a simpler, much worse model seem like the choice."""
        pooled = isinstance(self._rule, Robust) and self._rule._procedure._pooled
        if not (pooled and self.comparison and report.has_wild_splits(self.scores)):
            return {}
        regrets, chosen = damped(self._evidence), self._evidence.labels.index(self.choice)
        far_behind = regrets.means[0, :chosen] > regrets.means[0, chosen] + 1
        if self.comparison.reject[chosen, :chosen][far_behind].all():
            return {}
        return report.letters_of(regrets, self._rule.comparison(regrets).reject[0])

    def _report(self) -> Report:
        letters = self.letters if len(self.scores.labels) <= _MOST_LETTERED else {}
        return [
            report.printed_reason(self.reason, self.choice),
            report.table(self.scores, self.choice, letters),
            *report.legend(self.scores),
            *(self._on_letters(self.comparison) if letters and self.comparison else []),
            *(f"Warning: {warning}" for warning in self.warnings),
        ]

    def _on_letters(self, comparison: Comparison) -> list[str]:
        scale = " on the damped scores" if self._damped_letters else ""
        test = f"{comparison.title}{scale}, alpha = {comparison.alpha:g}"
        return [f"Models that share a letter are not told apart ({test}).", *filter(None, [comparison._caveat])]
