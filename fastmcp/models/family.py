"""What a family of models must define."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable
from enum import IntEnum
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from fastmcp._core import checks
from fastmcp._core.checks import Flags, Floats
from fastmcp._core.registry import Registry
from fastmcp._core.seeds import Keys
from fastmcp.data.dataset import Dataset, Splits, input_names, read_inputs, read_targets
from fastmcp.data.losses import Loss
from fastmcp.data.tasks import TASKS

Statuses = NDArray[np.uint8]


class Status(IntEnum):
    """How one fit went."""

    OK = 0
    RANK_DEFICIENT = 1  # the points do not determine the model; the richest one that they do took its place
    DIVERGED = 2  # some restarts diverged, and were left out
    FAILED = 3  # there is no score


class Model(Protocol):
    def predict(self, X: Any, /) -> Any: ...


class FoldScores(NamedTuple):
    values: Floats  # (data sets, models, repeats, folds)
    reliable: Flags  # for each data set: whether its values can be used


class Family(ABC):
    """Models from the simplest to the most complex. Subclass it as a frozen dataclass, with `labels` and `fit`."""

    name: ClassVar[str]  # in study files and on the command line, once it is registered
    complexity: ClassVar[str] = "model"  # what a label is, for headings
    tasks: ClassVar[tuple[str, ...]] = TASKS

    @property
    @abstractmethod
    def labels(self) -> tuple[Hashable, ...]: ...

    def usual_task(self) -> str | None:
        """The task, if the family itself settles it."""
        return self.tasks[0] if len(self.tasks) == 1 else None

    def read(self, X: Any, y: Any, task: str) -> Dataset:
        inputs = read_inputs(X)
        return Dataset(inputs, *read_targets(y, len(inputs), task), input_names(X))

    def check(self, data: Dataset, fewest_rows: int) -> None:  # noqa: B027
        """Raise unless every model can be fitted to `fewest_rows` rows of the data."""

    def score(
        self, data: Dataset, splits: Splits, loss: Loss, keys: Keys, n_jobs: int | None
    ) -> tuple[Floats, Statuses]:
        """The test loss and the Status of every fit, both (splits, models). Each split has a key."""
        values = np.empty((len(keys), len(self.labels)))
        for split, (train, test) in enumerate(splits.pairs()):
            training, testing = data.take(train), data.take(test)
            fits = (self.fit(model, training, int(keys[split]), n_jobs) for model in range(len(self.labels)))
            predictions = np.array([testing.encoded(fit.predict(testing.X)) for fit in fits])
            values[split] = loss.on_splits(data, splits.take([split]), predictions[None])[0]
        return values, np.where(np.isfinite(values), Status.OK, Status.FAILED).astype(np.uint8)

    def score_folds(
        self, data: Dataset, folds: int, repeats: int, loss: Loss, keys: Keys, n_jobs: int | None
    ) -> FoldScores | None:
        """A faster way to the K-fold scores of data sets that lie end to end, one for each key, if there is one."""
        return None

    @abstractmethod
    def fit(self, model: int, data: Dataset, key: int, n_jobs: int | None) -> Model:
        """Fit the model at this position to all the rows. `key` seeds any chance, and the result has `predict`."""

    def fit_and_predict(self, model: int, data: Dataset, splits: Splits, keys: Keys) -> NDArray[Any]:
        """What `fit` on each split's training rows predicts for its test rows, which are equally many."""
        fits = (self.fit(model, data.take(splits.rows(i)[0]), int(key), 1) for i, key in enumerate(keys))
        return np.array([fit.predict(data.take(test).X) for fit, test in zip(fits, splits.test, strict=True)])


FAMILIES = Registry[Family]("family")


def ascending_sizes(name: str, sizes: Iterable[int], least: int, most: int) -> tuple[int, ...]:
    """Distinct whole numbers, put in ascending order."""
    if not isinstance(sizes, Iterable):
        raise ValueError(f"{name} must be a sequence, such as range(1, 11), not {sizes!r}")
    checked = sorted(checks.count(f"each of {name}", size, least, most) for size in sizes)
    if not checked or len(set(checked)) < len(checked):
        raise ValueError(f"{name} must hold at least one number, and none twice")
    return tuple(checked)
