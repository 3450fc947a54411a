"""Text and tables in Markdown, in which users' labels stay text."""

import re
from collections.abc import Iterable, Sequence

from fastmcp._core.results import printable


def escaped(text: str) -> str:
    """With a backslash before all that would be markup. An underscore inside a word is never emphasis.

    >>> print(escaped("a|b *c* ci_low"))
    a\\|b \\*c\\* ci_low
    """
    return re.sub(r"[\\`*\[\]<>|&~$^]|(?<![^\W_])_|_(?![^\W_])|^#", r"\\\g<0>", printable(text))


def pipe_table(headings: Iterable[str], rows: Iterable[Iterable[str]], sides: Sequence[str]) -> str:
    """`sides` has "left" or "right" for each column."""
    from tabulate import tabulate

    body = [list(map(escaped, row)) for row in rows]
    return tabulate(body, list(map(escaped, headings)), "pipe", disable_numparse=True, colalign=sides if body else None)
