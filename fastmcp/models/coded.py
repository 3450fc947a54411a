"""Lets a family that works on numbers take text and categorical inputs.

Each training set is coded by the levels that it holds, so a split's score is that of a fit to its training rows alone.
"""

import functools
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastmcp._core.checks import Floats, Ints
from fastmcp._core.registry import overrides
from fastmcp._core.seeds import Keys
from fastmcp.data.dataset import Dataset, Splits, read_targets
from fastmcp.data.levels import Coding, Levels, MixedInputs, read_mixed
from fastmcp.data.losses import Loss
from fastmcp.models.family import Family, Model, Statuses, some_scores

_Kind = TypeVar("_Kind", bound=type[Family])


def takes_levels(kind: _Kind) -> _Kind:
    """A class decorator that lets a built-in family take text and categorical columns.

    It makes `read` keep such columns as MixedInputs, and sends the methods of `_ON_MIXED` to this module for them. The
    family's own methods then get only indicators, in a Dataset whose `input_names` are their `Coding`.
    """
    numbers_only = kind.read

    @functools.wraps(numbers_only)
    def read(self: Family, X: Any, y: Any, task: str) -> Dataset:
        # A subclass's own methods are promised a matrix.
        inputs = None if overrides(self, *_ON_MIXED, "read", "labels", "train", "score_folds") else read_mixed(X)
        if inputs is None or len(inputs.levels) < self._least_inputs_for_levels:
            return numbers_only(self, X, y, task)
        return Dataset(inputs, *read_targets(y, len(inputs), task), inputs.names)

    kind.read = read  # type: ignore[method-assign]
    for name, on_mixed in _ON_MIXED.items():
        setattr(kind, name, _either(getattr(kind, name), on_mixed))
    return kind


def _either(on_numbers: Callable[..., Any], on_mixed: Callable[..., Any]) -> Callable[..., Any]:
    """A method that calls one or the other, by the type of X in its argument `data`."""
    position = on_mixed.__code__.co_varnames.index("data")

    @functools.wraps(on_numbers)
    def choose(*args: Any, **kwargs: Any) -> Any:
        data = args[position] if len(args) > position else kwargs["data"]
        return (on_mixed if type(data.X) is MixedInputs else on_numbers)(*args, **kwargs)

    return choose


def coded(family: Family, data: Dataset, levels: tuple[Levels | None, ...] | None = None) -> tuple[Family, Dataset]:
    """The family and the data in terms of indicators, by default for the levels of all the rows."""
    if not isinstance(data.X, MixedInputs):
        return family, data
    coding = Coding.of(levels or data.X.levels_in(slice(None)), data.X.names, family._needs_baseline)
    return family._on_indicators(coding), replace(data, X=coding.apply(data.X), input_names=coding)


def _by_coding(family: Family, data: Dataset, splits: Splits) -> Iterator[tuple[Family, Dataset, Ints]]:
    """The coded family and data, with the numbers of the splits whose training rows hold just those levels."""
    alike: dict[tuple[Levels | None, ...], list[int]] = {}
    for split, (train, _) in enumerate(splits.pairs()):
        alike.setdefault(data.X.levels_in(train), []).append(split)
    for levels, members in alike.items():
        own = coded(family, data, levels)
        for start in range(0, len(members), splits.at_once):
            yield *own, np.array(members[start : start + splits.at_once])


def _check(family: Family, data: Dataset, fewest_rows: int) -> None:
    family, data = coded(family, data)
    family.check(data, fewest_rows)


def _score(
    family: Family, data: Dataset, splits: Splits, loss: Loss, keys: Keys, n_jobs: int | None
) -> tuple[Floats, Statuses]:
    return _score_some(family, np.arange(len(family.labels)), data, splits, loss, keys, n_jobs)


def _score_some(
    family: Family, models: Ints, data: Dataset, splits: Splits, loss: Loss, keys: Keys, n_jobs: int | None
) -> tuple[Floats, Statuses]:
    if not family._scores_in_batches(data, loss):  # a fitted model codes the test rows itself
        return Family.score_some(family, models, data, splits, loss, keys, n_jobs)
    values = np.empty((len(keys), len(models)))
    status = np.empty(values.shape, np.uint8)
    for own, numbers, some in _by_coding(family, data, splits):
        values[some], status[some] = some_scores(own, models, numbers, splits.take(some), loss, keys[some], n_jobs)
    return values, status


def _fit(family: Family, model: int, data: Dataset, key: int, n_jobs: int | None) -> Model:
    family, data = coded(family, data)
    return family.fit(model, data, key, n_jobs)


def _fit_and_predict(family: Family, model: int, data: Dataset, splits: Splits, keys: Keys) -> NDArray[Any]:
    predictions = np.empty(splits.test.shape, data.decoded(data.y).dtype)
    for own, numbers, some in _by_coding(family, data, splits):
        predictions[some] = own.fit_and_predict(model, numbers, splits.take(some), keys[some])
    return predictions


_ON_MIXED: dict[str, Callable[..., Any]] = {
    "check": _check,
    "score": _score,
    "score_some": _score_some,
    "fit": _fit,
    "fit_and_predict": _fit_and_predict,
}
