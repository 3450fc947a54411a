"""What a scenario must define."""

import functools
import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from typing import Any, ClassVar, SupportsIndex

import numpy as np

from fastmcp._core import checks, seeds
from fastmcp._core.options import keeping_labels, with_options
from fastmcp._core.registry import Registry, is_built_in
from fastmcp.simulation.engine.description import is_plain
from fastmcp.simulation.engine.references import References
from fastmcp.simulation.engine.tally import Tally
from fastmcp.simulation.engine.totals import Cells

MOST_SCENARIOS = 100_000
NAMED_ARGUMENTS = "methods", "rules", "measures"


class Named(dict[str, Any]):
    """A mapping from names, even if one of them is "method"."""


class Scenario(ABC):
    """One set of conditions. Subclass it as a frozen dataclass that validates in `__post_init__`.

    A replicate draws from its own stream alone, so it is the same in whichever block it is run.

    Attributes
    ----------
    kind
        Its name in study files, once it is registered.
    measures
        The names of what `run` measures.
    rows
        The names of the methods, or of whatever else is compared.
    items
        What each row can pick, such as pairs or models, for `Study.breakdown`.
    """

    kind: ClassVar[str] = ""
    measures: ClassVar[tuple[str, ...]]
    row_heading: ClassVar[str] = "method"  # what is compared on the same draws
    item_heading: ClassVar[str] = "item"  # what Tally.counts counts
    sampled_measure: ClassVar[str | None] = None  # the one in Tally.samples, whose quantiles are reported
    _picks_heading: ClassVar[str] = "picked"  # of a replicate's items in `Study.results`
    _runs: ClassVar[bool] = True  # a scenario that was loaded from a store cannot
    _error_measures: ClassVar[tuple[str, ...]] = ()  # no sample size can be asked to raise them

    @property
    @abstractmethod
    def rows(self) -> tuple[str, ...]:
        """The names of the methods, or of whatever else is compared."""

    @property
    def items(self) -> tuple[Any, ...]:
        """What each row can pick, such as pairs or models, for `Study.breakdown`."""
        return ()

    @abstractmethod
    def replay(self, key: int, replicate: int) -> Any:
        """The data of one replicate."""

    @abstractmethod
    def run(self, key: int, replicates: range) -> Tally:
        """Draw and measure a block of replicates."""

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        return keeping_labels(self, super().__reduce_ex__(protocol))

    @staticmethod
    def rng(key: int, replicate: int) -> np.random.Generator:
        """What one replicate's data are drawn from."""
        return np.random.default_rng(seeds.child(key, replicate, seeds.Purpose.DATA))

    def conditions(self) -> dict[str, Any]:
        """What is drawn, as numbers, text and tuples. They pick the stream, so they must never change."""
        return {name: as_condition(value) for name, value in self._given().items()}

    def seconds_each(self) -> float:
        """A rough cost of one replicate. It sets the size of a block, so it is computed and never measured."""
        return 1e-4

    def _items_of(self, row: str) -> tuple[Any, ...]:
        """What one row can pick, for scenarios whose rows differ in that. A tally has room for the longest list."""
        return self.items

    @property
    def _proportions(self) -> tuple[str, ...]:
        """The measures that one `target_mcse` applies to."""
        return tuple(measure for measure in self.measures if measure != self.sampled_measure)

    def _aimed_at(self, hypothesis: Any, rows: Sequence[str]) -> tuple["Scenario", str]:
        """The scenario with a measure of these rows' power against one hypothesis, and the name of that measure."""
        raise ValueError(f"a {type(self).__name__} has no named hypotheses")

    @property
    def _most_items(self) -> int:
        return max(len(self._items_of(row)) for row in self.rows)

    @property
    def _cells(self) -> Cells:
        return Cells(tuple(self.rows), tuple(self.measures))

    def _named(self) -> dict[str, dict[str, Any]]:
        """The arguments that list its rows or its measures, each by name. A store can hold some and lack others."""
        given = self._given() if is_built_in(type(self)) else {}
        return {argument: dict(given[argument]) for argument in NAMED_ARGUMENTS if argument in given}

    def _part(self, cells: Cells) -> "Scenario":
        """The same draws, for some of the rows and measures."""
        if cells == self._cells:
            return self
        options = {
            argument: Named({name: named[name] for name in (cells.measures if argument == "measures" else cells.rows)})
            for argument, named in self._named().items()
        }
        with warnings.catch_warnings(action="ignore"):  # the whole scenario has given its warnings already
            return with_options(self, options)

    def _settings(self) -> dict[str, Any]:
        """Further columns for the study's frame, beside the conditions."""
        return {}

    def _bytes_each(self) -> float:
        """Roughly the memory that one replicate takes while it runs, where that can be much."""
        return 0

    def _block_seconds(self) -> float:
        """How long a block should take. That must be long beside its fixed cost in Python, which holds the GIL."""
        return 0.005

    def _block_size(self) -> int:
        return 1 << max(0, round(math.log2(self._block_seconds() / self.seconds_each())))

    def _largest_batch(self) -> int | None:
        """The most replicates that its batched functions take, if it has any. Its blocks are then their batches."""
        return None

    @property
    def _longest_block(self) -> int | None:
        """The most replicates in a block that merges quick batches, or None. Tallies must then come from `Tally.of`."""
        return None

    def _run_keeping(self, key: int, replicates: range) -> Tally:
        """`run`, with each replicate's values, which `Tally.of` keeps anyway."""
        return self.run(key, replicates)

    @property
    def _may_be_slow(self) -> bool:
        """Whether code from outside runs for each replicate. Its tallies must then come from `Tally.of`."""
        return not is_plain(self._code())

    def _code(self) -> dict[str, Any]:
        """The arguments, with whatever else may hold code from outside."""
        return self._given() | self._named() | ({} if is_built_in(type(self)) else {"scenario": type(self)})

    def _details(self) -> dict[str, Any]:
        """Its deeper arguments by their paths, such as a network's decay."""
        references = References(self._given())
        return references.values | references.sources

    def _trace(self, key: int, replicate: int) -> dict[str, Any]:
        """One replicate's data and outputs, which a store compares. Finer outputs show smaller changes."""
        return {"data": self.replay(key, replicate), "results": self.run(key, range(replicate, replicate + 1)).sums}

    def _for_each_group(self, value: Any) -> tuple[Any, ...]:
        """A condition that is one number here, in the form that it has where it is several."""
        return (value,)

    def _given(self) -> dict[str, Any]:
        """The arguments, which a store compares."""
        if not is_dataclass(self):
            return {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return {field.name: getattr(self, field.name) for field in fields(self) if field.init}


SCENARIOS = Registry[Scenario]("scenario", attribute="kind")


def as_condition(value: Any) -> Any:
    """A value as numbers, text and tuples. A function or an object stands by its name, which all processes share."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple | range):
        return tuple(map(as_condition, value))
    if value is None or isinstance(value, str | int | float):
        return value
    return getattr(value, "__name__", type(value).__name__)


def label_of(function: Any, unnamed: str) -> str:
    """A function's name in a study's frame. A partial shows its arguments."""
    if not isinstance(function, functools.partial):
        return str(getattr(function, "__name__", unnamed))
    arguments = [*map(as_condition, function.args), *(f"{k}={as_condition(v)}" for k, v in function.keywords.items())]
    return f"{label_of(function.func, unnamed)}({', '.join(map(str, arguments))})"


def warn_of_unused(scenario: Scenario, names: Iterable[str], reason: str) -> None:
    """Warn of each of these arguments, which change nothing here, if it was given another value than its default."""
    for name in names:
        if getattr(scenario, name) != getattr(type(scenario), name):
            checks.warn(f"{name} has no effect {reason}")


def plain(by_group: np.typing.NDArray[Any]) -> Any:
    """One number if all are equal, else a tuple."""
    return by_group[0].item() if by_group.min() == by_group.max() else tuple(by_group.tolist())


def by_name(argument: str, specs: Any, name_of: Callable[[Any], str]) -> Named:
    """The methods, rules or measures by their names. `specs` is one of them, a sequence, or a mapping from names."""
    if isinstance(specs, Named) or (isinstance(specs, Mapping) and "method" not in specs):
        names, specs = list(map(str, specs)), list(specs.values())
    else:
        specs = list(specs) if isinstance(specs, Iterable) and not isinstance(specs, str | Mapping) else [specs]
        names = list(map(name_of, specs))
    if not names or len(set(names)) < len(names):
        raise ValueError(f"{argument} must hold at least one entry, and no name twice; a mapping can give them names")
    return Named(zip(names, specs, strict=True))
