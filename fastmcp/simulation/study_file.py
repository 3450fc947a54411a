"""Reads a study from a TOML file. docs/studies.md describes the format."""

import inspect
import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from fastmcp._core import checks
from fastmcp._core.registry import is_built_in
from fastmcp.data.resampling import Bootstrap, Holdout, KFold, LeaveOneOut
from fastmcp.linear.vetting import vet_formula
from fastmcp.models.family import FAMILIES
from fastmcp.selection.rules import named_rules
from fastmcp.simulation import scenarios
from fastmcp.simulation.engine.grid import LabelledValues, grid
from fastmcp.simulation.engine.scenario import SCENARIOS, Scenario

VERSION = 1
_OPTIONS = {"replicates": "replicates", "target_mcse": "target_mcse", "seed": "rng"}  # as `simulate` names them
_SETTINGS = "version", "scenario", *_OPTIONS
# Under [vary], a table with one of these keys describes one object. Any other table leads from labels to values.
_KEYS_OF_ONE_VALUE = {"distribution", "law", "method", "index", "name", "folds", "repeats"}
_DESIGNS = {"kfold": KFold, "holdout": Holdout, "bootstrap": Bootstrap, "leave-one-out": LeaveOneOut}


def read_study(path: str | os.PathLike[str]) -> tuple[list[Scenario], dict[str, Any]]:
    """The scenarios of a study file, and its keyword arguments for `simulate`."""
    try:
        study = _parse(Path(path).read_text(encoding="utf-8-sig"))
        _check_settings(study)
        return _scenarios_of(study), {option: study[key] for key, option in _OPTIONS.items() if key in study}
    except UnicodeDecodeError:
        raise ValueError(f"{path}: a TOML file must be saved as UTF-8") from None
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{path}: {error}") from None


def _parse(text: str) -> dict[str, Any]:
    """An error quotes its line, which shows up curly quotes and invisible characters."""
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        message = f"it is not valid TOML. {error}"
        if place := re.search(r"\(at line (\d+), column \d+\)$", str(error)):
            line = text.split("\n")[int(place[1]) - 1]
            message += f": {line!r:.200}"
        raise ValueError(message) from None


def _check_settings(study: dict[str, Any]) -> None:
    for key in study:
        checks.one_of("key", key, [*_SETTINGS, "fixed", "vary"])
    version = study.get("version", VERSION)
    if isinstance(version, str):
        raise ValueError(f"version must be a number without quotes, such as {VERSION}, not {version!r}")
    if version != VERSION:
        raise ValueError(f"it has version {version!r}, and this release reads version {VERSION}")
    if "scenario" not in study:
        raise ValueError('it lacks a line such as scenario = "power", above [fixed] and [vary]')


def _scenarios_of(study: dict[str, Any]) -> list[Scenario]:
    kind = SCENARIOS.lookup(study["scenario"])
    axes = _axes(study.get("fixed", {}), study.get("vary", {}), kind)
    given = {name: list(axis.values()) if isinstance(axis, dict) else axis for name, axis in axes.items()}
    _check_arguments(f"the scenario {study['scenario']!r}", kind, given, further=["effect"])
    if "generator" in axes and is_built_in(kind):
        raise ValueError("generator takes a Python function, which a study file cannot hold")
    if issubclass(kind, scenarios.LinearScenario):
        for formula in given.get("formula", []):
            vet_formula(formula)
    return grid(kind, **{name: _each_built(name, axis) for name, axis in axes.items()})


def _axes(fixed: Any, varied: Any, kind: type[Scenario]) -> dict[str, Any]:
    """For each argument a list of its values, or a table from labels to them."""
    if not (isinstance(fixed, dict) and isinstance(varied, dict)):
        raise ValueError("fixed and vary must be tables: write [fixed] and [vary] on lines of their own")
    for name in fixed | varied:
        if name in _SETTINGS and name not in inspect.signature(kind).parameters:
            raise ValueError(f"{name} is a setting of the whole study, so its line must be above [fixed] and [vary]")
    for name, values in varied.items():
        if name in fixed:
            raise ValueError(f"{name} is under [vary], and must not be under [fixed] too")
        has_labels = isinstance(values, dict) and values and not _KEYS_OF_ONE_VALUE & values.keys()
        if not (isinstance(values, list) or has_labels):
            raise ValueError(f"{name} under [vary] must be a list of values or a table from labels to values")
    return {name: [value] for name, value in fixed.items()} | varied


def _check_arguments(owner: str, kind: Any, given: Mapping[str, list[Any]], further: Iterable[str] = ()) -> None:
    """Refuse unknown and missing arguments of the class `kind` in the file's own terms. Each comes with its values."""
    parameters = inspect.signature(kind).parameters.values()
    named = {each.name: each for each in parameters if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)}
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters)
    for name in given:
        if not (name in named or name in further or takes_any):
            raise ValueError(f"{owner} has no argument {name!r}; its arguments are {', '.join(named) or 'none'}")
    for name, parameter in named.items():
        if name not in given and parameter.default is parameter.empty:
            raise ValueError(f"{owner} needs a value for {name}")
        if parameter.annotation is bool:
            for value in given.get(name, []):
                checks.flag(name, value, lenient=True, hint="write true or false, without quotes")


def _each_built(name: str, values: Any) -> Any:
    if isinstance(values, dict):
        return LabelledValues({label: _built(name, value) for label, value in values.items()})
    return [_built(name, value) for value in values]


def _built(name: str, value: Any) -> Any:
    """One value of an argument. Families, designs and rules are objects, which a file gives as names or tables."""
    if name == "family":
        return _from_table("family", value, FAMILIES)
    if name == "cv" and isinstance(value, dict):
        return _from_table("cv", {"name": "kfold"} | value, _DESIGNS)
    if name == "cv" and isinstance(value, str):
        return _from_table("cv", value, _DESIGNS)
    if name == "rules" and isinstance(value, dict):
        return {label: _from_table("rule", rule, named_rules()) for label, rule in value.items()}
    if name == "rules" and isinstance(value, list):
        return [_from_table("rule", rule, named_rules()) for rule in value]
    return value


def _from_table(noun: str, value: Any, kinds: Mapping[str, Any]) -> Any:
    """The object for a name, or for a table of a name and its arguments."""
    options = dict(value) if isinstance(value, dict) else {"name": value}
    if "name" not in options:
        raise ValueError(f"the table of a {noun} needs a name, one of {', '.join(kinds)}")
    name = options.pop("name")
    kind = checks.lookup(noun, name, kinds)
    _check_arguments(f"the {noun} {name!r}", kind, {option: [item] for option, item in options.items()})
    return kind(**options)
