"""Forward selection, stopped by random probes."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmcp._core import checks, seeds
from fastmcp._core.checks import Flags, Floats, Ints
from fastmcp._core.results import Report, Result, Table, label_array
from fastmcp._core.threads import thread_count
from fastmcp.features.indices import IndexSpec
from fastmcp.features.probes import Probes, probe_pvalues
from fastmcp.features.searches import SEARCHES, Search

_USUAL_STEPS = 50


@dataclass(frozen=True, eq=False, repr=False)
class ForwardSelection(Result):
    """The result of `forward_select`.

    Attributes
    ----------
    features
        The names of the columns, or their numbers.
    order
        The numbers of the columns in the order in which they were taken. The first k are the subset of size k.
    score
        The score of the feature taken at each step.
    pvalue
        Each step's p-value, adjusted for the number of candidates. It is NaN after the step that stopped the selection.
    selected
        For each column, whether it was taken before that step.
    method, alpha
        The method of the search, and the level at which it stops.
    """

    features: tuple[Hashable, ...]
    order: Ints
    score: Floats
    pvalue: Floats
    selected: Flags
    method: str
    alpha: float

    def _table(self) -> Table:
        steps = {"step": np.arange(1, len(self.order) + 1), "feature": label_array(self.features)[self.order]}
        return steps | {"score": self.score, "pvalue": self.pvalue, "selected": self.selected[self.order]}

    def _report(self) -> Report:
        count = int(self.selected.sum())
        heading = f"{self.method}: {count:,} of {len(self.features):,} features selected at alpha = {self.alpha:g}"
        return [heading, {name: column[: count + 1] for name, column in self._table().items()}]


def forward_select(
    X: Any,
    y: Any,
    method: str = "gram-schmidt",
    *,
    alpha: float = 0.05,
    max_features: int | None = None,
    probes: int | None = None,
    probe: str | None = None,
    bins: int | None = None,
    task: str | None = None,
    rng: seeds.Seed = None,
    n_jobs: int | None = None,
) -> ForwardSelection:
    """Take features one at a time, each the one that adds most to those before it.

    Parameters
    ----------
    X, y
        The features, shaped (rows, features), and a number or a class for each row.
    method
        "gram-schmidt", for regression or two classes, or "cmi" (conditional mutual information), which takes `bins`.
    alpha
        Selection stops at the first step where, if all candidates were probes, one of them would score as high
        with a probability above alpha.
    max_features
        The length of `.order`, which goes on past the stop. By default 50, or more while features are selected.
    probes, probe
        As in `screen`, for each step. With neither, Gram-Schmidt uses a Gaussian probe's exact distribution.
    bins
        For "cmi": the number of bins, as for the index "mi" of `relevance`.
    task
        "classification" or "regression", as in `relevance`.
    rng
        A seed or a NumPy `Generator`.
    n_jobs
        The number of threads. By default all usable cores, unless joblib's `parallel_config` sets a number.

    Returns
    -------
    ForwardSelection
        The `order` in which features were taken, each step's `score` and `pvalue`, and which columns are `selected`.

    References
    ----------
    Stoppiglia, Dreyfus, Dubois and Oussar (2003), Ranking a random feature for variable and feature selection, Journal
    of Machine Learning Research 3, 1399-1414.

    Examples
    --------
    >>> import numpy as np
    >>> import fastmcp as fm
    >>> X = np.random.default_rng(0).normal(size=(100, 20))
    >>> found = fm.forward_select(X[:, 1:], 3 * X[:, 5] - X[:, 9] + X[:, 0])
    >>> print(found.order[:2], found.selected.sum())
    [4 8] 2
    """
    options = {} if bins is None else {"bins": bins}
    spec = IndexSpec(method, checks.lookup("method", method, SEARCHES), {}).given(options)
    alpha = checks.level("alpha", alpha)
    steps = _USUAL_STEPS if max_features is None else checks.count("max_features", max_features)
    data = spec.read(X, y, task)
    exact = spec.kind.has_test and probes is None and probe is None
    drawn = None if exact else Probes.plan(probes, probe, rng, data.X.features, alpha)
    search = SEARCHES[method](data, thread_count(n_jobs), **spec.options)

    order: list[int] = []
    scores, pvalues = [], []
    selected = np.zeros(data.X.features, bool)
    selecting = True
    while len(search.varying) and (len(order) < steps or (selecting and max_features is None)):
        column, score = search.best()
        pvalue = np.nan
        if selecting:
            step_probes = None if drawn is None else drawn.afresh(len(order))
            pvalue = _step_pvalue(search, score, step_probes)
        selecting = pvalue <= alpha
        selected[column] = selecting
        order.append(column)
        scores.append(score)
        pvalues.append(pvalue)
        search.take(column)
    return ForwardSelection(
        data.X.labels, np.array(order, np.int64), np.array(scores), np.array(pvalues), selected, method, alpha
    )


def _step_pvalue(search: Search, score: float, probes: Probes | None) -> float:
    """The probability that a probe scores as high, times the number of candidates."""
    if probes is None:
        unadjusted = search.tail(score)
    else:
        unadjusted = float(probe_pvalues(np.array([score]), search.null_distribution(probes))[0])
    return min(unadjusted * len(search.varying), 1.0)
