"""The measures that a power scenario takes on request, beside the six that the kernels count."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from fastmcp.simulation.engine.scenario import Named, by_name
from fastmcp.simulation.scenarios.power.judged import Judged, Measure
from fastmcp.simulation.scenarios.power.measures import MEASURES
from fastmcp.simulation.scenarios.power.outcome import HypothesisFamily
from fastmcp.simulation.scenarios.power.users_measures import UsersMeasure

_K_FWER = re.compile(r"([1-9]\d*)-fwer")
REJECTS = "rejects "  # and a hypothesis


class Coverage(Measure):
    needs_detail = True

    def of(self, judged: Judged) -> Any:
        return judged.coverage_and_width[0]


class Width(Measure):
    is_proportion, needs_detail = False, True

    def of(self, judged: Judged) -> Any:
        return judged.coverage_and_width[1]


class PerComparison(Measure):
    """The proportion of the true null hypotheses that are rejected, among those tested."""

    def of(self, judged: Judged) -> Any:
        nulls = np.count_nonzero(judged.null & judged.tested, axis=-1)
        with np.errstate(invalid="ignore"):
            return judged.false / nulls


class KFwer(Measure):
    """Whether at least k true null hypotheses are rejected."""

    def __init__(self, k: int) -> None:
        self.k = min(k, np.iinfo(np.uint16).max)

    def of(self, judged: Judged) -> Any:
        return judged.false >= self.k


class Rejects(Measure):
    """Whether one hypothesis is rejected. It is NaN for a method that does not test it."""

    is_power = True

    def __init__(self, label: str) -> None:
        self.label = label

    def is_among(self, family: HypothesisFamily) -> bool:
        return self.label in family.names

    def of(self, judged: Judged) -> Any:
        if not self.is_among(judged.outcome.family):
            return np.nan
        at = judged.outcome.family.names.index(self.label)
        return np.where(judged.tested[..., at], judged.rejected[:, at], np.nan)


class MeasureNames(tuple[str, ...]):
    """The names that a scenario's `measures` holds. They carry their definitions, so that it can be copied."""

    definitions: Named

    @classmethod
    def read(cls, measures: Any) -> "MeasureNames":
        if isinstance(measures, MeasureNames):
            return measures
        definitions = by_name("measures", measures, _name_of)
        names = cls(definitions)
        names.definitions = definitions
        return names


def _name_of(measure: Any) -> str:
    return getattr(measure, "__name__", "measure") if callable(measure) else str(measure)


def read_measures(definitions: Mapping[str, Any], alpha: float) -> dict[str, Measure]:
    """Checks all the measures, and returns those that the kernels do not count."""
    further: dict[str, Measure] = {}
    for name, given in definitions.items():
        if callable(given):
            if _built_in(name) or name in MEASURES:
                raise ValueError(f"{name} is the name of a built-in measure; a mapping can give yours another")
            further[name] = UsersMeasure(name, given, alpha)
        elif name != given:
            raise ValueError(f"a measure is a name or a function, and only functions can be renamed, not {given!r}")
        elif measure := _built_in(name):
            further[name] = measure
        elif name not in MEASURES:
            valid = ", ".join([*MEASURES, *_PLAIN, "2-fwer, 3-fwer and so on", f"{REJECTS}(0, 1) and so on"])
            raise ValueError(f"unknown measure {name!r}; valid names are {valid}")
    return further


_PLAIN: dict[str, Callable[[], Measure]] = {"coverage": Coverage, "width": Width, "per_comparison": PerComparison}


def _built_in(name: str) -> Measure | None:
    if match := _K_FWER.fullmatch(name):
        return KFwer(int(match[1]))
    if name.startswith(REJECTS):
        return Rejects(name.removeprefix(REJECTS))
    return _PLAIN[name]() if name in _PLAIN else None
