"""The procedures of `compare` as methods of a power scenario, on their own pairs or on planned contrasts."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cache, partial

import numpy as np

from fastmcp._core.checks import Flags, Floats
from fastmcp._core.registry import is_built_in
from fastmcp._core.threads import cached_property
from fastmcp.comparison.named.adjustable import AdjustableTest
from fastmcp.comparison.procedure import Procedure, apply, conclude
from fastmcp.comparison.result import Comparison
from fastmcp.inference import union_bounds
from fastmcp.inference.adjustments import read_adjustment, reads_only_pvalues
from fastmcp.inference.adjustments.multivariate_t import SingleStepT, StepDownT
from fastmcp.inference.adjustments.single_step import SingleStep
from fastmcp.inference.adjustments.stepwise import Stepwise
from fastmcp.inference.hypotheses import AgainstTheBest, ContrastMatrix, Pairs, all_pairs
from fastmcp.inference.means import PooledMeans
from fastmcp.inference.summary import given_summary
from fastmcp.inference.tests import Tests
from fastmcp.inference.words import to_rows
from fastmcp.simulation.engine.attempts import Attempts
from fastmcp.simulation.engine.batches import positions
from fastmcp.simulation.scenarios.power.answers import Answer, answer_of
from fastmcp.simulation.scenarios.power.block import Block
from fastmcp.simulation.scenarios.power.compiled import Compiled, OnSeparateMeans, compile_procedure, example_of
from fastmcp.simulation.scenarios.power.findings import outcome_of
from fastmcp.simulation.scenarios.power.measures import Decisions
from fastmcp.simulation.scenarios.power.outcome import Intervals, Method, Outcome, Setting


class ProcedureMethod(Method):
    """A procedure on pairs of groups. It tests a whole block at once."""

    def __init__(self, procedure: Procedure, setting: Setting) -> None:
        procedure.check(setting.source.design)
        self.code, self.setting = procedure, setting
        self.pairs = procedure.hypotheses(setting.source.design)
        self.family = setting.of_pairs(self.pairs)
        adjustment = read_adjustment(procedure.adjustment())
        self.calls_the_user = not (is_built_in(type(procedure)) and is_built_in(type(adjustment)))
        if isinstance(procedure, AdjustableTest) and not (self.calls_the_user or reads_only_pvalues(adjustment)):
            example_of(procedure, setting.source, setting.alpha)  # it refuses an adjustment that does not suit the test

    @cached_property
    def compiled(self) -> Compiled | None:
        return compile_procedure(self.code, self.setting.source, self.setting.alpha, self.family.truth)

    @property
    def reads_observations(self) -> bool:  # type: ignore[override]
        return self.compiled is None or self.compiled.reads_observations

    @property
    def may_be_slow(self) -> bool:
        return self.calls_the_user and not self.compiled

    @property
    def seconds_each(self) -> float:
        if self.compiled:
            return self.compiled.seconds_each
        integrates = isinstance(read_adjustment(self.code.adjustment()), SingleStepT | StepDownT)
        for_a_pair = union_bounds.SECONDS_FOR_A_HYPOTHESIS if integrates else 3e-8
        for_the_data = (2e-5 if self.calls_the_user else 0.0) + 5e-9 * self.setting.source.observations
        return for_the_data + for_a_pair * len(self.family.labels)

    def run(self, block: Block, attempts: Attempts, row: int, in_detail: bool) -> Outcome:
        if self.compiled:
            return Outcome(
                self.family,
                self.compiled.decide(block),
                partial(self._pvalues, block),
                partial(self._intervals, block),
            )

        def answer(some: range) -> Answer:
            layout = block.layout.take(positions(some, block.replicates))
            return answer_of(apply(self.code, layout, self.setting.alpha, 1), in_detail)

        answers = list(attempts.batches(row, answer, [block.replicates]))
        return outcome_of(answers, block, self.setting, self.family)

    def _pvalues(self, block: Block) -> Floats:
        first, second = all_pairs(block.source.k)
        return _comparison(self.code, block, self.setting.alpha).pvalue[:, first, second]

    def _intervals(self, block: Block) -> Intervals | None:
        if not self._has_intervals:
            return None
        if type(self.compiled) is OnSeparateMeans and self.pairs.listed is None and not self.pairs.direction:
            half_widths = self.compiled.half_widths(block)
            differences = block.means[:, self.pairs.first] - block.means[:, self.pairs.second]
            return Intervals(differences - half_widths, differences + half_widths, self.family.true_values)
        comparison = _comparison(self.code, block, self.setting.alpha)
        low, high = comparison._pairwise.intervals_of(Tests(comparison._estimates, self.pairs))
        if isinstance(self.pairs, AgainstTheBest):
            return Intervals(low, high, self.setting.distances_to_best(self.pairs), against_the_best=True)
        return Intervals(*_for_all_pairs(self.pairs, low, high), self.family.true_values)

    @cached_property
    def _has_intervals(self) -> bool:
        return example_of(self.code, self.setting.source, self.setting.alpha).has_intervals

    def outputs(self, block: Block) -> list[Floats]:
        return [apply(self.code, block.layout, self.setting.alpha, 1).pvalue]


def _for_all_pairs(pairs: Pairs, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """Intervals in the order and the direction of `all_pairs`, from those of the pairs as they are listed."""
    if pairs.listed is None:
        return low, high
    matrices = np.full((len(low), pairs.groups, pairs.groups), np.nan)
    matrices[:, pairs.first, pairs.second], matrices[:, pairs.second, pairs.first] = low, -high
    first, second = all_pairs(pairs.groups)
    return matrices[:, first, second], -matrices[:, second, first]


def _comparison(procedure: Procedure, block: Block, alpha: float) -> Comparison:
    """The comparison of a whole block. It draws the observations only if the procedure needs them."""
    source = block.source
    if not (procedure._pooled and source.in_kernel):
        return apply(procedure, block.layout, alpha, 1)
    summary = given_summary(block.means, source.design.sizes, block.sd[:, None], np.full((1, 1), source.df))
    design = replace(source.design, batch_shape=(len(block),))
    return conclude(procedure, design, procedure._pool(summary, source.tables.blocked), alpha, 1)


class ContrastMethod(Method):
    """Planned contrasts as one family, with the estimates and the adjustment of a procedure."""

    def __init__(
        self, procedure: Procedure, labels: tuple[Hashable, ...], contrasts: ContrastMatrix, setting: Setting
    ) -> None:
        example = example_of(procedure, setting.source, setting.alpha)
        adjustment = example._adjustment
        serves_contrasts = adjustment._serves_contrasts or isinstance(adjustment, Stepwise | StepDownT)
        if not (serves_contrasts and example._estimates.has_intervals):
            raise ValueError(
                "contrasts need one of the methods t, bonferroni, sidak, scheffe, holm, single-step, "
                f"not {example.method}"
            )
        self.code, self.contrasts, self.setting = procedure, contrasts, setting
        self.family = setting.of_contrasts(labels, contrasts)
        self.calls_the_user = not is_built_in(type(procedure))
        self.reads_observations = not procedure._pooled
        self._rejections: Callable[[Floats], Flags] | None = None  # from oriented t, where critical values decide
        design = Tests(example._estimates, contrasts)
        if type(example._estimates) is PooledMeans and isinstance(adjustment, SingleStep | SingleStepT):
            self._rejections = partial(np.less_equal, adjustment.critical(design, setting.alpha).item())
        elif type(example._estimates) is PooledMeans and isinstance(adjustment, StepDownT):
            self._rejections = adjustment.criticals(design, setting.alpha).rejections

    @property
    def seconds_each(self) -> float:
        return (1e-8 if self._rejections else 2e-7) * len(self.contrasts) + 2e-9 * self.contrasts.weights.size

    def run(self, block: Block, attempts: Attempts, row: int, in_detail: bool) -> Outcome:
        alpha = self.setting.alpha

        @cache
        def tested() -> tuple[Comparison, Tests]:
            comparison = _comparison(self.code, block, alpha)
            return comparison, Tests(comparison._estimates, self.contrasts)

        def pvalues() -> Floats:
            comparison, tests = tested()
            return comparison._pairwise.pvalues_of(tests)

        def intervals() -> Intervals | None:
            comparison, tests = tested()
            return (
                Intervals(*comparison._pairwise.intervals_of(tests), self.family.true_values)
                if comparison.has_intervals
                else None
            )

        if self._rejections and not block.standardised_means.unsure.any():
            t = to_rows(self._t_weights @ block.standardised_means.means, len(block))
            rejected = self._rejections(self.contrasts.direction * t if self.contrasts.direction else np.abs(t))
        else:
            t = tested()[1].statistic
            rejected = pvalues() <= alpha
        return Outcome(self.family, Decisions.of(rejected, t, self.family.truth), pvalues, intervals)

    @cached_property
    def _t_weights(self) -> Floats:
        """Weights that turn means in pooled standard deviations into t."""
        weights = self.contrasts.weights / np.abs(self.contrasts.weights).max(axis=1, keepdims=True)
        scaled: Floats = weights / np.sqrt((weights**2 / self.setting.source.tables.sizes).sum(axis=1, keepdims=True))
        return scaled
