"""The sequence of bootstrap tests behind a model confidence set."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastmcp._core import memory
from fastmcp._core.checks import Floats, Ints
from fastmcp._core.interrupts import abandonable, check_stop, stoppable
from fastmcp._core.pieces import run_pieces
from fastmcp.kernels.models import confidence_set as kernels
from fastmcp.kernels.simd import lanes

_ROUNDING = 1e-14  # of the size of a model's losses
_TIE = 1e-9  # of a statistic


class Steps(NamedTuple):
    order: Ints  # the models as they are eliminated, and last the one that is left
    pvalues: Floats  # of the test at each step


@dataclass(frozen=True)
class Resampled:
    """Mean losses and their bootstrap."""

    means: Floats  # less the lowest
    rounding: Floats  # how far rounding may have moved each mean
    deviations: Floats  # (models, batches, WIDTH), and 0 past the last resample
    resamples: int
    n_jobs: int

    @classmethod
    def of(cls, losses: Floats, resamples: int, size: int, stationary: bool, key: int, n_jobs: int) -> "Resampled":
        """Bootstrap (models, rows) losses, whose squares must not overflow, in blocks of `size` rows."""
        models, rows = losses.shape
        batches = math.ceil(resamples / lanes.WIDTH)
        padded = math.ceil(models / kernels.MODELS_AT_ONCE) * kernels.MODELS_AT_ONCE
        memory.require("a bootstrap of this size", 8 * padded * (rows + 3 * resamples + 8 * models))
        # Only differences count, and those from the best model lose no digits to a wild one.
        centred = np.zeros((padded, rows))
        np.subtract(losses, losses[losses.mean(axis=1).argmin()], out=centred[:models])
        means = centred.mean(axis=1)
        centred -= means[:, None]
        deviations = np.empty((padded, batches, lanes.WIDTH))
        seconds = rows * (2e-8 + 1e-9 * padded)

        def work(piece: slice) -> None:
            arguments = centred, key, size, stationary, piece.start, piece.stop, deviations
            stoppable((piece.stop - piece.start) * seconds, kernels.resample, *arguments)

        threads = memory.threads_that_fit("a bootstrap of these rows", lanes.WIDTH * rows, n_jobs)
        run_pieces(work, batches, seconds, threads)
        deviations.reshape(padded, -1)[:, resamples:] = 0.0
        return cls(means[:models], _ROUNDING * np.abs(losses).mean(axis=1), deviations[:models], resamples, n_jobs)

    def by_range(self) -> Steps:
        """T = max |t_ij| over the models that are left, and the worse model of that pair goes."""
        models = len(self.means)
        squares = np.zeros((models, models))
        self._for_each_model(kernels.pair_squares, (self.deviations,), squares)
        gaps, rounding = self.means[:, None] - self.means, self.rounding[:, None] + self.rounding
        statistics, weights = self._studentised(gaps, squares, rounding)
        ranked = abandonable(1e-7 * statistics.size, lambda: np.argsort(-statistics.ravel(), kind="stable"))
        worse, better = np.divmod(ranked, models)
        pairs = np.empty(models - 1, np.int64)
        kernels.range_order(worse, better, pairs)
        order = np.append(worse[pairs], better[pairs[-1]])
        # The sets are nested, so each one's maximum is the next one's, or that of a pair with the model between them.
        largest = np.zeros(self.deviations.shape)
        self._for_each_model(kernels.largest_pairs, (self.deviations[order], weights[np.ix_(order, order)]), largest)
        pvalues = np.empty(models - 1)
        for step in reversed(range(models - 1)):
            np.maximum(largest[step], largest[step + 1], out=largest[step])
            pvalues[step] = self._pvalue(statistics.flat[ranked[pairs[step]]], largest[step])
        return Steps(order, pvalues)

    def by_max(self) -> Steps:
        """T = max t_i, of each model against the mean of those that are left, and that model goes."""
        left, order, pvalues = np.arange(len(self.means)), [], []
        mean = np.empty(self.deviations.shape[1:])
        while len(left) > 1:
            check_stop()
            squares, largest = np.empty(len(left)), np.full(mean.shape, -np.inf)
            kernels.squares_about_mean(self.deviations, left, mean, squares)
            means, rounding = self.means[left], self.rounding[left]
            statistics, weights = self._studentised(means - means.mean(), squares, rounding + rounding.mean())
            kernels.largest_above_mean(self.deviations, left, mean, weights, largest)
            worst = statistics.argmax()
            order.append(left[worst])
            pvalues.append(self._pvalue(statistics[worst], largest))
            left = left[left != left[worst]]
        return Steps(np.append(order, left), np.array(pvalues))

    def _for_each_model(self, kernel: Callable[..., None], inputs: tuple[Floats, ...], out: Floats) -> None:
        seconds = 2e-10 * self.deviations.size

        def work(piece: slice) -> None:
            stoppable((piece.stop - piece.start) * seconds, kernel, *inputs, piece.start, piece.stop, out)

        run_pieces(work, len(self.means), seconds, self.n_jobs)

    def _studentised(self, gaps: Floats, squares: Floats, rounding: Floats) -> tuple[Floats, Floats]:
        """The statistics, and one over their standard errors. A constant gap gives 0 or infinity, and weighs 0."""
        errors = np.sqrt(squares / self.resamples)
        varies = errors > rounding
        weights = varies / np.where(varies, errors, 1.0)
        statistics = np.where(varies, gaps * weights, np.copysign(np.inf, gaps))
        return np.where(np.abs(gaps) > rounding, statistics, 0.0), weights

    def _pvalue(self, statistic: float, resampled: Floats) -> float:
        """The proportion of resamples above the statistic. A tie, as losses of 0 and 1 often give, counts half."""
        if statistic <= 0:  # equal means are no evidence at all
            return 1.0
        values = resampled.reshape(-1)[: self.resamples]
        above = np.count_nonzero(values > statistic * (1 + _TIE)) + np.count_nonzero(values > statistic * (1 - _TIE))
        return float(above / (2 * self.resamples))
