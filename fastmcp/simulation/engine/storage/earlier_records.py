"""The outline of a scenario from a store of version 1 or 2, whose records hold only its arguments."""

import contextlib
import itertools
from collections.abc import Callable
from typing import Any

from fastmcp.simulation.engine.tally import Tally

# What those versions wrote, whatever the scenarios of today measure.
_POWER_MEASURES = "fwer", "fdr", "any_pair", "per_pair", "all_pairs", "type3"
_SELECTION_MEASURES = "correct", "under", "over", "failed_fits", "excess_risk"
_SCREENING_MEASURES = "fdr", "fwer", "fpr", "power"


def outline_of(record: dict[str, Any], first_chunk: Callable[[], Tally | None]) -> dict[str, Any]:
    """The entries of an `Outline`."""
    arguments = record["scenario"]
    details = record.get("values") or _numbers_in(arguments)
    known = {"power": _power, "selection": _selection, "screening": _screening}
    if arguments["kind"] in known:
        entries = known[arguments["kind"]](arguments, first_chunk)
    else:
        entries = _users(arguments, first_chunk())
    items = dict.fromkeys(entries["rows"], entries["items"])
    return entries | {"kind": arguments["kind"], "items": items, "details": details | record.get("sources", {})}


def _power(arguments: dict[str, Any], _: Any) -> dict[str, Any]:
    columns = {"means": _floats(arguments["means"]), "n": arguments["n"], "sd": _floats(arguments["sd"])}
    columns |= {"errors": _name(arguments["errors"], "sampler"), "blocked": arguments["blocked"]}
    columns |= {"block_sd": _number(arguments["block_sd"])} if arguments["blocked"] else {}
    return {
        "rows": [name for name, _ in arguments["methods"]],
        "measures": _POWER_MEASURES,
        "items": {"pairs_of": len(arguments["means"])},
        "columns": columns | {"alpha": float(arguments["alpha"])},
        "item_heading": "pair",
        "groups": len(arguments["means"]),
    }


def _selection(arguments: dict[str, Any], first_chunk: Callable[[], Tally | None]) -> dict[str, Any]:
    if arguments["generator"] is None:
        truth = arguments["truth"]
        truth = _floats(truth) if _is_numeric(truth) else _name(truth, "function")
        ranges = arguments["x_range"] if isinstance(arguments["x_range"][0], list) else [arguments["x_range"]]
        columns = {"n": arguments["n"], "truth": truth, "x_range": [float(end) for ends in ranges for end in ends]}
        columns |= {"sd": float(arguments["sd"]), "errors": _name(arguments["errors"], "sampler")}
    else:
        columns = {"generator": _name(arguments["generator"], "generator"), "n": arguments["n"]}
    family, design = arguments["family"], dict(arguments["cv"])
    listed = next((value for value in family.values() if isinstance(value, list)), None)
    models = family.get("+labels") or listed or list(range(_items_in(first_chunk())))
    cv = f"{design.pop('type', 'cv')}({', '.join(f'{name}={value}' for name, value in design.items())})"
    usual_loss = "default" if arguments["generator"] else "rmse"
    loss = _name(arguments["loss"], "function") if arguments["loss"] else usual_loss
    return {
        "rows": [name for name, _ in arguments["rules"]],
        "measures": _SELECTION_MEASURES,
        "items": models,
        "columns": columns | {"family": family.get("type"), "models": models, "cv": cv[:60], "loss": loss},
        "row_heading": "rule",
        "item_heading": "choice",
        "sampled_measure": "excess_risk",
    }


def _screening(arguments: dict[str, Any], _: Any) -> dict[str, Any]:
    columns = {name: arguments[name] for name in ("n", "features", "relevant")}
    if arguments["generator"] is None:
        columns |= {name: float(arguments[name]) for name in ("effect", "correlation")}
    else:
        columns = {"generator": _name(arguments["generator"], "generator")} | columns
    return {
        "rows": [name for name, _ in arguments["methods"]],
        "measures": _SCREENING_MEASURES,
        "items": {"numbered": arguments["features"]},
        "columns": columns | {"level": float(arguments["fdr"])},
        "item_heading": "feature",
    }


def _users(arguments: dict[str, Any], chunk: Tally | None) -> dict[str, Any]:
    """For a scenario class of the user's. The store lacks the names of its rows and measures, so they are numbered."""
    measures, rows = chunk.sums.shape if chunk else (0, 0)
    return {
        "rows": [f"row {row}" for row in range(rows)],
        "measures": [f"measure {measure}" for measure in range(measures)],
        "items": {"numbered": _items_in(chunk)},
        "columns": {name: _number(value) for name, value in arguments.items() if name != "kind"},
    }


def _items_in(chunk: Tally | None) -> int:
    return chunk.counts.shape[1] if chunk else 0


def _number(value: Any) -> Any:
    """A stored argument as a frame shows it. Numbers that are not whole were written as text."""
    if isinstance(value, list):
        return list(map(_number, value))
    if isinstance(value, dict):
        return str(value)
    if isinstance(value, str):
        with contextlib.suppress(ValueError):
            return float(value)
    return value


def _is_numeric(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, int | float) for item in _number(value))


def _floats(value: Any) -> Any:
    return list(map(float, value)) if isinstance(value, list) else float(value)


def _name(value: Any, unnamed: str) -> str:
    """The name of a distribution or a function. Version 1 wrote a partial as its function, arguments and keywords."""
    match value:
        case str(name) | {"function": str(name)} | {"type": str(name)}:
            return name
        case [function, list(positional), list(keywords)]:
            arguments = [*map(str, positional), *(f"{name}={item}" for name, item in keywords)]
            return f"{_name(function, unnamed)}({', '.join(arguments)})"
    return unnamed


def _numbers_in(description: Any, path: str = "") -> dict[str, Any]:
    """The numbers in a description by their paths, as `References` has them."""
    if isinstance(description, list) and len(description) == 2 and isinstance(description[0], str):
        return _numbers_in(description[1], f"{path}.{description[0]}")  # an item of a mapping
    if isinstance(description, list | dict):
        members = description.items() if isinstance(description, dict) else enumerate(description)
        return {key: item for name, member in members for key, item in _numbers_in(member, f"{path}.{name}").items()}
    return {path[1:]: _number(description)} if isinstance(_number(description), int | float) else {}


def may_be_miscounted(record: dict[str, Any]) -> bool:
    """Whether version 1 may have missed a true null hypothesis. It took only exactly equal means for one."""
    arguments = record["scenario"]
    if "traces" in record or arguments["kind"] != "power":
        return False
    means = sorted(set(_floats(arguments["means"])))
    nearly_equal = any(high - low <= 1e-13 * max(map(abs, means)) for low, high in itertools.pairwise(means))
    return nearly_equal or (
        len(means) > 1 and any(f"'{side}'" in str(arguments["methods"]) for side in ("greater", "less"))
    )
