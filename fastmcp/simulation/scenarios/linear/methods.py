"""Reads the `methods` of a linear scenario."""

from collections.abc import Iterable, Mapping
from typing import Any

from fastmcp._core import checks
from fastmcp.comparison.procedure import PROCEDURES, Procedure, read_procedure
from fastmcp.data.frames import entries, is_labelled
from fastmcp.inference.adjustments.base import Adjustment
from fastmcp.simulation.scenarios.linear.functions import FunctionMethod
from fastmcp.simulation.scenarios.linear.means import MarginalMeans
from fastmcp.simulation.scenarios.linear.space import Space
from fastmcp.simulation.scenarios.linear.terms import TermsMethod, term_names
from fastmcp.simulation.scenarios.power.outcome import BaseMethod

_OF_MEANS = "group", "by", "weights", "at"
_OF_CONTRASTS = "alternative", "null", "control", "scores"


def read_method(given: Any, space: Space, alpha: float) -> BaseMethod:
    options = dict(given) if isinstance(given, Mapping) else {"method": given}
    if "method" not in options:
        raise ValueError(f"a method's mapping needs the key 'method', and {given!r} has none")
    method, terms = options.pop("method"), term_names(space)
    if callable(method) and not isinstance(method, type | Procedure | Adjustment):
        return FunctionMethod(method, _tested_by_function(options, space, alpha), alpha, len(space.design.rows))
    if not isinstance(method, str | Procedure) and "contrasts" not in options:
        raise ValueError(f"a method of a LinearScenario is a term, a name, a Procedure or a function, not {method!r}")
    on_means = not options.keys().isdisjoint([*_OF_MEANS, "contrasts"])
    if method == "anova" or (method in terms and not on_means):
        _require_among(options, ["type"], "an F test")
        return TermsMethod(space, alpha, terms if method == "anova" else [method], **options)
    if isinstance(method, str) and "contrasts" not in options:
        checks.one_of("method", method, [*([] if on_means else [*terms, "anova"]), *PROCEDURES])
    means = MarginalMeans(space, alpha, **{name: options.pop(name) for name in _OF_MEANS if name in options})
    if "contrasts" not in options:
        return means.compared(read_procedure(method, **options))
    weights = options.pop("contrasts")
    _require_among(options, [*_OF_MEANS, *_OF_CONTRASTS], "contrasts")
    return means.contrasted(weights, method=method, **options)


def _tested_by_function(options: dict[str, Any], space: Space, alpha: float) -> BaseMethod:
    """The built-in method on the hypotheses that a function's options name."""
    if "contrasts" in options:
        _require_among(
            options, ["contrasts", *_OF_MEANS, "alternative", "control", "scores"], "a function of contrasts"
        )
        return read_method(options | {"method": "none"}, space, alpha)
    _require_among(options, ["terms", "type", "contrasts"], "a function")
    terms = options.pop("terms", term_names(space))
    is_several = isinstance(terms, Iterable) and not isinstance(terms, str)
    return TermsMethod(space, alpha, list(terms) if is_several else [terms], **options)


def _require_among(options: dict[str, Any], valid: list[str], what: str) -> None:
    for name in options:
        if name not in valid:
            raise ValueError(f"{name}= is not an option of {what}, which takes {', '.join(valid)}")


def as_stored(given: Any) -> Any:
    """What a store compares. A description would lose the order of a mapping, and the labels of a frame."""
    if not isinstance(given, Mapping):
        return given
    return {
        name: _in_order(value) if name in ("contrasts", "null", "scores") else value for name, value in given.items()
    }


def _in_order(value: Any) -> Any:
    if not is_labelled(value):
        return value
    return [(str(label), _in_order(item)) for label, item in entries(value).items()]
