"""Copies of scenarios, rules and the like with other options, and the labels that `grid` attaches to them.

A class's options are its dataclass fields. A subclass that would silently lose an option is refused.
"""

import inspect
from dataclasses import MISSING, fields, is_dataclass, replace
from typing import Any, NamedTuple, TypeVar

from fastmcp._core.registry import is_built_in
from fastmcp._core.threads import cached_property

T = TypeVar("T")

_LABELS = "_labels_from_grid"


class Label(NamedTuple):
    """What a study's frame shows in one column. It is dropped when a copy changes the `option` that it describes."""

    shown: Any
    option: str


def labels_of(instance: Any) -> dict[str, Label]:
    """An instance's labels by column. They are not fields, so they affect no random stream and no stored study."""
    labels: dict[str, Label] = getattr(instance, _LABELS, {})
    return labels


def labelled(instance: T, labels: dict[str, Label]) -> T:
    """Add labels to an instance that has just been made."""
    if labels:
        vars(instance)[_LABELS] = labels_of(instance) | labels
    return instance


def keeping_labels(instance: Any, reduced: Any) -> Any:
    """Wrap the result of `__reduce_ex__` so that the labels survive. A dataclass with slots pickles only its fields."""
    if not labels_of(instance) or isinstance(reduced, str):
        return reduced
    return _rebuilt, (labels_of(instance), *reduced[:2]), *reduced[2:]


def _rebuilt(labels: dict[str, Label], make: Any, arguments: tuple[Any, ...]) -> Any:
    return labelled(make(*arguments), labels)


def require_own_defaults(instance: Any) -> None:
    """Refuse a subclass that assigns to an inherited field without declaring it, which leaves the old default."""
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
    """A copy with other values of some fields.

    The copy is made anew from the fields, so an instance is refused if a hand-written `__init__` set anything else.
    """
    if not options:
        return instance
    kind: Any = type(instance)
    maker = next(base for base in kind.__mro__ if "__init__" in vars(base))
    if "__dataclass_fields__" not in vars(maker):
        for name in sorted(vars(instance).keys() - getattr(kind, "__dataclass_fields__", {}).keys() - {_LABELS}):
            if not isinstance(getattr(kind, name, None), cached_property):
                raise ValueError(
                    f"a {kind.__name__} cannot be copied with another {next(iter(options))}, since its {name} is no "
                    "dataclass field; give the value when you make it, or make the class a frozen dataclass"
                )
    kept = {column: label for column, label in labels_of(instance).items() if label.option not in options}
    return labelled(replace(instance, **options), kept)  # type: ignore[type-var]
