"""How often selection rules find the true model, and what their mistakes cost."""

import contextlib
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Floats, Ints
from fastmcp._core.threads import cached_property
from fastmcp.models.column_tree import ColumnTree
from fastmcp.selection.criteria import Criterion, WholeFits, fit_whole
from fastmcp.selection.rules import Minimum, Rule, UsersRule, lent_to_rule, name_of, read_rule
from fastmcp.selection.scores import Scores
from fastmcp.selection.stacks import Tables, left_out_tables, squares_left_out
from fastmcp.simulation.engine.attempts import Attempts, MalformedResult, blaming
from fastmcp.simulation.engine.scenario import SCENARIOS, by_name
from fastmcp.simulation.engine.tally import Tally
from fastmcp.simulation.scenarios.selection.choosing import batched_function, choose, of_batched
from fastmcp.simulation.scenarios.selection.modelling import (
    MOST_POINTS,
    VALUES_A_ROW,
    ModellingScenario,
    Sample,
    traced_scores,
)
from fastmcp.simulation.scenarios.selection.refitting import Refits, fewest_nodes
from fastmcp.simulation.scenarios.selection.regression import FixedDesign
from fastmcp.simulation.scenarios.selection.samples import Generated
from fastmcp.simulation.scenarios.selection.score_readers import Reading
from fastmcp.simulation.scenarios.selection.shared_fits import Fitted, SharedFits
from fastmcp.simulation.scenarios.selection.verdicts import judge


@SCENARIOS.add
@dataclass(frozen=True, kw_only=True)
class SelectionScenario(ModellingScenario):
    """Each replicate draws `n` points, scores the family, lets every rule choose, and refits each choice.

    Parameters
    ----------
    n
        The number of rows in each replicate.
    family
        The models to choose from, as in `evaluate`.
    truth, x_range, sd, errors
        y = truth(x) + sd * error, with x uniform on (low, high), or on a list of such ranges for several inputs.
        `truth` is a function of an array of points, or a polynomial's ascending coefficients. `errors` is as in
        `PowerScenario`. The excess risk is the mean squared distance of the refitted model from the truth.
    design, coefficients
        In place of `x_range`, the X of every replicate; the excess risk is on its rows. In place of `truth`, a weight
        for each of its columns. `n` follows from them, and so does `true_choice` for Subsets and Linear.
    generator, test_size, lowest_risk
        In place of all those, a function of (rng, n) that returns X and y, or a batched one of (rng, count, n). The
        excess risk is then the mean squared error, or the error rate, on `test_size` fresh points, less `lowest_risk`.
        With `test_size=0` it is NaN.
    cv, loss, task
        As in `evaluate`.
    rules
        A sequence of what `select_model` takes as a rule, or a mapping from names. A batched function gets many score
        tables, and returns the label of each one's choice.
    true_choice
        The label of the right model. Without it, `correct`, `under` and `over` are NaN. Among subsets, `under` means
        that a true column is missed, and `over` that others are chosen beside all the true ones.

    Examples
    --------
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
    _picks_heading = item_heading
    _error_measures = measures[1:]

    test_size: int = 2000
    lowest_risk: float = 0.0
    rules: Any = ("occam",)
    true_choice: Hashable = None
    _rules: dict[str, Rule] = field(init=False, repr=False, compare=False)
    _verdicts: Floats = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        rules = by_name("rules", self.rules, lambda rule: name_of(read_rule(rule)))
        vars(self).update(
            test_size=checks.count("test_size", self.test_size, 2 if self.test_size else 0, MOST_POINTS),
            lowest_risk=checks.non_negative("lowest_risk", self.lowest_risk),
            _rules={name: read_rule(rule) for name, rule in rules.items()},
            rules=rules,
        )
        self._read_source()
        if self.generator is None:
            self._refuse_unused(("test_size", "lowest_risk"), "a truth")
        data, stand_in = self._rehearse(resamples=bool(self._on_scores))
        if stand_in and len(self._labels) > 1:
            self._try_rules(stand_in)
        if len(self._on_scores) < len(self._rules):
            fit_whole(self._experiment.family, data, np.zeros(1, np.uint64), 1)  # raises if there is no likelihood
        true_choice, verdicts = judge(self._experiment.family, self._source, self.true_choice)
        vars(self).update(true_choice=true_choice, _verdicts=verdicts)

    def _try_rules(self, stand_in: Scores) -> None:
        for rule in self._on_scores:
            if not isinstance(rule, UsersRule):
                rule.choose(lent_to_rule(rule, stand_in._evidence()))  # raises if the design gives too little to go on
            elif batched_function(rule) and all(type(label) is int for label in self._labels):
                _require_labels(rule, stand_in)

    @cached_property
    def _on_scores(self) -> list[Rule]:
        """The rules that read resampled scores, unlike the information criteria."""
        return [rule for rule in self._rules.values() if not isinstance(rule, Criterion)]

    @cached_property
    def _means_suffice(self) -> bool:
        return all(type(rule) is Minimum for rule in self._on_scores)

    @property
    def _batched(self) -> list[Any]:
        return [function for rule in self._on_scores if (function := batched_function(rule))]

    @property
    def rows(self) -> tuple[str, ...]:
        return tuple(self._rules)

    @property
    def items(self) -> tuple[Hashable, ...]:
        return self._labels

    def _given(self) -> dict[str, Any]:
        return super()._given() | {"rules": list(self._rules.items())}

    def _code(self) -> dict[str, Any]:
        methods = {name: rule._procedure for name, rule in self._rules.items()}
        return super()._code() | {"methods": methods}

    def _trace(self, key: int, replicate: int) -> dict[str, Any]:
        sample, trace = self._traced(key, replicate)
        attempts = Attempts(sample.drawn.replicates, len(self._rules))
        (choices,), _ = self._choose(key, [sample], [None], attempts)
        if self._on_scores:
            trace["scores"] = traced_scores(sample.tables(self._means_suffice))
        return trace | {f"choice of {name}": [choice] for name, choice in zip(self._rules, choices, strict=True)}

    @cached_property
    def _shared(self) -> SharedFits | None:
        tree, source = self._least_squares, self._source
        if self._stacks and isinstance(tree, ColumnTree) and isinstance(source, FixedDesign):
            return SharedFits.of(tree, source)
        return None

    @property
    def _shares_scores(self) -> bool:
        """Whether the shared fits give the scores too."""
        return bool(self._shared and self._shared.leaves_one_out and self._leaves_one_out_at_once)

    @cached_property
    def _refits(self) -> Refits:
        if isinstance(self._source, Generated):
            tests = Generated(self._source.function, self.test_size, VALUES_A_ROW, for_tests=True)
            return Refits(tests, self.lowest_risk)
        return Refits(fewest_nodes(self._source, self._experiment.family, self._least_squares))

    def seconds_each(self) -> float:
        n, models = self._source.n, len(self._labels)
        if self._shared and self._means_suffice and (self._shares_scores or not self._on_scores):
            return 1e-6 + 4e-8 * models + n * (2e-8 + 5e-10 * models)
        return super().seconds_each() + (2e-8 * self.test_size if self.generator else 0.0)

    def _measure(self, key: int, replicates: range, samples: list[Sample]) -> Tally:
        squared = bool(squares_left_out(self._experiment))
        by_row = self._shares_scores and not self._means_suffice
        fitted = [self._shared.fit(each.drawn.y, squared, by_row) if self._shared else None for each in samples]
        attempts = Attempts(replicates, len(self._rules))
        choices, troubled = self._choose(key, samples, fitted, attempts)
        ends = np.cumsum([len(each.drawn.replicates) for each in samples])
        risks = np.concatenate(list(map(self._refits.risks, samples, np.split(choices, ends[:-1]), fitted)))
        values = np.stack([*self._verdicts.take(choices, axis=1), troubled, risks], axis=1)
        picks = np.zeros((choices.size, len(self._labels) + 1), bool)  # the last is for no choice
        picks[np.arange(choices.size), choices.ravel()] = True
        return Tally.of(values, picks[:, :-1].reshape(*choices.shape, -1), risks, attempts)

    def _choose(
        self, key: int, samples: list[Sample], fitted: list[Fitted | None], attempts: Attempts
    ) -> tuple[Ints, Floats]:
        """(replicates, rules): the choices, and the proportions of the fits behind them that did not go well."""
        shape = len(attempts.replicates), len(self._rules)
        choices, troubled = np.empty(shape, np.int64), np.zeros(shape)
        scores = Tables.joined(list(map(self._scores, samples, fitted))) if self._on_scores else None
        fits = list(map(self._whole_fits, samples, fitted)) if len(self._on_scores) < len(self._rules) else []
        for row, rule in enumerate(self._rules.values()):
            tables = scores
            if isinstance(rule, Criterion):
                tables = Tables.joined([Tables(rule.evidence(self._experiment.family, each)) for each in fits])
            assert tables
            largest = self._batch_for(function) if (function := batched_function(rule)) else None
            choices[:, row] = choose(rule, Reading(tables, attempts.replicates, row, attempts), key, largest)
            if np.count_nonzero(status := tables.evidence.status):
                troubled[:, row] = np.count_nonzero(status.reshape(len(status), -1), axis=1) / status[0].size
        return choices, troubled

    def _scores(self, sample: Sample, fitted: Fitted | None) -> Tables:
        if fitted and self._shares_scores:
            return left_out_tables(self._experiment, fitted.losses, self._source.n)
        return sample.tables(self._means_suffice)

    def _whole_fits(self, sample: Sample, fitted: Fitted | None) -> WholeFits:
        if fitted and self._shared:
            rms, counts = np.sqrt(fitted.mean_squares), self._shared.tree.coefficient_counts
            return WholeFits.of(sample.drawn.y, rms, counts, np.zeros(rms.shape, np.uint8))
        with contextlib.nullcontext() if sample.is_stack else blaming(sample.drawn.replicates.start):
            return fit_whole(self._experiment.family, sample.data, sample.keys, 1)


def _require_labels(rule: Rule, stand_in: Scores) -> None:
    """Refuses a batched rule that returns positions, which could pass for labels that are numbers.

    It is tried on two tables, in which the first model and the last are by far the best.
    """
    ramp = np.broadcast_to(np.arange(len(stand_in.labels))[:, None, None], stand_in.values.shape)
    values = 1 + 0.01 * stand_in.values + np.stack([ramp, ramp[::-1]])
    tables = Tables(stand_in._stacked(values, np.zeros(values.shape, np.uint8)))
    try:
        of_batched(rule, tables, 0, range(2))
    except MalformedResult as error:
        raise ValueError(str(error)) from None
    except Exception:  # any other failure is for the study to raise or to count
        return
