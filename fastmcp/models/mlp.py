"""The family of networks with one tanh hidden layer."""

import copy
import itertools
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastmcp._core import checks, memory, seeds
from fastmcp._core.checks import Flags, Floats, Ints
from fastmcp._core.pieces import cut_into_pieces, run_pieces, slices
from fastmcp._core.registry import overrides
from fastmcp._core.seeds import Keys
from fastmcp._core.threads import map_on_threads
from fastmcp.data.dataset import Dataset, Splits
from fastmcp.data.losses import Loss
from fastmcp.data.metrics import Scorer
from fastmcp.data.pairing import paired
from fastmcp.data.tasks import CLASSIFICATION, TASKS, task_of
from fastmcp.kernels.models import network_training
from fastmcp.models.coded import coded, takes_levels
from fastmcp.models.family import FAMILIES, Family, Status, Statuses, ascending_sizes, bypasses_fit
from fastmcp.models.network_trainer import AUTO, MOST_UNITS, Trainer, Training, answers
from fastmcp.models.networks import Calibration, KnownOutputs, Networks

_REFIT_RESTARTS = 8  # with decay="auto"; the kernel trains so many small networks in the time of one


# Defaults that decay="auto" replaces. Their types tell them from the same values given on purpose.
class _UsualCount(int): ...


class _UsualName(str): ...


class _UsualNumber(float): ...


_RESTARTS, _OUTPUT, _TOL = _UsualCount(10), _UsualName("linear"), _UsualNumber(1e-5)


@FAMILIES.add
@takes_levels
@dataclass(frozen=True, init=False)
class MLP(Family):
    """Neural networks with one hidden layer, by its number of units.

    `MLP()` has the networks of Galindo, Pizarro-Junquera and Guerrero, and `MLP([2, 5, 10], decay="auto")` is tuned. A
    split's score is the mean over the restarts, without the lowest and the highest. The refitted model is the restart
    with the lowest training loss.

    Parameters
    ----------
    hidden
        The numbers of hidden units to try.
    restarts, output, max_iter, tol
        As in `train_mlp`. With decay="auto" the defaults are restarts=1, output="auto" and tol=3e-3, and the refit
        has at least 8 restarts.
    decay
        A number, as in `train_mlp`; a list of them; or "auto" for six from 10 to 0.01. Several are each tried at
        every size, and the labels are (hidden, decay), with the strongest decay first.

    References
    ----------
    Galindo, Pizarro-Junquera and Guerrero, Multiple comparison procedures for determining the optimal complexity of a
    model.

    Examples
    --------
    >>> import numpy as np
    >>> import fastmcp as fm
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> y = np.where(X[:, 0] * X[:, 1] > 0, "alike", "unlike")
    >>> model = fm.select_model(fm.MLP([2, 5, 10], decay="auto"), X, y, cv=5, rng=0).model
    >>> print(model.predict([[1, -1]]), model.predict_proba([[1, -1]]).round(1))
    ['unlike'] [[0. 1.]]
    """

    name = "mlp"
    complexity = "hidden units"

    hidden: tuple[int, ...]
    training: Training

    def __init__(
        self,
        hidden: Iterable[int] = range(1, 11),
        *,
        restarts: int = _RESTARTS,
        output: str = _OUTPUT,
        decay: float | Iterable[float] | str = 0.0,
        max_iter: int = 200,
        tol: float = _TOL,
    ) -> None:
        if isinstance(decay, str) and decay == AUTO:
            # Decay leaves fewer poor minima to restart from, and the last digits of the loss buy no test error.
            restarts = 1 if restarts is _RESTARTS else restarts
            tol = 3e-3 if tol is _TOL else tol
            output = AUTO if output is _OUTPUT else output
        vars(self)["hidden"] = ascending_sizes("hidden", hidden, 1, MOST_UNITS)
        vars(self)["training"] = Training(restarts, output, decay, max_iter, tol)
        if self.training.tries_decays:
            vars(self)["complexity"] = "hidden units and decay"

    @property
    def labels(self) -> tuple[Hashable, ...]:
        if self.training.tries_decays:
            return tuple(itertools.product(self.hidden, self.training.decays))
        return self.hidden

    def usual_task(self) -> str | None:
        return CLASSIFICATION if self.training.output == "softmax" else None

    def check(self, data: Dataset, fewest_rows: int) -> None:
        self.training.check(data)
        if fewest_rows < 2:
            raise ValueError(f"too few points for a network: it needs 2, but a training set has {fewest_rows}")

    def _single(self, model: int, least_restarts: int = 1) -> tuple[Self, int]:
        """The family with only the decay of the model at this position, and that model's size."""
        size, decay = divmod(model, len(self.training.decays))
        if not self.training.tries_decays:
            return self, self.hidden[size]
        single, restarts = copy.copy(self), max(self.training.restarts, least_restarts)
        vars(single)["training"] = replace(self.training, decay=self.training.decays[decay], restarts=restarts)
        return single, self.hidden[size]

    def _for_refit(self, model: int) -> tuple[Self, int]:
        return self._single(model, _REFIT_RESTARTS if self.training.decay == AUTO else 1)

    def _starts(self, hidden: int, keys: Keys, decays: Floats, piece: slice) -> tuple[Ints, Keys, Floats]:
        """The split, key and decay of some of the networks, which are numbered by decay, split and restart.

        Every decay has the same starts, so that chance blurs their comparison less.
        """
        shape = len(decays), len(keys), self.training.restarts
        at, splits, restarts = np.unravel_index(np.arange(piece.start, piece.stop), shape)
        return splits.copy(), seeds.child(keys[splits], hidden, restarts.astype(np.uint64)), decays[at]

    def _scores_in_batches(self, data: Dataset, loss: Loss) -> bool:
        has_probabilities = self.training.for_task(data.task).output == "softmax"
        return not loss.needs_model or (has_probabilities and not isinstance(loss, Scorer))

    @bypasses_fit
    def score(
        self, data: Dataset, splits: Splits, loss: Loss, keys: Keys, n_jobs: int | None
    ) -> tuple[Floats, Statuses]:
        return MLP.score_some(self, np.arange(len(self.labels)), data, splits, loss, keys, n_jobs)

    @bypasses_fit
    def score_some(
        self, models: Ints, data: Dataset, splits: Splits, loss: Loss, keys: Keys, n_jobs: int | None
    ) -> tuple[Floats, Statuses]:
        if not self._scores_in_batches(data, loss):
            return super().score_some(models, data, splits, loss, keys, n_jobs)
        batches = slices(len(keys), splits.at_once)
        scored = [self._score_batch(models, data, splits.take(batch), loss, keys[batch], n_jobs) for batch in batches]
        values, status = zip(*scored, strict=True)
        return np.concatenate(values), np.concatenate(status)

    def _score_batch(
        self, models: Ints, data: Dataset, splits: Splits, loss: Loss, keys: Keys, n_jobs: int | None
    ) -> tuple[Floats, Statuses]:
        """`score_some` for one batch of splits. Networks of one size share the kernel's lanes, whatever the decay."""
        networks = len(keys) * self.training.restarts
        memory.require("scoring this many models, splits and restarts", 26 * len(models) * networks)
        trainer = Trainer(data, splits, self.training)
        sizes, decay_at = np.divmod(models, len(self.training.decays))
        model_decays = np.take(self.training.decays, decay_at)
        decays = {self.hidden[size]: model_decays[sizes == size] for size in np.unique(sizes)}
        losses = {hidden: np.full(len(own) * networks, np.nan) for hidden, own in decays.items()}
        n_jobs = trainer.threads(max(decays), n_jobs)

        def work(size_and_piece: tuple[int, slice]) -> None:
            hidden, piece = size_and_piece
            own_splits, starts, own_decays = self._starts(hidden, keys, decays[hidden], piece)
            weights, outcomes = trainer.train(hidden, own_splits, starts, own_decays)
            outputs = trainer.test(hidden, own_splits, weights)
            finite: Flags = np.isfinite(outcomes[:, network_training.LOSS]) & np.isfinite(outputs).all(axis=(1, 2))
            tested = splits.take(own_splits[finite])
            losses[hidden][piece][finite] = _test_losses(data, tested, loss, outputs[finite], trainer.training.output)

        pieces = [
            (hidden, piece)
            for hidden, own in losses.items()
            for piece in cut_into_pieces(
                len(own), trainer.seconds_each(hidden), n_jobs, trainer.at_once(hidden), len(losses)
            )
        ]
        map_on_threads(work, pieces[::-1], n_jobs)  # the largest first
        by_split = np.concatenate(list(losses.values())).reshape(len(models), len(keys), -1).swapaxes(0, 1)
        status = np.where(np.isnan(by_split).any(axis=2), Status.DIVERGED, Status.OK)
        return mean_without_extremes(by_split), status.astype(np.uint8)

    def _score_one(
        self, model: int, train: Dataset, test: Dataset, loss: Loss, key: int, n_jobs: int | None
    ) -> tuple[float, int]:
        if overrides(self, "fit"):
            return super()._score_one(model, train, test, loss, key, n_jobs)
        single, hidden = self._single(model)
        networks = single.train(hidden, train, key, n_jobs)
        losses = np.full(np.size(networks.loss), np.nan)
        for restart in np.flatnonzero(~networks.diverged):
            losses[restart] = loss.of_model(networks._restart(int(restart)), test)
        return float(mean_without_extremes(losses)), Status.DIVERGED if np.isnan(losses).any() else Status.OK

    def _train_restarts(self, trainer: Trainer, hidden: int, keys: Keys, n_jobs: int | None) -> tuple[Floats, Floats]:
        networks, decays = len(keys) * self.training.restarts, np.array(self.training.decays)
        memory.require("keeping the weights of this many restarts", 8 * networks * trainer.parameters(hidden))
        threads = trainer.threads(hidden, n_jobs)
        weights, outcomes = np.empty((networks, trainer.parameters(hidden))), np.empty((networks, 2))

        def work(piece: slice) -> None:
            weights[piece], outcomes[piece] = trainer.train(hidden, *self._starts(hidden, keys, decays, piece))

        run_pieces(work, networks, trainer.seconds_each(hidden), threads, trainer.at_once(hidden))
        return weights, outcomes

    def train(self, hidden: int, data: Dataset, key: int, n_jobs: int | None) -> Networks:
        if self.training.tries_decays:
            raise ValueError("a network is trained with one decay; to choose among several, give select_model an MLP")
        _, data = coded(self, data)
        rows = np.arange(len(data.y))[None]
        trainer = Trainer(data, Splits.of(rows, rows), self.training)
        weights, outcomes = self._train_restarts(trainer, hidden, np.array([key], np.uint64), n_jobs)
        standard_loss = outcomes[:, network_training.LOSS]
        with np.errstate(over="ignore"):
            loss = standard_loss * trainer.target_units[0, network_training.SCALE, 0] ** 2
        iterations = outcomes[:, network_training.ITERATIONS].astype(int)
        training, calibration = trainer.training, None
        if data.classes is not None and training.output == "linear":
            calibration = Calibration.of(data, hidden, training, key)
        return Networks(
            hidden,
            data.classes,
            loss,
            iterations,
            standard_loss,
            weights,
            (trainer.input_units, trainer.target_units),
            training,
            data.input_names,
            calibration,
        )

    def fit(self, model: int, data: Dataset, key: int, n_jobs: int | None) -> Networks:
        single, hidden = self._for_refit(model)
        best = single.train(hidden, data, key, n_jobs).best()
        if self.training.decay == AUTO and best._training.output == "softmax":
            # A decay that is chosen for its error rate may leave the softmax much too sure, or too unsure.
            return replace(best, _calibration=Calibration.of(data, hidden, best._training, key))
        return best

    @bypasses_fit
    def fit_and_predict(self, model: int, data: Dataset, splits: Splits, keys: Keys) -> NDArray[Any]:
        single, hidden = self._for_refit(model)
        trainer = Trainer(data, splits, single.training)
        each = np.arange(len(keys))
        weights, outcomes = single._train_restarts(trainer, hidden, keys, 1)
        best = np.nan_to_num(outcomes[:, network_training.LOSS], nan=np.inf).reshape(len(keys), -1).argmin(axis=1)
        outputs = trainer.test(hidden, each, weights[each * single.training.restarts + best])
        return data.decoded(answers(outputs, data.classes is not None, trainer.training.output))


def _test_losses(data: Dataset, splits: Splits, loss: Loss, outputs: Floats, output: str) -> Floats:
    """The loss of one network on each split, from its outputs on the padded test rows."""
    if not loss.needs_model:
        return loss.on_splits(data, splits, answers(outputs, data.classes is not None, output)[:, None])[:, 0]
    tests = (data.take(rows) for _, rows in splits.pairs())
    return np.array(
        [loss.of_model(KnownOutputs(own[: len(test.y)]), test) for own, test in zip(outputs, tests, strict=True)]
    )


def mean_without_extremes(losses: Floats) -> Floats:
    """The mean along the last axis, without NaN and, where three or more remain, without the lowest and highest."""
    ordered, positions = np.sort(losses), np.arange(losses.shape[-1])  # NaN sorts last
    counts = np.count_nonzero(~np.isnan(losses), axis=-1, keepdims=True)
    trimmed = np.where(counts >= 3, 1, 0)  # at each end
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
    X, y
        The inputs, shaped (rows, inputs) or (rows,), and a number or a class for each row.
    hidden
        The number of hidden units.
    restarts
        How many networks to train.
    output
        "linear" minimises the squared error, for classes against their indicators. "softmax" minimises the
        cross-entropy of classes. "auto" is "softmax" for classes, and otherwise "linear".
    decay
        Adds decay times the sum of squared weights, biases aside, to the loss summed over the points.
    max_iter, tol
        A restart stops after `max_iter` gradients, or once ten of them gain less than the proportion `tol`.
    task
        "regression" or "classification". By default numbers are regressed on, and other values are classes.
    rng
        A seed or a NumPy `Generator`.
    n_jobs
        The number of threads. By default all usable cores, unless joblib's `parallel_config` sets a number.

    Returns
    -------
    Networks
        One network for each restart. Its `best()` is the one with the lowest training loss.

    Examples
    --------
    >>> import numpy as np
    >>> import fastmcp as fm
    >>> x = np.linspace(-1, 1, 60)
    >>> fm.train_mlp(x, np.sin(3 * x), hidden=5, rng=0).predict(x).shape
    (10, 60)
    """
    hidden = checks.count("hidden", hidden, most=MOST_UNITS)
    family = MLP([hidden], restarts=restarts, output=output, decay=decay, max_iter=max_iter, tol=tol)
    if task is None:
        task = family.usual_task() or task_of(y, most_coded=0)
    X, y = paired(X=X, y=y)
    data = family.read(X, y, checks.one_of("task", task, TASKS))
    family.check(data, len(data.y))
    return family.train(hidden, data, seeds.key_of(rng), n_jobs)
