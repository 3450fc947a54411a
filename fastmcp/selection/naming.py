"""Models in words."""

from collections.abc import Hashable

from fastmcp.models.family import FAMILIES

FAMILY_AND_SIZE = "family and size"  # the complexity of joined families that go by their registered names


def in_words(complexity: str, label: Hashable) -> str:
    """A model as a sentence names it, from its label and what its family calls a label.

    >>> in_words("degree", 3), in_words("hidden units and decay", (1, 0.1))
    ('degree 3', '1 hidden unit and decay 0.1')
    """
    if isinstance(label, tuple) and complexity == FAMILY_AND_SIZE:
        name, size = label
        own = FAMILIES[name].complexity
        return f"{name} ({in_words(f'{own} and decay' if isinstance(size, tuple) else own, size)})"
    if isinstance(label, tuple) and len(nouns := complexity.split(" and ")) == len(label) > 1:
        return " and ".join(map(in_words, nouns, label))
    if complexity == "subset" and label == ():
        return "the empty subset"
    if complexity.endswith("s"):
        return f"{label} {complexity[:-1] if label == 1 else complexity}"
    return f"{complexity} {label}"


def in_brief(label: Hashable) -> str:
    """A label as a table's cell or an axis shows it."""
    return ", ".join(map(str, parts_of(label))) or "none"


def parts_of(label: Hashable) -> tuple[Hashable, ...]:
    """The items of a label, with nested tuples flattened.

    >>> parts_of(("mlp", (5, 0.1))), parts_of(3)
    (('mlp', 5, 0.1), (3,))
    """
    return tuple(part for each in label for part in parts_of(each)) if isinstance(label, tuple) else (label,)
