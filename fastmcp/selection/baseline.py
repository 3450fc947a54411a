"""What a constant prediction scores, and whether any model does better."""

import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmcp._core.checks import Floats
from fastmcp._core.pieces import slices
from fastmcp.data.dataset import Dataset, Splits
from fastmcp.data.losses import Loss
from fastmcp.data.resampling import Design
from fastmcp.data.splitters import Splitter
from fastmcp.distributions.classical import t_quantile
from fastmcp.selection.evidence import Evidence
from fastmcp.selection.robust import damped

_LEVEL = 0.1
_ROWS_AT_ONCE = 2**20


@dataclass(frozen=True)
class _SplitOnce(Splitter):
    """Remembers a splitter's splits, since one from elsewhere may give others when it is asked again."""

    made: list[Splits] = field(default_factory=list, compare=False)

    def splits(self, data: Dataset, key: int) -> Splits:
        if not self.made:
            self.made.append(super().splits(data, key))
        return self.made[0]


def repeatable(cv: Design) -> Design:
    """The design, made to give the same splits each time that it is asked about one data set and key."""
    return _SplitOnce(cv.source) if type(cv) is Splitter else cv


class _Constant:
    """The mean of y, or for absolute errors its median. For classes, the commonest one and the proportions."""

    def __init__(self, data: Dataset, loss: Loss) -> None:
        self._decoded = data.decoded
        if data.classes is None:
            absolute = loss.name == "mae" or "absolute_error" in loss.name
            self.value = np.median(data.y) if absolute else data.y[0] + np.sum((data.y - data.y[0]) / len(data.y))
        else:
            self.classes_ = data.classes
            self._proportions = np.bincount(data.y.astype(np.intp), minlength=len(data.classes)) / len(data.y)
            self.value = np.float64(self._proportions.argmax())

    def predict(self, X: Any) -> NDArray[Any]:
        return self._decoded(np.full(np.shape(X)[0], self.value))

    def predict_proba(self, X: Any) -> Floats:
        return np.tile(self._proportions, (np.shape(X)[0], 1))

    decision_function = predict_proba


def constant_scores(data: Dataset, cv: Design, key: int, loss: Loss) -> Floats | None:
    """The loss of a constant on each split's test rows, or None if it cannot be had. Only a warning needs it."""
    try:
        splits = cv.splits(data, key)
        if loss.built_in:
            values = _score(data, splits, loss)
        else:
            with warnings.catch_warnings(action="ignore"):  # such as that a correlation with a constant is undefined
                values = _score(data, splits, loss)
    except Exception:  # a user's loss may want more of a model, and the splits need not fit in memory
        return None
    return values if np.isfinite(values).all() else None


def _score(data: Dataset, splits: Splits, loss: Loss) -> Floats:
    """The constant is fitted to all the rows. Without a test row, the other of two equal classes would win."""
    tests = splits._replace(train=splits.test, train_sizes=splits.test_sizes)
    constant, loss = _Constant(data, loss), loss.for_splits(data, tests)
    if loss.needs_model:
        return np.array([loss.of_model(constant, data.take(test)) for _, test in tests.pairs()])
    count, width = tests.test.shape
    batches = map(tests.take, slices(count, 1 + _ROWS_AT_ONCE // width))
    scored = (loss.on_splits(data, each, np.full((len(each.test), 1, width), constant.value)) for each in batches)
    return np.concatenate(list(scored))[:, 0]


def is_beaten(constant: Floats, evidence: Evidence) -> bool:
    """Whether a one-sided corrected t test finds a model better. Undamped, wild splits would hide it."""
    values = np.concatenate([constant.reshape(evidence.values[:, :1].shape), evidence.values], axis=1)
    regrets = damped(replace(evidence, values=values)).by_split[0]
    gains, margins = regrets[0] - regrets[1:], np.zeros(1)
    if len(constant) > 1:
        margins = t_quantile(_LEVEL, len(constant) - 1, sides=1) * evidence.standard_error(gains, "corrected")
    return bool((gains.mean(axis=1) > margins).any())
