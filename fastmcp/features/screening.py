"""Scoring every feature, and telling the relevant ones from the distracters."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from fastmcp._core import checks, seeds
from fastmcp._core.checks import Flags, Floats
from fastmcp._core.results import Report, Result, Table, label_array
from fastmcp._core.threads import abandonable, thread_count
from fastmcp.features.indices import IndexLike, IndexOptions, read_problem
from fastmcp.features.indices.base import Index
from fastmcp.features.probes import Probes, probe_pvalues
from fastmcp.inference.pvalues import adjust

_QUANTILES = 2001
_FEWEST_PRINTED = 10
_RATES = {"fdr": "a false discovery rate", "fwer": "a familywise error rate (Bonferroni)"}


@dataclass(frozen=True, eq=False, repr=False)
class Screening(Result):
    """The arrays are shaped (features,), in the order of the columns."""

    features: tuple[Hashable, ...]  # names, or column numbers
    score: Floats
    pvalue: Floats  # the false positive rate of a threshold at this score
    qvalue: Floats  # Benjamini and Hochberg's, whichever rate is controlled
    selected: Flags
    index: str
    control: str  # "fdr" or "fwer"
    level: float
    probes: int  # 0 for a test
    probe_quantiles: Floats  # at most 2001 evenly spaced order statistics of the probes' scores

    @property
    def threshold(self) -> float:
        """The lowest selected score, or infinity."""
        return float(self.score[self.selected].min(initial=np.inf))

    @property
    def fpr(self) -> float:
        """The proportion of the distracters that is expected to pass the threshold."""
        return float(self.pvalue[self.selected].max(initial=0))

    def _table(self) -> Table:
        columns = {"score": self.score, "pvalue": self.pvalue, "qvalue": self.qvalue, "selected": self.selected}
        return {"feature": label_array(self.features), **columns}

    def _report(self) -> Report:
        count = int(self.selected.sum())
        best = np.lexsort((-self.score, self.pvalue))[: max(count, _FEWEST_PRINTED)]
        source = f"{self.probes:,} probes" if self.probes else "its test"
        return [
            f"{self.index}, by {source}: {count:,} of {len(self.features):,} features selected "
            f"at {_RATES[self.control]} of {self.level:g}",
            {heading: np.asarray(column)[best] for heading, column in self._table().items()},
            *([f"Threshold {self.threshold:.5g}, false positive rate {self.fpr:.3g}."] if count else []),
        ]


def relevance(
    X: Any,
    y: Any,
    index: IndexLike = None,
    *,
    task: str | None = None,
    n_jobs: int | None = None,
    **options: Unpack[IndexOptions],
) -> Floats:
    """One score for each column of X (rows, features). Larger is more relevant to y, and constants score lowest.

    Parameters
    ----------
    X
        An array, a pandas or polars frame, or (but for Relief) a SciPy sparse matrix.
    index
        For two classes "s2n", "auc", "z", "t" or "wilcoxon"; for any classes "anova" (their default) or
        "fisher"; for two classes or regression "pearson" (its default); for any target "mi", "mi-knn",
        "relief", or a function of (X, y) that returns the scores.
    task
        "classification" or "regression". By default the index settles it. Failing that, y holds classes if it is
        not numeric, or repeats at most 20 whole numbers.
    **options
        `sd`, the known standard deviations for "z"; `bins` for "mi"; `neighbors` for "relief" (10) and "mi-knn" (3).

    >>> import fastmcp as fm
    >>> fm.relevance([[1, 5], [2, 7], [3, 6], [5, 7], [6, 5], [7, 6]], list("aaabbb"), index="s2n")
    array([2., 0.])
    """
    spec, data = read_problem(X, y, index, task, options)
    return spec.on(data, thread_count(n_jobs)).scores()


def read_level(fdr: float | None, fwer: float | None) -> tuple[str, float]:
    if fdr is not None and fwer is not None:
        raise ValueError("give fdr or fwer, not both")
    if fwer is not None:
        return "fwer", checks.level("fwer", fwer)
    return "fdr", checks.level("fdr", 0.05 if fdr is None else fdr)


def screen(
    X: Any,
    y: Any,
    index: IndexLike = None,
    *,
    fdr: float | None = None,
    fwer: float | None = None,
    probes: int | None = None,
    probe: str | None = None,
    task: str | None = None,
    rng: seeds.Seed = None,
    n_jobs: int | None = None,
    **options: Unpack[IndexOptions],
) -> Screening:
    """Select the features that score higher than chance explains. The other arguments are those of `relevance`.

    Parameters
    ----------
    fdr, fwer
        The false discovery rate (Benjamini and Hochberg; by default 0.05), or else the probability of selecting any
        distracter (Bonferroni).
    probes, probe
        How many random probes give the p-values, and their kind: "permuted" columns (the default) or "gaussian".
        With neither, the index's own test gives them. An index that has none, such as "s2n" or a function,
        takes 2 x features / level probes, but at least 1000.

    >>> import numpy as np
    >>> import fastmcp as fm
    >>> X = np.random.default_rng(0).normal(size=(200, 50))
    >>> y = X[:, 3] + X[:, 7] > 0
    >>> np.flatnonzero(fm.screen(X, y, index="t", probes=10_000, fdr=0.01, rng=0).selected)
    array([3, 7])
    """
    control, level = read_level(fdr, fwer)
    spec, data = read_problem(X, y, index, task, options)
    scorer = spec.on(data, thread_count(n_jobs))
    if scorer.has_test and probes is None and probe is None:
        score, pvalue = scorer.test()
        null = np.empty(0)
    else:
        score, pvalue, null = _by_probes(scorer, Probes.plan(probes, probe, rng, data.X.features, level))
    qvalue = adjust(pvalue, "bh")
    selected = (qvalue if control == "fdr" else adjust(pvalue, "bonferroni")) <= level
    quantiles = null[np.linspace(0, len(null) - 1, min(len(null), _QUANTILES)).round().astype(np.intp)]
    return Screening(data.X.labels, score, pvalue, qvalue, selected, spec.name, control, level, len(null), quantiles)


def _by_probes(scorer: Index, probes: Probes) -> tuple[Floats, Floats, Floats]:
    score = scorer.scores()
    pvalue = np.ones(len(score))
    varying = scorer.varying
    if not len(varying):
        return score, pvalue, np.empty(0)
    null = scorer.probe_scores(probes)
    abandonable(5e-8 * len(null), null.sort)
    pvalue[varying] = probe_pvalues(score[varying], null)
    return score, pvalue, null
