"""`contrasts`: any family of linear hypotheses on estimates, under any adjustment."""

import itertools
import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastmcp._core import checks
from fastmcp._core.checks import Floats, Ints
from fastmcp._core.threads import thread_count
from fastmcp.comparison import contrast_weights as named
from fastmcp.comparison.compare import compare
from fastmcp.comparison.contrasts import (
    ContrastFamily,
    Contrasts,
    read_weights,
    require_few_weights,
    tested_contrasts,
    with_alternative,
)
from fastmcp.comparison.estimates import Estimates
from fastmcp.comparison.families import Family
from fastmcp.comparison.named.adjustable import control_position
from fastmcp.comparison.named.wording import Assumes, Wording, wording_of
from fastmcp.comparison.of_estimates import APPROXIMATE, SEPARATE_ERRORS, require_errors
from fastmcp.comparison.ordering import listed, warn_of_default_control, warn_of_order
from fastmcp.comparison.result import Comparison
from fastmcp.data.frames import entries, is_labelled, shape_of
from fastmcp.inference.adjustments import read_adjustment
from fastmcp.inference.adjustments.base import Adjustment
from fastmcp.inference.adjustments.logical import Logical, are_independent
from fastmcp.inference.adjustments.resampled import ResampledMaxT
from fastmcp.inference.adjustments.single_step import Scheffe
from fastmcp.inference.correlated import rank_of
from fastmcp.inference.hypotheses import ALTERNATIVES, Combinations, Hypotheses, Pairs
from fastmcp.inference.means import MeansWithPairErrors, PooledMeans
from fastmcp.inference.one_way import as_one_way
from fastmcp.inference.tests import Tests

_OWN_ERRORS = "Approximate here: each contrast has its own error, and the adjustment is derived for a common one."
_TITLES = {
    "pairs": "All pairs",
    "control": "Contrasts with a control",
    "consecutive": "Consecutive contrasts",
    "polynomial": "Polynomial contrasts",
    "mean": "Contrasts with the mean",
    "williams": "Williams' contrasts",
}


def contrasts(
    means: Any,
    weights: Any = "pairs",
    method: str | Adjustment = "single-step",
    alternative: str = "two-sided",
    null: Any = 0,
    n_jobs: int | None = 1,
    *,
    alpha: float = 0.05,
    control: Hashable = None,
    scores: ArrayLike | None = None,
) -> Contrasts:
    """Test a family of contrasts, with p-values and intervals that are adjusted over it.

    Parameters
    ----------
    means
        `Estimates`, a `Comparison` of means, or groups as `compare` reads them, whose pooled means are taken.
    weights
        "pairs" (each group less each later one), "control" (each less the control), "consecutive" (each less the
        one before), "mean" (each less the unweighted mean), "polynomial" (up to degree 6) or "williams". Or your
        own: one row, several, or a mapping from names to rows, where a row is a sequence or a mapping from labels.
        Only on `Estimates` may a row have a sum other than 0. Contrasts x groups is at most 10^7.
    method
        "single-step" or "step-down", on the multivariate t; "scheffe", on the rank of the family; "tukey", for all
        pairs; "none"; or a method of `adjust`. "shaffer" works out which contrasts can be true together.
    alternative
        "two-sided", or that each contrast is "greater" or "less" than `null`.
    null
        One number, one for each contrast, or a mapping from all their names.
    n_jobs
        The number of threads.
    alpha
        The level of the tests. Intervals have the confidence 1 - alpha.
    control
        For "control" and "williams": its label, by default the first.
    scores
        For "polynomial": the groups' positions, by default equally spaced.

    Returns
    -------
    Contrasts
        Its arrays are shaped (..., contrasts). With `by`, each level is a family of its own.

    References
    ----------
    Hothorn, Bretz and Westfall (2008), Simultaneous inference in general parametric models, Biometrical Journal 50.

    Shaffer (1986), Modified sequentially rejective multiple test procedures, JASA 81.

    Examples
    --------
    >>> import fastmcp as fm
    >>> means = fm.Estimates([1.0, 2.5, 2.8], [[0.3, 0.1, 0], [0.1, 0.2, 0], [0, 0, 0.2]], 20, ["sham", "low", "high"])
    >>> result = fm.contrasts(means, "control", method="holm", alternative="greater")
    >>> result.labels, result.pvalue.round(4)
    (('low - sham', 'high - sham'), array([0.0127, 0.0127]))
    """
    alpha, threads = checks.level("alpha", alpha), thread_count(n_jobs)
    source, caveat = _read_means(means)
    sum_to_zero = not isinstance(means, Estimates)
    plan = read_contrasts(source, weights, method, alternative, null, control, scores, sum_to_zero)
    name = weights if isinstance(weights, str) else None
    wording = wording_of(method)
    notes = (
        plan.question.controls(),
        source._naming.note_on_families(),
        caveat,
        _caveat(plan.families, source, wording),
        *_notes_on_weights(name, source, scores),
    )
    return Contrasts(
        title=f"{_TITLES[name] if name else 'Contrasts'}{source._naming.subject('for')}, with {wording.name}",
        alpha=alpha,
        labels=plan.labels,
        null=plan.question.null,
        **tested_contrasts(plan.families, len(plan.labels), source._batch_shape, alpha, threads),
        _notes=notes,
        _naming=source._naming,
    )


def _notes_on_weights(name: str | None, source: Estimates, scores: Any) -> list[str]:
    """What the weights rest on, where the contrasts' names do not show it."""
    if name == "polynomial":
        return [named.spacing_note(source.labels, scores)]
    if name is None and source._naming.sorted_text:
        return [f"A row of weights without labels is in the order {listed(source.labels)}."]
    if name == "williams" and not _has_sizes(source):
        return ["The means are weighted by their inverse variances, for want of sizes."]
    return []


class ContrastPlan(NamedTuple):
    """Contrasts that are checked and ready to test. The lists have an entry for each level of `by`."""

    labels: tuple[Hashable, ...]
    question: "_Question"
    families: list[ContrastFamily | None]  # None where no contrast can be estimated
    estimates: list[Family]  # those that the contrasts are taken of


def read_contrasts(
    source: Estimates,
    weights: Any,
    method: str | Adjustment = "single-step",
    alternative: str = "two-sided",
    null: Any = 0,
    control: Hashable = None,
    scores: ArrayLike | None = None,
    sum_to_zero: bool = False,
) -> ContrastPlan:
    """Check the arguments of `contrasts`, and set up the tests of those that can be estimated."""
    checks.one_of("alternative", alternative, ALTERNATIVES)
    adjustment = read_adjustment(method, "method")
    name = checks.one_of("family of contrasts", weights, _TITLES) if isinstance(weights, str) else None
    if control is not None and name not in ("control", "williams"):
        raise ValueError("control= applies to the contrasts 'control' and 'williams'")
    if scores is not None and name != "polynomial":
        raise ValueError("scores= applies to the contrasts 'polynomial'")
    if name is None:
        labels, rows = read_weights(weights, source.labels, sum_to_zero)
        by_level = [rows] * len(source._families)
    else:
        labels, by_level = _named_weights(name, source, control, scores)
    question = _Question(_read_null(null, labels), alternative, method, adjustment)
    estimable = [source._estimable(level, own) for level, own in enumerate(by_level)]
    families = [question.on(own, rows, used) for own, (rows, used) in zip(by_level, estimable, strict=True)]
    if not any(families):
        raise ValueError(f"no contrast is estimable, since these means are not: {', '.join(source._missing())}")
    return ContrastPlan(labels, question, families, [used for _, used in estimable])


@dataclass(frozen=True)
class _Question:
    """The null values, the alternative and the adjustment, which are the same at every level of `by`."""

    null: Floats
    alternative: str
    method: str | Adjustment
    adjustment: Adjustment

    def __post_init__(self) -> None:
        if isinstance(self.adjustment, ResampledMaxT):
            raise ValueError(f"{self.method} resamples observations, so only compare takes it; use 'single-step'")
        if self.method in ("tukey", "scheffe") and self.alternative != "two-sided":
            raise ValueError(f"{self.method} is two-sided; for alternative={self.alternative!r} use 'single-step'")

    def on(self, asked: Floats, rows: Ints, family: Family) -> ContrastFamily | None:
        """The tests of those `rows` of the `asked` weights that can be estimated."""
        if not len(rows):
            return None
        weights, null = asked[np.ix_(rows, family.kept)], self.null[rows]
        estimates = family.estimates
        pairs = _as_pairs(weights, self.alternative)
        if pairs and (summary := as_one_way(estimates)):
            estimates = PooledMeans(summary, blocked=False)
        hypotheses = pairs if pairs and not null.any() else Combinations(weights, null, self.alternative)
        tests, adjustment = Tests(estimates, hypotheses), self.adjustment
        if self.method == "tukey" and not (_are_all_pairs(weights) or _are_all_pairs(asked)):
            raise ValueError("tukey is for all pairs; for other contrasts use 'single-step'")
        if self.method == "scheffe":
            adjustment = Scheffe(rank_of(family.estimates, weights))
        elif self.method == "shaffer":
            adjustment = self._shaffer(hypotheses, weights, null)
        if lacking := adjustment._lacks(tests):
            raise ValueError(f"these contrasts cannot take {wording_of(self.method).name}, which needs {lacking}")
        return ContrastFamily(rows, tests, adjustment)

    def _shaffer(self, hypotheses: Hypotheses, weights: Floats, null: Floats) -> Adjustment:
        if are_independent(weights) or (isinstance(hypotheses, Pairs) and hypotheses.tests_all_pairs):
            return self.adjustment
        if self.alternative != "two-sided":
            raise ValueError("shaffer is two-sided where contrasts depend on each other; use 'step-down' or 'holm'")
        return Logical(weights, null)

    def controls(self) -> str:
        if self.method == "scheffe":
            return (
                "Controls the familywise error rate over all linear combinations of these contrasts. "
                "For contrasts that the data suggested, use compare(data, 'scheffe').contrasts."
            )
        one_sided = self.alternative != "two-sided"
        sentence = wording_of(self.method).sentence("", has_common_error=True, one_sided=one_sided, of_pairs=False)
        return with_alternative(sentence, self.alternative, self.null)


def _as_pairs(weights: Floats, alternative: str) -> Pairs | None:
    """The contrasts as `Pairs`, if each is the difference of two groups and no pair comes twice."""
    first, second = weights.argmax(axis=1), weights.argmin(axis=1)
    ends = (weights.max(axis=1) == 1) & (weights.min(axis=1) == -1)
    if not (ends.all() and np.count_nonzero(weights) == 2 * len(weights)):
        return None
    every = Pairs(weights.shape[1], None, alternative)
    if len(every) == len(weights) and (every.first == first).all() and (every.second == second).all():
        return every
    some = list(zip(first.tolist(), second.tolist(), strict=True))
    return Pairs(every.groups, some, alternative) if len(set(map(frozenset, some))) == len(some) else None


def _are_all_pairs(weights: Floats) -> bool:
    return len(weights) == math.comb(weights.shape[1], 2) and _as_pairs(weights, "two-sided") is not None


def _caveat(families: list[ContrastFamily | None], source: Estimates, wording: Wording) -> str:
    """A report's sentence on why the adjustment is only approximate here, or nothing."""
    means = source._families[0].estimates
    if means.df.shape[1] > 1:
        return SEPARATE_ERRORS
    if isinstance(means, MeansWithPairErrors):
        return _OWN_ERRORS if wording.assumes is Assumes.COMMON_ERROR else ""
    for _, tests, adjustment in filter(None, families):
        are_independent_means = tests.estimates.k == 2 or isinstance(tests.estimates, PooledMeans)
        if adjustment._needs_independent_means and not are_independent_means:
            return APPROXIMATE
    return ""


def _read_means(means: Any) -> tuple[Estimates, str]:
    """The means as `Estimates`, and any caveat on them that the report must repeat."""
    if isinstance(means, Estimates):
        require_errors(means)
        return means, ""
    comparison = means if isinstance(means, Comparison) else compare(means, "t", n_jobs=1)
    return comparison._as_estimates(), comparison._caveat_on_means


def _named_weights(
    name: str, source: Estimates, control: Hashable, scores: Any
) -> tuple[tuple[Hashable, ...], list[Floats]]:
    """The contrasts' names, and their weights in each family."""
    labels, k = source.labels, len(source.labels)
    if k < 2:
        raise ValueError(f"the contrasts {name!r} need at least two estimates")
    base = control_position(labels, control)
    require_few_weights({"pairs": math.comb(k, 2), "polynomial": 6}.get(name, k), k)
    if name in ("consecutive", "williams") or (name == "polynomial" and not is_labelled(scores)):
        warn_of_order(source._naming.sorted_text, f"the contrasts {name!r}")
    elif name == "control" and control is None:
        warn_of_default_control(source._naming.sorted_text)
    match name:
        case "williams":
            by_level = [named.williams(labels, base, sizes) for sizes in _williams_sizes(source)]
            return by_level[0][0], [weights for _, weights in by_level]
        case "polynomial":
            names, weights = named.polynomial(labels, scores)
        case "mean":
            names, weights = named.against_the_mean(labels)
        case "control":
            names, weights = named.differences(labels, [(group, base) for group in range(k) if group != base])
        case "consecutive":
            names, weights = named.differences(labels, [(group + 1, group) for group in range(k - 1)])
        case _:
            names, weights = named.differences(labels, list(itertools.combinations(range(k), 2)))
    return names, [weights] * len(source._families)


def _has_sizes(source: Estimates) -> bool:
    """Whether each estimable mean has a size above 0. An additive model can estimate that of an empty cell."""
    sizes = source._sizes
    return sizes is not None and all(
        row[family.kept].all() for row, family in zip(sizes, source._families, strict=True)
    )


def _williams_sizes(source: Estimates) -> Floats:
    """The weights of the means in Williams' contrasts, shaped (families, groups): sizes, or else inverse variances.

    A mean with neither has NaN, which leaves its contrasts out.
    """
    if source._sizes is not None and _has_sizes(source):
        return np.where(source._sizes > 0, source._sizes, np.nan)
    sizes = np.full((len(source._families), len(source.labels)), np.nan)
    for level, (kept, estimates) in enumerate(source._families):
        if len(kept):
            with np.errstate(divide="ignore", invalid="ignore"):
                inverses = np.square(estimates.se.max(axis=1, keepdims=True) / estimates.se)
            if not (np.isfinite(inverses).all() and np.allclose(inverses, inverses[0], rtol=1e-9, atol=0)):
                raise ValueError(
                    "williams weights the means by their sizes, or else by their inverse variances, which must be "
                    "finite and in the same ratios in all tables; give your own weights"
                )
            sizes[level, kept] = inverses[0]
    return sizes


def _read_null(null: Any, labels: tuple[Hashable, ...]) -> Floats:
    if is_labelled(null):
        by_name = entries(null)
        if by_name.keys() != set(labels):
            raise ValueError(f"null must name exactly the contrasts, which are {', '.join(map(repr, labels))}")
        null = [by_name[label] for label in labels]
    if shape_of(null) not in ((), (len(labels),)):
        raise ValueError(f"null must be one number, or one for each of the {len(labels)} contrasts")
    return checks.finite_floats("null", null) * np.ones(len(labels))
