"""What a scenario must define, and how a grid of them is built."""

import contextlib
import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import fields, replace
from typing import Any, ClassVar, TypeVar

import numpy as np

from fastmcp._core import checks, seeds
from fastmcp.simulation.engine.tally import Tally

S = TypeVar("S", bound="Scenario")

SCENARIOS: dict[str, type["Scenario"]] = {}
MOST_SCENARIOS = 100_000


class Scenario(ABC):
    """One set of conditions. Subclass it as a frozen dataclass that validates in `__post_init__`.

    A replicate draws from `child(key, replicate)` alone, so it is the same in whichever block it is run.
    """

    kind: ClassVar[str]  # as a study file names it
    row_heading: ClassVar[str]  # what is compared on the same draws: "method" or "rule"
    item_heading: ClassVar[str]  # what Tally.counts counts
    measures: ClassVar[tuple[str, ...]]
    sampled_measure: ClassVar[str | None] = None  # the one in Tally.samples; all others lie in [0, 1]

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            SCENARIOS[cls.kind] = cls

    @property
    @abstractmethod
    def _rows(self) -> tuple[str, ...]: ...

    @property
    @abstractmethod
    def _items(self) -> tuple[Any, ...]: ...

    @abstractmethod
    def _conditions(self) -> dict[str, Any]:
        """What is drawn, as numbers, text and tuples. They pick the stream, so they must never change."""

    def _settings(self) -> dict[str, Any]:
        """Further columns for the study's frame, beside the conditions."""
        return {}

    @abstractmethod
    def _seconds_each(self) -> float:
        """A rough cost of one replicate. It sets the size of a block, so it is computed and never measured."""

    @abstractmethod
    def _run(self, key: int, replicates: range) -> Tally: ...

    @abstractmethod
    def _replay(self, key: int, replicate: int) -> Any:
        """The data of one replicate."""

    def _block_seconds(self) -> float:
        """Long beside the Python that a block runs whatever its size, since that holds up the other threads."""
        return 0.005

    def _block_size(self) -> int:
        return 1 << max(0, round(math.log2(self._block_seconds() / self._seconds_each())))

    def _given(self) -> dict[str, Any]:
        """The arguments, which a store compares."""
        return {field.name: getattr(self, field.name) for field in fields(self) if field.init}  # type: ignore[arg-type]


class ReplicateError(RuntimeError):
    """Something raised while a replicate ran."""


@contextlib.contextmanager
def blaming(replicate: int) -> Iterator[None]:
    """Wrap the calls of a user's function in this, so that an exception names the replicate."""
    try:
        yield
    except ReplicateError:
        raise
    except Exception as error:
        raise ReplicateError(f"replicate {replicate} raised {type(error).__name__}: {error}") from error


def user_rng(key: int, replicate: int) -> np.random.Generator:
    """What a user's sampler or generator draws one replicate from."""
    return np.random.default_rng(seeds.child(key, replicate, seeds.Purpose.DATA))


def plain(by_group: np.typing.NDArray[Any]) -> Any:
    """One number if all are equal, else a tuple."""
    return by_group[0].item() if by_group.min() == by_group.max() else tuple(by_group.tolist())


def by_name(argument: str, specs: Any, name_of: Callable[[Any], str]) -> dict[str, Any]:
    """From one method or rule, a sequence of them, or a mapping from names."""
    if isinstance(specs, Mapping) and "method" not in specs:
        names, specs = list(map(str, specs)), list(specs.values())
    else:
        specs = list(specs) if isinstance(specs, Iterable) and not isinstance(specs, str | Mapping) else [specs]
        names = list(map(name_of, specs))
    if not names or len(set(names)) < len(names):
        raise ValueError(f"{argument} must hold at least one entry, and no name twice; a mapping can give them names")
    return dict(zip(names, specs, strict=True))


def grid(scenario: S | type[S], **values: Any) -> list[S]:
    """A scenario for each combination of the listed values; the last argument varies fastest.

    Start from a scenario, or from its class. Each argument is a list of the values to try, so a value that is
    itself a list goes inside one. A number, a string or a function stands for a list of one.

    >>> import fastmcp as fm
    >>> base = fm.PowerScenario(means=[0, 0, 1], n=10)
    >>> len(fm.grid(base, n=[10, 20, 40], errors=["normal", "exponential"]))
    6
    """
    several = list, tuple, range, np.ndarray
    lists = {name: list(value) if isinstance(value, several) else [value] for name, value in values.items()}
    checks.count("the number of scenarios in the grid", math.prod(map(len, lists.values())), most=MOST_SCENARIOS)
    scenarios = []
    for position, combination in enumerate(itertools.product(*lists.values())):
        changes = dict(zip(lists, combination, strict=True))
        try:
            scenarios.append(scenario(**changes) if isinstance(scenario, type) else replace(scenario, **changes))  # type: ignore[type-var]
        except (TypeError, ValueError) as error:
            varied = ", ".join(f"{name}={value!r}" for name, value in changes.items() if len(lists[name]) > 1)
            raise ValueError(f"scenario {position} of the grid{f' ({varied})' if varied else ''}: {error}") from None
    return scenarios
