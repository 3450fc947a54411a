"""Procedures that resample, as methods of a power scenario. Each replicate has its own resamples."""

import numpy as np

from fastmcp._core import seeds
from fastmcp._core.checks import Floats
from fastmcp._core.registry import is_built_in
from fastmcp._core.seeds import TablePurpose
from fastmcp.comparison.procedure import Procedure, conclude
from fastmcp.comparison.result import Comparison
from fastmcp.inference.adjustments.resampled import with_resampled
from fastmcp.inference.resampling.counting import Resampling
from fastmcp.inference.tests import Tests
from fastmcp.simulation.engine.attempts import Attempts
from fastmcp.simulation.engine.batches import positions
from fastmcp.simulation.scenarios.power.answers import Answer, answer_of
from fastmcp.simulation.scenarios.power.block import Block
from fastmcp.simulation.scenarios.power.findings import outcome_of
from fastmcp.simulation.scenarios.power.outcome import Method, Outcome, Setting

_USUAL_PROPORTION = 0.2  # of the resamples that are drawn before a replicate is settled, if few are rejected


class ResamplingMethod(Method):
    def __init__(self, procedure: Procedure, resampling: Resampling, setting: Setting) -> None:
        if resampling.rng is not None:
            raise ValueError(
                f"rng= would give every replicate of {procedure._name} the same resamples; leave it out, since they "
                "come from the rng of simulate"
            )
        design = setting.source.design
        procedure.check(design)
        self.code, self.resampling, self.setting = procedure, resampling, setting
        self.pairs = procedure.hypotheses(design)
        self.family = setting.of_pairs(self.pairs)
        self.calls_the_user = not is_built_in(type(procedure))
        resampling.check(design, self.pairs)
        resampling.warn_if_too_few(setting.alpha)

    @property
    def seconds_each(self) -> float:
        return _USUAL_PROPORTION * self.resampling.seconds_each(self.setting.source.design, len(self.pairs))

    def run(self, block: Block, attempts: Attempts, row: int, in_detail: bool) -> Outcome:
        def answer(some: range) -> Answer:
            return answer_of(self._comparison(block, some, decide_only=not in_detail), in_detail)

        return outcome_of(list(attempts.batches(row, answer, [block.replicates])), block, self.setting, self.family)

    def outputs(self, block: Block) -> list[Floats]:
        return [self._comparison(block, block.replicates, decide_only=False).pvalue]

    def _comparison(self, block: Block, some: range, decide_only: bool) -> Comparison:
        layout, alpha = block.layout.take(positions(some, block.replicates)), self.setting.alpha
        keys = seeds.child(block.key, np.arange(some.start, some.stop, dtype=np.uint64), TablePurpose.RESAMPLES)
        estimates = self.code.estimate(layout, 1)
        found = self.resampling.count(layout, Tests(estimates, self.pairs), keys, alpha, 1, decide_only)
        return conclude(self.code, layout, with_resampled(estimates, *found), alpha, 1)
