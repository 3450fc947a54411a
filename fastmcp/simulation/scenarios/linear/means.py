"""Comparisons and contrasts of marginal means, as methods of a linear scenario."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from fastmcp._core.checks import Floats
from fastmcp.comparison.contrasting import read_contrasts
from fastmcp.comparison.estimates import Estimates
from fastmcp.comparison.naming import Naming
from fastmcp.comparison.of_estimates import compare_estimates, for_any_covariance
from fastmcp.comparison.ordering import SortedText, warn_of_order
from fastmcp.comparison.procedure import Procedure
from fastmcp.data.frames import entries, is_labelled, shape_of
from fastmcp.inference.adjustments import read_adjustment
from fastmcp.inference.tests import Tests
from fastmcp.linear.grid import marginal_functions
from fastmcp.linear.variables import Factor
from fastmcp.simulation.engine.attempts import Attempts
from fastmcp.simulation.scenarios.linear.deciders import decider_for
from fastmcp.simulation.scenarios.linear.draws import Block
from fastmcp.simulation.scenarios.linear.families import MeansFamily
from fastmcp.simulation.scenarios.linear.levels import SortedLevels
from fastmcp.simulation.scenarios.linear.space import Space
from fastmcp.simulation.scenarios.power.measures import Decisions, Truth
from fastmcp.simulation.scenarios.power.outcome import BaseMethod, HypothesisFamily, Intervals, Outcome


class MarginalMeans:
    """Marginal means as weights on the space's parameters, with an `example` of them for a procedure to look at."""

    def __init__(self, space: Space, alpha: float, group: Any = None, at: Any = None, **options: Any) -> None:
        self.space, self.alpha = space, alpha
        if isinstance(at, Mapping):  # no contrast depends on where a drawn covariate is held
            at = {name: value for name, value in at.items() if name not in space.covariates}
        by = _as_list(options.get("by"))
        if drawn := [name for name in [*_as_list(group), *by] if name in space.covariates]:
            raise ValueError(f"{drawn[0]!r} is drawn anew, so it has no levels to compare; fix its values in design=")
        group = _only_factor(space, by) if group is None else group
        means = marginal_functions(space.design, group, at=at, **options)
        self._weights = np.stack([space.weights(space.design.on_effects(own)) for own in means.functions])
        values = np.where(means.defined, 0.0, np.nan)
        cov = self._weights @ self._weights.swapaxes(1, 2)
        sorted_text = tuple(_sorted_text(space, [name for name in means.factors if name not in (at or {})]))
        naming = Naming(by=means.by, levels=means.levels, sorted_text=sorted_text)
        self.example = Estimates._of_model(
            values.reshape(means.shape), cov, space.df, means.labels, naming, aliasing=means.aliasing, sizes=means.sizes
        )

    def compared(self, procedure: Procedure) -> "MeansMethod":
        """The method that does what `compare` would do with these means."""
        families, labels = [], []
        for level, part in enumerate(compare_estimates(self.example, procedure, self.alpha, 1)._parts):  # type: ignore[attr-defined]
            if part is None:
                continue
            pairs, adjustment = part.hypotheses, part._adjustment
            tests = Tests(part._estimates, pairs)
            used = self.example._families[level]
            if self.space.covariates:
                if getattr(procedure, "standard_error", None) == "harmonic":
                    raise ValueError(
                        "standard_error='harmonic' needs independent means, which drawn covariates rule out"
                    )
                tests = Tests(used.estimates, pairs)
                adjustment = for_any_covariance(read_adjustment(procedure.adjustment()), tests, procedure._name)[0]
            families.append(MeansFamily(self.space, self._weights[level, used.kept], tests, adjustment, self.alpha))
            names = [f"{part.labels[a]} - {part.labels[b]}" for a, b in zip(pairs.first, pairs.second, strict=True)]
            labels += self._at_level(level, names)
        return MeansMethod(procedure, families, labels)

    def contrasted(self, weights: Any, **options: Any) -> "MeansMethod":
        """The method that does what `contrasts` would do with these means."""
        names, question, by_level, estimates = read_contrasts(self.example, weights, **options)
        if not isinstance(weights, str) and _has_plain_row(weights):
            warn_of_order(self.example._naming.sorted_text, "a row of weights without labels")
        families, labels = [], []
        for level, (own, used) in enumerate(zip(by_level, estimates, strict=True)):
            if own is None:
                continue
            tests = Tests(used.estimates, own.tests.hypotheses) if self.space.covariates else own.tests
            families.append(MeansFamily(self.space, self._weights[level, used.kept], tests, own.adjustment, self.alpha))
            labels += self._at_level(level, [names[row] for row in own.rows])
        return MeansMethod(question.method, families, labels)

    def _at_level(self, level: int, names: Sequence[Hashable]) -> list[str]:
        where = f" | {self.example._naming.heading(level)}" if self.example.levels else ""
        return [f"{name}{where}" for name in names]


def _as_list(names: Any) -> list[Any]:
    return list(names) if isinstance(names, list | tuple) else [names]


def _has_plain_row(weights: Any) -> bool:
    """Whether any weight is placed by its position, and not by a label."""
    if is_labelled(weights):
        return any(shape_of(row) and not is_labelled(row) for row in entries(weights).values())
    return not all(map(is_labelled, weights))


def _sorted_text(space: Space, names: list[str]) -> Iterator[SortedText]:
    """The factors whose order is only the alphabet's. The design cannot tell, since its categories are all ordered."""
    for name in names:
        levels, factor = space.population.levels.get(name), space.design.variables[name]
        if isinstance(levels, SortedLevels) and isinstance(factor, Factor) and factor.levels == levels:
            yield SortedText(name, levels, levels.first_in_data, f"factors={{{name!r}: [...]}}")


def _only_factor(space: Space, taken: list[Any]) -> str:
    factors = [name for name, own in space.design.variables.items() if isinstance(own, Factor) and name not in taken]
    if len(factors) != 1:
        example = {"method": "tukey", "group": factors[0] if factors else "dose"}
        raise ValueError(f"say whose means are compared, as in {example}; the model has {len(factors)} factors")
    return factors[0]


class MeansMethod(BaseMethod):
    """Tests on marginal means. Each level of `by` is adjusted by itself, and the measures count the tests of all."""

    def __init__(self, code: Any, families: list[MeansFamily], labels: list[str]) -> None:
        self.code, self._families = code, families
        true_values = np.concatenate([family.true_values for family in families])
        excess = np.concatenate([family.excess for family in families])
        null = np.concatenate([family.null for family in families])
        self.family = HypothesisFamily(tuple(labels), true_values, null, np.ones(len(labels), bool))
        self._truth = Truth.of(null, ~null, excess > 0)
        self._deciders = list(map(decider_for, families))

    @property
    def seconds_each(self) -> float:
        return sum(decider.seconds_each for decider in self._deciders)

    def run(self, block: Block, attempts: Attempts, row: int, in_detail: bool) -> Outcome:
        rejected, rises = zip(*(decider.decide(block) for decider in self._deciders), strict=True)
        decisions = Decisions(np.hstack(rejected), np.hstack(rises), self._truth)
        return Outcome(self.family, decisions, partial(self._pvalues, block), partial(self._intervals, block))

    def _pvalues(self, block: Block) -> Floats:
        return np.hstack([family.pvalues(block) for family in self._families])

    def _intervals(self, block: Block) -> Intervals | None:
        if not self._families[0].adjustment.has_intervals:
            return None
        low, high, true_values, against_the_best = zip(*(own.intervals(block) for own in self._families), strict=True)
        return Intervals(np.hstack(low), np.hstack(high), np.hstack(true_values), against_the_best[0])
