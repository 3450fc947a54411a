"""The random tables of a power scenario, as data."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastmcp._core import checks, seeds
from fastmcp._core.checks import Floats
from fastmcp._core.seeds import TablePurpose
from fastmcp._core.threads import cached_property
from fastmcp.data.frames import as_column
from fastmcp.data.layout import Layout
from fastmcp.data.pairing import paired
from fastmcp.kernels.groups import decisions
from fastmcp.kernels.random import responses
from fastmcp.simulation.engine.scenario import label_of, plain
from fastmcp.simulation.scenarios.draws.correlation import Correlation, in_order_of_groups
from fastmcp.simulation.scenarios.draws.errors import NORMAL, ErrorDistribution, ErrorsLike, comparable, is_several
from fastmcp.simulation.scenarios.draws.ordinal import Ordinal
from fastmcp.simulation.scenarios.draws.table_generator import TableGenerator

_OPTIONAL = "correlation", "thresholds", "generator"  # a scenario's description names these only where they are given
TABLE_ARGUMENTS = "means", "n", "sd", "errors", "blocked", "block_sd", *_OPTIONAL
MOST_OBSERVATIONS = 10**7  # in one table
_FURTHEST = 1e12  # standard deviations, at which an error keeps four digits


@dataclass(frozen=True)
class Tables:
    """The design and the distribution of a scenario's tables, from which it draws their observations."""

    means: Floats  # with `sds`, of the latent response where there are thresholds
    sizes: Floats
    sds: Floats
    distributions: tuple[ErrorDistribution, ...]  # one that all groups share, or one for each
    blocked: bool
    block_sd: float
    correlation: Correlation | None = None
    ordinal: Ordinal | None = None
    generator: TableGenerator | None = None

    @classmethod
    def read(
        cls,
        means: Any,
        n: Any,
        sd: Any,
        errors: ErrorsLike,
        blocked: bool,
        block_sd: float,
        correlation: Any = None,
        thresholds: Any = None,
        generator: Any = None,
    ) -> "Tables":
        if isinstance(means, range) and len(means[: decisions.MOST_GROUPS + 1]) > decisions.MOST_GROUPS:
            raise ValueError(f"the number of means is past the limit of {decisions.MOST_GROUPS}")
        means, n, sd = paired(means=as_column(means), n=as_column(n), sd=as_column(sd))
        centres, sizes, sds = _read_groups(means, n, sd)
        if generator is None and centres.max() / _FURTHEST - centres.min() / _FURTHEST > sds.max():
            raise ValueError("means lie over 1e12 sd apart, where rounding would swamp the errors")
        checks.scenario_floats("means", centres)
        checks.scenario_floats("sd", sds)
        blocked = checks.flag("blocked", blocked, lenient=True)
        if blocked and sizes.min() < sizes.max():
            raise ValueError("complete blocks need one n for all groups")
        checks.scenario_floats("block_sd", checks.non_negative("block_sd", block_sd))
        tables = cls(centres, sizes, sds, _read_distributions(errors, len(centres)), blocked, block_sd)
        if generator is not None:
            return tables._with_generator(generator, correlation, thresholds)
        if correlation is not None:
            tables = tables._with_correlation(in_order_of_groups(correlation, means, n, sd))
        if thresholds is not None:
            tables = tables._with_thresholds(thresholds)
        for distribution, size in dict(zip(tables.distributions, tables._widths, strict=True)).items():
            distribution.warn_unless_standard(size)
        return tables

    def _with_generator(self, function: Any, correlation: Any, thresholds: Any) -> "Tables":
        given = {
            "sd": (self.sds != 1).any(),
            "errors": self.distributions != (NORMAL,),
            "block_sd": self.block_sd != 1,
            "correlation": correlation is not None,
            "thresholds": thresholds is not None,
        }
        if unused := [name for name, is_given in given.items() if is_given]:
            raise ValueError(f"{unused[0]} does not apply to a scenario with a generator, which draws the whole table")
        return replace(self, generator=TableGenerator(function, tuple(self.sizes.astype(int).tolist())))

    def _with_correlation(self, correlation: Any) -> "Tables":
        if self.sizes.min() < self.sizes.max():
            raise ValueError("correlation is between the measures of each subject, so it needs one n for all groups")
        tables = replace(self, correlation=Correlation.read(correlation, self._known_distributions("correlation")))
        if not self.blocked:
            checks.warn("without blocked=True, the procedures treat correlated groups as independent")
        elif self.block_sd not in (0, 1):
            checks.warn("block_sd has no effect with a correlation, which takes the place of the blocks' effects")
        return tables

    def _with_thresholds(self, thresholds: Any) -> "Tables":
        distributions = self._known_distributions("thresholds")
        block_sd = self.block_sd if self._has_block_effects else 0.0
        return replace(self, ordinal=Ordinal.read(thresholds, self.means, self.sds, distributions, block_sd))

    def _known_distributions(self, argument: str) -> tuple[ErrorDistribution, ...]:
        """The distribution of each group, for an argument that needs their quantiles."""
        if any(each.sampler for each in self.distributions):
            raise ValueError(
                f"with {argument} the errors' distribution must be known, and a function's is not; "
                "give a large sample of it as pilot data, or draw whole tables with generator"
            )
        return self.distribution_of_each_group

    def arguments(self, errors: ErrorsLike) -> dict[str, Any]:
        """The scenario's arguments that may have been arrays, as numbers and tuples."""
        return {"errors": comparable(errors), **self._structure()}

    def _structure(self) -> dict[str, Any]:
        return {
            "correlation": self.correlation and self.correlation.condition,
            "thresholds": self.ordinal and tuple(self.ordinal.thresholds.tolist()),
        }

    def given(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """A scenario's arguments as a store compares them."""
        errors: Any = [each.given for each in self.distributions]
        errors = errors if len(errors) > 1 else errors[0]
        absent = [name for name in _OPTIONAL if arguments[name] is None]
        return {name: value for name, value in arguments.items() if name not in absent} | {"errors": errors}

    def conditions(self) -> dict[str, Any]:
        design = {"means": tuple(self.means.tolist()), "n": plain(self.sizes.astype(int))}
        if self.generator:
            name = getattr(self.generator.function, "__name__", "generator")
            return design | {"generator": name, "blocked": self.blocked}
        errors = ", ".join(each.label for each in self.distributions)
        drawn = design | {"sd": plain(self.sds), "errors": errors, "blocked": self.blocked}
        return drawn | {name: value for name, value in self._structure().items() if value is not None}

    def settings(self) -> dict[str, Any]:
        """What a study's frame shows beyond the conditions."""
        if self.generator:
            return {"generator": label_of(self.generator.function, "generator")}
        blocks = {"block_sd": self.block_sd} if self._has_block_effects else {}
        return {"errors": ", ".join(each.heading for each in self.distributions), **blocks}

    @property
    def distribution(self) -> ErrorDistribution:
        """The distribution that all groups share, where `in_kernel` holds."""
        return self.distributions[0]

    @property
    def distribution_of_each_group(self) -> tuple[ErrorDistribution, ...]:
        return self.distributions * (len(self.means) // len(self.distributions))

    @property
    def true_means(self) -> Floats:
        """On the scale of the response."""
        return self.ordinal.expected_scores if self.ordinal else self.means

    @property
    def in_kernel(self) -> bool:
        """Whether a table is means + sds * what `noise.fill` draws for `distribution`, plus any blocks' effects."""
        is_plain = not (self.correlation or self.ordinal or self.generator)
        return is_plain and len(self.distributions) == 1 and self.distribution.in_kernel

    @property
    def calls_the_user(self) -> bool:
        return bool(self.generator) or any(each.sampler for each in self.distributions)

    @cached_property
    def largest_batch(self) -> int | None:
        """The most replicates that are drawn in one call, or None if nothing is drawn in batches."""
        if self.generator:
            return self.generator.largest_batch
        if self.correlation:  # a copula needs only the quantiles of SciPy's distributions
            return None
        observations = int(self.sizes.sum())
        return min(filter(None, (each.largest_batch(observations) for each in self.distributions)), default=None)

    @property
    def _has_block_effects(self) -> bool:
        return self.blocked and not (self.correlation or self.generator)

    @property
    def _widths(self) -> list[int]:
        """The number of errors that each of `distributions` draws for a table."""
        return [int(size) for size in self.sizes] if len(self.distributions) > 1 else [int(self.sizes.sum())]

    @property
    def df(self) -> float:
        k = len(self.sizes)
        return float((k - 1) * (self.sizes[0] - 1) if self.blocked else self.sizes.sum() - k)

    @property
    def sufficient(self) -> bool:
        """Whether the means and the pooled variance are drawn first, and the observations only if needed."""
        return self.in_kernel and self.distribution == NORMAL and self.sds.min() == self.sds.max()

    @property
    def rounding_shows(self) -> bool:
        """Whether rounding would swamp the errors in the observations. Kernels that draw only moments avoid that."""
        return not self.generator and bool(np.abs(self.means).max() / _FURTHEST > self.sds.max())

    @property
    def design(self) -> Layout:
        return self.layout(np.empty((0, 0)))

    def layout(self, values: Floats) -> Layout:
        labels, ends = tuple(range(len(self.means))), self.sizes.astype(np.int64).cumsum()
        return Layout(labels, values, ends, self.sizes[None], (len(values),), self.blocked)

    def draw(self, key: int, replicates: range) -> Layout:
        """The observations. They may be the array of a user's generator, so nothing may write to them."""
        if self.generator:
            return self.layout(self.generator.draw(key, replicates))
        counts = self.sizes.astype(np.int64)
        values = self._errors(key, replicates)
        sds, means = np.repeat(self.sds, counts), np.repeat(self.means, counts)
        if self.ordinal:  # it cuts the errors themselves
            if self._has_block_effects:
                values += np.tile(self._block_effects(key, replicates), len(counts)) / sds
            responses.categorise(self.ordinal.cuts, counts.cumsum(), values)
            return self.layout(values)
        if self.distribution.sampler and self.largest_batch:  # the array may be the user's own
            errors, values = values, np.empty(values.shape)
            responses.scale_and_shift(errors, sds, means, values)
        else:
            responses.scale_and_shift_in_place(sds, means, values)
        if any(each.is_discrete for each in self.distributions):
            self._restore_ties(values)
        layout = self.layout(values)
        if self._has_block_effects:
            np.add(layout.cube, self._block_effects(key, replicates)[:, None], out=layout.cube)
        return layout

    def _restore_ties(self, values: Floats) -> None:
        """Counts that are standardised and scaled back differ by rounding between groups, which ranks would see."""
        places = int(np.clip(6 - np.log10(self.sds.min()), 0, 22))  # 1e22 is the last exact power of ten
        tolerance = min(1e-13 * max(np.abs(self.means).max(), self.sds.max()), 1e-9 * self.sds.min())
        responses.restore_decimals(10.0**places, tolerance, values.reshape(-1))

    def _errors(self, key: int, replicates: range) -> Floats:
        size = int(self.sizes.sum())
        if self.correlation:
            return self.correlation.draw(key, replicates, size)
        if len(self.distributions) == 1:
            return self.distribution.draw(key, replicates, TablePurpose.ERRORS, size, self.largest_batch)
        groups = []
        for group, (distribution, width) in enumerate(zip(self.distributions, self._widths, strict=True)):
            own_key = seeds.child(key, 0, TablePurpose.GROUPS, group)
            groups.append(distribution.draw(own_key, replicates, TablePurpose.ERRORS, width, self.largest_batch))
        return np.concatenate(groups, axis=1)

    def _block_effects(self, key: int, replicates: range) -> Floats:
        return float(self.block_sd) * NORMAL.draw(key, replicates, TablePurpose.BLOCK_EFFECTS, int(self.sizes[0]))

    def as_data(self, row: Floats) -> Any:
        """One table as `compare` takes it: (groups, n) for equal sizes, else a list of groups."""
        groups = [group[0].copy() for group in self.layout(row[None]).groups()]
        return np.array(groups) if self.sizes.min() == self.sizes.max() else groups


def _read_groups(means: Any, n: Any, sd: Any) -> tuple[Floats, Floats, Floats]:
    """The mean, the size and the standard deviation of each group."""
    centres = checks.finite_floats("means", means).copy()
    if centres.ndim != 1:
        raise ValueError(f"means must be a list with a number for each group, not {means!r}")
    k = checks.count("the number of means", len(centres), 2, decisions.MOST_GROUPS)
    sizes, sds = _for_each_group("n", n, k), _for_each_group("sd", sd, k)
    checks.require("n", sizes, (sizes >= 1) & (sizes % 1 == 0), "whole numbers of at least 1")
    checks.require("sd", sds, sds > 0, "positive")
    checks.count("the sum of n", float(checks.moderate_floats("n", sizes).sum()), most=MOST_OBSERVATIONS)
    if sizes.max() < 2:
        raise ValueError("n is 1 in every group, which leaves no error degrees of freedom")
    return centres, sizes, sds


def _read_distributions(errors: ErrorsLike, k: int) -> tuple[ErrorDistribution, ...]:
    if not is_several(errors):
        return (ErrorDistribution.read(errors),)
    if len(errors) != k:
        raise ValueError(f"errors must be one distribution, or one for each of the {k} groups, not {len(errors)}")
    distributions = tuple(map(ErrorDistribution.read, errors))
    first_with_shape: dict[str, ErrorDistribution] = {}
    for each in distributions:
        if each.shape and (first := first_with_shape.setdefault(each.shape, each)) != each:
            checks.warn(f"{first.label} and {each.label} are the same once standardised; set means and sd instead")
            break
    # A function still draws each group by itself, as it may count on.
    return distributions[:1] if len(set(distributions)) == 1 and not distributions[0].sampler else distributions


def _for_each_group(name: str, value: Any, k: int) -> Floats:
    values = checks.finite_floats(name, value)
    if values.shape not in ((), (k,)):
        raise ValueError(f"{name} must be one number, or one for each of the {k} groups, not {value!r}")
    return np.full(k, values)
