"""Prepares data for the network kernels, and calls them."""

from dataclasses import dataclass

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Floats, Ints
from fastmcp._core.seeds import Keys
from fastmcp.data.dataset import Dataset, Splits
from fastmcp.kernels.models import network_training

MOST_UNITS = 10_000
MOST_RESTARTS = 10**6
MOST_CLASSES = 1000


@dataclass(frozen=True)
class Training:
    """The options of `train_mlp`, which documents them."""

    restarts: int
    output: str
    decay: float
    max_iter: int
    tol: float

    def __post_init__(self) -> None:
        vars(self).update(
            restarts=checks.count("restarts", self.restarts, most=MOST_RESTARTS),
            output=checks.one_of("output", self.output, ("linear", "softmax")),
            decay=checks.non_negative("decay", self.decay),
            max_iter=checks.count("max_iter", self.max_iter),
            tol=checks.non_negative("tol", self.tol),
        )

    def check(self, data: Dataset) -> None:
        if data.classes is not None:
            checks.count("the number of classes in y", len(data.classes), most=MOST_CLASSES)
        elif self.output == "softmax":
            raise ValueError("output='softmax' is for classification, but y is taken as numbers to regress on")


class Trainer:
    """Networks on the splits of one data set. Each split is standardised by its training rows alone."""

    def __init__(self, data: Dataset, splits: Splits, training: Training) -> None:
        self.inputs, self.splits, self.training = data.X, splits, training
        classes = 0 if data.classes is None else len(data.classes)
        targets = data.y[:, None] == np.arange(classes) if classes > 2 else data.y[:, None]
        self.targets = targets.astype(np.float64)
        self.input_units, self.target_units = self._units(self.inputs), self._units(self.targets)
        if training.output == "softmax":
            self.target_units[:, network_training.CENTRE] = 0.0
            self.target_units[:, network_training.SCALE] = 1.0
        elif classes > 2:  # one scale for all classes, so that each counts alike in the squared error
            scales = self.target_units[:, network_training.SCALE]
            scales[:] = scales.max(axis=1, keepdims=True)

    def _units(self, columns: Floats) -> Floats:
        units = np.empty((len(self.splits.train), 2, columns.shape[1]))
        network_training.measure_units(columns, self.splits.train, self.splits.train_sizes, units)
        return units

    def parameters(self, hidden: int) -> int:
        return int(hidden * (self.inputs.shape[1] + 1) + self.targets.shape[1] * (hidden + 1))

    def seconds_each(self, hidden: int) -> float:
        return float(1e-10 * self.parameters(hidden) * (self.splits.train.shape[1] + 30) * self.training.max_iter)

    def train(self, hidden: int, splits: Ints, keys: Keys) -> tuple[Floats, Floats]:
        """The weights and outcomes of one network for each key, trained on the split beside it."""
        weights = np.empty((len(keys), self.parameters(hidden)))
        outcomes = np.empty((len(keys), 2))
        data = (
            self.inputs,
            self.targets,
            self.splits.train,
            self.splits.train_sizes,
            self.input_units,
            self.target_units,
        )
        options = self.training.output == "softmax", self.training.decay, self.training.max_iter, self.training.tol
        network_training.train(*data, splits, keys, hidden, *options, weights, outcomes)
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
    """(networks, rows, outputs), in the targets' units; log odds for softmax outputs."""
    input_units, target_units = units
    outputs = np.empty((len(weights), rows.shape[1], target_units.shape[2]))
    network_training.predict(inputs, rows, input_units, splits, hidden, weights, outputs)
    outputs *= target_units[splits, None, network_training.SCALE]
    outputs += target_units[splits, None, network_training.CENTRE]
    return outputs


def answers(outputs: Floats, classify: bool, output: str) -> Floats:
    """Values or class indices, from outputs."""
    if not classify:
        return outputs[..., 0]
    chosen = outputs.argmax(axis=-1) if outputs.shape[-1] > 1 else outputs[..., 0] > (0.5 if output == "linear" else 0)
    return np.asarray(chosen, np.float64)
