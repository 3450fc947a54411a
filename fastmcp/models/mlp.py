"""Networks with one tanh hidden layer."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from fastmcp._core import checks, memory, seeds
from fastmcp._core.checks import Flags, Floats, Ints
from fastmcp._core.registry import overrides
from fastmcp._core.results import Report, Result, Table
from fastmcp._core.seeds import Keys
from fastmcp._core.threads import cut_into_pieces, map_on_threads, run_pieces, slices
from fastmcp.data.dataset import Dataset, Splits, read_known_targets, read_new_inputs
from fastmcp.data.losses import PROBABILITIES, Loss
from fastmcp.data.pairing import paired
from fastmcp.data.tasks import CLASSIFICATION, TASKS, task_of
from fastmcp.kernels.models import network_training
from fastmcp.kernels.simd import lanes
from fastmcp.models.coded import coded, takes_levels
from fastmcp.models.family import (
    FAMILIES,
    Family,
    Status,
    Statuses,
    ascending_sizes,
    available_if,
    bypasses_fit,
    scores_predictions,
    with_only,
)
from fastmcp.models.linear import targets_of
from fastmcp.models.network_trainer import MOST_UNITS, Trainer, Training, answers, apply
from fastmcp.models.virtual_network import left_out_outputs


@dataclass(frozen=True, eq=False, repr=False)
class Networks(Result):
    """Trained networks, one for each restart. `best()` is a single one, and its results lack that axis."""

    hidden: int
    classes: NDArray[Any] | None
    loss: Any  # on the training rows: the mean squared error in y's units, or the mean cross-entropy
    iterations: Any
    _standard_loss: Floats  # (restarts,): `loss` itself may overflow or underflow
    _weights: Floats  # (restarts, parameters), as in kernels/models/network.py
    _units: tuple[Floats, Floats]
    _training: Training
    _input_names: tuple[Hashable, ...] | None

    @property
    def diverged(self) -> Any:
        """Which restarts diverged. Their loss and their outputs are NaN."""
        return np.isnan(self.loss)

    def best(self) -> "Networks":
        """The restart with the lowest training loss."""
        if np.all(self.diverged):
            raise ArithmeticError(f"every restart with {self.hidden} hidden units diverged")
        return self._restart(int(np.nanargmin(self._standard_loss)))

    def _restart(self, at: int) -> "Networks":
        loss, iterations = np.ravel(self.loss)[at], np.ravel(self.iterations)[at]
        return replace(
            self,
            loss=loss,
            iterations=iterations,
            _standard_loss=self._standard_loss[[at]],
            _weights=self._weights[[at]],
        )

    def outputs(self, X: Any) -> Floats:
        """(restarts, rows, outputs): linear outputs, or log odds. Two classes have one, for the second class."""
        inputs = read_new_inputs(X, self._units[0].shape[2], self._input_names)
        rows, splits = np.arange(len(inputs), dtype=np.uint32)[None], np.zeros(len(self._weights), np.int64)
        outputs = apply(inputs, rows, self._units, splits, self.hidden, self._weights)
        outputs[np.ravel(self.diverged)] = np.nan
        return outputs.reshape(np.shape(self.loss) + outputs.shape[1:])

    def predict(self, X: Any) -> NDArray[Any]:
        """(restarts, rows): values in y's units, or classes. A diverged restart gives NaN, or None."""
        return self._answers(self.outputs(X))

    @available_if(lambda self: self.classes is not None)
    def decision_function(self, X: Any) -> Floats:
        """(restarts, rows, classes): the outputs. For two classes (restarts, rows), above 0 for the second."""
        outputs = self.outputs(X)
        threshold = 0.5 if self._training.output == "linear" else 0.0
        return outputs if outputs.shape[-1] > 1 else outputs[..., 0] - threshold

    @available_if(lambda self: self._training.output == "softmax")
    def predict_proba(self, X: Any) -> Floats:
        """(restarts, rows, classes), from softmax outputs."""
        outputs = self.outputs(X)
        log_odds = outputs if outputs.shape[-1] > 1 else np.concatenate([np.zeros_like(outputs), outputs], axis=-1)
        return np.asarray(special.softmax(log_odds, axis=-1))

    def leave_one_out(self, X: Any, y: Any) -> NDArray[Any]:
        """See `virtual_loo`."""
        X, y = paired(X=X, y=y)
        input_units, target_units = self._units
        inputs = read_new_inputs(X, input_units.shape[2], self._input_names)
        indicated = self.classes if target_units.shape[2] > 1 else None  # two classes have one output
        targets = targets_of(read_known_targets(y, len(inputs), self.classes), indicated)
        weights = np.where(np.reshape(self.diverged, (-1, 1)), np.nan, self._weights)
        outputs = left_out_outputs(weights, self.hidden, self._training, self._units, inputs, targets)
        return self._answers(outputs.reshape(np.shape(self.loss) + targets.shape))

    def _answers(self, outputs: Floats) -> NDArray[Any]:
        values = answers(outputs, self.classes is not None, self._training.output)
        if self.classes is None:
            return values
        labels = self.classes[values.astype(np.intp)]
        return np.where(self.diverged[..., None], np.array(None), labels) if np.any(self.diverged) else labels

    def _table(self) -> Table:
        columns = {name: np.ravel(getattr(self, name)) for name in ("loss", "iterations", "diverged")}
        return {"restart": np.arange(len(self._weights))} | columns

    def _report(self) -> Report:
        return [f"Networks with {self.hidden} tanh units and {self._training.output} output", self._table()]


@FAMILIES.add
@takes_levels
@dataclass(frozen=True, init=False)
class MLP(Family):
    """Networks by number of hidden units, such as `MLP(range(1, 11))`. The options are those of `train_mlp`.

    A split's score is the mean over the restarts, without the lowest and the highest. The refitted model is
    the restart with the lowest training loss.
    """

    name = "mlp"
    complexity = "hidden units"

    hidden: tuple[int, ...]
    training: Training

    def __init__(
        self,
        hidden: Iterable[int] = range(1, 11),
        *,
        restarts: int = 10,
        output: str = "linear",
        decay: float = 0.0,
        max_iter: int = 200,
        tol: float = 1e-5,
    ) -> None:
        vars(self)["hidden"] = ascending_sizes("hidden", hidden, 1, MOST_UNITS)
        vars(self)["training"] = Training(restarts, output, decay, max_iter, tol)

    @property
    def labels(self) -> tuple[int, ...]:
        return self.hidden

    def usual_task(self) -> str | None:
        return CLASSIFICATION if self.training.output == "softmax" else None

    def may_give(self, method: str) -> bool:
        return method != PROBABILITIES or self.training.output == "softmax"

    def check(self, data: Dataset, fewest_rows: int) -> None:
        self.training.check(data)
        if fewest_rows < 2:
            raise ValueError(f"too few points for a network: it needs 2, but a training set has {fewest_rows}")

    def _starts(self, hidden: int, keys: Keys, piece: slice) -> tuple[Ints, Keys]:
        """The split and the key of some of the networks, which are numbered split by split."""
        splits, restarts = np.divmod(np.arange(piece.start, piece.stop), self.training.restarts)
        return splits, seeds.child(keys[splits], hidden, restarts.astype(np.uint64))

    @scores_predictions
    def score(
        self, data: Dataset, splits: Splits, loss: Loss, keys: Keys, n_jobs: int | None
    ) -> tuple[Floats, Statuses]:
        batches = slices(len(keys), splits.at_once)
        scored = [self._score_batch(data, splits.take(batch), loss, keys[batch], n_jobs) for batch in batches]
        values, status = zip(*scored, strict=True)
        return np.concatenate(values), np.concatenate(status)

    @bypasses_fit
    def score_some(
        self, models: Ints, data: Dataset, splits: Splits, loss: Loss, keys: Keys, n_jobs: int | None
    ) -> tuple[Floats, Statuses]:
        return with_only(self, "hidden", models).score(data, splits, loss, keys, n_jobs)

    def _score_batch(
        self, data: Dataset, splits: Splits, loss: Loss, keys: Keys, n_jobs: int | None
    ) -> tuple[Floats, Statuses]:
        networks = len(keys) * self.training.restarts
        memory.require("scoring this many models, splits and restarts", 26 * len(self.hidden) * networks)
        trainer = Trainer(data, splits, self.training)
        n_jobs = trainer.threads(self.hidden[-1], n_jobs)
        losses = np.full((len(self.hidden), networks), np.nan)

        def work(model_and_piece: tuple[int, slice]) -> None:
            model, piece = model_and_piece
            at, starts = self._starts(self.hidden[model], keys, piece)
            weights, outcomes = trainer.train(self.hidden[model], at, starts)
            outputs = trainer.test(self.hidden[model], at, weights)
            finite: Flags = np.isfinite(outcomes[:, network_training.LOSS]) & np.isfinite(outputs).all(axis=(1, 2))
            predictions = answers(outputs[finite], data.classes is not None, self.training.output)
            losses[model, piece][finite] = loss.on_splits(data, splits.take(at[finite]), predictions[:, None])[:, 0]

        by_model = [
            cut_into_pieces(networks, trainer.seconds_each(hidden), n_jobs, lanes.WIDTH, len(self.hidden))
            for hidden in self.hidden
        ]
        largest_first = [(model, piece) for model, own in enumerate(by_model) for piece in own][::-1]
        map_on_threads(work, largest_first, n_jobs)
        by_split = losses.reshape(len(self.hidden), len(keys), -1).swapaxes(0, 1)
        status = np.where(np.isnan(by_split).any(axis=2), Status.DIVERGED, Status.OK)
        return mean_without_extremes(by_split), status.astype(np.uint8)

    def _score_one(
        self, model: int, train: Dataset, test: Dataset, loss: Loss, key: int, n_jobs: int | None
    ) -> tuple[float, int]:
        if overrides(self, "fit"):
            return super()._score_one(model, train, test, loss, key, n_jobs)
        networks = self.train(self.hidden[model], train, key, n_jobs)
        losses = np.full(np.size(networks.loss), np.nan)
        for restart in np.flatnonzero(~networks.diverged):
            losses[restart] = loss.of_model(networks._restart(int(restart)), test)
        return float(mean_without_extremes(losses)), Status.DIVERGED if np.isnan(losses).any() else Status.OK

    def _train_restarts(self, trainer: Trainer, hidden: int, keys: Keys, n_jobs: int | None) -> tuple[Floats, Floats]:
        networks = len(keys) * self.training.restarts
        memory.require("keeping the weights of this many restarts", 8 * networks * trainer.parameters(hidden))
        threads = trainer.threads(hidden, n_jobs)
        weights, outcomes = np.empty((networks, trainer.parameters(hidden))), np.empty((networks, 2))

        def work(piece: slice) -> None:
            weights[piece], outcomes[piece] = trainer.train(hidden, *self._starts(hidden, keys, piece))

        run_pieces(work, networks, trainer.seconds_each(hidden), threads, lanes.WIDTH)
        return weights, outcomes

    def train(self, hidden: int, data: Dataset, key: int, n_jobs: int | None) -> Networks:
        _, data = coded(self, data)
        rows = np.arange(len(data.y))[None]
        trainer = Trainer(data, Splits.of(rows, rows), self.training)
        weights, outcomes = self._train_restarts(trainer, hidden, np.array([key], np.uint64), n_jobs)
        standard_loss = outcomes[:, network_training.LOSS]
        with np.errstate(over="ignore"):
            loss = standard_loss * trainer.target_units[0, network_training.SCALE, 0] ** 2
        iterations = outcomes[:, network_training.ITERATIONS].astype(int)
        units = trainer.input_units, trainer.target_units
        return Networks(
            hidden, data.classes, loss, iterations, standard_loss, weights, units, self.training, data.input_names
        )

    def fit(self, model: int, data: Dataset, key: int, n_jobs: int | None) -> Networks:
        return self.train(self.hidden[model], data, key, n_jobs).best()

    @bypasses_fit
    def fit_and_predict(self, model: int, data: Dataset, splits: Splits, keys: Keys) -> NDArray[Any]:
        trainer = Trainer(data, splits, self.training)
        each = np.arange(len(keys))
        weights, outcomes = self._train_restarts(trainer, self.hidden[model], keys, 1)
        best = np.nan_to_num(outcomes[:, network_training.LOSS], nan=np.inf).reshape(len(keys), -1).argmin(axis=1)
        outputs = trainer.test(self.hidden[model], each, weights[each * self.training.restarts + best])
        return data.decoded(answers(outputs, data.classes is not None, self.training.output))


def mean_without_extremes(losses: Floats) -> Floats:
    """Along the last axis: leave out NaN and then, of three or more, the lowest and the highest."""
    ordered, counts = np.sort(losses), np.count_nonzero(~np.isnan(losses), axis=-1, keepdims=True)
    positions, trimmed = np.arange(losses.shape[-1]), counts >= 3
    kept = (positions >= trimmed) & (positions < counts - trimmed)
    means: Floats = np.where(kept, ordered, 0.0).sum(axis=-1) / np.where(kept.any(axis=-1), kept.sum(axis=-1), np.nan)
    return means


def train_mlp(
    X: Any,
    y: Any,
    hidden: int,
    *,
    restarts: int = 10,
    output: str = "linear",
    decay: float = 0.0,
    max_iter: int = 200,
    tol: float = 1e-5,
    task: str | None = None,
    rng: seeds.Seed = None,
    n_jobs: int | None = None,
) -> Networks:
    """Train `restarts` networks with `hidden` tanh units from random starts, by L-BFGS.

    Inputs and targets are standardised, so their units do not matter.

    Parameters
    ----------
    output
        "linear" minimises the squared error, for classes against their indicators. "softmax" minimises the
        cross-entropy of classes.
    decay
        Adds decay times the sum of squared weights, biases aside, to the loss summed over the points.
    max_iter, tol
        A restart stops after `max_iter` gradients, or once ten of them gain less than the proportion `tol`.
    task
        "regression" or "classification". By default numbers are regressed on, and other values are classes.

    >>> import numpy as np
    >>> import fastmcp as fm
    >>> x = np.linspace(-1, 1, 60)
    >>> fm.train_mlp(x, np.sin(3 * x), hidden=5, rng=0).predict(x).shape
    (10, 60)
    """
    hidden = checks.count("hidden", hidden, most=MOST_UNITS)
    family = MLP([hidden], restarts=restarts, output=output, decay=decay, max_iter=max_iter, tol=tol)
    usual = task or family.usual_task() or task_of(y, most_coded=0)
    X, y = paired(X=X, y=y)
    data = family.read(X, y, usual if task is None else checks.one_of("task", task, TASKS))
    family.check(data, len(data.y))
    return family.train(hidden, data, seeds.key_of(rng), n_jobs)
