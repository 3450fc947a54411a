"""The table of a selection's report, and what its columns mean."""

import math
from collections.abc import Hashable, Mapping

import numpy as np

from fastmcp._core.checks import Flags, Floats
from fastmcp._core.numerics import norm
from fastmcp._core.results import Figure, Table
from fastmcp.comparison.letters import TooManyLetters, compact_letters
from fastmcp.selection.evidence import Evidence
from fastmcp.selection.naming import in_brief
from fastmcp.selection.scores import Scores

MOST_ROWS = 40
_MOST_LETTERS = 52  # for one model


def printed_reason(reason: str, choice: Hashable) -> str:
    """A rule's reason, reworded where the best model that it ends by naming is the choice itself."""
    start = reason.removesuffix(f" the best, {choice}.")
    return reason if start == reason else f"{start} the best, and is itself the best."


def spread(by_split: Floats) -> Floats:
    """The standard deviation along the last axis."""
    return norm(by_split - by_split.mean(axis=-1, keepdims=True))[..., 0] / math.sqrt(max(by_split.shape[-1] - 1, 1))


def letters_of(evidence: Evidence, reject: Flags) -> dict[Hashable, str]:
    """Each model's compact letters, from the best down, which has "a". Empty if they are too many to read."""
    errors = evidence.errors[0]
    try:
        letters = compact_letters(-errors, reject, _MOST_LETTERS)
    except TooManyLetters:
        return {}
    return {evidence.labels[model]: letters[model] for model in np.argsort(errors, kind="stable")}


def has_wild_splits(scores: Scores) -> bool:
    """Whether a few splits move some model's mean further from its median than its quartiles lie apart."""
    by_split = scores.values[~np.isnan(scores.means)].reshape(-1, scores.values[0].size)
    usual = np.subtract(*np.quantile(by_split, [0.75, 0.25], axis=1))
    skew = np.abs(by_split.mean(axis=1) - np.median(by_split, axis=1))
    return bool(((skew > usual) & (usual > 0)).any())


def table(scores: Scores, choice: Hashable, letters: Mapping[Hashable, str]) -> Table:
    """The models in their order. Of very many, the choice and the best of the others."""
    chosen, means = scores.labels.index(choice), scores.estimated_means
    errors = np.where(np.arange(len(means)) == chosen, -np.inf, -means if scores.higher_is_better else means)
    rows = np.sort(np.argsort(errors, kind="stable")[:MOST_ROWS])
    labels, by_split = [scores.labels[row] for row in rows], scores.values.reshape(len(means), -1)[rows]
    size = abs(means[chosen]) or np.nanmax(np.abs(means))
    shown_means, marks = _figures(means[rows], size), [""] * len(rows)
    for at, row in enumerate(rows):
        if np.isnan(means[row]):
            shown_means[at] = Figure("failed")
        elif scores._stopped[row]:
            shown_means[at] = Figure(f"({shown_means[at]})")
        if row == chosen:
            marks[at] = "chosen"
        elif scores._stopped[row]:
            marks[at] = "stopped"
    mean_heading = "mean" if scores.loss == scores.complexity else scores.loss  # two columns cannot share a heading
    columns = {scores.complexity: list(map(in_brief, labels)), mean_heading: shown_means}
    if by_split.shape[1] > 1:
        columns["sd"] = _figures(spread(by_split), size)
        if has_wild_splits(scores):
            columns["median"] = _figures(np.median(by_split, axis=1), size)
    if letters:
        columns["letters"] = [letters.get(label, "") for label in labels]
    return columns | {"": marks}


def _figures(values: Floats, size: float) -> list[str]:
    """The values as text, all with the decimals that give `size` four digits, so that their points line up."""
    decimals = 3 - math.floor(math.log10(size)) if size else 0

    def text(value: float) -> str:
        if np.isnan(value):
            return ""
        return f"{value:.{max(decimals, 0)}f}" if decimals <= 8 and abs(value) < 1e7 else f"{value:.4g}"

    return [Figure(text(value)) for value in values]


def legend(scores: Scores) -> list[str]:
    heading = scores._heading()
    lines = [f"Mean {heading}; sd is over the splits." if scores.values[0].size > 1 else f"{heading}."]
    if (hidden := len(scores.labels) - MOST_ROWS) > 0:
        worst, verb = ("worst", "is") if hidden == 1 else (f"{hidden:,} worst", "are")
        lines.append(f"The {worst} of the {len(scores.labels):,} models {verb} not shown.")
    return lines + [f"{note} A mean in brackets is an estimate." for note in scores._race_notes()]
