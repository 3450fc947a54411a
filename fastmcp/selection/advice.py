"""The warnings of a selection's report."""

from collections.abc import Hashable
from numbers import Real

import numpy as np

from fastmcp._core.checks import Floats
from fastmcp.inference.omnibus import TestResult
from fastmcp.models.family import Family, Status
from fastmcp.models.joined import Families
from fastmcp.selection.baseline import is_beaten
from fastmcp.selection.evidence import Evidence
from fastmcp.selection.naming import parts_of
from fastmcp.selection.scores import Scores


def no_gain(constant: Floats, evidence: Evidence) -> list[str]:
    """A warning if no model beats the scores of a constant prediction."""
    if is_beaten(constant, evidence):
        return []
    best = evidence.of_best(evidence.means).item()
    return [
        f"No model clearly beats a constant prediction, whose {evidence.loss} is {constant.mean():.4g} against the "
        f"best model's {best:.4g}. The inputs may tell nothing about y, or the rows may be too few for these models."
    ]


def has_every_input(family: Family, label: Hashable, shape: tuple[int, ...]) -> bool:
    """Whether a model counts inputs and has all those of an X of this shape, so that none is larger."""
    if isinstance(family, Families) and isinstance(label, tuple):
        return label[0] in family.families and has_every_input(family.families[label[0]], label[1], shape)
    size = len(label) if family.complexity == "subset" and isinstance(label, tuple) else label
    return family.complexity in ("features", "subset") and shape[1:] == (size,)


def at_the_edge(scores: Scores, choice: Hashable) -> list[str]:
    """A warning if the choice is the largest model tried, overall or along one of its settings."""
    position = scores.labels.index(choice)
    if len(scores.labels) == 1 or not scores.values[position].any():  # nothing improves on no error
        return []
    largest = ["The choice is the largest model tried, so a larger one may be better."]
    if scores.complexity == "subset":  # many are as large as the last
        sizes = [len(parts_of(label)) for label in scores.labels]
        return largest if min(sizes) < sizes[position] == max(sizes) else []
    if position == len(scores.labels) - 1:
        return largest
    if _ends_a_range(parts_of(choice), list(map(parts_of, scores.labels))):
        return ["The choice is the largest model tried along one of its settings, so one past it may be better."]
    return []


def _ends_a_range(choice: tuple[Hashable, ...], labels: list[tuple[Hashable, ...]]) -> bool:
    """Whether it is the last of several models that differ from it in just one number."""
    for at, part in enumerate(choice):
        rest = choice[:at] + choice[at + 1 :]
        line = [label for label in labels if label[:at] + label[at + 1 :] == rest]
        if isinstance(part, Real) and len(line) > 1 and line[-1] == choice:
            return True
    return False


def troubles(scores: Scores, choice: Hashable) -> list[str]:
    """The models that were left out, and whatever went wrong with the chosen one."""
    failed = [f"{sentence} It is left out of the choice." for sentence in scores._troubles(Status.FAILED)]
    return failed + scores._of_models([scores.labels.index(choice)])._troubles()


def broken_assumptions(normality: TestResult | None, variances: TestResult | None, alpha: float) -> list[str]:
    """A warning if a pooled test's assumptions fail. Unequal variances come first, as they spoil rank tests too."""
    if variances and variances.pvalue <= alpha:
        return [
            f"The rule's test assumes equal variances, which the Brown-Forsythe test rejects ({_p(variances.pvalue)}). "
            "Neither method='games-howell' nor rule='robust' assumes them."
        ]
    if normality and (smallest := np.min(normality.pvalue) * np.size(normality.pvalue)) <= alpha:
        return [
            f"The rule's test assumes normal scores, which Lilliefors' test rejects (adjusted {_p(smallest)}). "
            "The rank test of method='dunn' does not."
        ]
    return []


def _p(pvalue: float) -> str:
    return "p < 0.001" if pvalue < 0.001 else f"p = {pvalue:.2g}"
