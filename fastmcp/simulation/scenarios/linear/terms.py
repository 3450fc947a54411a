"""The F tests of an ANOVA table, as a method of a linear scenario."""

from functools import partial

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Floats
from fastmcp.distributions.classical import root_f_quantile, root_f_tail
from fastmcp.inference.words import Bits, to_rows
from fastmcp.kernels.models import linear_study
from fastmcp.linear.formula import term_name
from fastmcp.linear.hypotheses import term_hypotheses
from fastmcp.simulation.engine.attempts import Attempts
from fastmcp.simulation.scenarios.linear.draws import Block
from fastmcp.simulation.scenarios.linear.space import Space, in_echelon_form
from fastmcp.simulation.scenarios.power.measures import Decisions
from fastmcp.simulation.scenarios.power.outcome import BaseMethod, HypothesisFamily, Outcome


class FTest:
    """The F test that `rows` of weights on the parameters give 0, in the model where the `assumed` rows give 0.

    All the rows are orthonormal, or there is one, for the slope of a drawn covariate.
    """

    def __init__(self, space: Space, rows: Floats, assumed: Floats, alpha: float) -> None:
        self.df = len(rows)
        self._error_df = np.array(float(space.df))
        # Without drawn covariates, the assumed rows are independent of the others.
        adjusted_for = assumed if space.covariates else rows[:0]
        self._weights = np.vstack([in_echelon_form(adjusted_for), in_echelon_form(rows)])
        self._true_values = space.true_values(self._weights)
        self.distance = float(np.linalg.norm(self._true_values[-self.df :]))  # from the null hypothesis, in sd
        with np.errstate(over="ignore"):
            self._critical = self.df * np.square(root_f_quantile(alpha, self.df, self._error_df))
        drawn, products = len(space.covariates), np.count_nonzero(self._weights)
        self.seconds_each = 2e-9 + (1 + drawn) * (2e-10 * products + 2e-9 * drawn * len(self._weights))

    def rejections(self, block: Block) -> Bits:
        """A bit for each replicate, (words,)."""
        return np.packbits(self._squares(block) >= self._critical, axis=1, bitorder="little").view(np.uint64)[:, 0]

    def pvalues(self, block: Block) -> Floats:
        squares = to_rows(self._squares(block)[:, None], len(block))[:, 0]
        return root_f_tail(np.sqrt(squares / self.df), self.df, self._error_df)

    def _squares(self, block: Block) -> Floats:
        """The sum of squares over the mean square error, (words, WORD)."""
        squares = np.empty_like(block.sd[:, 0])
        linear_study.sum_squares(self._weights, self._true_values, len(self._weights) - self.df, block.solved, squares)
        squares /= np.square(block.sd[:, 0])
        return squares


def term_names(space: Space) -> list[str]:
    return [term_name(term) for term in space.formula.terms if term]


class TermsMethod(BaseMethod):
    """Some terms of the ANOVA table, each tested at alpha."""

    def __init__(self, space: Space, alpha: float, names: list[str], type: int = 2) -> None:
        self.code = "anova"
        if not names:
            raise ValueError(f"the formula {space.formula.text!r} has no term to test")
        tested = {own.term: own for own in term_hypotheses(space.design, type)}
        if type == 1 and space.covariates:
            raise ValueError("tests of type 1 need fixed covariates; use type 2 or 3, or give their values in design=")
        self._tests = []
        for name in names:
            if name in space.covariates:
                rows = np.eye(1, space.size, space.rank + space.covariates.index(name))
                assumed = rows[:0]
            else:
                _, on_effects, absent = tested[checks.one_of("term", name, tested)]
                rows, assumed = space.weights(on_effects), space.weights(absent)
            if not len(rows):
                raise ValueError(f"the term {name} is aliased with others, so this design cannot test it")
            self._tests.append(FTest(space, rows, assumed, alpha))
        distances = space.unit * np.array([test.distance for test in self._tests])
        self.family = HypothesisFamily(
            tuple(names), distances, distances == 0, np.ones(len(names), bool), is_omnibus=True
        )

    @property
    def seconds_each(self) -> float:
        return 2e-9 + sum(test.seconds_each for test in self._tests)

    def run(self, block: Block, attempts: Attempts, row: int, in_detail: bool) -> Outcome:
        rejected = np.column_stack([test.rejections(block) for test in self._tests])
        decisions = Decisions(rejected, None, self.family.truth)
        return Outcome(self.family, decisions, partial(self._pvalues, block), lambda: None)

    def _pvalues(self, block: Block) -> Floats:
        return np.column_stack([test.pvalues(block) for test in self._tests])
