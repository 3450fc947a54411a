"""The distributions of a scenario's errors. Each has mean 0 and variance 1, where it has those moments."""

import contextlib
import hashlib
import numbers
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
from scipy import special

from fastmcp._core import checks
from fastmcp._core.checks import Floats
from fastmcp._core.marks import is_batched
from fastmcp.data.frames import as_column, is_frame, shape_of
from fastmcp.kernels.random import noise, responses
from fastmcp.simulation.engine import batches
from fastmcp.simulation.engine.attempts import MalformedResult
from fastmcp.simulation.engine.scenario import label_of
from fastmcp.simulation.scenarios.draws import named_errors, users_draws
from fastmcp.simulation.scenarios.draws.scipy_errors import Variable, is_from_scipy

ErrorsLike: TypeAlias = Any

# A scenario that does not run in batches may draw one for each replicate, so its batches hold this many times fewer
# values. It is part of the seeded results.
_SHRINKAGE = 16


class ErrorDistribution(ABC):
    """What the argument `errors` stands for. `read` makes one from any of its forms."""

    label: str  # it picks the random stream, so it is the same in every process
    in_kernel = False  # whether `noise.fill` draws these errors. Only then are there `code` and `parameters`.
    code: int
    parameters: Floats
    sampler: Callable[..., Any] | None = None  # the user's function, of whose distribution nothing more is known
    has_variance = True
    is_discrete = False
    shape: str | None = None  # shared by SciPy's distributions that differ only in what standardising removes

    @staticmethod
    def read(errors: ErrorsLike) -> "ErrorDistribution":
        if is_from_scipy(errors):
            return _read_variable(Variable.read(errors))
        if is_from_scipy(getattr(errors, "__self__", None)):
            raise ValueError(f"errors takes a SciPy distribution itself, and not its method {errors.__name__}")
        if callable(errors):
            return _BatchedSampler(errors) if is_batched(errors) else _Sampler(errors)
        if isinstance(errors, str | Mapping):
            return _InKernel(*named_errors.read_named(errors))
        if is_several(errors):
            raise ValueError("errors takes one distribution here, and not a list of them")
        if not shape_of(errors):
            raise ValueError(
                "errors must be a name, a mapping, a SciPy distribution, pilot data or a function, "
                f"not {errors!r}; valid names are {', '.join(named_errors.DISTRIBUTIONS)}"
            )
        return _Pilot(errors)

    @abstractmethod
    def draw(self, key: int, replicates: range, purpose: int, size: int, batch: int | None = None) -> Floats:
        """The errors, (replicates, size). `batch` is the scenario's largest batch, if it has one.

        A batched sampler's array may be the user's own, so it must not be written to.
        """

    def from_normal(self, z: Floats) -> Floats:
        """These errors, if z is standard normal: the quantiles at its probabilities, or Fleishman's cubic."""
        raise NotImplementedError

    def largest_batch(self, values_each: int) -> int | None:
        """The most replicates that are drawn in one call, or None if it is not drawn in batches."""
        return None

    def warn_unless_standard(self, size: int) -> None:
        if self.sampler:
            at_once = min(self.largest_batch(_SHRINKAGE * size) or 1, 8)
            users_draws.warn_unless_standard(self.heading, lambda some: self.draw(0, some, 0, size), size, at_once)

    @property
    def is_normal(self) -> bool:
        return self.in_kernel and self.code == noise.NORMAL

    @property
    def heading(self) -> str:
        """Its name in a study's frame, with a partial's arguments. `label` lacks those, and must never change."""
        return label_of(self.sampler, self.label) if self.sampler else self.label

    @property
    def given(self) -> Any:
        """What a store compares."""
        return self.sampler or self.label

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self.label == other.label and self.sampler is other.sampler

    def __hash__(self) -> int:
        return hash(self.label)


def is_several(errors: ErrorsLike) -> bool:
    """Whether it lists distributions, as against being one. A list of numbers is pilot data."""
    if isinstance(errors, np.ndarray) and errors.dtype.kind in "biuf":
        return errors.ndim == 2 and errors.shape[1] > 1
    if not (isinstance(errors, list | tuple) or (isinstance(errors, np.ndarray) and errors.ndim)):
        return False
    return not all(isinstance(each, numbers.Number | np.bool_ | None) for each in errors)


def comparable(errors: ErrorsLike) -> ErrorsLike:
    """Valid errors with tuples in place of arrays, so that a scenario can be compared, and owns its data."""
    if is_several(errors):
        return tuple(map(comparable, errors))
    if callable(errors) or is_from_scipy(errors) or isinstance(errors, str | Mapping):
        return errors
    return tuple(checks.floats("pilot data", as_column(errors)).ravel().tolist())


def _read_variable(variable: Variable) -> ErrorDistribution:
    distribution: ErrorDistribution = _FromScipy(variable)
    if named := variable.as_named():
        with contextlib.suppress(ValueError):  # past the kernel's limits
            distribution = _InKernel(distribution.label, *named_errors.read_named(named)[1:])
    distribution.shape = variable.shape
    return distribution


class _InKernel(ErrorDistribution):
    in_kernel = True

    def __init__(self, label: str, code: int, parameters: Floats) -> None:
        self.label = label
        self.code, self.parameters = code, parameters
        self.has_variance = named_errors.has_variance(code, parameters)

    def draw(self, key: int, replicates: range, purpose: int, size: int, batch: int | None = None) -> Floats:
        errors = np.empty((len(replicates), size))
        noise.draw(self.code, self.parameters, key, replicates.start, purpose, errors)
        return errors

    def from_normal(self, z: Floats) -> Floats:
        errors: Floats = named_errors.from_normal(self.code, self.parameters, z)
        return errors


class _Pilot(ErrorDistribution):
    """Pilot data, resampled. It is not `in_kernel`, since the kernels that draw tables assume that no values tie."""

    is_discrete = True

    def __init__(self, data: Any) -> None:
        column = as_column(data)
        values = None if is_frame(column) else checks.finite_floats("pilot data", column)
        if values is None or values.shape[1:] not in ((), (1,)):
            raise ValueError("pilot data must be one column of numbers; for one in each group, give a list of columns")
        values = np.sort(values.ravel()) + 0.0  # a negative zero would change the digest
        if not len(values) or values[0] == values[-1]:
            raise ValueError("pilot data must hold at least two different values")
        self.label = f"pilot(n={len(values)}) #{hashlib.sha256(values.astype('<f8').tobytes()).hexdigest()[:8]}"
        values = np.ldexp(values, -np.frexp(np.abs(values).max())[1])  # so that no square overflows
        values -= values[len(values) // 2]
        self.values = (values - values.mean()) / values.std()

    def draw(self, key: int, replicates: range, purpose: int, size: int, batch: int | None = None) -> Floats:
        errors = np.empty((len(replicates), size))
        responses.resample(self.values, key, replicates.start, purpose, errors)
        return errors

    def from_normal(self, z: Floats) -> Floats:
        errors: Floats = self.values.take((special.ndtr(z) * len(self.values)).astype(np.intp), mode="clip")
        return errors


class _Sampler(ErrorDistribution):
    sampler: Callable[..., Any]

    def __init__(self, sampler: Callable[..., Any]) -> None:
        self.label = getattr(sampler, "__name__", "sampler")
        self.sampler = sampler

    def draw(self, key: int, replicates: range, purpose: int, size: int, batch: int | None = None) -> Floats:
        def one(rng: np.random.Generator) -> Floats:
            drawn = users_draws.real_numbers("sampler", self.sampler(rng, size))
            if drawn.shape != (size,):
                raise MalformedResult(f"the sampler must return {size} values, not the shape {drawn.shape}")
            return drawn

        return users_draws.one_by_one("sampler", one, key, replicates, size)


class _BatchedSampler(_Sampler):
    def largest_batch(self, values_each: int) -> int:
        return batches.largest_batch(self.sampler, values_each)

    def draw(self, key: int, replicates: range, purpose: int, size: int, batch: int | None = None) -> Floats:
        def some(rng: np.random.Generator, count: int) -> Floats:
            drawn = users_draws.real_numbers("sampler", self.sampler(rng, (count, size)))
            if drawn.shape != (count, size):
                raise MalformedResult(f"the sampler must return the shape {(count, size)}, not {drawn.shape}")
            return drawn

        return users_draws.by_batches("sampler", some, key, replicates, batch or self.largest_batch(_SHRINKAGE * size))


class _FromScipy(ErrorDistribution):
    def __init__(self, variable: Variable) -> None:
        self.variable = variable
        self.label = variable.label
        self.has_variance = variable.has_variance
        self.is_discrete = variable.is_discrete

    @property
    def given(self) -> Any:
        """It includes SciPy's object, so a store knows that outside code draws the errors, and checks its draws."""
        return [self.label, self.variable.source]

    def largest_batch(self, values_each: int) -> int:
        return batches.largest_batch(None, values_each)

    def draw(self, key: int, replicates: range, purpose: int, size: int, batch: int | None = None) -> Floats:
        def some(rng: np.random.Generator, count: int) -> Floats:
            return users_draws.real_numbers("distribution", self.variable.sample(rng, (count, size)))

        largest = batch or self.largest_batch(_SHRINKAGE * size)
        errors = users_draws.by_batches("distribution", some, key, replicates, largest)
        factor = np.full(size, 1 / self.variable.scale)
        responses.scale_and_shift_in_place(factor, -self.variable.centre * factor, errors)
        return errors

    def from_normal(self, z: Floats) -> Floats:
        return self.variable.from_normal(z)


NORMAL, UNIFORM = ErrorDistribution.read("normal"), ErrorDistribution.read("uniform")
