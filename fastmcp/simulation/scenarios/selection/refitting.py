"""The excess risk of each choice, once it is refitted to all of its replicate's rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmcp._core import checks, seeds
from fastmcp._core.checks import Floats, Ints
from fastmcp._core.seeds import Purpose
from fastmcp.data.dataset import Splits, copy_of
from fastmcp.data.frames import is_frame
from fastmcp.data.tasks import REGRESSION
from fastmcp.models.column_tree import ColumnTree
from fastmcp.models.family import Family, LeastSquares, lent_to
from fastmcp.models.polynomial import Polynomial
from fastmcp.simulation.engine.attempts import blaming
from fastmcp.simulation.engine.batches import positions
from fastmcp.simulation.scenarios.selection.choosing import NO_CHOICE
from fastmcp.simulation.scenarios.selection.modelling import Sample
from fastmcp.simulation.scenarios.selection.regression import Regression, UniformInputs
from fastmcp.simulation.scenarios.selection.risk import Risk
from fastmcp.simulation.scenarios.selection.samples import Drawn, Generated
from fastmcp.simulation.scenarios.selection.shared_fits import Fitted

_TEST_VALUES_AT_ONCE = 2**18


def fewest_nodes(source: Regression, family: Family, least_squares: LeastSquares | None) -> Risk:
    """The source's risk, on as few points as are exact for the family's models."""
    if isinstance(least_squares, ColumnTree):
        return source.risk.for_planes()
    if least_squares and isinstance(family, Polynomial) and isinstance(source, UniformInputs):
        return source.risk.for_polynomials(family.degrees[-1], *source.bounds[0])
    return source.risk


def _of_choices(by_model: Floats, choices: Ints) -> Floats:
    return np.where(choices == NO_CHOICE, np.inf, np.take_along_axis(by_model, choices, axis=1))


@dataclass(frozen=True)
class Refits:
    """Refits the chosen models, and measures them against the truth or on generated test sets."""

    against: Risk | Generated
    lowest_risk: float = 0.0

    def risks(self, sample: Sample, choices: Ints, fitted: Fitted | None) -> Floats:
        """The excess risk of each choice, (replicates, rules). It is infinite where there is no choice."""
        if fitted:
            return _of_choices(fitted.risks, choices)
        if isinstance(self.against, Risk):
            risks = self._against_the_truth(self.against, sample, choices)
        elif self.against.n:
            risks = self._on_test_sets(self.against, sample, choices)
        else:
            return np.full(choices.shape, np.nan)
        return np.where(np.isnan(risks), np.inf, risks)

    def _against_the_truth(self, risk: Risk, sample: Sample, choices: Ints) -> Floats:
        """A kernel measures polynomials in one input. Whatever it leaves as NaN is refitted by the family."""
        family, drawn = sample.experiment.family, sample.drawn
        risks = np.full(choices.shape, np.nan)
        if type(family) is Polynomial and sample.is_stack and drawn.X.shape[2] == 1:
            risks = _of_choices(risk.of_polynomials(drawn.X[:, :, 0], drawn.y, family.degrees), choices)
        if (unknown := np.isnan(risks)).any():
            left = np.where(unknown, choices, NO_CHOICE)
            np.copyto(risks, self._of_sample(sample, drawn, None, left), where=unknown)
        return risks

    def _on_test_sets(self, source: Generated, sample: Sample, choices: Ints) -> Floats:
        replicates = sample.drawn.replicates
        inputs = math.prod(sample.drawn.X.shape[2:]) if sample.is_stack else 1
        at_once = source.largest_batch() or 1 + _TEST_VALUES_AT_ONCE // (source.n * inputs)
        risks = np.empty(choices.shape)
        for start in range(0, len(replicates), at_once):
            for tests in source.draw(sample.key, replicates[start : start + at_once]):
                own = positions(tests.replicates, replicates)
                risks[own] = self._of_sample(sample, sample.drawn.take(tests.replicates), tests, choices[own])
        return risks

    def _of_sample(self, sample: Sample, drawn: Drawn, tests: Drawn | None, choices: Ints) -> Floats:
        """The risks in some of the sample's replicates. A model that several rules chose is refitted once."""
        keys = seeds.child(sample.keys[positions(drawn.replicates, sample.drawn.replicates)], Purpose.REFIT)
        risks = np.full(choices.shape, np.inf)
        for model in np.unique(choices[choices != NO_CHOICE]).tolist():
            chose = choices == model
            if sample.is_stack and (tests is None or tests.in_arrays):
                sets = np.flatnonzero(chose.any(axis=1))
                found = np.empty(len(choices))
                found[sets] = self._stacked(sample.experiment.family, model, drawn, tests, sets, keys[sets])
                np.copyto(risks, found[:, None], where=chose)
            else:
                with blaming(drawn.replicates.start):
                    family, task = sample.experiment.family, sample.experiment.task
                    data = family.read(drawn.X[0], drawn.y[0], task) if sample.is_stack else sample.data
                    fit = family.fit(model, lent_to(family, data), int(keys[0]), 1)
                    risks[chose] = self._alone(fit.predict, drawn, tests, task)
        return risks

    def _stacked(
        self, family: Family, model: int, drawn: Drawn, tests: Drawn | None, sets: Ints, keys: seeds.Keys
    ) -> Any:
        """One model's risk on some data sets of a stack. The nodes or the test sets follow them, as test rows."""
        X, y = drawn.X[sets], drawn.y[sets]
        if tests is None:
            assert isinstance(self.against, Risk)
            new_X, new_y = self.against.nodes[None], self.against.truth[None]
        else:
            new_X, new_y = tests.X[sets], checks.floats("y", tests.y[sets])
        rows = np.arange(y.size + new_y.size, dtype=np.uint32)
        tested = np.broadcast_to(rows[y.size :].reshape(new_y.shape), (len(sets), new_y.shape[1]))
        inputs = np.concatenate([each.reshape(-1, *each.shape[2:]) for each in (X, new_X)])
        both = family.read(inputs, np.concatenate([y.ravel(), new_y.ravel()]), REGRESSION)
        predictions = family.fit_and_predict(model, both, Splits.of(rows[: y.size].reshape(y.shape), tested), keys)
        if isinstance(self.against, Risk):
            return self.against.distance(predictions)
        with np.errstate(over="ignore", invalid="ignore"):
            return np.square(predictions - new_y).mean(axis=1) - self.lowest_risk

    def _alone(self, predict: Callable[[Any], Any], drawn: Drawn, tests: Drawn | None, task: str) -> Any:
        if tests is None:
            assert isinstance(self.against, Risk)
            named_design = is_frame(drawn.X[0])
            return self.against.distance(predict(copy_of(drawn.X[0] if named_design else self.against.nodes)))
        predicted, truth = predict(copy_of(tests.X[0])), np.ravel(tests.y[0])
        return np.mean(np.square(predicted - truth) if task == REGRESSION else predicted != truth) - self.lowest_risk
