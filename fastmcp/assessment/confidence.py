"""The models that the data cannot tell from the best."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmcp._core import checks, seeds
from fastmcp._core.checks import Floats, Ints
from fastmcp._core.results import Figure, Report, Result, Table, label_array
from fastmcp._core.seeds import Purpose
from fastmcp._core.threads import thread_count
from fastmcp._core.wording import counted
from fastmcp.assessment.elimination import Resampled
from fastmcp.data.frames import is_frame, relabelled, shape_of
from fastmcp.models.units import binary_unit
from fastmcp.selection.scores import Scores
from fastmcp.selection.tables import read_wide

MOST_MODELS = 5000
MOST_ROWS = 10**7
MOST_RESAMPLES = 10**7
_STATISTICS = {"range": Resampled.by_range, "max": Resampled.by_max}
_LEAST_RESAMPLES = 20
_FEW_ROWS = 30  # under it, the report warns
_MOST_NAMED = 12  # models in the report's first sentence
_WIDEST_RATIO = 1e130  # between two models' losses, whose squares must both fit in a float64


@dataclass(frozen=True, eq=False, repr=False)
class ConfidenceSet(Result):
    """The result of `confidence_set`.

    Attributes
    ----------
    labels, means
        The models, in the order of the columns, and their mean losses.
    pvalue
        For each model, the largest level at which it is in the set.
    alpha, statistic
        The level and the statistic of the tests.
    """

    labels: tuple[Hashable, ...]
    means: Floats
    pvalue: Floats
    alpha: float
    statistic: str
    _order: Ints  # of the report: by p-value, and then from the best mean down
    _resamples: int
    _notes: tuple[str, ...]

    @property
    def included(self) -> tuple[Hashable, ...]:
        """The labels of the models in the set."""
        return tuple(label_array(self.labels)[self.pvalue >= self.alpha])

    @property
    def excluded(self) -> tuple[Hashable, ...]:
        """The labels of the other models."""
        return tuple(label_array(self.labels)[self.pvalue < self.alpha])

    def _table(self) -> Table:
        columns = {"model": label_array(self.labels), "mean": self.means, "pvalue": self.pvalue}
        return columns | {"included": self.pvalue >= self.alpha}

    def _report(self) -> Report:
        table = {name: np.asarray(column)[self._order] for name, column in self._table().items()}
        count = len(self.included)
        names = f": {', '.join(map(str, table['model'][:count]))}" if count <= _MOST_NAMED else ""
        level = f"{100 * (1 - self.alpha):g}%"
        answer = f"The {level} model confidence set holds {count} of the {counted(len(self.labels), 'models')}{names}."
        # A p-value of 0 says only that no resample reached the statistic.
        pvalues = [Figure(f"{pvalue:.5g}" if pvalue else f"< {1 / self._resamples:.2g}") for pvalue in table["pvalue"]]
        return [answer, table | {"pvalue": pvalues}, *self._notes]


def confidence_set(
    losses: Any,
    alpha: float = 0.1,
    *,
    statistic: str = "range",
    block_size: int = 1,
    bootstrap: str = "stationary",
    resamples: int = 5000,
    higher_is_better: bool | None = None,
    labels: Sequence[Hashable] | None = None,
    rng: seeds.Seed = None,
    n_jobs: int | None = None,
) -> ConfidenceSet:
    """The model confidence set: it holds the models of least expected loss with a probability of about 1 - alpha.

    The worst model is eliminated for as long as a bootstrap test rejects that all those left are equally good.

    Parameters
    ----------
    losses
        A row for each observation and a column for each model: an array, a frame or a mapping. Or the scores of
        `evaluate` on a design that tests one row at a time, such as LeaveOneOut.
    alpha
        The level of the tests.
    statistic
        "range", the largest t statistic of a pair, or "max", the largest of a model against the mean of all.
    block_size, bootstrap
        For a time series, resample runs of rows: of this mean size if "stationary", and of this very size if
        "circular". By default the rows are taken to be independent.
    resamples
        The number of bootstrap samples.
    higher_is_better
        State it for values such as log likelihoods. Scores know their own direction.
    labels
        Names for the columns.
    rng
        A seed or a NumPy `Generator`.
    n_jobs
        The number of threads. By default all usable cores, unless joblib's `parallel_config` sets a number.

    Returns
    -------
    ConfidenceSet
        The labels that are `included` and `excluded`, and each model's `pvalue`.

    References
    ----------
    Hansen, Lunde and Nason (2011), The model confidence set, Econometrica 79, 453-497.

    Examples
    --------
    >>> import numpy as np
    >>> import fastmcp as fm
    >>> errors = np.random.default_rng(0).normal(size=(500, 3)) * [1, 1, 1.3]
    >>> fm.confidence_set(errors**2, labels=["a", "b", "c"], rng=0).included
    ('a', 'b')
    """
    alpha = checks.level("alpha", alpha)
    eliminate = checks.lookup("statistic", statistic, _STATISTICS)
    stationary = checks.one_of("bootstrap", bootstrap, ("stationary", "circular")) == "stationary"
    resamples = checks.count("resamples", resamples, _LEAST_RESAMPLES, MOST_RESAMPLES)
    key, threads = seeds.child(seeds.key_of(rng), Purpose.CONFIDENCE_SET), thread_count(n_jobs)
    if higher_is_better is None:
        higher_is_better = isinstance(losses, Scores) and losses.higher_is_better
    sign = -1.0 if checks.flag("higher_is_better", higher_is_better) else 1.0
    names, values = _read(losses, labels)
    rows = values.shape[1]
    block_size = checks.count("block_size", block_size)
    if block_size > rows / 2 and block_size > 1:
        raise ValueError(f"block_size must be at most half of the {rows} rows, or the resamples would hardly vary")

    unit = _unit(values)
    scaled = values / (sign * unit)
    distinct, place = _distinct(scaled)
    pvalues = np.ones(len(distinct))
    if rows > 1 and len(distinct) > 1:
        order, tests = eliminate(Resampled.of(scaled[distinct], resamples, block_size, stationary, key, threads))
        pvalues[order[:-1]] = np.maximum.accumulate(tests)

    blocks = "" if block_size == 1 else f", in {bootstrap} blocks of {block_size}"
    notes = [f"Hansen, Lunde and Nason's {statistic} statistic, from {resamples:,} resamples of {rows:,} rows{blocks}."]
    if rows == 1:
        notes = ["A single row cannot tell the models apart."]
    elif rows < _FEW_ROWS:
        notes.append("With so few rows the bootstrap excludes models too readily.")
    elif block_size == 1 and _is_autocorrelated(scaled[distinct]):
        notes.append("Neighbouring rows are alike. If they are a time series, give a block_size.")
    means = scaled.mean(axis=1)
    pvalues = pvalues[place]
    order = np.lexsort((means, -pvalues))
    return ConfidenceSet(names, means * (sign * unit), pvalues, alpha, statistic, order, resamples, tuple(notes))


def _read(losses: Any, labels: Sequence[Hashable] | None) -> tuple[tuple[Hashable, ...], Floats]:
    """The labels, and the losses shaped (models, rows)."""
    if isinstance(losses, Scores):
        if losses.n_test != 1 or losses.values.shape[1] > 1:
            raise ValueError(
                "a confidence set needs a loss for each observation, and the scores of splits are not independent. "
                "Use their contenders(), or evaluate with cv=LeaveOneOut()"
            )
        losses._require_no_failures()
        if losses._stopped.any():
            raise ValueError("a confidence set needs every model's loss on every row; evaluate with race=False")
        names, values = losses.labels, losses.values[:, 0]
    elif is_frame(losses) or isinstance(losses, Mapping):
        names, values = read_wide(losses, "losses", "observation")
    else:
        shape = shape_of(losses)
        if len(shape) != 2 or 0 in shape:
            raise ValueError(f"losses must have a row for each observation and a column for each model, not {shape}")
        _check_size(*shape)
        names, values = tuple(range(shape[1])), checks.finite_floats("losses", losses).T
    if values.ndim != 2 or not values.size:
        raise ValueError("losses must hold a flat column of numbers for each model")
    _check_size(*values.shape[::-1])
    names, order = relabelled(names, labels, "model")
    return names, np.ascontiguousarray(values[order])


def _check_size(rows: int, models: int) -> None:
    checks.count("the number of rows of losses", rows, most=MOST_ROWS)
    checks.count("the number of models, which are the columns of losses,", models, most=MOST_MODELS)


def _unit(values: Floats) -> float:
    """A power of two near the largest loss, so that no square overflows."""
    sizes = np.abs(values).max(axis=1)
    if ((sizes > 0) & (sizes < sizes.max() / _WIDEST_RATIO)).any():
        raise ValueError(f"one model's losses are over {_WIDEST_RATIO:g} times another's; leave it out")
    return binary_unit(sizes.max())


def _distinct(losses: Floats) -> tuple[Ints, Ints]:
    """The first of each set of identical models, and every model's place among those."""
    seen: dict[bytes, int] = {}
    places = np.array([seen.setdefault((each + 0.0).tobytes(), len(seen)) for each in losses])  # -0.0 is 0.0
    return np.unique(places, return_index=True)[1], places


def _is_autocorrelated(losses: Floats) -> bool:
    """Whether the gaps to the best model are clearly correlated from one row to the next."""
    gaps = losses - losses[losses.mean(axis=1).argmin()]
    gaps -= gaps.mean(axis=1, keepdims=True)
    lagged, squares = np.vecdot(gaps[:, 1:], gaps[:, :-1]), np.vecdot(gaps, gaps)
    return bool(np.count_nonzero(lagged > max(0.1, 4 / math.sqrt(gaps.shape[1])) * squares) >= len(gaps) / 3)
