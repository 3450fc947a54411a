"""A class's options are its dataclass fields. These refuse the ways in which a subclass would lose one in silence."""

import inspect
from dataclasses import MISSING, fields, is_dataclass, replace
from typing import Any, TypeVar

from fastmcp._core.registry import is_built_in
from fastmcp._core.threads import cached_property

T = TypeVar("T")


def require_own_defaults(instance: Any) -> None:
    """A subclass that only assigns to an inherited field leaves the default as it was."""
    kind = type(instance)
    if is_built_in(kind) or not is_dataclass(kind):
        return
    for field in fields(kind):
        meant = inspect.getattr_static(kind, field.name, field.default)
        if field.default is MISSING or meant is field.default or inspect.isdatadescriptor(meant) or not field.init:
            continue
        if repr(meant) != repr(getattr(instance, field.name)):
            raise ValueError(
                f"{kind.__name__} sets {field.name} = {meant!r}, which has no effect; "
                f"annotate it with a type, and put @dataclass(frozen=True) on the class"
            )


def with_options(instance: T, options: dict[str, Any]) -> T:
    """A copy with other values of some fields. It is made anew, so a hand-written `__init__` would lose the rest."""
    if not options:
        return instance
    kind: Any = type(instance)
    maker = next(base for base in kind.__mro__ if "__init__" in vars(base))
    if "__dataclass_fields__" not in vars(maker):
        for name in sorted(vars(instance).keys() - getattr(kind, "__dataclass_fields__", {}).keys()):
            if not isinstance(getattr(kind, name, None), cached_property):
                raise ValueError(
                    f"a {kind.__name__} cannot be copied with another {next(iter(options))}, since its {name} is no "
                    "dataclass field; give the value when you make it, or make the class a frozen dataclass"
                )
    return replace(instance, **options)  # type: ignore[type-var]
