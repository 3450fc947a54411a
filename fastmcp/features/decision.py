"""The part of `screen` that selects features. A study calls it alone, without the effect sizes and the warnings."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmcp._core import seeds
from fastmcp._core.checks import Flags, Floats
from fastmcp._core.threads import thread_count
from fastmcp.features.indices import IndexLike, read_problem
from fastmcp.features.indices.base import Index
from fastmcp.features.max_t import MaxT, require_permutable
from fastmcp.features.probes import Probes, probe_pvalues
from fastmcp.features.rates import Rate
from fastmcp.inference.pvalues import ADJUSTMENTS


@dataclass(frozen=True)
class Decision:
    """The scores and p-values of a screening. Fields that a `Screening` has too mean the same."""

    index: str
    scorer: Index
    rate: Rate
    score: Floats
    pvalue: Floats
    source: str  # of the p-values: "test", or the kind of probe
    probe_scores: Floats  # ascending
    adjusted_pvalue: Floats
    resamples: int
    enumerated: bool

    @property
    def selected(self) -> Flags:
        return self.adjusted_pvalue <= self.rate.level


def decide(
    X: Any,
    y: Any,
    index: IndexLike = None,
    *,
    fdr: float | None = None,
    fwer: float | None = None,
    adjust: str | None = None,
    resamples: int | None = None,
    probes: int | None = None,
    probe: str | None = None,
    task: str | None = None,
    nan_policy: str = "raise",
    rng: seeds.Seed = None,
    n_jobs: int | None = None,
    **options: Any,
) -> Decision:
    """The arguments are those of `screen`."""
    rate = Rate.read(fdr, fwer, adjust, resamples)
    spec, data = read_problem(X, y, index, task, options, nan_policy)
    scorer = spec.on(data, thread_count(n_jobs))
    asks_for_probes = probes is not None or probe is not None
    if rate.resamples:
        require_permutable(spec, data.X, rate.adjust, asks_for_probes)
    if scorer.has_test and not asks_for_probes:
        score, pvalue = scorer.test()
        null, source = np.empty(0), "test"
    elif data.X.gaps:
        raise ValueError("X has missing values, so its features cannot share probes; give an index with a test alone")
    else:
        level = max(rate.level, 0.05) if rate.resamples else rate.level  # beside max-T, probes decide nothing
        plan = Probes.plan(probes, probe, rng, data.X.features, level)
        score, pvalue, null = _by_probes(scorer, plan)
        source = plan.kind

    if rate.resamples:
        max_t = MaxT(scorer, rate)
        max_t.warn_if_too_few()
        adjusted = max_t.pvalues(seeds.key_of(rng))
        permutations, enumerated = max_t.count, bool(max_t.total)
    else:
        adjusted = adjust_family(pvalue, rate.adjust)
        permutations, enumerated = 0, False
    return Decision(spec.name, scorer, rate, score, pvalue, source, null, adjusted, permutations, enumerated)


def adjust_family(pvalues: Floats, adjustment: str) -> Floats:
    """The adjusted p-values. NaN marks a feature that was not tested, and is no part of the family."""
    return ADJUSTMENTS[adjustment](pvalues, np.count_nonzero(~np.isnan(pvalues), keepdims=True))


def _by_probes(scorer: Index, probes: Probes) -> tuple[Floats, Floats, Floats]:
    """The features' scores and p-values, and the probes' scores."""
    score = scorer.scores()
    pvalue = np.ones(len(score))
    varying = scorer.varying
    if not len(varying):
        return score, pvalue, np.empty(0)
    null = scorer.null_distribution(probes)
    pvalue[varying] = probe_pvalues(score[varying], null)
    return score, pvalue, null
