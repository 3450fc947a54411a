"""The distributions of a scenario's errors. Each has mean 0 and variance 1."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Floats
from fastmcp.distributions.classical import t_quantile
from fastmcp.kernels.random import noise
from fastmcp.simulation.engine.attempts import ReplicateError, blaming
from fastmcp.simulation.engine.scenario import Scenario, label_of

Sampler: TypeAlias = Callable[[np.random.Generator, int], Any]
ErrorsLike: TypeAlias = str | Mapping[str, Any] | Sampler

_FEWEST_TRIALS, _TRIAL_VALUES, _TRIAL_SECONDS = 8, 10_000, 0.05

# Each distribution's kernel code, and each of its parameters' default and open range.
_DISTRIBUTIONS: dict[str, tuple[int, dict[str, tuple[float, float, float]]]] = {
    "normal": (noise.NORMAL, {}),
    "t": (noise.T, {"df": (5, 2, np.inf)}),
    "lognormal": (noise.LOGNORMAL, {"sigma": (1, 1e-6, 5)}),
    "exponential": (noise.EXPONENTIAL, {}),
    "uniform": (noise.UNIFORM, {}),
    "contaminated": (noise.CONTAMINATED, {"share": (0.1, 0, 1), "scale": (3, 0, 1e100)}),
}


@dataclass(frozen=True)
class ErrorDistribution:
    label: str
    code: int
    parameters: Floats
    sampler: Sampler | None = None

    @classmethod
    def read(cls, errors: ErrorsLike) -> "ErrorDistribution":
        if callable(errors):
            return cls(getattr(errors, "__name__", "sampler"), noise.NORMAL, np.empty(0), errors)
        given = dict(errors) if isinstance(errors, Mapping) else {"distribution": errors}
        name = given.pop("distribution" if "distribution" in given else "law", None)  # the two are synonyms
        code, known = checks.lookup("error distribution", name, _DISTRIBUTIONS)
        values = {parameter: given.pop(parameter, default) for parameter, (default, _, _) in known.items()}
        if given:
            raise ValueError(f"{name} errors have no parameter {next(iter(given))!r}; they have {list(known)}")
        for parameter, (_, low, high) in known.items():
            if not low < checks.non_negative(parameter, values[parameter]) < high:
                raise ValueError(f"{name} errors need {low:g} < {parameter} < {high:g}, not {values[parameter]!r}")
        listed = ", ".join(f"{parameter}={value:.15g}" for parameter, value in values.items())
        return cls(f"{name}({listed})" if listed else str(name), code, np.array(list(values.values()), float))

    @property
    def heading(self) -> str:
        """For a study's frame. `label` picks the random stream, so it cannot say more than it does."""
        return label_of(self.sampler, self.label) if self.sampler else self.label

    def warn_unless_standard(self, size: int) -> None:
        """Try a sampler on tables of this size. Each is one observation, since its errors may be correlated."""
        if self.sampler is None:
            return
        tables: list[Floats] = []
        deadline = time.perf_counter() + _TRIAL_SECONDS
        while len(tables) < _FEWEST_TRIALS or (len(tables) * size < _TRIAL_VALUES and time.perf_counter() < deadline):
            try:
                tables.append(self.draw(0, range(len(tables), len(tables) + 1), 0, size)[0, :_TRIAL_VALUES].copy())
            except ReplicateError:  # the study raises it, with its replicate
                return
        errors = np.array(tables)
        with np.errstate(over="ignore", invalid="ignore"):
            # Capping the squares can only lower their mean. A sample of heavy tails falls short of its variance.
            too_wide = _clearly_positive(np.minimum(errors**2, 25) - 1.1)
            too_narrow = _clearly_positive(0.9 - errors**2) and np.mean(errors**4) <= 12 * np.mean(errors**2) ** 2
            if too_wide or too_narrow or _clearly_positive(errors - 0.05) or _clearly_positive(-0.05 - errors):
                checks.warn(
                    f"errors must have mean 0 and variance 1, but {self.heading} gives about {errors.mean():.2g} and "
                    f"{errors.var():.2g}; standardise them, and set their scale with sd"
                )

    def draw(self, key: int, replicates: range, purpose: int, size: int) -> Floats:
        """(replicates, size)."""
        errors = np.empty((len(replicates), size))
        if self.sampler is None:
            noise.draw(self.code, self.parameters, key, replicates.start, purpose, errors)
            return errors
        for row, replicate in zip(errors, replicates, strict=True):
            with blaming(replicate):
                drawn = checks.finite_floats("the sampler's result", self.sampler(Scenario.rng(key, replicate), size))
                if drawn.shape != row.shape:
                    raise ValueError(f"the sampler must return {size} values, not the shape {drawn.shape}")
                row[:] = drawn
        return errors


def _clearly_positive(values: Floats) -> bool:
    """Whether the mean is, by a t test on the rows' means at a level that no study will meet by chance."""
    means = values.mean(axis=1)
    return bool(means.mean() > t_quantile(1e-5, len(means) - 1, sides=1) * means.std(ddof=1) / len(means) ** 0.5)


NORMAL, UNIFORM = ErrorDistribution.read("normal"), ErrorDistribution.read("uniform")
