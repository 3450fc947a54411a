"""Error rates and power in factorial designs, with or without covariates."""

import difflib
from collections.abc import Hashable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from fastmcp._core import checks
from fastmcp._core.registry import overrides
from fastmcp._core.threads import cached_property
from fastmcp.data.frames import entries, is_labelled
from fastmcp.linear.formula import parse
from fastmcp.simulation.engine.batches import power_of_2_up_to
from fastmcp.simulation.engine.description import describe, digest, is_plain
from fastmcp.simulation.engine.scenario import SCENARIOS, Named, as_condition, by_name
from fastmcp.simulation.engine.tally import Tally
from fastmcp.simulation.scenarios.draws.errors import ErrorDistribution, ErrorsLike, comparable
from fastmcp.simulation.scenarios.linear.draws import Block, Source
from fastmcp.simulation.scenarios.linear.functions import FunctionMethod
from fastmcp.simulation.scenarios.linear.levels import by_cell, declared_factors
from fastmcp.simulation.scenarios.linear.methods import as_stored, read_method
from fastmcp.simulation.scenarios.linear.population import Columns, Population
from fastmcp.simulation.scenarios.linear.space import Space
from fastmcp.simulation.scenarios.linear.terms import term_names
from fastmcp.simulation.scenarios.power.further_measures import MeasureNames, read_measures
from fastmcp.simulation.scenarios.power.judged import Measure
from fastmcp.simulation.scenarios.power.measures import MEASURES
from fastmcp.simulation.scenarios.power.methods import name_of
from fastmcp.simulation.scenarios.power.outcome import BaseMethod
from fastmcp.simulation.scenarios.power.tally import Measured
from fastmcp.simulation.scenarios.power.testing import TestingScenario

_VALUES_IN_A_BLOCK = 2**21
_BYTES_A_VALUE = 40.0  # of a response or a covariate that is drawn, with its copies


@SCENARIOS.add
@dataclass(frozen=True)
class LinearScenario(TestingScenario):
    """Data from a linear model, and tests of its terms and marginal means that all see the same draws.

    Parameters
    ----------
    formula
        The model that is fitted, as in `linear_model`. Its left side is any plain name.
    means
        The true mean of each cell, where the covariates are 0: nested lists with an axis for each factor, or a
        series whose index holds the levels. They need not follow the formula.
    n, sd
        One number, or one for each cell, shaped like `means`. With `design`, n is the number of its copies.
    factors
        Their names in the order of the axes, or a mapping from those to their levels. By default they are the
        formula's variables that have no slope, in its order, with the levels 0, 1, 2 and so on.
    slopes
        A mapping from covariates to their true slopes. A column of `design` is fixed, and may have a slope for each
        cell. Any other covariate is standard normal, and is drawn anew for each replicate.
    design
        A frame or a mapping of columns, with the rows of the experiment.
    coefficients
        In place of `means`: those of `linear_model`, as a sequence or by name. Names that are left out have 0.
    errors
        One distribution, as in `PowerScenario`.
    methods
        A sequence, or a mapping from names. Each is a term, for its F test; "anova", for all terms as one family; or
        a method of `compare`. A mapping adds options: "type" for F tests; "group", "by", "weights" and "at" for the
        marginal means; "contrasts" and the options of `contrasts` or `compare`. By default, each term. A function
        of your own tests the terms, or the "terms" or "contrasts" that its mapping names.
    alpha
        The level of the methods.
    measures
        As in `PowerScenario`. Those that speak of pairs count a method's hypotheses, whatever they are.

    References
    ----------
    Anderson (2003), An Introduction to Multivariate Statistical Analysis, 3rd edition, section 7.2, for the Bartlett
    decomposition, by which a replicate with normal errors costs the same for any n.

    Examples
    --------
    >>> import fastmcp as fm
    >>> scenario = fm.LinearScenario("y ~ diet * sex", means=[[0, 0], [0, 1]], n=32)
    >>> fm.simulate(scenario, 10**6, rng=0).to_frame()[["method", "per_pair"]].round(2)
         method  per_pair
    0      diet       0.8
    1       sex       0.8
    2  diet:sex       0.8
    """

    kind = "linear"
    row_heading, item_heading = "method", "hypothesis"
    true_means = None  # a study's table judges by each method's own hypotheses

    formula: str
    means: Any = None
    n: Any = None
    _: KW_ONLY
    factors: Any = None
    slopes: Any = None
    design: Any = None
    coefficients: Any = None
    sd: Any = 1.0
    errors: ErrorsLike = "normal"
    methods: Any = None
    alpha: float = 0.05
    measures: Any = MEASURES  # type: ignore[misc]
    _source: Source = field(init=False, repr=False, compare=False)
    _asked: Named = field(init=False, repr=False, compare=False)
    _methods: dict[str, BaseMethod] = field(init=False, repr=False, compare=False)
    _further: dict[str, Measure] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        alpha, errors = checks.level("alpha", self.alpha), ErrorDistribution.read(self.errors)
        space = self._read_model()
        errors.warn_unless_standard(len(space.design.rows))
        default = term_names(space) or "anova"  # which refuses a formula without terms
        asked = by_name("methods", default if self.methods is None else self.methods, name_of)
        measures = MeasureNames.read(self.measures)
        vars(self).update(
            errors=comparable(self.errors),
            alpha=alpha,
            methods=None if self.methods is None else asked,
            measures=measures,
            _source=Source(space, errors),
            _asked=asked,
            _methods={name: read_method(method, space, alpha) for name, method in asked.items()},
            _further=read_measures(measures.definitions, alpha),
        )
        self._warn_of_unknown_hypotheses("it as the study's breakdown does")

    def _require_one_truth_and_design(self) -> None:
        if (self.means is not None) and (self.coefficients is not None):
            raise ValueError("give means or coefficients, not both")
        if self.means is self.coefficients is self.slopes is None:
            raise ValueError("give the truth: means, coefficients or slopes")
        if self.n is None and self.design is None:
            raise ValueError("give n, the number of rows in each cell, or design, a frame of the rows")
        if not (self.slopes is None or is_labelled(self.slopes)):
            raise ValueError(f"slopes must map covariates to numbers, as in {{'age': 0.5}}, not be {self.slopes!r}")

    def _read_model(self) -> Space:
        self._require_one_truth_and_design()
        slopes = {} if self.slopes is None else {str(name): slope for name, slope in entries(self.slopes).items()}
        design = None if self.design is None else Columns.read(self.design)
        n = 1 if self.n is None else self.n
        if self.coefficients is not None and (twice := slopes.keys() & (design or {}).keys()):
            raise ValueError(f"{twice.pop()!r} is a column of design, so its slope belongs among the coefficients")
        formula = parse(self.formula, [*(design or declared_factors(self.factors)), *slopes])
        population = Population.read(formula, design, self.factors, self.means, n, self.sd, slopes)
        space = Space(formula, population, self.coefficients)
        _warn_of_codes(space, slopes, self.coefficients)
        _warn_of_misspelt_slopes(space, slopes)
        self._keep_plain_values(population, design, n, slopes)
        return space

    def _keep_plain_values(
        self, population: Population, design: Columns | None, n: Any, slopes: Mapping[str, Any]
    ) -> None:
        """Replaces the fields that describe the data with numbers and tuples, which can be compared and stored."""

        def plain(name: str, value: Any, kind: type = float) -> Any:
            array: Any = by_cell(name, value, population.levels).astype(kind)
            keeps_axes = np.ptp(array) or (name == "means" and np.ndim(value))
            return as_condition(array if keeps_axes else array.flat[0])

        # The factors are spelled out, so that another formula in a grid cannot swap the axes of the means.
        has_levels = isinstance(self.factors, Mapping) or any(
            map(is_labelled, (self.means, n, self.sd, *slopes.values()))
        )
        vars(self).update(
            means=None if self.means is None else plain("means", self.means),
            n=int(n) if design else plain("n", n, int),
            factors=population.levels if has_levels else tuple(population.levels),
            slopes={name: plain("slopes", slope) for name, slope in slopes.items()} or None,
            design=design,
            coefficients=_plain_coefficients(self.coefficients),
            sd=plain("sd", self.sd),
        )

    @property
    def items(self) -> tuple[Any, ...]:
        return self._items_of(self.rows[0])

    def _label_of(self, hypothesis: Any) -> Hashable:
        """A pair of levels stands for their difference, in the order that it is tested."""
        if not isinstance(hypothesis, list | tuple):
            return str(hypothesis)
        as_given, reverse = (" - ".join(map(str, pair)) for pair in (hypothesis, hypothesis[::-1]))
        return reverse if any(reverse in method.family.labels for method in self._methods.values()) else as_given

    def _named(self) -> dict[str, dict[str, Any]]:
        return {"methods": self._asked, "measures": self.measures.definitions} if type(self) is LinearScenario else {}

    def _given(self) -> dict[str, Any]:
        return super()._given() | {
            "factors": list(self._source.space.population.levels.items()),  # a description loses a mapping's order
            "slopes": list((self.slopes or {}).items()),
            "design": self.design and [self.design, self.design.categories],
            "errors": self._source.errors.given,
            "methods": [(name, as_stored(method)) for name, method in self._asked.items()],
            "measures": list(self.measures.definitions.items()),
        }

    def conditions(self) -> dict[str, Any]:
        """Each named slope and coefficient has a column, which a plot can take as its axis."""
        drawn: dict[str, Any] = {"formula": self.formula, "means": self.means}
        for noun, values in ("coefficient", self.coefficients), ("slope", self.slopes):
            if isinstance(values, dict):
                drawn |= {f"{noun}_{name}": value for name, value in values.items()}
            else:
                drawn[f"{noun}s"] = values
        drawn |= {"design": self._design_label, "n": self.n, "sd": self.sd, "errors": self._source.errors.label}
        return {name: value for name, value in drawn.items() if value is not None}

    @cached_property
    def _design_label(self) -> str | None:
        if self.design is None:
            return None
        return f"{len(self._source.ends)} rows #{digest(describe(self.design))[:8]}"

    def _settings(self) -> dict[str, Any]:
        return {"errors": self._source.errors.heading, "alpha": self.alpha}

    def _code(self) -> dict[str, Any]:
        return super()._code() | {"design": None}

    def _largest_batch(self) -> int | None:
        return max(filter(None, [self._source.largest_batch, *self._batch_sizes]), default=None)

    @cached_property
    def _may_be_slow(self) -> bool:
        own_method = not is_plain([method.code for method in self._methods.values()])
        return bool(self._source.errors.sampler or self._users_measures or own_method) and not self._largest_batch()

    def _bytes_each(self) -> float:
        if self._source.is_sufficient and not self._has_function:
            return 0.0
        return _BYTES_A_VALUE * self._source.rows * (1 + len(self._source.space.population.drawn))

    @cached_property
    def _has_function(self) -> bool:
        return any(isinstance(method, FunctionMethod) for method in self._methods.values())

    @cached_property
    def _longest_block(self) -> int | None:
        if not self._batch_sizes:
            return None
        values_each = max(self._bytes_each() // _BYTES_A_VALUE, self._most_items * 16, 512)
        return power_of_2_up_to(max(int(_VALUES_IN_A_BLOCK // values_each), 1))

    def _block_seconds(self) -> float:
        """A block passes through several kernels, so its arrays must stay in the cache."""
        return 0.001

    def seconds_each(self) -> float:
        further = 0.0
        if self._further:
            further = (3e-7 if self._in_detail else 2e-9) * self._hypothesis_count
        seconds = self._source.seconds_each + sum(method.seconds_each for method in self._methods.values()) + further
        return max(seconds, 2e-5) if self._may_be_slow else seconds

    def replay(self, key: int, replicate: int) -> Any:
        """A frame for `linear_model`."""
        return Block(self._source, key, range(replicate, replicate + 1)).frame(0)

    def run(self, key: int, replicates: range) -> Tally:
        return self._measured(key, replicates).tally(keep=overrides(self, "run"))

    def _run_keeping(self, key: int, replicates: range) -> Tally:
        return self.run(key, replicates) if overrides(self, "run") else self._measured(key, replicates).tally(keep=True)

    def _measured(self, key: int, replicates: range) -> Measured:
        block = Block(self._source, key, replicates)
        return Measured(block, self._methods, self.measures, self._further, self._sums_by_replicate)

    def _trace(self, key: int, replicate: int) -> dict[str, Any]:
        block = Block(self._source, key, range(replicate, replicate + 1))
        return {"data": block.data.response} | self._trace_of_outputs(block)


def _warn_of_codes(space: Space, slopes: Mapping[str, Any], coefficients: Any) -> None:
    for name, likely in space.design.possible_codes.items():
        if likely and name not in slopes and coefficients is None:
            checks.warn(
                f"{name!r} holds numbers, so it is fitted as a covariate with one slope; write C({name}) if they "
                "stand for levels, or give its slope in slopes="
            )


def _warn_of_misspelt_slopes(space: Space, slopes: Mapping[str, Any]) -> None:
    """A misspelt name is no error, since it could be that of a drawn covariate which the formula leaves out."""
    population = space.population
    without_slope = {name.casefold(): name for name in population.cells if name not in {*slopes, *population.levels}}
    for name in population.drawn:
        close = difflib.get_close_matches(name.casefold(), without_slope, 1, cutoff=0.85)
        if close and name not in space.covariates:
            checks.warn(
                f"slopes has {name!r}, which is drawn anew and adds to the error; "
                f"the column {without_slope[close[0]]!r} of design may be meant"
            )


def _plain_coefficients(coefficients: Any) -> Any:
    if is_labelled(coefficients):
        return {str(name): float(value) for name, value in entries(coefficients).items()}
    return None if coefficients is None else as_condition(checks.floats("coefficients", coefficients))
