"""Reads the `methods` of a power scenario."""

from collections.abc import Hashable, Mapping
from typing import Any

from fastmcp._core import checks
from fastmcp._core.marks import is_batched
from fastmcp.comparison import omnibus
from fastmcp.comparison.contrasts import contrast_matrix
from fastmcp.comparison.direction import seeking_the_best
from fastmcp.comparison.procedure import PROCEDURES, Procedure, read_procedure
from fastmcp.inference.hypotheses import ContrastMatrix, Pairs
from fastmcp.simulation.scenarios.power.functions import BatchedMethod, PlainMethod
from fastmcp.simulation.scenarios.power.omnibus import OMNIBUS_TESTS
from fastmcp.simulation.scenarios.power.outcome import Method, Setting
from fastmcp.simulation.scenarios.power.procedures import ContrastMethod, ProcedureMethod
from fastmcp.simulation.scenarios.power.resampled import ResamplingMethod

_OMNIBUS_FUNCTIONS = omnibus.anova, omnibus.kruskal, omnibus.friedman


def read_method(given: Any, setting: Setting) -> Method:
    options: dict[str, Any] = dict(given) if isinstance(given, Mapping) else {"method": given}
    method = options.pop("method", "")
    if any(method is function for function in _OMNIBUS_FUNCTIONS):
        return _omnibus(method.__name__, options, setting)
    if isinstance(method, str) and method not in PROCEDURES:
        return _omnibus(checks.one_of("method", method, [*PROCEDURES, *OMNIBUS_TESTS]), options, setting)
    if is_function(method):
        return _function(method, options, setting)
    if "contrasts" in options:
        if options.get("control") is not None:
            raise ValueError("control= does not go with contrasts=, whose weights say what is compared")
        labels, contrasts = _contrasts(options, setting.source.k)
        return ContrastMethod(_procedure(method, **options), labels, contrasts, setting)
    procedure = _procedure(method, **options)
    if resampling := procedure._resampling(setting.source.design):
        return ResamplingMethod(procedure, resampling, setting)
    return ProcedureMethod(procedure, setting)


def is_function(method: Any) -> bool:
    """Whether it is a user's function, and not a Procedure or the class of one."""
    kind = method if isinstance(method, type) else type(method)
    return callable(method) and not issubclass(kind, Procedure)


def _procedure(method: Any, higher_is_better: bool | None = None, **options: Any) -> Procedure:
    return seeking_the_best(read_procedure(method, **options), higher_is_better)


def _omnibus(name: str, options: dict[str, Any], setting: Setting) -> Method:
    if name == "anova" and not options.pop("equal_var", True):
        name = "welch-anova"
    if options:
        raise ValueError(f"{next(iter(options))}= is not an option of {name}")
    return OMNIBUS_TESTS[name](setting)


def _function(function: Any, options: dict[str, Any], setting: Setting) -> Method:
    """A user's function as a method. The options say which hypotheses it tests."""
    if "contrasts" in options:
        labels, contrasts = _contrasts(options, setting.source.k)
        family, weights = setting.of_contrasts(labels, contrasts), contrasts.weights
    else:
        pairs = Pairs(setting.source.k, None, options.pop("alternative", "two-sided"))
        family, weights = setting.of_pairs(pairs), None
    if options:
        raise ValueError(
            f"a function takes only contrasts= and alternative=, not {next(iter(options))}=; "
            "give it its own arguments with functools.partial"
        )
    return (BatchedMethod if is_batched(function) else PlainMethod)(function, setting, family, weights)


def _contrasts(options: dict[str, Any], k: int) -> tuple[tuple[Hashable, ...], ContrastMatrix]:
    """The labels and the matrix of the contrasts. It removes "contrasts" and "alternative" from the options."""
    labels, contrasts = contrast_matrix(options.pop("contrasts"), tuple(range(k)))
    return labels, ContrastMatrix(contrasts.weights, options.pop("alternative", "two-sided"))


def as_stored(given: Any, k: int) -> Any:
    """What a store compares. A description would lose the order of a mapping, and the labels of a frame."""
    if not (isinstance(given, Mapping) and "contrasts" in given):
        return given
    labels, contrasts = contrast_matrix(given["contrasts"], tuple(range(k)))
    return {**given, "contrasts": list(zip(map(str, labels), contrasts.weights.tolist(), strict=True))}


def name_of(method: Any) -> str:
    if isinstance(method, Mapping):
        name = name_of(method.get("method"))
        options = ", ".join(_option(option, value) for option, value in method.items() if option != "method")
        return f"{name}({options})" if options else name
    if isinstance(method, Procedure):
        return name_of({"method": method._name} | method._stated_options())
    return getattr(method, "__name__", "function") if callable(method) else str(method)


def _option(option: str, value: Any) -> str:
    return option if option == "contrasts" and not isinstance(value, str) else f"{option}={value}"
