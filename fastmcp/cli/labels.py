"""The labels of groups, as people type them in options, and notes where their order was not typed."""

import re
from argparse import Namespace
from collections.abc import Hashable, Sequence
from typing import Any

from fastmcp.cli.files.lines import folded
from fastmcp.cli.files.numerals import typed_number
from fastmcp.cli.output import listed, note
from fastmcp.comparison.ordering import amounts


def label_in_file(typed: str, labels: Sequence[Hashable]) -> Hashable:
    """The label that was typed. Case, padding and a number's spelling count only if they alone tell two apart.

    >>> label_in_file("0.5", ["0,50", "1"]), label_in_file("vc, 0,5", [("VC", "0,5"), ("VC", "1")])
    ('0,50', ('VC', '0,5'))
    """
    for is_meant in _is_spelled, _has_value:
        if len(alike := [label for label in labels if is_meant(typed, label)]) == 1:
            return alike[0]
    return typed


def _is_spelled(typed: str, label: Hashable) -> bool:
    """A combination is typed with commas."""
    if not isinstance(label, tuple):
        return folded(typed) == folded(str(label))
    return re.split(r" ?, ?", folded(typed)) == re.split(r" ?, ?", folded(",".join(map(str, label))))


def _has_value(typed: str, label: Hashable) -> bool:
    if not isinstance(label, tuple):
        return typed_number(typed.replace(",", ".")) == typed_number(str(label).replace(",", "."))
    parts = typed.split(",")
    return len(parts) == len(label) and all(
        _is_spelled(part, own) or _has_value(part, own) for part, own in zip(parts, label, strict=True)
    )


def in_typed_order(typed: Sequence[str], labels: Sequence[Hashable]) -> list[Any]:
    """The labels, as --order lists them."""
    ordered = [label_in_file(each, labels) for each in typed]
    if len(ordered) != len(labels) or set(ordered) != set(labels):
        raise ValueError(f"--order must list each group once; they are {listed(list(map(str, labels)))}")
    return ordered


def note_order(options: Namespace, labels: Sequence[Hashable]) -> None:
    """States the order of the groups, for a result that rests on it. It warns if the order looks like an accident."""
    if options.order:
        return
    names, doses = list(map(str, labels)), amounts(labels)
    taken = f"the groups are taken in the order {listed(names)}"
    if isinstance(labels[0], tuple):
        note(taken)
    elif doses and doses != sorted(doses):
        note(f"warning: {taken}, in which they do not rise; give their order with --order")
    elif not doses and len(names) > 2 and names in (sorted(names), sorted(names, key=str.casefold)):
        note(f"warning: {taken}, which is only that of the alphabet; give their order with --order")
    else:
        note(f"{taken}; --order gives another")


def note_control(options: Namespace, labels: Sequence[Hashable]) -> None:
    if options.control is None and not options.order:
        note(f"the control is {labels[0]!r} only because it comes first; --control names another")
