"""Least squares on subsets of a fixed design, whose factorisations all the replicates share."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastmcp._core.checks import Floats
from fastmcp._core.interrupts import check_stop, stoppable
from fastmcp.kernels.models import left_out
from fastmcp.models.column_tree import ColumnTree
from fastmcp.simulation.scenarios.selection.regression import FixedDesign

_MOST_VALUES = 2**22  # steps x rows
_LEAST_NOISE = 1e-7  # of the truth's size; with less, exact fits must be told from rounding


class Fitted(NamedTuple):
    """Every model's fit, as (replicates, models). A last axis of `losses` holds each row's, or only their mean."""

    losses: Floats  # of leave-one-out
    mean_squares: Floats  # of the residuals
    risks: Floats


@dataclass(frozen=True, eq=False)
class SharedFits:
    """The Gram-Schmidt steps of all the models, as `left_out.on_one_design` takes them."""

    tree: ColumnTree
    directions: Floats  # (steps, rows): the unit vector that each step adds
    inflations: Floats  # (steps, rows): 1 / (1 - leverage)
    true_projections: Floats  # of the true means on the directions
    squared_biases: Floats  # of each model
    leaves_one_out: bool  # whether no leverage is too near 1 for that

    @classmethod
    def of(cls, tree: ColumnTree, design: FixedDesign) -> "SharedFits | None":
        """None unless every fit is well determined."""
        steps, n = tree.steps, design.n
        noisy = max(1e-100, _LEAST_NOISE * np.abs(design.means).max()) < design.sd < 1e100
        if len(steps) * n > _MOST_VALUES or not noisy:
            return None
        columns = design.X[:, tree.columns].T
        columns = np.vstack([np.ones(n), columns - columns[:, :1]]) if tree.constant else columns
        directions, freedoms = np.empty((2, len(steps), n))
        biases, path = np.empty(len(tree.models)), np.empty((len(columns), n))
        for step, (depth, column, model, _) in enumerate(steps.tolist()):
            check_stop()
            earlier, own = path[: depth - 1], columns[column] / max(np.abs(columns[column]).max(), 1e-300)
            rest = _less_projection(own, earlier)
            if rest @ rest <= left_out.NEARLY_EXACT * (own @ own):
                return None
            directions[step] = path[depth - 1] = rest / np.sqrt(rest @ rest)
            freedoms[step] = 1 - np.square(path[:depth]).sum(axis=0)
            if model >= 0:
                biases[model] = np.square(_less_projection(design.means, path[:depth])).mean()
        inflations = 1 / np.maximum(freedoms, left_out.LEAST_FREEDOM)
        leaves_one_out = bool(freedoms.min() > left_out.LEAST_FREEDOM)
        return cls(tree, directions, inflations, directions @ design.means, biases, leaves_one_out)

    def fit(self, responses: Floats, squared: bool, by_row: bool) -> Fitted:
        count, n = responses.shape
        models = len(self.tree.models)
        means = np.empty((3, models, count))
        losses = np.empty((count, models, n if by_row else 0))
        design = self.tree.steps, self.directions, self.inflations, self.true_projections
        seconds = 1e-9 * (count + 16) * self.directions.size
        stoppable(seconds, left_out.on_one_design, responses, *design, squared, means, losses)
        mean_losses, mean_squares, risks = means
        risks += self.squared_biases[:, None]
        return Fitted(losses if by_row else mean_losses.T[:, :, None], mean_squares.T, risks.T)


def _less_projection(vector: Floats, basis: Floats) -> Floats:
    """The vector less its projection. A second pass makes it orthogonal to within rounding."""
    for _ in range(2):
        vector = vector - basis @ vector @ basis
    return vector
