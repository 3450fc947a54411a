"""A scenario for each combination of values."""

import itertools
import math
import numbers
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from inspect import signature
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fastmcp._core import checks
from fastmcp._core.options import Label, labelled, labels_of, with_options
from fastmcp._core.registry import is_built_in
from fastmcp.data.frames import index_of
from fastmcp.simulation.engine.results.conditions import PATTERN
from fastmcp.simulation.engine.scenario import MOST_SCENARIOS, Scenario, as_condition

S = TypeVar("S", bound=Scenario)

_SEVERAL = list, tuple, range, np.ndarray
_SCALAR_TYPES = int, float, bool, str, "int", "float", "bool", "str"  # as annotations


class LabelledValues(dict[Any, Any]):
    """A mapping from labels to values, which is never taken for one value."""


class _Axis(NamedTuple):
    """The values that one argument takes in a grid."""

    values: Any
    labels: list[Any] | None = None


def grid(scenario: S | type[S], **values: Any) -> list[S]:
    """A scenario for each combination of the listed values; the last argument varies fastest.

    Parameters
    ----------
    scenario
        The one to start from, or its class.
    **values
        For each argument a list of the values to try, so a value that is itself a list goes inside one. A number, a
        string or a function stands for a list of one. So does a mapping that the scenario takes as one value. Any other
        mapping leads from labels to values, and the labels stand for them in a study's frame. `effect` multiplies the
        scenario's `means`, unless it has an argument of that name.

    Returns
    -------
    list
        The scenarios, for `simulate`.

    Examples
    --------
    >>> import fastmcp as fm
    >>> base = fm.PowerScenario(means=[0, 0, 1], n=10)
    >>> len(fm.grid(base, n=[10, 20, 40], errors=["normal", "exponential"]))
    6
    >>> scenarios = fm.grid(base, sd={"equal": 1, "unequal": [1, 2, 3]}, effect=[0, 0.5])
    >>> scenarios[-1].sd, scenarios[-1].means
    ((1.0, 2.0, 3.0), (0.0, 0.0, 0.5))
    """
    if isinstance(scenario, list | tuple):
        raise ValueError("grid starts from one scenario; give all the arguments to one grid, or make a grid of each")
    with_labels, hint = _names_with_labels(scenario, values)
    axes = _axes(values, with_labels)
    size = math.prod(len(axis.values) for axis in axes.values())
    checks.count("the number of scenarios in the grid", size, most=MOST_SCENARIOS)
    scenarios = []
    for position, picks in enumerate(_combinations(axes)):
        try:
            scenarios.append(_made(scenario, axes, picks))
        except (TypeError, ValueError, OverflowError) as error:
            further = "" if str(error) in hint else hint
            raise ValueError(f"{_place_in_grid(position, axes, picks)}: {error}{further}") from None
    _warn_of_idle_axes(scenarios, axes)
    return scenarios


def _place_in_grid(position: int, axes: dict[str, _Axis], picks: dict[str, int]) -> str:
    """Such as "scenario 2 of the grid (n=40)"."""
    varied = [
        f"{name}={(axis.labels or axis.values)[picks[name]]!r}"
        for name, axis in axes.items()
        if axis.labels or len(axis.values) > 1
    ]
    place = f"scenario {position} of the grid"
    return f"{place} ({', '.join(varied)})" if varied else place


def _axes(values: dict[str, Any], with_labels: set[str]) -> dict[str, _Axis]:
    axes = {}
    for name, value in values.items():
        if name in with_labels:
            if not all(isinstance(label, str | numbers.Real | np.bool_) for label in value):
                raise ValueError(f"the labels of {name} must be text or numbers, not {list(value)!r}")
            axes[name] = _Axis(list(value.values()), list(map(as_condition, value)))
        elif isinstance(value, _SEVERAL) and getattr(value, "shape", None) != ():
            axes[name] = _Axis(value)
        else:
            axes[name] = _Axis([value])
        if len(axes[name].values[: MOST_SCENARIOS + 1]) > MOST_SCENARIOS:  # a range may be too long even for len
            raise ValueError(f"the grid's values of {name} are past the limit of {MOST_SCENARIOS:,} scenarios")
        if not len(axes[name].values):
            raise ValueError(f"the grid has no values of {name}, and so no scenarios")
    return axes


def _combinations(axes: dict[str, _Axis]) -> Iterator[dict[str, int]]:
    """For each scenario, the position of its value on every axis."""
    for picks in itertools.product(*(range(len(axis.values)) for axis in axes.values())):
        yield dict(zip(axes, picks, strict=True))


def _made(scenario: S | type[S], axes: dict[str, _Axis], picks: dict[str, int]) -> S:
    changes = {name: axis.values[picks[name]] for name, axis in axes.items()}
    labels = {name: Label(axis.labels[picks[name]], name) for name, axis in axes.items() if axis.labels}
    if "effect" in changes and "effect" not in _arguments(scenario):
        labels = _apply_effect(scenario, changes, labels)
    made = scenario(**changes) if isinstance(scenario, type) else with_options(scenario, changes)
    return labelled(made, labels)


def _arguments(scenario: Scenario | type[Scenario]) -> Mapping[str, Any]:
    """The names of a scenario's arguments, with their annotations."""
    kind = scenario if isinstance(scenario, type) else type(scenario)
    if is_dataclass(kind):
        return {field.name: field.type for field in fields(kind)}
    return {name: parameter.annotation for name, parameter in signature(kind).parameters.items()}


def _apply_effect(scenario: Any, changes: dict[str, Any], labels: dict[str, Label]) -> dict[str, Label]:
    """Put `means` in the place of `effect` among the changes. A second effect scales the pattern of the first."""
    effect = changes.pop("effect")
    if not (isinstance(effect, numbers.Real) and math.isfinite(effect)):
        raise ValueError(f"effect must be a finite number, not {effect!r}")
    means: Any = changes.get("means", getattr(scenario, "means", None))
    if means is None:
        raise ValueError("effect scales the argument means, and there is none")
    if changes.get("generator", getattr(scenario, "generator", None)) is not None:
        raise ValueError("effect cannot change what a generator draws; give each effect its own generator and means")
    earlier = {} if "means" in changes else labels_of(scenario)
    pattern = earlier[PATTERN].shown if PATTERN in earlier else means
    checked = checks.finite_floats("means", pattern)
    scaled = checked * float(effect) + 0.0  # no negative zero
    if index_of(pattern) is not None:  # its labels pair it with n and sd
        changes["means"] = pattern * float(effect) + 0.0
    else:
        changes["means"] = scaled if isinstance(means, np.ndarray) else as_condition(scaled)
    shown = labels["effect"].shown if "effect" in labels else as_condition(effect)
    kept = {"means": earlier["means"]} if "means" in earlier else {}
    return kept | labels | {"effect": Label(shown, "means"), PATTERN: Label(as_condition(checked), "means")}


def _names_with_labels(scenario: Scenario | type[Scenario], values: dict[str, Any]) -> tuple[set[str], str]:
    """The arguments whose mappings lead from labels to values, and a hint to add to the grid's error messages.

    A mapping may also be one value, as in `errors={"distribution": "t"}`. Where its type leaves that open, as few are
    taken for labels as will let the first scenario be made. The hint says why they failed as single values.
    """
    arguments = _arguments(scenario)
    mappings = [name for name, value in values.items() if isinstance(value, Mapping) and value]
    certain = {
        name
        for name in mappings
        if isinstance(values[name], LabelledValues)
        or arguments.get(name) in _SCALAR_TYPES
        or (name == "effect" and name not in arguments)
    }
    unsure = [name for name in mappings if name not in certain]
    if not unsure:
        return certain, ""
    as_single_values = _refusal(scenario, _axes(values, certain))
    if as_single_values is None:
        return certain, ""
    subsets = (some for count in range(1, len(unsure) + 1) for some in itertools.combinations(unsure, count))
    working = (some for some in subsets if _refusal(scenario, _axes(values, certain.union(some))) is None)
    # If none works, something else is wrong. What the scenario itself holds as a mapping is then taken for one value.
    likeliest = tuple(name for name in unsure if not isinstance(getattr(scenario, name, None), Mapping))
    chosen = next(working, likeliest)
    hint = f". With {' and '.join(chosen)} as one value: {as_single_values}" if chosen else ""
    return certain.union(chosen), hint


def _refusal(scenario: Scenario | type[Scenario], axes: dict[str, _Axis]) -> Exception | None:
    """The error, if any, in making the first scenario. A user's class may check nothing, so it runs a replicate."""
    with warnings.catch_warnings(action="ignore"):
        try:
            made = _made(scenario, axes, dict.fromkeys(axes, 0))
            if not is_built_in(type(made)):
                made.run(0, range(1))
        except Exception as error:
            return error
    return None


def _warn_of_idle_axes(scenarios: list[S], axes: dict[str, _Axis]) -> None:
    patterns = (labels_of(each).get(PATTERN) for each in scenarios)
    if "effect" in axes and all(each and np.ndim(each.shown) and not np.ptp(each.shown) for each in patterns):
        checks.warn("effect makes no difference between the groups, since the means that it scales are all equal")
    if "means" in axes and len(axes["means"].values) > 1 and getattr(scenarios[0], "generator", None) is not None:
        checks.warn("means vary over one generator, whose tables they do not change; they only state its truth")
