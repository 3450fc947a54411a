"""How much the scores, and the ranking, owe to particular rows."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from fastmcp._core import checks, seeds
from fastmcp._core.checks import Floats, Ints
from fastmcp._core.numerics import midranks
from fastmcp._core.pieces import slices
from fastmcp._core.results import Report, Result, Table, label_array
from fastmcp._core.threads import map_on_threads, thread_count
from fastmcp.data.dataset import Dataset
from fastmcp.data.resampling import Bootstrap
from fastmcp.features.indices import IndexLike, IndexOptions, IndexSpec, read_problem

_HELD_AT_ONCE = 32  # resamples whose scores are held at once
_Resamples = tuple[int, Callable[[int], NDArray[Any]]]  # their number, and a function that gives the rows of each


@dataclass(frozen=True, eq=False, repr=False)
class Stability(Result):
    """The result of `stability`. Its arrays have an entry for each column of X.

    Attributes
    ----------
    features
        The names of the columns, or their numbers.
    score, bias, se
        The score on all the rows, and the estimates of its bias and its standard error.
    lowest
        The lowest score on any resample.
    rank, worst_rank
        The rank on all the rows, and the worst on any resample. Ranks count from 1, and ties share their mean rank.
    frequency
        The proportion of the resamples that rank the feature among the `top`.
    influential_row
        For the jackknife, the row without which the score is lowest. None for the bootstrap.
    agreement
        Nogueira, Sechidis and Brown's index of the resamples' top sets: 1 if all are equal, and 0 if they agree only by
        chance.
    index, method, top
        The name of the index, "bootstrap" or "jackknife", and the size of the top sets.
    """

    features: tuple[Hashable, ...]
    score: Floats
    bias: Floats
    se: Floats
    lowest: Floats
    rank: Floats
    worst_rank: Floats
    frequency: Floats
    influential_row: Ints | None
    agreement: float
    index: str
    method: str
    top: int

    def _table(self) -> Table:
        names = ["score", "bias", "se", "lowest", "rank", "worst_rank", "frequency", "influential_row"]
        columns = {name: column for name in names if (column := getattr(self, name)) is not None}
        return {"feature": label_array(self.features), **columns}

    def _report(self) -> Report:
        best = np.argsort(self.rank, kind="stable")[: self.top]
        heading = f"{self.index}, by the {self.method}: agreement {self.agreement:.3g} on the top {self.top}"
        return [heading, {name: np.asarray(column)[best] for name, column in self._table().items()}]


def stability(
    X: Any,
    y: Any,
    index: IndexLike = None,
    *,
    method: str = "bootstrap",
    resamples: int | None = None,
    top: int | None = None,
    task: str | None = None,
    rng: seeds.Seed = None,
    n_jobs: int | None = None,
    **options: Unpack[IndexOptions],
) -> Stability:
    """Score and rank the features again on resamples of the rows.

    Parameters
    ----------
    X, y
        The features, shaped (rows, features), and a number or a class for each row, as in `relevance`.
    index, task
        The measure of relevance, and whether y holds classes or numbers, as in `relevance`.
    method, resamples
        "bootstrap" draws `resamples` (200) samples with replacement, class by class. "jackknife" leaves out each
        row in turn, and so names the row that makes a feature.
    top
        The size of the set whose stability is measured: by default 10, or half the features if that is less.
    rng
        A seed or a NumPy `Generator`.
    n_jobs
        The number of threads. By default all usable cores, unless joblib's `parallel_config` sets a number.
    **options
        The index's `sd`, `bins` or `neighbors`, as in `relevance`.

    Returns
    -------
    Stability
        How much each feature's score and rank vary, and how often it is among the top ones.

    References
    ----------
    Nogueira, Sechidis and Brown (2018), On the stability of feature selection algorithms, Journal of Machine Learning
    Research 18.

    Examples
    --------
    >>> import numpy as np
    >>> import fastmcp as fm
    >>> X, y = np.random.default_rng(0).normal(size=(2, 30, 40))
    >>> X[17, 5] = y[17, 0] = 20
    >>> found = fm.stability(X, y[:, 0], "pearson", method="jackknife")
    >>> print(f"{found.score[5]:.2f}, but {found.lowest[5]:.2f} without row {found.influential_row[5]}")
    0.96, but 0.29 without row 17
    """
    jackknife = checks.one_of("method", method, ("bootstrap", "jackknife")) == "jackknife"
    spec, data = read_problem(X, y, index, task, options)
    features = data.X.features
    threads = thread_count(n_jobs)
    top = checks.count("top", min(10, max(1, features // 2)) if top is None else top, most=features)
    count, rows_of = _jackknife(data, resamples) if jackknife else _bootstrap(data, resamples, rng)
    score = spec.on(data, threads).scores()

    totals, squares, worst_rank, in_top = np.zeros((4, features))
    lowest = np.full(features, np.inf)
    influential_row = np.zeros(features, np.int64)
    for number, rescored in enumerate(_rescored(spec, data, count, rows_of, threads)):
        rank = midranks(-rescored)
        worst_rank = np.maximum(worst_rank, rank)
        in_top += rank <= top
        influential_row[rescored < lowest] = number
        lowest = np.minimum(lowest, rescored)
        with np.errstate(invalid="ignore", over="ignore"):  # a feature that separates the classes scores infinity
            change = np.where(rescored == score, 0.0, rescored - score)
            totals += change
            squares += change * change
    bias, se = _bias_and_error(totals, squares, count, jackknife)
    frequency = in_top / count
    return Stability(
        features=data.X.labels,
        score=score,
        bias=bias,
        se=se,
        lowest=lowest,
        rank=midranks(-score),
        worst_rank=worst_rank,
        frequency=frequency,
        influential_row=influential_row if jackknife else None,
        agreement=_agreement(frequency, count),
        index=spec.name,
        method=method,
        top=top,
    )


def _bias_and_error(totals: Floats, squares: Floats, count: int, jackknife: bool) -> tuple[Floats, Floats]:
    """From the sums of the resamples' departures from the score, and of their squares."""
    with np.errstate(invalid="ignore", over="ignore"):
        shift = totals / count
        sum_of_squares = np.where(np.isinf(squares), np.inf, np.maximum(squares - totals * shift, 0))
    if jackknife:
        return shift * (count - 1), np.sqrt(sum_of_squares * (count - 1) / count)
    return shift, np.sqrt(sum_of_squares / (count - 1))


def _jackknife(data: Dataset, resamples: int | None) -> _Resamples:
    if resamples is not None:
        raise ValueError("resamples is for the bootstrap; the jackknife has one for each row")
    if len(data.y) < 4 or (data.classes is not None and np.bincount(data.y.astype(np.intp)).min() < 2):
        raise ValueError("the jackknife needs at least 4 rows, and 2 in every class")
    return len(data.y), lambda row: np.delete(np.arange(len(data.y)), row)


def _bootstrap(data: Dataset, resamples: int | None, rng: seeds.Seed) -> _Resamples:
    count = checks.count("resamples", 200 if resamples is None else resamples, 2)
    splits = Bootstrap(count).splits(data, seeds.child(seeds.key_of(rng), seeds.Purpose.SPLITS))
    return count, lambda number: splits.rows(number)[0]


def _rescored(
    spec: IndexSpec, data: Dataset, count: int, rows_of: Callable[[int], NDArray[Any]], n_jobs: int
) -> Iterator[Floats]:
    def work(number: int) -> Floats:
        return spec.on_rows(data, rows_of(number), 1).scores()

    for held in slices(count, _HELD_AT_ONCE):
        yield from map_on_threads(work, range(count)[held], spec.threads(n_jobs))


def _agreement(frequency: Floats, count: int) -> float:
    by_chance = frequency.mean() * (1 - frequency.mean())
    return float(1 - (frequency * (1 - frequency)).mean() * count / (count - 1) / by_chance) if by_chance else 1.0
