"""The distributions of a scenario's errors. Each has mean 0 and variance 1."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Floats
from fastmcp.kernels.random import noise
from fastmcp.simulation.engine.scenario import Scenario, blaming

Sampler: TypeAlias = Callable[[np.random.Generator, int], Any]
ErrorsLike: TypeAlias = str | Mapping[str, Any] | Sampler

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


NORMAL, UNIFORM = ErrorDistribution.read("normal"), ErrorDistribution.read("uniform")
