"""Prepares data for the network kernels, and calls them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from fastmcp._core import checks, memory
from fastmcp._core.checks import Flags, Floats, Ints
from fastmcp._core.interrupts import stoppable
from fastmcp._core.seeds import Keys
from fastmcp.data.dataset import Dataset, Splits
from fastmcp.data.tasks import CLASSIFICATION
from fastmcp.kernels.models import network_training
from fastmcp.kernels.simd import lanes
from fastmcp.models.family import require_few_classes
from fastmcp.models.units import measure_units, require_usable_spread

MOST_UNITS = 10_000
MOST_RESTARTS = 10**6
AUTO = "auto"
# A decay is the noise variance over a weight's prior variance, so one range serves standardised data of any size.
_AUTO_DECAYS = 10.0, 3.0, 1.0, 0.3, 0.1, 0.01
# From so many rows x parameters, a network is trained alone, with its rows across the SIMD lanes. It then costs at
# most a fifth more than one of a batch with a network in each lane.
_LEAST_WORK_ALONE = 100_000
# The version of the training's arithmetic, which a store of studies records. Raise it with any change of rounding,
# since training magnifies such a change.
ARITHMETIC = 2


@dataclass(frozen=True)
class Training:
    """The options of `MLP`, which documents them."""

    restarts: int
    output: str
    decay: Any  # a number, a tuple of them from the strongest down, or "auto"
    max_iter: int
    tol: float

    def __post_init__(self) -> None:
        vars(self).update(
            restarts=checks.count("restarts", self.restarts, most=MOST_RESTARTS),
            output=str(checks.one_of("output", self.output, ("linear", "softmax", AUTO))),
            decay=_read_decay(self.decay),
            max_iter=checks.count("max_iter", self.max_iter),
            tol=checks.non_negative("tol", self.tol),
        )

    @property
    def tries_decays(self) -> bool:
        return not isinstance(self.decay, float)

    @property
    def decays(self) -> tuple[float, ...]:
        if self.decay == AUTO:
            return _AUTO_DECAYS
        return tuple(self.decay) if self.tries_decays else (self.decay,)

    def for_task(self, task: str) -> "Training":
        return replace(self, output="softmax" if task == CLASSIFICATION else "linear") if self.output == AUTO else self

    def check(self, data: Dataset) -> None:
        require_few_classes(data)
        if data.classes is None and self.output == "softmax":
            raise ValueError("output='softmax' is for classification, but y is taken as numbers to regress on")
        require_usable_spread("a column of X", data.X)
        require_usable_spread("y", data.y)


def _read_decay(decay: Any) -> float | tuple[float, ...] | str:
    if isinstance(decay, str) and decay != AUTO:
        raise ValueError(f"decay must be a number, a list of numbers or 'auto', not {decay!r}")
    if isinstance(decay, str):
        return decay
    if not isinstance(decay, Iterable) or getattr(decay, "ndim", 1) == 0:
        return checks.non_negative("decay", decay)
    decays = sorted((checks.non_negative("each decay", each) for each in decay), reverse=True)
    if not decays or len(set(decays)) < len(decays):
        raise ValueError("decay must hold at least one number, and none twice")
    return tuple(decays)


class Trainer:
    """Networks on the splits of one data set. Each split is standardised by its training rows alone."""

    # Counts the calls of `train` on any thread. A store of studies compares it before and after a scenario runs, to
    # learn whether the results depend on ARITHMETIC. The scenario cannot say, as a user's function may train networks.
    calls: ClassVar[int] = 0

    def __init__(self, data: Dataset, splits: Splits, training: Training) -> None:
        self.inputs, self.splits, self.training = data.X, splits, training.for_task(data.task)
        classes = 0 if data.classes is None else len(data.classes)
        targets = data.y[:, None] == np.arange(classes) if classes > 2 else data.y[:, None]
        self.targets = targets.astype(np.float64)
        self.input_units, self.target_units = measure_units(self.inputs, splits), measure_units(self.targets, splits)
        if self.training.output == "softmax":
            self.target_units[:, network_training.CENTRE] = 0.0
            self.target_units[:, network_training.SCALE] = 1.0
        elif classes > 2:  # one scale for all classes, so that each counts alike in the squared error
            scales = self.target_units[:, network_training.SCALE]
            scales[:] = scales.max(axis=1, keepdims=True)

    def parameters(self, hidden: int) -> int:
        return int(hidden * (self.inputs.shape[1] + 1) + self.targets.shape[1] * (hidden + 1))

    def _alone(self, hidden: int) -> Flags:
        """For each split, whether its networks are trained one by one. It depends on no other split in the batch."""
        return self.splits.train_sizes * self.parameters(hidden) >= _LEAST_WORK_ALONE

    def at_once(self, hidden: int) -> int:
        """How many networks take the time of one."""
        return 1 if self._alone(hidden).all() else lanes.WIDTH

    def seconds_each(self, hidden: int) -> float:
        passes = self.training.max_iter + 10  # gathering the rows costs about ten gradients
        return float(1e-10 * self.parameters(hidden) * (self.splits.train.shape[1] + 30) * passes)

    def threads(self, hidden: int, n_jobs: int | None) -> int | None:
        """How many threads fit in memory. Each lane holds its rows and up to 32 float32 vectors of parameters."""
        rows = max(self.splits.train.shape[1], self.splits.test.shape[1])
        numbers = rows * (self.inputs.shape[1] + self.targets.shape[1] + 1) + 32 * self.parameters(hidden)
        return memory.threads_that_fit("a network of this size on these rows", 4 * lanes.WIDTH * numbers, n_jobs)

    def train(self, hidden: int, splits: Ints, keys: Keys, decays: Floats) -> tuple[Floats, Floats]:
        """The weights and outcomes of one network for each key, trained on the split and with the decay beside it."""
        Trainer.calls += 1
        alone = self._alone(hidden)[splits]
        if alone.all() or not alone.any():
            return self._train_alike(hidden, splits, keys, decays, bool(alone.any()))
        weights, outcomes = np.empty((len(keys), self.parameters(hidden))), np.empty((len(keys), 2))
        for some, is_alone in ((alone, True), (~alone, False)):
            weights[some], outcomes[some] = self._train_alike(hidden, splits[some], keys[some], decays[some], is_alone)
        return weights, outcomes

    def _train_alike(self, hidden: int, splits: Ints, keys: Keys, decays: Floats, alone: bool) -> tuple[Floats, Floats]:
        weights, outcomes = np.empty((len(keys), self.parameters(hidden))), np.empty((len(keys), 2))
        data = (
            self.inputs,
            self.targets,
            self.splits.train,
            self.splits.train_sizes,
            self.input_units,
            self.target_units,
        )
        options = self.training.output == "softmax", decays, self.training.max_iter, self.training.tol
        seconds = max(len(keys), self.at_once(hidden)) * self.seconds_each(hidden)
        stoppable(seconds, network_training.train, *data, splits, keys, hidden, alone, *options, weights, outcomes)
        return weights, outcomes

    def test(self, hidden: int, splits: Ints, weights: Floats) -> Floats:
        """The outputs on each network's test rows."""
        return apply(self.inputs, self.splits.test, (self.input_units, self.target_units), splits, hidden, weights)


def apply(
    inputs: Floats,
    rows: np.typing.NDArray[np.uint32],
    units: tuple[Floats, Floats],
    splits: Ints,
    hidden: int,
    weights: Floats,
) -> Floats:
    """Run networks on rows of the inputs: (networks, rows, outputs), in the targets' units or as log odds."""
    input_units, target_units = units
    memory.require(
        "the result for all these restarts and rows", 8 * len(weights) * rows.shape[1] * target_units.shape[2]
    )
    outputs = np.empty((len(weights), rows.shape[1], target_units.shape[2]))
    seconds = 1e-10 * max(len(weights), lanes.WIDTH) * (weights.shape[1] + 30) * rows.shape[1]
    stoppable(seconds, network_training.predict, inputs, rows, input_units, splits, hidden, weights, outputs)
    outputs *= target_units[splits, None, network_training.SCALE]
    outputs += target_units[splits, None, network_training.CENTRE]
    return outputs


def answers(outputs: Floats, classify: bool, output: str) -> Floats:
    """Values or class indices, from outputs."""
    if not classify:
        return outputs[..., 0]
    if outputs.shape[-1] > 1:
        return np.asarray(outputs.argmax(axis=-1), np.float64)
    return np.asarray(outputs[..., 0] > threshold(output), np.float64)


def threshold(output: str) -> float:
    """The value above which the one output of a network for two classes means the second class."""
    return 0.5 if output == "linear" else 0.0
