"""How often selection rules find the true model, and what their mistakes cost."""

import itertools
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastmcp._core import checks, seeds
from fastmcp._core.checks import Floats, Ints
from fastmcp._core.registry import overrides
from fastmcp._core.seeds import Keys, Purpose
from fastmcp._core.threads import cached_property
from fastmcp.data.dataset import Dataset, Splits
from fastmcp.data.pairing import paired
from fastmcp.data.resampling import KFold
from fastmcp.data.tasks import REGRESSION
from fastmcp.models.family import Family, Status
from fastmcp.models.polynomial import Polynomial
from fastmcp.selection.evaluation import Experiment, LossLike
from fastmcp.selection.evidence import Evidence
from fastmcp.selection.rules import Rule, UsersRule, choices_of, name_of, read_rule
from fastmcp.selection.scores import each_table
from fastmcp.simulation.engine.attempts import blaming
from fastmcp.simulation.engine.description import is_plain
from fastmcp.simulation.engine.scenario import SCENARIOS, Scenario, by_name, label_of
from fastmcp.simulation.engine.tally import Tally
from fastmcp.simulation.scenarios.errors import ErrorDistribution, ErrorsLike
from fastmcp.simulation.scenarios.regression import Regression

MOST_POINTS = 10**7
_NO_CHOICE = -1


class Replicate(NamedTuple):
    """`select_model(family, X, y, rule, rng=rng)`, with the scenario's options, repeats what the study did."""

    X: Any
    y: Any
    rng: int


@SCENARIOS.add
@dataclass(frozen=True, kw_only=True)
class SelectionScenario(Scenario):
    """Each replicate draws `n` points, scores the family, lets every rule choose, and refits each choice.

    Parameters
    ----------
    truth, x_range, sd, errors
        y = truth(x) + sd * error, with x uniform on (low, high), or on a list of such ranges for several inputs.
        `truth` is a function of an array of points, or a polynomial's ascending coefficients. `errors` is as in
        `PowerScenario`. The excess risk is the mean squared distance of the refitted model from the truth.
    generator, test_size, lowest_risk
        In place of those, a function of (rng, n) that returns X and y. The excess risk is then the mean squared
        error, or the error rate, on `test_size` fresh points, less `lowest_risk`.
    rules
        A sequence of what `select` takes as a rule, or a mapping from names.
    true_choice
        The label of the right model. Without it, `correct`, `under` and `over` are NaN.
    cv, loss, task
        As in `evaluate`.

    >>> import fastmcp as fm
    >>> cubic = fm.SelectionScenario(
    ...     truth=[0, -0.25, -0.5, 0.4], x_range=(-1, 3), n=160, sd=0.3, family=fm.Polynomial(), true_choice=3
    ... )
    >>> print(f"{fm.simulate(cubic, replicates=2000, rng=0).to_frame().correct[0]:.1f}")
    0.9
    """

    kind = "selection"
    row_heading, item_heading = "rule", "choice"
    measures = "correct", "under", "over", "failed_fits", "excess_risk"
    sampled_measure = "excess_risk"
    _error_measures = measures[1:]

    n: int
    family: Family
    truth: Any = None
    x_range: Any = (-1.0, 1.0)
    sd: float = 1.0
    errors: ErrorsLike = "normal"
    generator: Callable[[np.random.Generator, int], tuple[Any, Any]] | None = None
    test_size: int = 2000
    lowest_risk: float = 0.0
    rules: Any = ("occam",)
    true_choice: Hashable = None
    cv: Any = None
    loss: LossLike = None
    task: str | None = None
    _regression: Regression | None = field(init=False, repr=False, compare=False)
    _experiment: Experiment = field(init=False, repr=False, compare=False)
    _rules: dict[str, Rule] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if (self.truth is None) == (self.generator is None):
            raise ValueError("give either truth or generator")
        unused = ("x_range", "sd", "errors") if self.generator else ("test_size", "lowest_risk")
        for name in unused:
            if not np.array_equal(getattr(self, name), getattr(SelectionScenario, name)):
                raise ValueError(
                    f"{name} does not apply to a scenario with {'a generator' if self.generator else 'a truth'}"
                )
        if self.truth is not None and self.task not in (None, REGRESSION):
            raise ValueError(f"a truth is a regression function; for task={self.task!r} give a generator")
        rules = by_name("rules", self.rules, lambda rule: name_of(read_rule(rule)))
        regression = (
            None
            if self.generator
            else Regression.read(self.truth, self.x_range, self.sd, ErrorDistribution.read(self.errors))
        )
        vars(self).update(
            n=checks.count("n", self.n, 2, MOST_POINTS),
            test_size=checks.count("test_size", self.test_size, 2, MOST_POINTS),
            lowest_risk=checks.non_negative("lowest_risk", self.lowest_risk),
            _rules={name: read_rule(rule) for name, rule in rules.items()},
            rules=rules,
            _regression=regression,
        )
        self._rehearse()
        if regression:
            regression.distribution.warn_unless_standard(self.n)
        if self.true_choice is not None and self.true_choice not in self.family.labels:
            raise ValueError(f"true_choice {self.true_choice!r} is not among the family's {self.family.labels}")

    def _rehearse(self) -> None:
        """Set up the experiment on one data set, so that an impossible one is refused before any work."""
        X, y, key = self.replay(0, 0)
        experiment = Experiment.plan(self.family, y, self.cv, self.loss, REGRESSION if self._regression else self.task)
        data = self.family.read(X, y, experiment.task)
        splits = experiment.cv.splits(data, key)
        self.family.check(data, int(splits.train_sizes.min()))
        shape = len(self.family.labels), experiment.cv.repeats, len(splits.train) // experiment.cv.repeats
        stand_in = experiment.scores(np.random.default_rng(0).random(shape), np.zeros(shape, np.uint8), splits)
        for rule in self._rules.values():
            if shape[0] > 1 and not isinstance(rule, UsersRule):
                rule.choose(stand_in._evidence())  # raises if the design gives it too little to go on
        vars(self).update(_experiment=experiment, _fitted_rows=int(splits.train_sizes.sum()))

    @property
    def rows(self) -> tuple[str, ...]:
        return tuple(self._rules)

    @property
    def items(self) -> tuple[Hashable, ...]:
        return self.family.labels

    def _given(self) -> dict[str, Any]:
        errors = self._regression and self._regression.distribution.given
        return super()._given() | {"rules": list(self._rules.items()), "errors": errors, "cv": self._experiment.cv}

    def conditions(self) -> dict[str, Any]:
        if self._regression is None:
            return {"generator": getattr(self.generator, "__name__", "generator"), "n": self.n}
        return {"n": self.n, **self._regression.conditions()}

    def _settings(self) -> dict[str, Any]:
        design = {"cv": repr(self._experiment.cv)[:60], "loss": self._experiment.loss.name}
        return self._functions() | {"family": type(self.family).__name__, "models": self.family.labels} | design

    def _functions(self) -> dict[str, str]:
        """Fuller names than the conditions have for them."""
        if self._regression is None:
            return {"generator": label_of(self.generator, "generator")}
        truth = {"truth": label_of(self.truth, "function")} if isinstance(self.truth, partial) else {}
        return truth | {"errors": self._regression.distribution.heading}

    def _code(self) -> dict[str, Any]:
        return super()._code() | {"rules": self._rules, "methods": [rule._procedure for rule in self._rules.values()]}

    @property
    def _may_be_slow(self) -> bool:
        return not is_plain(self._code() | {"truth": None})  # the truth is called once for a block

    def _trace(self, key: int, replicate: int) -> dict[str, Any]:
        X, y, own_key = self.replay(key, replicate)
        scores = self._experiment.score(self.family.read(X, y, self._experiment.task), own_key, 1)
        return {"data": [X, y], "scores": list(scores.means[:, None]), "choices": self._choose(scores._evidence())}

    def seconds_each(self) -> float:
        in_one_kernel = isinstance(self.family, Polynomial) and not overrides(self.family, "fit", "score")
        per_row = 6e-10 if in_one_kernel else 5e-6
        fixed = 5e-6 + 4e-8 * self.n if self._stacks else 1e-3
        return fixed + per_row * len(self.family.labels) * float(vars(self)["_fitted_rows"])

    def _bytes_each(self) -> float:
        return 100.0 * self.n + 12.0 * float(vars(self)["_fitted_rows"])

    def _block_seconds(self) -> float:
        return 0.04 if self._stacks else super()._block_seconds()

    @cached_property
    def _stacks(self) -> bool:
        """Whether a block's data sets can lie end to end, and go through the kernels as one."""
        return self._regression is not None and type(self._experiment.cv) is KFold and self.family._takes_stacked_data

    def replay(self, key: int, replicate: int) -> Replicate:
        if self._regression:
            X, y = self._regression.draw(key, range(replicate, replicate + 1), self.n)
            return Replicate(
                X[:, 0] if isinstance(self.family, Polynomial) and X.shape[1] == 1 else X,
                y,
                seeds.child(key, replicate),
            )
        X, y = self._generate(Scenario.rng(key, replicate), self.n)
        return Replicate(X, y, seeds.child(key, replicate))

    def _generate(self, rng: np.random.Generator, n: int) -> list[Any]:
        assert self.generator
        X, y = self.generator(rng, n)
        return paired(X=X, y=y)

    def run(self, key: int, replicates: range) -> Tally:
        if self._regression and self._stacks:
            choices, risks, failed = self._run_stacked(self._regression, key, replicates)
        else:
            choices, risks, failed = map(np.concatenate, zip(*(self._run_one(key, r) for r in replicates), strict=True))
        labels = self.family.labels
        verdicts = np.full((3, *choices.shape), np.nan)  # correct, under and over
        if self.true_choice is not None:
            right = labels.index(self.true_choice)
            verdicts[:] = choices == right, (choices != _NO_CHOICE) & (choices < right), choices > right
        risks = np.where(np.isnan(risks), np.inf, risks)
        values = np.stack([*verdicts, np.broadcast_to(failed[:, None], risks.shape), risks], axis=1)
        return Tally.of(values, (choices[:, :, None] == np.arange(len(labels))).sum(axis=0), risks)

    def _run_stacked(self, regression: Regression, key: int, replicates: range) -> tuple[Ints, Floats, Floats]:
        """Choices and risks (replicates, rules), and each replicate's proportion of fits that did not go well."""
        keys = seeds.child(key, np.arange(replicates.start, replicates.stop, dtype=np.uint64))
        data = self.family.read(*regression.draw(key, replicates, self.n), REGRESSION)
        evidence = self._experiment.score_stacked(data, keys)
        choices = self._choose(evidence)
        troubled = evidence.status.reshape(len(keys), -1)
        failed = np.count_nonzero(troubled, axis=1) / troubled.shape[1] if troubled.any() else np.zeros(len(keys))
        return choices, self._refit_risks(regression, data, keys, choices), failed

    def _refit_risks(self, regression: Regression, data: Dataset, keys: Keys, choices: Ints) -> Floats:
        """The nodes of the integral are put after the data sets, as every refit's test rows."""
        # Rules often agree, so each model is refitted once on a data set. Sorting puts a model's refits together.
        chosen = choices != _NO_CHOICE
        risks = np.full(choices.shape, np.inf)
        refits, refit_of_choice = np.unique(choices[chosen] * len(keys) + chosen.nonzero()[0], return_inverse=True)
        models, sets = np.divmod(refits, len(keys))
        nodes = np.arange(len(data.y), len(data.y) + len(regression.nodes), dtype=np.uint32)
        rows = np.arange(len(data.y), dtype=np.uint32).reshape(len(keys), -1)
        splits = Splits.of(rows[sets], np.broadcast_to(nodes, (len(sets), len(nodes))))
        both = self.family.read(np.r_[data.X, regression.nodes], np.r_[data.y, regression.truth_at_nodes], REGRESSION)
        refit_keys = seeds.child(keys, Purpose.REFIT)[sets]
        predictions = np.empty(splits.test.shape)
        starts = np.searchsorted(models, range(len(self.family.labels) + 1)).tolist()
        for model, (start, end) in enumerate(itertools.pairwise(starts)):
            if start < end:
                own = slice(start, end)
                predictions[own] = self.family.fit_and_predict(model, both, splits.take(own), refit_keys[own])
        risks[chosen] = regression.distance(predictions)[refit_of_choice]
        return risks

    def _run_one(self, key: int, replicate: int) -> tuple[Ints, Floats, Floats]:
        with blaming(replicate):
            X, y, own_key = self.replay(key, replicate)
            data = self.family.read(X, y, self._experiment.task)
            scores = self._experiment.score(data, own_key, 1)
            choices = self._choose(scores._evidence())
            risk_of = self._risk_function(own_key)
            refit_key = seeds.child(own_key, Purpose.REFIT)
            risks = np.full(choices.shape, np.inf)
            for model in np.unique(choices[choices != _NO_CHOICE]):
                risks[choices == model] = risk_of(self.family.fit(int(model), data, refit_key, 1))
        return choices, risks, np.array([(scores.status != Status.OK).mean()])

    def _risk_function(self, own_key: int) -> Callable[[Any], Any]:
        if regression := self._regression:
            return lambda model: regression.distance(model.predict(regression.nodes))
        X, y = self._generate(Scenario.rng(own_key, 0), self.test_size)
        if self._experiment.task == REGRESSION:
            return lambda model: np.square(model.predict(X) - np.ravel(y)).mean() - self.lowest_risk
        return lambda model: np.mean(model.predict(X) != np.ravel(y)) - self.lowest_risk

    def _choose(self, evidence: Evidence) -> Ints:
        """(tables, rules). As in `select`, a model that failed on some split is left out."""
        if len(evidence.labels) > 1 and not np.isnan(evidence.means).any():
            return np.column_stack([choices_of(rule, evidence) for rule in self._rules.values()])
        choices = np.full((len(evidence.values), len(self._rules)), _NO_CHOICE)
        for row, scores in zip(choices, each_table(evidence), strict=True):
            scored = np.flatnonzero(~np.isnan(scores.means))
            if len(scored) > 1:
                row[:] = scored[self._choose(scores._of_models(scored)._evidence())[0]]
            elif len(scored):
                row[:] = scored[0]
        return choices
